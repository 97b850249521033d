//! Calls that are led elsewhere with their arguments untouched: symbols, and thunks.
//!
//! A *symbol*, which `export_symbol!` defines, goes wherever a slot says.
//!
//! A *thunk* is a function's address that stands for a function and a pointer. It puts the pointer
//! in the first floating-point register, which no MPI function uses, and goes on with every other
//! argument where it was. There is a fixed stock of them, so no memory is ever made executable.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use crate::processor::jumps;
pub use jumps::{THUNKS, unopened};

/// The address of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Code(pub *const ());

// SAFETY: it is only ever called, and code does not change.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    /// It, as a function pointer.
    ///
    /// # Safety
    /// `F` must be a function pointer by which it can be called.
    #[inline(always)]
    pub unsafe fn cast<F>(self) -> F {
        // SAFETY: passed on to the caller.
        unsafe { std::mem::transmute_copy(&self.0) }
    }
}

/// What a symbol's call reaches while its slot still holds [`unopened`].
pub trait FirstCall {
    /// What holds the symbol's slots.
    type Row: 'static;

    /// Returns where the call is to go.
    extern "C" fn first_call(row: &'static Self::Row) -> Code;
}

/// A thunk's pointer, as its function receives it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Carried(pub(crate) f64);

impl Carried {
    /// What the thunk was aimed with.
    #[inline(always)]
    pub fn pointer<T>(self) -> *const T {
        std::ptr::with_exposed_provenance(self.0.to_bits() as usize)
    }
}

#[repr(C)]
pub(crate) struct Target {
    pub code: AtomicPtr<()>,
    pub pointer: AtomicUsize,
}

/// Relaxed throughout: whatever hands a thunk's address to another thread orders these too.
pub(crate) static TARGETS: [Target; THUNKS] = [const {
    Target {
        code: AtomicPtr::new(std::ptr::null_mut()),
        pointer: AtomicUsize::new(0),
    }
}; _];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// One of the stock. It is never given back.
#[derive(Clone, Copy)]
pub struct Thunk {
    index: usize,
    returns_double: bool,
}

impl Thunk {
    /// The next one, unless all [`THUNKS`] are taken.
    pub fn take(returns_double: bool) -> Option<Thunk> {
        // Relaxed: the count guards no other memory.
        let index = TAKEN.fetch_add(1, Ordering::Relaxed);
        (index < THUNKS).then_some(Thunk {
            index,
            returns_double,
        })
    }

    /// Makes it call `code` with `pointer`, and returns its address.
    #[inline]
    pub fn aim<T>(self, code: Code, pointer: *const T) -> Code {
        let target = &TARGETS[self.index];
        target.code.store(code.0.cast_mut(), Ordering::Relaxed);
        (target.pointer).store(pointer.expose_provenance(), Ordering::Relaxed);
        self.address()
    }

    /// Where to call it, once it has been aimed.
    #[inline]
    pub fn address(self) -> Code {
        jumps::thunk(self.index, self.returns_double)
    }
}
