//! A message's memory: one buffer, or several that the engine walks a piece at a time.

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
    /// There are `count` parts.
    #[inline]
    pub unsafe fn of(parts: *const iovec, count: usize) -> Outcome<Self> {
        if count == 0 {
            return Ok(Memory::Whole(ptr::null_mut(), 0));
        }
        require(count <= IOV_LIMIT && !parts.is_null(), FI_EINVAL)?;
        // SAFETY: the caller's.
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
        // SAFETY: the caller's, and the vector is as long.
        unsafe {
            match self {
                Memory::Whole(start, len) => bytes.as_mut_ptr().copy_from(start, len),
                Memory::Parts(parts) => walk(parts, 0, bytes.as_mut_ptr(), bytes.len(), true),
            }
        }
        bytes
    }
}

/// Copies between a piece and the `len` bytes at `offset` of the parts.
///
/// # Safety
/// Both may be read, and the one that is copied to may be written.
unsafe fn walk(parts: &[iovec], mut offset: usize, piece: *mut u8, len: usize, gathers: bool) {
    let mut done = 0;
    for part in parts {
        let skipped = offset.min(part.iov_len);
        let here = (part.iov_len - skipped).min(len - done);
        // SAFETY: the caller's, and the range is within both.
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
        // SAFETY: the caller's, and the program keeps the parts until their completion.
        unsafe { walk(&self.parts, offset, piece, len, self.is_send) }
    }
}
