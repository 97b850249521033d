//! What a device keeps for one team: its blocking call, and its nonblocking calls under way.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::{mem, process, ptr};

use ringway::layer::{self, Background, Layer};
use ringway::raw::Ticket;
use ringway::{Device, Error, Filter, LossKind, Peer};
use ringway_collectives::{self as collectives, Domain, Form, Kind, Members, Peers, Progress};
use ringway_collectives::{Recorded, Signature, Tags};

use crate::call::Call;

/// How many of the oldest calls a progress pass advances. All ranks start theirs in one order, and
/// no call needs a later one, so a pass costs the same however many are pending.
const WINDOW: usize = 16;

/// The bits of a private tag that are not its team's number.
const CALL_BITS: u64 = u32::MAX as u64;

struct Pending {
    steps: Recorded,
    ticket: Ticket,
    /// Why this rank makes no call, and only tells the others so.
    refusal: Option<Box<Error>>,
}

pub(crate) struct State {
    /// Valid while the team's owner exists. After `mem::forget`, the device may have moved.
    device: *const Device,
    team: collectives::Team,
    tag: u64,
    pub peers: Peers,
    pub rank: usize,
    own: Peer,
    /// The ranks that have been looked up.
    ranks: RefCell<HashMap<Peer, usize>>,
    pub is_blocking: Cell<bool>,
    /// Borrowed while they are advanced, which may make progress and so start others.
    running: RefCell<Vec<Pending>>,
    queued: RefCell<VecDeque<Pending>>,
    /// How many are running or queued. While any is, the device advances this state.
    pub unfinished: Cell<usize>,
}

/// Unwinding would hand a call's buffers back while the device or a peer still uses them.
#[inline(always)]
pub(crate) fn abort_on_panic<T>(work: impl FnOnce() -> T) -> T {
    struct Abort;
    impl Drop for Abort {
        fn drop(&mut self) {
            process::abort();
        }
    }
    // A `catch_unwind` would be one function for all collectives, which could not specialise it.
    let guard = Abort;
    let result = work();
    mem::forget(guard);
    result
}

impl State {
    /// `number` is the same on every member, and no other team of any member has had it.
    pub fn new(
        device: &'static Device,
        domain: Rc<Domain>,
        members: Members,
        number: u32,
    ) -> Rc<State> {
        let (peers, rank, tag) = (members.peers.clone(), members.rank, u64::from(number) << 32);
        Rc::new(State {
            device,
            team: collectives::Team::new(domain, device, members, Tags::Range(tag)),
            tag,
            own: peers.peer(rank),
            peers,
            rank,
            ranks: RefCell::default(),
            is_blocking: Cell::new(false),
            running: RefCell::default(),
            queued: RefCell::default(),
            unfinished: Cell::new(0),
        })
    }

    /// Only the team's owner calls this, and whatever it calls.
    #[inline(always)]
    pub fn device(&self) -> &Device {
        // SAFETY: the owner borrows the device, and `advance` first checks the device's address.
        unsafe { &*self.device }
    }

    pub fn rank_of(&self, peer: Peer) -> Option<usize> {
        if let Some(&rank) = self.ranks.borrow().get(&peer) {
            return Some(rank);
        }
        let among_all = || self.peers.all().iter().position(|&it| it == peer);
        let rank = self.peers.position(peer).or_else(among_all)?;
        self.ranks.borrow_mut().insert(peer, rank);
        Some(rank)
    }

    /// Makes a blocking call.
    #[inline(always)]
    pub fn run(&self, call: Call) -> Result<(), Error> {
        let call = match call.checked(self.rank, self.peers.len()) {
            Ok(call) => call,
            Err(error) => return self.refuse().and(Err(error)),
        };
        self.alone(
            #[inline(always)]
            || match call.try_fast_path(&self.team) {
                Some(result) => result,
                None => self.run_in_steps(call),
            },
        )
    }

    #[inline(never)]
    fn run_in_steps(&self, call: Call) -> collectives::Result {
        (self
            .team
            .run(Form::Blocking, call.signature(), |it| call.issue(it)))
        .map(drop)
    }

    /// A wait runs handlers and lets other threads in, and the segment takes one call at a time.
    #[inline(always)]
    fn alone(&self, work: impl FnOnce() -> collectives::Result) -> Result<(), Error> {
        if self.is_blocking.replace(true) {
            return Err(overlapping());
        }
        let result = abort_on_panic(work);
        self.is_blocking.set(false);
        result.map_err(|error| convert(error, &self.peers))
    }

    /// Takes the place of a call whose arguments are wrong, so that it fails on the other ranks.
    fn fail(&self, form: Form) -> collectives::Result<Option<Recorded>> {
        let signature = Signature::new(Kind::Neighbor, 0, 0);
        self.team.run(form, signature, |it| it.fail_truncated(0, 0))
    }

    /// Tells the other ranks that this one does not make the next blocking call.
    #[cold]
    pub fn refuse(&self) -> Result<(), Error> {
        // The call always fails, and the caller has the reason.
        self.alone(|| self.fail(Form::Blocking).map(drop).or(Ok(())))
    }

    /// Starts a nonblocking call. Its buffers are in use until the ticket is done.
    #[inline]
    pub fn start(self: &Rc<State>, call: Call) -> Ticket {
        match call.checked(self.rank, self.peers.len()) {
            Ok(call) => self.submit(call.len(), None, || {
                (self.team).run(Form::Nonblocking, call.signature(), |it| call.issue(it))
            }),
            Err(error) => self.start_refusal(error),
        }
    }

    /// As [`State::refuse`], for the next nonblocking call. The ticket ends with `error`.
    #[cold]
    pub fn start_refusal(self: &Rc<State>, error: Error) -> Ticket {
        self.submit(0, Some(Box::new(error)), || self.fail(Form::Nonblocking))
    }

    #[inline(always)]
    fn submit(
        self: &Rc<State>,
        len: usize,
        refusal: Option<Box<Error>>,
        record: impl FnOnce() -> collectives::Result<Option<Recorded>>,
    ) -> Ticket {
        let layer = Layer(self.device());
        let ticket = layer.open_request(self.own, len);
        abort_on_panic(|| match record() {
            Ok(steps) => {
                let steps = steps.expect("a nonblocking call is recorded");
                self.enqueue(Pending {
                    steps,
                    ticket,
                    refusal,
                });
            }
            // SAFETY: a call that could not be recorded has taken no step.
            Err(error) => unsafe { layer.end_request(ticket, Err(convert(error, &self.peers))) },
        });
        ticket
    }

    #[inline]
    fn enqueue(self: &Rc<State>, call: Pending) {
        self.queued.borrow_mut().push_back(call);
        if self.unfinished.replace(self.unfinished.get() + 1) == 0 {
            // SAFETY: the state is reached only through its device, or through a team, which stays
            // on the device's thread or takes the device's lock.
            unsafe { Layer(self.device()).add_background(self.clone()) };
        }
        self.advance(self.device());
    }

    /// Waits for the calls under way, and discards the notices that failed calls have left.
    pub fn close(&self) {
        let device = self.device();
        device.wait_until(|| self.unfinished.get() == 0);
        Layer(device).discard_messages(Filter {
            from: None,
            tag: self.tag,
            ignore: CALL_BITS,
        });
    }
}

impl Background for State {
    fn advance(&self, device: &Device) -> bool {
        if !ptr::eq(device, self.device) {
            // The team was forgotten, and its device has moved. Its calls keep their buffers for good.
            Layer(device).remove_background(self);
            return false;
        }
        let Ok(mut running) = self.running.try_borrow_mut() else {
            return false;
        };
        let (mut moved, mut nth) = (false, 0);
        while nth < WINDOW {
            if nth == running.len() {
                let Some(next) = self.queued.borrow_mut().pop_front() else {
                    break;
                };
                running.push(next);
            }
            let result = match running[nth].steps.advance() {
                Progress::Done(result) => result,
                progress => {
                    moved |= matches!(progress, Progress::Moved);
                    nth += 1;
                    continue;
                }
            };
            let call = running.remove(nth);
            let result = match call.refusal {
                Some(refusal) => Err(*refusal),
                None => result.map_err(|error| convert(error, &self.peers)),
            };
            // SAFETY: the device refers to no buffer of a call that is done.
            unsafe { Layer(device).end_request(call.ticket, result) };
            if self.unfinished.replace(self.unfinished.get() - 1) == 1 {
                Layer(device).remove_background(self);
            }
            moved = true;
        }
        moved
    }
}

#[cold]
fn overlapping() -> Error {
    Error::Mismatch(
        "this rank is already in a blocking collective of the team; give each thread a team of its \
         own, and start a nonblocking one in a handler"
            .into(),
    )
}

/// A collective's failure, as the engine's kind of error.
#[cold]
#[inline(never)]
pub(crate) fn convert(error: Box<collectives::Error>, peers: &Peers) -> Error {
    use collectives::Error::*;
    const REMEDY: &str = "every rank must make the same collectives in the same order, with the \
                          same root and length";
    match *error {
        Device(error) => error,
        LossReported { lost, witness } => {
            let witness = peers.position(witness);
            let witness = witness.map_or("another rank".into(), |it| format!("rank {it}"));
            let cause = format!("{witness} of the team can no longer reach it");
            layer::peer_lost(lost, LossKind::Unreachable, cause)
        }
        FailedElsewhere => Error::Unreachable(error.to_string()),
        OutOfMemory { .. } => Error::System(error.to_string()),
        Abandoned { .. } => Error::Mismatch(format!("{error}, since it failed there; {REMEDY}")),
        WrongLength { .. } | Truncated { .. } | SignatureMismatch { .. } => {
            Error::Mismatch(format!("{error}; {REMEDY}"))
        }
    }
}
