//! A remote target's memory and control block, through its RDMA adapter and with no help from it.
//!
//! An adapter's atomics are not atomic against a processor's. So each kind has its own word of the
//! accumulate lock, and whoever takes one then reads the other. An origin that holds the lock reads,
//! changes and writes back, which serves every type and operation. It runs no handler and lets in no
//! thread meanwhile, so it never waits for a lock while it holds one.

use std::collections::VecDeque;
use std::ops::Range;
use std::thread::yield_now;

use ringway::raw::Ticket;
use ringway::{AtomicOp, RemoteWindow};
use ringway_datatypes::{Span, StackBuffer};
use ringway_mpi::error::Result;

use crate::command::Message;
use crate::control::{self, LockTicket, Mode};
use crate::effect::{ATOMIC_CHUNK, Action, Location};
use crate::state::Window;

/// Adapters serve about this many reads at a time.
const MAX_IN_FLIGHT: usize = 16;

#[derive(Clone, Copy)]
pub struct Adapter<'a> {
    window: &'a Window,
    rank: usize,
    control: &'a RemoteWindow<'static>,
    memory: &'a RemoteWindow<'static>,
}

impl Window {
    /// A target's adapter, if that now carries its link, has atomics, and has registered all of its part.
    pub fn adapter(&self, rank: usize) -> Option<Adapter<'_>> {
        let target = &self.targets[rank];
        let (control, memory) = (target.registered.as_deref()?, target.remote.as_ref()?);
        let is_reached = control.is_on_adapter() && (target.size == 0 || memory.is_on_adapter());
        (is_reached && control.has_adapter_atomics()).then_some(Adapter {
            window: self,
            rank,
            control,
            memory,
        })
    }
}

impl Adapter<'_> {
    fn finish(self, ticket: Option<Ticket>) -> Result {
        let raw = self.window.device().raw();
        Ok(ticket.map_or(Ok(()), |it| raw.wait_uninterrupted(it).map(drop))?)
    }

    fn read<const LEN: usize>(self, offset: usize) -> Result<[u8; LEN]> {
        let mut bytes = [0; LEN];
        // SAFETY: the array outlasts the wait.
        self.finish(unsafe { self.control.post_get(offset, bytes.as_mut_ptr(), LEN) }?)?;
        Ok(bytes)
    }

    fn fetch_add(self, offset: usize, value: u64) -> Result<u64> {
        let mut old = 0;
        // SAFETY: the word outlasts the wait.
        self.finish(unsafe {
            self.control
                .post_atomic(offset, AtomicOp::Add(value), &raw mut old)
        }?)?;
        Ok(old)
    }

    fn swap_holder(self, expected: u64, new: u64) -> Result<u64> {
        let (mut old, at) = (0, control::ADAPTER_HOLDER);
        // SAFETY: the word outlasts the wait.
        self.finish(unsafe {
            (self.control).post_atomic(at, AtomicOp::CompareSwap { expected, new }, &raw mut old)
        }?)?;
        Ok(old)
    }

    /// Waits until `holder`, which gives a rank plus 1, gives 0.
    fn await_release(self, holder: impl Fn() -> Result<u64>) -> Result {
        while let Some(rank) = (holder()? as usize).checked_sub(1) {
            // A read may be torn, and so name no rank.
            if let Some(peer) = self.window.comm.peers.get(rank) {
                self.window.device().check_peer(peer)?;
            }
            yield_now();
        }
        Ok(())
    }

    /// Runs `work` under the accumulate lock. A processor that finds this word set gives way.
    fn locked<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let own = self.window.comm.rank() as u64 + 1;
        self.await_release(|| self.swap_holder(0, own))?;
        let processor = || Ok(u32::from_ne_bytes(self.read(control::HOLDER)?).into());
        let result = self.await_release(processor).and_then(|()| work());
        self.swap_holder(own, 0).and(result)
    }

    pub fn heartbeat(self) -> Result<u32> {
        self.read(control::HEARTBEAT).map(u32::from_ne_bytes)
    }

    fn batch_bytes(self) -> [usize; 2] {
        control::batch_bytes(self.window.targets.len(), self.window.comm.rank())
    }

    /// Sets whether the target skips this rank's batches.
    pub fn set_revoked(self, is_revoked: bool) -> Result {
        let (flag, [_, at]) = (u8::from(is_revoked), self.batch_bytes());
        // SAFETY: the byte outlasts the wait.
        self.finish(unsafe { self.control.post_put(at, &raw const flag, 1) }?)
    }

    /// How many of this rank's batches the target has begun, modulo 256. The read does not pass an
    /// earlier write.
    pub fn batches_begun(self) -> Result<u8> {
        self.read(self.batch_bytes()[0]).map(u8::from_ne_bytes)
    }

    /// Asks for the passive-target lock. The flag says whether it is granted at once.
    pub fn request(self, mode: Mode) -> Result<(LockTicket, bool)> {
        self.locked(|| {
            let before = self.fetch_add(control::REQUESTS, mode.increment())?;
            let ticket = LockTicket { mode, before };
            Ok((ticket, self.seems_granted(ticket)?))
        })
    }

    /// Outside the accumulate lock, the read may be torn.
    fn seems_granted(self, ticket: LockTicket) -> Result<bool> {
        Ok(ticket.is_up(u64::from_ne_bytes(self.read(control::RELEASES)?)))
    }

    pub fn is_granted(self, ticket: LockTicket) -> Result<bool> {
        Ok(self.seems_granted(ticket)? && self.locked(|| self.seems_granted(ticket))?)
    }

    /// Releases the passive-target lock, and wakes whoever may be next.
    pub fn release(self, mode: Mode) -> Result {
        self.locked(|| self.fetch_add(control::RELEASES, mode.increment()))?;
        let [waiting, has_queue]: [u32; 2] = bytemuck::cast(self.read::<8>(control::WAITING)?);
        if has_queue != 0 {
            self.window.notify(self.rank, Message::Released);
        }
        let ranks = self.window.targets.len();
        for first in (0..if waiting != 0 { ranks } else { 0 }).step_by(64) {
            let bits = u64::from_ne_bytes(self.read(control::waiters_word(ranks, first))?);
            let waiters = (first..ranks.min(first + 64)).filter(|it| bits >> (it % 64) & 1 != 0);
            waiters.for_each(|it| self.window.notify(it, Message::Released));
        }
        Ok(())
    }

    /// Ends an access epoch of `MPI_Win_start`.
    pub fn complete(self) -> Result {
        self.locked(|| self.fetch_add(control::COMPLETIONS, 1))?;
        // Any message wakes a target that has meanwhile gone to sleep.
        self.window.notify(self.rank, Message::Released);
        Ok(())
    }

    /// Gets or puts some packed `bytes` of a location, which has been checked.
    fn copy(
        self,
        action: Action,
        (location, bytes): (&Location, Range<usize>),
        packed: Span,
    ) -> Result {
        let (mut tickets, mut at, mut outcome) = (VecDeque::new(), 0, Ok(()));
        let mut finish = |posted: std::result::Result<_, ringway::Error>| {
            let result = posted.map_err(Into::into).and_then(|it| self.finish(it));
            outcome = std::mem::replace(&mut outcome, Ok(())).and(result);
        };
        location.runs(bytes, |offset, len| {
            let (offset, part) = (offset as usize, packed.part(at..at + len).start());
            at += len;
            if tickets.len() == MAX_IN_FLIGHT {
                tickets.drain(..1).for_each(&mut finish);
            }
            // SAFETY: a span is valid for its length, and every ticket is waited for below.
            tickets.push_back(unsafe {
                match action {
                    Action::Put => self.memory.post_put(offset, part, len),
                    _ => self.memory.post_get(offset, part, len),
                }
            });
        });
        tickets.into_iter().for_each(finish);
        outcome
    }

    /// Does to the target's memory what the target would. `output` is empty, or receives what it held.
    pub fn access(self, action: Action, location: &Location, [input, output]: [Span; 2]) -> Result {
        let mut buffer = StackBuffer::<{ 2 * ATOMIC_CHUNK }>::uninit();
        // SAFETY: the span is last used in this function, while `buffer` is in scope.
        let (buffer, operands) = (unsafe { buffer.span() }, action.operands());
        let first = location.bytes.start;
        // A longer copy might need registered memory, and fall back on the target's help.
        (action.chunks(location.bytes.len(), ATOMIC_CHUNK)).try_for_each(|chunk| {
            let [old, new] = [0, 1].map(|nth| buffer.block(ATOMIC_CHUNK, nth).part(0..chunk.len()));
            let input = input.part(operands * chunk.start..operands * chunk.end);
            let bytes = || (location, first + chunk.start..first + chunk.end);
            match action {
                Action::Put => self.copy(action, bytes(), input),
                Action::Get => self.copy(action, bytes(), old),
                _ => self.locked(|| {
                    self.copy(Action::Get, bytes(), new)?;
                    action.apply([&new.into(), &input.into(), &old.into()], || Ok(()))?;
                    // SAFETY: both have just been filled, and are not written during the comparison.
                    let view =
                        |it: Span| unsafe { std::slice::from_raw_parts(it.start(), it.len()) };
                    match view(old) == view(new) {
                        true => Ok(()),
                        false => self.copy(Action::Put, bytes(), new),
                    }
                }),
            }?;
            if output.len() != 0 {
                output.part(chunk).copy_from(old);
            }
            Ok(())
        })
    }
}
