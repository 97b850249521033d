//! The path of a frame through shared memory.

use std::ops::Range;

use ringway_fabric_base::{Buf, Coalesce, FastPath, FastPeek, Frame, Frames, Header, Link, copy};

use super::cold::COLD;
use super::doorbell::{PARKED, STARVED};
use super::link_state::{Intake, LinkState};
use super::pool::{BLOCK, WARM_STEP};
use super::ring_pair::{LONGEST, ONE_LINE, POOLED, RingPair};
use super::staging::Descriptor;
use super::{INLINE, Shm};

impl Shm {
    /// Whether the ring has space, after taking credit if need be.
    #[inline]
    pub(super) fn ring_fits(&mut self, link: Link, len: usize) -> bool {
        let state = &mut self.links[link];
        state.rings.fits(len)
            || state.is_alive() && {
                state.rings.take_credit();
                state.rings.fits(len)
            }
    }

    /// Whether frames go by the ring, with no spill queue to think of.
    #[inline(always)]
    fn is_plain(&self, link: Link) -> bool {
        (self.links.table.get(link)).is_some_and(|it| it.has_ring_out() && !it.spills.diverts)
    }

    /// The space on a link that is not plain, and whether it is cold.
    #[inline(never)]
    fn other_space(&mut self, link: Link, wanted: usize) -> (Option<usize>, bool) {
        let is_cold = |shm: &Shm| !shm.links[link].has_ring_out();
        let may_be_cold = self.connect(link) && is_cold(self);
        match may_be_cold.then(|| self.cold_space(link, wanted)).flatten() {
            None if !is_cold(self) => (self.space_or_spill(link, wanted), false),
            space => (space, true),
        }
    }

    #[inline(never)]
    fn send_other(&mut self, link: Link, header: Header, payload: Buf) -> bool {
        if !self.links[link].has_ring_out()
            && let (space, true) = self.other_space(link, payload.len())
        {
            let fits = space == Some(payload.len());
            return fits
                .then(|| self.send_cold(link, header, payload))
                .is_some();
        }
        self.send_or_spill(link, header, payload)
    }

    /// Sends a frame by the ring, with its payload there or in the pool.
    #[inline(always)]
    pub(super) fn send_by_ring(&mut self, link: Link, header: Header, payload: Buf) -> bool {
        // In a ping-pong, even a few lines cross sooner from a warm block than from the ring.
        let (state, len) = (&self.links[link], payload.len());
        let is_warm = || state.bounce.count() != 0 || state.quota.is_warm(len);
        let staged = (len > INLINE || len > ONE_LINE && is_warm())
            && len <= BLOCK
            && self.ring_fits(link, size_of::<Descriptor>())
            && self.can_stage(link, len);
        let sent = staged || len <= LONGEST && self.ring_fits(link, len);
        let state = &mut self.links[link];
        state.starved = !sent;
        if staged {
            // SAFETY: `can_stage` has just accepted this length.
            unsafe { self.send_staged(link, header, payload) };
        } else if sent {
            state.rings.send(header, 0, payload);
            if len > ONE_LINE {
                state.quota.record_len(len);
            }
        } else {
            return false;
        }
        self.notify(link, PARKED);
        true
    }

    /// [`Frames::space`], in the ring and the pool.
    #[inline(always)]
    pub(super) fn ring_space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        let space = if !self.ring_fits(link, INLINE) {
            None
        } else if wanted <= INLINE || self.can_stage(link, wanted.min(BLOCK)) {
            Some(wanted.min(BLOCK))
        } else if self.links[link].quota.is_empty() {
            // The peer holds no block that it could return, so waiting might never end.
            Some(wanted.min(LONGEST)).filter(|&len| self.ring_fits(link, len))
        } else {
            None
        };
        self.links[link].starved = space.is_none();
        space
    }

    /// Uses idle time to take ownership of the lines that more frames like the last would need.
    #[inline(never)]
    fn warm_up(&mut self, link: Link) {
        let state = &mut self.links[link];
        if !state.is_alive() {
            state.quota.stop_warming();
        }
        if state.quota.wants_warming() {
            (state.quota).warm_up(&mut self.pool, &state.rings, &state.copiers);
        } else {
            state.rings.warm_up(WARM_STEP);
        }
    }
}

impl Frames for Shm {
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        match self.is_plain(link) {
            true => self.ring_space(link, wanted),
            false => self.other_space(link, wanted).0,
        }
    }

    #[inline]
    fn send(&mut self, link: Link, header: Header, payload: Buf, _: Coalesce) -> bool {
        match self.is_plain(link) {
            true => self.send_by_ring(link, header, payload),
            false => self.send_other(link, header, payload),
        }
    }

    /// A frame that is taken is in shared memory or the peer's socket, and so has left.
    #[inline(always)]
    fn backlog(&mut self, _: Link) -> Range<u64> {
        0..0
    }

    #[inline(always)]
    fn peek(&mut self, link: Link) -> Option<Frame> {
        let state = self.links.table.get(link)?;
        if state.intake != Intake::Ring {
            return self.peek_cold(link);
        }
        let frame = state.rings.peek()?;
        if frame.token & POOLED != 0 {
            return self.peek_staged(link, &frame);
        } else if !RingPair::is_valid(&frame) {
            self.protocol_error(link);
            return None;
        }
        Some(frame)
    }

    #[inline(always)]
    fn consume(&mut self, link: Link, frame: &Frame) {
        if frame.token == COLD {
            return self.consume_cold(link);
        } else if frame.token & POOLED != 0 {
            if self.links[link].spills.is_reading && !self.consume_spilled(link, frame) {
                return;
            }
            let state = &mut self.links[link];
            state.bounce.on_consumed();
            state.quota.on_reply();
        }
        if let Some(state) = self.links.table.get_mut(link)
            && state.rings.consume(frame)
            && state.wake_flags.is_set(STARVED)
        {
            self.ring_doorbell(link, STARVED);
        }
    }

    fn close(&mut self, link: Link) {
        if !self.links[link].is_dead() {
            self.protocol_error(link);
        }
    }
}

#[inline(always)]
fn peek_tiny(state: Option<&LinkState>) -> FastPeek {
    match state.map(|it| (it.rings.peek(), it)) {
        Some((Some(frame), _)) if RingPair::is_tiny(&frame) => FastPeek::Tiny(frame),
        Some((None, state)) if state.intake == Intake::Ring => FastPeek::Empty,
        Some(_) => FastPeek::Other,
        None => FastPeek::Absent,
    }
}

impl FastPath for Shm {
    #[inline(always)]
    fn send_tiny(&mut self, link: Link, header: Header, payload: Buf) -> bool {
        let (Some(state), ..=copy::TINY) = (self.links.table.get_quickly(link), payload.len())
        else {
            return false;
        };
        let sent = state.rings.send(header, 0, payload);
        if sent && state.wake_flags.is_set(PARKED) {
            self.ring_doorbell(link, PARKED);
        }
        sent
    }

    #[inline(always)]
    fn send_now(&mut self, link: Link, header: Header, payload: Buf) -> bool {
        self.links.table.get(link).is_some() && self.send(link, header, payload, Coalesce::Never)
    }

    #[inline(always)]
    fn peek_tiny(&mut self, link: Link) -> FastPeek {
        peek_tiny(self.links.table.get(link))
    }

    #[inline(always)]
    fn peek_tiny_quickly(&mut self, link: Link) -> FastPeek {
        peek_tiny(self.links.table.get_quickly(link).as_deref())
    }

    #[inline(always)]
    fn idle(&mut self, link: Link) {
        match self.links.table.get(link) {
            Some(state) if state.quota.wants_warming() || state.rings.wants_warming() => {
                self.warm_up(link)
            }
            Some(state) => {
                state.bounce.prefetch_reply();
                state.rings.prefetch_reply();
            }
            None => {}
        }
    }

    fn headroom(&self, link: Link) -> usize {
        let headroom = |state: &LinkState| state.quota.headroom() + state.bounce.count() * BLOCK;
        self.links.table.get(link).map_or(0, headroom)
    }
}
