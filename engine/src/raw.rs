//! The device's calls on raw pointers, for bindings to other languages.
//!
//! **Buffers.** A send's buffer is readable, and a receive's writable, for its whole length. It stays
//! so, and nothing else writes it (or, for a receive, reads it), until the call has returned or its
//! ticket is done. A pointer may be null when its length is 0.
//!
//! **Tickets** are numbers, and are reused. One is good from the call that gave it until
//! [`Raw::wait`] or [`Raw::detach`]. Using a stale one panics, or acts on another request.

use ringway_fabrics::shm::Shm;

use crate::protocol::Core;
use crate::{Device, Error, Filter, Label, Peer, Status};

/// A nonblocking send or receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(u32);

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

/// See [the module](self).
#[derive(Clone, Copy, Debug)]
pub struct Raw<'device>(pub(crate) &'device Device);

impl Raw<'_> {
    /// Sends a message if it can leave at once. After `false`, nothing has happened.
    ///
    /// # Safety
    /// See [the module](self).
    #[inline(always)]
    pub unsafe fn try_send(self, to: Peer, label: Label, data: *const u8, len: usize) -> bool {
        // SAFETY: the caller's.
        self.0
            .with(|core| unsafe { core.try_send(to, label, data, len) })
    }

    /// As [`Device::send`].
    ///
    /// # Safety
    /// See [the module](self).
    #[inline(always)]
    pub unsafe fn send(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller's.
        match unsafe { self.post_send(to, label, data, len) } {
            None => Ok(()),
            Some(ticket) => self.wait(ticket).map(drop),
        }
    }

    /// As [`Device::receive`].
    ///
    /// # Safety
    /// See [the module](self).
    #[inline(always)]
    pub unsafe fn receive(
        self,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Result<Status, Error> {
        // SAFETY: the caller's.
        let attempt = |core: &mut Core<Shm>| unsafe { core.try_receive(filter, buffer, capacity) };
        match self.0.with(attempt) {
            Some(status) => Ok(status),
            // SAFETY: the caller's.
            None => unsafe { self.post_and_wait(filter, buffer, capacity) },
        }
    }

    #[inline(never)]
    unsafe fn post_and_wait(
        self,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Result<Status, Error> {
        // SAFETY: the caller's.
        self.wait(unsafe { self.post_receive(filter, buffer, capacity) })
    }

    /// Starts a send. `None` means that it is already complete.
    ///
    /// # Safety
    /// See [the module](self).
    #[inline(always)]
    pub unsafe fn post_send(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Option<Ticket> {
        // SAFETY: the caller's.
        self.0.with(|core| unsafe {
            (!core.try_send(to, label, data, len))
                .then(|| Ticket(core.post_send(to, label, data, len, false)))
        })
    }

    /// Starts a send that completes only once a receive has matched it.
    ///
    /// # Safety
    /// See [the module](self).
    pub unsafe fn post_send_sync(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Ticket {
        // SAFETY: the caller's.
        Ticket(
            self.0
                .with(|core| unsafe { core.post_send(to, label, data, len, true) }),
        )
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// See [the module](self).
    #[inline(always)]
    pub unsafe fn post_receive(self, filter: Filter, buffer: *mut u8, capacity: usize) -> Ticket {
        // SAFETY: the caller's.
        Ticket(
            self.0
                .with(|core| unsafe { core.post_receive(filter, buffer, capacity) }),
        )
    }

    /// Starts to receive a message that was set aside, which uses up the claim.
    ///
    /// # Safety
    /// See [the module](self).
    pub unsafe fn receive_claimed(self, claim: Claim, buffer: *mut u8, capacity: usize) -> Ticket {
        // SAFETY: the caller's.
        Ticket(
            self.0
                .with(|core| unsafe { core.receive_claimed(claim.0, buffer, capacity) }),
        )
    }

    /// The ticket with this number, if there is one now.
    #[inline(always)]
    pub fn ticket(self, index: u32) -> Option<Ticket> {
        self.0
            .with(|core| core.requests.is_held(index))
            .then_some(Ticket(index))
    }

    /// The claim with this number, if there is one now.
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

    /// Whether it is a send.
    #[inline(always)]
    pub fn is_send(self, ticket: Ticket) -> bool {
        self.0.with(|core| core.requests[ticket.0].is_send)
    }

    /// The message's tag, or the filter's until a receive has matched.
    #[inline(always)]
    pub fn tag(self, ticket: Ticket) -> u64 {
        self.0.with(|core| core.requests[ticket.0].status.tag)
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
        self.0.with(|core| core.wait(ticket.0))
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
}
