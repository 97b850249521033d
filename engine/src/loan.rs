//! Zero-copy messages: loans, and receives in place.

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use ringway_fabrics::Coalesce;
use ringway_fabrics::memory::loans::Lease;

use crate::device::Core;
use crate::protocol::{Destination, Held};
use crate::raw::Ticket;
use crate::request::State;
use crate::{Device, Error, Filter, Label, Message, Peer, Request, Shared, Status};

/// A buffer from [`Device::loan`], to fill and pass to [`Device::send_loan`]. Dropping it gives it
/// back unsent.
///
/// It is aligned to 128 bytes. At first it holds zeros, or bytes of earlier loans for the same peer.
pub struct Loan {
    peer: Peer,
    /// `None` if the request for it failed.
    pub(crate) lease: Option<Lease>,
}

/// A message from [`Device::receive_in_place`]. Dropping it gives its buffer back, with no call on
/// the device.
///
/// It may move to any thread, and stays valid and unchanged when its sender or its device has gone.
/// Unless it is empty, it is aligned to 128 bytes.
pub struct Received(pub(crate) Option<Lease>);

impl Loan {
    /// The peer that it is for.
    #[inline]
    pub fn peer(&self) -> Peer {
        self.peer
    }

    /// Keeps at most `len` bytes, for a message that has turned out shorter than its loan.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.lease.iter_mut().for_each(|it| it.truncate(len));
    }

    #[inline(always)]
    pub(crate) fn new(peer: Peer, lease: Lease) -> Loan {
        let lease = Some(lease);
        Loan { peer, lease }
    }
}

#[inline(always)]
fn bytes_of(lease: &Option<Lease>) -> &[u8] {
    // SAFETY: the lease keeps its bytes mapped, and they are initialised. Its lender gives them to
    // nobody else until it ends, and a peer's own loan ended before it was sent.
    (lease.as_ref()).map_or(&[], |it| unsafe {
        slice::from_raw_parts(it.start(), it.len())
    })
}

impl Deref for Loan {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        bytes_of(&self.lease)
    }
}

impl DerefMut for Loan {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match &self.lease {
            // SAFETY: the buffer is this process's own, and this is the only reference to it.
            Some(lease) => unsafe { slice::from_raw_parts_mut(lease.start(), lease.len()) },
            None => &mut [],
        }
    }
}

impl Deref for Received {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        bytes_of(&self.0)
    }
}

impl fmt::Debug for Loan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Loan({} bytes for {})", self.len(), self.peer)
    }
}

impl fmt::Debug for Received {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Received({} bytes)", self.len())
    }
}

impl Device {
    /// Takes a buffer of `len` bytes for a message to one peer. A local peer can read it where it is,
    /// and an adapter sends it from registered memory.
    ///
    /// While the peer's loans are at the `loan.limit` setting, this waits for some to come back. It
    /// fails with [`Error::OutOfRange`] after `loan.timeout`; or at once, on a device that is not
    /// shared, if loans that have not been sent are in the way.
    ///
    /// ```
    /// use ringway::{Filter, ThreadLevel};
    ///
    /// let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
    /// let me = device.add_peer(&device.address())?;
    /// let mut loan = device.loan(me, 5)?;
    /// loan.copy_from_slice(b"hello");
    /// device.send_loan(7.into(), loan)?;
    ///
    /// let (status, message) = device.receive_in_place(Filter::any())?;
    /// assert_eq!((status.tag, &message[..]), (7, &b"hello"[..]));
    /// # Ok::<(), ringway::Error>(())
    /// ```
    #[inline]
    pub fn loan(&self, to: Peer, len: usize) -> Result<Loan, Error> {
        match self.loan_now(to, len)? {
            Some(loan) => Ok(loan),
            None => self.await_loan(to, len),
        }
    }

    #[inline(always)]
    fn loan_now(&self, to: Peer, len: usize) -> Result<Option<Loan>, Error> {
        let lease = self.with(
            #[inline(always)]
            |core| core.try_loan(to, len),
        )?;
        Ok(lease.map(|it| Loan::new(to, it)))
    }

    #[cold]
    fn await_loan(&self, to: Peer, len: usize) -> Result<Loan, Error> {
        if self.threads().is_none() {
            self.with(|core| core.check_unsent(to, len))?;
        }
        let (result, loan) = self.start_loan(to, len).wait();
        result.map(|_| loan)
    }

    /// Like [`Device::loan`], but at the limit it makes progress once, and then gives `None`.
    #[inline]
    pub fn try_loan(&self, to: Peer, len: usize) -> Result<Option<Loan>, Error> {
        if let Some(loan) = self.loan_now(to, len)? {
            return Ok(Some(loan));
        }
        self.progress();
        self.loan_now(to, len)
    }

    /// Starts a [`Device::loan`]. Requests for one peer get their loans in order. After a failure,
    /// the loan is empty and cannot be sent.
    pub fn start_loan(&self, to: Peer, len: usize) -> Request<'_, Loan> {
        let id = self.with(|core| core.post_loan(to, len, Destination::Request));
        let (peer, lease) = (to, None);
        self.expecting(Ticket(id), Loan { peer, lease }, |loan, held| {
            if let Held::Loan(peer, lease) = held {
                *loan = Loan::new(peer, lease);
            }
        })
    }

    /// Sends a loan to its peer, as a message like any other: see [`Device::send`]. To a local peer
    /// it takes the same time at any length, and does not wait for the receive.
    #[inline]
    pub fn send_loan(&self, label: Label, loan: Loan) -> Result<(), Error> {
        match self.post_loan_send(label, loan, Coalesce::Never) {
            None => Ok(()),
            Some(ticket) => self.raw().wait(ticket).map(drop),
        }
    }

    /// Starts a [`Device::send_loan`]. The request has no buffer to give back.
    #[inline]
    pub fn start_send_loan(&self, label: Label, loan: Loan) -> Request<'_, ()> {
        let status = Status::of(loan.peer, label, loan.len());
        let ticket = self.post_loan_send(label, loan, Coalesce::InBurst);
        self.owning(ticket.map_or(State::Sent(status), State::Pending), ())
    }

    #[inline(always)]
    pub(crate) fn post_loan_send(
        &self,
        label: Label,
        loan: Loan,
        coalesce: Coalesce,
    ) -> Option<Ticket> {
        let len = loan.len();
        let id = self.with(
            #[inline(always)]
            |core| match loan.lease {
                Some(lease) => core.send_loan(loan.peer, label, lease, coalesce),
                None => Some(core.refuse_loan(loan.peer, label)),
            },
        )?;
        self.wake_progress_thread_if_long(len);
        Some(Ticket(id))
    }

    /// Waits for a message of any length, as [`Device::receive`] does, and gives it where it lies. A
    /// local peer's loan is not copied. Any other message is received into a buffer of the device's.
    #[inline]
    pub fn receive_in_place(&self, filter: Filter) -> Result<(Status, Received), Error> {
        let taken = self.with(
            #[inline(always)]
            |core| core.try_receive_in_place(filter),
        );
        match taken {
            Some((status, lease)) => Ok((status, Received(lease))),
            None => self.receive_in_place_slowly(filter),
        }
    }

    #[inline(never)]
    fn receive_in_place_slowly(&self, filter: Filter) -> Result<(Status, Received), Error> {
        self.wait_in_place(|core| core.post_receive_in_place(filter, Destination::Request))
    }

    fn wait_in_place(
        &self,
        post: impl FnOnce(&mut Core) -> u32,
    ) -> Result<(Status, Received), Error> {
        let (status, message) = self.start_in_place(post).wait();
        Ok((status?, message))
    }

    /// Starts a [`Device::receive_in_place`]. After a failure, the message is empty.
    pub fn start_receive_in_place(&self, filter: Filter) -> Request<'_, Received> {
        // The message may have any length.
        self.wake_progress_thread_if_long(usize::MAX);
        self.start_in_place(|core| core.post_receive_in_place(filter, Destination::Request))
    }

    fn start_in_place(&self, post: impl FnOnce(&mut Core) -> u32) -> Request<'_, Received> {
        self.expecting(Ticket(self.with(post)), Received(None), |message, held| {
            if let Held::Message(lease) = held {
                message.0 = Some(lease);
            }
        })
    }
}

impl Message<'_> {
    /// Gives the message where it lies: see [`Device::receive_in_place`].
    pub fn receive_in_place(self) -> Result<(Status, Received), Error> {
        let (device, claim) = (self.device, self.into_raw());
        device.wait_in_place(|core| core.receive_claimed_in_place(claim.0, Destination::Request))
    }
}

impl Shared {
    /// Like [`Device::start_loan`], for a task that may move between threads.
    pub fn start_loan(
        &self,
        to: Peer,
        len: usize,
    ) -> impl Future<Output = (Result<Status, Error>, Loan)> + Send {
        self.locking(move |device| device.start_loan(to, len))
    }

    /// Like [`Device::start_send_loan`], for a task that may move between threads.
    pub fn start_send_loan(
        &self,
        label: Label,
        loan: Loan,
    ) -> impl Future<Output = (Result<Status, Error>, ())> + Send {
        self.locking(move |device| device.start_send_loan(label, loan))
    }

    /// Like [`Device::start_receive_in_place`], for a task that may move between threads.
    pub fn start_receive_in_place(
        &self,
        filter: Filter,
    ) -> impl Future<Output = (Result<Status, Error>, Received)> + Send {
        self.locking(move |device| device.start_receive_in_place(filter))
    }
}
