//! Requests on borrowed buffers. Their scope does not end until they have.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::{Owner, Request, State, Tickets};
use crate::device::abort_on_panic;
use crate::handlers::WeakHandler;
use crate::{Device, Error, Filter, Label, Payload, Peer, Status};

impl Device {
    /// Runs `work`, which may start requests on borrowed buffers. Before it returns, receives that
    /// were not waited for are cancelled, and sends are waited for; or cancelled, after a panic.
    pub fn scope<'env, T>(&'env self, work: impl for<'s> FnOnce(&'s Scope<'s, 'env>) -> T) -> T {
        let tickets = RefCell::default();
        let end = ScopeEnd {
            device: self,
            tickets,
            handlers: RefCell::default(),
            has_returned: Cell::new(false),
        };
        let result = work(&Scope {
            device: self,
            tickets: &end.tickets,
            handlers: &end.handlers,
            lifetimes: PhantomData,
        });
        end.has_returned.set(true);
        result
    }
}

/// Starts requests on buffers that outlive it, and sets handlers that borrow. See [`Device::scope`].
pub struct Scope<'s, 'env: 's> {
    pub(super) device: &'s Device,
    tickets: &'s RefCell<Tickets>,
    handlers: &'s RefCell<Vec<WeakHandler>>,
    /// Invariant, so that a borrow cannot pass for one that lasts the whole scope.
    lifetimes: PhantomData<(&'s mut &'s (), &'env mut &'env ())>,
}

impl<'s> Scope<'s, '_> {
    /// As [`Device::on_active_tag`], until the scope ends. The handler may borrow, so it can use a
    /// [`Window`](crate::Window), keep requests, and start them on this scope.
    ///
    /// It fails on a [`Shared`](crate::Shared) device, where another thread could run the handler.
    pub fn on_active_tag(
        &self,
        tag: u64,
        ignore: u64,
        handler: impl FnMut(&Device, Status, Payload) + 's,
    ) -> Result<(), Error> {
        if self.device.threads().is_some() {
            return Err(Error::OutOfRange(
                "any thread may run a shared device's handlers, so they cannot borrow; use Device::on_active_tag".into(),
            ));
        }
        // SAFETY: the scope removes the handler as it ends. Until then it borrows the device, which is
        // not shared, and so stays on this thread.
        let handler = unsafe { self.device.set_borrowing_handler(tag, ignore, handler) };
        self.handlers.borrow_mut().push(handler);
        Ok(())
    }

    /// As [`Device::start_send`].
    #[inline]
    pub fn start_send(&self, to: Peer, label: Label, payload: &'s [u8]) -> Request<'s, &'s [u8]> {
        // SAFETY: the borrow lasts until the scope has waited for the ticket.
        let state = unsafe { self.device.send_state(to, label, payload) };
        self.borrowing(state, MaybeUninit::new(payload))
    }

    /// As [`Device::start_send_sync`].
    pub fn start_send_sync(
        &self,
        to: Peer,
        label: Label,
        payload: &'s [u8],
    ) -> Request<'s, &'s [u8]> {
        // SAFETY: the borrow lasts until the scope has waited for the ticket.
        let ticket = unsafe {
            self.device
                .raw()
                .post_send_sync(to, label, payload.as_ptr(), payload.len())
        };
        self.borrowing(State::Pending(ticket), MaybeUninit::new(payload))
    }

    /// As [`Device::start_receive`].
    #[inline]
    pub fn start_receive(&self, filter: Filter, buffer: &'s mut [u8]) -> Request<'s, &'s mut [u8]> {
        let mut buffer = MaybeUninit::new(buffer);
        // SAFETY: `buffer` is initialised, and is borrowed until the scope has waited for it.
        let ticket = unsafe {
            let bytes = buffer.assume_init_mut();
            self.device
                .raw()
                .post_receive(filter, bytes.as_mut_ptr(), bytes.len())
        };
        self.borrowing(State::Pending(ticket), buffer)
    }

    #[inline]
    pub(super) fn borrowing<B>(&self, state: State, buffer: MaybeUninit<B>) -> Request<'s, B> {
        if let State::Pending(ticket) = state {
            let (mut tickets, index) = (self.tickets.borrow_mut(), ticket.index() as usize);
            if index >= tickets.len() {
                tickets.resize((index + 1).next_multiple_of(64), None);
            }
            tickets[index] = Some(ticket);
        }
        Request {
            device: self.device,
            state,
            buffer,
            owner: Owner::Scope(self.tickets),
        }
    }
}

struct ScopeEnd<'a> {
    device: &'a Device,
    tickets: RefCell<Tickets>,
    handlers: RefCell<Vec<WeakHandler>>,
    /// `thread::panicking` would also be true of a whole scope within a destructor.
    has_returned: Cell<bool>,
}

impl Drop for ScopeEnd<'_> {
    fn drop(&mut self) {
        // Dropping a handler may set another, or start a request. A panic would leave the rest in place.
        let next_handler = || self.handlers.borrow_mut().pop();
        while let Some(handler) = next_handler() {
            abort_on_panic(|| self.device.remove_handler(&handler));
        }
        let (raw, tickets) = (self.device.raw(), self.tickets.take());
        for &ticket in tickets.iter().flatten() {
            if !self.device.is_send(ticket) || !self.has_returned.get() {
                raw.cancel(ticket);
            }
        }
        for ticket in tickets.into_iter().flatten() {
            // A panic here would free the other buffers, and raw calls may have freed the ticket.
            if self
                .device
                .with(|core| core.requests[ticket.0].is_pending())
            {
                self.device.await_request(ticket.0);
            }
            if raw.ticket(ticket.0).is_some() {
                raw.detach(ticket);
            }
        }
    }
}
