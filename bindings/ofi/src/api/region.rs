//! Memory registration. It pins nothing: a region is an entry in its domain's table.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{ptr, slice};

use libc::iovec;
use ringway::raw::DeviceGroup;

use super::counter::Counter;
use crate::domain::Domain;
use crate::log;
use crate::memory::IOV_LIMIT;
use crate::object::{Object, Outcome, copy_out, require, return_status};
use crate::regions::{REMOTE_RIGHTS, Region};
use crate::sys::*;

/// How long closing waits for the transfers that peers have begun.
const CLOSE_LIMIT_MS: c_int = 2000;

pub static CALLS: fi_ops_mr = fi_ops_mr::new(register, register_vector, register_by_attributes);

/// The `mr_mode` that answers a hint. The provider needs no bit, and keeps none that is offered:
/// Open MPI's components offer different ones, and then share a domain.
pub fn mode_for(hint: c_int) -> c_int {
    match hint & !FI_MR_LOCAL {
        old @ (FI_MR_BASIC | FI_MR_SCALABLE) => old,
        _ => 0,
    }
}

#[repr(C)]
struct Registration {
    head: fid_mr,
    domain: Arc<Domain>,
    base: u64,
    /// `None` unless peers may access the memory. It is touched only under the domain's lock.
    region: RefCell<Option<Rc<Region>>>,
    /// The counters, which must not close before the region.
    bound: RefCell<Vec<Arc<Counter>>>,
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Registration {
    const CLASS: usize = FI_CLASS_MR;

    /// Every endpoint of the domain serves a region, so binding one changes nothing.
    fn bind(&self, other: Handle, flags: u64) -> Outcome {
        if other.class()? == FI_CLASS_EP {
            return require(flags == 0, FI_EBADFLAGS);
        }
        let counter: Arc<Counter> = other.hold()?;
        require(Arc::ptr_eq(&counter.domain, &self.domain), FI_EDOMAIN)?;
        require(flags == FI_REMOTE_WRITE, FI_EBADFLAGS)?;
        self.domain.locked(|| {
            if let Some(region) = &*self.region.borrow() {
                region.counters.borrow_mut().push(counter.counts.clone());
            }
            self.bound.borrow_mut().push(counter);
        });
        Ok(())
    }

    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        match command {
            FI_ENABLE | FI_REFRESH => Ok(()),
            // SAFETY: the caller guarantees the struct, and the program what that points to.
            FI_GET_RAW_MR => unsafe {
                let it = argument
                    .cast::<fi_mr_raw_attr>()
                    .as_ref()
                    .ok_or(FI_EINVAL)?;
                it.base_addr.write(self.base);
                copy_out(&self.head.key.to_le_bytes(), it.raw_key, it.key_size)
            },
            _ => Err(FI_ENOSYS),
        }
    }

    /// New accesses are refused at once, and the transfers that have begun hold the region.
    fn release(&self) -> Outcome {
        let (domain, key) = (&self.domain, self.head.key);
        domain.locked(|| {
            let Some(region) = self.region.take() else {
                return Ok(());
            };
            domain.regions.remove(key);
            let is_free = || (Rc::strong_count(&region) == 1).then_some(());
            if (is_free().or_else(|| domain.wait(CLOSE_LIMIT_MS, is_free).ok()?)).is_some() {
                return Ok(());
            }
            log::warn(format_args!(
                "the region with key {key} stays open, since a peer has stalled in a transfer; keep its memory, and close it again later"
            ));
            // If another thread has taken the key meanwhile, the region stays closed to new accesses.
            let _ = domain.regions.insert(key, region.clone());
            self.region.replace(Some(region));
            Err(FI_EBUSY)
        })
    }
}

/// Relaxed: only its uniqueness matters. No key is given twice, so a stale one reaches nothing.
static NEXT_KEY: AtomicU64 = AtomicU64::new(1);

unsafe extern "C" fn register_vector(
    domain: Handle,
    buffers: *const iovec,
    count: usize,
    rights: u64,
    offset: u64,
    requested_key: u64,
    flags: u64,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        let domain: Arc<Domain> = domain.hold()?;
        require(flags & !FI_RMA_EVENT == 0, FI_EBADFLAGS)?;
        require(
            offset == 0 && count <= IOV_LIMIT && into.is_some(),
            FI_EINVAL,
        )?;
        require(count == 0 || !buffers.is_null(), FI_EINVAL)?;
        let buffers = match count {
            0 => &[],
            // SAFETY: the program guarantees `count` entries.
            _ => unsafe { slice::from_raw_parts(buffers, count) },
        };
        let len = buffers.iter().try_fold(0_u64, |sum, it| {
            it.iov_base.addr().checked_add(it.iov_len)?;
            sum.checked_add(it.iov_len as u64)
        });
        let has = |bit| domain.mr_mode & (bit | FI_MR_BASIC) != 0;
        let first = buffers.first().filter(|_| has(FI_MR_VIRT_ADDR));
        let base = first.map_or(0, |it| it.iov_base.addr() as u64);
        let key = match has(FI_MR_PROV_KEY) {
            true => NEXT_KEY.fetch_add(1, Ordering::Relaxed),
            false => requested_key,
        };
        let len = len.ok_or(FI_EINVAL)?;
        let expose = || {
            let region = Rc::new(Region {
                base,
                len,
                buffers: buffers.into(),
                rights,
                counters: RefCell::default(),
            });
            domain.regions.insert(key, region.clone()).map(|()| region)
        };
        let region = (rights & REMOTE_RIGHTS != 0).then(|| domain.locked(expose));
        let registration = Registration {
            head: fid_mr {
                fid: Registration::fid(context),
                mem_desc: ptr::null_mut(),
                key,
            },
            base,
            region: RefCell::new(region.transpose()?),
            bound: RefCell::default(),
            domain,
        };
        registration.open(into)
    })
}

extern "C" fn register(
    domain: Handle,
    start: *mut c_void,
    len: usize,
    rights: u64,
    offset: u64,
    key: u64,
    flags: u64,
    into: Out,
    context: Context,
) -> c_int {
    let buffer = iovec {
        iov_base: start,
        iov_len: len,
    };
    // SAFETY: there is one entry.
    unsafe {
        register_vector(
            domain, &buffer, 1, rights, offset, key, flags, into, context,
        )
    }
}

unsafe extern "C" fn register_by_attributes(
    domain: Handle,
    it: *const fi_mr_attr,
    flags: u64,
    into: Out,
) -> c_int {
    if it.is_null() {
        return -FI_EINVAL;
    }
    // SAFETY: the program guarantees the struct and its buffers. It may be an older and shorter
    // version, so these fields, which every version has, are read one by one.
    unsafe {
        let (buffers, count, rights) = ((*it).mr_iov, (*it).iov_count, (*it).access);
        let (offset, key, context) = ((*it).offset, (*it).requested_key, (*it).context);
        register_vector(
            domain, buffers, count, rights, offset, key, flags, into, context,
        )
    }
}
