//! A team, and its collectives on typed values.

use std::marker::PhantomData;
use std::rc::Rc;
use std::{fmt, mem, ptr, thread};

use bytemuck::Pod;
use ringway::layer::Layer;
use ringway::raw::Ticket;
use ringway::{Device, Element, Error, Peer, Request};
use ringway_collectives::Kind;
use ringway_datatypes::Span;

use crate::call::{Call, Op, no_such_rank};
use crate::forming;
use crate::state::State;

/// Peers that make the same collectives in the same order. A member's *rank* is its place in the list.
///
/// - All ranks give a collective the same root, operation, type and length, and all use its blocking
///   form or all its `start_` form. Ranks that differ in the call, root or length get
///   [`Error::Mismatch`], as do those that wait for a rank whose arguments are wrong. After that, the
///   output's values are unspecified, and the team can go on.
/// - A collective that needs a lost member fails with [`Error::PeerLost`]. A member may drop its team
///   and its device as soon as its own last collective has ended.
/// - A team's messages never meet the program's receives and probes, nor another team's.
/// - A collective cannot be cancelled. If its [`Request`] is dropped, it goes on. Dropping the team
///   waits for those under way, except during a panic.
pub struct Team<'device> {
    state: Rc<State>,
    /// Whether dropping the team waits for its calls.
    waits: bool,
    device: PhantomData<&'device Device>,
}

/// The spans below are made only for a call that borrows or owns their values until it has ended.
#[inline(always)]
fn reading<T: Pod>(values: &[T]) -> Span {
    // SAFETY: a call only reads its input, and keeps the values as said above.
    unsafe { Span::new(values.as_ptr().cast_mut().cast(), size_of_val(values)) }
}

#[inline(always)]
fn writing<T: Pod>(values: &mut [T]) -> Span {
    // SAFETY: the call keeps the values as said above, and any bytes are a valid `T`.
    unsafe { Span::new(values.as_mut_ptr().cast(), size_of_val(values)) }
}

#[inline(always)]
fn barrier() -> Call {
    Call::moving(Kind::Barrier, (Span::EMPTY, Span::EMPTY), 0, 0)
}

#[inline(always)]
fn broadcast<T: Pod>(values: &mut [T], root: usize) -> Call {
    let values = writing(values);
    Call::moving(Kind::Bcast, (Span::EMPTY, values), values.len(), root)
}

#[inline(always)]
fn reduction<T: Element>(kind: Kind, values: &mut [T], op: Op, root: usize) -> Call {
    let values = writing(values);
    Call::reducing(kind, (values, values), (op, T::TYPE), root)
}

/// A call that moves blocks of `count` values.
#[inline(always)]
fn blocks<T: Pod>(kind: Kind, count: usize, input: &[T], output: &mut [T], root: usize) -> Call {
    let buffers = (reading(input), writing(output));
    Call::moving(kind, buffers, count * size_of::<T>(), root)
}

impl<'device> Team<'device> {
    /// Forms a team with the other `peers`, which all call this with the same devices in the same order,
    /// and the same `key`. The list includes this device's own peer.
    ///
    /// The key tells apart teams that threads form at the same time. Otherwise any will do, as often
    /// as you like. It waits for every member, and fails on all of them if one is lost.
    pub fn new(device: &'device Device, peers: &[Peer], key: u32) -> Result<Team<'device>, Error> {
        // SAFETY: the result borrows the device, and owns all that is given this reference.
        forming::form(unsafe { &*ptr::from_ref(device) }, peers, key).map(Team::of)
    }

    pub(crate) fn of(state: Rc<State>) -> Team<'device> {
        Team {
            state,
            waits: true,
            device: PhantomData,
        }
    }

    /// For a job's team, which is dropped with calls under way only by a rank that is failing.
    pub(crate) fn without_waiting(mut self) -> Team<'device> {
        self.waits = false;
        self
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    /// This device's rank.
    #[inline]
    pub fn rank(&self) -> usize {
        self.state.rank
    }

    /// How many ranks the team has.
    #[inline]
    pub fn size(&self) -> usize {
        self.state.peers.len()
    }

    /// The peer of a rank, for the device's own calls. In a large job, the first use of a rank on another
    /// host asks the launcher for its address, and ends the job if that fails.
    #[inline]
    pub fn peer(&self, rank: usize) -> Result<Peer, Error> {
        (self.state.peers.get(rank)).ok_or_else(|| no_such_rank(rank, self.size()))
    }

    /// The rank of a peer, if it is a member. In a large job, a peer that [`Team::peer`] has not given
    /// may cost a fetch of every address.
    pub fn rank_of(&self, peer: Peer) -> Option<usize> {
        self.state.rank_of(peer)
    }

    /// Returns once every rank has called it.
    #[inline]
    pub fn barrier(&self) -> Result<(), Error> {
        self.state.run(barrier())
    }

    /// Replaces `values` with the root's.
    #[inline]
    pub fn broadcast<T: Pod>(&self, values: &mut [T], root: usize) -> Result<(), Error> {
        self.state.run(broadcast(values, root))
    }

    /// Replaces the root's `values` with the reduction of all ranks'. The others' stay as they are.
    #[inline]
    pub fn reduce<T: Element>(&self, values: &mut [T], op: Op, root: usize) -> Result<(), Error> {
        self.state.run(reduction(Kind::Reduce, values, op, root))
    }

    /// Replaces `values` with the reduction of all ranks'. Every rank gets the same bits.
    #[inline]
    pub fn allreduce<T: Element>(&self, values: &mut [T], op: Op) -> Result<(), Error> {
        self.state.run(reduction(Kind::Allreduce, values, op, 0))
    }

    /// Puts each rank's `own` block in the root's `all`, in rank order. The others' `all` is not used.
    #[inline]
    pub fn gather<T: Pod>(&self, own: &[T], all: &mut [T], root: usize) -> Result<(), Error> {
        (self.state).run(blocks(Kind::Gather, own.len(), own, all, root))
    }

    /// Puts each rank's `own` block in every rank's `all`, in rank order.
    #[inline]
    pub fn allgather<T: Pod>(&self, own: &[T], all: &mut [T]) -> Result<(), Error> {
        (self.state).run(blocks(Kind::Allgather, own.len(), own, all, 0))
    }

    /// Puts each rank's block of the root's `all` in its `own`. The others' `all` is not used.
    #[inline]
    pub fn scatter<T: Pod>(&self, all: &[T], own: &mut [T], root: usize) -> Result<(), Error> {
        (self.state).run(blocks(Kind::Scatter, own.len(), all, own, root))
    }

    /// Both buffers have a block for each rank. Block `j` of rank `i`'s `input` becomes block `i` of
    /// rank `j`'s `output`.
    #[inline]
    pub fn alltoall<T: Pod>(&self, input: &[T], output: &mut [T]) -> Result<(), Error> {
        let count = input.len() / self.size();
        (self.state).run(blocks(Kind::Alltoall, count, input, output, 0))
    }

    /// A vector's values stay in place when it moves into the request.
    #[inline(always)]
    fn start<B: Send + 'static>(&self, call: Call, buffers: B) -> Request<'_, B> {
        Layer(self.state.device()).request(self.state.start(call), buffers)
    }

    /// Starts a [barrier](Team::barrier).
    pub fn start_barrier(&self) -> Request<'_, ()> {
        self.start(barrier(), ())
    }

    /// Starts a [broadcast](Team::broadcast).
    pub fn start_broadcast<T: Pod + Send>(
        &self,
        mut values: Vec<T>,
        root: usize,
    ) -> Request<'_, Vec<T>> {
        self.start(broadcast(&mut values, root), values)
    }

    /// Starts a [reduce](Team::reduce).
    pub fn start_reduce<T: Element>(
        &self,
        mut values: Vec<T>,
        op: Op,
        root: usize,
    ) -> Request<'_, Vec<T>> {
        self.start(reduction(Kind::Reduce, &mut values, op, root), values)
    }

    /// Starts an [allreduce](Team::allreduce).
    pub fn start_allreduce<T: Element>(&self, mut values: Vec<T>, op: Op) -> Request<'_, Vec<T>> {
        self.start(reduction(Kind::Allreduce, &mut values, op, 0), values)
    }

    /// Starts a [gather](Team::gather). The request gives both buffers back, in this order.
    pub fn start_gather<T: Pod + Send>(
        &self,
        own: Vec<T>,
        mut all: Vec<T>,
        root: usize,
    ) -> Request<'_, (Vec<T>, Vec<T>)> {
        let call = blocks(Kind::Gather, own.len(), &own, &mut all, root);
        self.start(call, (own, all))
    }

    /// Starts an [allgather](Team::allgather). The request gives both buffers back, in this order.
    pub fn start_allgather<T: Pod + Send>(
        &self,
        own: Vec<T>,
        mut all: Vec<T>,
    ) -> Request<'_, (Vec<T>, Vec<T>)> {
        let call = blocks(Kind::Allgather, own.len(), &own, &mut all, 0);
        self.start(call, (own, all))
    }

    /// Starts a [scatter](Team::scatter). The request gives both buffers back, in this order.
    pub fn start_scatter<T: Pod + Send>(
        &self,
        all: Vec<T>,
        mut own: Vec<T>,
        root: usize,
    ) -> Request<'_, (Vec<T>, Vec<T>)> {
        let call = blocks(Kind::Scatter, own.len(), &all, &mut own, root);
        self.start(call, (all, own))
    }

    /// Starts an [all-to-all](Team::alltoall). The request gives both buffers back, in this order.
    pub fn start_alltoall<T: Pod + Send>(
        &self,
        input: Vec<T>,
        mut output: Vec<T>,
    ) -> Request<'_, (Vec<T>, Vec<T>)> {
        let count = input.len() / self.size();
        let call = blocks(Kind::Alltoall, count, &input, &mut output, 0);
        self.start(call, (input, output))
    }
}

/// For the C API. Whoever made a call's spans has guaranteed them until it has ended.
#[doc(hidden)]
impl Team<'_> {
    #[inline(always)]
    pub fn run_call(&self, call: Call) -> Result<(), Error> {
        self.state.run(call)
    }

    #[inline]
    pub fn start_call(&self, call: Call) -> Ticket {
        self.state.start(call)
    }

    /// Takes the place of a call whose arguments are wrong, so that it fails on the other ranks.
    #[cold]
    pub fn refuse_call(&self, is_blocking: bool) {
        if is_blocking {
            // The caller reports its own error.
            return drop(self.state.refuse());
        }
        let ticket = self.state.start_refusal(Error::Cancelled);
        self.state.device().raw().detach(ticket);
    }

    pub fn device(&self) -> &Device {
        self.state.device()
    }

    pub fn is_in_blocking_call(&self) -> bool {
        self.state.is_blocking.get()
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        if self.state.unfinished.get() != 0 && (thread::panicking() || !self.waits) {
            // The calls go on for as long as the device does, which then must not drop their buffers.
            return mem::forget(self.state.clone());
        }
        self.state.close();
    }
}

impl fmt::Debug for Team<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Team(rank {} of {})", self.rank(), self.size())
    }
}
