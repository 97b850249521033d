//! Stock MPI libraries, with the provider under them.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use ringway_tests::{Ended, Mpi, Watched, programs};

use crate::{FABRICS, through_provider};

fn job(peer: &str, fabric: &str, ranks: usize, program: impl AsRef<OsStr>) -> Command {
    let mpi = Mpi::peer(peer);
    let launcher = mpi.mpiexec(ranks);
    let mut command = through_provider(match peer {
        "ompi" => "openmpi",
        "impi" => "intel",
        _ => "mpich",
    });
    let own = launcher
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    command
        .arg(launcher.get_program())
        .args(launcher.get_args())
        .arg(program)
        .envs(own)
        .env("LD_LIBRARY_PATH", mpi.prefix().join("lib"))
        .env("FI_LOG_LEVEL", "trace")
        .env("RINGWAY_FABRICS", fabric);
    command
}

/// Checks by the provider's counters that each rank sent and received `least_bytes` on `fabric`.
#[track_caller]
fn assert_carried(ended: &Ended, fabric: &str, ranks: usize, least_bytes: u64) {
    let lines = ended
        .stderr
        .lines()
        .filter_map(|it| it.split_once("an endpoint sent "));
    let busy = lines.filter(|(_, counts)| {
        let numbers = Vec::from_iter(counts.split(' ').filter_map(|it| it.parse::<u64>().ok()));
        numbers[1].min(numbers[3]) >= least_bytes && counts.contains(fabric)
    });
    assert_eq!(busy.count(), ranks, "{}", ended.stderr);
}

fn runs_traffic_and_collectives(peer: &str) {
    let programs = [("traffic", ["7", "25"]), ("collectives", ["7", "100000"])];
    for (name, arguments) in programs {
        let program = Mpi::peer(peer).compile(format!("mpi/{name}.c"), &["-DODD_VALUE=0"]);
        for (fabric, ranks) in FABRICS.into_iter().zip([3, 2]) {
            let ended = job(peer, fabric, ranks, &program)
                .args(arguments)
                .run()
                .succeeded();
            assert_eq!(ended.stdout.matches(" passed\n").count(), ranks);
            assert_carried(&ended, fabric, ranks, 500_000);
        }
    }
}

#[test]
fn mpich_5_runs_random_traffic_and_collectives_over_the_provider() {
    runs_traffic_and_collectives("mpich");
}

#[test]
fn open_mpi_runs_random_traffic_and_collectives_over_the_provider() {
    runs_traffic_and_collectives("ompi");
}

#[test]
#[ignore = "repeats the test of MPICH 5"]
fn mpich_4_runs_random_traffic_and_collectives_over_the_provider() {
    runs_traffic_and_collectives("mpich4");
}

#[test]
#[ignore = "repeats the test of MPICH 5"]
fn intel_mpi_runs_random_traffic_and_collectives_over_the_provider() {
    runs_traffic_and_collectives("impi");
}

/// How many reads and writes the provider made for all ranks, and how many atomics.
fn accesses(ended: &Ended) -> [u64; 2] {
    let lines = ended.stderr.lines();
    let counts = lines.filter_map(|it| it.split_once(", and made "));
    counts.fold([0, 0], |[copies, atomics], (_, counts)| {
        let numbers = Vec::from_iter(counts.split(' ').filter_map(|it| it.parse::<u64>().ok()));
        [copies + numbers[0], atomics + numbers[1]]
    })
}

/// A job of two ranks, whose windows have MPICH use the provider's atomics.
fn one_sided_job(peer: &str, fabric: &str, program: impl AsRef<OsStr>) -> Command {
    let hinting = Mpi::peer(peer).compile("embed/native_atomics.c", &["-shared", "-fPIC"]);
    let mut command = job(peer, fabric, 2, "env");
    command.arg(format!("LD_PRELOAD={}", hinting.display()));
    command.arg(program);
    command
}

/// Runs a one-sided program on two ranks, and returns its [`accesses`].
#[track_caller]
fn run_one_sided(peer: &str, fabric: &str, source: &str, arguments: &[&str]) -> [u64; 2] {
    let program = Mpi::peer(peer).compile(source, &["-DNO_PAIRS"]);
    let ended = one_sided_job(peer, fabric, program).args(arguments).run();
    let ended = ended.succeeded();
    assert_eq!(ended.stdout.matches(" passed\n").count(), 2);
    accesses(&ended)
}

/// On any provider, MPICH mishandles pairs with gaps between them, so `pairs.c` stands in for those.
fn runs_windows_by_rma(peer: &str, rounds: &str, kinds: &[&str]) {
    for fabric in FABRICS {
        let run = |source, arguments| run_one_sided(peer, fabric, source, arguments);
        assert!(run("mpi/windows/transfers.c", kinds)[0] > 10_000);
        let arguments = ["1", rounds];
        assert!(run("mpi/windows/accumulates.c", &arguments)[1] > 10_000);
        assert!(run("embed/pairs.c", &[])[0] > 0);
    }
}

#[test]
fn mpich_5_runs_its_windows_on_the_providers_rma_and_atomics() {
    runs_windows_by_rma("mpich", "4", &["0"]);
}

#[test]
#[ignore = "takes a minute"]
fn mpich_4_and_5_run_every_kind_of_window_on_the_providers_rma_and_atomics() {
    for peer in ["mpich4", "mpich"] {
        runs_windows_by_rma(peer, "40", &[]);
        for fabric in FABRICS {
            run_one_sided(peer, fabric, "mpi/windows/napping_targets.c", &["25"]);
            run_one_sided(peer, fabric, "mpi/windows/threads.c", &[]);
        }
    }
}

#[test]
#[ignore = "repeats the test of MPICH 5"]
fn intel_mpi_runs_every_kind_of_window_over_the_providers_messages() {
    for fabric in FABRICS {
        let made = run_one_sided("impi", fabric, "mpi/windows/transfers.c", &[]);
        assert_eq!(made[1], 0);
    }
}

#[test]
#[ignore = "takes a minute"]
fn mpich_runs_all_of_imb_rma_over_the_provider() {
    let program = Mpi::peer("impi").prefix().join("bin/IMB-RMA");
    for (peer, fabric) in ["mpich", "mpich4"]
        .into_iter()
        .flat_map(|it| FABRICS.map(|on| (it, on)))
    {
        let mut job = one_sided_job(peer, fabric, &program);
        let ended = job
            .args(["-iter", "5", "-msglog", "2:18"])
            .run()
            .succeeded();
        assert!(ended.stdout.contains("All processes entering MPI_Finalize"));
        assert!(ended.stdout.matches("# Benchmarking ").count() >= 15);
        assert!(accesses(&ended).iter().all(|&count| count > 100));
    }
}

#[test]
#[ignore = "takes a minute"]
fn mpich_passes_the_one_sided_parts_of_mpi4pys_suite_over_the_provider() {
    let home = programs("mpi4py");
    for (peer, fabric) in ["mpich", "mpich4"]
        .into_iter()
        .flat_map(|it| FABRICS.map(|on| (it, on)))
    {
        let mut job = one_sided_job(peer, fabric, home.join("bin/python"));
        job.arg(home.join("test/main.py")).args(["-i", "rma|win"]);
        let ended = job.run_within(Duration::from_secs(600)).succeeded();
        assert!(accesses(&ended).iter().all(|&count| count > 1000));
    }
}

#[test]
fn mpich_runs_all_of_imb_mpi1_over_the_provider() {
    let program = Mpi::peer("impi").prefix().join("bin/IMB-MPI1");
    for fabric in FABRICS {
        let mut job = job("mpich", fabric, 2, &program);
        let ended = job
            .args(["-iter", "5", "-msglog", "2:18"])
            .run()
            .succeeded();
        assert!(ended.stdout.contains("All processes entering MPI_Finalize"));
        assert!(
            ended.stdout.matches("# Benchmarking ").count() >= 17,
            "{}",
            ended.stdout
        );
        assert_carried(&ended, fabric, 2, 10 << 20);
    }
}

#[test]
#[ignore = "takes minutes"]
fn mpich_passes_the_point_to_point_and_collective_parts_of_mpi4pys_suite_over_the_provider() {
    let limit = Duration::from_secs(900);
    let home = programs("mpi4py");
    for (fabric, parts, tests) in [("shm", "p2p|cco", 703), ("tcp", "p2p", 177)] {
        let mut job = job("mpich", fabric, 2, home.join("bin/python"));
        job.arg(home.join("test/main.py")).args(["-i", parts]);
        let ended = job.run_within(limit).succeeded();
        // MPICH's launcher mixes the ranks' unfinished lines, so the summary may start in mid-line.
        let ran = ended.stderr.matches(&format!("Ran {tests} tests ")).count();
        assert_eq!(ran, 2, "{}", ended.stderr);
        assert_carried(&ended, fabric, 2, 500_000);
    }
}
