//! Requests that were dropped unfinished. The device keeps their buffers until they are done.

use std::mem;

use crate::Device;
use crate::raw::Ticket;

#[derive(Default)]
pub(crate) struct Orphans {
    list: Vec<(Ticket, Box<dyn Send>)>,
    /// The length of `list` at which finished requests are next reaped.
    reap_at: usize,
}

impl Device {
    /// Waits for the sends, active messages, puts and gets whose requests were dropped or detached.
    /// [`Device::flush_to`] waits for the others too, and reports failures.
    pub fn flush(&self) {
        for id in self.with(|core| core.requests.ids()) {
            self.wait(|state| {
                let is_unflushed = self.with(|core| core.requests.is_unflushed(id));
                if let (Some(state), true) = (state, is_unflushed) {
                    state.request(Ticket(id), None);
                }
                !is_unflushed
            });
        }
        self.end_flush();
    }

    /// What every flush does once its requests have ended.
    pub(super) fn end_flush(&self) {
        self.with(|core| core.fence_window_stores());
        self.reap(&mut self.orphans.borrow_mut());
    }

    pub(super) fn adopt(&self, ticket: Ticket, buffer: Box<dyn Send>) {
        let orphans = &mut *self.orphans.borrow_mut();
        orphans.list.push((ticket, buffer));
        self.with(|core| core.requests.orphan(ticket.0));
        if orphans.list.len() >= orphans.reap_at {
            self.reap(orphans);
        }
    }

    /// Frees the buffers of the requests that are done.
    fn reap(&self, orphans: &mut Orphans) {
        (orphans.list).retain(|&(ticket, _)| !self.with(|core| core.requests.reap(ticket.0)));
        orphans.reap_at = 2 * orphans.list.len();
    }
}

impl Drop for Device {
    /// Closes the device. The buffer of a request that was dropped and has not ended is leaked, since
    /// a peer may still be copying to or from it. [`Device::flush`] first, to avoid that.
    fn drop(&mut self) {
        self.drop_end_callbacks();
        let mut orphans = self.orphans.take();
        self.reap(&mut orphans);
        orphans.list.into_iter().for_each(mem::forget);
        self.with(|core| core.leak_loans_in_use());
    }
}
