//! What `fork` does to the heap and to loans: the child gets a copy, as it does of `malloc`'s memory.
//!
//! A shared mapping has no copy-on-write, and the parent's must stay shared with its peers. So the
//! child replaces its mapping with private memory, and reads the file into that, while the parent
//! waits. `system`, `popen` and `posix_spawn` run no fork handler, and pay nothing.

use std::cell::Cell;
use std::os::fd::OwnedFd;
use std::sync::Once;
use std::{mem, process, slice};

use rustix::io::{Errno, read, retry_on_intr, write};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};
use rustix::pipe::{PipeFlags, pipe_with};

use super::arena::Arena;
use super::{Heap, OnFork, heap};
use crate::loans::Registry;
use ringway_fabric_base::invalidation::{self, Frozen};
use ringway_fabric_base::process::reserve_standard_descriptors;
use ringway_fabric_base::shortage::with_hard_file_limit;
use ringway_sync::sanitizer::Guard;

/// What the forking thread holds from the first handler to the second.
struct Forking {
    heap: Guard<'static, Heap>,
    loans: Registry,
    _frozen: Frozen,
    /// The ends for reading and writing, if there is anything to copy. The child writes a byte when
    /// it has its copy. If it dies, or was never made, the parent finds the pipe closed.
    pipe: Option<(OwnedFd, OwnedFd)>,
}

thread_local! {
    // The value has no destructor, so a `fork` in an exiting thread can still use it.
    static FORKING: Cell<Option<mem::ManuallyDrop<Forking>>> = const { Cell::new(None) };
}

pub(crate) fn install_fork_handlers() {
    static INSTALLED: Once = Once::new();
    // SAFETY: libc removes the handlers if this library is unloaded. The call fails only for lack
    // of memory.
    INSTALLED.call_once(|| unsafe {
        libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child));
    });
}

fn needs_copy(arena: &Arena) -> bool {
    arena.file.is_some() && arena.class.on_fork == OnFork::Copy
}

extern "C" fn prepare() {
    let mut heap = heap();
    // Free pages need not be copied.
    heap.purge();
    let loans = Registry::lock();
    let pipe = (heap.arenas.iter().any(needs_copy) || !loans.is_empty()).then(|| {
        let _reserved = reserve_standard_descriptors();
        with_hard_file_limit(Errno::MFILE, || pipe_with(PipeFlags::CLOEXEC)).ok()
    });
    let pipe = pipe.flatten();
    let _frozen = invalidation::freeze();
    FORKING.set(Some(mem::ManuallyDrop::new(Forking {
        heap,
        loans,
        _frozen,
        pipe,
    })));
}

fn forking() -> Option<Forking> {
    FORKING.take().map(mem::ManuallyDrop::into_inner)
}

extern "C" fn in_parent() {
    if let Some(Forking {
        heap: _locked,
        pipe: Some((reader, writer)),
        ..
    }) = forking()
    {
        drop(writer);
        // Whatever the result, the child needs the file no longer.
        let _ = retry_on_intr(|| read(&reader, &mut [0]));
    }
}

extern "C" fn in_child() {
    let Some(Forking {
        mut heap,
        mut loans,
        pipe,
        ..
    }) = forking()
    else {
        return;
    };
    for arena in &mut heap.arenas {
        // The log's lock may have been held by a thread that the child does not have.
        mem::forget(arena.guard.take());
        if needs_copy(arena) {
            make_private(arena);
        }
        (arena.file, arena.is_inherited) = (None, true);
        if arena.class.on_fork == OnFork::Copy {
            arena.owner = process::id();
        }
    }
    loans.make_private();
    if let Some((_reader, writer)) = pipe {
        // If the write fails, closing the pipe releases the parent too.
        let _ = write(&writer, &[1]);
    }
}

fn make_private(arena: &Arena) {
    let (start, len) = (arena.segment.base(), arena.segment.size());
    let (access, flags) = (
        ProtFlags::READ | ProtFlags::WRITE,
        MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE,
    );
    // SAFETY: the range is the arena's own mapping, and the child has no other thread to use it.
    unsafe {
        let copied = mmap_anonymous(start.cast(), len, access, flags).and_then(|_| {
            let bytes = slice::from_raw_parts_mut(start, len);
            (arena.file.iter()).try_for_each(|file| file.read_into(bytes))
        });
        if copied.is_err() {
            // The child may still call `exec`. A use of the memory faults, and reads no wrong byte.
            let _ = mprotect(start.cast(), len, MprotectFlags::empty());
        }
    }
}
