//! Messages that lie in several parts. To the protocols, such a request has a callback.

use ringway_fabrics::{Buf, BufMut, Coalesce, Fabric};

use super::Core;
use crate::{Filter, Label, Peer, Status};

/// A request's parts, and how far its message has come. None is empty, and a send only reads them.
#[derive(Default)]
pub(super) struct Parts {
    list: Vec<BufMut<'static>>,
    /// The part that had the last piece, and its offset in the message.
    nth: usize,
    start: usize,
}

impl Parts {
    /// As much of the `len` bytes at `offset` as lies in one part. Offsets only grow.
    #[inline]
    pub fn run(&mut self, offset: usize, len: usize) -> BufMut<'static> {
        while let Some(part) = self.list.get(self.nth) {
            if offset - self.start < part.len() {
                return part.part(offset - self.start, len);
            }
            (self.nth, self.start) = (self.nth + 1, self.start + part.len());
        }
        BufMut::EMPTY
    }

    /// Fills `into` with the bytes at `offset`.
    pub fn gather(&mut self, offset: usize, into: BufMut) {
        let mut done = 0;
        while let run = self.run(offset + done, into.len() - done)
            && !run.is_empty()
        {
            into.part(done, run.len()).copy_from(readable(run));
            done += run.len();
        }
    }
}

/// A part of a send.
#[inline(always)]
pub(super) fn readable(part: BufMut<'static>) -> Buf<'static> {
    // SAFETY: a send's parts are readable until its request is done.
    unsafe { Buf::new(part.start(), part.len()) }
}

impl<F: Fabric> Core<F> {
    fn attach_parts(&mut self, id: u32, len: usize, parts: impl Iterator<Item = BufMut<'static>>) {
        self.requests[id].use_callback(len);
        let own = self.callbacks.parts_for(id);
        own.list.clear();
        own.list.extend(parts.filter(|part| !part.is_empty()));
        (own.nth, own.start) = (0, 0);
    }

    /// Starts a send of `len` bytes in all. `None` means that it is already complete.
    pub fn post_send_parts(
        &mut self,
        to: Peer,
        label: Label,
        (parts, len): (impl Iterator<Item = BufMut<'static>> + Clone, usize),
        coalesce: Coalesce,
    ) -> Option<u32> {
        if len <= self.local_eager_limit {
            let mut packed = std::mem::take(&mut self.callbacks.packed);
            packed.reserve(len);
            (parts.clone()).for_each(|part| readable(part).append_to(&mut packed));
            let is_sent = self.try_send_to_any(to, label, packed[..].into(), coalesce);
            packed.clear();
            self.callbacks.packed = packed;
            if is_sent {
                return None;
            }
        }
        let cost = self.prepare_send(to, len);
        let id = (self.requests).open_send(Status::of(to, label, len), Buf::EMPTY);
        self.attach_parts(id, len, parts);
        self.queue_send(id, false, cost);
        Some(id)
    }

    /// Starts a receive into `len` bytes in all.
    pub fn post_receive_parts(
        &mut self,
        filter: Filter,
        (parts, len): (impl Iterator<Item = BufMut<'static>>, usize),
    ) -> u32 {
        let id = self.open_receive(filter, BufMut::EMPTY);
        self.attach_parts(id, len, parts);
        self.match_or_post(id, filter);
        id
    }
}
