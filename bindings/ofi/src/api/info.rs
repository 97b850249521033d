//! `fi_getinfo`: what the provider can do, and whether that meets a program's hints.

use std::ffi::{CStr, c_char, c_int};
use std::net::{Ipv4Addr, SocketAddr};
use std::{mem, ptr, slice};

use super::region;
use crate::endpoint::{
    DEFAULT_RECEIVE_FLAGS, INJECT_SIZE, LONGEST_MESSAGE, ORDERS_ON_REQUEST, RMA_IOV_LIMIT,
    SEND_FLAGS, TAG_BITS,
};
use crate::log::{self, NAME};
use crate::memory::IOV_LIMIT;
use crate::names::{Format, Name, text_at};
use crate::object::{Outcome, require, return_status};
use crate::sys::*;

const KINDS: u64 = FI_MSG | FI_TAGGED;
const DIRECTIONS: u64 = FI_SEND | FI_RECV;
const ONE_SIDED: u64 = FI_RMA | FI_ATOMIC;
const ACCESSES: u64 = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
/// The orders that always hold.
const ORDERS: u64 = FI_ORDER_SAS
    | FI_ORDER_ATOMIC_RAR
    | FI_ORDER_ATOMIC_RAW
    | FI_ORDER_ATOMIC_WAR
    | FI_ORDER_ATOMIC_WAW;
const COMM_SCOPES: u64 = FI_LOCAL_COMM | FI_REMOTE_COMM;
const SEND_CAPS: u64 = KINDS | FI_SEND | ONE_SIDED | FI_READ | FI_WRITE | FI_FENCE;
const TARGET_CAPS: u64 = ONE_SIDED | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_RMA_EVENT;
/// The narrower forms of `FI_DIRECTED_RECV`.
const SINCE_2_0: u64 = FI_TAGGED_DIRECTED_RECV | FI_EXACT_DIRECTED_RECV;
const RECEIVE_CAPS: u64 =
    KINDS | FI_RECV | FI_DIRECTED_RECV | SINCE_2_0 | FI_MULTI_RECV | FI_SOURCE | TARGET_CAPS;
/// `FI_REMOTE_CQ_DATA` is a flag of operations, but some programs ask for it here.
const CAPS: u64 = SEND_CAPS | RECEIVE_CAPS | COMM_SCOPES | FI_REMOTE_CQ_DATA;
const PROTOCOL: u32 = FI_PROV_SPECIFIC | 0x5257;
/// Queues grow as needed, and objects are bounded by the process's descriptors and memory.
const MANY: usize = 1 << 16;

/// A program's hints, or the `fi_info` that it opens an object with. What it left out is zero.
pub struct Hints {
    info: fi_info,
    pub tx: fi_tx_attr,
    pub rx: fi_rx_attr,
    ep: fi_ep_attr,
    domain: fi_domain_attr,
    fabric: fi_fabric_attr,
}

/// # Safety
/// The pointer is null or readable, and zero bytes are a `T`.
unsafe fn or_zero<T: Copy>(pointer: *const T) -> T {
    // SAFETY: the caller guarantees the pointer, and that zero bytes are a `T`.
    unsafe { pointer.as_ref().copied().unwrap_or(mem::zeroed()) }
}

impl Hints {
    /// Fails, and logs why, unless the provider can meet the hints.
    ///
    /// # Safety
    /// `info` is null or a whole `fi_info`.
    pub unsafe fn read(info: *const fi_info) -> Outcome<Hints> {
        // SAFETY: the caller guarantees the `fi_info` and all that it points to. Its structs hold
        // only numbers and raw pointers, so zero bytes are valid.
        let (hints, unmet) = unsafe {
            let info = or_zero(info);
            let hints = Hints {
                info,
                tx: or_zero(info.tx_attr),
                rx: or_zero(info.rx_attr),
                ep: or_zero(info.ep_attr),
                domain: or_zero(info.domain_attr),
                fabric: or_zero(info.fabric_attr),
            };
            let unmet = hints.unmet();
            (hints, unmet)
        };
        let Some((what, asked)) = unmet else {
            return Ok(hints);
        };
        log::write(
            FI_LOG_INFO,
            format_args!("cannot meet the hint {what} ({asked:#x})"),
        );
        Err(FI_ENODATA)
    }

    /// The first hint that cannot be met: its name, and its value or the bits that are too many.
    ///
    /// # Safety
    /// The domain's and the fabric's names are null or C strings.
    unsafe fn unmet(&self) -> Option<(&'static str, u64)> {
        let Hints {
            info,
            tx,
            rx,
            ep,
            domain,
            fabric,
        } = self;
        macro_rules! check {
            ($hint:expr, within $bits:expr) => {
                if $hint & !$bits != 0 {
                    return Some((stringify!($hint), $hint & !$bits));
                }
            };
            ($hint:expr, $($allowed:tt)+) => {
                if !matches!($hint, $($allowed)+) {
                    return Some((stringify!($hint), $hint as u64));
                }
            };
        }
        check!(ep.r#type, 0 | FI_EP_RDM);
        check!(info.caps, within CAPS);
        check!(info.addr_format, 0 | FI_ADDR_STR);
        if self.format() == Format::Bytes {
            check!(info.src_addrlen, 0 | FI_NAME_MAX);
            check!(info.dest_addrlen, 0 | FI_NAME_MAX);
        }
        check!(tx.caps, within CAPS);
        check!(tx.op_flags, within SEND_FLAGS);
        check!(tx.msg_order, within ORDERS | ORDERS_ON_REQUEST);
        check!(tx.comp_order, 0);
        check!(tx.inject_size, 0..=INJECT_SIZE);
        check!(tx.iov_limit, 0..=IOV_LIMIT);
        check!(tx.rma_iov_limit, 0..=RMA_IOV_LIMIT);
        check!(rx.caps, within CAPS);
        check!(rx.op_flags, within DEFAULT_RECEIVE_FLAGS);
        check!(rx.msg_order, within ORDERS | ORDERS_ON_REQUEST);
        check!(rx.comp_order, 0);
        check!(rx.iov_limit, 0..=IOV_LIMIT);
        check!(ep.protocol, 0 | PROTOCOL);
        check!(ep.protocol_version, 0..=1);
        check!(ep.mem_tag_format, within TAG_BITS);
        check!(ep.tx_ctx_cnt, 0..=1);
        check!(ep.rx_ctx_cnt, 0..=1);
        check!(ep.auth_key_size, 0);
        check!(domain.data_progress, 0..=FI_PROGRESS_CONTROL_UNIFIED);
        check!(domain.av_type, 0..=FI_AV_TABLE);
        check!(domain.cq_data_size, 0..=4);
        check!(domain.max_ep_tx_ctx, 0..=1);
        check!(domain.max_ep_rx_ctx, 0..=1);
        check!(domain.max_ep_stx_ctx, 0);
        check!(domain.max_ep_srx_ctx, 0);
        check!(domain.caps, within COMM_SCOPES);
        check!(domain.auth_key_size, 0);
        // SAFETY: the caller guarantees that a name is null or a C string.
        let is_another =
            |it: *mut c_char| u8::from(!it.is_null() && unsafe { CStr::from_ptr(it) } != NAME);
        check!(is_another(domain.name), 0);
        check!(is_another(fabric.name), 0);
        None
    }

    /// The capabilities asked for, and the whole of each group from which none was asked for.
    pub fn caps(&self) -> u64 {
        let asked = self.info.caps;
        if asked == 0 {
            // Sources cost a lookup for each message, and MPICH asks for all that it is offered.
            return CAPS & !(FI_REMOTE_CQ_DATA | FI_SOURCE | SINCE_2_0);
        }
        let or_all = |caps: u64, all| caps | if caps & all == 0 { all } else { 0 };
        let mut caps = or_all(asked, COMM_SCOPES);
        if caps & ONE_SIDED != 0 {
            caps = or_all(caps, ACCESSES);
        }
        if caps & ONE_SIDED == 0 || caps & (KINDS | DIRECTIONS) != 0 {
            caps = or_all(or_all(caps, KINDS), DIRECTIONS);
        }
        caps | self.domain.caps
    }

    fn check_version(&self, version: u32) -> Outcome {
        let why = match (version >> 16, version & 0xffff) {
            // An error entry is shorter there. MPICH's first question has version 0.
            (1, ..5) => "the provider needs version 1.5 or later of libfabric's interface",
            (..2, _) if (self.info.caps | self.rx.caps) & SINCE_2_0 != 0 => {
                "cannot meet the hint caps in version 1 of libfabric's interface"
            }
            _ => return Ok(()),
        };
        log::write(FI_LOG_INFO, why);
        Err(FI_ENODATA)
    }

    /// The orders that always hold, and those asked for.
    pub fn orders(&self) -> u64 {
        ORDERS | self.tx.msg_order | self.rx.msg_order
    }

    pub fn mr_mode(&self) -> c_int {
        region::mode_for(self.domain.mr_mode)
    }

    pub fn is_automatic(&self) -> bool {
        self.domain.data_progress == FI_PROGRESS_AUTO
    }

    pub fn format(&self) -> Format {
        match self.info.addr_format {
            FI_ADDR_STR => Format::Text,
            _ => Format::Bytes,
        }
    }

    /// # Safety
    /// `start` is null or readable for `len` bytes.
    unsafe fn name_at(&self, start: *const u8, len: usize) -> Outcome<Option<Name>> {
        if start.is_null() || len == 0 {
            return Ok(None);
        }
        // SAFETY: the caller guarantees `len` bytes, which are 64 unless they are a text. The copy
        // ends in a NUL, which the length may leave out.
        unsafe {
            let copy = [slice::from_raw_parts(start, len), &[0]].concat();
            Name::read(copy.as_ptr(), self.format())
                .map(Some)
                .map_err(|_| FI_ENODATA)
        }
    }

    /// Where an endpoint is to serve its name. It cannot take over another's address.
    ///
    /// # Safety
    /// The hints' source is null or as long as they say.
    pub unsafe fn source(&self) -> Outcome<Option<SocketAddr>> {
        // SAFETY: the caller guarantees the source.
        match unsafe { self.name_at(self.info.src_addr, self.info.src_addrlen) }? {
            Some(Name::Service(at)) => Ok(Some(at)),
            other => require(other.is_none(), FI_ENODATA).map(|()| None),
        }
    }

    /// The source and the destination. A node and a service take the place of one of the hints'.
    ///
    /// # Safety
    /// Each of the hints' addresses is null or as long as they say.
    unsafe fn names(
        &self,
        node: Option<&str>,
        service: Option<&str>,
        flags: u64,
    ) -> Outcome<[Option<Name>; 2]> {
        let given = node.or(service).map(|_| Name::of(node, service, flags));
        // SAFETY: the caller guarantees both addresses.
        let (source, destination) = unsafe {
            (
                self.source(),
                self.name_at(self.info.dest_addr, self.info.dest_addrlen),
            )
        };
        Ok(
            match (
                given.transpose().map_err(|_| FI_ENODATA)?,
                flags & FI_SOURCE != 0,
            ) {
                (None, _) => [source?.map(Name::Service), destination?],
                (Some(Name::Address(_)), true) => return Err(FI_ENODATA),
                (given, true) => [given, destination?],
                (given, false) => [source?.map(Name::Service), given],
            },
        )
    }

    /// A program that names no level gets `FI_THREAD_SAFE`.
    pub fn threading(&self) -> c_int {
        chosen(self.domain.threading, FI_THREAD_SAFE)
    }

    fn answer(&self, [source, destination]: [Option<Name>; 2]) -> *mut fi_info {
        let Hints {
            info,
            tx,
            rx,
            ep,
            domain,
            fabric,
        } = self;
        let caps = self.caps();
        // Programs expect a source. With port 0, no name is served.
        let nowhere = Name::Service((Ipv4Addr::UNSPECIFIED, 0).into());
        let names = [source.or(Some(nowhere)), destination];
        let [(src_addr, src_addrlen), (dest_addr, dest_addrlen)] = names.map(|name| {
            name.map_or((ptr::null_mut(), 0), |name| {
                // Every form of a name fits.
                let (bytes, mut padded) = (name.to_bytes(self.format()), [0_u8; 128]);
                padded[..bytes.len()].copy_from_slice(&bytes);
                (to_c_heap(padded).cast(), bytes.len())
            })
        });
        // SAFETY: zero bytes are valid for each struct.
        unsafe {
            to_c_heap(fi_info {
                caps,
                addr_format: info.addr_format,
                src_addr,
                src_addrlen,
                dest_addr,
                dest_addrlen,
                tx_attr: to_c_heap(fi_tx_attr {
                    caps: caps & SEND_CAPS,
                    op_flags: tx.op_flags,
                    msg_order: self.orders(),
                    inject_size: INJECT_SIZE,
                    size: tx.size.max(MANY),
                    rma_iov_limit: RMA_IOV_LIMIT,
                    iov_limit: IOV_LIMIT,
                    ..mem::zeroed()
                }),
                rx_attr: to_c_heap(fi_rx_attr {
                    caps: caps & RECEIVE_CAPS,
                    op_flags: rx.op_flags,
                    msg_order: self.orders(),
                    size: rx.size.max(MANY),
                    iov_limit: IOV_LIMIT,
                    ..mem::zeroed()
                }),
                ep_attr: to_c_heap(fi_ep_attr {
                    r#type: FI_EP_RDM,
                    protocol: PROTOCOL,
                    protocol_version: 1,
                    max_msg_size: ep.max_msg_size.max(LONGEST_MESSAGE),
                    max_order_raw_size: ep.max_order_raw_size.max(LONGEST_MESSAGE),
                    max_order_war_size: ep.max_order_war_size.max(LONGEST_MESSAGE),
                    max_order_waw_size: ep.max_order_waw_size.max(LONGEST_MESSAGE),
                    mem_tag_format: chosen(ep.mem_tag_format, TAG_BITS & 0xAAAA_AAAA_AAAA_AAAA),
                    tx_ctx_cnt: 1,
                    rx_ctx_cnt: 1,
                    ..mem::zeroed()
                }),
                domain_attr: to_c_heap(fi_domain_attr {
                    domain: domain.domain,
                    name: libc::strdup(NAME.as_ptr()),
                    threading: self.threading(),
                    control_progress: chosen(domain.control_progress, FI_PROGRESS_AUTO),
                    data_progress: chosen(domain.data_progress, FI_PROGRESS_MANUAL),
                    resource_mgmt: FI_RM_ENABLED,
                    // A program that leaves this open is told that either kind will do. Told of a
                    // table, fabtests takes every client for the first.
                    av_type: match info.domain_attr.is_null() {
                        true => FI_AV_TABLE,
                        false => domain.av_type,
                    },
                    mr_mode: self.mr_mode(),
                    mr_key_size: 8,
                    cq_data_size: 4,
                    cq_cnt: domain.cq_cnt.max(MANY),
                    ep_cnt: domain.ep_cnt.max(MANY),
                    tx_ctx_cnt: domain.tx_ctx_cnt.max(MANY),
                    rx_ctx_cnt: domain.rx_ctx_cnt.max(MANY),
                    max_ep_tx_ctx: 1,
                    max_ep_rx_ctx: 1,
                    cntr_cnt: domain.cntr_cnt.max(MANY),
                    mr_iov_limit: domain.mr_iov_limit.max(IOV_LIMIT),
                    caps: caps & COMM_SCOPES,
                    mr_cnt: domain.mr_cnt.max(MANY),
                    ..mem::zeroed()
                }),
                fabric_attr: to_c_heap(fi_fabric_attr {
                    fabric: fabric.fabric,
                    name: libc::strdup(NAME.as_ptr()),
                    ..mem::zeroed()
                }),
                ..mem::zeroed()
            })
        }
    }
}

fn chosen<T: Default + PartialEq>(hint: T, otherwise: T) -> T {
    if hint == T::default() {
        otherwise
    } else {
        hint
    }
}

/// Copies a value to memory that libfabric will `free`. Zeros follow it, because a later libfabric
/// reads and writes the fields that it has appended.
fn to_c_heap<T>(value: T) -> *mut T {
    // SAFETY: the block is checked, and is large and aligned enough.
    unsafe {
        let block = libc::calloc(1, size_of::<T>() + 512).cast::<T>();
        assert!(!block.is_null(), "out of memory");
        block.write(value);
        block
    }
}

pub unsafe extern "C" fn get(
    version: u32,
    node: *const c_char,
    service: *const c_char,
    flags: u64,
    hints: *const fi_info,
    answer: *mut *mut fi_info,
) -> c_int {
    return_status(|| {
        // SAFETY: libfabric guarantees that `hints` is null or whole, that the node and the service
        // are null or C strings, and that `answer` is writable.
        unsafe {
            let hints = Hints::read(hints)?;
            hints.check_version(version)?;
            let names = hints.names(text_at(node)?, text_at(service)?, flags)?;
            answer.write(hints.answer(names));
        }
        Ok(())
    })
}
