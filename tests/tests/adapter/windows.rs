//! MPI's locks and accumulates, which an origin applies through the adapter while the target is away.

mod provider;

use std::process::Command;

use ringway_tests::{Mpi, Watched};

use crate::cluster::Cluster;

/// Returns how many atomics the adapters carried out.
fn run(cluster: &Cluster, ranks: &[usize], program: &str, arguments: &[&str]) -> u64 {
    let program = Mpi::ringway().compile(format!("mpi/windows/{program}.c"), &[]);
    let mut job = cluster.mpiexec(ranks);
    (cluster.run(job.arg(program).args(arguments))).passed(ranks.iter().sum());
    cluster.total().atomics
}

#[test]
fn a_remote_target_may_sleep_outside_mpi() {
    // A rank beside the target needs its memory mapped, which that from `malloc` is not.
    for (ranks, kinds) in [([1, 2], "02"), ([2, 1], "1")] {
        let cluster = Cluster::new(2, "mlx5,reorder=1");
        let fifo = cluster.folder().join("wake-up");
        Command::new("mkfifo").arg(&fifo).run().succeeded();
        let arguments = [fifo.to_str().unwrap(), kinds];
        assert!(run(&cluster, &ranks, "sleeping_target", &arguments) > 1000);
    }
}

#[test]
fn no_update_is_lost_or_repeated_as_targets_come_and_go() {
    let cluster = Cluster::new(2, "two-rails,reorder=1");
    assert!(run(&cluster, &[2, 2], "napping_targets", &["25"]) > 0);
}

#[test]
fn a_target_whose_adapter_has_no_atomics_is_waited_for() {
    let cluster = Cluster::new(2, "mlx5,atomics=0");
    assert_eq!(run(&cluster, &[1, 2], "napping_targets", &["8"]), 0);
}

#[test]
#[ignore = "takes a minute"]
fn the_window_tests_pass_when_the_adapter_delays_and_reorders() {
    let cluster = Cluster::new(3, "mlx5,delay=50,reorder=1");
    run(&cluster, &[2, 1, 1], "napping_targets", &["100"]);
    run(&cluster, &[2, 1, 1], "accumulates", &["1", "6"]);
    run(&cluster, &[2, 1, 1], "epochs", &[]);
    assert!(run(&cluster, &[1, 1], "threads", &[]) > 0);
}
