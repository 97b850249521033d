//! Removing a peer, which may live on.
//!
//! The engine drops the link's state at once, and from then on treats the number as a lost peer's.
//! A request whose buffer the peer or the fabric may still touch ends when the fabric reports the
//! link, which is also when the fabric frees it.

use ringway_fabrics::{Fabric, Link, Loss, PerLink};

use super::requests::{Purpose, Stage};
use super::{Core, LinkState};
use crate::Peer;

/// The engine's state of each link that is in use.
pub(super) struct Links {
    pub live: PerLink<LinkState>,
    /// By index: the latest link that was removed. The earlier ones have lower numbers.
    removed: Vec<Option<Link>>,
    /// Stands in for the state of each of those.
    placeholder: Box<LinkState>,
}

impl Default for Links {
    fn default() -> Links {
        Links {
            live: PerLink::default(),
            removed: Vec::new(),
            placeholder: Box::new(LinkState {
                lost: Some(Box::new(Loss::removed())),
                ..LinkState::default()
            }),
        }
    }
}

impl Links {
    #[inline(always)]
    pub fn of(&mut self, link: Link) -> &mut LinkState {
        if self.live.get(link).is_none() {
            return self.open(link);
        }
        // SAFETY: the link has state, as was just checked.
        unsafe { self.live.get_mut(link).unwrap_unchecked() }
    }

    #[cold]
    #[inline(never)]
    fn open(&mut self, link: Link) -> &mut LinkState {
        match self.is_removed(link) {
            true => &mut self.placeholder,
            false => self.live.get_or_insert_with(link, LinkState::default),
        }
    }

    #[inline(always)]
    pub fn has_removed_any(&self) -> bool {
        !self.removed.is_empty()
    }

    #[inline(always)]
    pub fn is_removed(&self, link: Link) -> bool {
        self.has_removed_any()
            && matches!(self.removed.get(link.index()), Some(Some(latest)) if link.0 <= latest.0)
    }

    /// Why a link has ended, if it has.
    pub fn loss(&self, link: Link) -> Option<&Loss> {
        let placeholder = || self.is_removed(link).then_some(&*self.placeholder);
        self.live.get(link).or_else(placeholder)?.lost.as_deref()
    }

    fn remove(&mut self, link: Link) {
        self.live.remove(link);
        let len = self.removed.len().max(link.index() + 1);
        self.removed.resize(len, None);
        self.removed[link.index()] = Some(link);
    }
}

impl<F: Fabric> Core<F> {
    #[inline(always)]
    pub fn is_removed(&self, peer: Peer) -> bool {
        self.links.is_removed(peer.0)
    }

    pub fn remove_peer(&mut self, peer: Peer) {
        self.require_known(peer);
        if self.is_removed(peer) {
            return;
        }
        let link = peer.0;
        self.complete_what_has_left(link);
        self.retain_peer(peer);
        self.keep_loans_in_use(link);
        self.links.remove(link);
        self.busy.retain(|&other| other != link);
        self.departures.lost.retain(|&other| other != link);
        (self.known_peers, self.any_lost) = (0, true);
        self.unexpected.budget.forget(link);
        self.discard_messages_from(peer);
        self.fabric.hang_up(link);
        for id in self.requests.ids() {
            if !self.is_in_use(link, id) {
                self.end_for_loss(link, id, false);
            }
        }
        self.departures.removed.push(link);
        self.try_free_removed(link);
        self.requests.take_failure(Some(peer));
        self.note_move();
    }

    /// Whether the peer or the fabric may still touch a request's buffer, after a hang-up.
    fn is_in_use(&self, link: Link, id: u32) -> bool {
        let request = &self.requests[id];
        match request.stage {
            _ if request.link() != link => false,
            Stage::InFlight | Stage::Closing if !self.fabric.is_local(link) => true,
            Stage::InFlight if !request.has_callback => match request.purpose {
                Purpose::Send => self.outgoing[id].front < self.outgoing[id].end,
                // Only the part after a head is copied directly.
                Purpose::Receive | Purpose::PrivateReceive | Purpose::InPlace => {
                    self.incoming[id].head < self.incoming[id].end
                }
                _ => false,
            },
            _ => false,
        }
    }

    /// Follows the fabric's report of a link that was removed.
    pub(super) fn end_removed(&mut self, link: Link) {
        if !self.try_free_removed(link) {
            self.end_requests_of_removed(link);
        }
    }

    /// Has the fabric free a removed link, if it can yet.
    pub(super) fn try_free_removed(&mut self, link: Link) -> bool {
        let is_freed = self.departures.removed.contains(&link) && self.fabric.forget(link);
        if is_freed {
            self.departures.removed.retain(|&other| other != link);
            self.end_requests_of_removed(link);
        }
        is_freed
    }

    fn end_requests_of_removed(&mut self, link: Link) {
        for id in self.requests.ids() {
            self.end_for_loss(link, id, true);
        }
        self.requests.take_failure(Some(Peer(link)));
        self.note_move();
    }
}
