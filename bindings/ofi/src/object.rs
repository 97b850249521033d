//! What all of libfabric's objects share: a handle, closing, and the way that a call returns.
//!
//! A handle is an `Arc`, and an object holds those that it uses. So one that is in use cannot close.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::sys::*;

/// The error is one of libfabric's numbers, without its minus sign.
pub type Outcome<T = ()> = Result<T, c_int>;

#[inline(always)]
pub fn require(condition: bool, error: c_int) -> Outcome {
    if condition { Ok(()) } else { Err(error) }
}

/// Runs the body of a call that returns a count, and keeps a panic from reaching C.
#[inline(always)]
pub fn counted(work: impl FnOnce() -> Outcome<usize>) -> isize {
    match catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(FI_EOTHER)) {
        Ok(count) => count as isize,
        Err(error) => -(error as isize),
    }
}

/// Likewise, for a call that returns 0.
#[inline(always)]
pub fn plain(work: impl FnOnce() -> Outcome) -> c_int {
    counted(
        #[inline(always)]
        || work().map(|()| 0),
    ) as c_int
}

/// # Safety
/// The type is `repr(C)`, and starts with the [`fid`] that [`Object::fid`] made.
pub unsafe trait Object: Sized {
    const CLASS: usize;

    const CALLS: &fi_ops = &fi_ops {
        size: size_of::<fi_ops>(),
        close: close::<Self>,
        bind: bind::<Self>,
        control: control::<Self>,
        ops_open: absent,
        tostr: None,
        ops_set: absent,
    };

    /// # Safety
    /// `other` is an open object.
    unsafe fn bind(&self, _other: Handle, _flags: u64) -> Outcome {
        Err(FI_ENOSYS)
    }

    /// # Safety
    /// `argument` is what the command takes.
    unsafe fn control(&self, _command: c_int, _argument: *mut c_void) -> Outcome {
        Err(FI_ENOSYS)
    }

    /// The last call that it gets, while it is still in its place.
    fn closing(&self) {}

    fn fid(context: Context) -> fid {
        fid {
            fclass: Self::CLASS,
            context,
            ops: Self::CALLS,
        }
    }

    /// Gives it to the program.
    ///
    /// # Safety
    /// `into` is writable.
    unsafe fn publish(self, into: *mut Handle) -> Outcome {
        // SAFETY: the caller's.
        unsafe { into.write(Arc::into_raw(Arc::new(self)).cast_mut().cast()) };
        Ok(())
    }

    /// # Safety
    /// The handle is an open object of this type, and stays so.
    #[inline(always)]
    unsafe fn at<'a>(handle: Handle) -> &'a Self {
        // SAFETY: the caller's.
        unsafe { &*handle.cast() }
    }

    /// Keeps the object from closing.
    ///
    /// # Safety
    /// The handle is an open object of this type.
    unsafe fn hold(handle: Handle) -> Arc<Self> {
        // SAFETY: `publish` made the handle from an `Arc`.
        unsafe {
            Arc::increment_strong_count(handle.cast::<Self>());
            Arc::from_raw(handle.cast())
        }
    }
}

unsafe extern "C" fn close<T: Object>(handle: Handle) -> c_int {
    plain(|| {
        // SAFETY: libfabric found this function in the object.
        let object = unsafe { T::hold(handle) };
        require(Arc::strong_count(&object) == 2, FI_EBUSY)?;
        object.closing();
        // SAFETY: this is the program's count, which it has given up.
        unsafe { Arc::decrement_strong_count(handle.cast::<T>()) };
        Ok(())
    })
}

unsafe extern "C" fn bind<T: Object>(handle: Handle, other: Handle, flags: u64) -> c_int {
    plain(|| {
        require(!other.is_null(), FI_EINVAL)?;
        // SAFETY: as in `close`, and the program's.
        unsafe { T::at(handle).bind(other, flags) }
    })
}

unsafe extern "C" fn control<T: Object>(
    handle: Handle,
    command: c_int,
    with: *mut c_void,
) -> c_int {
    // SAFETY: as in `bind`.
    plain(|| unsafe { T::at(handle).control(command, with) })
}

/// Copies as much of `bytes` as fits, and replaces the room with their whole length. Returns
/// whether they all fitted.
///
/// # Safety
/// `into` has as much room as `room` says.
pub unsafe fn copy_out(bytes: &[u8], into: *mut u8, room: *mut usize) -> bool {
    // SAFETY: the caller's.
    unsafe {
        let len = room.replace(bytes.len()).min(bytes.len());
        into.copy_from_nonoverlapping(bytes.as_ptr(), len);
        len == bytes.len()
    }
}

/// Copies as much of a text as fits, with a NUL after it.
///
/// # Safety
/// `into` has `room` bytes.
pub unsafe fn copy_text(text: &[u8], into: *mut u8, room: usize) {
    if let Some(most) = room.checked_sub(1) {
        let len = text.len().min(most);
        // SAFETY: the caller's.
        unsafe {
            into.copy_from_nonoverlapping(text.as_ptr(), len);
            into.add(len).write(0);
        }
    }
}
