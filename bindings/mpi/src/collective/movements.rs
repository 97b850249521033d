//! The arguments of the collectives that only move data.

use std::ffi::c_int;

use super::blocks::{self, Blocks, Spread, SpreadNames, Types};
use super::inter::{self, Role};
use super::schedule::{Form, Schedule};
use super::terms::{Kind, Terms};
use super::{allgather, alltoall, barrier, broadcast, gather, neighbours};
use crate::abi::{Abi, Class};
use crate::communicator::Communicator;
use crate::datatype::{Data, Items, Names, RECVBUF, SENDBUF};
use crate::error::{Error, Result, error};
use crate::request::Request;
use crate::topology::Topology;

const SENDBUFS: &Names = &["sendbuf", "sendcounts", "sendtype"];
const RECVBUFS: &Names = &["recvbuf", "recvcounts", "recvtype"];

/// A call's `root`, checked.
#[derive(Clone, Copy)]
pub(super) enum Root {
    Within(usize),
    Between(Role),
}

impl Root {
    #[inline(always)]
    pub fn check<A: Abi>(comm: &Communicator, root: c_int) -> Result<Root> {
        match (root as usize, comm.local.is_some()) {
            (rank, false) if rank < comm.size() => Ok(Root::Within(rank)),
            (rank, true) if rank < comm.size() => Ok(Root::Between(Role::Opposite(rank))),
            (_, true) if root == A::ROOT => Ok(Root::Between(Role::Root)),
            (_, true) if root == A::PROC_NULL => Ok(Root::Between(Role::Bystander)),
            (_, true) => Err(no_remote_root(comm, root)),
            (_, false) => Err(comm.no_such_rank(Class::Root, "root", root)),
        }
    }

    /// Whether this rank has a block of its own, and whether it has the root's buffer.
    #[inline(always)]
    pub fn buffers(self, comm: &Communicator) -> (bool, bool) {
        match self {
            Root::Within(root) => (true, root == comm.rank()),
            Root::Between(role) => (matches!(role, Role::Opposite(_)), role == Role::Root),
        }
    }

    /// Between groups, each side has its own name for the root.
    #[inline(always)]
    pub fn terms(self, kind: Kind, len: usize) -> Terms {
        match self {
            Root::Within(root) => Terms::new(kind, root, len),
            Root::Between(_) => Terms::new(kind, 0, len),
        }
    }
}

#[cold]
fn no_remote_root(comm: &Communicator, root: c_int) -> Error {
    error!(
        Root,
        "root is {root}, but must be MPI_ROOT, MPI_PROC_NULL or a remote rank from 0 to {}",
        comm.size() - 1
    )
}

/// The error for two of one rank's arguments that give its own block different sizes.
#[cold]
fn uneven(names: &Names, len: usize, other_names: &Names, other_len: usize) -> Error {
    let sent_more = (names[0] == SENDBUF[0]) == (len > other_len);
    Error::new(
        if sent_more {
            Class::Truncate
        } else {
            Class::Count
        },
        format_args!(
            "{} and {} come to {len} bytes, but {} and {} to {other_len}",
            names[1], names[2], other_names[1], other_names[2]
        ),
    )
}

/// A rank's own block, which within a group is also the block `twin` of its other buffer.
#[inline(always)]
fn own_block<A: Abi>(
    (items, names): (Items<A, i64>, &Names),
    twin: Option<(Data, &Names)>,
) -> Result<Data> {
    match twin {
        None => items.data(names),
        Some((twin, _)) if items.0.is_in_place::<A>() => Ok(twin),
        Some((twin, twin_names)) => match items.data(names)? {
            own if own.len() == twin.len() => Ok(own),
            own => Err(uneven(names, own.len(), twin_names, twin.len())),
        },
    }
}

pub(super) fn barrier((comm, form): (&Communicator, Form)) -> Result<Request> {
    let terms = Terms::new(Kind::Barrier, 0, 0);
    Schedule::run(comm, form, terms, |it| match comm.local {
        None => barrier::run(it),
        Some(_) => inter::barrier(it),
    })
}

#[inline(never)]
pub(super) fn broadcast<A: Abi>(
    (comm, form): (&Communicator, Form),
    items: Items<A, i64>,
    root: c_int,
) -> Result<Request> {
    let root = Root::check::<A>(comm, root)?;
    let data = match root {
        Root::Between(Role::Bystander) => Data::EMPTY,
        _ => items.data(&["buffer", "count", "datatype"])?,
    };
    let terms = root.terms(Kind::Bcast, data.len());
    Schedule::run(comm, form, terms, |it| match root {
        Root::Within(root) => broadcast::run(it, &data, root),
        Root::Between(role) => inter::broadcast(it, &data, role),
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Gather,
    Scatter,
}

/// A buffer with a block for each rank, unchecked.
pub(super) enum Many<'a, A: Abi> {
    Even(Items<A, i64>),
    Spread(Spread<'a, A>),
}

impl<A: Abi> Many<'_, A> {
    fn is_in_place(&self) -> bool {
        let (Many::Even(Items(buffer, ..)) | Many::Spread(Spread(buffer, ..))) = self;
        buffer.is_in_place::<A>()
    }

    /// `displs` is what the call names its displacements, if it has any.
    fn names(&self, is_sent: bool, displs: &'static str) -> SpreadNames {
        let names: [&Names; 2] = match self {
            Many::Even(_) => [RECVBUF, SENDBUF],
            Many::Spread(Spread(.., Types::One(_))) => [RECVBUFS, SENDBUFS],
            Many::Spread(_) => [
                &["recvbuf", "recvcounts", "recvtypes"],
                &["sendbuf", "sendcounts", "sendtypes"],
            ],
        };
        (names[usize::from(is_sent)], displs)
    }

    fn check(&self, names: SpreadNames, count: usize) -> Result<Blocks> {
        match self {
            Many::Even(items) => Blocks::even(*items, names.0, count),
            Many::Spread(spread) => spread.check(names, count),
        }
    }
}

/// A gather or a scatter.
#[inline(never)]
pub(super) fn rooted<A: Abi>(
    (comm, form): (&Communicator, Form),
    direction: Direction,
    (own, many): (Items<A, i64>, Many<A>),
    root: c_int,
) -> Result<Request> {
    let root = Root::check::<A>(comm, root)?;
    let ((has_own, has_all), gathers) = (root.buffers(comm), direction == Direction::Gather);
    let names = many.names(!gathers, "displs");
    let all = match has_all {
        true => many.check(names, comm.size())?,
        false => Blocks::NONE,
    };
    let twin = (has_own && has_all).then(|| (all.get(comm.rank()), names.0));
    let own = match has_own {
        true => own_block((own, if gathers { SENDBUF } else { RECVBUF }), twin)?,
        false => Data::EMPTY,
    };
    let is_even = matches!(many, Many::Even(_));
    start_rooted((comm, form), (direction, is_even), (&own, &all), root)
}

fn start_rooted(
    (comm, form): (&Communicator, Form),
    (direction, is_even): (Direction, bool),
    (own, all): (&Data, &Blocks),
    root: Root,
) -> Result<Request> {
    let (whole, block) = match all {
        Blocks::Even(whole, block) => (whole, own.len().max(*block)),
        Blocks::Each(_) => (own, 0),
    };
    let terms = match (direction, is_even) {
        (Direction::Gather, true) => root.terms(Kind::Gather, block),
        (Direction::Gather, false) => root.terms(Kind::Gatherv, 0),
        (Direction::Scatter, true) => root.terms(Kind::Scatter, block),
        (Direction::Scatter, false) => root.terms(Kind::Scatterv, 0),
    };
    Schedule::run(comm, form, terms, |it| match (direction, root) {
        (Direction::Gather, Root::Within(root)) if is_even => gather::inward(it, own, whole, root),
        (Direction::Gather, Root::Within(root)) => gather::collect(it, own, all, root),
        (Direction::Gather, Root::Between(role)) => inter::gather(it, (own, all), is_even, role),
        (_, Root::Within(root)) if is_even => gather::outward(it, own, whole, root),
        (_, Root::Within(root)) => gather::deal(it, own, all, root),
        (_, Root::Between(role)) => inter::scatter(it, (own, all), is_even, role),
    })
}

#[inline(never)]
pub(super) fn allgather<A: Abi>(
    (comm, form): (&Communicator, Form),
    sent: Items<A, i64>,
    received: Items<A, i64>,
) -> Result<Request> {
    if comm.local.is_some() {
        return any_allgather((comm, form), sent, Many::Even(received));
    }
    let (all, block) = blocks::even(received, RECVBUF, comm.size())?;
    let own = own_block(
        (sent, SENDBUF),
        Some((all.block(block, comm.rank()), RECVBUF)),
    )?;
    let terms = Terms::new(Kind::Allgather, 0, block);
    Schedule::run(comm, form, terms, |it| allgather::run(it, &own, &all))
}

#[inline(never)]
pub(super) fn any_allgather<A: Abi>(
    (comm, form): (&Communicator, Form),
    sent: Items<A, i64>,
    received: Many<A>,
) -> Result<Request> {
    let names = received.names(false, "displs");
    let all = received.check(names, comm.size())?;
    let twin = comm
        .local
        .is_none()
        .then(|| (all.get(comm.rank()), names.0));
    let own = own_block((sent, SENDBUF), twin)?;
    if comm.local.is_some() {
        let terms = Terms::new(Kind::Allgatherv, 0, 0);
        return Schedule::run(comm, form, terms, |it| {
            inter::allgather(it, (&own, &all), comm.size())
        });
    }
    let lens = (0..comm.size()).map(|rank| all.get(rank).len());
    let terms = Terms::of_blocks(Kind::Allgatherv, lens);
    Schedule::run(comm, form, terms, |it| allgather::varied(it, &own, &all))
}

#[inline(never)]
pub(super) fn alltoall<A: Abi>(
    (comm, form): (&Communicator, Form),
    sent: Items<A, i64>,
    received: Items<A, i64>,
) -> Result<Request> {
    if comm.local.is_some() {
        return any_alltoall((comm, form), Many::Even(sent), Many::Even(received));
    }
    let (output, block) = blocks::even(received, RECVBUF, comm.size())?;
    let (input, sent_block) = match sent.0.is_in_place::<A>() {
        true => (output.clone(), block),
        false => blocks::even(sent, SENDBUF, comm.size())?,
    };
    if sent_block != block {
        return Err(uneven(SENDBUF, sent_block, RECVBUF, block));
    }
    let terms = Terms::new(Kind::Alltoall, 0, block);
    Schedule::run(comm, form, terms, |it| {
        alltoall::run(it, &input, &output, block)
    })
}

#[inline(never)]
pub(super) fn any_alltoall<A: Abi>(
    (comm, form): (&Communicator, Form),
    sent: Many<A>,
    received: Many<A>,
) -> Result<Request> {
    let (sent_names, names) = (
        sent.names(true, "sdispls"),
        received.names(false, "rdispls"),
    );
    let output = received.check(names, comm.size())?;
    let terms = Terms::new(Kind::Alltoallv, 0, 0);
    if comm.local.is_none() && sent.is_in_place() {
        return Schedule::run(comm, form, terms, |it| alltoall::swap(it, &output));
    }
    let input = sent.check(sent_names, comm.size())?;
    if comm.local.is_some() {
        return Schedule::run(comm, form, terms, |it| {
            alltoall::across(it, &input, &output)
        });
    }
    let [sent_len, len] = [&input, &output].map(|it| it.get(comm.rank()).len());
    if sent_len != len {
        return Err(uneven(sent_names.0, sent_len, names.0, len));
    }
    Schedule::run(comm, form, terms, |it| {
        alltoall::direct(it, &input, &output)
    })
}

/// What a rank sends to its neighbours, unchecked.
pub(super) enum ForNeighbours<'a, A: Abi> {
    Same(Items<A, i64>),
    Each(Many<'a, A>),
}

#[inline(never)]
pub(super) fn neighbourhood<A: Abi>(
    (comm, form): (&Communicator, Form),
    sent: ForNeighbours<A>,
    received: Many<A>,
) -> Result<Request> {
    let topology = Topology::of(comm)?;
    let targets = topology.destinations.len();
    let (input, displs) = match sent {
        ForNeighbours::Same(_) if targets == 0 => (Blocks::NONE, "displs"),
        ForNeighbours::Same(items) => (Blocks::Each(vec![items.data(SENDBUF)?; targets]), "displs"),
        ForNeighbours::Each(many) => (many.check(many.names(true, "sdispls"), targets)?, "rdispls"),
    };
    let output = received.check(received.names(false, displs), topology.sources.len())?;
    let terms = Terms::new(Kind::Neighbor, 0, 0);
    Schedule::run(comm, form, terms, |it| {
        neighbours::run(it, topology, &input, &output)
    })
}
