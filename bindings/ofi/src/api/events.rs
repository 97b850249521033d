//! Event queues. No call of the provider is asynchronous, so they have only the program's own events.

use std::collections::VecDeque;
use std::ffi::{c_char, c_int, c_void};
use std::slice;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::waiting::WaitKind;
use crate::domain::Fabric;
use crate::object::{Object, Outcome, require, return_count, return_status, timeout};
use crate::sys::*;
use crate::wait_object::Signal;

#[derive(Default)]
struct Contents {
    events: VecDeque<(u32, Vec<u8>)>,
    /// It is made at its first use, and is set while there are events.
    signal: Option<Signal>,
}

impl Contents {
    fn update_signal(&self) {
        match &self.signal {
            Some(signal) if self.events.is_empty() => signal.clear(),
            Some(signal) => drop(signal.set()),
            None => {}
        }
    }
}

#[repr(C)]
pub struct Events {
    head: fid_eq,
    _fabric: Arc<Fabric>,
    kind: WaitKind,
    contents: Mutex<Contents>,
    written: Condvar,
}

impl Events {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn try_wait(&self) -> Outcome<bool> {
        require(self.kind.has_descriptor(), FI_EINVAL)?;
        Ok(self.contents().events.is_empty())
    }

    fn descriptor(&self) -> Outcome<c_int> {
        let mut contents = self.contents();
        let descriptor = match &contents.signal {
            Some(signal) => signal.descriptor(),
            None => contents.signal.insert(Signal::new()?).descriptor(),
        };
        contents.update_signal();
        Ok(descriptor)
    }
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Events {
    const CLASS: usize = FI_CLASS_EQ;

    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        // SAFETY: the caller guarantees that the argument suits the command.
        unsafe { self.kind.control(command, argument, || self.descriptor()) }
    }
}

pub extern "C" fn open(
    fabric: Handle,
    attributes: Option<&fi_eq_attr>,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        let attributes = attributes.ok_or(FI_EINVAL)?;
        require(
            attributes.flags & !(FI_AFFINITY | FI_WRITE) == 0,
            FI_EBADFLAGS,
        )?;
        let events = Events {
            head: fid_eq {
                fid: Events::fid(context),
                ops: &const { fi_ops_eq::new(read, no_error, write, wait_and_read, describe_error) },
            },
            _fabric: fabric.hold()?,
            kind: WaitKind::new(attributes.wait_obj)?,
            contents: Mutex::default(),
            written: Condvar::new(),
        };
        events.open(into)
    })
}

unsafe extern "C" fn write(
    handle: Handle,
    kind: u32,
    bytes: *const u8,
    len: usize,
    _: u64,
) -> isize {
    return_count(|| {
        let events: &Events = handle.get()?;
        require(!bytes.is_null(), FI_EINVAL)?;
        // SAFETY: the program guarantees `len` bytes.
        let bytes = unsafe { slice::from_raw_parts(bytes, len) };
        let mut contents = events.contents();
        contents.events.push_back((kind, bytes.to_vec()));
        contents.update_signal();
        events.written.notify_all();
        Ok(len)
    })
}

unsafe extern "C" fn read(
    handle: Handle,
    kind: *mut u32,
    into: *mut u8,
    capacity: usize,
    flags: u64,
) -> isize {
    // SAFETY: the program guarantees the same for both calls.
    unsafe { wait_and_read(handle, kind, into, capacity, 0, flags) }
}

unsafe extern "C" fn wait_and_read(
    handle: Handle,
    kind: *mut u32,
    into: *mut u8,
    capacity: usize,
    ms: c_int,
    flags: u64,
) -> isize {
    return_count(|| {
        let events: &Events = handle.get()?;
        require(ms == 0 || events.kind.can_block(), FI_EINVAL)?;
        let is_empty = |it: &mut Contents| it.events.is_empty();
        let waited = (events.written).wait_timeout_while(events.contents(), timeout(ms), is_empty);
        let (mut contents, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let (number, bytes) = contents.events.front().ok_or(FI_EAGAIN)?;
        let len = bytes.len();
        require(len <= capacity, FI_ETOOSMALL)?;
        // SAFETY: the program guarantees `capacity` bytes at `into`, and a number at `kind`.
        unsafe {
            kind.write(*number);
            into.copy_from_nonoverlapping(bytes.as_ptr(), len);
        }
        if flags & FI_PEEK == 0 {
            contents.events.pop_front();
            contents.update_signal();
        }
        Ok(len)
    })
}

extern "C" fn no_error() -> isize {
    -FI_EAGAIN as isize
}

extern "C" fn describe_error() -> *const c_char {
    c"no error".as_ptr()
}
