//! A receive that has matched an RTS, and the frames that bring the rest of its message.

use std::cmp::Ordering;
use std::time::Duration;

use ringway_fabrics::{
    Buf, BufMut, Fabric, Frame, GRANULE, Link, MemoryDescriptor, Streams, TransferMethod,
    WorkCounter, memcheck,
};

use super::packet::{self, Control, Rts};
use super::requests::{Purpose, Stage};
use super::table::Copying;
use super::{Core, ProtocolError, network};
use crate::Status;

/// A receive that has matched an RTS. Offsets are from the start of the message.
#[derive(Clone, Copy, Default)]
pub(super) struct Incoming {
    /// The bytes that are still to arrive, by any path.
    pub missing: usize,
    /// Those of them that the peer has not yet been asked for. A queue holds the request meanwhile.
    pub unrequested: usize,
    /// The CTS asks for the part between these.
    pub head: usize,
    pub end: usize,
    /// What the RTS said.
    pub send: u32,
    pub source: MemoryDescriptor,
    pub method: TransferMethod,
    pub counter: WorkCounter,
    /// While it has a work counter: who copies, and since when.
    pub copying: Copying,
    pub began: Duration,
    /// The receiver has itself copied all from here on.
    pub back: usize,
    /// The receiver has claimed from the work counter, so the sender waits for an ACK.
    pub owes_ack: bool,
    pub owes_receipt: bool,
}

/// The bytes of the receives from one peer that have begun and are not whole.
#[derive(Default)]
pub(super) struct InboundBytes {
    now: usize,
    /// The most since there was none, without receives that reuse the buffer of the one before.
    peak: usize,
    last_buffer: usize,
}

impl InboundBytes {
    pub fn peak(&self) -> usize {
        self.peak
    }

    pub fn is_empty(&self) -> bool {
        self.now == 0
    }

    fn add(&mut self, buffer: usize, len: usize) {
        self.now = self.now.saturating_add(len);
        let is_reused = std::mem::replace(&mut self.last_buffer, buffer) == buffer;
        self.peak = self.peak.max(if is_reused { len } else { self.now });
    }

    fn remove(&mut self, len: usize) {
        self.now = self.now.saturating_sub(len);
        self.peak = if self.now == 0 { 0 } else { self.peak };
    }
}

/// Where a peer's Head frames go.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Reassembly {
    #[default]
    Nowhere,
    Receive {
        id: u32,
        offset: u32,
    },
    Unexpected(u32),
}

impl<F: Fabric> Core<F> {
    /// Joins a receive to an RTS, of whose head some has arrived.
    pub(super) fn begin(&mut self, id: u32, status: Status, rts: Rts, arrived: &[u8]) {
        self.count_received(status.len);
        let (link, request) = (status.peer.0, &mut self.requests[id]);
        (request.stage, request.status) = (Stage::InFlight, status);
        if request.purpose == Purpose::InPlace {
            self.provide_buffer(id);
        }
        let head = rts.head as usize;
        let end = status.len.min(self.requests[id].capacity()).max(head);
        let incoming = Incoming {
            missing: end,
            head,
            end,
            send: rts.send_id(),
            owes_receipt: rts.wants_receipt(),
            source: rts.buffer,
            ..Incoming::default()
        };
        self.incoming.set(id, incoming);
        let state = self.links.of(link);
        if state.lost.is_some() && arrived.len() < end {
            return self.requests.end(id, Stage::Lost);
        }
        state
            .inbound
            .add(self.requests[id].sink().start().addr(), end);
        if arrived.len() < head {
            let offset = arrived.len() as u32;
            state.reassembly = Reassembly::Receive { id, offset };
        }
        if end > head {
            self.request_rest(link, id);
        } else if rts.send != Rts::NO_REPLY {
            self.queue(link, Control::bare(packet::CTS, rts.send_id(), 0));
        }
        // The sender can work while the head is copied.
        self.send_controls(link);
        self.deliver(id, 0, arrived.into());
        self.incoming[id].missing -= arrived.len();
        self.complete_if_whole(link, id);
    }

    pub(super) fn on_head(&mut self, link: Link, frame: &Frame) -> Result<(), ProtocolError> {
        let (id, offset) = match self.links.of(link).reassembly {
            Reassembly::Receive { id, offset } => (id, offset as usize),
            Reassembly::Unexpected(message) => {
                return self.store_head(link, message, frame.payload);
            }
            Reassembly::Nowhere => return Err(ProtocolError),
        };
        self.advance_head(link, id, offset + frame.payload.len())?;
        self.on_chunk(link, id, offset, frame.payload)
    }

    /// Notes that a receive's head has come as far as `next`.
    #[inline(always)]
    fn advance_head(&mut self, link: Link, id: u32, next: usize) -> Result<(), ProtocolError> {
        self.links.of(link).reassembly = match next.cmp(&self.incoming[id].head) {
            Ordering::Less => Reassembly::Receive {
                id,
                offset: next as u32,
            },
            Ordering::Equal => Reassembly::Nowhere,
            Ordering::Greater => return Err(ProtocolError),
        };
        Ok(())
    }

    pub(super) fn on_chunk(
        &mut self,
        link: Link,
        id: u32,
        offset: usize,
        chunk: Buf,
    ) -> Result<(), ProtocolError> {
        self.check_named(link, id, false)?;
        let Incoming { end, missing, .. } = self.incoming[id];
        // A callback is promised its pieces in order, and whole granules but for the last.
        let is_due = offset == end.wrapping_sub(missing) && offset.is_multiple_of(GRANULE);
        if self.requests[id].has_callback && !is_due {
            return Err(ProtocolError);
        }
        self.deliver(id, offset, chunk);
        self.on_fin(link, id, chunk.len())
    }

    /// Reads more of a long frame into its receive's buffer. Returns whether the frame is whole.
    pub(super) fn on_long(&mut self, link: Link, frame: &Frame) -> Result<bool, ProtocolError> {
        if frame.header.kind == packet::HEAD {
            return self.on_long_head(link, frame);
        }
        let (id, len) = (frame.header.data, frame.long_len as usize);
        self.check_named(link, id, false)?;
        let into = (self.requests[id].sink()).part(frame.header.tag as usize, len);
        if frame.header.kind != packet::DATA || into.len() != len {
            return Err(ProtocolError);
        }
        let is_whole = network(&mut self.fabric).receive_long(link, into);
        self.note_move();
        if is_whole {
            self.on_fin(link, id, len)?;
        }
        Ok(is_whole)
    }

    /// As [`Core::on_long`], for a head. That passes through a bounce buffer unless, as the frame
    /// begins, a receive has matched it and has a buffer with space for it.
    fn on_long_head(&mut self, link: Link, frame: &Frame) -> Result<bool, ProtocolError> {
        let (len, state) = (frame.long_len as usize, self.links.of(link));
        self.moves = self.moves.wrapping_add(1);
        if let Reassembly::Receive { id, offset } = state.reassembly
            && state.bounce.is_none()
            && let into = self.requests[id].sink().part(offset as usize, len)
            && into.len() == len
            && !self.requests[id].has_callback
        {
            if !network(&mut self.fabric).receive_long(link, into) {
                return Ok(false);
            }
            self.advance_head(link, id, offset as usize + len)?;
            return self.on_fin(link, id, len).map(|()| true);
        }
        let (room, spare) = (self.unexpected.budget.room(), &mut self.unexpected.spare);
        let mut bounce =
            (state.bounce.take()).unwrap_or_else(|| spare.take(len.max(GRANULE), room));
        // SAFETY: the vector has this capacity, and keeps its memory until the frame is whole.
        let into = unsafe { BufMut::new(bounce.as_mut_ptr(), len) };
        if !network(&mut self.fabric).receive_long(link, into) {
            state.bounce = Some(bounce);
            return Ok(false);
        }
        // SAFETY: the fabric has written all these bytes, and the vector outlives the call below.
        let payload = unsafe { Buf::new(bounce.as_ptr(), len) };
        let handled = self.on_head(link, &Frame::new(frame.header, payload));
        (self.unexpected.spare).keep(bounce, self.unexpected.budget.room());
        handled.map(|()| true)
    }

    /// Counts bytes that the sender has put in place.
    pub(super) fn on_fin(&mut self, link: Link, id: u32, len: usize) -> Result<(), ProtocolError> {
        self.check_named(link, id, false)?;
        let incoming = &mut self.incoming[id];
        if incoming.method == TransferMethod::Rdma {
            return Err(ProtocolError);
        }
        let left = incoming.missing.checked_sub(len);
        incoming.missing = (left.filter(|&it| it >= incoming.unrequested)).ok_or(ProtocolError)?;
        self.links.of(link).pulls.sender_is_working();
        self.complete_if_whole(link, id);
        Ok(())
    }

    /// Tells valgrind that the peer or an adapter may have written a request's first `len` bytes.
    pub(super) fn note_direct_writes(&self, id: u32, len: usize) {
        let written = self.requests[id].sink().part(0, len);
        memcheck::written_elsewhere(written.start(), written.len());
    }

    pub(super) fn complete_if_whole(&mut self, link: Link, id: u32) {
        if self.incoming[id].missing == 0 {
            self.links.of(link).inbound.remove(self.incoming[id].end);
            self.note_direct_writes(id, self.incoming[id].end);
            self.end_pull(link, id);
            if self.incoming[id].owes_receipt {
                self.send_receipt(link, self.incoming[id].send);
            } else if self.links.of(link).reassembly == Reassembly::Nowhere {
                self.end_head(link);
            }
            if self.requests[id].purpose == Purpose::InPlace {
                self.end_arrival(id);
            }
            self.complete_after_controls(link, id);
        }
    }
}
