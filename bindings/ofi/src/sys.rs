//! The part of libfabric's ABI that the provider uses, as of 1.17. Later versions only append.
//!
//! Declaring it here leaves the build with no need for libfabric. The test at the end checks every
//! constant, offset and size against the installed headers.

#![expect(non_camel_case_types, reason = "the names are libfabric's")]

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use libc::iovec;

macro_rules! constants {
    ($($type:ty { $($name:ident = $value:expr,)* })*) => {
        $($(pub const $name: $type = $value;)*)*

        #[cfg(test)]
        const CONSTANTS: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)*)*];
    };
}

/// A struct's name and size, and its fields' names, offsets and sizes.
#[cfg(test)]
type Layout = (&'static str, usize, &'static [(&'static str, usize, usize)]);

macro_rules! structs {
    ($list:ident: $(struct $name:ident { $($field:ident: $type:ty,)* })*) => {
        $(
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub struct $name { $(pub $field: $type,)* }
        )*

        #[cfg(test)]
        const $list: &[Layout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)*],
        ),)*];
    };
}

/// Declares tables of calls. A slot with no type is [`Absent`], and `new` takes the others in order.
///
/// Absent slots follow each table, since a later libfabric may call one that it has appended with no
/// check of the table's size.
macro_rules! tables {
    (@ [] $absent:tt) => { $absent };
    (@ [$($given:tt)+] $absent:tt) => { $($given)+ };
    ($($name:ident { $($slot:ident $(: $type:ty)?,)* })*) => {
        $(
            #[repr(C)]
            pub struct $name {
                size: usize,
                $($slot: tables!(@ [$($type)?] Absent),)*
                appended: [Absent; 16],
            }
        )*

        #[cfg(test)]
        const TABLES: &[Layout] = &[$((
            stringify!($name),
            std::mem::offset_of!($name, appended),
            &[$((stringify!($slot), std::mem::offset_of!($name, $slot), size_of::<Absent>()),)*],
        ),)*];

        $(impl $name {
            #[allow(clippy::too_many_arguments, reason = "there is one for each slot")]
            pub const fn new($($($slot: $type,)?)*) -> $name {
                let size = std::mem::offset_of!($name, appended);
                $name { size, appended: [absent; _], $($slot: tables!(@ [$($slot as $type)?] absent)),* }
            }
        })*
    };
}

constants! {
    u64 {
        FI_MSG = 1 << 1,
        FI_RMA = 1 << 2,
        FI_TAGGED = 1 << 3,
        FI_ATOMIC = 1 << 4,
        FI_READ = 1 << 8,
        FI_WRITE = 1 << 9,
        FI_RECV = 1 << 10,
        FI_SEND = 1 << 11,
        FI_REMOTE_READ = 1 << 12,
        FI_REMOTE_WRITE = 1 << 13,
        FI_MULTI_RECV = 1 << 16,
        FI_REMOTE_CQ_DATA = 1 << 17,
        FI_MORE = 1 << 18,
        FI_PEEK = 1 << 19,
        FI_FENCE = 1 << 21,
        FI_COMPLETION = 1 << 24,
        FI_INJECT = 1 << 25,
        FI_INJECT_COMPLETE = 1 << 26,
        FI_TRANSMIT_COMPLETE = 1 << 27,
        FI_DELIVERY_COMPLETE = 1 << 28,
        FI_AFFINITY = 1 << 29,
        FI_MATCH_COMPLETE = 1 << 31,
        FI_LOCAL_COMM = 1 << 51,
        FI_REMOTE_COMM = 1 << 52,
        FI_RMA_EVENT = 1 << 56,
        FI_NUMERICHOST = 1 << 55,
        FI_SOURCE = 1 << 57,
        FI_DIRECTED_RECV = 1 << 59,
        FI_DISCARD = 1 << 58,
        FI_CLAIM = 1 << 59,
        FI_SYNC_ERR = 1 << 58,
        FI_SYMMETRIC = 1 << 59,
        FI_SELECTIVE_COMPLETION = 1 << 59,
        FI_FETCH_ATOMIC = 1 << 58,
        FI_COMPARE_ATOMIC = 1 << 59,
        FI_ORDER_RAR = 1 << 0,
        FI_ORDER_RAW = 1 << 1,
        FI_ORDER_WAR = 1 << 3,
        FI_ORDER_WAW = 1 << 4,
        FI_ORDER_SAR = 1 << 6,
        FI_ORDER_SAW = 1 << 7,
        FI_ORDER_SAS = 1 << 8,
        FI_ORDER_RMA_RAR = 1 << 32,
        FI_ORDER_RMA_RAW = 1 << 33,
        FI_ORDER_RMA_WAR = 1 << 34,
        FI_ORDER_RMA_WAW = 1 << 35,
        FI_ORDER_ATOMIC_RAR = 1 << 36,
        FI_ORDER_ATOMIC_RAW = 1 << 37,
        FI_ORDER_ATOMIC_WAR = 1 << 38,
        FI_ORDER_ATOMIC_WAW = 1 << 39,
        FI_ADDR_UNSPEC = u64::MAX,
        FI_ADDR_NOTAVAIL = u64::MAX,
    }
    usize {
        FI_CLASS_FABRIC = 1,
        FI_CLASS_DOMAIN = 2,
        FI_CLASS_EP = 3,
        FI_CLASS_AV = 11,
        FI_CLASS_MR = 12,
        FI_CLASS_EQ = 13,
        FI_CLASS_CQ = 14,
        FI_CLASS_CNTR = 15,
        FI_NAME_MAX = 64,
    }
    u32 {
        FI_ADDR_STR = 9,
        FI_PROV_SPECIFIC = 1 << 31,
    }
    c_int {
        FI_EP_RDM = 3,
        FI_AV_TABLE = 2,
        FI_THREAD_SAFE = 1,
        FI_THREAD_DOMAIN = 3,
        FI_PROGRESS_AUTO = 1,
        FI_PROGRESS_MANUAL = 2,
        FI_RM_ENABLED = 2,
        FI_GETOPSFLAG = 2,
        FI_SETOPSFLAG = 3,
        FI_GETWAIT = 5,
        FI_ENABLE = 6,
        FI_GETWAITOBJ = 16,
        FI_GET_RAW_MR = 8,
        FI_MAP_RAW_MR = 9,
        FI_UNMAP_KEY = 10,
        FI_REFRESH = 14,
        FI_MR_BASIC = 1,
        FI_MR_SCALABLE = 2,
        FI_MR_LOCAL = 1 << 2,
        FI_MR_VIRT_ADDR = 1 << 4,
        FI_MR_PROV_KEY = 1 << 6,
        FI_UINT128 = 15,
        FI_MIN = 0,
        FI_MAX = 1,
        FI_SUM = 2,
        FI_PROD = 3,
        FI_LOR = 4,
        FI_LAND = 5,
        FI_BOR = 6,
        FI_BAND = 7,
        FI_LXOR = 8,
        FI_BXOR = 9,
        FI_ATOMIC_READ = 10,
        FI_ATOMIC_WRITE = 11,
        FI_CSWAP = 12,
        FI_CSWAP_NE = 13,
        FI_CSWAP_LE = 14,
        FI_CSWAP_LT = 15,
        FI_CSWAP_GE = 16,
        FI_CSWAP_GT = 17,
        FI_MSWAP = 18,
        FI_OPT_ENDPOINT = 0,
        FI_OPT_MIN_MULTI_RECV = 0,
        FI_WAIT_NONE = 0,
        FI_WAIT_UNSPEC = 1,
        FI_WAIT_FD = 3,
        FI_WAIT_YIELD = 5,
        FI_CQ_FORMAT_UNSPEC = 0,
        FI_CQ_FORMAT_CONTEXT = 1,
        FI_CQ_FORMAT_MSG = 2,
        FI_CQ_FORMAT_DATA = 3,
        FI_CQ_FORMAT_TAGGED = 4,
        FI_CQ_COND_THRESHOLD = 1,
        FI_LOG_TRACE = 1,
        FI_LOG_INFO = 2,
        FI_LOG_CORE = 0,
        FI_EIO = libc::EIO,
        FI_EAGAIN = libc::EAGAIN,
        FI_EACCES = libc::EACCES,
        FI_EBUSY = libc::EBUSY,
        FI_EINVAL = libc::EINVAL,
        FI_ENOSYS = libc::ENOSYS,
        FI_ENOMSG = libc::ENOMSG,
        FI_ENODATA = libc::ENODATA,
        FI_EMSGSIZE = libc::EMSGSIZE,
        FI_ENOPROTOOPT = libc::ENOPROTOOPT,
        FI_EOPNOTSUPP = libc::EOPNOTSUPP,
        FI_ECONNRESET = libc::ECONNRESET,
        FI_ETIMEDOUT = libc::ETIMEDOUT,
        FI_EHOSTUNREACH = libc::EHOSTUNREACH,
        FI_ECANCELED = libc::ECANCELED,
        FI_EOTHER = 256,
        FI_ETOOSMALL = 257,
        FI_EOPBADSTATE = 258,
        FI_EAVAIL = 259,
        FI_EBADFLAGS = 260,
        FI_EDOMAIN = 262,
        FI_ENOCQ = 263,
        FI_ETRUNC = 265,
        FI_ENOKEY = 266,
        FI_ENOAV = 267,
    }
}

// These came with libfabric 2.0, whose headers the test below does not have. Before that version,
// bit 48 had another meaning.
pub const FI_TAGGED_DIRECTED_RECV: u64 = 1 << 45;
pub const FI_EXACT_DIRECTED_RECV: u64 = 1 << 48;
pub const FI_PROGRESS_CONTROL_UNIFIED: c_int = 3;

pub type fi_addr_t = u64;
/// The program's own pointer, which comes back in a completion.
pub type Context = *mut c_void;
/// A memory descriptor, or an array of them. The provider needs none.
pub type Descriptor = *mut c_void;
/// Where a call puts the object that it opens.
pub type Out<'call> = Option<&'call mut MaybeUninit<*mut fid>>;

/// An object that the program has passed to a call. Only C makes one, and libfabric's rules have it
/// be null, or an object of this provider that stays open during the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle<'call>(*mut fid, PhantomData<&'call fid>);

impl Handle<'_> {
    #[inline(always)]
    pub fn as_ptr(self) -> *mut fid {
        self.0
    }
}

/// A slot of a call that the provider does not have. In C's calling conventions, a function may
/// ignore its arguments, and a `ssize_t` that is returned reads as the same `int`.
pub type Absent = extern "C" fn() -> isize;

macro_rules! call {
    (($($argument:ty),*) -> $result:ty) => { unsafe extern "C" fn($($argument),*) -> $result };
}

type Open<Attributes> = call!((Handle, Option<&Attributes>, Out, Context) -> c_int);
/// The provider fills in what the program left unspecified.
type OpenAndFill<Attributes> = call!((Handle, Option<&mut Attributes>, Out, Context) -> c_int);
type OpenByInfo = call!((Handle, *const fi_info, Out, Context) -> c_int);
type Describe = call!((Handle, c_int, *const c_void, *mut c_char, usize) -> *const c_char);
type Count = call!((Handle, u64) -> c_int);
type Bytes = *mut u8;
type Elements = *const fi_ioc;
type IsValid = call!((Handle, c_int, c_int, *mut usize) -> c_int);

structs! {
    STRUCTS:
    struct fi_provider {
        version: u32,
        fi_version: u32,
        context: [usize; 4],
        name: *const c_char,
        getinfo: call!((u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int),
        fabric: call!((Option<&fi_fabric_attr>, Out, Context) -> c_int),
        cleanup: extern "C" fn(),
    }

    struct fi_info {
        next: *mut fi_info,
        caps: u64,
        mode: u64,
        addr_format: u32,
        src_addrlen: usize,
        dest_addrlen: usize,
        src_addr: *mut u8,
        dest_addr: *mut u8,
        handle: *mut fid,
        tx_attr: *mut fi_tx_attr,
        rx_attr: *mut fi_rx_attr,
        ep_attr: *mut fi_ep_attr,
        domain_attr: *mut fi_domain_attr,
        fabric_attr: *mut fi_fabric_attr,
        nic: *mut fid,
    }
    struct fi_tx_attr {
        caps: u64,
        mode: u64,
        op_flags: u64,
        msg_order: u64,
        comp_order: u64,
        inject_size: usize,
        size: usize,
        iov_limit: usize,
        rma_iov_limit: usize,
        tclass: u32,
    }
    struct fi_rx_attr {
        caps: u64,
        mode: u64,
        op_flags: u64,
        msg_order: u64,
        comp_order: u64,
        total_buffered_recv: usize,
        size: usize,
        iov_limit: usize,
    }
    struct fi_ep_attr {
        r#type: c_int,
        protocol: u32,
        protocol_version: u32,
        max_msg_size: usize,
        msg_prefix_size: usize,
        max_order_raw_size: usize,
        max_order_war_size: usize,
        max_order_waw_size: usize,
        mem_tag_format: u64,
        tx_ctx_cnt: usize,
        rx_ctx_cnt: usize,
        auth_key_size: usize,
        auth_key: *mut u8,
    }
    struct fi_domain_attr {
        domain: *mut fid,
        name: *mut c_char,
        threading: c_int,
        control_progress: c_int,
        data_progress: c_int,
        resource_mgmt: c_int,
        av_type: c_int,
        mr_mode: c_int,
        mr_key_size: usize,
        cq_data_size: usize,
        cq_cnt: usize,
        ep_cnt: usize,
        tx_ctx_cnt: usize,
        rx_ctx_cnt: usize,
        max_ep_tx_ctx: usize,
        max_ep_rx_ctx: usize,
        max_ep_stx_ctx: usize,
        max_ep_srx_ctx: usize,
        cntr_cnt: usize,
        mr_iov_limit: usize,
        caps: u64,
        mode: u64,
        auth_key: *mut u8,
        auth_key_size: usize,
        max_err_data: usize,
        mr_cnt: usize,
        tclass: u32,
    }
    struct fi_fabric_attr {
        fabric: *mut fid,
        name: *mut c_char,
        prov_name: *mut c_char,
        prov_version: u32,
        api_version: u32,
    }

    struct fid {
        fclass: usize,
        context: Context,
        ops: &'static fi_ops,
    }

    struct fid_fabric {
        fid: fid,
        ops: &'static fi_ops_fabric,
        api_version: u32,
    }

    struct fi_eq_attr {
        size: usize,
        flags: u64,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_set: *mut fid,
    }
    struct fid_eq {
        fid: fid,
        ops: &'static fi_ops_eq,
    }

    struct fid_domain {
        fid: fid,
        ops: &'static fi_ops_domain,
        mr: &'static fi_ops_mr,
    }

    struct fid_mr {
        fid: fid,
        mem_desc: Descriptor,
        key: u64,
    }
    struct fi_mr_attr {
        mr_iov: *const iovec,
        iov_count: usize,
        access: u64,
        offset: u64,
        requested_key: u64,
        context: Context,
        auth_key_size: usize,
        auth_key: *mut u8,
        iface: c_int,
        device: u64,
    }
    struct fi_mr_raw_attr {
        flags: u64,
        base_addr: *mut u64,
        raw_key: Bytes,
        key_size: *mut usize,
    }
    struct fi_mr_map_raw {
        flags: u64,
        base_addr: u64,
        raw_key: Bytes,
        key_size: usize,
        key: *mut u64,
    }

    struct fi_rma_iov {
        addr: u64,
        len: usize,
        key: u64,
    }
    struct fi_msg_rma {
        msg_iov: *const iovec,
        desc: Descriptor,
        iov_count: usize,
        addr: fi_addr_t,
        rma_iov: *const fi_rma_iov,
        rma_iov_count: usize,
        context: Context,
        data: u64,
    }

    struct fi_ioc {
        addr: Bytes,
        count: usize,
    }
    struct fi_rma_ioc {
        addr: u64,
        count: usize,
        key: u64,
    }
    struct fi_msg_atomic {
        msg_iov: Elements,
        desc: Descriptor,
        iov_count: usize,
        addr: fi_addr_t,
        rma_iov: *const fi_rma_ioc,
        rma_iov_count: usize,
        datatype: c_int,
        op: c_int,
        context: Context,
        data: u64,
    }
    struct fi_atomic_attr {
        count: usize,
        size: usize,
    }

    struct fi_av_attr {
        r#type: c_int,
        rx_ctx_bits: c_int,
        count: usize,
        ep_per_node: usize,
        name: *const c_char,
        map_addr: *mut c_void,
        flags: u64,
    }
    struct fid_av {
        fid: fid,
        ops: &'static fi_ops_av,
    }

    struct fi_cq_attr {
        size: usize,
        flags: u64,
        format: c_int,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_cond: c_int,
        wait_set: *mut fid,
    }
    struct fi_cq_tagged_entry {
        op_context: Context,
        flags: u64,
        len: usize,
        buf: Bytes,
        data: u64,
        tag: u64,
    }
    struct fi_cq_err_entry {
        op_context: Context,
        flags: u64,
        len: usize,
        buf: Bytes,
        data: u64,
        tag: u64,
        olen: usize,
        err: c_int,
        prov_errno: c_int,
        err_data: *mut c_void,
        err_data_size: usize,
    }
    struct fid_cq {
        fid: fid,
        ops: &'static fi_ops_cq,
    }

    struct fi_cntr_attr {
        events: c_int,
        wait_obj: c_int,
        wait_set: *mut fid,
        flags: u64,
    }
    struct fid_cntr {
        fid: fid,
        ops: &'static fi_ops_cntr,
    }

    struct fid_ep {
        fid: fid,
        ops: &'static fi_ops_ep,
        cm: &'static fi_ops_cm,
        msg: &'static fi_ops_msg,
        rma: &'static fi_ops_rma,
        tagged: &'static fi_ops_tagged,
        atomic: &'static fi_ops_atomic,
        collective: &'static AbsentTable,
    }

    struct fi_msg {
        msg_iov: *const iovec,
        desc: Descriptor,
        iov_count: usize,
        addr: fi_addr_t,
        context: Context,
        data: u64,
    }

    struct fi_msg_tagged {
        msg_iov: *const iovec,
        desc: Descriptor,
        iov_count: usize,
        addr: fi_addr_t,
        tag: u64,
        ignore: u64,
        context: Context,
        data: u64,
    }
}

tables! {
    fi_ops {
        close: call!((Handle) -> c_int),
        bind: call!((Handle, Handle, u64) -> c_int),
        control: call!((Handle, c_int, *mut c_void) -> c_int),
        ops_open,
        tostr: Option<Absent>,
        ops_set,
    }
    fi_ops_fabric {
        domain: OpenByInfo,
        passive_ep,
        eq_open: Open<fi_eq_attr>,
        wait_open,
        trywait: call!((Handle, *const Handle, c_int) -> c_int),
        domain2,
    }
    fi_ops_eq {
        read: call!((Handle, *mut u32, Bytes, usize, u64) -> isize),
        readerr: extern "C" fn() -> isize,
        write: call!((Handle, u32, *const u8, usize, u64) -> isize),
        sread: call!((Handle, *mut u32, Bytes, usize, c_int, u64) -> isize),
        strerror: extern "C" fn() -> *const c_char,
    }
    fi_ops_domain {
        av_open: OpenAndFill<fi_av_attr>,
        cq_open: OpenAndFill<fi_cq_attr>,
        endpoint: OpenByInfo,
        scalable_ep,
        cntr_open: Open<fi_cntr_attr>,
        poll_open, stx_ctx, srx_ctx,
        query_atomic: call!((Handle, c_int, c_int, *mut fi_atomic_attr, u64) -> c_int),
        query_collective, endpoint2,
    }
    fi_ops_mr {
        reg: call!((Handle, *mut c_void, usize, u64, u64, u64, u64, Out, Context) -> c_int),
        regv: call!((Handle, *const iovec, usize, u64, u64, u64, u64, Out, Context) -> c_int),
        regattr: call!((Handle, *const fi_mr_attr, u64, Out) -> c_int),
    }
    fi_ops_av {
        insert: call!((Handle, *const u8, usize, *mut fi_addr_t, u64, Context) -> c_int),
        insertsvc: call!((Handle, *const c_char, *const c_char, *mut fi_addr_t, u64, Context) -> c_int),
        insertsym: call!((Handle, *const c_char, usize, *const c_char, usize, *mut fi_addr_t, u64, Context) -> c_int),
        remove: call!((Handle, *const fi_addr_t, usize, u64) -> c_int),
        lookup: call!((Handle, fi_addr_t, Bytes, *mut usize) -> c_int),
        straddr: call!((Handle, *const u8, *mut c_char, *mut usize) -> *const c_char),
        av_set,
    }
    fi_ops_cq {
        read: call!((Handle, Bytes, usize) -> isize),
        readfrom: call!((Handle, Bytes, usize, *mut fi_addr_t) -> isize),
        readerr: call!((Handle, *mut fi_cq_err_entry, u64) -> isize),
        sread: call!((Handle, Bytes, usize, *const c_void, c_int) -> isize),
        sreadfrom: call!((Handle, Bytes, usize, *mut fi_addr_t, *const c_void, c_int) -> isize),
        signal: call!((Handle) -> c_int),
        strerror: Describe,
    }
    fi_ops_ep {
        cancel: call!((Handle, Context) -> isize),
        getopt: call!((Handle, c_int, c_int, *mut usize, *mut usize) -> c_int),
        setopt: call!((Handle, c_int, c_int, *const usize, usize) -> c_int),
        tx_ctx, rx_ctx, rx_size_left, tx_size_left,
    }
    fi_ops_cntr {
        read: call!((Handle) -> u64),
        readerr: call!((Handle) -> u64),
        add: Count,
        set: Count,
        wait: call!((Handle, u64, c_int) -> c_int),
        adderr: Count,
        seterr: Count,
    }
    fi_ops_msg {
        recv: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, Context) -> isize),
        recvv: call!((Handle, *const iovec, Descriptor, usize, fi_addr_t, Context) -> isize),
        recvmsg: call!((Handle, *const fi_msg, u64) -> isize),
        send: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, Context) -> isize),
        sendv: call!((Handle, *const iovec, Descriptor, usize, fi_addr_t, Context) -> isize),
        sendmsg: call!((Handle, *const fi_msg, u64) -> isize),
        inject: call!((Handle, Bytes, usize, fi_addr_t) -> isize),
        senddata: call!((Handle, Bytes, usize, Descriptor, u64, fi_addr_t, Context) -> isize),
        injectdata: call!((Handle, Bytes, usize, u64, fi_addr_t) -> isize),
    }
    fi_ops_tagged {
        recv: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, u64, u64, Context) -> isize),
        recvv: call!((Handle, *const iovec, Descriptor, usize, fi_addr_t, u64, u64, Context) -> isize),
        recvmsg: call!((Handle, *const fi_msg_tagged, u64) -> isize),
        send: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, u64, Context) -> isize),
        sendv: call!((Handle, *const iovec, Descriptor, usize, fi_addr_t, u64, Context) -> isize),
        sendmsg: call!((Handle, *const fi_msg_tagged, u64) -> isize),
        inject: call!((Handle, Bytes, usize, fi_addr_t, u64) -> isize),
        senddata: call!((Handle, Bytes, usize, Descriptor, u64, fi_addr_t, u64, Context) -> isize),
        injectdata: call!((Handle, Bytes, usize, u64, fi_addr_t, u64) -> isize),
    }
    fi_ops_rma {
        read: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, u64, u64, Context) -> isize),
        readv: call!((Handle, *const iovec, Descriptor, usize, fi_addr_t, u64, u64, Context) -> isize),
        readmsg: call!((Handle, Option<&fi_msg_rma>, u64) -> isize),
        write: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, u64, u64, Context) -> isize),
        writev: call!((Handle, *const iovec, Descriptor, usize, fi_addr_t, u64, u64, Context) -> isize),
        writemsg: call!((Handle, Option<&fi_msg_rma>, u64) -> isize),
        inject: call!((Handle, Bytes, usize, fi_addr_t, u64, u64) -> isize),
        writedata: call!((Handle, Bytes, usize, Descriptor, u64, fi_addr_t, u64, u64, Context) -> isize),
        injectdata: call!((Handle, Bytes, usize, u64, fi_addr_t, u64, u64) -> isize),
    }
    fi_ops_atomic {
        write: call!((Handle, Bytes, usize, Descriptor, fi_addr_t, u64, u64, c_int, c_int, Context) -> isize),
        writev: call!((Handle, Elements, Descriptor, usize, fi_addr_t, u64, u64, c_int, c_int, Context) -> isize),
        writemsg: call!((Handle, Option<&fi_msg_atomic>, u64) -> isize),
        inject: call!((Handle, Bytes, usize, fi_addr_t, u64, u64, c_int, c_int) -> isize),
        readwrite: call!((Handle, Bytes, usize, Descriptor, Bytes, Descriptor,
            fi_addr_t, u64, u64, c_int, c_int, Context) -> isize),
        readwritev: call!((Handle, Elements, Descriptor, usize, Elements, Descriptor, usize,
            fi_addr_t, u64, u64, c_int, c_int, Context) -> isize),
        readwritemsg: call!((Handle, Option<&fi_msg_atomic>, Elements, Descriptor, usize, u64) -> isize),
        compwrite: call!((Handle, Bytes, usize, Descriptor, Bytes, Descriptor, Bytes, Descriptor,
            fi_addr_t, u64, u64, c_int, c_int, Context) -> isize),
        compwritev: call!((Handle, Elements, Descriptor, usize, Elements, Descriptor, usize,
            Elements, Descriptor, usize, fi_addr_t, u64, u64, c_int, c_int, Context) -> isize),
        compwritemsg: call!((Handle, Option<&fi_msg_atomic>, Elements, Descriptor, usize,
            Elements, Descriptor, usize, u64) -> isize),
        writevalid: IsValid,
        readwritevalid: IsValid,
        compwritevalid: IsValid,
    }
    fi_ops_cm {
        setname,
        getname: call!((Handle, Bytes, *mut usize) -> c_int),
        getpeer, connect, listen, accept, reject, shutdown, join,
    }
}

pub extern "C" fn absent() -> isize {
    -FI_ENOSYS as isize
}

/// Stands for a whole table of calls, which libfabric's inline functions enter unchecked.
#[repr(C)]
pub struct AbsentTable(usize, [Absent; AbsentTable::SLOTS]);

impl AbsentTable {
    const SLOTS: usize = 31;
    pub const ALL: &AbsentTable = &AbsentTable(size_of::<AbsentTable>(), [absent; _]);
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::{AbsentTable, CONSTANTS, STRUCTS, TABLES};

    const HEADERS: &str = "fabric fi_atomic fi_cm fi_collective fi_domain fi_endpoint fi_errno \
        fi_rma fi_tagged providers/fi_log providers/fi_prov";

    #[test]
    fn every_declaration_agrees_with_libfabrics_headers() {
        let mut assertions = Vec::new();
        for (name, value) in CONSTANTS {
            assertions.push(format!("(uint64_t)({name}) == {value}ull"));
        }
        for (name, size, fields) in STRUCTS.iter().chain(TABLES) {
            assertions.push(format!(
                "sizeof(struct {name}) == {size} || (sizeof(struct {name}) > {size} && NEWER)"
            ));
            for (field, offset, size) in *fields {
                let field = field.trim_start_matches("r#");
                assertions.push(format!("offsetof(struct {name}, {field}) == {offset}"));
                assertions.push(format!("sizeof ((struct {name} *)0)->{field} == {size}"));
            }
        }
        let size = size_of::<AbsentTable>();
        assertions.push(format!("sizeof(struct fi_ops_collective) <= {size}"));

        let mut source = String::new();
        for header in HEADERS.split(' ') {
            source += &format!("#include <rdma/{header}.h>\n");
        }
        source += "#define NEWER (FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) > 0x10011)\n";
        for assertion in assertions {
            source += &format!("_Static_assert({assertion}, \"{assertion}\");\n");
        }
        let mut compiler = Command::new("cc");
        compiler.args(["-xc", "-fsyntax-only", "-"]);
        let mut compiler = compiler.stdin(Stdio::piped()).spawn().unwrap();
        let written = compiler.stdin.take().unwrap().write_all(source.as_bytes());
        assert!(
            compiler.wait().unwrap().success(),
            "see the compiler's errors above; if it lacks the headers, run `scripts/need test`"
        );
        written.unwrap();
    }
}
