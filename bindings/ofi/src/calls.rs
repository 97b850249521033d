//! The entry points of the data path. Each only names its arguments, for an [`Endpoint`].

use std::ptr;

use libc::iovec;

use crate::endpoint::Endpoint;
use crate::info::DEFAULT_RECEIVE_FLAGS;
use crate::object::{Object, Outcome, plain};
use crate::operation::Call;
use crate::scatter::Memory::{self, Whole};
use crate::sys::*;

const TAGGED_CALL: Call = Call {
    memory: Whole(ptr::null_mut(), 0),
    address: FI_ADDR_UNSPEC,
    tag: 0,
    ignore: 0,
    data: 0,
    context: ptr::null_mut(),
    kind: FI_TAGGED,
    flags: 0,
};
const UNTAGGED_CALL: Call = Call {
    kind: FI_MSG,
    ..TAGGED_CALL
};

/// The ways in which a call comes by its flags.
impl Endpoint {
    #[inline(always)]
    unsafe fn send_as_told(&self, call: Call) -> Outcome {
        let flags = call.flags | self.sends.implied.get();
        // SAFETY: the caller's.
        unsafe { self.send(Call { flags, ..call }) }
    }

    #[inline(always)]
    unsafe fn send_as_usual(&self, call: Call) -> Outcome {
        let flags = call.flags | self.sends.defaults.get();
        // SAFETY: the caller's.
        unsafe { self.send_as_told(Call { flags, ..call }) }
    }

    #[inline(always)]
    unsafe fn inject(&self, call: Call) -> Outcome {
        let flags = call.flags | FI_INJECT;
        // SAFETY: the caller's.
        unsafe { self.send(Call { flags, ..call }) }
    }

    #[inline(always)]
    unsafe fn receive_as_told(&self, call: Call) -> Outcome {
        // MPICH 3.4 and 4.0 ask for CQ data, which a receive gets in any case.
        let flags = call.flags & !FI_REMOTE_CQ_DATA | self.receives.implied.get() & FI_COMPLETION;
        // SAFETY: the caller's.
        unsafe {
            match call.kind {
                FI_TAGGED => self.receive_tagged(Call { flags, ..call }),
                _ => self.receive_untagged(Call { flags, ..call }),
            }
        }
    }

    #[inline(always)]
    unsafe fn receive_as_usual(&self, call: Call) -> Outcome {
        // The masks, here and above, let the compiler drop the paths of other flags.
        let flags = self.receives.defaults.get() & DEFAULT_RECEIVE_FLAGS;
        // SAFETY: the caller's.
        unsafe { self.receive_as_told(Call { flags, ..call }) }
    }
}

/// Declares a table. Each slot has its arguments after the endpoint, a method from above, and the
/// fields in which its call differs from the table's.
macro_rules! table {
    ($table:ident: $type:ident = $base:ident {
        $($slot:ident($($argument:tt: $of:ty),*) => $method:ident { $($fields:tt)* })*
    }) => {
        pub static $table: $type = {
            $(unsafe extern "C" fn $slot(handle: Handle, $($argument: $of),*) -> isize {
                // SAFETY: libfabric found this function in an endpoint. The rest is the program's.
                plain(#[inline(always)] || unsafe {
                    let (endpoint, call) = (Endpoint::at(handle), Call { $($fields)*, ..$base });
                    endpoint.domain.enter(#[inline(always)] || endpoint.$method(call))
                }) as isize
            })*
            $type { size: size_of::<$type>(), $($slot),* }
        };
    };
}

table! {
    UNTAGGED: fi_ops_msg = UNTAGGED_CALL {
        recv(start: *mut u8, len: usize, _: Descriptor, address: fi_addr_t, context: Context) => receive_as_usual {
            memory: Whole(start, len), address, context
        }
        recvv(parts: *const iovec, _: Descriptor, count: usize,
            address: fi_addr_t, context: Context) => receive_as_usual {
            memory: Memory::of(parts, count)?, address, context
        }
        recvmsg(it: *const fi_msg, flags: u64) => receive_as_told {
            memory: Memory::of((*it).msg_iov, (*it).iov_count)?,
            address: (*it).addr, context: (*it).context, flags
        }
        send(start: *mut u8, len: usize, _: Descriptor, address: fi_addr_t, context: Context) => send_as_usual {
            memory: Whole(start, len), address, context
        }
        sendv(parts: *const iovec, _: Descriptor, count: usize,
            address: fi_addr_t, context: Context) => send_as_usual {
            memory: Memory::of(parts, count)?, address, context
        }
        sendmsg(it: *const fi_msg, flags: u64) => send_as_told {
            memory: Memory::of((*it).msg_iov, (*it).iov_count)?,
            address: (*it).addr, context: (*it).context, flags, data: (*it).data
        }
        inject(start: *mut u8, len: usize, address: fi_addr_t) => inject {
            memory: Whole(start, len), address
        }
        senddata(start: *mut u8, len: usize, _: Descriptor, data: u64,
            address: fi_addr_t, context: Context) => send_as_usual {
            memory: Whole(start, len), address, context, data, flags: FI_REMOTE_CQ_DATA
        }
        injectdata(start: *mut u8, len: usize, data: u64, address: fi_addr_t) => inject {
            memory: Whole(start, len), address, data, flags: FI_REMOTE_CQ_DATA
        }
    }
}

table! {
    TAGGED: fi_ops_tagged = TAGGED_CALL {
        recv(start: *mut u8, len: usize, _: Descriptor,
            address: fi_addr_t, tag: u64, ignore: u64, context: Context) => receive_as_usual {
            memory: Whole(start, len), address, tag, ignore, context
        }
        recvv(parts: *const iovec, _: Descriptor, count: usize,
            address: fi_addr_t, tag: u64, ignore: u64, context: Context) => receive_as_usual {
            memory: Memory::of(parts, count)?, address, tag, ignore, context
        }
        recvmsg(it: *const fi_msg_tagged, flags: u64) => receive_as_told {
            memory: Memory::of((*it).msg_iov, (*it).iov_count)?,
            address: (*it).addr, context: (*it).context, flags, tag: (*it).tag, ignore: (*it).ignore
        }
        send(start: *mut u8, len: usize, _: Descriptor,
            address: fi_addr_t, tag: u64, context: Context) => send_as_usual {
            memory: Whole(start, len), address, tag, context
        }
        sendv(parts: *const iovec, _: Descriptor, count: usize,
            address: fi_addr_t, tag: u64, context: Context) => send_as_usual {
            memory: Memory::of(parts, count)?, address, tag, context
        }
        sendmsg(it: *const fi_msg_tagged, flags: u64) => send_as_told {
            memory: Memory::of((*it).msg_iov, (*it).iov_count)?,
            address: (*it).addr, context: (*it).context, flags, data: (*it).data, tag: (*it).tag
        }
        inject(start: *mut u8, len: usize, address: fi_addr_t, tag: u64) => inject {
            memory: Whole(start, len), address, tag
        }
        senddata(start: *mut u8, len: usize, _: Descriptor, data: u64,
            address: fi_addr_t, tag: u64, context: Context) => send_as_usual {
            memory: Whole(start, len), address, tag, context, data, flags: FI_REMOTE_CQ_DATA
        }
        injectdata(start: *mut u8, len: usize, data: u64, address: fi_addr_t, tag: u64) => inject {
            memory: Whole(start, len), address, tag, data, flags: FI_REMOTE_CQ_DATA
        }
    }
}

pub unsafe extern "C" fn cancel(handle: Handle, context: Context) -> isize {
    // SAFETY: libfabric found this function in an endpoint.
    let endpoint = unsafe { Endpoint::at(handle) };
    plain(|| {
        // Injected messages have no context, and are not to be cancelled.
        if !context.is_null() {
            endpoint.domain.enter(|| endpoint.cancel(context));
        }
        Ok(())
    }) as isize
}
