//! Messages that arrive before their receives.
//!
//! Once many wait, later ones are packed in the `overflow`, and are all younger than those in the
//! queue. `budget` limits their bytes.

use std::mem;

use ringway_fabrics::{Buf, BufMut, Fabric, Link, MemoryDescriptor};
use ringway_live::{Counter, Page};

use super::budget::{Budget, BudgetClass};
use super::inbound::Reassembly;
use super::overflow::{Body, Overflow, Record};
use super::packet::{self, Control, Rts};
use super::requests::Stage;
use super::spare::SpareBuffers;
use super::{Core, ProtocolError};
use crate::matching::Arrivals;
use crate::{Error, Filter, Peer, Status};

/// An entry in the table keeps a buffer up to this size for its next message. Longer ones are shared.
const REUSED_CAPACITY: usize = 256;

/// What an entry costs, with the allocator's share and those of the queue and of one index.
const ENTRY: usize = size_of::<Stored>() + 104;
/// The queue has an entry for each such part of the budget.
const BUDGET_PER_ENTRY: usize = 1 << 10;
/// The longest payload that is packed.
const PACKED: usize = 256;
/// Stands for the message that the last search found in the overflow.
const FOUND: u32 = u32::MAX;
/// In place of a stored RTS's head: the message is a loan.
const LOAN: u32 = u32::MAX;

struct Stored {
    status: Status,
    /// `None` for an Eager frame.
    rts: Option<Rts>,
    /// What has arrived.
    payload: Vec<u8>,
    /// What it counts for against the budget.
    cost: usize,
    /// A matched probe has taken it out of the queue.
    claimed: bool,
}

pub(super) struct Unexpected {
    /// How many are in the queue and the overflow.
    waiting: usize,
    queue: Arrivals,
    /// See `private`. These do not count as waiting, and never overflow.
    private: Arrivals,
    overflow: Overflow,
    found: Option<Record>,
    table: Vec<Stored>,
    free: Vec<u32>,
    /// What the page says is held.
    shown: usize,
    pub budget: Budget,
    pub spare: SpareBuffers,
}

impl Unexpected {
    pub fn new(budget: usize) -> Unexpected {
        Unexpected {
            waiting: 0,
            queue: Arrivals::default(),
            private: Arrivals::default(),
            overflow: Overflow::default(),
            found: None,
            table: Vec::new(),
            free: Vec::new(),
            shown: 0,
            budget: Budget::new(budget),
            spare: SpareBuffers::default(),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.waiting == 0
    }

    /// Whether a message from a link is stored, claimed or not. A flood may hold any link's.
    pub fn may_hold(&self, link: Link) -> bool {
        let is_from = |message: u32| self.table[message as usize].status.peer.0 == link;
        let entries = (0..self.table.len() as u32)
            .filter(|&it| is_from(it))
            .count();
        !self.overflow.is_empty() || entries > self.free.iter().filter(|&&it| is_from(it)).count()
    }

    #[inline(always)]
    pub fn find(&mut self, filter: &Filter) -> Option<u32> {
        match self.queue.find(filter) {
            None if !self.overflow.is_empty() => self.find_packed(filter),
            found => found,
        }
    }

    pub fn find_private(&mut self, filter: &Filter) -> Option<Status> {
        Some(self.table[self.private.find(filter)? as usize].status)
    }

    #[inline]
    pub fn take_private(&mut self, filter: &Filter) -> Option<u32> {
        (self.private.find(filter)).inspect(|&message| self.private.remove(message))
    }

    #[cold]
    fn find_packed(&mut self, filter: &Filter) -> Option<u32> {
        if self.overflow.wants_index() || self.waiting < self.budget.size / BUDGET_PER_ENTRY / 2 {
            self.unpack();
            return self.queue.find(filter);
        }
        self.found = self.overflow.find(filter);
        self.found.as_ref().map(|_| FOUND)
    }

    #[inline]
    fn overflows(&self) -> bool {
        self.waiting >= self.budget.size / BUDGET_PER_ENTRY || !self.overflow.is_empty()
    }

    #[inline]
    fn show_held(&mut self, page: &Page) {
        let held = self.budget.held();
        let change = held.wrapping_sub(mem::replace(&mut self.shown, held));
        page.add(Counter::UnexpectedBytes, change as u64);
    }

    /// Moves all of the overflow to the queue.
    fn unpack(&mut self) {
        let overflow = mem::take(&mut self.overflow);
        let each = (overflow.records()).map(|it| (it.arrival, self.insert_packed(&overflow, &it)));
        let mut messages = Vec::from_iter(each);
        messages.sort_unstable();
        for (_, message) in messages {
            let status = self.table[message as usize].status;
            self.queue.push(message, status.peer, status.tag);
        }
    }

    fn insert_packed(&mut self, overflow: &Overflow, record: &Record) -> u32 {
        self.budget.refund(BudgetClass::Short, record.cost());
        match overflow.body(record) {
            Body::Whole(payload) => {
                let message = self.insert(record.status, None, payload.len());
                self.table[message as usize].payload.extend(payload);
                message
            }
            Body::Rts(send) => {
                // Without a memory descriptor it comes in frames, as so short a message would anyway.
                let rts = Rts {
                    len: record.status.len as u64,
                    head: 0,
                    send,
                    buffer: MemoryDescriptor::default(),
                };
                self.insert(record.status, Some(rts), 0)
            }
            Body::Stored(message) => message,
        }
    }

    #[cold]
    fn take_found(&mut self) -> u32 {
        let record = self.found.take().expect("a search came first");
        let mut overflow = mem::take(&mut self.overflow);
        let message = self.insert_packed(&overflow, &record);
        overflow.remove(&record);
        self.overflow = overflow;
        message
    }

    /// Finds an entry in the table for a message, of which `len` bytes come before any CTS.
    #[inline(always)]
    fn insert(&mut self, status: Status, rts: Option<Rts>, len: usize) -> u32 {
        // An RTS whose sender waits is paid for by the sender's own pending request.
        let is_bare_rts = len == 0 && rts.is_some();
        let cost = if is_bare_rts { 0 } else { len + ENTRY };
        self.budget.charge(class_of(status, rts), cost);
        let message = self.free.pop().unwrap_or_else(|| self.grow(status));
        let stored = &mut self.table[message as usize];
        (stored.status, stored.rts, stored.cost) = (status, rts, cost);
        if len > REUSED_CAPACITY {
            stored.payload = self.spare.take(len, self.budget.room());
        } else {
            stored.payload.reserve_exact(len);
        }
        message
    }

    #[cold]
    fn grow(&mut self, status: Status) -> u32 {
        self.table.push(Stored {
            status,
            rts: None,
            payload: Vec::new(),
            cost: 0,
            claimed: false,
        });
        self.table.len() as u32 - 1
    }
}

#[inline]
fn class_of(status: Status, rts: Option<Rts>) -> BudgetClass {
    BudgetClass::of(status.len, rts.is_some_and(|it| it.send != Rts::NO_REPLY))
}

impl<F: Fabric> Core<F> {
    /// Queues a message, of which `len` bytes come before any CTS.
    #[inline(always)]
    fn store(&mut self, status: Status, rts: Option<Rts>, len: usize) -> u32 {
        let unexpected = &mut self.unexpected;
        let message = unexpected.insert(status, rts, len);
        if unexpected.overflows() {
            unexpected.overflow.push(status, Body::Stored(message));
        } else {
            unexpected.queue.push(message, status.peer, status.tag);
        }
        self.count_arrival(status.peer.0, class_of(status, rts));
        message
    }

    #[cold]
    fn pack(&mut self, status: Status, body: Body<'_>) {
        let cost = self.unexpected.overflow.push(status, body);
        self.unexpected.budget.charge(BudgetClass::Short, cost);
        self.count_arrival(status.peer.0, BudgetClass::Short);
    }

    #[inline(always)]
    fn count_arrival(&mut self, link: Link, class: BudgetClass) {
        self.unexpected.waiting += 1;
        self.count_stored(link, class);
    }

    #[inline(always)]
    fn count_stored(&mut self, link: Link, class: BudgetClass) {
        let unexpected = &mut self.unexpected;
        let page = &self.requests.page;
        page.add(Counter::UnexpectedMessages, 1);
        page.add(Counter::UnexpectedQueue, 1);
        unexpected.show_held(page);
        self.throttle_if_over(link, class);
    }

    #[inline(never)]
    pub(super) fn store_eager(&mut self, status: Status, payload: Buf) {
        if status.len <= PACKED && self.unexpected.overflows() {
            return self.pack_eager(status, payload);
        }
        self.store_whole(status, None, payload);
    }

    #[cold]
    fn pack_eager(&mut self, status: Status, payload: Buf) {
        let mut bytes = [0; PACKED];
        BufMut::from(&mut bytes[..]).copy_from(payload);
        self.pack(status, Body::Whole(&bytes[..status.len]));
    }

    #[inline(always)]
    pub(super) fn store_whole(&mut self, status: Status, rts: Option<Rts>, payload: Buf) {
        let message = self.store(status, rts, status.len);
        payload.append_to(&mut self.unexpected.table[message as usize].payload);
    }

    /// Queues a loan, and returns its number. Its bytes stay in its sender's memory.
    pub(super) fn store_loan(&mut self, status: Status) -> u32 {
        let rts = Rts {
            len: status.len as u64,
            head: LOAN,
            send: Rts::NO_REPLY,
            buffer: MemoryDescriptor::default(),
        };
        // No pending send pays for the entry, so it must count as one with a payload does.
        self.store(status, Some(rts), 1)
    }

    pub(super) fn store_rts(&mut self, status: Status, rts: Rts) {
        let is_short = status.len <= self.table(status.peer.0).eager_limit;
        if rts.head == 0 && is_short && self.unexpected.overflows() {
            return self.pack(status, Body::Rts(rts.send));
        }
        let message = self.store(status, Some(rts), rts.head as usize);
        if rts.head != 0 {
            self.links.of(status.peer.0).reassembly = Reassembly::Unexpected(message);
        }
    }

    pub(super) fn store_private(&mut self, status: Status, rts: Rts, enclosed: Option<Buf>) {
        let (link, head) = (status.peer.0, rts.head as usize);
        let rts = enclosed.is_none().then_some(rts);
        let message = self.unexpected.insert(status, rts, head);
        (self.unexpected.private).push(message, status.peer, status.tag);
        if let Some(payload) = enclosed {
            payload.append_to(&mut self.unexpected.table[message as usize].payload);
        } else if head != 0 {
            self.links.of(link).reassembly = Reassembly::Unexpected(message);
        }
        self.count_stored(link, class_of(status, rts));
    }

    /// Keeps an RTS that has no head as a message that is claimed already.
    pub(super) fn store_claimed(&mut self, status: Status, rts: Rts) -> u32 {
        let message = self.unexpected.insert(status, Some(rts), 0);
        self.unexpected.table[message as usize].claimed = true;
        self.page().add(Counter::UnexpectedQueue, 1);
        message
    }

    /// Drops a removed peer's messages, but for those that are claimed.
    pub(super) fn discard_messages_from(&mut self, peer: Peer) {
        let theirs = Filter {
            from: Some(peer),
            ..Filter::any()
        };
        while let Some(message) = self.unexpected.find(&theirs) {
            let message = self.claim_message(message);
            self.drop_stored_loan(message);
            self.discard(message);
        }
        while let Some(message) = self.unexpected.take_private(&theirs) {
            self.discard(message);
        }
        self.discard_unhandled(peer);
    }

    pub(super) fn store_head(
        &mut self,
        link: Link,
        message: u32,
        chunk: Buf,
    ) -> Result<(), ProtocolError> {
        let stored = &mut self.unexpected.table[message as usize];
        let head = stored.rts.ok_or(ProtocolError)?.head as usize;
        let left = head
            .checked_sub(stored.payload.len() + chunk.len())
            .ok_or(ProtocolError)?;
        chunk.append_to(&mut stored.payload);
        if left == 0 {
            self.links.of(link).reassembly = Reassembly::Nowhere;
            self.end_head(link);
        }
        Ok(())
    }

    /// Frees the entry of a message that is out of the queue.
    #[inline(always)]
    pub(super) fn discard(&mut self, message: u32) {
        let unexpected = &mut self.unexpected;
        let stored = &mut unexpected.table[message as usize];
        stored.claimed = false;
        (unexpected.budget).refund(class_of(stored.status, stored.rts), stored.cost);
        stored.payload.clear();
        if stored.payload.capacity() > REUSED_CAPACITY {
            (unexpected.spare).keep(mem::take(&mut stored.payload), unexpected.budget.room());
        }
        unexpected.free.push(message);
        let page = &self.requests.page;
        page.subtract(Counter::UnexpectedQueue, 1);
        unexpected.show_held(page);
        self.resume_if_under();
    }

    /// Gives a claimed message to a receive.
    pub(super) fn receive_stored(&mut self, id: u32, message: u32) {
        let stored = &mut self.unexpected.table[message as usize];
        let (status, payload) = (stored.status, mem::take(&mut stored.payload));
        if let Some(rts) = stored.rts {
            match rts.head {
                LOAN => self.receive_stored_loan(id, status, message),
                _ => self.begin(id, status, rts, &payload),
            }
        } else {
            self.fill(id, status, payload[..].into());
            self.requests.complete(id);
        }
        self.unexpected.table[message as usize].payload = payload;
        self.discard(message);
    }

    /// Receives the message that a filter matches, with no request, if it is eager and fits.
    #[inline(never)]
    pub(super) fn try_receive_unexpected(
        &mut self,
        filter: &Filter,
        buffer: BufMut,
    ) -> Option<Status> {
        let message = self.unexpected.queue.find(filter)?;
        let status = self.copy_stored(message, buffer)?;
        self.unexpected.queue.remove(message);
        self.unexpected.waiting -= 1;
        self.discard(message);
        Some(status)
    }

    /// Receives a claimed message with no request, if it is eager and fits.
    #[inline]
    pub fn try_receive_claimed(&mut self, message: u32, buffer: BufMut) -> Option<Status> {
        self.claimed_status(message);
        let status = self.copy_stored(message, buffer)?;
        self.discard(message);
        Some(status)
    }

    #[inline(always)]
    fn copy_stored(&self, message: u32, buffer: BufMut) -> Option<Status> {
        let stored = &self.unexpected.table[message as usize];
        (stored.rts.is_none() && stored.status.len <= buffer.len()).then(|| {
            buffer.copy_from(stored.payload[..].into());
            self.count_received(stored.status.len);
            stored.status
        })
    }

    /// Withdraws a peer's message if nothing has matched it. Otherwise a CTS answers the Cancel.
    pub(super) fn on_cancel(&mut self, link: Link, send: u32) {
        let reassembly = self.links.of(link).reassembly;
        let unexpected = &mut self.unexpected;
        unexpected.unpack();
        let is_named = |&message: &u32| {
            let stored = &unexpected.table[message as usize];
            stored.status.peer.0 == link
                && stored.rts.is_some_and(|rts| rts.send_id() == send)
                && reassembly != Reassembly::Unexpected(message)
        };
        let message =
            match [&unexpected.queue, &unexpected.private].map(|it| it.iter().find(is_named)) {
                [Some(message), _] => {
                    unexpected.queue.remove(message);
                    unexpected.waiting -= 1;
                    message
                }
                [_, Some(message)] => {
                    unexpected.private.remove(message);
                    message
                }
                _ => return,
            };
        self.discard(message);
        self.queue(link, Control::bare(packet::CANCELLED, send, 0));
    }

    /// The message that a receive would take now. It fails if none ever could arrive.
    #[inline(always)]
    pub fn find_message(&mut self, filter: Filter) -> Result<Option<u32>, Error> {
        match (self.unexpected.find(&filter), filter.from) {
            (None, Some(peer)) => {
                self.fabric.watch(peer.0);
                self.check_peer(peer).map(|()| None)
            }
            (None, None) if self.departures.has_senders() => {
                self.check_senders(&filter).map(|()| None)
            }
            (found, _) => Ok(found),
        }
    }

    #[inline]
    pub fn message_status(&self, message: u32) -> Status {
        match &self.unexpected.found {
            Some(record) if message == FOUND => record.status,
            _ => self.unexpected.table[message as usize].status,
        }
    }

    /// Takes the message that was just found, and returns its number from now on.
    #[must_use]
    #[inline]
    pub fn claim_message(&mut self, mut message: u32) -> u32 {
        let unexpected = &mut self.unexpected;
        match message {
            FOUND => message = unexpected.take_found(),
            _ => unexpected.queue.remove(message),
        }
        unexpected.waiting -= 1;
        unexpected.table[message as usize].claimed = true;
        message
    }

    #[inline]
    pub fn is_claimed(&self, message: u32) -> bool {
        self.unexpected
            .table
            .get(message as usize)
            .is_some_and(|stored| stored.claimed)
    }

    pub(super) fn claimed_status(&self, message: u32) -> Status {
        assert!(self.is_claimed(message), "the claim is stale");
        self.message_status(message)
    }

    pub fn receive_claimed(&mut self, message: u32, buffer: BufMut<'static>) -> u32 {
        let status = self.claimed_status(message);
        let id = self.requests.open_receive(Stage::InFlight, status, buffer);
        self.receive_stored(id, message);
        id
    }
}
