//! Scatter, the mirror image of [`gather`](super::gather). Only the root looks at `all`, and does
//! not write it.

use ringway_datatypes::{Data, Span};
use ringway_tuning::Algorithm;

use super::blocks::{self, Pattern};
use super::gather::{is_always_direct, tree_block, tree_buffer};
use super::tree;
use crate::error::Result;
use crate::levels::Levels;
use crate::partition::{BlockList, Blocks, Partition};
use crate::schedule::{Lengths, Schedule};
use crate::segment::Segment;
use crate::signature::Kind;

/// Scatters blocks of `block` bytes, where `own` may be longer. It must be the call's only algorithm.
///
/// Only the root knows the length, and the length decides the algorithm. So a receiver learns it
/// from a slot in the shared segment, or from the signature of the first message.
pub fn run(schedule: &mut Schedule, own: Data, (all, block): (Data, usize), root: usize) -> Result {
    schedule.lengths = Lengths::Any;
    if schedule.has_rounds(Kind::Scatter) {
        return varied(schedule, &own, &Blocks::Even(all, block), root);
    } else if is_always_direct(schedule, Algorithm::ScatterDirect) {
        return direct(schedule, &own, &Blocks::Even(all, block), root);
    }
    // A receiver waits for a message, so its node leader must not answer in their shared segment.
    schedule.disable_segment();
    if schedule.rank() == root {
        let announced = tree_block(schedule, Algorithm::ScatterDirect, block);
        if schedule.announce(announced).is_none() {
            return direct(schedule, &own, &Blocks::Even(all, block), root);
        }
        let kept = all.block(block, root);
        exact(schedule, &kept, &all, root)?;
        schedule.deliver(kept, own);
        return Ok(());
    }
    let (root_peer, capacity) = (schedule.peer(root), own.len());
    schedule.once_announced(root_peer, capacity, move |it, block| match block {
        None => direct(it, &own, &Blocks::NONE, root),
        Some(block) => it.receiving(block, (&own, capacity, 1), 0..1, |it, own| {
            exact(it, own, &Data::EMPTY, root)
        }),
    })
}

/// Scatters blocks whose one length every rank knows.
pub fn exact(schedule: &mut Schedule, own: &Data, all: &Data, root: usize) -> Result {
    let (rank, size, block) = (schedule.rank(), schedule.size(), own.len());
    if block == 0 {
        return Ok(());
    } else if schedule.has_rounds(Kind::Scatter) {
        return varied(schedule, own, &Blocks::Even(all.clone(), block), root);
    } else if tree_block(schedule, Algorithm::ScatterDirect, block).is_none() {
        return direct(schedule, own, &Blocks::Even(all.clone(), block), root);
    }
    let pieces = Partition::blocks(block, size);
    let Some(hierarchy) = schedule.hierarchy(Kind::Scatter) else {
        let all = tree_buffer(schedule, all, block, root)?;
        tree::scatter(schedule, &all, pieces, root)?;
        schedule.copy(all.block(block, rank), own.clone());
        return Ok(());
    };
    let leaders = hierarchy.leaders_with_root(root, schedule.peer(root));
    let by_host = Data::from(schedule.scratch(block * size)?);
    let local = by_host.part(pieces.bytes(hierarchy.of_host(hierarchy.host)));
    let order = if rank == root { hierarchy.order() } else { &[] };
    for (index, &owner) in order.iter().enumerate() {
        schedule.copy(all.block(block, owner), by_host.block(block, index));
    }
    schedule.among(leaders.team, |it| {
        let bounds = hierarchy.bounds_by_host(pieces);
        tree::scatter(it, &by_host, Partition::Between(&bounds), leaders.root)
    })?;
    // A root that keeps its block in place must not write it: the buffer may be read-only.
    let own = match rank == root && own.is_same(&all.block(block, root)) {
        true => local.block(block, leaders.local_root),
        false => own.clone(),
    };
    schedule.locally(hierarchy, |it| exact(it, &own, &local, leaders.local_root))
}

/// The mirror image of [`gather::short_in_segment`](super::gather::short_in_segment).
#[inline(always)]
pub(crate) fn short_in_segment(segment: &Segment, own: Span, all: Span, root: usize) -> Result {
    let (rank, block) = (segment.rank(), own.len());
    let round = segment.round(block * (segment.size() - 1));
    if rank != root {
        return segment.copy(
            round,
            root,
            block * index_among_others(rank, root),
            &own.into(),
        );
    }
    segment.publish_with(round, |offset, to| {
        pack_others(&all.into(), block, root, offset, to)
    })?;
    own.copy_from(all.block(block, root));
    Ok(())
}

/// Scatters blocks of any lengths. A block that is empty at one end must be empty at the other.
#[inline(always)]
pub fn varied(schedule: &mut Schedule, own: &Data, all: &impl BlockList, root: usize) -> Result {
    if let Some(segment) = schedule.segment(Kind::Scatter) {
        return in_segment(schedule, segment, own, all, root);
    }
    let Some(levels) = schedule.levels(Kind::Scatter) else {
        return direct(schedule, own, all, root);
    };
    let pattern = Pattern::scatter(root);
    blocks::in_rounds(
        schedule,
        (levels, pattern),
        |it| all.get(it),
        |_| own.clone(),
    )?;
    if levels.rank == root {
        schedule.deliver(all.get(root), own.clone());
    }
    Ok(())
}

#[inline(always)]
fn in_segment(
    schedule: &mut Schedule,
    segment: &Segment,
    own: &Data,
    all: &impl BlockList,
    root: usize,
) -> Result {
    let (round, rank) = (
        blocks::Round::begin(segment, segment.size() - 1),
        segment.rank(),
    );
    if rank == root {
        round.send(schedule, |index| among_others(all, &segment.levels, index))?;
        schedule.deliver(all.get(root), own.clone());
    } else if own.len() != 0 || schedule.lengths == Lengths::Any {
        round.receive(
            schedule,
            (root, blocks::own_index(&segment.levels, root)),
            own.clone(),
        )?;
    }
    Ok(())
}

/// The receiver and the data of the block at `index` among those that this rank publishes.
#[inline]
pub(super) fn among_others(all: &impl BlockList, levels: &Levels, index: usize) -> (usize, Data) {
    let rank = blocks::among_others(levels, index);
    (rank, all.get(rank))
}

/// The index of `rank`'s block among those that `writer` publishes, which omit the writer's own.
#[inline]
pub(super) fn index_among_others(rank: usize, writer: usize) -> usize {
    rank - usize::from(rank > writer)
}

/// Fills `to` with the blocks of `all` except the writer's, from `offset` on.
#[inline]
pub(super) fn pack_others(all: &Data, block: usize, writer: usize, offset: usize, to: Span) {
    let before = (writer * block).saturating_sub(offset).min(to.len());
    if before != 0 {
        all.pack(offset, to.part(0..before));
    }
    if before != to.len() {
        all.pack(offset + before + block, to.part(before..to.len()));
    }
}

/// Scatters blocks of any lengths, each as a message of its own.
#[inline(never)]
pub fn direct(schedule: &mut Schedule, own: &Data, all: &impl BlockList, root: usize) -> Result {
    if schedule.rank() != root {
        schedule.start_receive(root, own.clone());
        return Ok(());
    }
    for other in (0..schedule.size()).filter(|&other| other != root) {
        schedule.send(other, all.get(other));
    }
    schedule.deliver(all.get(root), own.clone());
    Ok(())
}
