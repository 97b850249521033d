//! Executes the steps of one call, without ever blocking.
//!
//! A rank that fails sends an *abort notice* to all the others, and cancels its transfers. A rank
//! that has stalled probes for such a notice, and for messages that show a disagreement. Ranks that
//! disagree may have sent each other none, so a guest that stays stalled sends a *stall notice* to the
//! rank that it waits for.

use std::mem;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ringway::diagnostics::WaitState;
use ringway::layer::Layer;
use ringway::raw::{Pieces, Raw, Ticket};
use ringway::{Label, Peer, Status};
use ringway_datatypes::{Data, Span};

use super::lengths::Arrivals;
use super::rounds::Round;
use crate::domain::Transfer;
use crate::error::{Error, Result};
use crate::reduction::{Kernel, Reduction, Side};
use crate::roster::{Roster, Tag};
use crate::signature::Signature;

/// Reduces each piece of a message as it arrives, which saves a pass over the data.
pub(super) struct Reducer {
    pub kernel: Kernel,
    pub side: Side,
    pub own: Span,
    pub sum: Span,
}

impl Pieces for Reducer {
    unsafe fn piece(&self, offset: usize, piece: *mut u8, len: usize) {
        // Pieces start at multiples of 64, so they hold whole elements.
        let [own, sum] = [self.own, self.sum].map(|it| it.part(offset..offset + len));
        // SAFETY: the engine guarantees that `piece` is valid for `len` bytes during this call.
        let (a, b) = self.side.order(unsafe { Span::new(piece, len) }, own);
        self.kernel.apply(a, b, sum);
    }
}

pub(super) enum Step {
    Send(Peer, Data),
    Receive(Peer, Data),
    /// A receive whose message may be shorter.
    ReceiveUpTo(Peer, Data),
    ReceiveAndReduce(Peer, Rc<Reducer>),
    /// The source, and the destination.
    Copy(Data, Data),
    /// The two operands, and the result.
    Reduce(Reduction, [Span; 3]),
    /// A round in the shared segment, which the recording performs.
    Round(Box<Round>),
    /// Starts the receives that the round before it has left. The recording performs it too.
    ReceiveRest(Rc<Arrivals>),
    WaitForReceives,
    WaitForAll,
    /// Waits for the call's first message, and adopts the block size in its signature. The peer is
    /// the call's root.
    WaitForAnnouncement(Peer),
    /// Fails with a block's length and its buffer's capacity.
    Truncate(usize, usize),
}

/// A wait reads the clock once in this many polls. A sleeper makes only a few in a tenth of a second.
const POLLS_PER_CLOCK_READ: u32 = 4;
/// Most waits are over before the first.
const FIRST_CLOCK_READ: u32 = 32;
/// A step that has waited this long checks whether it waits in vain.
const STALL: Duration = Duration::from_millis(10);

pub(crate) struct Runner {
    pub(super) roster: Rc<Roster>,
    raw: Raw<'static>,
    pub(super) tag: Tag,
    pub(super) signature: Signature,
    /// The sends, and after them `receives` receives.
    posted: Vec<Transfer>,
    receives: usize,
    polls: u32,
    idle_since: Option<Instant>,
    has_stalled: bool,
    /// The peer that was awaited at the last stall, and the stall notice that it has been sent since.
    stalled_on: Option<(Peer, Option<Ticket>)>,
    /// Whether another rank has already sent everyone the abort notice.
    is_abort_known: bool,
    /// A failure that is reported after the last step: a block that did not fit, or in a team with a
    /// single tag the first of any kind.
    failure: Result,
}

impl Runner {
    #[inline]
    pub fn new(roster: &Rc<Roster>, tag: Tag, signature: Signature) -> Runner {
        Runner {
            roster: roster.clone(),
            raw: roster.device.raw(),
            tag,
            signature,
            posted: roster.domain.spare_transfers.take(),
            receives: 0,
            polls: 0,
            idle_since: None,
            has_stalled: false,
            stalled_on: None,
            is_abort_known: false,
            failure: Ok(()),
        }
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.posted.is_empty()
    }

    /// The call's result, once all its steps are done.
    #[inline]
    pub(super) fn take_result(&mut self) -> Result {
        mem::replace(&mut self.failure, Ok(()))
    }

    /// Records what a waiting step still needs.
    pub(super) fn describe(&self, step: &Step, name: &'static str, state: &mut WaitState) {
        if let Step::WaitForAnnouncement(_) = step {
            state.message(name, self.tag.filter(None));
        }
        for transfer in self.posted.iter().rev() {
            if matches!(step, Step::WaitForAll) || transfer.due.is_some() {
                state.request(transfer.ticket, Some(name));
            }
        }
    }

    /// The ticket that a waiting step needs next.
    pub(super) fn awaited(&self, step: &Step) -> Option<Ticket> {
        let waits = matches!(step, Step::WaitForReceives | Step::WaitForAll);
        self.posted.last().filter(|_| waits).map(|it| it.ticket)
    }

    /// Starts the wait for a stall anew.
    #[inline]
    pub(super) fn note_movement(&mut self) {
        (self.polls, self.idle_since) = (0, None);
    }

    /// Whether a step has stalled since the last time that this was asked.
    pub(super) fn take_stall(&mut self) -> bool {
        mem::take(&mut self.has_stalled)
    }

    /// Returns whether the step is done. If not, the caller must perform it again.
    #[inline(always)]
    pub(super) fn perform(&mut self, step: &Step) -> Result<bool> {
        match *step {
            Step::Send(to, ref data) => self.send(to, data),
            Step::Receive(from, ref data) => self.receive(from, data, data.len()),
            Step::ReceiveUpTo(from, ref data) => self.receive(from, data, 0),
            Step::ReceiveAndReduce(from, ref reducer) => self.receive_and_reduce(from, reducer),
            Step::Copy(ref from, ref to) => to.copy_from(from),
            Step::Reduce(ref op, [a, b, out]) => op.apply(a, b, out),
            Step::Round(_) | Step::ReceiveRest(_) => unreachable!("only a recording has rounds"),
            Step::WaitForReceives => return self.reap(false),
            Step::WaitForAll => return self.reap(true),
            Step::WaitForAnnouncement(root) => return self.adopt_announcement(root),
            Step::Truncate(len, capacity) => return Error::Truncated { len, capacity }.fail(),
        }
        Ok(true)
    }

    fn send(&mut self, peer: Peer, data: &Data) {
        let label = Label {
            tag: self.tag.0,
            data: match self.failure {
                Ok(()) => self.signature.0,
                Err(_) => Signature::FAILED.0,
            },
        };
        if let Some(ticket) = self.roster.messages().post_send(peer, label, data) {
            let transfer = Transfer {
                ticket,
                peer,
                due: None,
                _callback: None,
            };
            (self.posted).insert(self.posted.len() - self.receives, transfer);
        }
    }

    fn receive(&mut self, peer: Peer, data: &Data, least: usize) {
        let ticket = self
            .roster
            .messages()
            .post_receive((peer, self.tag.0), data);
        self.track_receive(ticket, peer, (least, data.len()), None);
    }

    /// `peer_of` takes a rank of the round that has left the `arrivals`.
    pub(super) fn receive_rest(&mut self, arrivals: &Arrivals, peer_of: impl Fn(usize) -> Peer) {
        if let Some((len, capacity)) = arrivals.truncation.take() {
            self.failure = Error::Truncated { len, capacity }.fail();
        }
        for (from, buffer) in arrivals.messages.take() {
            self.receive(peer_of(from), &buffer, 0);
        }
    }

    fn receive_and_reduce(&mut self, peer: Peer, reducer: &Rc<Reducer>) {
        let (messages, len) = (self.roster.messages(), reducer.sum.len());
        let callback: Rc<dyn Pieces> = reducer.clone();
        // SAFETY: the transfer keeps the callback alive until its ticket is done.
        let ticket = unsafe { messages.post_receive_pieces((peer, self.tag.0), &*callback, len) };
        self.track_receive(ticket, peer, (len, len), Some(callback));
    }

    fn track_receive(
        &mut self,
        ticket: Ticket,
        peer: Peer,
        due: (usize, usize),
        _callback: Option<Rc<dyn Pieces>>,
    ) {
        self.receives += 1;
        self.posted.push(Transfer {
            ticket,
            peer,
            due: Some(due),
            _callback,
        });
    }

    fn adopt_announcement(&mut self, root: Peer) -> Result<bool> {
        let Some(first) = self.roster.messages().peek(self.tag.filter(None)) else {
            let idle_since = self.idle_since;
            self.count_idle_poll()?;
            if idle_since.is_some() && idle_since != self.idle_since {
                self.roster.watch_tree(root);
            }
            return Ok(false);
        };
        self.note_movement();
        if Signature(first.data).announcing(None) != self.signature.announcing(None) {
            let rank = self.roster.rank_of(first.peer);
            return Error::SignatureMismatch { rank }.fail();
        }
        self.signature = Signature(first.data);
        Ok(true)
    }

    #[inline(always)]
    pub(super) fn count_idle_poll(&mut self) -> Result {
        self.polls = self.polls.wrapping_add(1);
        match self.polls >= FIRST_CLOCK_READ && self.polls.is_multiple_of(POLLS_PER_CLOCK_READ) {
            true => self.check_for_stall(),
            false => Ok(()),
        }
    }

    /// Collects the receives, and then perhaps the sends. Returns whether none of them is left.
    fn reap(&mut self, sends_too: bool) -> Result<bool> {
        while let Some(last) = (self.posted.last()).filter(|it| sends_too || it.due.is_some()) {
            if !self.raw.is_done(last.ticket) {
                return self.count_idle_poll().map(|()| false);
            }
            let (result, peer, due) = (self.raw.wait(last.ticket), last.peer, last.due);
            self.posted.pop();
            self.receives -= usize::from(due.is_some());
            self.note_movement();
            match self.check(result, peer, due) {
                Ok(()) => {}
                Err(error) if !self.roster.has_single_tag() => return Err(error),
                failure => self.failure = self.take_result().and(failure),
            }
        }
        Ok(true)
    }

    /// Checks a finished transfer's result, length and signature.
    #[inline]
    fn check(
        &self,
        result: std::result::Result<Status, ringway::Error>,
        peer: Peer,
        due: Option<(usize, usize)>,
    ) -> Result {
        let rank = || self.roster.rank_of(peer);
        match (result, due) {
            (Ok(_), None) => Ok(()),
            (Ok(status) | Err(ringway::Error::Truncated { status, .. }), Some((least, due))) => {
                let (sent, signature) = (status.len, Signature(status.data));
                match ((least..=due).contains(&sent), signature == self.signature) {
                    (true, true) => Ok(()),
                    _ if signature == Signature::FAILED && self.roster.has_single_tag() => {
                        Error::FailedElsewhere.fail()
                    }
                    (true, false) => Error::SignatureMismatch { rank: rank() }.fail(),
                    (false, _) => {
                        let rank = rank();
                        Error::WrongLength { rank, sent, due }.fail()
                    }
                }
            }
            // Only `check_for_stall` cancels a transfer that is then checked.
            (Err(ringway::Error::Cancelled), _) => Error::Abandoned { rank: rank() }.fail(),
            (Err(cause), _) => Err(cause.into()),
        }
    }

    /// Fails if the current step has stalled and can never finish.
    #[cold]
    fn check_for_stall(&mut self) -> Result {
        let now = Instant::now();
        // With a single tag, a message of a later call would look like a disagreement.
        if now - *self.idle_since.get_or_insert(now) < STALL || self.roster.has_single_tag() {
            return Ok(());
        }
        (self.idle_since, self.has_stalled) = (Some(now), true);
        self.roster.check_wait(None)?;
        let (raw, messages) = (self.raw, self.roster.messages());
        for transfer in &self.posted {
            if let Some(result) = raw.peek(transfer.ticket) {
                self.check(result, transfer.peer, transfer.due)?;
            }
        }
        let is_guest = self.roster.domain.is_guest;
        let tags = [Some(self.tag), is_guest.then(|| self.tag.stall_notice())];
        let mut strays = (tags.into_iter()).filter_map(|tag| messages.peek(tag?.filter(None)));
        if let Some(stray) = strays.find(|it| it.data != self.signature.0) {
            let rank = self.roster.rank_of(stray.peer);
            return Error::SignatureMismatch { rank }.fail();
        }
        if let Some(notice) = messages.peek(self.tag.abort_notice().filter(None)) {
            self.is_abort_known = true;
            let rank = self.roster.rank_of(notice.peer);
            return Error::Abandoned { rank }.fail();
        }
        // A peer that is in a later call has sent all that it will. A receive that has matched
        // survives being cancelled.
        if let Some(last) = self.posted.last().filter(|it| it.due.is_some()) {
            let has_come = |tag: Tag| messages.peek(tag.filter(Some(last.peer))).is_some();
            if self.tag.successors().any(has_come) {
                raw.cancel(last.ticket);
            }
        }
        if let Some(last) = self.posted.last().filter(|_| is_guest) {
            self.note_stall_on(last.peer);
        }
        Ok(())
    }

    /// Sends the stall notice at the second stall on one peer.
    fn note_stall_on(&mut self, peer: Peer) {
        let label = Label {
            tag: self.tag.stall_notice().0,
            data: self.signature.0,
        };
        match &mut self.stalled_on {
            Some((earlier, notice)) if *earlier == peer => {
                notice.get_or_insert_with(|| Layer(self.roster.device).post_notice(peer, label));
            }
            _ => {
                self.withdraw_stall_notice();
                self.stalled_on = Some((peer, None));
            }
        }
    }

    /// A notice is only probed, so its sender takes it out of the receiver's queue.
    #[inline]
    fn withdraw_stall_notice(&mut self) {
        if let Some((_, Some(notice))) = self.stalled_on.take() {
            self.raw.cancel(notice);
            self.raw.detach(notice);
        }
    }

    /// Gives up the call, and returns the error to report and whether it ends the job. If not, the
    /// caller must keep the buffers until [`Runner::is_drained`].
    #[cold]
    pub fn abandon(&mut self, mut error: Box<Error>) -> (Box<Error>, bool) {
        let (roster, mut is_fatal) = (&self.roster, false);
        if !roster.has_single_tag() {
            is_fatal = (roster.domain.is_fatal)(self.tag.0);
            // A rank that seems to have left for no reason may have left because of a loss.
            if let Err(loss) = roster.check_losses() {
                error = loss;
                if !is_fatal {
                    roster.report_loss();
                }
            } else if !is_fatal && !mem::take(&mut self.is_abort_known) {
                roster.notify_all(self.tag.abort_notice(), self.signature.0);
            }
        }
        self.posted.iter().for_each(|it| self.raw.cancel(it.ticket));
        (error, is_fatal)
    }

    /// Whether the engine has let go of every buffer.
    pub(super) fn is_drained(&mut self) -> bool {
        let raw = self.raw;
        self.receives = 0;
        // These results are dropped, since the first failure is the one to report.
        (self.posted).retain(|it| !raw.is_done(it.ticket) || (raw.wait(it.ticket), false).1);
        self.posted.is_empty()
    }
}

impl Drop for Runner {
    #[inline]
    fn drop(&mut self) {
        self.withdraw_stall_notice();
        let posted = mem::take(&mut self.posted);
        if posted.is_empty() && posted.capacity() != 0 {
            self.roster.domain.spare_transfers.set(posted);
        } else {
            // If any transfer is left, the job is ending, and the engine may still call its reducer.
            mem::forget(posted);
        }
    }
}
