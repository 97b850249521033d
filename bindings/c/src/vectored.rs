//! Vectored sends and receives.

use std::ffi::{c_int, c_void};
use std::slice;

use ringway::Label;
use ringway::raw::Part;

use crate::device::{enter, peer_at, ringway_device, ringway_peer};
use crate::error::{Outcome, RINGWAY_ERR_ARGUMENT, bytes, fail, non_null};
use crate::message::filter;
use crate::request::{request_of, ringway_request};
use crate::status::{ringway_status, write_status};

/// C's `struct iovec`.
/// cbindgen:ignore
#[repr(C)]
pub struct iovec {
    iov_base: *mut c_void,
    iov_len: usize,
}

/// Checks a list of parts.
///
/// # Safety
/// `parts` is null, or has `count` elements for the rest of the call.
unsafe fn checked<'a>(parts: *const iovec, count: usize) -> Outcome<&'a [Part]> {
    let refuse = |text: &str| fail(RINGWAY_ERR_ARGUMENT, text);
    if count == 0 {
        return Ok(&[]);
    } else if count > isize::MAX as usize / size_of::<iovec>() {
        return Err(refuse("no list has so many parts; was the count negative?"));
    }
    let first = non_null(parts, "parts")?.cast::<Part>();
    // SAFETY: the caller guarantees the elements, and `Part` has their layout.
    let parts = unsafe { slice::from_raw_parts(first.as_ptr(), count) };
    for part in parts {
        bytes(part.start.cast(), part.len)?;
    }
    Part::total(parts).ok_or_else(|| refuse("the parts' lengths add up to 2^63 bytes or more"))?;
    Ok(parts)
}

/// Like `ringway_send`, of any number of parts, one after another. The message keeps no trace of
/// them, so any receive can match it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_send_vectored(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    parts: *const iovec,
    count: usize,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, the list, and that the parts
    // are readable.
    unsafe {
        enter(device, |device| {
            let (to, parts) = (peer_at(device, to)?, checked(parts, count)?);
            Ok(device.raw().send_vectored(to, Label { tag, data }, parts)?)
        })
    }
}

/// Like `ringway_receive`, and fills any number of parts in order. It can match any message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_receive_vectored(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    parts: *const iovec,
    count: usize,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, the list, that the parts are
    // writable, and that `status` is null or writable.
    unsafe {
        enter(device, |device| {
            let (raw, filter) = (device.raw(), filter(device, from, tag, ignore)?);
            let ticket = raw.post_receive_vectored(filter, checked(parts, count)?);
            write_status(raw.wait(ticket), status)
        })
    }
}

/// Starts a `ringway_send_vectored`. The list of parts is free when this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_send_vectored(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    parts: *const iovec,
    count: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, the list, `request`, and the parts until the request
    // ends.
    unsafe {
        enter(device, |device| {
            let (to, parts) = (peer_at(device, to)?, checked(parts, count)?);
            let (into, label) = (non_null(request, "request")?, Label { tag, data });
            into.write(request_of(
                device.raw().post_send_vectored(to, label, parts),
            ));
            Ok(())
        })
    }
}

/// Starts a `ringway_receive_vectored`. The list of parts is free when this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive_vectored(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    parts: *const iovec,
    count: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, the list, `request`, and the parts until the request
    // ends.
    unsafe {
        enter(device, |device| {
            let (filter, parts) = (filter(device, from, tag, ignore)?, checked(parts, count)?);
            let into = non_null(request, "request")?;
            into.write(device.raw().post_receive_vectored(filter, parts).index());
            Ok(())
        })
    }
}
