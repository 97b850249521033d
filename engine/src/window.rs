//! One-sided operations: peers put, get and update words in memory that a device has exposed.
//!
//! | Peer | Put and get | Atomics |
//! |---|---|---|
//! | shared memory | a plain copy | the processor's |
//! | shared memory, to a [buffer](Raw::expose) that it cannot map | the kernel's copy, or frames | frames |
//! | verbs | the adapter's | see [`Atomics`] |
//! | any other | frames that the owner's device answers during its calls | the owner's processor's, likewise |

use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use ringway_fabrics::shm::{Grant, Segment, Shm};
use ringway_fabrics::{Access, Fabric, Offer, Reach, Router};

use crate::protocol::{Core, apply, is_atomic};
use crate::raw::{Raw, Ticket};
use crate::request::State;
use crate::{Buffer, Device, Error, Peer, Request, Status};

/// Who carries out a window's atomics. An adapter's and a processor's lose each other's updates, so
/// a window has one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomics {
    /// Processors. Every peer may use them; from another host, they need a call at the owner.
    Processor,
    /// The owner's RDMA adapter, with no call at the owner; only peers on verbs may then use them.
    /// On a device that has none, this is [`Atomics::Processor`].
    Adapter,
}

/// Window numbers are the keys of their regions, in a range of their own.
const REGION_KEYS: u64 = u64::MAX << 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Key {
    window: u32,
    adapter_atomics: u32,
    len: u64,
    /// For an adapter.
    offer: Offer,
    /// For peers on the host, unless the window is a region.
    buffer: Offer,
}

fn check_range(len: usize, offset: usize, size: u64) -> Result<(), Error> {
    match offset.checked_add(len) {
        Some(end) if end as u64 <= size => Ok(()),
        _ => Err(Error::OutOfRange(format!(
            "{len} bytes at offset {offset} are not within the window's {size}"
        ))),
    }
}

/// Exposed memory. Dropping it withdraws it, so peers should have finished with it by then.
pub struct Window<'device> {
    device: &'device Device,
    key: Key,
    start: *mut u8,
    /// The memory, unless it is the caller's.
    region: Option<(Segment, Grant)>,
}

impl Device {
    /// Makes `len` zeroed bytes that peers can reach once they have a [`Window::key_for`] them.
    pub fn expose(&self, len: usize, atomics: Atomics) -> Result<Window<'_>, Error> {
        let (segment, grant) = Shm::make_region(len)?;
        // SAFETY: the window keeps the segment, and closes itself first.
        let (window, offer) = self.with(|core| unsafe {
            core.start_serving();
            (
                core.open_window(segment.base(), len),
                core.fabric.expose(segment.base(), len),
            )
        });
        let adapter_atomics = (atomics == Atomics::Adapter && offer.is_some()).into();
        let key = Key {
            window,
            adapter_atomics,
            len: len as u64,
            offer: offer.unwrap_or_default(),
            buffer: Offer::default(),
        };
        Ok(Window {
            device: self,
            key,
            start: segment.base(),
            region: Some((segment, grant)),
        })
    }

    /// Reaches a peer's window by the key that was made for this device. A key is good once.
    pub fn attach(&self, peer: Peer, key: &[u8]) -> Result<RemoteWindow<'_>, Error> {
        let key: Key = bytemuck::try_pod_read_unaligned(key).map_err(|_| {
            let (due, len) = (size_of::<Key>(), key.len());
            Error::Unreachable(format!(
                "a window's key has {due} bytes, not {len}; pass on all of it, unchanged"
            ))
        })?;
        let mapping = self.with(|core| {
            let (fabric, len) = (&mut core.fabric, key.len as usize);
            if !fabric.is_near(peer.0) || len == 0 && key.buffer.address != 0 {
                None
            } else if key.buffer.address == 0 {
                let number = REGION_KEYS | u64::from(key.window);
                let region = fabric.shm().accept_region(peer.0, number, len);
                Some(region.map(|segment| (segment.base(), Arc::new(segment))))
            } else if key.buffer.key != 0 {
                fabric.shm().map_offer(peer.0, key.buffer, len).map(Ok)
            } else {
                None
            }
        });
        Ok(RemoteWindow {
            device: self,
            peer,
            key,
            mapping: mapping.transpose()?,
        })
    }
}

impl<'device> Raw<'device> {
    /// Exposes the caller's own bytes to some peers, with [`Atomics::Processor`]. All of them get
    /// the same key, which is good any number of times. Those on this host map the bytes if they
    /// come from [`Device::allocate`].
    ///
    /// # Safety
    /// The bytes stay valid, and no reference covers them, while the window exists. Peers are done
    /// with it before it is dropped. Their atomics are on addresses that are multiples of 8.
    pub unsafe fn expose(self, start: NonNull<u8>, len: usize, peers: &[Peer]) -> Window<'device> {
        let (device, start) = (self.0, start.as_ptr());
        let buffer = device.with(|core| core.fabric.shm().locate(start, len));
        let (near, far): (Vec<Peer>, Vec<Peer>) =
            (peers.iter()).partition(|peer| device.with(|core| core.fabric.is_near(peer.0)));
        for peer in near.iter().filter(|_| buffer.key != 0 && len != 0) {
            while !device.with(|core| core.fabric.shm().grant_arena(peer.0, buffer)) {
                device.give_way();
            }
        }
        let key = device.with(|core| {
            if len != 0 && (!far.is_empty() || buffer.key == 0 && !near.is_empty()) {
                core.start_serving();
            }
            let offer = (len != 0 && !far.is_empty()).then(|| core.fabric.expose(start, len));
            Key {
                // SAFETY: the caller's.
                window: unsafe { core.open_window(start, len) },
                adapter_atomics: 0,
                len: len as u64,
                offer: offer.flatten().unwrap_or_default(),
                buffer,
            }
        });
        Window {
            device,
            key,
            start,
            region: None,
        }
    }
}

impl Window<'_> {
    /// At most 64 bytes for one peer, which may be the device itself, to [`Device::attach`].
    pub fn key_for(&self, peer: Peer) -> Result<Vec<u8>, Error> {
        if let Some((_, grant)) = &self.region
            && self.device.with(|core| core.fabric.is_near(peer.0))
        {
            self.device
                .grant(peer, grant, REGION_KEYS | u64::from(self.key.window))?;
        }
        Ok(bytemuck::bytes_of(&self.key).to_vec())
    }

    /// The first byte, which starts a page if the device made it. Peers may write at any time.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    /// Copies bytes out. Those that a peer is writing meanwhile may be old or new.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        check_range(into.len(), offset, self.key.len)?;
        // SAFETY: the range was checked, and the other is a slice.
        unsafe {
            apply(
                Access::Read,
                self.as_ptr().add(offset),
                into.as_mut_ptr(),
                into.len(),
            )
        };
        Ok(())
    }

    /// Copies bytes in.
    pub fn write(&self, offset: usize, from: &[u8]) -> Result<(), Error> {
        check_range(from.len(), offset, self.key.len)?;
        // SAFETY: as in `read`. A put only reads the slice.
        unsafe {
            apply(
                Access::Write,
                self.as_ptr().add(offset),
                from.as_ptr().cast_mut(),
                from.len(),
            )
        };
        Ok(())
    }
}

impl Drop for Window<'_> {
    fn drop(&mut self) {
        self.device.with(|core| {
            core.close_window(self.key.window);
            if self.key.offer.address != 0 {
                core.fabric.conceal(self.key.offer);
            }
        });
    }
}

/// A peer's window. An operation that is done can be seen there by anyone; those in progress have
/// no order among themselves. Words are in the processor's byte order, at multiples of 8.
pub struct RemoteWindow<'device> {
    device: &'device Device,
    peer: Peer,
    key: Key,
    mapping: Option<(*mut u8, Arc<Segment>)>,
}

impl<'device> RemoteWindow<'device> {
    /// The first byte, if the window is mapped into this process. Others may write at any time.
    pub fn as_ptr(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.mapping.as_ref()?.0)
    }

    /// Starts a put. `None` means that it is already done.
    ///
    /// # Safety
    /// As for a send in [`raw`](crate::raw).
    pub unsafe fn post_put(
        &self,
        offset: usize,
        from: *const u8,
        len: usize,
    ) -> Result<Option<Ticket>, Error> {
        // SAFETY: the caller's. A put only reads the buffer.
        unsafe { self.start(Access::Write, offset, from.cast_mut(), len) }
    }

    /// Starts a get. `None` means that it is already done.
    ///
    /// # Safety
    /// As for a receive in [`raw`](crate::raw).
    pub unsafe fn post_get(
        &self,
        offset: usize,
        into: *mut u8,
        len: usize,
    ) -> Result<Option<Ticket>, Error> {
        // SAFETY: the caller's.
        unsafe { self.start(Access::Read, offset, into, len) }
    }

    /// Writes bytes at an offset.
    pub fn put(&self, offset: usize, from: &[u8]) -> Result<(), Error> {
        // SAFETY: it is a slice, which a put only reads.
        unsafe { self.run(Access::Write, offset, from.as_ptr().cast_mut(), from.len()) }
    }

    /// Reads bytes from an offset.
    pub fn get(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        // SAFETY: it is a slice.
        unsafe { self.run(Access::Read, offset, into.as_mut_ptr(), into.len()) }
    }

    /// Starts a put of the whole buffer. It cannot be cancelled, and its status counts no bytes.
    pub fn start_put<B: Buffer>(
        &self,
        offset: usize,
        buffer: B,
    ) -> Result<Request<'device, B>, Error> {
        self.start_owning(Access::Write, offset, buffer)
    }

    /// Starts a get that fills the whole buffer. It cannot be cancelled.
    pub fn start_get<B: Buffer>(
        &self,
        offset: usize,
        buffer: B,
    ) -> Result<Request<'device, B>, Error> {
        self.start_owning(Access::Read, offset, buffer)
    }

    /// Adds to a word, wrapping round, and returns what it was.
    pub fn fetch_add(&self, offset: usize, value: u64) -> Result<u64, Error> {
        self.update(Access::FetchAdd(value), offset)
    }

    /// Makes a word `new` if it is `expected`, and returns what it was.
    pub fn compare_swap(&self, offset: usize, expected: u64, new: u64) -> Result<u64, Error> {
        self.update(Access::CompareSwap { expected, new }, offset)
    }

    fn update(&self, access: Access, offset: usize) -> Result<u64, Error> {
        if !offset.is_multiple_of(8) {
            return Err(Error::OutOfRange(format!(
                "an atomic needs an offset that is a multiple of 8, not {offset}"
            )));
        }
        let mut old = 0_u64;
        // SAFETY: the word outlasts the call.
        unsafe { self.run(access, offset, (&raw mut old).cast(), 8) }.map(|()| old)
    }

    fn start_owning<B: Buffer>(
        &self,
        access: Access,
        offset: usize,
        mut buffer: B,
    ) -> Result<Request<'device, B>, Error> {
        let (peer, len) = (self.peer, buffer.len());
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket = unsafe { self.start(access, offset, buffer.as_mut_ptr(), len) }?;
        let len = if access == Access::Write { 0 } else { len };
        let done = State::Sent(Status::of(peer, 0.into(), len));
        Ok(self
            .device
            .owning(ticket.map_or(done, State::Pending), buffer))
    }

    unsafe fn run(
        &self,
        access: Access,
        offset: usize,
        local: *mut u8,
        len: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller's buffer outlasts the wait.
        let ticket = unsafe { self.start(access, offset, local, len) }?;
        ticket.map_or(Ok(()), |ticket| self.device.raw().wait(ticket).map(drop))
    }

    fn adapter_reaches(&self) -> bool {
        let (device, peer, key) = (self.device, self.peer, self.key);
        if key.offer.address == 0 {
            return false;
        }
        // Which fabric carries a link is settled when it connects.
        device.with(|core| core.fabric.watch(peer.0));
        device.wait_until(|| device.fabric_of(peer).is_some() || device.check_peer(peer).is_err());
        device.with(|core| core.fabric.reach(peer.0, key.offer, key.len as usize)) == Reach::Adapter
    }

    /// `None` means that it is already done.
    unsafe fn start(
        &self,
        access: Access,
        offset: usize,
        local: *mut u8,
        len: usize,
    ) -> Result<Option<Ticket>, Error> {
        let (device, peer, key) = (self.device, self.peer, self.key);
        check_range(len, offset, key.len)?;
        device.check_peer(peer)?;
        if len == 0 {
            return Ok(None);
        }
        let by_adapter = self.mapping.is_none() && self.adapter_reaches();
        if is_atomic(access) && key.adapter_atomics != 0 && !by_adapter {
            return Err(Error::Unreachable(format!(
                "the window's atomics are its adapter's, and {peer} is not reached by verbs; expose it with Atomics::Processor"
            )));
        }
        if let Some((start, _)) = &self.mapping {
            // SAFETY: the caller's, and the mapping covers the range that was checked.
            unsafe { apply(access, start.add(offset), local, len) };
            // The owner may be asleep, waiting for this very change.
            device.wake(peer);
            return Ok(None);
        }
        // SAFETY: the caller's, and the range was checked.
        let copied = |core: &mut Core<Router>| unsafe {
            core.copy_by_kernel(peer.0, access, (key.buffer, offset), local, len)
        };
        if key.buffer.address != 0 && device.with(copied) {
            // As with an adapter, the owner is not woken, which would cost a system call each time.
            return Ok(None);
        }
        let offer =
            (by_adapter && (!is_atomic(access) || key.adapter_atomics != 0)).then_some(key.offer);
        // SAFETY: the caller's.
        let id = device.with(|core| unsafe {
            core.post_access(peer, access, (key.window, offset), offer, local, len)
        });
        Ok(Some(Ticket(id)))
    }
}
