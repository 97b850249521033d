//! Reading a peer's buffer where it lies, in memory from its device's allocator.

use std::ptr::NonNull;

use ringway_fabrics::Offer;

use crate::Peer;
use crate::raw::Raw;

/// Where a buffer is, in words that can be passed to a peer on the same host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Which of the allocator's mappings holds it. They are numbered from 1.
    pub arena: u64,
    /// Its address in its owner's process.
    pub address: u64,
}

impl Place {
    fn offer(self) -> Offer {
        Offer {
            address: self.address,
            key: self.arena,
        }
    }
}

impl Raw<'_> {
    /// The place of a buffer, if it is in memory from [`Device::allocate`](crate::Device::allocate).
    pub fn place_of(self, start: *const u8, len: usize) -> Option<Place> {
        let Offer { address, key } = self.0.with(|core| core.fabric.shm().locate(start, len));
        (key != 0).then_some(Place {
            arena: key,
            address,
        })
    }

    /// Tries, without waiting, to let a peer on this host map all of a place's arena.
    pub fn show(self, to: Peer, place: Place) {
        (self.0).with(|core| core.fabric.shm().grant_arena(to.0, place.offer()));
    }

    /// Where `len` bytes at a peer's place are in this process, if its arena has been shown and
    /// could be mapped. An arena stays mapped until a call finds that peer lost.
    pub fn find_place(self, owner: Peer, place: Place, len: usize) -> Option<NonNull<u8>> {
        let found = (self.0).with(|core| core.fabric.shm().map_offer(owner.0, place.offer(), len));
        NonNull::new(found?.0)
    }
}
