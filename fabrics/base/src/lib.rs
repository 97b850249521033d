//! What every fabric builds on: the traits that it implements, frames and buffers, addresses, the
//! peer table, and the care that a library owes to the process that loads it.
//!
//! This crate is a part of `ringway`, and its items may change in any release. Programs depend on
//! `ringway`.

pub mod address;
pub mod allocator;
mod buffer;
pub mod copy;
mod error;
mod frame;
pub mod invalidation;
mod limits;
pub mod memcheck;
mod peers;
mod per_link;
pub mod process;
pub mod selector;
pub mod shortage;
mod traits;
pub mod wait_set;

pub use address::Address;
pub use buffer::{Access, Buf, BufMut, MemoryDescriptor, TransferMethod, WorkCounter};
pub use error::{FabricError, Loss, LossKind};
pub use frame::{Coalesce, Deferral, FastPeek, Frame, GRANULE, Header, Link};
pub use limits::{Bulk, DirectCosts, Limits};
pub use peers::Peers;
pub use per_link::PerLink;
pub use traits::{
    Deferring, DirectCopy, Fabric, FastPath, Frames, Granted, Lending, Progress, Queued, Rdma,
    Spill, Streams,
};
