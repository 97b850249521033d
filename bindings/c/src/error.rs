//! Codes and their text, and the checks of pointers.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use ringway::Error;

/// Success.
pub const RINGWAY_OK: c_int = 0;
/// Try again. Nothing has happened, and this is no error.
pub const RINGWAY_AGAIN: c_int = 1;
/// An argument is invalid.
pub const RINGWAY_ERR_ARGUMENT: c_int = -1;
/// A message was longer than its buffer, which now holds its start. The status has its length.
pub const RINGWAY_ERR_TRUNCATED: c_int = -2;
/// A request was cancelled before it matched.
pub const RINGWAY_ERR_CANCELLED: c_int = -3;
/// Nothing more can pass to or from a peer, which the status names. Other peers are not affected.
pub const RINGWAY_ERR_PEER_LOST: c_int = -4;
/// An offset or a length is beyond what a window or an active message has.
pub const RINGWAY_ERR_RANGE: c_int = -5;
/// A setting cannot be used.
pub const RINGWAY_ERR_SETTINGS: c_int = -6;
/// An address or a key is damaged, or its device cannot be reached from this one.
pub const RINGWAY_ERR_UNREACHABLE: c_int = -7;
/// The system refused memory, a descriptor or the like.
pub const RINGWAY_ERR_SYSTEM: c_int = -8;
/// A device cannot close while it is in use.
pub const RINGWAY_ERR_BUSY: c_int = -9;
/// Ringway has a bug. Use the device no further.
pub const RINGWAY_ERR_INTERNAL: c_int = -10;
/// The ranks of a team disagree on a collective, or one of them has left it unfinished.
pub const RINGWAY_ERR_MISMATCH: c_int = -11;

/// Any code but [`RINGWAY_OK`]. An error's text has been stored for `ringway_last_error`.
pub(crate) struct Code(c_int);
pub(crate) type Outcome<T = ()> = Result<T, Code>;

pub(crate) const AGAIN: Code = Code(RINGWAY_AGAIN);

thread_local! {
    static LAST: RefCell<CString> = RefCell::default();
}

#[cold]
#[inline(never)]
pub(crate) fn fail(code: c_int, text: impl Display) -> Code {
    let text = CString::new(text.to_string().replace('\0', " ")).unwrap_or_default();
    // A thread that is ending keeps no text.
    let _ = LAST.try_with(|last| last.replace(text));
    Code(code)
}

impl From<Error> for Code {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Code {
        let code = match error {
            Error::Truncated { .. } => RINGWAY_ERR_TRUNCATED,
            Error::Cancelled => RINGWAY_ERR_CANCELLED,
            Error::PeerLost { .. } => RINGWAY_ERR_PEER_LOST,
            Error::OutOfRange(_) => RINGWAY_ERR_RANGE,
            Error::Mismatch(_) => RINGWAY_ERR_MISMATCH,
            Error::Settings(_) => RINGWAY_ERR_SETTINGS,
            Error::Unreachable(_) => RINGWAY_ERR_UNREACHABLE,
            _ => RINGWAY_ERR_SYSTEM,
        };
        fail(code, error)
    }
}

/// Runs the body of a call, and keeps a panic from reaching C.
#[inline(always)]
pub(crate) fn return_code(work: impl FnOnce() -> Outcome) -> c_int {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => RINGWAY_OK,
        Ok(Err(Code(code))) => code,
        Err(panic) => panicked(panic).0,
    }
}

/// The outcome of a call that has returned `code`, and stored any error's text.
pub(crate) fn pass_on(code: c_int) -> Outcome {
    (code == RINGWAY_OK).then_some(()).ok_or(Code(code))
}

#[cold]
fn panicked(panic: Box<dyn Any + Send>) -> Code {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    let text = owned.or(panic.downcast_ref().copied()).unwrap_or("a panic");
    fail(
        RINGWAY_ERR_INTERNAL,
        format_args!("Ringway has a fault; please report it: {text}"),
    )
}

#[cold]
#[inline(never)]
fn null(name: &str) -> Code {
    fail(RINGWAY_ERR_ARGUMENT, format_args!("`{name}` is NULL"))
}

#[inline(always)]
pub(crate) fn non_null<T>(pointer: *const T, name: &str) -> Outcome<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| null(name))
}

/// Checks that a buffer's address and length can form a slice.
#[inline(always)]
pub(crate) fn bytes(buffer: *const c_void, len: usize) -> Outcome<NonNull<[u8]>> {
    match NonNull::new(buffer.cast_mut().cast()) {
        Some(start) if len <= isize::MAX as usize => Ok(NonNull::slice_from_raw_parts(start, len)),
        _ => invalid_bytes(buffer.is_null(), len),
    }
}

#[cold]
#[inline(never)]
fn invalid_bytes(is_null: bool, len: usize) -> Outcome<NonNull<[u8]>> {
    let text = match (is_null, len) {
        (_, 0) => return Ok(NonNull::slice_from_raw_parts(NonNull::dangling(), 0)),
        (true, _) => format!("a buffer of {len} bytes is NULL"),
        _ => format!("no buffer has {len} bytes; was the length negative?"),
    };
    Err(fail(RINGWAY_ERR_ARGUMENT, text))
}

/// The cause of this thread's last error, and its remedy. The text lasts until its next error.
#[unsafe(no_mangle)]
pub extern "C" fn ringway_last_error() -> *const c_char {
    (LAST.try_with(|last| last.borrow().as_ptr())).unwrap_or(c"".as_ptr())
}

/// A short description of a code, as a static string.
#[unsafe(no_mangle)]
pub extern "C" fn ringway_code_text(code: c_int) -> *const c_char {
    let text = match code {
        RINGWAY_OK => c"success",
        RINGWAY_AGAIN => c"not yet",
        RINGWAY_ERR_ARGUMENT => c"bad argument",
        RINGWAY_ERR_TRUNCATED => c"message truncated",
        RINGWAY_ERR_CANCELLED => c"request cancelled",
        RINGWAY_ERR_PEER_LOST => c"peer lost",
        RINGWAY_ERR_RANGE => c"out of range",
        RINGWAY_ERR_SETTINGS => c"bad setting",
        RINGWAY_ERR_UNREACHABLE => c"unreachable",
        RINGWAY_ERR_SYSTEM => c"refused by the system",
        RINGWAY_ERR_BUSY => c"still in use",
        RINGWAY_ERR_INTERNAL => c"internal fault",
        RINGWAY_ERR_MISMATCH => c"ranks disagree",
        _ => c"unknown code",
    };
    text.as_ptr()
}
