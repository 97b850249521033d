//! Communicators: a group, and a context that keeps its messages apart.

mod context;

use std::collections::HashSet;
use std::ffi::c_int;
use std::rc::Rc;

use ringway::{Device, Peer};

use crate::abi::{Abi, CommHandle, Kind, Out};
use crate::collective::{self, Shared};
use crate::errhandler::Handler;
use crate::error::{Class, Error, Result, error};
use crate::group::Group;
use crate::hint::usually;
use crate::library;
use crate::object::{Annotations, Object};
use crate::point_to_point::buffered::Attachment;
use crate::serial::{Serial, Slots};
use crate::topology::Topology;
pub(crate) use context::Context;
use context::Proposal;

pub(crate) struct Communicator {
    pub context: Context,
    /// Those whom a rank names in a send or a receive: an intercommunicator's remote group.
    pub peers: Group,
    /// This process's, in the local group.
    rank: u32,
    /// An intercommunicator's local group, as an intracommunicator with no handle. It has the
    /// same context: no peer is in both groups, and a collective's receives name their source.
    pub local: Option<Rc<Communicator>>,
    pub topology: Option<Rc<Topology>>,
    /// The state of its direct shared-memory collectives.
    pub shared: Shared,
    /// Its own buffer for buffered sends.
    pub attachment: Attachment,
    annotations: Annotations,
}

impl Communicator {
    /// An intracommunicator with no handle.
    pub fn new(context: Context, peers: Group, rank: usize) -> Communicator {
        Communicator {
            context,
            peers,
            rank: rank as u32,
            local: None,
            topology: None,
            shared: Shared::default(),
            attachment: Attachment::default(),
            annotations: Annotations::default(),
        }
    }

    /// One with the same ranks and a new context, for the library's own messages. It has no
    /// handle. Every rank of this intracommunicator must call it.
    pub fn private_duplicate(&self) -> Result<Communicator> {
        let proposal = Proposal::new();
        let greatest = collective::greatest(self, proposal.number)?;
        let context = proposal.settle(greatest)?;
        Ok(Communicator::new(context, self.peers.clone(), self.rank()))
    }

    /// Itself, or an intercommunicator's local group.
    #[inline(always)]
    pub fn own_side(&self) -> &Communicator {
        self.local.as_deref().unwrap_or(self)
    }

    /// Fails for an intercommunicator.
    #[inline]
    pub fn check_intra(&self) -> Result {
        match self.local {
            None => Ok(()),
            Some(_) => Err(error!(
                Comm,
                "comm is an intercommunicator, which this call does not take"
            )),
        }
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    /// That of [`peers`](Self::peers).
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.peers.len()
    }

    #[inline(always)]
    pub fn device(&self) -> &'static Device {
        // SAFETY: communicators exist only while the library runs.
        unsafe { library::running_device() }
    }

    fn handler(&self) -> Handler {
        self.annotations.errhandler.borrow().clone()
    }

    /// The error for an `argument` that is not one of its ranks.
    #[cold]
    pub fn no_such_rank(&self, class: Class, argument: &str, rank: c_int) -> Error {
        let last = self.size() - 1;
        Error::new(
            class,
            format_args!("{argument} is {rank}, but the communicator's ranks are 0 to {last}"),
        )
    }
}

const WORLD: u32 = 0;
const SELF: u32 = 1;

static COMMUNICATORS: Serial<Slots<Rc<Communicator>>> = Serial::new(Slots::new());

pub(crate) fn predefine(peers: Group, rank: usize) {
    context::deal(rank, peers.len());
    let own = Communicator::new(Context::SELF, Rc::new([peers[rank]]), 0);
    let world = Communicator::new(Context::WORLD, peers, rank);
    for (mut comm, name) in [(world, "MPI_COMM_WORLD"), (own, "MPI_COMM_SELF")] {
        comm.annotations = Annotations::named(name);
        COMMUNICATORS.insert(Rc::new(comm));
    }
}

/// The first step of `MPI_Finalize`, by which libraries have their own cleaning up called.
pub(crate) fn delete_predefined_attributes<A: Abi>() -> Result {
    let mut both = [SELF, WORLD].map(CommHandle::<A>::new).into_iter();
    both.try_for_each(|comm| comm.annotations(|it| it.attributes.clear(comm)))
}

pub(crate) fn forget_all() {
    COMMUNICATORS.clear();
}

/// Looks a communicator up without writing anything.
///
/// # Safety
/// The reference must be gone before a communicator is made or freed, or user code runs.
#[inline(always)]
pub(crate) unsafe fn peek<'a, A: Abi>(comm: CommHandle<A>) -> Option<&'a Communicator> {
    // SAFETY: passed on to the caller.
    usually(unsafe { COMMUNICATORS.peek(comm.id()) }).map(|comm| &**comm)
}

#[inline(always)]
pub(crate) fn find<A: Abi>(argument: &str, comm: CommHandle<A>) -> Result<Rc<Communicator>> {
    let found = COMMUNICATORS.get(comm.id());
    found.ok_or_else(|| comm.invalid(argument))
}

/// Runs `body` on the argument `comm`, whose handler then deals with any error.
#[inline(always)]
pub(crate) fn with<A: Abi, T>(
    comm: CommHandle<A>,
    body: impl FnOnce(&Communicator) -> Result<T>,
) -> Result<T> {
    let comm = find("comm", comm)?;
    body(&comm).map_err(|error| error.on(comm.context))
}

impl<A: Abi> Object for CommHandle<A> {
    type Abi = A;
    const KIND: Kind = Kind::Comm;

    fn raw(self) -> A::Handle {
        self.0
    }

    fn annotations<T>(self, body: impl FnOnce(&Annotations) -> Result<T>) -> Result<T> {
        with(self, |comm| body(&comm.annotations))
    }
}

pub(crate) fn world() -> Result<Rc<Communicator>> {
    library::device()?;
    Ok(COMMUNICATORS.get(WORLD).expect("the world is never freed"))
}

pub(crate) fn world_rank(peer: Peer) -> Option<usize> {
    let world = COMMUNICATORS.get(WORLD)?;
    world.peers.iter().position(|&it| it == peer)
}

/// The communicator that deals with an error, by number, and its handler.
///
/// An error that has no communicator goes to `MPI_COMM_WORLD` in MPI-3 and to `MPI_COMM_SELF` in
/// MPI-4. Programs of both kinds are served by asking whichever is not fatal.
pub(crate) fn handler_for(context: Option<Context>) -> Option<(u32, Handler)> {
    let handler = |id| Some((id, COMMUNICATORS.get(id)?.handler()));
    let mut all = COMMUNICATORS.all();
    match context.and_then(|context| all.find(|(_, comm)| comm.context == context)) {
        Some((id, _)) => handler(id),
        None => (handler(SELF).filter(|(_, it)| !it.is_fatal())).or_else(|| handler(WORLD)),
    }
}

/// Answers from a communicator without writing to it, since programs ask from any thread.
#[inline(always)]
fn report<A: Abi>(
    comm: CommHandle<A>,
    argument: &str,
    place: Out<c_int>,
    value: fn(&Communicator) -> usize,
) -> Result {
    // SAFETY: nothing below makes or frees a communicator.
    let comm = unsafe { peek(comm) }.ok_or_else(|| comm.invalid("comm"))?;
    let stored = place.set(argument, value(comm) as c_int);
    stored.map_err(|error| error.on(comm.context))
}

pub fn rank<A: Abi>(comm: CommHandle<A>, rank: Out<c_int>) -> Result {
    report(comm, "rank", rank, Communicator::rank)
}

pub fn size<A: Abi>(comm: CommHandle<A>, size: Out<c_int>) -> Result {
    report(comm, "size", size, |comm| comm.own_side().size())
}

fn adopt<A: Abi>(parent: &Communicator, child: Communicator) -> CommHandle<A> {
    child.annotations.errhandler.replace(parent.handler());
    CommHandle::new(COMMUNICATORS.insert(Rc::new(child)))
}

pub fn dup<A: Abi>(comm: CommHandle<A>, new: Out<CommHandle<A>>) -> Result {
    with(comm, |comm| {
        let new = new.check("newcomm")?;
        new.set(adopt(comm, comm.private_duplicate()?));
        Ok(())
    })
}

pub fn split<A: Abi>(
    comm: CommHandle<A>,
    color: c_int,
    key: c_int,
    new: Out<CommHandle<A>>,
) -> Result {
    with(comm, |comm| {
        if color < 0 && color != A::UNDEFINED {
            return Err(error!(
                Arg,
                "color is {color}, but must be MPI_UNDEFINED or at least 0"
            ));
        }
        let new = new.check("newcomm")?;
        let proposal = Proposal::new();
        let wishes = collective::collect(comm, [color, key, proposal.number])?;
        let context = proposal.settle(wishes.iter().fold(0, |most, it| most.max(it[2])))?;
        if color == A::UNDEFINED {
            new.set(CommHandle::null());
            return Ok(());
        }
        let mut members: Vec<usize> = (0..comm.size()).collect();
        members.retain(|&rank| wishes[rank][0] == color);
        // The sort is stable, so equal keys keep the parent's order.
        members.sort_by_key(|&rank| wishes[rank][1]);
        let rank = members.iter().take_while(|&&it| it != comm.rank()).count();
        let peers = members.iter().map(|&rank| comm.peers[rank]).collect();
        new.set(adopt(comm, Communicator::new(context, peers, rank)));
        Ok(())
    })
}

pub fn free<A: Abi>(comm: Out<CommHandle<A>>) -> Result {
    let comm = comm.check("comm")?;
    let (handle, id) = (comm.get(), comm.get().id());
    handle.annotations(|it| match id {
        WORLD => Err(error!(Comm, "comm is MPI_COMM_WORLD, which is permanent")),
        SELF => Err(error!(Comm, "comm is MPI_COMM_SELF, which is permanent")),
        _ => it.attributes.clear(handle),
    })?;
    COMMUNICATORS.remove(id);
    comm.set(CommHandle::null());
    Ok(())
}

pub fn compare<A: Abi>(first: CommHandle<A>, second: CommHandle<A>, result: Out<c_int>) -> Result {
    let (first, second) = (find("comm1", first)?, find("comm2", second)?);
    let members = |comm: &Communicator| comm.peers.iter().copied().collect::<HashSet<_>>();
    let [identical, congruent, similar, unequal] = A::COMPARISONS;
    let verdict = if first.context == second.context {
        identical
    } else if first.peers == second.peers {
        congruent
    } else if members(&first) == members(&second) {
        similar
    } else {
        unequal
    };
    (result.set("result", verdict)).map_err(|error| error.on(first.context))
}
