//! Learning of requests' ends without waiting for each: callbacks, counters and flushes.

use std::ffi::{c_int, c_void};

use ringway::{Counter, Error, Status};

use crate::device::{Caller, RINGWAY_ANY_PEER, enter, peer_at, ringway_device, ringway_peer};
use crate::error::{RINGWAY_ERR_ARGUMENT, fail, non_null, return_code};
use crate::request::{ringway_request, ticket_of};
use crate::status::{ringway_status, write_status};

/// Gets what `ringway_wait` would have given: its code, with the text in `ringway_last_error`, and its
/// status. For `RINGWAY_DONE`, the status is zeros and `RINGWAY_ANY_PEER`. A callback may make any
/// call on the device but `ringway_close`. Callbacks never nest, so it must not wait for another.
pub type ringway_callback = Option<
    unsafe extern "C" fn(
        device: *mut ringway_device,
        code: c_int,
        status: *const ringway_status,
        context: *mut c_void,
    ),
>;

/// Counts the requests that have ended, of those that it was given. Any thread may use it.
pub struct ringway_counter(Counter);

/// Lets a request go on, frees it when it ends, and then runs a callback. That happens within a later
/// call that waits or makes progress, even for `RINGWAY_DONE`; and never, if the device closes first.
/// Until then the request is good only for `ringway_cancel`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_on_end(
    device: *mut ringway_device,
    request: ringway_request,
    callback: ringway_callback,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that the callback takes
    // its context. The callback runs only while its device is open.
    unsafe {
        let caller = Caller::new(device, context);
        enter(device, |device| {
            let callback =
                callback.ok_or_else(|| fail(RINGWAY_ERR_ARGUMENT, "`callback` is NULL"))?;
            let call = move |result: Option<Result<Status, Error>>| {
                let mut status = ringway_status {
                    peer: RINGWAY_ANY_PEER,
                    ..Default::default()
                };
                let code =
                    return_code(|| result.map_or(Ok(()), |it| write_status(it, &mut status)));
                caller.call(|device, context| callback(device, code, &status, context));
            };
            match ticket_of(device, request)? {
                Some(ticket) => (device.raw()).on_end(ticket, move |_, result| call(Some(result))),
                None => device.raw().call_soon(move |_| call(None)),
            }
            Ok(())
        })
    }
}

/// Makes a counter at 0, which may count the requests of any devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_make_counter(counter: *mut *mut ringway_counter) -> c_int {
    return_code(|| {
        let into = non_null(counter, "counter")?;
        // SAFETY: the program guarantees that `counter` is writable, since it is not null.
        unsafe { into.write(Box::into_raw(Box::new(ringway_counter(Counter::new())))) };
        Ok(())
    })
}

/// Frees a counter, which may be NULL. The requests that it was given go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_free_counter(counter: *mut ringway_counter) {
    if !counter.is_null() {
        // SAFETY: the program guarantees a counter from `ringway_make_counter`, which boxed it.
        drop(unsafe { Box::from_raw(counter) });
    }
}

/// Has a counter count a request when it ends, or now if it has, as `RINGWAY_DONE` has. The request
/// is still to be waited for, released or given a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_count(
    device: *mut ringway_device,
    request: ringway_request,
    counter: *mut ringway_counter,
) -> c_int {
    // SAFETY: the program guarantees that the device and the counter are null or valid.
    unsafe {
        enter(device, |device| {
            let counter = &non_null(counter, "counter")?.as_ref().0;
            device.raw().count(ticket_of(device, request)?, counter);
            Ok(())
        })
    }
}

/// Gives how many requests have ended, with success or not, and how many of those failed or were
/// cancelled. Either pointer may be NULL. It makes no progress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_read_counter(
    counter: *const ringway_counter,
    ended: *mut u64,
    failed: *mut u64,
) -> c_int {
    // SAFETY: the program guarantees that the counter is null or valid, and that the others are null
    // or writable.
    return_code(|| unsafe {
        let counter = &non_null(counter, "counter")?.as_ref().0;
        for (into, count) in [(ended, counter.ended()), (failed, counter.failed())] {
            if !into.is_null() {
                into.write(count);
            }
        }
        Ok(())
    })
}

/// Makes progress until a counter has counted `value` requests in all, failed ones included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_wait_counter(
    device: *mut ringway_device,
    counter: *const ringway_counter,
    value: u64,
) -> c_int {
    // SAFETY: the program guarantees that the device and the counter are null or valid.
    unsafe {
        enter(device, |device| {
            // A callback may free the program's counter during the wait.
            let counter = non_null(counter, "counter")?.as_ref().0.clone();
            device.wait_counter(&counter, value);
            Ok(())
        })
    }
}

/// Waits for every send, active message, put, get and atomic that has been started with a peer, or
/// with `RINGWAY_ANY_PEER`. A long or synchronous send needs its receive. It frees no request.
///
/// It fails if one of them does meanwhile, or if one that was released has failed since the last
/// flush. It then still waits for the rest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_flush(device: *mut ringway_device, peer: ringway_peer) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            let peer = (peer != RINGWAY_ANY_PEER).then(|| peer_at(device, peer));
            Ok(device.flush_to(peer.transpose()?)?)
        })
    }
}
