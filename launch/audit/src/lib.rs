//! An `LD_AUDIT` library that answers every search for an MPI library of MPICH's ABI, or of the
//! standard one, with Ringway's.
//!
//! It is installed as `lib/ringway/libringway_audit.so`, and finds them in `lib` from there.
//! It has no hook for symbol binding or for calls, so the loader binds and calls as it always does.

use std::ffi::{CStr, CString, c_char, c_uint};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// Each name that programs ask for, and that of Ringway's library for it.
const NAMES: [(&[u8], &[u8]); 3] = [
    (b"libmpi.so.12", b"libmpi.so.12"),
    (b"libmpich.so.12", b"libmpi.so.12"),
    (b"libmpi_abi.so.1", b"libmpi_abi.so.1"),
];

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
    static OURS: [OnceLock<Option<CString>>; NAMES.len()] = [const { OnceLock::new() }; _];
    // SAFETY: the caller's promise.
    let wanted = (flag == LA_SER_ORIG).then(|| unsafe { CStr::from_ptr(name) }.to_bytes());
    let Some(nth) = wanted.and_then(which) else {
        return name;
    };
    let path = OURS[nth].get_or_init(|| ours(NAMES[nth].1));
    path.as_deref().map_or(name, CStr::as_ptr)
}

/// Also with a folder before it, or a minor version after it, as `dlopen` may be given.
fn which(path: &[u8]) -> Option<usize> {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    (NAMES.iter()).position(|known| matches!(name.strip_prefix(known.0), Some([] | [b'.', ..])))
}

fn ours(name: &[u8]) -> Option<CString> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: on success `dladdr` fills `info`, and the name lives as long as this library.
    let own_path = unsafe {
        if libc::dladdr(la_version as *const _, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname).to_bytes()
    };
    let lib = own_path.rsplitn(3, |&byte| byte == b'/').nth(2)?;
    CString::new([lib, b"/", name].concat()).ok()
}
