//! Collective operations over a team of Ringway peers.
//!
//! A client makes one [`Domain`] for its device, and a [`Team`] for each set of peers that calls
//! collectives together. [`Team::run`] gives one of the [`algorithms`] a [`Schedule`], which
//! executes the algorithm's steps at once or records them for later.
//!
//! Each module uses only those in the rows below its own:
//!
//! | Module | Its job |
//! |---|---|
//! | `team` | Numbers calls, sets up the shared segment, and has the fast path |
//! | `algorithms` | One module for each collective, which also chooses among its algorithms |
//! | `schedule` | The steps that algorithms are written in, and their execution |
//! | `segment` | The shared segment of the ranks on one host |
//! | `roster` | A team's members and tags, and the notices that a member is lost |
//! | `topology` | How the members are spread over hosts |
//! | `peers` | The peer of each rank, found at first use |
//! | `levels`, `plan` | How a host's ranks are grouped, and a reduction over those groups |
//! | `messages` | The device's messages, or its private ones |
//! | `domain` | What the teams of one device share |
//! | `reduction`, `grouping`, `partition`, `scratch`, `signature`, `error` | Kernels, and plain values |
//!
//! This crate is a part of Ringway, and its items may change in any release.

pub mod algorithms;
mod domain;
mod error;
mod grouping;
mod levels;
mod messages;
mod partition;
mod peers;
mod plan;
mod reduction;
mod roster;
mod schedule;
mod scratch;
mod segment;
mod signature;
mod team;
mod topology;

pub use domain::{Domain, kind_of};
pub use error::{Error, Result};
pub use partition::{BlockList, Blocks, Partition};
pub use peers::{Directory, Found, Peers};
pub use reduction::{Kernel, Op, Operator, Reduction};
pub use roster::{Members, Tags};
pub use schedule::{Lengths, Progress, Schedule};
pub use scratch::Scratch;
pub use signature::{Kind, Signature};
pub use team::{FastPath, Form, Recorded, Team};
pub use topology::HostOf;
