//! Datatypes, and the bytes that a buffer, a count and a datatype come to.
//!
//! **Arguments.** [`Items`] is a call's buffer, count and datatype. [`Items::plain`] is the fast
//! path, and gives a `Span`; [`Items::data`] knows every case, `MPI_BOTTOM` included, and gives
//! [`Data`]. Where one datatype has many counts and displacements, [`committed`] gives its
//! [`Layout`], and [`Layout::data`] each block. A count's type is any
//! [`Integer`](crate::abi::Integer), so one body serves a row and its `_c` twin.
//!
//! **[`Data`]** is a sequence of packed bytes, which is what travels: a pair type such as
//! `MPI_DOUBLE_INT` has no padding there. Any range of it can be taken ([`Data::part`]), packed,
//! unpacked, copied from other data, or visited as runs, and `transfer` sends and receives it. The
//! tickets are the engine's ordinary ones, and need nothing kept beside them.
//!
//! **[`Layout`]** is the part of a datatype that never changes. Reductions ask it for its
//! [`element`](Layout::element); a window's target gets it by [`encode`](Layout::encode) and
//! [`decode`](Layout::decode), checks its [`reach`](Layout::reach), and applies it with
//! [`Data::new`].

pub(crate) mod builtin;
mod data;
mod items;
mod layout;
mod mover;
mod plan;
mod signature;
mod transfer;
mod walk;
mod wire;

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;

use crate::abi::{Abi, Buffer, ConstText, DatatypeHandle, Out, Text};
use crate::error::{Result, error};
use crate::serial::{Serial, Slots};
use builtin::Builtin;
pub(crate) use data::Data;
pub(crate) use items::{BUF, Items, Names, RECVBUF, SENDBUF, count, span};
pub(crate) use layout::Layout;

struct Datatype {
    layout: Rc<Layout>,
    committed: Cell<bool>,
    name: RefCell<Vec<u8>>,
}

/// By the discriminant of [`Builtin`].
static BUILTINS: Serial<Slots<Rc<Datatype>>> = Serial::new(Slots::new());
static DERIVED: Serial<Slots<Rc<Datatype>>> = Serial::new(Slots::new());

pub(crate) fn predefine() {
    for &builtin in Builtin::ALL {
        BUILTINS.insert(Rc::new(Datatype {
            layout: Rc::new(Layout::predefined(builtin).expect("it is small")),
            committed: Cell::new(true),
            name: RefCell::new(builtin.name().into()),
        }));
    }
}

pub(crate) fn forget_all() {
    BUILTINS.clear();
    DERIVED.clear();
}

fn find<A: Abi>(argument: &str, datatype: DatatypeHandle<A>) -> Result<Rc<Datatype>> {
    let found = match A::builtin(datatype.0) {
        Some(builtin) => BUILTINS.get(builtin as u32),
        None => DERIVED.get(datatype.id()),
    };
    found.ok_or_else(|| datatype.invalid(argument))
}

/// The layout of any datatype, committed or not.
pub(crate) fn layout<A: Abi>(argument: &str, datatype: DatatypeHandle<A>) -> Result<Rc<Layout>> {
    Ok(find(argument, datatype)?.layout.clone())
}

/// The layout of a datatype that is fit to communicate with.
pub(crate) fn committed<A: Abi>(argument: &str, datatype: DatatypeHandle<A>) -> Result<Rc<Layout>> {
    let datatype = find(argument, datatype)?;
    if !datatype.committed.get() {
        return Err(error!(
            Type,
            "{argument} is not committed; call MPI_Type_commit first"
        ));
    }
    Ok(datatype.layout.clone())
}

pub fn contiguous<A: Abi>(
    items: c_int,
    old: DatatypeHandle<A>,
    new: Out<DatatypeHandle<A>>,
) -> Result {
    let (old, items) = (layout("oldtype", old)?, count("count", items)?);
    old.reach("count", items)?;
    let layout = Rc::new(Layout {
        plan: old.plan.repeated(items, old.extent)?,
        signature: old.signature.times(items),
        extent: old.extent * items as isize,
        ..*old
    });
    let new = new.check("newtype")?;
    new.set(DatatypeHandle::new(DERIVED.insert(Rc::new(Datatype {
        layout,
        committed: Cell::new(false),
        name: RefCell::default(),
    }))));
    Ok(())
}

pub fn commit<A: Abi>(datatype: Out<DatatypeHandle<A>>) -> Result {
    let datatype = find("datatype", datatype.check("datatype")?.get())?;
    datatype.committed.set(true);
    Ok(())
}

pub fn free<A: Abi>(datatype: Out<DatatypeHandle<A>>) -> Result {
    let datatype = datatype.check("datatype")?;
    find("datatype", datatype.get())?;
    if let Some(builtin) = A::builtin(datatype.get().0) {
        let name = builtin.name();
        return Err(error!(Type, "datatype is {name}, which is permanent"));
    }
    DERIVED.remove(datatype.replace(DatatypeHandle::null()).id());
    Ok(())
}

pub fn size<A: Abi>(datatype: DatatypeHandle<A>, size: Out<c_int>) -> Result {
    let bytes = layout("datatype", datatype)?.size();
    size.set("size", bytes.try_into().unwrap_or(A::UNDEFINED))
}

pub fn size_x<A: Abi>(datatype: DatatypeHandle<A>, size: Out<i64>) -> Result {
    size.set("size", layout("datatype", datatype)?.size() as i64)
}

pub fn extent<A: Abi>(datatype: DatatypeHandle<A>, lb: Out<isize>, extent: Out<isize>) -> Result {
    extent.set("extent", layout("datatype", datatype)?.extent())?;
    lb.set("lb", 0)
}

pub fn name<A: Abi>(datatype: DatatypeHandle<A>, name: Text, len: Out<c_int>) -> Result {
    let datatype = find("datatype", datatype)?;
    let text = datatype.name.borrow();
    name.set("type_name", A::MAX_OBJECT_NAME, &text, len)
}

pub fn set_name<A: Abi>(datatype: DatatypeHandle<A>, name: ConstText) -> Result {
    let datatype = find("datatype", datatype)?;
    datatype.name.replace(name.check("type_name")?.into());
    Ok(())
}

pub fn address(location: Buffer, address: Out<isize>) -> Result {
    address.set("address", location.address() as isize)
}
