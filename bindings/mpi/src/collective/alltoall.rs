//! All to all.

use super::schedule::Schedule;
use crate::error::Result;
use crate::span::{Span, segments};

/// How many partners a rank deals with at a time.
const WINDOW: usize = 32;

/// How much of a block is set aside at a time, in place.
const SEGMENT: usize = 512 << 10;

pub(super) fn run(schedule: &mut Schedule, input: Span, output: Span, block: usize) -> Result {
    if schedule.size() > 8 && block <= 256 {
        relay(schedule, input, output, block)
    } else if input == output && block != 0 {
        swap(schedule, output, block)
    } else {
        direct(schedule, input, output, block);
        Ok(())
    }
}

/// Each block goes straight to its place. Ranks start at different partners, to spread the load.
fn direct(schedule: &mut Schedule, input: Span, output: Span, block: usize) {
    let rank = schedule.rank();
    for distances in segments(schedule.size(), WINDOW) {
        let others = distances.start.max(1)..distances.end;
        for distance in others.clone() {
            let to = schedule.after(rank, distance);
            schedule.send(to, input.block(block, to));
        }
        for distance in others {
            let from = schedule.before(rank, distance);
            schedule.start_receive(from, output.block(block, from));
        }
        if distances.start == 0 {
            schedule.copy(input.block(block, rank), output.block(block, rank));
        }
        schedule.wait();
    }
}

/// In place: in round `k`, each two ranks that add up to `k` swap their blocks.
fn swap(schedule: &mut Schedule, buffer: Span, block: usize) -> Result {
    let rank = schedule.rank();
    let scratch = schedule.scratch(block.min(SEGMENT))?;
    for round in 0..schedule.size() {
        let partner = schedule.before(round, rank);
        for bytes in segments(block, SEGMENT).filter(|_| partner != rank) {
            let aside = scratch.part(0..bytes.len());
            let part = buffer.block(block, partner).part(bytes);
            schedule.copy(part, aside);
            schedule.exchange(partner, aside, partner, part);
        }
    }
    Ok(())
}

/// Bruck's method, in a logarithmic number of messages. Blocks are held in order of how far they
/// have to go, and in each round those with one bit set in that distance move that far.
fn relay(schedule: &mut Schedule, input: Span, output: Span, block: usize) -> Result {
    let (rank, size) = (schedule.rank(), schedule.size());
    let scratch = schedule.scratch(3 * output.len())?;
    let [held, outbox, inbox] = [0, 1, 2].map(|index| scratch.block(output.len(), index));
    for distance in 0..size {
        let to = schedule.after(rank, distance);
        schedule.copy(input.block(block, to), held.block(block, distance));
    }
    for level in 0..size.next_power_of_two().ilog2() {
        let hop = 1 << level;
        let moving = || (0..size).filter(|distance| distance & hop != 0).enumerate();
        for (slot, distance) in moving() {
            schedule.copy(held.block(block, distance), outbox.block(block, slot));
        }
        let [sent, received] = [outbox, inbox].map(|it| it.blocks(block, 0..moving().count()));
        let (to, from) = (schedule.after(rank, hop), schedule.before(rank, hop));
        schedule.exchange(to, sent, from, received);
        for (slot, distance) in moving() {
            schedule.copy(inbox.block(block, slot), held.block(block, distance));
        }
    }
    for distance in 0..size {
        let from = schedule.before(rank, distance);
        schedule.copy(held.block(block, distance), output.block(block, from));
    }
    Ok(())
}
