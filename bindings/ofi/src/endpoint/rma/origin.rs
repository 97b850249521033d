//! The origin's side: starting accesses, and ending the short ones as their replies come.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::ptr;

use ringway::raw::Pieces;
use ringway::{Label, Peer};
use ringway_datatypes::Span;

use super::wire::{self, Action, General, Kind, LONGEST_SHORT, Prefix};
use super::{AFTER_ACCESSES, TRANSFER_ORDERS};
use crate::atomic::LONGEST_ATOMIC;
use crate::completion::{FAILURES, SUCCESSES};
use crate::endpoint::operation::Operation;
use crate::endpoint::report::bare_entry;
use crate::endpoint::{Endpoint, INJECT_SIZE, LONGEST_MESSAGE, SEND_FLAGS};
use crate::log;
use crate::memory::{Memory, Scatter};
use crate::object::{Outcome, require};
use crate::regions::Refusal;
use crate::sys::*;

/// What the short accesses to one peer may hold while they wait for replies. Each counts for its
/// bytes and for [`OVERHEAD`].
const MOST_IN_FLIGHT: usize = 16 << 20;
const OVERHEAD: usize = 256;
const LEVELS: u64 =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;

/// What the program asks for. The ranges and each memory that the action uses have `len` bytes.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub action: Action,
    pub address: fi_addr_t,
    pub ranges: &'a [fi_rma_iov],
    pub len: usize,
    pub input: Memory<'a>,
    pub compare: Memory<'a>,
    pub output: Memory<'a>,
    pub data: u64,
    pub context: Context,
    pub flags: u64,
}

/// What a completion needs of its access.
#[derive(Clone, Copy)]
pub struct Started {
    context: Context,
    /// Those of its entry, and `FI_COMPLETION` if a success is to be queued.
    flags: u64,
}

impl Started {
    #[inline(always)]
    pub fn of(access: &Access) -> Started {
        Started {
            context: access.context,
            flags: access.action.flags([FI_READ, FI_WRITE]) | access.flags & FI_COMPLETION,
        }
    }

    #[inline(always)]
    fn operation(self) -> Operation {
        Operation::bare(self.context, self.flags)
    }
}

/// Where a short access's output goes.
enum Output {
    Nowhere,
    /// Nowhere, and the access has been reported as complete.
    Reported,
    Whole(*mut u8),
    Parts(Box<Scatter>),
}

/// A short access that waits for its reply.
struct Pending {
    started: Started,
    len: usize,
    output: Output,
}

#[derive(Default)]
struct Target {
    /// Oldest first.
    pending: VecDeque<Pending>,
    in_flight: usize,
    transfers: usize,
    is_listed: bool,
    is_greeted: bool,
}

#[derive(Default)]
pub struct Targets {
    /// By [`Peer::index`].
    all: Vec<Target>,
    /// Every peer that has a pending access, and some that no longer do.
    listed: Vec<Peer>,
    pending: usize,
}

impl Targets {
    #[inline(always)]
    fn of(&mut self, peer: Peer) -> &mut Target {
        if peer.index() >= self.all.len() {
            self.all.resize_with(peer.index() + 1, Target::default);
        }
        &mut self.all[peer.index()]
    }

    pub fn transfers(&mut self, peer: Peer) -> &mut usize {
        &mut self.of(peer).transfers
    }

    #[inline(always)]
    fn push(&mut self, peer: Peer, pending: Pending) {
        let target = self.of(peer);
        target.in_flight += pending.len + OVERHEAD;
        target.pending.push_back(pending);
        if !std::mem::replace(&mut target.is_listed, true) {
            self.listed.push(peer);
        }
        self.pending += 1;
    }

    #[inline(always)]
    fn pop(&mut self, peer: Peer) -> Option<Pending> {
        let target = self.all.get_mut(peer.index())?;
        let pending = target.pending.pop_front()?;
        target.in_flight -= pending.len + OVERHEAD;
        self.pending -= 1;
        Some(pending)
    }
}

impl Endpoint {
    /// # Safety
    /// The access's memory is valid until its completion. With `FI_INJECT`, its input need only be
    /// until this returns.
    #[inline(always)]
    pub unsafe fn access(&self, access: &Access) -> Outcome {
        let &Access {
            action, len, flags, ..
        } = access;
        let needed = action.flags([FI_READ, FI_WRITE]);
        require(self.caps & needed == needed, FI_EOPNOTSUPP)?;
        self.require_ready(needed & (FI_READ | FI_WRITE))?;
        let allowed = SEND_FLAGS | FI_FENCE | FI_REMOTE_CQ_DATA | FI_MORE | AFTER_ACCESSES;
        require(flags & !allowed == 0, FI_EBADFLAGS)?;
        let longest = match action {
            _ if flags & FI_INJECT != 0 && action.inputs() != 0 => INJECT_SIZE,
            Action::Atomic(_) => LONGEST_ATOMIC,
            _ => LONGEST_MESSAGE,
        };
        require(len <= longest, FI_EMSGSIZE)?;
        let to = self.peers.peer(&self.device, access.address)?;
        if flags & FI_FENCE | self.rma.orders & TRANSFER_ORDERS != 0 {
            // Short accesses are applied in order as it is.
            require(*self.rma.targets.borrow_mut().transfers(to) == 0, FI_EAGAIN)?;
            require(flags & FI_FENCE == 0 || !self.is_sending_to(to), FI_EAGAIN)?;
        }
        // SAFETY: the caller guarantees the memory for as long as each of these needs it.
        unsafe {
            match len > LONGEST_SHORT {
                true => self.start_transfer(to, access),
                false => self.start_short(to, access)?,
            }
        }
        Ok(())
    }

    /// Whether a send that is fenced, or is to follow accesses, has nothing left to wait for.
    #[cold]
    pub fn is_turn_to_send(&self, to: Peer, flags: u64) -> bool {
        let mut targets = self.rma.targets.borrow_mut();
        let target = targets.of(to);
        target.transfers == 0
            && target.pending.is_empty()
            && (flags & FI_FENCE == 0 || !self.is_sending_to(to))
    }

    /// # Safety
    /// The input is readable during this call, and the output writable until the completion.
    #[inline(always)]
    unsafe fn start_short(&self, to: Peer, access: &Access) -> Outcome {
        // SAFETY: the caller guarantees the input.
        let (label, payload) = unsafe { self.encode_short(access) };
        if !self.try_send_active(to, label, payload) {
            self.queue_short(to, label, payload, access.flags)?;
        }
        let (started, len) = (Started::of(access), access.len);
        let output = match access.output {
            _ if !access.action.has_output() && access.flags & LEVELS == FI_INJECT_COMPLETE => {
                self.access_succeeded(started);
                Output::Reported
            }
            _ if !access.action.has_output() => Output::Nowhere,
            Memory::Whole(start, _) => Output::Whole(start),
            Memory::Parts(parts) => Output::Parts(Box::new(Scatter {
                parts: parts.to_vec(),
                is_send: false,
            })),
        };
        let pending = Pending {
            started,
            len,
            output,
        };
        self.rma.targets.borrow_mut().push(to, pending);
        self.rma.is_busy.set(true);
        Ok(())
    }

    /// # Safety
    /// The input is readable for as long as the payload is used.
    #[inline(always)]
    unsafe fn encode_short(&self, access: &Access) -> (Label, Span) {
        let &Access { action, len, .. } = access;
        let (is_bare, start) = match access.input {
            Memory::Whole(start, _) => (action == Action::Write, start),
            Memory::Parts(_) => (false, ptr::null_mut()),
        };
        let kind = if is_bare { Kind::WRITE } else { Kind::COMPACT };
        let compact = match access.ranges {
            [range] if access.flags & FI_REMOTE_CQ_DATA == 0 => wire::compact_label(kind, range),
            _ => None,
        };
        let (label, head) = match compact {
            // SAFETY: the caller guarantees the input, which is only read.
            Some(label) if is_bare => return (label, unsafe { Span::new(start, len) }),
            Some(label) => {
                let (action, len) = (action.encode(), len as u32);
                (
                    label,
                    self.stage(0, bytemuck::bytes_of(&Prefix { action, len })),
                )
            }
            None => (Kind::label(Kind::GENERAL), self.stage_general(access, 0)),
        };
        let payload = self.rma.staging(head + action.inputs() * len);
        for (nth, memory) in [access.input, access.compare][..action.inputs()]
            .iter()
            .enumerate()
        {
            // SAFETY: the caller guarantees the input, and the payload has room for each.
            unsafe { memory.gather(payload.start().add(head + nth * len), len) };
        }
        (label, payload)
    }

    /// Copies bytes to an offset of the staging buffer. Returns the offset after them.
    #[inline(always)]
    fn stage(&self, at: usize, bytes: &[u8]) -> usize {
        let end = at + bytes.len();
        // SAFETY: the span is only read, here.
        (self.rma.staging(end).part(at..end)).copy_from(unsafe { Span::reading(bytes) });
        end
    }

    /// Starts a General in the staging buffer. Returns its length so far.
    #[inline(never)]
    pub(super) fn stage_general(&self, access: &Access, transfer: u64) -> usize {
        let general = General {
            action: access.action.encode(),
            ranges: access.ranges.len() as u16,
            has_data: (access.flags & FI_REMOTE_CQ_DATA != 0).into(),
            data: access.data,
            transfer,
        };
        let head = self.stage(0, bytemuck::bytes_of(&general));
        access.ranges.iter().fold(head, |at, it| {
            self.stage(at, bytemuck::bytes_of(&[it.addr, it.len as u64, it.key]))
        })
    }

    /// Sends a request that is for another host or has found no space; or has the program try again.
    #[inline(never)]
    fn queue_short(&self, to: Peer, label: Label, payload: Span, flags: u64) -> Outcome {
        let mut targets = self.rma.targets.borrow_mut();
        let target = targets.of(to);
        match self.device.fabric_of(to) {
            // The replies that are due will bring space.
            Some("shm") => require(target.pending.is_empty(), FI_EAGAIN)?,
            // A program need make no further call for an inject, which must not wait for a connection.
            None if flags & (FI_INJECT | FI_COMPLETION) == FI_INJECT
                && self.device.check_peer(to).is_ok() =>
            {
                if !std::mem::replace(&mut target.is_greeted, true) {
                    self.queue_active(to, Kind::label(Kind::HELLO), Span::EMPTY);
                }
                return Err(FI_EAGAIN);
            }
            _ => require(target.in_flight < MOST_IN_FLIGHT, FI_EAGAIN)?,
        }
        target.is_greeted = false;
        self.queue_active(to, label, payload);
        Ok(())
    }

    /// This makes no call to the device.
    #[inline(always)]
    pub(super) fn on_reply(&self, from: Peer, label: Label, payload: Span) {
        let (earlier, outcome) = wire::decode_reply(label);
        let mut targets = self.rma.targets.borrow_mut();
        for left in (0..=earlier).rev() {
            let Some(pending) = targets.pop(from) else {
                return;
            };
            let (outcome, payload) = match left {
                0 => (outcome, payload),
                _ => (Ok(()), Span::EMPTY),
            };
            match outcome.and_then(|()| pending.deliver(payload)) {
                Ok(()) if matches!(pending.output, Output::Reported) => {}
                Ok(()) => self.access_succeeded(pending.started),
                Err(refusal) => self.access_refused(pending.to_fail(), refusal),
            }
        }
    }

    /// Fails the short accesses to lost peers. Returns whether any other is pending.
    #[inline(always)]
    pub(super) fn check_targets(&self) -> bool {
        let mut targets = self.rma.targets.borrow_mut();
        let Targets { all, listed, .. } = &mut *targets;
        // This runs only once the device has lost some peer.
        let mut is_stale = false;
        let awaited = listed.iter().copied().filter(|peer| {
            is_stale |= all[peer.index()].pending.is_empty();
            !all[peer.index()].pending.is_empty()
        });
        if self.device.raw().check_peers(awaited).is_err() || is_stale {
            self.fail_lost(&mut targets);
        }
        targets.pending != 0
    }

    #[cold]
    fn fail_lost(&self, targets: &mut Targets) {
        for peer in std::mem::take(&mut targets.listed) {
            if !targets.of(peer).pending.is_empty()
                && let Err(error) = self.device.check_peer(peer)
            {
                while let Some(pending) = targets.pop(peer) {
                    self.access_failed(pending.to_fail(), log::number_of(&error), &error);
                }
            }
            let target = targets.of(peer);
            target.is_listed = !target.pending.is_empty();
            if target.is_listed {
                targets.listed.push(peer);
            }
        }
    }

    /// Whether a write or an atomic that has no completion to wait for may not have arrived.
    pub fn has_unconfirmed_writes(&self) -> bool {
        let is_silent = |it: &Pending| match it.output {
            Output::Nowhere => it.started.flags & FI_COMPLETION == 0,
            _ => matches!(it.output, Output::Reported),
        };
        let targets = self.rma.targets.borrow();
        (targets.all.iter()).any(|it| it.pending.iter().any(is_silent))
    }

    #[inline(always)]
    pub(super) fn access_succeeded(&self, started: Started) {
        self.rma.succeeded[usize::from(started.flags & FI_ATOMIC != 0)].update(|it| it + 1);
        self.rma.count(started.flags, SUCCESSES);
        if started.flags & FI_COMPLETION != 0 {
            self.sends.push_bare(&started.operation());
        }
    }

    #[cold]
    pub(super) fn access_refused(&self, started: Started, refusal: Refusal) {
        let (number, text) = refusal.error();
        self.access_failed(started, number, &text);
    }

    #[cold]
    pub(super) fn access_failed(&self, started: Started, number: c_int, why: &dyn ToString) {
        self.rma.count(started.flags, FAILURES);
        (self.sends).push_failure(bare_entry(&started.operation()), number, 0, why.to_string());
    }
}

impl Pending {
    #[inline(always)]
    fn deliver(&self, payload: Span) -> Result<(), Refusal> {
        // SAFETY: the program guarantees `len` bytes of output until the completion.
        unsafe {
            match &self.output {
                Output::Nowhere | Output::Reported => {}
                _ if payload.len() != self.len => return Err(Refusal::Malformed),
                Output::Whole(start) => Span::new(*start, self.len).copy_from(payload),
                Output::Parts(scatter) => scatter.piece(0, payload.start(), self.len),
            }
        }
        Ok(())
    }

    /// The program may have reused the context of an access that was reported.
    fn to_fail(&self) -> Started {
        match self.output {
            Output::Reported => Started {
                context: ptr::null_mut(),
                ..self.started
            },
            _ => self.started,
        }
    }
}
