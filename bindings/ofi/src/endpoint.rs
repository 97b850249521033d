//! Endpoints: opening, binding, options and closing.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::Arc;

use ringway::Device;
use ringway::raw::Claim;

use crate::address_vector::{AddressVector, Peers};
use crate::counter::Counter;
use crate::domain::Domain;
use crate::info::{DEFAULT_RECEIVE_FLAGS, Hints};
use crate::object::{Object, Outcome, copy_out, plain, require};
use crate::operation::Operations;
use crate::queue::Queue;
use crate::send::SEND_FLAGS;
use crate::sys::*;
use crate::untagged::Untagged;
use crate::{calls, job, log};

/// The sending or the receiving half of an endpoint.
#[derive(Default)]
pub struct Half {
    pub queue: OnceCell<Arc<Queue>>,
    pub counter: OnceCell<Arc<Counter>>,
    /// The flags of calls that take none.
    pub defaults: Cell<u64>,
    /// `FI_COMPLETION`, unless completions are selective.
    pub implied: Cell<u64>,
    /// How many operations have succeeded, and their bytes.
    pub messages: Cell<u64>,
    pub bytes: Cell<u64>,
}

#[repr(C)]
pub struct Endpoint {
    head: fid_ep,
    pub domain: Arc<Domain>,
    /// `FI_SEND` and `FI_RECV`, as far as it has them, once it is enabled.
    pub ready: Cell<u64>,
    pub caps: u64,
    pub sends: Half,
    pub receives: Half,
    pub peers: Peers,
    /// It closes before the memory of its operations is freed.
    pub device: Device,
    pub operations: RefCell<Operations>,
    pub untagged: RefCell<Untagged>,
    /// The messages that a peek has claimed, by its context.
    pub claims: RefCell<HashMap<Context, Claim>>,
    /// Those that it has sent over, for the log. A peer that has gone no longer names its own.
    pub fabrics: RefCell<Vec<&'static str>>,
}

impl Endpoint {
    #[inline(always)]
    pub fn require_ready(&self, direction: u64) -> Outcome {
        require(self.ready.get() & direction != 0, FI_EOPBADSTATE)
    }

    fn halves(&self, flags: u64) -> impl Iterator<Item = &Half> {
        let halves = [(FI_SEND, &self.sends), (FI_RECV, &self.receives)];
        (halves.into_iter()).filter_map(move |(flag, half)| (flags & flag != 0).then_some(half))
    }

    fn require_own(&self, domain: &Arc<Domain>) -> Outcome {
        require(Arc::ptr_eq(domain, &self.domain), FI_EDOMAIN)
    }

    fn bind_queue(&self, queue: Arc<Queue>, flags: u64) -> Outcome {
        self.require_own(&queue.domain)?;
        require(
            flags & !(FI_SEND | FI_RECV | FI_SELECTIVE_COMPLETION) == 0,
            FI_EBADFLAGS,
        )?;
        require(flags & (FI_SEND | FI_RECV) != 0, FI_EBADFLAGS)?;
        self.halves(flags).try_for_each(|half| {
            half.queue.set(queue.clone()).map_err(|_| FI_EINVAL)?;
            if flags & FI_SELECTIVE_COMPLETION == 0 {
                half.implied.set(FI_COMPLETION);
            }
            Ok(())
        })
    }

    /// MPICH binds one for reads and writes even where there are none.
    fn bind_counter(&self, counter: Arc<Counter>, flags: u64) -> Outcome {
        self.require_own(&counter.domain)?;
        require(
            flags & !(FI_SEND | FI_RECV | FI_READ | FI_WRITE) == 0,
            FI_EBADFLAGS,
        )?;
        (self.halves(flags))
            .try_for_each(|it| it.counter.set(counter.clone()).map_err(|_| FI_EINVAL))
    }

    fn enable(&self) -> Outcome {
        require(self.peers.vector.borrow().is_some(), FI_ENOAV)?;
        // Errors need a queue, whatever else counts successes.
        require(
            self.halves(self.caps).all(|it| it.queue.get().is_some()),
            FI_ENOCQ,
        )?;
        if self.ready.replace(self.caps & (FI_SEND | FI_RECV)) == 0 {
            self.domain.add(self);
        }
        Ok(())
    }

    /// The half that `flags` names, and the flags that it may have by default.
    fn defaults_of(&self, flags: u64) -> Outcome<(&Half, u64)> {
        match flags & (FI_SEND | FI_RECV) {
            FI_SEND => Ok((&self.sends, SEND_FLAGS)),
            FI_RECV => Ok((&self.receives, DEFAULT_RECEIVE_FLAGS)),
            _ => Err(FI_EINVAL),
        }
    }
}

// SAFETY: see its definition.
unsafe impl Object for Endpoint {
    const CLASS: usize = FI_CLASS_EP;

    unsafe fn bind(&self, other: Handle, flags: u64) -> Outcome {
        // SAFETY: the caller's, and the class tells the type.
        self.domain.enter(|| unsafe {
            require(self.ready.get() == 0, FI_EOPBADSTATE)?;
            match (*other).fclass {
                FI_CLASS_CQ => self.bind_queue(Queue::hold(other), flags),
                FI_CLASS_CNTR => self.bind_counter(Counter::hold(other), flags),
                FI_CLASS_AV => {
                    let vector = AddressVector::hold(other);
                    self.require_own(&vector.domain)?;
                    require(self.peers.vector.borrow().is_none(), FI_EINVAL)?;
                    self.peers.vector.replace(Some(vector));
                    Ok(())
                }
                class => require(class == FI_CLASS_EQ, FI_EINVAL),
            }
        })
    }

    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        // SAFETY: the caller's.
        let flags = || unsafe { argument.cast::<u64>().as_mut() }.ok_or(FI_EINVAL);
        self.domain.enter(|| match command {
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
        self.domain.enter(|| {
            self.flush_injected();
            self.domain.remove(self);
        });
        let [sent, received] = [&self.sends, &self.receives].map(|half| {
            format!(
                "{} messages of {} bytes",
                half.messages.get(),
                half.bytes.get()
            )
        });
        let fabrics = self.fabrics.borrow().join(", ");
        log::note(
            FI_LOG_TRACE,
            format_args!("an endpoint sent {sent} and received {received} over [{fabrics}]"),
        );
    }
}

pub unsafe extern "C" fn open(
    domain: Handle,
    info: *mut fi_info,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let hints = Hints::read(info)?;
        let half = |flags| Half {
            defaults: Cell::new(flags),
            ..Half::default()
        };
        let endpoint = Endpoint {
            head: fid_ep {
                fid: Endpoint::fid(context),
                ops: &OPTIONS,
                cm: &NAMING,
                msg: &calls::UNTAGGED,
                rma: AbsentTable::ALL,
                tagged: &calls::TAGGED,
                atomic: AbsentTable::ALL,
                collective: AbsentTable::ALL,
            },
            domain: Domain::hold(domain),
            ready: Cell::new(0),
            caps: hints.caps(),
            sends: half(hints.tx.op_flags),
            receives: half(hints.rx.op_flags),
            peers: Peers::default(),
            device: job::open_device(hints.caps() & FI_REMOTE_COMM != 0).map_err(log::failure)?,
            operations: RefCell::default(),
            untagged: RefCell::default(),
            claims: RefCell::default(),
            fabrics: RefCell::default(),
        };
        endpoint.publish(into)
    })
}

static OPTIONS: fi_ops_ep = fi_ops_ep {
    size: size_of::<fi_ops_ep>(),
    cancel: calls::cancel,
    getopt: get_option,
    setopt: set_option,
    tx_ctx: absent,
    rx_ctx: absent,
    rx_size_left: absent,
    tx_size_left: absent,
};

static NAMING: fi_ops_cm = fi_ops_cm {
    size: size_of::<fi_ops_cm>(),
    setname: absent,
    getname: get_name,
    getpeer: absent,
    connect: absent,
    listen: absent,
    accept: absent,
    reject: absent,
    shutdown: absent,
    join: absent,
};

const THE_OPTION: (c_int, c_int) = (FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV);

unsafe extern "C" fn get_option(
    handle: Handle,
    level: c_int,
    name: c_int,
    into: *mut usize,
    room: *mut usize,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        require((level, name) == THE_OPTION, FI_ENOPROTOOPT)?;
        let endpoint = Endpoint::at(handle);
        let least = endpoint
            .domain
            .enter(|| endpoint.untagged.borrow().least_room);
        require(
            copy_out(&least.to_ne_bytes(), into.cast(), room),
            FI_ETOOSMALL,
        )
    })
}

unsafe extern "C" fn set_option(
    handle: Handle,
    level: c_int,
    name: c_int,
    value: *const usize,
    len: usize,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        require((level, name) == THE_OPTION, FI_ENOPROTOOPT)?;
        require(len == size_of::<usize>(), FI_EINVAL)?;
        let endpoint = Endpoint::at(handle);
        (endpoint.domain).enter(|| endpoint.untagged.borrow_mut().least_room = *value);
        Ok(())
    })
}

unsafe extern "C" fn get_name(handle: Handle, into: *mut u8, room: *mut usize) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let endpoint = Endpoint::at(handle);
        let address = endpoint.domain.enter(|| endpoint.device.address());
        require(copy_out(address.as_bytes(), into, room), FI_ETOOSMALL)
    })
}
