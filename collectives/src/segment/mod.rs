//! The shared segment: memory that a team's ranks on one host map, for its collectives.
//!
//! A call is a few *rounds*, which every rank counts alike. In a round a rank may *publish* data in
//! its own *slots*, and read the slots of others: one step where messages take several, with no
//! matching. Each slot has a *sequence number*. A rank advertises how far it has *consumed*, and a
//! slot is reused once every rank is past it, so a root can run ahead of its readers.
//!
//! Two ranks that exchange up to 8 bytes each use the *duplex line*, which then crosses between
//! their caches once in a round and not twice.

pub(crate) mod layout;
#[cfg(test)]
mod model;
mod order;
mod platform;
mod rounds;
mod single_copy;
mod staging;
mod wait;

use std::cell::Cell;
use std::iter::once;
use std::ops::Range;
use std::rc::Rc;

use ringway::{Device, Peer};
use ringway_cpu::LINE;
use ringway_datatypes::{Data, Span};

use crate::error::{Error, Result};
use crate::levels::Levels;
use crate::signature::Signature;
use layout::{CALL_SHIFT, SLOTS};
pub(crate) use layout::{DUPLEX_BYTES, MAX_PAYLOAD, MAX_ROUNDS, ROUND_BYTES, SLOT_BYTES};
pub(crate) use order::Order;
pub(crate) use platform::{Mapped, Platform};
pub(crate) use rounds::{Published, Writers};
pub(crate) use wait::ANY_CALL;

/// The most that a rank prefetches if it has nothing to read in the round, and if it has.
const PREFETCH_ALONE: usize = SLOT_BYTES;
const PREFETCH_TOGETHER: usize = 512;

/// Even with no request pending, a peer may need an answer, such as to a cancel.
const CALLS_PER_PROGRESS: u64 = 64;

/// One rank's view of a shared segment. Ranks here are local ranks.
pub(crate) struct Segment<P = Mapped> {
    platform: P,
    /// Each local rank's rank in the team, for errors.
    team_ranks: Box<[usize]>,
    rank: usize,
    pub levels: Rc<Levels>,
    /// What is added to a team's call number. The calls of earlier teams had lower sums.
    call_offset: u64,
    signature: Cell<Signature>,
    /// Sequence number of the first slot in the next round.
    next_sequence: Cell<u64>,
    /// Every rank is known to have consumed the slots before this sequence number.
    consumed_by_all: Cell<u64>,
    /// For each of this rank's slots, how far every rank must have consumed before it is reused.
    reusable_at: [Cell<u64>; SLOTS],
    /// The same for each half of this rank's staging buffers.
    halves_reusable_at: [Cell<u64>; 2],
    /// Which of its two entries in the duplex line this rank wrote last.
    parity: Cell<usize>,
}

/// One round, in which each writer publishes `len` bytes.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    pub sequence: u64,
    len: usize,
    is_duplex: bool,
}

impl Round {
    /// The sequence number of the slot that holds the byte at `offset`, and that slot's bytes.
    #[inline(always)]
    fn slot(self, offset: usize) -> (u64, Range<usize>) {
        let start = offset / SLOT_BYTES * SLOT_BYTES;
        let bytes = start..self.len.min(start + SLOT_BYTES);
        (self.sequence + (offset / SLOT_BYTES) as u64, bytes)
    }
}

impl Segment {
    #[inline(always)]
    pub fn device(&self) -> &'static Device {
        self.platform.device
    }

    pub fn peer(&self, rank: usize) -> Peer {
        self.platform.peers()[rank]
    }

    /// Whether the device has prepared to sleep since [`Segment::arm`] last allowed that.
    #[inline(always)]
    pub fn is_about_to_sleep(&self) -> bool {
        self.platform.is_about_to_sleep()
    }

    /// Ends a call. A rank that always arrives last never waits, so its messages are moved here.
    #[inline(always)]
    pub fn leave_and_progress(&self) {
        let next_call = self.leave();
        if !self.device().raw().is_idle() || next_call.is_multiple_of(CALLS_PER_PROGRESS) {
            self.device().progress();
        }
    }
}

impl<P: Platform> Segment<P> {
    /// The platform's memory must be zeroed, or every rank must have left its last call there.
    pub fn new(platform: P, team_ranks: Box<[usize]>, levels: Rc<Levels>) -> Self {
        Segment {
            platform,
            call_offset: 0,
            team_ranks,
            rank: levels.rank,
            levels,
            signature: Cell::new(Signature(0)),
            next_sequence: Cell::new(0),
            consumed_by_all: Cell::new(0),
            reusable_at: Default::default(),
            halves_reusable_at: Default::default(),
            parity: Cell::new(0),
        }
    }

    /// Numbers the team's calls, from `number` on, above the `last` that was made in this memory.
    pub fn continue_after(&mut self, last: u64, number: u64) {
        self.call_offset = (last + 1).wrapping_sub(number);
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.team_ranks.len()
    }

    /// The other ranks, in ascending order.
    #[inline(always)]
    pub fn others(&self) -> impl Iterator<Item = usize> + Clone + use<P> {
        let own = self.rank;
        (0..self.size() - 1).map(move |index| index + usize::from(index >= own))
    }

    #[inline(always)]
    fn call(&self) -> u64 {
        self.next_sequence.get() >> CALL_SHIFT
    }

    /// Begins the call with this number. With the offset it is not 0, or zeroed slots would pass for
    /// the call's own.
    #[inline(always)]
    pub fn enter(&self, number: u64, signature: Signature) {
        let call = number.wrapping_add(self.call_offset);
        self.signature.set(signature);
        self.next_sequence.set(call << CALL_SHIFT);
        let entered = call << 32 | u64::from(signature.0);
        (self.platform).store(layout::entered(self.rank), entered, Order::Plain);
    }

    /// Ends the call, and returns the next call's number.
    #[inline(always)]
    pub fn leave(&self) -> u64 {
        let next_call = self.call() + 1;
        self.consume(next_call << CALL_SHIFT);
        next_call
    }

    /// Advertises that this rank has finished with every slot before `sequence`.
    #[inline(always)]
    fn consume(&self, sequence: u64) {
        self.store_and_wake(layout::consumed(self.rank), sequence, Order::Consume);
    }

    /// The second word of a slot.
    #[inline(always)]
    fn descriptor(&self, round: Round) -> u64 {
        (round.len as u64) << 32 | u64::from(self.signature.get().0)
    }

    /// The first word of an entry in the duplex line.
    #[inline(always)]
    fn stamp(&self, round: Round) -> u64 {
        round.sequence ^ u64::from(self.signature.get().0) << 32
    }

    /// Begins a round, and so ends the previous round.
    #[inline(always)]
    pub fn round(&self, len: usize) -> Round {
        debug_assert!(len <= ROUND_BYTES);
        let sequence = self.next_sequence.get();
        (self.next_sequence).set(sequence + len.div_ceil(SLOT_BYTES).max(1) as u64);
        // Leaving the previous call has already consumed up to a call's first round.
        if sequence as u16 != 0 {
            self.consume(sequence);
        }
        Round {
            sequence,
            len,
            is_duplex: false,
        }
    }

    #[inline(always)]
    pub fn publish(&self, round: Round, data: &Data) -> Result {
        self.publish_with(round, |offset, payload| data.pack(offset, payload))
    }

    /// Publishes this rank's slots. `fill` is given each slot's offset in the round, and its payload.
    #[inline(always)]
    pub fn publish_with(&self, round: Round, fill: impl Fn(usize, Span)) -> Result {
        self.write_slots(round, fill)?;
        self.prefetch_next_calls(round.len.min(PREFETCH_ALONE));
        Ok(())
    }

    /// Takes back the lines that the next two calls would fill with `len` bytes, while this round's
    /// are being read. Taking a line from its last reader is the slow half of a transfer.
    #[inline(always)]
    fn prefetch_next_calls(&self, len: usize) {
        let (call, lines) = (self.call(), (layout::payload(len) + len).div_ceil(LINE));
        for later in [call + 1, call + 2] {
            let slot = layout::slot(self.rank, later << CALL_SHIFT);
            (0..lines).for_each(|line| self.platform.prefetch(slot + line * LINE));
        }
    }

    #[inline(always)]
    fn write_slots(&self, round: Round, fill: impl Fn(usize, Span)) -> Result {
        let mut offset = 0;
        loop {
            let (sequence, bytes) = round.slot(offset);
            let reusable_at = &self.reusable_at[layout::slot_index(sequence)];
            if reusable_at.get() > self.consumed_by_all.get() {
                self.wait_until_consumed(reusable_at.get())?;
            }
            reusable_at.set(sequence + 1);
            let (slot, len) = (layout::slot(self.rank, sequence), bytes.len());
            let payload = self.platform.writable(slot + layout::payload(len), len);
            fill(offset, payload);
            (self.platform).store(slot + 8, self.descriptor(round), Order::Plain);
            self.store_and_wake(slot, sequence, Order::Publish);
            offset = bytes.end;
            if offset == round.len {
                return Ok(());
            }
        }
    }

    /// Begins a round in which every rank publishes `len` bytes, and publishes this rank's. The
    /// caller must then call [`Segment::wait_for_all`].
    #[inline(always)]
    pub fn contribute(&self, len: usize, fill: impl Fn(usize, Span)) -> Result<Round> {
        let mut round = self.round(len);
        round.is_duplex = self.size() == 2 && len <= DUPLEX_BYTES;
        if !round.is_duplex {
            self.write_slots(round, fill)?;
            self.prefetch_next_calls(len.min(PREFETCH_TOGETHER));
            return Ok(round);
        }
        // The peer has published in the last duplex round, so it has read the entry from before that.
        self.parity.set(self.parity.get() ^ 1);
        let entry = layout::duplex_entry(self.rank, self.parity.get());
        fill(0, self.platform.writable(entry + 8, len));
        self.store_and_wake(entry, self.stamp(round), Order::Publish);
        Ok(round)
    }

    /// Waits until every rank has published its first slot of the round.
    #[inline(always)]
    pub fn wait_for_all(&self, round: Round) -> Result {
        if round.is_duplex {
            self.wait(round.sequence, (once(self.rank ^ 1), true), |_| {
                self.poll_duplex(round)
            })?;
        } else {
            self.wait_for_slots(round, round.sequence, (self.others(), true))?;
        }
        self.consumed_by_all.set(round.sequence);
        Ok(())
    }

    #[inline(always)]
    fn poll_duplex(&self, round: Round) -> bool {
        if self.find_duplex_entry(round).is_some() {
            return true;
        }
        // This rank's next store goes to the same line, so polling the line in the exclusive state
        // saves a crossing.
        self.platform.prefetch(layout::DUPLEX);
        false
    }

    /// The peer's entry for this round, once it is published.
    #[inline(always)]
    fn find_duplex_entry(&self, round: Round) -> Option<usize> {
        let mut entries = (0..2).map(|parity| layout::duplex_entry(self.rank ^ 1, parity));
        entries.find(|&entry| self.platform.load(entry, Order::Observe) == self.stamp(round))
    }

    #[inline(always)]
    fn has_published(&self, rank: usize, sequence: u64) -> bool {
        (self.platform).load(layout::slot(rank, sequence), Order::Observe) == sequence
    }

    /// The descriptor of a slot that this rank has seen published.
    #[inline(always)]
    fn descriptor_of(&self, rank: usize, sequence: u64) -> u64 {
        (self.platform).load(layout::slot(rank, sequence) + 8, Order::Plain)
    }

    #[inline(always)]
    fn payload_of(&self, rank: usize, sequence: u64, len: usize) -> Span {
        (self.platform).readable(layout::slot(rank, sequence) + layout::payload(len), len)
    }

    /// Waits for the slot at `sequence` of each of `writers`, and checks its length and signature.
    #[inline(always)]
    fn wait_for_slots(
        &self,
        round: Round,
        sequence: u64,
        writers: (impl Iterator<Item = usize> + Clone, bool),
    ) -> Result {
        self.wait(sequence, writers.clone(), |rank| {
            self.has_published(rank, sequence)
        })?;
        for writer in writers.0 {
            let theirs = self.descriptor_of(writer, sequence);
            if theirs != self.descriptor(round) {
                return self.wrong_descriptor(writer, (theirs >> 32) as usize, round.len);
            }
        }
        Ok(())
    }

    #[cold]
    fn wrong_descriptor(&self, writer: usize, sent: usize, due: usize) -> Result {
        // The slot of a single-copy read, or of staged data, does not show the length of the call.
        if sent == due || sent > ROUND_BYTES || [sent, due].contains(&single_copy::LEN) {
            return self.mismatch(writer);
        }
        let rank = self.team_ranks[writer];
        Error::WrongLength { rank, sent, due }.fail()
    }

    #[cold]
    fn mismatch<T>(&self, rank: usize) -> Result<T> {
        let rank = self.team_ranks[rank];
        Error::SignatureMismatch { rank }.fail()
    }

    /// Calls `visit` with `bytes` of what `writer` publishes, slot by slot as they arrive, and with
    /// each piece's offset in `bytes`. A duplex round must have been waited for.
    #[inline(always)]
    pub fn read(
        &self,
        round: Round,
        writer: usize,
        bytes: Range<usize>,
        mut visit: impl FnMut(usize, Span),
    ) -> Result {
        if round.is_duplex {
            let entry = self.find_duplex_entry(round).expect("it was waited for");
            visit(0, self.platform.readable(entry + 8, round.len).part(bytes));
            return Ok(());
        }
        let mut offset = bytes.start;
        while offset < bytes.end {
            let (sequence, held) = round.slot(offset);
            self.wait_for_slots(round, sequence, (once(writer), false))?;
            let payload = self.payload_of(writer, sequence, held.len());
            let end = held.end.min(bytes.end);
            let piece = payload.part(offset - held.start..end - held.start);
            visit(offset - bytes.start, piece);
            offset = end;
        }
        Ok(())
    }

    /// Fills `to` with what `writer` publishes, from `offset` on.
    #[inline(always)]
    pub fn copy(&self, round: Round, writer: usize, offset: usize, to: &Data) -> Result {
        let bytes = offset..offset + to.len();
        self.read(round, writer, bytes, |at, piece| to.unpack(at, piece))
    }

    /// All that `writer` has published, in a round of one slot that has been waited for.
    #[inline(always)]
    pub fn published(&self, round: Round, writer: usize) -> Span {
        assert!(round.len <= SLOT_BYTES && !round.is_duplex);
        self.payload_of(writer, round.sequence, round.len)
    }
}
