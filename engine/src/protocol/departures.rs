//! Peers that come and go: freeing those that the owner has released, and failing the receives from
//! any source whose possible senders are all lost.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ringway_fabrics::{Fabric, Link};

use super::Core;
use super::requests::Stage;
use crate::{Error, Filter, Peer};

/// The time between two checks is a hundred times what the last one took, within these bounds.
const INTERVAL: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(200)];

#[derive(Default)]
pub(super) struct Departures {
    released: Vec<Link>,
    /// The lost links that the owner has not asked for, oldest first.
    pub lost: VecDeque<Link>,
    /// The links that were removed, and that the fabric has yet to free.
    pub removed: Vec<Link>,
    /// The only peers that send the tags whose `sender_bits` have each value.
    senders: BTreeMap<u64, Box<[Peer]>>,
    sender_bits: u64,
    next_check: Duration,
}

impl Departures {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.released.is_empty() && self.removed.is_empty() && !self.has_senders()
    }

    #[inline(always)]
    pub fn has_senders(&self) -> bool {
        !self.senders.is_empty()
    }
}

impl<F: Fabric> Core<F> {
    pub fn release_peer(&mut self, peer: Peer) {
        if self.is_removed(peer) {
            return;
        }
        self.retain_peer(peer);
        self.departures.released.push(peer.0);
        self.housekeep();
    }

    pub fn next_lost(&mut self) -> Option<Peer> {
        self.departures.lost.pop_front().map(Peer)
    }

    /// Undoes [`Core::release_peer`], if the peer has been released.
    pub fn retain_peer(&mut self, peer: Peer) {
        self.departures.released.retain(|&other| other != peer.0);
    }

    pub fn set_senders(&mut self, tag: u64, bits: u64, peers: Option<Box<[Peer]>>) {
        self.departures.sender_bits = bits;
        match peers {
            Some(peers) => self.departures.senders.insert(tag & bits, peers),
            None => self.departures.senders.remove(&(tag & bits)),
        };
    }

    #[cold]
    pub(super) fn check_departures(&mut self) {
        let now = self.fabric.now();
        if now < self.departures.next_check {
            return;
        }
        let mut named = Vec::new();
        for id in self.requests.ids() {
            if self.requests[id].stage == Stage::PostedForAny
                && let Err(Error::PeerLost { peer, .. }) =
                    self.check_senders(&self.posted.filter(id))
            {
                self.posted.remove(id);
                self.requests[id].status.peer = peer;
                self.requests.end(id, Stage::Lost);
                self.note_move();
            }
            if !matches!(self.requests[id].stage, Stage::Free | Stage::PostedForAny) {
                named.push(self.requests[id].link().0);
            }
        }
        named.sort_unstable();
        let mut released = std::mem::take(&mut self.departures.released);
        released.retain(|&link| named.binary_search(&link.0).is_ok() || !self.forget(link));
        self.departures.released = released;
        for link in self.departures.removed.clone() {
            self.try_free_removed(link);
        }
        let rest = (self.fabric.now() - now) * 100;
        self.departures.next_check = now + rest.clamp(INTERVAL[0], INTERVAL[1]);
    }

    /// Fails if every peer that could send what `filter` matches is lost.
    #[cold]
    pub(super) fn check_senders(&mut self, filter: &Filter) -> Result<(), Error> {
        let bits = self.departures.sender_bits;
        let senders = self.departures.senders.get(&(filter.tag & bits));
        let Some(senders) = senders.filter(|_| filter.ignore & bits == 0) else {
            return Ok(());
        };
        let is_lost = |peer: &Peer| self.links.loss(peer.0).is_some();
        match senders.iter().find(|it| !is_lost(it)) {
            Some(living) => self.fabric.watch(living.0),
            None => senders.iter().try_for_each(|&it| self.check_peer(it))?,
        }
        Ok(())
    }

    /// Frees a link that no request names, if the peer is lost or nothing has passed between the two.
    fn forget(&mut self, link: Link) -> bool {
        let state = self.links.live.get(link);
        if state.is_some_and(|it| it.is_busy) || self.unexpected.may_hold(link) {
            return false;
        }
        let is_forgotten = self.fabric.forget(link);
        if is_forgotten {
            self.links.live.remove(link);
            self.departures.lost.retain(|&other| other != link);
            self.unexpected.budget.forget(link);
            self.requests.take_failure(Some(Peer(link)));
        }
        is_forgotten
    }
}
