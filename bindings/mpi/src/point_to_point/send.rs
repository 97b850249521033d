//! Standard and synchronous sends.

use std::ffi::c_int;

use super::envelope::Outgoing;
use crate::abi::{Abi, Buffer, CommHandle, DatatypeHandle, Out, Request, RequestHandle};
use crate::communicator;
use crate::datatype::{BUF, Items};
use crate::error::Result;

/// Checks a send's arguments and passes it to `body`, as none if it is to nobody.
#[inline(always)]
fn checked<A: Abi>(
    items: Items<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    body: impl FnOnce(Option<Outgoing>) -> Result,
) -> Result {
    communicator::with(comm, |comm| {
        let data = items.data(BUF)?;
        body(Outgoing::check::<A>(comm, data, dest, ("tag", tag))?)
    })
}

#[inline(always)]
pub fn send<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
) -> Result {
    match Outgoing::plain(Items(buf, count, datatype), dest, tag, comm) {
        Some(message) => message.send(),
        None => send_checked(buf, count, datatype, dest, tag, comm),
    }
}

#[cold]
#[inline(never)]
fn send_checked<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
) -> Result {
    checked(Items(buf, count, datatype), dest, tag, comm, |message| {
        message.map_or(Ok(()), |it| it.send())
    })
}

pub fn ssend<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
) -> Result {
    checked(Items(buf, count, datatype), dest, tag, comm, |message| {
        message.map_or(Ok(()), |it| it.wait(it.post_synchronous()))
    })
}

#[inline(always)]
pub fn isend<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    if let Some(request) = request.cell()
        && let Some(message) = Outgoing::plain(Items(buf, count, datatype), dest, tag, comm)
    {
        request.set(message.post().map_or(Request::Sent, Request::from).handle());
        return Ok(());
    }
    isend_checked(buf, count, datatype, dest, tag, comm, request)
}

#[cold]
#[inline(never)]
fn isend_checked<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    checked(Items(buf, count, datatype), dest, tag, comm, |message| {
        let request = request.check("request")?;
        let ticket = message.and_then(|it| it.post());
        request.set(ticket.map_or(Request::Sent, Request::from).handle());
        Ok(())
    })
}

pub fn issend<A: Abi>(
    buf: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    dest: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    checked(Items(buf, count, datatype), dest, tag, comm, |message| {
        let request = request.check("request")?;
        let ticket = message.map(|it| it.post_synchronous());
        request.set(ticket.map_or(Request::Sent, Request::from).handle());
        Ok(())
    })
}
