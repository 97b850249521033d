//! Nonblocking calls. A request owns its buffer or lives in a scope, so dropping it is safe.

mod completion;
mod orphans;
mod scope;
mod vectored;

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::DerefMut;

use crate::protocol::Held;
use crate::raw::Ticket;
use crate::{Device, Error, Filter, Label, Memory, Message, Peer, Status};
pub(crate) use completion::EndCallbacks;
pub(crate) use orphans::Orphans;
pub use scope::Scope;

/// Bytes that a request can own, and that stay where they are when their owner moves.
pub trait Buffer: DerefMut<Target = [u8]> + Send + 'static + sealed::Sealed {}

impl Buffer for Vec<u8> {}
impl Buffer for Memory {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for Vec<u8> {}
    impl Sealed for crate::Memory {}
}

/// A scope's tickets that have not been waited for, each at its index.
type Tickets = Vec<Option<Ticket>>;

/// What keeps the buffer alive if the request is dropped.
enum Owner<'a, B> {
    Device(fn(B) -> Box<dyn Send>),
    Scope(&'a RefCell<Tickets>),
    /// The device has the buffer until the request is done. This then puts it in the result.
    Lender(Put<B>),
}

type Put<B> = fn(&mut B, Held);

impl<B> Owner<'_, B> {
    #[inline(always)]
    fn put(&self) -> Option<Put<B>> {
        match *self {
            Owner::Lender(put) => Some(put),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum State {
    Pending(Ticket),
    Sent(Status),
}

/// A send or a receive in progress, to wait for or to [await](crate::Awaited). If it is dropped, a
/// send goes on, and [`Device::flush`] waits for it. A receive is cancelled, or if it has matched,
/// its message is discarded.
#[must_use = "wait for it, to learn the result and get the buffer back"]
pub struct Request<'a, B> {
    device: &'a Device,
    state: State,
    /// Always initialised. The wrapper keeps the compiler from assuming that nobody else uses it.
    buffer: MaybeUninit<B>,
    owner: Owner<'a, B>,
}

impl<B> Request<'_, B> {
    /// Whether [`Request::wait`] would return at once. It makes no progress.
    #[inline]
    pub fn is_done(&self) -> bool {
        match self.state {
            State::Pending(ticket) => self.device.raw().is_done(ticket),
            State::Sent(_) => true,
        }
    }

    pub(crate) fn is_of(&self, device: &Device) -> bool {
        std::ptr::eq(self.device, device)
    }

    pub(crate) fn ticket(&self) -> Option<(&Device, Ticket)> {
        match self.state {
            State::Pending(ticket) => Some((self.device, ticket)),
            State::Sent(_) => None,
        }
    }

    /// Asks for the request to end with [`Error::Cancelled`]. If it has matched, it completes.
    pub fn cancel(&self) {
        if let State::Pending(ticket) = self.state {
            self.device.raw().cancel(ticket);
        }
    }

    /// Waits for the result, and gives the buffer back.
    #[inline]
    pub fn wait(self) -> (Result<Status, Error>, B) {
        let this = &mut *ManuallyDrop::new(self);
        let result = match this.state {
            State::Pending(ticket) => {
                let result = this.device.raw().wait(ticket);
                if let Owner::Scope(tickets) = this.owner {
                    tickets.borrow_mut()[ticket.index() as usize] = None;
                }
                // SAFETY: `buffer` is always initialised.
                let buffer = unsafe { this.buffer.assume_init_mut() };
                this.device.put_lent(ticket, this.owner.put(), buffer);
                result
            }
            State::Sent(status) => Ok(status),
        };
        // SAFETY: `buffer` is always initialised, and `drop` does not run to read it again.
        (result, unsafe { this.buffer.assume_init_read() })
    }
}

impl<B> Drop for Request<'_, B> {
    fn drop(&mut self) {
        // SAFETY: `buffer` is always initialised, and `take` runs at most once.
        let take = || unsafe { self.buffer.assume_init_read() };
        let State::Pending(ticket) = self.state else {
            return drop(take());
        };
        if !self.device.is_send(ticket) {
            self.device.raw().cancel(ticket);
        }
        // A scope's buffers are borrowed, and the scope waits.
        if let Owner::Device(boxed) = self.owner {
            self.device.adopt(ticket, boxed(take()));
        } else if let Owner::Lender(_) = self.owner {
            self.device.with(|core| core.decline_buffer(ticket.0));
            self.device.raw().detach(ticket);
        }
    }
}

impl<'device> Message<'device> {
    /// Starts a [`Message::receive`] into the start of the buffer, whose length stays as it is.
    pub fn start_receive<B: Buffer>(self, mut buffer: B) -> Request<'device, B> {
        let (device, len) = (self.device, buffer.len());
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket =
            unsafe { (device.raw()).receive_claimed(self.into_raw(), buffer.as_mut_ptr(), len) };
        device.owning(State::Pending(ticket), buffer)
    }
}

impl Device {
    /// Starts a send of the whole buffer. A short message leaves before this returns.
    #[inline]
    pub fn start_send<B: Buffer>(&self, to: Peer, label: Label, buffer: B) -> Request<'_, B> {
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let state = unsafe { self.send_state(to, label, &buffer) };
        self.owning(state, buffer)
    }

    /// Starts a send that completes only once a receive has matched it.
    pub fn start_send_sync<B: Buffer>(&self, to: Peer, label: Label, buffer: B) -> Request<'_, B> {
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket = unsafe {
            self.raw()
                .post_send_sync(to, label, buffer.as_ptr(), buffer.len())
        };
        self.owning(State::Pending(ticket), buffer)
    }

    /// Starts a receive into the start of the buffer, whose length stays as it is.
    #[inline]
    pub fn start_receive<B: Buffer>(&self, filter: Filter, mut buffer: B) -> Request<'_, B> {
        let len = buffer.len();
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket = unsafe { self.raw().post_receive(filter, buffer.as_mut_ptr(), len) };
        self.owning(State::Pending(ticket), buffer)
    }

    fn is_send(&self, ticket: Ticket) -> bool {
        self.with(|core| core.requests[ticket.0].is_send())
    }

    #[inline]
    unsafe fn send_state(&self, to: Peer, label: Label, payload: &[u8]) -> State {
        let len = payload.len();
        // SAFETY: the caller keeps the payload in place and unchanged until the ticket is done.
        match unsafe { self.raw().post_send(to, label, payload.as_ptr(), len) } {
            Some(ticket) => State::Pending(ticket),
            None => State::Sent(Status::of(to, label, len)),
        }
    }

    /// Takes the device's buffer from a request that has just been freed, if it ends with one.
    #[inline(always)]
    fn put_lent<B>(&self, ticket: Ticket, put: Option<Put<B>>, buffer: &mut B) {
        if let Some(put) = put
            && let Some(held) = self.with(|core| core.take_ready(ticket.0))
        {
            put(buffer, held);
        }
    }

    /// A request that ends with a buffer of the device's. Until then it has `empty`, which owns nothing.
    #[inline]
    pub(crate) fn expecting<B>(&self, ticket: Ticket, empty: B, put: Put<B>) -> Request<'_, B> {
        self.wake_tasks();
        Request {
            device: self,
            state: State::Pending(ticket),
            buffer: MaybeUninit::new(empty),
            owner: Owner::Lender(put),
        }
    }

    #[inline]
    pub(crate) fn owning<B: Send + 'static>(&self, state: State, buffer: B) -> Request<'_, B> {
        if let State::Pending(_) = state {
            self.wake_tasks();
        }
        let owner = Owner::Device(|buffer| Box::new(buffer));
        Request {
            device: self,
            state,
            buffer: MaybeUninit::new(buffer),
            owner,
        }
    }
}
