//! Allreduce. Every rank gets the same bits, and the same ones from run to run: either all
//! compute the same expression, or one computes each piece and the others copy it.

use super::allgather;
use super::pieces::Pieces;
use super::schedule::Schedule;
use crate::error::Result;
use crate::op::Reduction;
use crate::span::{Span, segments};

/// Up to this size, fewer rounds are worth more than fewer bytes.
const SMALL: usize = 2 << 10;

/// A large vector is reduced in segments with this much for each rank, which keeps a piece in
/// cache from its reduction until it is sent on.
const PIECE: usize = 512 << 10;

const LARGEST_SEGMENT: usize = 16 << 20;

pub(super) fn run(schedule: &mut Schedule, op: Reduction, input: Span, output: Span) -> Result {
    let (size, len) = (schedule.size(), input.len());
    if size == 1 {
        schedule.copy(input, output);
    } else if len <= SMALL {
        let scratch = schedule.scratch(len)?;
        double(schedule, op, input, output, scratch);
    } else {
        let segment = LARGEST_SEGMENT.min(PIECE * size);

        for bytes in segments(len, segment) {
            let pieces = Pieces::of(bytes.len(), size);
            let (input, output) = (input.part(bytes.clone()), output.part(bytes));
            reduce_scatter(schedule, op, input, output, pieces);
            allgather::spread(schedule, output, pieces, 0, None);
        }
    }
    Ok(())
}

/// Recursive doubling among a power of two of ranks. Each of the others hands its vector to a
/// neighbour first, and is handed the result. The lower rank's operand is always on the left.
fn double(schedule: &mut Schedule, op: Reduction, input: Span, output: Span, scratch: Span) {
    let (rank, size) = (schedule.rank(), schedule.size());
    let players = 1 << size.ilog2();
    let pairs = size - players;
    let paired = rank < 2 * pairs;
    if paired && rank % 2 == 1 {
        schedule.send(rank - 1, input);
        schedule.wait();
        return schedule.receive(rank - 1, output);
    }
    let mut partial = input;
    if paired {
        schedule.receive(rank + 1, scratch);
        schedule.reduce(op, partial, scratch, output);
        partial = output;
    }
    let player = if paired { rank / 2 } else { rank - pairs };
    for level in 0..size.ilog2() {
        let other = player ^ (1 << level);
        let partner = other + other.min(pairs);
        schedule.exchange(partner, partial, partner, scratch);
        let (left, right) = match player < other {
            true => (partial, scratch),
            false => (scratch, partial),
        };
        schedule.reduce(op, left, right, output);
        partial = output;
    }
    if paired {
        schedule.send(rank + 1, output);
    }
}

/// Leaves each rank's own piece of `output` fully reduced, by halving runs of pieces.
fn reduce_scatter(
    schedule: &mut Schedule,
    op: Reduction,
    input: Span,
    output: Span,
    pieces: Pieces,
) {
    let rank = schedule.rank();
    let mut partial = input;
    for round in pieces.rounds().rev() {
        let to = schedule.after(rank, round.short);
        for bytes in pieces.run(to, round.extra) {
            schedule.send(to, partial.part(bytes));
        }
        for bytes in pieces.run(rank, round.extra) {
            let [kept, sum] = [partial, output].map(|it| it.part(bytes.clone()));
            schedule.receive_and_reduce(schedule.before(rank, round.short), op, kept, sum);
        }
        if round.extra < round.short {
            let unpaired = schedule.after(rank, round.extra);
            let bytes = pieces.bytes(unpaired..unpaired + 1);
            schedule.copy(partial.part(bytes.clone()), output.part(bytes));
        }
        partial = output;
    }
    // The allgather that follows overwrites what was sent.
    schedule.wait();
}
