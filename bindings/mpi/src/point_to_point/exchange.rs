//! A send and a receive in one call.

// MPI fixes the parameters.
#![allow(clippy::too_many_arguments)]

use std::ffi::c_int;

use ringway::raw::Ticket;

use super::envelope::{Incoming, Outgoing};
use super::receive::receive_unless_null;
use crate::abi::{Abi, Buffer, CommHandle, DatatypeHandle, Statuses};
use crate::datatype::{BUF, Items, RECVBUF, SENDBUF};
use crate::error::Result;
use crate::scratch::Scratch;
use crate::{communicator, errhandler};

/// Receives while a send that was posted goes on, and then waits for that.
#[inline(never)]
fn receive_beside<A: Abi>(
    sending: Option<(Outgoing, Ticket)>,
    incoming: Option<Incoming>,
    status: Statuses<A>,
) -> Result {
    let received = receive_unless_null(incoming, status);
    match sending {
        Some((outgoing, ticket)) if !received.as_ref().is_err_and(errhandler::is_fatal) => {
            let sent = outgoing.wait(ticket);
            received.and(sent)
        }
        _ => received,
    }
}

#[inline(always)]
pub fn sendrecv<A: Abi>(
    sendbuf: Buffer,
    sendcount: c_int,
    sendtype: DatatypeHandle<A>,
    dest: c_int,
    sendtag: c_int,
    recvbuf: Buffer,
    recvcount: c_int,
    recvtype: DatatypeHandle<A>,
    source: c_int,
    recvtag: c_int,
    comm: CommHandle<A>,
    status: Statuses<A>,
) -> Result {
    let sent = Items(sendbuf, sendcount, sendtype);
    let received = Items(recvbuf, recvcount, recvtype);
    if let Some(outgoing) = Outgoing::plain(sent, dest, sendtag, comm)
        && let Some(incoming) = Incoming::plain(received, source, recvtag, comm)
        && status.is_valid()
    {
        return match outgoing.post() {
            None => incoming.receive(status),
            Some(ticket) => receive_beside(Some((outgoing, ticket)), Some(incoming), status),
        };
    }
    sendrecv_checked(sent, dest, sendtag, received, source, recvtag, comm, status)
}

#[inline(never)]
fn sendrecv_checked<A: Abi>(
    sent: Items<A>,
    dest: c_int,
    sendtag: c_int,
    received: Items<A>,
    source: c_int,
    recvtag: c_int,
    comm: CommHandle<A>,
    status: Statuses<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let (sent, received) = (sent.data(SENDBUF)?, received.data(RECVBUF)?);
        let outgoing = Outgoing::check::<A>(comm, sent, dest, ("sendtag", sendtag))?;
        let incoming = Incoming::check::<A>(comm, received, source, ("recvtag", recvtag))?;
        status.check("status")?;
        let sending = outgoing.and_then(|it| it.post().map(|ticket| (it, ticket)));
        receive_beside(sending, incoming, status)
    })
}

pub fn sendrecv_replace<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    sendtag: c_int,
    source: c_int,
    recvtag: c_int,
    comm: CommHandle<A>,
    status: Statuses<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let data = Items(buf, count, datatype).data(BUF)?;
        let outgoing = Outgoing::check::<A>(comm, data.clone(), dest, ("sendtag", sendtag))?;
        let incoming = Incoming::check::<A>(comm, data.clone(), source, ("recvtag", recvtag))?;
        status.check("status")?;
        // A message that leaves at once needs no copy.
        let Some(mut outgoing) = outgoing.filter(|it| !it.try_send()) else {
            return receive_unless_null(incoming, status);
        };
        let mut scratch = Scratch::of(data.len())?;
        // SAFETY: the send is over, or the job is ending, when `receive_beside` returns.
        outgoing.data = unsafe { scratch.span() }.part(0..data.len()).into();
        outgoing.data.copy_from(&data);
        receive_beside(outgoing.post().map(|it| (outgoing, it)), incoming, status)
    })
}
