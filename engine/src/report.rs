//! The raw calls of a binding that has numbers for handles, or keeps a completion queue.

use crate::raw::{Raw, Ticket};
use crate::{Error, Filter, Peer, Status};

impl Raw<'_> {
    /// The peer with this [index](Peer::index), if there is one.
    #[inline(always)]
    pub fn peer(self, index: u32) -> Option<Peer> {
        self.0.with(|core| core.peer(index))
    }

    /// Has [`Raw::next_reported`] give the ticket once it is done. So learning which of many
    /// requests have ended costs nothing for those that have not.
    #[inline(always)]
    pub fn report(self, ticket: Ticket) {
        self.0.with(|core| core.requests.report(ticket.0));
    }

    /// The next of those tickets that is done, in the order in which they ended. Each is given
    /// once, and is still to be waited for. It makes no progress.
    #[inline(always)]
    pub fn next_reported(self) -> Option<Ticket> {
        self.0
            .with(|core| core.requests.next_reported())
            .map(Ticket)
    }

    /// Takes back a send of which nothing has left, and gives up its ticket. After `false`,
    /// nothing has happened.
    pub fn withdraw(self, ticket: Ticket) -> bool {
        self.0.with(|core| core.withdraw(ticket.0))
    }

    /// As [`Device::try_probe`](crate::Device::try_probe), but it makes no progress. So a receive
    /// that is posted next, with the same filter, takes this very message.
    #[inline]
    pub fn find(self, filter: Filter) -> Result<Option<Status>, Error> {
        self.0.with(|core| {
            let found = core.find_message(filter)?;
            Ok(found.map(|found| core.message_status(found)))
        })
    }
}
