//! Running jobs as their devices' pages show them, for `ringway top` and a job's time limit.
//! It needs nothing of the ranks, and trusts nothing that they wrote. It may change in any release.

mod deadlock;
mod find;
mod report;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use find::{Sight, Watch};

/// Between the two looks that give a first rate.
pub const GLANCE: Duration = Duration::from_millis(250);

/// The ranks of one job that could be seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// Its launcher's process on this host, or its only rank's.
    pub pid: u32,
    /// In order.
    pub ranks: Vec<Rank>,
}

/// A rank, or a device that is not MPI's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    /// Its number, and the job's size.
    pub place: Option<(u32, u32)>,
    /// Where it runs, in a job that is not all on this host.
    pub host: Option<String>,
    /// Its process.
    pub pid: u32,
    /// The name of that.
    pub program: String,
    /// Whether a signal or a debugger holds it.
    pub is_stopped: bool,
    /// `MPI_Init` or `MPI_Finalize`, while it is in one of them.
    pub within: Option<String>,
    /// Whether several of its threads may make calls at once.
    pub is_threaded: bool,
    /// The fabrics by which it reaches its peers.
    pub fabrics: Vec<String>,
    /// Each counter's value, by name.
    pub counters: BTreeMap<String, u64>,
    /// By how much each one that only grows has grown in a second, since the look before.
    pub rates: BTreeMap<String, f64>,
    /// One for each of its calls that has waited for a while.
    pub waits: Vec<Wait>,
}

/// A call that waits. Its times are ages, since hosts share no clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// For how long it has.
    pub age: Duration,
    /// Whether any one of its needs would end it.
    pub is_any: bool,
    /// The first few.
    pub needs: Vec<Need>,
    /// How many more there are.
    pub omitted: u32,
    /// For how long the rank has done nothing that a peer could notice.
    quiet_for: Duration,
    /// How long ago it last looked for what it needs.
    looked_ago: Duration,
    has_background: bool,
}

/// One thing that a wait needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    /// The operation, such as `receive`.
    pub what: String,
    /// The rank that has to act, in `MPI_COMM_WORLD`.
    pub rank: Which,
    /// The operation's tag.
    pub tag: Which,
    /// The name of its communicator or window, or nothing.
    pub scope: String,
}

/// A rank or a tag.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Which {
    /// There is none to name.
    None,
    /// A wildcard.
    Any,
    /// This one.
    Is(u64),
}

impl Job {
    /// Puts the ranks in order.
    pub(crate) fn new(pid: u32, mut ranks: Vec<Rank>) -> Job {
        ranks.sort_by_key(|rank| (rank.place.is_none(), rank.place, rank.pid));
        Job { pid, ranks }
    }

    /// How many ranks it has on all hosts, if it is MPI's.
    pub fn size(&self) -> Option<u32> {
        Some(self.ranks.first()?.place?.1)
    }
}

impl Rank {
    /// Its number, if it is MPI's.
    pub fn number(&self) -> Option<u32> {
        self.place.map(|place| place.0)
    }

    /// `stopped`, `waiting` or `running`.
    pub fn state(&self) -> &'static str {
        match self.is_stopped {
            true => "stopped",
            false if self.waits.is_empty() && self.within.is_none() => "running",
            false => "waiting",
        }
    }
}
