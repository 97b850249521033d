//! Opening an endpoint's device. libfabric says nothing of the job, so its launcher's variables do.

use std::os::unix::process::parent_id;
use std::{env, fs};

use ringway::{Device, Error, ThreadLevel};
use ringway_tuning::placement::usable_cpus;

use crate::log;

/// What a launcher's variables say of the job.
struct Job {
    /// A variable that the ranks have, and their launcher lacks.
    marker: &'static str,
    ranks_here: usize,
    spans_hosts: bool,
}

impl Job {
    /// An MPI's own launcher may run within Flux's job, and either within Slurm's step.
    fn detect() -> Option<Job> {
        let number = |name| env::var(name).ok()?.parse::<usize>().ok();
        let job = |marker, ranks_here, all| Job {
            marker,
            ranks_here,
            spans_hosts: ranks_here < all,
        };
        let counted = |here, all| Some(job(here, number(here)?, number(all)?));
        // A scheduler's lone task may be a shell or a server, whose peers are in other jobs.
        let several = |name| number(name).filter(|&count| count > 1);
        let flux = || {
            let (all, hosts) = (several("FLUX_JOB_SIZE")?, number("FLUX_JOB_NNODES")?);
            Some(job("FLUX_TASK_RANK", all.div_ceil(hosts.max(1)), all))
        };
        let slurm = || {
            let here = env::var("SLURM_GTIDS").ok()?.split(',').count();
            Some(job("SLURM_GTIDS", here, several("SLURM_STEP_NUM_TASKS")?))
        };
        counted("MPI_LOCALNRANKS", "PMI_SIZE")
            .or_else(|| counted("OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"))
            .or_else(flux)
            .or_else(slurm)
    }
}

/// The nearest ancestor that lacks the variable. A wrapper in between is bound as its rank is.
fn launcher(marker: &str) -> u32 {
    let parent_if_of_rank = |pid: &u32| {
        let variables = fs::read(format!("/proc/{pid}/environ")).ok()?;
        let mut variables = variables.split(|&byte| byte == 0);
        variables.find(|it| it.starts_with(marker.as_bytes()))?;
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let parent = status.lines().find_map(|it| it.strip_prefix("PPid:"))?;
        parent.trim().parse().ok()
    };
    let ancestors = std::iter::successors(Some(parent_id()), parent_if_of_rank);
    ancestors.last().expect("the parent is the first")
}

/// Where an endpoint's peers may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    ThisHost,
    /// On the hosts of its job, or on any if it has no job.
    Job,
    AnyHost,
}

/// Also returns whether the settings ask for a progress thread.
pub fn open_device(reach: Reach) -> Result<(Device, bool), Error> {
    let mut prepared = ringway::pre_init(ThreadLevel::Serialized)?;
    prepared.settings().warnings().iter().for_each(log::warn);
    let job = Job::detect();
    if let Some(job) = &job {
        // The launcher may have bound this rank to one CPU, and is itself not bound.
        let launcher = launcher(job.marker);
        let cpus = match launcher {
            // The launcher is outside this rank's PID namespace, and is taken to have the whole host.
            // SAFETY: `sysconf` has no preconditions.
            0 => (unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }) as usize,
            _ => usable_cpus(Some(launcher)),
        };
        prepared = prepared
            .crowded(job.ranks_here > cpus)
            .launched_by(launcher);
    }
    // Otherwise the span is left unset, so that the `fabrics` setting can open a port to other jobs.
    if reach != Reach::Job || job.is_none_or(|it| it.spans_hosts) {
        prepared = prepared.across_hosts(reach != Reach::ThisHost);
    }
    let wants_thread = prepared.settings().progress_thread;
    Ok((ringway::init(prepared)?, wants_thread))
}
