//! Sends that complete on delivery: once the peer's device has all of the message, in a receive's
//! buffer or among its unexpected messages.
//!
//! Such a message always starts with an RTS, which asks for a receipt. Otherwise it moves as a plain
//! send's does, so an eager one needs no posted receive. The receipt leaves before the receive
//! completes, since the receiver may make no further call.

use ringway_fabrics::{Buf, Fabric, Link};

use super::packet::{self, Rts, header};
use super::{Callback, Core, ProtocolError};
use crate::{Label, Peer, Status};

impl<F: Fabric> Core<F> {
    /// Starts such a send, of `data` or of what `callback` makes.
    pub fn post_send_delivered(
        &mut self,
        to: Peer,
        label: Label,
        data: Buf<'static>,
        callback: Option<Callback>,
    ) -> u32 {
        let len = callback.as_ref().map_or(data.len(), |it| it.len);
        let cost = self.prepare_send(to, len);
        let id = self.requests.open_send(Status::of(to, label, len), data);
        if let Some(callback) = callback {
            self.attach(id, callback);
        }
        self.queue_waiting(id, (false, true, false), cost);
        id
    }

    /// Takes over the receipt of an eager message, which is then like any that needs no reply.
    #[cold]
    pub(super) fn take_eager_receipt(&mut self, link: Link, rts: &mut Rts) {
        if rts.send & Rts::NO_CTS != 0 {
            self.links.of(link).receipt_due = Some(rts.send_id());
            rts.send = Rts::NO_REPLY;
            if rts.head == 0 {
                self.end_head(link);
            }
        }
    }

    /// Follows the last byte of a head.
    #[inline]
    pub(super) fn end_head(&mut self, link: Link) {
        if let Some(send) = self.links.of(link).receipt_due.take() {
            self.send_receipt(link, send);
        }
    }

    #[inline(never)]
    pub(super) fn send_receipt(&mut self, link: Link, send: u32) {
        self.send_control(link, header(packet::ACK, send, packet::RECEIPT));
    }

    /// The caller has checked that `id` is a send to this peer.
    #[inline(never)]
    pub(super) fn on_receipt(&mut self, link: Link, id: u32) -> Result<(), ProtocolError> {
        let outgoing = &mut self.outgoing[id];
        if !outgoing.awaits_receipt || outgoing.wants_cts && !outgoing.has_cts {
            return Err(ProtocolError);
        }
        outgoing.awaits_receipt = false;
        if outgoing.wants_cts {
            self.resume_push(link, id);
        } else if !outgoing.is_starting {
            self.requests.complete(id);
        }
        Ok(())
    }
}
