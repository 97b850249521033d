//! The domain: one lock over all its objects, their progress, and memory registration.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use crate::endpoint::{self, Endpoint};
use crate::fabric::Fabric;
use crate::info::Hints;
use crate::object::{Object, Outcome, plain, require};
use crate::sys::*;
use crate::wait::Lock;
use crate::{address_vector, counter, queue};

#[repr(C)]
pub struct Domain {
    head: fid_domain,
    /// There is none if the program has promised to make one call at a time.
    pub lock: Option<Lock>,
    /// Those that are enabled. Each leaves before it closes.
    endpoints: RefCell<Vec<*const Endpoint>>,
    _fabric: Arc<Fabric>,
}

// SAFETY: see its definition.
unsafe impl Object for Domain {
    const CLASS: usize = FI_CLASS_DOMAIN;

    unsafe fn bind(&self, other: Handle, flags: u64) -> Outcome {
        // SAFETY: the caller's.
        require(unsafe { (*other).fclass } == FI_CLASS_EQ, FI_EINVAL)?;
        require(flags == 0, FI_EBADFLAGS)
    }
}

impl Domain {
    /// Everything that can change in the domain's objects is touched only within this.
    #[inline(always)]
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _inside = self.lock.as_ref().map(Lock::enter);
        work()
    }

    pub fn add(&self, endpoint: &Endpoint) {
        self.endpoints.borrow_mut().push(endpoint);
    }

    pub fn remove(&self, endpoint: &Endpoint) {
        (self.endpoints.borrow_mut()).retain(|&other| !ptr::eq(other, endpoint));
    }

    #[inline(always)]
    pub fn for_each_endpoint(&self, mut work: impl FnMut(&Endpoint)) {
        for &endpoint in self.endpoints.borrow().iter() {
            // SAFETY: it is in the list, so it is open.
            work(unsafe { &*endpoint });
        }
    }

    /// All endpoints move whichever queue is read, since one may be waiting for another.
    #[inline(always)]
    pub fn progress(&self) {
        self.for_each_endpoint(
            #[inline(always)]
            |endpoint| endpoint.progress(),
        );
    }
}

pub unsafe extern "C" fn open(
    fabric: Handle,
    info: *mut fi_info,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let is_shared = Hints::read(info)?.threading() != FI_THREAD_DOMAIN;
        let head = fid_domain {
            fid: Domain::fid(context),
            ops: &fi_ops_domain {
                size: size_of::<fi_ops_domain>(),
                av_open: address_vector::open,
                cq_open: queue::open,
                endpoint: endpoint::open,
                scalable_ep: absent,
                cntr_open: counter::open,
                poll_open: absent,
                stx_ctx: absent,
                srx_ctx: absent,
                query_atomic: absent,
                query_collective: absent,
                endpoint2: absent,
            },
            mr: &fi_ops_mr {
                size: size_of::<fi_ops_mr>(),
                reg: register,
                regv: register,
                regattr: register_by_attributes,
            },
        };
        let domain = Domain {
            head,
            lock: is_shared.then(Lock::new).transpose()?,
            endpoints: RefCell::default(),
            _fabric: Fabric::hold(fabric),
        };
        domain.publish(into)
    })
}

/// Buffers need no registration, but a program may register them all the same.
#[repr(C)]
struct Registration {
    head: fid_mr,
    _domain: Arc<Domain>,
}

// SAFETY: see its definition.
unsafe impl Object for Registration {
    const CLASS: usize = FI_CLASS_MR;
}

unsafe extern "C" fn register(
    domain: Handle,
    _memory: *const c_void,
    _extent: usize,
    access: u64,
    _offset: u64,
    key: u64,
    flags: u64,
    into: *mut Handle,
    context: Context,
) -> c_int {
    plain(|| {
        require(
            access & (FI_REMOTE_READ | FI_REMOTE_WRITE) == 0,
            FI_EOPNOTSUPP,
        )?;
        require(flags == 0, FI_EBADFLAGS)?;
        let head = fid_mr {
            fid: Registration::fid(context),
            mem_desc: ptr::null_mut(),
            key,
        };
        // SAFETY: the program's.
        unsafe {
            let _domain = Domain::hold(domain);
            Registration { head, _domain }.publish(into)
        }
    })
}

unsafe extern "C" fn register_by_attributes(
    domain: Handle,
    attributes: *const fi_mr_attr,
    flags: u64,
    into: *mut Handle,
) -> c_int {
    // SAFETY: the program's. Its struct may be older and shorter, so fields are read one by one.
    unsafe {
        let (access, key) = ((*attributes).access, (*attributes).requested_key);
        let context = (*attributes).context;
        register(domain, ptr::null(), 0, access, 0, key, flags, into, context)
    }
}
