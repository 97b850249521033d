//! Where the threads of a shared device wait, with the lock given up, and how they are woken.
//!
//! At most one, the *watcher*, sleeps on the device's descriptors. The others *rest*: for a short
//! time while some thread drives the device, or else until the watcher wakes. Any call may change
//! what a sleeper waits for, so a thread that enters past a watcher wakes it as it leaves.

use std::cell::Cell;
use std::time::Duration;

use super::lock::{Lock, unpoisoned};
use super::sync::{Condvar, Lookout, Mutex};

#[derive(Clone, Copy, PartialEq)]
enum Watcher {
    Absent,
    Asleep,
    /// It is to be woken when the lock is next given up.
    Disturbed,
    Roused,
}

/// Whether those who rest are to be woken when the lock is next given up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Summons {
    None,
    /// Unless it is withdrawn before then.
    Tentative,
    Firm,
}

/// The cells are the lock's holder's.
pub struct Room {
    pub lock: Lock,
    lookout: Lookout,
    watcher: Cell<Watcher>,
    /// Counts the entries that did not take the shortcut, as the first after a rest never does.
    entries: Cell<u32>,
    resting: Cell<u32>,
    summoned: Cell<Summons>,
    /// Counts the times that those who rest have been woken.
    summons: Mutex<u32>,
    alarm: Condvar,
}

// SAFETY: only the lock's holder touches the cells.
unsafe impl Sync for Room {}

impl Room {
    pub fn new(lookout: Lookout) -> Room {
        Room {
            lock: Lock::new(),
            lookout,
            watcher: Cell::new(Watcher::Absent),
            entries: Cell::new(0),
            resting: Cell::new(0),
            summoned: Cell::new(Summons::None),
            summons: Mutex::new(0),
            alarm: Condvar::new(),
        }
    }

    /// Takes the lock for a call. After `false`, this thread had it already.
    #[inline(always)]
    pub fn enter(&self) -> bool {
        self.lock.try_shortcut() || self.enter_slowly()
    }

    #[cold]
    #[inline(never)]
    fn enter_slowly(&self) -> bool {
        if self.lock.is_mine() {
            return false;
        }
        self.lock.acquire();
        self.entries.set(self.entries.get().wrapping_add(1));
        self.lock.favour();
        self.disturb();
        true
    }

    /// Gives up the lock, and then wakes whoever is to be woken.
    #[inline(always)]
    pub fn leave(&self) {
        if !self.lock.try_leave() {
            self.leave_slowly();
        }
    }

    #[cold]
    #[inline(never)]
    fn leave_slowly(&self) {
        let rouses = self.watcher.get() == Watcher::Disturbed;
        if rouses {
            self.watcher.set(Watcher::Roused);
        }
        let summons = self.summoned.replace(Summons::None) != Summons::None;
        if summons {
            // Under the lock, so that a thread which rests later does not take this for its call.
            let mut count = unpoisoned(self.summons.lock());
            *count = count.wrapping_add(1);
        }
        self.lock.release();
        if rouses {
            self.lookout.rouse();
        }
        if summons {
            self.alarm.notify_all();
        }
    }

    /// Runs `work` without the lock, and comes back as a new call does.
    pub fn outside<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Return<'a>(&'a Room);
        impl Drop for Return<'_> {
            fn drop(&mut self) {
                self.0.enter();
            }
        }
        self.leave();
        let _return = Return(self);
        work()
    }

    pub fn entries(&self) -> u32 {
        self.entries.get()
    }

    /// Has the watcher, if there is one, woken when the lock is next given up.
    pub fn disturb(&self) {
        if self.watcher.get() == Watcher::Asleep {
            self.watcher.set(Watcher::Disturbed);
            self.lock.bar_shortcut();
        }
    }

    pub fn summon(&self, summons: Summons) {
        if self.resting.get() != 0 {
            self.summoned.set(self.summoned.get().max(summons));
            self.lock.bar_shortcut();
        }
    }

    pub fn withdraw_summons(&self) {
        if self.summoned.get() == Summons::Tentative {
            self.summoned.set(Summons::None);
        }
    }

    pub fn has_watcher(&self) -> bool {
        self.watcher.get() != Watcher::Absent
    }

    /// Sleeps until it is summoned, or for `longest`. It may return early.
    pub fn rest(&self, longest: Duration) {
        self.resting.set(self.resting.get() + 1);
        // This thread's own summons is for the others.
        let own = self.summoned.get() != Summons::None;
        let seen = unpoisoned(self.summons.lock()).wrapping_add(own.into());
        self.leave_slowly();
        let count = unpoisoned(self.summons.lock());
        if *count == seen {
            drop(self.alarm.wait_timeout(count, longest));
        } else {
            drop(count);
        }
        self.lock.acquire();
        self.resting.set(self.resting.get() - 1);
    }

    /// Sleeps as the watcher, of which there is none yet.
    pub fn watch(&self, longest: Duration) {
        self.watcher.set(Watcher::Asleep);
        self.leave_slowly();
        self.lookout.wait(longest);
        // Before the lock is taken: a rouse that comes later is then at worst one too many.
        self.lookout.calm();
        self.lock.acquire();
        self.watcher.set(Watcher::Absent);
        self.summon(Summons::Firm);
    }
}
