//! A peer's window, and the one-sided operations on it.

use std::ffi::{c_int, c_void};
use std::ptr;

use ringway::raw::Ticket;
use ringway::{AtomicOp, Element, Error, RemoteWindow};

use crate::device::{User, enter, peer_at, ringway_device, ringway_peer};
use crate::element::*;
use crate::error::{Outcome, RINGWAY_ERR_ARGUMENT, RINGWAY_OK, bytes, fail, non_null, return_code};
use crate::request::{RINGWAY_DONE, request_of, ringway_request, ringway_wait};
use crate::window::free;
use crate::with_element;

/// A peer's window.
pub struct ringway_remote(RemoteWindow<'static>, User);

/// Reaches a peer's window by the key that it made for this device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_attach(
    device: *mut ringway_device,
    peer: ringway_peer,
    key: *const c_void,
    len: usize,
    remote: *mut *mut ringway_remote,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `key` is readable
    // for `len` bytes and `remote` is null or writable. The window's `User` keeps the device open.
    // The checksum refuses a key that was changed by mistake, and no key from C holds an address.
    unsafe {
        enter(device, |inner| {
            let into = non_null(remote, "remote")?;
            let remote = inner
                .raw()
                .attach(peer_at(inner, peer)?, bytes(key, len)?.as_ref())?;
            let remote = ringway_remote(remote, User::of(device));
            into.write(Box::into_raw(Box::new(remote)));
            Ok(())
        })
    }
}

/// Frees what `ringway_attach` gave. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_detach(remote: *mut ringway_remote) -> c_int {
    // SAFETY: the program guarantees null, or a window from `ringway_attach` that it has done with.
    unsafe { free(remote, |it| &it.1) }
}

/// # Safety
/// The window is null or attached.
#[inline(always)]
unsafe fn with_remote(
    remote: *mut ringway_remote,
    work: impl FnOnce(&RemoteWindow) -> Outcome,
) -> c_int {
    // SAFETY: the caller guarantees null or an attached window, whose `User` keeps the device open.
    unsafe {
        match remote.as_ref() {
            Some(ringway_remote(remote, user)) => enter(
                user.device(),
                #[inline(always)]
                |_| work(remote),
            ),
            None => return_code(|| non_null(remote, "remote").map(drop)),
        }
    }
}

/// # Safety
/// The window is null or attached, and `request` is null or writable.
#[inline(always)]
unsafe fn start_copy(
    remote: *mut ringway_remote,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
    post: impl FnOnce(&RemoteWindow, *mut u8) -> Result<Option<Ticket>, Error>,
) -> c_int {
    // SAFETY: the caller guarantees the window and `request`.
    unsafe {
        with_remote(
            remote,
            #[inline(always)]
            |remote| {
                let (request, start) =
                    (non_null(request, "request")?, bytes(buffer, len)?.as_ptr());
                request.write(request_of(post(remote, start.cast())?));
                Ok(())
            },
        )
    }
}

/// Gives a peer's window's length, and its first byte if it is mapped into this process, or else NULL.
/// Either pointer may be NULL. Leave registered memory alone once its owner withdraws it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_describe_remote(
    remote: *mut ringway_remote,
    start: *mut *mut c_void,
    len: *mut usize,
) -> c_int {
    // SAFETY: the program guarantees that the window is null or attached, and that the others are null
    // or writable.
    unsafe {
        with_remote(remote, |remote| {
            if let Some(start) = start.as_mut() {
                *start = remote
                    .as_ptr()
                    .map_or(ptr::null_mut(), |it| it.as_ptr().cast());
            }
            if let Some(len) = len.as_mut() {
                *len = remote.len();
            }
            Ok(())
        })
    }
}

/// Writes bytes at an offset, and returns once anyone can see them there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_put(
    remote: *mut ringway_remote,
    offset: usize,
    buffer: *const c_void,
    len: usize,
) -> c_int {
    // SAFETY: the program guarantees that the window is null or attached, and `len` readable bytes.
    unsafe {
        with_remote(
            remote,
            #[inline(always)]
            |remote| Ok(remote.put(offset, bytes(buffer, len)?.as_ref())?),
        )
    }
}

/// Reads bytes from an offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_get(
    remote: *mut ringway_remote,
    offset: usize,
    buffer: *mut c_void,
    len: usize,
) -> c_int {
    // SAFETY: the program guarantees that the window is null or attached, and `len` writable bytes.
    unsafe {
        with_remote(
            remote,
            #[inline(always)]
            |remote| Ok(remote.get(offset, bytes(buffer, len)?.as_mut())?),
        )
    }
}

/// Starts to write bytes at an offset. Once the request has ended, anyone can see them there. Only
/// a plain load of your own could still overtake them, unless you flush.
/// Operations in progress have no order among themselves, and cannot be cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_put(
    remote: *mut ringway_remote,
    offset: usize,
    buffer: *const c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the window, `request`, and the buffer until the request ends.
    unsafe {
        start_copy(
            remote,
            buffer,
            len,
            request,
            #[inline(always)]
            |remote, start| remote.post_put(offset, start, len),
        )
    }
}

/// Starts to read bytes from an offset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_get(
    remote: *mut ringway_remote,
    offset: usize,
    buffer: *mut c_void,
    len: usize,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the window, `request`, and the buffer until the request ends.
    unsafe {
        start_copy(
            remote,
            buffer,
            len,
            request,
            #[inline(always)]
            |remote, start| remote.post_get(offset, start, len),
        )
    }
}

/// # Safety
/// `value` and `expected` are null, or point to a `T` of any alignment.
#[inline(always)]
unsafe fn atomic_op<T: Element>(
    op: c_int,
    value: *const c_void,
    expected: *const c_void,
) -> Outcome<AtomicOp<T>> {
    let read = |it: *const c_void, name| {
        // SAFETY: the caller guarantees both pointers.
        Outcome::Ok(unsafe { non_null(it.cast::<T>(), name)?.read_unaligned() })
    };
    let value = || read(value, "value");
    Ok(match op {
        RINGWAY_OP_LOAD => AtomicOp::Load,
        RINGWAY_OP_SWAP => AtomicOp::Swap(value()?),
        RINGWAY_OP_COMPARE_SWAP => AtomicOp::CompareSwap {
            expected: read(expected, "expected")?,
            new: value()?,
        },
        RINGWAY_OP_SUM => AtomicOp::Add(value()?),
        RINGWAY_OP_PRODUCT => AtomicOp::Multiply(value()?),
        RINGWAY_OP_MIN => AtomicOp::Min(value()?),
        RINGWAY_OP_MAX => AtomicOp::Max(value()?),
        RINGWAY_OP_AND => AtomicOp::And(value()?),
        RINGWAY_OP_OR => AtomicOp::Or(value()?),
        RINGWAY_OP_XOR => AtomicOp::Xor(value()?),
        _ => return Err(fail(RINGWAY_ERR_ARGUMENT, "`op` is not one of RINGWAY_OP_")),
    })
}

/// Starts to update one element atomically, at an address that is a multiple of its size. `type` is
/// one of `RINGWAY_TYPE_`, and `op` one of `RINGWAY_OP_`. The bitwise operations and the comparison act
/// on a float's bits.
///
/// `value`, and for a compare-and-swap `expected`, point to elements that are read within this call.
/// `old` is NULL, or gets what the element was, and is the request's buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_start_atomic(
    remote: *mut ringway_remote,
    offset: usize,
    r#type: c_int,
    op: c_int,
    value: *const c_void,
    expected: *const c_void,
    old: *mut c_void,
    request: *mut ringway_request,
) -> c_int {
    // SAFETY: the program guarantees the window, `request`, the operands, and `old` until the request
    // ends.
    unsafe {
        with_remote(
            remote,
            #[inline(always)]
            |remote| {
                let request = non_null(request, "request")?;
                request.write(request_of(with_element!(r#type, T => {
                Ok(remote.post_atomic(offset, atomic_op::<T>(op, value, expected)?, old.cast())?)
            })?));
                Ok(())
            },
        )
    }
}

/// `ringway_start_atomic` and `ringway_wait` in one call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_atomic(
    remote: *mut ringway_remote,
    offset: usize,
    r#type: c_int,
    op: c_int,
    value: *const c_void,
    expected: *const c_void,
    old: *mut c_void,
) -> c_int {
    let mut request = RINGWAY_DONE;
    // SAFETY: the program guarantees what both calls need. After the first has succeeded, the window
    // is attached.
    unsafe {
        match ringway_start_atomic(
            remote,
            offset,
            r#type,
            op,
            value,
            expected,
            old,
            &mut request,
        ) {
            RINGWAY_OK if request != RINGWAY_DONE => {
                ringway_wait((*remote).1.device().cast_mut(), request, ptr::null_mut())
            }
            code => code,
        }
    }
}

/// Atomically adds to the 64-bit word at an offset that is a multiple of 8, and gives the old
/// value. The sum wraps round.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_fetch_add(
    remote: *mut ringway_remote,
    offset: usize,
    value: u64,
    old: *mut u64,
) -> c_int {
    // SAFETY: the program guarantees that the window is null or attached, and that `old` is null or
    // writable.
    unsafe {
        with_remote(
            remote,
            #[inline(always)]
            |remote| {
                non_null(old, "old")?.write(remote.fetch_add(offset, value)?);
                Ok(())
            },
        )
    }
}

/// Atomically stores `value` in such a word if the word equals `expected`, and gives the old value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_compare_swap(
    remote: *mut ringway_remote,
    offset: usize,
    expected: u64,
    value: u64,
    old: *mut u64,
) -> c_int {
    // SAFETY: the program guarantees that the window is null or attached, and that `old` is null or
    // writable.
    unsafe {
        with_remote(remote, |remote| {
            non_null(old, "old")?.write(remote.compare_swap(offset, expected, value)?);
            Ok(())
        })
    }
}
