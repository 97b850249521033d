//! The wait of a device that one thread uses, and the core's side of every other wait.

use std::hint::spin_loop;
use std::time::Duration;

use ringway_fabrics::{Fabric, FastPath};
use ringway_tuning::placement::Shortage;

use super::Core;
use crate::live::Pace;
use crate::wait_policy::{
    Action, FAST_PEEKS, IdleTimer, Observation, POLLS_PER_CHECK, Policy, QUOTA_SPIN, Role,
};
use crate::{Error, Status};

/// The most progress passes in one [`Core::poll`].
const PASSES_PER_POLL: u32 = 8;

/// A caller that makes this many polls within [`RAPID`] gets housekeeping in only one of them, since
/// reading the clock would double the cost of an empty poll.
const POLLS_PER_HOUSEKEEPING: u32 = 16;
const RAPID: Duration = Duration::from_micros(16);

/// How fast the caller of [`Core::poll`] polls.
#[derive(Default)]
pub(super) struct PollRate {
    polls: u32,
    measured_at: Duration,
    is_rapid: bool,
}

/// The state of one wait. The caller checks its condition before each step.
#[derive(Default)]
pub(crate) struct Waiter {
    passes: u32,
    timer: IdleTimer,
    pace: Option<Pace>,
    /// The fabric is armed, and the next step sleeps unless something moves first.
    is_armed: bool,
    /// It is time to show the wait in the live page.
    pub is_due: bool,
}

impl Waiter {
    #[inline]
    pub fn step<F: Fabric>(&mut self, core: &mut Core<F>) {
        let moved = core.pass();
        self.passes = self.passes.wrapping_add(1);
        if self.is_armed
            || self.passes.is_multiple_of(POLLS_PER_CHECK)
            || core.is_oversubscribed && !moved
        {
            self.check(core);
        } else if !moved && core.requests.is_only_hook_pending() {
            // No reply is due, and a prefetch for one would slow the peer's every poll.
            spin_loop();
        } else if !moved {
            core.idle();
        }
    }

    /// The time since the wait first read the clock.
    pub fn age<F: Fabric>(&self, core: &Core<F>) -> Duration {
        (self.pace).map_or(Duration::ZERO, |pace| pace.age(core.fabric.now()))
    }

    #[inline(never)]
    fn check<F: Fabric>(&mut self, core: &mut Core<F>) {
        core.poll_rate.is_rapid = false;
        // Moves are counted in the core, because the caller's condition may make some too.
        if std::mem::take(&mut self.is_armed) && self.timer.is_unmoved(core.moves) {
            core.fabric.sleep();
            return core.housekeep();
        }
        let now = core.fabric.now();
        let idle = core.idle_time(&mut self.timer, now);
        self.is_due = self.pace.get_or_insert(Pace::from(now)).tick(now);
        core.housekeep();
        match core.decide(Role::Sole, idle, now) {
            Action::Spin => {}
            Action::Yield => core.timed_yield(core.fabric.now()),
            Action::Sleep => {
                core.arm();
                self.is_armed = true;
            }
        }
    }
}

impl<F: Fabric> Core<F> {
    #[inline(always)]
    pub fn policy(&self) -> Policy {
        Policy {
            spin: self.spin,
            is_oversubscribed: self.is_oversubscribed,
        }
    }

    /// Has waiters yield at once, or not; and under a CPU quota, poll only briefly.
    pub fn share_cpus(&mut self, shortage: Shortage) {
        self.is_oversubscribed = shortage.is_oversubscribed;
        self.fast_peeks = if self.is_oversubscribed {
            0
        } else {
            FAST_PEEKS
        };
        if shortage.is_rationed {
            self.spin = self.spin.min(QUOTA_SPIN);
        }
        self.build_tables();
        let (spin, cpus) = (
            self.spin,
            ["a CPU each", "too few CPUs"][usize::from(self.is_oversubscribed)],
        );
        log::debug!("waiters poll for {spin:?} before they sleep; the host's ranks have {cpus}");
    }

    #[inline]
    pub fn idle_time(&self, timer: &mut IdleTimer, now: Duration) -> Option<Duration> {
        timer.check(self.policy(), self.moves, now)
    }

    /// Adds what the core knows to what a waiter has seen.
    #[inline]
    pub fn observe(&mut self, role: Role, idle: Option<Duration>, now: Duration) -> Observation {
        // Asking may take a system call, which a busy waiter with a CPU to itself is spared.
        let yields_pay = idle.is_none() && !self.is_oversubscribed || self.yields_pay(now);
        Observation {
            role,
            idle,
            yields_pay,
        }
    }

    #[inline]
    pub fn decide(&mut self, role: Role, idle: Option<Duration>, now: Duration) -> Action {
        self.policy().decide(self.observe(role, idle, now))
    }

    #[inline(always)]
    pub(super) fn idle(&mut self) {
        for nth in 0..self.fabric.active() {
            let link = self.fabric.active_link(nth);
            self.fabric.local().idle(link);
        }
        spin_loop();
    }

    /// Makes a progress pass. Returns whether anything moved.
    #[inline]
    pub fn pass_or_idle(&mut self) -> bool {
        let moved = self.pass();
        if !moved {
            self.idle();
        }
        moved
    }

    pub fn housekeep_and_pass(&mut self) {
        self.housekeep();
        self.pass();
    }

    pub fn housekeep_and_read_clock(&mut self) -> Duration {
        self.housekeep();
        self.fabric.now()
    }

    pub fn arm(&mut self) {
        self.times_armed = self.times_armed.wrapping_add(1);
        self.fabric.arm();
    }

    pub fn moves(&self) -> u32 {
        self.moves
    }

    /// Does a poll's housekeeping, if that is due.
    #[inline(always)]
    pub(super) fn count_poll(&mut self) {
        let rate = &mut self.poll_rate;
        rate.polls = rate.polls.wrapping_add(1);
        if !rate.is_rapid || rate.polls.is_multiple_of(POLLS_PER_HOUSEKEEPING) {
            self.housekeep_for_poll();
        }
    }

    /// Progress for a caller that polls.
    #[inline(always)]
    pub fn poll(&mut self) {
        self.count_poll();
        let pending = self.requests.pending();
        if self.pass() {
            self.pass_while_moving(pending);
        } else if self.is_oversubscribed {
            self.yield_cpu();
        }
    }

    #[inline(never)]
    fn housekeep_for_poll(&mut self) {
        let rate = &mut self.poll_rate;
        if rate.polls.is_multiple_of(POLLS_PER_HOUSEKEEPING) {
            let now = self.fabric.now();
            rate.is_rapid = now - std::mem::replace(&mut rate.measured_at, now) < RAPID;
        }
        self.housekeep();
    }

    /// A caller that polls rarely should still see a long message move.
    #[inline(never)]
    fn pass_while_moving(&mut self, pending: usize) {
        for _ in 1..PASSES_PER_POLL {
            if self.requests.pending() != pending || self.requests.has_calls || !self.pass() {
                break;
            }
        }
    }

    /// Frees a request that is done, and returns its result.
    #[inline(always)]
    pub fn collect(&mut self, id: u32) -> Result<Status, Error> {
        let result = self.result(id);
        self.requests.release(id);
        result
    }
}
