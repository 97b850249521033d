//! Working memory that is kept from call to call, so that a call neither allocates nor faults.

use std::cell::Cell;

use crate::error::{Result, error};
use crate::serial::Serial;
use crate::span::Span;

/// More than this goes back to the system after the call that needed it.
const MOST_KEPT: usize = 64 << 20;

#[repr(align(64))]
struct Line {
    _bytes: [u8; 64],
}

static KEPT: Serial<Cell<Vec<Line>>> = Serial::new(Cell::new(Vec::new()));

/// The kept memory, on loan. A second borrower gets memory of its own.
pub(crate) struct Scratch(Vec<Line>);

impl Scratch {
    #[inline]
    pub fn of(len: usize) -> Result<Scratch> {
        let mut scratch = Scratch(KEPT.take());
        if scratch.0.capacity() * size_of::<Line>() < len {
            scratch.grow(len)?;
        }
        Ok(scratch)
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        // A new vector, since growing the old one would copy it.
        self.0 = Vec::new();
        let reserved = self.0.try_reserve_exact(len.div_ceil(size_of::<Line>()));
        reserved.map_err(|_| error!(NoMem, "cannot allocate {len} bytes of working memory"))
    }

    /// All of it, which may be more than was asked for.
    ///
    /// # Safety
    /// Every use of the span must end before `self` is dropped.
    #[inline]
    pub unsafe fn span(&mut self) -> Span {
        let len = self.0.capacity() * size_of::<Line>();
        // SAFETY: the vector owns that many bytes, and the caller keeps it alive.
        unsafe { Span::new(self.0.as_mut_ptr().cast(), len) }
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if self.0.capacity() * size_of::<Line>() <= MOST_KEPT {
            KEPT.set(std::mem::take(&mut self.0));
        }
    }
}

pub(crate) fn release() {
    KEPT.take();
}
