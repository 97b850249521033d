//! Joining a parallel job, and collectives over [Ringway](ringway) peers, with no MPI.
//!
//! [`join`] works under `ringway run`, MPICH's `mpiexec`, Open MPI's `mpirun` and `srun`. With no
//! launcher, the job has one rank. Any other list of peers can [form](Team::new) a [`Team`] too.
//!
//! ```
//! use ringway::ThreadLevel;
//! use ringway_teams::Op;
//!
//! let job = ringway_teams::join(ringway::pre_init(ThreadLevel::Single)?)?;
//! let mut count = [1_u64];
//! job.team().allreduce(&mut count, Op::Sum)?;
//! assert_eq!(count, [job.size() as u64]);
//! job.leave()?;
//! # Ok::<(), ringway::Error>(())
//! ```
//!
//! The algorithms and the shared segments are those of Ringway's MPI.

mod call;
mod card;
mod forming;
mod job;
mod member;
mod shared;
mod state;
mod team;

pub use bytemuck::Pod;
pub use call::Op;
pub use job::{Job, SharedJob, join, join_shared};
pub use shared::SharedTeam;
pub use team::Team;

/// **Not part of the API.** What the C API is built on. Any of this may change in any release.
#[doc(hidden)]
pub mod binding {
    pub use ringway_collectives::Kind;
    pub use ringway_datatypes::Span;

    pub use crate::call::Call;
    pub use crate::member::Member;
}
