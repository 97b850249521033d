//! `MPI_Alloc_mem`: memory from the device's allocator, which peers can map.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;

use ringway::Memory;

use crate::abi::{Abi, Buffer, InfoHandle, Out, length};
use crate::error::{Result, error};
use crate::info::Info;
use crate::library;
use crate::serial::Serial;

#[global_allocator]
static ALLOCATOR: ringway::internal::Allocator = ringway::internal::Allocator;

/// By address. It outlives `MPI_Finalize`, after which programs may still read their results.
static ALLOCATED: Serial<RefCell<BTreeMap<usize, Memory>>> =
    Serial::new(RefCell::new(BTreeMap::new()));

/// What the start of allocated memory must be a multiple of.
pub(crate) fn alignment(given: &Info) -> Result<usize> {
    const KEY: &str = "mpi_minimum_memory_alignment";
    let Some(text) = given.get(KEY).map(String::from_utf8_lossy) else {
        return Ok(1);
    };
    let alignment = text.trim().parse().ok();
    (alignment.filter(|it: &usize| it.is_power_of_two()))
        .ok_or_else(|| error!(InfoValue, "{KEY} is {text:?}, not a power of two"))
}

pub fn allocate<A: Abi>(size: isize, info: InfoHandle<A>, base: Out<*mut c_void>) -> Result {
    let device = library::device()?;
    let len = length("size", size)?;
    let alignment = alignment(&Info::of(info)?)?;
    let base = base.check("baseptr")?;
    // An empty allocation still needs an address of its own.
    let memory = device.allocate(len.max(1).saturating_add(alignment - 1));
    let mut memory = memory.map_err(|cause| error!(NoMem, "size is {size}: {cause}"))?;
    let start = memory
        .as_mut_ptr()
        .map_addr(|it| it.next_multiple_of(alignment));
    ALLOCATED.borrow_mut().insert(start as usize, memory);
    base.set(start.cast());
    Ok(())
}

pub fn free(base: Buffer) -> Result {
    library::device()?;
    let address = base.address();
    if ALLOCATED.borrow_mut().remove(&address).is_none() && address != 0 {
        return Err(error!(
            Base,
            "base is {address:#x}, which did not come from MPI_Alloc_mem, or has been freed"
        ));
    }
    Ok(())
}

/// `MPIX_GPU_query_support`: no buffer may be in a GPU's memory.
pub fn gpu_support(_kind: std::ffi::c_int, is_supported: Out<std::ffi::c_int>) -> Result {
    is_supported.set("is_supported", 0)
}
