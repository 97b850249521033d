//! The ends of operations, as entries in queues and counts in counters.

use std::ffi::c_int;

use ringway::{Error, Peer, Status};

use super::operation::{HAS_DATA, Operation, Retained, TAG_BITS};
use super::{Endpoint, Half};
use crate::completion::{Completion, FAILURES, Failure, SUCCESSES};
use crate::log;
use crate::sys::*;

impl Half {
    #[inline(always)]
    pub(super) fn count(&self, len: usize) {
        self.messages.update(|it| it + 1);
        self.bytes.update(|it| it + len as u64);
        self.increment(SUCCESSES);
    }

    #[inline(always)]
    fn increment(&self, which: usize) {
        if let Some(counts) = self.counter.get() {
            counts[which].update(|it| it.wrapping_add(1));
        }
    }

    #[inline(always)]
    pub(super) fn push(
        &self,
        entry: fi_cq_tagged_entry,
        source: fi_addr_t,
        failure: Option<Box<Failure>>,
    ) {
        if let Some(queue) = self.queue.get() {
            queue.borrow_mut().push_back(Completion {
                entry,
                source,
                failure,
            });
        }
    }

    /// Queues a success that describes no message.
    #[inline(always)]
    pub fn push_bare(&self, operation: &Operation) {
        self.push(bare_entry(operation), FI_ADDR_NOTAVAIL, None);
    }

    pub fn push_failure(
        &self,
        entry: fi_cq_tagged_entry,
        number: c_int,
        overflow: usize,
        text: String,
    ) {
        let failure = Failure {
            number,
            overflow,
            text,
        };
        self.push(entry, FI_ADDR_NOTAVAIL, Some(Box::new(failure)));
    }
}

/// An entry that describes no message.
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
pub fn entry_of(operation: &Operation, status: Status) -> fi_cq_tagged_entry {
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
    pub fn sent(&self, operation: &Operation, len: usize) {
        self.sends.count(len);
        if operation.flags & FI_COMPLETION != 0 {
            self.sends.push_bare(operation);
        }
    }

    #[inline(always)]
    pub fn succeed(&self, operation: &Operation, status: Status) {
        if operation.flags & FI_SEND != 0 {
            self.sent(operation, status.len);
        } else {
            self.receives.count(status.len);
            self.report(operation, status);
        }
    }

    #[inline(never)]
    pub fn complete(&self, mut operation: Operation, result: Result<Status, Error>) {
        match operation.retained.as_deref() {
            Some(Retained::MultiReceive(multi)) => operation.flags |= multi.finish(),
            Some(Retained::Transfer(it)) => return self.end_request(it, result.map(Some)),
            _ => {}
        }
        match result {
            Ok(status) => self.succeed(&operation, status),
            Err(error) => self.fail(&operation, error),
        }
    }

    #[inline(always)]
    pub fn report(&self, operation: &Operation, status: Status) {
        if operation.flags & FI_COMPLETION != 0 {
            (self.receives).push(
                entry_of(operation, status),
                self.source_of(status.peer),
                None,
            );
        }
    }

    #[inline(always)]
    pub fn source_of(&self, peer: Peer) -> fi_addr_t {
        match self.caps & FI_SOURCE {
            0 => FI_ADDR_NOTAVAIL,
            _ => self.peers.index_of(&self.device, peer),
        }
    }

    #[cold]
    pub fn fail(&self, operation: &Operation, error: Error) {
        let (mut entry, mut overflow) = (bare_entry(operation), 0);
        if let Error::Truncated {
            status, capacity, ..
        } = error
        {
            (entry, overflow) = (entry_of(operation, status), status.len - capacity);
            entry.len = capacity;
        }
        let is_send = operation.flags & FI_SEND != 0;
        let half = if is_send { &self.sends } else { &self.receives };
        half.increment(FAILURES);
        half.push_failure(entry, log::number_of(&error), overflow, error.to_string());
    }
}
