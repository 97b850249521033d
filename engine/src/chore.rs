//! The chore: work of a binding's own that goes on within every call that waits or makes progress.

use crate::Device;
use crate::raw::Raw;

/// Does what it can without waiting, and says whether it did anything.
pub type Chore = fn(&Device) -> bool;

impl Raw<'_> {
    /// Sets or removes a function that runs after every turn of every call that waits or makes
    /// progress. A waiter does not sleep until the chore has run and found nothing to do.
    ///
    /// It may make any call, this one included, and is then entered again. It counts as a pending
    /// request, which keeps receives off their fastest path, so remove it while it has no work.
    /// If it panics, the process aborts: the call that it interrupted may have lent out a buffer.
    pub fn set_chore(self, chore: Option<Chore>) {
        let had_one = self.0.chore.replace(chore).is_some();
        if had_one != chore.is_some() {
            self.0.with(|core| core.requests.count_chore(!had_one));
        }
    }
}

impl Device {
    #[inline(always)]
    pub(crate) fn do_chore(&self) {
        if let Some(chore) = self.chore.get() {
            self.run_chore(chore);
        }
    }

    #[inline(never)]
    fn run_chore(&self, chore: Chore) {
        let moved = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| chore(self)));
        if moved.unwrap_or_else(|_| std::process::abort()) {
            self.with(|core| core.note_move());
        }
    }
}
