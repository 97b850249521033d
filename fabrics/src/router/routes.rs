//! Which fabric carries each link.

use std::ops::Range;

use ringway_live::{Counter, Page};

use crate::address::DeviceId;
use crate::channel::Endpoint;
use crate::shm::Shm;
use crate::{Address, Link};

#[derive(Default)]
pub(super) enum Route {
    /// In shared memory.
    #[default]
    Near,
    /// Not yet used. Without an address, the peer has called and has not been added.
    Unused(Option<Box<Address>>),
    Calling,
    Tcp,
    /// Its connection stays with `tcp`, as the sign of life.
    Verbs,
    Channel,
    /// Over, with its backlog at the end.
    Closed(Range<u64>),
}

#[derive(Default)]
pub(super) struct Routes {
    by_link: Vec<Route>,
    /// Where peers are counted.
    pub page: Option<Page>,
}

impl Routes {
    #[inline(always)]
    pub fn get(&self, link: Link) -> &Route {
        self.by_link.get(link.index()).unwrap_or(&Route::Near)
    }

    pub fn set(&mut self, link: Link, route: Route) {
        if self.by_link.len() <= link.index() {
            self.by_link.resize_with(link.index() + 1, Route::default);
        }
        let counter = match route {
            Route::Tcp => Some(Counter::TcpPeers),
            Route::Verbs => Some(Counter::VerbsPeers),
            Route::Channel => Some(Counter::ChannelPeers),
            _ => None,
        };
        if let (Some(counter), Some(page)) = (counter, &self.page) {
            page.add(counter, 1);
        }
        self.by_link[link.index()] = route;
    }

    /// The link of a device, which is a far one unless it was known before.
    pub fn number(&mut self, shm: &mut Shm, id: DeviceId) -> Link {
        let (link, new) = shm.link_elsewhere(id);
        if new {
            self.set(link, Route::Unused(None));
        }
        link
    }

    /// The same for a device on the channel, and whether that link is open.
    pub fn endpoint(&mut self, shm: &mut Shm, endpoint: Endpoint) -> (Link, bool) {
        let (link, new) = shm.link_elsewhere(bytemuck::cast(endpoint.0));
        if new {
            self.set(link, Route::Channel);
        }
        (link, matches!(self.get(link), Route::Channel))
    }
}
