//! Ringway as a libfabric provider, which stock MPICH and Open MPI load. See `docs/libfabric.md`.
//!
//! `api` has libfabric's objects and their entry points. A `domain` locks a set of `endpoint`s, each
//! of which is one device. An endpoint turns calls into requests, finds their peers in `addresses`,
//! and reports their ends to `completion`. `names` has the other ways to name a peer, and `background`
//! the progress thread, which signals each `wait_object`. It serves its peers' RMA from the domain's `regions`,
//! and `atomic` has the operations on them.

mod addresses;
mod api;
mod atomic;
mod background;
mod completion;
mod domain;
mod endpoint;
mod job;
mod log;
mod memory;
mod names;
mod object;
mod regions;
mod sys;
mod wait_object;

use std::ffi::c_void;
use std::sync::atomic::Ordering;

#[global_allocator]
static ALLOCATOR: ringway::raw::Allocator = ringway::raw::Allocator;

const fn version(major: &str, minor: &str) -> u32 {
    match (
        u32::from_str_radix(major, 10),
        u32::from_str_radix(minor, 10),
    ) {
        (Ok(major), Ok(minor)) => major << 16 | minor,
        _ => panic!("a version is two numbers"),
    }
}

/// libfabric writes into this struct, and the provider only passes its address on.
static mut PROVIDER: sys::fi_provider = sys::fi_provider {
    version: version(
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
    ),
    // A provider is hidden from programs that were built for a later version than it names, though
    // all of 2.x can use it.
    fi_version: version("2", "99"),
    context: [0; _],
    name: log::NAME.as_ptr(),
    getinfo: api::info::get,
    fabric: api::fabric::open,
    cleanup,
};

extern "C" fn cleanup() {}

/// The only exported symbol, which libfabric calls when it has loaded the library.
#[unsafe(no_mangle)]
pub extern "C" fn fi_prov_ini() -> *mut c_void {
    let provider = (&raw mut PROVIDER).cast();
    log::PROVIDER.store(provider, Ordering::Relaxed);
    provider
}
