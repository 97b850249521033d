//! Vectored sends and receives on raw pointers.

use ringway_fabrics::{BufMut, Coalesce};

use super::{Raw, Ticket};
use crate::{Filter, Label, Peer};

/// One part of a message's buffer. It has the layout of C's `struct iovec`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Part {
    /// The first byte. A send only reads through it.
    pub start: *mut u8,
    /// The number of bytes, which may be 0.
    pub len: usize,
}

impl Part {
    /// The sum of the lengths, if a message can be that long.
    pub fn total(parts: &[Part]) -> Option<usize> {
        let sum = (parts.iter()).try_fold(0_usize, |sum, part| sum.checked_add(part.len));
        sum.filter(|&sum| sum <= isize::MAX as usize)
    }
}

/// The parts as buffers, and their whole length.
///
/// # Safety
/// Each part is valid until the request that is given it is done.
unsafe fn buffers(parts: &[Part]) -> (impl Iterator<Item = BufMut<'static>> + Clone, usize) {
    let len = Part::total(parts).expect("a message has fewer than 2^63 bytes");
    // SAFETY: the caller guarantees the parts.
    let buffer = |part: &Part| unsafe { BufMut::new(part.start, part.len) };
    (parts.iter().map(buffer), len)
}

/// The part that has all of `len` bytes, if one has.
fn only(parts: &[Part], len: usize) -> Option<*mut u8> {
    let first = parts.iter().find(|part| part.len != 0)?;
    (first.len == len).then_some(first.start)
}

impl Raw<'_> {
    /// As [`Raw::post_send`], of the parts one after another. The list itself is not kept.
    ///
    /// # Safety
    /// Each part is a send's buffer, as [the module](super) defines that.
    pub unsafe fn post_send_vectored(
        self,
        to: Peer,
        label: Label,
        parts: &[Part],
    ) -> Option<Ticket> {
        // SAFETY: the caller guarantees the parts until the ticket is done.
        unsafe { self.post_parts(to, label, parts, Coalesce::InBurst) }
    }

    /// As [`Device::send_vectored`](crate::Device::send_vectored).
    ///
    /// # Safety
    /// Each part is readable.
    pub unsafe fn send_vectored(
        self,
        to: Peer,
        label: Label,
        parts: &[Part],
    ) -> Result<(), crate::Error> {
        // SAFETY: the caller guarantees the parts for this call, which waits for the ticket.
        let ticket = unsafe { self.post_parts(to, label, parts, Coalesce::Never) };
        ticket.map_or(Ok(()), |ticket| self.wait(ticket).map(drop))
    }

    /// # Safety
    /// Each part is a send's buffer.
    unsafe fn post_parts(
        self,
        to: Peer,
        label: Label,
        parts: &[Part],
        coalesce: Coalesce,
    ) -> Option<Ticket> {
        // SAFETY: the caller guarantees the parts until the ticket is done.
        unsafe {
            let all = buffers(parts);
            if let Some(start) = only(parts, all.1) {
                return self.post_send(to, label, start, all.1);
            }
            self.0.wake_progress_thread_if_long(all.1);
            (self
                .0
                .with(|core| core.post_send_parts(to, label, all, coalesce)))
            .map(Ticket)
        }
    }

    /// As [`Raw::post_receive`], into the parts one after another. The list itself is not kept.
    ///
    /// # Safety
    /// Each part is a receive's buffer, as [the module](super) defines that.
    pub unsafe fn post_receive_vectored(self, filter: Filter, parts: &[Part]) -> Ticket {
        // SAFETY: the caller guarantees the parts until the ticket is done.
        unsafe {
            let all = buffers(parts);
            if let Some(start) = only(parts, all.1) {
                return self.post_receive(filter, start, all.1);
            }
            self.0.wake_progress_thread_if_long(all.1);
            Ticket(self.0.with(|core| core.post_receive_parts(filter, all)))
        }
    }
}
