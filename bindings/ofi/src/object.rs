//! What all of libfabric's objects share: handles, closing, and the way that a call returns.
//!
//! A handle is an `Arc`, and an object holds those that it uses. So an object in use cannot close.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use crate::sys::*;

/// The error is one of libfabric's numbers, without its minus sign.
pub type Outcome<T = ()> = Result<T, c_int>;

#[inline(always)]
pub fn require(condition: bool, error: c_int) -> Outcome {
    if condition { Ok(()) } else { Err(error) }
}

/// Runs the body of a call that returns a count, and keeps a panic from reaching C.
#[inline(always)]
pub fn return_count(work: impl FnOnce() -> Outcome<usize>) -> isize {
    match catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(FI_EOTHER)) {
        Ok(count) => count as isize,
        Err(error) => -(error as isize),
    }
}

/// Like [`return_count`], for a call that returns 0 on success.
#[inline(always)]
pub fn return_status(work: impl FnOnce() -> Outcome) -> c_int {
    return_count(
        #[inline(always)]
        || work().map(|()| 0),
    ) as c_int
}

/// A negative timeout means no limit.
pub fn timeout(ms: c_int) -> Duration {
    ms.try_into().map_or(Duration::MAX, Duration::from_millis)
}

/// # Safety
/// The type is `repr(C)`, starts with the [`fid`] that [`Object::fid`] made, and is the only type
/// with its class.
pub unsafe trait Object: Sized {
    const CLASS: usize;

    const OPS: &fi_ops = &fi_ops::new(close::<Self>, bind::<Self>, control::<Self>, None);

    fn bind(&self, _other: Handle, _flags: u64) -> Outcome {
        Err(FI_ENOSYS)
    }

    /// # Safety
    /// `argument` is null, or what libfabric's manual gives for the command.
    unsafe fn control(&self, _command: c_int, _argument: *mut c_void) -> Outcome {
        Err(FI_ENOSYS)
    }

    /// Precedes closing. After a failure, the object stays open.
    fn release(&self) -> Outcome {
        Ok(())
    }

    /// Runs before the object is dropped, while it is still at its address.
    fn closing(&self) {}

    fn fid(context: Context) -> fid {
        fid {
            fclass: Self::CLASS,
            context,
            ops: Self::OPS,
        }
    }

    /// Hands the object to the program.
    fn open(self, into: Out) -> Outcome {
        let into = into.ok_or(FI_EINVAL)?;
        into.write(Arc::into_raw(Arc::new(self)).cast_mut().cast());
        Ok(())
    }
}

impl<'call> Handle<'call> {
    pub fn class(self) -> Outcome<usize> {
        require(!self.as_ptr().is_null(), FI_EINVAL)?;
        // SAFETY: a handle that is not null is an open object, and each starts with a `fid`.
        Ok(unsafe { (*self.as_ptr()).fclass })
    }

    pub fn get<T: Object>(self) -> Outcome<&'call T> {
        require(self.class()? == T::CLASS, FI_EINVAL)?;
        // SAFETY: `T` is the only type with this class.
        Ok(unsafe { self.get_unchecked() })
    }

    /// For the data path.
    ///
    /// # Safety
    /// The object is a `T`.
    #[inline(always)]
    pub unsafe fn get_unchecked<T: Object>(self) -> &'call T {
        // SAFETY: the caller guarantees the type, and a handle's object stays open during the call.
        unsafe { &*self.as_ptr().cast() }
    }

    /// Keeps the object from closing.
    pub fn hold<T: Object>(self) -> Outcome<Arc<T>> {
        self.get::<T>()?;
        // SAFETY: `Object::open` made the pointer from an `Arc<T>`, whose count the program holds.
        unsafe {
            Arc::increment_strong_count(self.as_ptr().cast::<T>());
            Ok(Arc::from_raw(self.as_ptr().cast()))
        }
    }
}

unsafe extern "C" fn close<T: Object>(handle: Handle) -> c_int {
    return_status(|| {
        let object = handle.hold::<T>()?;
        require(Arc::strong_count(&object) == 2, FI_EBUSY)?;
        object.release()?;
        object.closing();
        // SAFETY: this is the program's count, which the program gives up by this call.
        unsafe { Arc::decrement_strong_count(handle.as_ptr().cast::<T>()) };
        Ok(())
    })
}

extern "C" fn bind<T: Object>(handle: Handle, other: Handle, flags: u64) -> c_int {
    return_status(|| other.class().and(handle.get::<T>())?.bind(other, flags))
}

unsafe extern "C" fn control<T: Object>(
    handle: Handle,
    command: c_int,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the program guarantees that `argument` suits the command.
    return_status(|| unsafe { handle.get::<T>()?.control(command, argument) })
}

/// Copies as much of `bytes` as fits, and replaces the capacity with their whole length. Fails if
/// they did not all fit.
///
/// # Safety
/// `capacity` is readable and writable, and `into` is writable for that many bytes.
pub unsafe fn copy_out(bytes: &[u8], into: *mut u8, capacity: *mut usize) -> Outcome {
    // SAFETY: the caller guarantees both pointers, and `len` is within the capacity.
    unsafe {
        let len = capacity.replace(bytes.len()).min(bytes.len());
        into.copy_from_nonoverlapping(bytes.as_ptr(), len);
        require(len == bytes.len(), FI_ETOOSMALL)
    }
}

/// Copies as much of a text as fits, with a NUL after it.
///
/// # Safety
/// `into` is writable for `capacity` bytes.
pub unsafe fn copy_text(text: &[u8], into: *mut u8, capacity: usize) {
    if let Some(most) = capacity.checked_sub(1) {
        let len = text.len().min(most);
        // SAFETY: the caller guarantees `capacity` bytes, and `len + 1` is no more.
        unsafe {
            into.copy_from_nonoverlapping(text.as_ptr(), len);
            into.add(len).write(0);
        }
    }
}
