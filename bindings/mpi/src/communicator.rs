//! Communicators: a group, and a context that keeps its messages apart.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ffi::c_int;
use std::rc::Rc;

use ringway::{Device, Peer};

use crate::abi::{Abi, CommHandle, ConstText, Out, Text};
use crate::collective::{self, Shared};
use crate::errhandler::{Handler, Predefined};
use crate::error::{Class, Error, Result, error};
use crate::group::Group;
use crate::hint::usually;
use crate::library;
use crate::serial::{Serial, Slots};

/// The high half of the engine's tag, already in place:
///
/// ```text
/// | number: 31 bits | collective: 1 | MPI's tag: 32 |
/// ```
///
/// A process never uses a number twice, so a freed communicator's messages match nothing later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Context(u64);

impl Context {
    /// The bits of the engine's tag that hold MPI's.
    pub const TAG_BITS: u64 = u32::MAX as u64;
    const COLLECTIVE: u64 = 1 << 32;
    const NUMBER_SHIFT: u32 = 33;

    fn numbered(number: c_int) -> Context {
        Context((number as u64) << Self::NUMBER_SHIFT)
    }

    pub fn of_tag(tag: u64) -> Context {
        Context(tag & !(Self::COLLECTIVE | Self::TAG_BITS))
    }

    /// The engine's tag for a message of the program's.
    #[inline(always)]
    pub fn tag(self, tag: u32) -> u64 {
        self.0 | u64::from(tag)
    }

    /// The engine's tag for a collective's message, which no receive of the program's matches.
    #[inline(always)]
    pub fn collective_tag(self, tag: u32) -> u64 {
        self.tag(tag) | Self::COLLECTIVE
    }
}

pub(crate) struct Communicator {
    pub context: Context,
    pub peers: Group,
    rank: u32,
    /// The state of its direct shared-memory collectives.
    pub shared: Shared,
    pub errhandler: RefCell<Handler>,
    name: RefCell<Vec<u8>>,
}

impl Communicator {
    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank as usize
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.peers.len()
    }

    #[inline(always)]
    pub fn device(&self) -> &'static Device {
        // SAFETY: communicators exist only while the library runs.
        unsafe { library::running_device() }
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

/// The lowest context number that this process has not used.
static UNUSED_CONTEXT: Serial<Cell<c_int>> = Serial::new(Cell::new(0));

fn add(number: c_int, peers: Group, rank: usize, errhandler: Handler, name: &str) -> u32 {
    UNUSED_CONTEXT.set(number + 1);
    COMMUNICATORS.insert(Rc::new(Communicator {
        context: Context::numbered(number),
        peers,
        rank: rank as u32,
        shared: Shared::default(),
        errhandler: RefCell::new(errhandler),
        name: RefCell::new(name.into()),
    }))
}

pub(crate) fn predefine(peers: Group, rank: usize) {
    let (own, fatal) = (peers[rank], || Handler::Predefined(Predefined::AreFatal));
    add(0, peers, rank, fatal(), "MPI_COMM_WORLD");
    add(1, Rc::new([own]), 0, fatal(), "MPI_COMM_SELF");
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
fn find<A: Abi>(argument: &str, comm: CommHandle<A>) -> Result<Rc<Communicator>> {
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
    let handler = |id| Some((id, COMMUNICATORS.get(id)?.errhandler.borrow().clone()));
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
    report(comm, "size", size, Communicator::size)
}

/// Makes a child of `parent`, where `number` is unused by every member.
fn derive<A: Abi>(
    parent: &Communicator,
    number: c_int,
    peers: Group,
    rank: usize,
) -> Result<CommHandle<A>> {
    if number == c_int::MAX {
        return Err(error!(
            Other,
            "the job has made {number} communicators, which is the limit"
        ));
    }
    let errhandler = parent.errhandler.borrow().clone();
    Ok(CommHandle::new(add(number, peers, rank, errhandler, "")))
}

pub fn dup<A: Abi>(comm: CommHandle<A>, new: Out<CommHandle<A>>) -> Result {
    with(comm, |comm| {
        let new = new.check("newcomm")?;
        let number = collective::greatest(comm, UNUSED_CONTEXT.get())?;
        new.set(derive(comm, number, comm.peers.clone(), comm.rank())?);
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
        let wishes = collective::collect(comm, [color, key, UNUSED_CONTEXT.get()])?;
        if color == A::UNDEFINED {
            new.set(CommHandle::null());
            return Ok(());
        }
        let mut members: Vec<usize> = (0..comm.size()).collect();
        members.retain(|&rank| wishes[rank][0] == color);
        // The sort is stable, so equal keys keep the parent's order.
        members.sort_by_key(|&rank| wishes[rank][1]);
        let number = members.iter().fold(0, |most, &it| most.max(wishes[it][2]));
        let rank = members.iter().take_while(|&&it| it != comm.rank()).count();
        let peers = members.iter().map(|&rank| comm.peers[rank]).collect();
        new.set(derive(comm, number, peers, rank)?);
        Ok(())
    })
}

pub fn free<A: Abi>(comm: Out<CommHandle<A>>) -> Result {
    let comm = comm.check("comm")?;
    let id = comm.get().id();
    with(comm.get(), |_| match id {
        WORLD => Err(error!(Comm, "comm is MPI_COMM_WORLD, which is permanent")),
        SELF => Err(error!(Comm, "comm is MPI_COMM_SELF, which is permanent")),
        _ => Ok(()),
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

pub fn name<A: Abi>(comm: CommHandle<A>, name: Text, len: Out<c_int>) -> Result {
    with(comm, |comm| {
        name.set("comm_name", A::MAX_OBJECT_NAME, &comm.name.borrow(), len)
    })
}

pub fn set_name<A: Abi>(comm: CommHandle<A>, name: ConstText) -> Result {
    with(comm, |comm| {
        comm.name.replace(name.check("comm_name")?.into());
        Ok(())
    })
}
