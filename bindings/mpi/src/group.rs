//! Groups: ordered sets of peers.

use std::collections::HashMap;
use std::ffi::c_int;
use std::rc::Rc;

use ringway::Peer;

use crate::abi::{Abi, Array, CommHandle, GroupHandle, Out};
use crate::error::{Result, error};
use crate::serial::{Serial, Slots};
use crate::{communicator, datatype};

/// The peer of each rank.
pub(crate) type Group = Rc<[Peer]>;

const EMPTY: u32 = 0;

static GROUPS: Serial<Slots<Group>> = Serial::new(Slots::new());

pub(crate) fn predefine() {
    GROUPS.insert(Rc::new([]));
}

pub(crate) fn forget_all() {
    GROUPS.clear();
}

pub(crate) fn find<A: Abi>(argument: &str, group: GroupHandle<A>) -> Result<Group> {
    let found = GROUPS.get(group.id());
    found.ok_or_else(|| group.invalid(argument))
}

/// A new handle for `group`.
pub(crate) fn handle<A: Abi>(group: Group) -> GroupHandle<A> {
    GroupHandle::new(match group.is_empty() {
        true => EMPTY,
        false => GROUPS.insert(group),
    })
}

pub fn of_communicator<A: Abi>(comm: CommHandle<A>, group: Out<GroupHandle<A>>) -> Result {
    communicator::with(comm, |comm| {
        let group = group.check("group")?;
        group.set(handle(comm.own_side().peers.clone()));
        Ok(())
    })
}

pub fn size<A: Abi>(group: GroupHandle<A>, size: Out<c_int>) -> Result {
    size.set("size", find("group", group)?.len() as c_int)
}

pub fn rank<A: Abi>(group: GroupHandle<A>, rank: Out<c_int>) -> Result {
    let world = communicator::world()?;
    let own = world.peers[world.rank()];
    let found = find("group", group)?.iter().position(|&peer| peer == own);
    rank.set("rank", found.map_or(A::UNDEFINED, |rank| rank as c_int))
}

pub fn translate_ranks<A: Abi>(
    from: GroupHandle<A>,
    n: c_int,
    ranks: Array<c_int>,
    to: GroupHandle<A>,
    results: Array<c_int>,
) -> Result {
    let (from, to) = (find("group1", from)?, find("group2", to)?);
    let n = datatype::count("n", n)?;
    let (ranks, results) = (ranks.check("ranks1", n)?, results.check("ranks2", n)?);
    let ranks_in_to: HashMap<Peer, c_int> = to.iter().copied().zip(0..).collect();
    for (index, (rank, result)) in ranks.iter().zip(results).enumerate() {
        let (rank, size) = (rank.get(), from.len());
        result.set(match from.get(rank as usize) {
            Some(peer) => ranks_in_to.get(peer).copied().unwrap_or(A::UNDEFINED),
            None if rank == A::PROC_NULL => rank,
            None => {
                return Err(error!(
                    Rank,
                    "ranks1[{index}] is {rank}, but group1 has {size} ranks"
                ));
            }
        });
    }
    Ok(())
}

pub fn free<A: Abi>(group: Out<GroupHandle<A>>) -> Result {
    let group = group.check("group")?;
    find("group", group.get())?;
    if group.get().id() != EMPTY {
        GROUPS.remove(group.get().id());
    }
    group.set(GroupHandle::null());
    Ok(())
}
