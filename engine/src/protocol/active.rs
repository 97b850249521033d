//! Active messages: their frames, and the messages that wait for a handler.
//!
//! A short one travels whole, and is copied to a batch whose memory is reused. A long one is a
//! rendezvous whose RTS takes its place among the short ones, and is claimed as it arrives.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::rc::Rc;

use ringway_fabrics::{
    Buf, BufMut, Coalesce, Fabric, FastPath, FastPeek, Frame, Frames, Header, Link,
};

use super::packet::{self, Rts, header};
use super::requests::{Purpose, Stage};
use super::respond::Responder;
use super::{Core, LinkState, OVERHEAD, PASS_BYTES, ProtocolError};
use crate::{Label, Peer, Status};

/// The longest payload of a short active message. It is held whole until its handler has run.
pub(crate) const LONGEST_ACTIVE: usize = 64 << 10;
/// A batch that has grown beyond this many bytes is freed after use.
const KEPT: usize = 1 << 20;
/// How many buffers for messages of several frames are kept.
const SPARE_BUFFERS: usize = 4;

/// A message that waits for space on a link.
enum Outbound {
    Short {
        id: u32,
        payload: Buf<'static>,
    },
    /// A responder's reply.
    Reply(Vec<u8>),
    /// The RTS of this send.
    Long(u32),
}

/// A link's share of this module's state.
#[derive(Default)]
pub(super) struct ActiveLink {
    outbound: VecDeque<(Label, Outbound)>,
    /// How many bytes of the first have left.
    sent: usize,
    /// The start of a message that is arriving.
    partial: Vec<u8>,
}

impl ActiveLink {
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.outbound.is_empty()
    }

    #[inline(always)]
    pub fn is_reassembling(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Takes a long message out of the queue, if it is there.
    pub fn withdraw(&mut self, id: u32) {
        (self.outbound).retain(|it| !matches!(it.1, Outbound::Long(other) if other == id));
    }
}

/// Where the payload of a message that has arrived is.
pub(crate) enum Body {
    /// From this word of its batch on.
    InBatch(usize),
    Owned(Vec<u8>),
    /// Still at its sender. This is the claimed message.
    Long(u32),
}

/// The unit of a batch's memory. Programs expect a payload to be aligned as `malloc` would have it.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Word([u8; 16]);

/// The payload of a message that goes straight from its frame to its handler, with no batch.
#[repr(C, align(16))]
pub(crate) struct Lone(MaybeUninit<[u8; 256]>);

impl Lone {
    pub const EMPTY: Lone = Lone(MaybeUninit::uninit());
}

/// What [`Core::take_lone`] found on a link.
pub(crate) enum Polled<'a> {
    Nothing,
    Message(Status, &'a [u8]),
    /// Something that needs a progress pass.
    Other,
}

/// Messages in the order of their arrival.
#[derive(Default)]
pub(crate) struct Batch {
    pub messages: Vec<(Status, Body)>,
    words: Vec<Word>,
}

impl Batch {
    #[inline(always)]
    fn push_copy(&mut self, status: Status, payload: Buf) {
        let (start, count) = (self.words.len(), payload.len().div_ceil(size_of::<Word>()));
        self.words.reserve(count);
        // SAFETY: the words were just reserved. The last is zeroed, and then all the bytes before
        // the payload's end are written.
        unsafe {
            let first = self.words.as_mut_ptr().add(start);
            if count != 0 {
                first.add(count - 1).write(Word([0; _]));
            }
            BufMut::new(first.cast(), payload.len()).copy_from(payload);
            self.words.set_len(start + count);
        }
        self.messages.push((status, Body::InBatch(start)));
    }

    /// The payload of one of the batch's messages. That of a long one is `None`.
    #[inline(always)]
    pub fn payload<'a>(&'a self, (status, body): &'a (Status, Body)) -> Option<&'a [u8]> {
        match body {
            Body::InBatch(start) => {
                let words = &self.words[*start..][..status.len.div_ceil(size_of::<Word>())];
                // SAFETY: these words have at least so many bytes, all initialised.
                Some(unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), status.len) })
            }
            Body::Owned(bytes) => Some(bytes),
            Body::Long(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Active {
    arrived: Batch,
    /// The messages for which there was no handler.
    unhandled: Vec<(Status, Body)>,
    spare: Vec<Vec<u8>>,
    /// Whether the handlers have taken a batch, and have not come back for the next.
    is_handling: bool,
    pub responder: Option<Rc<dyn Responder>>,
}

impl Active {
    /// Whether the handlers are done with every message so far.
    #[inline(always)]
    pub fn is_handler_idle(&self) -> bool {
        self.arrived.messages.is_empty() && !self.is_handling
    }
}

impl<F: Fabric> Core<F> {
    /// Whether messages wait for the handlers, and those are not running.
    #[inline(always)]
    pub fn has_active(&self) -> bool {
        !(self.active.arrived.messages.is_empty() || self.active.is_handling)
    }

    /// How many links to try [`Core::take_lone`] on, if a progress pass would only read local links.
    /// It then does the poll's housekeeping.
    #[inline(always)]
    pub fn links_for_lone(&mut self) -> Option<usize> {
        let is_plain = self.busy.is_empty()
            && !self.is_oversubscribed
            && self.fabric.network().is_none()
            && self.active.responder.is_none()
            && self.active.is_handler_idle();
        if !is_plain {
            return None;
        }
        self.count_poll();
        Some(self.fabric.active())
    }

    /// The active link that has this place, which a handler's calls may have left empty.
    #[inline(always)]
    pub fn link_at(&mut self, nth: usize) -> Option<Link> {
        (nth < self.fabric.active()).then(|| self.fabric.active_link(nth))
    }

    /// Takes a local link's next frame, if it is a whole active message that fits. The caller handles
    /// the message, and then calls [`Core::end_lone`]. No other message may wait for a handler.
    #[inline(always)]
    pub fn take_lone<'a>(&mut self, link: Link, into: &'a mut Lone) -> Polled<'a> {
        if let FastPeek::Empty = self.fabric.local().peek_tiny(link) {
            return Polled::Nothing;
        }
        let is_clear = |it: &LinkState| it.lost.is_none() && !it.active.is_reassembling();
        let Some(frame) = &self.fabric.local().peek(link) else {
            return Polled::Nothing;
        };
        let (Header { kind, data, tag }, len) = (frame.header, frame.payload.len());
        if kind != packet::ACTIVE || len > size_of::<Lone>() || !is_clear(self.links.of(link)) {
            return Polled::Other;
        }
        let start = into.0.as_mut_ptr().cast();
        // SAFETY: the buffer has space for so many bytes, which are written before the slice is made.
        let payload = unsafe {
            BufMut::new(start, len).copy_from(frame.payload);
            std::slice::from_raw_parts(start, len)
        };
        self.fabric.local().consume(link, frame);
        self.active.is_handling = true;
        Polled::Message(Status::of(Peer(link), Label { tag, data }, len), payload)
    }

    /// Returns whether no other message has come to wait for a handler meanwhile.
    #[inline(always)]
    pub fn end_lone(&mut self) -> bool {
        self.active.is_handling = false;
        self.note_move();
        self.requests.has_calls |= self.has_active();
        !self.has_active()
    }

    /// Exchanges a batch that has been handled for the next. Returns whether that has any message.
    #[inline(always)]
    pub fn next_batch(&mut self, batch: &mut Batch) -> bool {
        let all = &mut self.active;
        for (_, body) in batch.messages.drain(..) {
            if let Body::Owned(mut bytes) = body
                && all.spare.len() < SPARE_BUFFERS
            {
                bytes.clear();
                all.spare.push(bytes);
            }
        }
        batch.words.clear();
        if batch.words.capacity() * size_of::<Word>() > KEPT
            || batch.messages.capacity() > KEPT / OVERHEAD
        {
            *batch = Batch::default();
        }
        all.is_handling = !all.arrived.messages.is_empty();
        if all.is_handling {
            std::mem::swap(batch, &mut all.arrived);
            // A handler may change what a waiter waits for.
            self.moves = self.moves.wrapping_add(1);
        }
        all.is_handling
    }

    /// Keeps a message until [`Core::offer_unhandled`].
    #[cold]
    pub fn keep_unhandled(&mut self, status: Status, body: Body) {
        self.active.unhandled.push((status, body));
    }

    /// Puts the messages that had no handler ahead of those in a batch from `from` on, which is taken
    /// to be the oldest batch.
    #[cold]
    pub fn offer_unhandled(&mut self, running: Option<(&mut Batch, usize)>) {
        let unhandled = std::mem::take(&mut self.active.unhandled);
        let (batch, from) = running.unwrap_or((&mut self.active.arrived, 0));
        batch.messages.splice(from..from, unhandled);
        self.ask_for_calls();
    }

    /// Drops the messages from a removed peer that had no handler. The handlers skip the rest.
    pub(super) fn discard_unhandled(&mut self, peer: Peer) {
        let theirs = (self.active.unhandled).extract_if(.., |it| it.0.peer == peer);
        for (_, body) in Vec::from_iter(theirs) {
            if let Body::Long(message) = body {
                self.discard(message);
            }
        }
    }

    pub fn post_active(&mut self, to: Peer, label: Label, payload: Buf<'static>) -> u32 {
        self.require_known(to);
        let status = Status::of(to, label, payload.len());
        let id = (self.requests).open_receive(Stage::InFlight, status, BufMut::EMPTY);
        let request = &mut self.requests[id];
        // No packet names a request at this stage.
        (request.purpose, request.stage) = (Purpose::Active, Stage::Queued);
        // The request has no buffer, but its whole length counts as sent.
        request.use_callback(payload.len());
        if !self.queue_active(to.0, label, Outbound::Short { id, payload }) {
            self.requests.end(id, Stage::Lost);
        }
        id
    }

    pub fn post_active_long(&mut self, to: Peer, label: Label, payload: Buf<'static>) -> u32 {
        self.require_known(to);
        let id = (self.requests).open_send(Status::of(to, label, payload.len()), payload);
        self.outgoing.set(id, Default::default());
        self.count_sent(payload.len());
        if !self.queue_active(to.0, label, Outbound::Long(id)) {
            self.requests.end(id, Stage::Lost);
        }
        id
    }

    #[cold]
    pub(super) fn queue_reply(&mut self, link: Link, label: Label, payload: Vec<u8>) {
        self.queue_active(link, label, Outbound::Reply(payload));
    }

    /// Returns `false` if the peer is lost.
    fn queue_active(&mut self, link: Link, label: Label, message: Outbound) -> bool {
        let state = self.links.of(link);
        if state.lost.is_some() {
            return false;
        }
        state.active.outbound.push_back((label, message));
        self.mark_busy(link);
        self.send_active(link);
        true
    }

    /// Sends the queued frames that have space. Returns whether any did.
    pub(super) fn send_active(&mut self, link: Link) -> bool {
        let mut work = 0;
        while work < PASS_BYTES
            && let queue = &mut self.links.of(link).active
            && let Some((label, message)) = queue.outbound.front()
        {
            let whole = match *message {
                Outbound::Short { payload, .. } => payload,
                Outbound::Reply(ref payload) => payload[..].into(),
                Outbound::Long(id) => {
                    if !self.send_active_rts(link, id) {
                        break;
                    }
                    work += OVERHEAD;
                    continue;
                }
            };
            let rest = whole.part(queue.sent, usize::MAX);
            let Some(len) = self.fabric.space(link, rest.len()) else {
                break;
            };
            let is_last = len == rest.len();
            let kind = if is_last {
                packet::ACTIVE
            } else {
                packet::ACTIVE_PART
            };
            let header = header(kind, label.data, label.tag);
            let taken = (self.fabric).send(link, header, rest.part(0, len), Coalesce::Never);
            assert!(taken, "the fabric promised space");
            work += len + OVERHEAD;
            queue.sent += len;
            if is_last {
                queue.sent = 0;
                if let Some((_, Outbound::Short { id, .. })) = queue.outbound.pop_front() {
                    self.complete_after_backlog(link, id);
                }
            }
        }
        work != 0
    }

    /// Sends the RTS at the front of the queue, if there is space. It has no head, so a receiver holds
    /// none of the payload.
    fn send_active_rts(&mut self, link: Link, id: u32) -> bool {
        // A Cancel must not fall behind the RTS of a later send with the same number.
        if !self.links.of(link).controls.is_empty() || self.fabric.space(link, 0).is_none() {
            return false;
        }
        let Status { tag, data, len, .. } = self.requests[id].status;
        let rts = Rts {
            len: len as u64,
            head: Rts::ACTIVE,
            send: id,
            buffer: match len {
                0 => Default::default(),
                _ => self.describe(link, id, len),
            },
        };
        let (header, payload) = (header(packet::RTS, data, tag), bytemuck::bytes_of(&rts));
        let is_sent = (self.fabric).send(link, header, payload.into(), Coalesce::Never);
        assert!(is_sent, "the fabric promised space");
        (self.outgoing[id].end, self.outgoing[id].wants_cts) = (len, true);
        self.requests[id].stage = Stage::InFlight;
        self.links.of(link).active.outbound.pop_front();
        true
    }

    /// Takes the RTS of a long message.
    #[inline(never)]
    pub(super) fn on_active_rts(&mut self, link: Link, frame: &Frame) -> Result<(), ProtocolError> {
        let rts = Rts {
            head: 0,
            ..frame.payload.decode()
        };
        if rts.send >= Rts::NO_CTS || rts.len > isize::MAX as u64 {
            return Err(ProtocolError);
        }
        let Header { data, tag, .. } = frame.header;
        let status = Status::of(Peer(link), Label { tag, data }, rts.len as usize);
        let message = self.store_claimed(status, rts);
        (self.active.arrived.messages).push((status, Body::Long(message)));
        self.requests.has_calls = true;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn on_active(&mut self, link: Link, frame: &Frame) -> Result<(), ProtocolError> {
        let Header { kind, data, tag } = frame.header;
        let status = Status::of(Peer(link), Label { tag, data }, frame.payload.len());
        let is_whole = kind == packet::ACTIVE && !self.links.of(link).active.is_reassembling();
        if !is_whole || status.len > LONGEST_ACTIVE {
            return self.on_active_part(status, frame);
        }
        self.active.arrived.push_copy(status, frame.payload);
        self.requests.has_calls = true;
        Ok(())
    }

    #[inline(never)]
    fn on_active_part(&mut self, status: Status, frame: &Frame) -> Result<(), ProtocolError> {
        let partial = &mut self.links.of(status.peer.0).active.partial;
        if partial.len() + frame.payload.len() > LONGEST_ACTIVE {
            return Err(ProtocolError);
        } else if partial.capacity() == 0 {
            *partial = self.active.spare.pop().unwrap_or_default();
        }
        frame.payload.append_to(partial);
        if frame.header.kind == packet::ACTIVE {
            let (len, body) = (partial.len(), Body::Owned(std::mem::take(partial)));
            (self.active.arrived.messages).push((Status { len, ..status }, body));
            self.requests.has_calls = true;
        }
        Ok(())
    }
}
