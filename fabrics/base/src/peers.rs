//! The peer table. It numbers the links of all fabrics, and keeps what is needed to open each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::address::{DeviceId, Secret, id_of};
use crate::{Address, Link};

/// Values of [`Entry::host`] that are no index: the peer is reached by shared memory, or by a
/// network but with no address known.
const LOCAL: u32 = u32::MAX;
const NO_ADDRESS: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
struct Entry {
    /// The peer's secret, from which its id follows, if `host` is an index; and else its id.
    key: Secret,
    /// An index into [`Table::hosts`].
    host: u32,
    port: u16,
    node: u16,
}

const _: () = assert!(size_of::<Entry>() == 24);

impl Entry {
    fn id(&self) -> DeviceId {
        match self.host {
            LOCAL | NO_ADDRESS => bytemuck::cast(self.key),
            _ => id_of(&self.key),
        }
    }
}

/// The last generation of an index. With the next, a number could be all ones, which means "none".
const LAST_GENERATION: u8 = u8::MAX - 1;

/// The latest link with some index.
#[derive(Clone, Copy, Default)]
struct Occupant {
    generation: u8,
    is_removed: bool,
    is_freed: bool,
}

#[derive(Default)]
struct Table {
    entries: Vec<Entry>,
    /// By index. It is empty until a link is removed or freed, and then as long as `entries`.
    occupants: Vec<Occupant>,
    /// The generation of a new index: 1 once any peer has been removed.
    first_generation: u8,
    by_id: HashTable<Link>,
    /// The next numbers of the indices that are free.
    free: Vec<Link>,
    /// What the addresses of one host's devices have in common, once for each host.
    hosts: Vec<Address>,
    host_indices: HashMap<Address, u32>,
}

impl Table {
    fn occupant(&mut self, link: Link) -> &mut Occupant {
        (self.occupants).resize(self.entries.len(), Occupant::default());
        &mut self.occupants[link.index()]
    }
}

/// A handle on one device's table, which its fabrics share. They use it only to open a link, and
/// keep state of their own only for the links that are in use.
#[derive(Clone, Default)]
pub struct Peers(Rc<RefCell<Table>>);

impl Peers {
    /// How many links there are.
    pub fn count(&self) -> usize {
        self.0.borrow().entries.len()
    }

    /// The link to a device, and whether it is new. A link stays local or remote, as it was at first.
    pub fn add(&self, id: DeviceId, is_local: bool) -> (Link, bool) {
        let table = &mut *self.0.borrow_mut();
        let Table {
            entries,
            by_id,
            free,
            ..
        } = table;
        let (hash, id_at) = (FxBuildHasher.hash_one(id), |link: &Link| {
            entries[link.index()].id()
        });
        if let Some(&link) = by_id.find(hash, |link| id_at(link) == id) {
            return (link, false);
        }
        let link = free.pop().unwrap_or_else(|| {
            assert!(
                entries.len() >> Link::INDEX_BITS == 0,
                "a device has 2^24 peers"
            );
            Link(u32::from(table.first_generation) << Link::INDEX_BITS | entries.len() as u32)
        });
        by_id.insert_unique(hash, link, |link| FxBuildHasher.hash_one(id_at(link)));
        let entry = Entry {
            key: bytemuck::cast(id),
            host: if is_local { LOCAL } else { NO_ADDRESS },
            port: 0,
            node: 0,
        };
        match entries.get_mut(link.index()) {
            Some(reused) => *reused = entry,
            None => entries.push(entry),
        }
        if !table.occupants.is_empty() {
            *table.occupant(link) = Occupant {
                generation: link.generation(),
                ..Occupant::default()
            };
        }
        (link, true)
    }

    /// Notes that a peer has been removed, so that its number is never given again.
    pub fn mark_removed(&self, link: Link) {
        let table = &mut *self.0.borrow_mut();
        (table.occupant(link).is_removed, table.first_generation) = (true, 1);
    }

    /// Whether a number is that of a peer that has not been removed.
    #[inline]
    pub fn is_current(&self, link: Link) -> bool {
        let table = self.0.borrow();
        let latest = (table.occupants.get(link.index()).copied()).unwrap_or_default();
        link.index() < table.entries.len()
            && link.generation() == latest.generation
            && !latest.is_removed
    }

    /// Has the id of a link's peer give a new link from now on.
    pub fn unbind(&self, link: Link) {
        let table = &mut *self.0.borrow_mut();
        let hash = FxBuildHasher.hash_one(table.entries[link.index()].id());
        if let Ok(found) = table.by_id.find_entry(hash, |&other| other == link) {
            found.remove();
        }
    }

    /// Frees a link's index for the next new peer. No fabric may have state for the link.
    pub fn free(&self, link: Link) {
        self.unbind(link);
        let table = &mut *self.0.borrow_mut();
        let occupant = table.occupant(link);
        let next = match (occupant.is_removed, link.generation()) {
            _ if std::mem::replace(&mut occupant.is_freed, true) => None,
            (false, _) => Some(link),
            // The fast paths take a number of generation 0 for an index, with no further check.
            (true, 0 | LAST_GENERATION) => None,
            (true, _) => Some(Link(link.0 + (1 << Link::INDEX_BITS))),
        };
        table.entries[link.index()].host = NO_ADDRESS;
        table.free.extend(next);
    }

    /// Keeps the address of a link's peer. Of a local peer's, only the NUMA node is needed.
    pub fn set_address(&self, link: Link, address: &Address) {
        let table = &mut *self.0.borrow_mut();
        let entry = &mut table.entries[link.index()];
        (entry.port, entry.node) = (address.port, address.node);
        if entry.host != LOCAL {
            let common = address.of_device([0; _], 0, 0);
            entry.key = address.secret;
            entry.host = *table.host_indices.entry(common).or_insert_with(|| {
                table.hosts.push(common);
                table.hosts.len() as u32 - 1
            });
        }
    }

    /// The address of a remote peer, if it was given.
    pub fn address(&self, link: Link) -> Option<Address> {
        let (table, entry) = (self.0.borrow(), self.entry(link));
        let common = table.hosts.get(entry.host as usize)?;
        Some(common.of_device(entry.key, entry.port, entry.node))
    }

    fn entry(&self, link: Link) -> Entry {
        self.0.borrow().entries[link.index()]
    }

    /// The id of a link's peer.
    pub fn id(&self, link: Link) -> DeviceId {
        self.entry(link).id()
    }

    /// The NUMA node of a link's peer, encoded as in [`Address::node`].
    pub fn node(&self, link: Link) -> u16 {
        self.entry(link).node
    }

    /// Whether shared memory carries a link. It carries none that has been freed.
    pub fn is_local(&self, link: Link) -> bool {
        let latest = self.0.borrow().occupants.get(link.index()).copied();
        self.entry(link).host == LOCAL && latest.is_none_or(|it| it.generation == link.generation())
    }
}

#[test]
fn addresses_come_back_whole_and_each_host_is_stored_once() {
    let (peers, own) = (Peers::default(), Address::generate().unwrap());
    let address = |nth: u16| {
        let mut address = own.of_device(u128::from(nth).to_ne_bytes(), nth, nth % 4);
        address.set_ips([[10, 0, 0, (nth / 100) as u8].into()]);
        address
    };
    for nth in 0..1000 {
        assert_eq!(peers.add(address(nth).id, false), (Link(nth.into()), true));
        peers.set_address(Link(nth.into()), &address(nth));
    }
    for nth in 0..1000 {
        assert_eq!(peers.add(address(nth).id, true), (Link(nth.into()), false));
        assert_eq!(peers.address(Link(nth.into())), Some(address(nth)));
    }
    assert_eq!(peers.0.borrow().hosts.len(), 10);
}

#[test]
fn no_number_of_a_removed_peer_is_given_again_and_the_table_hardly_grows() {
    let (peers, mut given) = (Peers::default(), std::collections::HashSet::new());
    let staying = peers.add([0, 0], true).0;
    for nth in 1..=100_000 {
        let link = peers.add([nth, 0], true).0;
        assert!(given.insert(link) && peers.is_current(link));
        peers.mark_removed(link);
        peers.free(link);
    }
    peers.add([0, 1], true);
    let is_stale = |&it: &Link| !peers.is_current(it) && !peers.is_local(it);
    assert!(given.iter().all(is_stale));
    assert!(peers.is_current(staying) && !peers.is_current(Link(u32::MAX)));
    assert!(peers.count() < 400);
}
