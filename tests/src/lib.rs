//! The harness for tests that cross processes: installed MPIs, commands under a watchdog, and
//! several hosts on one machine.
//!
//! ```no_run
//! use ringway_tests::{Mpi, Watched};
//!
//! let mpi = Mpi::ringway();
//! let program = mpi.compile("launch/hello.c", &[]);
//! let ended = mpi.mpiexec(2).arg(program).run().succeeded();
//! assert_eq!(ended.stdout.lines().count(), 2);
//! ```

mod hosts;
mod installation;
mod programs;
mod slurm;
mod watchdog;

pub use hosts::Hosts;
pub use installation::{Mpi, build_example, repository, symbols, target_dir};
pub use programs::{Mpi4py, installed, mount_open_mpi, open_mpi, programs, unpack};
pub use slurm::{Batch, Slurm};
pub use watchdog::{Ended, Running, Watched};

/// Fails a test that acts as two users, unless it can.
#[track_caller]
pub fn require_root() {
    let is_root = rustix::process::geteuid().is_root();
    assert!(
        is_root,
        "this test cannot run: only root can act as two users"
    );
}

/// Runs a job, each of whose ranks must print that it passed.
#[track_caller]
pub fn assert_passes(ranks: usize, job: &mut std::process::Command) {
    job.run().passed(ranks);
}

/// Fails the test unless `text` contains each of `phrases`.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

/// The CPUs on which this thread may run.
pub fn allowed_cpus() -> Vec<usize> {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpus = 0..rustix::thread::CpuSet::MAX_CPU;
    cpus.filter(|&cpu| allowed.is_set(cpu)).collect()
}
