//! Requests, and the calls on one of them.
//!
//! A handle holds the engine's ticket itself, so this layer keeps nothing for a request.

mod several;

use std::cell::Cell;
use std::ffi::c_int;

use ringway::Device;
use ringway::raw::{Raw, Ticket};

use crate::abi::{Abi, Out, RequestHandle, Status, Statuses};
use crate::error::Result;
use crate::{library, status};
pub use several::{test_all, test_any, test_some, wait_all, wait_any, wait_some};

/// What a request handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// `MPI_REQUEST_NULL`
    Null,
    /// A send that was complete when it started. All of those share one handle.
    Sent,
    /// A receive from `MPI_PROC_NULL`. All of those share one too.
    FromNobody,
    /// An operation of the engine's, by its ticket's index.
    Posted(u32),
}

impl From<Ticket> for Request {
    #[inline(always)]
    fn from(ticket: Ticket) -> Request {
        Request::Posted(ticket.index())
    }
}

impl Request {
    #[inline(always)]
    pub(crate) fn handle<A: Abi>(self) -> RequestHandle<A> {
        RequestHandle(A::request_handle(self))
    }
}

/// A request whose handle has been checked.
#[derive(Clone, Copy)]
enum Live {
    Null,
    Sent,
    FromNobody,
    Posted(Ticket),
}

impl Live {
    #[inline(always)]
    fn of<A: Abi>(raw: Raw, handle: RequestHandle<A>) -> Option<Live> {
        Some(match A::request(handle.0) {
            Request::Posted(index) => Live::Posted(raw.ticket(index)?),
            Request::Sent => Live::Sent,
            Request::Null => Live::Null,
            Request::FromNobody => Live::FromNobody,
        })
    }

    #[inline(always)]
    fn check<A: Abi>(raw: Raw, handle: RequestHandle<A>) -> Result<Live> {
        Live::of(raw, handle).ok_or_else(|| handle.invalid("request"))
    }

    #[inline(always)]
    fn is_null(self) -> bool {
        matches!(self, Live::Null)
    }

    #[inline(always)]
    fn is_done(self, raw: Raw) -> bool {
        match self {
            Live::Posted(ticket) => raw.is_done(ticket),
            _ => true,
        }
    }

    /// Whether it is done, after a turn of progress if it was not.
    #[inline]
    fn poll(self, device: &Device) -> bool {
        self.is_done(device.raw()) || {
            device.progress();
            self.is_done(device.raw())
        }
    }

    /// Waits for it, frees it, and writes its status.
    #[inline(always)]
    fn finish<A: Abi>(self, raw: Raw, status: Statuses<A>) -> Result {
        match self {
            Live::Posted(ticket) => {
                let tag = raw.tag(ticket);
                return status::report(raw.wait(ticket), tag, status);
            }
            Live::Null | Live::Sent => status.set(Status::empty::<A>()),
            Live::FromNobody => status.set(Status::of_nobody::<A>()),
        }
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn wait_for<A: Abi>(request: &Cell<RequestHandle<A>>, status: Statuses<A>) -> Result {
    let raw = library::device()?.raw();
    let live = Live::check(raw, request.get())?;
    request.set(RequestHandle::null());
    live.finish(raw, status)
}

#[inline(always)]
pub fn wait<A: Abi>(request: Out<RequestHandle<A>>, status: Statuses<A>) -> Result {
    status.check("status")?;
    wait_for(request.check("request")?, status)
}

pub fn test<A: Abi>(
    request: Out<RequestHandle<A>>,
    flag: Out<c_int>,
    status: Statuses<A>,
) -> Result {
    let device = library::device()?;
    let (request, flag) = (request.check("request")?, flag.check("flag")?);
    status.check("status")?;
    let live = Live::check(device.raw(), request.get())?;
    let done = live.poll(device);
    flag.set(done.into());
    if !done {
        return Ok(());
    }
    request.set(RequestHandle::null());
    live.finish(device.raw(), status)
}

pub fn get_status<A: Abi>(
    request: RequestHandle<A>,
    flag: Out<c_int>,
    status: Statuses<A>,
) -> Result {
    let (device, flag) = (library::device()?, flag.check("flag")?);
    status.check("status")?;
    let raw = device.raw();
    let live = Live::check(raw, request)?;
    flag.set(live.poll(device).into());
    let Live::Posted(ticket) = live else {
        return live.finish(raw, status);
    };
    let report = |result| status::report(result, raw.tag(ticket), status);
    raw.peek(ticket).map_or(Ok(()), report)
}

/// The ticket, if any, of a request that may not be null.
fn active<A: Abi>(raw: Raw, request: RequestHandle<A>) -> Result<Option<Ticket>> {
    match Live::check(raw, request)? {
        Live::Null => Err(request.invalid("request")),
        Live::Posted(ticket) => Ok(Some(ticket)),
        Live::Sent | Live::FromNobody => Ok(None),
    }
}

pub fn free<A: Abi>(request: Out<RequestHandle<A>>) -> Result {
    let (raw, request) = (library::device()?.raw(), request.check("request")?);
    if let Some(ticket) = active(raw, request.get())? {
        raw.detach(ticket);
    }
    request.set(RequestHandle::null());
    Ok(())
}

pub fn cancel<A: Abi>(request: Out<RequestHandle<A>>) -> Result {
    let (raw, request) = (library::device()?.raw(), request.check("request")?);
    if let Some(ticket) = active(raw, request.get())? {
        raw.cancel(ticket);
    }
    Ok(())
}
