//! Atomic operations on one element: what each computes, and how a processor carries it out.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use ringway_fabrics::BufMut;

use crate::{Element, ElementType};

/// What an atomic does to an element. Integers wrap round. The bitwise operations and the comparison
/// act on a float's bits, and `Min` and `Max` prefer a number to a NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum AtomicOp<T> {
    /// Leaves it as it is.
    Load,
    /// Replaces it.
    Swap(T),
    /// Replaces it if it is as expected.
    CompareSwap {
        /// The value to replace.
        expected: T,
        /// What replaces it.
        new: T,
    },
    /// Adds to it.
    Add(T),
    /// Multiplies it.
    Multiply(T),
    /// Keeps the lesser.
    Min(T),
    /// Keeps the greater.
    Max(T),
    /// Takes the bitwise and.
    And(T),
    /// Takes the bitwise or.
    Or(T),
    /// Takes the bitwise exclusive or.
    Xor(T),
}

impl<T: Copy + Default> AtomicOp<T> {
    /// The operation's number on the wire, and its operands.
    #[inline(always)]
    fn parts(self) -> (u8, [T; 2]) {
        let one = |number, operand| (number, [operand, T::default()]);
        match self {
            AtomicOp::Load => one(0, T::default()),
            AtomicOp::Swap(it) => one(1, it),
            AtomicOp::CompareSwap { expected, new } => (2, [new, expected]),
            AtomicOp::Add(it) => one(3, it),
            AtomicOp::Multiply(it) => one(4, it),
            AtomicOp::Min(it) => one(5, it),
            AtomicOp::Max(it) => one(6, it),
            AtomicOp::And(it) => one(7, it),
            AtomicOp::Or(it) => one(8, it),
            AtomicOp::Xor(it) => one(9, it),
        }
    }

    #[inline(always)]
    fn from_parts(number: u8, [it, expected]: [T; 2]) -> Option<AtomicOp<T>> {
        Some(match number {
            0 => AtomicOp::Load,
            1 => AtomicOp::Swap(it),
            2 => AtomicOp::CompareSwap { expected, new: it },
            3 => AtomicOp::Add(it),
            4 => AtomicOp::Multiply(it),
            5 => AtomicOp::Min(it),
            6 => AtomicOp::Max(it),
            7 => AtomicOp::And(it),
            8 => AtomicOp::Or(it),
            9 => AtomicOp::Xor(it),
            _ => return None,
        })
    }
}

/// An element's bytes as an unsigned integer.
#[inline(always)]
pub(super) fn bits_of(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[low_bytes(bytes.len())].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}

/// Stores an element that [`bits_of`] gave. An empty buffer takes nothing.
#[inline(always)]
pub(crate) fn store_bits(bits: u64, into: BufMut) {
    into.copy_tiny_from(bits.to_ne_bytes()[low_bytes(into.len())].into());
}

#[inline(always)]
fn low_bytes(size: usize) -> std::ops::Range<usize> {
    match cfg!(target_endian = "little") {
        true => 0..size,
        false => 8 - size..8,
    }
}

/// An [`AtomicOp`] of any type, whose operands are as [`bits_of`] gives them.
#[derive(Clone, Copy)]
pub(crate) struct Update {
    pub op: AtomicOp<u64>,
    pub element: ElementType,
}

impl Update {
    #[inline(always)]
    pub fn new<T: Element>(op: AtomicOp<T>) -> Update {
        let (number, operands) = op.parts();
        let operands = operands.map(|it| bits_of(bytemuck::bytes_of(&it)));
        Update {
            op: AtomicOp::from_parts(number, operands).expect("the number is an operation's"),
            element: T::TYPE,
        }
    }

    pub(super) fn encode(self) -> ([u8; 2], [u64; 2]) {
        let (number, operands) = self.op.parts();
        ([number, self.element as u8], operands)
    }

    pub(super) fn decode([number, element]: [u8; 2], operands: [u64; 2]) -> Option<Update> {
        Some(Update {
            op: AtomicOp::from_parts(number, operands)?,
            element: *ElementType::ALL.get(usize::from(element))?,
        })
    }

    #[inline(always)]
    pub fn is_integer_add(self) -> bool {
        matches!(self.op, AtomicOp::Add(_))
            && !matches!(self.element, ElementType::F32 | ElementType::F64)
    }

    /// What an element becomes.
    pub(super) fn result(self, old: u64) -> u64 {
        macro_rules! arithmetic {
            ($from:expr, $to:expr, $add:expr, $multiply:expr) => {
                match self.op {
                    AtomicOp::Load => old,
                    AtomicOp::CompareSwap { expected, .. } if expected != old => old,
                    AtomicOp::Swap(new) | AtomicOp::CompareSwap { new, .. } => new,
                    AtomicOp::And(it) => old & it,
                    AtomicOp::Or(it) => old | it,
                    AtomicOp::Xor(it) => old ^ it,
                    AtomicOp::Add(it) => $to($add($from(old), $from(it))),
                    AtomicOp::Multiply(it) => $to($multiply($from(old), $from(it))),
                    AtomicOp::Min(it) => $to($from(old).min($from(it))),
                    AtomicOp::Max(it) => $to($from(old).max($from(it))),
                }
            };
        }
        macro_rules! integer {
            ($type:ty) => {
                arithmetic!(
                    |it: u64| it as $type,
                    |it: $type| bits_of(&it.to_ne_bytes()),
                    <$type>::wrapping_add,
                    <$type>::wrapping_mul
                )
            };
        }
        macro_rules! float {
            ($type:ty) => {
                arithmetic!(
                    |it: u64| <$type>::from_bits(it as _),
                    |it: $type| bits_of(&it.to_ne_bytes()),
                    std::ops::Add::add,
                    std::ops::Mul::mul
                )
            };
        }
        match self.element {
            ElementType::I8 => integer!(i8),
            ElementType::U8 => integer!(u8),
            ElementType::I16 => integer!(i16),
            ElementType::U16 => integer!(u16),
            ElementType::I32 => integer!(i32),
            ElementType::U32 => integer!(u32),
            ElementType::I64 => integer!(i64),
            ElementType::U64 => integer!(u64),
            ElementType::F32 => float!(f32),
            ElementType::F64 => float!(f64),
        }
    }

    /// Updates an element, and returns what it was. `None` if `target` is not an aligned element.
    #[inline(always)]
    pub fn apply(self, target: BufMut) -> Option<u64> {
        // SeqCst: programs build locks from these, and publish with them.
        const ORDER: Ordering = Ordering::SeqCst;
        macro_rules! by {
            ($atomic:ty) => {{
                // SAFETY: a `BufMut` is valid, this one is an aligned element, and peers use it
                // atomically.
                let element = unsafe { <$atomic>::from_ptr(target.start().cast()) };
                // An update that changes nothing writes nothing, so it leaves the line shared.
                let changed = |old| Some(self.result(u64::from(old)) as _).filter(|&it| it != old);
                let (Ok(old) | Err(old)) = match self.op {
                    AtomicOp::Load => Ok(element.load(ORDER)),
                    AtomicOp::Swap(new) => Ok(element.swap(new as _, ORDER)),
                    AtomicOp::Add(it) if self.is_integer_add() => {
                        Ok(element.fetch_add(it as _, ORDER))
                    }
                    AtomicOp::CompareSwap { expected, new } => {
                        element.compare_exchange(expected as _, new as _, ORDER, ORDER)
                    }
                    _ => element.fetch_update(ORDER, ORDER, changed),
                };
                u64::from(old)
            }};
        }
        let size = self.element.size();
        let is_element = target.len() == size && target.start().addr() & (size - 1) == 0;
        is_element.then(
            #[inline(always)]
            || match size {
                1 => by!(AtomicU8),
                2 => by!(AtomicU16),
                4 => by!(AtomicU32),
                _ => by!(AtomicU64),
            },
        )
    }
}
