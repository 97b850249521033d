//! Zero-copy messages. A loan to a local peer is sent as a [`LoanRts`](super::packet::LoanRts), which
//! is matched as any other first frame is, and the receiver then holds the sender's buffer. Any other
//! loan is sent as a plain message, and a receive in place copies a plain message to a buffer of the
//! device's own.
//!
//! `lend` has the sender's side, `in_place` has the receiver's, and `handover` gives a request's
//! buffer to its caller.

mod handover;
mod in_place;
mod lend;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use ringway_fabrics::memory::loans::{Borrower, Lease, Lender};
use ringway_fabrics::{Fabric, Link};
use ringway_tuning::Settings;

use super::Core;
use super::requests::{Requests, SideTable};
use handover::Handovers;
pub(crate) use handover::{Destination, Held};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// What a link has once a loan has been made on it, by either end.
pub(super) struct LinkLoans {
    lender: Lender,
    borrower: Borrower,
    /// The requests for loans that wait for room, in order; and since when the first has.
    waiting: VecDeque<u32>,
    waiting_since: Option<Duration>,
}

impl LinkLoans {
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty()
    }
}

pub(super) struct Loans {
    limit: usize,
    timeout: Duration,
    /// Whether there may be anything to sweep.
    pub is_used: bool,
    next_sweep: Duration,
    /// The links that have, or have had, a [`LinkLoans`].
    links: Vec<Link>,
    /// Those of removed links, while the peer or the fabric may still read one of their buffers.
    removed: Vec<Lender>,
    /// The buffers for plain messages that are received in place.
    own: Lender,
    /// The buffers of unexpected messages, by message.
    stored: SideTable<Option<Lease>>,
    handovers: Handovers,
}

impl Loans {
    pub fn new(settings: &Settings) -> Loans {
        Loans {
            limit: settings.loan_limit,
            timeout: settings.loan_timeout,
            is_used: false,
            next_sweep: Duration::ZERO,
            links: Vec::new(),
            removed: Vec::new(),
            own: Lender::new(settings.loan_limit, false),
            stored: SideTable::default(),
            handovers: Handovers::default(),
        }
    }
}

/// What a [`Lender`] asks. A request's number may have been reused, but not with that buffer.
#[inline(always)]
fn is_sending(requests: &Requests) -> impl Fn(u32, *const u8) -> bool {
    |id, start| {
        (requests.get(id)).is_some_and(|it| it.is_pending() && it.is_send() && it.start() == start)
    }
}

impl<F: Fabric> Core<F> {
    /// The loans of a link that is not lost.
    fn open_loans(&mut self, link: Link) -> &mut LinkLoans {
        let (loans, is_local) = (&mut self.loans, self.fabric.is_local(link));
        self.links.of(link).loans.get_or_insert_with(|| {
            loans.is_used = true;
            loans.links.push(link);
            Box::new(LinkLoans {
                lender: Lender::new(loans.limit, is_local),
                borrower: Borrower::default(),
                waiting: VecDeque::new(),
                waiting_since: None,
            })
        })
    }

    /// Frees the memory that has long been idle.
    #[inline(never)]
    pub(super) fn sweep_loans(&mut self) {
        let (loans, now) = (&mut self.loans, self.fabric.now());
        if now < loans.next_sweep {
            return;
        }
        loans.next_sweep = now + SWEEP_INTERVAL;
        let is_sending = &is_sending(&self.requests);
        loans.handovers.drop_failed(&self.requests);
        loans.own.sweep(is_sending);
        loans.removed.retain(|it| it.is_sending_any(is_sending));
        // A removed peer's number may have been given to another.
        loans.links.sort_unstable_by_key(|link| link.0);
        loans.links.dedup();
        loans.links.retain(|&link| {
            let state = self
                .links
                .live
                .get_mut(link)
                .and_then(|it| it.loans.as_mut());
            let swept = state.map(|it| (it.lender.sweep(is_sending), it.borrower.sweep()));
            swept.is_some()
        });
    }

    /// Precedes the removal of a link.
    pub(super) fn keep_loans_in_use(&mut self, link: Link) {
        let state = self.links.live.get_mut(link).and_then(|it| it.loans.take());
        let in_use = state.filter(|it| it.lender.is_sending_any(&is_sending(&self.requests)));
        self.loans.removed.extend(in_use.map(|it| it.lender));
    }

    /// For a device that closes: leaks the buffers that a peer may still be copying to or from.
    pub fn leak_loans_in_use(&mut self) {
        for link in mem::take(&mut self.loans.links) {
            self.keep_loans_in_use(link);
        }
        let is_sending = &is_sending(&self.requests);
        self.loans
            .removed
            .retain(|it| it.is_sending_any(is_sending));
        self.loans.removed.drain(..).for_each(mem::forget);
        self.loans.handovers.drop_failed(&self.requests);
        self.loans.handovers.leak_arriving();
    }
}
