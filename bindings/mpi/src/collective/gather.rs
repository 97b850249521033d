//! Gather and scatter. Small blocks among many ranks go by a binomial tree; others go straight
//! between the root and their rank, and are copied once.

use super::broadcast::descend;
use super::schedule::Schedule;
use super::tree::Tree;
use crate::error::Result;
use crate::span::Span;

fn suits_a_tree(schedule: &Schedule, block: usize) -> bool {
    schedule.size() > 4 && block <= 1 << 10
}

/// Pairs the parts of `by_rank` with the parts of `by_place` that hold the same blocks.
fn rotation(by_rank: Span, by_place: Span, before_root: usize) -> [(Span, Span); 2] {
    let (len, from_root) = (by_rank.len(), by_rank.len() - before_root);
    [
        (by_rank.part(before_root..len), by_place.part(0..from_root)),
        (by_rank.part(0..before_root), by_place.part(from_root..len)),
    ]
}

/// Gathers. `all` matters only at the root.
pub(super) fn inward(schedule: &mut Schedule, own: Span, all: Span, root: usize) -> Result {
    let (rank, block) = (schedule.rank(), own.len());
    if !suits_a_tree(schedule, block) {
        if rank != root {
            schedule.send(root, own);
            return Ok(());
        }
        for other in (0..schedule.size()).filter(|&other| other != root) {
            schedule.start_receive(other, all.block(block, other));
        }
        schedule.copy(own, all.block(block, root));
        return Ok(());
    }
    let tree = Tree::new(schedule, root);
    let first = tree.places().start;
    let subtree = schedule.scratch(tree.places().len() * block)?;
    schedule.copy(own, subtree.block(block, 0));
    for child in tree.children() {
        let blocks = child.places.start - first..child.places.end - first;
        schedule.receive(child.rank, subtree.blocks(block, blocks));
    }
    match tree.parent() {
        Some(parent) => schedule.send(parent, subtree),
        None => (rotation(all, subtree, root * block).into_iter())
            .for_each(|(by_rank, by_place)| schedule.copy(by_place, by_rank)),
    }
    Ok(())
}

/// Scatters. `all` matters only at the root, and is not written.
pub(super) fn outward(schedule: &mut Schedule, own: Span, all: Span, root: usize) -> Result {
    let (rank, block) = (schedule.rank(), own.len());
    if suits_a_tree(schedule, block) {
        let tree = Tree::new(schedule, root);
        let first = tree.places().start;
        let subtree = schedule.scratch(tree.places().len() * block)?;
        if rank == root {
            for (by_rank, by_place) in rotation(all, subtree, root * block) {
                schedule.copy(by_rank, by_place);
            }
        }
        descend(schedule, tree, |places| {
            subtree.blocks(block, places.start - first..places.end - first)
        });
        if rank != root {
            schedule.copy(subtree.block(block, 0), own);
        }
    } else if rank == root {
        for other in (0..schedule.size()).filter(|&other| other != root) {
            schedule.send(other, all.block(block, other));
        }
    } else {
        schedule.receive(root, own);
    }
    if rank == root {
        schedule.copy(all.block(block, root), own);
    }
    Ok(())
}
