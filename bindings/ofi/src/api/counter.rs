//! Counters of completions.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use ringway::raw::DeviceGroup;

use super::waiting::{Waiting, try_wait_on};
use crate::completion::{Counts, FAILURES, SUCCESSES};
use crate::domain::Domain;
use crate::object::{Object, Outcome, require, return_status};
use crate::sys::*;
use crate::wait_object::Source;

#[repr(C)]
pub struct Counter {
    head: fid_cntr,
    pub domain: Arc<Domain>,
    pub counts: Arc<Counts>,
    waiting: Waiting,
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Counter {
    const CLASS: usize = FI_CLASS_CNTR;

    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        // SAFETY: the caller guarantees that the argument suits the command.
        unsafe { (self.waiting).control(&self.domain, self.source(), command, argument) }
    }

    fn closing(&self) {
        self.waiting.close(&self.domain);
    }
}

impl Counter {
    fn source(&self) -> Source {
        Source::Counter(self.counts.clone(), Cell::default())
    }

    /// Returns whether the program may block on the counter's descriptor.
    pub fn try_wait(&self) -> Outcome<bool> {
        (self.waiting).with(&self.domain, self.source(), |it| {
            try_wait_on(&self.domain, it)
        })
    }
}

pub extern "C" fn open(
    domain: Handle,
    attributes: Option<&fi_cntr_attr>,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        let attributes = attributes.ok_or(FI_EINVAL)?;
        require(attributes.events == 0, FI_ENOSYS)?;
        require(attributes.flags == 0, FI_EBADFLAGS)?;
        let counter = Counter {
            head: fid_cntr {
                fid: Counter::fid(context),
                ops: &const {
                    fi_ops_cntr::new(
                        read::<SUCCESSES>,
                        read::<FAILURES>,
                        add::<SUCCESSES>,
                        set::<SUCCESSES>,
                        wait_for,
                        add::<FAILURES>,
                        set::<FAILURES>,
                    )
                },
            },
            domain: domain.hold()?,
            counts: Default::default(),
            waiting: Waiting::new(attributes.wait_obj)?,
        };
        counter.open(into)
    })
}

extern "C" fn read<const WHICH: usize>(handle: Handle) -> u64 {
    let Ok(Counter { domain, counts, .. }) = handle.get() else {
        return 0;
    };
    domain.locked(|| {
        // This call cannot report a failure, so a panic only ends its progress pass.
        return_status(|| {
            domain.progress();
            Ok(())
        });
        counts[WHICH].get()
    })
}

fn update(handle: Handle, which: usize, change: impl FnOnce(u64) -> u64) -> c_int {
    return_status(|| {
        let Counter { domain, counts, .. } = handle.get()?;
        domain.locked(|| counts[which].update(change));
        Ok(())
    })
}

extern "C" fn add<const WHICH: usize>(handle: Handle, value: u64) -> c_int {
    update(handle, WHICH, |count| count.wrapping_add(value))
}

extern "C" fn set<const WHICH: usize>(handle: Handle, value: u64) -> c_int {
    update(handle, WHICH, |_| value)
}

/// It waits even on a counter that was opened with `FI_WAIT_NONE`, as fabtests expects.
extern "C" fn wait_for(handle: Handle, threshold: u64, ms: c_int) -> c_int {
    return_status(|| {
        let counter: &Counter = handle.get()?;
        let failures = counter.domain.locked(|| counter.counts[FAILURES].get());
        let outcome = counter.domain.wait(ms, || {
            let is_reached = counter.counts[SUCCESSES].get() >= threshold;
            (is_reached || counter.counts[FAILURES].get() != failures)
                .then(|| require(is_reached, FI_EAVAIL))
        });
        outcome?.unwrap_or(Err(FI_ETIMEDOUT))
    })
}
