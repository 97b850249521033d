//! A job that has reached its time limit, and what its ranks were doing then.

use std::time::Duration;

use crate::live::{GLANCE, Job, Rank, Watch};

/// That of `timeout`, which scripts know.
pub(super) const STATUS: u8 = 124;
/// How long other hosts get to say what their ranks are doing.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// How many ranks get a row.
const MOST_ROWS: usize = 128;
/// The most that is said of them. It fits in a socket, so a relay that is stuck holds nothing up.
const MOST_BYTES: usize = 64 << 10;

/// What the hosts have said of their ranks.
#[derive(Default)]
pub(super) struct Answers {
    pub ranks: Vec<Rank>,
    /// The hosts that have been asked, and have yet to.
    pub silent: Vec<String>,
}

/// The ranks that this process has started. It takes a moment, for the rates.
pub(super) fn look_here() -> Vec<Rank> {
    let mut watch = Watch::default();
    watch.look();
    std::thread::sleep(GLANCE);
    let mut jobs = watch.look().jobs.into_iter();
    let own = jobs.find(|job| job.pid == std::process::id());
    own.map(|job| job.ranks).unwrap_or_default()
}

pub(super) fn headline(limit: Duration) -> String {
    format!("ended the job at its time limit of {limit:?}")
}

/// The whole message, for a job whose ranks had all succeeded.
pub(super) fn unread(limit: Duration) -> String {
    headline(limit) + "; the ranks had finished, but not all their output was read"
}

/// The rest of the message.
pub(super) fn account(Answers { ranks, silent }: Answers) -> String {
    let mut text = String::new();
    if ranks.is_empty() {
        text += "; no rank was seen between MPI_Init and MPI_Finalize";
    } else {
        for line in Job::new(std::process::id(), ranks).report(MOST_ROWS) {
            if text.len() > MOST_BYTES {
                text += "\n(the rest is left out)";
                break;
            }
            text += &format!("\n{line}");
        }
    }
    match &silent[..] {
        [] => text,
        [only] => format!("{text}\nhost {only} did not answer"),
        [first, rest @ ..] => format!(
            "{text}\nhost {first} and {} more did not answer",
            rest.len()
        ),
    }
}
