//! Windows, at their owner.

use std::ffi::{c_int, c_void};

use ringway::{Atomics, Window};

use crate::device::{User, copy_out, enter, peer_at, ringway_device, ringway_peer};
use crate::error::{Outcome, RINGWAY_ERR_ARGUMENT, RINGWAY_OK, bytes, fail, non_null, return_code};

/// The most bytes in a window's key.
pub const RINGWAY_KEY_MAX: usize = 64;
/// A window's atomics are CPU atomics. From another host, they need a call at the owner.
pub const RINGWAY_ATOMICS_PROCESSOR: c_int = 0;
/// A window's atomics are done by the owner's RDMA adapter, if it has one. Only peers on verbs may
/// then use them.
pub const RINGWAY_ATOMICS_ADAPTER: c_int = 1;

/// Memory that a device has exposed.
pub struct ringway_window(Window<'static>, User);

fn atomics_of(atomics: c_int) -> Outcome<Atomics> {
    match atomics {
        RINGWAY_ATOMICS_PROCESSOR => Ok(Atomics::Processor),
        RINGWAY_ATOMICS_ADAPTER => Ok(Atomics::Adapter),
        _ => Err(fail(
            RINGWAY_ERR_ARGUMENT,
            "`atomics` is not one of RINGWAY_ATOMICS_",
        )),
    }
}

/// Makes `len` zeroed bytes that peers can reach, and gives the first of them in `*start`. Peers
/// may write them at any time. `atomics` is one of `RINGWAY_ATOMICS_`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_expose(
    device: *mut ringway_device,
    len: usize,
    atomics: c_int,
    start: *mut *mut c_void,
    window: *mut *mut ringway_window,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `start` and `window`
    // are null or writable. The window's `User` keeps the device open.
    unsafe {
        enter(device, |inner| {
            let (start, into) = (non_null(start, "start")?, non_null(window, "window")?);
            let window = inner.expose(len, atomics_of(atomics)?)?;
            start.write(window.as_ptr().cast());
            let window = ringway_window(window, User::of(device));
            into.write(Box::into_raw(Box::new(window)));
            Ok(())
        })
    }
}

/// Makes a window of writable memory that you have, and must keep until `ringway_withdraw` returns.
/// Peers on this host map it if it comes from `ringway_allocate`. They reach any other with a system
/// call for each put or get, and their atomics then need a call at the owner.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_register(
    device: *mut ringway_device,
    start: *mut c_void,
    len: usize,
    atomics: c_int,
    window: *mut *mut ringway_window,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, that `window` is null or
    // writable, and the memory while the window exists. The window's `User` keeps the device open.
    unsafe {
        enter(device, |inner| {
            let (start, into) = (bytes(start, len)?.cast(), non_null(window, "window")?);
            let window = inner.raw().register(start, len, atomics_of(atomics)?);
            let window = ringway_window(window, User::of(device));
            into.write(Box::into_raw(Box::new(window)));
            Ok(())
        })
    }
}

/// Gives the key with which one peer, which may be the device itself, can attach the window once.
/// `*len` is the buffer's size before, and the key's after.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_key_for(
    window: *mut ringway_window,
    peer: ringway_peer,
    key: *mut c_void,
    len: *mut usize,
) -> c_int {
    // SAFETY: the program guarantees that the window is null or exposed, and that `key` is writable
    // for `*len` bytes. The window's `User` keeps the device open.
    unsafe {
        let Some(ringway_window(window, user)) = window.as_ref() else {
            return return_code(|| non_null(window, "window").map(drop));
        };
        enter(user.device(), |device| {
            copy_out(&window.key_for(peer_at(device, peer)?)?, key, len)
        })
    }
}

/// Frees a window, which may be NULL. No peer touches registered memory once this has returned: a
/// later operation fails, or is lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_withdraw(window: *mut ringway_window) -> c_int {
    // SAFETY: the program guarantees null, or a window that it has done with.
    unsafe { free(window, |it| &it.1) }
}

/// # Safety
/// The object is null, or a box that nothing else uses.
pub(crate) unsafe fn free<T>(object: *mut T, user: fn(&T) -> &User) -> c_int {
    // SAFETY: the caller guarantees null or an unused box, whose `User` has kept the device open.
    unsafe {
        let Some(device) = object.as_ref().map(|it| user(it).device()) else {
            return RINGWAY_OK;
        };
        enter(device, |_| {
            drop(Box::from_raw(object));
            Ok(())
        })
    }
}
