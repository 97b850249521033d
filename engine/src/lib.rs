//! Tagged messages, active messages and one-sided operations between processes: through shared
//! memory within a host, and RDMA verbs or TCP between hosts.
//!
//! Each process opens a [`Device`], and hands its [`Address`] to the others by any means. A message
//! has a [`Label`], and a receive takes the oldest message that passes its [`Filter`]. Messages from
//! one peer that could match the same receive never overtake each other.
//!
//! ```
//! use ringway::{Filter, ThreadLevel};
//!
//! let here = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
//! let there = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
//! let address = there.address();
//!
//! let receiver = std::thread::spawn(move || {
//!     let mut buffer = [0; 16];
//!     let status = there.receive(Filter::any(), &mut buffer).unwrap();
//!     (status.tag, buffer[..status.len].to_vec())
//! });
//! here.send(here.add_peer(&address)?, 7.into(), b"hello")?;
//! assert_eq!(receiver.join().unwrap(), (7, b"hello".to_vec()));
//! # Ok::<(), ringway::Error>(())
//! ```
//!
//! Messages move while some call on the device runs. A call that waits polls at first, and then
//! sleeps. A [`Shared`] device serves many threads, and may have a progress thread of its own.
//! A [`Request`] can also be [awaited](Awaited), and an event loop can [wait for](Device::arm) a device.

mod active;
pub mod channel;
pub mod conformance;
mod device;
#[doc(hidden)]
pub mod diagnostics;
mod element;
mod envelope;
mod error;
mod event_loop;
mod handlers;
#[doc(hidden)]
pub mod layer;
mod live;
mod loan;
mod logging;
mod matching;
mod memory;
mod progress_hook;
mod protocol;
pub mod raw;
mod region;
mod request;
mod shared;
mod start;
mod tasks;
mod wait_policy;
mod window;

pub use device::{Device, Message};
pub use element::{Element, ElementType};
pub use envelope::{Address, Filter, Label, Peer, Status};
pub use error::Error;
pub use handlers::Payload;
pub use loan::{Loan, Received};
pub use memory::Memory;
pub use protocol::AtomicOp;
pub use protocol::Counter;
pub use region::Region;
pub use request::{Buffer, Request, Scope};
pub use ringway_fabrics::LossKind;
pub use ringway_tuning::{Settings, SettingsError};
pub use shared::Shared;
pub use start::{Prepared, ThreadLevel, init, init_shared, pre_init, pre_init_with};
pub use tasks::Awaited;
pub use window::{Atomics, Fetched, RemoteWindow, Window};

/// The version of this library, such as `1.2.3`.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
