//! Private messages, which a layer above the engine sends beside the program's own.
//!
//! They have a posted and an unexpected queue of their own, so no receive or probe of the program's
//! finds one, whatever its filter. Each starts with an RTS that is marked as private, and a short one
//! is enclosed in that frame. From the match on, it is like any other message.

use ringway_fabrics::{Buf, BufMut, Coalesce, Fabric, FastPath, Frame, Header, Link};

use super::inbound::Reassembly;
use super::packet::{self, LoanRts, Rts};
use super::requests::{Purpose, Stage};
use super::send::ENCLOSED;
use super::{Callback, Core, ProtocolError};
use crate::{Filter, Label, Peer, Status};

impl<F: Fabric> Core<F> {
    /// Starts a send. `None` means that it is already complete.
    #[inline]
    pub fn post_private_send(
        &mut self,
        to: Peer,
        label: Label,
        data: Buf<'static>,
        sync: bool,
    ) -> Option<u32> {
        if !sync && self.try_send_enclosed(to, label, data).is_some() {
            return None;
        }
        let cost = self.prepare_send(to, data.len());
        let id = (self.requests).open_send(Status::of(to, label, data.len()), data);
        self.queue_waiting(id, (sync, false, true), cost);
        Some(id)
    }

    /// Sends a short message in one frame, with no request, if it can leave at once.
    #[inline]
    fn try_send_enclosed(&mut self, to: Peer, label: Label, data: Buf) -> Option<()> {
        let len = Some(data.len()).filter(|&it| it <= ENCLOSED)?;
        let header = Header {
            kind: packet::RTS,
            ..self.admit(to, label, len)?
        };
        let rts = Rts {
            len: len as u64,
            head: len as u32 | Rts::PRIVATE,
            send: Rts::NO_REPLY,
            buffer: Default::default(),
        };
        let mut frame = [0; Rts::SHORT + ENCLOSED];
        frame[..Rts::SHORT].copy_from_slice(rts.bytes());
        BufMut::from(&mut frame[Rts::SHORT..]).copy_from(data);
        let frame = frame[..Rts::SHORT + len].into();
        let is_sent = self.fabric.local().send_now(to.0, header, frame)
            || (self.fabric).send_remote(to.0, header, frame, Coalesce::InBurst);
        is_sent.then(|| self.count_sent(len))
    }

    /// Starts a receive into `buffer`, or through a callback if there is one.
    #[inline]
    pub fn post_private_receive(
        &mut self,
        (from, tag): (Peer, u64),
        buffer: BufMut<'static>,
        callback: Option<Callback>,
    ) -> u32 {
        let filter = Filter::exactly(from, tag);
        let id = self.open_receive(filter, buffer);
        self.requests[id].purpose = Purpose::PrivateReceive;
        callback.inspect(|&it| self.attach(id, it));
        if let Some(message) = self.unexpected.take_private(&filter) {
            self.receive_stored(id, message);
        } else if self.check_peer(from).is_err() {
            self.requests.end(id, Stage::Lost);
        } else {
            self.posted_privately.push(id, filter);
        }
        id
    }

    /// The oldest message that waits and passes `filter`. With none, a named sender is watched.
    pub fn find_private(&mut self, filter: Filter) -> Option<Status> {
        let found = self.unexpected.find_private(&filter);
        if let (None, Some(peer)) = (found, filter.from) {
            self.fabric.watch(peer.0);
        }
        found
    }

    /// Takes a receive that is posted out of its queue.
    pub(super) fn unpost(&mut self, id: u32) {
        match self.requests[id].purpose {
            Purpose::PrivateReceive => self.posted_privately.remove(id),
            _ => self.posted.remove(id),
        }
    }

    /// Handles an RTS that is not valid as one of the program's. Returns whether it was consumed.
    #[inline(never)]
    pub(super) fn on_private_rts(&mut self, link: Link, frame: &Frame, may_leave: bool) -> bool {
        if let Some(rts) = LoanRts::decode(frame.payload) {
            return self.on_loan(link, frame, rts);
        }
        let is_between_messages = self.links.of(link).reassembly == Reassembly::Nowhere;
        let decoded = Rts::decode_private(frame.payload).filter(|_| is_between_messages);
        let Some((rts, enclosed)) = decoded else {
            return self.end_frame(link, frame, Err(ProtocolError));
        };
        let Header { data, tag, .. } = frame.header;
        let status = Status::of(Peer(link), Label { tag, data }, rts.len as usize);
        let posted = &mut self.posted_privately;
        let oldest = posted.take_oldest(status.peer, tag, |_| true);
        match (oldest.or_else(|| posted.take(status.peer, tag)), enclosed) {
            (Some(id), Some(payload)) => {
                self.fill(id, status, payload);
                self.requests.complete(id);
            }
            (Some(id), None) => self.begin(id, status, rts, &[]),
            (None, _) if may_leave => return false,
            (None, _) => self.store_private(status, rts, enclosed),
        }
        self.end_frame(link, frame, Ok(()))
    }
}
