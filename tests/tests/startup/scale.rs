//! Real ranks in a job whose other ranks are played.

use std::process::Command;

use ringway_tests::{Mpi, Running, allowed_cpus};

use crate::played::Job;
use crate::{AS_LARGE, figure, program};

const KIB_IN_MIB: usize = 1024;

fn await_pass(rank: &Running) -> String {
    rank.await_stdout(|it| it.ends_with("passed\n"))
}

/// Runs `neighbours` on two ranks. Returns the requests and the output of the second.
fn neighbours(job: Job, fabrics: &str) -> (usize, String) {
    let first = job.real.start;
    let (server, ranks) = job.start(|_| {
        let mut rank = Mpi::ringway().tool("stdbuf");
        rank.arg("-oL").arg(program("startup/neighbours"));
        rank.arg(first.to_string()).env("RINGWAY_FABRICS", fabrics);
        rank
    });
    let outputs = Vec::from_iter(ranks.iter().map(await_pass));
    (server.requests(first + 1).len(), outputs[1].clone())
}

/// Two ranks in the middle of the job, which are on different hosts.
fn across_hosts(size: usize, per_host: usize) -> Job {
    let second = size / 2 / per_host * per_host;
    Job::in_blocks(size, per_host, second - 1..second + 1)
}

#[test]
fn a_rank_of_100_000_starts_and_meets_its_neighbour_in_three_dozen_requests_and_8_mib() {
    for fabrics in ["tcp", "shm,tcp"] {
        let (requests, output) = neighbours(across_hosts(100_000, 16), fabrics);
        println!("{fabrics}: {requests} requests\n{output}");
        assert!(requests <= 36, "{requests} requests");
        for name in ["kib", "later_kib"] {
            assert!(figure(name, &output) < 8 * KIB_IN_MIB, "{output}");
        }
    }
}

#[test]
fn the_requests_and_memory_of_start_up_are_the_same_for_a_thousand_ranks_and_four_million() {
    let [small, large] = [1000, 4_000_000].map(|size| neighbours(across_hosts(size, 16), "tcp"));
    assert_eq!(small.0, large.0);
    for name in ["kib", "later_kib"] {
        let [small, large] = [&small, &large].map(|it| figure(name, &it.1));
        assert!(large < small + KIB_IN_MIB, "{name}: {small} and {large}");
    }
}

#[test]
fn a_rank_with_no_mpi_joins_four_million_as_it_does_a_thousand() {
    let [small, large] = [1000, 4_000_000].map(|size| {
        let job = across_hosts(size, 16);
        let first = job.real.start;
        let (server, ranks) = job.start(|_| {
            let mut rank = Mpi::ringway().tool(Mpi::ringway().compile_with_c_api("embed/team.c"));
            rank.arg("neighbours").env("FIRST", first.to_string());
            rank.env("RINGWAY_FABRICS", "tcp");
            rank
        });
        let outputs = Vec::from_iter(ranks.iter().map(await_pass));
        (server.requests(first + 1).len(), figure("kib", &outputs[1]))
    });
    assert!(small.0 == large.0 && large.0 <= 36, "{small:?} {large:?}");
    assert!(large.1 < small.1 + KIB_IN_MIB, "{small:?} {large:?}");
}

#[test]
#[ignore = "prints the table of docs/launchers.md, and needs an idle machine"]
fn the_growth_of_start_up() {
    for (size, per_host) in [
        (1000, 16),
        (10_000, 16),
        (100_000, 16),
        (4_000_000, 16),
        (100_000, 256),
    ] {
        let runs = [(); 11].map(|()| neighbours(across_hosts(size, per_host), "tcp"));
        let [time, kib] = ["microseconds", "kib"].map(|name| {
            let mut figures = runs.each_ref().map(|it| figure(name, &it.1));
            figures.sort_unstable();
            figures[runs.len() / 2]
        });
        assert!(runs.iter().all(|it| it.0 == runs[0].0));
        println!(
            "{size} ranks, {per_host} a host: {} requests, {time} us, {kib} KiB",
            runs[0].0
        );
    }
}

/// Slurm gives a block to each run of ranks on one host, however long that makes the reply.
#[test]
fn a_mapping_of_many_times_a_lines_usual_limit_is_read_whole() {
    let host = |rank: usize| rank * rank % 1009;
    let blocks = String::from_iter((0..20_000).map(|rank| format!(",({},1,1)", host(rank))));
    let job = Job {
        mapping: Some(format!("(vector{blocks})")),
        ..Job::in_blocks(20_000, 1, 7000..7002)
    };
    let local = (0..20_000).filter(|&rank| host(rank) == host(7001)).count();
    let (requests, _) = neighbours(job, "tcp");
    assert!((local..local + 10).contains(&requests), "{requests}");
}

/// A rank's command, bound to a CPU of its own.
fn bound(rank: usize, name: &str) -> Command {
    let cpu = allowed_cpus().get(rank).copied();
    let cpu = cpu.expect("this test cannot run: it needs two CPUs");
    let mut command = Mpi::ringway().tool("taskset");
    command.args(["-c", &cpu.to_string(), "stdbuf", "-oL"]);
    command.arg(program(name));
    command
}

/// Flux leaves out a long mapping, and a port shows no launcher's process.
#[test]
fn bound_ranks_are_not_oversubscribed_under_a_launcher_that_gives_no_mapping_and_no_process() {
    for (cpus, expected) in [([0, 1], 0), ([0, 0], 1)] {
        let job = Job {
            mapping: None,
            ..Job::in_blocks(300, 1, 0..2)
        };
        let (_server, ranks) = job.start(|rank| bound(cpus[rank], "limits/oversubscription"));
        let output = ranks[0].await_stdout(|it| it.contains('\n'));
        assert_eq!(figure("oversubscribed", &output), expected);
    }
}

/// With every rank on a host of its own, a rank needs its partners in a few trees.
#[test]
fn collectives_and_a_window_of_the_whole_job_fetch_few_addresses() {
    const RANKS: usize = 32;
    let (server, ranks) = Job::in_blocks(RANKS, 1, 0..RANKS).start(|_| {
        let mut rank = Mpi::ringway().tool(program("startup/whole_job"));
        rank.envs([AS_LARGE, ("RINGWAY_FABRICS", "tcp")]);
        rank
    });
    for (rank, running) in ranks.into_iter().enumerate() {
        running.wait().passed(1);
        let requests = server.requests(rank);
        let gets = requests.iter().filter(|it| *it == "get").count();
        assert!(gets <= RANKS / 2, "rank {rank} fetched {gets} values");
    }
}
