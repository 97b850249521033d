//! Layouts that are made of other layouts.
//!
//! Where MPICH's bounds differ from the standard's, these are MPICH's, which programs built for it
//! expect: only a struct of different datatypes is padded, and a resized member does not fix a
//! struct's bounds.

use std::collections::HashMap;

use super::builtin::Builtin;
use super::layout::Layout;
use super::plan::{Plan, fit, spread};
use super::signature::{Signature, Unit};
use crate::error::Result;

/// `len` items in a row, the first of them `at` bytes in.
#[derive(Clone, Copy)]
pub(super) struct Block<'a> {
    pub of: &'a Layout,
    pub len: usize,
    pub at: isize,
}

/// A lower and an upper bound.
type Bounds = (i128, i128);

impl Block<'_> {
    fn bounds(self) -> Bounds {
        let (low, high) = spread(self.len, self.of.extent);
        let lb = self.at as i128 + self.of.lb as i128;
        (lb + low, lb + self.of.extent as i128 + high)
    }

    fn is(self, marker: Builtin) -> bool {
        matches!(self.of.signature.unit, Unit::Basic(it) if it == marker)
    }

    fn is_marker(self) -> bool {
        self.is(Builtin::Lb) || self.is(Builtin::Ub)
    }
}

/// Only `MPI_LB` and `MPI_UB` themselves mark a bound: a type that is made of them does not.
fn unmarked(signature: Signature) -> Signature {
    match signature.unit {
        Unit::Basic(Builtin::Lb | Builtin::Ub) => Signature::of(0, Builtin::Byte),
        _ => signature,
    }
}

impl Layout {
    /// One whose bytes are those of `plan`, which is made of whole items of this one.
    pub(super) fn arranged(&self, plan: Plan, bounds: Bounds) -> Result<Layout> {
        let items = plan.size.checked_div(self.size()).unwrap_or(0);
        Layout::new(plan, self.signature.times(items), bounds, self.alignment)
    }

    fn new(plan: Plan, signature: Signature, (lb, ub): Bounds, alignment: usize) -> Result<Layout> {
        fit(ub)?;
        Ok(Layout {
            signature: unmarked(signature),
            lb: fit(lb)?,
            extent: fit(ub - lb)?,
            alignment: if plan.size == 0 { 1 } else { alignment },
            plan,
        })
    }

    /// The bytes in `count` extents.
    pub(super) fn extents(&self, count: i64) -> Result<isize> {
        fit(count as i128 * self.extent as i128)
    }

    pub(super) fn resized(&self, lb: isize, extent: isize) -> Result<Layout> {
        self.arranged(self.plan.clone(), (lb as i128, lb as i128 + extent as i128))
    }

    /// `count` blocks of `len` items, `stride` bytes apart.
    pub(super) fn vector(&self, count: usize, len: usize, stride: isize) -> Result<Layout> {
        if count == 0 || len == 0 || self.size() == 0 {
            return self.arranged(Plan::EMPTY, (0, 0));
        }
        let block = self.plan.repeated(len, self.extent)?;
        let (of, at) = (self, 0);
        let ((lb, ub), (low, high)) = (Block { of, len, at }.bounds(), spread(count, stride));
        self.arranged(block.repeated(count, stride)?, (lb + low, ub + high))
    }

    /// Blocks of it, each given by its length and its displacement in bytes.
    pub(super) fn indexed(&self, blocks: impl Iterator<Item = (usize, isize)>) -> Result<Layout> {
        let blocks = blocks.filter(|&(len, _)| len != 0 && self.size() != 0);
        let (plan, bounds) = join(blocks.map(|(len, at)| Block { of: self, len, at }))?;
        self.arranged(plan, bounds)
    }

    pub(super) fn structure(blocks: &[Block]) -> Result<Layout> {
        let mut types = blocks.iter().filter(|it| !it.is_marker()).map(|it| it.of);
        let is_mixed = (types.next()).is_some_and(|first| types.any(|it| !std::ptr::eq(it, first)));
        let blocks = || blocks.iter().copied().filter(|it| it.len != 0);
        let members = || blocks().filter(|it| !it.is_marker());
        let (plan, (lb, ub)) = join(members())?;
        let alignment = members().map(|it| it.of.alignment).max().unwrap_or(1);
        let padding = (lb - ub).rem_euclid(alignment as i128);
        let ub = if is_mixed { ub + padding } else { ub };
        let marks = |marker| {
            let marks = blocks().filter(move |it| it.is(marker));
            marks.map(|it| it.at as i128)
        };
        let lb = marks(Builtin::Lb).min().unwrap_or(lb);
        let ub = marks(Builtin::Ub).max().unwrap_or(ub);
        let fields = Vec::from_iter(members().map(|it| it.of.signature.times(it.len)));
        Layout::new(plan, Signature::list(&fields)?, (lb, ub), alignment)
    }
}

/// The plan and the bounds of blocks, none of which has length 0.
fn join<'a>(blocks: impl Iterator<Item = Block<'a>>) -> Result<(Plan, Bounds)> {
    let (mut parts, mut bounds) = (Vec::new(), None);
    // Blocks that are alike share one loop, which also shows the list that they are alike.
    let mut loops: HashMap<(*const Layout, usize), Plan> = HashMap::new();
    for block in blocks {
        let Block { of, len, at } = block;
        let is_loop = len > 1 && !of.is_contiguous(len);
        let plan = match is_loop.then(|| loops.get(&(of as _, len))) {
            Some(Some(known)) => known.clone(),
            _ => of.plan.repeated(len, of.extent)?,
        };
        parts.push(plan.moved(at)?);
        if is_loop {
            loops.insert((of, len), plan);
        }
        let (lb, ub) = block.bounds();
        let (lowest, highest) = bounds.unwrap_or((lb, ub));
        bounds = Some((lb.min(lowest), ub.max(highest)));
    }
    Ok((Plan::list(parts)?, bounds.unwrap_or((0, 0))))
}
