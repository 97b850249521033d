//! The fabric, and its event queue. No call of the provider is asynchronous, so that stays empty.

use std::ffi::{c_char, c_int};
use std::sync::Arc;
use std::thread;

use crate::domain;
use crate::object::{Object, plain, require};
use crate::sys::*;
use crate::wait;

#[repr(C)]
pub struct Fabric(fid_fabric);

// SAFETY: see its definition.
unsafe impl Object for Fabric {
    const CLASS: usize = FI_CLASS_FABRIC;
}

pub unsafe extern "C" fn open(
    attributes: *mut fi_fabric_attr,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: libfabric's.
    plain(|| unsafe {
        let head = fid_fabric {
            fid: Fabric::fid(context),
            ops: &fi_ops_fabric {
                size: size_of::<fi_ops_fabric>(),
                domain: domain::open,
                passive_ep: absent,
                eq_open: open_events,
                wait_open: absent,
                trywait: absent,
                domain2: absent,
            },
            api_version: (*attributes).api_version,
        };
        Fabric(head).publish(into)
    })
}

#[repr(C)]
struct Events {
    head: fid_eq,
    _fabric: Arc<Fabric>,
}

// SAFETY: see its definition.
unsafe impl Object for Events {
    const CLASS: usize = FI_CLASS_EQ;
}

unsafe extern "C" fn open_events(
    fabric: Handle,
    attributes: *mut fi_eq_attr,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let attributes = attributes.as_ref().ok_or(FI_EINVAL)?;
        require(attributes.flags & !FI_AFFINITY == 0, FI_EBADFLAGS)?;
        wait::check_object(attributes.wait_obj)?;
        let head = fid_eq {
            fid: Events::fid(context),
            ops: &fi_ops_eq {
                size: size_of::<fi_ops_eq>(),
                read: no_event,
                readerr: no_event,
                write: absent,
                sread: await_event,
                strerror: no_error,
            },
        };
        let _fabric = Fabric::hold(fabric);
        Events { head, _fabric }.publish(into)
    })
}

extern "C" fn no_event() -> isize {
    -FI_EAGAIN as isize
}

extern "C" fn await_event(
    _: Handle,
    _: *mut u32,
    _: *mut u8,
    _: usize,
    ms: c_int,
    _: u64,
) -> isize {
    thread::sleep(wait::limit(ms));
    no_event()
}

extern "C" fn no_error() -> *const c_char {
    c"no error".as_ptr()
}
