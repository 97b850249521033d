//! Gather. Short blocks among many ranks go up a binomial tree. Other blocks go directly to the
//! root, and are copied once. Only the root looks at `all`.

use ringway_datatypes::{Data, Span};
use ringway_tuning::Algorithm;

use super::blocks::{self, Pattern};
use super::tree;
use crate::domain::kind_of;
use crate::error::Result;
use crate::levels::Levels;
use crate::partition::{BlockList, Blocks, Partition};
use crate::schedule::{Lengths, Schedule};
use crate::segment::{SLOT_BYTES, Segment};
use crate::signature::Kind;

/// The longest block that a gather or a scatter passes through other ranks.
pub const SMALL: usize = 1 << 10;

/// With no more ranks than this, a tree saves nothing.
const FEW_RANKS: usize = 4;

/// The length of `block`, if such blocks take the tree and not the algorithm `direct`.
pub(super) fn tree_block(schedule: &Schedule, direct: Algorithm, block: usize) -> Option<usize> {
    let size = schedule.size();
    let is_direct =
        size == 1 || schedule.selects(direct, block, block > SMALL || size <= FEW_RANKS);
    (block != 0 && !is_direct).then_some(block)
}

/// Whether blocks of every length go directly, so that no rank needs to learn the length.
pub(super) fn is_always_direct(schedule: &Schedule, direct: Algorithm) -> bool {
    let is_named = schedule.names_any(kind_of(direct));
    schedule.size() == 1
        || schedule.always_selects(direct)
        || schedule.size() <= FEW_RANKS && !is_named
}

/// Space for every rank's block, which at the root is `all`.
pub(super) fn tree_buffer(
    it: &mut Schedule,
    all: &Data,
    block: usize,
    root: usize,
) -> Result<Data> {
    match it.rank() == root {
        true => Ok(all.clone()),
        false => Ok(it.scratch(block * it.size())?.into()),
    }
}

/// Gathers blocks of one length into `all`, which has `capacity` bytes for each. It must be the
/// call's only algorithm.
///
/// Only the senders know the length, and the length decides the algorithm. So the root learns it
/// from a slot in the shared segment, or from the signature of the first message.
pub fn run(
    schedule: &mut Schedule,
    own: Data,
    (all, capacity): (Data, usize),
    root: usize,
) -> Result {
    let (size, blocks) = (schedule.size(), Blocks::Even(all.clone(), capacity));
    schedule.lengths = Lengths::Any;
    if schedule.has_rounds(Kind::Gather) {
        return varied(schedule, &own, &blocks, root);
    }
    // The root records its steps only after the announcement, too late to ask for a turn in a lane.
    schedule.disable_lane();
    if is_always_direct(schedule, Algorithm::GatherDirect) {
        direct(schedule, &own, &blocks, root)
    } else if schedule.rank() != root {
        match schedule.announce(tree_block(schedule, Algorithm::GatherDirect, own.len())) {
            None => direct(schedule, &own, &blocks, root),
            Some(_) => exact(schedule, &own, &all, root),
        }
    } else {
        schedule.once_announced(schedule.peer(root), capacity, move |it, block| {
            let Some(block) = block else {
                return direct(it, &own, &blocks, root);
            };
            let others = (0..size).filter(|&rank| rank != root);
            it.receiving(block, (&all, capacity, size), others, |it, all| {
                exact(it, &all.block(block, root), all, root)
            })?;
            it.deliver(own.clone(), blocks.get(root));
            Ok(())
        })
    }
}

/// Gathers blocks whose one length every rank knows.
pub fn exact(schedule: &mut Schedule, own: &Data, all: &Data, root: usize) -> Result {
    let (rank, size, block) = (schedule.rank(), schedule.size(), own.len());
    let (blocks, pieces) = (
        Blocks::Even(all.clone(), block),
        Partition::blocks(block, size),
    );
    if block == 0 {
        return Ok(());
    } else if schedule.has_rounds(Kind::Gather) {
        return varied(schedule, own, &blocks, root);
    } else if tree_block(schedule, Algorithm::GatherDirect, block).is_none() {
        return direct(schedule, own, &blocks, root);
    }
    let Some(hierarchy) = schedule.hierarchy(Kind::Gather) else {
        let all = tree_buffer(schedule, all, block, root)?;
        schedule.copy(own.clone(), all.block(block, rank));
        return tree::gather(schedule, &all, pieces, root);
    };
    let leaders = hierarchy.leaders_with_root(root, schedule.peer(root));
    let by_host = Data::from(schedule.scratch(block * size)?);
    let local = by_host.part(pieces.bytes(hierarchy.of_host(hierarchy.host)));
    schedule.locally(hierarchy, |it| exact(it, own, &local, leaders.local_root))?;
    schedule.among(leaders.team, |it| {
        let bounds = hierarchy.bounds_by_host(pieces);
        tree::gather(it, &by_host, Partition::Between(&bounds), leaders.root)
    })?;
    let order = if rank == root { hierarchy.order() } else { &[] };
    for (index, &owner) in order.iter().enumerate() {
        schedule.copy(by_host.block(block, index), all.block(block, owner));
    }
    Ok(())
}

/// Whether the root exchanges such blocks with every rank directly, and one slot would hold them all.
#[inline(always)]
pub(crate) fn is_short(levels: &Levels, block: usize) -> bool {
    levels.top() == 1 && block.saturating_mul(levels.size()) <= SLOT_BYTES
}

/// Blocks whose one length every rank knows need no table of lengths, and never a message.
#[inline(always)]
pub(crate) fn short_in_segment(segment: &Segment, own: Span, all: Span, root: usize) -> Result {
    let round = segment.round(own.len());
    if segment.rank() != root {
        return segment.publish(round, &own.into());
    }
    let block_of = |rank| all.block(own.len(), rank);
    block_of(root).copy_from(own);
    (segment.others()).try_for_each(|other| segment.copy(round, other, 0, &block_of(other).into()))
}

/// Gathers blocks of any lengths. A block that is empty at one end must be empty at the other.
#[inline(always)]
pub fn varied(schedule: &mut Schedule, own: &Data, all: &impl BlockList, root: usize) -> Result {
    let pattern = Pattern::gather(root);
    match (
        schedule.segment(Kind::Gather),
        schedule.levels(Kind::Gather),
    ) {
        (Some(it), _) if !pattern.is_relayed(&it.levels) => {
            in_segment(schedule, it, own, all, root)
        }
        (_, Some(levels)) => {
            if levels.rank == root {
                schedule.deliver(own.clone(), all.get(root));
            }
            blocks::in_rounds(
                schedule,
                (levels, pattern),
                |_| own.clone(),
                |it| all.get(it),
            )
        }
        (_, None) => direct(schedule, own, all, root),
    }
}

#[inline(always)]
fn in_segment(
    schedule: &mut Schedule,
    segment: &Segment,
    own: &Data,
    all: &impl BlockList,
    root: usize,
) -> Result {
    let round = blocks::Round::begin(segment, 1);
    if segment.rank() != root {
        return round.send(schedule, |_| (root, own.clone()));
    }
    // The root copies its own block while the others are on their way.
    schedule.deliver(own.clone(), all.get(root));
    for other in segment.others() {
        let buffer = all.get(other);
        if buffer.len() != 0 || schedule.lengths == Lengths::Any {
            round.receive(schedule, (other, 0), buffer)?;
        }
    }
    Ok(())
}

/// Gathers blocks of any lengths, each as a message of its own.
#[inline(never)]
pub fn direct(schedule: &mut Schedule, own: &Data, all: &impl BlockList, root: usize) -> Result {
    if schedule.rank() != root {
        schedule.send(root, own.clone());
        return Ok(());
    }
    for other in (0..schedule.size()).filter(|&other| other != root) {
        schedule.start_receive(other, all.get(other));
    }
    schedule.deliver(own.clone(), all.get(root));
    Ok(())
}
