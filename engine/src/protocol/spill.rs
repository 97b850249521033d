//! Short sends that find no space on a local link.
//!
//! Such a send must arrive with no further call here, and must not wait for what long messages
//! have put ahead of it. So it goes into the link's spill queue, behind all that was queued.

use std::hint::spin_loop;
use std::time::Duration;

use ringway_fabrics::{Fabric, Link, Spill};

use super::{Core, OVERHEAD};

/// A receiver that is reading makes space within this time, and the ring is faster than the queue.
const WAIT_FOR_RING: Duration = Duration::from_micros(20);
/// A receiver that leaves a full queue unread for this long is taken to be busy.
const WAIT_FOR_QUEUE: Duration = Duration::from_millis(10);
/// As much as a link's ring and pool hold. Short sends up to this sum are complete once they are
/// spilled, and later ones once they are read, so a sender runs no further ahead.
const COMPLETE_AT_ONCE: u32 = 2 << 20;

/// The sender's state, for one link.
#[derive(Default)]
pub(super) struct Spilling {
    /// What short sends have counted for since the queue opened.
    short_bytes: u32,
    /// The queue may be open, and the fast path would then overtake its frames.
    pub is_open: bool,
    /// The queue was full, and nothing has been read of it since.
    is_stalled: bool,
}

impl<F: Fabric> Core<F> {
    /// Sends all that waits on a link, of which the last is a short message.
    #[cold]
    pub(super) fn spill(&mut self, link: Link) {
        let mut since = self.fabric.now();
        while !self.links.of(link).starts.is_empty() {
            let waited = self.fabric.now() - since;
            let is_open = self.is_spilling(link);
            let is_stalled = self.links.of(link).spilling.is_stalled;
            let forces = is_open || is_stalled || self.is_oversubscribed || waited >= WAIT_FOR_RING;
            self.links.of(link).spilling.is_open = forces;
            self.fabric.local().set_spilling(link, forces);
            let moved = self.send_controls(link) | self.send_starts(link);
            self.fabric.local().set_spilling(link, false);
            if moved {
                self.links.of(link).spilling.is_stalled = false;
                since = self.fabric.now();
            } else if is_stalled || waited >= WAIT_FOR_QUEUE {
                if !std::mem::replace(&mut self.links.of(link).spilling.is_stalled, true) {
                    log::debug!(
                        "peer {}: its spill queue is full, so short sends wait",
                        link.0
                    );
                }
                return;
            } else if !self.drain(link) {
                // Otherwise the peer may have been waiting here too, for this end to read.
                match forces {
                    true => self.yield_cpu(),
                    false => spin_loop(),
                }
            }
        }
    }

    /// Whether a link's queue is open.
    #[inline]
    pub(super) fn is_spilling(&mut self, link: Link) -> bool {
        let spilling = &mut self.links.of(link).spilling;
        if spilling.is_open && self.fabric.local().spilled(link).is_empty() {
            (spilling.is_open, spilling.short_bytes) = (false, 0);
        }
        spilling.is_open
    }

    /// Completes a short send that may be in the queue: now, or once the peer has read it.
    #[cold]
    pub(super) fn complete_spilled(&mut self, link: Link, id: u32) {
        let unread = self.fabric.local().spilled(link);
        let is_copied = self.outgoing[id].loan.is_none();
        let cost = (usize::from(is_copied) * self.requests[id].status.len + OVERHEAD) as u32;
        let sum = &mut self.links.of(link).spilling.short_bytes;
        *sum = sum.saturating_add(cost);
        if unread.is_empty() || *sum <= COMPLETE_AT_ONCE {
            self.requests.complete(id);
        } else {
            self.complete_at(link, id, unread.end);
        }
    }
}
