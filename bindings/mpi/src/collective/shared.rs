//! Collectives that work directly in shared memory. One that declines a call, by returning
//! `None` on every rank, leaves it to a schedule.

use crate::communicator::Communicator;
use crate::error::Result;
use crate::op::Reduction;
use crate::span::Span;

/// What one communicator keeps for them.
#[derive(Default)]
pub(crate) struct Shared {}

impl Shared {
    #[inline]
    pub fn barrier(&self, _comm: &Communicator) -> Option<Result> {
        None
    }

    #[inline]
    pub fn allreduce(
        &self,
        _comm: &Communicator,
        _reduction: Reduction,
        _input: Span,
        _output: Span,
    ) -> Option<Result> {
        None
    }
}
