//! The sender's side of a message.

use ringway_fabrics::{Fabric, Frame, Header, Link, Offer, Reach, Tally};
use ringway_tuning::CopyMethod;

use super::packet::{self, Clear, Control, Start};
use super::requests::Stage;
use super::{Core, Nonsense, OVERHEAD, TURN_BYTES, send_bytes};
use crate::{Label, Peer, Status};

/// See `Remote::allowance`. It bounds by how much a sender overshoots a receiver's budget.
const ALLOWANCE: usize = 256 << 10;

/// A send that is not a lone Eager frame. Offsets are from the start of the message.
#[derive(Clone, Copy, Default)]
pub(super) struct Outgoing {
    /// All before this has left.
    front: usize,
    /// All before this is the sender's to copy. At first it is the head.
    claimed: usize,
    /// The receiver does not want, or has itself copied, all from here on.
    end: usize,
    /// A Clear will come: the send is synchronous, or longer than its head.
    wants_clear: bool,
    cleared: bool,
    cancelling: bool,
    /// Whether it is in the peer's `starts`, and in its `streams`.
    starting: bool,
    streaming: bool,
    /// What the Clear said.
    receive: u32,
    tally: Tally,
    offer: Offer,
    reach: Reach,
}

/// How many bytes go in one frame, out of `total`. The receiver starts on a piece when the sender
/// has finished it, so a message needs several; but each costs a fence and a cache miss.
fn frame_piece(total: usize) -> usize {
    (total / 8)
        .clamp(8 << 10, 32 << 10)
        .next_multiple_of(4 << 10)
}

impl<F: Fabric> Core<F> {
    /// The fast path: one Eager frame, and no request.
    #[inline(always)]
    pub unsafe fn try_send(&mut self, to: Peer, label: Label, data: *const u8, len: usize) -> bool {
        let remote = &mut self.remotes[to.index()];
        if len > self.eager_limit || remote.allowance < len + OVERHEAD {
            return false;
        }
        remote.allowance -= len + OVERHEAD;
        let header = Header {
            kind: packet::EAGER,
            data: label.data,
            tag: label.tag,
        };
        // SAFETY: the caller's.
        unsafe { self.fabric.try_send(to.0, header, data, len) }
    }

    /// Starts a send behind those that wait for the same peer.
    #[inline(never)]
    pub unsafe fn post_send(
        &mut self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
        sync: bool,
    ) -> u32 {
        let link = to.0;
        let cost = len.min(self.eager_limit) + OVERHEAD;
        if self.remote(link).allowance < cost {
            self.moves = self.moves.wrapping_add(1);
            self.drain(link);
            self.remote(link).allowance = ALLOWANCE;
        }
        let status = Status {
            peer: to,
            tag: label.tag,
            data: label.data,
            len,
        };
        let id = self
            .requests
            .open(Stage::Queued, status, data.cast_mut(), len);
        if self.remote(link).lost.is_some() {
            self.requests.end(id, Stage::Lost);
        } else {
            self.outgoing.set(
                id,
                Outgoing {
                    wants_clear: sync,
                    starting: true,
                    ..Outgoing::default()
                },
            );
            self.remote(link).starts.push_back(id);
            self.send_controls(link);
            self.send_starts(link);
        }
        let remote = self.remote(link);
        let open = remote.starts.is_empty() && !remote.throttled && remote.lost.is_none();
        remote.allowance = if open {
            remote.allowance.saturating_sub(cost)
        } else {
            0
        };
        if !remote.starts.is_empty() {
            self.mark_busy(link);
        }
        id
    }

    /// Sends what waits on a link and has room. Returns whether anything did.
    pub(super) fn send_waiting(&mut self, link: Link) -> bool {
        self.send_controls(link) | self.send_starts(link) | self.send_streams(link)
    }

    fn send_starts(&mut self, link: Link) -> bool {
        let mut moved = false;
        // A Cancel must not fall behind the Start of a later send with the same number.
        while self.remote(link).controls.is_empty()
            && let Some(&id) = self.remote(link).starts.front()
        {
            if self.requests[id].stage == Stage::Queued {
                if self.send_first_frame(link, id).is_none() {
                    break;
                }
                moved = true;
            }
            while self.outgoing[id].front < self.outgoing[id].claimed {
                if self.send_piece(link, id, packet::MORE).is_none() {
                    return moved;
                }
                moved = true;
            }
            self.remote(link).starts.pop_front();
            let outgoing = &mut self.outgoing[id];
            outgoing.starting = false;
            if !outgoing.wants_clear {
                self.requests.complete(id);
            } else if outgoing.cleared {
                self.resume_stream(link, id);
            } else if outgoing.cancelling {
                self.queue(link, Control::bare(packet::CANCEL, id, 0));
                self.send_controls(link);
            }
        }
        moved
    }

    /// Sends the Eager or Start frame of a message, if there is room.
    fn send_first_frame(&mut self, link: Link, id: u32) -> Option<()> {
        let throttled = self.remote(link).throttled;
        let (buffer, Status { tag, data, len, .. }) =
            (self.requests[id].buffer, self.requests[id].status);
        let eager = len <= self.eager_limit && !throttled;
        let outgoing = &mut self.outgoing[id];
        let whole = eager && !outgoing.wants_clear;
        if self.fabric.room(link, if whole { len } else { 0 })? == len && whole {
            // SAFETY: the request's buffer.
            let sent = unsafe {
                self.fabric.try_send(
                    link,
                    Header {
                        kind: packet::EAGER,
                        data,
                        tag,
                    },
                    buffer,
                    len,
                )
            };
            assert!(sent, "the fabric promised room");
        } else {
            let offer = if eager {
                Offer::default()
            } else {
                self.fabric.offer(link, buffer, len)
            };
            // A receiver that can map the buffer has no use for a head.
            let head = if throttled || offer.key != 0 {
                0
            } else {
                len.min(self.eager_limit)
            };
            (outgoing.claimed, outgoing.end) = (head, len);
            outgoing.wants_clear = !whole;
            let send = if whole { Start::NO_REPLY } else { id };
            let start = Start {
                len: len as u64,
                head: head as u32,
                send,
                offer,
            };
            let sent = send_bytes(
                &mut self.fabric,
                link,
                Header {
                    kind: packet::START,
                    data,
                    tag,
                },
                start.bytes(),
            );
            assert!(sent, "the fabric promised room");
        }
        self.requests[id].stage = Stage::Moving;
        Some(())
    }

    /// Sends one frame of what the sender has claimed, if there is room, and returns its length.
    fn send_piece(&mut self, link: Link, id: u32, kind: u8) -> Option<usize> {
        let (request, outgoing) = (&self.requests[id], &mut self.outgoing[id]);
        let wanted = (outgoing.claimed - outgoing.front).min(frame_piece(request.status.len));
        let len = self.fabric.room(link, wanted)?;
        let header = Header {
            kind,
            data: outgoing.receive,
            tag: outgoing.front as u64,
        };
        // SAFETY: the piece is within the request's buffer.
        let sent = unsafe {
            self.fabric
                .try_send(link, header, request.buffer.add(outgoing.front), len)
        };
        assert!(sent, "the fabric promised room");
        outgoing.front += len;
        Some(len)
    }

    pub(super) fn on_clear(&mut self, link: Link, frame: &Frame) -> Result<(), Nonsense> {
        let (id, clear) = (frame.header.data, packet::decode::<Clear>(frame));
        self.named(link, id, true)?;
        let outgoing = &mut self.outgoing[id];
        let end = (clear.end as usize).max(outgoing.claimed);
        if outgoing.cleared || !outgoing.wants_clear || end > outgoing.end {
            return Err(Nonsense);
        }
        let Clear {
            receive,
            tally,
            offer,
            ..
        } = clear;
        let may_write = end > outgoing.claimed && self.copy != CopyMethod::Pipeline;
        let reach = match may_write.then(|| self.fabric.reach(link, offer, end)) {
            Some(Reach::Mapped) => Reach::Mapped,
            Some(Reach::Kernel) if self.copy == CopyMethod::Kernel => Reach::Kernel,
            _ => Reach::Frames,
        };
        *outgoing = Outgoing {
            end,
            cleared: true,
            receive,
            tally,
            offer,
            reach,
            ..*outgoing
        };
        self.resume_stream(link, id);
        Ok(())
    }

    pub(super) fn on_pulled(&mut self, link: Link, id: u32, from: usize) -> Result<(), Nonsense> {
        self.named(link, id, true)?;
        let outgoing = &mut self.outgoing[id];
        if !outgoing.cleared || !(outgoing.claimed..=outgoing.end).contains(&from) {
            return Err(Nonsense);
        }
        (outgoing.end, outgoing.tally) = (from, Tally::default());
        self.resume_stream(link, id);
        Ok(())
    }

    /// Completes a cleared send or queues it for more work, unless it is in a queue already.
    fn resume_stream(&mut self, link: Link, id: u32) {
        let outgoing = &mut self.outgoing[id];
        if outgoing.starting || outgoing.streaming {
        } else if outgoing.front == outgoing.end {
            self.close(link, id);
        } else {
            outgoing.streaming = true;
            self.remote(link).streams.push_back(id);
            self.mark_busy(link);
        }
    }

    fn send_streams(&mut self, link: Link) -> bool {
        let mut work = 0;
        while work < TURN_BYTES
            && let Some(&id) = self.remote(link).streams.front()
            && let Some(len) = self.stream_once(link, id)
        {
            work += len + OVERHEAD;
            let outgoing = &mut self.outgoing[id];
            let finished = outgoing.front == outgoing.end;
            // With nothing left to claim, it waits for Pulled outside the queue.
            if finished || len == 0 {
                outgoing.streaming = false;
                self.remote(link).streams.pop_front();
            }
            if finished {
                self.close(link, id);
            }
        }
        work != 0
    }

    /// Moves one piece and returns its length: 0 if none is left to claim, `None` without room.
    fn stream_once(&mut self, link: Link, id: u32) -> Option<usize> {
        let (request, outgoing) = (&self.requests[id], &mut self.outgoing[id]);
        let left = outgoing.end - outgoing.front;
        if left == 0 {
            return Some(0);
        }
        if outgoing.claimed == outgoing.front {
            // No more is claimed than can leave now, or the receiver would wait for a later call.
            let mut piece = match outgoing.reach {
                Reach::Frames => self
                    .fabric
                    .room(link, left.min(frame_piece(request.status.len)))?,
                reach => Self::direct_piece(reach, request.status.len),
            };
            if outgoing.tally.exists() {
                piece = self.fabric.claim(link, outgoing.tally, false, piece);
            }
            outgoing.claimed += piece.min(left);
        }
        let (front, len) = (outgoing.front, outgoing.claimed - outgoing.front);
        if len == 0 {
            return Some(0);
        }
        if outgoing.reach != Reach::Frames {
            // SAFETY: the piece is within the request's buffer, and within what the Clear offered.
            if unsafe {
                self.fabric
                    .write(link, outgoing.offer, front, request.buffer.add(front), len)
            } {
                outgoing.front += len;
                let pushed = Control::bare(packet::PUSHED, outgoing.receive, len);
                self.queue(link, pushed);
                self.send_controls(link);
                return Some(len);
            }
            outgoing.reach = Reach::Frames;
        }
        self.send_piece(link, id, packet::DATA)
    }

    pub(super) fn cancel_send(&mut self, id: u32) {
        let link = self.requests[id].status.peer.0;
        let outgoing = &mut self.outgoing[id];
        if self.requests[id].stage == Stage::Queued {
            self.remote(link).starts.retain(|&other| other != id);
            self.requests.end(id, Stage::Cancelled);
        } else if !outgoing.cleared
            && !std::mem::replace(&mut outgoing.cancelling, true)
            && !outgoing.starting
        {
            self.queue(link, Control::bare(packet::CANCEL, id, 0));
            self.send_controls(link);
        }
    }

    pub(super) fn on_cancelled(&mut self, link: Link, id: u32) -> Result<(), Nonsense> {
        self.named(link, id, true)?;
        let outgoing = &self.outgoing[id];
        if !outgoing.cancelling || outgoing.starting || outgoing.cleared {
            return Err(Nonsense);
        }
        self.requests.end(id, Stage::Cancelled);
        Ok(())
    }
}
