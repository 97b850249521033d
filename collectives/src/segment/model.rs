//! Loom models of the segment's protocol as it ships. Each model is run again with each ordering
//! that it guards weakened in turn, where it must fail.
//!
//! Loom reports a payload that is read and written at once as a race. It has no timeouts, so a lost
//! wake-up is a deadlock. [`Order::Arm`] has no model: it orders only the device's own state.

use std::collections::HashMap;
use std::process::Command;
use std::rc::Rc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{self, AtomicU64, Ordering};
use loom::sync::{Condvar, Mutex};
use loom::thread;
use ringway_datatypes::{Data, Scalar, Span};

use super::layout::{self, SLOT_BYTES, SLOTS, STAGING_BUFFERS};
use super::{Order, Platform, Segment, Writers};
use crate::error::Result;
use crate::levels::Levels;
use crate::reduction::{Kernel, Op};
use crate::signature::{Kind, Signature};

/// Two calls whose first slots are the same.
const SAME_SLOT: [u64; 2] = [16, 16 + SLOTS as u64];

#[derive(Clone, Copy, PartialEq)]
enum Waiting {
    /// Ranks only poll, and run no fence that could stand in for a weakened ordering.
    Poll,
    /// Ranks sleep in every wait.
    Sleep,
}

/// The segment as loom sees it. Payload is real memory, with a cell on which loom finds races.
struct Memory {
    words: HashMap<usize, AtomicU64>,
    payloads: HashMap<usize, UnsafeCell<()>>,
    bytes: Vec<std::cell::Cell<u64>>,
    doorbells: Vec<(Mutex<bool>, Condvar)>,
    waiting: Waiting,
    /// A weakened access is relaxed, and a weakened fence is left out.
    weakened: Option<Order>,
}

impl Memory {
    /// Loom must know every word before the model starts a thread.
    fn new(ranks: usize, waiting: Waiting, weakened: Option<Order>) -> Memory {
        let (mut words, mut payloads) = (Vec::new(), Vec::new());
        for rank in 0..ranks {
            words.extend(
                [layout::consumed, layout::entered, layout::waiters].map(|word| word(rank)),
            );
            for slot in (0..SLOTS as u64).map(|sequence| layout::slot(rank, sequence)) {
                words.extend([slot, slot + 8]);
                payloads.push(slot + layout::payload(0));
            }
        }
        for entry in (0..4).map(|nth| layout::duplex_entry(nth / 2, nth % 2)) {
            words.push(entry);
            payloads.push(entry + 8);
        }
        words.push(layout::arena_word(0, 0));
        words.extend((0..2 * STAGING_BUFFERS).map(layout::staging_holder));
        payloads.extend((0..ranks * STAGING_BUFFERS).map(layout::staging_payload));
        Memory {
            words: HashMap::from_iter(words.into_iter().map(|it| (it, AtomicU64::new(0)))),
            payloads: HashMap::from_iter(payloads.into_iter().map(|it| (it, UnsafeCell::new(())))),
            bytes: vec![0.into(); layout::len(ranks) / 8],
            doorbells: Vec::from_iter((0..ranks).map(|_| Default::default())),
            waiting,
            weakened,
        }
    }

    fn ordering(&self, order: Order) -> Ordering {
        match self.weakened == Some(order) {
            true => Ordering::Relaxed,
            false => order.ordering(),
        }
    }

    fn span(&self, offset: usize, len: usize) -> Span {
        let all = self.bytes.as_ptr().cast_mut().cast();
        // SAFETY: the cells allow writes, and each rank's `Model` keeps them alive.
        unsafe { Span::new(all, size_of_val(&*self.bytes)) }.part(offset..offset + len)
    }
}

/// The memory, and the rank that uses it.
struct Model(Rc<Memory>, usize);

// SAFETY: loom runs all the threads of a model on the thread of its test.
unsafe impl Send for Model {}

impl Platform for Model {
    fn load(&self, word: usize, order: Order) -> u64 {
        self.0.words[&word].load(self.0.ordering(order))
    }

    fn store(&self, word: usize, value: u64, order: Order) {
        self.0.words[&word].store(value, self.0.ordering(order));
    }

    fn update(&self, word: usize, order: Order, change: impl FnMut(u64) -> Option<u64>) -> u64 {
        let old =
            self.0.words[&word].fetch_update(self.0.ordering(order), Ordering::Relaxed, change);
        old.unwrap_or_else(|unchanged| unchanged)
    }

    /// The kernel guarantees that the asymmetric fence's two halves act as a fence on each side.
    fn fence(&self, order: Order) {
        let is_idle = order == Order::StoreThenCheck && self.0.waiting == Waiting::Poll;
        if !is_idle && self.0.weakened != Some(order) {
            atomic::fence(order.ordering());
        }
    }

    fn readable(&self, offset: usize, len: usize) -> Span {
        self.0.payloads[&offset].with(|_| self.0.span(offset, len))
    }

    fn writable(&self, offset: usize, len: usize) -> Span {
        self.0.payloads[&offset].with_mut(|_| self.0.span(offset, len))
    }

    fn prefetch(&self, _: usize) {}

    fn poll(
        &self,
        (ranks, _): (impl Iterator<Item = usize> + Clone, bool),
        has_arrived: impl Fn(usize) -> bool,
    ) -> bool {
        while self.0.waiting == Waiting::Poll && !ranks.clone().all(&has_arrived) {
            thread::yield_now();
        }
        self.0.waiting == Waiting::Poll
    }

    /// As the device sleeps: a last poll, and then a wait for the doorbell.
    fn block(&self, _: &str, absent: &mut dyn FnMut(bool) -> Vec<usize>) {
        let (doorbell, sleep) = &self.0.doorbells[self.1];
        while !absent(true).is_empty() {
            let mut has_rung = doorbell.lock().unwrap();
            while !std::mem::take(&mut *has_rung) {
                has_rung = sleep.wait(has_rung).unwrap();
            }
        }
    }

    fn wake(&self, rank: usize) {
        let (doorbell, sleep) = &self.0.doorbells[rank];
        *doorbell.lock().unwrap() = true;
        sleep.notify_one();
    }

    fn progress(&self) {}

    fn check_losses(&self, _: usize) -> Result {
        Ok(())
    }
}

type Rank = Segment<Model>;

fn span_of(values: &mut [u64]) -> Span {
    // SAFETY: each model uses the span only while its values are in scope.
    unsafe { Span::new(values.as_mut_ptr().cast(), size_of_val(values)) }
}

fn call(segment: &Rank, number: u64, body: impl FnOnce() -> Result) {
    segment.enter(number, Signature::new(Kind::Bcast, 0, 0));
    body().unwrap();
    segment.leave();
}

/// The root runs ahead, and must wait before it reuses its slot.
fn broadcasts(segment: &Rank) {
    for number in SAME_SLOT {
        let mut value = [if segment.rank == 0 { number } else { 0 }];
        let data = Data::from(span_of(&mut value));
        call(segment, number, || match (segment.rank, segment.round(8)) {
            (0, round) => segment.publish(round, &data),
            (_, round) => segment.copy(round, 0, 0, &data),
        });
        assert_eq!(value, [number]);
    }
}

/// In each call, two ranks exchange `N` words.
fn exchanges<const N: usize>(segment: &Rank, numbers: [u64; 3]) {
    let (rank, other) = (segment.rank, segment.rank ^ 1);
    for number in numbers {
        let (mut own, mut theirs) = ([2 * number + rank as u64; N], [0; N]);
        let (own, to) = (span_of(&mut own), Data::from(span_of(&mut theirs)));
        call(segment, number, || {
            let round = segment.contribute(own.len(), |_, payload| payload.copy_from(own))?;
            segment.wait_for_all(round)?;
            segment.copy(round, other, 0, &to)
        });
        assert_eq!(theirs, [2 * number + other as u64; N]);
    }
}

/// Each rank but the root publishes as many words as its rank.
fn gather(segment: &Rank) {
    let (rank, mut values) = (segment.rank, [segment.rank as u64; 2]);
    let all = span_of(&mut values);
    call(segment, 16, || {
        let fill = |payload: Span| payload.copy_from(all.part(0..8 * rank));
        let writers = 0..if rank == 0 { 3 } else { 0 };
        let published = segment.exchange(
            ((rank != 0).then_some(8 * rank), fill),
            &Writers::Range(writers.clone()),
        )?;
        for writer in 1..writers.end {
            assert_eq!(published.by(writer).len(), 8 * writer);
            (all.block(8, writer - 1)).copy_from(published.by(writer).block(8, writer - 1));
        }
        Ok(())
    });
    assert!(rank != 0 || values == [1, 2]);
}

/// Rank 0 publishes three long payloads, so the third reuses the first's half of its staging buffers.
/// Each step is taken only when it would not wait, as in a nonblocking call.
fn staged_payloads(segment: &Rank) {
    call(segment, 16, || {
        for nth in 1..=3 {
            let (sequence, mut value) = (segment.begin_round(), [nth * (1 - segment.rank as u64)]);
            let (span, len, root) = (span_of(&mut value), SLOT_BYTES + 8, &Writers::one(0));
            if segment.rank == 0 {
                while segment.slow_reader(sequence, len).is_some() {
                    thread::yield_now();
                }
                segment.write(sequence, len, |it| it.part(0..8).copy_from(span))?;
            } else {
                while segment.absent(sequence, root).next().is_some() {
                    thread::yield_now();
                }
                span.copy_from(segment.wait_for_writers(sequence, root)?.by(0).part(0..8));
            }
            assert_eq!(value, [nth]);
        }
        Ok(())
    });
}

/// Each rank's half is one cache line, and the second call reuses the first call's buffers.
fn staged_sums(segment: &Rank) {
    let sum = Kernel::new(Op::Sum, Scalar::U64).unwrap();
    for number in [16, 17] {
        let mut values = [number + segment.rank as u64; 16];
        let span = span_of(&mut values);
        call(segment, number, || {
            segment.allreduce_staged(sum, span, span)
        });
        assert_eq!(values, [2 * number + 1; 16]);
    }
}

/// Rank 0 revokes its buffer, for which a spare word stands, and overwrites it.
fn revocation(segment: &Rank) {
    segment.enter(16, Signature::new(Kind::Bcast, 0, 0));
    let (round, buffer) = (segment.round(8), layout::arena_word(0, 0));
    if segment.rank == 0 {
        segment.revoke(round);
        segment.platform.store(buffer, 1, Order::Plain);
    } else {
        let is_overwritten = segment.platform.load(buffer, Order::Plain) != 0;
        let is_accepted = segment.check_not_revoked(round, 0).is_ok();
        assert!(
            !(is_overwritten && is_accepted),
            "a revoked buffer was read"
        );
    }
}

/// A failing model may abort its process, so each weakened model runs in a copy of this program.
fn check((ranks, waiting): (usize, Waiting), guards: &[Order], body: fn(&Rank)) {
    const WEAKEN: &str = "LOOM_WEAKEN";
    const FAULTS: [&str; 5] = [
        "Causality violation",
        "deadlock",
        "a revoked buffer was read",
        // A stale descriptor shows as one of these.
        "SignatureMismatch",
        "WrongLength",
    ];
    let test = std::thread::current().name().unwrap().to_owned();
    let weakened = (std::env::var(WEAKEN).ok()).map(|nth| guards[nth.parse::<usize>().unwrap()]);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.max_branches = 10_000;
    builder.check(move || {
        let memory = Rc::new(Memory::new(ranks, waiting, weakened));
        let threads = Vec::from_iter((0..ranks).map(|rank| {
            let model = Model(memory.clone(), rank);
            let segment = move || {
                let levels = Levels::new(rank, &vec![Default::default(); ranks], false);
                Segment::new(model, (0..ranks).collect(), Rc::new(levels))
            };
            let builder = thread::Builder::new().stack_size(1 << 16);
            builder.spawn(move || body(&segment())).unwrap()
        }));
        threads.into_iter().for_each(|it| it.join().unwrap());
    });
    for (nth, order) in guards.iter().enumerate().filter(|_| weakened.is_none()) {
        let mut copy = Command::new(std::env::current_exe().unwrap());
        copy.args([&test, "--exact", "--nocapture"]);
        let output = copy.env(WEAKEN, nth.to_string()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let has_failed = FAULTS.iter().any(|fault| said.contains(fault));
        assert!(has_failed, "{order:?} can be weakened: {said}");
    }
}

const SLEEPING: [Order; 2] = [Order::StoreThenCheck, Order::ArmThenPoll];
const PUBLISHING: [Order; 2] = [Order::Publish, Order::Observe];

#[test]
fn a_slot_is_read_whole_and_reused_only_after_it_is_consumed() {
    let guards = [PUBLISHING, [Order::Consume, Order::Reclaim]].concat();
    check((2, Waiting::Poll), &guards, broadcasts);
}

#[test]
fn a_round_in_which_all_ranks_publish_frees_the_slots_of_earlier_rounds() {
    check((2, Waiting::Poll), &PUBLISHING, |segment| {
        exchanges::<2>(segment, [SAME_SLOT[0], SAME_SLOT[0] + 1, SAME_SLOT[1]]);
    });
}

#[test]
fn an_entry_of_the_duplex_line_is_never_overwritten_while_it_is_read() {
    check((2, Waiting::Poll), &PUBLISHING, |segment| {
        exchanges::<1>(segment, [16, 17, 18]);
    });
}

#[test]
fn a_variable_length_round_gives_each_writers_length_in_any_order_of_arrival() {
    check((3, Waiting::Poll), &PUBLISHING, gather);
}

#[test]
fn a_staging_buffer_is_used_by_one_rank_at_a_time() {
    let guards = [Order::HandOver, Order::TakeOver];
    check((2, Waiting::Poll), &guards, staged_sums);
}

#[test]
fn half_of_the_staging_buffers_is_reused_only_after_it_is_consumed() {
    check(
        (2, Waiting::Poll),
        &[Order::Consume, Order::Reclaim],
        staged_payloads,
    );
}

#[test]
fn a_single_copy_read_of_a_revoked_buffer_is_rejected() {
    let guards = [Order::Revoke, Order::Validate];
    check((2, Waiting::Poll), &guards, revocation);
}

#[test]
fn a_rank_that_sleeps_for_a_slot_or_for_its_reuse_is_always_woken() {
    check((2, Waiting::Sleep), &SLEEPING, broadcasts);
}

#[test]
fn a_rank_that_sleeps_for_several_others_is_always_woken() {
    check((3, Waiting::Sleep), &SLEEPING, gather);
}
