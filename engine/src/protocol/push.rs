//! The sender's share of a rendezvous: after the CTS, it moves the message from the front.

use ringway_fabrics::{
    DirectCopy, Fabric, FastPath, Frame, Link, Streams, TransferMethod, WorkCounter,
};

use super::packet::{self, Control, Cts, header};
use super::table::Rendezvous;
use super::{Core, OVERHEAD, PASS_BYTES, ProtocolError, network};

impl<F: Fabric> Core<F> {
    pub(super) fn on_cts(&mut self, link: Link, frame: &Frame) -> Result<(), ProtocolError> {
        let (id, cts) = (frame.header.data, frame.payload.decode::<Cts>());
        self.check_named(link, id, true)?;
        let outgoing = &self.outgoing[id];
        let end = (cts.end as usize).max(outgoing.claimed);
        if outgoing.has_cts || !outgoing.wants_cts || end > outgoing.end {
            return Err(ProtocolError);
        }
        let share = (end > outgoing.claimed).then_some(frame.header.tag);
        let method = match share {
            Some(packet::WRITE) => self.direct_method(link, id, cts.buffer, end),
            _ => TransferMethod::Frames,
        };
        let outgoing = &mut self.outgoing[id];
        (outgoing.end, outgoing.has_cts, outgoing.method) = (end, true, method);
        outgoing.awaits_ack = share == Some(packet::AWAIT_ACK);
        (outgoing.receive, outgoing.counter, outgoing.target) =
            (cts.receive, cts.counter, cts.buffer);
        self.deregister(link, id);
        self.resume_push(link, id);
        Ok(())
    }

    pub(super) fn on_ack(&mut self, link: Link, id: u32, from: usize) -> Result<(), ProtocolError> {
        self.check_named(link, id, true)?;
        if from as u64 == packet::RECEIPT {
            return self.on_receipt(link, id);
        }
        let outgoing = &mut self.outgoing[id];
        if !outgoing.has_cts || !(outgoing.claimed..=outgoing.end).contains(&from) {
            return Err(ProtocolError);
        }
        (outgoing.end, outgoing.counter, outgoing.awaits_ack) =
            (from, WorkCounter::default(), false);
        self.resume_push(link, id);
        Ok(())
    }

    /// Completes a send that has its CTS, or queues it for more work, unless it is queued already.
    pub(super) fn resume_push(&mut self, link: Link, id: u32) {
        let outgoing = &mut self.outgoing[id];
        if outgoing.is_starting || outgoing.is_pushing || outgoing.awaits_ack {
        } else if outgoing.front == outgoing.end {
            if !outgoing.awaits_receipt {
                self.complete_after_controls(link, id);
            }
        } else {
            outgoing.is_pushing = true;
            self.links.of(link).pushes.push_back(id);
            self.mark_busy(link);
        }
    }

    /// Moves what has space, up to a link's share of a pass. Returns whether anything moved.
    pub(super) fn push(&mut self, link: Link) -> bool {
        let (mut work, mut unread) = (0, 0);
        while let Some(&id) = self.links.of(link).pushes.front()
            && (work < PASS_BYTES || self.outgoing[id].front < self.outgoing[id].claimed)
        {
            // In an exchange, each end then sends from lines that it has only just read.
            if unread >= PASS_BYTES && !self.links.of(link).inbound.is_empty() {
                unread = 0;
                self.drain(link);
                continue;
            }
            let Some(len) = self.push_chunk(link, id) else {
                break;
            };
            (work, unread) = (work + len + OVERHEAD, unread + len);
            let outgoing = &mut self.outgoing[id];
            let is_finished = outgoing.front == outgoing.end;
            let is_complete = is_finished && !outgoing.awaits_receipt;
            // With nothing left to claim, the send waits for the ACK outside the queue.
            if is_finished || len == 0 {
                outgoing.is_pushing = false;
                self.links.of(link).pushes.pop_front();
            }
            if is_complete {
                self.complete_after_controls(link, id);
            }
        }
        work != 0
    }

    /// Moves one chunk and returns its length: 0 if none is left to claim, `None` without space.
    fn push_chunk(&mut self, link: Link, id: u32) -> Option<usize> {
        let total = self.requests[id].status.len;
        let protocol = *self.protocol(link, total);
        let (request, outgoing) = (&self.requests[id], &mut self.outgoing[id]);
        let (front, left) = (outgoing.front, outgoing.end - outgoing.front);
        if left == 0 {
            return Some(0);
        }
        // Long frames go from buffer to buffer, so neither end may be a callback.
        if let Rendezvous::Stream(chunk) = protocol.rendezvous
            && !request.has_callback
            && outgoing.target.address != 0
        {
            let payload = request.source().part(front, left.min(chunk));
            let header = header(packet::DATA, outgoing.receive, front as u64);
            (network(&mut self.fabric).send_long(link, header, payload)).then_some(())?;
            outgoing.front += payload.len();
            outgoing.claimed = outgoing.front;
            return Some(payload.len());
        }
        if outgoing.claimed == front {
            let mut chunk = match protocol.rendezvous {
                Rendezvous::Direct(direct) if outgoing.method != TransferMethod::Frames => {
                    direct.chunk(outgoing.method, total)
                }
                // No more is claimed than can leave now, or the receiver would wait for a later
                // call. A claim waits for the stores before it, so one serves several frames.
                _ => {
                    let frame = self.fabric.space(link, left.min(protocol.chunk))?;
                    frame.max(self.fabric.local().headroom(link).min(4 * PASS_BYTES))
                }
            };
            if outgoing.counter.exists() {
                let claimed = (self.fabric.local()).claim(link, outgoing.counter, false, chunk);
                chunk = claimed.unwrap_or(0);
            }
            outgoing.claimed += chunk.min(left);
        }
        let len = outgoing.claimed - front;
        if len == 0 {
            return Some(0);
        }
        if outgoing.method != TransferMethod::Frames {
            let (target, chunk) = (outgoing.target.at(front), request.source().part(front, len));
            // SAFETY: the chunk is within what the CTS described, and was claimed from the work
            // counter. The receiver keeps its buffer until FINs have covered the message.
            if unsafe { self.fabric.local().write(link, target, chunk) } {
                outgoing.front += len;
                let fin = Control::bare(packet::FIN, outgoing.receive, len);
                self.queue(link, fin);
                self.send_controls(link);
                return Some(len);
            }
            outgoing.method = TransferMethod::Frames;
        }
        self.send_chunk(link, id, packet::DATA)
    }
}
