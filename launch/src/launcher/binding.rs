//! Which CPUs each of a host's ranks gets. Each host settles that for itself.

use ringway_tuning::PinningPolicy;
use ringway_tuning::placement::{Request, Source, Topology};
use serde::{Deserialize, Serialize};

use super::LaunchError;
use super::share::Share;

/// A [`Request`], as it travels to a host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Wish {
    policy: String,
    threads: usize,
    progress_thread: bool,
    report: bool,
}

impl Wish {
    pub fn new(request: &Request, report: bool) -> Wish {
        Wish {
            policy: request.policy.to_string(),
            threads: request.threads.max(1),
            progress_thread: request.progress_thread,
            report,
        }
    }

    fn request(&self) -> Request {
        Request {
            // Only a list that is malformed fails to parse, and an empty one is refused in words.
            policy: PinningPolicy::parse(&self.policy).unwrap_or(PinningPolicy::List(Vec::new())),
            threads: self.threads,
            progress_thread: self.progress_thread,
        }
    }
}

#[derive(Default)]
pub(super) struct Binding {
    /// For each rank, its CPUs. Empty if ranks are not pinned.
    pub cpus: Vec<Vec<usize>>,
    /// A line for each rank, if the user asked.
    pub report: Vec<String>,
}

impl Binding {
    pub fn new(share: &Share, warnings: &mut Vec<String>) -> Result<Binding, LaunchError> {
        let (request, ranks) = (share.pinning.request(), share.ranks.len());
        let pins = request.policy != PinningPolicy::None;
        let topology = match share.pinning.report {
            true => Topology::allowed(),
            false if pins => request.survey(ranks),
            false => return Ok(Binding::default()),
        };
        let mut give_up = |why: &str| {
            warnings.push(format!("ranks are not pinned to CPUs: {why}"));
            Ok(Binding::default())
        };
        let topology = match topology {
            Ok(topology) if topology.source != Source::Imagined => topology,
            Ok(_) => return give_up("HWLOC_SYNTHETIC or HWLOC_XMLFILE describes another machine"),
            Err(error) => return give_up(&error.to_string()),
        };
        let cpus = (request.place(&topology, ranks)).map_err(|why| LaunchError::new(2, why))?;
        let reported = share.ranks.iter().zip(&cpus);
        let report = reported
            .filter(|_| share.pinning.report)
            .map(|(seat, cpus)| {
                let (host, cpus) = (&share.host, topology.part(cpus).describe());
                let how = if pins { "is bound to" } else { "may use" };
                format!("rank {} on {host} {how} {cpus}", seat.rank)
            });
        Ok(Binding {
            report: report.collect(),
            cpus: if pins { cpus } else { Vec::new() },
        })
    }
}
