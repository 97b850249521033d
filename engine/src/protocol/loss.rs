//! Losing a peer: what it had sent whole stays, and the requests that need more of it fail.

use ringway_fabrics::{Fabric, Link, Loss};
use ringway_live::Counter;

use super::requests::{Purpose, Stage};
use super::{Core, LinkState};
use crate::{Error, Peer};

impl<F: Fabric> Core<F> {
    /// Accepts new peers, and fails the requests of lost ones.
    #[inline]
    pub(super) fn housekeep(&mut self) {
        self.fabric.housekeeping();
        if self.fabric.is_liveness_check_due() {
            self.watch_awaited();
        }
        if !self.unexpected.spare.is_empty() {
            self.unexpected.spare.trim(self.fabric.now());
        }
        while let Some((link, loss)) = self.fabric.lost() {
            self.lose(link, loss);
        }
        if self.loans.is_used {
            self.sweep_loans();
        }
        if !self.departures.is_empty() {
            self.check_departures();
        }
    }

    #[cold]
    pub(super) fn lose(&mut self, link: Link, loss: Loss) {
        if self.links.is_removed(link) {
            return self.end_removed(link);
        } else if self.links.of(link).lost.is_some() {
            return;
        }
        log::debug!("peer {} is lost ({:?}): {}", link.0, loss.kind, loss.cause);
        self.complete_what_has_left(link);
        let state = self.links.of(link);
        *state = LinkState {
            is_busy: state.is_busy,
            lost: Some(Box::new(loss)),
            ..LinkState::default()
        };
        self.fabric.close(link);
        let has_stranded_frames = !self.fabric.backlog(link).is_empty();
        self.any_lost = true;
        self.departures.lost.push_back(link);
        self.page().add(Counter::LostPeers, 1);
        self.note_move();
        for id in self.requests.ids() {
            self.end_for_loss(link, id, has_stranded_frames);
        }
    }

    /// Precedes the end of a link.
    pub(super) fn complete_what_has_left(&mut self, link: Link) {
        if self.links.of(link).deferred != 0 {
            // The peer may have received them, and ended in good order.
            self.forward(link);
        }
        self.complete_sent(link);
    }

    /// Ends a request, if it is pending on a link that has ended.
    pub(super) fn end_for_loss(&mut self, link: Link, id: u32, has_stranded_frames: bool) {
        let request = &self.requests[id];
        match request.stage {
            _ if request.link() != link => {}
            Stage::Posted => {
                self.unpost(id);
                self.requests.end(id, Stage::Lost);
            }
            Stage::Queued | Stage::InFlight => self.requests.end(id, Stage::Lost),
            Stage::Closing
                if has_stranded_frames
                    && matches!(request.purpose, Purpose::Send | Purpose::Active) =>
            {
                self.requests.end(id, Stage::Lost)
            }
            Stage::Closing => self.requests.complete(id),
            _ => {}
        }
    }

    pub fn has_lost_any(&self) -> bool {
        self.any_lost
    }

    #[inline]
    pub fn check_peer(&self, peer: Peer) -> Result<(), Error> {
        if self.any_lost {
            self.find_loss(peer)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn find_loss(&self, peer: Peer) -> Result<(), Error> {
        match self.links.loss(peer.0).cloned() {
            Some(Loss { kind, cause }) => Err(Error::PeerLost { peer, kind, cause }),
            None => Ok(()),
        }
    }

    #[cold]
    fn watch_awaited(&mut self) {
        for id in self.requests.ids() {
            let request = &self.requests[id];
            if request.is_pending() && request.stage != Stage::PostedForAny {
                self.fabric.watch(request.link());
            }
        }
    }
}
