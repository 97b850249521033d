//! Sends and receives as the device's requests, and those as completions.
//!
//! The two top bits of the device's tag are the provider's: one marks an untagged message, and the
//! other one that carries remote CQ data.

use std::mem;
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::time::{Duration, Instant};

use ringway::raw::{Claim, Pieces, Ticket};
use ringway::{Error, Filter, Label, Peer, Status};

use crate::endpoint::{Endpoint, Half};
use crate::log;
use crate::object::{Outcome, require};
use crate::queue::{Completion, Failure};
use crate::scatter::{Memory, Scatter};
use crate::sys::*;
use crate::untagged::Share;

const UNTAGGED: u64 = 1 << 63;
const HAS_DATA: u64 = 1 << 62;
pub const TAG_BITS: u64 = HAS_DATA - 1;

pub const IOV_LIMIT: usize = 16;
pub const INJECT_SIZE: usize = 4096;
pub const LONGEST_MESSAGE: usize = isize::MAX as usize;
/// The device can tell that a message was matched, which is later than its delivery.
const SYNCHRONOUS: u64 = FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
pub const SEND_FLAGS: u64 =
    FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | SYNCHRONOUS;
/// How long closing waits for injected messages, which the program cannot wait for itself.
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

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

/// What a request needs to have kept until it is done.
pub enum Kept {
    Injected(#[expect(dead_code, reason = "the device reads it")] Vec<u8>),
    Scatter(Scatter),
    Share(Share),
}

/// What its completion needs of a call.
pub struct Operation {
    pub context: Context,
    /// Its kind and direction, and `FI_COMPLETION` if a success is to be queued.
    pub flags: u64,
    pub buffer: *mut u8,
    pub kept: Option<Rc<Kept>>,
}

impl Operation {
    #[inline(always)]
    pub fn of(call: &Call, direction: u64) -> Operation {
        Operation {
            context: call.context,
            flags: call.kind | direction | call.flags & FI_COMPLETION,
            buffer: ptr::null_mut(),
            kept: None,
        }
    }

    fn is_injected(&self) -> bool {
        matches!(self.kept.as_deref(), Some(Kept::Injected(_)))
    }

    /// Keeps the list of parts, and gives it as the device takes it.
    fn scatter(&mut self, parts: &[libc::iovec]) -> NonNull<dyn Pieces> {
        let (parts, is_send) = (parts.to_vec(), self.flags & FI_SEND != 0);
        match &**self
            .kept
            .insert(Rc::new(Kept::Scatter(Scatter { parts, is_send })))
        {
            Kept::Scatter(scatter) => NonNull::from(scatter as &dyn Pieces),
            _ => unreachable!(),
        }
    }
}

/// Those in progress, by their tickets' numbers.
#[derive(Default)]
pub struct Operations(Vec<Option<Operation>>);

impl Operations {
    fn iter(&self) -> impl Iterator<Item = (u32, &Operation)> {
        (0..)
            .zip(&self.0)
            .filter_map(|(index, it)| Some((index, it.as_ref()?)))
    }
}

/// Which message a receive is for.
#[derive(Clone, Copy)]
pub enum Wanted {
    Matching(Filter),
    Claimed(Claim),
}

impl Half {
    #[inline(always)]
    fn count(&self, len: usize) {
        self.messages.update(|it| it + 1);
        self.bytes.update(|it| it + len as u64);
        if let Some(counter) = self.counter.get() {
            counter.count(false);
        }
    }

    #[inline(always)]
    pub fn push(
        &self,
        entry: fi_cq_tagged_entry,
        source: fi_addr_t,
        failure: Option<Box<Failure>>,
    ) {
        if let Some(queue) = self.queue.get() {
            queue.push(Completion {
                entry,
                source,
                failure,
            });
        }
    }
}

/// An entry that tells of no message.
#[inline(always)]
pub fn bare_entry(operation: &Operation) -> fi_cq_tagged_entry {
    fi_cq_tagged_entry {
        op_context: operation.context,
        flags: operation.flags & !FI_COMPLETION,
        len: 0,
        buf: operation.buffer,
        data: 0,
        tag: 0,
    }
}

#[inline(always)]
fn entry_of(operation: &Operation, status: Status) -> fi_cq_tagged_entry {
    let bare = bare_entry(operation);
    let has_data = status.tag & HAS_DATA != 0;
    fi_cq_tagged_entry {
        flags: bare.flags | if has_data { FI_REMOTE_CQ_DATA } else { 0 },
        len: status.len,
        data: status.data.into(),
        tag: status.tag & TAG_BITS,
        ..bare
    }
}

impl Endpoint {
    #[inline(always)]
    fn require_ready(&self, direction: u64) -> Outcome {
        require(self.ready.get() & direction != 0, FI_EOPBADSTATE)
    }

    /// # Safety
    /// The call's memory is readable until its completion; or, with `FI_INJECT`, until this returns.
    #[inline(always)]
    pub unsafe fn send(&self, call: Call) -> Outcome {
        self.require_ready(FI_SEND)?;
        require(
            call.flags & !(SEND_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE) == 0,
            FI_EBADFLAGS,
        )?;
        require(call.tag <= TAG_BITS, FI_EINVAL)?;
        require(
            call.flags & FI_INJECT == 0 || call.memory.len() <= INJECT_SIZE,
            FI_EMSGSIZE,
        )?;
        let to = self.peers.peer(&self.device, call.address)?;
        let tag = if call.kind == FI_MSG {
            UNTAGGED
        } else {
            call.tag
        };
        let label = match call.flags & FI_REMOTE_CQ_DATA {
            0 => tag.into(),
            _ => Label {
                tag: tag | HAS_DATA,
                data: call.data as u32,
            },
        };
        let operation = Operation::of(&call, FI_SEND);
        if let Memory::Whole(start, len) = call.memory
            && call.flags & SYNCHRONOUS == 0
            // SAFETY: the caller's.
            && unsafe { self.device.raw().try_send(to, label, start, len) }
        {
            self.sent(&operation, len);
            return Ok(());
        }
        // SAFETY: the caller's.
        unsafe { self.send_slowly(to, label, call.memory, call.flags, operation) }
    }

    #[inline(never)]
    unsafe fn send_slowly(
        &self,
        to: Peer,
        label: Label,
        mut memory: Memory,
        flags: u64,
        mut operation: Operation,
    ) -> Outcome {
        let (raw, len, sync) = (self.device.raw(), memory.len(), flags & SYNCHRONOUS != 0);
        require(len <= LONGEST_MESSAGE, FI_EMSGSIZE)?;
        // The first send to each peer comes this way, and so does every one over a network.
        let is_new = |name: &&str| !self.fabrics.borrow().contains(name);
        let fabric = self.device.fabric_of(to).filter(is_new);
        self.fabrics.borrow_mut().extend(fabric);
        if flags & FI_INJECT != 0 {
            // SAFETY: the caller's.
            let mut copy = unsafe { memory.to_vec() };
            memory = Memory::Whole(copy.as_mut_ptr(), len);
            operation.kept = Some(Rc::new(Kept::Injected(copy)));
        }
        // SAFETY: the caller's, and the operation keeps what is not the program's.
        let ticket = unsafe {
            match memory {
                Memory::Whole(start, _) if sync => Some(raw.post_send_sync(to, label, start, len)),
                Memory::Whole(start, _) => raw.post_send(to, label, start, len),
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
        // A program makes no further call for a send that has no completion, so one that cannot
        // start is refused, and one that a network holds back is pushed out.
        let is_stranded = flags & (FI_INJECT | FI_COMPLETION) == FI_INJECT;
        let is_refused = is_stranded && raw.withdraw(ticket);
        if !is_refused {
            self.track(ticket, operation);
        }
        if is_stranded {
            self.domain.progress();
        }
        require(!is_refused, FI_EAGAIN)
    }

    #[inline(always)]
    fn sent(&self, operation: &Operation, len: usize) {
        self.sends.count(len);
        if operation.flags & FI_COMPLETION != 0 {
            self.sends
                .push(bare_entry(operation), FI_ADDR_NOTAVAIL, None);
        }
    }

    #[inline(always)]
    pub fn filter_of(&self, call: &Call) -> Outcome<Filter> {
        self.require_ready(FI_RECV)?;
        require(call.tag & !call.ignore <= TAG_BITS, FI_EINVAL)?;
        let is_directed = call.address != FI_ADDR_UNSPEC && self.caps & FI_DIRECTED_RECV != 0;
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
        // SAFETY: the caller's.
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
        // SAFETY: the caller's, and the operation keeps the list of parts.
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

    #[inline(never)]
    unsafe fn peek_or_claim(&self, call: Call) -> Outcome {
        const CLAIM_AND_DISCARD: u64 = FI_CLAIM | FI_DISCARD;
        const PEEK_AND_CLAIM: u64 = FI_PEEK | FI_CLAIM;
        const PEEK_AND_DISCARD: u64 = FI_PEEK | FI_DISCARD;
        let (operation, raw) = (Operation::of(&call, FI_RECV), self.device.raw());
        let claimed = || (self.claims.borrow_mut().remove(&call.context)).ok_or(FI_EINVAL);
        let found = match call.flags & !(FI_COMPLETION | FI_MORE) {
            FI_CLAIM => {
                // SAFETY: the caller's.
                unsafe { self.post_receive(Wanted::Claimed(claimed()?), call.memory, operation) };
                return Ok(());
            }
            CLAIM_AND_DISCARD => {
                // SAFETY: the buffer is empty.
                raw.detach(unsafe { raw.receive_claimed(claimed()?, ptr::null_mut(), 0) });
                if operation.flags & FI_COMPLETION != 0 {
                    self.receives
                        .push(bare_entry(&operation), FI_ADDR_NOTAVAIL, None);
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
                let (number, text) = (FI_ENOMSG, "no such message has arrived".into());
                let failure = Box::new(Failure {
                    number,
                    overflow: 0,
                    text,
                });
                self.receives
                    .push(bare_entry(&operation), FI_ADDR_NOTAVAIL, Some(failure));
            }
            Err(error) => self.fail(&operation, error),
        }
        Ok(())
    }

    #[inline(always)]
    fn track(&self, ticket: Ticket, operation: Operation) {
        let (table, index) = (&mut self.operations.borrow_mut().0, ticket.index() as usize);
        if index >= table.len() {
            table.resize_with(index + 1, || None);
        }
        // The place is empty, and dropping what it held would cost a test.
        mem::forget(table[index].replace(operation));
        self.device.raw().report(ticket);
    }

    #[inline(always)]
    pub fn progress(&self) {
        self.device.progress();
        self.serve_untagged();
        let raw = self.device.raw();
        let table = &mut self.operations.borrow_mut().0;
        while let Some(ticket) = raw.next_reported() {
            let place = &mut table[ticket.index() as usize];
            // The usual case is read where it lies, since a copy of it would stall on its stores.
            if let Some(operation @ Operation { kept: None, .. }) = &*place
                && let Some(status) = raw.try_finish(ticket.index())
            {
                self.succeed(operation, status);
                // It keeps nothing.
                mem::forget(place.take());
            } else {
                self.complete(place.take().expect("it was tracked"), raw.wait(ticket));
            }
        }
    }

    #[inline(always)]
    fn succeed(&self, operation: &Operation, status: Status) {
        if operation.flags & FI_SEND != 0 {
            self.sent(operation, status.len);
        } else {
            self.receives.count(status.len);
            self.report(operation, status);
        }
    }

    #[inline(never)]
    fn complete(&self, mut operation: Operation, result: Result<Status, Error>) {
        if let Some(Kept::Share(share)) = operation.kept.as_deref() {
            operation.flags |= share.finish();
        }
        match result {
            Ok(status) => self.succeed(&operation, status),
            Err(error) => self.fail(&operation, error),
        }
    }

    #[inline(always)]
    fn report(&self, operation: &Operation, status: Status) {
        if operation.flags & FI_COMPLETION != 0 {
            (self.receives).push(entry_of(operation, status), self.source_of(status), None);
        }
    }

    #[inline(always)]
    fn source_of(&self, status: Status) -> fi_addr_t {
        match self.caps & FI_SOURCE {
            0 => FI_ADDR_NOTAVAIL,
            _ => self.peers.index_of(&self.device, status.peer),
        }
    }

    #[cold]
    pub fn fail(&self, operation: &Operation, error: Error) {
        let (mut entry, mut overflow) = (bare_entry(operation), 0);
        if let Error::Truncated { status, capacity } = error {
            (entry, overflow) = (entry_of(operation, status), status.len - capacity);
            entry.len = capacity;
        }
        let is_send = operation.flags & FI_SEND != 0;
        let half = if is_send { &self.sends } else { &self.receives };
        if let Some(counter) = half.counter.get() {
            counter.count(true);
        }
        let (number, text) = (log::number_of(&error), error.to_string());
        half.push(
            entry,
            FI_ADDR_NOTAVAIL,
            Some(Box::new(Failure {
                number,
                overflow,
                text,
            })),
        );
    }

    /// An operation that has matched, or has ended, completes as usual.
    pub fn cancel(&self, context: Context) {
        if !self.cancel_untagged(context) {
            let (raw, operations) = (self.device.raw(), self.operations.borrow());
            let tickets = operations.iter().filter(|it| it.1.context == context);
            let mut tickets = tickets.filter_map(|(index, _)| raw.ticket(index));
            if let Some(ticket) = tickets.find(|&it| !raw.is_done(it)) {
                raw.cancel(ticket);
            }
        }
    }

    pub fn flush_injected(&self) {
        let start = Instant::now();
        let is_flushed = || !self.operations.borrow().iter().any(|it| it.1.is_injected());
        while !is_flushed() && start.elapsed() < FLUSH_LIMIT {
            self.domain.progress();
            std::thread::yield_now();
        }
        // A peer may yet read those that are left.
        let table = &mut self.operations.borrow_mut().0;
        let left = table
            .iter_mut()
            .filter_map(|it| it.take_if(|it| it.is_injected()));
        left.for_each(mem::forget);
    }
}
