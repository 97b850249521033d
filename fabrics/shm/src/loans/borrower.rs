//! The receiver's end of one link's loans.

use std::io;
use std::sync::Arc;

use rustix::io::Errno;

use super::mapping::{Mapping, Shape};
use super::{Lease, MOST_SEGMENTS, STAMP_BITS, index_of, segment_of};
use ringway_fabric_base::{Granted, memcheck};

/// The segments that one peer has granted.
#[derive(Default)]
pub struct Borrower {
    /// By number.
    segments: Vec<Option<Arc<Mapping>>>,
    /// The number and the stamp of the last two buffers, newest first. A reply is often sent before
    /// its request is dropped, and then returns the request before.
    latest: [(u32, u32); 2],
}

impl Borrower {
    /// Adds a segment, in the place of any with the same number.
    pub fn accept(&mut self, Granted { key, memory }: Granted) -> io::Result<()> {
        let named = Shape::of_key(key).filter(|it| it.1 < MOST_SEGMENTS);
        let (shape, number) = named.ok_or(Errno::PROTO)?;
        let mapping = Mapping::accept(memory?.into(), shape)?;
        let count = self.segments.len().max(number + 1);
        self.segments.resize(count, None);
        self.segments[number] = Some(mapping);
        Ok(())
    }

    #[inline(always)]
    fn mapping_of(&self, number: u32) -> Option<&Arc<Mapping>> {
        let mapping = self.segments.get(segment_of(number))?.as_ref()?;
        (index_of(number) < mapping.shape().count).then_some(mapping)
    }

    /// The buffer that a frame names. `None` means that its segment has not been accepted, or that
    /// the frame is forged.
    #[inline(always)]
    pub fn borrow(&mut self, number: u32, stamp: u32, len: usize) -> Option<Lease> {
        let mapping = self.mapping_of(number)?;
        let is_held = mapping.marks(index_of(number)).held_len().is_some();
        if is_held || len > 1 << mapping.shape().class || stamp < STAMP_BITS || mapping.is_retired()
        {
            return None;
        }
        let lease = Lease::new(mapping.clone(), number, stamp, len);
        memcheck::written_elsewhere(lease.start(), len);
        self.latest = [(number, stamp), self.latest[0]];
        Some(lease)
    }

    /// The stamp of a recent buffer that has been returned, or 0, for a frame to the peer to repeat.
    #[inline(always)]
    pub fn returned(&self) -> u32 {
        let is_returned = |&(number, stamp): &(u32, u32)| {
            (self.mapping_of(number))
                .is_some_and(|it| it.marks(index_of(number)).is_returned(stamp))
        };
        (self.latest.into_iter().find(is_returned)).map_or(0, |it| it.1)
    }

    /// Unmaps the segments that the peer has retired.
    pub fn sweep(&mut self) {
        for segment in &mut self.segments {
            segment.take_if(|it| it.is_retired());
        }
    }
}
