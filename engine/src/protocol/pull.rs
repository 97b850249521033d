//! The receiver's share of a long message: it reads the sender's buffer, from the back.
//!
//! Both ends take their pieces from one tally, so they meet wherever their speeds put them, and a
//! sender that has gone off to compute delays nothing.

use std::collections::VecDeque;
use std::time::Duration;

use ringway_fabrics::{Fabric, Header, Link, Reach, Tally};
use ringway_tuning::CopyMethod;

use super::Core;
use super::packet::{self, Clear, Control};

/// Two cores that copy through the pool mostly beat a kernel copy, so that waits until the sender has been
/// silent for this long.
pub(super) const ABSENCE: Duration = Duration::from_micros(100);

/// The long receives from one peer.
#[derive(Default)]
pub(super) struct Pulls {
    /// Those whose tally may have something left, oldest first.
    open: VecDeque<u32>,
    /// Those that wait for a tally, and have not been cleared.
    deferred: VecDeque<u32>,
    tallies: u32,
    silent_since: Option<Duration>,
}

impl Pulls {
    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    pub fn sender_is_working(&mut self) {
        self.silent_since = None;
    }
}

impl<F: Fabric> Core<F> {
    /// Clears the part of a message after its head, now or when a tally is free.
    pub(super) fn ask_for_rest(&mut self, link: Link, id: u32) {
        let incoming = &mut self.incoming[id];
        incoming.unasked = 0;
        let has_buffer = !self.requests[id].has_callback;
        let far = !self.fabric.is_near(link);
        if has_buffer && (far || self.copy != CopyMethod::Pipeline) {
            incoming.reach = self.fabric.reach(link, incoming.offer, incoming.end);
        }
        match incoming.reach {
            Reach::Adapter if incoming.head == 0 => return self.fetch(link, id),
            Reach::Adapter => incoming.reach = Reach::Frames,
            _ => {}
        }
        if incoming.reach != Reach::Frames {
            let rest = incoming.end - incoming.head;
            incoming.tally = self.fabric.open_tally(link, rest);
            incoming.back = incoming.head + rest.next_multiple_of(Tally::UNIT);
            let pulls = &mut self.remotes[link.index()].pulls;
            if incoming.tally.exists() {
                pulls.tallies += 1;
                pulls.open.push_back(id);
                self.mark_busy(link);
            } else if pulls.tallies != 0 {
                incoming.unasked = rest;
                return pulls.deferred.push_back(id);
            }
        }
        let incoming = self.incoming[id];
        let offer = self.offer(link, id, incoming.end);
        let clear = Clear {
            end: incoming.end as u64,
            receive: id,
            tally: incoming.tally,
            offer,
        };
        // The receiver judges for both: ends that disagree run at half the speed of either way.
        let header = Header {
            kind: packet::CLEAR,
            data: incoming.send,
            tag: self.fabric.favours_kernel(incoming.end).into(),
        };
        self.queue(link, Control::Clear(header, clear));
    }

    /// Copies one piece, if it is time to. Returns whether there is any to wait for.
    pub(super) fn pull(&mut self, link: Link) -> bool {
        let pulls = &mut self.remotes[link.index()].pulls;
        let Some(&id) = pulls.open.front() else {
            return false;
        };
        let incoming = &self.incoming[id];
        let holds_back = self.copy == CopyMethod::Auto && !self.crowded;
        if incoming.reach == Reach::Kernel
            && holds_back
            && !self.fabric.favours_kernel(incoming.end)
        {
            let now = self.fabric.now();
            if now - *pulls.silent_since.get_or_insert(now) < ABSENCE {
                return true;
            }
        }
        let piece = self.direct_piece(self.incoming[id].reach, self.requests[id].status.len);
        let (request, incoming) = (&self.requests[id], &mut self.incoming[id]);
        let claimed = self.fabric.claim(link, incoming.tally, true, piece);
        let from = incoming.back.saturating_sub(claimed).max(incoming.head);
        let len = incoming.back.min(incoming.end).saturating_sub(from);
        incoming.owes_pulled |= claimed != 0;
        let into = request.buffer.wrapping_add(from);
        // SAFETY: the piece ends by `end`, which is within the buffer as it is past the head; and
        // the sender keeps its buffer until it hears Pulled.
        let mut read = || unsafe { self.fabric.read(link, incoming.offer, from, into, len) };
        if len != 0 && read() {
            incoming.back = from;
            incoming.missing = incoming.missing.saturating_sub(len);
            self.close_if_whole(link, id);
        } else {
            // After a failure, Pulled also hands the piece that was claimed to the sender.
            self.stop_pulling(link, id);
        }
        self.send_controls(link);
        true
    }

    fn stop_pulling(&mut self, link: Link, id: u32) {
        self.remote(link).pulls.open.retain(|&other| other != id);
        let incoming = &mut self.incoming[id];
        if std::mem::take(&mut incoming.owes_pulled) {
            let pulled = Control::bare(
                packet::PULLED,
                incoming.send,
                incoming.back.min(incoming.end),
            );
            self.queue(link, pulled);
        }
    }

    /// Frees the tally of a receive that is whole, for the next.
    pub(super) fn end_pull(&mut self, link: Link, id: u32) {
        let tally = self.incoming[id].tally;
        if !tally.exists() {
            return;
        }
        self.stop_pulling(link, id);
        self.fabric.close_tally(link, tally);
        self.remote(link).pulls.tallies -= 1;
        let before = self.remote(link).pulls.tallies;
        // One that turns out to need no tally leaves this one for the one after.
        for _ in 0..self.remote(link).pulls.deferred.len() {
            let pulls = &mut self.remote(link).pulls;
            if pulls.tallies == before
                && let Some(next) = pulls.deferred.pop_front()
            {
                self.ask_for_rest(link, next);
            } else {
                break;
            }
        }
    }
}
