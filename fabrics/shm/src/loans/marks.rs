//! The two words that say who has a buffer. The loom models run this code.

use crate::order::Step;
use crate::shm_ptr::ShmPtr;

/// One buffer's words.
#[derive(Clone, Copy)]
pub(crate) struct Marks {
    /// In this process alone, so no peer can forge it: 0, or one more than its lease's length.
    pub held: ShmPtr,
    /// In the segment: the stamp that was last returned.
    pub returned: ShmPtr,
}

impl Marks {
    /// Device: starts a lease. Whatever hands the lease to another thread orders this store.
    #[inline(always)]
    pub fn hold(self, len: usize) {
        self.held.store_u64(len as u64 + 1, Step::Flag);
    }

    /// The length of this process's lease. After `None`, its holder's accesses are all over.
    #[inline(always)]
    pub fn held_len(self) -> Option<usize> {
        (self.held.load_u64(Step::TakeCredit) as usize).checked_sub(1)
    }

    /// Any thread: ends a lease. A peer's buffer has a stamp other than 0, and is returned.
    #[inline(always)]
    pub fn release(self, stamp: u32) {
        // First, since the peer may send the buffer again as soon as it is returned.
        self.held.store_u64(0, Step::GiveCredit);
        if stamp != 0 {
            self.returned.store_u64(stamp.into(), Step::GiveCredit);
        }
    }

    /// Whether the receiver has finished with the message that had this stamp.
    #[inline(always)]
    pub fn is_returned(self, stamp: u32) -> bool {
        self.returned.load_u64(Step::TakeCredit) == stamp.into()
    }
}
