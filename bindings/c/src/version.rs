//! The library's version.

use std::ffi::{c_char, c_int};

/// The version of this header. `ringway_version` gives that of the library.
pub const RINGWAY_VERSION_MAJOR: c_int = 0;
/// See `RINGWAY_VERSION_MAJOR`.
pub const RINGWAY_VERSION_MINOR: c_int = 1;
/// See `RINGWAY_VERSION_MAJOR`.
pub const RINGWAY_VERSION_PATCH: c_int = 0;

const NUMBERS: [c_int; 3] = [
    RINGWAY_VERSION_MAJOR,
    RINGWAY_VERSION_MINOR,
    RINGWAY_VERSION_PATCH,
];

/// Returns the version of the library that is loaded, as a static string such as "1.2.3", and gives
/// its three numbers. Each pointer may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_version(
    major: *mut c_int,
    minor: *mut c_int,
    patch: *mut c_int,
) -> *const c_char {
    for (into, number) in [major, minor, patch].into_iter().zip(NUMBERS) {
        if !into.is_null() {
            // SAFETY: the program guarantees that the pointer is writable, since it is not null.
            unsafe { into.write(number) };
        }
    }
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[test]
fn the_macros_have_the_crates_version() {
    let numbers = ringway::VERSION.split(['.', '-', '+']).take(3);
    assert_eq!(Vec::from_iter(numbers), NUMBERS.map(|it| it.to_string()));
}
