//! Learning of requests' ends without waiting for each: counters, callbacks and flushes.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use super::{Owner, Request, State};
use crate::device::abort_on_panic;
use crate::protocol::{Counter, Failure};
use crate::raw::{Raw, Ticket};
use crate::{Device, Error, Peer, Status};

type Callback = Box<dyn FnOnce(&Device, Result<Status, Error>) + Send>;
type ReadyCallback = Box<dyn FnOnce(&Device) + Send>;

/// A device's callbacks that have yet to run.
#[derive(Default)]
pub(crate) struct EndCallbacks {
    by_ticket: Vec<Option<Callback>>,
    /// Those of requests that ended as they started.
    ready: VecDeque<ReadyCallback>,
    is_running: bool,
}

impl<B> Request<'_, B> {
    /// Has a counter count the request when it ends, or now if it has. The request can still be
    /// waited for, dropped, or given other counters and a callback.
    pub fn count(&self, counter: &Counter) {
        let (raw, ticket) = (self.device.raw(), self.ticket().map(|it| it.1));
        raw.count(ticket, counter);
    }
}

impl<B: Send + 'static> Request<'_, B> {
    /// Lets the request go on, and gives its result and its buffer to `callback` once it has ended.
    ///
    /// The callback runs within a later call that waits or makes progress, even if the request has
    /// ended already. It may make any call, but callbacks never nest, so it must not wait for
    /// another. If it panics, the process aborts. If the device closes first, it never runs.
    pub fn on_end(self, callback: impl FnOnce(&Device, Result<Status, Error>, B) + Send + 'static) {
        let (raw, state) = (self.device.raw(), self.state);
        if let (State::Pending(_), Owner::Scope(_)) = (state, &self.owner) {
            // The scope lends the bytes, and would free the ticket. It has to wait in any case.
            let (result, buffer) = self.wait();
            return raw.call_soon(move |device| callback(device, result, buffer));
        }
        let put = self.owner.put();
        // SAFETY: `buffer` is always initialised, and `drop` does not run to read it again.
        let mut buffer = unsafe { ManuallyDrop::new(self).buffer.assume_init_read() };
        match state {
            State::Pending(ticket) => raw.on_end(ticket, move |device, result| {
                device.put_lent(ticket, put, &mut buffer);
                callback(device, result, buffer)
            }),
            State::Sent(status) => {
                raw.call_soon(move |device| callback(device, Ok(status), buffer))
            }
        }
    }
}

impl Raw<'_> {
    /// As [`Request::count`]. `None` is a request that succeeded as it started.
    pub fn count(self, ticket: Option<Ticket>, counter: &Counter) {
        match ticket {
            Some(ticket) => self.0.with(|core| core.requests.count(ticket.0, counter)),
            None => counter.add(None),
        }
    }

    /// As [`Request::on_end`]. It gives up the ticket, which is good only for [`Raw::cancel`] from now
    /// until the callback runs.
    pub fn on_end(
        self,
        ticket: Ticket,
        callback: impl FnOnce(&Device, Result<Status, Error>) + Send + 'static,
    ) {
        self.0.with(|core| core.call_at_end(ticket.0));
        let (all, index) = (&mut self.0.end_callbacks.borrow_mut(), ticket.0 as usize);
        if all.by_ticket.len() <= index {
            all.by_ticket.resize_with(index + 1, || None);
        }
        // Only a misused ticket finds a callback here, and that may own a buffer that is in use.
        std::mem::forget(all.by_ticket[index].replace(Box::new(callback)));
        self.0.wake_tasks();
    }

    /// The ticket with this number, if its callback has yet to run.
    pub fn ticket_with_callback(self, index: u32) -> Option<Ticket> {
        let all = self.0.end_callbacks.borrow();
        (all.by_ticket.get(index as usize)?.as_ref()).map(|_| Ticket(index))
    }

    /// Runs a callback as [`Raw::on_end`] would, for a request that ended as it started.
    pub fn call_soon(self, callback: impl FnOnce(&Device) + Send + 'static) {
        (self.0.end_callbacks.borrow_mut().ready).push_back(Box::new(callback));
        self.0.with(|core| core.ask_for_calls());
        self.0.wake_tasks();
    }
}

impl Device {
    /// Makes progress until a counter has counted `value` requests in all.
    pub fn wait_counter(&self, counter: &Counter, value: u64) {
        self.wait_until(|| counter.ended() >= value);
    }

    /// Waits for every send, active message, put, get and atomic that has been started with one peer,
    /// or with any. Their requests may be held, dropped or given callbacks. As it waits for the held
    /// ones too, a long or synchronous send needs its receive.
    ///
    /// It fails if one of them does meanwhile, or if one that was dropped or detached has failed since
    /// the last such call. It then still waits for the rest.
    pub fn flush_to(&self, peer: Option<Peer>) -> Result<(), Error> {
        let failure = (!self.raw().is_idle())
            .then(|| self.await_outgoing(peer))
            .flatten();
        self.end_flush();
        self.with(|core| {
            let failure = core.requests.take_failure(peer).or(failure);
            failure.map_or(Ok(()), |failure| Err(core.explain(failure)))
        })
    }

    fn await_outgoing(&self, peer: Option<Peer>) -> Option<Failure> {
        let counter = Counter::new();
        let ids = self.with(|core| core.count_outgoing(peer, &counter));
        self.wait(|state| {
            let is_pending = |id: &&u32| self.with(|core| core.requests[**id].is_pending());
            if let Some(state) = state
                && let Some(&id) = ids.iter().find(is_pending)
            {
                state.request(Ticket(id), None);
            }
            counter.ended() == ids.len() as u64
        });
        counter.first_failure()
    }

    /// Runs the callbacks that are due now. Those that they make due wait for the next progress pass.
    pub(crate) fn run_end_callbacks(&self) {
        let mut all = self.end_callbacks.borrow_mut();
        let (ready, ended) = (all.ready.len(), self.with(|core| core.requests.calls_due()));
        if ready + ended == 0 || std::mem::replace(&mut all.is_running, true) {
            return;
        }
        drop(all);
        abort_on_panic(|| {
            for _ in 0..ready {
                let callback = self.end_callbacks.borrow_mut().ready.pop_front();
                callback.expect("only this loop takes them")(self);
            }
            for _ in 0..ended {
                let (id, result) = self.with(|core| core.collect_called());
                let callback = self.end_callbacks.borrow_mut().by_ticket[id as usize].take();
                callback.expect("the request has a callback")(self, result);
            }
        });
        let mut all = self.end_callbacks.borrow_mut();
        all.is_running = false;
        self.with(|core| {
            // A callback may change what a waiter waits for.
            core.note_move();
            if !all.ready.is_empty() || core.requests.calls_due() != 0 {
                core.ask_for_calls();
            }
        });
    }

    /// Drops the callbacks, and leaks those whose buffers a peer may still be copying to or from.
    pub(super) fn drop_end_callbacks(&self) {
        let by_ticket = std::mem::take(&mut self.end_callbacks.borrow_mut().by_ticket);
        for (id, callback) in (0..).zip(by_ticket) {
            if callback.is_some() && !self.is_send(Ticket(id)) {
                self.raw().cancel(Ticket(id));
            }
            if callback.is_some() && self.with(|core| core.requests[id].is_pending()) {
                std::mem::forget(callback);
            }
        }
    }
}
