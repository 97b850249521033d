//! Posting receives, and peeking. `untagged` has the receives that wait before they are posted.

use std::ptr;

use ringway::Filter;
use ringway::raw::Claim;

use super::Endpoint;
use super::operation::{Call, HAS_DATA, Operation, TAG_BITS, UNTAGGED};
use super::report::bare_entry;
use crate::memory::Memory;
use crate::object::{Outcome, require};
use crate::sys::*;

/// The flags that an endpoint may give its receives by default.
pub const DEFAULT_RECEIVE_FLAGS: u64 = FI_COMPLETION | FI_MULTI_RECV;

/// Which message a receive is for.
#[derive(Clone, Copy)]
pub enum Wanted {
    Matching(Filter),
    Claimed(Claim),
}

impl Endpoint {
    #[inline(always)]
    pub fn filter_of(&self, call: &Call) -> Outcome<Filter> {
        self.require_ready(FI_RECV)?;
        require(call.tag & !call.ignore <= TAG_BITS, FI_EINVAL)?;
        let directing = match call.kind {
            FI_MSG => FI_DIRECTED_RECV | FI_EXACT_DIRECTED_RECV,
            _ => FI_DIRECTED_RECV | FI_EXACT_DIRECTED_RECV | FI_TAGGED_DIRECTED_RECV,
        };
        let is_directed = call.address != FI_ADDR_UNSPEC && self.caps & directing != 0;
        let from = is_directed.then(|| self.peers.peer(&self.device, call.address));
        Ok(Filter {
            from: from.transpose()?,
            tag: if call.kind == FI_MSG {
                UNTAGGED
            } else {
                call.tag & TAG_BITS
            },
            ignore: call.ignore & TAG_BITS | HAS_DATA,
        })
    }

    /// # Safety
    /// The call's memory is writable until its completion.
    #[inline(always)]
    pub unsafe fn receive_tagged(&self, call: Call) -> Outcome {
        self.post_held();
        // SAFETY: the caller guarantees that the memory is writable until the completion.
        unsafe {
            // Where `FI_MULTI_RECV` is the default, it is meant for the untagged receives.
            if call.flags & !(FI_COMPLETION | FI_MORE | FI_MULTI_RECV) != 0 {
                return self.peek_or_claim(call);
            }
            let wanted = Wanted::Matching(self.filter_of(&call)?);
            self.post_receive(wanted, call.memory, Operation::of(&call, FI_RECV));
        }
        Ok(())
    }

    /// # Safety
    /// The memory is writable until the completion.
    #[inline(always)]
    pub unsafe fn post_receive(&self, wanted: Wanted, memory: Memory, mut operation: Operation) {
        let (raw, len) = (self.device.raw(), memory.len());
        if let Memory::Whole(start, _) = memory {
            operation.buffer = start;
        }
        // SAFETY: the caller guarantees the memory until the completion, and the operation keeps
        // the list of parts as long.
        let ticket = unsafe {
            match (wanted, memory) {
                (Wanted::Matching(it), Memory::Whole(start, _)) => raw.post_receive(it, start, len),
                (Wanted::Claimed(it), Memory::Whole(start, _)) => {
                    raw.receive_claimed(it, start, len)
                }
                (Wanted::Matching(filter), Memory::Parts(parts)) => {
                    raw.post_receive_pieces(filter, operation.scatter(parts), len)
                }
                (Wanted::Claimed(claim), Memory::Parts(parts)) => {
                    raw.receive_claimed_pieces(claim, operation.scatter(parts), len)
                }
            }
        };
        self.track(ticket, operation);
    }

    /// # Safety
    /// The call's memory is writable until its completion.
    #[inline(never)]
    unsafe fn peek_or_claim(&self, call: Call) -> Outcome {
        const CLAIM_AND_DISCARD: u64 = FI_CLAIM | FI_DISCARD;
        const PEEK_AND_CLAIM: u64 = FI_PEEK | FI_CLAIM;
        const PEEK_AND_DISCARD: u64 = FI_PEEK | FI_DISCARD;
        let (operation, raw) = (Operation::of(&call, FI_RECV), self.device.raw());
        let claimed = || (self.claims.borrow_mut().remove(&call.context)).ok_or(FI_EINVAL);
        let found = match call.flags & !(FI_COMPLETION | FI_MORE) {
            FI_CLAIM => {
                // SAFETY: the caller guarantees that the memory is writable until the completion.
                unsafe { self.post_receive(Wanted::Claimed(claimed()?), call.memory, operation) };
                return Ok(());
            }
            CLAIM_AND_DISCARD => {
                // SAFETY: the buffer is empty.
                raw.detach(unsafe { raw.receive_claimed(claimed()?, ptr::null_mut(), 0) });
                if operation.flags & FI_COMPLETION != 0 {
                    self.receives.push_bare(&operation);
                }
                return Ok(());
            }
            FI_PEEK => self.device.try_probe(self.filter_of(&call)?),
            PEEK_AND_DISCARD => {
                let message = self.device.try_claim(self.filter_of(&call)?);
                message.map(|it| Some(it?.status()))
            }
            PEEK_AND_CLAIM => {
                require(!self.claims.borrow().contains_key(&call.context), FI_EINVAL)?;
                self.device
                    .try_claim(self.filter_of(&call)?)
                    .map(|message| {
                        let status = message.as_ref()?.status();
                        (self.claims.borrow_mut()).insert(call.context, message?.into_raw());
                        Some(status)
                    })
            }
            _ => return Err(FI_EBADFLAGS),
        };
        match found {
            Ok(Some(status)) => self.report(&operation, status),
            Ok(None) => {
                let (entry, text) = (bare_entry(&operation), "no such message has arrived");
                self.receives.push_failure(entry, FI_ENOMSG, 0, text.into());
            }
            Err(error) => self.fail(&operation, error),
        }
        Ok(())
    }
}
