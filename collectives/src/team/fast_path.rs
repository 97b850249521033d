//! The fast path, for blocking calls on contiguous data that fits in the whole team's shared segment.
//!
//! Most of its calls make no schedule. [`Team::run`] does the same in the segment for the same call, so ranks may
//! differ in which path they take.

use ringway::diagnostics::{Counter, Diagnostics};
use ringway_datatypes::Span;

use super::{Form, Team};
use crate::algorithms::{
    allgather, allreduce, alltoall, barrier, broadcast, gather, reduce, scatter,
};
use crate::error::{Error, Result};
use crate::reduction::{Kernel, Reduction};
use crate::roster::Series;
use crate::schedule::{Runner, Schedule};
use crate::segment::Segment;
use crate::signature::{Kind, Signature};

/// A team whose ranks all share one segment. A method that returns `None` has done nothing, because
/// the data does not fit, and the caller must use [`Team::run`].
#[derive(Clone, Copy)]
pub struct FastPath<'a> {
    team: &'a Team,
    segment: &'a Segment,
}

impl Team {
    /// The fast path for a blocking call of this kind, if the team has one.
    #[inline(always)]
    pub fn fast_path(&self, kind: Kind) -> Option<FastPath<'_>> {
        let is_allowed = self.fast_kinds.get() >> kind as u32 & 1 != 0;
        let segment = self.segment.get().filter(|_| is_allowed)?;
        Some(FastPath {
            team: self,
            segment,
        })
    }

    #[cold]
    fn abandon(&self, number: u64, signature: Signature, error: Box<Error>) -> Box<Error> {
        let tag = self.roster.tag(Series::Blocking, number);
        Runner::new(&self.roster, tag, signature).abandon(error).0
    }
}

// Each method inlines only its size test into the client, and calls one copy of the rest.
impl FastPath<'_> {
    #[inline(always)]
    fn call(
        self,
        (kind, root, len): (Kind, usize, usize),
        body: impl FnOnce() -> Result,
    ) -> Result {
        let is_empty = len == 0 && kind != Kind::Barrier;
        self.call_signed(Signature::new(kind, root, len), || match is_empty {
            true => Ok(()),
            false => body(),
        })
    }

    #[inline(always)]
    fn call_signed(self, signature: Signature, body: impl FnOnce() -> Result) -> Result {
        let FastPath { team, segment } = self;
        segment.device().page().add(Counter::Collectives, 1);
        let number = team.next_number(Form::Blocking);
        segment.enter(number, signature);
        let result = body().map_err(|error| team.abandon(number, signature, error));
        segment.leave_and_progress();
        result
    }

    /// As [`Team::run`], for a call of this kind whose blocks have lengths that only their senders know.
    /// Those need a schedule, since any block may come as a message.
    #[inline(always)]
    pub fn with_blocks(
        self,
        (kind, signature): (Kind, Signature),
        algorithm: impl Fn(&mut Schedule) -> Result,
    ) -> Option<Result> {
        let is_automatic = self.team.roster.domain.named(kind.into()).is_none();
        is_automatic.then(|| (self.team.run(Form::Blocking, signature, algorithm)).map(drop))
    }

    /// As [`barrier::run`].
    #[inline(always)]
    pub fn barrier(self) -> Result {
        self.call((Kind::Barrier, 0, 0), || barrier::in_segment(self.segment))
    }

    /// As [`broadcast::run`]. It also gives `None` if `root` is not a rank.
    #[inline(always)]
    pub fn broadcast(self, data: Span, root: usize) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, data: Span, root: usize) -> Result {
            path.call((Kind::Bcast, root, data.len()), || {
                broadcast::in_segment(path.segment, &data.into(), root)
            })
        }

        (root < self.segment.size() && broadcast::fits(data.len())).then(|| run(self, data, root))
    }

    /// As [`reduce::run`]. It also gives `None` if `root` is not a rank.
    #[inline(always)]
    pub fn reduce(self, kernel: Kernel, operands: (Span, Span), root: usize) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, kernel: Kernel, operands: (Span, Span), root: usize) -> Result {
            path.call((Kind::Reduce, root, operands.0.len()), || {
                reduce::short_in_segment(path.segment, &Reduction::Builtin(kernel), operands, root)
            })
        }

        let (levels, op) = (&self.segment.levels, Reduction::Builtin(kernel));
        let fits = root < levels.size() && reduce::is_short(&op, (levels, root), operands.0.len());
        fits.then(|| run(self, kernel, operands, root))
    }

    /// As [`allreduce::run`].
    #[inline(always)]
    pub fn allreduce(self, kernel: Kernel, (input, output): (Span, Span)) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, (kernel, input, output): (Kernel, Span, Span)) -> Result {
            path.call((Kind::Allreduce, 0, input.len()), || {
                allreduce::short_in_segment(
                    path.segment,
                    &Reduction::Builtin(kernel),
                    input,
                    output,
                )
            })
        }

        let fits = allreduce::is_short(
            &Reduction::Builtin(kernel),
            &self.segment.levels,
            input.len(),
        );
        fits.then(|| run(self, (kernel, input, output)))
    }

    /// As [`gather::exact`], but every rank must take this path, or none. It also gives `None` if `root`
    /// is not a rank.
    #[inline(always)]
    pub fn gather_exact(self, own: Span, all: Span, root: usize) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, own: Span, all: Span, root: usize) -> Result {
            path.call((Kind::Gather, root, own.len()), || {
                gather::short_in_segment(path.segment, own, all, root)
            })
        }

        let fits = root < self.segment.size() && gather::is_short(&self.segment.levels, own.len());
        fits.then(|| run(self, own, all, root))
    }

    /// As [`scatter::exact`], on the terms of [`FastPath::gather_exact`].
    #[inline(always)]
    pub fn scatter_exact(self, own: Span, all: Span, root: usize) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, own: Span, all: Span, root: usize) -> Result {
            path.call((Kind::Scatter, root, own.len()), || {
                scatter::short_in_segment(path.segment, own, all, root)
            })
        }

        let fits = root < self.segment.size() && gather::is_short(&self.segment.levels, own.len());
        fits.then(|| run(self, own, all, root))
    }

    /// As [`allgather::run`].
    #[inline(always)]
    pub fn allgather(self, own: Span, all: Span) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, own: Span, all: Span) -> Result {
            path.call((Kind::Allgather, 0, own.len()), || {
                allgather::in_segment(path.segment, &own.into(), &all.into())
            })
        }

        allgather::fits(&self.segment.levels, own.len()).then(|| run(self, own, all))
    }

    /// As [`allgather::varied`], where `all` gives each rank's block.
    #[inline(always)]
    pub fn allgather_varied(self, own: Span, all: impl Fn(usize) -> Span) -> Option<Result> {
        let (segment, lens) = (
            self.segment,
            (0..self.segment.size()).map(|it| all(it).len()),
        );
        let is_automatic = self
            .team
            .roster
            .domain
            .named(Kind::Allgather.into())
            .is_none();
        let fits = own.len() == all(segment.rank()).len()
            && allgather::fits_varied(&segment.levels, lens.clone());
        (is_automatic && fits).then(|| {
            self.call_signed(Signature::of_blocks(Kind::Allgatherv, lens), || {
                allgather::varied_in_segment(segment, own, &all)
            })
        })
    }

    /// As [`alltoall::run`].
    #[inline(always)]
    pub fn alltoall(self, buffers: [Span; 2], block: usize) -> Option<Result> {
        #[inline(never)]
        fn run(path: FastPath, [input, output]: [Span; 2], block: usize) -> Result {
            path.call((Kind::Alltoall, 0, block), || {
                alltoall::in_segment(path.segment, &input.into(), &output.into(), block)
            })
        }

        alltoall::fits(self.segment, block).then(|| run(self, buffers, block))
    }
}
