//! Ending a link to a peer that may live on.
//!
//! Each end sends one Goodbye as its last message, once it will touch the other's memory no more.
//! The end that hangs up does so at once, and the other when it has read its last frame. After both,
//! either may free everything, and a message from the other's id opens a new link.

use super::Shm;
use super::link_state::Health;
use super::oob::Oob;
use super::ring_pair::RingPair;
use super::socket::Delivery;
use ringway_fabric_base::{Link, Loss};

/// A link's Goodbyes.
#[derive(Clone, Copy, Default)]
pub(super) struct Goodbyes {
    /// This end reads no more frames, and its Goodbye has been sent or waits to be.
    pub is_said: bool,
    is_sent: bool,
    pub is_received: bool,
}

impl Goodbyes {
    pub fn are_exchanged(self) -> bool {
        self.is_sent && self.is_received
    }
}

impl Shm {
    /// See [`Fabric::hang_up`](ringway_fabric_base::Fabric::hang_up).
    pub fn hang_up(&mut self, link: Link) {
        self.release_reserved();
        self.read_socket();
        let Some(state) = self.links.table.get_mut(link) else {
            return;
        };
        state.rings = RingPair::closed();
        if !state.is_greeted && state.inbound.is_none() {
            // Neither end has any of the other's memory.
            state.goodbyes = Goodbyes {
                is_said: true,
                is_sent: true,
                is_received: true,
            };
            self.mark_dying(link, Loss::removed());
        } else if state.is_alive() {
            state.health = Health::Leaving;
        }
        self.drop_arrivals(link);
        self.forget_rings(link);
        self.unsent_hellos.retain(|&other| other != link);
        self.say_goodbye(link);
    }

    pub(super) fn say_goodbye(&mut self, link: Link) {
        if !std::mem::replace(&mut self.links[link].goodbyes.is_said, true) {
            self.unsent_goodbyes.push(link);
            self.send_goodbyes();
        }
    }

    pub(super) fn send_goodbyes(&mut self) {
        for link in std::mem::take(&mut self.unsent_goodbyes) {
            // A connection keeps its place behind the hellos and frames, which a datagram would not.
            let send = |to| match self.socket.dial(to) {
                Ok(connection) => (self.socket).send_over(&connection, to.id, (Oob::Goodbye, &[])),
                Err(errno) => Err(errno).into(),
            };
            match self.links[link].contact().map(send) {
                Some(Delivery::TryLater | Delivery::Failed(_)) => self.unsent_goodbyes.push(link),
                Some(Delivery::Queued) => {
                    self.links[link].goodbyes.is_sent = true;
                    self.unbind_if_over(link);
                }
                _ => self.mark_dying(link, Loss::exited()),
            }
        }
    }

    pub(super) fn on_goodbye(&mut self, link: Link) {
        self.links[link].goodbyes.is_received = true;
        self.mark_dying(link, Loss::removed_by_peer());
        self.unbind_if_over(link);
        if self.links[link].is_dead() {
            self.say_goodbye(link);
        }
    }

    fn unbind_if_over(&mut self, link: Link) {
        if self.links[link].goodbyes.are_exchanged() {
            self.links.peers.unbind(link);
        }
    }
}
