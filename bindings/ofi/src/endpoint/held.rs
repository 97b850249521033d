//! Short tagged receives that are kept here, and not posted, while the device has nothing else to do.
//!
//! Reading the queue then copies each message from its frame, and writes its entry straight to the
//! program. So such a receive costs no request and no queued completion. Whatever else happens posts
//! them all, oldest first, and they then complete as any other.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use ringway::{Filter, Peer};

use super::Endpoint;
use super::operation::{Call, HAS_DATA, Operation, TAG_BITS};
use super::receive::Wanted;
use super::report::entry_of;
use crate::memory::Memory;
use crate::sys::*;

/// A longer buffer gains little, and may be for a rendezvous.
const LONGEST: usize = 4096;
/// The empty polls after which the receives are posted, so that their peers' liveness is checked.
const PATIENCE: u32 = 128;

#[derive(Clone, Copy)]
struct Receive {
    from: Peer,
    tag: u64,
    ignore: u64,
    start: *mut u8,
    len: usize,
    context: Context,
}

impl Receive {
    #[inline(always)]
    fn filter(&self) -> Filter {
        Filter {
            from: Some(self.from),
            tag: self.tag,
            ignore: self.ignore,
        }
    }

    #[inline(always)]
    fn operation(&self) -> Operation {
        Operation {
            buffer: self.start,
            ..Operation::bare(self.context, FI_TAGGED | FI_RECV | FI_COMPLETION)
        }
    }
}

pub struct Held {
    receives: RefCell<VecDeque<Receive>>,
    /// No operation has been in the device since the last progress.
    pub is_open: Cell<bool>,
    empty_polls: Cell<u32>,
}

impl Default for Held {
    fn default() -> Held {
        Held {
            receives: VecDeque::with_capacity(16).into(),
            is_open: Cell::new(false),
            empty_polls: Cell::new(0),
        }
    }
}

impl Endpoint {
    /// Keeps a receive, if it is of the kind. After `false`, nothing has happened.
    ///
    /// # Safety
    /// The call's memory is writable until its completion.
    #[inline(always)]
    pub unsafe fn try_hold(&self, call: Call) -> bool {
        const NEEDED: u64 = FI_RECV | FI_DIRECTED_RECV;
        let Memory::Whole(start, len @ ..=LONGEST) = call.memory else {
            return false;
        };
        let is_plain = call.flags & !(FI_MORE | FI_MULTI_RECV) == FI_COMPLETION
            && call.tag <= TAG_BITS
            && self.caps & NEEDED == NEEDED;
        if !(is_plain && self.held.is_open.get()) {
            return false;
        }
        let mut receives = self.held.receives.borrow_mut();
        match self.peers.known(call.address) {
            Some(from) if receives.len() != receives.capacity() => receives.push_back(Receive {
                from,
                tag: call.tag,
                ignore: call.ignore & TAG_BITS | HAS_DATA,
                start,
                len,
                context: call.context,
            }),
            _ => return false,
        }
        true
    }

    #[inline(always)]
    pub(super) fn post_held(&self) {
        if !self.held.receives.borrow().is_empty() {
            self.post_each_held();
        }
    }

    #[inline(never)]
    fn post_each_held(&self) {
        self.held.empty_polls.set(0);
        let mut receives = self.held.receives.borrow_mut();
        let count = receives.len();
        for it in receives.drain(..) {
            let memory = Memory::Whole(it.start, it.len);
            // SAFETY: the caller of `try_hold` guaranteed the memory until the completion.
            unsafe { self.post_receive(Wanted::Matching(it.filter()), memory, it.operation()) };
        }
        // `try_hold` makes no call, and so cannot grow the list.
        receives.reserve(count + 1);
    }

    /// Completes up to `count` receives, and gives `write` each one's place, entry and sender. `None`
    /// means that nothing has happened, and that progress is needed.
    #[inline(always)]
    pub fn read_held(
        &self,
        count: usize,
        mut write: impl FnMut(usize, fi_cq_tagged_entry, Peer),
    ) -> Option<usize> {
        let (held, raw) = (&self.held, self.device.raw());
        let mut receives = held.receives.borrow_mut();
        let first = receives.front()?.from;
        if !held.is_open.get() || self.rma.is_busy.get() || !raw.is_quiet_but_for(first) {
            return None;
        }
        let mut done = 0;
        while let Some(it) = receives.front()
            && done < count
        {
            // SAFETY: the caller of `try_hold` guaranteed the
            // memory until the completion.
            match unsafe { raw.receive_arrived(it.filter(), it.start, it.len) } {
                Some(Some(status)) => {
                    self.receives.count(status.len);
                    write(done, entry_of(&it.operation(), status), it.from);
                }
                None if done == 0 && held.empty_polls.get() < PATIENCE => {
                    held.empty_polls.update(|it| it + 1);
                    raw.prepare_for(first);
                    return Some(0);
                }
                _ => break,
            }
            receives.pop_front();
            done += 1;
        }
        held.empty_polls.set(0);
        (done != 0).then_some(done)
    }
}
