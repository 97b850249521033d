//! libfabric's log, warnings to the user, and error numbers.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::mem::transmute;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use ringway::Error;

use crate::sys::*;

pub const NAME: &CStr = c"ringway";
/// The provider's `fi_provider`. Relaxed: `fi_prov_ini` stores it before libfabric makes any call.
pub static PROVIDER: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

type Enabled = unsafe extern "C" fn(*mut c_void, c_int, c_int) -> c_int;
type Log =
    unsafe extern "C" fn(*mut c_void, c_int, c_int, *const c_char, c_int, *const c_char, ...);

/// The log functions of whichever libfabric has loaded the provider. That libfabric may be private
/// to an MPI library, where the loader would not find it by itself.
static CORE: LazyLock<Option<(Enabled, Log)>> = LazyLock::new(|| {
    // SAFETY: libfabric's ABI gives the symbols these types, and their library outlasts its providers.
    unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let core = libc::dlopen(c"libfabric.so.1".as_ptr(), flags);
        if core.is_null() {
            return None;
        }
        let [enabled, log] =
            [c"fi_log_enabled", c"fi_log"].map(|it| libc::dlsym(core, it.as_ptr()));
        libc::dlclose(core);
        transmute::<*mut c_void, Option<Enabled>>(enabled)
            .zip(transmute::<*mut c_void, Option<Log>>(log))
    }
});

/// Writes a line to libfabric's log, at one of the levels that `FI_LOG_LEVEL` names.
pub fn write(level: c_int, text: impl Display) {
    let provider = PROVIDER.load(Ordering::Relaxed);
    // SAFETY: the provider is a static, and the format takes the one string that follows it.
    unsafe {
        if let Some((enabled, log)) = *CORE
            && enabled(provider, level, FI_LOG_CORE) != 0
            && let Ok(text) = CString::new(text.to_string())
        {
            let (place, format, text) = (NAME.as_ptr(), c"%s\n".as_ptr(), text.as_ptr());
            log(provider, level, FI_LOG_CORE, place, 0, format, text);
        }
    }
}

/// Tells the user of something that they have to put right. An error number could not name the
/// remedy, and libfabric's log is off unless asked for.
pub fn warn(text: impl Display) {
    // There is nowhere to report that standard error has failed.
    let _ = io::stderr().write_all(format!("ringway: {text}\n").as_bytes());
}

/// libfabric's number for an error.
pub fn number_of(error: &Error) -> c_int {
    match error {
        Error::Truncated { .. } => FI_ETRUNC,
        Error::Cancelled => FI_ECANCELED,
        Error::PeerLost { .. } => FI_ECONNRESET,
        Error::Unreachable(_) => FI_EHOSTUNREACH,
        Error::OutOfRange(_) | Error::Settings(_) => FI_EINVAL,
        _ => FI_EIO,
    }
}

/// Warns of an error, and returns its number.
#[cold]
pub fn failure(error: Error) -> c_int {
    warn(&error);
    number_of(&error)
}

/// Warns that the system has refused something, and returns a number for that.
#[cold]
pub fn refusal(what: impl Display, error: io::Error) -> c_int {
    warn(format_args!("cannot {what}: {error}"));
    error.raw_os_error().unwrap_or(match error.kind() {
        ErrorKind::TimedOut => FI_ETIMEDOUT,
        ErrorKind::PermissionDenied => FI_EACCES,
        _ => FI_EIO,
    })
}
