//! Starting a job, and a rank's joining it.
//!
//! [`Job`] is a rank's end: a PMI-1 client that learns its rank and swaps addresses with the
//! others, under Ringway's launcher, MPICH's Hydra, or none.

mod job;
mod pmi;

pub use job::{Job, JoinError};
