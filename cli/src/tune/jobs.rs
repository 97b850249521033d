//! The jobs that do the measuring. Their rank 0 reports to `ringway tune` on its standard output.

use std::env;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use ringway_launch::Job;
use ringway_tuner::{Findings, Reach};
use serde::{Deserialize, Serialize};

use crate::{USAGE, refuse, show};

/// The command that a rank runs, followed by `near` or `far`, and its milliseconds.
pub const RANK: &str = "--internal-tune-rank";

/// One line of a report.
#[derive(Serialize, Deserialize)]
enum News {
    Progress(f64),
    Done(Findings),
}

/// Runs one job. The error is a status, with a message unless the launcher has given one.
pub fn measure(
    (reach, hosts): (Reach, Option<&str>),
    config: Option<&Path>,
    time: Duration,
    mut progress: impl FnMut(f64),
) -> Result<Findings, (u8, Option<String>)> {
    let cannot = |error| (1, Some(format!("cannot run the measuring job: {error}")));
    let program = env::current_exe().map_err(cannot)?;
    let (per_host, word) = match reach {
        Reach::Near => ("2", "near"),
        Reach::Far => ("1", "far"),
    };
    let mut job = Command::new(&program);
    job.args(["run", "-n", "2", "--keep-mpi"]);
    if let Some(hosts) = hosts {
        job.args(["--hosts", hosts, "-ppn", per_host]);
    }
    if let Some(config) = config {
        job.arg("--config").arg(config);
    }
    job.arg(&program)
        .args([RANK, word, &time.as_millis().to_string()]);
    // If this process dies, the job ends at its next line, as any does whose reader has left.
    let mut job = (job.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()).map_err(cannot)?;
    let mut findings = None;
    let lines = job
        .stdout
        .take()
        .map(BufReader::new)
        .into_iter()
        .flat_map(BufRead::lines);
    for line in lines.map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(News::Progress(part)) => progress(part),
            Ok(News::Done(found)) => findings = Some(found),
            // A preloaded tool may print too.
            Err(_) => {}
        }
    }
    match job.wait().map_err(cannot)?.code() {
        Some(0) => findings.ok_or((1, Some("the measuring job reported nothing".into()))),
        status => Err((status.map_or(1, |it| it as u8), None)),
    }
}

pub fn rank(args: Vec<OsString>) -> ExitCode {
    let args = Vec::from_iter(args.iter().filter_map(|word| word.to_str()));
    let (reach, time) = match (args.first(), args.get(1).map(|it| it.parse())) {
        (Some(&"near"), Some(Ok(time))) => (Reach::Near, Duration::from_millis(time)),
        (Some(&"far"), Some(Ok(time))) => (Reach::Far, Duration::from_millis(time)),
        _ => return refuse(USAGE, format!("{RANK} is for `ringway tune` to start")),
    };
    let mut job = match Job::join() {
        Ok(job) => job,
        Err(error) => return refuse(1, error),
    };
    let tell = |news| show(format!("{}\n", serde_json::json!(news)));
    // Each line wakes two other processes, so there are few.
    let mut told = -1.0;
    let mut progress = |part: f64| {
        if part >= told + 0.01 {
            told = part;
            tell(News::Progress(part));
        }
    };
    match ringway_tuner::measure(&mut job, reach, time, &mut progress) {
        Ok(findings) => findings.map(News::Done).map(tell),
        Err(error) => job.abort(1, &error.to_string()),
    };
    match job.finish() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => refuse(1, error),
    }
}
