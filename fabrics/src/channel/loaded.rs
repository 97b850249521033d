//! A channel in a shared library. `ringway_channel.h` declares the same in C.
//!
//! The entry point's name carries the version, and a table with that name never changes.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{io, ptr, slice};

use libloading::os::unix::{Library, RTLD_NOW};

use super::{Channel, Endpoint};

const ENTRY: &str = "ringway_channel_open_v1";

type Open = unsafe extern "C" fn(*mut Table, *mut Endpoint, *const c_char) -> c_int;
type Transfer = unsafe extern "C" fn(*mut c_void, *const Endpoint, *mut u8, usize) -> isize;

/// `struct ringway_channel`. A negative result is an error number.
#[repr(C)]
pub struct Table {
    state: *mut c_void,
    control_waiting: Option<unsafe extern "C" fn(*mut c_void, *mut Endpoint) -> c_int>,
    receive_control: Option<Transfer>,
    send_control: Option<Transfer>,
    send_bulk: Option<Transfer>,
    receive_bulk: Option<Transfer>,
    is_alive: Option<unsafe extern "C" fn(*mut c_void, *const Endpoint) -> c_int>,
    close: Option<unsafe extern "C" fn(*mut c_void)>,
    problem: [u8; 256],
}

/// The table stays at one address, since the library may keep that to write a problem later.
pub(crate) struct Loaded(*mut Table);

// SAFETY: the header says that calls may come from any thread, one at a time.
unsafe impl Send for Loaded {}

impl Loaded {
    pub fn open(own: &mut Endpoint, library: &Path, options: &str) -> io::Result<Loaded> {
        let explain = |error: libloading::Error| match std::error::Error::source(&error) {
            Some(cause) => io::Error::other(cause.to_string()),
            None => io::Error::other(error.to_string()),
        };
        let (path, options) = (std::path::absolute(library)?, CString::new(options)?);
        // SAFETY: the user has named the library as a channel. It is never unloaded, so its
        // functions stay. Zeros are an empty table.
        let (open, table) = unsafe {
            let flags = RTLD_NOW | libc::RTLD_NODELETE;
            let library = Library::open(Some(&path), flags).map_err(explain)?;
            let open = *library.get::<Open>(ENTRY).map_err(explain)?;
            (open, Box::into_raw(Box::new(std::mem::zeroed())))
        };
        let mut loaded = Loaded(table);
        // SAFETY: the arguments are as the header says.
        let opened = unsafe { open(table, own, options.as_ptr()) };
        loaded
            .result(opened as isize)
            .inspect_err(|_| loaded.table().close = None)?;
        let table = loaded.table();
        let required = [
            ("control_waiting", table.control_waiting.is_some()),
            ("receive_control", table.receive_control.is_some()),
            ("send_control", table.send_control.is_some()),
            ("send_bulk", table.send_bulk.is_some()),
            ("receive_bulk", table.receive_bulk.is_some()),
        ];
        match required.iter().find(|(_, present)| !present) {
            Some((name, _)) => Err(io::Error::other(format!("{ENTRY} did not set {name}"))),
            None => Ok(loaded),
        }
    }

    fn table(&mut self) -> &mut Table {
        // SAFETY: it is this value's own, and the library writes it only during a call.
        unsafe { &mut *self.0 }
    }

    fn result(&mut self, code: isize) -> io::Result<usize> {
        usize::try_from(code).map_err(|_| {
            let problem = std::mem::replace(&mut self.table().problem, [0; _]);
            match CStr::from_bytes_until_nul(&problem) {
                Ok(text) if !text.is_empty() => io::Error::other(text.to_string_lossy()),
                _ => io::Error::from_raw_os_error(code.wrapping_neg() as i32),
            }
        })
    }

    fn transfer(
        &mut self,
        pick: fn(&Table) -> Option<Transfer>,
        peer: Endpoint,
        bytes: *const u8,
        len: usize,
    ) -> io::Result<usize> {
        let (function, state) = (pick(self.table()), self.table().state);
        // SAFETY: the bytes are a slice, which is mutable for the functions that write.
        let code = function.map_or(0, |it| unsafe { it(state, &peer, bytes.cast_mut(), len) });
        self.result(code)
    }
}

impl Channel for Loaded {
    fn control_waiting(&mut self) -> io::Result<Option<Endpoint>> {
        let (function, state) = (self.table().control_waiting, self.table().state);
        let mut from = Endpoint([0; _]);
        // SAFETY: the arguments are as the header says.
        let code = function.map_or(0, |it| unsafe { it(state, &mut from) });
        Ok((self.result(code as isize)? != 0).then_some(from))
    }

    fn receive_control(&mut self, from: Endpoint, packet: &mut [u8]) -> io::Result<usize> {
        self.transfer(
            |it| it.receive_control,
            from,
            packet.as_mut_ptr(),
            packet.len(),
        )
    }

    fn send_control(&mut self, to: Endpoint, packet: &[u8]) -> io::Result<bool> {
        Ok(self.transfer(|it| it.send_control, to, packet.as_ptr(), packet.len())? != 0)
    }

    fn send_bulk(&mut self, to: Endpoint, bytes: &[u8]) -> io::Result<usize> {
        self.transfer(|it| it.send_bulk, to, bytes.as_ptr(), bytes.len())
    }

    fn receive_bulk(&mut self, from: Endpoint, bytes: &mut [u8]) -> io::Result<usize> {
        self.transfer(|it| it.receive_bulk, from, bytes.as_mut_ptr(), bytes.len())
    }

    fn is_alive(&mut self, peer: Endpoint) -> bool {
        let (function, state) = (self.table().is_alive, self.table().state);
        // SAFETY: the arguments are as the header says.
        function.is_none_or(|it| unsafe { it(state, &peer) } != 0)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let (close, state) = (self.table().close, self.table().state);
        // SAFETY: nothing uses the state or the table after this.
        unsafe {
            close.inspect(|close| close(state));
            drop(Box::from_raw(self.0));
        }
    }
}

/// The state behind a table that [`export`] has filled.
struct Exported {
    channel: Box<dyn Channel>,
    table: *mut Table,
}

/// Turns an error or a panic into the table's problem, and a negative number.
unsafe fn guard(table: *mut Table, work: impl FnOnce() -> io::Result<usize>) -> isize {
    let text = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(count)) => return count.min(isize::MAX as usize) as isize,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the channel panicked".into(),
    };
    // SAFETY: the caller's: the table is alive, and nothing else uses it during a call.
    let problem = unsafe { &mut (*table).problem };
    let len = text.len().min(problem.len() - 1);
    problem[..len].copy_from_slice(&text.as_bytes()[..len]);
    problem[len] = 0;
    -libc::EIO as isize
}

unsafe fn call(
    state: *mut c_void,
    work: impl FnOnce(&mut dyn Channel) -> io::Result<usize>,
) -> isize {
    // SAFETY: the caller's: it is the state that `export` made.
    unsafe {
        let exported = &mut *state.cast::<Exported>();
        guard(exported.table, || work(&mut *exported.channel))
    }
}

macro_rules! transfer {
    ($method:ident, $slice:path) => {{
        unsafe extern "C" fn function(
            state: *mut c_void,
            peer: *const Endpoint,
            bytes: *mut u8,
            len: usize,
        ) -> isize {
            // SAFETY: `Loaded` passes a slice.
            unsafe {
                call(state, |it| {
                    it.$method(*peer, $slice(bytes, len)).map(usize::from)
                })
            }
        }
        Some(function)
    }};
}

unsafe extern "C" fn control_waiting(state: *mut c_void, from: *mut Endpoint) -> c_int {
    // SAFETY: `Loaded` passes its state, and a place for an endpoint.
    unsafe {
        call(state, |channel| {
            let waiting = channel.control_waiting()?;
            Ok(waiting.map(|it| from.write(it)).is_some().into())
        }) as c_int
    }
}

unsafe extern "C" fn is_alive(state: *mut c_void, peer: *const Endpoint) -> c_int {
    // SAFETY: `Loaded` passes its state, and an endpoint.
    unsafe { call(state, |channel| Ok(channel.is_alive(*peer).into())) as c_int }
}

unsafe extern "C" fn close(state: *mut c_void) {
    // SAFETY: it is the box that `export` made, and this is the last call.
    unsafe {
        let exported = Box::from_raw(state.cast::<Exported>());
        guard(exported.table, || {
            drop(exported);
            Ok(0)
        });
    }
}

/// The body of the entry point that `export_channel!` defines.
///
/// # Safety
/// The arguments are those of the entry point.
pub unsafe fn export<C: Channel + 'static>(
    table: *mut Table,
    own: *mut Endpoint,
    options: *const c_char,
    open: impl FnOnce(&mut Endpoint, &str) -> io::Result<C>,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        guard(table, || {
            let channel = Box::new(open(&mut *own, &CStr::from_ptr(options).to_string_lossy())?);
            ptr::write(
                table,
                Table {
                    state: Box::into_raw(Box::new(Exported { channel, table })).cast(),
                    control_waiting: Some(control_waiting),
                    receive_control: transfer!(receive_control, slice::from_raw_parts_mut),
                    send_control: transfer!(send_control, slice::from_raw_parts),
                    send_bulk: transfer!(send_bulk, slice::from_raw_parts),
                    receive_bulk: transfer!(receive_bulk, slice::from_raw_parts_mut),
                    is_alive: Some(is_alive),
                    close: Some(close),
                    problem: [0; _],
                },
            );
            Ok(0)
        }) as c_int
    }
}
