//! Jobs with no MPI, under Ringway's launcher. `startup` has the other launchers, `adapter` has verbs,
//! and `teams/tests` has teams within one process.

use std::path::PathBuf;

use ringway_tests::{Hosts, Mpi, Watched, assert_says, build_example, repository};

fn program() -> PathBuf {
    Mpi::ringway().compile_with_c_api("embed/team.c")
}

#[test]
fn a_job_of_any_size_makes_every_collective_from_c() {
    let ringway = Mpi::ringway();
    (ringway.isolated(program()).arg("collectives").run()).passed(1);
    let others = [
        ("RINGWAY_FABRICS", "tcp"),
        ("RINGWAY_PROGRESS_THREAD", "true"),
    ];
    let usual = [1, 2, 3, 5, 24].map(|ranks| (ranks, None));
    for (ranks, setting) in usual.into_iter().chain(others.map(|it| (3, Some(it)))) {
        let mut job = ringway.mpiexec(ranks);
        (job.arg(program()).arg("collectives").envs(setting).run()).passed(ranks);
    }
}

#[test]
fn a_job_spans_hosts_with_cards_fetched_at_start_up_or_at_first_use() {
    let hosts = Hosts::new(&["a", "b", "c"]);
    for (places, ranks, prefetch) in [
        ("a,b", 2, "64"),
        ("a:2,b:3", 5, "64"),
        ("a:3,b,c:2", 6, "0"),
    ] {
        let mut job = Mpi::ringway().mpiexec(ranks);
        job.args(["--hosts", places]).arg(program());
        job.arg("collectives")
            .env("RINGWAY_LAUNCH_PREFETCH", prefetch);
        hosts.at_head(&job).run().passed(ranks);
    }
}

#[test]
fn misuse_is_refused_and_freed_teams_leave_nothing() {
    for (case, ranks) in [("misuse", 2), ("reforming", 2)] {
        let mut job = Mpi::ringway().mpiexec(ranks);
        job.arg(program()).arg(case).run().passed(ranks);
    }
}

#[test]
fn a_killed_process_fails_the_collectives_of_all_the_others() {
    for fabric in ["shm", "tcp"] {
        let mut parent = Mpi::ringway().isolated(program());
        (parent.arg("killed").env("RINGWAY_FABRICS", fabric).run()).passed(1);
    }
}

#[test]
fn a_rank_that_aborts_or_does_not_leave_ends_the_job() {
    let run = |case| Mpi::ringway().mpiexec(3).arg(program()).arg(case).run();
    let aborted = run("aborting").exited_with(7);
    assert_says(&aborted.stderr, &["rank 1", "the mesh is torn"]);
    let unleft = run("unleft");
    assert!(!unleft.status.success());
    assert_says(&unleft.stderr, &["rank 1"]);
}

#[test]
fn ranks_whose_settings_differ_do_not_join() {
    let script = r#"[ "$PMI_RANK" = 0 ] || export RINGWAY_COLLECTIVES_ALGORITHMS=bcast:tree; exec "$0" collectives"#;
    let mut job = Mpi::ringway().mpiexec(2);
    let ended = job.args(["sh", "-c", script]).arg(program()).run();
    assert!(!ended.status.success());
    assert_says(&ended.stderr, &["collectives.algorithms differs"]);
}

#[test]
fn the_examples_run_with_a_launcher_and_without() {
    let ringway = Mpi::ringway();
    let sum = ringway.compile_with_c_api(repository().join("bindings/c/examples/sum.c"));
    let mean = build_example("mean").join("mean");
    let said = |job: &mut std::process::Command| job.run().succeeded().stdout;
    let expected = "1 ranks, the last is 0, and their squares sum to 0\n";
    assert_eq!(said(&mut ringway.isolated(&sum)), expected);
    let expected = "4 ranks, the last is 3, and their squares sum to 14\n";
    assert_eq!(said(ringway.mpiexec(4).arg(&sum)), expected);
    let expected = "the mean of 1 to 1000 is 500.5\n";
    assert_eq!(said(&mut ringway.isolated(&mean)), expected);
    let expected = "the mean of 1 to 3000 is 1500.5\n".repeat(3);
    assert_eq!(said(ringway.mpiexec(3).arg(&mean)), expected);
}
