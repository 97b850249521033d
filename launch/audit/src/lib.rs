//! An `LD_AUDIT` library that answers every search for MPICH's library with Ringway's.
//!
//! It is installed as `lib/ringway/libringway_audit.so`, and finds `lib/libmpi.so.12` from there.
//! It has no hook for symbol binding or for calls, so the loader binds and calls as it always does.

use std::ffi::{CStr, CString, c_char, c_uint};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// The flag of a search's first step, which has the name as the program gave it.
const LA_SER_ORIG: c_uint = 1;

/// Agrees on the first version of the audit interface, which has all that is needed.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// Returns the name that the loader is to seek in place of `name`.
///
/// # Safety
///
/// `name` must be a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _cookie: *mut usize,
    flag: c_uint,
) -> *const c_char {
    static OURS: OnceLock<Option<CString>> = OnceLock::new();
    // SAFETY: the caller's promise.
    if flag != LA_SER_ORIG || !is_mpich(unsafe { CStr::from_ptr(name) }.to_bytes()) {
        return name;
    }
    OURS.get_or_init(ours).as_deref().map_or(name, CStr::as_ptr)
}

/// Also with a folder before it, or a minor version after it, as `dlopen` may be given.
fn is_mpich(path: &[u8]) -> bool {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    [&b"libmpi.so.12"[..], b"libmpich.so.12"]
        .iter()
        .any(|known| matches!(name.strip_prefix(*known), Some([] | [b'.', ..])))
}

fn ours() -> Option<CString> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills `info`, and the name lives as long as this library.
    let own_path = unsafe {
        if libc::dladdr(la_version as *const _, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname).to_bytes()
    };
    let lib = own_path.rsplitn(3, |&byte| byte == b'/').nth(2)?;
    CString::new([lib, b"/libmpi.so.12"].concat()).ok()
}
