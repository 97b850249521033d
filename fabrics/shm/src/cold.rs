//! The frames of a *cold* link, which has no ring.
//!
//! They go to the peer's inbox. A few go over its socket instead, until its hello has brought the
//! inbox or while that is full, so that a short send never waits for a busy peer. Each has a sequence
//! number. So has a new ring, and later frames wait until that ring has closed: one order thus holds
//! however often the link changes its path. `promotion` decides when it does.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;

use rustix::io::Errno;

use super::inbox::{self, Cells, Envelope, Inbox};
use super::link_state::{Intake, LinkState};
use super::oob::Oob;
use super::promotion::NewRing;
use super::socket::Delivery;
use super::{INLINE, Shm};
use ringway_fabric_base::{Buf, Frame, Header, Link, Loss, memcheck};

/// A link that has lately sent more frames than this gains from a ring, if its peer's inbox will
/// not take them.
const FRAMES_BY_SOCKET: u32 = 4;

/// The token of a cold frame. A ring's tokens are odd.
pub(super) const COLD: u32 = 0;

/// What has a place in a link's order.
pub(super) enum Arrival {
    InInbox(Envelope, Cells),
    BySocket(Envelope, Vec<u8>),
    Ring(NewRing),
}

/// One link's order.
#[derive(Default)]
pub(super) struct Sequence {
    pub sent: u32,
    received: u32,
    /// What has yet to be consumed, by sequence number.
    arrivals: VecDeque<(u32, Arrival)>,
}

/// The space for the next frame, which another sender cannot take once it has been promised.
pub(super) enum Reserved {
    Cells(Inbox, Cells),
    Connection(OwnedFd),
}

impl LinkState {
    /// What is next in order, unless it has yet to arrive or must wait for the ring.
    fn next_arrival(&self) -> Option<&Arrival> {
        let (sequence, arrival) = self.sequence.arrivals.front()?;
        (*sequence == self.sequence.received && self.intake != Intake::Ring).then_some(arrival)
    }

    pub fn has_cold_frame(&self) -> bool {
        self.next_arrival().is_some()
    }

    fn take_arrival(&mut self) -> Option<Arrival> {
        self.sequence.received = self.sequence.received.wrapping_add(1);
        self.sequence.arrivals.pop_front().map(|it| it.1)
    }
}

impl Shm {
    /// [`Frames::space`](ringway_fabric_base::Frames::space) on a link that is connected and has no
    /// ring to send by. After `None` it may have one.
    pub(super) fn cold_space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        let len = wanted.min(inbox::LONGEST);
        let fits = |it: &Reserved| !matches!(it, Reserved::Cells(_, it) if it.capacity() < len);
        if !(self.reserved.as_ref()).is_some_and(|it| it.0 == link && fits(&it.1)) {
            self.release_reserved();
            let reserved = self.reserve(link, len.max(INLINE));
            self.is_space_awaited |= reserved.is_none();
            self.reserved = Some((link, reserved?));
        }
        Some(len)
    }

    fn reserve(&mut self, link: Link, len: usize) -> Option<Reserved> {
        let is_quiet = self.recent_frames(link) < FRAMES_BY_SOCKET;
        if !is_quiet && self.links[link].inbound.is_none() {
            self.read_socket();
        }
        let state = &self.links[link];
        let (inbound, is_forced) = (state.inbound.as_ref(), state.spills.is_forced);
        if state.has_ring_out() {
            return None;
        } else if let Some(inbound) = inbound
            && let Some(cells) = inbound.inbox().claim(inbound.link, len)
        {
            return Some(Reserved::Cells(inbound.inbox(), cells));
        }
        let by_socket = match is_quiet {
            true => is_forced || inbound.is_none(),
            false => is_forced && !self.promote(link),
        };
        let contact = self.links[link].contact().filter(|_| by_socket)?;
        let connection = self.socket.dial(contact);
        if let Err(errno @ (Errno::MFILE | Errno::NFILE)) = connection {
            self.refuse(link, "send it a frame", errno.into());
        }
        connection.ok().map(Reserved::Connection)
    }

    /// Gives back space that was promised and not used.
    pub(super) fn release_reserved(&mut self) {
        if let Some((_, Reserved::Cells(inbox, cells))) = self.reserved.take() {
            inbox.free(cells);
        }
    }

    /// Sends a frame for which [`Shm::cold_space`] has just found space.
    pub(super) fn send_cold(&mut self, link: Link, header: Header, payload: Buf) {
        let (state, reserved) = (&mut self.links[link], self.reserved.take());
        let peer_link = state.inbound.as_ref().map_or(0, |it| it.link);
        let envelope = Envelope::new(peer_link, state.sequence.sent, header, payload.len());
        state.sequence.sent = state.sequence.sent.wrapping_add(1);
        match reserved.expect("there was space").1 {
            Reserved::Cells(inbox, cells) => {
                inbox.publish(cells, envelope, payload);
                self.ring_for_inbox(link, cells.bank);
            }
            Reserved::Connection(connection) => {
                let message = (Oob::Frame(envelope), &payload.to_vec()[..]);
                match self.socket.send_over(&connection, state.id, message) {
                    Delivery::Queued => {}
                    Delivery::Failed(errno) => self.refuse(link, "send it a frame", errno.into()),
                    Delivery::TryLater => {
                        self.refuse(link, "send it a frame", Errno::NOBUFS.into())
                    }
                    _ => self.mark_dying(link, Loss::exited()),
                }
            }
        }
        self.count_cold_frame(link);
    }

    /// Takes the new frames of one bank of the inbox.
    pub(super) fn collect(&mut self, bank: usize) {
        let inbox = self.pool.inbox();
        for (envelope, cells) in inbox.take(bank) {
            let (link, arrival) = (Link(envelope.link), Arrival::InInbox(envelope, cells));
            // A peer has the inbox only from a hello of this end's.
            match self.links.table.get(link).is_some_and(|it| it.is_greeted) {
                true => self.add_arrival(link, envelope.sequence, arrival),
                false => inbox.free(cells),
            }
        }
    }

    pub(super) fn add_arrival(&mut self, link: Link, sequence: u32, arrival: Arrival) {
        let state = &mut self.links[link];
        let Sequence {
            received, arrivals, ..
        } = &mut state.sequence;
        let ahead = |sequence: u32| sequence.wrapping_sub(*received);
        let place = arrivals.partition_point(|it| ahead(it.0) <= ahead(sequence));
        arrivals.insert(place, (sequence, arrival));
        match state.is_deaf() {
            true => self.drop_arrivals(link),
            false => self.resume_order(link),
        }
    }

    /// Opens a ring whose turn has come, and polls the link if a frame's has.
    pub(super) fn resume_order(&mut self, link: Link) {
        let state = &mut self.links[link];
        match state.next_arrival() {
            Some(Arrival::Ring(_)) => {
                if let Some(Arrival::Ring(ring)) = state.take_arrival() {
                    self.open_ring(link, ring);
                }
            }
            Some(_) => self.activate(link),
            None => {}
        }
    }

    pub(super) fn drop_arrivals(&mut self, link: Link) {
        for (_, arrival) in self.links[link].sequence.arrivals.drain(..) {
            if let Arrival::InInbox(_, cells) = arrival {
                self.pool.inbox().free(cells);
            }
        }
    }

    #[inline(never)]
    pub(super) fn peek_cold(&mut self, link: Link) -> Option<Frame> {
        let state = &self.links[link];
        if !state.sequence.arrivals.is_empty() && !state.has_cold_frame() {
            // What comes first may have been sent over the socket.
            self.read_socket();
        }
        let (envelope, start) = match self.links[link].next_arrival()? {
            Arrival::InInbox(envelope, cells) => {
                let start = self.pool.inbox().payload(*cells).address();
                memcheck::written_elsewhere(start, envelope.len as usize);
                (envelope, start.cast_const())
            }
            Arrival::BySocket(envelope, payload) => (envelope, payload.as_ptr()),
            Arrival::Ring(_) => unreachable!("a ring is opened as its turn comes"),
        };
        Some(Frame {
            header: envelope.header(),
            // SAFETY: the length was checked on arrival, and the payload stays until it is consumed.
            payload: unsafe { Buf::new(start, envelope.len as usize) },
            long_len: 0,
            token: COLD,
        })
    }

    #[inline(never)]
    pub(super) fn consume_cold(&mut self, link: Link) {
        if let Some(Arrival::InInbox(_, cells)) = self.links[link].take_arrival() {
            self.pool.inbox().free(cells);
        }
        self.resume_order(link);
    }
}
