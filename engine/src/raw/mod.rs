//! What an MPI or a binding to another language needs beyond the safe API: messages from raw
//! pointers, requests as numbers, a progress hook, waits of its own, and local peers' memory.
//! Ringway's own MPI is built on this module.
//!
//! **Buffers.** A send's buffer is readable, and a receive's writable, for its whole length. It stays
//! so, and nothing else writes it (or, for a receive, reads it), until the call has returned or its
//! ticket is done. A pointer may be null when its length is 0.
//! A [`Pieces`] likewise stays alive and in place until its ticket is done.
//!
//! **Tickets** are numbers, and are reused. One is good from the call that gave it until
//! [`Raw::wait`] or [`Raw::detach`]. Using a stale one panics, or acts on another request.

mod backoff;
mod loans;
mod mapping;
mod messages;
mod peers;
mod progress;
mod vectored;

pub use backoff::Backoff;
pub use mapping::{HeapAddress, spans_network_namespaces};
pub use peers::are_local;
pub use ringway_fabrics::allocator::{Allocator, try_reserve};
pub use ringway_fabrics::memory::{OnFork, free_raw};
pub use ringway_fabrics::process::{
    move_above_stdio, open_above_stdio, reserve_standard_descriptors, spawn_with_signals_blocked,
};
pub use ringway_fabrics::selector::Selector;
pub use ringway_tuning::placement::Shortage;
pub use vectored::Part;

pub use crate::memory::{allocate, allocate_raw};
pub use crate::protocol::{Responder, Response};
pub use crate::shared::{DeviceGroup, GroupLock, try_lock};
use crate::{Device, Error, Filter, Peer, Status};

/// A nonblocking send or receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub(crate) u32);

impl Ticket {
    /// A small number: tickets are numbered from 0.
    #[inline(always)]
    pub fn index(self) -> u32 {
        self.0
    }
}

/// A message that has been set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Claim(pub(crate) u32);

impl Claim {
    /// A small number: claims are numbered from 0.
    pub fn index(self) -> u32 {
        self.0
    }
}

/// Stands in for a buffer: makes a send's bytes, or takes a receive's, a piece at a time.
pub trait Pieces {
    /// Fills `piece` with, or takes from it, the `len` bytes at `offset` of the message. Pieces come
    /// in order, during any call on the device, and each starts at a multiple of 64. This must
    /// neither call the device nor unwind.
    ///
    /// # Safety
    /// `piece` is readable for `len` bytes, and for a send writable. It may have any alignment.
    unsafe fn piece(&self, offset: usize, piece: *mut u8, len: usize);
}

/// See [the module](self).
#[derive(Clone, Copy, Debug)]
pub struct Raw<'device>(pub(crate) &'device Device);

impl Raw<'_> {
    /// The ticket with this number, if there is one now.
    #[inline(always)]
    pub fn ticket(self, index: u32) -> Option<Ticket> {
        self.0
            .with(|core| core.requests.is_held(index))
            .then_some(Ticket(index))
    }

    /// The claim with this number, if there is one now.
    #[inline]
    pub fn claim(self, index: u32) -> Option<Claim> {
        self.0
            .with(|core| core.is_claimed(index))
            .then_some(Claim(index))
    }

    /// Whether [`Raw::wait`] would return at once. It makes no progress.
    #[inline(always)]
    pub fn is_done(self, ticket: Ticket) -> bool {
        self.0.with(|core| core.requests[ticket.0].is_done())
    }

    /// The result, if it is done. The ticket stays good.
    #[inline(always)]
    pub fn peek(self, ticket: Ticket) -> Option<Result<Status, Error>> {
        self.is_done(ticket)
            .then(|| self.0.with(|core| core.result(ticket.0)))
    }

    /// Waits for the result, and gives up the ticket.
    #[inline(always)]
    pub fn wait(self, ticket: Ticket) -> Result<Status, Error> {
        if !self.is_done(ticket) {
            self.0.await_request(ticket.0);
        }
        self.0.with(
            #[inline(always)]
            |core| core.collect(ticket.0),
        )
    }

    /// [`Raw::ticket`] and [`Raw::wait`] in one step, for a request that has already succeeded.
    /// After `None`, nothing has happened.
    #[inline(always)]
    pub fn try_finish(self, index: u32) -> Option<Status> {
        self.0.with(|core| core.requests.take_success(index))
    }

    /// The message's tag, or the filter's until a receive has matched.
    #[inline(always)]
    pub fn tag(self, ticket: Ticket) -> u64 {
        self.0.with(|core| core.requests[ticket.0].status.tag)
    }

    /// The peer of a send, or of a receive that has matched.
    pub fn peer_of(self, ticket: Ticket) -> Peer {
        self.0.with(|core| core.requests[ticket.0].status.peer)
    }

    /// Takes back a send of which nothing has left, and gives up its ticket. After `false`,
    /// nothing has happened.
    pub fn withdraw(self, ticket: Ticket) -> bool {
        self.0.with(|core| core.withdraw(ticket.0))
    }

    /// Asks for a request to end with [`Error::Cancelled`]. One that has matched completes as usual.
    /// Either way it is still to be waited for, and for a send that may need a call at the peer.
    pub fn cancel(self, ticket: Ticket) {
        self.0.with(|core| core.cancel(ticket.0));
    }

    /// Gives up the ticket, and lets the request go on.
    pub fn detach(self, ticket: Ticket) {
        self.0.with(|core| core.requests.detach(ticket.0));
    }

    /// The peer with this [number](Peer::number), if there is or was one.
    #[inline(always)]
    pub fn peer(self, number: u32) -> Option<Peer> {
        self.0.with(|core| core.peer(number))
    }

    /// Has [`Raw::next_reported`] give the ticket once it is done. So learning which of many
    /// requests have ended costs nothing for those that have not.
    #[inline(always)]
    pub fn report(self, ticket: Ticket) {
        self.0.with(|core| core.requests.report(ticket.0));
    }

    /// The next of those tickets that is done, in the order in which they ended. Each is given
    /// once, and is still to be waited for. It makes no progress.
    #[inline(always)]
    pub fn next_reported(self) -> Option<Ticket> {
        self.0
            .with(|core| core.requests.next_reported())
            .map(Ticket)
    }

    /// As [`Raw::find`], where a lost peer has merely sent nothing.
    pub fn peek_message(self, filter: Filter) -> Option<Status> {
        self.find(filter).ok()?
    }

    /// As [`Device::try_probe`], but it makes no progress. So a receive
    /// that is posted next, with the same filter, takes this very message.
    #[inline]
    pub fn find(self, filter: Filter) -> Result<Option<Status>, Error> {
        self.0.with(|core| {
            let found = core.find_message(filter)?;
            Ok(found.map(|found| core.message_status(found)))
        })
    }
}
