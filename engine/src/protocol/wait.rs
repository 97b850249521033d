//! Waiting: poll, then yield between polls, then sleep.

use std::hint::spin_loop;
use std::thread::yield_now;
use std::time::Duration;

use ringway_fabrics::Fabric;

use super::Core;
use crate::live::Pace;
use crate::{Error, Status};

/// Turns from one look at the clock to the next.
pub(crate) const TURNS_PER_LOOK: u32 = 32;
const TURNS_PER_POLL: u32 = 8;
/// A wait this long suggests that the peer needs this CPU.
pub(crate) const YIELD_AFTER: Duration = Duration::from_micros(50);

/// A yield that takes this long, beyond a turn for each peer, has given someone a whole time slice.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const PEERS_TURN: Duration = Duration::from_micros(25);
/// Other programs' fair share of the CPU makes some yields slow too, and sleeping would not help. So
/// it takes a streak of this many slow ones, which so many quick ones in a row end.
const STREAK: u32 = 3;
const QUICK_YIELDS: u32 = 4;
/// The longest that yields are then avoided.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Whether yielding pays. Among ranks that wait it is the cheapest switch. But a busy program keeps
/// the CPU for its whole slice, whereas a sleeper that is woken gets it back at once.
#[derive(Default)]
pub(super) struct Yields {
    avoided_until: Duration,
    pause: Duration,
    quick: u32,
    slow: u32,
}

/// The state of one wait. The caller checks its condition before each step.
#[derive(Default)]
pub(crate) struct Waiter {
    turns: u32,
    /// The core's count of moves at the last look, and since when that has stood still.
    still: Option<(u32, Duration, Pace)>,
    dozing: bool,
    /// It is time to show the wait in the page.
    pub is_due: bool,
}

impl Waiter {
    #[inline]
    pub fn step<F: Fabric>(&mut self, core: &mut Core<F>) {
        let moved = core.turn();
        self.turns = self.turns.wrapping_add(1);
        if self.dozing || self.turns.is_multiple_of(TURNS_PER_LOOK) || core.crowded && !moved {
            self.look(core);
        } else if !moved {
            core.idle();
        }
    }

    /// The time since its first look.
    pub fn age<F: Fabric>(&self, core: &Core<F>) -> Duration {
        (self.still).map_or(Duration::ZERO, |(.., pace)| pace.age(core.fabric.now()))
    }

    #[inline(never)]
    fn look<F: Fabric>(&mut self, core: &mut Core<F>) {
        // Moves are counted in the core, because the caller's condition may make some too.
        let since = self
            .still
            .filter(|still| still.0 == core.moves)
            .map(|still| still.1);
        if std::mem::take(&mut self.dozing) && since.is_some() {
            core.fabric.sleep();
            return core.tend();
        }
        let (moves, now) = (core.moves, core.fabric.now());
        let mut pace = self.still.map_or(Pace::from(now), |(.., pace)| pace);
        self.is_due = pace.tick(now);
        self.still = Some((moves, since.unwrap_or(now), pace));
        core.tend();
        let waited = now - since.unwrap_or(now);
        if since.is_some() && waited >= core.spin_at(now) {
            core.fabric.doze();
            self.dozing = true;
        } else if core.crowded || waited >= YIELD_AFTER {
            core.give_way();
        }
    }
}

impl<F: Fabric> Core<F> {
    /// How long polling in vain goes on before a sleep.
    pub fn spin_at(&self, now: Duration) -> Duration {
        match (now < self.yields.avoided_until, self.crowded) {
            (false, _) => self.spin,
            (true, true) => Duration::ZERO,
            (true, false) => self.spin.min(YIELD_AFTER),
        }
    }

    /// Yields, unless a sleep would now serve better. Returns whether it did.
    pub fn give_way(&mut self) -> bool {
        let began = self.fabric.now();
        let pays = began >= self.yields.avoided_until;
        if pays {
            yield_now();
            self.note_yield(began);
        }
        pays
    }

    pub fn note_yield(&mut self, began: Duration) {
        let (now, yields) = (self.fabric.now(), &mut self.yields);
        if now - began < SLOW_YIELD + PEERS_TURN * self.remotes.len() as u32 {
            yields.quick = yields.quick.saturating_add(1);
            return;
        }
        if std::mem::take(&mut yields.quick) >= QUICK_YIELDS {
            (yields.slow, yields.pause) = (0, Duration::ZERO);
        }
        yields.slow = STREAK.min(yields.slow + 1);
        if yields.slow == STREAK {
            yields.pause = (yields.pause * 2).max(now - began).min(LONGEST_PAUSE);
        }
        yields.avoided_until = now + yields.pause;
    }

    #[inline(always)]
    fn idle(&mut self) {
        for nth in 0..self.fabric.active() {
            self.fabric.idle(self.fabric.active_link(nth));
        }
        spin_loop();
    }

    /// Returns whether anything moved.
    #[inline]
    pub fn turn_or_idle(&mut self) -> bool {
        let moved = self.turn();
        if !moved {
            self.idle();
        }
        moved
    }

    pub fn turn_and_tend(&mut self) {
        self.tend();
        self.turn();
    }

    pub fn tend_and_tell_time(&mut self) -> Duration {
        self.tend();
        self.fabric.now()
    }

    pub fn moves(&self) -> u32 {
        self.moves
    }

    /// Progress for a caller that polls.
    #[inline]
    pub fn poll(&mut self) {
        self.tend();
        let pending = self.requests.pending();
        let mut moved = self.turn();
        if !moved && self.crowded {
            yield_now();
        }
        // A caller that polls rarely should still see a long message move.
        for _ in 1..TURNS_PER_POLL {
            moved = moved && self.requests.pending() == pending && self.turn();
        }
    }

    /// The result of a request that is done, which is then free.
    #[inline(always)]
    pub fn collect(&mut self, id: u32) -> Result<Status, Error> {
        let result = self.result(id);
        self.requests.release(id);
        result
    }
}
