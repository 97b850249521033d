//! All that the segment's protocol needs of memory and of the device. The loom models supply their
//! own [`Platform`], and so run the code that ships.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::atomic::{self, AtomicU16, AtomicU64};

use ringway::diagnostics::Diagnostics;
use ringway::{Device, Peer};
use ringway_datatypes::Span;

use super::layout;
use super::order::Order;
use crate::domain::SegmentMemory;
use crate::error::Result;
use crate::roster::{Roster, Series};

/// Every offset and length comes from [`layout`], for a rank of this segment.
pub(crate) trait Platform {
    fn load(&self, word: usize, order: Order) -> u64;
    fn store(&self, word: usize, value: u64, order: Order);
    /// Atomically replaces a word with what `change` gives, if anything. Returns the old value.
    fn update(&self, word: usize, order: Order, change: impl FnMut(u64) -> Option<u64>) -> u64;
    fn fence(&self, order: Order);

    /// Payload that the caller reads before its next store to a word.
    fn readable(&self, offset: usize, len: usize) -> Span;
    /// Payload that the caller writes before its next store to a word.
    fn writable(&self, offset: usize, len: usize) -> Span;
    /// Hints that this rank is about to write the line at `offset`.
    fn prefetch(&self, offset: usize);

    /// Polls until each of `ranks` has arrived and returns true, or returns false once it is time
    /// to block. Unless they are everyone, they may themselves be waiting for any other rank.
    fn poll(
        &self,
        ranks: (impl Iterator<Item = usize> + Clone, bool),
        has_arrived: impl Fn(usize) -> bool,
    ) -> bool;
    /// Blocks in the collective `name` until no rank is `absent`. Its argument says whether a sleep
    /// may follow, which only [`Platform::wake`] ends.
    fn block(&self, name: &str, absent: &mut dyn FnMut(bool) -> Vec<usize>);
    /// Records that the sleep for which the device has prepared is sure of its wake-up.
    fn allow_sleep(&self) {}
    fn wake(&self, rank: usize);
    /// Receives the messages that have arrived.
    fn progress(&self);
    /// Fails if the wait for `rank` is held up by a lost member of the team, on any host.
    fn check_losses(&self, rank: usize) -> Result;
}

/// A waiter looks at every rank's CPU once in this many polls.
const POLLS_PER_CPU_SCAN: u32 = 16;

/// A mapped segment, and the device on which its ranks wait.
pub(crate) struct Mapped {
    memory: ManuallyDrop<SegmentMemory>,
    pub(super) device: &'static Device,
    rank: usize,
    roster: Rc<Roster>,
    /// The CPU that this rank last advertised.
    cpu: Cell<u16>,
    /// Some rank's device runs no heavy fence, so every store is followed by a full one.
    must_fence: bool,
    /// The device's count of preparations for sleep, when this rank last asked for a wake-up.
    armed_at: Cell<u32>,
}

impl Mapped {
    /// # Safety
    /// The memory must have at least [`layout::len`] bytes for its number of peers.
    pub unsafe fn new(
        memory: SegmentMemory,
        roster: Rc<Roster>,
        rank: usize,
        must_fence: bool,
    ) -> Mapped {
        roster.domain.segments.update(|count| count + 1);
        let mut mapped = Mapped {
            memory: ManuallyDrop::new(memory),
            device: roster.device,
            rank,
            armed_at: roster.device.raw().times_armed().into(),
            roster,
            cpu: Cell::new(0),
            must_fence,
        };
        mapped.cpu = mapped.cpu_of(rank).load(Order::Plain.ordering()).into();
        mapped.advertise_cpu();
        mapped
    }

    #[inline(always)]
    pub(super) fn is_about_to_sleep(&self) -> bool {
        self.device.raw().times_armed() != self.armed_at.get()
    }

    /// The peer of each local rank.
    #[inline(always)]
    pub(super) fn peers(&self) -> &[Peer] {
        &self.memory.peers
    }

    #[inline(always)]
    fn at(&self, offset: usize) -> *mut u8 {
        self.memory.region.as_ptr().wrapping_add(offset)
    }

    #[inline(always)]
    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the layout's words are aligned, lie in the region, and are only accessed atomically.
        unsafe { AtomicU64::from_ptr(self.at(offset).cast()) }
    }

    #[inline(always)]
    fn cpu_of(&self, rank: usize) -> &AtomicU16 {
        // SAFETY: the layout's CPU numbers are aligned, lie in the region, and are only accessed
        // atomically.
        unsafe { AtomicU16::from_ptr(self.at(layout::cpu(rank)).cast()) }
    }

    /// Stores the CPU only when it changes, so that the line stays in every cache.
    #[inline(always)]
    fn advertise_cpu(&self) {
        // SAFETY: `sched_getcpu` has no preconditions.
        let cpu = unsafe { libc::sched_getcpu() } as u16;
        if self.cpu.replace(cpu) != cpu {
            self.cpu_of(self.rank).store(cpu, Order::Plain.ordering());
        }
    }

    /// Whether `rank` last waited on this rank's CPU. Only then does a yield help.
    #[inline(always)]
    fn shares_cpu_with(&self, rank: usize) -> bool {
        self.cpu_of(rank).load(Order::Plain.ordering()) == self.cpu.get()
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        let consumed = self.load(layout::consumed(self.rank), Order::Plain);
        // SAFETY: the field is not used again.
        let mut memory = unsafe { ManuallyDrop::take(&mut self.memory) };
        memory.last_call = consumed >> layout::CALL_SHIFT;
        self.roster.domain.segments.update(|count| count - 1);
        self.roster.domain.keep_idle_segment(memory);
    }
}

impl Platform for Mapped {
    #[inline(always)]
    fn load(&self, word: usize, order: Order) -> u64 {
        self.word(word).load(order.ordering())
    }

    #[inline(always)]
    fn store(&self, word: usize, value: u64, order: Order) {
        self.word(word).store(value, order.ordering());
    }

    fn update(&self, word: usize, order: Order, change: impl FnMut(u64) -> Option<u64>) -> u64 {
        let old = (self.word(word)).fetch_update(order.ordering(), Order::Plain.ordering(), change);
        old.unwrap_or_else(|unchanged| unchanged)
    }

    #[inline(always)]
    fn fence(&self, order: Order) {
        match order {
            Order::StoreThenCheck if !self.must_fence => ringway_sync::fence::light(),
            Order::ArmThenPoll if !self.must_fence => ringway_sync::fence::heavy_host(),
            _ => atomic::fence(order.ordering()),
        }
    }

    #[inline(always)]
    fn readable(&self, offset: usize, len: usize) -> Span {
        self.writable(offset, len)
    }

    #[inline(always)]
    fn writable(&self, offset: usize, len: usize) -> Span {
        // SAFETY: the layout's payloads lie in the region, and the protocol lets no rank write a
        // payload while another accesses it.
        unsafe { Span::new(self.at(offset), len) }
    }

    #[inline(always)]
    fn prefetch(&self, offset: usize) {
        ringway_cpu::prefetch_for_write(self.at(offset));
    }

    #[inline(always)]
    fn poll(
        &self,
        (mut ranks, is_everyone): (impl Iterator<Item = usize> + Clone, bool),
        has_arrived: impl Fn(usize) -> bool,
    ) -> bool {
        let Some(mut awaited) = ranks.find(|&rank| !has_arrived(rank)) else {
            return true;
        };
        self.advertise_cpu();
        let (mut backoff, mut shares_cpu) = (self.device.raw().backoff(), false);
        // With a CPU for each rank, most waits end before the first scan.
        let mut polls = u32::from(!self.device.raw().is_oversubscribed());
        loop {
            if polls % POLLS_PER_CPU_SCAN == 0 || shares_cpu && is_everyone {
                let is_behind = |rank| self.shares_cpu_with(rank) && !has_arrived(rank);
                shares_cpu = match is_everyone {
                    true => self.shares_cpu_with(awaited) || ranks.clone().any(is_behind),
                    false => (0..self.peers().len())
                        .any(|it| it != self.rank && self.shares_cpu_with(it)),
                };
            }
            if !backoff.try_pause(shares_cpu) {
                return false;
            } else if has_arrived(awaited) {
                match ranks.find(|&rank| !has_arrived(rank)) {
                    Some(next) => awaited = next,
                    None => return true,
                }
            }
            polls += 1;
        }
    }

    fn block(&self, name: &str, absent: &mut dyn FnMut(bool) -> Vec<usize>) {
        self.allow_sleep();
        self.device.wait_reporting(|state| {
            let (awaited, tag) = (
                absent(self.is_about_to_sleep()),
                self.roster.tag(Series::Blocking, 0),
            );
            if let Some(state) = state {
                let peers = awaited.iter().map(|&rank| self.peers()[rank]);
                peers.for_each(|peer| state.message(name, tag.filter(Some(peer))));
            }
            awaited.is_empty()
        });
    }

    fn allow_sleep(&self) {
        self.armed_at.set(self.device.raw().times_armed());
    }

    fn wake(&self, rank: usize) {
        self.device.wake(self.peers()[rank]);
    }

    fn progress(&self) {
        self.device.progress();
    }

    fn check_losses(&self, rank: usize) -> Result {
        self.roster.check_wait(Some(self.peers()[rank]))
    }
}
