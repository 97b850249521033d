//! Reduction operations. They work on packed bytes, where a pair type has no padding.

mod kernels;
mod soft_float;

use std::cmp::Ordering;
use std::rc::Rc;

use ringway_datatypes::{Scalar, Span};

/// A built-in operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "most of the names say it all")]
pub enum Op {
    Max,
    Min,
    Sum,
    Product,
    LogicalAnd,
    LogicalOr,
    LogicalXor,
    BitAnd,
    BitOr,
    BitXor,
    /// On pairs of a value and an index: the least value, with the lowest index that has it.
    MinLocation,
    /// As `MinLocation`, with the greatest value.
    MaxLocation,
}

/// A built-in operation on one type of element.
#[derive(Clone, Copy)]
pub struct Kernel {
    sweep: kernels::Sweep,
    /// The packed bytes of one element.
    element: usize,
}

impl Kernel {
    /// Gives its left operand, of any type.
    pub const LEFT: Kernel = kernels::LEFT;
    /// Gives its right operand, of any type.
    pub const RIGHT: Kernel = kernels::RIGHT;

    /// None if `op` is not defined on `scalar`.
    #[inline(always)]
    pub fn new(op: Op, scalar: Scalar) -> Option<Kernel> {
        kernels::find(op, scalar)
    }

    /// The order of two `long double`s, for which Rust has no type.
    pub fn compare_long_doubles(pair: [[u8; 16]; 2]) -> Option<Ordering> {
        // SAFETY: any 16 bytes are a `long double`.
        let [a, b]: [kernels::LongDouble; 2] = unsafe { std::mem::transmute(pair) };
        a.partial_cmp(&b)
    }

    /// `out = a op b`, element by element. `out` may be `a` or `b`.
    #[inline]
    pub fn apply(self, a: Span, b: Span, out: Span) {
        assert!(a.len() == out.len() && b.len() == out.len());
        let count = match self.element.is_power_of_two() {
            true => out.len() >> self.element.trailing_zeros(),
            false => out.len() / self.element,
        };
        // SAFETY: a span is valid for its length, which is at least `count` elements.
        unsafe { (self.sweep)(a.start(), b.start(), out.start(), count) }
    }
}

/// An associative operation that the client supplies.
pub trait Operator {
    /// The packed bytes of one element, which is not 0. Operands are cut only between elements.
    fn element(&self) -> usize;

    /// If not, operands are combined in rank order.
    fn is_commutative(&self) -> bool;

    /// `out = a op b`, element by element. `out` may be `a` or `b`. It may call the device.
    fn apply(&self, a: Span, b: Span, out: Span);
}

/// The operation of a reducing collective.
#[derive(Clone)]
pub enum Reduction {
    /// One of this crate's.
    Builtin(Kernel),
    /// One of the client's.
    Custom(Rc<dyn Operator>),
}

impl Reduction {
    #[inline]
    pub(crate) fn element(&self) -> usize {
        match self {
            Reduction::Builtin(kernel) => kernel.element,
            Reduction::Custom(operator) => operator.element(),
        }
    }

    #[inline]
    pub(crate) fn is_commutative(&self) -> bool {
        match self {
            Reduction::Builtin(_) => true,
            Reduction::Custom(operator) => operator.is_commutative(),
        }
    }

    /// The kernel, if it can reduce a message as it arrives: inside the engine, and in pieces that
    /// start at any multiple of 64 bytes.
    #[inline]
    pub(crate) fn streaming_kernel(&self) -> Option<Kernel> {
        match self {
            Reduction::Builtin(kernel) if kernel.element.is_power_of_two() => Some(*kernel),
            _ => None,
        }
    }

    /// `out = a op b`, element by element. `out` may be `a` or `b`.
    #[inline]
    pub fn apply(&self, a: Span, b: Span, out: Span) {
        match self {
            Reduction::Builtin(kernel) => kernel.apply(a, b, out),
            Reduction::Custom(operator) => operator.apply(a, b, out),
        }
    }
}

/// Which operand of a reduction another rank's data is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    /// The side of `other`'s data that keeps the operands in rank order.
    #[inline(always)]
    pub fn of(other: usize, own: usize) -> Side {
        if other < own { Side::Left } else { Side::Right }
    }

    /// The left and the right operand.
    #[inline(always)]
    pub fn order(self, received: Span, own: Span) -> (Span, Span) {
        match self {
            Side::Left => (received, own),
            Side::Right => (own, received),
        }
    }
}
