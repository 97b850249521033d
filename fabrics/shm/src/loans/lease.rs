//! The right to use one buffer.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

use super::index_of;
use super::mapping::Mapping;

/// One buffer of a loan segment: this process's own, to write; or a peer's, to read. Dropping the
/// lease gives the buffer back, from any thread, and whether or not either device is still open.
pub struct Lease {
    mapping: Arc<Mapping>,
    number: u32,
    /// 0 for a buffer of this process's own.
    stamp: u32,
    len: usize,
}

impl Lease {
    /// The buffer has `len` bytes or more, and no other lease in this process.
    #[inline(always)]
    pub(super) fn new(mapping: Arc<Mapping>, number: u32, stamp: u32, len: usize) -> Lease {
        mapping.marks(index_of(number)).hold(len);
        Lease {
            mapping,
            number,
            stamp,
            len,
        }
    }

    /// The first byte, which is aligned to 128 bytes.
    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.mapping.start(index_of(self.number))
    }

    /// The number of bytes.
    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "nothing asks that")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The buffer's number on its link.
    #[inline(always)]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Keeps at most `len` bytes.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline(always)]
    pub(super) fn is_in(&self, mapping: &Arc<Mapping>) -> bool {
        Arc::ptr_eq(&self.mapping, mapping)
    }

    /// Ends the lease, and keeps its reference for the next. An atomic decrement would have to wait
    /// for the store of the frame before it.
    #[inline(always)]
    pub(super) fn into_mapping(self) -> Arc<Mapping> {
        let this = ManuallyDrop::new(self);
        this.release();
        // SAFETY: `this` is not dropped, so the reference has one owner.
        unsafe { ptr::read(&this.mapping) }
    }

    #[inline(always)]
    fn release(&self) {
        (self.mapping.marks(index_of(self.number))).release(self.stamp);
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        self.release();
    }
}
