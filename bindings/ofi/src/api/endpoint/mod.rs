//! Endpoints: opening, binding, options and closing.

mod calls;
mod rma;

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::net::Ipv4Addr;
use std::sync::Arc;

use ringway::raw::DeviceGroup;

use super::address_vector::AddressVector;
use super::counter::Counter;
use super::info::Hints;
use super::queue::Queue;
use crate::domain::Domain;
use crate::endpoint::{DEFAULT_RECEIVE_FLAGS, Endpoint, Half, RMA_EVENTS, Rma, SEND_FLAGS};
use crate::job::Reach;
use crate::names::{Name, Service};
use crate::object::{Object, Outcome, copy_out, require, return_status};
use crate::sys::*;
use crate::{job, log};
pub use rma::query_atomic;

/// How long closing waits for injected messages, which the program cannot wait for itself.
const FLUSH_LIMIT_MS: c_int = 2000;

#[repr(C)]
struct EndpointObject {
    head: fid_ep,
    domain: Arc<Domain>,
    /// The name goes before the device that it names.
    _service: Option<Service>,
    endpoint: Endpoint,
    /// The queues, counters and address vector, which must not close before the endpoint.
    bound: RefCell<Vec<Arc<dyn Any>>>,
}

impl EndpointObject {
    fn require_own(&self, domain: &Arc<Domain>) -> Outcome {
        require(Arc::ptr_eq(domain, &self.domain), FI_EDOMAIN)
    }

    fn bind_queue(&self, queue: Arc<Queue>, flags: u64) -> Outcome {
        self.require_own(&queue.domain)?;
        let known = FI_SEND | FI_RECV | FI_SELECTIVE_COMPLETION;
        require(flags & !known == 0, FI_EBADFLAGS)?;
        require(flags & (FI_SEND | FI_RECV) != 0, FI_EBADFLAGS)?;
        self.endpoint.halves(flags).try_for_each(|half| {
            (half.queue.set(queue.completions.clone())).map_err(|_| FI_EINVAL)?;
            self.bound.borrow_mut().push(queue.clone());
            if flags & FI_SELECTIVE_COMPLETION == 0 {
                half.implied.update(|it| it | FI_COMPLETION);
            }
            Ok(())
        })
    }

    fn bind_counter(&self, counter: Arc<Counter>, flags: u64) -> Outcome {
        self.require_own(&counter.domain)?;
        let known = FI_SEND | FI_RECV | RMA_EVENTS.iter().sum::<u64>();
        require(flags & !known == 0, FI_EBADFLAGS)?;
        let of_messages = self.endpoint.halves(flags).map(|half| &half.counter);
        let of_accesses = RMA_EVENTS.iter().zip(&self.endpoint.rma.counters);
        let of_accesses = of_accesses.filter_map(|(it, slot)| (flags & it != 0).then_some(slot));
        of_messages.chain(of_accesses).try_for_each(|slot| {
            slot.set(counter.counts.clone()).map_err(|_| FI_EINVAL)?;
            self.bound.borrow_mut().push(counter.clone());
            Ok(())
        })
    }

    fn bind_vector(&self, vector: Arc<AddressVector>) -> Outcome {
        self.require_own(&vector.domain)?;
        (self.endpoint.peers.table.set(vector.table.clone())).map_err(|_| FI_EINVAL)?;
        self.bound.borrow_mut().push(vector);
        Ok(())
    }

    fn enable(&self) -> Outcome {
        let endpoint = &self.endpoint;
        require(endpoint.peers.table.get().is_some(), FI_ENOAV)?;
        // Errors need a queue, whatever else counts successes.
        let has_queue = |half: &Half| half.queue.get().is_some();
        require(endpoint.halves(endpoint.caps).all(has_queue), FI_ENOCQ)?;
        if endpoint.ready.replace(endpoint.caps) == 0 {
            // SAFETY: an open object stays in its `Arc`, and `closing` removes the endpoint.
            unsafe {
                endpoint.start_serving();
                self.domain.add(endpoint);
            }
        }
        Ok(())
    }

    /// The half that `flags` names, and the flags that it may have by default.
    fn defaults_of(&self, flags: u64) -> Outcome<(&Half, u64)> {
        match flags & (FI_SEND | FI_RECV) {
            FI_SEND => Ok((&self.endpoint.sends, SEND_FLAGS)),
            FI_RECV => Ok((&self.endpoint.receives, DEFAULT_RECEIVE_FLAGS)),
            _ => Err(FI_EINVAL),
        }
    }
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for EndpointObject {
    const CLASS: usize = FI_CLASS_EP;

    fn bind(&self, other: Handle, flags: u64) -> Outcome {
        self.domain.locked(|| {
            require(self.endpoint.ready.get() == 0, FI_EOPBADSTATE)?;
            match other.class()? {
                FI_CLASS_CQ => self.bind_queue(other.hold()?, flags),
                FI_CLASS_CNTR => self.bind_counter(other.hold()?, flags),
                FI_CLASS_AV => self.bind_vector(other.hold()?),
                class => require(class == FI_CLASS_EQ, FI_EINVAL),
            }
        })
    }

    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        // SAFETY: the caller guarantees a `uint64_t`, or null, for the commands that take flags.
        let flags = || unsafe { argument.cast::<u64>().as_mut() }.ok_or(FI_EINVAL);
        self.domain.locked(|| match command {
            FI_ENABLE => self.enable(),
            FI_GETOPSFLAG => {
                let flags = flags()?;
                *flags = self.defaults_of(*flags)?.0.defaults.get();
                Ok(())
            }
            FI_SETOPSFLAG => {
                let flags = *flags()?;
                let ((half, allowed), flags) =
                    (self.defaults_of(flags)?, flags & !(FI_SEND | FI_RECV));
                require(flags & !allowed == 0, FI_EBADFLAGS).map(|()| half.defaults.set(flags))
            }
            _ => Err(FI_ENOSYS),
        })
    }

    fn closing(&self) {
        let (domain, endpoint) = (&self.domain, &self.endpoint);
        let is_flushed =
            || (!endpoint.has_injected() && !endpoint.has_unfinished_accesses()).then_some(());
        domain.locked(|| {
            // A failure has been logged, and closing goes on.
            let _ = is_flushed().or_else(|| domain.wait(FLUSH_LIMIT_MS, is_flushed).ok()?);
            endpoint.leak_injected();
            domain.remove(endpoint);
        });
        log::write(FI_LOG_TRACE, endpoint.summary());
    }
}

pub unsafe extern "C" fn open(
    domain: Handle,
    info: *const fi_info,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        // SAFETY: the program guarantees a whole `fi_info`, or null.
        let hints = unsafe { Hints::read(info) }?;
        // SAFETY: likewise.
        let source = unsafe { hints.source() }?;
        let reach = match source {
            _ if hints.caps() & FI_REMOTE_COMM == 0 => Reach::ThisHost,
            Some(at) if at.ip().is_loopback() => Reach::ThisHost,
            Some(at) if at.port() != 0 => Reach::AnyHost,
            _ => Reach::Job,
        };
        let (device, wants_thread) = job::open_device(reach).map_err(log::failure)?;
        let service = source.filter(|at| at.port() != 0).map(|mut at| {
            if reach == Reach::ThisHost && at.ip().is_unspecified() {
                at.set_ip(Ipv4Addr::LOCALHOST.into());
            }
            Service::start(at, &device.address())
        });
        let _service = service.transpose()?;
        let domain: Arc<Domain> = domain.hold()?;
        if wants_thread || domain.background.is_automatic {
            domain.start_background()?;
        }
        let rma = Rma::new(domain.regions.clone(), hints.orders());
        let endpoint = Endpoint::new(device, hints.caps(), rma);
        endpoint.sends.defaults.set(hints.tx.op_flags);
        endpoint.receives.defaults.set(hints.rx.op_flags);
        let object = EndpointObject {
            head: fid_ep {
                fid: EndpointObject::fid(context),
                ops: &const { fi_ops_ep::new(cancel, get_option, set_option) },
                cm: &const { fi_ops_cm::new(get_name) },
                msg: &calls::UNTAGGED,
                rma: &rma::RMA,
                tagged: &calls::TAGGED,
                atomic: &rma::ATOMICS,
                collective: AbsentTable::ALL,
            },
            domain,
            _service,
            endpoint,
            bound: RefCell::default(),
        };
        object.open(into)
    })
}

/// Runs `work` on the endpoint of a handle, under its domain's lock.
fn locked<T>(handle: Handle, work: impl FnOnce(&Endpoint) -> T) -> Outcome<T> {
    let object: &EndpointObject = handle.get()?;
    Ok(object.domain.locked(|| work(&object.endpoint)))
}

extern "C" fn cancel(handle: Handle, context: Context) -> isize {
    // Injected messages have no context, and are not to be cancelled.
    let cancel = |endpoint: &Endpoint| {
        if !context.is_null() {
            endpoint.cancel(context);
        }
    };
    return_status(|| locked(handle, cancel)) as isize
}

const MIN_MULTI_RECV: (c_int, c_int) = (FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV);

unsafe extern "C" fn get_option(
    handle: Handle,
    level: c_int,
    name: c_int,
    into: *mut usize,
    capacity: *mut usize,
) -> c_int {
    return_status(|| {
        require((level, name) == MIN_MULTI_RECV, FI_ENOPROTOOPT)?;
        let value = locked(handle, |it| it.untagged.borrow().min_space)?;
        // SAFETY: the program guarantees `*capacity` bytes at `into`.
        unsafe { copy_out(&value.to_ne_bytes(), into.cast(), capacity) }
    })
}

unsafe extern "C" fn set_option(
    handle: Handle,
    level: c_int,
    name: c_int,
    value: *const usize,
    len: usize,
) -> c_int {
    return_status(|| {
        require((level, name) == MIN_MULTI_RECV, FI_ENOPROTOOPT)?;
        require(len == size_of::<usize>(), FI_EINVAL)?;
        // SAFETY: the program guarantees `len` bytes at `value`.
        let value = || unsafe { *value };
        locked(handle, |it| it.untagged.borrow_mut().min_space = value())
    })
}

unsafe extern "C" fn get_name(handle: Handle, into: *mut u8, capacity: *mut usize) -> c_int {
    return_status(|| {
        let address = locked(handle, |it| it.device.address())?;
        let format = handle.get::<EndpointObject>()?.domain.format;
        // SAFETY: the program guarantees `*capacity` bytes at `into`.
        unsafe { copy_out(&Name::Address(address).to_bytes(format), into, capacity) }
    })
}
