//! Ending a network link to a peer that may live on. The link delivers no more frames, and stays
//! open until the peer's host has all that was sent, of which a Goodbye is the last.

use std::time::{Duration, Instant};

use super::routes::Route;
use super::transports::Transports;
use crate::{Buf, Coalesce, Frames, Header, Link, Loss};

/// The longest wait for a peer that does not read.
const LINGER: Duration = Duration::from_secs(2);

pub(super) struct Leaving {
    pub link: Link,
    is_goodbye_sent: bool,
    deadline: Instant,
}

impl Transports {
    /// See [`Fabric::hang_up`](crate::Fabric::hang_up).
    pub fn hang_up(&mut self, link: Link) {
        let linger = match self.routes.get(link) {
            Route::Closed(_) => return,
            // No send has completed, and the peer does not know of the link.
            Route::Unused | Route::Connecting { .. } => None,
            _ => Some(LINGER),
        };
        self.leaving.push(Leaving {
            link,
            is_goodbye_sent: linger.is_none(),
            deadline: Instant::now() + linger.unwrap_or_default(),
        });
        self.advance_hang_ups();
    }

    pub(super) fn advance_hang_ups(&mut self) {
        for mut leaving in std::mem::take(&mut self.leaving) {
            let link = leaving.link;
            leaving.is_goodbye_sent = leaving.is_goodbye_sent
                || self.send(link, Header::GOODBYE, Buf::EMPTY, Coalesce::Never);
            // Closing a socket that has unread bytes discards those that are not yet acknowledged.
            let is_delivered = leaving.is_goodbye_sent
                && self.backlog(link).is_empty()
                && (self.tcp.socket(link)).is_none_or(|it| it.unacknowledged() == 0);
            if is_delivered || self.is_dying(link) || Instant::now() >= leaving.deadline {
                self.close(link);
                self.mark_dying(link, Loss::removed());
            } else {
                self.leaving.push(leaving);
            }
        }
    }
}
