//! The sender's end of one link's loans: which buffers are out, and how many bytes they count for.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::io::Errno;

use super::mapping::{Mapping, Shape};
use super::{INDEX_BITS, LONGEST, Lease, MOST_SEGMENTS, STAMP_BITS, index_of, segment_of};
use crate::segment::Memfd;
use ringway_fabric_base::FabricError;

/// What a shorter buffer counts for, which bounds how many are out.
pub const LEAST_CHARGE: usize = 4 << 10;
/// Two cache lines, since processors fetch them in pairs.
const SMALLEST: usize = 128;
/// The bytes of a size's first segment, and the bounds on its buffers. Each later segment has three
/// times as many as those before it, so that a link needs few mappings.
const FIRST_SEGMENT: usize = 256 << 10;
const FIRST_COUNT: [usize; 2] = [4, 256];
/// No segment has more than one buffer beyond this many bytes, or beyond the limit if that is more.
const USUAL_SEGMENT: usize = 64 << 20;
/// Idle segments are retired at once while the buffers ever used exceed this many such sizes.
const MOST_KEPT: usize = 4;
/// A segment that is idle at this many sweeps in a row is retired.
pub(super) const IDLE_SWEEPS: u8 = 10;
/// How many buffers behind the oldest are checked for each new one, and at the limit.
const CHECKS: usize = 8;
const CHECKS_AT_LIMIT: usize = 256;
/// How many of the newest buffers a repeated stamp is compared with.
const RECENT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    /// This process has, or has had, its lease.
    Leased,
    /// The request with this number is to send it.
    Queued(u32),
    /// A frame has named it.
    Sent,
}

struct Buffer {
    state: State,
    /// What it was last sent with.
    stamp: u32,
    charge: usize,
    /// The reference for its next lease.
    mapping: Option<Arc<Mapping>>,
}

struct Segment {
    mapping: Arc<Mapping>,
    /// Until the peer has it.
    file: Option<Memfd>,
    is_granted: bool,
    /// Those that have ever been used.
    buffers: Vec<Buffer>,
    idle_sweeps: u8,
}

/// The buffers of one size.
#[derive(Default)]
struct Class {
    /// The last one is the likeliest to be in a cache.
    free: Vec<u32>,
    /// How many have ever been used.
    used: usize,
    /// The segment that has unused buffers.
    growing: Option<usize>,
}

/// The buffers for one peer, or for the device's own use.
///
/// `is_sending`, wherever it is passed, says whether a request is still a pending send of the buffer
/// at an address.
pub struct Lender {
    limit: usize,
    is_local: bool,
    /// By number, and by the logarithm of their size.
    segments: Vec<Option<Segment>>,
    classes: Vec<Class>,
    /// The buffers that are not free, roughly the oldest first, and the next of them to check.
    out: VecDeque<u32>,
    cursor: usize,
    charged: usize,
    last_stamp: u32,
}

/// How many buffers a local link goes through before it reads which are back. Each such read takes a
/// cache line from the receiver, so it should find several.
fn least_rotation(size: usize) -> usize {
    match size {
        ..=0x1000 => 16,
        0x1001..=0x100_0000 => 3,
        _ => 1,
    }
}

impl Lender {
    /// Only a lender that `is_local` can grant its segments to the peer.
    pub fn new(limit: usize, is_local: bool) -> Lender {
        Lender {
            limit,
            is_local,
            segments: Vec::new(),
            classes: Vec::new(),
            out: VecDeque::new(),
            cursor: 0,
            charged: 0,
            last_stamp: STAMP_BITS,
        }
    }

    #[inline(always)]
    fn segment(&mut self, number: u32) -> &mut Segment {
        let segment = self.segments[segment_of(number)].as_mut();
        segment.expect("a segment outlasts its buffers")
    }

    #[inline(always)]
    fn buffer(&mut self, number: u32) -> &mut Buffer {
        &mut self.segment(number).buffers[index_of(number)]
    }

    #[inline(always)]
    fn fits(&self, charged: usize, len: usize) -> bool {
        charged == 0 || charged.saturating_add(len.max(LEAST_CHARGE)) <= self.limit
    }

    /// Whether the limit allows another buffer. One that is longer than the limit goes out alone.
    #[inline(always)]
    pub fn has_room(&mut self, len: usize, is_sending: &impl Fn(u32, *const u8) -> bool) -> bool {
        self.fits(self.charged, len) || {
            self.reclaim(CHECKS_AT_LIMIT, is_sending);
            self.fits(self.charged, len)
        }
    }

    /// Whether the limit would allow another buffer once all that were sent are back.
    pub fn could_have_room(&self, len: usize) -> bool {
        let unsent = self.segments.iter().flatten().flat_map(|segment| {
            let is_held = |index| segment.mapping.marks(index).held_len().is_some();
            (segment.buffers.iter().enumerate()).filter(move |it| is_held(it.0))
        });
        self.fits(unsent.map(|it| it.1.charge).sum(), len)
    }

    /// A buffer of `len` bytes, whatever the limit. It has zeros, or what it last held.
    #[inline(always)]
    pub fn take(
        &mut self,
        len: usize,
        is_sending: &impl Fn(u32, *const u8) -> bool,
    ) -> Result<Lease, FabricError> {
        let class = (len.max(SMALLEST) - 1).ilog2() + 1;
        let free = (self.classes.get_mut(class as usize)).and_then(|it| it.free.pop());
        let number = match free {
            Some(number) => number,
            None => self.find(len, class, is_sending)?,
        };
        let charge = len.max(LEAST_CHARGE);
        self.charged += charge;
        self.out.push_back(number);
        let segment = self.segment(number);
        segment.idle_sweeps = 0;
        let buffer = &mut segment.buffers[index_of(number)];
        (buffer.state, buffer.charge) = (State::Leased, charge);
        let mapping = (buffer.mapping.take()).unwrap_or_else(|| segment.mapping.clone());
        Ok(Lease::new(mapping, number, 0, len))
    }

    /// A buffer that has come back, or else an unused one.
    #[inline(never)]
    fn find(
        &mut self,
        len: usize,
        class: u32,
        is_sending: &impl Fn(u32, *const u8) -> bool,
    ) -> Result<u32, FabricError> {
        let failure = FabricError::system("allocate a message's buffer");
        if len > LONGEST {
            return Err(failure(io::Error::from(Errno::NOMEM)));
        }
        let count = self.classes.len().max(class as usize + 1);
        self.classes.resize_with(count, Class::default);
        if !self.is_local || self.classes[class as usize].used >= least_rotation(1 << class) {
            self.reclaim(CHECKS, is_sending);
        }
        match self.classes[class as usize].free.pop() {
            Some(number) => Ok(number),
            None => self.grow(class).map_err(failure),
        }
    }

    #[cold]
    fn grow(&mut self, class: u32) -> io::Result<u32> {
        let nth = match self.classes[class as usize].growing {
            Some(nth) => nth,
            None => self.add_segment(class)?,
        };
        let segment = self.segment((nth as u32) << INDEX_BITS);
        let index = segment.buffers.len();
        segment.buffers.push(Buffer {
            state: State::Free,
            stamp: 0,
            charge: 0,
            mapping: None,
        });
        let growing = (index + 1 < segment.mapping.shape().count).then_some(nth);
        let class = &mut self.classes[class as usize];
        (class.used, class.growing) = (class.used + 1, growing);
        Ok((nth << INDEX_BITS | index) as u32)
    }

    /// The sizes of the buffers that have ever been used, which bounds the memory that they take.
    pub(super) fn used_bytes(&self) -> usize {
        let each = self.classes.iter().enumerate();
        each.map(|(class, it)| it.used << class).sum()
    }

    fn add_segment(&mut self, class: u32) -> io::Result<usize> {
        let usual = self.limit.max(USUAL_SEGMENT);
        if self.used_bytes() / MOST_KEPT > usual {
            self.retire(0);
        }
        let nth = (self.segments.iter().position(Option::is_none)).unwrap_or(self.segments.len());
        if nth == MOST_SEGMENTS {
            return Err(Errno::NOMEM.into());
        }
        let first = (FIRST_SEGMENT >> class).clamp(FIRST_COUNT[0], FIRST_COUNT[1]);
        let wanted = first.max(3 * self.classes[class as usize].used);
        let count = wanted.min(usual >> class).clamp(1, 1 << INDEX_BITS);
        // Under `ulimit -v`, rounding up must not cause a failure.
        let (mapping, file) = Mapping::create(Shape { class, count })
            .or_else(|_| Mapping::create(Shape { class, count: 1 }))?;
        let count = self.segments.len().max(nth + 1);
        self.segments.resize_with(count, || None);
        self.segments[nth] = Some(Segment {
            mapping,
            file: file.filter(|_| self.is_local),
            is_granted: false,
            buffers: Vec::new(),
            idle_sweeps: 0,
        });
        Ok(nth)
    }

    #[inline(always)]
    fn is_back(&mut self, number: u32, is_sending: &impl Fn(u32, *const u8) -> bool) -> bool {
        let (segment, index) = (self.segment(number), index_of(number));
        let (buffer, marks) = (&segment.buffers[index], segment.mapping.marks(index));
        match buffer.state {
            State::Sent => marks.is_returned(buffer.stamp),
            State::Queued(request) => !is_sending(request, segment.mapping.start(index)),
            State::Leased | State::Free => marks.held_len().is_none(),
        }
    }

    /// Follows a buffer's removal from `out`.
    #[inline(always)]
    fn free(&mut self, number: u32) {
        let class = self.segment(number).mapping.shape().class;
        let buffer = self.buffer(number);
        buffer.state = State::Free;
        self.charged -= buffer.charge;
        self.classes[class as usize].free.push(number);
    }

    /// Frees the oldest buffers as far as they are back, and those of up to `checks` others. So a
    /// receiver that holds thousands costs each call no more than one that holds a few.
    #[inline(never)]
    fn reclaim(&mut self, checks: usize, is_sending: &impl Fn(u32, *const u8) -> bool) {
        let before = self.out.len();
        while let Some(&number) = self.out.front()
            && self.is_back(number, is_sending)
        {
            self.out.pop_front();
            self.free(number);
        }
        // Buffers that come back in order leave nothing to find behind the oldest.
        let is_in_order = self.out.len() != before && checks == CHECKS;
        let checks = if is_in_order { 0 } else { checks };
        let mut next = if self.out.len() > checks {
            self.cursor
        } else {
            0
        };
        for _ in 0..checks.min(self.out.len()) {
            next = if next < self.out.len() { next } else { 0 };
            let number = self.out[next];
            if self.is_back(number, is_sending) {
                // The oldest takes its place, and the next to check moves to that place's successor.
                self.out.swap_remove_front(next);
                self.free(number);
            } else {
                next += 1;
            }
        }
        self.cursor = next;
    }

    /// Whether a lease is from this lender.
    #[inline(always)]
    pub fn owns(&self, lease: &Lease) -> bool {
        let segment = self.segments.get(segment_of(lease.number()));
        matches!(segment, Some(Some(it)) if lease.is_in(&it.mapping))
    }

    /// The stamp for a frame that names a buffer, if the peer has the buffer's segment. The first
    /// call for a segment passes its key and file to `grant`, which says whether the peer gets them.
    #[inline(always)]
    pub fn stamp(
        &mut self,
        number: u32,
        grant: impl FnOnce(u64, BorrowedFd) -> bool,
    ) -> Option<u32> {
        let after = |stamp: u32| stamp.wrapping_add(1) | STAMP_BITS;
        let (stamp, segment) = (after(self.last_stamp), self.segment(number));
        if !segment.is_granted {
            let key = segment.mapping.shape().key(segment_of(number));
            segment.file.take_if(|it| grant(key, it.as_fd()))?;
            segment.is_granted = true;
        }
        // After the stamps have wrapped, the buffer's word may still hold this one.
        let is_stale = segment.buffers[index_of(number)].stamp == stamp;
        Some(if is_stale { after(stamp) } else { stamp })
    }

    /// Ends a lease that this lender [owns](Lender::owns), whose buffer a request is to send. Unless
    /// [`Lender::mark_sent`] follows, the buffer is back when that request is done.
    #[inline(always)]
    pub fn queue(&mut self, lease: Lease, request: u32) {
        let buffer = self.buffer(lease.number());
        (buffer.state, buffer.mapping) = (State::Queued(request), Some(lease.into_mapping()));
    }

    /// Records that a frame has named a queued buffer, which is now the peer's to return.
    #[inline(always)]
    pub fn mark_sent(&mut self, number: u32, stamp: u32) {
        self.last_stamp = stamp;
        let buffer = self.buffer(number);
        (buffer.state, buffer.stamp) = (State::Sent, stamp);
    }

    /// Takes a stamp that a frame from the peer has repeated. It may be old, forged or 0.
    #[inline(always)]
    pub fn on_returned(&mut self, stamp: u32) {
        for nth in (self.out.len().saturating_sub(RECENT)..self.out.len()).rev() {
            let number = self.out[nth];
            let buffer = self.buffer(number);
            if (buffer.state, buffer.stamp) == (State::Sent, stamp) {
                self.out.swap_remove_back(nth);
                return self.free(number);
            }
        }
    }

    /// Retires the segments that have long been idle. Call it about once a second.
    pub fn sweep(&mut self, is_sending: &impl Fn(u32, *const u8) -> bool) {
        self.reclaim(usize::MAX, is_sending);
        for segment in self.segments.iter_mut().flatten() {
            segment.idle_sweeps = segment.idle_sweeps.saturating_add(1);
        }
        self.retire(IDLE_SWEEPS);
    }

    fn retire(&mut self, idle_sweeps: u8) {
        for (nth, place) in self.segments.iter_mut().enumerate() {
            let is_idle = |it: &mut Segment| {
                it.idle_sweeps >= idle_sweeps && it.buffers.iter().all(|it| it.state == State::Free)
            };
            if let Some(segment) = place.take_if(is_idle) {
                let class = &mut self.classes[segment.mapping.shape().class as usize];
                class.free.retain(|&number| segment_of(number) != nth);
                class.used -= segment.buffers.len();
                class.growing.take_if(|it| *it == nth);
                // SAFETY: every buffer is free.
                unsafe { segment.mapping.retire() };
            }
        }
    }

    /// Whether a pending request sends one of the buffers.
    pub fn is_sending_any(&self, is_sending: &impl Fn(u32, *const u8) -> bool) -> bool {
        self.segments.iter().flatten().any(|segment| {
            (segment.buffers.iter().enumerate()).any(|(index, buffer)| match buffer.state {
                State::Queued(request) => is_sending(request, segment.mapping.start(index)),
                _ => false,
            })
        })
    }
}
