//! Zero-copy messages.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};

use ringway::{Device, Label, Loan};

use crate::device::{enter, peer_at, ringway_device, ringway_peer, unknown};
use crate::error::{AGAIN, Code, Outcome, RINGWAY_ERR_ARGUMENT, fail, non_null};
use crate::message::{filter, ringway_message};
use crate::request::{request_of, ringway_request};
use crate::status::{ringway_status, write_status};

/// Checks the place for a buffer's address, and makes it NULL.
///
/// # Safety
/// `buffer` is null or writable.
#[inline(always)]
unsafe fn cleared<T>(buffer: *mut T) -> Outcome<NonNull<*mut u8>> {
    let into = non_null(buffer, "buffer")?.cast();
    // SAFETY: the caller guarantees that `buffer` is writable, since it is not null.
    unsafe { into.write(ptr::null_mut()) };
    Ok(into)
}

#[cold]
fn not_held(buffer: *const c_void, noun: &str) -> Code {
    let text = format!(
        "{buffer:p} is not the start of {noun} of this device, or has been sent or given back"
    );
    fail(RINGWAY_ERR_ARGUMENT, text)
}

/// The first `len` bytes of a loan. After a failure the program still has the loan.
#[inline(always)]
fn take_loan(device: &Device, buffer: *const c_void, len: usize) -> Outcome<Loan> {
    let loan = device.raw().take_loan(buffer.cast());
    let mut loan = loan.ok_or_else(|| not_held(buffer, "a loan"))?;
    if len > loan.len() {
        let text = format!(
            "{len} bytes cannot be sent from a loan of {}; take a longer one",
            loan.len()
        );
        device.raw().keep_loan(loan);
        return Err(fail(RINGWAY_ERR_ARGUMENT, text));
    }
    loan.truncate(len);
    Ok(loan)
}

/// Takes a buffer of `len` bytes for a message to one peer, to fill and pass to `ringway_send_loan`
/// or `ringway_give_back`. It is aligned to 128 bytes, and at first holds zeros or bytes of earlier
/// loans for the same peer. While the peer's loans are at the `loan.limit` setting, this waits for
/// some to come back. It returns `RINGWAY_ERR_RANGE` after `loan.timeout`; or at once, on a device
/// that takes no lock, if loans that have not been sent are in the way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_loan(
    device: *mut ringway_device,
    to: ringway_peer,
    len: usize,
    buffer: *mut *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `buffer` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            let into = cleared(buffer)?;
            into.write(
                device
                    .raw()
                    .keep_loan(device.loan(peer_at(device, to)?, len)?),
            );
            Ok(())
        })
    }
}

/// Like `ringway_loan`, but at the limit it makes progress once, and then returns `RINGWAY_AGAIN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_try_loan(
    device: *mut ringway_device,
    to: ringway_peer,
    len: usize,
    buffer: *mut *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `buffer` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            let into = cleared(buffer)?;
            let loan = device.try_loan(peer_at(device, to)?, len)?.ok_or(AGAIN)?;
            into.write(device.raw().keep_loan(loan));
            Ok(())
        })
    }
}

/// Starts a `ringway_loan`. `*buffer` must stay in place until the request ends, and then has the
/// loan, or NULL after a failure. Requests for one peer get their loans in order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_loan(
    device: *mut ringway_device,
    to: ringway_peer,
    len: usize,
    buffer: *mut *mut c_void,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and `buffer` until the request ends.
    unsafe {
        enter(device, |device| {
            let (into, to) = (cleared(buffer)?, peer_at(device, to)?);
            non_null(request, "request")?.write(device.raw().post_loan(to, len, into).index());
            Ok(())
        })
    }
}

/// Sends the first `len` bytes of a loan to its peer, as a message like any other: see
/// `ringway_send`. To a peer on this host it takes the same time at any length, and does not wait
/// for the receive. The loan is then gone, unless the result is `RINGWAY_ERR_ARGUMENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_send_loan(
    device: *mut ringway_device,
    tag: u64,
    data: u32,
    buffer: *mut c_void,
    len: usize,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            Ok(device.send_loan(Label { tag, data }, take_loan(device, buffer, len)?)?)
        })
    }
}

/// Starts a `ringway_send_loan`. The request is `RINGWAY_DONE` if the message has left already.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_send_loan(
    device: *mut ringway_device,
    tag: u64,
    data: u32,
    buffer: *mut c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `request` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            let (request, label) = (non_null(request, "request")?, Label { tag, data });
            let loan = take_loan(device, buffer, len)?;
            request.write(request_of(device.raw().post_send_loan(label, loan)));
            Ok(())
        })
    }
}

/// Waits for a message of any length, as `ringway_receive` does, and gives it where it lies. A loan
/// from this host is not copied. Any other message is received into a buffer of the device's. The
/// buffer is read-only, is aligned to 128 bytes, and stays valid and unchanged until
/// `ringway_give_back` or `ringway_close`, even if its sender ends. It is NULL after a failure, and
/// may be NULL for an empty message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_receive_in_place(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    buffer: *mut *const c_void,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `buffer` and `status`
    // are null or writable.
    unsafe {
        enter(device, |device| {
            let into = cleared(buffer)?.cast();
            let received = device.receive_in_place(filter(device, from, tag, ignore)?);
            let result = received.map(|(status, message)| {
                into.write(device.raw().keep_received(message));
                status
            });
            write_status(result, status)
        })
    }
}

/// Starts a `ringway_receive_in_place`. `*buffer` must stay in place until the request ends, and
/// then has the message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive_in_place(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    buffer: *mut *const c_void,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and `buffer` until the request ends.
    unsafe {
        enter(device, |device| {
            let (into, filter) = (cleared(buffer)?.cast(), filter(device, from, tag, ignore)?);
            non_null(request, "request")?
                .write(device.raw().post_receive_in_place(filter, into).index());
            Ok(())
        })
    }
}

/// Like `ringway_start_receive_in_place`, for a message that `ringway_claim` has set aside. Its
/// number is then free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive_claimed_in_place(
    device: *mut ringway_device,
    message: ringway_message,
    buffer: *mut *const c_void,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and `buffer` until the request ends.
    unsafe {
        enter(device, |device| {
            let (raw, into) = (device.raw(), cleared(buffer)?.cast());
            let claim = (raw.claim(message)).ok_or_else(|| unknown("claimed message", message))?;
            non_null(request, "request")?.write(raw.receive_claimed_in_place(claim, into).index());
            Ok(())
        })
    }
}

/// Gives back a message that was received in place, or a loan that is not to be sent. It may be
/// NULL. The message's sender can reuse the buffer with no further call here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_give_back(
    device: *mut ringway_device,
    buffer: *const c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            match device.raw().give_back(buffer.cast()) || buffer.is_null() {
                true => Ok(()),
                false => Err(not_held(buffer, "a message or a loan")),
            }
        })
    }
}
