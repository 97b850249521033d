//! Datatypes, and the bytes that a buffer, a count and a datatype come to.

pub(crate) mod builtin;

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::rc::Rc;

use crate::abi::{Abi, Buffer, ConstText, DatatypeHandle, Out, Text};
use crate::error::{Error, Result, error};
use crate::hint::usually;
use crate::library;
use crate::serial::{Serial, Slots};
use crate::span::Span;
use builtin::Builtin;

/// What one item of a datatype holds: a run of one predefined type, padding included.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub element: Builtin,
    pub elements: usize,
}

impl Layout {
    #[inline(always)]
    fn one(element: Builtin) -> Layout {
        Layout {
            element,
            elements: 1,
        }
    }

    #[inline(always)]
    pub fn extent(self) -> usize {
        self.elements * self.element.extent()
    }

    fn size(self) -> usize {
        self.elements * self.element.size()
    }

    /// The extent of `count` items, which is the value of `argument`.
    #[inline(always)]
    pub fn bytes(self, argument: &str, count: usize) -> Result<usize> {
        match self.extent().checked_mul(count) {
            Some(bytes) if bytes <= isize::MAX as usize => Ok(bytes),
            _ => Err(too_large(argument)),
        }
    }
}

#[cold]
fn too_large(argument: &str) -> Error {
    error!(Count, "{argument} comes to more bytes than memory can hold")
}

struct Datatype {
    layout: Layout,
    committed: Cell<bool>,
    name: RefCell<Vec<u8>>,
}

/// By the discriminant of [`Builtin`].
static BUILTINS: Serial<Slots<Rc<Datatype>>> = Serial::new(Slots::new());
static DERIVED: Serial<Slots<Rc<Datatype>>> = Serial::new(Slots::new());

pub(crate) fn predefine() {
    for &builtin in Builtin::ALL {
        BUILTINS.insert(Rc::new(Datatype {
            layout: Layout::one(builtin),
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
pub(crate) fn layout<A: Abi>(argument: &str, datatype: DatatypeHandle<A>) -> Result<Layout> {
    library::device()?;
    // Programs ask for a predefined type's size from any thread, so that writes nothing.
    match A::builtin(datatype.0) {
        Some(builtin) => Ok(Layout::one(builtin)),
        None => Ok(find(argument, datatype)?.layout),
    }
}

/// The layout of a datatype that is fit to communicate with.
#[inline(always)]
pub(crate) fn committed<A: Abi>(argument: &str, datatype: DatatypeHandle<A>) -> Result<Layout> {
    match A::builtin(datatype.0) {
        Some(builtin) => Ok(Layout::one(builtin)),
        None => committed_derived(argument, datatype),
    }
}

#[inline(never)]
fn committed_derived<A: Abi>(argument: &str, datatype: DatatypeHandle<A>) -> Result<Layout> {
    let datatype = find(argument, datatype)?;
    if !datatype.committed.get() {
        return Err(error!(
            Type,
            "{argument} is not committed; call MPI_Type_commit first"
        ));
    }
    Ok(datatype.layout)
}

/// Checks an `argument` that counts something.
#[inline(always)]
pub(crate) fn count(argument: &str, count: c_int) -> Result<usize> {
    usize::try_from(count).map_err(|_| negative(argument, count))
}

#[cold]
#[inline(never)]
fn negative(argument: &str, count: c_int) -> Error {
    error!(Count, "{argument} is {count}, below 0")
}

/// The `len` bytes at the buffer `argument`.
#[inline(always)]
pub(crate) fn span<A: Abi>(argument: &str, buffer: Buffer, len: usize) -> Result<Span> {
    (buffer.span(len)).ok_or_else(|| not_a_buffer::<A>(argument, buffer, len))
}

#[cold]
#[inline(never)]
fn not_a_buffer<A: Abi>(argument: &str, buffer: Buffer, len: usize) -> Error {
    let what = match buffer.address() {
        0 => "a null pointer",
        _ if buffer.is_in_place::<A>() => "MPI_IN_PLACE, which is not allowed here",
        _ => "not an address",
    };
    error!(Buffer, "{argument} should hold {len} bytes, but is {what}")
}

/// A call's buffer, count and datatype, unchecked.
#[derive(Clone, Copy)]
pub(crate) struct Items<A: Abi>(pub Buffer, pub c_int, pub DatatypeHandle<A>);

/// What a call names those three.
pub(crate) type Names = [&'static str; 3];
pub(crate) const BUF: &Names = &["buf", "count", "datatype"];
pub(crate) const SENDBUF: &Names = &["sendbuf", "sendcount", "sendtype"];
pub(crate) const RECVBUF: &Names = &["recvbuf", "recvcount", "recvtype"];

impl<A: Abi> Items<A> {
    /// Their bytes, if they are valid and of a common predefined type.
    #[inline(always)]
    pub fn plain(self) -> Option<Span> {
        let Items(buffer, count, datatype) = self;
        let count = usually(u32::try_from(count).ok())?;
        buffer.span(count as usize * usually(A::builtin_extent(datatype.0))?)
    }

    #[inline(always)]
    pub fn check(self, names: &Names) -> Result<Span> {
        match self.plain() {
            Some(span) => Ok(span),
            None => self.check_blocks(names, 1),
        }
    }

    /// Their bytes, where the buffer holds `blocks` times the count.
    pub fn check_blocks(self, names: &Names, blocks: usize) -> Result<Span> {
        let items = count(names[1], self.1)? * blocks;
        // MPICH allows this, and so programs do it.
        if items == 0 && self.2.0 == DatatypeHandle::<A>::null().0 {
            return Ok(Span::EMPTY);
        }
        let len = committed(names[2], self.2)?.bytes(names[1], items)?;
        span::<A>(names[0], self.0, len)
    }
}

pub fn contiguous<A: Abi>(
    items: c_int,
    old: DatatypeHandle<A>,
    new: Out<DatatypeHandle<A>>,
) -> Result {
    let (mut layout, items) = (layout("oldtype", old)?, count("count", items)?);
    layout.bytes("count", items)?;
    layout.elements *= items;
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
    extent.set("extent", layout("datatype", datatype)?.extent() as isize)?;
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
