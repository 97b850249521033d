//! What shows only over a long time, or under valgrind.

use std::env;
use std::time::Duration;

use ringway_tests::{Mpi, Watched};

use crate::{Fabric, program};

/// What `soak` reports, and how much of each the later half of a run may add to the earlier half's
/// peak.
fn slack(ranks: usize) -> [(&'static str, u64); 4] {
    [
        // On a slow fabric, a buffer of 1 MiB may first be needed that late.
        ("KiB of heap", 2048),
        ("KiB of private memory", 16384),
        ("descriptors", 0),
        // Each link has a spill queue in each direction, which comes and goes.
        ("mappings", 2 * (ranks as u64 - 1)),
    ]
}

/// A billion messages or ten minutes, or `SOAK_SECONDS`, shared among the fabrics.
#[test]
#[ignore = "takes ten minutes"]
fn a_soak_of_mixed_traffic_keeps_memory_and_descriptors_flat() {
    let seconds = env::var("SOAK_SECONDS").map_or(600.0, |it| it.parse().unwrap());
    let program = program("soak");
    for (name, ranks, time, messages, bursts) in [
        ("shm", 2, 0.5, 8e8, 400),
        ("shm", 5, 0.2, 1.5e8, 100),
        ("tcp", 3, 0.2, 4.9e7, 20),
        ("file", 2, 0.1, 1e6, 1),
    ] {
        let (fabric, mut job) = (Fabric::new(name), Mpi::ringway().mpiexec(ranks));
        let arguments = [ranks as f64, messages, time * seconds, bursts.into()];
        job.arg(&program).args(arguments.map(|it| it.to_string()));
        let limit = Duration::from_secs_f64(time * seconds + 120.0);
        let stdout = fabric.choose(&mut job).run_within(limit).succeeded().stdout;
        assert_eq!(fabric.files(), 0);
        for rank in 0..ranks {
            let start = format!("held {rank} ");
            let numbers = |line: &str| line.split(' ').map(|it| it.parse().unwrap()).collect();
            let lines = stdout.lines().filter_map(|it| it.strip_prefix(&start));
            let tenths: Vec<Vec<u64>> = lines.map(numbers).collect();
            println!(
                "{name}, rank {rank} of {ranks}: {:?} to {:?}",
                tenths[4], tenths[9]
            );
            for (nth, (what, slack)) in slack(ranks).into_iter().enumerate() {
                let most = |half: &[Vec<u64>]| half.iter().map(|it| it[2 + nth]).max().unwrap();
                let (early, late) = (most(&tenths[..5]), most(&tenths[5..]));
                assert!(
                    late <= early + slack,
                    "{name}: {early} {what} became {late}"
                );
            }
        }
    }
}

/// The program is a correct one, so any report is Ringway's fault or a false one.
#[test]
#[ignore = "takes half a minute"]
fn memcheck_reports_no_error_or_leak_in_mixed_traffic() {
    let program = program("soak");
    for (name, copy) in [
        ("shm", "auto"),
        ("shm", "kernel"),
        ("tcp", "auto"),
        ("file", "auto"),
    ] {
        let (fabric, mut job) = (Fabric::new(name), Mpi::ringway().mpiexec(2));
        job.args([
            "valgrind",
            "--quiet",
            "--error-exitcode=77",
            "--leak-check=full",
        ]);
        job.arg(&program).args(["1", "5000", "600", "1"]);
        let ended = fabric.choose(job.env("RINGWAY_SHM_COPY", copy)).run();
        assert_eq!(ended.stderr, "", "{name}, {copy}");
        ended.passed(2);
    }
}
