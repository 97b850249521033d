//! Zero-copy messages whose buffers are known by their addresses. The device keeps each such buffer
//! until it is sent or given back, or the device closes.

use std::ptr::{self, NonNull};

use ringway_fabrics::Coalesce;

use super::{Claim, Raw, Ticket};
use crate::protocol::{Destination, Held};
use crate::{Filter, Label, Loan, Peer, Received};

impl Raw<'_> {
    /// Has the device keep a loan, and returns its address.
    #[inline]
    pub fn keep_loan(self, loan: Loan) -> *mut u8 {
        let peer = loan.peer();
        self.keep(loan.lease.map(|it| Held::Loan(peer, it)))
    }

    /// Has the device keep a message, and returns its address. That may be null if it is empty.
    #[inline]
    pub fn keep_received(self, message: Received) -> *const u8 {
        self.keep(message.0.map(Held::Message))
    }

    #[inline(always)]
    fn keep(self, held: Option<Held>) -> *mut u8 {
        held.map_or(ptr::null_mut(), |it| self.0.with(|core| core.keep(it)))
    }

    /// The loan that the device keeps at an address, if there is one.
    #[inline]
    pub fn take_loan(self, start: *const u8) -> Option<Loan> {
        match self.0.with(|core| core.take_kept(start))? {
            Held::Loan(peer, lease) => Some(Loan::new(peer, lease)),
            message => {
                self.keep(Some(message));
                None
            }
        }
    }

    /// Gives back the loan or the message that the device keeps at an address. Returns whether
    /// there was one.
    #[inline]
    pub fn give_back(self, start: *const u8) -> bool {
        self.0.with(|core| core.take_kept(start)).is_some()
    }

    /// Starts the send of a loan. `None` means that it is already complete.
    #[inline]
    pub fn post_send_loan(self, label: Label, loan: Loan) -> Option<Ticket> {
        self.0.post_loan_send(label, loan, Coalesce::InBurst)
    }

    /// Starts to take a loan, which the device keeps. When the ticket is done, `start` has its
    /// address, or is null after a failure.
    ///
    /// # Safety
    /// `start` is writable until the ticket is done.
    pub unsafe fn post_loan(self, to: Peer, len: usize, start: NonNull<*mut u8>) -> Ticket {
        Ticket((self.0).with(|core| core.post_loan(to, len, Destination::Address(start))))
    }

    /// Starts a receive in place, whose message the device keeps. When the ticket is done, `start`
    /// has its address. It is null after a failure, and may be null for an empty message.
    ///
    /// # Safety
    /// `start` is writable until the ticket is done.
    pub unsafe fn post_receive_in_place(self, filter: Filter, start: NonNull<*const u8>) -> Ticket {
        let destination = Destination::Address(start.cast());
        self.0.wake_progress_thread_if_long(usize::MAX);
        Ticket((self.0).with(|core| core.post_receive_in_place(filter, destination)))
    }

    /// As [`Raw::post_receive_in_place`], for a message that was set aside. It uses up the claim.
    ///
    /// # Safety
    /// `start` is writable until the ticket is done.
    pub unsafe fn receive_claimed_in_place(
        self,
        claim: Claim,
        start: NonNull<*const u8>,
    ) -> Ticket {
        let destination = Destination::Address(start.cast());
        self.0.wake_progress_thread_if_long(usize::MAX);
        Ticket((self.0).with(|core| core.receive_claimed_in_place(claim.0, destination)))
    }
}
