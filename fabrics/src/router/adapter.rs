//! What the router asks of an RDMA adapter. Its links are numbered by the router.

use std::ops::Range;
use std::os::fd::BorrowedFd;

use crate::{Frame, Header, Link};

/// The details of a queue pair, which the handshake carries without looking at them.
pub(crate) type Card = [u8; 64];

pub(crate) trait Adapter {
    /// Makes the link's queue pair. Until [`Adapter::join`], it may be asked for again.
    fn card(&mut self, link: Link) -> Result<Card, String>;

    /// Connects it to the peer's. Nothing is sent until both ends have, but frames may arrive.
    fn join(&mut self, link: Link, theirs: &Card) -> Result<(), String>;

    /// Ends a link, if there is one, and touches none of its buffers again.
    fn close(&mut self, link: Link);

    /// As [`crate::Fabric::try_send`], or with `may_hold`, [`crate::Fabric::send_or_hold`].
    ///
    /// # Safety
    /// `payload` is readable for `len` bytes.
    unsafe fn send(
        &mut self,
        link: Link,
        header: Header,
        payload: *const u8,
        len: usize,
        may_hold: bool,
    ) -> bool;

    /// As [`crate::Fabric::room`].
    fn room(&mut self, link: Link, wanted: usize) -> Option<usize>;

    /// As [`crate::Fabric::backlog`].
    fn backlog(&self, link: Link) -> Range<u64>;

    /// As [`crate::Fabric::peek`].
    fn peek(&mut self, link: Link) -> Option<Frame>;

    /// As [`crate::Fabric::consume`].
    fn consume(&mut self, link: Link, frame: &Frame);

    /// Posts what is held, takes completions, and adds each link that has frames to `ready`.
    /// Returns whether anything moved or is in flight.
    fn poll(&mut self, ready: &mut Vec<Link>) -> bool;

    /// A link that has failed, and why. Each is reported once.
    fn lost(&mut self) -> Option<(Link, String)>;

    /// What a sleeper waits on.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;

    /// Asks for an event at the next completion. One more poll follows before the sleep.
    fn doze(&mut self);

    /// Takes the events that have made a descriptor readable.
    fn woke(&mut self);
}

/// The adapter that the router holds.
pub(crate) type Rdma = Box<dyn Adapter>;
