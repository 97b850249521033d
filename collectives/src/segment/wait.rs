//! Waiting for other ranks' stores: poll, then block in the device.
//!
//! Just before the device sleeps, a waiter sets its bit in the area of one rank that it waits for.
//! So a store costs a load from the rank's own cache, and wakes only those who need it.

use super::layout::{self, CALL_SHIFT};
use super::{Order, Platform, Segment};
use crate::error::{Error, Result};
use crate::signature::Signature;

/// The sequence number of a wait that a rank in a later call can still end.
pub(crate) const ANY_CALL: u64 = u64::MAX;

impl<P: Platform> Segment<P> {
    /// Stores a word that another rank may be waiting for.
    #[inline(always)]
    pub(super) fn store_and_wake(&self, word: usize, value: u64, order: Order) {
        self.platform.store(word, value, order);
        self.platform.fence(Order::StoreThenCheck);
        if (self.platform).load(layout::waiters(self.rank), Order::Plain) != 0 {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        let mut bits = (self.platform).update(layout::waiters(self.rank), Order::Arm, |_| Some(0));
        while bits != 0 {
            let ranks = (bits.trailing_zeros() as usize..self.size()).step_by(64);
            (ranks.filter(|&rank| rank != self.rank)).for_each(|rank| self.platform.wake(rank));
            bits &= bits - 1;
        }
    }

    /// Asks a rank that is `awaited` for a wake-up, and returns whether there is one. If not, the
    /// wait is over.
    #[cold]
    pub fn arm(&self, awaited: &dyn Fn() -> Option<usize>) -> bool {
        while let Some(rank) = awaited() {
            let set = |bits| Some(bits | 1 << (self.rank % 64));
            self.platform.update(layout::waiters(rank), Order::Arm, set);
            self.platform.fence(Order::ArmThenPoll);
            if awaited() == Some(rank) {
                self.platform.allow_sleep();
                return true;
            }
        }
        false
    }

    #[inline(always)]
    pub(super) fn consumed_by(&self, rank: usize) -> u64 {
        self.platform.load(layout::consumed(rank), Order::Reclaim)
    }

    /// Waits until every other rank has consumed the slots before `sequence`.
    #[inline(never)]
    pub(super) fn wait_until_consumed(&self, sequence: u64) -> Result {
        let has_arrived = |rank| self.consumed_by(rank) >= sequence;
        self.wait(ANY_CALL, (self.others(), false), has_arrived)?;
        let least = self.others().map(|rank| self.consumed_by(rank)).min();
        self.consumed_by_all.set(least.unwrap_or(sequence));
        Ok(())
    }

    /// Waits until each of `ranks`, which is due at `sequence`, has arrived. If they are everyone,
    /// none of them can be waiting for a rank that has arrived.
    #[inline(always)]
    pub(super) fn wait(
        &self,
        sequence: u64,
        (ranks, is_everyone): (impl Iterator<Item = usize> + Clone, bool),
        has_arrived: impl Fn(usize) -> bool,
    ) -> Result {
        match (self.platform).poll((ranks.clone(), is_everyone), &has_arrived) {
            true => Ok(()),
            false => self.block(sequence, &move || {
                ranks.clone().filter(|&rank| !has_arrived(rank)).collect()
            }),
        }
    }

    #[cold]
    fn block(&self, sequence: u64, absent: &dyn Fn() -> Vec<usize>) -> Result {
        let (mut result, name) = (Ok(()), self.signature.get().kind_name());
        self.platform.block(name, &mut |may_sleep| {
            if may_sleep {
                self.arm(&|| absent().first().copied());
            }
            result = self.check_absent(sequence, absent);
            result.as_ref().map_or(Vec::new(), |()| absent())
        });
        // A rank that left because of a loss sent its notice first, and the caller reports that loss.
        result.inspect_err(|_| self.platform.progress())
    }

    /// Fails if an `absent` rank, which is due at `sequence`, will never arrive.
    pub fn check_absent(&self, sequence: u64, absent: &dyn Fn() -> Vec<usize>) -> Result {
        let failed = |rank| Some((rank, self.check_rank(rank, sequence).err()?));
        // A rank that has done its part may do anything next, so a failure counts only if the rank
        // is still absent afterwards.
        match absent().into_iter().find_map(failed) {
            Some((rank, error)) if absent().contains(&rank) => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether `rank` is in `call` with another signature, or has left a slot that shows it was.
    fn disagrees(&self, rank: usize, call: u64, Signature(own): Signature) -> bool {
        let entered = self.platform.load(layout::entered(rank), Order::Plain);
        // The call's first slot may be reused once this rank has consumed it.
        let first = call << CALL_SHIFT;
        let has_slot = self.consumed_by(self.rank) <= first && self.has_published(rank, first);
        (entered >> 32) as u32 == call as u32 && entered as u32 != own
            || has_slot && self.descriptor_of(rank, first) as u32 != own
    }

    /// Fails if a local rank is seen to disagree on this call. Such a rank may send no message.
    pub fn check_signatures(&self) -> Result {
        let number = self.call().wrapping_sub(self.call_offset);
        self.check_call(number, self.signature.get())
    }

    /// As [`Segment::check_signatures`], for a call that this rank need not have entered.
    pub fn check_call(&self, number: u64, signature: Signature) -> Result {
        let call = number.wrapping_add(self.call_offset);
        let found = (self.others()).find(|&rank| self.disagrees(rank, call, signature));
        found.map_or(Ok(()), |rank| self.mismatch(rank))
    }

    /// Fails if `rank`, which is due at `sequence`, will never arrive.
    fn check_rank(&self, rank: usize, sequence: u64) -> Result {
        if sequence != ANY_CALL && self.disagrees(rank, self.call(), self.signature.get()) {
            return self.mismatch(rank);
        } else if self.consumed_by(rank) > sequence {
            let rank = self.team_ranks[rank];
            return Error::Abandoned { rank }.fail();
        }
        // The rank may be held up by the loss of a rank on another host.
        self.platform.check_losses(rank)
    }
}
