//! Registrations: how a local peer learns where a window over the owner's own memory is, and how the
//! owner takes that memory back.
//!
//! The owner keeps an entry for each window and peer, in tables that its local peers map. A key names
//! only an entry, so no address comes from a key. A peer marks its entry busy for each access, and the
//! owner frees an entry only while it is not. So no access is under way, or begins, once it is free.

use std::os::fd::{AsFd, OwnedFd};
use std::process;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ringway_fabric_base::{FabricError, Link, MemoryDescriptor};

use super::Shm;
use super::arenas::Usage;
use super::oob::Oob;
use super::region::{Grant, make_region};
use super::segment::Segment;
use super::socket::{Contact, Delivery};

/// The entries in the first table. Each table has twice as many as the one before.
const FIRST_TABLE: u32 = 64;
const TABLES: u32 = 20;
const BUSY: u64 = 1;

/// Zeros are a free entry. The other fields are written before `state` is released, and read after
/// it is acquired, so their own accesses are relaxed.
#[repr(C, align(64))]
struct Entry {
    /// An even number that is never reused, plus [`BUSY`] during an access; or 0.
    state: AtomicU64,
    /// The window's number, or 0 once its owner waits to free the entry.
    window: AtomicU32,
    /// The id of the device that may use the entry.
    holder: [AtomicU64; 2],
    address: AtomicU64,
    arena: AtomicU64,
    len: AtomicU64,
}

/// The table that holds an entry, and the entry's place there.
fn place_of(index: u32) -> (u32, usize) {
    let position = u64::from(index) + u64::from(FIRST_TABLE);
    let table = (position / u64::from(FIRST_TABLE)).ilog2();
    let first = u64::from(FIRST_TABLE) << table;
    (table, (position - first) as usize)
}

fn entry_at(table: &Segment, place: usize) -> Option<&Entry> {
    let start = table.range(place * size_of::<Entry>(), size_of::<Entry>())?;
    // SAFETY: the range is in the mapping, which starts a page. Any bytes are an entry, of atomics.
    Some(unsafe { &*start.cast() })
}

/// The owner's tables.
#[derive(Default)]
pub(super) struct Registrations {
    tables: Vec<(Segment, Grant)>,
    /// By entry: its state while it is not busy, and its holder.
    entries: Vec<(u64, Contact)>,
    free: Vec<u32>,
    last_state: u64,
    /// The process that made the tables. A child of `fork` shares them, and must leave them alone.
    process: u32,
}

impl Registrations {
    /// The entry that the next registration takes.
    fn next_free(&mut self) -> Result<u32, FabricError> {
        let index = (self.free.last().copied()).unwrap_or(self.entries.len() as u32);
        let table = place_of(index).0;
        if table == TABLES {
            return Err(FabricError::Refused(format!(
                "local peers have {index} keys to registered memory, which is the most; withdraw some windows"
            )));
        } else if table as usize == self.tables.len() {
            let len = (size_of::<Entry>() * FIRST_TABLE as usize) << table;
            self.tables.push(make_region(len, true)?);
            self.process = process::id();
        }
        Ok(index)
    }

    fn entry(&self, index: u32) -> &Entry {
        let (table, place) = place_of(index);
        entry_at(&self.tables[table as usize].0, place).expect("the table was made for it")
    }
}

/// The tables that the two ends of a link have shown each other.
#[derive(Default)]
pub(super) struct LinkTables {
    /// A bit for each of this device's.
    granted: u32,
    mapped: Vec<(u32, Arc<Segment>)>,
}

impl LinkTables {
    fn find(&self, table: u32) -> Option<Arc<Segment>> {
        Some(self.mapped.iter().find(|it| it.0 == table)?.1.clone())
    }

    pub fn map(&mut self, table: u32, file: Option<OwnedFd>) {
        // Without the mapping, accesses go by frames.
        if table < TABLES
            && self.find(table).is_none()
            && let Some(Ok(segment)) = file.map(|it| Segment::map(it, 0))
        {
            self.mapped.push((table, Arc::new(segment)));
        }
    }
}

/// A peer's registered memory, which may be touched only during [`Registered::enter`].
pub struct Registered {
    table: Arc<Segment>,
    place: usize,
    state: u64,
    /// Where the memory is in its owner.
    pub buffer: MemoryDescriptor,
}

impl Registered {
    /// Runs `access` while the owner keeps the memory, or gives `None` if it has taken that back.
    /// `access` must not wait for the owner, which may be waiting for it.
    #[inline]
    pub fn enter<T>(&self, access: impl FnOnce() -> T) -> Option<T> {
        let (entry, state) = (entry_at(&self.table, self.place)?, self.state);
        // Relaxed: this only keeps a stream of accesses from starving the owner.
        (entry.window.load(Relaxed) != 0).then_some(())?;
        // Acquire, and Release below: the access stays between the two, where the owner cannot free it.
        (entry.state)
            .compare_exchange(state, state | BUSY, Acquire, Relaxed)
            .ok()?;
        let result = access();
        entry.state.store(state, Release);
        Some(result)
    }
}

impl Shm {
    /// Lets a peer reach `len` bytes as a window whose number is not 0, until [`Shm::revoke`]. Returns
    /// the entry's index, or `None` if the call has to be tried again or the peer is lost.
    pub fn register(
        &mut self,
        link: Link,
        window: u32,
        (buffer, len): (MemoryDescriptor, usize),
    ) -> Result<Option<u32>, FabricError> {
        let index = self.registrations.next_free()?;
        // The hello tells the peer this process's id, which its kernel copies need.
        let Some(contact) = self.connect(link).then(|| self.contact(link)).flatten() else {
            return Ok(None);
        };
        let table = place_of(index).0;
        if self.links[link].shared().tables.granted & 1 << table == 0 {
            let file = self.registrations.tables[table as usize].1.0.as_fd();
            match (self.socket).send(contact, Oob::Registrations { table }, &[file]) {
                Delivery::Queued | Delivery::Gone | Delivery::Foreign => {}
                Delivery::TryLater => return Ok(None),
                Delivery::Failed(errno) => {
                    return Err(FabricError::system("send a table of registrations")(errno));
                }
            }
            self.links[link].shared().tables.granted |= 1 << table;
        }
        if buffer.key != 0 && !self.grant_arena(link, buffer, Usage::Repeated) {
            return Ok(None);
        }

        let all = &mut self.registrations;
        all.last_state += 2;
        match all.free.pop() {
            Some(_) => all.entries[index as usize] = (all.last_state, contact),
            None => all.entries.push((all.last_state, contact)),
        }
        let entry = all.entry(index);
        entry.window.store(window, Relaxed);
        (entry.holder.iter().zip(contact.id)).for_each(|(word, id)| word.store(id, Relaxed));
        entry.address.store(buffer.address, Relaxed);
        entry.arena.store(buffer.key, Relaxed);
        entry.len.store(len as u64, Relaxed);
        // Release: this publishes the other fields.
        entry.state.store(all.last_state, Release);
        Ok(Some(index))
    }

    /// Frees an entry. Returns `false` if its holder is in an access, and the call has to be tried again.
    pub fn revoke(&mut self, index: u32) -> bool {
        let all = &mut self.registrations;
        if all.process != process::id() {
            return true;
        }
        let (entry, (state, holder)) = (all.entry(index), all.entries[index as usize]);
        entry.window.store(0, Relaxed);
        // Acquire: the holder's last access comes before the owner's next use of the memory.
        let is_busy = (entry.state.compare_exchange(state, 0, Acquire, Relaxed)).is_err();
        if is_busy && self.socket.is_bound(holder) {
            return false;
        }
        all.free.push(index);
        true
    }

    /// A peer's entry, if it is this device's to use, and is for that window and length.
    pub fn find_registered(
        &mut self,
        link: Link,
        index: u32,
        (window, len): (u32, usize),
    ) -> Option<Registered> {
        let (number, place) = place_of(index);
        let find = |shm: &mut Shm| shm.links[link].shared().tables.find(number);
        let table = find(self).or_else(|| {
            // The peer sent the table before it made the key.
            self.read_socket();
            find(self)
        })?;
        let entry = entry_at(&table, place)?;
        // Acquire: this pairs with the store that published the entry. If the entry is freed and reused
        // meanwhile, its fields may be of either use, but `state` will never be entered again.
        let state = entry.state.load(Acquire);
        let is_match = state != 0
            && state & BUSY == 0
            && (entry.window.load(Relaxed), entry.len.load(Relaxed)) == (window, len as u64)
            && entry.holder.each_ref().map(|it| it.load(Relaxed)) == self.address.id;
        let buffer = MemoryDescriptor {
            address: entry.address.load(Relaxed),
            key: entry.arena.load(Relaxed),
        };
        is_match.then_some(Registered {
            table,
            place,
            state,
            buffer,
        })
    }
}

#[cfg(all(test, not(loom)))]
#[test]
fn entries_fill_each_table_in_turn() {
    let places = [0, 63, 64, 191, 192, u32::MAX].map(place_of);
    assert_eq!(
        places,
        [(0, 0), (0, 63), (1, 0), (1, 127), (2, 0), (26, 63)]
    );
}
