//! The fabric within a host: rings in shared memory.
//!
//! This file has the path of a frame. `lane` is the ring, and `layout` draws the segments.

mod bell;
#[cfg_attr(loom, path = "model/cell.rs")]
mod cell;
mod connect;
mod direct;
mod distance;
mod heap;
mod lane;
mod layout;
#[cfg(all(test, loom))]
mod model;
mod order;
mod pair;
mod pool;
mod region;
mod segment;
mod socket;
#[cfg(all(test, not(loom)))]
mod tests;
mod watch;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rustix::process::{PTracer, Pid, set_ptracer};

use crate::address::DeviceId;
use crate::{Address, Fabric, FabricError, Frame, Header, Link, Offer, Reach, Tally};
use bell::{Bell, PARKED, STARVED};
use direct::Direction;
pub use heap::Allocation;
use heap::Heap;
use lane::{LONGEST, Lane, ONE_SLOT, POOLED};
use pair::Pair;
use pool::{BLOCK, Pool};
pub use region::Grant;
pub use segment::Segment;
use socket::Socket;

/// The longest payload that goes in the ring by choice. Longer ones go through the pool.
const INLINE: usize = 240;
/// How many other leases are asked for a block before a frame gives up.
const LEASES_ASKED: usize = 8;

/// A pooled frame's payload: the offset and the length of the real one.
type Descriptor = [u32; 2];

/// One device's end of the shared-memory fabric.
pub struct Shm {
    pairs: Vec<Pair>,
    active: Vec<Link>,
    bell: Bell,
    pool: Pool,
    address: Address,
    by_id: HashMap<DeviceId, Link>,
    socket: Socket,
    heap: Heap,
    /// Whether this process can fence others, and be fenced by them.
    fences: bool,
    ungreeted: Vec<Link>,
    refusals: Vec<(Link, i32)>,
    dying: Vec<Link>,
    lease_cursor: usize,
    life_cursor: usize,
    opened: Instant,
    tended: u64,
    swept: Duration,
    lives_checked: Duration,
}

// SAFETY: its pointers are into mappings that it owns, and nothing in it belongs to a thread.
unsafe impl Send for Shm {}

impl Shm {
    /// Opens a device whose pool may grow to `pool_size` bytes, which must be below 4 GiB.
    pub fn open(pool_size: usize) -> Result<Shm, FabricError> {
        let address = Address::fresh()?;
        let pool =
            Pool::new(pool_size).map_err(FabricError::system("make the device's segment"))?;
        Ok(Shm {
            pairs: Vec::new(),
            active: Vec::new(),
            // SAFETY: the pool is kept beside the bell, and its segment has the layout's header.
            bell: Bell::of(unsafe { pool.segment.cell() }),
            pool,
            address,
            by_id: HashMap::new(),
            socket: Socket::bind(address.id, address.user)
                .map_err(FabricError::system("open the device's socket"))?,
            heap: Heap::default(),
            fences: cell::join_fences(),
            ungreeted: Vec::new(),
            refusals: Vec::new(),
            dying: Vec::new(),
            lease_cursor: 0,
            life_cursor: 0,
            opened: Instant::now(),
            tended: 0,
            swept: Duration::ZERO,
            lives_checked: Duration::ZERO,
        })
    }

    /// Under Yama, lets the descendants of a launcher make kernel copies to and from this process.
    pub fn trust_launcher(pid: u32) {
        if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
            // This fails where there is no Yama, and so no need.
            let _ = set_ptracer(PTracer::ProcessID(pid));
        }
    }

    /// Allocates memory that peers can map.
    pub fn allocate(&self, len: usize) -> Result<Allocation, FabricError> {
        self.heap
            .allocate(len)
            .map_err(FabricError::system("allocate shared memory"))
    }

    /// Whether the ring has room, after taking credit if need be.
    #[inline]
    fn ring_fits(&mut self, link: Link, len: usize) -> bool {
        self.pairs[link.index()].lane.fits(len)
            || self.connect(link) && {
                let lane = &mut self.pairs[link.index()].lane;
                lane.take_credit();
                lane.fits(len)
            }
    }

    #[inline]
    fn pool_fits(&mut self, link: Link, len: usize) -> bool {
        self.pairs[link.index()].lease.fits(len) || self.next_block(link)
    }

    fn next_block(&mut self, link: Link) -> bool {
        for _ in 0..=LEASES_ASKED.min(self.pairs.len()) {
            let pair = &mut self.pairs[link.index()];
            if pair.lease.next_block(&mut self.pool, &pair.lane) {
                return true;
            } else if pair.lease.is_full() {
                break;
            }
            self.lease_cursor = (self.lease_cursor + 1) % self.pairs.len();
            let other = &mut self.pairs[self.lease_cursor];
            if other.is_alive() {
                other.lease.give_back(&mut self.pool, &other.lane);
            }
        }
        false
    }

    /// Sends a frame that needs the pool, more credit or a connection.
    #[inline(never)]
    unsafe fn send_slowly(
        &mut self,
        link: Link,
        header: Header,
        payload: *const u8,
        len: usize,
    ) -> bool {
        let pooled = (INLINE + 1..=BLOCK).contains(&len)
            && self.ring_fits(link, size_of::<Descriptor>())
            && self.pool_fits(link, len);
        let sent = pooled || len <= LONGEST && self.ring_fits(link, len);
        let pair = &mut self.pairs[link.index()];
        pair.starved = !sent;
        // SAFETY: the caller's. The pool and the ring have room, as just checked.
        unsafe {
            if pooled {
                let offset = pair.lease.stage(&self.pool, payload, len);
                let descriptor: Descriptor = [offset as u32, len as u32];
                pair.lane.send(
                    header,
                    POOLED,
                    descriptor.as_ptr().cast(),
                    size_of::<Descriptor>(),
                );
                pair.lease.prepare(&self.pool, len);
            } else if sent {
                pair.lane.send(header, 0, payload, len);
            } else {
                return false;
            }
        }
        self.announce(link, PARKED);
        true
    }

    /// The payload of a frame that is pooled or takes several slots, if it is in bounds.
    #[inline(always)]
    fn locate(pair: &Pair, frame: &Frame) -> Option<(*const u8, usize)> {
        if frame.token & POOLED == 0 {
            return Lane::is_sound(frame).then_some((frame.payload, frame.len));
        }
        // SAFETY: every frame has a whole slot, which is aligned.
        let [offset, len] = unsafe { frame.payload.cast::<Descriptor>().read_volatile() };
        let payload = pair
            .inbound
            .as_ref()?
            .device
            .range(offset as usize, len as usize)?;
        Some((payload, len as usize))
    }
}

impl Fabric for Shm {
    fn address(&self) -> Address {
        self.address
    }

    fn link(&mut self, address: &Address) -> Result<Link, FabricError> {
        if address.host != self.address.host {
            return Err(FabricError::Refused(
                "the peer is on another host or in another network namespace, which shared memory \
                 does not reach; run all ranks in one"
                    .into(),
            ));
        }
        if address.user != self.address.user {
            return Err(FabricError::Refused(format!(
                "the peer runs as user {} and this process as {}; run both as one user",
                address.user, self.address.user
            )));
        }
        Ok(self.link_to(address.id))
    }

    #[inline(always)]
    fn links(&self) -> usize {
        self.pairs.len()
    }

    #[inline(always)]
    unsafe fn try_send(
        &mut self,
        link: Link,
        header: Header,
        payload: *const u8,
        len: usize,
    ) -> bool {
        let pair = &mut self.pairs[link.index()];
        // SAFETY: the caller's, and the length is short enough.
        if len <= ONE_SLOT && unsafe { pair.lane.send(header, 0, payload, len) } {
            if pair.attention.is_marked(PARKED) {
                self.ring(link, PARKED);
            }
            return true;
        }
        // SAFETY: the caller's.
        unsafe { self.send_slowly(link, header, payload, len) }
    }

    fn room(&mut self, link: Link, wanted: usize) -> Option<usize> {
        let room = if !self.ring_fits(link, INLINE) {
            None
        } else if wanted <= INLINE || self.pool_fits(link, wanted.min(BLOCK)) {
            Some(wanted.min(BLOCK))
        } else if self.pairs[link.index()].lease.is_empty() {
            // No block is on its way back, so waiting for one could last for ever.
            Some(wanted.min(LONGEST)).filter(|&len| self.ring_fits(link, len))
        } else {
            None
        };
        self.pairs[link.index()].starved = room.is_none();
        room
    }

    #[inline(always)]
    fn peek(&mut self, link: Link) -> Option<Frame> {
        let pair = &self.pairs[link.index()];
        let mut frame = pair.lane.peek()?;
        if frame.token & POOLED != 0 || frame.len > ONE_SLOT {
            let Some(payload) = Self::locate(pair, &frame) else {
                self.condemn(link);
                return None;
            };
            (frame.payload, frame.len) = payload;
        }
        Some(frame)
    }

    #[inline(always)]
    fn consume(&mut self, link: Link, frame: &Frame) {
        if self.pairs[link.index()].lane.consume(frame) {
            self.announce(link, STARVED);
        }
    }

    #[inline(always)]
    fn expect(&self, link: Link) {
        self.pairs[link.index()].lane.expect();
    }

    #[inline(always)]
    fn active(&mut self) -> usize {
        if self.bell.has_rung() {
            self.answer_bell();
        }
        self.active.len()
    }

    #[inline(always)]
    fn active_link(&self, nth: usize) -> Link {
        self.active[nth]
    }

    #[inline]
    fn tend(&mut self) {
        self.tend_if_due();
    }

    #[inline]
    fn lost(&mut self) -> Option<(Link, String)> {
        if self.dying.is_empty() {
            None
        } else {
            self.bury()
        }
    }

    fn doze(&mut self) {
        self.park(true);
    }

    fn sleep(&mut self) {
        self.block();
    }

    fn now(&self) -> Duration {
        self.opened.elapsed()
    }

    fn offer(&mut self, link: Link, buffer: *const u8, len: usize) -> Offer {
        self.describe(link, buffer, len)
    }

    fn reach(&mut self, link: Link, offer: Offer, len: usize) -> Reach {
        self.find_reach(link, offer, len)
    }

    unsafe fn read(
        &mut self,
        link: Link,
        from: Offer,
        offset: usize,
        into: *mut u8,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's.
        unsafe { self.copy_directly(link, Direction::Read, (from, offset), into, len) }
    }

    unsafe fn write(
        &mut self,
        link: Link,
        into: Offer,
        offset: usize,
        from: *const u8,
        len: usize,
    ) -> bool {
        // SAFETY: the caller's. In this direction the local range is only read.
        unsafe { self.copy_directly(link, Direction::Write, (into, offset), from.cast_mut(), len) }
    }

    fn open_tally(&mut self, link: Link, bytes: usize) -> Tally {
        self.start_tally(link, bytes).unwrap_or_default()
    }

    fn claim(&mut self, link: Link, tally: Tally, own: bool, most: usize) -> usize {
        self.take_from_tally(link, tally, own, most).unwrap_or(0)
    }

    fn close_tally(&mut self, link: Link, tally: Tally) {
        self.end_tally(link, tally);
    }
}
