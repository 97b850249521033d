//! Atomic operations: which there are, and what each does to the target's memory.
//!
//! An aligned element of up to 8 bytes changes by one compare-and-swap of the processor, so domains
//! and processes that share the memory lose no update. Any other changes under the process's lock.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::sync::{Mutex, PoisonError};

use ringway_collectives::{Kernel, Op};
use ringway_datatypes::{Scalar, Span, StackBuffer};

use crate::sys::*;

/// The most bytes of the target's that one operation covers.
pub const LONGEST_ATOMIC: usize = 16 << 10;
/// How many bytes have their new values computed together.
const BLOCK: usize = 256;

/// Each family of calls has its own operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Base,
    Fetch,
    Compare,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Integer,
    Real,
    Complex,
}

struct LongDouble([u8; 16]);

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Kernel::compare_long_doubles([self.0, other.0])
    }
}

impl PartialEq for LongDouble {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Equal)
    }
}

/// Compares the elements at two addresses, which need no alignment.
type Order = unsafe fn(*const u8, *const u8) -> Option<Ordering>;

struct Datatype {
    size: usize,
    class: Class,
    /// Whose kernels serve it. Minima and maxima use none, so the sign does not matter.
    scalar: Scalar,
    order: Order,
}

impl Datatype {
    const fn of<T: PartialOrd>(class: Class, scalar: Scalar) -> Datatype {
        /// # Safety
        /// Each address is readable for a `T`, of which any bytes are one.
        unsafe fn order<T: PartialOrd>(a: *const u8, b: *const u8) -> Option<Ordering> {
            // SAFETY: the caller guarantees both elements.
            let [a, b] = [a, b].map(|it| unsafe { it.cast::<T>().read_unaligned() });
            a.partial_cmp(&b)
        }
        Datatype {
            size: size_of::<T>(),
            class,
            scalar,
            order: order::<T>,
        }
    }
}

/// In the order of `enum fi_datatype`. Of a complex type's order, only equality is used.
static DATATYPES: [Datatype; FI_UINT128 as usize + 1] = [
    Datatype::of::<i8>(Class::Integer, Scalar::I8),
    Datatype::of::<u8>(Class::Integer, Scalar::I8),
    Datatype::of::<i16>(Class::Integer, Scalar::I16),
    Datatype::of::<u16>(Class::Integer, Scalar::I16),
    Datatype::of::<i32>(Class::Integer, Scalar::I32),
    Datatype::of::<u32>(Class::Integer, Scalar::I32),
    Datatype::of::<i64>(Class::Integer, Scalar::I64),
    Datatype::of::<u64>(Class::Integer, Scalar::I64),
    Datatype::of::<f32>(Class::Real, Scalar::F32),
    Datatype::of::<f64>(Class::Real, Scalar::F64),
    Datatype::of::<[f32; 2]>(Class::Complex, Scalar::ComplexF32),
    Datatype::of::<[f64; 2]>(Class::Complex, Scalar::ComplexF64),
    Datatype::of::<LongDouble>(Class::Real, Scalar::LongDouble),
    Datatype::of::<[LongDouble; 2]>(Class::Complex, Scalar::ComplexLongDouble),
    Datatype::of::<i128>(Class::Integer, Scalar::I128),
    Datatype::of::<u128>(Class::Integer, Scalar::I128),
];

/// An operation on a type, which the provider has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    pub family: Family,
    pub datatype: u8,
    pub op: u8,
}

/// The bytes of one operation, or of some of its elements. Those that it does not use are empty.
#[derive(Clone, Copy)]
pub struct Operands {
    pub target: Span,
    pub operand: Span,
    pub compare: Span,
    /// Gets what the target held.
    pub result: Span,
}

impl Operands {
    #[inline(always)]
    pub fn part(self, at: usize, len: usize) -> Operands {
        let part = |it: Span| match it.len() {
            0 => it,
            _ => it.part(at..at + len),
        };
        Operands {
            target: part(self.target),
            operand: part(self.operand),
            compare: part(self.compare),
            result: part(self.result),
        }
    }
}

impl Atomic {
    #[inline(always)]
    pub fn new(family: Family, datatype: c_int, op: c_int) -> Option<Atomic> {
        let class = DATATYPES.get(datatype as usize)?.class;
        let is_in_family = match op {
            FI_ATOMIC_READ => family == Family::Fetch,
            FI_MIN..=FI_ATOMIC_WRITE => family != Family::Compare,
            FI_CSWAP..=FI_MSWAP => family == Family::Compare,
            _ => false,
        };
        let suits_type = match op {
            FI_BOR | FI_BAND | FI_BXOR | FI_MSWAP => class == Class::Integer,
            FI_MIN | FI_MAX | FI_CSWAP_LE..=FI_CSWAP_GT => class != Class::Complex,
            _ => true,
        };
        (is_in_family && suits_type).then_some(Atomic {
            family,
            datatype: datatype as u8,
            op: op as u8,
        })
    }

    #[inline(always)]
    fn datatype(self) -> &'static Datatype {
        &DATATYPES[usize::from(self.datatype)]
    }

    /// The bytes of one element, which are a power of two.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.datatype().size
    }

    #[inline(always)]
    pub fn is_read(self) -> bool {
        c_int::from(self.op) == FI_ATOMIC_READ
    }

    /// Applies the operation to each element of the target.
    #[inline]
    pub fn apply(self, all: Operands) {
        static LOCK: Mutex<()> = Mutex::new(());
        let (size, len, mut at) = (self.size(), all.target.len(), 0);
        let is_aligned = all.target.start().addr() & (size - 1) == 0;
        while at < len {
            let block = all.part(at, BLOCK.min(len - at));
            match size {
                8 if is_aligned => self.swap_each::<AtomicU64>(block),
                4 if is_aligned => self.swap_each::<AtomicU32>(block),
                2 if is_aligned => self.swap_each::<AtomicU16>(block),
                1 => self.swap_each::<AtomicU8>(block),
                _ => {
                    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
                    self.replace(block);
                }
            }
            at += BLOCK;
        }
    }

    fn replace(self, block: Operands) {
        if block.result.len() != 0 {
            block.result.copy_from(block.target);
        }
        self.compute(block, block.target);
    }

    /// Each element of the block's target is an aligned `W`.
    #[inline]
    fn swap_each<W: Word>(self, block: Operands) {
        let (size, len) = (size_of::<W>(), block.target.len());
        let mut buffer = StackBuffer::<{ 2 * BLOCK }>::uninit();
        // SAFETY: the span is last used in this function, while `buffer` is in scope.
        let buffer = unsafe { buffer.span() };
        let [old, new] = [0, BLOCK].map(|at| buffer.part(at..at + len));
        let guess = Operands {
            target: old,
            ..block
        };
        let word = |span: Span, at| span.start().wrapping_add(at).cast::<W::Value>();
        // SAFETY: each word is aligned and within its span. Those of `old` and `new` are written
        // before they are read.
        unsafe {
            for at in (0..len / size).map(|nth| nth * size) {
                *word(old, at) = W::load(word(block.target, at));
            }
            self.compute(guess, new);
            for at in (0..len / size).map(|nth| nth * size) {
                while *word(old, at) != *word(new, at)
                    && let Err(found) =
                        W::swap(word(block.target, at), *word(old, at), *word(new, at))
                {
                    *word(old, at) = found;
                    self.compute(guess.part(at, size), new.part(at..at + size));
                }
            }
        }
        if block.result.len() != 0 {
            block.result.copy_from(old);
        }
    }

    /// Computes what the target becomes. `new` may be the target.
    fn compute(self, it: Operands, new: Span) {
        let (datatype, op) = (self.datatype(), c_int::from(self.op));
        let reduction = match op {
            FI_SUM => Op::Sum,
            FI_PROD => Op::Product,
            FI_LOR => Op::LogicalOr,
            FI_LAND => Op::LogicalAnd,
            FI_LXOR => Op::LogicalXor,
            FI_BOR => Op::BitOr,
            FI_BAND => Op::BitAnd,
            FI_BXOR => Op::BitXor,
            FI_ATOMIC_READ => return new.copy_from(it.target),
            FI_ATOMIC_WRITE => return new.copy_from(it.operand),
            FI_MSWAP => return swap_masked(it, new),
            _ => return datatype.swap_if(op, it, new),
        };
        match Kernel::new(reduction, datatype.scalar) {
            Some(kernel) => kernel.apply(it.target, it.operand, new),
            None => datatype.reduce_complex_truths(reduction, it, new),
        }
    }
}

impl Datatype {
    /// A minimum or a maximum is a swap too, so a NaN is neither taken nor replaced.
    fn swap_if(&self, op: c_int, all: Operands, new: Span) {
        for at in (0..new.len()).step_by(self.size) {
            let it = all.part(at, self.size);
            let left = if op < FI_CSWAP {
                it.operand
            } else {
                it.compare
            };
            assert!(left.len() == self.size && it.target.len() == self.size);
            // SAFETY: each span is one element.
            let order = unsafe { (self.order)(left.start(), it.target.start()) };
            let swaps = match op {
                FI_CSWAP => order == Some(Equal),
                FI_CSWAP_NE => order != Some(Equal),
                FI_CSWAP_LE => matches!(order, Some(Less | Equal)),
                FI_CSWAP_GE => matches!(order, Some(Greater | Equal)),
                FI_CSWAP_LT | FI_MIN => order == Some(Less),
                _ => order == Some(Greater),
            };
            let value = if swaps { it.operand } else { it.target };
            new.part(at..at + self.size).copy_from(value);
        }
    }

    /// A logical operation on complex numbers, which are true if either part is. The result is real.
    #[cold]
    fn reduce_complex_truths(&self, op: Op, all: Operands, new: Span) {
        let real = match self.scalar {
            Scalar::ComplexF32 => Scalar::F32,
            Scalar::ComplexF64 => Scalar::F64,
            _ => Scalar::LongDouble,
        };
        let [or, op] = [Op::LogicalOr, op].map(|it| Kernel::new(it, real).expect("reals have it"));
        let (half, mut bytes) = (self.size / 2, [0; 3 * size_of::<LongDouble>()]);
        // SAFETY: the array outlives the span, and is not otherwise used.
        let bytes = unsafe { Span::new(bytes.as_mut_ptr(), 3 * half) };
        let [left, right, zero] = [0, 1, 2].map(|nth| bytes.block(half, nth));
        for at in (0..new.len()).step_by(self.size) {
            let (it, new) = (all.part(at, self.size), new.part(at..at + self.size));
            for (number, truth) in [(it.target, left), (it.operand, right)] {
                or.apply(number.block(half, 0), number.block(half, 1), truth);
            }
            op.apply(left, right, new.block(half, 0));
            new.block(half, 1).copy_from(zero);
        }
    }
}

fn swap_masked(it: Operands, new: Span) {
    let sources = [it.target, it.operand, it.compare];
    assert!(sources.iter().all(|it| it.len() == new.len()));
    for at in 0..new.len() {
        // SAFETY: the offset is within each span.
        unsafe {
            let [old, operand, mask] = sources.map(|it| *it.start().add(at));
            *new.start().add(at) = operand & mask | old & !mask;
        }
    }
}

/// An integer that the processor updates atomically. SeqCst: programs build locks from atomics,
/// and publish with them.
trait Word {
    type Value: Copy + PartialEq;

    /// # Safety
    /// The address is valid and aligned.
    unsafe fn load(at: *mut Self::Value) -> Self::Value;

    /// Fails with what it found, unless that is `old`.
    ///
    /// # Safety
    /// The address is valid and aligned.
    unsafe fn swap(
        at: *mut Self::Value,
        old: Self::Value,
        new: Self::Value,
    ) -> Result<Self::Value, Self::Value>;
}

macro_rules! words {
    ($($word:ident $value:ty),*) => {$(
        impl Word for $word {
            type Value = $value;

            #[inline(always)]
            unsafe fn load(at: *mut $value) -> $value {
                // SAFETY: the caller guarantees the address.
                unsafe { $word::from_ptr(at) }.load(SeqCst)
            }

            #[inline(always)]
            unsafe fn swap(at: *mut $value, old: $value, new: $value) -> Result<$value, $value> {
                // SAFETY: the caller guarantees the address.
                unsafe { $word::from_ptr(at) }.compare_exchange(old, new, SeqCst, SeqCst)
            }
        }
    )*};
}
words!(AtomicU8 u8, AtomicU16 u16, AtomicU32 u32, AtomicU64 u64);
