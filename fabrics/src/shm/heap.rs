//! Memory that peers can map, so that a message to or from it is copied once, with no system call.
//!
//! It comes from a few arenas, each at least as large as all before it. A peer maps an arena once
//! and keeps it, so there is no stale mapping to guard against.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::segment::{Memfd, Segment};
use crate::verbs::Lasting;

const FIRST_ARENA: usize = 64 << 20;
/// A multiple of every page size, so that freeing returns whole pages.
const GRAIN: usize = 64 << 10;

struct Arena {
    file: Memfd,
    segment: Segment,
    /// Offset and length of each free range. No two touch.
    free: BTreeMap<usize, usize>,
}

impl Arena {
    fn take(&mut self, len: usize) -> Option<usize> {
        let (&offset, &free) = self.free.iter().find(|&(_, &free)| free >= len)?;
        self.free.remove(&offset);
        if free > len {
            self.free.insert(offset + len, free - len);
        }
        Some(offset)
    }

    fn give(&mut self, mut offset: usize, mut len: usize) {
        len += self.free.remove(&(offset + len)).unwrap_or(0);
        if let Some((&before, &its_len)) = self.free.range(..offset).next_back()
            && before + its_len == offset
        {
            (offset, len) = (before, its_len + len);
        }
        self.free.insert(offset, len);
    }
}

/// A device's arenas. Allocations keep it alive.
#[derive(Clone, Default)]
pub(super) struct Heap(Arc<Mutex<Vec<Arena>>>);

impl Heap {
    fn arenas(&self) -> MutexGuard<'_, Vec<Arena>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(&self, len: usize) -> io::Result<Allocation> {
        // The kernel would grant any size, and kill something once it was used.
        let system = rustix::system::sysinfo();
        let exists = (system.totalram + system.totalswap) as usize * system.mem_unit as usize;
        if len > exists {
            return Err(rustix::io::Errno::NOMEM.into());
        }
        let len = len.max(1).next_multiple_of(GRAIN);
        let mut arenas = self.arenas();
        let mut nth = 0;
        loop {
            if nth == arenas.len() {
                let so_far: usize = arenas.iter().map(|arena| arena.segment.size()).sum();
                let size = len.max(so_far).max(FIRST_ARENA);
                let file = Memfd::new("ringway-heap", size)?;
                let segment = Segment::map(&file, size)?;
                arenas.push(Arena {
                    file,
                    segment,
                    free: [(0, size)].into(),
                });
            }
            if let Some(offset) = arenas[nth].take(len) {
                let start = arenas[nth].segment.base().wrapping_add(offset);
                return Ok(Allocation {
                    heap: self.clone(),
                    arena: nth,
                    offset,
                    len,
                    start,
                    lasting: Some(Lasting::new(start.addr()..start.addr() + len)),
                });
            }
            nth += 1;
        }
    }

    /// If an arena holds the whole range, calls `found` with its number, file and base address.
    pub fn find<T>(
        &self,
        start: usize,
        len: usize,
        found: impl FnOnce(usize, BorrowedFd<'_>, usize) -> T,
    ) -> Option<T> {
        let arenas = self.arenas();
        let (nth, arena) = arenas.iter().enumerate().find(|(_, arena)| {
            arena
                .segment
                .range(start.wrapping_sub(arena.segment.base().addr()), len)
                .is_some()
        })?;
        Some(found(nth, arena.file.as_fd(), arena.segment.base().addr()))
    }
}

/// Zeroed memory that peers can map. It is freed when dropped, and may outlive its device.
pub struct Allocation {
    heap: Heap,
    arena: usize,
    offset: usize,
    len: usize,
    start: *mut u8,
    lasting: Option<Lasting>,
}

// SAFETY: the pointer is to memory that this value owns, and the heap is behind a lock.
unsafe impl Send for Allocation {}
// SAFETY: a shared reference only gives out the pointer.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// The first byte, which starts a page.
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // An adapter must hear of it before the range can be allocated again.
        self.lasting = None;
        let arena = &mut self.heap.arenas()[self.arena];
        // A range that could not be zeroed is not used again.
        if arena.file.release(self.offset, self.len).is_ok() {
            arena.give(self.offset, self.len);
        }
    }
}
