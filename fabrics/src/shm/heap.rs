//! Memory that peers can map, so that a message to or from it is copied once, with no system call.
//!
//! It comes from a few arenas, each at least as large as all of its kind before it. A peer maps an
//! arena once and keeps it, so there is no stale mapping to guard against.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::segment::{Memfd, Segment};
use crate::cpu::LINE;
use crate::shortage::{check_memory, is_memory_strict};
use crate::verbs::Lasting;

/// What an arena is cut into.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    grain: usize,
    first_size: usize,
}

/// Its grain is a multiple of every page size, so that freeing returns whole pages.
const COARSE: Kind = Kind {
    grain: 64 << 10,
    first_size: 64 << 20,
};
/// For lengths that would waste most of that grain. Its pages are kept.
const FINE: Kind = Kind {
    grain: LINE,
    first_size: 256 << 10,
};

struct Arena {
    kind: Kind,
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
        let kind = if len < COARSE.grain / 2 { FINE } else { COARSE };
        check_memory(len)?;
        let len = len.max(1).next_multiple_of(kind.grain);
        let mut arenas = self.arenas();
        let mut nth = 0;
        loop {
            if nth == arenas.len() {
                let alike = arenas.iter().filter(|arena| arena.kind == kind);
                let so_far: usize = alike.map(|arena| arena.segment.size()).sum();
                let size = len.max(so_far).max(kind.first_size);
                let file = Memfd::new("ringway-heap", size)?;
                let segment = Segment::map(&file, size)?;
                arenas.push(Arena {
                    kind,
                    file,
                    segment,
                    free: [(0, size)].into(),
                });
            }
            if arenas[nth].kind == kind
                && let Some(offset) = arenas[nth].take(len)
            {
                // Otherwise the pages are left to lie near whoever touches them first.
                if is_memory_strict() {
                    let reserved = arenas[nth].file.reserve(offset, len);
                    reserved.inspect_err(|_| arenas[nth].give(offset, len))?;
                }
                let start = arenas[nth].segment.base().wrapping_add(offset);
                return Ok(Allocation {
                    heap: self.clone(),
                    arena: nth,
                    offset,
                    len,
                    start,
                    lasting: (kind == COARSE)
                        .then(|| Lasting::new(start.addr()..start.addr() + len)),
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
    /// The first byte, which starts a cache line.
    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // An adapter must hear of it before the range can be allocated again.
        self.lasting = None;
        let arena = &mut self.heap.arenas()[self.arena];
        if arena.kind == FINE {
            // SAFETY: the range is still this value's.
            unsafe { self.start.write_bytes(0, self.len) };
        } else if arena.file.release(self.offset, self.len).is_err() {
            // A range that could not be zeroed is not used again.
            return;
        }
        arena.give(self.offset, self.len);
    }
}
