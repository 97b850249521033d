//! The end of a link: refusing a peer, detecting its exit, and freeing its resources.

use std::io;
use std::time::Duration;

use rustix::io::Errno;

use super::Shm;
use super::link_state::Health;
use super::oob::Oob;
use super::ring_pair::RingPair;
use super::socket::{Contact, Delivery};
use ringway_fabric_base::{FabricError, Link, Loss, LossKind, Progress};

/// The interval between liveness checks.
pub(super) const LIVENESS_INTERVAL: Duration = Duration::from_millis(100);
/// About how many checks all of a host's devices make in one interval, and one device's minimum.
const LIVENESS_CHECKS: usize = 64 * 64;
const LEAST_BATCH: usize = 8;

/// The kind of loss that a refusal with this error number is, at either end.
pub(super) fn kind_of(errno: i32) -> LossKind {
    match errno {
        libc::EPROTO => LossKind::Protocol,
        _ => LossKind::Resources,
    }
}

/// The loss of a peer whose socket name another user has.
pub(super) fn foreign() -> Loss {
    LossKind::Exited.because(
        "its socket is another user's, so it has exited or runs as that user; run both as one user",
    )
}

impl Shm {
    /// Ends a link because of a failure at this end, and tells the peer.
    #[cold]
    pub(super) fn refuse(&mut self, link: Link, action: &'static str, error: io::Error) {
        let errno = error.raw_os_error().unwrap_or(libc::EPROTO);
        self.refusals.push((link, errno));
        self.send_refusals();
        let cause = format!("this process {}", FabricError::system(action)(error));
        self.mark_dying(link, kind_of(errno).because(cause));
    }

    pub(super) fn send_refusals(&mut self) {
        self.refusals.retain(|&(link, errno)| {
            let send = |to| self.socket.send(to, Oob::Refusal { errno }, &[]);
            self.links.contact(link).map(send) == Some(Delivery::TryLater)
        });
    }

    /// Ends a link whose peer has sent an invalid frame.
    #[cold]
    pub(super) fn protocol_error(&mut self, link: Link) {
        self.links[link].rings = RingPair::closed();
        self.drop_arrivals(link);
        self.refuse(link, "read its frames", Errno::PROTO.into());
    }

    pub(super) fn mark_dying(&mut self, link: Link, cause: Loss) {
        let state = &mut self.links[link];
        if !state.has_ended() {
            state.health = Health::Dying(cause);
            self.dying.push(link);
            self.unsent_hellos.retain(|&other| other != link);
        }
    }

    /// Whether the peer was alive within the last 0.1 s.
    pub fn check_liveness(&mut self, link: Link) -> bool {
        if self.links[link].has_ended() {
            return false;
        } else if self.links.table.get(link).is_none()
            && (self.links.contact(link)).is_some_and(|it| self.socket.is_bound(it))
        {
            return true;
        }
        let (now, contact) = (self.now(), self.contact(link));
        let state = &mut self.links[link];
        if let Some(contact) = contact.filter(|_| now - state.seen_alive >= LIVENESS_INTERVAL) {
            state.seen_alive = now;
            if !self.socket.is_bound(contact) {
                self.mark_gone(link, contact);
            }
        }
        self.links[link].is_alive()
    }

    /// Checks a batch of peers in round robin, and up to as many more that have pending requests.
    pub(super) fn check_peers(&mut self) {
        let count = self.local.len();
        let batch = (LIVENESS_CHECKS / count.max(1)).max(LEAST_BATCH);
        let mut extra_checks = batch;
        for nth in 0..count {
            let link = self.local[(self.liveness_cursor + nth) % count];
            let is_awaited = self.links.table.get_mut(link).is_some_and(|state| {
                state.spills.sweep();
                (state.shared.iter_mut()).for_each(|it| it.arenas.sweep());
                std::mem::take(&mut state.awaited)
            });
            if nth < batch || is_awaited && extra_checks != 0 {
                extra_checks -= usize::from(nth >= batch);
                self.check_liveness(link);
            }
        }
        self.liveness_cursor = (self.liveness_cursor + batch) % count.max(1);
        self.is_check_due = count > batch;
        self.check_owner();
    }

    /// Checks, for one peer in round robin, that another user has not taken its socket name.
    fn check_owner(&mut self) {
        self.owner_cursor = (self.owner_cursor + 1) % self.local.len().max(1);
        if let Some(&link) = self.local.get(self.owner_cursor)
            && let Some(contact) = self.links.contact(link)
            && !self.socket.is_alive(contact)
        {
            self.mark_gone(link, contact);
        }
    }

    /// Ends a link whose peer has failed a liveness check.
    fn mark_gone(&mut self, link: Link, contact: Contact) {
        match self.socket.is_foreign(contact) {
            true => self.mark_dying(link, foreign()),
            false => self.mark_dying(link, Loss::exited()),
        }
    }

    /// Whether the peer of a link that has ended may still read what it was sent, as one that was
    /// refused may.
    fn may_be_reading(&self, link: Link) -> bool {
        let state = &self.links[link];
        !state.goodbyes.is_received && state.contact().is_some_and(|it| self.socket.is_alive(it))
    }

    /// See [`Fabric::forget`](ringway_fabric_base::Fabric::forget).
    pub fn forget(&mut self, link: Link) -> bool {
        if let Some(state) = self.links.table.get(link) {
            if !state.is_dead() {
                self.check_liveness(link);
                return false;
            } else if self.may_be_reading(link) || self.unsent_goodbyes.contains(&link) {
                return false;
            }
            self.free_rings(link);
            self.links.table.remove(link);
        }
        for links in [&mut self.local, &mut self.active, &mut self.unsent_hellos] {
            links.retain(|&other| other != link);
        }
        self.refusals.retain(|other| other.0 != link);
        true
    }

    /// Frees and returns a dying link whose last frame has been consumed.
    #[cold]
    pub(super) fn reap(&mut self) -> Option<(Link, Loss)> {
        // A peer may have connected, sent and exited since the socket was last read.
        self.read_socket();
        self.release_reserved();
        (0..self.pool.inbox().banks).for_each(|bank| self.collect(bank));
        for nth in 0..self.dying.len() {
            let link = self.dying[nth];
            if self.links[link].has_frame() {
                self.activate(link);
                continue;
            }
            self.dying.swap_remove(nth);
            self.drop_arrivals(link);
            self.forget_rings(link);
            if !self.may_be_reading(link) {
                self.free_rings(link);
                // The mapping would keep the peer's pool alive.
                self.links[link].inbound = None;
            }
            let state = &mut self.links[link];
            state.rings = RingPair::closed();
            state.spills = Default::default();
            (state.shared.iter_mut()).for_each(|it| (it.arenas, it.loans) = Default::default());
            self.local.retain(|&other| other != link);
            if let Health::Dying(cause) = std::mem::replace(&mut state.health, Health::Dead) {
                self.links.in_use.retain(|&other| other != link);
                if self.links[link].goodbyes.is_received {
                    self.say_goodbye(link);
                }
                return Some((link, cause));
            }
        }
        None
    }
}
