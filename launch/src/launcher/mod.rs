//! Running a job. This is its shape on one host; [`remote`] has that on several.
//!
//! ```text
//! launcher   serves PMI, judges failures; a thread for each output destination
//!  `- keeper   parent of the ranks; ends all that they started when the launcher goes
//!      `- ranks   in the launcher's process group, so a terminal treats the job as one program
//! ```

mod binding;
mod channel;
mod connection;
mod crew;
mod failure;
mod family;
mod keeper;
mod library;
mod local;
mod mpir;
mod output;
mod overtime;
mod plan;
mod ranks;
mod remote;
mod server;
mod share;
mod signals;
mod supervisor;

use std::ffi::OsString;
use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use ringway_tuning::Settings;
use ringway_tuning::placement::Request;

pub(crate) use keeper::NAME as KEEPER;
pub use remote::agent;
#[cfg(fuzzing)]
pub use remote::fuzz;
pub use share::MOST_RANKS;
use share::Recipe;

const TIMEOUTS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(86_400);

/// Why a job could not start. No process of it is left.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct LaunchError {
    message: String,
    status: u8,
}

impl LaunchError {
    /// The status to exit with: as in a shell, 127 for a missing program and 126 for one that
    /// cannot be run; 2 for a list of CPUs that does not fit the host; otherwise 1.
    pub fn status(&self) -> u8 {
        self.status
    }

    fn new(status: u8, message: String) -> LaunchError {
        LaunchError { message, status }
    }

    fn system(error: impl Into<io::Error>) -> LaunchError {
        LaunchError::new(1, format!("cannot run the job: {}", error.into()))
    }
}

/// One program of a job, and how many ranks run it.
#[derive(Clone, Debug)]
pub struct Program {
    recipe: Recipe,
    ranks: usize,
}

impl Program {
    /// One rank of `name`. A name with no slash is sought on `PATH`, then in the working folder.
    pub fn new(name: impl Into<OsString>) -> Program {
        let recipe = Recipe {
            name: name.into(),
            args: Vec::new(),
            variables: Vec::new(),
            folder: None,
        };
        Program { recipe, ranks: 1 }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Program {
        self.recipe.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the number of ranks.
    pub fn ranks(mut self, ranks: usize) -> Program {
        self.ranks = ranks;
        self
    }

    /// Sets a variable on top of this process's environment. The last value of a name wins.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Program {
        self.recipe.variables.push((name.into(), value.into()));
        self
    }

    /// Sets the ranks' working folder.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Program {
        self.recipe.folder = Some(folder.into().into());
        self
    }
}

/// A job to run. Ranks are numbered through its programs in order.
///
/// ```
/// use ringway_launch::{Launch, Program};
///
/// let program = Program::new("sh").args(["-c", "exit $((PMI_RANK * 7))"]);
/// let status = Launch::new([program.ranks(2)]).run()?;
/// assert_eq!(status.code(), Some(7));
/// # Ok::<(), ringway_launch::LaunchError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Launch {
    programs: Vec<Program>,
    pinning: Request,
    report_bindings: bool,
    report_fabrics: bool,
    label: bool,
    keep_mpi: bool,
    hosts: Vec<String>,
    shell: Vec<OsString>,
    timeout: Duration,
    time_limit: Option<Duration>,
}

impl Launch {
    /// A job of these programs.
    pub fn new(programs: impl IntoIterator<Item = Program>) -> Launch {
        let usual = Settings::default();
        Launch {
            programs: programs.into_iter().collect(),
            pinning: Request::new(&usual, None),
            report_bindings: false,
            report_fabrics: false,
            label: false,
            keep_mpi: false,
            hosts: Vec::new(),
            shell: usual.launch_shell.into_iter().map(Into::into).collect(),
            timeout: usual.launch_timeout,
            time_limit: None,
        }
    }

    /// Names each rank's host, in rank order. If there are more ranks, the names start again.
    /// With none, as by default, every rank runs on this host.
    ///
    /// The hosts must have the running executable at the same path, and it must call [`agent`]
    /// when its one argument is `agent`. A host without it uses the `ringway` on its `PATH`.
    pub fn hosts(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Launch {
        self.hosts = names.into_iter().take(MOST_RANKS).map(Into::into).collect();
        self
    }

    /// Sets the command that reaches another host, as the setting `launch.shell` does.
    pub fn remote_shell(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Launch {
        self.shell = words.into_iter().map(Into::into).collect();
        self
    }

    /// Sets how long a host may be silent, from a second to a day, as `launch.timeout` does.
    pub fn timeout(mut self, timeout: Duration) -> Launch {
        self.timeout = timeout.clamp(*TIMEOUTS.start(), *TIMEOUTS.end());
        self
    }

    /// Sets how long the job may run. It is then ended, with status 124, and what each rank was
    /// doing is written on standard error.
    pub fn time_limit(mut self, limit: Option<Duration>) -> Launch {
        self.time_limit = limit;
        self
    }

    /// Sets how ranks are bound to each host's CPUs, which here are the calling thread's. By default
    /// they are shared out evenly.
    pub fn pinning(mut self, request: Request) -> Launch {
        self.pinning = request;
        self
    }

    /// Sets whether each rank's CPUs are named on standard error, before it starts.
    pub fn report_bindings(mut self, report: bool) -> Launch {
        self.report_bindings = report;
        self
    }

    /// Sets whether ranks are asked to name the fabrics between their hosts. See
    /// [`Job::hosts_to_report`](crate::Job::hosts_to_report).
    pub fn report_fabrics(mut self, report: bool) -> Launch {
        self.report_fabrics = report;
        self
    }

    /// Sets whether each line of output starts with its rank, as in `[3] `.
    pub fn label(mut self, label: bool) -> Launch {
        self.label = label;
        self
    }

    /// Sets whether programs keep the MPI library that they would load by themselves. By default
    /// they get the one installed with the running executable, in `../lib`.
    pub fn keep_mpi(mut self, keep: bool) -> Launch {
        self.keep_mpi = keep;
        self
    }

    /// Runs the job to its end, on this process's standard streams.
    ///
    /// The first failure ends the job, is named on standard error, and gives the status its code.
    /// While the job runs, the calling thread takes the signals that would end this process. One
    /// of those, or a closed pipe on the output, ends the job and is the status's signal.
    ///
    /// It raises this process's limit on open files if the job needs more.
    pub fn run(&self) -> Result<ExitStatus, LaunchError> {
        let (mut share, mut places) = share::divide(self)?;
        mpir::begin(share.job_size);
        match &mut places[..] {
            [only] if only.is_here => {
                share.ranks = std::mem::take(&mut only.ranks);
                share.host = std::mem::take(&mut only.name);
                supervisor::run_here(&plan::Plan::new(share)?, self)
            }
            _ => supervisor::run_across(self, share, places),
        }
    }
}
