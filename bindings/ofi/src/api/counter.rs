//! Counters of completions.

use std::ffi::c_int;
use std::sync::Arc;

use ringway::raw::DeviceGroup;

use crate::completion::{Counts, FAILURES, SUCCESSES};
use crate::domain::Domain;
use crate::object::{Object, check_wait_object, require, return_status};
use crate::sys::*;

#[repr(C)]
pub struct Counter {
    head: fid_cntr,
    pub domain: Arc<Domain>,
    pub counts: Arc<Counts>,
    can_wait: bool,
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Counter {
    const CLASS: usize = FI_CLASS_CNTR;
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
        check_wait_object(attributes.wait_obj)?;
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
            can_wait: attributes.wait_obj != FI_WAIT_NONE,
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

extern "C" fn wait_for(handle: Handle, threshold: u64, ms: c_int) -> c_int {
    return_status(|| {
        let counter: &Counter = handle.get()?;
        require(counter.can_wait, FI_EINVAL)?;
        let failures = counter.domain.locked(|| counter.counts[FAILURES].get());
        let outcome = counter.domain.wait(ms, || {
            let is_reached = counter.counts[SUCCESSES].get() >= threshold;
            (is_reached || counter.counts[FAILURES].get() != failures)
                .then(|| require(is_reached, FI_EAVAIL))
        });
        outcome?.unwrap_or(Err(FI_ETIMEDOUT))
    })
}
