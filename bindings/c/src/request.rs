//! Requests.

use std::ffi::c_int;

use ringway::Device;
use ringway::raw::Ticket;

use crate::device::{enter, ringway_device, unknown};
use crate::error::{AGAIN, Outcome, non_null};
use crate::status::{ringway_status, write_status};

/// An operation in progress. Like a file descriptor, it is a small number that is reused once the
/// request has been freed, so it can index a table of your own.
pub type ringway_request = u32;

/// Stands for a request that succeeded as it started. Every call accepts it, and writes no status.
pub const RINGWAY_DONE: ringway_request = 0xffff_ffff;

#[inline(always)]
pub(crate) fn request_of(ticket: Option<Ticket>) -> ringway_request {
    ticket.map_or(RINGWAY_DONE, Ticket::index)
}

/// `None` for [`RINGWAY_DONE`].
#[inline(always)]
pub(crate) fn ticket_of(device: &Device, request: ringway_request) -> Outcome<Option<Ticket>> {
    match device.raw().ticket(request) {
        None if request != RINGWAY_DONE => Err(unknown("request", request)),
        ticket => Ok(ticket),
    }
}

/// # Safety
/// The device is null or open.
#[inline(always)]
unsafe fn with_ticket(
    device: *mut ringway_device,
    request: ringway_request,
    work: impl FnOnce(&Device, Ticket) -> Outcome,
) -> c_int {
    // SAFETY: the caller guarantees that the device is null or open.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| match ticket_of(device, request)? {
                Some(ticket) => work(device, ticket),
                None => Ok(()),
            },
        )
    }
}

/// Waits for a request, frees it, and returns its result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_wait(
    device: *mut ringway_device,
    request: ringway_request,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `status` is null or
    // writable.
    unsafe {
        with_ticket(device, request, move |device, it| {
            write_status(device.raw().wait(it), status)
        })
    }
}

/// Like `ringway_wait`, but returns `RINGWAY_AGAIN` if one progress pass does not end the request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_test(
    device: *mut ringway_device,
    request: ringway_request,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `status` is null or
    // writable.
    unsafe {
        with_ticket(device, request, move |device, ticket| {
            let raw = device.raw();
            if !raw.is_done(ticket) {
                device.progress();
            }
            raw.is_done(ticket).then_some(()).ok_or(AGAIN)?;
            write_status(raw.wait(ticket), status)
        })
    }
}

/// Asks for a request to end with `RINGWAY_ERR_CANCELLED`. A request that has matched ends as
/// usual. Either way you must still wait for it, and a send may then need a call at the peer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_cancel(
    device: *mut ringway_device,
    request: ringway_request,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            let called = device.raw().ticket_with_callback(request);
            let ticket = called.map_or_else(|| ticket_of(device, request), |it| Ok(Some(it)))?;
            ticket.inspect(|&ticket| device.raw().cancel(ticket));
            Ok(())
        })
    }
}

/// Gives up a request, which goes on, and is freed when it ends. A counter or `ringway_flush` can tell
/// when its buffer is free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_release(
    device: *mut ringway_device,
    request: ringway_request,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        with_ticket(device, request, |device, ticket| {
            device.raw().detach(ticket);
            Ok(())
        })
    }
}

/// Queues a request for `ringway_next_reported` when it ends. `RINGWAY_DONE` is never queued.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_report(
    device: *mut ringway_device,
    request: ringway_request,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        with_ticket(device, request, |device, ticket| {
            device.raw().report(ticket);
            Ok(())
        })
    }
}

/// Gives the next request that `ringway_report` has queued, for which `ringway_wait` returns at
/// once; or returns `RINGWAY_AGAIN`. It makes no progress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_next_reported(
    device: *mut ringway_device,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `request` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            non_null(request, "request")?.write(device.raw().next_reported().ok_or(AGAIN)?.index());
            Ok(())
        })
    }
}
