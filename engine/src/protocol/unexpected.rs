//! Messages that arrive before their receives, and the budget for them.
//!
//! A receiver always drains its links. Past the budget it asks each sender that adds to the pile
//! for headers only, until half of the budget is free again.

use std::mem;

use ringway_fabrics::{Fabric, Frame, Link, copy};
use ringway_live::Counter;

use super::packet::{self, Control, Start};
use super::receive::Assembly;
use super::requests::Stage;
use super::{Core, Nonsense, OVERHEAD};
use crate::matching::Arrivals;
use crate::{Error, Filter, Status};

/// A place in the table keeps a buffer up to this size for its next message.
const REUSED_CAPACITY: usize = 256;

struct Kept {
    status: Status,
    /// `None` for an Eager frame.
    start: Option<Start>,
    /// What has arrived.
    payload: Vec<u8>,
    /// What it counts for against the budget.
    cost: usize,
    /// A matched probe has taken it out of the queue.
    claimed: bool,
}

pub(super) struct Unexpected {
    queue: Arrivals,
    table: Vec<Kept>,
    free: Vec<u32>,
    held: usize,
    budget: usize,
    throttled: Vec<Link>,
}

impl Unexpected {
    pub fn new(budget: usize) -> Unexpected {
        Unexpected {
            queue: Arrivals::default(),
            table: Vec::new(),
            free: Vec::new(),
            held: 0,
            budget,
            throttled: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub fn find(&mut self, filter: &Filter) -> Option<u32> {
        self.queue.find(filter)
    }

    #[cfg(any(test, fuzzing))]
    pub fn held(&self) -> usize {
        self.held
    }
}

/// # Safety
/// `piece` is readable for `len` bytes.
pub(super) unsafe fn append(payload: &mut Vec<u8>, piece: *const u8, len: usize) {
    payload.reserve_exact(len);
    // SAFETY: the caller's, and the room was just reserved.
    unsafe {
        copy::cached(piece, payload.as_mut_ptr().add(payload.len()), len);
        payload.set_len(payload.len() + len);
    }
}

impl<F: Fabric> Core<F> {
    /// Queues a message, of which `len` bytes come unasked.
    fn keep(&mut self, status: Status, start: Option<Start>, len: usize) -> u32 {
        let pile = &mut self.unexpected;
        // A header whose sender waits is paid for by the sender's own pending request.
        let is_header = len == 0 && start.is_some();
        let cost = if is_header { 0 } else { len + OVERHEAD };
        let mut kept = Kept {
            status,
            start,
            payload: Vec::new(),
            cost,
            claimed: false,
        };
        let message = pile.free.pop().unwrap_or(pile.table.len() as u32);
        match pile.table.get_mut(message as usize) {
            Some(place) => {
                kept.payload = mem::take(&mut place.payload);
                *place = kept;
            }
            None => pile.table.push(kept),
        }
        pile.table[message as usize].payload.reserve_exact(len);
        pile.queue.push(message, status.peer, status.tag);
        pile.held += cost;
        let page = &self.requests.page;
        page.add(Counter::UnexpectedMessages, 1);
        page.add(Counter::UnexpectedQueue, 1);
        page.add(Counter::UnexpectedBytes, cost as u64);
        let link = status.peer.0;
        if pile.held > pile.budget && !mem::replace(&mut self.remote(link).throttling, true) {
            self.page().add(Counter::Throttles, 1);
            self.unexpected.throttled.push(link);
            self.queue(link, Control::bare(packet::THROTTLE, 0, 0));
            self.send_controls(link);
        }
        message
    }

    #[inline(never)]
    pub(super) fn keep_eager(&mut self, status: Status, payload: *const u8) {
        let message = self.keep(status, None, status.len);
        // SAFETY: the frame is not yet consumed.
        unsafe {
            append(
                &mut self.unexpected.table[message as usize].payload,
                payload,
                status.len,
            )
        };
    }

    pub(super) fn keep_start(&mut self, status: Status, start: Start) {
        let message = self.keep(status, Some(start), start.head as usize);
        if start.head != 0 {
            self.remote(status.peer.0).assembly = Assembly::Unexpected(message);
        }
    }

    pub(super) fn keep_more(
        &mut self,
        link: Link,
        message: u32,
        frame: &Frame,
    ) -> Result<(), Nonsense> {
        let kept = &mut self.unexpected.table[message as usize];
        let head = kept.start.ok_or(Nonsense)?.head as usize;
        let left = head
            .checked_sub(kept.payload.len() + frame.len)
            .ok_or(Nonsense)?;
        // SAFETY: the frame is not yet consumed.
        unsafe { append(&mut kept.payload, frame.payload, frame.len) };
        if left == 0 {
            self.remote(link).assembly = Assembly::Nowhere;
        }
        Ok(())
    }

    /// Frees the place of a message that is out of the queue.
    fn discard(&mut self, message: u32, mut payload: Vec<u8>) {
        let pile = &mut self.unexpected;
        let kept = &mut pile.table[message as usize];
        kept.claimed = false;
        if payload.capacity() <= REUSED_CAPACITY {
            payload.clear();
            kept.payload = payload;
        }
        pile.free.push(message);
        pile.held -= kept.cost;
        let page = &self.requests.page;
        page.subtract(Counter::UnexpectedQueue, 1);
        page.subtract(Counter::UnexpectedBytes, kept.cost as u64);
        while self.unexpected.held <= self.unexpected.budget / 2
            && let Some(link) = self.unexpected.throttled.pop()
        {
            self.remote(link).throttling = false;
            self.queue(link, Control::bare(packet::RESUME, 0, 0));
            self.send_controls(link);
        }
    }

    /// Gives a claimed message to a receive.
    pub(super) fn receive_kept(&mut self, id: u32, message: u32) {
        let kept = &mut self.unexpected.table[message as usize];
        let (status, payload) = (kept.status, mem::take(&mut kept.payload));
        if let Some(start) = kept.start {
            self.begin(id, status, start, &payload);
        } else {
            self.count_received(status.len);
            self.requests[id].status = status;
            // SAFETY: it is a vector.
            unsafe { self.deliver(id, 0, payload.as_ptr(), payload.len()) };
            self.requests.complete(id);
        }
        self.discard(message, payload);
    }

    /// Withdraws a peer's message if nothing has matched it. Otherwise a Clear answers the Cancel.
    pub(super) fn on_cancel(&mut self, link: Link, send: u32) {
        let assembly = self.remote(link).assembly;
        let pile = &mut self.unexpected;
        let found = pile.queue.iter().find(|&message| {
            let kept = &pile.table[message as usize];
            kept.status.peer.0 == link
                && kept.start.is_some_and(|start| start.send == send)
                && assembly != Assembly::Unexpected(message)
        });
        if let Some(message) = found {
            pile.queue.remove(message);
            let payload = mem::take(&mut pile.table[message as usize].payload);
            self.discard(message, payload);
            self.queue(link, Control::bare(packet::CANCELLED, send, 0));
        }
    }

    /// The message that a receive would take now. It fails if none ever could arrive.
    pub fn find_message(&mut self, filter: Filter) -> Result<Option<u32>, Error> {
        match (self.unexpected.find(&filter), filter.from) {
            (None, Some(peer)) => {
                self.fabric.watch(peer.0);
                self.check_peer(peer).map(|()| None)
            }
            (found, _) => Ok(found),
        }
    }

    pub fn message_status(&self, message: u32) -> Status {
        self.unexpected.table[message as usize].status
    }

    pub fn claim_message(&mut self, message: u32) {
        self.unexpected.queue.remove(message);
        self.unexpected.table[message as usize].claimed = true;
    }

    pub fn is_claimed(&self, message: u32) -> bool {
        self.unexpected
            .table
            .get(message as usize)
            .is_some_and(|kept| kept.claimed)
    }

    pub(super) fn claimed_status(&self, message: u32) -> Status {
        assert!(self.is_claimed(message), "the claim is stale");
        self.message_status(message)
    }

    pub unsafe fn receive_claimed(
        &mut self,
        message: u32,
        buffer: *mut u8,
        capacity: usize,
    ) -> u32 {
        let id = self.requests.open(
            Stage::Moving,
            self.claimed_status(message),
            buffer,
            capacity,
        );
        self.receive_kept(id, message);
        id
    }
}
