//! What requests wait for, for the device's page.

use ringway_fabrics::Fabric;

use super::Core;
use super::requests::{Purpose, Stage};
use crate::{Filter, Status};

impl<F: Fabric> Core<F> {
    /// What a pending request does, with whom, and under which tag.
    pub fn awaited(&self, id: u32) -> Option<(&'static str, Filter)> {
        let request = self.requests.get(id).filter(|it| it.is_pending())?;
        let Status { peer, tag, .. } = request.status;
        Some(match (request.purpose, request.stage) {
            (Purpose::Active | Purpose::Access, _) => {
                let from = Some(peer);
                (
                    "access",
                    Filter {
                        from,
                        ..Filter::any()
                    },
                )
            }
            (Purpose::Send, _) => ("send", Filter::exactly(peer, tag)),
            (Purpose::Loan, _) => (
                "loan",
                Filter {
                    from: Some(peer),
                    ..Filter::any()
                },
            ),
            (Purpose::Collective, _) => ("collective", Filter::any()),
            (Purpose::PrivateReceive, _) => ("receive", Filter::exactly(peer, tag)),
            (_, Stage::Posted | Stage::PostedForAny) => ("receive", self.posted.filter(id)),
            _ => ("receive", Filter::exactly(peer, tag)),
        })
    }

    /// Whether some request has matched, and needs nothing but time.
    pub fn is_transferring(&self) -> bool {
        self.requests.pending() != 0
            && self.requests.ids().any(|id| match self.requests[id].stage {
                Stage::InFlight => !self.requests[id].is_send(),
                stage => stage == Stage::Closing,
            })
    }
}
