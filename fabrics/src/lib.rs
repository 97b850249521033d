//! Ordered, reliable frames between two peers, and bulk copies. No matching, no ranks.
//!
//! The [`Router`] puts a device's fabrics behind the traits of `ringway-fabric-base`. Shared memory
//! and verbs are crates of their own; TCP and channels are here.
//!
//! This crate is a part of `ringway`, and its items may change in any release. Programs depend on
//! `ringway`.

pub mod channel;
mod events;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod port;
mod router;
#[cfg(feature = "sim")]
pub mod sim;
mod stream;
pub mod survey;
mod tcp;

pub use ringway_fabric_base::*;
pub use router::{Router, limits_of};

/// Memory that local peers can map: the process's shared heap, and regions.
pub mod memory {
    pub use ringway_shm::{
        Allocation, Grant, OnFork, Registered, Segment, Usage, allocate_raw, free_raw, loans,
        locate, make_region, remove_stale_sockets, trust_launcher,
    };
}
