//! The progress hook: work of a binding's own that goes on within every call that waits or makes progress.

use crate::Device;
use crate::device::abort_on_panic;

/// Does what it can without waiting, and says whether it did anything.
pub(crate) type ProgressHook = fn(&Device) -> bool;

/// The hook while a team has collectives under way. Each piece of work may add or remove others.
fn advance_background(device: &Device) -> bool {
    let nth = |index: usize| device.layer.background.borrow().get(index).cloned();
    let moved = ((0..).map_while(nth)).fold(false, |moved, work| work.advance(device) | moved);
    moved | device.bindings_hook.get().is_some_and(|hook| hook(device))
}

impl Device {
    /// Follows a change of the binding's hook, or of the background work.
    #[inline]
    pub(crate) fn choose_progress_hook(&self) {
        let has_background = !self.layer.background.borrow().is_empty();
        self.progress_hook.set(match has_background {
            true => Some(advance_background),
            false => self.bindings_hook.get(),
        });
    }

    #[inline(always)]
    pub(crate) fn run_progress_hook(&self) {
        if let Some(hook) = self.progress_hook.get() {
            self.call_progress_hook(hook);
        }
    }

    #[inline(never)]
    fn call_progress_hook(&self, hook: ProgressHook) {
        if abort_on_panic(|| hook(self)) {
            self.with(|core| core.note_move());
        }
    }
}
