//! Active messages.

use std::ffi::{c_int, c_void};
use std::ptr;

use ringway::{Label, Payload};

use crate::device::{Caller, enter, peer_at, ringway_device, ringway_peer};
use crate::error::{Outcome, RINGWAY_ERR_ARGUMENT, bytes, fail, non_null};
use crate::message::ringway_message;
use crate::request::{request_of, ringway_request};
use crate::status::ringway_status;

/// Stands for the message in a handler that has the whole payload.
pub const RINGWAY_NO_MESSAGE: ringway_message = 0xffff_ffff;

/// Handles a short active message, whose payload is aligned to 16 and lasts until the handler
/// returns. A handler may make any call on the device but `ringway_close`. Handlers never nest, so it
/// must not wait for another active message.
pub type ringway_handler = Option<
    unsafe extern "C" fn(
        device: *mut ringway_device,
        status: *const ringway_status,
        payload: *const c_void,
        context: *mut c_void,
    ),
>;

/// Like `ringway_handler`, and handles long active messages too. Of a short one, `message` is
/// `RINGWAY_NO_MESSAGE`. Of a long one, `payload` is NULL, and the bytes stay at the sender until you
/// pass `message` to `ringway_start_receive_claimed`, in the handler or later. A capacity of 0
/// discards them.
pub type ringway_tag_handler = Option<
    unsafe extern "C" fn(
        device: *mut ringway_device,
        status: *const ringway_status,
        payload: *const c_void,
        message: ringway_message,
        context: *mut c_void,
    ),
>;

fn required<T>(handler: Option<T>) -> Outcome<T> {
    handler.ok_or_else(|| fail(RINGWAY_ERR_ARGUMENT, "`handler` is NULL"))
}

/// Sets the handler of the short active messages that no handler from `ringway_on_active_tag` takes.
/// It runs within calls that wait or make progress, and gets each peer's messages in order. Messages
/// that arrive before there is a handler for them are kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_on_active(
    device: *mut ringway_device,
    handler: ringway_handler,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that the handler takes
    // its context. The handler runs only while its device is open.
    unsafe {
        let caller = Caller::new(device, context);
        enter(device, |device| {
            let handler = required(handler)?;
            device.on_active(move |_, status, payload| {
                let payload = payload.as_ptr().cast();
                caller.call(|device, context| handler(device, &status.into(), payload, context));
            });
            Ok(())
        })
    }
}

/// Sets the handler of the active messages, short and long, whose tag equals `tag` outside the bits in
/// `ignore`. It replaces one that was set with the same two. Of several that fit a message, the one
/// that ignores the fewest bits gets it. One peer's messages are handled in order, whatever their
/// handlers, but one that has no handler yet holds up no other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_on_active_tag(
    device: *mut ringway_device,
    tag: u64,
    ignore: u64,
    handler: ringway_tag_handler,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that the handler takes
    // its context. The handler runs only while its device is open.
    unsafe {
        let caller = Caller::new(device, context);
        enter(device, |device| {
            let handler = required(handler)?;
            device.on_active_tag(tag, ignore, move |_, status, payload| {
                let (payload, message) = match payload {
                    Payload::Short(bytes) => (bytes.as_ptr().cast(), RINGWAY_NO_MESSAGE),
                    Payload::Long(message) => (ptr::null(), message.into_raw().index()),
                    _ => unreachable!("the engine is of this version"),
                };
                caller.call(|device, context| {
                    handler(device, &status.into(), payload, message, context)
                });
            });
            Ok(())
        })
    }
}

/// Sends an active message of at most 64 KiB, and returns once it has left. There is no order
/// between active and tagged messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_send_active(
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
                match device
                    .raw()
                    .post_active(to, Label { tag, data }, start, len)?
                {
                    None => Ok(()),
                    Some(ticket) => Ok(device.raw().wait(ticket).map(drop)?),
                }
            },
        )
    }
}

/// Starts a `ringway_send_active`, so a handler can answer a peer that is not reading. The request is
/// `RINGWAY_DONE` if the message has left already. It cannot be cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_active(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and the buffer until the request ends.
    unsafe {
        enter(
            device,
            #[inline(always)]
            move |device| {
                let (to, start) = (peer_at(device, to)?, bytes(buffer, len)?.as_ptr().cast());
                let (into, label) = (non_null(request, "request")?, Label { tag, data });
                into.write(request_of(device.raw().post_active(to, label, start, len)?));
                Ok(())
            },
        )
    }
}

/// Sends a long active message, of any length. It keeps its place among the short ones, but only its
/// status travels at first: a handler from `ringway_on_active_tag` then says where the payload lands.
/// This returns once the payload has left, and so needs that handler to have run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_send_active_long(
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
        enter(device, |device| {
            let (to, payload) = (peer_at(device, to)?, bytes(buffer, len)?.as_ref());
            Ok(device.send_active_long(to, Label { tag, data }, payload)?)
        })
    }
}

/// Starts a `ringway_send_active_long`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_active_long(
    device: *mut ringway_device,
    to: ringway_peer,
    tag: u64,
    data: u32,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the device, `request`, and the buffer until the request ends.
    unsafe {
        enter(device, |device| {
            let (to, start) = (peer_at(device, to)?, bytes(buffer, len)?.as_ptr().cast());
            let (into, label) = (non_null(request, "request")?, Label { tag, data });
            into.write(device.raw().post_active_long(to, label, start, len).index());
            Ok(())
        })
    }
}
