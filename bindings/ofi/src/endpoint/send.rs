//! Sends, tagged or not.

use std::rc::Rc;

use ringway::{Label, Peer};

use super::Endpoint;
use super::operation::{Call, HAS_DATA, Operation, Retained, TAG_BITS, UNTAGGED};
use super::rma::AFTER_ACCESSES;
use crate::memory::Memory;
use crate::object::{Outcome, require};
use crate::sys::*;

pub const INJECT_SIZE: usize = 4096;
pub const LONGEST_MESSAGE: usize = isize::MAX as usize;
/// The levels of completion that the peer has to acknowledge. A message in shared memory has
/// reached the peer's endpoint, so there `FI_TRANSMIT_COMPLETE` needs no acknowledgement.
const ACKNOWLEDGED: u64 = FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
pub const SEND_FLAGS: u64 =
    FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | ACKNOWLEDGED;

#[inline(always)]
fn label_of(call: &Call) -> Label {
    let tag = if call.kind == FI_MSG {
        UNTAGGED
    } else {
        call.tag
    };
    match call.flags & FI_REMOTE_CQ_DATA {
        0 => tag.into(),
        _ => Label {
            tag: tag | HAS_DATA,
            data: call.data as u32,
        },
    }
}

impl Endpoint {
    /// The fast path of an injection. After `false`, nothing has happened.
    ///
    /// # Safety
    /// The call's memory is readable.
    #[inline(always)]
    pub unsafe fn try_inject_tiny(&self, call: Call) -> bool {
        let (Memory::Whole(start, len), Some(to)) = (call.memory, self.peers.known(call.address))
        else {
            return false;
        };
        let is_sent = call.flags & AFTER_ACCESSES == 0
            && call.tag <= TAG_BITS
            && self.ready.get() & FI_SEND != 0
            // SAFETY: the caller guarantees that `start` is readable for `len` bytes.
            && unsafe { self.device.raw().try_send_tiny(to, label_of(&call), start, len) };
        if is_sent {
            self.sends.count(len);
        }
        is_sent
    }

    /// `progress` makes progress on all the domain's endpoints.
    ///
    /// # Safety
    /// The call's memory is readable until its completion; or, with `FI_INJECT`, until this returns.
    #[inline(always)]
    pub unsafe fn send(&self, call: Call, progress: impl FnOnce()) -> Outcome {
        self.require_ready(FI_SEND)?;
        let allowed = SEND_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE | FI_FENCE | AFTER_ACCESSES;
        require(call.flags & !allowed == 0, FI_EBADFLAGS)?;
        require(call.tag <= TAG_BITS, FI_EINVAL)?;
        let fits = call.flags & FI_INJECT == 0 || call.memory.len() <= INJECT_SIZE;
        require(fits, FI_EMSGSIZE)?;
        let to = self.peers.peer(&self.device, call.address)?;
        let label = label_of(&call);
        let operation = Operation::of(&call, FI_SEND);
        if let Memory::Whole(start, len) = call.memory
            && call.flags & (ACKNOWLEDGED | FI_FENCE | AFTER_ACCESSES) == 0
            // SAFETY: the caller guarantees that `start` is readable for `len` bytes.
            && unsafe { self.device.raw().try_send(to, label, start, len) }
        {
            self.sent(&operation, len);
            return Ok(());
        }
        // SAFETY: the caller guarantees the memory for as long as the flags demand.
        unsafe { self.send_slowly(to, label, call.memory, call.flags, operation, progress) }
    }

    /// # Safety
    /// The memory is readable until the completion; or, with `FI_INJECT`, until this returns.
    #[inline(never)]
    unsafe fn send_slowly(
        &self,
        to: Peer,
        label: Label,
        mut memory: Memory,
        flags: u64,
        mut operation: Operation,
        progress: impl FnOnce(),
    ) -> Outcome {
        let (raw, len, sync) = (
            self.device.raw(),
            memory.len(),
            flags & FI_MATCH_COMPLETE != 0,
        );
        require(len <= LONGEST_MESSAGE, FI_EMSGSIZE)?;
        if flags & (FI_FENCE | AFTER_ACCESSES) != 0 && !self.is_turn_to_send(to, flags) {
            progress();
            return Err(FI_EAGAIN);
        }
        // The first send to each peer comes this way, and so does every send over a network.
        let is_new = |name: &&str| !self.fabrics.borrow().contains(name);
        let fabric = self.device.fabric_of(to);
        let new = fabric.filter(is_new);
        self.fabrics.borrow_mut().extend(new);
        let on_delivery = flags & FI_DELIVERY_COMPLETE != 0
            || flags & FI_TRANSMIT_COMPLETE != 0 && fabric != Some("shm");
        if flags & FI_INJECT != 0 {
            // SAFETY: the caller guarantees that the memory is readable during this call.
            let mut copy = unsafe { memory.to_vec() };
            memory = Memory::Whole(copy.as_mut_ptr(), len);
            operation.retained = Some(Rc::new(Retained::Injected(copy)));
        }
        // SAFETY: the caller guarantees the program's memory until the completion, and the
        // operation keeps an injected copy or a list of parts as long.
        let ticket = unsafe {
            match memory {
                Memory::Whole(start, _) if sync => Some(raw.post_send_sync(to, label, start, len)),
                Memory::Whole(start, _) if on_delivery => {
                    Some(raw.post_send_delivered(to, label, start, len))
                }
                Memory::Whole(start, _) => raw.post_send(to, label, start, len),
                Memory::Parts(parts) if on_delivery && !sync => {
                    Some(raw.post_send_pieces_delivered(to, label, operation.scatter(parts), len))
                }
                Memory::Parts(parts) => {
                    Some(raw.post_send_pieces(to, label, operation.scatter(parts), len, sync))
                }
            }
        };
        let Some(ticket) = ticket else {
            self.sent(&operation, len);
            return Ok(());
        };
        if raw.is_done(ticket) {
            self.complete(operation, raw.wait(ticket));
            return Ok(());
        }
        // A program makes no further call for a send that has no completion, so such a send is
        // refused if it cannot start, and flushed if a network holds it back.
        let is_stranded = flags & (FI_INJECT | FI_COMPLETION) == FI_INJECT;
        let is_refused = is_stranded && raw.withdraw(ticket);
        if !is_refused {
            self.track(ticket, operation);
        }
        if is_stranded {
            progress();
        }
        require(!is_refused, FI_EAGAIN)
    }
}
