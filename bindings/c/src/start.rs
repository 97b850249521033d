//! Start-up, in two steps.

use std::ffi::{CStr, c_char, c_int};
use std::{ptr, slice};

use ringway::{Error, Prepared, Settings, ThreadLevel};

use crate::device::ringway_device;
use crate::error::{Outcome, RINGWAY_ERR_ARGUMENT, fail, non_null, return_code};

/// The process has one thread.
pub const RINGWAY_THREAD_SINGLE: c_int = 0;
/// One thread makes all the calls on a device.
pub const RINGWAY_THREAD_FUNNELED: c_int = 1;
/// Any thread may call, one at a time.
pub const RINGWAY_THREAD_SERIALIZED: c_int = 2;
/// Any thread may call at any time.
pub const RINGWAY_THREAD_MULTIPLE: c_int = 3;

/// Unknown. Only the `fabrics` setting opens a network port.
pub const RINGWAY_HOSTS_UNSAID: c_int = 0;
/// All peers are on this host, so a port that the `fabrics` setting opens is on loopback.
pub const RINGWAY_HOSTS_ONE: c_int = 1;
/// Some peers are on other hosts, so the device opens a network port.
pub const RINGWAY_HOSTS_SEVERAL: c_int = 2;

const LEVELS: [ThreadLevel; 4] = [
    ThreadLevel::Single,
    ThreadLevel::Funneled,
    ThreadLevel::Serialized,
    ThreadLevel::Multiple,
];

/// The settings and the thread level of a device that is not yet open.
pub struct ringway_setup(pub(crate) Prepared);

/// What the embedder knows of the job. Zero it, and then set `size` and the fields that you know.
#[repr(C)]
pub struct ringway_job {
    /// `sizeof(ringway_job)`. Later releases add fields at the end, for which 0 is the default.
    pub size: usize,
    /// One of `RINGWAY_HOSTS_`.
    pub hosts: c_int,
    /// Not 0 if this host has more processes than CPUs, so that a waiter yields at once.
    pub is_crowded: c_int,
    /// An ancestor of all the job's processes here. Under Yama, they may then copy each other's
    /// memory.
    pub launcher_pid: i64,
}

/// # Safety
/// The list is null, or holds C strings and then a null pointer.
unsafe fn settings_with(mut list: *const *const c_char) -> Outcome<Settings> {
    let mut settings = Settings::load().map_err(Error::from)?;
    // SAFETY: the caller guarantees C strings up to a null pointer, where the loop stops.
    unsafe {
        while !list.is_null() && !(*list).is_null() {
            let text = CStr::from_ptr(*list);
            let Some((key, value)) = text.to_str().ok().and_then(|it| it.split_once('=')) else {
                let text = format!("the setting {text:?} is not KEY=VALUE in UTF-8");
                return Err(fail(RINGWAY_ERR_ARGUMENT, text));
            };
            (settings.set(key.trim(), value.trim())).map_err(Error::from)?;
            list = list.add(1);
        }
    }
    Ok(settings)
}

/// Reads the user's settings and settles the thread level. It touches no fabric.
///
/// `settings` is NULL, or strings such as "shm.eager_limit=8KiB" with NULL after the last. They
/// override the user's. `granted` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_pre_init(
    thread_level: c_int,
    settings: *const *const c_char,
    granted: *mut c_int,
    setup: *mut *mut ringway_setup,
) -> c_int {
    // SAFETY: the program guarantees that `settings` is null or a list as described, and that
    // `granted` and `setup` are null or writable.
    return_code(|| unsafe {
        let setup = non_null(setup, "setup")?;
        setup.write(ptr::null_mut());
        let Some(&wanted) = LEVELS.get(thread_level as usize) else {
            let text = format!("{thread_level} is not one of RINGWAY_THREAD_");
            return Err(fail(RINGWAY_ERR_ARGUMENT, text));
        };
        let prepared = ringway::pre_init_with(wanted, settings_with(settings)?);
        if let Some(granted) = granted.as_mut() {
            *granted = LEVELS.partition_point(|&it| it < prepared.thread_level()) as c_int;
        }
        setup.write(Box::into_raw(Box::new(ringway_setup(prepared))));
        Ok(())
    })
}

/// Frees a setup without opening a device. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_discard(setup: *mut ringway_setup) {
    if !setup.is_null() {
        // SAFETY: the program guarantees a setup from `ringway_pre_init`, which boxed it.
        drop(unsafe { Box::from_raw(setup) });
    }
}

/// # Safety
/// The job has as many bytes as its first field says.
unsafe fn describe(prepared: Prepared, job: *const ringway_job) -> Outcome<Prepared> {
    let refuse = |text| Err(fail(RINGWAY_ERR_ARGUMENT, text));
    // SAFETY: the caller guarantees `size` bytes, and each read is within the size that was checked.
    let job = unsafe {
        let (size, known) = (*job.cast::<usize>(), size_of::<ringway_job>());
        if !(known..4096).contains(&size) {
            return refuse("set the job's `size` to sizeof(ringway_job)");
        } else if (slice::from_raw_parts(job.cast::<u8>(), size)[known..].iter()).any(|&it| it != 0)
        {
            return refuse(
                "the job has a field that this release lacks; zero it, or upgrade Ringway",
            );
        }
        &*job
    };
    let prepared = match job.hosts {
        RINGWAY_HOSTS_UNSAID => prepared,
        RINGWAY_HOSTS_ONE => prepared.across_hosts(false),
        RINGWAY_HOSTS_SEVERAL => prepared.across_hosts(true),
        _ => return refuse("the job's `hosts` is not one of RINGWAY_HOSTS_"),
    };
    let prepared = prepared.crowded(job.is_crowded != 0);
    match i32::try_from(job.launcher_pid) {
        Ok(0) => Ok(prepared),
        Ok(pid @ 1..) => Ok(prepared.launched_by(pid as u32)),
        _ => refuse("the job's `launcher_pid` is neither 0 nor a process's id"),
    }
}

/// Opens a device, and frees the setup even if it fails. `job` may be NULL. A process may have
/// several devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ringway_init(
    setup: *mut ringway_setup,
    job: *const ringway_job,
    device: *mut *mut ringway_device,
) -> c_int {
    // SAFETY: the program guarantees a setup that `ringway_pre_init` boxed, a job that is null or
    // as long as its `size`, and that `device` is null or writable.
    return_code(|| unsafe {
        let mut prepared = Box::from_raw(non_null(setup, "setup")?.as_ptr()).0;
        let device = non_null(device, "device")?;
        device.write(ptr::null_mut());
        if !job.is_null() {
            prepared = describe(prepared, job)?;
        }
        device.write(Box::into_raw(Box::new(ringway_device::open(prepared)?)));
        Ok(())
    })
}
