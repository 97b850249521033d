//! The real algorithms on described machines, under a model that counts transfers of cache lines.
//!
//! Each L3 group has a copy of a line or has none. Reading a line that the group lacks is a transfer
//! between groups, and so is writing one that another group has. A rank's *chain* is the longest
//! run of such transfers that each had to wait for the one before. A payload is fetched only after
//! its flag has been seen. A store does not hold up its rank, but shows only after the rank's earlier
//! stores. The ranks take turns in one thread, so most poll too early: the worst case for a writer.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use ringway_cpu::LINE;
use ringway_datatypes::{Scalar, Span};
use ringway_tuning::placement::{Level, Location};

use super::Rounds;
use super::runner::Step;
use crate::algorithms::blocks::{self, Pattern};
use crate::algorithms::scan::{self, Scan};
use crate::algorithms::{fold, sliced};
use crate::error::Result;
use crate::grouping::Grouping;
use crate::levels::Levels;
use crate::partition::Partition;
use crate::reduction::{Kernel, Op, Reduction};
use crate::segment::{Order, Platform, Segment, layout};
use crate::signature::{Kind, Signature};

/// Two sockets, each with this many L3 groups of this many cores.
const MACHINES: [(usize, usize); 2] = [(8, 8), (1, 56)];

/// Ranks fill the cores in order, or take the sockets in turn.
fn place((groups, cores): (usize, usize), is_cyclic: bool) -> Vec<Location> {
    let per_socket = groups * cores;
    Vec::from_iter((0..2 * per_socket).map(|rank| {
        let core = if is_cyclic {
            rank % 2 * per_socket + rank / 2
        } else {
            rank
        };
        let (socket, group) = ((core / per_socket) as u16, (core / cores) as u16);
        let location = Location::default().with(Level::Package, socket);
        location.with(Level::Numa, socket).with(Level::L3, group)
    }))
}

#[derive(Clone, Default)]
struct Counts {
    chain: u16,
    /// The chains of the last flag that was loaded, and of the last store.
    flag_chain: u16,
    store_chain: u16,
    /// The lines of other ranks' areas that were touched, and the transfers between groups.
    lines: usize,
    transfers: usize,
    /// A bit for each rank whose area was touched.
    areas: u128,
    /// How many lines of other ranks' were read since their last write.
    fresh_reads: usize,
}

#[derive(Clone, Default)]
struct Line {
    /// For each group that has a copy, the chain that brought it.
    copies: [Option<u16>; 16],
    chain: u16,
    /// A bit for each rank: that has read it since its last write, and that has touched it in this call.
    readers: u128,
    users: u128,
}

struct Machine {
    memory: Vec<AtomicU64>,
    groups: Vec<u16>,
    lines: RefCell<Vec<Line>>,
    counts: RefCell<Vec<Counts>>,
}

struct Core(Rc<Machine>, usize);

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Flag,
    Payload,
    Store,
    Prefetch,
}

impl Core {
    fn touch(&self, offset: usize, len: usize, access: Access) -> Span {
        let (Core(machine, rank), mut lines) = (self, self.0.lines.borrow_mut());
        let (counts, group) = (
            &mut machine.counts.borrow_mut()[*rank],
            machine.groups[*rank],
        );
        let is_write = matches!(access, Access::Store | Access::Prefetch);
        for number in offset / LINE..(offset + len).div_ceil(LINE) {
            let (line, bit, group) = (&mut lines[number], 1 << rank, usize::from(group));
            if !(layout::len(*rank)..layout::len(rank + 1)).contains(&(number * LINE)) {
                let area = (number * LINE).checked_sub(layout::len(0));
                counts.areas |= area.map_or(0, |it| 1 << (it / (layout::len(1) - layout::len(0))));
                counts.lines += usize::from(line.users & bit == 0);
                counts.fresh_reads += usize::from(line.readers & bit == 0);
                (line.users, line.readers) = (line.users | bit, line.readers | bit);
            }
            let own = line.copies[group].take();
            let is_transfer = if is_write {
                line.copies != [None; _]
            } else {
                own.is_none()
            };
            if is_write {
                line.chain = counts
                    .store_chain
                    .max(counts.chain + u16::from(is_transfer));
                (line.copies, line.readers) = ([None; _], 0);
                line.copies[group] = Some(line.chain);
                counts.store_chain = if access == Access::Store {
                    line.chain
                } else {
                    counts.store_chain
                };
            } else {
                let after = line.chain.max(if access == Access::Payload {
                    counts.flag_chain
                } else {
                    0
                });
                let arrival = *line.copies[group].insert(own.unwrap_or(after + 1));
                counts.flag_chain = if access == Access::Flag {
                    arrival
                } else {
                    counts.flag_chain
                };
                counts.chain = counts.chain.max(arrival);
            }
            counts.transfers += usize::from(is_transfer);
        }
        // SAFETY: atomics allow writes, and each core keeps the machine alive.
        unsafe {
            Span::new(
                machine.memory.as_ptr().cast_mut().cast(),
                8 * machine.memory.len(),
            )
        }
        .part(offset..offset + len)
    }
}

impl Platform for Core {
    fn load(&self, word: usize, order: Order) -> u64 {
        self.touch(word, 8, Access::Flag);
        self.0.memory[word / 8].load(order.ordering())
    }

    fn store(&self, word: usize, value: u64, order: Order) {
        self.touch(word, 8, Access::Store);
        self.0.memory[word / 8].store(value, order.ordering());
    }

    fn update(&self, _: usize, _: Order, _: impl FnMut(u64) -> Option<u64>) -> u64 {
        unreachable!("no rank sleeps")
    }

    fn fence(&self, _: Order) {}

    fn readable(&self, offset: usize, len: usize) -> Span {
        self.touch(offset, len, Access::Payload)
    }

    fn writable(&self, offset: usize, len: usize) -> Span {
        self.touch(offset, len, Access::Store)
    }

    fn prefetch(&self, offset: usize) {
        self.touch(offset, 1, Access::Prefetch);
    }

    fn poll(
        &self,
        (mut ranks, _): (impl Iterator<Item = usize> + Clone, bool),
        has_arrived: impl Fn(usize) -> bool,
    ) -> bool {
        ranks.all(has_arrived)
    }

    fn block(&self, _: &str, _: &mut dyn FnMut(bool) -> Vec<usize>) {
        unreachable!("a recorded round does not wait")
    }

    fn wake(&self, _: usize) {}

    fn progress(&self) {}

    fn check_losses(&self, _: usize) -> Result {
        Ok(())
    }
}

type Algorithm = fn(&mut Rounds, &Reduction, (Span, Span)) -> Result;

/// What a rank, out of so many, must end with at an index, if anything.
type Expected = fn(usize, usize, usize) -> Option<usize>;

const SUMS: Expected = |_, size, index| Some(size * index + size * (size - 1) / 2);

/// Makes several calls on vectors of `words` words, in which each rank has its number plus the index.
/// Gives each rank's counts for the last call.
fn count(
    locations: &[Location],
    (words, calls): (usize, u64),
    (algorithm, expected): (Algorithm, Expected),
) -> Vec<Counts> {
    let size = locations.len();
    let machine = Rc::new(Machine {
        memory: Vec::from_iter((0..layout::len(size) / 8).map(|_| 0.into())),
        groups: locations
            .iter()
            .filter_map(|it| it.within(Level::L3))
            .collect(),
        lines: vec![Line::default(); layout::len(size) / LINE].into(),
        counts: RefCell::default(),
    });
    let segments = Vec::from_iter((0..size).map(|rank| {
        let levels = Rc::new(Levels::new(rank, locations, false));
        Segment::new(Core(machine.clone(), rank), (0..size).collect(), levels)
    }));
    let op = Reduction::Builtin(Kernel::new(Op::Sum, Scalar::U64).unwrap());
    for call in 1..=calls {
        machine.counts.replace(vec![Counts::default(); size]);
        for line in machine.lines.borrow_mut().iter_mut() {
            (line.chain, line.users, line.copies) = (0, 0, line.copies.map(|it| it.map(|_| 0)));
        }
        let mut vectors = Vec::from_iter((0..size).map(|it| Vec::from_iter(it..it + words)));
        let mut steps =
            Vec::from_iter(segments.iter().zip(&mut vectors).map(|(segment, vector)| {
                // SAFETY: the vectors are not touched again until every step is done.
                let (span, mut steps) = (
                    unsafe { Span::new(vector.as_mut_ptr().cast(), 8 * words) },
                    Vec::new(),
                );
                algorithm(
                    &mut Rounds::recording(&segment.levels, &mut steps),
                    &op,
                    (span, span),
                )
                .unwrap();
                segment.enter(call, Signature::new(Kind::Allreduce, 0, words));
                steps.into_iter().peekable()
            }));
        let mut left = size;
        while left != 0 {
            for (segment, steps) in segments.iter().zip(&mut steps) {
                let advance =
                    |it: &Step| matches!(it, Step::Round(it) if it.advance(segment).unwrap());
                if steps.next_if(advance).is_some() && steps.peek().is_none() {
                    segment.leave();
                    left -= 1;
                }
            }
        }
        for (rank, vector) in vectors.iter().enumerate() {
            let is_right = |(index, &it)| expected(rank, size, index).is_none_or(|due| due == it);
            assert!(vector.iter().enumerate().all(is_right), "{rank}");
        }
    }
    machine.counts.take()
}

fn most(counts: &[Counts], of: fn(&Counts) -> usize) -> usize {
    counts.iter().map(of).max().unwrap()
}

#[test]
fn a_barrier_or_a_short_allreduce_has_a_short_chain_and_touches_few_lines() {
    for machine in MACHINES {
        for (is_cyclic, words) in [(false, 0), (false, 1), (true, 0), (true, 1)] {
            let short =
                |rounds: &mut Rounds, op: &_, buffers| fold::in_levels(rounds, op, buffers, None);
            let counts = count(&place(machine, is_cyclic), (words, 6), (short, SUMS));
            let (chain, lines) = (
                most(&counts, |it| it.chain.into()),
                most(&counts, |it| it.lines),
            );
            println!(
                "{machine:?}, cyclic: {is_cyclic}, {words} words: chain {chain}, lines {lines}"
            );
            assert!((1..=6).contains(&chain) && lines <= 32);
        }
    }
}

#[test]
fn a_long_allreduce_reads_little_more_than_twice_its_vector() {
    const WORDS: usize = 1 << 17;
    for machine in MACHINES {
        for is_cyclic in [false, true] {
            let long = |rounds: &mut Rounds, op: &_, buffers| {
                let grouping = Grouping::doubling(rounds.levels.size());
                sliced::reduce(rounds, (op, grouping), buffers, None)
            };
            let counts = count(&place(machine, is_cyclic), (WORDS, 1), (long, SUMS));
            let vectors = |lines: usize| (lines * LINE) as f64 / (8 * WORDS) as f64;
            let read = vectors(most(&counts, |it| it.fresh_reads));
            let crossed = vectors(counts.iter().map(|it| it.transfers).sum());
            println!(
                "{machine:?}, cyclic: {is_cyclic}: reads {read:.2}, {crossed:.1} cross in all"
            );
            assert!((1.0..=2.2).contains(&read));
            // Without levels, each rank would move about two vectors between groups.
            assert!(is_cyclic || crossed < counts.len() as f64 / 2.0);
        }
    }
}

fn move_words(rounds: &mut Rounds, pattern: Pattern, words: Span) -> Result {
    let (rank, word) = (rounds.levels.rank, |index| words.block(8, index).into());
    let (_, sent) = blocks::outgoing(rounds.levels, pattern, word);
    let is_wanted = |from| from != rank && pattern.senders.is_none_or(|it| it == from);
    let is_receiver = pattern.receivers.is_none_or(|it| it == rank);
    let buffer = |from| (is_receiver && is_wanted(from)).then(|| word(from));
    blocks::exchange(rounds, pattern, sent, buffer).map(drop)
}

#[test]
fn in_a_short_call_of_any_kind_a_rank_reads_few_others() {
    const ROOT: usize = 37;
    let calls: [(&str, (Algorithm, Expected)); 5] = [
        (
            "scan",
            (
                |rounds, op, (all, _)| {
                    scan::in_levels(
                        rounds,
                        (op, Scan::Inclusive),
                        all.block(8, 0),
                        all.block(8, 0),
                    )
                },
                |rank, _, index| (index == 0).then_some(rank * (rank + 1) / 2),
            ),
        ),
        (
            "reduce_scatter",
            (
                |rounds, op, (all, _)| {
                    let (rank, size) = rounds.rank_and_size();
                    let (buffers, pieces) = ((all, all.block(8, rank)), Partition::blocks(8, size));
                    sliced::reduce_pieces(rounds, (op, Grouping::doubling(size)), buffers, pieces)
                },
                |rank, size, index| SUMS(rank, size, index).filter(|_| index == rank),
            ),
        ),
        (
            "gather",
            (
                |rounds, _, (all, _)| move_words(rounds, Pattern::gather(ROOT), all),
                |rank, _, index| (rank == ROOT).then_some(index + ROOT),
            ),
        ),
        (
            "scatter",
            (
                |rounds, _, (all, _)| move_words(rounds, Pattern::scatter(ROOT), all),
                |rank, _, index| (index == ROOT).then_some(rank + ROOT),
            ),
        ),
        (
            "alltoall",
            (
                |rounds, _, (all, _)| move_words(rounds, Pattern::ALL_TO_ALL, all),
                |rank, _, index| Some(rank + index),
            ),
        ),
    ];
    for (name, call) in calls {
        for (machine, is_cyclic) in MACHINES
            .into_iter()
            .flat_map(|it| [(it, false), (it, true)])
        {
            let locations = place(machine, is_cyclic);
            // A rank that hears from only some others checks on the rest once in several calls.
            let calls = if matches!(name, "scan" | "gather") {
                1
            } else {
                4
            };
            let counts = count(&locations, (locations.len(), calls), call);
            let ranks = most(&counts, |it| it.areas.count_ones() as usize);
            println!("{name}, {machine:?}, cyclic: {is_cyclic}: reads {ranks} ranks");
            // Operands are reduced in rank order, so those of a cyclic group cannot be combined.
            assert!((1..=32).contains(&ranks) || is_cyclic && name == "reduce_scatter");
        }
    }
}
