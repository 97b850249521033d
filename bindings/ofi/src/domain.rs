//! The domain: one lock over all its objects, and progress and waiting on all its endpoints.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use ringway::Device;
use ringway::raw::{DeviceGroup, GroupLock};

use crate::background::Background;
use crate::endpoint::Endpoint;
use crate::log;
use crate::names::Format;
use crate::object::{Object, Outcome, require, timeout};
use crate::regions::Regions;
use crate::sys::*;

#[repr(C)]
pub struct Fabric(pub fid_fabric);

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Fabric {
    const CLASS: usize = FI_CLASS_FABRIC;
}

/// Everything that can change in a domain's objects is touched only within [`DeviceGroup::locked`].
#[repr(C)]
pub struct Domain {
    head: fid_domain,
    /// Empty while there is no progress thread, if the program makes one call at a time.
    lock: OnceCell<GroupLock>,
    pub background: Background,
    pub format: Format,
    /// The enabled endpoints.
    endpoints: RefCell<Vec<*const Endpoint>>,
    /// The only one of them, if there is no lock; or else null.
    sole: Cell<*const Endpoint>,
    pub regions: Arc<Regions>,
    pub mr_mode: c_int,
    _fabric: Arc<Fabric>,
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Domain {
    const CLASS: usize = FI_CLASS_DOMAIN;

    fn closing(&self) {
        self.stop_background();
    }

    fn bind(&self, other: Handle, flags: u64) -> Outcome {
        require(other.class()? == FI_CLASS_EQ, FI_EINVAL)?;
        require(flags == 0, FI_EBADFLAGS)
    }

    /// A region's raw key is the bytes of its key.
    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        if command != FI_MAP_RAW_MR {
            return require(command == FI_UNMAP_KEY, FI_ENOSYS);
        }
        // SAFETY: the caller guarantees the struct, and the program what that points to.
        unsafe {
            let it = argument.cast::<fi_mr_map_raw>().as_ref().ok_or(FI_EINVAL)?;
            require(it.key_size == size_of::<u64>(), FI_EINVAL)?;
            it.key.write(u64::from_le_bytes(*it.raw_key.cast()));
        }
        Ok(())
    }
}

impl Domain {
    pub fn new(head: fid_domain, fabric: Arc<Fabric>, format: Format) -> Domain {
        Domain {
            head,
            lock: OnceCell::new(),
            background: Background::default(),
            format,
            endpoints: RefCell::default(),
            sole: Cell::new(ptr::null()),
            regions: Arc::default(),
            mr_mode: 0,
            _fabric: fabric,
        }
    }

    /// Without a lock, this thread is the only one that uses the domain.
    pub fn add_lock(&self) -> Outcome {
        if self.lock.get().is_none() {
            let lock = GroupLock::new().map_err(log::failure)?;
            self.lock.get_or_init(|| lock);
            self.sole.set(ptr::null());
        }
        Ok(())
    }

    /// # Safety
    /// The endpoint stays at its address until [`Domain::remove`].
    pub unsafe fn add(&self, endpoint: &Endpoint) {
        self.endpoints.borrow_mut().push(endpoint);
        self.find_sole();
    }

    pub fn remove(&self, endpoint: &Endpoint) {
        (self.endpoints.borrow_mut()).retain(|&other| !ptr::eq(other, endpoint));
        self.find_sole();
    }

    /// With a lock, `sole` is never written, since it is read outside the lock.
    fn find_sole(&self) {
        match (self.lock.get(), &self.endpoints.borrow()[..]) {
            (Some(_), _) => {}
            (None, &[only]) => self.sole.set(only),
            (None, _) => self.sole.set(ptr::null()),
        }
    }

    /// The domain's only enabled endpoint, if it needs no lock.
    #[inline(always)]
    pub fn sole(&self) -> Option<&Endpoint> {
        // SAFETY: the caller of `add` guarantees that an endpoint in the list is alive.
        unsafe { self.sole.get().as_ref() }
    }

    #[inline(always)]
    pub fn for_each_endpoint(&self, mut work: impl FnMut(&Endpoint)) {
        for &endpoint in self.endpoints.borrow().iter() {
            // SAFETY: the caller of `add` guarantees that an endpoint in the list is alive.
            work(unsafe { &*endpoint });
        }
    }

    /// Makes progress until `check`, which runs under the lock, returns a value; or for `ms`.
    pub fn wait<T>(&self, ms: c_int, check: impl FnMut() -> Option<T>) -> Outcome<Option<T>> {
        self.wait_until(timeout(ms), check).map_err(log::failure)
    }
}

impl DeviceGroup for Domain {
    #[inline(always)]
    fn group_lock(&self) -> Option<&GroupLock> {
        self.lock.get()
    }

    fn for_each_device(&self, mut visit: impl FnMut(&Device)) {
        self.for_each_endpoint(|endpoint| visit(&endpoint.device));
    }

    /// Reading any queue makes progress on all endpoints, since one may be waiting for another.
    #[inline(always)]
    fn progress(&self) {
        self.for_each_endpoint(
            #[inline(always)]
            |endpoint| endpoint.progress(),
        );
    }
}
