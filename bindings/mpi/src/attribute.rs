//! The attributes that every communicator has.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use crate::abi::{Abi, CommHandle, Out, name_of};
use crate::communicator;
use crate::error::{Result, error};
use crate::serial::Serial;

/// A predefined attribute key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// `MPI_TAG_UB`
    TagUb,
    /// `MPI_HOST`
    Host,
    /// `MPI_IO`
    Io,
    /// `MPI_WTIME_IS_GLOBAL`
    WtimeIsGlobal,
    /// `MPI_UNIVERSE_SIZE`
    UniverseSize,
    /// `MPI_LASTUSEDCODE`
    LastUsedCode,
    /// `MPI_APPNUM`
    Appnum,
}

const NAMES: [&str; 7] = [
    "MPI_TAG_UB",
    "MPI_HOST",
    "MPI_IO",
    "MPI_WTIME_IS_GLOBAL",
    "MPI_UNIVERSE_SIZE",
    "MPI_LASTUSEDCODE",
    "MPI_APPNUM",
];

impl Key {
    /// Its name in C.
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

/// Whether each key is set, and its value. The program is given the value's address.
static VALUES: Serial<[(Cell<bool>, Cell<c_int>); NAMES.len()]> =
    Serial::new([const { (Cell::new(false), Cell::new(0)) }; NAMES.len()]);

pub(crate) fn predefine<A: Abi>(appnum: Option<usize>) {
    let set = |key: Key, value| {
        VALUES[key as usize].0.set(true);
        VALUES[key as usize].1.set(value);
    };
    set(Key::TagUb, c_int::MAX);
    set(Key::Host, A::PROC_NULL);
    set(Key::Io, A::ANY_SOURCE);
    set(Key::WtimeIsGlobal, 0);
    set(Key::LastUsedCode, A::LAST_CODE);
    if let Some(appnum) = appnum {
        set(Key::Appnum, appnum as c_int);
    }
}

pub fn get<A: Abi>(
    comm: CommHandle<A>,
    keyval: c_int,
    value: Out<*mut c_void>,
    flag: Out<c_int>,
) -> Result {
    communicator::with(comm, |_| {
        let key = name_of(A::KEYS, keyval)
            .ok_or_else(|| error!(Keyval, "comm_keyval is {keyval:#x}, which is not a key"))?;
        let (is_set, stored) = &VALUES[key as usize];
        if is_set.get() {
            value.set("attribute_val", stored.as_ptr().cast())?;
        }
        flag.set("flag", is_set.get().into())
    })
}
