//! Counters of completions.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

use crate::domain::Domain;
use crate::object::{Object, plain, require};
use crate::sys::*;
use crate::wait;

const SUCCESSES: usize = 0;
const FAILURES: usize = 1;

#[repr(C)]
pub struct Counter {
    head: fid_cntr,
    pub domain: Arc<Domain>,
    counts: [Cell<u64>; 2],
    can_wait: bool,
}

// SAFETY: see its definition.
unsafe impl Object for Counter {
    const CLASS: usize = FI_CLASS_CNTR;
}

impl Counter {
    #[inline]
    pub fn count(&self, has_failed: bool) {
        self.counts[if has_failed { FAILURES } else { SUCCESSES }].update(|it| it.wrapping_add(1));
    }
}

pub unsafe extern "C" fn open(
    domain: Handle,
    attributes: *mut fi_cntr_attr,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let attributes = attributes.as_ref().ok_or(FI_EINVAL)?;
        require(attributes.events == 0, FI_ENOSYS)?;
        require(attributes.flags == 0, FI_EBADFLAGS)?;
        wait::check_object(attributes.wait_obj)?;
        let counter = Counter {
            head: fid_cntr {
                fid: Counter::fid(context),
                ops: &fi_ops_cntr {
                    size: size_of::<fi_ops_cntr>(),
                    read: read::<SUCCESSES>,
                    readerr: read::<FAILURES>,
                    add: add::<SUCCESSES>,
                    set: set::<SUCCESSES>,
                    wait: wait_for,
                    adderr: add::<FAILURES>,
                    seterr: set::<FAILURES>,
                },
            },
            domain: Domain::hold(domain),
            counts: Default::default(),
            can_wait: attributes.wait_obj != FI_WAIT_NONE,
        };
        counter.publish(into)
    })
}

unsafe extern "C" fn read<const WHICH: usize>(handle: Handle) -> u64 {
    // SAFETY: the program's.
    let counter = unsafe { Counter::at(handle) };
    counter.domain.enter(|| {
        // This call has no way to fail, so a panic only ends its progress.
        plain(|| {
            counter.domain.progress();
            Ok(())
        });
        counter.counts[WHICH].get()
    })
}

unsafe extern "C" fn add<const WHICH: usize>(handle: Handle, value: u64) -> c_int {
    // SAFETY: the program's.
    let counter = unsafe { Counter::at(handle) };
    (counter.domain).enter(|| counter.counts[WHICH].update(|it| it.wrapping_add(value)));
    0
}

unsafe extern "C" fn set<const WHICH: usize>(handle: Handle, value: u64) -> c_int {
    // SAFETY: the program's.
    let counter = unsafe { Counter::at(handle) };
    counter.domain.enter(|| counter.counts[WHICH].set(value));
    0
}

unsafe extern "C" fn wait_for(handle: Handle, threshold: u64, ms: c_int) -> c_int {
    // SAFETY: the program's.
    let counter = unsafe { Counter::at(handle) };
    plain(|| {
        require(counter.can_wait, FI_EINVAL)?;
        let failures = counter.domain.enter(|| counter.counts[FAILURES].get());
        let outcome = wait::until(&counter.domain, ms, || {
            let is_reached = counter.counts[SUCCESSES].get() >= threshold;
            (is_reached || counter.counts[FAILURES].get() != failures)
                .then(|| require(is_reached, FI_EAVAIL))
        });
        outcome?.unwrap_or(Err(FI_ETIMEDOUT))
    })
}
