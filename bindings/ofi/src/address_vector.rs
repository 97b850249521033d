//! Address vectors. In a map, as in a table, an `fi_addr_t` is an index.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::{c_char, c_int};
use std::slice;
use std::sync::Arc;

use ringway::{Address, Device, Peer};

use crate::domain::Domain;
use crate::log;
use crate::object::{Object, Outcome, copy_out, copy_text, counted, plain, require};
use crate::sys::*;

#[repr(C)]
pub struct AddressVector {
    head: fid_av,
    pub domain: Arc<Domain>,
    addresses: RefCell<Vec<Option<Address>>>,
    /// The indices that were removed. The lowest is the next to be used.
    vacant: RefCell<BTreeSet<usize>>,
    insertions: Cell<u64>,
}

// SAFETY: see its definition.
unsafe impl Object for AddressVector {
    const CLASS: usize = FI_CLASS_AV;
}

impl AddressVector {
    fn get(&self, index: fi_addr_t) -> Outcome<Address> {
        let addresses = self.addresses.borrow();
        (addresses.get(index as usize).cloned().flatten()).ok_or(FI_EINVAL)
    }

    fn insert(&self, address: Address) -> fi_addr_t {
        let mut addresses = self.addresses.borrow_mut();
        let index = self.vacant.borrow_mut().pop_first().unwrap_or_else(|| {
            addresses.push(None);
            addresses.len() - 1
        });
        addresses[index] = Some(address);
        self.insertions.set(self.insertions.get() + 1);
        index as fi_addr_t
    }

    fn remove(&self, index: fi_addr_t) -> Outcome {
        self.get(index)?;
        self.addresses.borrow_mut()[index as usize] = None;
        self.vacant.borrow_mut().insert(index as usize);
        // Endpoints on other vectors only have to look theirs up again.
        (self.domain).for_each_endpoint(|endpoint| endpoint.peers.forget(index));
        Ok(())
    }
}

/// What one endpoint knows of its vector. A peer is added to the device when it is first named.
#[derive(Default)]
pub struct Peers {
    pub vector: RefCell<Option<Arc<AddressVector>>>,
    by_index: RefCell<Vec<Option<Peer>>>,
    /// By the peer's own index.
    indices: RefCell<Vec<fi_addr_t>>,
    /// The vector's count of insertions when all its addresses were last added.
    complete_at: Cell<u64>,
}

impl Peers {
    #[inline(always)]
    pub fn peer(&self, device: &Device, index: fi_addr_t) -> Outcome<Peer> {
        let known = self.by_index.borrow().get(index as usize).copied();
        known.flatten().map_or_else(|| self.meet(device, index), Ok)
    }

    #[cold]
    fn meet(&self, device: &Device, index: fi_addr_t) -> Outcome<Peer> {
        let address = self.vector.borrow().as_ref().ok_or(FI_ENOAV)?.get(index)?;
        let peer = device.add_peer(&address).map_err(log::failure)?;
        *place(&mut self.by_index.borrow_mut(), index as usize, None) = Some(peer);
        *place(
            &mut self.indices.borrow_mut(),
            peer.index(),
            FI_ADDR_NOTAVAIL,
        ) = index;
        Ok(peer)
    }

    /// Where the vector has a message's sender, if it does.
    #[inline]
    pub fn index_of(&self, device: &Device, peer: Peer) -> fi_addr_t {
        let known = || self.indices.borrow().get(peer.index()).copied();
        if known().is_none_or(|index| index == FI_ADDR_NOTAVAIL) {
            self.meet_all(device);
        }
        known().unwrap_or(FI_ADDR_NOTAVAIL)
    }

    #[cold]
    fn meet_all(&self, device: &Device) {
        let Some(vector) = self.vector.borrow().clone() else {
            return;
        };
        let insertions = vector.insertions.get();
        if self.complete_at.replace(insertions) != insertions {
            for index in 0..vector.addresses.borrow().len() {
                // A vacant index names no sender, and nor does one that cannot be reached.
                let _ = self.meet(device, index as fi_addr_t);
            }
        }
    }

    fn forget(&self, index: fi_addr_t) {
        let mut by_index = self.by_index.borrow_mut();
        if let Some(peer) = by_index.get_mut(index as usize).and_then(Option::take) {
            self.indices.borrow_mut()[peer.index()] = FI_ADDR_NOTAVAIL;
            self.complete_at.set(0);
        }
    }
}

fn place<T: Clone>(table: &mut Vec<T>, index: usize, filler: T) -> &mut T {
    table.resize(table.len().max(index + 1), filler);
    &mut table[index]
}

pub unsafe extern "C" fn open(
    domain: Handle,
    attributes: *mut fi_av_attr,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let attributes = attributes.as_mut().ok_or(FI_EINVAL)?;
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
                ops: &fi_ops_av {
                    size: size_of::<fi_ops_av>(),
                    insert,
                    insertsvc: absent,
                    insertsym: absent,
                    remove,
                    lookup,
                    straddr: describe,
                    av_set: absent,
                },
            },
            domain: Domain::hold(domain),
            addresses: RefCell::default(),
            vacant: RefCell::default(),
            insertions: Cell::default(),
        };
        vector.publish(into)
    })
}

/// # Safety
/// The bytes are an address's length.
unsafe fn read(bytes: *const u8) -> Result<Address, ringway::Error> {
    // SAFETY: the caller's.
    Address::from_bytes(unsafe { slice::from_raw_parts(bytes, FI_NAME_MAX) })
}

unsafe extern "C" fn insert(
    handle: Handle,
    addresses: *const u8,
    count: usize,
    indices: *mut fi_addr_t,
    flags: u64,
    context: Context,
) -> c_int {
    // SAFETY: the program's. With `FI_SYNC_ERR`, the context is an `int` for each address.
    counted(|| unsafe {
        require(flags & !(FI_MORE | FI_SYNC_ERR) == 0, FI_EBADFLAGS)?;
        require(count == 0 || !addresses.is_null(), FI_EINVAL)?;
        let (vector, mut inserted) = (AddressVector::at(handle), 0);
        for nth in 0..count {
            let address = read(addresses.add(nth * FI_NAME_MAX)).map_err(log::failure);
            let index = address.map(|it| vector.domain.enter(|| vector.insert(it)));
            inserted += usize::from(index.is_ok());
            if !indices.is_null() {
                indices.add(nth).write(index.unwrap_or(FI_ADDR_NOTAVAIL));
            }
            if flags & FI_SYNC_ERR != 0 {
                (context.cast::<c_int>().add(nth)).write(index.map_or(FI_EINVAL, |_| 0));
            }
        }
        Ok(inserted)
    }) as c_int
}

unsafe extern "C" fn remove(
    handle: Handle,
    indices: *const fi_addr_t,
    count: usize,
    flags: u64,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        require(flags == 0, FI_EBADFLAGS)?;
        let vector = AddressVector::at(handle);
        (vector.domain).enter(|| (0..count).try_for_each(|nth| vector.remove(*indices.add(nth))))
    })
}

unsafe extern "C" fn lookup(
    handle: Handle,
    at: fi_addr_t,
    into: *mut u8,
    room: *mut usize,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let vector = AddressVector::at(handle);
        let address = vector.domain.enter(|| vector.get(at))?;
        copy_out(address.as_bytes(), into, room);
        Ok(())
    })
}

/// The text leaves out the address's secret, since it ends up in logs.
unsafe extern "C" fn describe(
    _: Handle,
    address: *const u8,
    into: *mut c_char,
    room: *mut usize,
) -> *const c_char {
    // SAFETY: the program's.
    unsafe {
        let text = read(address).map_or_else(|it| it.to_string(), |it| format!("ringway://{it}"));
        copy_text(text.as_bytes(), into.cast(), room.replace(text.len() + 1));
    }
    into
}
