//! Memory that peers can map, so that a message to or from it is copied once, with no system call.
//!
//! A process has one heap, made of arenas. Each is a `memfd`, so their number is kept low: the
//! first are just large enough for their blocks, and later ones grow geometrically. As in `malloc`,
//! freed pages are kept for reuse up to a limit, and an arena that is empty is unmapped.

mod arena;
mod fork;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::{io, mem, ptr};

use rustc_hash::{FxBuildHasher, FxHashMap};

pub(super) use arena::is_freed;
use arena::{Arena, Block, GRANULE};
pub(super) use fork::install_fork_handlers;
use ringway_cpu::LINE;
use ringway_fabric_base::FabricError;
use ringway_fabric_base::shortage::{check_memory, file_size_limit};
use ringway_sync::sanitizer::{self, Guard};

/// Blocks below this length have their own arenas, so that a long-lived one holds no large arena.
const SMALL: usize = 64 << 10;
/// The least size of an arena, which doubles with every few arenas of its class.
const FIRST_ARENA: usize = 256 << 10;
const ARENAS_PER_DOUBLING: usize = 3;
/// This many arenas of a class are capped by `ulimit -f`. Later ones are private, with no file.
const MOST_LIMITED: usize = 32;
/// The free memory that is always kept.
const LEAST_KEPT: usize = 1 << 20;
/// A longer block goes back to the system whenever it is freed.
const LONGEST_KEPT: usize = 32 << 20;

/// One freed raw block of each length up to this is set aside for the next allocation.
const LONGEST_CACHED: usize = 4 << 10;

/// What a child of `fork` has of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFork {
    /// Its own copy, as of `malloc`'s memory.
    Copy,
    /// The same memory.
    Share,
}

/// The blocks that may lie in one arena.
#[derive(Clone, Copy, PartialEq)]
struct Class {
    is_small: bool,
    on_fork: OnFork,
}

struct Entry {
    arena: u64,
    block: Block,
    is_cacheable: bool,
    holder: Holder,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    /// An [`Allocation`].
    Value,
    /// The caller of [`allocate_raw`].
    Raw,
    Cache,
}

struct Heap {
    /// In the order of their keys.
    arenas: Vec<Arena>,
    last_key: u64,
    /// Where the last large block, and the last small one, found space.
    hints: [usize; 2],
    /// By the address that was handed out, in cache lines.
    entries: FxHashMap<usize, Entry>,
    /// By length in cache lines, the address of a block that is set aside, or 0.
    cache: [usize; LONGEST_CACHED / LINE + 1],
    /// The sums of the blocks' lengths, and of the arenas' idle bytes.
    allocated: usize,
    idle: usize,
    /// Twice the longest block that has been freed and could be kept.
    kept: usize,
}

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    arenas: Vec::new(),
    last_key: 0,
    hints: [0; 2],
    entries: FxHashMap::with_hasher(FxBuildHasher),
    cache: [0; _],
    allocated: 0,
    idle: 0,
    kept: LEAST_KEPT,
});

fn heap() -> Guard<'static, Heap> {
    sanitizer::lock(&HEAP)
}

impl Heap {
    /// The index of an arena with space, and a block in it.
    #[inline]
    fn take(&mut self, class: Class, len: usize, zeroed: bool) -> io::Result<(usize, Block)> {
        let (count, hint) = (self.arenas.len(), self.hints[usize::from(class.is_small)]);
        for nth in (hint..count).chain(0..hint.min(count)) {
            if let Some(block) = self.take_from(nth, class, len, zeroed)? {
                return Ok((nth, block));
            }
        }
        self.grow(class, len)?;
        let nth = self.arenas.len() - 1;
        let block = self.take_from(nth, class, len, zeroed)?;
        Ok((nth, block.expect("a new arena has room")))
    }

    #[inline(always)]
    fn take_from(
        &mut self,
        nth: usize,
        class: Class,
        len: usize,
        zeroed: bool,
    ) -> io::Result<Option<Block>> {
        let arena = &mut self.arenas[nth];
        if arena.class != class || arena.is_inherited {
            return Ok(None);
        }
        let idle = arena.idle;
        Ok(arena.take(len, zeroed)?.inspect(|_| {
            self.idle -= idle - arena.idle;
            self.allocated += len;
            self.hints[usize::from(class.is_small)] = nth;
        }))
    }

    #[cold]
    fn grow(&mut self, class: Class, len: usize) -> io::Result<()> {
        check_memory(len)?;
        install_fork_handlers();
        let alike = self.arenas.iter().filter(|it| it.class == class).count();
        let usual = FIRST_ARENA << (alike / ARENAS_PER_DOUBLING).min(24);
        let allowed = match alike {
            ..MOST_LIMITED => (file_size_limit() / GRANULE).saturating_sub(1) * GRANULE,
            _ => usual,
        };
        self.last_key += 1;
        let (key, usual) = (self.last_key, usual.min(allowed.max(FIRST_ARENA)));
        let make = |size: usize| {
            let most_blocks = size.min(usual) / if class.is_small { 4 * LINE } else { SMALL };
            Arena::new(key, class, size, most_blocks.clamp(1, 1 << 24))
        };
        // Under `ulimit -v`, neither idle memory nor rounding up may cause a failure.
        let arena = make(len.max(usual)).or_else(|_| {
            self.purge();
            make(len)
        })?;
        self.arenas.push(arena);
        Ok(())
    }

    fn allocate(&mut self, request: Request) -> io::Result<*mut u8> {
        let slack = request.alignment.saturating_sub(LINE);
        // An empty allocation still needs an address of its own.
        let len = (request
            .len
            .max(1)
            .saturating_add(slack)
            .saturating_add(LINE - 1))
            / LINE
            * LINE;
        if (request.holder, slack) == (Holder::Raw, 0)
            && let Some(address @ 1..) = self.cache.get_mut(len / LINE).map(mem::take)
            && let Some(entry) = self.entries.get_mut(&(address / LINE))
        {
            entry.holder = Holder::Raw;
            return Ok(ptr::with_exposed_provenance_mut(address));
        }
        let class = Class {
            is_small: len < SMALL,
            on_fork: request.on_fork,
        };
        let (nth, block) = self.take(class, len, request.holder == Holder::Value)?;
        let arena = &self.arenas[nth];
        let start = (arena.start_of(&block)).map_addr(|it| it.next_multiple_of(request.alignment));
        let entry = Entry {
            arena: arena.key,
            block,
            // The start of an aligned block is not the start of its range. A cached block keeps its
            // arena mapped, so that must be a small one.
            is_cacheable: slack == 0 && arena.size() <= FIRST_ARENA,
            holder: request.holder,
        };
        self.entries.insert(start.expose_provenance() / LINE, entry);
        Ok(start)
    }

    /// Returns whether there was such a block.
    fn free(&mut self, address: usize, holder: Holder) -> bool {
        let is_held = |entry: &&mut Entry| entry.holder == holder && address.is_multiple_of(LINE);
        let Some(entry) = self.entries.get_mut(&(address / LINE)).filter(is_held) else {
            return false;
        };
        let slot = self.cache.get_mut(entry.block.len / LINE);
        match slot.filter(|it| **it == 0 && entry.is_cacheable && holder == Holder::Raw) {
            Some(slot) => (*slot, entry.holder) = (address, Holder::Cache),
            None => {
                let (len, emptied) = self.free_block(address);
                self.purge_if_due(len, emptied);
            }
        }
        true
    }

    /// Returns a block to its arena. The result is its length, and the arena's size if that is now
    /// empty.
    fn free_block(&mut self, address: usize) -> (usize, usize) {
        let entry = self.entries.remove(&(address / LINE));
        let Entry { arena, block, .. } = entry.expect("the block exists");
        let nth = self.arenas.partition_point(|it| it.key < arena);
        let arena = &mut self.arenas[nth];
        let idle = arena.idle;
        arena.free_block(block);
        self.idle += arena.idle - idle;
        self.allocated -= block.len;
        (block.len, if arena.blocks == 0 { arena.size() } else { 0 })
    }

    fn purge_if_due(&mut self, freed: usize, emptied: usize) {
        // Holes among many blocks will be used again, so the limit grows with the heap.
        let limit = self.kept.max(self.allocated);
        if freed > LONGEST_KEPT || self.idle.max(emptied) > limit {
            self.purge();
            if freed <= LONGEST_KEPT {
                self.kept = self.kept.max(2 * freed.next_multiple_of(GRANULE));
            }
        }
    }

    /// Gives all free memory back to the system.
    #[cold]
    fn purge(&mut self) {
        for address in mem::replace(&mut self.cache, [0; _]) {
            if address != 0 {
                self.free_block(address);
            }
        }
        // Valgrind takes a table for lost, since its only pointer is to its middle.
        if self.entries.is_empty() {
            self.entries.shrink_to_fit();
        }
        self.arenas.retain(|arena| arena.blocks != 0);
        self.arenas.iter_mut().for_each(Arena::purge);
        self.idle = self.arenas.iter().map(|arena| arena.idle).sum();
    }
}

struct Request {
    len: usize,
    alignment: usize,
    on_fork: OnFork,
    holder: Holder,
}

fn serve(request: Request) -> Result<*mut u8, FabricError> {
    (heap().allocate(request)).map_err(FabricError::system("allocate shared memory"))
}

/// Like `aligned_alloc`: the bytes are not zeroed, and last until [`free_raw`]. The alignment is a
/// power of two, and 64 is the least that is given.
pub fn allocate_raw(len: usize, alignment: usize) -> Result<*mut u8, FabricError> {
    serve(Request {
        len,
        alignment,
        on_fork: OnFork::Copy,
        holder: Holder::Raw,
    })
}

/// Frees what [`allocate_raw`] gave. Returns `false`, and does nothing, for any other address.
pub fn free_raw(address: usize) -> bool {
    heap().free(address, Holder::Raw)
}

/// Gives the heap's free memory back to the system.
pub(super) fn purge() {
    heap().purge();
}

/// An arena that peers can map.
pub(super) struct Mappable<'a> {
    pub key: u64,
    pub file: BorrowedFd<'a>,
    /// The arena's address and size in this process.
    pub base: usize,
    pub size: usize,
}

/// Calls `found` with the arena that holds the whole range, if one does and peers can map it.
pub(super) fn find<T>(start: usize, len: usize, found: impl FnOnce(Mappable) -> T) -> Option<T> {
    let heap = heap();
    let holder = heap.arenas.iter().find_map(|arena| {
        let (segment, file) = (&arena.segment, arena.file.as_ref()?);
        let base = segment.base().addr();
        // An empty range at a mapping's start would be the end of another. No block starts there.
        let offset = start.checked_sub(base).filter(|&it| it != 0)?;
        segment.range(offset, len).map(|_| Mappable {
            key: arena.key,
            file: file.as_fd(),
            base,
            size: segment.size(),
        })
    });
    holder.map(found)
}

/// Keeps the keys of the arenas that still exist.
pub(super) fn retain_existing(keys: &mut Vec<u64>) {
    let heap = heap();
    keys.retain(|key| heap.arenas.binary_search_by_key(key, |it| it.key).is_ok());
}

/// Zeroed memory that peers can map. It is freed when dropped, and may outlive every device.
pub struct Allocation(*mut u8);

// SAFETY: the pointer is to memory that this value owns, and the heap is behind a lock.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference only gives out the pointer.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Allocates `len` bytes. The alignment is a power of two, and 64 is the least that is given.
    pub fn new(len: usize, alignment: usize, on_fork: OnFork) -> Result<Allocation, FabricError> {
        let request = Request {
            len,
            alignment,
            on_fork,
            holder: Holder::Value,
        };
        serve(request).map(Allocation)
    }

    /// The first byte.
    pub fn start(&self) -> *mut u8 {
        self.0
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        heap().free(self.0.addr(), Holder::Value);
    }
}
