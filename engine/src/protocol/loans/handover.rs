//! Requests that end with a buffer: those for loans, and receives in place.

use std::mem;
use std::ptr::{self, NonNull};

use ringway_fabrics::Fabric;
use ringway_fabrics::memory::loans::Lease;
use rustc_hash::FxHashMap;

use crate::protocol::Core;
use crate::protocol::requests::{Purpose, Requests, SideTable, Stage};
use crate::{Error, Peer};

/// A buffer that the program may use.
pub(crate) enum Held {
    /// To fill, and to send to this peer.
    Loan(Peer, Lease),
    /// To read.
    Message(Lease),
}

/// Where a request's buffer goes.
#[derive(Clone, Copy, Default)]
pub(crate) enum Destination {
    /// It waits for [`Core::take_ready`].
    #[default]
    Request,
    /// The device keeps it, and writes its address here. The pointer is valid until then.
    Address(NonNull<*mut u8>),
    /// It is given back.
    Nobody,
}

#[derive(Default)]
pub(super) struct Handover {
    destination: Destination,
    /// The buffer into which a plain message is arriving.
    pub arriving: Option<Lease>,
    ready: Option<Held>,
}

#[derive(Default)]
pub(super) struct Handovers {
    pub by_request: SideTable<Handover>,
    /// The buffers that the program knows only by their addresses.
    by_address: FxHashMap<usize, Held>,
}

impl Handovers {
    /// Frees the buffers of the receives that lost their peers midway.
    pub fn drop_failed(&mut self, requests: &Requests) {
        for (id, handover) in (0..).zip(self.by_request.iter_mut()) {
            if !(requests[id].is_pending() && requests[id].purpose == Purpose::InPlace) {
                handover.arriving = None;
            }
        }
    }

    pub fn leak_arriving(&mut self) {
        (self.by_request.iter_mut()).for_each(|it| mem::forget(it.arriving.take()));
    }
}

impl<F: Fabric> Core<F> {
    /// Makes a request that has just been opened, with no buffer, one that ends with a buffer.
    pub(super) fn expect_buffer(&mut self, id: u32, purpose: Purpose, destination: Destination) {
        // A message then takes the paths for a callback, which look at the purpose.
        self.requests[id].use_callback(0);
        self.requests[id].purpose = purpose;
        if let Destination::Address(address) = destination {
            // SAFETY: the pointer is valid until the buffer is handed over.
            unsafe { address.write(ptr::null_mut()) };
        }
        let handover = Handover {
            destination,
            ..Handover::default()
        };
        self.loans.handovers.by_request.set(id, handover);
    }

    /// Gives a pending request its buffer, which nothing else uses any more.
    pub(super) fn hand_over(&mut self, id: u32, held: Held) {
        let len = self.requests[id].status.len;
        self.requests[id].use_callback(len);
        let handover = &mut self.loans.handovers.by_request[id];
        match handover.destination {
            Destination::Request => handover.ready = Some(held),
            // SAFETY: the pointer is valid until the buffer is handed over, which happens once.
            Destination::Address(address) => unsafe { address.write(self.keep(held)) },
            Destination::Nobody => {}
        }
    }

    pub(super) fn fail(&mut self, id: u32, error: Error) {
        self.failures.set(id, Some(error));
        self.requests.end(id, Stage::Failed);
    }

    /// The buffer of such a request, once it has one.
    #[inline]
    pub fn take_ready(&mut self, id: u32) -> Option<Held> {
        self.loans.handovers.by_request[id].ready.take()
    }

    /// Has such a request give its buffer back, now or when it gets one.
    pub fn decline_buffer(&mut self, id: u32) {
        let handover = &mut self.loans.handovers.by_request[id];
        (handover.destination, handover.ready) = (Destination::Nobody, None);
    }

    /// Keeps a buffer until [`Core::take_kept`], and returns its address.
    #[inline]
    pub fn keep(&mut self, held: Held) -> *mut u8 {
        let (Held::Loan(_, lease) | Held::Message(lease)) = &held;
        let start = lease.start();
        self.loans.handovers.by_address.insert(start.addr(), held);
        start
    }

    #[inline]
    pub fn take_kept(&mut self, start: *const u8) -> Option<Held> {
        self.loans.handovers.by_address.remove(&start.addr())
    }
}
