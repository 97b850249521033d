//! Collectives that work directly in shared memory. One that declines a call, by returning
//! `None` on every rank, leaves it to a schedule.
//!
//! Each rank pins its operand on a board and reads everyone else's, in one step where a schedule
//! takes several. A rank has two slots and uses them in turn: it cannot be two rounds ahead of
//! anyone, since it waits for all in each.
//!
//! ```text
//! slot   0 stamp u64, stored last: round 32 | length 16 | CPU 16      8 operand
//! ```

use std::cell::{Cell, OnceCell};
use std::hint::spin_loop;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use ringway::{Filter, Region};

use crate::communicator::Communicator;
use crate::error::{Result, error};
use crate::op::Reduction;
use crate::span::Span;

/// Beyond this, reading every rank's slot costs more than a schedule's logarithmic steps.
const MOST_RANKS: usize = 32;
/// A board takes a few system calls to set up, which a short-lived communicator is spared.
const CALLS_BEFORE_BOARD: u32 = 16;
const STAMP: usize = size_of::<u64>();
/// Two ranks' slots share one cache line, which then crosses once in a round, and not twice.
const PAIR_SLOT: usize = 16;
const SLOT: usize = 256;

/// Polls before the wait is left to the device, which can sleep; what a yield counts for; and the
/// polls from one turn of the device to the next.
const PATIENCE: u32 = 4096;
const YIELD: u32 = 64;
const POLLS_PER_TURN: u32 = 256;
/// With no request pending, a peer may still need an answer, such as to a cancel.
const ROUNDS_PER_TURN: u32 = 64;

/// What one communicator keeps for them.
#[derive(Default)]
pub(crate) struct Shared {
    /// `None` inside, if some rank could not map it.
    board: OnceCell<Option<Board>>,
    calls: Cell<u32>,
}

struct Board {
    region: Region,
    slot: usize,
    round: Cell<u32>,
}

fn slot_size(comm: &Communicator) -> usize {
    if comm.size() == 2 { PAIR_SLOT } else { SLOT }
}

impl Shared {
    #[inline]
    pub fn barrier(&self, comm: &Communicator) -> Option<Result> {
        Some(self.board(comm)?.meet(comm, Span::EMPTY))
    }

    #[inline]
    pub fn allreduce(
        &self,
        comm: &Communicator,
        op: Reduction,
        input: Span,
        output: Span,
    ) -> Option<Result> {
        if input.len() > slot_size(comm) - STAMP {
            return None;
        }
        let board = self.board(comm)?;
        Some(board.meet(comm, input).map(|()| {
            if comm.size() == 2 {
                op.apply(
                    board.operand(0, input.len()),
                    board.operand(1, input.len()),
                    output,
                );
            } else {
                board.reduce(comm.size(), op, 0..1 << comm.size().ilog2(), output);
            }
        }))
    }

    #[inline]
    fn board(&self, comm: &Communicator) -> Option<&Board> {
        self.board.get().or_else(|| self.count_call(comm))?.as_ref()
    }

    /// All ranks make the same calls, so they all set the board up in the same one.
    #[cold]
    fn count_call(&self, comm: &Communicator) -> Option<&Option<Board>> {
        self.calls.set(self.calls.get() + 1);
        let due = self.calls.get() > CALLS_BEFORE_BOARD;
        due.then(|| self.board.get_or_init(|| Board::set_up(comm)))
    }
}

impl Board {
    fn set_up(comm: &Communicator) -> Option<Board> {
        if !(2..=MOST_RANKS).contains(&comm.size()) {
            return None;
        }
        let (device, slot) = (comm.device(), slot_size(comm));
        let (len, key) = (2 * slot * comm.size(), comm.context.collective_tag(0));
        // If a peer is lost, the schedule that takes the call reports it.
        let all = |succeeded: bool| {
            super::greatest(comm, (!succeeded).into()).is_ok_and(|failed| failed == 0)
        };
        let made = (comm.rank() == 0).then(|| device.share_region(len, &comm.peers[1..], key));
        all(!matches!(made, Some(Err(_)))).then_some(())?;
        let region = made.unwrap_or_else(|| device.accept_region(comm.peers[0], key, len));
        // The first wake-up connects, which may need the peer. Here it is sure to be listening.
        if region.is_ok() {
            Board::wake_others(comm);
        }
        all(region.is_ok()).then_some(())?;
        Some(Board {
            region: region.ok()?,
            slot,
            round: Cell::new(0),
        })
    }

    #[inline(always)]
    fn wake_others(comm: &Communicator) {
        for (rank, &peer) in comm.peers.iter().enumerate() {
            if rank != comm.rank() {
                comm.device().wake(peer);
            }
        }
    }

    #[inline(always)]
    fn slot(&self, rank: usize, round: u32) -> *mut u8 {
        self.region
            .as_ptr()
            .wrapping_add((2 * rank + round as usize % 2) * self.slot)
    }

    #[inline(always)]
    fn stamp(&self, rank: usize, round: u32) -> &AtomicU64 {
        // SAFETY: the region has an aligned slot for every rank, and the word is only used so.
        unsafe { AtomicU64::from_ptr(self.slot(rank, round).cast()) }
    }

    /// A rank's operand in this round. `len` fits in a slot.
    #[inline(always)]
    fn operand(&self, rank: usize, len: usize) -> Span {
        // SAFETY: its owner writes it before its stamp, and next when all have left this round.
        unsafe { Span::new(self.slot(rank, self.round.get()).add(STAMP), len) }
    }

    /// Reduces the operands of a power of two of players, in the order of `allreduce::double`. So
    /// every rank gets the same bits, and the same as a schedule would give.
    fn reduce(&self, ranks: usize, op: Reduction, players: Range<usize>, output: Span) {
        let (pairs, len) = (ranks - (1 << ranks.ilog2()), output.len());
        let (first, half) = (players.start, players.len() / 2);
        let operand = |nth| self.operand(first + first.min(pairs) + nth, len);
        if half != 0 {
            let mut right = MaybeUninit::<[u8; SLOT]>::uninit();
            // SAFETY: an operand fits in a slot, and the array outlives the span.
            let right = unsafe { Span::new(right.as_mut_ptr().cast(), len) };
            self.reduce(ranks, op, first..first + half, output);
            self.reduce(ranks, op, first + half..players.end, right);
            op.apply(output, right, output);
        } else if first < pairs {
            op.apply(operand(0), operand(1), output);
        } else {
            output.copy_from(operand(0));
        }
    }

    /// Pins this rank's operand, and waits for everyone else's.
    #[inline]
    fn meet(&self, comm: &Communicator, operand: Span) -> Result {
        let (round, len) = (self.round.get().wrapping_add(1), operand.len());
        self.round.set(round);
        // SAFETY: it has no preconditions.
        let cpu = unsafe { libc::sched_getcpu() } as u16;
        let stamp = u64::from(round) << 32 | (len as u64) << 16 | u64::from(cpu);
        self.operand(comm.rank(), len).copy_from(operand);
        // Release: the operand is written, and those of the round before are read, before this.
        self.stamp(comm.rank(), round)
            .store(stamp, Ordering::Release);
        Board::wake_others(comm);
        // A rank that always comes last never waits, and its messages must move all the same.
        if !comm.device().raw().is_quiet() || round.is_multiple_of(ROUNDS_PER_TURN) {
            comm.device().progress();
        }
        let mut polls = 0;
        loop {
            let absent = self.absent(comm, stamp);
            if absent == 0 {
                return Ok(());
            } else if polls >= PATIENCE {
                return self.wait_long(comm, stamp);
            }
            let before = polls;
            if self.any_ran_on(cpu, absent) {
                std::thread::yield_now();
                polls += YIELD;
            } else {
                spin_loop();
                polls += 1;
                if self.slot == PAIR_SLOT {
                    self.region.prefetch_for_write(0);
                }
            }
            // Someone may be waiting for a message of this rank's before it comes.
            if before / POLLS_PER_TURN != polls / POLLS_PER_TURN {
                comm.device().progress();
            }
        }
    }

    /// A bit for each rank whose round and length are not yet those of `stamp`. The loads do not
    /// depend on each other, so their cache misses overlap.
    #[inline(always)]
    fn absent(&self, comm: &Communicator, stamp: u64) -> u32 {
        (0..comm.size()).fold(0, |absent, rank| {
            // Acquire, of the store in `meet`.
            let theirs = self.stamp(rank, self.round.get()).load(Ordering::Acquire);
            absent | u32::from((theirs ^ stamp) >> 16 != 0) << rank
        })
    }

    /// Whether one of these ranks was on a CPU in the round before. Only then does a yield help.
    #[inline(always)]
    fn any_ran_on(&self, cpu: u16, mut ranks: u32) -> bool {
        while ranks != 0 {
            let stamp = self.stamp(
                ranks.trailing_zeros() as usize,
                self.round.get().wrapping_sub(1),
            );
            // Relaxed: it is a hint.
            if stamp.load(Ordering::Relaxed) as u16 == cpu {
                return true;
            }
            ranks &= ranks - 1;
        }
        false
    }

    #[cold]
    fn wait_long(&self, comm: &Communicator, stamp: u64) -> Result {
        let mut result = Ok(());
        comm.device().wait_until(|| {
            // A rank that has left this round may do anything, so the board has the last word.
            let obstacle = self.obstacle(comm, stamp);
            let done = self.absent(comm, stamp) == 0;
            if !done {
                result = obstacle;
            }
            done || result.is_err()
        });
        result
    }

    /// Fails if the round could never end.
    fn obstacle(&self, comm: &Communicator, stamp: u64) -> Result {
        let rule = "every rank must make the same call, with the same count and datatype";
        let absent = self.absent(comm, stamp);
        for rank in (0..comm.size()).filter(|rank| absent >> rank & 1 != 0) {
            // Relaxed: only the stamp itself is used.
            let theirs = self.stamp(rank, self.round.get()).load(Ordering::Relaxed);
            let (sent, due) = ((theirs >> 16) as u16, (stamp >> 16) as u16);
            if theirs >> 32 == stamp >> 32 && sent != due {
                return Err(error!(
                    Count,
                    "rank {rank} sent {sent} bytes where {due} were due; {rule}"
                ));
            }
            let (peer, lost) = (comm.peers[rank], comm.device().check_peer(comm.peers[rank]));
            let scheduled = Filter::exactly(peer, comm.context.collective_tag(0));
            let stray = lost.and_then(|()| comm.device().try_probe(scheduled));
            if !matches!(stray, Ok(None)) && self.absent(comm, stamp) >> rank & 1 != 0 {
                stray?;
                return Err(error!(
                    Count,
                    "rank {rank} is in another collective; {rule}"
                ));
            }
        }
        Ok(())
    }
}
