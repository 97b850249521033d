//! Single-copy transfers between two processes' buffers, and the work counters that split them.

use std::ptr;

use super::Shm;
use super::arenas::Usage;
use super::layout::{COUNTER_SLOTS, COUNTERS};
use super::order::Step;
use super::shm_ptr::ShmPtr;
use super::socket::Delivery;
use ringway_cpu::LINE;
use ringway_fabric_base::{
    Buf, BufMut, DirectCopy, GRANULE, Link, MemoryDescriptor, TransferMethod, WorkCounter, copy,
    memcheck,
};

/// A counter's word holds a generation, which tells its uses apart, above a count of granules. A
/// [`WorkCounter`] is the generation above the word's index.
const COUNT_BITS: u32 = 40;
const COUNT: u64 = (1 << COUNT_BITS) - 1;
const GENERATIONS: u32 = (1 << (64 - COUNT_BITS)) - 1;

/// A shorter copy through a mapping takes the plain loop.
const TIMED_FROM: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Read,
    Write,
}

impl Shm {
    /// Whether a link leads to this very device.
    pub fn is_own(&self, link: Link) -> bool {
        self.links[link].id == self.address.id
    }

    /// The address in this process of a peer's buffer, if it is mapped.
    fn mapped(&self, link: Link, buffer: MemoryDescriptor, len: usize) -> Option<*mut u8> {
        if self.is_own(link) {
            return Some(ptr::with_exposed_provenance_mut(buffer.address as usize));
        }
        Some(self.links[link].arenas()?.find(buffer, len)?.0)
    }

    /// # Safety
    /// The peer keeps its range valid until the call returns, and `local` is valid for `len` bytes.
    unsafe fn copy_directly(
        &mut self,
        link: Link,
        direction: Direction,
        buffer: MemoryDescriptor,
        local: *mut u8,
        len: usize,
    ) -> bool {
        if let Some(theirs) = self.mapped(link, buffer, len) {
            let (from, to) = match direction {
                Direction::Read => (theirs, local),
                Direction::Write => (local, theirs),
            };
            let copiers = &mut self.links[link].copiers.mapped;
            // SAFETY: the caller guarantees `local`, and `mapped` checked the peer's range.
            unsafe {
                match len {
                    ..TIMED_FROM => copy::cached(from, to, len),
                    _ => _ = copiers[direction as usize].copy(from, to, len),
                }
            }
            return true;
        }
        // The pid of a peer that exited long ago may have been reused.
        let alive = self.check_liveness(link);
        let state = &mut self.links[link];
        let (Some(inbound), true) = (&state.inbound, alive && state.kernel_copy_works) else {
            return false;
        };
        let range = |start: *mut u8| libc::iovec {
            iov_base: start.cast(),
            iov_len: len,
        };
        let theirs = ptr::without_provenance_mut(buffer.address as usize);
        let call = match direction {
            Direction::Read => libc::process_vm_readv,
            Direction::Write => libc::process_vm_writev,
        };
        // SAFETY: the caller guarantees the local range. The kernel checks the peer's.
        let call = || unsafe { call(inbound.pid, &range(local), 1, &range(theirs), 1, 0) };
        let copied = match direction {
            Direction::Read => call(),
            Direction::Write => memcheck::sending(call),
        };
        // EFAULT concerns only this buffer, which may be GPU memory. Any other error will recur.
        let error = std::io::Error::last_os_error();
        if copied < 0 && error.raw_os_error() != Some(libc::EFAULT) {
            log::info!(
                "peer {}: kernel copies fail ({error}), so long messages go by frames",
                link.0
            );
            state.kernel_copy_works = false;
        }
        copied == len as isize
    }

    fn counter_word(&self, link: Link, counter: WorkCounter, own: bool) -> Option<ShmPtr> {
        let state = &self.links[link];
        let segment = if own {
            state.outbound.as_ref()?
        } else {
            state.inbound.as_ref()?.ring.as_ref()?
        };
        // SAFETY: the link's state owns the segment, which has `PAIR_SIZE` bytes.
        Some(unsafe { segment.shm_ptr() }.at(COUNTERS + counter.0 as usize % COUNTER_SLOTS * LINE))
    }
}

impl DirectCopy for Shm {
    fn describe(&mut self, link: Link, start: *const u8, len: usize) -> MemoryDescriptor {
        let buffer = super::locate(start, len);
        if buffer.key != 0 && self.send_arena(link, buffer, Usage::Repeated) == Delivery::Queued {
            return buffer;
        }
        MemoryDescriptor {
            address: start.expose_provenance() as u64,
            key: 0,
        }
    }

    fn method(&mut self, link: Link, buffer: MemoryDescriptor, len: usize) -> TransferMethod {
        if buffer.key != 0 && self.mapped(link, buffer, len).is_none() {
            // The arena was sent before the frame that names it.
            self.read_socket();
        }
        if self.mapped(link, buffer, len).is_some() {
            TransferMethod::Mapped
        } else if self.links[link].kernel_copy_works {
            TransferMethod::Kernel
        } else {
            TransferMethod::Frames
        }
    }

    unsafe fn read(&mut self, link: Link, from: MemoryDescriptor, into: BufMut) -> bool {
        // SAFETY: the caller guarantees the peer's range, and a `BufMut` is writable.
        unsafe { self.copy_directly(link, Direction::Read, from, into.start(), into.len()) }
    }

    unsafe fn write(&mut self, link: Link, into: MemoryDescriptor, from: Buf) -> bool {
        let (start, len) = (from.start().cast_mut(), from.len());
        // SAFETY: the caller guarantees the peer's range. A `Buf` is readable, and is only read.
        unsafe { self.copy_directly(link, Direction::Write, into, start, len) }
    }

    fn open_counter(&mut self, link: Link, bytes: usize) -> Option<WorkCounter> {
        let state = &mut self.links[link];
        let number = state.open_counters.trailing_ones();
        let units = bytes.div_ceil(GRANULE) as u64;
        if number as usize == COUNTER_SLOTS || units > COUNT || !state.has_ring_out() {
            return None;
        }
        state.open_counters |= 1 << number;
        state.counter_generation = state.counter_generation % GENERATIONS + 1;
        let generation = state.counter_generation;
        let counter = WorkCounter(generation * COUNTER_SLOTS as u32 + number);
        // The frame that names the counter publishes this store.
        let word = u64::from(generation) << COUNT_BITS | units;
        self.counter_word(link, counter, true)?
            .store_u64(word, Step::Flag);
        Some(counter)
    }

    fn claim(&mut self, link: Link, counter: WorkCounter, own: bool, most: usize) -> Option<usize> {
        let generation = u64::from(counter.0) / COUNTER_SLOTS as u64;
        let share = |word: u64| (word & COUNT).min(most.div_ceil(GRANULE) as u64);
        let before = self.counter_word(link, counter, own)?.update(|word| {
            (word >> COUNT_BITS == generation && word & COUNT != 0).then(|| word - share(word))
        })?;
        Some(share(before) as usize * GRANULE)
    }

    fn close_counter(&mut self, link: Link, counter: WorkCounter) {
        self.links[link].open_counters &= !(1 << (counter.0 as usize % COUNTER_SLOTS));
    }
}
