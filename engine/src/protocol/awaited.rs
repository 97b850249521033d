//! What requests wait for, for the device's page.

use ringway_fabrics::Fabric;

use super::Core;
use super::requests::Stage;
use crate::Filter;

impl<F: Fabric> Core<F> {
    /// What a pending request does, with whom, and under which tag.
    pub fn awaited(&self, id: u32) -> Option<(&'static str, Filter)> {
        let request = self.requests.get(id).filter(|it| it.is_pending())?;
        let filter = match request.stage {
            // A one-sided operation has no tag, and unlike a message's receive asks for no range.
            Stage::Queued | Stage::Moving if !request.is_send && self.incoming[id].end == 0 => {
                let (from, any) = (Some(request.status.peer), Filter::any());
                return Some(("access", Filter { from, ..any }));
            }
            Stage::Posted | Stage::PostedForAny => self.posted.filter(id),
            _ => Filter::exactly(request.status.peer, request.status.tag),
        };
        Some((if request.is_send { "send" } else { "receive" }, filter))
    }

    /// Whether some request has met its other end, and needs nothing but time.
    pub fn is_transferring(&self) -> bool {
        self.requests.pending() != 0
            && self.requests.ids().any(|id| match self.requests[id].stage {
                Stage::Moving => !self.requests[id].is_send,
                stage => stage == Stage::Closing,
            })
    }
}
