//! Forming a team from a list of peers: they exchange cards, and agree on a number for their tags.
//!
//! The high half of a private tag is a team's number. Number 0 has the messages that form a team,
//! with the program's key in the low half.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use ringway::layer::Layer;
use ringway::{Device, Error, Peer};
use ringway_collectives::{self as collectives, Domain, Members, Peers, Tags};

use crate::card::{Card, new_domain};
use crate::state::{State, abort_on_panic, convert};

/// The number of a job's team, which is its device's first.
pub(crate) const JOB: u32 = 1;
/// The tag of the barrier in which a job's ranks leave. No team has its number.
pub(crate) const LEAVING: u64 = u64::MAX;

/// What a device keeps for all its teams.
#[derive(Default)]
struct Numbers {
    /// No number is used twice, so what a team has left behind matches nothing later.
    last: Cell<i32>,
    keys_in_use: RefCell<HashSet<u32>>,
}

pub(crate) fn members(peers: &Peers, rank: usize) -> Members {
    Members {
        peers: peers.clone(),
        rank,
        partners: None,
        hosts: None,
    }
}

/// A team for a few calls by messages, each of which ends on every rank even if one is lost.
pub(crate) fn short_lived(
    device: &'static Device,
    members: Members,
    tag: u64,
) -> collectives::Team {
    collectives::Team::new(Domain::for_guest(&[]), device, members, Tags::Single(tag))
}

fn own_rank(device: &Device, peers: &[Peer]) -> Result<usize, Error> {
    let (own, mut seen) = (device.add_peer(&device.address())?, HashSet::new());
    let is_known = |it: Peer| device.raw().peer(it.number()).is_some();
    let problem = match peers.iter().find(|&&it| !is_known(it) || !seen.insert(it)) {
        Some(&peer) if is_known(peer) => format!("has {peer} twice"),
        Some(peer) => format!("has {peer}, which is another device's"),
        None => match peers.iter().position(|&it| it == own) {
            Some(rank) => return Ok(rank),
            None => "lacks this device; add its own address as a peer".into(),
        },
    };
    Err(Error::OutOfRange(format!("the team's list {problem}")))
}

pub(crate) fn form(device: &'static Device, peers: &[Peer], key: u32) -> Result<Rc<State>, Error> {
    let (rank, numbers) = (own_rank(device, peers)?, Layer(device).state::<Numbers>());
    if !numbers.keys_in_use.borrow_mut().insert(key) {
        return Err(Error::OutOfRange(format!(
            "this device is already forming a team with key {key}; give each its own"
        )));
    }
    let peers = Peers::from_iter(peers.iter().copied());
    let formed = abort_on_panic(|| agree(device, (&peers, rank), key, numbers));
    numbers.keys_in_use.borrow_mut().remove(&key);
    formed
}

fn agree(
    device: &'static Device,
    (peers, rank): (&Peers, usize),
    key: u32,
    numbers: &Numbers,
) -> Result<Rc<State>, Error> {
    let (team, domain) = (
        short_lived(device, members(peers, rank), key.into()),
        new_domain(device),
    );
    let own = Card::own(device, rank, 0);
    let failure = |error: Box<collectives::Error>| convert(error, peers);
    // A rank that has failed goes on to the votes, in which the others learn of that.
    let checked = team.allgather(own).map_err(failure).and_then(|cards| {
        cards.iter().enumerate().try_for_each(|(rank, card)| {
            card.check_settings(rank, &own)?;
            match card.add(device, &domain)? == peers.peer(rank) && card.rank() == rank {
                true => Ok(()),
                false => Err(Error::Mismatch(format!(
                    "the members' lists differ at rank {rank}; give each the same devices in the \
                     same order"
                ))),
            }
        })
    });
    for attempt in 0_u32.. {
        // Another team that forms at the same time may take a number first. A gap of its own lets
        // one of the two win the next attempt.
        let gap = BuildHasherDefault::<DefaultHasher>::new().hash_one((key, attempt)) % 64;
        let last = numbers.last.get().max(JOB as i32);
        let mut number = [last.saturating_add(1 + gap as i32 * i32::from(attempt != 0))];
        let proposed = team.allreduce_max(&mut number);
        let is_taken = numbers.last.get() >= number[0];
        numbers.last.update(|last| last.max(number[0]));
        let mut votes = [is_taken, checked.is_err() || proposed.is_err()].map(i32::from);
        let voted = proposed.and(team.allreduce_max(&mut votes));
        checked.clone().and(voted.map_err(failure))?;
        match votes {
            [_, failed] if failed != 0 => {
                let text = "another member could not form the team; see its error";
                return Err(Error::Mismatch(text.into()));
            }
            _ if number[0] == i32::MAX => break,
            [0, _] => {
                let members = members(peers, rank);
                return Ok(State::new(device, domain, members, number[0] as u32));
            }
            _ => {}
        }
    }
    let text = "a member has formed 2^31 teams, which is the limit; open a new device";
    Err(Error::OutOfRange(text.into()))
}
