//! Why a job ended early, as a status and as a message.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::SIGPIPE;

use super::failure::Verdict;
use super::{LaunchError, overtime, signals};

/// Why a job ends before its time.
pub(super) enum Reason {
    Failure(Verdict),
    Signal(i32),
    Output(io::Error),
    Refused(LaunchError),
    Lost(String),
    /// The time is up, as this says.
    Overtime(String),
}

impl Reason {
    pub(super) fn status(&self) -> ExitStatus {
        let code = |code: u8| ExitStatus::from_raw(i32::from(code) << 8);
        match self {
            Reason::Failure(verdict) => code(verdict.failure.status()),
            Reason::Signal(signal) => ExitStatus::from_raw(*signal),
            Reason::Refused(error) => code(error.status),
            Reason::Output(_) | Reason::Lost(_) => code(1),
            Reason::Overtime(_) => code(overtime::STATUS),
        }
    }

    pub(super) fn message(&self) -> Option<String> {
        Some(match self {
            Reason::Failure(verdict) => verdict.failure.to_string(),
            // `| head` is no news.
            Reason::Signal(SIGPIPE) => return None,
            Reason::Signal(signal) => format!("ended the job on {}", signals::describe(*signal)),
            Reason::Output(error) => format!("cannot write the job's output: {error}"),
            // It is the caller's to tell.
            Reason::Refused(_) => return None,
            Reason::Lost(why) | Reason::Overtime(why) => why.clone(),
        })
    }
}
