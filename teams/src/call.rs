//! One collective on bytes: the checks of its arguments, and the algorithm that it runs.

use ringway::{ElementType, Error};
use ringway_collectives::algorithms::{
    allgather, allreduce, alltoall, barrier, broadcast, gather, reduce, scatter,
};
use ringway_collectives::{self as collectives, FastPath, Kernel, Kind, Reduction};
use ringway_collectives::{Schedule, Signature};
use ringway_datatypes::{Scalar, Span};

/// How a reduction combines the ranks' values, position by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// Integers wrap around.
    Sum,
    /// Integers wrap around.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Bit by bit, on integers.
    And,
    /// Bit by bit, on integers.
    Or,
    /// Bit by bit, on integers.
    Xor,
}

#[inline(always)]
fn kernel_of(op: Op, element: ElementType) -> Option<Kernel> {
    let op = match op {
        Op::Sum => collectives::Op::Sum,
        Op::Product => collectives::Op::Product,
        Op::Min => collectives::Op::Min,
        Op::Max => collectives::Op::Max,
        Op::And => collectives::Op::BitAnd,
        Op::Or => collectives::Op::BitOr,
        Op::Xor => collectives::Op::BitXor,
    };
    let scalar = match element {
        ElementType::I8 => Scalar::I8,
        ElementType::U8 => Scalar::U8,
        ElementType::I16 => Scalar::I16,
        ElementType::U16 => Scalar::U16,
        ElementType::I32 => Scalar::I32,
        ElementType::U32 => Scalar::U32,
        ElementType::I64 => Scalar::I64,
        ElementType::U64 => Scalar::U64,
        ElementType::F32 => Scalar::F32,
        ElementType::F64 => Scalar::F64,
        _ => return None,
    };
    Kernel::new(op, scalar)
}

/// A collective's arguments. The input is only read, unless the output is the same bytes.
#[derive(Clone, Copy)]
pub struct Call {
    kind: Kind,
    input: Span,
    output: Span,
    /// The bytes that one rank has for another.
    block: usize,
    root: usize,
    /// `None` if the reduction's operation is not defined on its type.
    kernel: Option<Kernel>,
}

impl Call {
    /// A barrier, or a call that moves blocks of `block` bytes. A broadcast has only an output.
    #[inline(always)]
    pub fn moving(kind: Kind, (input, output): (Span, Span), block: usize, root: usize) -> Call {
        Call {
            kind,
            input,
            output,
            block,
            root,
            kernel: Some(Kernel::LEFT),
        }
    }

    /// A reduce or an allreduce, whose output is as long as its input wherever it is written.
    #[inline(always)]
    pub fn reducing(
        kind: Kind,
        (input, output): (Span, Span),
        (op, element): (Op, ElementType),
        root: usize,
    ) -> Call {
        Call {
            kernel: kernel_of(op, element),
            ..Call::moving(kind, (input, output), input.len(), root)
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.input.len().max(self.output.len())
    }

    #[inline(always)]
    pub(crate) fn signature(&self) -> Signature {
        Signature::new(self.kind, self.root, self.block)
    }

    /// Checks the arguments, and takes from the other ranks the buffer that only a root uses.
    #[inline(always)]
    pub(crate) fn checked(mut self, rank: usize, size: usize) -> Result<Call, Error> {
        if self.root >= size {
            return Err(no_such_rank(self.root, size));
        } else if self.kernel.is_none() {
            return Err(not_defined());
        }
        let holds_all = |it: Span| match self.block.checked_mul(size) == Some(it.len()) {
            true => Ok(()),
            false => Err(wrong_length(it.len(), self.block, size)),
        };
        match self.kind {
            Kind::Reduce | Kind::Gather if rank != self.root => self.output = Span::EMPTY,
            Kind::Scatter if rank != self.root => self.input = Span::EMPTY,
            Kind::Gather | Kind::Allgather => holds_all(self.output)?,
            Kind::Scatter => holds_all(self.input)?,
            Kind::Alltoall => holds_all(self.input).and_then(|()| holds_all(self.output))?,
            _ => {}
        }
        Ok(self)
    }

    #[inline(always)]
    fn kernel(&self) -> Kernel {
        self.kernel.unwrap_or(Kernel::LEFT)
    }

    /// Makes a blocking call in the team's shared segment. After `None`, nothing has happened.
    #[inline(always)]
    pub(crate) fn try_fast_path(self, team: &collectives::Team) -> Option<collectives::Result> {
        let path: FastPath = team.fast_path(self.kind)?;
        let (input, output, root) = (self.input, self.output, self.root);
        match self.kind {
            Kind::Barrier => Some(path.barrier()),
            _ if self.block == 0 => None,
            Kind::Bcast => path.broadcast(output, root),
            Kind::Reduce => path.reduce(self.kernel(), (input, output), root),
            Kind::Allreduce => path.allreduce(self.kernel(), (input, output)),
            Kind::Allgather => path.allgather(input, output),
            Kind::Alltoall => path.alltoall([input, output], self.block),
            Kind::Gather => path.gather_exact(input, output, root),
            Kind::Scatter => path.scatter_exact(output, input, root),
            _ => None,
        }
    }

    /// Issues the call's steps.
    pub(crate) fn issue(&self, it: &mut Schedule) -> collectives::Result {
        let (input, output, root) = (self.input, self.output, self.root);
        let op = Reduction::Builtin(self.kernel());
        match self.kind {
            // A rank with no data takes part all the same, or one that has some would wait in vain.
            _ if self.block == 0 => barrier::run(it),
            Kind::Bcast => broadcast::run(it, &output.into(), root),
            Kind::Reduce => reduce::run(it, &op, (input, output), root),
            Kind::Allreduce => allreduce::run(it, &op, input, output),
            Kind::Gather => gather::exact(it, &input.into(), &output.into(), root),
            Kind::Allgather => allgather::run(it, &input.into(), &output.into()),
            Kind::Scatter => scatter::exact(it, &output.into(), &input.into(), root),
            Kind::Alltoall => alltoall::run(it, &input.into(), &output.into(), self.block),
            kind => unreachable!("a team has no {kind:?}"),
        }
    }
}

#[cold]
pub(crate) fn no_such_rank(rank: usize, size: usize) -> Error {
    let last = size - 1;
    Error::OutOfRange(format!(
        "the team has no rank {rank}; its ranks go from 0 to {last}"
    ))
}

#[cold]
fn not_defined() -> Error {
    Error::OutOfRange("and, or and xor take integers; reduce the bits as an integer type".into())
}

#[cold]
fn wrong_length(len: usize, block: usize, size: usize) -> Error {
    Error::OutOfRange(format!(
        "a buffer has {len} bytes, and must have a block of {block} for each of the {size} ranks"
    ))
}
