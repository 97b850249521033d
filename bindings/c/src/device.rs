//! The device: addresses, progress, memory and closing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use ringway::{Address, Device, Memory, Peer, Prepared, Shared, ThreadLevel};

use crate::error::{
    Outcome, RINGWAY_ERR_ARGUMENT, RINGWAY_ERR_BUSY, bytes, fail, non_null, return_code,
};

/// Another device, as one device knows it. Peers are numbered from 0 as the device learns of them,
/// until it first removes one: see `RINGWAY_PEER_INDEX`.
pub type ringway_peer = u32;

/// Stands for the sender in a receive or a probe that takes any peer's message.
pub const RINGWAY_ANY_PEER: ringway_peer = 0xffff_ffff;
/// The most bytes in an address.
pub const RINGWAY_ADDRESS_MAX: usize = 64;

#[expect(clippy::large_enum_variant, reason = "the whole is boxed")]
enum Owner {
    Exclusive(Device),
    Shared(Shared),
}

/// One end of any number of connections.
pub struct ringway_device {
    /// Dropped first, since its progress thread may use the rest.
    owner: Owner,
    /// The allocations, by address. They are touched only within [`enter`].
    memory: RefCell<HashMap<usize, Memory>>,
    /// Counts the device's windows, teams and running conditions.
    users: AtomicUsize,
    /// Counts its running handlers and callbacks. It changes only within [`enter`].
    calls: AtomicUsize,
    /// The progress thread is not to call the program with a device that is closing.
    is_closing: AtomicBool,
}

/// Keeps a device from closing.
pub(crate) struct User(&'static ringway_device);

impl User {
    /// # Safety
    /// The device is open.
    pub(crate) unsafe fn of(device: *const ringway_device) -> User {
        // SAFETY: the caller guarantees an open device, and `ringway_close` refuses one with users.
        let device = unsafe { &*device };
        // Relaxed, for all of `users`: whoever closes a device must have ordered that after its use.
        device.users.fetch_add(1, Ordering::Relaxed);
        User(device)
    }

    pub(crate) fn device(&self) -> *const ringway_device {
        self.0
    }

    /// How many users the device has, this one included.
    pub(crate) fn count(&self) -> usize {
        self.0.users()
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What a handler or a callback is called with. As integers, the pointers may go to whichever thread
/// makes progress.
#[derive(Clone, Copy)]
pub(crate) struct Caller {
    device: usize,
    context: usize,
}

impl Caller {
    pub(crate) fn new(device: *mut ringway_device, context: *mut c_void) -> Caller {
        let (device, context) = (device as usize, context as usize);
        Caller { device, context }
    }

    /// Calls the program, which cannot close the device meanwhile.
    ///
    /// # Safety
    /// The device is open, and this thread has it.
    #[inline(always)]
    pub(crate) unsafe fn call(self, program: impl FnOnce(*mut ringway_device, *mut c_void)) {
        // SAFETY: the caller guarantees an open device.
        let open = unsafe { &*(self.device as *const ringway_device) };
        // Relaxed, and no read-modify-write: the device's lock, if it has one, orders all of these.
        let add = |step| {
            let calls = open.calls.load(Ordering::Relaxed).wrapping_add_signed(step);
            open.calls.store(calls, Ordering::Relaxed);
        };
        if !open.is_closing.load(Ordering::Relaxed) {
            add(1);
            program(self.device as _, self.context as _);
            add(-1);
        }
    }
}

impl ringway_device {
    fn users(&self) -> usize {
        self.users.load(Ordering::Relaxed) + self.calls.load(Ordering::Relaxed)
    }

    pub(crate) fn open(prepared: Prepared) -> Outcome<ringway_device> {
        let has_threads =
            prepared.thread_level() == ThreadLevel::Multiple || prepared.settings().progress_thread;
        Ok(ringway_device {
            owner: match has_threads {
                true => Owner::Shared(ringway::init_shared(prepared)?),
                false => Owner::Exclusive(ringway::init(prepared)?),
            },
            memory: RefCell::default(),
            users: AtomicUsize::new(0),
            calls: AtomicUsize::new(0),
            is_closing: AtomicBool::new(false),
        })
    }
}

/// Runs the body of a call on a device, under its lock if it has one.
///
/// # Safety
/// The device is null or open. The reference is used only within such calls, and before it closes.
#[inline(always)]
pub(crate) unsafe fn enter(
    device: *const ringway_device,
    work: impl FnOnce(&'static Device) -> Outcome,
) -> c_int {
    #[inline(never)]
    fn locked(shared: &'static Shared, work: impl FnOnce(&'static Device) -> Outcome) -> Outcome {
        // SAFETY: `work` runs within `with`, and so does every later use of the reference.
        shared.with(|_| work(unsafe { shared.device() }))
    }
    return_code(
        #[inline(always)]
        // SAFETY: the caller guarantees that the device is null or open.
        || match &unsafe { non_null(device, "device")?.as_ref() }.owner {
            Owner::Exclusive(device) => work(device),
            Owner::Shared(shared) => locked(shared, work),
        },
    )
}

#[inline(always)]
pub(crate) fn peer_at(device: &Device, peer: ringway_peer) -> Outcome<Peer> {
    device.raw().peer(peer).ok_or_else(|| unknown("peer", peer))
}

#[cold]
#[inline(never)]
pub(crate) fn unknown(noun: &str, number: u32) -> crate::error::Code {
    fail(
        RINGWAY_ERR_ARGUMENT,
        format_args!("this device has no {noun} {number}"),
    )
}

/// Copies bytes to a buffer whose capacity is in `*len`, and puts their length there.
///
/// # Safety
/// `len` is null or writable, and `into` is null or writable for `*len` bytes.
pub(crate) unsafe fn copy_out(from: &[u8], into: *mut c_void, len: *mut usize) -> Outcome {
    // SAFETY: the caller guarantees `len`, and `*len` bytes at `into`.
    unsafe {
        let (due, capacity) = (from.len(), non_null(len, "len")?.replace(from.len()));
        let Some(into) = bytes(into, capacity)?.as_mut().get_mut(..due) else {
            let text =
                format!("{due} bytes do not fit in {capacity}; set `*len` to the buffer's size");
            return Err(fail(RINGWAY_ERR_ARGUMENT, text));
        };
        into.copy_from_slice(from);
    }
    Ok(())
}

/// Closes a device, which may be NULL, and frees its memory. Completed sends still arrive, and
/// unfinished ones fail at their receivers. It fails while the device has windows or teams, or in
/// a callback. `ringway_leave` closes the device of `ringway_join`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_close(device: *mut ringway_device) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that no other call is
    // using it. `ringway_init` made the pointer from a box.
    return_code(|| unsafe {
        let Some(open) = device.as_ref() else {
            return Ok(());
        };
        let users = match &open.owner {
            Owner::Exclusive(_) => open.users(),
            Owner::Shared(shared) => shared.with(|_| {
                let users = open.users();
                open.is_closing.store(users == 0, Ordering::Relaxed);
                users
            }),
        };
        if users != 0 {
            let text = "the device has windows or teams, or this is one of its callbacks; release them first";
            return Err(fail(RINGWAY_ERR_BUSY, text));
        }
        drop(Box::from_raw(device));
        Ok(())
    })
}

/// Gives the address by which others reach this device. Pass it on by any means, but only to
/// processes that you trust. `*len` is the buffer's size before, and the address's after.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_address(
    device: *mut ringway_device,
    address: *mut c_void,
    len: *mut usize,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `address` is
    // writable for `*len` bytes.
    unsafe {
        enter(device, |device| {
            copy_out(device.address().as_bytes(), address, len)
        })
    }
}

/// Gives the peer at an address, which may be the device's own. An address gives the same peer,
/// which its messages also name, until one end removes the other. Nothing is connected until the
/// first send. After a removal it gives `RINGWAY_ERR_UNREACHABLE` until the other end has answered or
/// exited, and then a new peer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_add_peer(
    device: *mut ringway_device,
    address: *const c_void,
    len: usize,
    peer: *mut ringway_peer,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `address` is
    // readable for `len` bytes and `peer` is null or writable.
    unsafe {
        enter(device, |device| {
            let address = Address::from_bytes(bytes(address, len)?.as_ref())?;
            non_null(peer, "peer")?.write(device.add_peer(&address)?.number());
            Ok(())
        })
    }
}

/// Fails if the peer is known to be lost. Progress keeps that knowledge up to date.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_check_peer(
    device: *mut ringway_device,
    peer: ringway_peer,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            Ok(device.check_peer(peer_at(device, peer)?)?)
        })
    }
}

/// Makes progress, without waiting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_progress(device: *mut ringway_device) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |device| {
            device.progress();
            Ok(())
        })
    }
}

/// Makes progress until `is_done`, which may call the device, returns other than 0. It sleeps when
/// nothing moves, so a change that no message brings is seen up to 0.1 s late.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_wait_until(
    device: *mut ringway_device,
    is_done: Option<unsafe extern "C" fn(context: *mut c_void) -> c_int>,
    context: *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `is_done` takes
    // `context`.
    unsafe {
        enter(device, |inner| {
            let is_done = is_done.ok_or_else(|| fail(RINGWAY_ERR_ARGUMENT, "`is_done` is NULL"))?;
            let _user = User::of(device);
            inner.wait_until(|| is_done(context) != 0);
            Ok(())
        })
    }
}

/// Gives a descriptor for your own event loop to wait on, for reading, after `ringway_arm`. Each
/// call gives the same descriptor. Neither read it nor close it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_descriptor(
    device: *mut ringway_device,
    descriptor: *mut c_int,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `descriptor` is null
    // or writable.
    unsafe {
        enter(device, |device| {
            non_null(descriptor, "descriptor")?.write(device.descriptor()?.as_raw_fd());
            Ok(())
        })
    }
}

/// Makes progress, and gives the longest time for which you may then wait on the descriptor. The
/// time is 0 if something has moved: test your requests, and call again. This must be the last call
/// on the device before each wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_arm(device: *mut ringway_device, timeout_ms: *mut c_int) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `timeout_ms` is null
    // or writable.
    unsafe {
        enter(device, |device| {
            non_null(timeout_ms, "timeout_ms")?
                .write(device.arm().as_micros().div_ceil(1000) as c_int);
            Ok(())
        })
    }
}

/// Allocates zeroed memory, aligned to 64 bytes, that peers on this host can map. A message to or
/// from it that is too large for the caches is copied once, with no system call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_allocate(
    device: *mut ringway_device,
    len: usize,
    memory: *mut *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that the device is null or open, and that `memory` is null or
    // writable.
    unsafe {
        enter(device, |inner| {
            let (into, mut memory) = (non_null(memory, "memory")?, inner.allocate(len)?);
            into.write(memory.as_mut_ptr().cast());
            let mut allocations = (*device).memory.borrow_mut();
            allocations.insert(memory.as_ptr().addr(), memory);
            Ok(())
        })
    }
}

/// Frees what `ringway_allocate` gave. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_free(device: *mut ringway_device, memory: *mut c_void) -> c_int {
    // SAFETY: the program guarantees that the device is null or open.
    unsafe {
        enter(device, |_| {
            let freed = (*device).memory.borrow_mut().remove(&memory.addr());
            if freed.is_none() && !memory.is_null() {
                let text =
                    format!("{memory:p} is not from this device's ringway_allocate, or is free");
                return Err(fail(RINGWAY_ERR_ARGUMENT, text));
            }
            Ok(())
        })
    }
}
