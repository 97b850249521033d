//! Reduce, up a binomial tree.

use super::schedule::Schedule;
use super::tree::Tree;
use crate::error::Result;
use crate::op::Reduction;
use crate::span::{Span, segments};

/// A large vector climbs in segments, so the tree's levels work at once and in cache.
const SEGMENT: usize = 256 << 10;

/// `output` matters only at the root.
pub(super) fn run(
    schedule: &mut Schedule,
    op: Reduction,
    input: Span,
    output: Span,
    root: usize,
) -> Result {
    let tree = Tree::new(schedule, root);
    let (parent, is_leaf) = (tree.parent(), tree.places().len() == 1);
    if is_leaf {
        match parent {
            Some(parent) => segments(input.len(), SEGMENT)
                .for_each(|bytes| schedule.send(parent, input.part(bytes))),
            None => schedule.copy(input, output),
        }
        return Ok(());
    }
    let longest = input.len().min(SEGMENT);
    let scratch = schedule.scratch(2 * longest)?;
    for bytes in segments(input.len(), SEGMENT) {
        let spare = |index| scratch.block(longest, index).part(0..bytes.len());
        let sum = match parent {
            Some(_) => spare(1),
            None => output.part(bytes.clone()),
        };
        let mut partial = input.part(bytes.clone());
        for child in tree.children() {
            let inbox = if partial == sum { spare(0) } else { sum };
            schedule.receive(child.rank, inbox);
            schedule.reduce(op, partial, inbox, sum);
            partial = sum;
        }
        if let Some(parent) = parent {
            schedule.send(parent, sum);
            schedule.wait();
        }
    }
    Ok(())
}
