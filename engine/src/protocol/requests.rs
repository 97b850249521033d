//! The table of sends and receives. A request's number is its index in the table.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use ringway_fabrics::{Buf, BufMut, Link};
use ringway_live::{Counter, Page, Tiny};

use super::watchers::{self, Failure, Watchers};
use crate::{Peer, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Free,
    /// A receive that any peer's message may match.
    PostedForAny,
    /// A receive for the peer in its status.
    Posted,
    /// A send of which nothing has left.
    Queued,
    /// The peer knows its number, or bytes are on their way.
    InFlight,
    /// A collective, which its team ends.
    Running,
    /// Done but for control packets that are yet to leave.
    Closing,
    Done,
    Truncated,
    Cancelled,
    /// A one-sided operation that its target would not carry out.
    Refused,
    /// A collective or a loan that has failed.
    Failed,
    Lost,
}

/// What a request is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Receive,
    Send,
    /// An active message's send.
    Active,
    /// A put, a get or an atomic.
    Access,
    /// See `private`.
    PrivateReceive,
    /// A receive that is given its buffer when it matches.
    InPlace,
    /// A wait for a buffer to send.
    Loan,
    Collective,
}

/// What happens to a request when it is done. It is one of the first five, with or without the last.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Disposition(u8);

impl Disposition {
    /// It stays until its holder asks for the result.
    const HELD: Disposition = Disposition(0);
    /// Likewise, and its number is queued.
    const REPORTED: Disposition = Disposition(1);
    /// It stays until the device frees the buffer that it has taken over.
    const ORPHANED: Disposition = Disposition(2);
    /// Nobody will ask for the result.
    const DETACHED: Disposition = Disposition(3);
    /// It stays until its callback runs.
    const CALLED: Disposition = Disposition(4);
    /// It is pending, and has counters.
    const COUNTED: u8 = 8;

    #[inline(always)]
    fn kind(self) -> Disposition {
        Disposition(self.0 & !Disposition::COUNTED)
    }

    #[inline(always)]
    fn set(&mut self, kind: Disposition) {
        self.0 = self.0 & Disposition::COUNTED | kind.0;
    }
}

pub(crate) struct Request {
    pub stage: Stage,
    pub purpose: Purpose,
    /// Its bytes pass through a callback, and it has no buffer.
    pub has_callback: bool,
    disposition: Disposition,
    pub status: Status,
    /// A send's `Buf`, or any other request's `BufMut`; unless it has a callback.
    start: *mut u8,
    capacity: usize,
}

impl Request {
    #[inline(always)]
    pub fn link(&self) -> Link {
        self.status.peer.0
    }

    #[inline(always)]
    pub fn start(&self) -> *const u8 {
        self.start
    }

    /// How many bytes the buffer, or the callback, has or takes.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Has a callback of this capacity stand in for the buffer.
    pub fn use_callback(&mut self, capacity: usize) {
        (self.has_callback, self.capacity) = (true, capacity);
    }

    /// Gives a receive a buffer in the place of its callback.
    pub fn use_buffer(&mut self, buffer: BufMut<'static>) {
        (self.has_callback, self.start, self.capacity) = (false, buffer.start(), buffer.len());
    }

    /// A pending send's buffer. With a callback it is empty.
    #[inline(always)]
    pub fn source(&self) -> Buf<'static> {
        debug_assert!(self.is_send() && self.is_pending());
        // SAFETY: this is the `Buf` that `open_send` was given, or no bytes.
        unsafe {
            Buf::new(
                self.start,
                if self.has_callback { 0 } else { self.capacity },
            )
        }
    }

    /// The buffer of a pending request that is no send. With a callback it is empty.
    #[inline(always)]
    pub fn sink(&self) -> BufMut<'static> {
        debug_assert!(!self.is_send() && self.is_pending());
        // SAFETY: this is the `BufMut` that `open_receive` was given, or no bytes.
        unsafe {
            BufMut::new(
                self.start,
                if self.has_callback { 0 } else { self.capacity },
            )
        }
    }

    /// Whether it is a tagged message's send.
    #[inline(always)]
    pub fn is_send(&self) -> bool {
        self.purpose == Purpose::Send
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.stage >= Stage::Done
    }

    /// Whether a flush waits for it.
    pub fn is_outgoing(&self) -> bool {
        matches!(
            self.purpose,
            Purpose::Send | Purpose::Active | Purpose::Access
        )
    }

    fn failure(&self) -> Option<Failure> {
        (self.stage != Stage::Done).then_some((self.status.peer, self.stage))
    }

    pub fn is_pending(&self) -> bool {
        self.stage != Stage::Free && !self.is_done()
    }
}

pub(crate) struct Requests {
    table: Vec<Request>,
    /// The first free index, or `u32::MAX`. Each names the next in its `status.data`.
    free: u32,
    /// How many are not yet done.
    pending: usize,
    has_hook: bool,
    /// In the order in which they ended. Some may have been freed since.
    reports: VecDeque<u32>,
    watchers: Watchers,
    /// A handler or a callback may be due.
    pub has_calls: bool,
    pub page: Page,
}

#[inline(always)]
fn gauge_of(is_send: bool) -> Counter {
    match is_send {
        true => Counter::PendingSends,
        false => Counter::PendingReceives,
    }
}

impl Requests {
    pub fn new(page: Page) -> Requests {
        Requests {
            table: Vec::new(),
            free: u32::MAX,
            pending: 0,
            has_hook: false,
            reports: VecDeque::new(),
            watchers: Watchers::default(),
            has_calls: false,
            page,
        }
    }

    #[inline(always)]
    pub fn open_send(&mut self, status: Status, data: Buf<'static>) -> u32 {
        self.open(Stage::Queued, status, data.start().cast_mut(), data.len())
    }

    #[inline(always)]
    pub fn open_receive(&mut self, stage: Stage, status: Status, buffer: BufMut<'static>) -> u32 {
        debug_assert!(stage != Stage::Queued);
        self.open(stage, status, buffer.start(), buffer.len())
    }

    #[inline(always)]
    fn open(&mut self, stage: Stage, status: Status, start: *mut u8, capacity: usize) -> u32 {
        if self.next_free().is_none() {
            self.grow();
        }
        let id = self.free;
        let request = &mut self.table[id as usize];
        self.free = request.status.data;
        let is_send = stage == Stage::Queued;
        *request = Request {
            stage,
            purpose: if is_send {
                Purpose::Send
            } else {
                Purpose::Receive
            },
            has_callback: false,
            disposition: Disposition::HELD,
            status,
            start,
            capacity,
        };
        self.pending += 1;
        self.page.add(gauge_of(is_send), 1);
        id
    }

    #[inline(always)]
    pub fn next_free(&self) -> Option<u32> {
        self.get(self.free).map(|_| self.free)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        // The top numbers mean "none" in tables, and the top bits are flags in an RTS.
        assert!(self.table.len() < (1 << 30) - 1, "2^30 requests at once");
        self.free = self.table.len() as u32;
        self.table.push(Request {
            stage: Stage::Free,
            purpose: Purpose::Receive,
            has_callback: false,
            disposition: Disposition::HELD,
            status: Status {
                peer: Peer(Link(0)),
                tag: 0,
                data: u32::MAX,
                len: 0,
            },
            start: std::ptr::null_mut(),
            capacity: 0,
        });
    }

    /// Ends a pending request with one of the stages from `Done` on.
    #[inline(always)]
    pub fn end(&mut self, id: u32, outcome: Stage) {
        self.page.subtract(gauge_of(self[id].is_send()), 1);
        self.end_uncounted(id, outcome);
    }

    /// Ends a receive that a tiny message has matched, and counts both in one add.
    ///
    /// # Safety
    /// `len`, the message's, is at most 16.
    #[inline(always)]
    pub unsafe fn end_tiny(&mut self, id: u32, len: usize) {
        // SAFETY: the caller guarantees that the length is tiny.
        unsafe { self.page.tally(Tiny::Matched, len) };
        self.end_uncounted(id, Stage::Done);
    }

    #[inline(always)]
    fn end_uncounted(&mut self, id: u32, outcome: Stage) {
        debug_assert!(self[id].is_pending() && outcome >= Stage::Done);
        self.pending -= 1;
        let request = &mut self[id];
        request.stage = outcome;
        if request.disposition != Disposition::HELD {
            self.dispose(id);
        }
    }

    #[inline(never)]
    fn dispose(&mut self, id: u32) {
        let (disposition, failure) = (self[id].disposition, self[id].failure());
        let kind = disposition.kind();
        if kind != disposition {
            self[id].disposition = kind;
            (self.watchers.counters[id].drain(..)).for_each(|counter| counter.add(failure));
        }
        if let (Some(failure), Disposition::ORPHANED | Disposition::DETACHED) = (failure, kind)
            && self[id].is_outgoing()
            && failure.1 != Stage::Cancelled
        {
            (self.watchers.unseen.entry(failure.0.0.0)).or_insert(failure);
        }
        match kind {
            Disposition::REPORTED => self.reports.push_back(id),
            Disposition::DETACHED => self.release(id),
            Disposition::CALLED => {
                self.watchers.ended.push_back(id);
                self.has_calls = true;
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn hand_over(&mut self, id: u32, kind: Disposition) {
        assert!(self.is_held(id), "the ticket is stale");
        self[id].disposition.set(kind);
        if self[id].is_done() {
            self.dispose(id);
        }
    }

    pub fn count(&mut self, id: u32, counter: &watchers::Counter) {
        assert!(self[id].stage != Stage::Free, "the ticket is stale");
        if self[id].is_done() {
            return counter.add(self[id].failure());
        }
        self[id].disposition.0 |= Disposition::COUNTED;
        self.watchers.counters.entry(id).push(counter.clone());
    }

    /// Has [`Requests::next_called`] give a request once it is done.
    pub fn call_at_end(&mut self, id: u32) {
        self.hand_over(id, Disposition::CALLED);
    }

    /// How many requests [`Requests::next_called`] has to give.
    #[inline(always)]
    pub fn calls_due(&self) -> usize {
        self.watchers.ended.len()
    }

    pub fn next_called(&mut self) -> u32 {
        let id = self.watchers.ended.pop_front().expect("a call is due");
        let is_due = self[id].is_done() && self[id].disposition == Disposition::CALLED;
        assert!(is_due, "a ticket was used after it was given a callback");
        id
    }

    /// The first failure, with one peer or with any, that nobody has been told of. The rest with
    /// that peer, or with any, are forgotten.
    pub fn take_failure(&mut self, peer: Option<Peer>) -> Option<Failure> {
        let unseen = &mut self.watchers.unseen;
        match peer {
            Some(peer) => unseen.remove(&peer.0.0),
            None => std::mem::take(unseen).into_values().next(),
        }
    }

    /// Ends a request whose message has passed.
    #[inline(always)]
    pub fn complete(&mut self, id: u32) {
        let fitted = self[id].status.len <= self[id].capacity;
        self.end(
            id,
            if fitted {
                Stage::Done
            } else {
                Stage::Truncated
            },
        );
    }

    #[inline(always)]
    pub fn release(&mut self, id: u32) {
        let request = &mut self.table[id as usize];
        assert!(request.stage != Stage::Free, "the ticket is stale");
        request.stage = Stage::Free;
        request.status.data = std::mem::replace(&mut self.free, id);
    }

    /// Frees a request that has succeeded. A detached one never stays at that stage.
    #[inline(always)]
    pub fn take_success(&mut self, id: u32) -> Option<Status> {
        let status = self.get(id).filter(|it| it.stage == Stage::Done)?.status;
        self.release(id);
        Some(status)
    }

    pub fn detach(&mut self, id: u32) {
        self.hand_over(id, Disposition::DETACHED);
    }

    #[inline(always)]
    pub fn report(&mut self, id: u32) {
        self.hand_over(id, Disposition::REPORTED);
    }

    #[inline(always)]
    pub fn next_reported(&mut self) -> Option<u32> {
        loop {
            let id = self.reports.pop_front()?;
            let request = &mut self[id];
            if request.is_done() && request.disposition == Disposition::REPORTED {
                request.disposition = Disposition::HELD;
                return Some(id);
            }
        }
    }

    /// Keeps a pending request until it is released. So a waiter never returns while its buffer
    /// is in use, whatever was done with a copy of its ticket.
    pub fn hold(&mut self, id: u32) {
        assert!(self[id].is_pending(), "the ticket is stale");
        self[id].disposition.set(Disposition::HELD);
    }

    /// Takes a request from its holder, and keeps it until [`Requests::reap`].
    pub fn orphan(&mut self, id: u32) {
        if self.is_held(id) {
            self.hand_over(id, Disposition::ORPHANED);
        }
    }

    /// Frees an orphan that is done. Returns whether its buffer is free, and does not panic,
    /// whatever was done with a copy of its ticket.
    pub fn reap(&mut self, id: u32) -> bool {
        if self[id].is_done() && self[id].disposition == Disposition::ORPHANED {
            self.release(id);
        }
        !self[id].is_pending()
    }

    /// Whether it is pending, is no receive, and has nobody to wait for it or to be called.
    pub fn is_unflushed(&self, id: u32) -> bool {
        self[id].is_pending()
            && !matches!(self[id].purpose, Purpose::Receive | Purpose::InPlace)
            && matches!(
                self[id].disposition.kind(),
                Disposition::ORPHANED | Disposition::DETACHED
            )
    }

    /// Whether a caller has a ticket with this number.
    #[inline(always)]
    pub fn is_held(&self, id: u32) -> bool {
        self.get(id).is_some_and(|request| {
            request.stage != Stage::Free
                && matches!(
                    request.disposition.kind(),
                    Disposition::HELD | Disposition::REPORTED
                )
        })
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&Request> {
        self.table.get(id as usize)
    }

    #[inline(always)]
    pub fn pending(&self) -> usize {
        self.pending
    }

    #[inline(always)]
    pub fn is_only_hook_pending(&self) -> bool {
        self.has_hook && self.pending == 1
    }

    /// Counts a progress hook among the pending requests, or stops doing so.
    pub fn count_progress_hook(&mut self, is_set: bool) {
        self.has_hook = is_set;
        match is_set {
            true => self.pending += 1,
            false => self.pending -= 1,
        }
    }

    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.table.len() as u32
    }
}

impl Index<u32> for Requests {
    type Output = Request;

    #[inline(always)]
    fn index(&self, id: u32) -> &Request {
        &self.table[id as usize]
    }
}

impl IndexMut<u32> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut Request {
        &mut self.table[id as usize]
    }
}

/// State that only some requests need, by request number, so that the rest never touch it.
#[derive(Default)]
pub(super) struct SideTable<T>(Vec<T>);

impl<T: Default> SideTable<T> {
    #[inline]
    pub fn entry(&mut self, id: u32) -> &mut T {
        if id as usize >= self.0.len() {
            self.0.resize_with(id as usize + 1, T::default);
        }
        &mut self.0[id as usize]
    }

    pub fn set(&mut self, id: u32, value: T) -> T {
        std::mem::replace(self.entry(id), value)
    }

    /// The entries, from that of request 0 on.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T> Index<u32> for SideTable<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.0[id as usize]
    }
}

impl<T> IndexMut<u32> for SideTable<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.0[id as usize]
    }
}
