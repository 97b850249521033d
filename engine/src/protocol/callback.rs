//! Messages whose bytes pass through a callback, a piece at a time, and never lie in one buffer.

use std::ptr::NonNull;
use std::rc::Rc;

use ringway_fabrics::{Buf, BufMut, Fabric, Link};

use super::Core;
use super::observed::TIMED_FROM;
use super::requests::{Purpose, Request, SideTable, Stage};
use super::vectored::{Parts, readable};
use crate::raw::Pieces;
use crate::{Filter, Label, Peer, Status};

/// A request's callback.
#[derive(Clone, Copy)]
pub(crate) struct Callback {
    pieces: NonNull<dyn Pieces>,
    /// How many bytes it makes, or the most that it takes.
    pub(super) len: usize,
}

impl Callback {
    /// # Safety
    /// `pieces` stays alive and in place until the request that is given the result is done.
    pub unsafe fn new(pieces: NonNull<dyn Pieces>, len: usize) -> Callback {
        Callback { pieces, len }
    }
}

#[derive(Default)]
pub(super) struct Callbacks {
    /// `None` for a request that has parts instead.
    by_request: SideTable<Option<NonNull<dyn Pieces>>>,
    parts: SideTable<Parts>,
    /// See `Raw::retain_pieces`.
    retained: SideTable<Option<Rc<dyn Pieces>>>,
    /// Holds one frame between its packing and its sending. It stays in the nearest cache.
    pub packed: Vec<u8>,
}

impl Callbacks {
    /// # Safety
    /// The request is pending, and `piece` is as [`Pieces::piece`] needs.
    unsafe fn call(&self, id: u32, offset: usize, piece: *mut u8, len: usize) {
        if let (Some(pieces), 1..) = (self.by_request[id], len) {
            // SAFETY: `Callback::new` was promised that a pending request's callback is alive.
            unsafe { pieces.as_ref().piece(offset, piece, len) }
        }
    }

    /// Has a request use parts, which the caller fills in.
    pub fn parts_for(&mut self, id: u32) -> &mut Parts {
        self.by_request.set(id, None);
        self.parts.entry(id)
    }

    /// A part of a pending send.
    #[inline]
    pub fn source(&mut self, id: u32, request: &Request, offset: usize, len: usize) -> Buf<'_> {
        if !request.has_callback {
            return request.source().part(offset, len);
        }
        let has_parts = self.by_request[id].is_none();
        if has_parts
            && let run = self.parts[id].run(offset, len)
            && run.len() == len
        {
            return readable(run);
        }
        self.packed.reserve(len);
        let packed = self.packed.as_mut_ptr();
        // SAFETY: the space was just reserved, and the result borrows it.
        unsafe {
            match has_parts {
                true => self.parts[id].gather(offset, BufMut::new(packed, len)),
                false => self.call(id, offset, packed, len),
            }
            Buf::new(packed, len)
        }
    }
}

impl<F: Fabric> Core<F> {
    /// Hands a chunk of its message to a pending receive, as far as that has space.
    #[inline]
    pub(super) fn deliver(&mut self, id: u32, offset: usize, chunk: Buf) {
        let request = &self.requests[id];
        if !request.has_callback {
            self.copy_chunk(
                request.link(),
                request.sink().part(offset, chunk.len()),
                chunk,
            );
        } else if request.purpose == Purpose::InPlace {
            // It has no buffer yet, so this is its whole message.
            self.fill_in_place(id, chunk);
        } else if self.callbacks.by_request[id].is_none() {
            self.scatter(id, offset, chunk);
        } else {
            let len = chunk.len().min(request.capacity().saturating_sub(offset));
            // SAFETY: the receive is pending, and its callback only reads the chunk.
            unsafe {
                self.callbacks
                    .call(id, offset, chunk.start().cast_mut(), len)
            };
        }
    }

    #[inline(never)]
    fn scatter(&mut self, id: u32, offset: usize, chunk: Buf) {
        let (link, mut done) = (self.requests[id].link(), 0);
        while let run = self.callbacks.parts[id].run(offset + done, chunk.len() - done)
            && !run.is_empty()
        {
            self.copy_chunk(link, run, chunk.part(done, run.len()));
            done += run.len();
        }
    }

    #[inline(always)]
    fn copy_chunk(&mut self, link: Link, into: BufMut, chunk: Buf) {
        if into.len() >= TIMED_FROM {
            let state = self.links.of(link);
            let observed = state.observed.get_or_insert_default();
            into.copy_by(observed.copier(into.len(), state.inbound.peak()), chunk);
        } else {
            into.copy_from(chunk);
        }
    }

    pub(super) fn attach(&mut self, id: u32, callback: Callback) {
        self.requests[id].use_callback(callback.len);
        self.callbacks.by_request.set(id, Some(callback.pieces));
    }

    /// Returns what the request's number last kept alive.
    pub fn retain_pieces(&mut self, id: u32, pieces: Rc<dyn Pieces>) -> Option<Rc<dyn Pieces>> {
        self.callbacks.retained.set(id, Some(pieces))
    }

    pub fn post_send_pieces(
        &mut self,
        to: Peer,
        label: Label,
        callback: Callback,
        sync: bool,
    ) -> u32 {
        let cost = self.prepare_send(to, callback.len);
        let id = (self.requests).open_send(Status::of(to, label, callback.len), Buf::EMPTY);
        self.attach(id, callback);
        self.queue_send(id, sync, cost);
        id
    }

    pub fn post_receive_pieces(&mut self, filter: Filter, callback: Callback) -> u32 {
        let id = self.open_receive(filter, BufMut::EMPTY);
        self.attach(id, callback);
        self.match_or_post(id, filter);
        id
    }

    pub fn receive_claimed_pieces(&mut self, message: u32, callback: Callback) -> u32 {
        let status = self.claimed_status(message);
        let id = (self.requests).open_receive(Stage::InFlight, status, BufMut::EMPTY);
        self.attach(id, callback);
        self.receive_stored(id, message);
        id
    }
}
