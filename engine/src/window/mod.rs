//! One-sided operations: peers put, get and update words in memory that a device has exposed.
//!
//! | Peer | Put and get | Atomics |
//! |---|---|---|
//! | shared memory | a plain copy | the processor's |
//! | shared memory, to a [buffer](Raw::expose) that it cannot map | the kernel's copy, or frames | frames |
//! | verbs | the adapter's | see [`Atomics`] |
//! | any other | frames that the owner's device answers during its calls | the owner's processor's, likewise |

mod key;
mod remote;

use std::ptr::NonNull;

use ringway_fabrics::shm::{Grant, Segment, Shm};
use ringway_fabrics::{Access, Fabric, Offer};

use crate::protocol::apply;
use crate::raw::Raw;
use crate::{Device, Error, Peer};
use key::Key;
pub use remote::RemoteWindow;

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
        let (segment, grant) = Shm::make_region(len).map_err(Error::of_fabric)?;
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
            self.device.grant(peer, grant, self.key.region())?;
        }
        Ok(self.device.with(|core| self.key.encode(&core.fabric)))
    }

    /// The first byte, which starts a page if the device made it. Peers may write at any time.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start
    }

    /// Copies bytes out. Those that a peer is writing meanwhile may be old or new.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        self.key.check_range(offset, into.len())?;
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
        self.key.check_range(offset, from.len())?;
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
