//! Requests.

use std::ffi::c_int;

use ringway::Device;
use ringway::raw::Ticket;

use crate::device::{enter, ringway_device, unknown};
use crate::error::{AGAIN, Outcome, given};
use crate::message::{ringway_status, tell};

/// An operation in progress. Like a file descriptor, it is a small number that is used again once
/// it has been given up, so it can index a table of your own.
pub type ringway_request = u32;

/// Stands for a request that succeeded as it started. Every call takes it, and gives no status for it.
pub const RINGWAY_DONE: ringway_request = 0xffff_ffff;

#[inline(always)]
pub(crate) fn number_of(ticket: Option<Ticket>) -> ringway_request {
    ticket.map_or(RINGWAY_DONE, Ticket::index)
}

/// # Safety
/// As for [`enter`].
#[inline(always)]
unsafe fn with_ticket(
    device: *mut ringway_device,
    request: ringway_request,
    work: impl FnOnce(&Device, Ticket) -> Outcome,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| match device.raw().ticket(request) {
                Some(ticket) => work(device, ticket),
                None if request == RINGWAY_DONE => Ok(()),
                None => Err(unknown("request", request)),
            },
        )
    }
}

/// Waits for a request, gives it up, and returns its result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_wait(
    device: *mut ringway_device,
    request: ringway_request,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        with_ticket(device, request, move |device, it| {
            tell(device.raw().wait(it), status)
        })
    }
}

/// Like `ringway_wait`, but returns `RINGWAY_AGAIN` if one round of progress does not end it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_test(
    device: *mut ringway_device,
    request: ringway_request,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        with_ticket(device, request, move |device, ticket| {
            let raw = device.raw();
            if !raw.is_done(ticket) {
                device.progress();
            }
            raw.is_done(ticket).then_some(()).ok_or(AGAIN)?;
            tell(raw.wait(ticket), status)
        })
    }
}

/// Asks for a request to end with `RINGWAY_ERR_CANCELLED`. One that has matched ends as usual.
/// Either way it is still to be waited for, and for a send that may need a call at the peer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_cancel(
    device: *mut ringway_device,
    request: ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        with_ticket(device, request, |device, ticket| {
            device.raw().cancel(ticket);
            Ok(())
        })
    }
}

/// Has `ringway_next_reported` give a request once it has ended. It never gives `RINGWAY_DONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_report(
    device: *mut ringway_device,
    request: ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        with_ticket(device, request, |device, ticket| {
            device.raw().report(ticket);
            Ok(())
        })
    }
}

/// Gives the next of those requests that has ended, for `ringway_wait` to return at once; or
/// returns `RINGWAY_AGAIN`. It makes no progress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_next_reported(
    device: *mut ringway_device,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        enter(device, |device| {
            given(request, "request")?.write(device.raw().next_reported().ok_or(AGAIN)?.index());
            Ok(())
        })
    }
}
