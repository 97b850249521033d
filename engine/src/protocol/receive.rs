//! The receiver's side of a message.

use std::hint::spin_loop;

use ringway_fabrics::{Fabric, Frame, Glance, Header, Link, Offer, Reach, Tally, copy, memcheck};
use ringway_live::{Counter, Tiny};

use super::packet::{self, Control, Start};
use super::requests::Stage;
use super::{Core, Nonsense};
use crate::{Filter, Peer, Status};

/// More than the share of the last-level cache that a core can count on.
const FLOOD: usize = 12 << 20;

/// A receive that has matched a Start. Offsets are from the start of the message.
#[derive(Clone, Copy, Default)]
pub(super) struct Incoming {
    /// The bytes that are still to arrive, by any path.
    pub missing: usize,
    /// Those of them that the peer has not yet been asked for. A queue holds the request meanwhile.
    pub unasked: usize,
    /// The part that is asked for, after the head.
    pub head: usize,
    pub end: usize,
    /// What the Start said.
    pub send: u32,
    pub offer: Offer,
    pub reach: Reach,
    pub tally: Tally,
    /// The receiver has itself copied all from here on.
    pub back: usize,
    /// It has taken from the tally, so the sender waits for a Pulled.
    pub owes_pulled: bool,
}

/// The bytes of the receives from one peer that have begun and are not whole.
#[derive(Default)]
pub(super) struct Backlog {
    now: usize,
    /// The most since there was none.
    peak: usize,
}

impl Backlog {
    /// Whether the first bytes would have left the cache before the last arrive. They are then
    /// written past it, which saves reading the lines that they replace.
    pub fn floods_cache(&self) -> bool {
        self.peak >= FLOOD
    }

    pub fn is_empty(&self) -> bool {
        self.now == 0
    }

    fn add(&mut self, len: usize) {
        self.now = self.now.saturating_add(len);
        self.peak = self.peak.max(self.now);
    }

    fn remove(&mut self, len: usize) {
        self.now = self.now.saturating_sub(len);
        self.peak = if self.now == 0 { 0 } else { self.peak };
    }
}

/// Where a peer's More frames go.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Assembly {
    #[default]
    Nowhere,
    Receive {
        id: u32,
        offset: u32,
    },
    Unexpected(u32),
}

#[inline(always)]
fn status_of(link: Link, Header { data, tag, .. }: Header, len: usize) -> Status {
    Status {
        peer: Peer(link),
        tag,
        data,
        len,
    }
}

impl<F: Fabric> Core<F> {
    #[inline(always)]
    pub(super) fn count_received(&self, len: usize) {
        let page = self.page();
        page.add(Counter::MessagesReceived, 1);
        page.add(Counter::BytesReceived, len as u64);
    }

    /// The link to wait on, if a receive has nothing ahead of it and nothing else is in hand.
    #[inline(always)]
    fn only_link(&self, filter: &Filter) -> Option<Link> {
        let is_alone = self.requests.pending() == 0 && self.unexpected.is_empty();
        filter.from.filter(|_| is_alone).map(|peer| peer.0)
    }

    /// The fast path: waits briefly for a frame, and if it is tiny and fits, copies it straight out.
    #[inline(always)]
    pub unsafe fn try_receive_tiny(
        &mut self,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Option<Status> {
        let link = self.only_link(&filter)?;
        let mut glances = self.glances;
        loop {
            match self.fabric.glance(link) {
                Glance::Tiny(frame) => {
                    // SAFETY: the caller's.
                    return unsafe {
                        self.copy_out::<true>(link, &frame, filter, buffer, capacity)
                    };
                }
                Glance::Nothing if glances != 0 => glances -= 1,
                _ => return None,
            }
            self.fabric.idle(link);
            spin_loop();
        }
    }

    /// Receives an Eager frame of any size that has arrived, with no request.
    #[inline]
    pub unsafe fn try_receive(
        &mut self,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Option<Status> {
        let link = self.only_link(&filter)?;
        let frame = self
            .fabric
            .peek(link)
            .filter(|frame| frame.header.kind == packet::EAGER)?;
        // SAFETY: the caller's.
        unsafe { self.copy_out::<false>(link, &frame, filter, buffer, capacity) }
    }

    #[inline(always)]
    unsafe fn copy_out<const TINY: bool>(
        &mut self,
        link: Link,
        frame: &Frame,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Option<Status> {
        if !filter.passes(Peer(link), frame.header.tag) || frame.len > capacity {
            return None;
        }
        // SAFETY: the caller's, and the frame is not yet consumed.
        unsafe { copy::cached(frame.payload, buffer, frame.len) };
        if TINY {
            // SAFETY: the frame is tiny.
            unsafe { self.page().tally(Tiny::Received, frame.len) };
            self.fabric.consume_near(link, frame);
        } else {
            self.count_received(frame.len);
            self.fabric.consume(link, frame);
        }
        Some(status_of(link, frame.header, frame.len))
    }

    #[inline(always)]
    pub unsafe fn post_receive(&mut self, filter: Filter, buffer: *mut u8, capacity: usize) -> u32 {
        let has_room = self
            .requests
            .next_free()
            .is_some_and(|id| self.posted.has_room(id));
        if !(has_room && self.unexpected.is_empty() && !self.any_lost) {
            return self.post_receive_slowly(
                filter.from,
                filter.tag,
                filter.ignore,
                buffer,
                capacity,
            );
        }
        let id = self.open_receive(filter, buffer, capacity);
        self.posted.push(id, filter);
        id
    }

    /// It takes the filter apart, or the fast path would have to build it in memory.
    #[inline(never)]
    fn post_receive_slowly(
        &mut self,
        from: Option<Peer>,
        tag: u64,
        ignore: u64,
        buffer: *mut u8,
        capacity: usize,
    ) -> u32 {
        let filter = Filter { from, tag, ignore };
        let id = self.open_receive(filter, buffer, capacity);
        self.match_or_post(id, filter);
        id
    }

    #[inline(always)]
    pub(super) fn open_receive(&mut self, filter: Filter, buffer: *mut u8, capacity: usize) -> u32 {
        let (stage, peer) = match filter.from {
            Some(peer) => {
                self.require_known(peer);
                (Stage::Posted, peer)
            }
            None => (Stage::PostedForAny, Peer(Link(0))),
        };
        let status = Status {
            peer,
            tag: filter.tag,
            data: 0,
            len: 0,
        };
        self.requests.open(stage, status, buffer, capacity)
    }

    #[inline]
    pub(super) fn match_or_post(&mut self, id: u32, filter: Filter) {
        if let Some(message) = self.unexpected.find(&filter) {
            let message = self.claim_message(message);
            self.receive_kept(id, message);
        } else if filter
            .from
            .is_some_and(|peer| self.check_peer(peer).is_err())
        {
            self.requests.end(id, Stage::Lost);
        } else {
            self.posted.push(id, filter);
        }
    }

    /// Takes a tiny frame if it is for the oldest receive, and that has a plain buffer with room.
    #[inline(always)]
    pub(super) fn on_tiny(&mut self, link: Link, frame: &Frame) -> bool {
        let requests = &self.requests;
        let is_plain = |id| frame.len <= requests[id].capacity && !requests[id].has_callback;
        let Some(id) = self
            .posted
            .take_oldest(Peer(link), frame.header.tag, is_plain)
        else {
            return false;
        };
        let request = &mut self.requests[id];
        request.status = status_of(link, frame.header, frame.len);
        let buffer = request.buffer;
        // SAFETY: the frame is tiny.
        unsafe { self.requests.end_tiny(id, frame.len) };
        // SAFETY: the buffer has room, and the frame is not yet consumed.
        unsafe { copy::tiny(frame.payload, buffer, frame.len) };
        self.fabric.consume_near(link, frame);
        true
    }

    /// Returns whether the frame was consumed.
    #[inline(always)]
    pub(super) fn on_eager(&mut self, link: Link, frame: &Frame, may_leave: bool) -> bool {
        let status = status_of(link, frame.header, frame.len);
        if let Some(id) = self.posted.take(status.peer, status.tag) {
            self.count_received(frame.len);
            self.requests[id].status = status;
            // SAFETY: the frame is not yet consumed.
            unsafe { self.deliver(id, 0, frame.payload, frame.len) };
            self.requests.complete(id);
        } else if may_leave {
            return false;
        } else {
            self.keep_eager(status, frame.payload);
        }
        self.fabric.consume(link, frame);
        true
    }

    /// Returns whether the frame was taken.
    pub(super) fn on_start(
        &mut self,
        link: Link,
        frame: &Frame,
        may_leave: bool,
    ) -> Result<bool, Nonsense> {
        let start: Start = packet::decode(frame);
        if !start.is_sound() || self.remote(link).assembly != Assembly::Nowhere {
            return Err(Nonsense);
        }
        let status = status_of(link, frame.header, start.len as usize);
        match self.posted.take(status.peer, status.tag) {
            Some(id) => self.begin(id, status, start, &[]),
            None if may_leave => return Ok(false),
            None => self.keep_start(status, start),
        }
        Ok(true)
    }

    /// Joins a receive to a Start, of whose head some has arrived.
    pub(super) fn begin(&mut self, id: u32, status: Status, start: Start, arrived: &[u8]) {
        self.count_received(status.len);
        let (link, request) = (status.peer.0, &mut self.requests[id]);
        (request.stage, request.status) = (Stage::Moving, status);
        let head = start.head as usize;
        let end = status.len.min(request.capacity).max(head);
        let Start { send, offer, .. } = start;
        self.incoming.set(
            id,
            Incoming {
                missing: end,
                head,
                end,
                send,
                offer,
                ..Incoming::default()
            },
        );
        if self.remote(link).lost.is_some() && arrived.len() < end {
            return self.requests.end(id, Stage::Lost);
        }
        self.remote(link).backlog.add(end);
        if arrived.len() < head {
            self.remote(link).assembly = Assembly::Receive {
                id,
                offset: arrived.len() as u32,
            };
        }
        if end > head {
            self.ask_for_rest(link, id);
        } else if send != Start::NO_REPLY {
            self.queue(link, Control::bare(packet::CLEAR, send, 0));
        }
        // The sender can work while the head is copied.
        self.send_controls(link);
        // SAFETY: it is a slice.
        unsafe { self.deliver(id, 0, arrived.as_ptr(), arrived.len()) };
        self.incoming[id].missing -= arrived.len();
        self.close_if_whole(link, id);
    }

    pub(super) fn on_more(&mut self, link: Link, frame: &Frame) -> Result<(), Nonsense> {
        let (id, offset) = match self.remote(link).assembly {
            Assembly::Receive { id, offset } => (id, offset as usize),
            Assembly::Unexpected(message) => return self.keep_more(link, message, frame),
            Assembly::Nowhere => return Err(Nonsense),
        };
        let next = offset + frame.len;
        self.remote(link).assembly = match next.cmp(&self.incoming[id].head) {
            std::cmp::Ordering::Less => Assembly::Receive {
                id,
                offset: next as u32,
            },
            std::cmp::Ordering::Equal => Assembly::Nowhere,
            std::cmp::Ordering::Greater => return Err(Nonsense),
        };
        self.on_piece(link, id, offset, frame)
    }

    pub(super) fn on_data(&mut self, link: Link, frame: &Frame) -> Result<(), Nonsense> {
        self.on_piece(link, frame.header.data, frame.header.tag as usize, frame)
    }

    fn on_piece(
        &mut self,
        link: Link,
        id: u32,
        offset: usize,
        frame: &Frame,
    ) -> Result<(), Nonsense> {
        self.named(link, id, false)?;
        let Incoming { end, missing, .. } = self.incoming[id];
        // A callback is promised its pieces in order, and whole units but for the last.
        let is_due = offset == end.wrapping_sub(missing) && offset.is_multiple_of(Tally::UNIT);
        if self.requests[id].has_callback && !is_due {
            return Err(Nonsense);
        }
        // SAFETY: the frame is not yet consumed.
        unsafe { self.deliver(id, offset, frame.payload, frame.len) };
        self.on_pushed(link, id, frame.len)
    }

    /// Counts bytes that the sender has brought.
    pub(super) fn on_pushed(&mut self, link: Link, id: u32, len: usize) -> Result<(), Nonsense> {
        self.named(link, id, false)?;
        let incoming = &mut self.incoming[id];
        if incoming.reach == Reach::Adapter {
            return Err(Nonsense);
        }
        let left = incoming.missing.checked_sub(len);
        incoming.missing = left.filter(|&it| it >= incoming.unasked).ok_or(Nonsense)?;
        self.remote(link).pulls.sender_is_working();
        self.close_if_whole(link, id);
        Ok(())
    }

    /// For a request whose first `len` bytes the peer or an adapter may have put in place.
    pub(super) fn note_direct_writes(&self, id: u32, len: usize) {
        let request = &self.requests[id];
        if !request.has_callback {
            memcheck::written_elsewhere(request.buffer, len.min(request.capacity));
        }
    }

    pub(super) fn close_if_whole(&mut self, link: Link, id: u32) {
        if self.incoming[id].missing == 0 {
            self.remotes[link.index()]
                .backlog
                .remove(self.incoming[id].end);
            self.note_direct_writes(id, self.incoming[id].end);
            self.end_pull(link, id);
            self.close(link, id);
        }
    }
}
