//! A window's key: what a peer needs in order to access the window.

use bytemuck::{Pod, Zeroable};
use ringway_fabrics::{MemoryDescriptor, Router};

use crate::region::WINDOW_KEYS;
use crate::{Error, Peer};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Key {
    pub window: u32,
    pub adapter_atomics: u8,
    /// Whether the adapter's registration has a guard byte after the window.
    pub has_guard: u8,
    /// The window's address, modulo 8.
    pub skew: u16,
    pub len: u64,
    /// The window's registration, for a peer's adapter.
    pub registered: MemoryDescriptor,
    /// For local peers: see [`Key::backing`].
    pub buffer: MemoryDescriptor,
}

/// How a local peer finds a window's memory.
pub(super) enum Backing {
    /// The owner has granted it, under [`Key::region`].
    Region,
    /// In this entry of the owner's registrations.
    Registration(u32),
    /// At an address that nothing checks.
    Address(MemoryDescriptor),
}

/// A serialised key, with a checksum for each id by which peers may know its owner. The checksum
/// catches mistakes. Anyone can compute it, so no safe call relies on it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Serialised {
    key: Key,
    sums: [u32; 2],
}

const _: () = assert!(size_of::<Serialised>() <= 64);

impl Key {
    pub fn encode(self, fabric: &Router) -> Vec<u8> {
        let sums = fabric.own_ids().map(|name| self.sum(name));
        bytemuck::bytes_of(&Serialised { key: self, sums }).to_vec()
    }

    pub fn decode(bytes: &[u8], owner: Peer, fabric: &Router) -> Result<Key, Error> {
        let Serialised { key, sums } = bytemuck::try_pod_read_unaligned(bytes).map_err(|_| {
            let (due, len) = (size_of::<Serialised>(), bytes.len());
            Error::Unreachable(format!(
                "a window's key has {due} bytes, not {len}; pass on all of it, unchanged"
            ))
        })?;
        if !sums.contains(&key.sum(fabric.id_of(owner.0))) {
            return Err(Error::Unreachable(format!(
                "{owner} did not make this window's key; name the window's owner, and pass the key on unchanged"
            )));
        }
        Ok(key)
    }

    /// The checksum. The standard library's hash could differ between two builds of one release.
    fn sum(self, owner: [u64; 2]) -> u32 {
        let words = bytemuck::cast::<Key, [u64; 6]>(self)
            .into_iter()
            .chain(owner);
        let mix = |sum: u64, word: u64| {
            (sum ^ word)
                .wrapping_mul(0x9E37_79B9_7F4A_7C15)
                .rotate_left(32)
        };
        words.fold(0, mix) as u32
    }

    pub fn backing(&self) -> Backing {
        match (self.buffer.address, self.buffer.key.checked_sub(1)) {
            (0, None) => Backing::Region,
            (0, Some(entry)) => Backing::Registration(entry as u32),
            _ => Backing::Address(self.buffer),
        }
    }

    pub fn with_registration(mut self, entry: u32) -> Key {
        self.buffer.key = u64::from(entry) + 1;
        self
    }

    /// The key of the region that holds the window, if the device made its memory.
    pub fn region(&self) -> u64 {
        WINDOW_KEYS | u64::from(self.window)
    }

    /// Checks the address of an atomic's element.
    pub fn check_alignment(&self, offset: usize, size: usize) -> Result<(), Error> {
        let past = usize::from(self.skew) % size;
        Err(Error::OutOfRange(match past {
            _ if offset.wrapping_add(past).is_multiple_of(size) => return Ok(()),
            0 => format!("an atomic needs an offset that is a multiple of {size}, not {offset}"),
            _ => format!(
                "an atomic needs an address that is a multiple of {size}, which offset {offset} is not in a window that starts {past} bytes past one"
            ),
        }))
    }

    #[inline]
    pub fn check_range(&self, offset: usize, len: usize) -> Result<(), Error> {
        match offset.checked_add(len) {
            Some(end) if end as u64 <= self.len => Ok(()),
            _ => Err(Error::OutOfRange(format!(
                "{len} bytes at offset {offset} are not within the window's {}",
                self.len
            ))),
        }
    }
}
