//! Broadcast: a small message goes whole down a binomial tree. A large one is scattered down the
//! tree and then allgathered, so that no rank sends it more than twice.

use std::ops::Range;

use super::allgather;
use super::pieces::Pieces;
use super::schedule::Schedule;
use super::tree::Tree;
use crate::error::Result;
use crate::span::Span;

const SMALL: usize = 128 << 10;

/// With no more ranks than this, the tree alone sends no message more than twice either.
const FEW: usize = 4;

pub(super) fn run(schedule: &mut Schedule, span: Span, root: usize) -> Result {
    let tree = Tree::new(schedule, root);
    if span.len() <= SMALL || schedule.size() <= FEW {
        descend(schedule, tree, |_| span);
    } else {
        let pieces = Pieces::of(span.len(), schedule.size());
        descend(schedule, tree, |places| span.part(pieces.bytes(places)));
        schedule.wait();
        allgather::spread(schedule, span, pieces, 0, Some(root));
    }
    Ok(())
}

/// Passes each subtree the bytes that `share` gives for its places.
#[inline]
pub(super) fn descend(schedule: &mut Schedule, tree: Tree, share: impl Fn(Range<usize>) -> Span) {
    if let Some(parent) = tree.parent() {
        schedule.receive(parent, share(tree.places()));
    }
    for child in tree.children().rev() {
        schedule.send(child.rank, share(child.places));
    }
}
