//! Getting the hosts ready: calling each, giving it its part, and passing on what it says of that.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use rustix::fs::Mode;
use rustix::process::{Resource, getrlimit, umask};

use super::flow::Spout;
use super::host::{Host, Stage};
use super::message::Assignment;
use super::shell::{Inheritance, Shell};
use crate::launcher::share::{Place, Share};
use crate::launcher::signals::Mask;
use crate::launcher::{Launch, LaunchError, output, plan};

const FILES_PER_HOST: u64 = 3;

/// Starts a shell for every host. Also returns each rank's pipes, which carry what it writes.
pub(super) fn call(
    launch: &Launch,
    common: &Share,
    places: Vec<Place>,
    mask: Mask,
) -> Result<(Vec<Host>, Vec<Vec<OwnedFd>>), LaunchError> {
    let files = getrlimit(Resource::Nofile);
    let needed = plan::files_for(common.job_size, places.len() as u64 * FILES_PER_HOST)?;
    plan::allow_files(needed).map_err(LaunchError::system)?;
    let Some(shell_name) = launch.shell.first() else {
        let message = "the remote shell, launch.shell, is empty";
        return Err(LaunchError::new(1, message.into()));
    };

    let mut pipes: Vec<_> = (0..common.job_size).map(|_| Vec::new()).collect();
    let mut hosts = Vec::new();
    for place in places {
        let mut spouts = Vec::new();
        for seat in &place.ranks {
            for _ in 0..if common.merged { 1 } else { 2 } {
                let (reader, writer) = io::pipe().map_err(LaunchError::system)?;
                pipes[seat.rank].push(reader.into());
                spouts.push(Spout::new(writer).map_err(LaunchError::system)?);
            }
        }
        let words = match place.is_here {
            true => Vec::new(),
            false => [&launch.shell[..], &[(&place.name).into()]].concat(),
        };
        let line = Shell::start(&words, Inheritance { mask, files }).map_err(|error| {
            let message = format!(
                "cannot start on host {}: cannot run {shell_name:?}: {error}; install it, or \
                     name another remote shell in the setting launch.shell",
                place.name
            );
            LaunchError::new(1, message)
        })?;
        hosts.push(Host {
            place,
            stage: Stage::Called,
            line: Some(line),
            spouts,
        });
    }
    Ok((hosts, pipes))
}

pub(super) struct Muster {
    common: Share,
    folder: Option<OsString>,
    umask: u32,
    /// Each warning, with the first host that gave it and how many did.
    warnings: BTreeMap<String, (usize, usize)>,
    /// Each host's report of its ranks' CPUs.
    bindings: BTreeMap<usize, Vec<String>>,
}

impl Muster {
    pub(super) fn new(common: Share) -> Muster {
        // It can be read only by setting it.
        let own_umask = umask(Mode::RWXG | Mode::RWXO);
        umask(own_umask);
        Muster {
            common,
            folder: working_folder().map(Into::into),
            umask: own_umask.bits(),
            warnings: BTreeMap::new(),
            bindings: BTreeMap::new(),
        }
    }

    pub(super) fn assignment(&self, place: &Place, timeout: Duration) -> Assignment {
        Assignment {
            share: Share {
                host: place.name.clone(),
                by_agent: true,
                ranks: place.ranks.clone(),
                ..self.common.clone()
            },
            folder: self.folder.clone(),
            umask: self.umask,
            timeout,
        }
    }

    /// Keeps what the host at `index` said when it was ready.
    pub(super) fn note(&mut self, index: usize, warnings: Vec<String>, bindings: Vec<String>) {
        self.bindings.insert(index, bindings);
        for warning in warnings {
            self.warnings.entry(warning).or_insert((index, 0)).1 += 1;
        }
    }

    /// Prints all that was noted, and each warning once.
    pub(super) fn report(&self, hosts: &[Host]) {
        for (warning, &(first, count)) in &self.warnings {
            let name = &hosts[first].place.name;
            output::say(&match count - 1 {
                _ if count == hosts.len() => format!("warning: {warning}"),
                0 => format!("warning: on host {name}: {warning}"),
                more => format!("warning: on host {name} and {more} more: {warning}"),
            });
        }
        let bindings = self.bindings.values().flatten();
        bindings.for_each(|line| output::say(line));
    }
}

/// As the user's shell spells it, since a link such as `/home` often leads elsewhere on each host.
fn working_folder() -> Option<PathBuf> {
    let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    let real = env::current_dir().ok()?;
    let spelled = env::var_os("PWD").map(PathBuf::from);
    let spelled = spelled.filter(|it| it.is_absolute() && identity(it) == identity(&real));
    Some(spelled.unwrap_or(real))
}
