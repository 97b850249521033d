//! Untagged receives, and multi-receive buffers.
//!
//! Such a buffer is not posted. Its messages wait in the device, and are given their places once
//! their lengths are known. Plain receives that come after it wait their turn here too.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ptr;
use std::rc::Rc;

use libc::iovec;
use ringway::{Error, Filter};

use crate::endpoint::Endpoint;
use crate::object::{Outcome, require};
use crate::operation::{Call, Kept, Operation};
use crate::receive::Wanted;
use crate::scatter::Memory;
use crate::sys::*;

/// Messages in a buffer start at multiples of this from its start, so that headers can be read there.
const ALIGNMENT: usize = 8;

/// What the messages of one multi-receive buffer share.
#[derive(Default)]
pub struct Share {
    arriving: Cell<usize>,
    takes_no_more: Cell<bool>,
}

impl Share {
    /// Counts a message as whole. The last one gets the flags that release the buffer.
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

enum Room {
    Plain(Vec<iovec>),
    Multi {
        start: *mut u8,
        len: usize,
        used: usize,
    },
}

struct Waiting {
    filter: Filter,
    room: Room,
    operation: Operation,
}

impl Waiting {
    fn share(&self) -> Option<&Share> {
        match self.operation.kept.as_deref() {
            Some(Kept::Share(share)) => Some(share),
            _ => None,
        }
    }
}

pub struct Untagged {
    waiting: VecDeque<Waiting>,
    /// A buffer with less room than this is released.
    pub least_room: usize,
}

impl Default for Untagged {
    fn default() -> Untagged {
        Untagged {
            waiting: VecDeque::new(),
            least_room: 64,
        }
    }
}

impl Endpoint {
    /// # Safety
    /// The call's memory is writable until its completion, or until it is released.
    pub unsafe fn receive_untagged(&self, call: Call) -> Outcome {
        require(
            call.flags & !(FI_COMPLETION | FI_MORE | FI_MULTI_RECV) == 0,
            FI_EBADFLAGS,
        )?;
        let (filter, mut operation) = (self.filter_of(&call)?, Operation::of(&call, FI_RECV));
        let waiting = &mut self.untagged.borrow_mut().waiting;
        let room = match (call.flags & FI_MULTI_RECV != 0, call.memory) {
            (false, memory) if waiting.is_empty() => {
                // SAFETY: the caller's.
                unsafe { self.post_receive(Wanted::Matching(filter), memory, operation) };
                return Ok(());
            }
            (false, Memory::Parts(parts)) => Room::Plain(parts.to_vec()),
            (false, Memory::Whole(start, iov_len)) => Room::Plain(vec![iovec {
                iov_base: start.cast(),
                iov_len,
            }]),
            (true, Memory::Whole(start, len)) => {
                operation.kept = Some(Rc::new(Kept::Share(Share::default())));
                Room::Multi {
                    start,
                    len,
                    used: 0,
                }
            }
            (true, Memory::Parts(_)) => return Err(FI_EINVAL),
        };
        waiting.push_back(Waiting {
            filter,
            room,
            operation,
        });
        Ok(())
    }

    /// Gives the messages that have arrived to the receives that wait here.
    #[inline(always)]
    pub fn serve_untagged(&self) {
        let first = self.untagged.borrow().waiting.front().map(|it| it.filter);
        // Nothing can get past a receive for any peer.
        let is_idle = |filter: Filter| {
            filter.from.is_none() && matches!(self.device.raw().find(filter), Ok(None))
        };
        if !first.is_none_or(is_idle) {
            self.serve_each();
        }
    }

    #[inline(never)]
    fn serve_each(&self) {
        let Untagged {
            waiting,
            least_room,
        } = &mut *self.untagged.borrow_mut();
        let mut nth = 0;
        while let Some(receive) = waiting.get_mut(nth) {
            let is_spent = match self.device.raw().find(receive.filter) {
                Ok(Some(message)) => self.give(receive, message.len, *least_room),
                Ok(None) if receive.filter.from.is_none() => return,
                Ok(None) => {
                    nth += 1;
                    false
                }
                Err(error) => self.end(receive, error),
            };
            if is_spent {
                waiting.remove(nth);
            }
        }
    }

    /// Offers a receive the message that its filter has just found. Returns whether it is spent.
    fn give(&self, receive: &mut Waiting, message: usize, least_room: usize) -> bool {
        let wanted = Wanted::Matching(receive.filter);
        let operation = Operation {
            kept: receive.operation.kept.clone(),
            ..receive.operation
        };
        let (start, len, used) = match &mut receive.room {
            Room::Multi { start, len, used } => (*start, *len, used),
            Room::Plain(parts) => {
                // SAFETY: the program keeps the memory, whose parts were counted when it came.
                unsafe {
                    let memory = Memory::of(parts.as_ptr(), parts.len()).expect("it was checked");
                    self.post_receive(wanted, memory, operation);
                }
                return true;
            }
        };
        // Only a buffer that is still empty cuts a message short. Otherwise the next one gets it.
        let (offset, room) = (*used, len - *used);
        let fits = message <= room || offset == 0;
        *used = (offset + message).next_multiple_of(ALIGNMENT).min(len);
        let is_spent = !fits || len - *used < least_room.max(1);
        let share = receive.share().expect("a multi-receive buffer has one");
        share.takes_no_more.set(is_spent);
        if fits {
            share.arriving.update(|it| it + 1);
            let memory = Memory::Whole(start.wrapping_add(offset), room.min(message));
            // SAFETY: that part of the buffer is this message's alone.
            unsafe { self.post_receive(wanted, memory, operation) };
        } else if share.arriving.get() == 0 {
            let release = Operation {
                flags: FI_MULTI_RECV,
                buffer: ptr::null_mut(),
                ..operation
            };
            self.receives.push_bare(&release);
        }
        is_spent
    }

    /// Ends a receive with an error; or, if messages are arriving in it, with the last of those.
    fn end(&self, receive: &mut Waiting, error: Error) -> bool {
        match receive.share() {
            Some(share) if share.arriving.get() != 0 => share.takes_no_more.set(true),
            share => {
                receive.operation.flags |= share.map_or(0, |_| FI_MULTI_RECV);
                self.fail(&receive.operation, error);
            }
        }
        true
    }

    /// Returns whether the context was that of a receive that waits here.
    pub fn cancel_untagged(&self, context: Context) -> bool {
        let waiting = &mut self.untagged.borrow_mut().waiting;
        let found = waiting
            .iter()
            .position(|it| it.operation.context == context);
        (found.and_then(|nth| waiting.remove(nth)))
            .is_some_and(|mut receive| self.end(&mut receive, Error::Cancelled))
    }
}
