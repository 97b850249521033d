//! The sender's pool, where payloads too long for a ring wait for their receiver.
//!
//! The pool is the rest of the device segment, in blocks. Each peer has a lease on some, which it
//! fills in turn. A block is free once the peer has consumed as many pooled frames as had been sent
//! when the block was left.

use std::collections::VecDeque;
use std::io;

use super::distance::Distance;
use super::lane::Lane;
use super::layout::POOL;
use super::segment::{Memfd, Segment};
use crate::copy;
use crate::cpu::{self, LINE};

/// The size of a block, and so the longest payload of a frame.
pub(super) const BLOCK: usize = 32 << 10;
/// The most blocks on one lease. A lease goes round all of them before it reuses one: by then the
/// receiver's cache has let the lines go, which makes them cheaper to write.
const LEASE_BLOCKS: usize = 32;
/// Shorter payloads always use cached stores, into lines that were fetched ahead.
const STREAM_FROM: usize = 4 << 10;

/// The device segment, and the blocks in it that are not leased.
pub(super) struct Pool {
    pub file: Memfd,
    pub segment: Segment,
    /// Blocks from this offset on have never been used, and take no memory.
    untouched: usize,
    returned: Vec<usize>,
}

impl Pool {
    pub fn new(size: usize) -> io::Result<Pool> {
        let len = POOL + size / BLOCK * BLOCK;
        let file = Memfd::new("ringway-device", len)?;
        file.reserve(0, POOL)?;
        let segment = Segment::map(&file, len)?;
        Ok(Pool {
            file,
            segment,
            untouched: POOL,
            returned: Vec::new(),
        })
    }

    fn take(&mut self) -> Option<usize> {
        self.returned.pop().or_else(|| {
            let block = self.untouched;
            if block == self.segment.size() {
                return None;
            }
            self.file.reserve(block, BLOCK).ok()?;
            self.segment.populate(block, BLOCK);
            self.untouched += BLOCK;
            Some(block)
        })
    }
}

struct Block {
    offset: usize,
    free_after: u64,
}

/// One peer's share of the pool.
#[derive(Default)]
pub(super) struct Lease {
    /// The unused part of the newest block.
    cursor: usize,
    end: usize,
    /// Counts of pooled frames. The second is as the peer last reported it.
    sent: u64,
    consumed: u64,
    blocks: VecDeque<Block>,
    distance: Distance,
}

impl Lease {
    #[inline]
    pub fn fits(&self, len: usize) -> bool {
        len <= self.end - self.cursor
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.blocks.len() >= LEASE_BLOCKS
    }

    /// Moves on to an empty block, if there is one.
    pub fn next_block(&mut self, pool: &mut Pool, lane: &Lane) -> bool {
        if self.consumed != self.sent && self.distance.wants_sample() {
            self.consumed = self.distance.sample(self.consumed, || lane.pool_credit());
        }
        let new = if self.is_full() { None } else { pool.take() };
        let Some(offset) = new.or_else(|| self.take_oldest(lane)) else {
            return false;
        };
        (self.cursor, self.end) = (offset, offset + BLOCK);
        self.blocks.push_back(Block {
            offset,
            free_after: self.sent,
        });
        self.distance.count_block();
        true
    }

    fn take_oldest(&mut self, lane: &Lane) -> Option<usize> {
        let free_after = self.blocks.front()?.free_after;
        if self.consumed < free_after {
            self.consumed = lane.pool_credit();
            if self.consumed < free_after {
                return None;
            }
        }
        if self.blocks.len() == 1 {
            self.cursor = self.end;
        }
        self.blocks.pop_front().map(|block| block.offset)
    }

    /// Returns one block that the peer has finished with, for another peer's use.
    pub fn give_back(&mut self, pool: &mut Pool, lane: &Lane) -> bool {
        self.take_oldest(lane)
            .map(|offset| pool.returned.push(offset))
            .is_some()
    }

    /// Returns every block. The peer will read no more.
    pub fn end(&mut self, pool: &mut Pool) {
        pool.returned
            .extend(self.blocks.drain(..).map(|block| block.offset));
        self.cursor = self.end;
    }

    /// Copies a payload in, and returns its offset in the device segment. One pooled frame follows.
    ///
    /// # Safety
    /// `payload` is readable for `len` bytes, which fit.
    #[inline]
    pub unsafe fn stage(&mut self, pool: &Pool, payload: *const u8, len: usize) -> usize {
        let offset = self.cursor;
        self.cursor += len.next_multiple_of(LINE);
        self.sent += 1;
        if let Some(block) = self.blocks.back_mut() {
            block.free_after = self.sent;
        }
        // SAFETY: the caller's, and the block is this lease's until the frame is consumed.
        unsafe {
            let to = pool.segment.base().add(offset);
            if len >= STREAM_FROM && self.distance.is_far() {
                copy::streaming(payload, to, len);
            } else {
                copy::cached(payload, to, len);
            }
        }
        offset
    }

    /// Takes back the lines for another payload like the last, while the peer reads that one.
    #[inline]
    pub fn prepare(&self, pool: &Pool, len: usize) {
        if len < STREAM_FROM {
            for offset in (self.cursor..self.end.min(self.cursor + len)).step_by(LINE) {
                cpu::prefetch_for_write(pool.segment.base().wrapping_add(offset));
            }
        }
    }
}
