//! The receiver's side: a loan's arrival, and receives in place.

use std::io;

use ringway_fabrics::memory::loans::Lease;
use ringway_fabrics::{Buf, BufMut, Fabric, FabricError, Frame, Frames, Lending, Link, Loss};

use super::{Destination, Held};
use crate::protocol::inbound::Reassembly;
use crate::protocol::packet::{self, LoanRts};
use crate::protocol::requests::{Purpose, Stage};
use crate::protocol::{Core, ProtocolError};
use crate::{Error, Filter, LossKind, Status};

impl<F: Fabric> Core<F> {
    /// The fast path: waits briefly for a frame, and takes it with no request if it is a loan that
    /// matches. An empty plain message has no buffer.
    #[inline(always)]
    pub fn try_receive_in_place(&mut self, filter: Filter) -> Option<(Status, Option<Lease>)> {
        let link = match (self.try_receive_tiny(filter, BufMut::EMPTY), filter.from) {
            (Ok(status), _) => return Some((status, None)),
            _ if !self.is_alone() => return None,
            (_, Some(peer)) => peer.0,
            (_, None) => self.await_link()?,
        };
        // Borrowed, for the reason in `on_next`.
        let Some(frame) = &self.fabric.local().peek(link) else {
            return None;
        };
        let rts = LoanRts::decode(frame.payload).filter(|_| frame.header.kind == packet::RTS)?;
        let status = rts.status(link, frame.header);
        if !filter.matches(status.peer, status.tag) {
            return None;
        }
        let lease = self.borrow(link, rts)?;
        self.fabric.local().consume(link, frame);
        self.count_received(status.len);
        Some((status, Some(lease)))
    }

    #[inline(always)]
    fn borrow(&mut self, link: Link, rts: LoanRts) -> Option<Lease> {
        let loans = self.links.live.get_mut(link)?.loans.as_mut()?;
        let lease = loans.borrower.borrow(rts.number(), rts.stamp, rts.len())?;
        loans.lender.on_returned(rts.returned);
        Some(lease)
    }

    /// Consumes a loan's frame, and returns `true`.
    #[inline(never)]
    pub(in crate::protocol) fn on_loan(&mut self, link: Link, frame: &Frame, rts: LoanRts) -> bool {
        if !self.fabric.is_local(link) || self.links.of(link).reassembly != Reassembly::Nowhere {
            return self.end_frame(link, frame, Err(ProtocolError));
        }
        let lease = self.borrow(link, rts);
        // Accepting segments reads the socket, which may change the link's path.
        self.fabric.consume(link, frame);
        match lease.map_or_else(|| self.borrow_anew(link, rts), Ok) {
            Ok(lease) => self.match_loan(rts.status(link, frame.header), lease),
            Err(loss) => self.lose(link, loss),
        }
        true
    }

    /// Borrows a buffer whose segment was granted just before its frame was sent.
    #[cold]
    fn borrow_anew(&mut self, link: Link, rts: LoanRts) -> Result<Lease, Loss> {
        let forged = || LossKind::Protocol.because("it sent a loan that makes no sense");
        while let Some(granted) = self.fabric.local().next_segment(link) {
            let to_loss = |error: io::Error| match error.raw_os_error() {
                None | Some(libc::EPROTO | libc::EINVAL) => forged(),
                _ => {
                    let error = FabricError::system("map its loans")(error);
                    LossKind::Resources.because(format!("this process {error}"))
                }
            };
            (self.open_loans(link).borrower.accept(granted)).map_err(to_loss)?;
        }
        self.borrow(link, rts).ok_or_else(forged)
    }

    fn match_loan(&mut self, status: Status, lease: Lease) {
        let oldest = self.posted.take_oldest(status.peer, status.tag, |_| true);
        match oldest.or_else(|| self.posted.take(status.peer, status.tag)) {
            Some(id) => self.receive_loan(id, status, lease),
            None => {
                let message = self.store_loan(status);
                self.loans.stored.set(message, Some(lease));
            }
        }
    }

    pub(in crate::protocol) fn receive_stored_loan(
        &mut self,
        id: u32,
        status: Status,
        message: u32,
    ) {
        let lease = self.loans.stored[message].take();
        self.receive_loan(id, status, lease.expect("the message is a loan"));
    }

    /// Gives back the buffer of an unexpected message, if that is a loan.
    pub(in crate::protocol) fn drop_stored_loan(&mut self, message: u32) {
        self.loans.stored.set(message, None);
    }

    fn receive_loan(&mut self, id: u32, status: Status, lease: Lease) {
        if self.requests[id].purpose == Purpose::InPlace {
            self.count_received(status.len);
            self.requests[id].status = status;
            self.hand_over(id, Held::Message(lease));
        } else {
            // SAFETY: the lease has these bytes, and outlasts the copy.
            self.fill(id, status, unsafe { Buf::new(lease.start(), lease.len()) });
        }
        self.requests.complete(id);
    }

    pub fn post_receive_in_place(&mut self, filter: Filter, destination: Destination) -> u32 {
        let id = self.open_receive(filter, BufMut::EMPTY);
        self.expect_buffer(id, Purpose::InPlace, destination);
        self.match_or_post(id, filter);
        id
    }

    pub fn receive_claimed_in_place(&mut self, message: u32, destination: Destination) -> u32 {
        let status = self.claimed_status(message);
        let id = (self.requests).open_receive(Stage::InFlight, status, BufMut::EMPTY);
        self.expect_buffer(id, Purpose::InPlace, destination);
        self.receive_stored(id, message);
        id
    }

    /// Gives a buffer to a receive in place that has matched a plain message. Without one, the
    /// message is discarded, and the receive fails as one that is too short does.
    #[inline(never)]
    pub(in crate::protocol) fn provide_buffer(&mut self, id: u32) {
        let (loans, len) = (&mut self.loans, self.requests[id].status.len);
        let handover = &mut loans.handovers.by_request[id];
        loans.is_used = true;
        let mut buffer = BufMut::EMPTY;
        match (len != 0).then(|| loans.own.take(len, &|_, _| false)) {
            Some(Ok(lease)) => {
                // SAFETY: the handover keeps the lease until the message is whole, or the request
                // has failed.
                buffer = unsafe { BufMut::new(lease.start(), len) };
                handover.arriving = Some(lease);
            }
            Some(Err(error)) => drop(self.failures.set(id, Some(Error::of_fabric(error)))),
            None => {}
        }
        self.requests[id].use_buffer(buffer);
    }

    /// Gives a whole plain message to a receive in place.
    #[inline(never)]
    pub(in crate::protocol) fn fill_in_place(&mut self, id: u32, payload: Buf) {
        self.provide_buffer(id);
        self.deliver(id, 0, payload);
        self.end_arrival(id);
    }

    /// Follows the last byte of a plain message that is received in place.
    #[inline(never)]
    pub(in crate::protocol) fn end_arrival(&mut self, id: u32) {
        if let Some(lease) = self.loans.handovers.by_request[id].arriving.take() {
            self.hand_over(id, Held::Message(lease));
        }
    }
}
