//! The fabric within a host: rings in shared memory.
//!
//! `frames` has the path of a frame, `ring_pair` has the rings of hot links, `cold` has the other
//! links, and `layout` draws the segments.
//!
//! This crate is a part of `ringway`, and its items may change in any release.

mod accounts;
mod arenas;
mod bounce;
mod cold;
mod copiers;
mod direct;
mod doorbell;
mod frames;
#[cfg(any(fuzzing, all(test, not(loom))))]
pub mod fuzz;
mod handshake;
mod hang_up;
mod heap;
mod inbox;
mod layout;
mod link_state;
pub mod loans;
mod loss;
#[cfg(all(test, loom))]
mod model;
mod names;
mod oob;
mod order;
mod pool;
mod prober;
mod progress;
mod promotion;
mod region;
mod registrations;
mod ring_pair;
mod segment;
#[cfg_attr(loom, path = "model/shm_ptr.rs")]
mod shm_ptr;
mod socket;
mod spill;
mod staging;
#[cfg(all(test, not(loom)))]
mod tests;

use std::time::{Duration, Instant};

use ringway_fabric_base::{Address, Bulk, DirectCosts, FabricError, Limits, Link, Peers, copy};
use ringway_live::Page;
use ringway_tuning::{CopyMethod, Settings};
use rustix::process::{PTracer, Pid, set_ptracer};

use accounts::CpuAccounts;
pub use arenas::{Usage, locate};
use doorbell::Doorbell;
pub use heap::{Allocation, OnFork, allocate_raw, free_raw};
use link_state::Links;
pub use names::remove_stale_sockets;
use pool::{BLOCK, Pool};
pub use region::{Grant, make_region};
pub use registrations::Registered;
use registrations::Registrations;
pub use segment::Segment;
use socket::Socket;

/// The longest payload that goes in the ring by choice. Longer ones go through the pool.
const INLINE: usize = 112;

/// A direct copy leaves each end's buffer in the other's cache, and rewriting the buffer then costs
/// more than the copy saved, unless the message overflows a core's own cache.
const MAPPED_FROM: usize = 768 << 10;

/// One device's end of the shared-memory fabric.
pub struct Shm {
    links: Links,
    active: Vec<Link>,
    doorbell: Doorbell,
    pool: Pool,
    address: Address,
    socket: Socket,
    accounts: CpuAccounts,
    registrations: Registrations,
    /// The most that a link's spill queue holds.
    spill_size: usize,
    /// The job spans hosts, so another network namespace counts as another host.
    spans_hosts: bool,
    /// Whether `membarrier` works for this process.
    membarrier: bool,
    /// The links that this fabric carries; those with a ring; and those whose rings are closing.
    local: Vec<Link>,
    hot: Vec<Link>,
    closing: Vec<Link>,
    hot_peers: usize,
    cold_frames: u32,
    reserved: Option<(Link, cold::Reserved)>,
    /// A cold frame or a loan has found no space since the device was last armed.
    is_space_awaited: bool,
    /// The engine is to report which peers have pending requests.
    is_check_due: bool,
    unsent_hellos: Vec<Link>,
    unsent_goodbyes: Vec<Link>,
    refusals: Vec<(Link, i32)>,
    dying: Vec<Link>,
    quota_cursor: usize,
    liveness_cursor: usize,
    owner_cursor: usize,
    opened: Instant,
    last_housekeeping: u64,
    housekeeping_runs: u32,
    last_liveness_check: Duration,
    /// The page of live counters, in which peers are counted.
    pub page: Option<Page>,
}

impl Shm {
    /// The limits and costs of a local link.
    pub fn limits(settings: &Settings) -> Limits {
        let has_pool = settings.shm_pool_size >= BLOCK;
        let longer = match has_pool {
            true => "through the sender's pool",
            false => "in fragments through the ring, for want of a pool",
        };
        let direct = |is_forced| {
            Bulk::Direct(DirectCosts {
                is_forced,
                kernel_chunk: settings.shm_kernel_chunk_size.max(1),
                mapped_from: MAPPED_FROM,
            })
        };
        let longest_frame = if has_pool { BLOCK } else { ring_pair::LONGEST };
        let chunk = (settings.shm_chunk_size).or((!has_pool).then_some(longest_frame));
        Limits {
            name: "shm",
            eager_limit: settings.shm_eager_limit,
            sends_ahead: true,
            chunk: chunk.map(|it| it.min(longest_frame)),
            frame_paths: vec![
                (copy::TINY, "in one cache line"),
                (INLINE, "in the pair's ring"),
                (usize::MAX, longer),
            ],
            bulk: match settings.shm_copy {
                CopyMethod::Pipeline => Bulk::Frames,
                CopyMethod::Kernel => direct(true),
                CopyMethod::Auto => direct(false),
            },
        }
    }

    /// Opens a device's end, whose links are numbered in `peers`. In a job that `spans_hosts`,
    /// another network namespace counts as another host.
    pub fn open(settings: &Settings, peers: Peers, spans_hosts: bool) -> Result<Shm, FabricError> {
        let address = Address::generate()?;
        let pool = Pool::new(settings.shm_pool_size)
            .map_err(FabricError::system("make the device's segment"))?;
        Ok(Shm {
            links: Links::new(peers),
            active: Vec::new(),
            doorbell: Doorbell::of(pool.inbox().segment),
            pool,
            address,
            socket: Socket::bind(address.id)
                .map_err(FabricError::system("open the device's socket"))?,
            accounts: CpuAccounts::new(address.id),
            registrations: Registrations::default(),
            // A sender may overshoot its receiver's budget by this much.
            spill_size: settings.unexpected_budget / 4,
            spans_hosts,
            membarrier: shm_ptr::register_membarrier(),
            local: Vec::new(),
            hot: Vec::new(),
            closing: Vec::new(),
            hot_peers: settings.shm_hot_peers.into(),
            cold_frames: 0,
            reserved: None,
            is_space_awaited: false,
            is_check_due: false,
            unsent_hellos: Vec::new(),
            unsent_goodbyes: Vec::new(),
            refusals: Vec::new(),
            dying: Vec::new(),
            quota_cursor: 0,
            liveness_cursor: 0,
            owner_cursor: 0,
            opened: Instant::now(),
            last_housekeeping: 0,
            housekeeping_runs: 0,
            last_liveness_check: Duration::ZERO,
            page: None,
        })
    }

    /// How local peers reach this device.
    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Shm {
    fn drop(&mut self) {
        self.release_reserved();
        heap::purge();
    }
}

/// Under Yama, lets the descendants of a launcher make kernel copies to and from this process.
pub fn trust_launcher(pid: u32) {
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        // This fails where there is no Yama, and so no need.
        let _ = set_ptracer(PTracer::ProcessID(pid));
    }
}
