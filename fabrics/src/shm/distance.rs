//! Whether a peer's core shares a cache with this one.
//!
//! If it does, a payload is best left in the cache. If not, taking lines back from the peer costs
//! several times as much as writing past the caches. Topology does not tell under a hypervisor,
//! which also moves the cores, so a sender times the loads of credits that it makes anyway.

use std::sync::LazyLock;

use crate::cpu;

/// Blocks from one sample to the next.
const INTERVAL: u8 = 4;
/// A slow sample adds one to a score and a fast one takes two away, because anything can slow a
/// load, and only a chance prefetch makes a far one fast. No single sample changes the verdict.
const FAR_SCORE: u8 = 4;
const TOP_SCORE: u8 = 8;

/// A line from a core that shares no cache takes about as long as one from main memory.
static FAR_TICKS: LazyLock<u64> = LazyLock::new(|| {
    cpu::memory_latency().map_or(u64::MAX, |(cached, memory)| {
        cached + memory.saturating_sub(cached) * 7 / 10
    })
});

#[derive(Default)]
pub(super) struct Distance {
    blocks_to_wait: u8,
    score: u8,
}

impl Distance {
    #[inline]
    pub fn is_far(&self) -> bool {
        self.score >= FAR_SCORE
    }

    pub fn wants_sample(&self) -> bool {
        self.blocks_to_wait == 0
    }

    pub fn count_block(&mut self) {
        self.blocks_to_wait = self.blocks_to_wait.saturating_sub(1);
    }

    /// Loads a counter of the peer's. Only if it differs from `before` did the line cross.
    pub fn sample(&mut self, before: u64, load: impl FnOnce() -> u64) -> u64 {
        let (now, ticks) = cpu::time_load(load);
        if now != before {
            self.score = if ticks < *FAR_TICKS {
                self.score.saturating_sub(2)
            } else {
                TOP_SCORE.min(self.score + 1)
            };
            let undecided = (1..TOP_SCORE).contains(&self.score);
            self.blocks_to_wait = if undecided { 1 } else { INTERVAL };
        }
        now
    }
}
