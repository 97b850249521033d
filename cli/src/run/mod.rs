//! `ringway run`.

mod arguments;

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path};
use std::process::{ExitCode, ExitStatus};

use ringway_launch::{Launch, Program};
use ringway_tuning::{Settings, SettingsError};

use crate::{USAGE, VERSION, refuse, say, show};
use arguments::{Job, Request, Variable};

const CONFIG: &str = "RINGWAY_CONFIG";

pub fn main(args: Vec<OsString>) -> ExitCode {
    let launch = match arguments::parse(args) {
        Ok(Request::Run(job)) => prepare(job),
        Ok(Request::Help) => return show(include_str!("help.txt")),
        Ok(Request::Version) => return show(VERSION),
        Err(message) => Err(message),
    };
    match launch.map(|launch| launch.run()) {
        Ok(Ok(status)) => exit_as(status),
        Ok(Err(error)) => refuse(error.status(), error),
        Err(message) => refuse(USAGE, message),
    }
}

/// Checks the settings that each program will see, and says each warning once.
fn prepare(job: Job) -> Result<Launch, String> {
    let (mut programs, mut warnings, mut pinning) = (Vec::new(), Vec::new(), None);
    for part in job.parts {
        let mut variables = [&job.variables[..], &part.variables, &job.overrides].concat();
        let given = variables.iter().rfind(|(name, _)| name == CONFIG);
        let named = given.map(|(_, file)| file.clone());
        let named = named.or_else(|| env::var_os(CONFIG));
        let named = named.filter(|file| !file.is_empty()).map(Into::into);
        if let Some(file) = job.config.clone().or(named) {
            variables.push((CONFIG.into(), for_every_rank(&file)?));
        }
        let settings = settings_under(&variables, job.config.as_deref());
        let settings = settings.map_err(|error| error.to_string())?;
        for warning in settings.warnings() {
            if !warnings.contains(warning) {
                say(format!("warning: {warning}"));
                warnings.push(warning.clone());
            }
        }
        pinning.get_or_insert(settings.pinning_policy);

        let mut program = Program::new(part.program).args(part.args);
        for (name, value) in variables {
            program = program.env(name, value);
        }
        if let Some(folder) = part.folder.or_else(|| job.folder.clone()) {
            program = program.current_dir(folder);
        }
        programs.push(program.ranks(part.ranks.unwrap_or(1)));
    }
    let pinning = pinning.unwrap_or(Settings::default().pinning_policy);
    let launch = Launch::new(programs).pinning(pinning);
    Ok(launch.label(job.label).keep_mpi(job.keep_mpi))
}

/// A name for the settings file that holds in any working folder.
fn for_every_rank(file: &Path) -> Result<OsString, String> {
    if file.exists() && !file.is_file() && file != Path::new("/dev/null") {
        return Err(format!(
            "every rank reads the settings file, so {file:?} must be a regular file"
        ));
    }
    let file = path::absolute(file).map_err(|error| format!("settings file {file:?}: {error}"))?;
    Ok(file.into())
}

/// The settings of a process that has `variables` on top of our environment.
fn settings_under(
    variables: &[Variable],
    config: Option<&Path>,
) -> Result<Settings, SettingsError> {
    // SAFETY: the program has one thread until the job starts.
    let set = |name: &OsStr, value: Option<&OsString>| unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    };
    let before = |(name, _): &Variable| (name.clone(), env::var_os(name));
    let before: Vec<_> = variables.iter().map(before).collect();
    for (name, value) in variables {
        set(name, Some(value));
    }
    let settings = Settings::load_with(config);
    for (name, value) in before {
        set(&name, value.as_ref());
    }
    settings
}

/// Dies of the signal that ended the job, since a shell stops a script only for such a death.
fn exit_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // The launcher's core dump would overwrite a rank's.
    if signal != libc::SIGQUIT {
        // SAFETY: the default action is no handler, and nothing is left to tidy.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    ExitCode::from(128 + signal as u8)
}
