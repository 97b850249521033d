//! The contents of address vectors. In a map, as in a table, an `fi_addr_t` is an index.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use ringway::{Address, Device, Peer};

use crate::log;
use crate::names::{Lookup, Name};
use crate::object::Outcome;
use crate::sys::*;

#[derive(Clone)]
enum Entry {
    Address(Address),
    /// A name that has not been found yet.
    Sought(Lookup),
    Found(SocketAddr, Address),
}

#[derive(Default)]
pub struct AddressTable {
    addresses: RefCell<Vec<Option<Entry>>>,
    /// The indices that were removed. The lowest is the next to be used.
    vacant: RefCell<BTreeSet<usize>>,
    insertions: Cell<u64>,
}

impl AddressTable {
    fn entry(&self, index: fi_addr_t) -> Outcome<Entry> {
        let addresses = self.addresses.borrow();
        (addresses.get(index as usize).cloned().flatten()).ok_or(FI_EINVAL)
    }

    /// What was inserted.
    pub fn get(&self, index: fi_addr_t) -> Outcome<Name> {
        Ok(match self.entry(index)? {
            Entry::Address(address) => Name::Address(address),
            Entry::Sought(Lookup { at, .. }) | Entry::Found(at, _) => Name::Service(at),
        })
    }

    /// Looks a name up at its first use. The error is `FI_EAGAIN` while its server may yet start.
    fn address(&self, index: fi_addr_t) -> Outcome<Address> {
        match self.entry(index)? {
            Entry::Address(address) | Entry::Found(_, address) => Ok(address),
            Entry::Sought(mut lookup) => {
                let found = lookup.advance();
                let entry =
                    (found.clone()).map_or(Entry::Sought(lookup), |it| Entry::Found(lookup.at, it));
                self.addresses.borrow_mut()[index as usize] = Some(entry);
                found
            }
        }
    }

    pub fn insert(&self, name: Name) -> fi_addr_t {
        let mut addresses = self.addresses.borrow_mut();
        let index = self.vacant.borrow_mut().pop_first().unwrap_or_else(|| {
            addresses.push(None);
            addresses.len() - 1
        });
        addresses[index] = Some(match name {
            Name::Address(address) => Entry::Address(address),
            Name::Service(at) => Entry::Sought(Lookup::new(at)),
        });
        self.insertions.set(self.insertions.get() + 1);
        index as fi_addr_t
    }

    pub fn remove(&self, index: fi_addr_t) -> Outcome {
        self.get(index)?;
        self.addresses.borrow_mut()[index as usize] = None;
        self.vacant.borrow_mut().insert(index as usize);
        Ok(())
    }
}

/// What one endpoint knows of its address table. A peer is added to the device when it is first named.
#[derive(Default)]
pub struct Peers {
    pub table: OnceCell<Arc<AddressTable>>,
    by_index: RefCell<Vec<Option<Peer>>>,
    /// The reverse of `by_index`, by [`Peer::index`].
    indices: RefCell<Vec<fi_addr_t>>,
    /// The table's count of insertions when all its addresses were last added.
    complete_at: Cell<u64>,
}

impl Peers {
    #[inline(always)]
    pub fn known(&self, index: fi_addr_t) -> Option<Peer> {
        *self.by_index.borrow().get(index as usize)?
    }

    #[inline(always)]
    pub fn peer(&self, device: &Device, index: fi_addr_t) -> Outcome<Peer> {
        (self.known(index)).map_or_else(|| self.resolve(device, index), Ok)
    }

    #[cold]
    fn resolve(&self, device: &Device, index: fi_addr_t) -> Outcome<Peer> {
        let address = self.table.get().ok_or(FI_ENOAV)?.address(index)?;
        let peer = device.add_peer(&address).map_err(log::failure)?;
        *entry(&mut self.by_index.borrow_mut(), index as usize, None) = Some(peer);
        let mut indices = self.indices.borrow_mut();
        *entry(&mut indices, peer.index(), FI_ADDR_NOTAVAIL) = index;
        Ok(peer)
    }

    /// The index of a message's sender in the table, or `FI_ADDR_NOTAVAIL`.
    #[inline]
    pub fn index_of(&self, device: &Device, peer: Peer) -> fi_addr_t {
        let known = || self.indices.borrow().get(peer.index()).copied();
        if known().is_none_or(|index| index == FI_ADDR_NOTAVAIL) {
            self.resolve_all(device);
        }
        known().unwrap_or(FI_ADDR_NOTAVAIL)
    }

    #[cold]
    fn resolve_all(&self, device: &Device) {
        let Some(table) = self.table.get() else {
            return;
        };
        let insertions = table.insertions.get();
        if self.complete_at.replace(insertions) != insertions {
            let count = table.addresses.borrow().len() as fi_addr_t;
            for index in 0..count {
                // A vacant index names no sender, and nor does an unreachable address.
                let has_failed =
                    matches!(table.entry(index), Ok(Entry::Sought(it)) if it.has_failed);
                if !has_failed && self.peer(device, index) == Err(FI_EAGAIN) {
                    self.complete_at.set(0);
                }
            }
        }
    }

    pub fn forget(&self, index: fi_addr_t) {
        let mut by_index = self.by_index.borrow_mut();
        if let Some(peer) = by_index.get_mut(index as usize).and_then(Option::take) {
            self.indices.borrow_mut()[peer.index()] = FI_ADDR_NOTAVAIL;
            self.complete_at.set(0);
        }
    }
}

fn entry<T: Clone>(table: &mut Vec<T>, index: usize, filler: T) -> &mut T {
    table.resize(table.len().max(index + 1), filler);
    &mut table[index]
}
