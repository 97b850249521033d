//! `ringway bench`. Alone, it starts itself again as the two ranks of a job; rank 0 prints.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use lexopt::{Arg, ValueExt};
use ringway_bench::{Plan, Report};
use ringway_launch::Job;

use crate::progress::Progress;
use crate::{USAGE, installed, refuse, show};

pub const HELP: &str = "\
Usage: ringway bench [OPTIONS]

Measures latency, bandwidth and message rate between two processes, beside what
this machine does with no library. Every byte of every message is checked.

  --sizes LIST    Message sizes up to 64MiB, such as 0,3000,16KiB. By default,
                  0 B and the powers of two up to 4 MiB.
  --seconds S     Keep measuring for this long, from 0 to 3600 (default 25).
                  Every size is measured at least once.
  --overlap       Measure instead how much of a transfer is done while both
                  ranks sleep, with and without the progress thread.
  --tools         Measure instead what each kind of tool adds to an MPI call.
                  It needs a C compiler.
  --json          Print JSON in place of the table.
  --csv FILE      Also write the figures to FILE.
  --plots DIR     Also write latency.svg, bandwidth.svg and rate.svg into DIR.
  --config FILE   Read settings from FILE.

Examples:
  ringway bench
  ringway bench --sizes 8,16KiB --seconds 5 --csv figures.csv
";

/// Set for the ranks, whose standard error is a pipe, when ours is a terminal.
const ON_TERMINAL: &str = "_RINGWAY_BENCH_TERMINAL";

struct Options {
    plan: Plan,
    /// How long to run the tools suite, if that is the one asked for.
    tools: Option<Duration>,
    json: bool,
    csv: Option<PathBuf>,
    plots: Option<PathBuf>,
    config: Option<OsString>,
    /// The same options for the ranks, each as one word, so that the launcher takes none for its own.
    for_ranks: Vec<OsString>,
}

pub fn main(args: Vec<OsString>) -> ExitCode {
    let options = match parse(args) {
        Ok(Some(options)) => options,
        Ok(None) => return show(HELP),
        Err(error) => return refuse(USAGE, format!("{error}; see `ringway bench --help`")),
    };
    if let Some(time) = options.tools {
        return time_tools(time, &options).map_or_else(|it| refuse(1, it), |()| ExitCode::SUCCESS);
    }
    match Job::join() {
        Ok(job) if job.size() > 1 => take_part(job, &options),
        Ok(job) => match job.finish() {
            Ok(()) => launch(options),
            Err(error) => refuse(1, error),
        },
        Err(error) => refuse(1, error),
    }
}

/// `None` asks for help.
fn parse(args: Vec<OsString>) -> Result<Option<Options>, lexopt::Error> {
    let (mut sizes, mut time) = (Vec::new(), Duration::from_secs(25));
    let (mut json, mut csv, mut plots, mut config) = (false, None, None, None);
    let (mut for_ranks, mut overlap, mut tools) = (Vec::new(), false, false);
    let mut parser = lexopt::Parser::from_args(args);
    while let Some(arg) = parser.next()? {
        let name = match arg {
            Arg::Long("help") | Arg::Short('h') => return Ok(None),
            Arg::Long("tools") => {
                tools = true;
                continue;
            }
            Arg::Long(name @ ("json" | "overlap")) => {
                *(if name == "json" {
                    &mut json
                } else {
                    &mut overlap
                }) = true;
                for_ranks.push(format!("--{name}").into());
                continue;
            }
            Arg::Long(name @ ("sizes" | "seconds" | "csv" | "plots" | "config")) => {
                format!("--{name}")
            }
            _ => return Err(arg.unexpected()),
        };
        let value = parser.value()?;
        if value.is_empty() || value.as_encoded_bytes().starts_with(b"--") {
            return Err(format!("{name} needs a value").into());
        }
        let word = [name.as_ref(), value.as_os_str()].join(OsStr::new("="));
        match name.as_str() {
            "--sizes" => sizes.extend(parse_sizes(&value.string()?)?),
            "--seconds" => time = parse_seconds(&value.string()?)?,
            "--csv" => csv = Some(value.into()),
            "--plots" => plots = Some(value.into()),
            _ => {
                config = Some(word);
                continue;
            }
        }
        for_ranks.push(word);
    }
    if overlap && plots.is_some() {
        return Err("--overlap draws no plots; use --csv or --json".into());
    }
    if tools && (overlap || plots.is_some() || !sizes.is_empty()) {
        return Err("--tools is a suite of its own, with no --overlap, --plots or --sizes".into());
    }
    let plan = if overlap { Plan::overlap } else { Plan::new };
    Ok(Some(Options {
        plan: plan(&sizes, time).map_err(|error| error.to_string())?,
        tools: tools.then_some(time),
        json,
        csv,
        plots,
        config,
        for_ranks,
    }))
}

fn parse_sizes(list: &str) -> Result<Vec<usize>, String> {
    let size = |text: &str| {
        // "1,024" or "16,000" is more likely one number than two.
        let grouped = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        ringway_tuning::parse_size(text.trim())
            .filter(|_| !grouped)
            .ok_or_else(|| format!("--sizes has {text:?}, which is not a size like 3000 or 16KiB"))
    };
    list.split(',').map(size).collect()
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.trim().trim_end_matches('s').parse::<f64>() {
        Ok(seconds @ 0.0..=3600.0) => Ok(Duration::from_secs_f64(seconds.abs())),
        _ => Err(format!(
            "--seconds is {text:?}, not a number from 0 to 3600"
        )),
    }
}

fn launch(options: Options) -> ExitCode {
    if let Err(message) = check_outputs(&options) {
        return refuse(1, message);
    }
    let program = match env::current_exe() {
        Ok(program) => program,
        Err(error) => return refuse(1, format!("cannot find this program's own file: {error}")),
    };
    let mut args = Vec::from(["-n", "2", "--keep-mpi"].map(OsString::from));
    if io::stderr().is_terminal() {
        args.extend(["-genv", ON_TERMINAL, "1"].map(OsString::from));
    }
    args.extend(options.config);
    args.extend([program.into(), "bench".into()]);
    args.extend(options.for_ranks);
    crate::run::main(args)
}

fn time_tools(time: Duration, options: &Options) -> Result<(), String> {
    check_outputs(options)?;
    let (mpicc, mut progress) = (
        installed("bin/mpicc")?,
        Progress::new(io::stderr().is_terminal()),
    );
    let show = |part| progress.show(part);
    let report = ringway_bench::measure_tools(&mpicc, options.config.as_slice(), time, show);
    let report = report.map_err(|error| error.to_string())?;
    progress.show(1.0);
    deliver(&report, options)
}

/// A wrong path should not cost a whole run, nor a run that fails its earlier results.
fn check_outputs(options: &Options) -> Result<(), String> {
    if let Some(folder) = &options.plots {
        fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        let access = rustix::fs::access(folder, rustix::fs::Access::WRITE_OK);
        access.map_err(|error| cannot_write(folder)(error.into()))?;
    }
    // Opening a named pipe to try it would end its reader.
    let ordinary = |file: &&PathBuf| !file.exists() || file.is_file() || file.is_dir();
    if let Some(file) = options.csv.as_ref().filter(ordinary) {
        let new = fs::symlink_metadata(file).is_err();
        let opened = fs::File::options().append(true).create(true).open(file);
        opened.map_err(cannot_write(file))?;
        if new {
            fs::remove_file(file).map_err(cannot_write(file))?;
        }
    }
    Ok(())
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot write {}: {error}", path.display())
}

fn take_part(mut job: Job, options: &Options) -> ExitCode {
    if options.config.is_some() {
        job.abort(
            USAGE.into(),
            "under a launcher, give --config to it, or set RINGWAY_CONFIG",
        );
    }
    if job.rank() == 0
        && let Err(message) = check_outputs(options)
    {
        job.abort(1, &message);
    }
    let mut progress = Progress::new(env::var_os(ON_TERMINAL).is_some());
    let measured = ringway_bench::measure(&mut job, &options.plan, |part| progress.show(part));
    let report = measured.unwrap_or_else(|error| job.abort(1, &error.to_string()));
    if let Some(report) = report {
        progress.show(1.0);
        if let Err(message) = deliver(&report, options) {
            job.abort(1, &message);
        }
    }
    match job.finish() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => refuse(1, error),
    }
}

/// Tries both, so that one failure does not lose the other's figures.
fn deliver(report: &Report, options: &Options) -> Result<(), String> {
    save(report, options).and(print(report, options))
}

fn print(report: &Report, options: &Options) -> Result<(), String> {
    let text = match options.json {
        true => report.json(),
        false => report.to_string(),
    };
    let written = io::stdout().write_all(text.as_bytes());
    written.map_err(|error| format!("cannot print the results: {error}"))
}

fn save(report: &Report, options: &Options) -> Result<(), String> {
    let write = |file: &Path, text: String| fs::write(file, text).map_err(cannot_write(file));
    if let Some(file) = &options.csv {
        write(file, report.csv())?;
    }
    if let Some(folder) = &options.plots {
        for (name, svg) in report.plots().map_err(|error| error.to_string())? {
            write(&folder.join(name), svg)?;
        }
    }
    Ok(())
}
