//! A long message that an adapter moves. The sender pins its buffer, and the receiver's adapter
//! reads it all. Only then does the Clear leave, asking for nothing; so the sender may be computing
//! throughout. Where either end cannot pin, the message goes by frames.

use ringway_fabrics::{Access, Fabric, Link, Offer, Reach};

use super::packet::{self, Control};
use super::{Core, Nonsense};

impl<F: Fabric> Core<F> {
    /// Describes a long send's buffer for its Start.
    pub(super) fn offer_source(&mut self, link: Link, id: u32, len: usize) -> Offer {
        let request = &self.requests[id];
        if !request.has_callback
            && let Some(offer) = self.fabric.pin(link, request.buffer, len)
        {
            self.outgoing[id].pinned = offer;
            return offer;
        }
        self.offer(link, id, len)
    }

    /// Takes a send's buffer back from the adapter, if that has it.
    #[inline]
    pub(super) fn unpin(&mut self, link: Link, id: u32) {
        let pinned = std::mem::take(&mut self.outgoing[id].pinned);
        if pinned.key != 0 {
            self.fabric.unpin(link, pinned);
        }
    }

    pub(super) fn fetch(&mut self, link: Link, id: u32) {
        let (incoming, into) = (&self.incoming[id], self.requests[id].buffer);
        // SAFETY: a message that is pinned has no head, so `end` is within the buffer. The request
        // stays pending until the frame below, or until the link has been abandoned.
        unsafe { (self.fabric).start(link, Access::Read, incoming.offer, into, incoming.end, id) }
    }

    pub(super) fn on_fetched(&mut self, link: Link, id: u32, done: bool) -> Result<(), Nonsense> {
        self.named(link, id, false)?;
        let incoming = &mut self.incoming[id];
        (incoming.reach, incoming.offer) = (Reach::Frames, Offer::default());
        if done {
            incoming.missing = 0;
            let clear = Control::bare(packet::CLEAR, incoming.send, 0);
            self.queue(link, clear);
            self.close_if_whole(link, id);
        } else {
            self.ask_for_rest(link, id);
        }
        Ok(())
    }
}
