//! Starting a job, and a rank's joining it.
//!
//! [`Launch`] runs a job on one host or several and serves it PMI-1. [`Job`] is a rank's end: a PMI-1 client
//! that learns its rank and swaps addresses with the others, under Ringway's launcher, MPICH's
//! Hydra, or none.

mod job;
mod launcher;
#[doc(hidden)]
pub mod live;
mod mapping;
mod pmi;

pub use job::{Job, JoinError};
#[cfg(fuzzing)]
pub use launcher::fuzz;
pub use launcher::{Launch, LaunchError, MOST_RANKS, Program, agent};
