//! What the program asks for, and the operations that are in progress as the device's requests.
//!
//! The two top bits of the device's tag are the provider's: one marks an untagged message, and the
//! other a message that carries remote CQ data.

use std::cell::Cell;
use std::mem;
use std::ptr::{self, NonNull};
use std::rc::Rc;

use ringway::Peer;
use ringway::raw::{Pieces, Ticket};

use super::Endpoint;
use super::rma::Transfer;
use crate::memory::{Memory, Scatter};
use crate::sys::*;

pub const UNTAGGED: u64 = 1 << 63;
pub const HAS_DATA: u64 = 1 << 62;
pub const TAG_BITS: u64 = HAS_DATA - 1;

/// What the program asks for.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub memory: Memory<'a>,
    pub address: fi_addr_t,
    pub tag: u64,
    pub ignore: u64,
    pub data: u64,
    pub context: Context,
    /// `FI_MSG` or `FI_TAGGED`.
    pub kind: u64,
    pub flags: u64,
}

/// What must stay alive until a request is done.
pub enum Retained {
    Injected(#[expect(dead_code, reason = "the device reads it")] Vec<u8>),
    Scatter(Scatter),
    MultiReceive(MultiReceive),
    Transfer(Box<Transfer>),
}

/// What the messages of one multi-receive buffer share.
#[derive(Default)]
pub struct MultiReceive {
    pub arriving: Cell<usize>,
    pub takes_no_more: Cell<bool>,
}

impl MultiReceive {
    /// Counts a message as complete. The last message gets the flags that release the buffer.
    pub fn finish(&self) -> u64 {
        self.arriving.update(|it| it - 1);
        let is_last = self.takes_no_more.get() && self.arriving.get() == 0;
        if is_last {
            FI_MULTI_RECV | FI_COMPLETION
        } else {
            0
        }
    }
}

/// What a completion needs of its call.
pub struct Operation {
    pub context: Context,
    /// The call's kind and direction, and `FI_COMPLETION` if a success is to be queued.
    pub flags: u64,
    pub buffer: *mut u8,
    pub retained: Option<Rc<Retained>>,
}

impl Operation {
    #[inline(always)]
    pub fn of(call: &Call, direction: u64) -> Operation {
        Operation::bare(
            call.context,
            call.kind | direction | call.flags & FI_COMPLETION,
        )
    }

    #[inline(always)]
    pub fn bare(context: Context, flags: u64) -> Operation {
        Operation {
            context,
            flags,
            buffer: ptr::null_mut(),
            retained: None,
        }
    }

    fn is_injected(&self) -> bool {
        matches!(self.retained.as_deref(), Some(Retained::Injected(_)))
    }

    /// Keeps the list of parts, and returns it as the device takes it.
    pub fn scatter(&mut self, parts: &[libc::iovec]) -> NonNull<dyn Pieces> {
        let (parts, is_send) = (parts.to_vec(), self.flags & FI_SEND != 0);
        match &**self
            .retained
            .insert(Rc::new(Retained::Scatter(Scatter { parts, is_send })))
        {
            Retained::Scatter(scatter) => NonNull::from(scatter as &dyn Pieces),
            _ => unreachable!(),
        }
    }
}

/// The operations in progress, by their tickets' indices.
#[derive(Default)]
pub struct Operations(Vec<Option<Operation>>);

impl Operations {
    fn iter(&self) -> impl Iterator<Item = (u32, &Operation)> {
        (0..)
            .zip(&self.0)
            .filter_map(|(index, it)| Some((index, it.as_ref()?)))
    }
}

impl Endpoint {
    #[inline(always)]
    pub fn track(&self, ticket: Ticket, operation: Operation) {
        let (table, index) = (&mut self.operations.borrow_mut().0, ticket.index() as usize);
        if index >= table.len() {
            table.resize_with(index + 1, || None);
        }
        // The slot is empty, and dropping its old value would cost a branch.
        mem::forget(table[index].replace(operation));
        self.device.raw().report(ticket);
        self.held.is_open.set(false);
    }

    #[inline(always)]
    pub fn progress(&self) {
        self.post_held();
        self.serving(|| self.device.progress());
        self.serve_untagged();
        let raw = self.device.raw();
        let table = &mut self.operations.borrow_mut().0;
        while let Some(ticket) = raw.next_reported() {
            let slot = &mut table[ticket.index() as usize];
            // The usual case is read in place, since a copy would stall on recent stores.
            if let Some(operation @ Operation { retained: None, .. }) = &*slot
                && let Some(status) = raw.try_finish(ticket.index())
            {
                self.succeed(operation, status);
                // The operation owns nothing that needs dropping.
                mem::forget(slot.take());
            } else {
                self.complete(
                    slot.take().expect("a reported ticket is tracked"),
                    raw.wait(ticket),
                );
            }
        }
        self.held.is_open.set(raw.is_idle());
    }

    /// An operation that has matched, or has ended, completes as usual.
    pub fn cancel(&self, context: Context) {
        self.post_held();
        if !self.cancel_untagged(context) {
            let (raw, operations) = (self.device.raw(), self.operations.borrow());
            let tickets = operations.iter().filter(|it| it.1.context == context);
            let mut tickets = tickets.filter_map(|(index, _)| raw.ticket(index));
            if let Some(ticket) = tickets.find(|&it| !raw.is_done(it)) {
                raw.cancel(ticket);
            }
        }
    }

    /// Whether a send to a peer has yet to complete.
    pub fn is_sending_to(&self, to: Peer) -> bool {
        let (raw, operations) = (self.device.raw(), self.operations.borrow());
        let sends = operations.iter().filter(|it| it.1.flags & FI_SEND != 0);
        (sends.filter_map(|(index, _)| raw.ticket(index))).any(|it| raw.peer_of(it) == to)
    }

    /// Whether closing would cut short a peer's transfer, or a write with no completion to wait for.
    pub fn has_unfinished_accesses(&self) -> bool {
        let is_served = |it: &Operation| matches!(it.retained.as_deref(), Some(Retained::Transfer(it)) if it.is_served());
        self.has_unconfirmed_writes() || self.operations.borrow().iter().any(|it| is_served(it.1))
    }

    pub fn has_injected(&self) -> bool {
        self.operations.borrow().iter().any(|it| it.1.is_injected())
    }

    /// For closing: a peer may yet read the copies of injected messages that have not left.
    pub fn leak_injected(&self) {
        let table = &mut self.operations.borrow_mut().0;
        let left = table
            .iter_mut()
            .filter_map(|it| it.take_if(|it| it.is_injected()));
        left.for_each(mem::forget);
    }
}
