//! The reduction kernels: one loop for each operation and type, at the CPU's vector width.

use std::mem::MaybeUninit;
use std::ops::{Add, Mul, Sub};
use std::sync::atomic::{Ordering, compiler_fence};

use ringway_cpu as cpu;
use ringway_datatypes::Scalar;

use super::soft_float::{Half, Quad};
use super::{Kernel, Op};

pub(super) type LongDouble = cpu::long_double!(Quad);

/// `out[i] = a[i] op b[i]` for `count` packed elements, which need no alignment.
/// `out` may be `a` or `b`.
pub(super) type Sweep = unsafe fn(a: *const u8, b: *const u8, out: *mut u8, count: usize);

/// Two vectors of the widest kind.
#[repr(align(64))]
struct Block {
    _bytes: [u8; 128],
}

/// Each block is computed aside and then stored. A plain loop would fail the compiler's run-time
/// overlap test when `out` is an input, and fall back to one element at a time.
///
/// # Safety
/// Each pointer must be valid for `count` elements.
#[inline(always)]
unsafe fn sweep<T>(a: *const T, b: *const T, out: *mut T, count: usize, op: impl Fn(T, T) -> T) {
    let lanes = size_of::<Block>() / size_of::<T>();
    let whole = count - count % lanes;
    // SAFETY: every index is below `count`, and a block holds `lanes` aligned elements.
    unsafe {
        let result = |at| op(a.add(at).read_unaligned(), b.add(at).read_unaligned());
        let mut at = 0;
        while at < whole {
            let mut block = MaybeUninit::<Block>::uninit();
            let block = block.as_mut_ptr();
            for lane in 0..lanes {
                block.cast::<T>().add(lane).write(result(at + lane));
            }
            let to = out.add(at).cast::<u8>();
            to.copy_from_nonoverlapping(block.cast(), lanes * size_of::<T>());
            at += lanes;
            // SeqCst orders nothing that matters. It stops the compiler from vectorising across
            // blocks, which it does with gathers, at a fifth of the speed.
            compiler_fence(Ordering::SeqCst);
        }
        for at in whole..count {
            out.add(at).write_unaligned(result(at));
        }
    }
}

macro_rules! sweep_with {
    ($name:ident $bits:tt) => {
        cpu::with_vectors! {
            $bits
            /// # Safety
            /// Each pointer must be valid for `n` elements, and the CPU must have this width.
            unsafe fn $name<T>(
                a: *const T,
                b: *const T,
                out: *mut T,
                n: usize,
                op: impl Fn(T, T) -> T,
            ) {
                // SAFETY: the caller guarantees that each pointer is valid for `n` elements.
                unsafe { sweep(a, b, out, n, op) }
            }
        }
    };
}
sweep_with!(sweep_256 256);
sweep_with!(sweep_512 512);

/// # Safety
/// Each pointer must be valid for `count` elements.
#[inline(always)]
unsafe fn widest<T>(a: *const T, b: *const T, out: *mut T, count: usize, op: impl Fn(T, T) -> T) {
    // SAFETY: the caller guarantees that each pointer is valid for `count` elements, and each width
    // is used only if the CPU has it.
    unsafe {
        if count >= size_of::<Block>() / size_of::<T>() {
            if cpu::has_512_bits() {
                return sweep_512(a, b, out, count, op);
            }
            if cpu::has_256_bits() {
                return sweep_256(a, b, out, count, op);
            }
        }
        sweep(a, b, out, count, op)
    }
}

/// The kernel that applies a closure to elements of a type.
macro_rules! kernel {
    ($type:ty, $op:expr) => {{
        /// # Safety
        /// Each pointer must be valid for `count` elements.
        unsafe fn kernel(a: *const u8, b: *const u8, out: *mut u8, count: usize) {
            // SAFETY: the caller guarantees that each pointer is valid for `count` elements.
            unsafe { widest::<$type>(a.cast(), b.cast(), out.cast(), count, $op) }
        }
        Some(Kernel {
            sweep: kernel,
            element: size_of::<$type>(),
        })
    }};
}

/// Always false for an integer type.
#[inline(always)]
fn is_nan<T: PartialOrd>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

/// `a` if it `beats` `b`, and a NaN if either is one: a comparison with a NaN is false.
///
/// This form vectorises to a masked minimum or maximum. Joining the two tests with `||` gives two
/// comparisons and a blend, which takes 1.6 times as long in the first-level cache of AMD's Zen 5.
#[inline(always)]
fn extreme<T: Copy + PartialOrd>(a: T, b: T, beats: impl Fn(&T, &T) -> bool) -> T {
    let b = if is_nan(a) { a } else { b };
    if beats(&a, &b) { a } else { b }
}

macro_rules! ordered {
    ($op:ident, $type:ty, $otherwise:expr) => {
        match $op {
            Op::Max => kernel!($type, |a, b| extreme(a, b, PartialOrd::gt)),
            Op::Min => kernel!($type, |a, b| extreme(a, b, PartialOrd::lt)),
            _ => $otherwise,
        }
    };
}

macro_rules! arithmetic {
    ($op:ident, $type:ty) => {
        match $op {
            Op::Sum => kernel!($type, |a, b| a + b),
            Op::Product => kernel!($type, |a, b| a * b),
            _ => None,
        }
    };
}

/// Reals take the logical operations too, with zero as false.
macro_rules! real {
    ($op:ident, $type:ty) => {{
        #[inline(always)]
        fn truth(value: $type) -> bool {
            value != <$type>::from(false)
        }
        match $op {
            Op::LogicalAnd => kernel!($type, |a, b| (truth(a) & truth(b)).into()),
            Op::LogicalOr => kernel!($type, |a, b| (truth(a) | truth(b)).into()),
            Op::LogicalXor => kernel!($type, |a, b| (truth(a) ^ truth(b)).into()),
            _ => ordered!($op, $type, arithmetic!($op, $type)),
        }
    }};
}

macro_rules! located {
    ($op:ident, $type:ty, $index:ty) => {
        match $op {
            Op::MaxLocation => kernel!(Pair<$type, $index>, |a, b| a.or(b, PartialOrd::gt)),
            Op::MinLocation => kernel!(Pair<$type, $index>, |a, b| a.or(b, PartialOrd::lt)),
            _ => None,
        }
    };
}

/// Defines a function that finds the kernels of an unsigned type, which also serve the signed type
/// for every operation but `Min` and `Max`.
macro_rules! integer {
    ($($name:ident $type:ty),+) => {$(
        #[inline]
        fn $name(op: Op) -> Option<Kernel> {
            match op {
                Op::Sum => kernel!($type, <$type>::wrapping_add),
                Op::Product => kernel!($type, <$type>::wrapping_mul),
                Op::LogicalAnd => kernel!($type, |a, b| <$type>::from((a != 0) & (b != 0))),
                Op::LogicalOr => kernel!($type, |a, b| <$type>::from((a != 0) | (b != 0))),
                Op::LogicalXor => kernel!($type, |a, b| <$type>::from((a != 0) ^ (b != 0))),
                Op::BitAnd => kernel!($type, |a, b| a & b),
                Op::BitOr => kernel!($type, |a, b| a | b),
                Op::BitXor => kernel!($type, |a, b| a ^ b),
                _ => None,
            }
        }
    )+};
}
integer!(int8 u8, int16 u16, int32 u32, int64 u64, int128 u128);

/// The kernel of `op` on `scalar`, if there is one.
pub(super) fn find(op: Op, scalar: Scalar) -> Option<Kernel> {
    let logical = matches!(op, Op::LogicalAnd | Op::LogicalOr | Op::LogicalXor);
    match scalar {
        Scalar::I8 => ordered!(op, i8, int8(op)),
        Scalar::I16 => ordered!(op, i16, int16(op)),
        Scalar::I32 => ordered!(op, i32, int32(op)),
        Scalar::I64 => ordered!(op, i64, int64(op)),
        Scalar::I128 => ordered!(op, i128, int128(op)),
        Scalar::U8 => ordered!(op, u8, int8(op)),
        Scalar::U16 => ordered!(op, u16, int16(op)),
        Scalar::U32 => ordered!(op, u32, int32(op)),
        Scalar::U64 => ordered!(op, u64, int64(op)),
        Scalar::F32 => real!(op, f32),
        Scalar::F64 => real!(op, f64),
        Scalar::ComplexF32 => arithmetic!(op, Complex<f32>),
        Scalar::ComplexF64 => arithmetic!(op, Complex<f64>),
        Scalar::Logical8 if logical => int8(op),
        Scalar::Logical16 if logical => int16(op),
        Scalar::Logical32 if logical => int32(op),
        Scalar::Logical64 if logical => int64(op),
        Scalar::Logical128 if logical => int128(op),
        Scalar::Byte if matches!(op, Op::BitAnd | Op::BitOr | Op::BitXor) => int8(op),
        Scalar::PairI16 => located!(op, i16, i32),
        Scalar::PairI32 => located!(op, i32, i32),
        Scalar::PairI64 => located!(op, i64, i32),
        Scalar::PairF32 => located!(op, f32, i32),
        Scalar::PairF64 => located!(op, f64, i32),
        Scalar::TwoF32 => located!(op, f32, f32),
        Scalar::TwoF64 => located!(op, f64, f64),
        Scalar::F16 => real!(op, Half),
        Scalar::F128 => real!(op, Quad),
        Scalar::ComplexF16 => arithmetic!(op, Complex<Half>),
        Scalar::ComplexF128 => arithmetic!(op, Complex<Quad>),
        Scalar::LongDouble => real!(op, LongDouble),
        Scalar::ComplexLongDouble => arithmetic!(op, Complex<LongDouble>),
        Scalar::PairLongDouble => located!(op, LongDouble, i32),
        _ => None,
    }
}

pub(super) const LEFT: Kernel = kernel!(u8, |a, _| a).unwrap();
pub(super) const RIGHT: Kernel = kernel!(u8, |_, b| b).unwrap();

#[derive(Clone, Copy)]
#[repr(C)]
struct Complex<T> {
    re: T,
    im: T,
}

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Complex {
            re: self.re + other.re,
            im: self.im + other.im,
        }
    }
}

impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Mul for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Complex {
            re: self.re * other.re - self.im * other.im,
            im: self.re * other.im + self.im * other.re,
        }
    }
}

/// A value and an index, packed with no padding.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Pair<T, I> {
    value: T,
    index: I,
}

impl<T: Copy + PartialOrd, I: Copy + PartialOrd> Pair<T, I> {
    /// `other` if its value `beats` this pair's, or is as good and has the lower index.
    /// A NaN beats every number, and is as good as another NaN.
    #[inline(always)]
    fn or(self, other: Self, beats: impl Fn(&T, &T) -> bool) -> Self {
        let (values, indices) = ([other.value, self.value], [other.index, self.index]);
        let is_lower = indices[0] < indices[1];
        let takes_other = match is_nan(values[0]) {
            true => is_lower || !is_nan(values[1]),
            false => beats(&values[0], &values[1]) || (values[0] == values[1] && is_lower),
        };
        if takes_other { other } else { self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type SweepU16 = unsafe fn(*const u16, *const u16, *mut u16, usize, fn(u16, u16) -> u16);

    #[test]
    fn every_vector_width_gives_the_same_result_whichever_input_is_overwritten() {
        let mut sweeps: Vec<SweepU16> = vec![sweep, widest];
        if cpu::has_256_bits() {
            sweeps.push(sweep_256);
        }
        for (sweep, count) in sweeps.iter().flat_map(|it| (0..200).map(move |n| (it, n))) {
            for target in 0..3 {
                let mut rows =
                    [3_u16, 5, 7].map(|step| Vec::from_iter((0..=200).map(|i| i * step)));
                let mut expected = rows.clone();
                for at in 0..count {
                    expected[target][at] = rows[0][at].wrapping_sub(rows[1][at]);
                }
                let rows_at = rows.each_mut().map(Vec::as_mut_ptr);
                let (a, b, out) = (rows_at[0], rows_at[1], rows_at[target]);
                // SAFETY: each row is longer than `count`, and the CPU has each width in the list.
                unsafe { sweep(a, b, out, count, u16::wrapping_sub) };
                assert_eq!(rows, expected, "{count} elements into row {target}");
            }
        }
    }
}
