//! Reduction operations.

mod kernel;
#[cfg(target_arch = "x86_64")]
mod long_double;

use std::ffi::c_int;

use crate::abi::{Abi, Buffer, Builtin, DatatypeHandle, OpHandle};
use crate::error::{Error, Result, error};
use crate::span::Span;
use crate::{datatype, library};
use kernel::Kernel;

macro_rules! ops {
    ($($op:ident $name:literal,)+) => {
        /// A predefined operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $(#[doc = concat!("`MPI_", $name, "`")] $op,)+
        }

        impl Op {
            /// Every one, in the order of their discriminants.
            pub(crate) const ALL: &[Op] = &[$(Op::$op),+];

            /// Its name in C.
            pub fn name(self) -> &'static str {
                match self {
                    $(Op::$op => concat!("MPI_", $name),)+
                }
            }
        }
    };
}

ops! {
    Max "MAX",
    Min "MIN",
    Sum "SUM",
    Prod "PROD",
    Land "LAND",
    Band "BAND",
    Lor "LOR",
    Bor "BOR",
    Lxor "LXOR",
    Bxor "BXOR",
    Minloc "MINLOC",
    Maxloc "MAXLOC",
    Replace "REPLACE",
    NoOp "NO_OP",
}

/// An operation on one type of element. All are commutative.
#[derive(Clone, Copy)]
pub(crate) struct Reduction {
    pub kernel: Kernel,
    /// The bytes of one element, a power of two.
    pub element: usize,
}

impl Reduction {
    #[inline(always)]
    pub fn of(op: Op, element: Builtin) -> Result<Reduction> {
        match kernel::find(op, element.scalar()) {
            Some(kernel) => Ok(Reduction {
                kernel,
                element: element.extent(),
            }),
            None => Err(undefined(op, element)),
        }
    }

    /// Checks the arguments that every reduction has, and gives the bytes of each buffer too.
    #[inline(always)]
    pub fn check<A: Abi>(
        count: c_int,
        datatype: DatatypeHandle<A>,
        op: OpHandle<A>,
    ) -> Result<(Reduction, usize)> {
        let count = datatype::count("count", count)?;
        let layout = datatype::committed("datatype", datatype)?;
        let op = A::op(op.0).ok_or_else(|| op.invalid("op"))?;
        let reduction = Reduction::of(op, layout.element().unwrap_or(Builtin::Packed))?;
        layout.reach("count", count)?;
        Ok((reduction, count * layout.extent() as usize))
    }

    /// `out = a op b`, element by element. `out` may be `a` or `b`.
    #[inline]
    pub fn apply(self, a: Span, b: Span, out: Span) {
        assert!(a.len() == out.len() && b.len() == out.len());
        let count = out.len() >> self.element.trailing_zeros();
        // SAFETY: each span holds `count` elements.
        unsafe { (self.kernel)(a.start(), b.start(), out.start(), count) }
    }
}

#[cold]
#[inline(never)]
fn undefined(op: Op, element: Builtin) -> Error {
    let (op, element) = (op.name(), element.name());
    error!(
        Op,
        "op is {op}, which cannot reduce a datatype of {element}"
    )
}

pub fn reduce_local<A: Abi>(
    input: Buffer,
    output: Buffer,
    count: c_int,
    datatype: DatatypeHandle<A>,
    op: OpHandle<A>,
) -> Result {
    library::device()?;
    let (reduction, len) = Reduction::check(count, datatype, op)?;
    let input = datatype::span::<A>("inbuf", input, len)?;
    let output = datatype::span::<A>("inoutbuf", output, len)?;
    reduction.apply(input, output, output);
    Ok(())
}
