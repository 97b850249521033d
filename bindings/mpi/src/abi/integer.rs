//! The integer types in which counts and displacements arrive.

use std::ffi::c_int;

/// `int`, `MPI_Aint` or `MPI_Count`.
///
/// A body that takes `count: C`, where `C: Integer`, serves both a function's row and that of its
/// large-count form: the row's parameter types choose `C`.
pub trait Integer: Copy + 'static {
    /// As an `MPI_Count`.
    fn wide(self) -> i64;

    /// The inverse of [`wide`](Integer::wide), if the value fits.
    fn narrow(value: i64) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty)+) => {$(
        impl Integer for $integer {
            #[inline(always)]
            fn wide(self) -> i64 {
                self as i64
            }

            #[inline(always)]
            fn narrow(value: i64) -> Option<Self> {
                Self::try_from(value).ok()
            }
        }
    )+};
}

integers!(c_int isize i64);
