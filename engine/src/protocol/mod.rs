//! The protocols, over any fabric. Nothing here reads a clock or makes a system call but through
//! the fabric (and `yields`), so the same code runs over the simulator.
//!
//! A short message is one Eager frame. Any other is an RTS and its *head*, which leave at once and
//! keep the link busy for the round trip; then a CTS from the receiver, and the rest. The sender
//! pushes the rest from its front, and the receiver, if it can reach the buffer, pulls from its back.
//! `packet` lists the frames, and `table` chooses by length.

mod active;
mod adapter_access;
mod atomic;
mod awaited;
mod budget;
mod callback;
mod collective;
mod completion;
mod deferred;
mod departures;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inbound;
mod loans;
mod loss;
mod observed;
mod one_sided;
mod overflow;
mod packet;
mod private;
mod pull;
mod push;
mod rdma;
mod receipt;
mod receive;
mod removal;
mod requests;
mod respond;
mod send;
mod spare;
mod spill;
mod table;
#[cfg(test)]
mod tests;
mod unexpected;
mod vectored;
mod wait;
mod watchers;
mod yields;

use std::collections::VecDeque;
use std::time::Duration;

use ringway_fabrics::{Coalesce, Fabric, FastPath, FastPeek, Frame, Header, Link, Loss};
use ringway_live::Page;
use ringway_tuning::Settings;

use crate::matching::Posted;
use crate::{Error, LossKind, Peer, Status};
use active::{Active, ActiveLink};
pub(crate) use active::{Batch, Body, LONGEST_ACTIVE, Lone, Polled};
pub use atomic::AtomicOp;
pub(crate) use atomic::Update;
use budget::{BudgetClass, ByClass};
pub(crate) use callback::Callback;
use callback::Callbacks;
use departures::Departures;
use inbound::{InboundBytes, Incoming, Reassembly};
pub(crate) use loans::{Destination, Held};
use loans::{LinkLoans, Loans};
use observed::Observed;
use one_sided::{OneSided, OneSidedLink};
pub(crate) use one_sided::{Operation, Place};
use packet::Control;
use pull::Pulls;
use removal::Links;
use requests::{Purpose, Requests, SideTable, Stage};
pub use respond::{Responder, Response};
use send::Outgoing;
use spill::Spilling;
use table::Protocol;
pub use table::{ProtocolTable, Step};
use unexpected::Unexpected;
use wait::PollRate;
pub(crate) use wait::Waiter;
pub use watchers::Counter;
pub(crate) use watchers::Failure;
use yields::Yields;

/// About how many bytes one link may move each way in a progress pass, before the others get their
/// share. It is small, so that in an exchange each end sends from lines that it has only just read.
const PASS_BYTES: usize = 64 << 10;
/// What a frame counts for beyond its payload, in a pass and against the eager credit.
const OVERHEAD: usize = 64;

/// A peer broke the protocol.
struct ProtocolError;

/// What the engine keeps for each link that is in use.
#[derive(Default)]
#[repr(C)]
struct LinkState {
    /// What may be sent by the fast path before the link is next read, which is how a sender that
    /// only sends comes to see a Throttle. It is 0 whenever the fast path must not be taken.
    eager_credit: usize,
    controls: VecDeque<Control>,
    /// Sends whose first frame, or head, has not all left. They leave in this order.
    starts: VecDeque<u32>,
    /// Sends that have their CTS.
    pushes: VecDeque<u32>,
    /// Requests that are done but for frames that have yet to leave, each with where those end.
    closing: VecDeque<(u64, u32)>,
    pulls: Pulls,
    inbound: InboundBytes,
    observed: Option<Box<Observed>>,
    lost: Option<Box<Loss>>,
    reassembly: Reassembly,
    /// The peer's send that gets a receipt once the head that is arriving is whole.
    receipt_due: Option<u32>,
    /// Where a long Head frame is arriving, if not in its receive's buffer.
    bounce: Option<Vec<u8>>,
    /// How many of `starts`, from the front, the fabric has been given: see `deferred`.
    deferred: u32,
    spilling: Spilling,
    /// Whether the link is in [`Core::busy`].
    is_busy: bool,
    /// The peer is over its budget, and wants only RTSs.
    throttled: ByClass<bool>,
    /// This end has said the same to the peer.
    throttling: ByClass<bool>,
    one_sided: OneSidedLink,
    active: ActiveLink,
    loans: Option<Box<LinkLoans>>,
}

/// A device's state.
pub(crate) struct Core<F> {
    pub fabric: F,
    pub requests: Requests,
    links: Links,
    /// Each number below this is that of a peer.
    known_peers: usize,
    /// By the class of a link.
    pub tables: Vec<ProtocolTable>,
    /// That of the first table, for the fast path.
    local_eager_limit: usize,
    posted: Posted,
    posted_privately: Posted,
    unexpected: Unexpected,
    outgoing: SideTable<Outgoing>,
    incoming: SideTable<Incoming>,
    callbacks: Callbacks,
    /// For each request at [`Stage::Failed`].
    failures: SideTable<Option<Error>>,
    one_sided: OneSided,
    active: Active,
    loans: Loans,
    /// The links that have something to send or to pull.
    busy: Vec<Link>,
    any_lost: bool,
    /// Counts the progress passes in which something moved.
    moves: u32,
    /// See `Raw::times_armed`.
    pub times_armed: u32,
    pub spin: Duration,
    /// Whether the user has left `spin` to Ringway.
    pub is_spin_automatic: bool,
    yields: Yields,
    poll_rate: PollRate,
    /// How many times a blocking receive polls its link before it posts itself.
    fast_peeks: u32,
    /// The place among the active links at which a wildcard last found a frame.
    last_source: usize,
    /// See `Raw::progress_at_every_poll`.
    pub passes_at_every_poll: bool,
    pub is_oversubscribed: bool,
    departures: Departures,
}

impl<F: Fabric> Core<F> {
    pub fn new(fabric: F, settings: &Settings, page: Page) -> Core<F> {
        let mut core = Core {
            fabric,
            requests: Requests::new(page),
            links: Links::default(),
            known_peers: 0,
            tables: Vec::new(),
            local_eager_limit: 0,
            posted: Posted::default(),
            posted_privately: Posted::default(),
            unexpected: Unexpected::new(settings.unexpected_budget),
            outgoing: SideTable::default(),
            incoming: SideTable::default(),
            callbacks: Callbacks::default(),
            failures: SideTable::default(),
            one_sided: OneSided::default(),
            active: Active::default(),
            loans: Loans::new(settings),
            busy: Vec::new(),
            any_lost: false,
            moves: 0,
            times_armed: 0,
            spin: (settings.progress_spin).unwrap_or(crate::wait_policy::USUAL_SPIN),
            is_spin_automatic: settings.progress_spin.is_none(),
            yields: Yields::default(),
            poll_rate: PollRate::default(),
            fast_peeks: crate::wait_policy::FAST_PEEKS,
            last_source: 0,
            passes_at_every_poll: false,
            is_oversubscribed: false,
            departures: Departures::default(),
        };
        core.build_tables();
        core
    }

    /// Follows any change in what the tables are built from.
    fn build_tables(&mut self) {
        let table = |limits| ProtocolTable::new(limits, self.is_oversubscribed);
        self.tables = self.fabric.classes().iter().map(table).collect();
        self.local_eager_limit = self.tables[0].eager_limit;
    }

    #[inline(always)]
    fn table(&self, link: Link) -> &ProtocolTable {
        &self.tables[self.fabric.class_of(link)]
    }

    #[inline]
    fn protocol(&self, link: Link, len: usize) -> &Protocol {
        self.table(link).select(len)
    }

    #[inline(always)]
    pub fn page(&self) -> &Page {
        &self.requests.page
    }

    #[inline(always)]
    pub fn peer(&mut self, number: u32) -> Option<Peer> {
        let is_known = (number as usize) < self.known_peers || self.is_known(Link(number));
        is_known.then_some(Peer(Link(number)))
    }

    #[cold]
    #[inline(never)]
    fn is_known(&mut self, link: Link) -> bool {
        if !self.links.has_removed_any() {
            self.known_peers = self.fabric.links();
        }
        self.links.live.get(link).is_some()
            || self.fabric.is_current(link)
            || self.links.is_removed(link)
    }

    /// Precedes a request that names a peer. A panic in a later pass would unwind through a wait
    /// whose buffer is still posted.
    #[inline(always)]
    fn require_known(&mut self, peer: Peer) {
        assert!(
            self.peer(peer.0.0).is_some(),
            "the peer is another device's"
        );
    }

    /// One progress pass: reads every active link, and sends what has space. Returns whether
    /// anything moved.
    #[inline(always)]
    fn pass(&mut self) -> bool {
        let mut moved = false;
        for nth in 0..self.fabric.active() {
            let link = self.fabric.active_link(nth);
            if !matches!(self.fabric.local().peek_tiny(link), FastPeek::Empty) {
                moved |= self.drain(link);
            }
        }
        if !self.busy.is_empty() {
            moved |= self.serve_busy();
        }
        self.moves = self.moves.wrapping_add(moved.into());
        moved
    }

    /// Keeps a waiter awake, as a pass in which something moved does.
    pub fn note_move(&mut self) {
        self.moves = self.moves.wrapping_add(1);
    }

    /// Handles the frames that wait on a link. Returns whether there were any.
    #[inline(never)]
    fn drain(&mut self, link: Link) -> bool {
        let (pending, mut work) = (self.requests.pending(), 0);
        loop {
            // Once a request is done, its owner may well post the receive for the next message,
            // which is then copied once. So a message that nothing matches is left for now.
            let may_leave = self.requests.pending() < pending;
            let done = match self.fabric.local().peek_tiny(link) {
                FastPeek::Empty => 0,
                FastPeek::Tiny(frame) if self.on_tiny(link, &frame) => OVERHEAD,
                _ => self.on_next(link, may_leave),
            };
            work += done;
            // With nothing left to wait for, a look at the next slot would only cost a cache miss.
            if done == 0 || work >= PASS_BYTES || self.requests.pending() == 0 && pending != 0 {
                return work != 0;
            }
        }
    }

    /// Handles one frame of any kind. Returns what it counts for, or 0 if none was consumed.
    #[inline(always)]
    fn on_next(&mut self, link: Link, may_leave: bool) -> usize {
        // Borrowed, since a copy would load fields in pairs that were just stored singly, and stall.
        let Some(frame) = &self.fabric.peek(link) else {
            return 0;
        };
        let taken = if frame.header.kind == packet::EAGER {
            self.on_eager(link, frame, may_leave)
        } else if !self.on_other(link, frame, may_leave) {
            false
        } else if frame.header.kind == packet::RTS
            && matches!(self.links.of(link).reassembly, Reassembly::Unexpected(_))
        {
            // This ends the link's share of the pass. A prober then receives the head in one copy.
            return PASS_BYTES;
        } else {
            true
        };
        usize::from(taken) * (frame.payload.len() + frame.long_len as usize + OVERHEAD)
    }

    /// Returns whether the frame was consumed.
    #[inline(never)]
    fn on_other(&mut self, link: Link, frame: &Frame, may_leave: bool) -> bool {
        let (kind, id, tag) = (frame.header.kind, frame.header.data, frame.header.tag);
        let handled = match kind {
            _ if self.links.of(link).lost.is_some() => Ok(()),
            _ if frame.is_long() => match self.on_long(link, frame) {
                Ok(false) => return false,
                other => other.map(drop),
            },
            packet::ACTIVE if self.respond(link, frame) => return true,
            packet::ACTIVE | packet::ACTIVE_PART => self.on_active(link, frame),
            packet::RTS => return self.on_rts(link, frame, may_leave),
            Header::COMPLETION if self.on_accessed(link, id, tag != 0) => Ok(()),
            Header::COMPLETION => self.on_rdma_read(link, id, tag != 0),
            packet::HEAD => self.on_head(link, frame),
            packet::DATA => self.on_chunk(link, id, tag as usize, frame.payload),
            packet::FIN => self.on_fin(link, id, tag as usize),
            packet::CTS => self.on_cts(link, frame),
            packet::ACK => self.on_ack(link, id, tag as usize),
            packet::CANCEL => {
                self.on_cancel(link, id);
                Ok(())
            }
            packet::CANCELLED if frame.header == Header::GOODBYE => {
                self.fabric.consume(link, frame);
                self.lose(link, Loss::removed_by_peer());
                return true;
            }
            packet::CANCELLED => self.on_cancelled(link, id),
            packet::THROTTLE | packet::RESUME => {
                self.on_throttle(link, id, kind == packet::THROTTLE)
            }
            _ => self.on_one_sided(link, frame),
        };
        self.end_frame(link, frame, handled)
    }

    /// Consumes a frame that has been handled, and returns `true`.
    #[inline]
    fn end_frame(&mut self, link: Link, frame: &Frame, handled: Result<(), ProtocolError>) -> bool {
        self.fabric.consume(link, frame);
        match handled {
            Ok(()) => drop(self.send_controls(link)),
            Err(ProtocolError) => {
                let kind = frame.header.kind;
                let cause = format!("it sent a packet of kind {kind} that makes no sense");
                self.lose(link, LossKind::Protocol.because(cause));
            }
        }
        true
    }

    /// Checks that a number from a peer names a request that is in flight with that peer.
    fn check_named(&self, link: Link, id: u32, is_send: bool) -> Result<(), ProtocolError> {
        let request = self.requests.get(id).ok_or(ProtocolError)?;
        let found = (request.stage, request.is_send(), request.link());
        (found == (Stage::InFlight, is_send, link))
            .then_some(())
            .ok_or(ProtocolError)
    }

    fn mark_busy(&mut self, link: Link) {
        if !std::mem::replace(&mut self.links.of(link).is_busy, true) {
            self.busy.push(link);
        }
    }

    #[inline(never)]
    fn serve_busy(&mut self) -> bool {
        let (mut moved, mut nth) = (false, 0);
        while let Some(&link) = self.busy.get(nth) {
            moved |= self.send_controls(link) | self.send_or_defer_starts(link) | self.push(link);
            moved |= self.pull(link) | self.send_outbound(link) | self.send_active(link);
            moved |= self.complete_sent(link);
            let awaits_loan =
                |state: &LinkState| state.loans.as_ref().is_some_and(|it| !it.is_idle());
            moved |= awaits_loan(self.links.of(link)) && self.serve_loans(link);
            let state = self.links.of(link);
            state.is_busy = !(state.closing.is_empty()
                && state.one_sided.is_idle()
                && state.active.is_idle()
                && !awaits_loan(state)
                && state.controls.is_empty()
                && state.starts.is_empty()
                && state.pushes.is_empty()
                && state.pulls.is_idle());
            if state.is_busy {
                nth += 1;
            } else {
                self.busy.swap_remove(nth);
            }
        }
        moved
    }

    /// The result of a request that is done.
    #[inline(always)]
    pub fn result(&self, id: u32) -> Result<Status, Error> {
        let request = &self.requests[id];
        if request.stage == Stage::Done {
            Ok(request.status)
        } else {
            Err(self.failure(id))
        }
    }

    #[cold]
    fn failure(&self, id: u32) -> Error {
        let request = &self.requests[id];
        match request.stage {
            // It could not get a buffer.
            Stage::Truncated if request.purpose == Purpose::InPlace => {
                (self.failures[id].clone()).expect("it was stored")
            }
            Stage::Truncated => Error::Truncated {
                status: request.status,
                capacity: request.capacity(),
            },
            Stage::Cancelled => Error::Cancelled,
            Stage::Failed => (self.failures[id].clone()).expect("it was stored"),
            stage => self.explain((request.status.peer, stage)),
        }
    }

    /// The error of a request that its peer has refused, or whose peer is lost.
    #[cold]
    pub fn explain(&self, (peer, stage): Failure) -> Error {
        match stage {
            Stage::Refused => Error::OutOfRange(format!(
                "{peer} has withdrawn the window, or its adapter could not serve it"
            )),
            _ => (self.check_peer(peer)).expect_err("the request's peer is lost"),
        }
    }

    /// Frees a send of which nothing has left. Returns whether it was one.
    pub fn withdraw(&mut self, id: u32) -> bool {
        let (link, stage) = (self.requests[id].link(), self.requests[id].stage);
        let is_queued = self.requests[id].is_send()
            && (stage == Stage::Queued || stage == Stage::InFlight && self.recall(link, id));
        if is_queued {
            self.cancel_send(id);
            self.requests.release(id);
        }
        is_queued
    }

    pub fn cancel(&mut self, id: u32) {
        match self.requests[id].stage {
            Stage::Posted | Stage::PostedForAny => {
                self.unpost(id);
                self.requests.end(id, Stage::Cancelled);
            }
            Stage::Queued | Stage::InFlight if self.requests[id].is_send() => self.cancel_send(id),
            Stage::Queued if self.requests[id].purpose == Purpose::Loan => self.cancel_loan(id),
            _ => {}
        }
    }
}

/// The network fabrics of a device that has a remote link.
#[inline]
fn network<F: Fabric>(fabric: &mut F) -> &mut F::Network {
    fabric.network().expect("the link is remote")
}

fn send_bytes(fabric: &mut impl Fabric, link: Link, header: Header, payload: &[u8]) -> bool {
    fabric.send(link, header, payload.into(), Coalesce::Never)
}
