//! Waits and background work of a binding's own.

use std::os::fd::BorrowedFd;

use ringway_fabrics::Fabric;

use super::{Raw, Shortage};
use crate::wait_policy::{INTERRUPT_SPIN, USUAL_SPIN};
use crate::{Device, Error, Peer, Region};

impl Raw<'_> {
    /// Whether every request of the device is done, and no progress hook is set.
    #[inline(always)]
    pub fn is_idle(self) -> bool {
        self.0.with(|core| core.requests.pending() == 0)
    }

    /// [`Device::check_peer`] for each of `peers`. It costs O(1) while no peer is lost.
    pub fn check_peers(self, mut peers: impl Iterator<Item = Peer>) -> Result<(), Error> {
        // The iterator is the caller's code, so it runs while the core is not borrowed.
        match self.0.with(|core| core.has_lost_any()) {
            true => peers.try_for_each(|peer| self.0.check_peer(peer)),
            false => Ok(()),
        }
    }

    /// Runs `work` with the lock of a [`Shared`](crate::Shared) device released. It is for a
    /// program's callbacks, which may block on a lock of their own.
    ///
    /// # Safety
    /// `work` reaches the device only through a [`Shared::with`](crate::Shared::with) of its own.
    #[inline]
    pub unsafe fn unlocked<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.unlocked(work)
    }

    /// Sets or removes a function that runs after every progress pass, in every call that waits or
    /// makes progress. It must not wait, and returns whether it did anything. A waiter does not
    /// sleep until the hook has returned `false`.
    ///
    /// The hook may make any call, and is then entered again. It counts as a pending request, which
    /// keeps receives off their fastest path, so remove it while it has no work. If it panics, the
    /// process aborts: the call that it interrupted may have posted a buffer.
    pub fn set_progress_hook(self, hook: Option<fn(&Device) -> bool>) {
        let was_set = self.0.bindings_hook.replace(hook).is_some();
        self.0.choose_progress_hook();
        if was_set != hook.is_some() {
            (self.0).with(|core| core.requests.count_progress_hook(!was_set));
        }
    }

    /// Has each write to an eventfd end the device's sleep, until the eventfd is closed. So a thread
    /// that never uses the device can have a waiter run the progress hook again.
    pub fn wake_on(self, event: BorrowedFd) -> std::io::Result<()> {
        self.0.with(|core| core.fabric.local().wake_on(event))
    }

    /// How many times the device has prepared to sleep. After each, it runs the progress hook and
    /// checks the waiter's condition once more. That is the time to ask a peer for a [`Device::wake`].
    #[inline(always)]
    pub fn times_armed(self) -> u32 {
        self.0.with(|core| core.times_armed)
    }

    /// Whether a waiter here may call `membarrier` in place of its local peers' store-load fences.
    /// It may not where the kernel refuses, nor among many peers, whose CPUs it would all interrupt.
    pub fn has_heavy_fence(self) -> bool {
        self.0.with(|core| core.fabric.local().has_heavy_fence())
    }

    /// As [`Device::share_region`], but each page is made in the NUMA node of the peer that first
    /// touches it, and takes no memory until then.
    pub fn share_sparse_region(
        self,
        len: usize,
        peers: &[Peer],
        key: u64,
    ) -> Result<Region, Error> {
        self.0.share((len, true), peers, key)
    }

    /// Replaces what [`Prepared::crowded`](crate::Prepared::crowded) said, once the local ranks
    /// have exchanged their CPU masks.
    pub fn set_cpu_shortage(self, shortage: Shortage) {
        self.0.with(|core| {
            // Only a job's ranks are known to have their CPUs to themselves.
            if core.is_spin_automatic {
                let is_long = core.fabric.has_adapter() && !shortage.is_oversubscribed;
                core.spin = if is_long { INTERRUPT_SPIN } else { USUAL_SPIN };
            }
            core.share_cpus(shortage);
        });
    }
}
