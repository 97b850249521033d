//! The entry points of the data path. Each only gathers its arguments into a [`Call`].

use std::ptr;

use libc::iovec;
use ringway::raw::DeviceGroup;

use super::EndpointObject;
use crate::endpoint::{AFTER_ACCESSES, Call, DEFAULT_RECEIVE_FLAGS};
use crate::memory::Memory::{self, Whole};
use crate::object::{Outcome, return_status};
use crate::sys::*;

const EMPTY: Call = Call {
    memory: Whole(ptr::null_mut(), 0),
    address: FI_ADDR_UNSPEC,
    tag: 0,
    ignore: 0,
    data: 0,
    context: ptr::null_mut(),
    kind: 0,
    flags: 0,
};

/// Where a call's flags come from.
#[derive(Clone, Copy)]
enum Form {
    /// The endpoint's defaults.
    Send,
    Receive,
    /// The call's argument.
    SendMessage,
    ReceiveMessage,
    Inject,
}

impl EndpointObject {
    #[inline(always)]
    fn with_flags<'a>(&self, form: Form, mut call: Call<'a>) -> Call<'a> {
        let (sends, receives) = (&self.endpoint.sends, &self.endpoint.receives);
        // The masks let the compiler drop the paths of other flags.
        let implied = receives.implied.get() & FI_COMPLETION;
        call.flags = match form {
            Form::Send => call.flags | sends.defaults.get() | sends.implied.get(),
            Form::SendMessage => call.flags | sends.implied.get(),
            Form::Inject => call.flags | FI_INJECT | sends.implied.get() & AFTER_ACCESSES,
            Form::Receive => receives.defaults.get() & DEFAULT_RECEIVE_FLAGS | implied,
            // MPICH 3.4 and 4.0 ask for CQ data, which a receive gets in any case.
            Form::ReceiveMessage => call.flags & !FI_REMOTE_CQ_DATA | implied,
        };
        call
    }

    /// The fast paths, which take no lock and make no call. After `false`, nothing has happened.
    ///
    /// # Safety
    /// As for [`EndpointObject::start`].
    #[inline(always)]
    unsafe fn try_start(&self, form: Form, call: Call) -> bool {
        let (endpoint, domain) = (&self.endpoint, &self.domain);
        // SAFETY: the caller guarantees the call's memory for as long as each of these needs it.
        unsafe {
            match (form, call.kind) {
                (Form::Inject, _) if domain.group_lock().is_none() => {
                    endpoint.try_inject_tiny(self.with_flags(form, call))
                }
                (Form::Receive | Form::ReceiveMessage, FI_TAGGED) if domain.sole().is_some() => {
                    endpoint.try_hold(self.with_flags(form, call))
                }
                _ => false,
            }
        }
    }

    /// # Safety
    /// The call's memory is valid until its completion; or, for an injection, until this returns.
    #[inline(always)]
    unsafe fn start(&self, form: Form, call: Call) -> Outcome {
        let call = self.with_flags(form, call);
        // SAFETY: the caller guarantees the call's memory for as long as each of these needs it.
        unsafe {
            match (form, call.kind) {
                (Form::Receive | Form::ReceiveMessage, FI_TAGGED) => {
                    self.endpoint.receive_tagged(call)
                }
                (Form::Receive | Form::ReceiveMessage, _) => self.endpoint.receive_untagged(call),
                _ => self.endpoint.send(call, || self.domain.progress()),
            }
        }
    }
}

/// Each slot has its arguments after the endpoint, its [`Form`], and the fields of its call.
macro_rules! slots {
    ($type:ident $kind:ident
        $($slot:ident($($argument:tt: $of:ty),*) => $form:ident { $($fields:tt)* })*
    ) => {{
        $(unsafe extern "C" fn $slot(handle: Handle, $($argument: $of),*) -> isize {
            #[inline(never)]
            unsafe extern "C" fn in_full(handle: Handle, $($argument: $of),*) -> isize {
                // SAFETY: as below.
                return_status(#[inline(always)] || unsafe {
                    let object: &EndpointObject = handle.get_unchecked();
                    let call = Call { kind: $kind, $($fields)*, ..EMPTY };
                    object.domain.locked(#[inline(always)] || object.start(Form::$form, call))
                }) as isize
            }

            // SAFETY: libfabric found this function in an endpoint. The program guarantees its
            // message struct and iovec during the call, and its buffers until the completion.
            unsafe {
                let call = || Outcome::Ok(Call { kind: $kind, $($fields)*, ..EMPTY });
                let object: &EndpointObject = handle.get_unchecked();
                match call() {
                    Ok(call) if object.try_start(Form::$form, call) => 0,
                    _ => in_full(handle, $($argument),*),
                }
            }
        })*
        $type::new($($slot),*)
    }};
}

/// The calls of tagged and untagged messages differ only in two arguments.
macro_rules! table {
    ($type:ident, $kind:ident, $message:ty $(, $tag:ident, $ignore:ident)?) => { slots! {
        $type $kind
        recv(start: *mut u8, len: usize, _descriptor: Descriptor, address: fi_addr_t,
            $($tag: u64, $ignore: u64,)? context: Context) => Receive {
            memory: Whole(start, len), address, context $(, $tag, $ignore)?
        }
        recvv(parts: *const iovec, _descriptor: Descriptor, count: usize, address: fi_addr_t,
            $($tag: u64, $ignore: u64,)? context: Context) => Receive {
            memory: Memory::of(parts, count)?, address, context $(, $tag, $ignore)?
        }
        recvmsg(it: *const $message, flags: u64) => ReceiveMessage {
            memory: Memory::of((*it).msg_iov, (*it).iov_count)?, address: (*it).addr,
            context: (*it).context, flags $(, tag: (*it).$tag, ignore: (*it).$ignore)?
        }
        send(start: *mut u8, len: usize, _descriptor: Descriptor, address: fi_addr_t,
            $($tag: u64,)? context: Context) => Send {
            memory: Whole(start, len), address, context $(, $tag)?
        }
        sendv(parts: *const iovec, _descriptor: Descriptor, count: usize, address: fi_addr_t,
            $($tag: u64,)? context: Context) => Send {
            memory: Memory::of(parts, count)?, address, context $(, $tag)?
        }
        sendmsg(it: *const $message, flags: u64) => SendMessage {
            memory: Memory::of((*it).msg_iov, (*it).iov_count)?, address: (*it).addr,
            context: (*it).context, flags, data: (*it).data $(, tag: (*it).$tag)?
        }
        inject(start: *mut u8, len: usize, address: fi_addr_t $(, $tag: u64)?) => Inject {
            memory: Whole(start, len), address $(, $tag)?
        }
        senddata(start: *mut u8, len: usize, _descriptor: Descriptor, data: u64, address: fi_addr_t,
            $($tag: u64,)? context: Context) => Send {
            memory: Whole(start, len), address, context, data, flags: FI_REMOTE_CQ_DATA $(, $tag)?
        }
        injectdata(start: *mut u8, len: usize, data: u64, address: fi_addr_t
            $(, $tag: u64)?) => Inject {
            memory: Whole(start, len), address, data, flags: FI_REMOTE_CQ_DATA $(, $tag)?
        }
    }};
}

pub static UNTAGGED: fi_ops_msg = table!(fi_ops_msg, FI_MSG, fi_msg);
pub static TAGGED: fi_ops_tagged = table!(fi_ops_tagged, FI_TAGGED, fi_msg_tagged, tag, ignore);
