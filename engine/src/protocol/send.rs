//! The start of a send: an Eager frame, or an RTS and its head. `push` has the rest.

use ringway_fabrics::{
    Buf, BufMut, Coalesce, Fabric, FastPath, GRANULE, Header, Link, MemoryDescriptor, Streams,
    TransferMethod, WorkCounter, copy,
};
use ringway_live::{Counter, Tiny};

use super::packet::{self, Control, Rts, header};
use super::requests::Stage;
use super::table::Rendezvous;
use super::{BudgetClass, Core, LinkState, OVERHEAD, ProtocolError, network};
use crate::{Label, Peer, Status};

/// See `LinkState::eager_credit`. It bounds by how much a sender overshoots a receiver's budget.
const EAGER_CREDIT: usize = 1 << 20;

/// The longest synchronous or private message that is copied into the frame of its RTS.
pub(super) const ENCLOSED: usize = 240;

// The live page has a histogram bucket for each tiny length.
const _: () = assert!(copy::TINY == 16);

/// A send that is not a lone Eager frame. Offsets are from the start of the message.
#[derive(Clone, Copy, Default)]
pub(super) struct Outgoing {
    /// All before this has left.
    pub front: usize,
    /// All before this is the sender's to copy. At first it is the head.
    pub claimed: usize,
    /// The receiver does not want, or has itself copied, all from here on.
    pub end: usize,
    /// A CTS will come: the send is synchronous, or longer than its head.
    pub wants_cts: bool,
    pub has_cts: bool,
    is_cancelling: bool,
    pub is_private: bool,
    /// The buffer's number, if it is a loan that the receiver is to read in place.
    pub loan: Option<u32>,
    /// Whether it is in its link's `starts`, and in its `pushes`.
    pub is_starting: bool,
    pub is_pushing: bool,
    /// The receiver copies the rest by itself, so the send does nothing until the ACK.
    pub awaits_ack: bool,
    pub awaits_receipt: bool,
    /// What the RTS described, while it is registered with an adapter.
    pub registered: MemoryDescriptor,
    /// What the CTS said.
    pub receive: u32,
    pub counter: WorkCounter,
    pub target: MemoryDescriptor,
    pub method: TransferMethod,
}

impl Outgoing {
    pub fn of_loan(loan: Option<u32>) -> Outgoing {
        Outgoing {
            loan,
            ..Outgoing::default()
        }
    }
}

/// See [`Core::admit`].
#[inline(always)]
fn charge(state: &mut LinkState, eager_limit: usize, label: Label, len: usize) -> Option<Header> {
    if len > eager_limit {
        return None;
    }
    state.eager_credit = state.eager_credit.checked_sub(len + OVERHEAD)?;
    Some(header(packet::EAGER, label.data, label.tag))
}

impl<F: Fabric> Core<F> {
    /// Charges an Eager frame to a link's credit, and gives its header if it may be sent.
    #[inline(always)]
    pub(super) fn admit(&mut self, to: Peer, label: Label, len: usize) -> Option<Header> {
        charge(
            self.links.live.get_mut(to.0)?,
            self.local_eager_limit,
            label,
            len,
        )
    }

    /// The fast path: what [`Core::try_send`] does for most tiny messages, in a few instructions.
    /// `Some(false)` means that the message may leave, but that shared memory did not take it.
    #[inline(always)]
    pub fn try_send_tiny(&mut self, to: Peer, label: Label, data: Buf) -> Option<bool> {
        if data.len() > copy::TINY {
            return None;
        }
        let state = self.links.live.get_quickly(to.0)?;
        let header = charge(state, self.local_eager_limit, label, data.len())?;
        let sent = self.fabric.local().send_tiny(to.0, header, data);
        if sent {
            // SAFETY: the length was checked above to be tiny.
            unsafe { self.page().tally(Tiny::Sent, data.len()) };
        }
        Some(sent)
    }

    /// Follows `Some(false)` from [`Core::try_send_tiny`], which has charged the link's credit.
    #[inline(always)]
    pub fn try_send_tiny_remote(
        &mut self,
        to: Peer,
        label: Label,
        data: Buf,
        coalesce: Coalesce,
    ) -> bool {
        let header = header(packet::EAGER, label.data, label.tag);
        let sent =
            data.len() <= copy::TINY && self.fabric.send_tiny_remote(to.0, header, data, coalesce);
        if sent {
            // SAFETY: the length was checked above to be tiny.
            unsafe { self.page().tally(Tiny::Sent, data.len()) };
        }
        sent
    }

    /// Sends one Eager frame to a local peer, with no request, if it can leave at once.
    #[inline]
    pub fn try_send(&mut self, to: Peer, label: Label, data: Buf) -> bool {
        let Some(header) = self.admit(to, label, data.len()) else {
            return false;
        };
        let sent = self.fabric.local().send_now(to.0, header, data);
        if sent {
            self.count_sent(data.len());
        }
        sent
    }

    /// As [`Core::try_send`], to a remote peer too.
    #[inline(always)]
    pub fn try_send_to_any(
        &mut self,
        to: Peer,
        label: Label,
        data: Buf,
        coalesce: Coalesce,
    ) -> bool {
        let Some(header) = self.admit(to, label, data.len()) else {
            return false;
        };
        let sent = self.fabric.local().send_now(to.0, header, data)
            || self.fabric.send_remote(to.0, header, data, coalesce);
        if sent {
            self.count_sent(data.len());
        }
        sent
    }

    /// Starts a short synchronous send to a local peer in one frame, if that can leave at once.
    #[inline]
    fn try_send_sync(&mut self, to: Peer, label: Label, data: Buf<'static>) -> Option<u32> {
        let (len, id) = (data.len(), self.requests.next_free()?);
        let state = self.links.live.get(to.0)?;
        // A Cancel must not fall behind the RTS of a later send with the same number.
        let may_pass = state.controls.is_empty() && !state.throttled[BudgetClass::Heads as usize];
        if len > ENCLOSED || !may_pass {
            return None;
        }
        let header = Header {
            kind: packet::RTS,
            ..self.admit(to, label, len)?
        };
        let rts = Rts {
            len: len as u64,
            head: len as u32,
            send: id,
            buffer: MemoryDescriptor::default(),
        };
        let mut frame = [0; Rts::SHORT + ENCLOSED];
        frame[..Rts::SHORT].copy_from_slice(rts.bytes());
        BufMut::from(&mut frame[Rts::SHORT..]).copy_from(data);
        if !(self.fabric.local()).send_now(to.0, header, frame[..Rts::SHORT + len].into()) {
            return None;
        }
        self.count_sent(len);
        self.page().add(Counter::RendezvousSends, 1);
        self.requests.open_send(Status::of(to, label, len), data);
        self.requests[id].stage = Stage::InFlight;
        let outgoing = Outgoing {
            front: len,
            claimed: len,
            end: len,
            wants_cts: true,
            ..Outgoing::default()
        };
        self.outgoing.set(id, outgoing);
        Some(id)
    }

    #[inline(always)]
    pub(super) fn count_sent(&self, len: usize) {
        let page = self.page();
        page.add(Counter::MessagesSent, 1);
        page.add(Counter::BytesSent, len as u64);
    }

    /// Starts a send behind those that wait for the same peer.
    #[inline(never)]
    pub fn post_send(&mut self, to: Peer, label: Label, data: Buf<'static>, sync: bool) -> u32 {
        if sync && let Some(id) = self.try_send_sync(to, label, data) {
            return id;
        }
        let cost = self.prepare_send(to, data.len());
        let id = (self.requests).open_send(Status::of(to, label, data.len()), data);
        self.queue_send(id, sync, cost);
        id
    }

    /// Renews a link's eager credit if a send needs that. Returns what the send costs of it.
    pub(super) fn prepare_send(&mut self, to: Peer, len: usize) -> usize {
        self.require_known(to);
        let cost = self.protocol(to.0, len).head(len) + OVERHEAD;
        if self.links.of(to.0).eager_credit < cost && !self.is_removed(to) {
            self.note_move();
            // A ring or an adapter is read where it is, and their sends must make no system call.
            if self.table(to.0).needs_housekeeping {
                self.fabric.housekeeping();
            }
            self.drain(to.0);
            self.links.of(to.0).eager_credit = EAGER_CREDIT;
        }
        self.count_sent(len);
        cost
    }

    #[inline(always)]
    pub(super) fn queue_send(&mut self, id: u32, sync: bool, cost: usize) {
        self.queue_waiting(id, (sync, false, false), cost);
    }

    /// Queues a send, and says whether it waits for a match, whether for a receipt, and whether it is
    /// private.
    #[inline(always)]
    pub(super) fn queue_waiting(
        &mut self,
        id: u32,
        (sync, awaits_receipt, is_private): (bool, bool, bool),
        cost: usize,
    ) {
        let outgoing = Outgoing {
            wants_cts: sync,
            awaits_receipt,
            is_private,
            ..Outgoing::default()
        };
        self.queue_outgoing(id, outgoing, cost);
    }

    pub(super) fn queue_outgoing(&mut self, id: u32, mut outgoing: Outgoing, cost: usize) {
        let (link, len) = (self.requests[id].link(), self.requests[id].status.len);
        if self.links.of(link).lost.is_some() {
            self.requests.end(id, Stage::Lost);
        } else {
            outgoing.is_starting = true;
            self.outgoing.set(id, outgoing);
            self.links.of(link).starts.push_back(id);
            self.send_controls(link);
            if self.links.of(link).deferred == 0 {
                self.send_or_defer_starts(link);
            } else {
                // Deferred sends complete in a later pass, so that this one does not end before them.
                self.defer_starts(link);
            }
            if !self.links.of(link).starts.is_empty()
                && (len <= self.local_eager_limit || self.outgoing[id].loan.is_some())
                && self.fabric.is_local(link)
            {
                self.spill(link);
            }
        }
        let is_spilling = self.is_spilling(link);
        let state = self.links.of(link);
        let [no_short, no_medium, _] = state.throttled;
        let is_blocked = is_spilling || no_short || no_medium || state.lost.is_some();
        state.eager_credit = match state.starts.is_empty() && !is_blocked {
            true => state.eager_credit.saturating_sub(cost),
            false => 0,
        };
        if !state.starts.is_empty() {
            self.mark_busy(link);
        }
    }

    pub(super) fn send_starts(&mut self, link: Link) -> bool {
        let mut moved = false;
        // A Cancel must not fall behind the RTS of a later send with the same number.
        while let state = self.links.of(link)
            && state.controls.is_empty()
            && let Some(&id) = state.starts.front()
        {
            let (some, all) = self.send_start(link, id);
            moved |= some;
            if !all {
                break;
            }
            self.end_start(link);
        }
        moved
    }

    /// Sends a message's first frame and head, as far as there is space. Returns whether any of
    /// them left now, and whether all have.
    #[inline]
    pub(super) fn send_start(&mut self, link: Link, id: u32) -> (bool, bool) {
        let mut moved = self.requests[id].stage == Stage::Queued;
        if moved && self.send_first_frame(link, id).is_none() {
            return (false, false);
        }
        while self.outgoing[id].front < self.outgoing[id].claimed {
            if self.send_head(link, id).is_none() {
                return (moved, false);
            }
            moved = true;
        }
        (moved, true)
    }

    /// Goes on with the oldest send in `starts`, whose first frame and head have left.
    #[inline]
    pub(super) fn end_start(&mut self, link: Link) {
        let state = self.links.of(link);
        let id = state.starts.pop_front().expect("a send was starting");
        let outgoing = &mut self.outgoing[id];
        outgoing.is_starting = false;
        if !outgoing.wants_cts {
            match state.spilling.is_open {
                _ if outgoing.awaits_receipt => {}
                true => self.complete_spilled(link, id),
                false => self.complete_after_backlog(link, id),
            }
        } else if outgoing.has_cts {
            self.resume_push(link, id);
        } else if outgoing.is_cancelling {
            self.queue(link, Control::bare(packet::CANCEL, id, 0));
            self.send_controls(link);
        }
    }

    /// Whether a send that has not begun may leave whole, and whether its peer wants only its RTS.
    #[inline]
    pub(super) fn is_eager_and_throttled(&mut self, link: Link, id: u32) -> (bool, bool) {
        let len = self.requests[id].status.len;
        let is_short = len <= self.table(link).eager_limit;
        let state = self.links.of(link);
        let class = BudgetClass::of(len, !is_short || self.outgoing[id].wants_cts);
        // The spill queue's space is not for heads.
        let is_throttled = state.throttled[class as usize] || !is_short && state.spilling.is_open;
        (is_short && !is_throttled, is_throttled)
    }

    /// Sends the Eager frame or the RTS of a message, if there is space.
    fn send_first_frame(&mut self, link: Link, id: u32) -> Option<()> {
        if self.outgoing[id].loan.is_some()
            && let Some(is_sent) = self.send_queued_loan(link, id)
        {
            return is_sent.then_some(());
        }
        let Status { tag, data, len, .. } = self.requests[id].status;
        let (is_eager, is_throttled) = self.is_eager_and_throttled(link, id);
        let is_whole = is_eager && !self.outgoing[id].wants_cts;
        let Outgoing {
            awaits_receipt,
            is_private,
            ..
        } = self.outgoing[id];
        let is_bare = is_whole && !is_private;
        let sent = if self.fabric.space(link, if is_bare { len } else { 0 })? == len
            && is_bare
            && !awaits_receipt
        {
            let payload = self.callbacks.source(id, &self.requests[id], 0, len);
            (self.fabric).send(
                link,
                header(packet::EAGER, data, tag),
                payload,
                Coalesce::InBurst,
            )
        } else {
            let head = match is_eager {
                true => len,
                false => usize::from(!is_throttled) * self.protocol(link, len).head(len),
            };
            let rts = Rts {
                len: len as u64,
                head: head as u32 | if is_private { Rts::PRIVATE } else { 0 },
                send: match (is_whole, awaits_receipt) {
                    (true, false) => Rts::NO_REPLY,
                    (false, false) => id,
                    (true, true) => id | Rts::WANTS_RECEIPT | Rts::NO_CTS,
                    (false, true) => id | Rts::WANTS_RECEIPT,
                },
                buffer: match head == len {
                    true => MemoryDescriptor::default(),
                    false => self.describe(link, id, len),
                },
            };
            let outgoing = &mut self.outgoing[id];
            (outgoing.claimed, outgoing.end, outgoing.wants_cts) = (head, len, !is_whole);
            self.page()
                .add(Counter::RendezvousSends, (!is_whole).into());
            // On a stream, the head that follows shares the RTS's write.
            let coalesce = match self.protocol(link, len).rendezvous {
                Rendezvous::Stream(_) if head != 0 => Coalesce::UntilFlush,
                _ => Coalesce::Never,
            };
            let header = header(packet::RTS, data, tag);
            self.fabric.send(link, header, rts.bytes().into(), coalesce)
        };
        assert!(sent, "the fabric promised space");
        self.requests[id].stage = Stage::InFlight;
        Some(())
    }

    /// Sends one frame of a head, if there is space. On a stream, a large head needs no copy.
    #[inline]
    fn send_head(&mut self, link: Link, id: u32) -> Option<usize> {
        let (request, outgoing) = (&self.requests[id], &self.outgoing[id]);
        let protocol = self.protocol(link, request.status.len);
        match protocol.rendezvous {
            Rendezvous::Stream(most)
                if !request.has_callback && outgoing.claimed > protocol.chunk =>
            {
                // The receive may have a callback, which is promised whole granules.
                let len = (outgoing.claimed - outgoing.front).min(most / GRANULE * GRANULE);
                let payload = request.source().part(outgoing.front, len);
                let header = header(packet::HEAD, 0, 0);
                (network(&mut self.fabric).send_long(link, header, payload)).then_some(())?;
                self.outgoing[id].front += len;
                Some(len)
            }
            _ => self.send_chunk(link, id, packet::HEAD),
        }
    }

    /// Sends one frame of what the sender has claimed, if there is space, and returns its length.
    pub(super) fn send_chunk(&mut self, link: Link, id: u32, kind: u8) -> Option<usize> {
        let chunk = self.protocol(link, self.requests[id].status.len).chunk;
        let (request, outgoing) = (&self.requests[id], &mut self.outgoing[id]);
        let len = (self.fabric).space(link, (outgoing.claimed - outgoing.front).min(chunk))?;
        let header = header(kind, outgoing.receive, outgoing.front as u64);
        let payload = self.callbacks.source(id, request, outgoing.front, len);
        let sent = self.fabric.send(link, header, payload, Coalesce::Never);
        assert!(sent, "the fabric promised space");
        outgoing.front += len;
        Some(len)
    }

    pub(super) fn cancel_send(&mut self, id: u32) {
        let link = self.requests[id].link();
        let is_queued = self.requests[id].stage == Stage::Queued || self.recall(link, id);
        let outgoing = &mut self.outgoing[id];
        if is_queued {
            self.links.of(link).starts.retain(|&other| other != id);
            self.links.of(link).active.withdraw(id);
            self.requests.end(id, Stage::Cancelled);
        } else if !outgoing.has_cts
            && !std::mem::replace(&mut outgoing.is_cancelling, true)
            && !outgoing.is_starting
        {
            self.queue(link, Control::bare(packet::CANCEL, id, 0));
            self.send_controls(link);
        }
    }

    pub(super) fn on_cancelled(&mut self, link: Link, id: u32) -> Result<(), ProtocolError> {
        self.check_named(link, id, true)?;
        let outgoing = &self.outgoing[id];
        if !outgoing.is_cancelling || outgoing.is_starting || outgoing.has_cts {
            return Err(ProtocolError);
        }
        self.deregister(link, id);
        self.requests.end(id, Stage::Cancelled);
        Ok(())
    }
}
