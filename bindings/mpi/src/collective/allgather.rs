//! Allgather, by doubling runs of pieces where they lie.

use super::pieces::Pieces;
use super::schedule::Schedule;
use crate::error::Result;
use crate::span::Span;

pub(super) fn run(schedule: &mut Schedule, own: Span, all: Span) -> Result {
    let (rank, size, block) = (schedule.rank(), schedule.size(), own.len());
    if size == 1 {
        schedule.copy(own, all);
        return Ok(());
    }
    // The first round sends from the caller's buffer, so the peer need not wait for the copy.
    let next = schedule.after(rank, 1);
    schedule.send(schedule.before(rank, 1), own);
    schedule.copy(own, all.block(block, rank));
    schedule.receive(next, all.block(block, next));
    schedule.wait();
    spread(schedule, all, Pieces::blocks(block, size), 1, None);
    Ok(())
}

/// Gives every rank every piece of `all`, leaving out the first `done` rounds.
///
/// With a `root`, pieces are numbered from that rank, which has them all and is sent none.
#[inline]
pub(super) fn spread(
    schedule: &mut Schedule,
    all: Span,
    pieces: Pieces,
    done: usize,
    root: Option<usize>,
) {
    let rank = schedule.rank();
    let own = schedule.before(rank, root.unwrap_or(0));
    for round in pieces.rounds().skip(done) {
        let to = schedule.before(rank, round.short);
        if root != Some(to) {
            for bytes in pieces.run(own, round.extra) {
                schedule.send(to, all.part(bytes));
            }
        }
        if root != Some(rank) {
            let from = schedule.after(rank, round.short);
            for bytes in pieces.run(schedule.after(own, round.short), round.extra) {
                schedule.receive(from, all.part(bytes));
            }
        }
    }
    // No round overwrites what an earlier one sends, so one wait serves them all.
    schedule.wait();
}
