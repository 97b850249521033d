//! Active messages.

use std::ffi::{c_int, c_void};

use ringway::Label;

use crate::device::{User, enter, peer_at, ringway_device, ringway_peer};
use crate::error::{RINGWAY_ERR_ARGUMENT, bytes, fail};
use crate::message::ringway_status;

/// Gets an active message, whose payload lasts until it returns. It may make any call on the device
/// but `ringway_close`. It is never entered twice, so it must not wait for another active message.
pub type ringway_handler = Option<
    unsafe extern "C" fn(
        device: *mut ringway_device,
        status: *const ringway_status,
        payload: *const c_void,
        context: *mut c_void,
    ),
>;

/// Sets the function that gets every active message, those of one peer in order, within calls that
/// wait or make progress. Messages that arrive before there is one are kept for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_on_active(
    device: *mut ringway_device,
    handler: ringway_handler,
    context: *mut c_void,
) -> c_int {
    // As numbers, they may go to whichever thread makes progress.
    let (handle, context) = (device as usize, context as usize);
    // SAFETY: the caller's. The handler runs only while its device is open.
    unsafe {
        enter(device, |device| {
            let handler = handler.ok_or_else(|| fail(RINGWAY_ERR_ARGUMENT, "`handler` is NULL"))?;
            device.on_active(move |_, status, payload| {
                let _user = User::of(handle as _);
                handler(
                    handle as _,
                    &status.into(),
                    payload.as_ptr().cast(),
                    context as _,
                );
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
    // SAFETY: the caller's.
    unsafe {
        enter(device, |device| {
            let (to, payload) = (peer_at(device, to)?, bytes(buffer, len)?.as_ref());
            Ok(device.send_active(to, Label { tag, data }, payload)?)
        })
    }
}
