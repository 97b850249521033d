//! The sender's side: making a loan, waiting for room, and sending it.

use ringway_fabrics::memory::loans::{LONGEST, Lease};
use ringway_fabrics::{Buf, BufMut, Coalesce, Fabric, FastPath, Header, Lending, Link};
use ringway_tuning::show_size;

use super::{Destination, Held, is_sending};
use crate::protocol::packet::{self, LoanRts, header};
use crate::protocol::requests::{Purpose, Stage};
use crate::protocol::send::Outgoing;
use crate::protocol::{BudgetClass, Core, send_bytes};
use crate::{Error, Label, Peer, Status};

/// Stands for the request of a loan that was sent with none.
const NO_REQUEST: u32 = u32::MAX;

impl<F: Fabric> Core<F> {
    /// A buffer for a peer, unless the link is at its limit or a request is waiting for one.
    #[inline(always)]
    pub fn try_loan(&mut self, to: Peer, len: usize) -> Result<Option<Lease>, Error> {
        match self.links.live.get(to.0).and_then(|it| it.loans.as_ref()) {
            Some(loans) if !loans.is_idle() => return Ok(None),
            Some(_) => {}
            None => self.first_loan(to)?,
        }
        self.take_if_room(to.0, len)
    }

    #[cold]
    fn first_loan(&mut self, to: Peer) -> Result<(), Error> {
        self.require_known(to);
        self.check_peer(to)?;
        self.open_loans(to.0);
        Ok(())
    }

    #[inline(always)]
    fn take_if_room(&mut self, link: Link, len: usize) -> Result<Option<Lease>, Error> {
        let loans = self.links.of(link).loans.as_mut();
        let lender = &mut loans.expect("the link has loans").lender;
        let is_sending = &is_sending(&self.requests);
        // No wait would help a length that no buffer can have.
        if !lender.has_room(len, is_sending) && len <= LONGEST {
            self.fabric.watch(link);
            return Ok(None);
        }
        (lender.take(len, is_sending).map(Some)).map_err(Error::of_fabric)
    }

    /// Fails if a loan lacks room because of loans that have not been sent.
    pub fn check_unsent(&mut self, to: Peer, len: usize) -> Result<(), Error> {
        match &self.links.of(to.0).loans {
            Some(loans) if !loans.lender.could_have_room(len) => Err(self.at_limit(to, len)),
            _ => Ok(()),
        }
    }

    #[cold]
    fn at_limit(&mut self, to: Peer, len: usize) -> Error {
        let (cause, remedy) = match self.open_loans(to.0).lender.could_have_room(len) {
            true => (
                format!("it has held the others for {:?}", self.loans.timeout),
                "have it give messages back sooner, or raise loan.limit or loan.timeout",
            ),
            false => (
                "earlier loans have not been sent".into(),
                "send them or give them back first, or raise loan.limit",
            ),
        };
        Error::OutOfRange(format!(
            "a loan of {len} bytes for {to} would exceed the limit of {}, since {cause}; {remedy}",
            show_size(self.loans.limit)
        ))
    }

    fn open_loan(&mut self, status: Status, destination: Destination) -> u32 {
        let id = (self.requests).open_receive(Stage::InFlight, status, BufMut::EMPTY);
        self.expect_buffer(id, Purpose::Loan, destination);
        // No packet names a request at this stage.
        self.requests[id].stage = Stage::Queued;
        id
    }

    pub fn post_loan(&mut self, to: Peer, len: usize, destination: Destination) -> u32 {
        let taken = self.try_loan(to, len).transpose();
        let id = self.open_loan(Status::of(to, 0.into(), len), destination);
        match taken {
            Some(taken) => self.end_loan(id, taken),
            None => {
                self.open_loans(to.0).waiting.push_back(id);
                self.mark_busy(to.0);
            }
        }
        id
    }

    fn end_loan(&mut self, id: u32, taken: Result<Lease, Error>) {
        match taken {
            Ok(lease) => {
                self.hand_over(id, Held::Loan(self.requests[id].status.peer, lease));
                self.requests.complete(id);
            }
            Err(error) => self.fail(id, error),
        }
    }

    /// Ends the waiting requests that have room, or have waited too long. Returns whether any did.
    #[inline(never)]
    pub(in crate::protocol) fn serve_loans(&mut self, link: Link) -> bool {
        let mut moved = false;
        while let Some(&id) = self.open_loans(link).waiting.front() {
            let Status { peer, len, .. } = self.requests[id].status;
            let taken = match self.take_if_room(link, len).transpose() {
                Some(taken) => taken,
                None if self.is_overdue(link) => Err(self.at_limit(peer, len)),
                None => {
                    // Whoever returns a buffer may have no device with which to ring a doorbell.
                    self.fabric.local().sleep_briefly();
                    break;
                }
            };
            let loans = self.open_loans(link);
            loans.waiting.pop_front();
            // The requests behind one that has timed out do not each wait as long again.
            if taken.is_ok() || loans.is_idle() {
                loans.waiting_since = None;
            }
            self.end_loan(id, taken);
            moved = true;
        }
        moved
    }

    fn is_overdue(&mut self, link: Link) -> bool {
        let (now, timeout) = (self.fabric.now(), self.loans.timeout);
        now - *self.open_loans(link).waiting_since.get_or_insert(now) >= timeout
    }

    pub(in crate::protocol) fn cancel_loan(&mut self, id: u32) {
        let loans = self.open_loans(self.requests[id].link());
        loans.waiting.retain(|&other| other != id);
        if loans.is_idle() {
            loans.waiting_since = None;
        }
        self.requests.end(id, Stage::Cancelled);
    }

    /// The frame for a loan, if the peer can read that in place.
    #[inline(always)]
    fn loan_rts(&mut self, link: Link, number: u32, len: usize) -> Option<LoanRts> {
        let (loans, local) = (self.links.of(link).loans.as_mut()?, self.fabric.local());
        let stamp =
            (loans.lender).stamp(number, |key, file| local.grant_segment(link, key, file))?;
        Some(LoanRts::new(number, len, stamp, loans.borrower.returned()))
    }

    /// Sends a loan. `None` means that the send is already complete.
    #[inline(always)]
    pub fn send_loan(
        &mut self,
        to: Peer,
        label: Label,
        lease: Lease,
        coalesce: Coalesce,
    ) -> Option<u32> {
        let (link, number, len) = (to.0, lease.number(), lease.len());
        let loans = self.links.live.get(link).and_then(|it| it.loans.as_ref());
        if !loans.is_some_and(|it| it.lender.owns(&lease)) {
            return Some(self.refuse_loan(to, label));
        }
        let Some(rts) = self.loan_rts(link, number, len) else {
            return self.send_loan_plainly(to, label, lease, coalesce);
        };
        let (payload, kind) = (bytemuck::bytes_of(&rts).into(), packet::RTS);
        let is_sent = self
            .admit(to, label, size_of::<LoanRts>())
            .is_some_and(|eager| {
                let (local, header) = (self.fabric.local(), Header { kind, ..eager });
                local.send_tiny(link, header, payload) || local.send_now(link, header, payload)
            });
        if !is_sent {
            return Some(self.queue_loan(to, label, lease, Some(number)));
        }
        self.count_sent(len);
        if let Some(loans) = &mut self.links.of(link).loans {
            loans.lender.queue(lease, NO_REQUEST);
            loans.lender.mark_sent(number, rts.stamp);
        }
        None
    }

    /// The failed send of a loan that no link of this device has made.
    #[cold]
    pub fn refuse_loan(&mut self, to: Peer, label: Label) -> u32 {
        if self.check_peer(to).is_err() {
            return self.post_send(to, label, Buf::EMPTY, false);
        }
        let text =
            "the loan is another device's, or its request failed; take a new loan from this device";
        let id = self.open_loan(Status::of(to, label, 0), Destination::Nobody);
        self.fail(id, Error::OutOfRange(text.into()));
        id
    }

    #[inline(never)]
    fn send_loan_plainly(
        &mut self,
        to: Peer,
        label: Label,
        lease: Lease,
        coalesce: Coalesce,
    ) -> Option<u32> {
        // SAFETY: the lease has these bytes, and outlasts their one use below.
        let bytes = unsafe { Buf::new(lease.start(), lease.len()) };
        let is_sent = self.try_send_to_any(to, label, bytes, coalesce);
        (!is_sent).then(|| self.queue_loan(to, label, lease, None))
    }

    /// Starts a send behind those that wait for the same peer. With `loan`, the buffer's number, it
    /// may go with no copy.
    #[inline(never)]
    fn queue_loan(&mut self, to: Peer, label: Label, lease: Lease, loan: Option<u32>) -> u32 {
        let (link, len) = (to.0, lease.len());
        let cost = self.prepare_send(to, len);
        // SAFETY: the lender keeps the bytes while the request is pending. Losing the link drops the lender,
        // and ends the request too.
        let bytes = unsafe { Buf::new(lease.start(), len) };
        let id = self.requests.open_send(Status::of(to, label, len), bytes);
        if let Some(loans) = &mut self.links.of(link).loans {
            loans.lender.queue(lease, id);
        }
        self.queue_outgoing(id, Outgoing::of_loan(loan), cost);
        id
    }

    /// Sends a queued loan's frame, and returns whether there was space. After `None`, the loan is a
    /// plain send.
    #[inline(never)]
    pub(in crate::protocol) fn send_queued_loan(&mut self, link: Link, id: u32) -> Option<bool> {
        let Status { tag, data, len, .. } = self.requests[id].status;
        let number = self.outgoing[id].loan.take()?;
        // A peer that is over its budget wants only sends that wait for their receives.
        if self.links.of(link).throttled[BudgetClass::of(len, false) as usize] {
            return None;
        }
        let rts = self.loan_rts(link, number, len)?;
        self.outgoing[id].loan = Some(number);
        let header = header(packet::RTS, data, tag);
        let is_sent = send_bytes(&mut self.fabric, link, header, bytemuck::bytes_of(&rts));
        if is_sent {
            self.open_loans(link).lender.mark_sent(number, rts.stamp);
            self.requests[id].stage = Stage::InFlight;
        }
        Some(is_sent)
    }
}
