//! Receives, and matching a message's first frame with one. `inbound` has the later frames.

use std::hint::spin_loop;

use ringway_fabrics::{Buf, BufMut, Fabric, FastPath, FastPeek, Frame, Frames, Header, Link, copy};
use ringway_live::{Counter, Tiny};

use super::Core;
use super::inbound::Reassembly;
use super::packet::{self, Rts};
use super::requests::Stage;
use crate::wait_policy::POLLS_PER_CHECK;
use crate::{Filter, Peer, Status};

/// Up to this length, [`Core::deliver`] has no copy loop to choose.
const PLAIN_COPY: usize = 2 << 10;

#[inline(always)]
fn status_of(link: Link, Header { data, tag, .. }: Header, len: usize) -> Status {
    Status {
        peer: Peer(link),
        tag,
        data,
        len,
    }
}

/// Copies a frame's payload out, if it is a whole message that matches and fits.
#[inline(always)]
fn copy_eager(link: Link, frame: &Frame, filter: Filter, buffer: BufMut) -> Option<Status> {
    let (header, len) = (frame.header, frame.payload.len());
    if header.kind != packet::EAGER || !filter.matches(Peer(link), header.tag) || len > buffer.len()
    {
        return None;
    }
    buffer.copy_from(frame.payload);
    Some(status_of(link, header, len))
}

impl<F: Fabric> Core<F> {
    #[inline(always)]
    pub(super) fn count_received(&self, len: usize) {
        let page = self.page();
        page.add(Counter::MessagesReceived, 1);
        page.add(Counter::BytesReceived, len as u64);
    }

    /// Whether a receive would have nothing ahead of it, and no other request is pending.
    #[inline(always)]
    pub(super) fn is_alone(&self) -> bool {
        self.requests.pending() == 0 && self.unexpected.is_empty()
    }

    /// The fast path: waits briefly for a frame, and if it is tiny and fits, copies it straight out.
    /// The error has the source's link, if that may be remote and the receive has nothing ahead of it.
    #[inline(always)]
    pub fn try_receive_tiny(
        &mut self,
        filter: Filter,
        buffer: BufMut,
    ) -> Result<Status, Option<Link>> {
        let link = filter.from.filter(|_| self.is_alone()).ok_or(None)?.0;
        let mut peeks = self.fast_peeks;
        loop {
            match self.fabric.local().peek_tiny_quickly(link) {
                FastPeek::Tiny(frame) => {
                    return self
                        .copy_out::<true>(link, &frame, filter, buffer)
                        .ok_or(None);
                }
                FastPeek::Empty if peeks != 0 && !self.is_needed_elsewhere(link) => peeks -= 1,
                FastPeek::Absent => return Err(Some(link)),
                _ => return Err(None),
            }
            self.fabric.local().idle(link);
            spin_loop();
        }
    }

    /// Does a poll's housekeeping. Returns whether the caller may look at one link
    /// alone, since a progress pass would find nothing else to do.
    #[inline(always)]
    pub fn is_quiet_but_for(&mut self, link: Link) -> bool {
        self.count_poll();
        self.is_alone()
            && !(self.any_lost || self.is_oversubscribed || self.requests.has_calls)
            && self.busy.is_empty()
            && match self.fabric.active() {
                1 if self.fabric.active_link(0) == link => true,
                _ => !self.has_other_work(link),
            }
    }

    /// Receives a local link's oldest frame, if it is a whole message that matches and fits, and
    /// nothing is ahead of it. `None` means that the link is empty.
    #[inline(always)]
    pub fn receive_arrived(&mut self, filter: Filter, buffer: BufMut) -> Option<Option<Status>> {
        let Some(Peer(link)) = filter.from.filter(|_| self.is_alone()) else {
            return Some(None);
        };
        Some(match self.fabric.local().peek_tiny(link) {
            FastPeek::Empty => return None,
            FastPeek::Tiny(frame) => self.copy_out::<true>(link, &frame, filter, buffer),
            FastPeek::Other => self.receive_eager(link, filter.tag, filter.ignore, buffer),
            FastPeek::Absent => None,
        })
    }

    /// Takes the filter apart, or the fast path would have to build it in memory.
    #[inline(never)]
    fn receive_eager(
        &mut self,
        link: Link,
        tag: u64,
        ignore: u64,
        buffer: BufMut,
    ) -> Option<Status> {
        let from = Some(Peer(link));
        self.try_receive(Filter { from, tag, ignore }, buffer)
    }

    /// Receives an Eager frame of any size that has arrived or is stored, with no request.
    #[inline(always)]
    pub fn try_receive(&mut self, filter: Filter, buffer: BufMut) -> Option<Status> {
        if !self.unexpected.is_empty() {
            return self.try_receive_unexpected(&filter, buffer);
        }
        let link = match filter.from {
            _ if !self.is_alone() => return None,
            Some(peer) => peer.0,
            None => self.await_link()?,
        };
        if !self.fabric.is_local(link) {
            if self.links.is_removed(link) {
                return None;
            }
            let is_named = filter.from.is_some();
            return self.await_remote(link, is_named, filter.tag, filter.ignore, buffer);
        }
        // Borrowed, for the reason in `on_next`.
        match &self.fabric.local().peek(link) {
            Some(frame) if frame.header.kind == packet::EAGER => {
                self.copy_out::<false>(link, frame, filter, buffer)
            }
            _ => None,
        }
    }

    /// If the receive names its source, waits briefly on an adapter's link, where a look costs no
    /// system call. It takes the filter apart, or the caller would have to build that in memory.
    #[inline(never)]
    fn await_remote(
        &mut self,
        link: Link,
        is_named: bool,
        tag: u64,
        ignore: u64,
        buffer: BufMut,
    ) -> Option<Status> {
        let filter = Filter {
            from: None,
            tag,
            ignore,
        };
        let peeks = self.fast_peeks * u32::from(is_named) + 1;
        for _ in 0..peeks * u32::from(self.has_rdma(link)) {
            if let Some(status) = self.take_remote(link, filter, buffer) {
                return status;
            } else if self.is_needed_elsewhere(link) {
                break;
            }
            spin_loop();
        }
        let frame = &self.fabric.peek(link)?;
        let status = copy_eager(link, frame, filter, buffer)?;
        self.count_received(status.len);
        self.fabric.consume(link, frame);
        Some(status)
    }

    /// Receives a remote link's oldest frame, if it is a whole message that matches. `None` means
    /// that no frame was seen.
    #[inline(always)]
    pub fn take_remote(
        &mut self,
        link: Link,
        filter: Filter,
        buffer: BufMut,
    ) -> Option<Option<Status>> {
        // A network fabric knows only a link's index, which another peer may have by now.
        if self.links.is_removed(link) {
            return None;
        }
        let taken = self.fabric.take_remote(
            link,
            #[inline(always)]
            move |frame| copy_eager(link, frame, filter, buffer),
        )?;
        Some(taken.inspect(|status| self.count_received(status.len)))
    }

    /// Waits briefly for a link that may have a frame. The search starts after the last link that
    /// it gave, so that no sender starves another.
    #[inline(never)]
    pub(super) fn await_link(&mut self) -> Option<Link> {
        for _ in 0..self.fast_peeks.min(POLLS_PER_CHECK) {
            let active = self.fabric.active();
            for _ in 0..active {
                let next = self.last_source + 1;
                self.last_source = if next < active { next } else { 0 };
                let link = self.fabric.active_link(self.last_source);
                if !matches!(self.fabric.local().peek_tiny(link), FastPeek::Empty) {
                    return Some(link);
                }
            }
            self.idle();
        }
        None
    }

    /// The fast path of a blocking probe: waits briefly for a frame, and handles only that one. A
    /// pass would look at the next slot too, which costs a cache miss.
    pub fn await_frame(&mut self) {
        if self.is_alone()
            && let Some(link) = self.await_link()
            && self.on_next(link, false) != 0
        {
            self.note_move();
        }
    }

    #[inline(always)]
    fn copy_out<const TINY: bool>(
        &mut self,
        link: Link,
        frame: &Frame,
        filter: Filter,
        buffer: BufMut,
    ) -> Option<Status> {
        let len = frame.payload.len();
        if !filter.matches(Peer(link), frame.header.tag) || len > buffer.len() {
            return None;
        }
        buffer.copy_from(frame.payload);
        if TINY && len <= copy::TINY {
            // SAFETY: the length was just checked to be tiny.
            unsafe { self.page().tally(Tiny::Received, len) };
        } else {
            self.count_received(len);
        }
        self.fabric.local().consume(link, frame);
        Some(status_of(link, frame.header, len))
    }

    #[inline(always)]
    pub fn post_receive(&mut self, filter: Filter, buffer: BufMut<'static>) -> u32 {
        let has_space = (self.requests.next_free()).is_some_and(|id| self.posted.has_space(id));
        if !(has_space && self.unexpected.is_empty() && !self.any_lost) {
            return self.post_receive_slowly(filter.from, filter.tag, filter.ignore, buffer);
        }
        let id = self.open_receive(filter, buffer);
        self.posted.push(id, filter);
        id
    }

    /// Takes the filter apart, or the fast path would have to build it in memory.
    #[inline(never)]
    fn post_receive_slowly(
        &mut self,
        from: Option<Peer>,
        tag: u64,
        ignore: u64,
        buffer: BufMut<'static>,
    ) -> u32 {
        let filter = Filter { from, tag, ignore };
        let id = self.open_receive(filter, buffer);
        self.match_or_post(id, filter);
        id
    }

    #[inline(always)]
    pub(super) fn open_receive(&mut self, filter: Filter, buffer: BufMut<'static>) -> u32 {
        let (stage, peer) = match filter.from {
            Some(peer) => {
                self.require_known(peer);
                (Stage::Posted, peer)
            }
            None => (Stage::PostedForAny, Peer(Link(0))),
        };
        (self.requests).open_receive(stage, Status::of(peer, filter.tag.into(), 0), buffer)
    }

    #[inline]
    pub(super) fn match_or_post(&mut self, id: u32, filter: Filter) {
        if let Some(message) = self.unexpected.find(&filter) {
            let message = self.claim_message(message);
            self.receive_stored(id, message);
        } else if (filter.from).is_some_and(|peer| self.check_peer(peer).is_err()) {
            self.requests.end(id, Stage::Lost);
        } else {
            self.posted.push(id, filter);
        }
    }

    /// Takes a tiny frame if it is for the oldest receive, and that has a plain buffer with space.
    #[inline(always)]
    pub(super) fn on_tiny(&mut self, link: Link, frame: &Frame) -> bool {
        let (requests, len) = (&self.requests, frame.payload.len());
        let is_plain =
            |id| len <= requests[id].capacity().min(copy::TINY) && !requests[id].has_callback;
        let Some(id) = (self.posted).take_oldest(Peer(link), frame.header.tag, is_plain) else {
            return false;
        };
        let request = &mut self.requests[id];
        request.status = status_of(link, frame.header, len);
        let buffer = request.sink();
        // SAFETY: `is_plain` has checked that the length is tiny.
        unsafe { self.requests.end_tiny(id, len) };
        buffer.copy_tiny_from(frame.payload);
        self.fabric.local().consume(link, frame);
        true
    }

    /// Returns whether the frame was consumed.
    #[inline(always)]
    pub(super) fn on_eager(&mut self, link: Link, frame: &Frame, may_leave: bool) -> bool {
        let status = status_of(link, frame.header, frame.payload.len());
        let oldest = self.posted.take_oldest(status.peer, status.tag, |_| true);
        if let Some(id) = oldest.or_else(|| self.posted.take(status.peer, status.tag)) {
            self.fill(id, status, frame.payload);
            self.requests.complete(id);
        } else if may_leave {
            return false;
        } else {
            self.store_eager(status, frame.payload);
        }
        self.fabric.consume(link, frame);
        true
    }

    /// Gives a whole message to the receive that has matched it.
    #[inline(always)]
    pub(super) fn fill(&mut self, id: u32, status: Status, payload: Buf) {
        self.count_received(status.len);
        let request = &mut self.requests[id];
        request.status = status;
        if request.has_callback || status.len > PLAIN_COPY {
            self.deliver(id, 0, payload);
        } else {
            request.sink().copy_from(payload);
        }
    }

    /// Returns whether the frame was consumed.
    #[inline(never)]
    pub(super) fn on_rts(&mut self, link: Link, frame: &Frame, mut may_leave: bool) -> bool {
        let (mut rts, enclosed) = Rts::decode(frame.payload);
        if !rts.is_valid() || self.links.of(link).reassembly != Reassembly::Nowhere {
            if rts.head == Rts::ACTIVE {
                let handled = self.on_active_rts(link, frame);
                return self.end_frame(link, frame, handled);
            }
            return self.on_private_rts(link, frame, may_leave);
        }
        if rts.wants_receipt() {
            may_leave &= rts.send & Rts::NO_CTS == 0;
            self.take_eager_receipt(link, &mut rts);
        }
        let status = status_of(link, frame.header, rts.len as usize);
        match (self.posted.take(status.peer, status.tag), enclosed) {
            (Some(id), Some(payload)) => {
                self.fill(id, status, payload);
                // Consuming first may free the duplex line for the CTS.
                self.fabric.consume(link, frame);
                self.send_control(link, packet::header(packet::CTS, rts.send, 0));
                self.complete_after_controls(link, id);
                return true;
            }
            (Some(id), None) => self.begin(id, status, rts, &[]),
            (None, _) if may_leave => return false,
            (None, Some(payload)) if !payload.is_empty() => {
                self.store_whole(status, Some(rts), payload)
            }
            (None, _) => self.store_rts(status, rts),
        }
        self.end_frame(link, frame, Ok(()))
    }
}
