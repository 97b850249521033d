//! Ringway under other people's programs: the libfabric provider, and the C API.

mod c_api;
mod env;
mod fabtests;
mod launchers;
mod loans;
mod names;
mod provider;
mod provider_rma;
mod stock_mpis;

use std::path::{Path, PathBuf};
use std::process::Command;

use ringway_tests::{Mpi, Watched};

const FABRICS: [&str; 2] = ["shm", "tcp"];

/// `ringway env HOST`, ready for a command, in a network that has only loopback.
fn through_provider(host: &str) -> Command {
    let ringway = Mpi::ringway();
    let mut command = ringway.isolated(ringway.prefix().join("bin/ringway"));
    command.args(["env", host]);
    command
}

/// Each case of a program under `tests/c/embed` checks its own results.
#[track_caller]
fn assert_case_passes(command: &mut Command, case: &str) {
    assert_eq!(command.arg(case).run().succeeded().stdout, "passed\n");
}

fn installed(path: impl AsRef<Path>) -> PathBuf {
    Mpi::ringway().prefix().join(path)
}
