//! What reductions and datatypes use of one processor, with a twin for all the others.

#[cfg(target_arch = "x86_64")]
mod long_double;

pub(crate) use imp::*;

#[cfg(target_arch = "x86_64")]
mod imp {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

    pub(crate) use super::long_double::LongDouble;

    /// Whether a `long double` has x87's 80 bits, and not IEEE's 128.
    pub const LONG_DOUBLE_IS_EXTENDED: bool = true;

    /// Compiles a function for vectors of 256 or 512 bits. Its callers must ask for those first.
    macro_rules! with_vectors {
        (256 $function:item) => {
            #[target_feature(enable = "avx2")]
            $function
        };
        (512 $function:item) => {
            #[target_feature(enable = "avx512f,avx512bw,avx512dq")]
            $function
        };
    }
    pub(crate) use with_vectors;

    #[inline(always)]
    pub fn has_256_bits() -> bool {
        is_x86_feature_detected!("avx2")
    }

    #[inline(always)]
    pub fn has_512_bits() -> bool {
        use std::is_x86_feature_detected as has;
        has!("avx512f") && has!("avx512bw") && has!("avx512dq")
    }

    /// Starts fetching a line. The address need not be valid.
    #[inline(always)]
    pub fn fetch(address: isize) {
        // SAFETY: a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address as usize)) }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod imp {
    pub(crate) use crate::op::soft_float::Quad as LongDouble;

    pub const LONG_DOUBLE_IS_EXTENDED: bool = false;

    macro_rules! with_vectors {
        ($bits:literal $function:item) => {
            $function
        };
    }
    pub(crate) use with_vectors;

    #[inline(always)]
    pub fn has_256_bits() -> bool {
        false
    }

    #[inline(always)]
    pub fn has_512_bits() -> bool {
        false
    }

    #[inline(always)]
    pub fn fetch(_address: isize) {}
}
