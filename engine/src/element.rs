//! The types of number that atomics and reductions act on.

use std::fmt::Debug;

/// An integer of 8 to 64 bits, an `f32` or an `f64`.
pub trait Element:
    sealed::Sealed + Copy + Debug + Default + PartialOrd + Send + Sync + 'static
{
    /// The type, as a value.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed: bytemuck::Pod {}
}

macro_rules! elements {
    ($($name:ident $rust:ty),*) => {
        /// Names an [`Element`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $name,)*
        }

        impl ElementType {
            /// Each is at the index that is its discriminant.
    pub(crate) const ALL: &[ElementType] = &[$(ElementType::$name),*];

            /// The size in bytes.
            #[inline(always)]
            pub const fn size(self) -> usize {
                match self {
                    $(ElementType::$name => size_of::<$rust>(),)*
                }
            }
        }

        $(
            impl sealed::Sealed for $rust {}

            impl Element for $rust {
                const TYPE: ElementType = ElementType::$name;
            }
        )*
    };
}

elements!(I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64);
