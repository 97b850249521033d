//! The table of sends and receives. A request's number is its place in it.

use std::ops::{Index, IndexMut};

use crate::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Free,
    /// A receive that any peer's message may match.
    PostedForAny,
    /// A receive for the peer in its status.
    Posted,
    /// A send of which nothing has left.
    Queued,
    /// The peer knows its number, or bytes are on their way.
    Moving,
    /// Done but for control packets that are yet to leave.
    Closing,
    Done,
    Truncated,
    Cancelled,
    Lost,
}

pub(crate) struct Request {
    pub stage: Stage,
    pub is_send: bool,
    /// Nobody will ask for the result.
    detached: bool,
    pub status: Status,
    pub buffer: *mut u8,
    pub capacity: usize,
}

impl Request {
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.stage >= Stage::Done
    }

    pub fn is_pending(&self) -> bool {
        self.stage != Stage::Free && !self.is_done()
    }
}

#[derive(Default)]
pub(crate) struct Requests {
    table: Vec<Request>,
    free: Vec<u32>,
    /// How many are not yet done.
    pending: usize,
}

impl Requests {
    #[inline(always)]
    pub fn open(&mut self, stage: Stage, status: Status, buffer: *mut u8, capacity: usize) -> u32 {
        let is_send = stage == Stage::Queued;
        let id = self.free.pop().unwrap_or_else(|| self.grow(status));
        self[id] = Request {
            stage,
            is_send,
            detached: false,
            status,
            buffer,
            capacity,
        };
        self.pending += 1;
        id
    }

    #[cold]
    fn grow(&mut self, status: Status) -> u32 {
        // The top numbers mean "none" in packets and tables.
        assert!(
            self.table.len() < 1 << 31,
            "more than 2^31 requests at once"
        );
        let buffer = std::ptr::null_mut();
        self.table.push(Request {
            stage: Stage::Free,
            is_send: false,
            detached: false,
            status,
            buffer,
            capacity: 0,
        });
        self.table.len() as u32 - 1
    }

    /// Ends a pending request with one of the stages from `Done` on.
    #[inline(always)]
    pub fn end(&mut self, id: u32, outcome: Stage) {
        debug_assert!(self[id].is_pending() && outcome >= Stage::Done);
        self.pending -= 1;
        self[id].stage = outcome;
        if self[id].detached {
            self.release(id);
        }
    }

    /// Ends a request whose message has passed.
    #[inline(always)]
    pub fn complete(&mut self, id: u32) {
        let fitted = self[id].status.len <= self[id].capacity;
        self.end(
            id,
            if fitted {
                Stage::Done
            } else {
                Stage::Truncated
            },
        );
    }

    #[inline(always)]
    pub fn release(&mut self, id: u32) {
        self[id].stage = Stage::Free;
        self.free.push(id);
    }

    pub fn detach(&mut self, id: u32) {
        assert!(self.is_held(id), "the ticket is stale");
        self[id].detached = true;
        if self[id].is_done() {
            self.release(id);
        }
    }

    /// Keeps a pending request until it is released. So a waiter never returns while its buffer
    /// is in use, whatever was done with a copy of its ticket.
    pub fn hold(&mut self, id: u32) {
        assert!(self[id].is_pending(), "the ticket is stale");
        self[id].detached = false;
    }

    /// Whether a caller has a ticket with this number.
    #[inline(always)]
    pub fn is_held(&self, id: u32) -> bool {
        self.get(id)
            .is_some_and(|request| request.stage != Stage::Free && !request.detached)
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&Request> {
        self.table.get(id as usize)
    }

    #[inline(always)]
    pub fn pending(&self) -> usize {
        self.pending
    }

    pub fn ids(&self) -> std::ops::Range<u32> {
        0..self.table.len() as u32
    }
}

impl Index<u32> for Requests {
    type Output = Request;

    #[inline(always)]
    fn index(&self, id: u32) -> &Request {
        &self.table[id as usize]
    }
}

impl IndexMut<u32> for Requests {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut Request {
        &mut self.table[id as usize]
    }
}

/// State that only some requests need, by request number, so that the rest never touch it.
#[derive(Default)]
pub(super) struct Beside<T>(Vec<T>);

impl<T: Default> Beside<T> {
    pub fn set(&mut self, id: u32, value: T) {
        if id as usize >= self.0.len() {
            self.0.resize_with(id as usize + 1, T::default);
        }
        self.0[id as usize] = value;
    }
}

impl<T> Index<u32> for Beside<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.0[id as usize]
    }
}

impl<T> IndexMut<u32> for Beside<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.0[id as usize]
    }
}
