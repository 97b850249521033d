//! The entry points of RMA and atomics. Each only gathers its arguments into an [`Access`].

use std::ffi::c_int;
use std::{ptr, slice};

use libc::iovec;
use ringway::raw::DeviceGroup;

use super::EndpointObject;
use crate::atomic::{Atomic, Family, LONGEST_ATOMIC};
use crate::endpoint::{Access, Action, RMA_IOV_LIMIT};
use crate::memory::IOV_LIMIT;
use crate::memory::Memory::{self, Whole};
use crate::object::{Outcome, require, return_status};
use crate::sys::*;

const NOTHING: Memory = Whole(ptr::null_mut(), 0);

/// Where a call's flags come from, and those that it adds.
#[derive(Clone, Copy)]
enum Flags {
    Default(u64),
    Given(u64),
    Inject(u64),
}

/// What every call says of its target and its completion.
#[derive(Clone, Copy)]
struct Common {
    address: fi_addr_t,
    data: u64,
    context: Context,
    flags: Flags,
}

impl Common {
    #[inline(always)]
    fn plain(address: fi_addr_t, context: Context) -> Common {
        Common {
            address,
            data: 0,
            context,
            flags: Flags::Default(0),
        }
    }

    #[inline(always)]
    fn inject(address: fi_addr_t) -> Common {
        Common {
            flags: Flags::Inject(0),
            ..Common::plain(address, ptr::null_mut())
        }
    }
}

#[derive(Clone, Copy)]
enum Ranges {
    /// An address and a key, for as many bytes as the local memory has.
    One(u64, u64),
    /// A list and its length, and the bytes of the unit in which its entries count.
    List(*const fi_rma_iov, usize, usize),
}

impl EndpointObject {
    /// `memory` is the input, the values to compare with, and the output.
    ///
    /// # Safety
    /// The list of ranges is null or readable, and the memory is as [`Endpoint::access`] needs it.
    ///
    /// [`Endpoint::access`]: crate::endpoint::Endpoint::access
    #[inline(always)]
    unsafe fn access(
        &self,
        action: Action,
        [input, compare, output]: [Memory; 3],
        given: Ranges,
        common: Common,
    ) -> Outcome {
        let len = if action.inputs() == 0 { output } else { input }.len();
        require(action.inputs() < 2 || compare.len() >= len, FI_EINVAL)?;
        require(!action.has_output() || output.len() >= len, FI_EINVAL)?;
        let (one, mut list);
        let ranges = match given {
            Ranges::One(addr, key) => {
                one = fi_rma_iov { addr, len, key };
                slice::from_ref(&one)
            }
            Ranges::List(given, count, unit) => {
                require(
                    (1..=RMA_IOV_LIMIT).contains(&count) && !given.is_null(),
                    FI_EINVAL,
                )?;
                // SAFETY: the caller guarantees the list, which is not null.
                let given = unsafe { slice::from_raw_parts(given, count) };
                // The ranges may have more room than the access needs.
                let mut left = len;
                list = [given[0]; RMA_IOV_LIMIT];
                for (range, given) in list.iter_mut().zip(given) {
                    let len = given.len.saturating_mul(unit).min(left);
                    (*range, left) = (fi_rma_iov { len, ..*given }, left - len);
                }
                require(left == 0, FI_EINVAL)?;
                &list[..count]
            }
        };
        self.domain.locked(
            #[inline(always)]
            || {
                let sends = &self.endpoint.sends;
                let flags = match common.flags {
                    Flags::Default(more) => more | sends.defaults.get() | sends.implied.get(),
                    Flags::Given(flags) => flags | sends.implied.get(),
                    Flags::Inject(more) => more | FI_INJECT,
                };
                let access = Access {
                    action,
                    address: common.address,
                    ranges,
                    len,
                    input,
                    compare,
                    output,
                    data: common.data,
                    context: common.context,
                    flags,
                };
                // SAFETY: the caller guarantees the memory.
                let outcome = unsafe { self.endpoint.access(&access) };
                // A program that only tries again must get its turn.
                outcome.inspect_err(|&error| self.make_room(error))
            },
        )
    }

    #[cold]
    fn make_room(&self, error: c_int) {
        if error == FI_EAGAIN {
            self.domain.progress();
        }
    }

    /// # Safety
    /// The arguments are as [`EndpointObject::access`] needs them.
    #[inline(always)]
    unsafe fn read(&self, into: Memory, ranges: Ranges, common: Common) -> Outcome {
        // SAFETY: the caller guarantees the memory and the ranges.
        unsafe { self.access(Action::Read, [NOTHING, NOTHING, into], ranges, common) }
    }

    /// # Safety
    /// The arguments are as [`EndpointObject::access`] needs them.
    #[inline(always)]
    unsafe fn write(&self, from: Memory, ranges: Ranges, common: Common) -> Outcome {
        // SAFETY: the caller guarantees the memory and the ranges.
        unsafe { self.access(Action::Write, [from, NOTHING, NOTHING], ranges, common) }
    }

    /// The lists are of the operands, the values to compare with, and the results.
    ///
    /// # Safety
    /// Each list that the operation uses is null or readable. The rest is as
    /// [`EndpointObject::access`] needs it.
    #[inline(never)]
    unsafe fn atomic(
        &self,
        (family, datatype, op): (Family, c_int, c_int),
        lists: [List; 3],
        ranges: Ranges,
        common: Common,
    ) -> Outcome {
        let atomic = Atomic::new(family, datatype, op).ok_or(FI_EOPNOTSUPP)?;
        let (size, mut parts) = (atomic.size(), [const { Vec::new() }; 3]);
        let [a, b, c] = &mut parts;
        let ranges = match ranges {
            Ranges::List(list, count, _) => Ranges::List(list, count, size),
            one => one,
        };
        // SAFETY: the caller guarantees the lists, the memory and the ranges.
        unsafe {
            let memory = [
                memory_of(if atomic.is_read() { NO_LIST } else { lists[0] }, size, a)?,
                memory_of(lists[1], size, b)?,
                memory_of(lists[2], size, c)?,
            ];
            self.access(Action::Atomic(atomic), memory, ranges, common)
        }
    }
}

/// Buffers of elements, and how many buffers there are.
type List = (*const fi_ioc, usize);
const NO_LIST: List = (ptr::null(), 0);

/// # Safety
/// The list is null or readable.
#[inline(always)]
unsafe fn memory_of(
    (list, count): List,
    size: usize,
    parts: &mut Vec<iovec>,
) -> Outcome<Memory<'_>> {
    if count == 0 {
        return Ok(NOTHING);
    }
    require(count <= IOV_LIMIT && !list.is_null(), FI_EINVAL)?;
    let in_bytes = |it: &fi_ioc| iovec {
        iov_base: it.addr.cast(),
        iov_len: it.count.saturating_mul(size),
    };
    // SAFETY: the caller guarantees the list, which is not null.
    Ok(match unsafe { slice::from_raw_parts(list, count) } {
        [only] => Whole(only.addr, in_bytes(only).iov_len),
        list => {
            parts.extend(list.iter().map(in_bytes));
            Memory::Parts(parts)
        }
    })
}

/// The target and the completion of a call that takes a message struct. An `fi_rma_ioc` has the
/// layout of an `fi_rma_iov`.
macro_rules! parts_of {
    ($message:expr, $flags:expr) => {{
        let it = $message.ok_or(FI_EINVAL)?;
        let common = Common {
            address: it.addr,
            data: it.data,
            context: it.context,
            flags: Flags::Given($flags),
        };
        (
            it,
            Ranges::List(it.rma_iov.cast(), it.rma_iov_count, 1),
            common,
        )
    }};
}

/// Each slot has its arguments after the endpoint, and a body in which the endpoint is `$object`. The
/// functions in brackets fill the table's last slots.
macro_rules! slots {
    ($type:ident $object:ident [$($other:expr),*]
        $($slot:ident($($argument:tt: $of:ty),*) $body:block)*
    ) => {{
        $(unsafe extern "C" fn $slot(handle: Handle, $($argument: $of),*) -> isize {
            // SAFETY: libfabric found this function in an endpoint. The program guarantees its
            // message struct and lists during the call, and its buffers until the completion.
            return_status(#[inline(always)] || unsafe {
                let $object: &EndpointObject = handle.get_unchecked();
                $body
            }) as isize
        })*
        $type::new($($slot,)* $($other),*)
    }};
}

pub static RMA: fi_ops_rma = slots! {
    fi_ops_rma end []
    read(start: *mut u8, len: usize, _: Descriptor, from: fi_addr_t, at: u64, key: u64,
        context: Context) {
        end.read(Whole(start, len), Ranges::One(at, key), Common::plain(from, context))
    }
    readv(parts: *const iovec, _: Descriptor, count: usize, from: fi_addr_t, at: u64, key: u64,
        context: Context) {
        end.read(Memory::of(parts, count)?, Ranges::One(at, key), Common::plain(from, context))
    }
    readmsg(message: Option<&fi_msg_rma>, flags: u64) {
        require(flags & FI_REMOTE_CQ_DATA == 0, FI_EBADFLAGS)?;
        let (it, ranges, common) = parts_of!(message, flags);
        end.read(Memory::of(it.msg_iov, it.iov_count)?, ranges, common)
    }
    write(start: *mut u8, len: usize, _: Descriptor, to: fi_addr_t, at: u64, key: u64,
        context: Context) {
        end.write(Whole(start, len), Ranges::One(at, key), Common::plain(to, context))
    }
    writev(parts: *const iovec, _: Descriptor, count: usize, to: fi_addr_t, at: u64, key: u64,
        context: Context) {
        end.write(Memory::of(parts, count)?, Ranges::One(at, key), Common::plain(to, context))
    }
    writemsg(message: Option<&fi_msg_rma>, flags: u64) {
        let (it, ranges, common) = parts_of!(message, flags);
        end.write(Memory::of(it.msg_iov, it.iov_count)?, ranges, common)
    }
    inject(start: *mut u8, len: usize, to: fi_addr_t, at: u64, key: u64) {
        end.write(Whole(start, len), Ranges::One(at, key), Common::inject(to))
    }
    writedata(start: *mut u8, len: usize, _: Descriptor, data: u64, to: fi_addr_t, at: u64,
        key: u64, context: Context) {
        let flags = Flags::Default(FI_REMOTE_CQ_DATA);
        let common = Common { data, flags, ..Common::plain(to, context) };
        end.write(Whole(start, len), Ranges::One(at, key), common)
    }
    injectdata(start: *mut u8, len: usize, data: u64, to: fi_addr_t, at: u64, key: u64) {
        let common = Common { data, flags: Flags::Inject(FI_REMOTE_CQ_DATA), ..Common::inject(to) };
        end.write(Whole(start, len), Ranges::One(at, key), common)
    }
};

/// A list of one buffer, which lasts to the end of the statement.
macro_rules! one {
    ($addr:expr, $count:expr) => {
        (
            ptr::from_ref(&fi_ioc {
                addr: $addr,
                count: $count,
            }),
            1,
        )
    };
}

pub static ATOMICS: fi_ops_atomic = slots! {
    fi_ops_atomic end [is_valid::<0>, is_valid::<FI_FETCH_ATOMIC>, is_valid::<FI_COMPARE_ATOMIC>]
    write(operands: *mut u8, count: usize, _: Descriptor, to: fi_addr_t, at: u64, key: u64,
        datatype: c_int, op: c_int, context: Context) {
        end.atomic((Family::Base, datatype, op), [one!(operands, count), NO_LIST, NO_LIST],
            Ranges::One(at, key), Common::plain(to, context))
    }
    writev(operands: *const fi_ioc, _: Descriptor, count: usize, to: fi_addr_t, at: u64, key: u64,
        datatype: c_int, op: c_int, context: Context) {
        end.atomic((Family::Base, datatype, op), [(operands, count), NO_LIST, NO_LIST],
            Ranges::One(at, key), Common::plain(to, context))
    }
    writemsg(message: Option<&fi_msg_atomic>, flags: u64) {
        let (it, ranges, common) = parts_of!(message, flags);
        let lists = [(it.msg_iov, it.iov_count), NO_LIST, NO_LIST];
        end.atomic((Family::Base, it.datatype, it.op), lists, ranges, common)
    }
    inject(operands: *mut u8, count: usize, to: fi_addr_t, at: u64, key: u64, datatype: c_int,
        op: c_int) {
        end.atomic((Family::Base, datatype, op), [one!(operands, count), NO_LIST, NO_LIST],
            Ranges::One(at, key), Common::inject(to))
    }
    readwrite(operands: *mut u8, count: usize, _: Descriptor, results: *mut u8, _: Descriptor,
        to: fi_addr_t, at: u64, key: u64, datatype: c_int, op: c_int, context: Context) {
        end.atomic((Family::Fetch, datatype, op),
            [one!(operands, count), NO_LIST, one!(results, count)],
            Ranges::One(at, key), Common::plain(to, context))
    }
    readwritev(operands: *const fi_ioc, _: Descriptor, count: usize, results: *const fi_ioc,
        _: Descriptor, result_count: usize, to: fi_addr_t, at: u64, key: u64, datatype: c_int,
        op: c_int, context: Context) {
        let lists = [(operands, count), NO_LIST, (results, result_count)];
        end.atomic((Family::Fetch, datatype, op), lists, Ranges::One(at, key),
            Common::plain(to, context))
    }
    readwritemsg(message: Option<&fi_msg_atomic>, results: *const fi_ioc, _: Descriptor,
        result_count: usize, flags: u64) {
        let (it, ranges, common) = parts_of!(message, flags);
        let lists = [(it.msg_iov, it.iov_count), NO_LIST, (results, result_count)];
        end.atomic((Family::Fetch, it.datatype, it.op), lists, ranges, common)
    }
    compwrite(operands: *mut u8, count: usize, _: Descriptor, compared: *mut u8, _: Descriptor,
        results: *mut u8, _: Descriptor, to: fi_addr_t, at: u64, key: u64, datatype: c_int,
        op: c_int, context: Context) {
        end.atomic((Family::Compare, datatype, op),
            [one!(operands, count), one!(compared, count), one!(results, count)],
            Ranges::One(at, key), Common::plain(to, context))
    }
    compwritev(operands: *const fi_ioc, _: Descriptor, count: usize, compared: *const fi_ioc,
        _: Descriptor, compared_count: usize, results: *const fi_ioc, _: Descriptor,
        result_count: usize, to: fi_addr_t, at: u64, key: u64, datatype: c_int, op: c_int,
        context: Context) {
        let lists = [(operands, count), (compared, compared_count), (results, result_count)];
        end.atomic((Family::Compare, datatype, op), lists, Ranges::One(at, key),
            Common::plain(to, context))
    }
    compwritemsg(message: Option<&fi_msg_atomic>, compared: *const fi_ioc, _: Descriptor,
        compared_count: usize, results: *const fi_ioc, _: Descriptor, result_count: usize,
        flags: u64) {
        let (it, ranges, common) = parts_of!(message, flags);
        let lists = [(it.msg_iov, it.iov_count), (compared, compared_count), (results, result_count)];
        end.atomic((Family::Compare, it.datatype, it.op), lists, ranges, common)
    }
};

fn attributes_of(datatype: c_int, op: c_int, flags: u64) -> Outcome<fi_atomic_attr> {
    let family = match flags {
        0 => Family::Base,
        FI_FETCH_ATOMIC => Family::Fetch,
        FI_COMPARE_ATOMIC => Family::Compare,
        _ if flags & FI_TAGGED != 0 => return Err(FI_EOPNOTSUPP),
        _ => return Err(FI_EBADFLAGS),
    };
    let size = Atomic::new(family, datatype, op)
        .ok_or(FI_EOPNOTSUPP)?
        .size();
    let count = LONGEST_ATOMIC / size;
    Ok(fi_atomic_attr { count, size })
}

unsafe extern "C" fn is_valid<const FLAGS: u64>(
    _: Handle,
    datatype: c_int,
    op: c_int,
    count: *mut usize,
) -> c_int {
    return_status(|| {
        let most = attributes_of(datatype, op, FLAGS)?.count;
        // SAFETY: the program guarantees that a pointer that is not null is writable.
        ptr::NonNull::new(count).inspect(|it| unsafe { it.write(most) });
        Ok(())
    })
}

pub unsafe extern "C" fn query_atomic(
    _: Handle,
    datatype: c_int,
    op: c_int,
    into: *mut fi_atomic_attr,
    flags: u64,
) -> c_int {
    return_status(|| {
        let attributes = attributes_of(datatype, op, flags)?;
        // SAFETY: the program guarantees that a pointer that is not null is writable.
        ptr::NonNull::new(into).inspect(|it| unsafe { it.write(attributes) });
        Ok(())
    })
}
