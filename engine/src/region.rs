//! Memory that the devices of one host share, for collectives and the like.

use std::ops::Range;

use ringway_fabrics::Fabric;
use ringway_fabrics::memory::{Grant, Segment, make_region};

use crate::{Device, Error, Peer};

/// Windows have the keys from here on.
pub(crate) const WINDOW_KEYS: u64 = u64::MAX << 32;

fn check_key(key: u64) -> Result<(), Error> {
    (key < WINDOW_KEYS).then_some(()).ok_or_else(|| {
        Error::OutOfRange(format!(
            "a region's key is below {WINDOW_KEYS:#x}, and {key:#x} is not"
        ))
    })
}

/// Shared memory, zeroed at first. It lasts as long as any device has it.
pub struct Region(Segment);

impl Region {
    /// The first byte, which starts a page. Peers may write at any time, so use atomics.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.base()
    }

    /// Takes the page faults of a range now, where the kernel can. The range must start a page.
    pub fn populate(&self, bytes: Range<usize>) {
        self.0.populate(bytes.start, bytes.len());
    }
}

impl Device {
    /// Makes a region of `len` bytes and hands it to some peers. Once this has returned, tell them
    /// to call [`Device::accept_region`]. The key tells it from others that they have yet to accept,
    /// and must not have all of its high 32 bits set.
    pub fn share_region(&self, len: usize, peers: &[Peer], key: u64) -> Result<Region, Error> {
        self.share((len, false), peers, key)
    }

    pub(crate) fn share(
        &self,
        (len, is_sparse): (usize, bool),
        peers: &[Peer],
        key: u64,
    ) -> Result<Region, Error> {
        check_key(key)?;
        if let Some(peer) = (peers.iter()).find(|it| !self.with(|core| core.fabric.is_local(it.0)))
        {
            return Err(Error::Unreachable(format!(
                "{peer} is not reached through shared memory, so it cannot share a region"
            )));
        }
        let (segment, grant) = make_region(len, is_sparse).map_err(Error::of_fabric)?;
        for peer in peers {
            self.grant(*peer, &grant, key)?;
        }
        Ok(Region(segment))
    }

    pub(crate) fn grant(&self, peer: Peer, grant: &Grant, key: u64) -> Result<(), Error> {
        let mut backoff = self.raw().backoff();
        // The peer's socket may be full, and the peer may read it only once this end has read its own.
        while !self
            .with(|core| core.fabric.local().grant(peer.0, grant, key))
            .map_err(Error::of_fabric)?
        {
            backoff.pause();
        }
        Ok(())
    }

    /// Takes the region of `len` bytes that a peer has shared under `key`.
    pub fn accept_region(&self, from: Peer, key: u64, len: usize) -> Result<Region, Error> {
        check_key(key)?;
        let segment = self.with(|core| core.fabric.local().accept_region(from.0, key, len));
        segment.map(Region).map_err(Error::of_fabric)
    }

    /// After a store to a region, makes a peer in [`Device::wait_until`] check its condition again.
    /// The call makes a system call only if the peer sleeps.
    #[inline(always)]
    pub fn wake(&self, peer: Peer) {
        if !self.with(|core| core.fabric.local().wake(peer.0)) {
            self.wake_once_connected(peer);
        }
    }

    #[cold]
    fn wake_once_connected(&self, peer: Peer) {
        let mut backoff = self.raw().backoff();
        while !self.with(|core| core.fabric.local().wake(peer.0)) {
            backoff.pause();
        }
    }
}
