//! Start-up, in two steps, so that no part of a device sees a thread level that later changes.

use ringway_fabrics::Router;
use ringway_fabrics::memory::trust_launcher;
use ringway_live::Page;
use ringway_tuning::placement::{self, Shortage};

use crate::protocol::Core;
use crate::{Device, Error, Settings, Shared};

/// How threads may use a device. The levels are MPI's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    /// The process has one thread.
    Single,
    /// One thread makes all the calls.
    Funneled,
    /// Any thread may call, one at a time.
    Serialized,
    /// Any thread may call at any time.
    Multiple,
}

/// The settings and the thread level of a device that is not yet open.
#[derive(Debug)]
pub struct Prepared {
    level: ThreadLevel,
    settings: Settings,
    is_oversubscribed: bool,
    launcher: Option<u32>,
    across_hosts: Option<bool>,
}

/// Reads the user's settings and settles the thread level. It touches no fabric.
pub fn pre_init(wanted: ThreadLevel) -> Result<Prepared, Error> {
    Ok(pre_init_with(wanted, Settings::load()?))
}

/// Like [`pre_init`], with the given settings in place of the user's.
pub fn pre_init_with(wanted: ThreadLevel, settings: Settings) -> Prepared {
    Prepared {
        level: match settings.progress_thread {
            true => ThreadLevel::Multiple,
            false => wanted,
        },
        settings,
        is_oversubscribed: false,
        launcher: None,
        across_hosts: None,
    }
}

impl Prepared {
    /// The level that is granted: the one wanted, or [`ThreadLevel::Multiple`] if the settings ask
    /// for a progress thread. That level is served by [`init_shared`], and the others by [`init`].
    pub fn thread_level(&self) -> ThreadLevel {
        self.level
    }

    /// The settings that the device will have.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Says that the CPUs are oversubscribed, so that a waiter yields its CPU at once.
    #[must_use]
    pub fn crowded(mut self, crowded: bool) -> Prepared {
        self.is_oversubscribed = crowded;
        self
    }

    /// Says whether some peers are on other hosts. A device opens a network port only if they are,
    /// or if the `fabrics` setting names a network fabric; after `false`, only on loopback.
    #[must_use]
    pub fn across_hosts(self, across: bool) -> Prepared {
        Prepared {
            across_hosts: Some(across),
            ..self
        }
    }

    /// Names the process that started the job. Where Yama restricts `ptrace`, its descendants are
    /// then allowed to make kernel copies to and from this process.
    #[must_use]
    pub fn launched_by(self, pid: u32) -> Prepared {
        Prepared {
            launcher: Some(pid),
            ..self
        }
    }
}

/// Opens a device for one thread at a time, with no lock and no progress thread. A process may
/// have several.
pub fn init(prepared: Prepared) -> Result<Device, Error> {
    let Prepared {
        settings,
        is_oversubscribed,
        launcher,
        across_hosts,
        ..
    } = prepared;
    if let Some(pid) = launcher {
        trust_launcher(pid);
    }
    crate::logging::start(&settings);
    let _reserved = ringway_fabrics::process::reserve_standard_descriptors();
    let mut fabric = Router::open(&settings, across_hosts).map_err(Error::of_fabric)?;
    let page = Page::shown();
    fabric.count_in(&page);
    let mut core = Core::new(fabric, &settings, page);
    core.share_cpus(Shortage {
        is_oversubscribed,
        is_rationed: is_oversubscribed && placement::is_rationed(launcher),
    });
    crate::logging::show_tables(&mut core);
    let device = Device::new(core);
    device.layer.settings.get_or_init(|| Box::new(settings));
    Ok(device)
}

/// Opens a device for any number of threads, and starts its progress thread if the settings ask
/// for one.
pub fn init_shared(prepared: Prepared) -> Result<Shared, Error> {
    let has_thread = prepared.settings.progress_thread;
    let device = init(prepared)?;
    let eager_limit = device.with(|core| core.tables.iter().map(|it| it.eager_limit).min());
    Shared::new(device, eager_limit.filter(|_| has_thread))
}
