//! RMA and atomics. The target checks and applies every access, so a key is only a number, and a
//! region costs no more than an entry in its domain's table.
//!
//! `origin` sends each access as an active message (`wire`), and `target` replies to one peer's in
//! order. The bytes of a long read or write go as a tagged message (`transfer`), and so get the
//! engine's rendezvous: a single copy on a host, and the adapter over verbs.

mod origin;
mod target;
mod transfer;
mod wire;

use std::cell::{Cell, OnceCell, RefCell, UnsafeCell};
use std::rc::Rc;
use std::sync::Arc;

use ringway::raw::{Responder, Response};
use ringway::{Label, Peer, Status};
use ringway_datatypes::Span;

use super::Endpoint;
use crate::completion::Counts;
use crate::regions::Regions;
use crate::sys::*;
pub use origin::Access;
use origin::Targets;
pub use transfer::Transfer;
pub use wire::{Action, RMA_IOV_LIMIT};
use wire::{Kind, LONGEST_PAYLOAD};

/// What a counter can count, in the order of [`Rma::counters`].
pub const RMA_EVENTS: [u64; 4] = [FI_READ, FI_WRITE, FI_REMOTE_READ, FI_REMOTE_WRITE];
/// The orders between accesses that hold only if each waits for the transfers before it.
const TRANSFER_ORDERS: u64 = FI_ORDER_RAR
    | FI_ORDER_RAW
    | FI_ORDER_WAR
    | FI_ORDER_WAW
    | FI_ORDER_RMA_RAR
    | FI_ORDER_RMA_RAW
    | FI_ORDER_RMA_WAR
    | FI_ORDER_RMA_WAW;
/// The orders that hold only if a send waits for the accesses before it.
const SEND_ORDERS: u64 = FI_ORDER_SAR | FI_ORDER_SAW;
/// The orders that cost such waits, and so hold only for a program that asks.
pub const ORDERS_ON_REQUEST: u64 = TRANSFER_ORDERS | SEND_ORDERS;
/// The provider's own flag on a send that keeps [`SEND_ORDERS`]. libfabric leaves it this bit.
pub const AFTER_ACCESSES: u64 = 1 << 60;

pub struct Rma {
    /// The domain's.
    regions: Arc<Regions>,
    /// Those of [`ORDERS_ON_REQUEST`] that the program has asked for.
    orders: u64,
    pub counters: [OnceCell<Arc<Counts>>; 4],
    targets: RefCell<Targets>,
    /// Where a payload is put together. It is in use only until the device has been given it.
    staging: Box<[UnsafeCell<u8>]>,
    /// Whether [`Endpoint::serving`] is running, which sends what is owed before it returns.
    is_serving: Cell<bool>,
    /// A peer, and how many of its accesses have succeeded since the last reply to it.
    owed: Cell<Option<(Peer, u64)>>,
    /// Whether any reply is owed or awaited.
    pub(super) is_busy: Cell<bool>,
    transfers_started: Cell<u64>,
    /// How many of its reads and writes have succeeded, and how many of its atomics.
    pub succeeded: [Cell<u64>; 2],
}

impl Rma {
    pub fn new(regions: Arc<Regions>, orders: u64) -> Rma {
        let staging = Box::into_raw(vec![0_u8; LONGEST_PAYLOAD].into_boxed_slice());
        Rma {
            regions,
            orders: orders & ORDERS_ON_REQUEST,
            counters: Default::default(),
            targets: RefCell::default(),
            // SAFETY: an `UnsafeCell` has the layout of what it holds.
            staging: unsafe { Box::from_raw(staging as *mut [UnsafeCell<u8>]) },
            is_serving: Cell::new(false),
            owed: Cell::new(None),
            is_busy: Cell::new(false),
            transfers_started: Cell::new(0),
            succeeded: Default::default(),
        }
    }

    pub fn flags_of_sends(&self) -> u64 {
        match self.orders & SEND_ORDERS {
            0 => 0,
            _ => AFTER_ACCESSES,
        }
    }

    #[inline(always)]
    fn staging(&self, len: usize) -> Span {
        let cells = &self.staging[..len];
        // SAFETY: the cells may be written, and last as long as the endpoint.
        unsafe { Span::new(UnsafeCell::raw_get(cells.as_ptr()), len) }
    }

    /// Adds to the successes or the failures of the counter for the one event among `flags`.
    #[inline(always)]
    fn count(&self, flags: u64, which: usize) {
        let event = RMA_EVENTS.iter().position(|it| it & flags != 0);
        if let Some(counts) = event.and_then(|it| self.counters[it].get()) {
            counts[which].update(|it| it.wrapping_add(1));
        }
    }
}

/// An endpoint, as its device's responder and handler reach it.
#[derive(Clone, Copy)]
struct Server(*const Endpoint);

// SAFETY: only the endpoint's own device has the pointer, and is used under the domain's lock.
unsafe impl Send for Server {}

impl Server {
    #[inline(always)]
    fn endpoint(&self) -> &Endpoint {
        // SAFETY: the caller of `start_serving` keeps the endpoint in place while its device runs.
        unsafe { &*self.0 }
    }
}

impl Responder for Server {
    unsafe fn respond(&self, status: Status, payload: *const u8) -> Response {
        // SAFETY: the device guarantees the bytes for this call, in which they are only read.
        let payload = unsafe { Span::new(payload.cast_mut(), status.len) };
        let (endpoint, Status { tag, data, .. }) = (self.endpoint(), status);
        let label = Label { tag, data };
        if Kind::of(label) == Kind::REPLY {
            endpoint.on_reply(status.peer, label, payload);
            return Response::Handled;
        }
        // A reply from here would overtake one that is owed.
        if endpoint.rma.owed.get().is_none()
            && let Some(output) = endpoint.try_apply(label, payload)
        {
            return Response::Reply(wire::reply_label(0, Ok(())), output.start(), output.len());
        }
        Response::Declined
    }
}

impl Endpoint {
    /// An endpoint without the capabilities serves too, so that accesses to it fail and do not hang.
    ///
    /// # Safety
    /// The endpoint stays at its address for as long as its device makes progress.
    pub unsafe fn start_serving(&self) {
        let server = Server(self);
        // SAFETY: a reply is in an open region or the staging buffer, and is no longer than a short
        // read. The device has the only count of the responder.
        unsafe { (self.device.raw()).set_responder(Rc::new(server), |_, _, _| {}) };
        self.device.on_active(move |_, status, payload| {
            // SAFETY: the span is only read, during this call.
            let payload = unsafe { Span::reading(payload) };
            let (endpoint, Status { tag, data, .. }) = (server.endpoint(), status);
            let label = Label { tag, data };
            match Kind::of(label) {
                Kind::REPLY => endpoint.on_reply(status.peer, label, payload),
                Kind::HELLO => {}
                _ => endpoint.on_request(status.peer, label, payload),
            }
        });
    }

    /// Runs the device's progress. A burst of writes that it brings from the network gets one reply.
    #[inline(always)]
    pub(super) fn serving(&self, progress: impl FnOnce()) {
        self.rma.is_serving.set(true);
        progress();
        self.rma.is_serving.set(false);
        if self.rma.is_busy.get() {
            self.send_owed();
            self.rma.is_busy.set(self.check_targets());
        }
    }

    /// Sends a message if it can leave at once, which only one to a local peer can.
    #[inline(always)]
    fn try_send_active(&self, to: Peer, label: Label, payload: Span) -> bool {
        // SAFETY: a span is valid for its length.
        unsafe { (self.device.raw()).try_send_active(to, label, payload.start(), payload.len()) }
    }

    /// Gives the device a copy of a message. If the peer is lost, its accesses fail for that reason.
    #[inline(never)]
    fn queue_active(&self, to: Peer, label: Label, payload: Span) {
        let mut copy = vec![0; payload.len()];
        // SAFETY: the vector is as long, and is not otherwise used during the copy.
        unsafe { Span::new(copy.as_mut_ptr(), copy.len()) }.copy_from(payload);
        drop(self.device.start_active(to, label, copy));
    }
}
