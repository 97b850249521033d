//! Active messages: their frames, and the messages that wait for a handler.

use std::collections::VecDeque;
use std::rc::Rc;

use ringway_fabrics::{Buf, BufMut, Coalesce, Fabric, Frame, Header, Link};

use super::packet::{self, header};
use super::requests::{Purpose, Stage};
use super::respond::Responder;
use super::{Core, OVERHEAD, PASS_BYTES, ProtocolError};
use crate::{Label, Peer, Status};

/// The longest payload of an active message. It is held whole until its handler has run.
pub(crate) const LONGEST_ACTIVE: usize = 64 << 10;

/// A message that waits for space on a link.
enum Outbound {
    Send {
        id: u32,
        payload: Buf<'static>,
    },
    /// A responder's reply.
    Reply(Vec<u8>),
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
}

#[derive(Default)]
pub(super) struct Active {
    arrived: VecDeque<(Status, Vec<u8>)>,
    /// Whether the handler has taken a message, and has not come back for the next.
    is_handling: bool,
    pub responder: Option<Rc<dyn Responder>>,
}

impl Active {
    /// Whether the handler is done with every message so far.
    #[inline(always)]
    pub fn is_handler_idle(&self) -> bool {
        self.arrived.is_empty() && !self.is_handling
    }
}

impl<F: Fabric> Core<F> {
    #[inline(always)]
    pub fn has_active(&self) -> bool {
        !self.active.arrived.is_empty()
    }

    pub fn next_active(&mut self) -> Option<(Status, Vec<u8>)> {
        // A handler may change what a waiter waits for.
        self.note_move();
        let next = self.active.arrived.pop_front();
        self.active.is_handling = next.is_some();
        next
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
        match self.check_peer(to) {
            Ok(()) => self.queue_active(to.0, label, Outbound::Send { id, payload }),
            Err(_) => self.requests.end(id, Stage::Lost),
        }
        id
    }

    #[cold]
    pub(super) fn queue_reply(&mut self, link: Link, label: Label, payload: Vec<u8>) {
        if self.links.of(link).lost.is_none() {
            self.queue_active(link, label, Outbound::Reply(payload));
        }
    }

    fn queue_active(&mut self, link: Link, label: Label, message: Outbound) {
        (self.links.of(link).active.outbound).push_back((label, message));
        self.mark_busy(link);
        self.send_active(link);
    }

    /// Sends the queued frames that have space. Returns whether any did.
    pub(super) fn send_active(&mut self, link: Link) -> bool {
        let mut work = 0;
        while work < PASS_BYTES
            && let queue = &mut self.links.of(link).active
            && let Some((label, message)) = queue.outbound.front()
        {
            let rest = match message {
                Outbound::Send { payload, .. } => *payload,
                Outbound::Reply(payload) => payload[..].into(),
            }
            .part(queue.sent, usize::MAX);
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
                if let Some((_, Outbound::Send { id, .. })) = queue.outbound.pop_front() {
                    self.complete_after_backlog(link, id);
                }
            }
        }
        work != 0
    }

    pub(super) fn on_active(&mut self, link: Link, frame: &Frame) -> Result<(), ProtocolError> {
        let (partial, Header { kind, data, tag }) =
            (&mut self.links.of(link).active.partial, frame.header);
        if partial.len() + frame.payload.len() > LONGEST_ACTIVE {
            return Err(ProtocolError);
        }
        partial.reserve_exact(frame.payload.len());
        frame.payload.append_to(partial);
        if kind == packet::ACTIVE {
            let payload = std::mem::take(partial);
            let status = Status::of(Peer(link), Label { tag, data }, payload.len());
            self.active.arrived.push_back((status, payload));
        }
        Ok(())
    }
}
