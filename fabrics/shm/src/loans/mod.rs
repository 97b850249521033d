//! Loans: buffers that a sender fills, and that its peer then reads in place.
//!
//! Each link has *loan segments* of its own, so no peer can see what another was sent. A segment has
//! buffers of one size, a power of two. Its sender makes it at first need, and its pages take memory
//! only once they are touched.
//!
//! ```text
//! offset   size      what                                                written by
//!      0      8      1 until the segment is retired                      sender
//!    256      8 each for each buffer, the stamp that was last returned   receiver
//!   page   size each the buffers, which the receiver maps read-only      sender
//! ```
//!
//! A frame names a buffer and gives it a *stamp*. The receiver returns the buffer by storing that
//! stamp, which takes no device and no system call. A frame in the other direction may repeat the
//! stamp, and then the sender need not take the word's cache line from the receiver.

mod borrower;
mod lease;
mod lender;
mod mapping;
pub(crate) mod marks;
#[cfg(all(test, not(loom)))]
mod tests;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;

use super::Shm;
use super::oob::Oob;
use super::segment::Segment;
use super::socket::Delivery;
pub use borrower::Borrower;
pub use lease::Lease;
pub use lender::{LEAST_CHARGE, Lender};
pub(crate) use mapping::Registry;
use ringway_fabric_base::{Granted, Lending, Link};

/// A buffer's number has its segment's number above its index in the segment.
pub const NUMBER_BITS: u32 = 24;
const INDEX_BITS: u32 = 14;
const MOST_SEGMENTS: usize = 1 << (NUMBER_BITS - INDEX_BITS);
/// Every stamp has these bits. So none is 0, and a frame with one is like no other.
pub const STAMP_BITS: u32 = 3 << 30;
/// The longest buffer.
pub const LONGEST: usize = (1 << (u64::BITS - NUMBER_BITS)) - 1;

#[inline(always)]
fn segment_of(number: u32) -> usize {
    (number >> INDEX_BITS) as usize
}

#[inline(always)]
fn index_of(number: u32) -> usize {
    number as usize % (1 << INDEX_BITS)
}

/// Maps a loan segment that a peer has granted under `key`.
pub fn map_granted(key: u64, file: io::Result<impl AsFd>) -> Granted {
    let memory = file.and_then(|it| Segment::map(it, 0)).map(Into::into);
    Granted { key, memory }
}

impl Shm {
    /// Maps the segment at once, since hundreds of peers' descriptors would exceed `ulimit -n`.
    pub(super) fn on_loan_segment(&mut self, link: Link, key: u64, file: Option<OwnedFd>) {
        let state = &mut self.links[link];
        if state.shared().loans.len() > MOST_SEGMENTS {
            self.protocol_error(link);
        } else if !state.is_dead() {
            let granted = map_granted(key, file.ok_or(Errno::MFILE.into()));
            state.shared().loans.push_back(granted);
        }
    }
}

impl Lending for Shm {
    fn grant_segment(&mut self, link: Link, key: u64, file: BorrowedFd<'_>) -> bool {
        self.send_oob(link, Oob::Loans { key }, &[file]) == Delivery::Queued
    }

    fn next_segment(&mut self, link: Link) -> Option<Granted> {
        self.read_socket();
        self.links[link].shared().loans.pop_front()
    }

    fn sleep_briefly(&mut self) {
        self.is_space_awaited = true;
    }
}
