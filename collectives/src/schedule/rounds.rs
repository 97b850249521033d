//! Steps in the shared segment, which a blocking call executes at once and the other forms record.
//!
//! Recorded calls have a *lane*: a segment in which they take turns, in the order of their starts.
//! A team's nonblocking calls share one. Persistent calls may start in any order, so each has its own.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use ringway_datatypes::Span;

use super::Schedule;
use super::runner::Step;
use crate::domain::Choice;
use crate::error::Result;
use crate::levels::Levels;
use crate::segment::{self, ANY_CALL, Platform, Published, Segment, Writers};
use crate::signature::Signature;

enum Target<'a> {
    Segment(&'a Segment),
    Recording(&'a mut Vec<Step>),
}

/// Issues a call's rounds. Ranks are those of the segment.
pub(crate) struct Rounds<'a> {
    pub levels: &'a Levels,
    target: Target<'a>,
}

impl<'a> Rounds<'a> {
    #[inline(always)]
    pub fn blocking(segment: &'a Segment) -> Rounds<'a> {
        Rounds {
            levels: &segment.levels,
            target: Target::Segment(segment),
        }
    }

    pub(super) fn recording(levels: &'a Levels, steps: &'a mut Vec<Step>) -> Rounds<'a> {
        let target = Target::Recording(steps);
        Rounds { levels, target }
    }

    #[inline(always)]
    pub fn rank_and_size(&self) -> (usize, usize) {
        (self.levels.rank, self.levels.size())
    }

    /// Publishes `len` bytes if it is given, waits for `writers`, and has `collect` read theirs.
    #[inline(always)]
    pub fn exchange(
        &mut self,
        (len, fill): (Option<usize>, impl Fn(Span) + 'static),
        writers: Writers,
        collect: impl Fn(Published) + 'static,
    ) -> Result {
        self.exchange_unsized((move || len, fill), writers, collect)
    }

    /// As [`Rounds::exchange`], for a payload whose length is known only after the earlier rounds.
    #[inline(always)]
    pub fn exchange_unsized(
        &mut self,
        (len, fill): (
            impl Fn() -> Option<usize> + 'static,
            impl Fn(Span) + 'static,
        ),
        writers: Writers,
        collect: impl Fn(Published) + 'static,
    ) -> Result {
        match &mut self.target {
            Target::Segment(segment) => collect(segment.exchange((len(), fill), &writers)?),
            Target::Recording(steps) => steps.push(Step::Round(Box::new(Round {
                writers,
                state: Cell::new(State::Unbegun),
                work: (len, fill, collect),
            }))),
        }
        Ok(())
    }
}

impl<'a> Schedule<'a> {
    /// Whether a collective of this kind and size may use [`Schedule::rounds`].
    #[inline]
    pub(crate) fn has_rounds(&self, call: impl Into<Choice>) -> bool {
        self.level.shared.is_some() && self.roster.domain.named(call.into()).is_none()
    }

    /// The groups of the ranks, if a collective of this kind and size may use [`Schedule::rounds`].
    #[inline]
    pub(crate) fn levels(&self, call: impl Into<Choice>) -> Option<&'a Levels> {
        match self.level.shared.filter(|_| self.has_rounds(call))? {
            Shared::Segment(segment) => Some(&segment.levels),
            Shared::Lane(levels) => Some(levels),
        }
    }

    #[inline]
    pub(crate) fn rounds(&mut self) -> Rounds<'_> {
        match (self.level.shared, &mut self.recording) {
            (Some(Shared::Segment(segment)), None) => Rounds::blocking(segment),
            (Some(Shared::Lane(levels)), Some(steps)) => Rounds::recording(levels, steps),
            _ => unreachable!("the caller has checked"),
        }
    }
}

/// What a call has of its host's shared segment.
#[derive(Clone, Copy)]
pub(crate) enum Shared<'a> {
    /// A blocking call is in it.
    Segment(&'a Segment),
    /// A recorded call will have a turn in one.
    Lane(&'a Levels),
}

pub(super) trait Work {
    fn len(&self) -> Option<usize>;
    fn fill(&self, payload: Span);
    fn collect(&self, published: Published);
}

impl<L: Fn() -> Option<usize>, F: Fn(Span), C: Fn(Published)> Work for (L, F, C) {
    fn len(&self) -> Option<usize> {
        self.0()
    }

    fn fill(&self, payload: Span) {
        self.1(payload);
    }

    fn collect(&self, published: Published) {
        self.2(published);
    }
}

/// How far a recorded round has got, and its sequence number.
#[derive(Clone, Copy)]
enum State {
    Unbegun,
    Writing(u64, usize),
    Reading(u64),
    Duplex(segment::Round),
}

/// A recorded round.
pub(super) struct Round<W: ?Sized = dyn Work> {
    writers: Writers,
    state: Cell<State>,
    work: W,
}

impl Round {
    pub fn rewind(&self) {
        self.state.set(State::Unbegun);
    }

    /// Does what needs no waiting, and returns whether the round is done.
    pub fn advance<P: Platform>(&self, segment: &Segment<P>) -> Result<bool> {
        loop {
            self.state.set(match self.state.get() {
                State::Unbegun => match self.work.len() {
                    Some(len) if matches!(self.writers, Writers::Duplex) => {
                        State::Duplex(segment.contribute(len, |_, it| self.work.fill(it))?)
                    }
                    Some(len) => State::Writing(segment.begin_round(), len),
                    None => State::Reading(segment.begin_round()),
                },
                _ if self.first_awaited(segment).is_some() => return Ok(false),
                State::Writing(sequence, len) => {
                    segment.write(sequence, len, |payload| self.work.fill(payload))?;
                    State::Reading(sequence)
                }
                State::Duplex(round) => {
                    return (segment.collect_duplex(round, |it| self.work.collect(it)))
                        .map(|()| true);
                }
                State::Reading(sequence) => {
                    (self.work).collect(segment.wait_for_writers(sequence, &self.writers)?);
                    return Ok(true);
                }
            });
        }
    }

    /// A rank that the round waits for.
    #[inline(always)]
    pub fn first_awaited<P: Platform>(&self, segment: &Segment<P>) -> Option<usize> {
        match self.state.get() {
            State::Unbegun => None,
            State::Duplex(round) => segment.absent_from_duplex(round),
            State::Writing(sequence, len) => segment.slow_reader(sequence, len),
            State::Reading(sequence) => segment.absent(sequence, &self.writers).next(),
        }
    }

    pub fn awaited(&self, segment: &Segment) -> Vec<usize> {
        match self.state.get() {
            State::Reading(sequence) => segment.absent(sequence, &self.writers).collect(),
            _ => Vec::from_iter(self.first_awaited(segment)),
        }
    }

    /// Fails if a writer will never publish, or a slow reader is lost.
    pub fn check(&self, segment: &Segment) -> Result {
        match self.state.get() {
            State::Reading(sequence) | State::Duplex(segment::Round { sequence, .. }) => {
                segment.check_absent(sequence, &|| self.awaited(segment))
            }
            State::Writing(..) => segment.check_absent(ANY_CALL, &|| self.awaited(segment)),
            _ => Ok(()),
        }
    }
}

/// A segment for recorded calls. They may be recorded before it has been set up.
pub(crate) struct Lane {
    pub levels: Rc<Levels>,
    pub segment: OnceCell<Segment>,
    /// How many calls have asked for a turn, and how many have had theirs.
    tickets: Cell<u64>,
    served: Cell<u64>,
}

impl Lane {
    pub fn new(levels: Levels) -> Rc<Lane> {
        Rc::new(Lane {
            levels: Rc::new(levels),
            segment: OnceCell::new(),
            tickets: Cell::new(0),
            served: Cell::new(0),
        })
    }
}

/// A recorded call's claim on its lane.
pub(super) struct Turn {
    lane: Rc<Lane>,
    /// The number of this start among the lane's.
    pub number: u64,
    /// None if the call has no rounds, or has left the segment.
    ticket: Option<u64>,
    has_entered: bool,
}

impl Turn {
    pub fn new(lane: Rc<Lane>, number: u64, has_rounds: bool) -> Turn {
        Turn {
            ticket: has_rounds.then(|| lane.tickets.replace(lane.tickets.get() + 1)),
            lane,
            number,
            has_entered: false,
        }
    }

    pub fn segment(&self) -> &Segment {
        (self.lane.segment.get()).expect("a call is advanced only once its lane is set up")
    }

    pub fn calls_ahead(&self) -> u64 {
        self.ticket.map_or(0, |it| it - self.lane.served.get())
    }

    /// Enters the call and returns true, once the calls before it have left.
    pub fn try_enter(&mut self, signature: Signature) -> bool {
        if !self.has_entered && self.ticket == Some(self.lane.served.get()) {
            self.segment().enter(self.number, signature);
            self.has_entered = true;
        }
        self.has_entered
    }

    /// Returns whether the call is out of the segment. Even a failed call leaves only in its turn.
    pub fn try_leave(&mut self, signature: Signature) -> bool {
        if self.ticket.is_some() && self.try_enter(signature) {
            self.segment().leave();
            self.lane.served.update(|count| count + 1);
            self.ticket = None;
        }
        self.ticket.is_none()
    }
}
