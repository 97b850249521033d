//! Settling, before anything starts, exactly what each rank will run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io, path};

use ringway_tuning::{PinningPolicy, placement};
use rustix::fs::{Access, access};
use rustix::process::{Resource, getrlimit};

use super::{Launch, LaunchError, Program, library, output};

/// Two pipes, the PMI socket, and a handle on an MPI program behind a wrapper.
const FILES_PER_RANK: u64 = 4;
const SPARE_FILES: u64 = 32;
/// Far above any host's CPUs, so a larger number is a slip that would exhaust the host.
const MOST_RANKS: usize = 16384;

/// An outer launcher's variables, which would send an MPI library to it instead of to us.
const OUTER_VARIABLES: [&str; 6] = [
    "PMI_PORT",
    "PMI_ID",
    "PMI_SPAWNED",
    "PMIX_NAMESPACE",
    "PMIX_RANK",
    "I_MPI_PMI_LIBRARY",
];

pub(super) type Environment = BTreeMap<OsString, OsString>;

/// A program that has been found.
pub(super) struct Executable {
    pub path: PathBuf,
    /// What the program sees as its own name.
    pub name: OsString,
    pub args: Vec<OsString>,
    pub environment: Environment,
    pub folder: Option<PathBuf>,
}

pub(super) struct Plan {
    pub executables: Vec<Executable>,
    /// For each rank, its index in `executables`.
    pub appnums: Vec<usize>,
    /// For each rank, its CPUs. Empty if ranks are not pinned.
    pub cpus: Vec<Vec<usize>>,
    /// Whether standard output and error are one destination.
    pub merged: bool,
    pub label: bool,
    /// How many descriptors the launcher may need.
    pub files: u64,
}

impl Plan {
    pub(super) fn new(launch: &Launch) -> Result<Plan, LaunchError> {
        let counts = launch.programs.iter().map(|program| program.ranks);
        let size = counts.clone().fold(0, usize::saturating_add);
        let files = files_for(size)?;
        let appnums = counts.enumerate();
        let appnums = appnums.flat_map(|(appnum, ranks)| std::iter::repeat_n(appnum, ranks));

        let mut warnings = Vec::new();
        let mut executables = Vec::new();
        for program in &launch.programs {
            let mut executable = Executable::find(program)?;
            if !launch.keep_mpi {
                warnings.extend(library::substitute(&mut executable));
            }
            executables.push(executable);
        }
        let cpus = match launch.pinning {
            PinningPolicy::None => Vec::new(),
            PinningPolicy::Auto => placement::share(size).unwrap_or_else(|error| {
                warnings.push(format!("ranks are not pinned to CPUs: {error}"));
                Vec::new()
            }),
        };
        warnings.sort();
        warnings.dedup();
        for warning in warnings {
            output::say(&format!("warning: {warning}"));
        }
        Ok(Plan {
            executables,
            appnums: appnums.collect(),
            cpus,
            merged: output::is_merged(),
            label: launch.label,
            files,
        })
    }

    pub(super) fn size(&self) -> usize {
        self.appnums.len()
    }

    pub(super) fn executable(&self, rank: usize) -> &Executable {
        &self.executables[self.appnums[rank]]
    }
}

fn files_for(size: usize) -> Result<u64, LaunchError> {
    if !(1..=MOST_RANKS).contains(&size) {
        let message = format!("a job has 1 to {MOST_RANKS} ranks on a host, not {size}");
        return Err(LaunchError::new(1, message));
    }
    let files = size as u64 * FILES_PER_RANK + SPARE_FILES;
    match getrlimit(Resource::Nofile).maximum {
        Some(limit) if limit < files => Err(LaunchError::new(
            1,
            format!(
                "{size} ranks need {files} open files, and the hard limit is {limit}; raise it \
                 (`ulimit -Hn`), or start fewer ranks"
            ),
        )),
        _ => Ok(files),
    }
}

impl Executable {
    fn find(program: &Program) -> Result<Executable, LaunchError> {
        let mut environment: Environment = env::vars_os().collect();
        for name in OUTER_VARIABLES {
            environment.remove(OsStr::new(name));
        }
        environment.extend(program.variables.iter().cloned());
        let folder = program.folder.as_deref().map(enterable).transpose()?;
        if let Some(folder) = &folder {
            environment.insert("PWD".into(), folder.into());
        }

        let name = Path::new(&program.name);
        let bare = !program.name.as_bytes().contains(&b'/');
        let search = environment.get(OsStr::new("PATH"));
        let search = search.map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str);
        let base = folder.as_deref().unwrap_or(Path::new("."));
        let on_path = env::split_paths(search).filter(|_| bare);
        let mut places: Vec<PathBuf> = on_path.map(|it| base.join(it).join(name)).collect();
        places.push(base.join(name));
        let as_typed = places.len();
        if folder.is_some() {
            // `-wdir data ./solver` often means the solver beside the user.
            places.extend(path::absolute(name));
        }
        let runnable = |place: &PathBuf| place.is_file() && access(place, Access::EXEC_OK).is_ok();
        let Some(found) = places.iter().position(runnable) else {
            return Err(not_runnable(name, bare, &places));
        };
        let path = places.swap_remove(found);
        Ok(Executable {
            name: match found < as_typed {
                true => program.name.clone(),
                false => path.clone().into(),
            },
            path,
            args: program.args.clone(),
            environment,
            folder,
        })
    }

    /// Explains the system's refusal to start a rank.
    pub(super) fn refused(&self, rank: usize, error: io::Error) -> LaunchError {
        let name = &self.name;
        let (status, message) = match error.raw_os_error() {
            Some(libc::ENOENT) => (
                127,
                format!(
                    "cannot run {name:?}: its interpreter is missing; if it is a script, check \
                     its `#!` line, and that its lines do not end in CR LF"
                ),
            ),
            Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE) => (
                1,
                format!("cannot start rank {rank}: {error}; check `ulimit -a`, or start fewer"),
            ),
            _ => (126, format!("cannot run {name:?}: {error}")),
        };
        LaunchError::new(status, message)
    }
}

fn enterable(folder: &Path) -> Result<PathBuf, LaunchError> {
    let check = || -> io::Result<PathBuf> {
        let real = fs::canonicalize(folder)?;
        // The trailing dot asks for a folder, and for the right to enter it.
        fs::metadata(real.join("."))?;
        Ok(real)
    };
    check().map_err(|error| {
        let message = format!("cannot use {folder:?} as the working folder: {error}");
        LaunchError::new(1, message)
    })
}

fn not_runnable(name: &Path, bare: bool, places: &[PathBuf]) -> LaunchError {
    let (status, why) = if places.iter().any(|place| place.is_file()) {
        (126, "it is not executable; try `chmod +x`")
    } else if bare {
        (127, "no such program on PATH or in the working folder")
    } else if places.iter().any(|place| place.is_dir()) {
        (126, "it is a folder")
    } else {
        (127, "no such file")
    };
    LaunchError::new(status, format!("cannot run {name:?}: {why}"))
}
