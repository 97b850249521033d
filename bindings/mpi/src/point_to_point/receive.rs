//! Receives.

use std::ffi::c_int;

use super::envelope::Incoming;
use crate::abi::{
    Abi, Buffer, CommHandle, DatatypeHandle, Integer, Out, Request, RequestHandle, Status, Statuses,
};
use crate::communicator;
use crate::datatype::{BUF, Items};
use crate::error::Result;

#[inline(always)]
pub fn recv<A: Abi>(
    buf: Buffer,
    count: impl Integer,
    datatype: DatatypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    status: Statuses<A>,
) -> Result {
    match Incoming::plain(Items(buf, count, datatype), source, tag, comm) {
        Some(message) if status.is_valid() => message.receive(status),
        _ => recv_checked(buf, count.wide(), datatype, source, tag, comm, status),
    }
}

/// Not cold, since wildcards come this way.
#[inline(never)]
fn recv_checked<A: Abi>(
    buf: Buffer,
    count: i64,
    datatype: DatatypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    status: Statuses<A>,
) -> Result {
    communicator::with(comm, |comm| {
        let data = Items(buf, count, datatype).data(BUF)?;
        let message = Incoming::check::<A>(comm, data, source, ("tag", tag))?;
        status.check("status")?;
        receive_unless_null(message, status)
    })
}

#[inline]
pub(super) fn receive_unless_null<A: Abi>(
    message: Option<Incoming>,
    status: Statuses<A>,
) -> Result {
    match message {
        Some(message) => message.receive(status),
        None => {
            status.set(Status::of_nobody::<A>());
            Ok(())
        }
    }
}

#[inline(always)]
pub fn irecv<A: Abi>(
    buf: Buffer,
    count: impl Integer,
    datatype: DatatypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    if let Some(message) = Incoming::plain(Items(buf, count, datatype), source, tag, comm)
        && let Some(request) = request.cell()
    {
        request.set(Request::from(message.post()).handle());
        return Ok(());
    }
    irecv_checked(buf, count.wide(), datatype, source, tag, comm, request)
}

#[inline(never)]
fn irecv_checked<A: Abi>(
    buf: Buffer,
    count: i64,
    datatype: DatatypeHandle<A>,
    source: c_int,
    tag: c_int,
    comm: CommHandle<A>,
    request: Out<RequestHandle<A>>,
) -> Result {
    communicator::with(comm, |comm| {
        let data = Items(buf, count, datatype).data(BUF)?;
        let message = Incoming::check::<A>(comm, data, source, ("tag", tag))?;
        let request = request.check("request")?;
        let posted = message.map_or(Request::FromNobody, |it| it.post().into());
        request.set(posted.handle());
        Ok(())
    })
}
