//! The little that must be written for each processor: symbols, thunks and a clock.
//!
//! A *thunk* is a function's address that stands for a function and a pointer. It puts the pointer
//! in the first floating-point register, which no MPI function uses, and goes on with every other
//! argument where it was. There is a fixed stock of them, so no memory is ever made executable.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "portable.rs")]
mod processor;

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use super::Refusal;
use super::function::Code;
use processor::THUNKS;
pub(super) use processor::{ticks, unopened};

/// A thunk's pointer, as its function receives it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Carried(f64);

impl Carried {
    #[inline(always)]
    pub fn pointer<T>(self) -> *const T {
        std::ptr::with_exposed_provenance(self.0.to_bits() as usize)
    }
}

#[repr(C)]
struct Target {
    code: AtomicPtr<()>,
    pointer: AtomicUsize,
}

/// Relaxed throughout: whatever hands a thunk's address to another thread orders these too.
static TARGETS: [Target; THUNKS] = [const {
    Target {
        code: AtomicPtr::new(std::ptr::null_mut()),
        pointer: AtomicUsize::new(0),
    }
}; _];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// One of the stock. It is never given back.
#[derive(Clone, Copy)]
pub(super) struct Thunk {
    index: usize,
    returns_double: bool,
}

impl Thunk {
    pub fn take(returns_double: bool) -> Result<Thunk, Refusal> {
        match TAKEN.fetch_add(1, Ordering::Relaxed) {
            index @ ..THUNKS => Ok(Thunk {
                index,
                returns_double,
            }),
            _ => Err(format!(
                "the tools need more than {THUNKS} links between them, which is the limit; list \
                 fewer of those that take every function"
            )),
        }
    }

    /// Makes it call `code` with `pointer`, and returns its address.
    pub fn aim<T>(self, code: Code, pointer: *const T) -> Code {
        let target = &TARGETS[self.index];
        target.code.store(code.0.cast_mut(), Ordering::Relaxed);
        (target.pointer).store(pointer.expose_provenance(), Ordering::Relaxed);
        self.address()
    }

    pub fn address(self) -> Code {
        Code(processor::thunk(self.index, self.returns_double))
    }
}
