//! A message's memory: one buffer, or an iovec that the engine walks a piece at a time.

use std::{ptr, slice};

use libc::iovec;
use ringway::raw::Pieces;

use crate::object::{Outcome, require};
use crate::sys::*;

pub const IOV_LIMIT: usize = 16;

#[derive(Clone, Copy)]
pub enum Memory<'a> {
    Whole(*mut u8, usize),
    Parts(&'a [iovec]),
}

impl Memory<'_> {
    /// # Safety
    /// `parts` is null, or `count` entries that outlast the result.
    #[inline]
    pub unsafe fn of(parts: *const iovec, count: usize) -> Outcome<Self> {
        if count == 0 {
            return Ok(Memory::Whole(ptr::null_mut(), 0));
        }
        require(count <= IOV_LIMIT && !parts.is_null(), FI_EINVAL)?;
        // SAFETY: `parts` is not null, and the caller guarantees `count` entries.
        Ok(match unsafe { slice::from_raw_parts(parts, count) } {
            [only] => Memory::Whole(only.iov_base.cast(), only.iov_len),
            parts => Memory::Parts(parts),
        })
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Memory::Whole(_, len) => len,
            Memory::Parts(parts) => {
                (parts.iter()).fold(0, |sum, it| it.iov_len.saturating_add(sum))
            }
        }
    }

    /// # Safety
    /// The memory is readable.
    pub unsafe fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.len()];
        // SAFETY: the caller guarantees that the memory is readable, and the vector is as long.
        unsafe { self.gather(bytes.as_mut_ptr(), bytes.len()) };
        bytes
    }

    /// Copies out the first `len` bytes.
    ///
    /// # Safety
    /// The memory is readable and `into` writable, each for `len` bytes.
    #[inline(always)]
    pub unsafe fn gather(self, into: *mut u8, len: usize) {
        // SAFETY: the caller guarantees both.
        unsafe {
            match self {
                Memory::Whole(start, _) => into.copy_from(start, len),
                Memory::Parts(parts) => walk(parts, 0, into, len, true),
            }
        }
    }
}

/// Copies between a piece and the `len` bytes at `offset` of the parts.
///
/// # Safety
/// The source is readable and the destination writable. The piece is the destination if `gathers`.
unsafe fn walk(parts: &[iovec], mut offset: usize, piece: *mut u8, len: usize, gathers: bool) {
    let mut done = 0;
    for part in parts {
        let skipped = offset.min(part.iov_len);
        let here = (part.iov_len - skipped).min(len - done);
        // SAFETY: the caller guarantees both buffers, and the range is within each.
        unsafe {
            let (part, piece) = (part.iov_base.cast::<u8>().add(skipped), piece.add(done));
            let (from, to) = if gathers {
                (part, piece)
            } else {
                (piece, part)
            };
            to.copy_from_nonoverlapping(from, here);
        }
        (offset, done) = (offset - skipped, done + here);
    }
}

/// A copy of the list of parts, which the program may reuse once its call has returned.
pub struct Scatter {
    pub parts: Vec<iovec>,
    pub is_send: bool,
}

impl Pieces for Scatter {
    unsafe fn piece(&self, offset: usize, piece: *mut u8, len: usize) {
        // SAFETY: the device guarantees the piece, and the program the parts until the completion.
        unsafe { walk(&self.parts, offset, piece, len, self.is_send) }
    }
}
