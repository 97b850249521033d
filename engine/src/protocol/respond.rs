//! The fast path of active messages between local peers: one frame, read where it lies and answered
//! within the progress pass, with no request and no allocation.

use std::rc::Rc;

use ringway_fabrics::{Buf, Coalesce, Fabric, FastPath, FastPeek, Frame, Frames, Header, Link};

use super::packet::{self, header};
use super::{Core, LinkState};
use crate::{Label, Peer, Status};

/// Sees active messages before the handler does: see
/// [`Raw::set_responder`](crate::raw::Raw::set_responder).
pub trait Responder {
    /// Handles a message within a progress pass. This must neither call the device nor unwind.
    ///
    /// # Safety
    /// `payload` is readable for `status.len` bytes. It may have any alignment, and lies in memory
    /// that the sender can still write.
    unsafe fn respond(&self, status: Status, payload: *const u8) -> Response;
}

/// What a [`Responder`] has done with a message.
pub enum Response {
    /// Nothing. The handler gets the message.
    Declined,
    /// The message needs no reply.
    Handled,
    /// The message's sender is to get an active message with this label, payload and length. The
    /// payload is copied before the progress pass goes on.
    Reply(Label, *const u8, usize),
}

impl<F: Fabric> Core<F> {
    /// Returns the previous responder.
    ///
    /// # Safety
    /// The payload of each [`Response::Reply`] is readable, and short enough for an active message.
    pub unsafe fn set_responder(&mut self, new: Rc<dyn Responder>) -> Option<Rc<dyn Responder>> {
        self.active.responder.replace(new)
    }

    /// Sends an active message to a local peer as one frame, if it can leave at once.
    #[inline]
    pub fn try_send_active(&mut self, to: Peer, label: Label, payload: Buf) -> bool {
        self.require_known(to);
        let (state, header) = (
            self.links.of(to.0),
            header(packet::ACTIVE, label.data, label.tag),
        );
        state.active.is_idle()
            && state.lost.is_none()
            && self.fabric.is_local(to.0)
            && (self.fabric.local()).send(to.0, header, payload, Coalesce::Never)
    }

    /// What [`Core::try_send_active`] does for most tiny messages, in a few instructions.
    #[inline(always)]
    pub fn try_send_active_tiny(&mut self, to: Peer, label: Label, payload: Buf) -> bool {
        // The link of a lost peer has no ring, so the fabric refuses it.
        let is_clear = |it: &LinkState| it.active.is_idle() && !it.spilling.is_open;
        let header = header(packet::ACTIVE, label.data, label.tag);
        self.links.live.get(to.0).is_some_and(is_clear)
            && self.fabric.local().send_tiny(to.0, header, payload)
    }

    /// Offers an Active frame to the responder, unless the message would overtake another or is
    /// not whole in the frame. Returns whether the frame was consumed.
    #[inline]
    pub(super) fn respond(&mut self, link: Link, frame: &Frame) -> bool {
        let (all, Header { data, tag, .. }) = (&self.active, frame.header);
        let Some(responder) = all.responder.as_ref().filter(|_| all.is_handler_idle()) else {
            return false;
        };
        if !self.fabric.is_local(link) || self.links.of(link).active.is_reassembling() {
            return false;
        }
        let status = Status::of(Peer(link), Label { tag, data }, frame.payload.len());
        // SAFETY: a frame's payload is readable until the frame is consumed.
        let response = unsafe { responder.respond(status, frame.payload.start()) };
        if let Response::Declined = response {
            return false;
        }
        // A reply that follows the consumption can go back in the request's cache line.
        self.fabric.consume(link, frame);
        if let Response::Reply(label, start, len) = response {
            // SAFETY: the caller of `set_responder` guarantees the bytes, which are copied here.
            let payload = unsafe { Buf::new(start, len) };
            if !self.try_send_active(Peer(link), label, payload) {
                self.queue_reply(link, label, payload.to_vec());
            }
        }
        true
    }

    /// Whether a frame may be waiting on any link but `link`, while peers may need this end
    /// without its knowing. A receive that polls only `link` must then stop.
    #[inline(always)]
    pub(super) fn is_needed_elsewhere(&mut self, link: Link) -> bool {
        (self.one_sided.services != 0 || self.passes_at_every_poll) && self.has_other_work(link)
    }

    #[inline(never)]
    pub(super) fn has_other_work(&mut self, link: Link) -> bool {
        !self.busy.is_empty()
            || (0..self.fabric.active()).any(|nth| {
                let other = self.fabric.active_link(nth);
                other != link && !matches!(self.fabric.local().peek_tiny(other), FastPeek::Empty)
            })
    }
}
