//! The types and the operations of atomics and reductions.

use std::ffi::c_int;

/// `int8_t`
pub const RINGWAY_TYPE_INT8: c_int = 1;
/// `uint8_t`
pub const RINGWAY_TYPE_UINT8: c_int = 2;
/// `int16_t`
pub const RINGWAY_TYPE_INT16: c_int = 3;
/// `uint16_t`
pub const RINGWAY_TYPE_UINT16: c_int = 4;
/// `int32_t`
pub const RINGWAY_TYPE_INT32: c_int = 5;
/// `uint32_t`
pub const RINGWAY_TYPE_UINT32: c_int = 6;
/// `int64_t`
pub const RINGWAY_TYPE_INT64: c_int = 7;
/// `uint64_t`
pub const RINGWAY_TYPE_UINT64: c_int = 8;
/// `float`
pub const RINGWAY_TYPE_FLOAT: c_int = 9;
/// `double`
pub const RINGWAY_TYPE_DOUBLE: c_int = 10;

/// The sum. An integer wraps round.
pub const RINGWAY_OP_SUM: c_int = 101;
/// The product. An integer wraps round.
pub const RINGWAY_OP_PRODUCT: c_int = 102;
/// The lesser.
pub const RINGWAY_OP_MIN: c_int = 103;
/// The greater.
pub const RINGWAY_OP_MAX: c_int = 104;
/// Bitwise and.
pub const RINGWAY_OP_AND: c_int = 105;
/// Bitwise or.
pub const RINGWAY_OP_OR: c_int = 106;
/// Bitwise exclusive or.
pub const RINGWAY_OP_XOR: c_int = 107;
/// For an atomic only: leaves the element as it is.
pub const RINGWAY_OP_LOAD: c_int = 108;
/// For an atomic only: replaces the element.
pub const RINGWAY_OP_SWAP: c_int = 109;
/// For an atomic only: replaces the element if it has the expected bits.
pub const RINGWAY_OP_COMPARE_SWAP: c_int = 110;

/// Evaluates `$body`, which gives an `Outcome`, with `$T` as the type that `$code` names.
#[macro_export]
macro_rules! with_element {
    ($code:expr, $T:ident => $body:expr) => {
        $crate::with_element!($code, $T => $body; RINGWAY_TYPE_INT8 i8,
            RINGWAY_TYPE_UINT8 u8,
            RINGWAY_TYPE_INT16 i16,
            RINGWAY_TYPE_UINT16 u16,
            RINGWAY_TYPE_INT32 i32,
            RINGWAY_TYPE_UINT32 u32,
            RINGWAY_TYPE_INT64 i64,
            RINGWAY_TYPE_UINT64 u64,
            RINGWAY_TYPE_FLOAT f32,
            RINGWAY_TYPE_DOUBLE f64)
    };
    ($code:expr, $T:ident => $body:expr; $($name:ident $rust:ty),*) => {
        match $code {
            $($crate::element::$name => {
                type $T = $rust;
                $body
            })*
            _ => Err($crate::error::fail(
                $crate::error::RINGWAY_ERR_ARGUMENT,
                "`type` is not one of RINGWAY_TYPE_",
            )),
        }
    };
}
