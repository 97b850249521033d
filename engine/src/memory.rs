//! Buffers from the device's allocator.

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use ringway_fabrics::shm::Allocation;

use crate::{Device, Error};

/// Below this, a mapping would waste pages, and most messages are eager anyway.
const MAPPED_FROM: usize = 32 << 10;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "read through the byte slice")] [u8; 64]);

enum Owner {
    Private { _lines: Vec<Line> },
    Mapped { _allocation: Allocation },
}

/// Bytes from [`Device::allocate`]. They are freed when this is dropped, and may outlive the device.
pub struct Memory {
    start: *mut u8,
    len: usize,
    _owner: Owner,
}

// SAFETY: it owns its bytes, as a `Vec<u8>` does.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Device {
    /// Allocates zeroed memory, aligned to 64 bytes, that peers can map. A message to or from it
    /// that is too large for the caches is copied once, with no system call.
    ///
    /// After a `fork`, parent and child share allocations of 32 KiB and more. Of an allocation that
    /// large, every peer that has exchanged such a message could read all.
    pub fn allocate(&self, len: usize) -> Result<Memory, Error> {
        let (start, _owner) = if len < MAPPED_FROM {
            let mut _lines = vec![Line([0; 64]); len.div_ceil(64).max(1)];
            (_lines.as_mut_ptr().cast(), Owner::Private { _lines })
        } else {
            let _allocation = self.with(|core| core.fabric.shm().allocate(len))?;
            (_allocation.start(), Owner::Mapped { _allocation })
        };
        Ok(Memory { start, len, _owner })
    }
}

impl Deref for Memory {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the owner keeps the bytes, and a peer writes them only during a receive into them.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }
}

impl DerefMut for Memory {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Memory({} bytes)", self.len)
    }
}
