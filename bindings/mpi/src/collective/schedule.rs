//! The steps that collectives are written in.
//!
//! An algorithm names its steps in order, and never sees their data or their results. So the
//! same algorithm can be carried out as it goes, as here, or recorded to be run later.

use std::cell::Cell;

use ringway::raw::{Pieces, Raw, Ticket};
use ringway::{Filter, Label};

use crate::communicator::Communicator;
use crate::errhandler;
use crate::error::{Error, Result, error};
use crate::op::Reduction;
use crate::scratch::Scratch;
use crate::serial::Serial;
use crate::span::Span;

/// A message's immediate data, once its sender's schedule has failed. The schedule goes on, so
/// that nobody hangs, and this tells those downstream that their result is wrong.
const TAINTED: u32 = 1;

/// A transfer that has started. A receive has its source and its length.
type Started = (Ticket, Option<(usize, usize)>);

/// An empty list, kept for its capacity.
static SPARE: Serial<Cell<Vec<Started>>> = Serial::new(Cell::new(Vec::new()));

struct Reducer {
    op: Reduction,
    kept: Span,
    sum: Span,
}

impl Pieces for Reducer {
    unsafe fn piece(&self, offset: usize, piece: *mut u8, len: usize) {
        let [kept, sum] = [self.kept, self.sum].map(|it| it.part(offset..offset + len));
        // SAFETY: the caller's. Pieces start at multiples of 64, so they hold whole elements.
        self.op.apply(unsafe { Span::new(piece, len) }, kept, sum);
    }
}

pub(super) struct Schedule<'a> {
    comm: &'a Communicator,
    raw: Raw<'static>,
    /// Blocking collectives can share one, since messages between two ranks keep their order.
    tag: u64,
    started: Vec<Started>,
    scratch: Option<Scratch>,
    failure: Option<Error>,
    /// The failure ends the job, so the remaining steps are skipped.
    abandoned: bool,
}

impl<'a> Schedule<'a> {
    /// Carries out the steps that `algorithm` names.
    #[inline]
    pub fn run(comm: &'a Communicator, algorithm: impl FnOnce(&mut Self) -> Result) -> Result {
        let mut schedule = Schedule {
            comm,
            raw: comm.device().raw(),
            tag: comm.context.collective_tag(0),
            started: SPARE.take(),
            scratch: None,
            failure: None,
            abandoned: false,
        };
        let named = algorithm(&mut schedule);
        schedule.wait();
        SPARE.set(schedule.started);
        schedule.failure.map_or(named, Err)
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.comm.rank()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.comm.size()
    }

    /// The rank `distance` places after `rank`, around the circle. Both are at most the size.
    #[inline]
    pub fn after(&self, rank: usize, distance: usize) -> usize {
        let sum = rank + distance;
        sum.checked_sub(self.size()).unwrap_or(sum)
    }

    /// The rank `distance` places before `rank`.
    #[inline]
    pub fn before(&self, rank: usize, distance: usize) -> usize {
        self.after(rank, self.size() - distance)
    }

    /// Working memory until the schedule ends. An algorithm may ask once.
    #[inline]
    pub fn scratch(&mut self, len: usize) -> Result<Span> {
        assert!(self.scratch.is_none());
        // SAFETY: the schedule holds the memory until its last transfer is over.
        Ok(unsafe { self.scratch.insert(Scratch::of(len)?).span() }.part(0..len))
    }

    /// Starts a send, which is over after the next `wait`.
    #[inline]
    pub fn send(&mut self, to: usize, span: Span) {
        if self.abandoned {
            return;
        }
        let label = Label {
            tag: self.tag,
            data: if self.failure.is_some() { TAINTED } else { 0 },
        };
        let peer = self.comm.peers[to];
        // SAFETY: a span outlives the operation.
        if let Some(ticket) = unsafe { self.raw.post_send(peer, label, span.start(), span.len()) } {
            self.started.push((ticket, None));
        }
    }

    #[inline]
    fn filter(&self, from: usize) -> Filter {
        Filter {
            from: Some(self.comm.peers[from]),
            tag: self.tag,
            ignore: 0,
        }
    }

    /// Receives before the next step. Sends that have started go on meanwhile.
    #[inline]
    pub fn receive(&mut self, from: usize, span: Span) {
        if !self.abandoned {
            let filter = self.filter(from);
            // SAFETY: a span outlives the operation.
            let result = unsafe { self.raw.receive(filter, span.start(), span.len()) };
            self.check_received(result, from, span.len());
        }
    }

    /// `sum = received op kept`, before the next step. Each piece is reduced where it arrives, which
    /// saves a pass over the data. `sum` may be `kept`.
    pub fn receive_and_reduce(&mut self, from: usize, op: Reduction, kept: Span, sum: Span) {
        if !self.abandoned {
            let (filter, reducer) = (self.filter(from), Reducer { op, kept, sum });
            // SAFETY: the reducer outlives the wait.
            let ticket = unsafe {
                self.raw
                    .post_receive_pieces(filter, (&reducer as &dyn Pieces).into(), sum.len())
            };
            self.check_received(self.raw.wait(ticket), from, sum.len());
        }
    }

    /// Starts a receive, which is over after the next `wait`.
    pub fn start_receive(&mut self, from: usize, span: Span) {
        if !self.abandoned {
            let filter = self.filter(from);
            // SAFETY: a span outlives the operation.
            let ticket = unsafe { self.raw.post_receive(filter, span.start(), span.len()) };
            self.started.push((ticket, Some((from, span.len()))));
        }
    }

    /// Sends and receives at once, and waits for both.
    #[inline]
    pub fn exchange(&mut self, to: usize, sent: Span, from: usize, received: Span) {
        self.send(to, sent);
        self.receive(from, received);
        self.wait();
    }

    /// Waits for every transfer that has started.
    #[inline]
    pub fn wait(&mut self) {
        if !self.started.is_empty() {
            self.wait_for_started();
        }
    }

    fn wait_for_started(&mut self) {
        for index in 0..self.started.len() {
            if self.abandoned {
                break;
            }
            let (ticket, receive) = self.started[index];
            match (self.raw.wait(ticket), receive) {
                (result, Some((from, len))) => self.check_received(result, from, len),
                (Err(cause), None) => self.fail(cause.into()),
                (Ok(_), None) => {}
            }
        }
        self.started.clear();
    }

    #[inline]
    pub fn copy(&mut self, from: Span, to: Span) {
        to.copy_from(from);
    }

    /// `out = a op b`, where `out` may be `a` or `b`.
    #[inline]
    pub fn reduce(&mut self, reduction: Reduction, a: Span, b: Span, out: Span) {
        reduction.apply(a, b, out);
    }

    #[inline]
    fn check_received(
        &mut self,
        result: std::result::Result<ringway::Status, ringway::Error>,
        from: usize,
        len: usize,
    ) {
        match result {
            Ok(status) if status.len == len && status.data != TAINTED => {}
            _ => self.fail(unexpected(result, from, len)),
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        if self.failure.is_none() {
            let error = error.on(self.comm.context);
            self.abandoned = errhandler::is_fatal(&error);
            self.failure = Some(error);
        }
    }
}

#[cold]
fn unexpected(
    result: std::result::Result<ringway::Status, ringway::Error>,
    from: usize,
    len: usize,
) -> Error {
    let rule = "the count and datatype must come to the same on every rank";
    match result {
        Ok(status) if status.data == TAINTED => {
            error!(Other, "the call failed on rank {from}, or before it")
        }
        Ok(status) => error!(
            Count,
            "rank {from} sent {} bytes where {len} were due; {rule}", status.len
        ),
        Err(ringway::Error::Truncated { status, .. }) => error!(
            Truncate,
            "rank {from} sent {} bytes where {len} were due; {rule}", status.len
        ),
        Err(cause) => cause.into(),
    }
}
