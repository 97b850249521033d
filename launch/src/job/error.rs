//! Why a process could not join its job, or lost it.

use std::io;

use super::{MAX_CARD_LEN, MAX_RANKS};

/// Why a process could not join its job, or lost it. Its message names the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct JoinError(#[from] Cause);

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    /// The variable that shows the launcher, the launcher's name, and the remedy.
    #[error("this program was started by {1}, which Ringway cannot speak to ({0} is set); {2}")]
    ForeignLauncher(&'static str, &'static str, &'static str),
    #[error(
        "the launcher's variable {0} {1}; start the program with `ringway run`, or \
         unset PMI_FD, PMI_PORT, PMI_SIZE and PMIX_NAMESPACE to run it alone"
    )]
    Environment(&'static str, String),
    #[error("this process has already joined its job, which it can do only once")]
    AlreadyJoined,
    #[error("lost the launcher: {0}")]
    Connection(#[from] io::Error),
    /// The launcher refused a request, or broke the protocol.
    #[error("the launcher answered {:?}, where PMI-1's `{}` was due; try `ringway run`", start_of(.0), .1)]
    Protocol(String, &'static str),
    #[error(
        "this program was started by a PMIx launcher, but {0}; set RINGWAY_LAUNCH_PMIX_LIBRARY to \
         the libpmix.so.2 that the launcher uses, or start the program with `srun --mpi=pmi2` or \
         `ringway run`"
    )]
    NoPmix(String),
    /// A call of PMIx's, and why it failed.
    #[error("the launcher failed {0} ({1}); another rank, or the launcher itself, may have ended")]
    Pmix(&'static str, String),
    #[error("rank {0} ended before it joined the job; see its own output, or the launcher's")]
    EndedEarly(usize),
    #[error("rank {0} has published no address; it may have ended before it joined the job")]
    NoCard(usize),
    #[error("a business card of {0} bytes is beyond the limit of {MAX_CARD_LEN}")]
    CardTooLong(usize),
    #[error("the launcher says that the job has {0} ranks, and the limit is {MAX_RANKS}")]
    TooManyRanks(usize),
}

fn start_of(line: &str) -> String {
    line.chars().take(200).collect()
}
