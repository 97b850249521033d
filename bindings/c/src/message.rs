//! Tagged messages.

use std::ffi::{c_int, c_void};

use ringway::{Device, Filter, Label};

use crate::device::{RINGWAY_ANY_PEER, enter, peer_at, ringway_device, ringway_peer, unknown};
use crate::error::{AGAIN, Outcome, bytes, non_null};
use crate::request::{request_of, ringway_request};
use crate::status::{ringway_status, write_status};

/// A message that `ringway_claim` has set aside, or a long active one.
pub type ringway_message = u32;

#[inline(always)]
pub(crate) fn filter(
    device: &Device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
) -> Outcome<Filter> {
    let from = (from != RINGWAY_ANY_PEER).then(|| peer_at(device, from));
    Ok(Filter {
        from: from.transpose()?,
        tag,
        ignore,
    })
}

/// Sends a message, and returns once the buffer is free and the message needs no further call here
/// in order to arrive. A long message may wait for its receive. Messages to one peer that could
/// match the same receive never overtake each other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_send(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that the buffer is
    // readable for `len` bytes.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (to, start) = (peer_at(device, to)?, bytes(buffer, len)?.as_ptr().cast());
                Ok(device.raw().send(to, Label { tag, data }, start, len)?)
            },
        )
    }
}

/// Waits for the oldest message from a peer, or `RINGWAY_ANY_PEER`, whose tag equals `tag` outside
/// the bits in `ignore`, and copies it to the start of the buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_receive(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    buffer: *mut c_void,
    capacity: usize,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `status` is null or
    // writable and the buffer writable for `capacity` bytes.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let filter = filter(device, from, tag, ignore)?;
                let start = bytes(buffer, capacity)?.as_ptr().cast();
                write_status(device.raw().receive(filter, start, capacity), status)
            },
        )
    }
}

/// # Safety
/// The device is null or open, `request` is null or writable, and the buffer is readable until the
/// request ends.
#[inline(always)]
unsafe fn start_send<const SYNC: bool>(
    device: *mut ringway_device,
    to: ringway_peer,
    label: Label,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the caller guarantees the device, `request`, and the buffer until the request ends.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (to, start) = (peer_at(device, to)?, bytes(buffer, len)?.as_ptr().cast());
                non_null(request, "request")?.write(request_of(match SYNC {
                    true => Some(device.raw().post_send_sync(to, label, start, len)),
                    false => device.raw().post_send(to, label, start, len),
                }));
                Ok(())
            },
        )
    }
}

/// Starts a send. The request is `RINGWAY_DONE` if the message has left already, as a short message
/// does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_send(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and the buffer until the request ends.
    unsafe { start_send::<false>(device, to, Label { tag, data }, buffer, len, request) }
}

/// Starts a send that ends only once a receive has matched it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_send_sync(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and the buffer until the request ends.
    unsafe { start_send::<true>(device, to, Label { tag, data }, buffer, len, request) }
}

/// Starts a receive, which matches as `ringway_receive` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    buffer: *mut c_void,
    capacity: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and the buffer until the request ends.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let filter = filter(device, from, tag, ignore)?;
                let start = bytes(buffer, capacity)?.as_ptr().cast();
                let request = non_null(request, "request")?;
                request.write(device.raw().post_receive(filter, start, capacity).index());
                Ok(())
            },
        )
    }
}

/// Makes progress, and describes the message that a receive would take; or returns `RINGWAY_AGAIN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_probe(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    status: *mut ringway_status,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `status` is null or
    // writable.
    unsafe {
        enter(device, |device| {
            let found = device.try_probe(filter(device, from, tag, ignore)?);
            write_status(found.transpose().ok_or(AGAIN)?, status)
        })
    }
}

/// A matched probe: like `ringway_probe`, and sets the message aside so that no other receive or
/// probe finds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_claim(
    device: *mut ringway_device,
    from: ringway_peer,
    tag: u64,
    ignore: u64,
    status: *mut ringway_status,
    message: *mut ringway_message,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `status` and
    // `message` are null or writable.
    unsafe {
        enter(device, |device| {
            let into = non_null(message, "message")?;
            let found = device.try_claim(filter(device, from, tag, ignore)?);
            let found = found.transpose().ok_or(AGAIN)?.map(|message| {
                let status = message.status();
                into.write(message.into_raw().index());
                status
            });
            write_status(found, status)
        })
    }
}

/// Starts to receive a message that `ringway_claim` has set aside, or a long active one. Its number is
/// then free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_receive_claimed(
    device: *mut ringway_device,
    message: ringway_message,
    buffer: *mut c_void,
    capacity: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and the buffer until the request ends.
    unsafe {
        enter(device, |device| {
            let (raw, start) = (device.raw(), bytes(buffer, capacity)?.as_ptr().cast());
            let claim = raw
                .claim(message)
                .ok_or_else(|| unknown("claimed message", message))?;
            non_null(request, "request")?
                .write(raw.receive_claimed(claim, start, capacity).index());
            Ok(())
        })
    }
}
