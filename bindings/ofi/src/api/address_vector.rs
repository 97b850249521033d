//! Address vectors.

use std::ffi::{CStr, c_char, c_int};
use std::net::IpAddr;
use std::sync::Arc;

use ringway::raw::DeviceGroup;

use crate::addresses::AddressTable;
use crate::domain::Domain;
use crate::names::{Format, Name, text_at};
use crate::object::{Object, Outcome, copy_out, copy_text, require, return_count, return_status};
use crate::sys::*;

#[repr(C)]
pub struct AddressVector {
    head: fid_av,
    pub domain: Arc<Domain>,
    pub table: Arc<AddressTable>,
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for AddressVector {
    const CLASS: usize = FI_CLASS_AV;
}

pub extern "C" fn open(
    domain: Handle,
    attributes: Option<&mut fi_av_attr>,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        let attributes = attributes.ok_or(FI_EINVAL)?;
        require(attributes.name.is_null(), FI_ENOSYS)?;
        require(attributes.flags & !FI_SYMMETRIC == 0, FI_EBADFLAGS)?;
        match attributes.r#type {
            0 => attributes.r#type = FI_AV_TABLE,
            1..=FI_AV_TABLE => {}
            _ => return Err(FI_EINVAL),
        }
        let vector = AddressVector {
            head: fid_av {
                fid: AddressVector::fid(context),
                ops: &const {
                    fi_ops_av::new(
                        insert,
                        insert_service,
                        insert_range,
                        remove,
                        lookup,
                        describe,
                    )
                },
            },
            domain: domain.hold()?,
            table: Arc::default(),
        };
        vector.open(into)
    })
}

/// Inserts `count` names, and returns how many were good.
///
/// # Safety
/// `indices` is null or writable for `count`. With `FI_SYNC_ERR`, `context` is as many `int`s.
unsafe fn insert_each(
    handle: Handle,
    count: usize,
    (indices, flags, context): (*mut fi_addr_t, u64, Context),
    mut name: impl FnMut(usize, Format) -> Outcome<Name>,
) -> c_int {
    return_count(|| {
        require(flags & !(FI_MORE | FI_SYNC_ERR) == 0, FI_EBADFLAGS)?;
        let (AddressVector { domain, table, .. }, mut inserted) = (handle.get()?, 0);
        for nth in 0..count {
            let index = name(nth, domain.format).map(|it| domain.locked(|| table.insert(it)));
            inserted += usize::from(index.is_ok());
            // SAFETY: the caller guarantees both arrays, and `nth` is within them.
            unsafe {
                if !indices.is_null() {
                    indices.add(nth).write(index.unwrap_or(FI_ADDR_NOTAVAIL));
                }
                if flags & FI_SYNC_ERR != 0 {
                    (context.cast::<c_int>().add(nth)).write(index.map_or(FI_EINVAL, |_| 0));
                }
            }
        }
        Ok(inserted)
    }) as c_int
}

unsafe extern "C" fn insert(
    handle: Handle,
    mut next: *const u8,
    count: usize,
    indices: *mut fi_addr_t,
    flags: u64,
    context: Context,
) -> c_int {
    if count != 0 && next.is_null() {
        return -FI_EINVAL;
    }
    // SAFETY: the program guarantees `count` addresses in the domain's format, and the arrays. The
    // manual passes texts as an array of pointers, and programs that were written for the `shm`
    // provider pass them one after another. Either has eight bytes.
    unsafe {
        insert_each(handle, count, (indices, flags, context), |_, format| {
            let (start, len) = match format {
                Format::Bytes => (next, FI_NAME_MAX),
                Format::Text if Name::is_text(*next.cast()) => {
                    (next, CStr::from_ptr(next.cast()).count_bytes() + 1)
                }
                Format::Text => (
                    next.cast::<*const u8>().read_unaligned(),
                    size_of::<usize>(),
                ),
            };
            next = next.add(len);
            Name::read(start, format)
        })
    }
}

unsafe extern "C" fn insert_service(
    handle: Handle,
    node: *const c_char,
    service: *const c_char,
    index: *mut fi_addr_t,
    flags: u64,
    context: Context,
) -> c_int {
    // SAFETY: the program guarantees the same for both calls.
    unsafe { insert_range(handle, node, 1, service, 1, index, flags, context) }
}

/// The node that is `steps` after a numeric address, or after a host's name that ends in a number.
fn node_after(node: &str, steps: usize) -> Option<String> {
    Some(match node.parse() {
        Ok(IpAddr::V4(ip)) => IpAddr::from(
            ip.to_bits()
                .checked_add(steps.try_into().ok()?)?
                .to_be_bytes(),
        )
        .to_string(),
        Ok(IpAddr::V6(ip)) => {
            IpAddr::from(ip.to_bits().checked_add(steps as u128)?.to_be_bytes()).to_string()
        }
        Err(_) => {
            let stem = node.trim_end_matches(|it: char| it.is_ascii_digit());
            let digits = &node[stem.len()..];
            let (number, width) = (
                digits.parse::<usize>().ok()?.checked_add(steps)?,
                digits.len(),
            );
            format!("{stem}{number:0width$}")
        }
    })
}

unsafe extern "C" fn insert_range(
    handle: Handle,
    node: *const c_char,
    nodes: usize,
    service: *const c_char,
    services: usize,
    indices: *mut fi_addr_t,
    flags: u64,
    context: Context,
) -> c_int {
    let Some(count) = nodes.checked_mul(services) else {
        return -FI_EINVAL;
    };
    let mut first = Err(FI_EINVAL);
    // SAFETY: the program guarantees the strings, and arrays for all the names.
    unsafe {
        insert_each(handle, count, (indices, flags, context), |nth, _| {
            let (node, service) = (text_at(node)?, text_at(service)?);
            let steps = match (nth / services, nth % services) {
                (0, 0) => {
                    first = Name::of(node, service, 0);
                    0
                }
                (steps, 0) => {
                    let node = node.and_then(|it| node_after(it, steps)).ok_or(FI_EINVAL);
                    first = node.and_then(|it| Name::of(Some(&it), service, 0));
                    0
                }
                (_, steps) => steps,
            };
            match first.clone()? {
                Name::Service(mut at) if steps != 0 => {
                    let port =
                        u16::try_from(usize::from(at.port()) + steps).map_err(|_| FI_EINVAL)?;
                    at.set_port(port);
                    Ok(Name::Service(at))
                }
                name => require(steps == 0, FI_EINVAL).map(|()| name),
            }
        })
    }
}

unsafe extern "C" fn remove(
    handle: Handle,
    indices: *const fi_addr_t,
    count: usize,
    flags: u64,
) -> c_int {
    return_status(|| {
        require(flags == 0, FI_EBADFLAGS)?;
        let AddressVector { domain, table, .. } = handle.get()?;
        let remove = |nth| {
            // SAFETY: the program guarantees `count` indices.
            let index = unsafe { *indices.add(nth) };
            table.remove(index)?;
            // An endpoint on another vector only has to look this index up again.
            domain.for_each_endpoint(|endpoint| endpoint.peers.forget(index));
            Ok(())
        };
        domain.locked(|| (0..count).try_for_each(remove))
    })
}

unsafe extern "C" fn lookup(
    handle: Handle,
    at: fi_addr_t,
    into: *mut u8,
    capacity: *mut usize,
) -> c_int {
    return_status(|| {
        let vector: &AddressVector = handle.get()?;
        let name = vector.domain.locked(|| vector.table.get(at))?;
        // SAFETY: the program guarantees `*capacity` bytes. A truncated address is no error here.
        unsafe { copy_out(&name.to_bytes(vector.domain.format), into, capacity) }.or(Ok(()))
    })
}

/// The text hides the address's secret, since it ends up in logs.
unsafe extern "C" fn describe(
    handle: Handle,
    address: *const u8,
    into: *mut c_char,
    capacity: *mut usize,
) -> *const c_char {
    // SAFETY: the program guarantees a whole address, and `*capacity` bytes at `into`.
    unsafe {
        let name = handle
            .get()
            .and_then(|it: &AddressVector| Name::read(address, it.domain.format));
        let text = name.map_or_else(|_| "not an address".into(), |it| it.printable());
        copy_text(
            text.as_bytes(),
            into.cast(),
            capacity.replace(text.len() + 1),
        );
    }
    into
}
