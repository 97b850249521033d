//! Zero-copy messages over verbs. The C program holds the checks.

use ringway_tests::Mpi;

use crate::cluster::Cluster;

#[track_caller]
fn passes(profile: &str, cases: &[&str]) {
    let program = Mpi::ringway().compile("embed/loans.c", &["-lringway"]);
    let (cluster, library) = (
        Cluster::new(1, profile),
        Mpi::ringway().prefix().join("lib"),
    );
    for case in cases {
        let line = r#"LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$LIBRARY "$PROGRAM" "$CASE""#;
        let mut command = cluster.on("a", line);
        command.env("RINGWAY_FABRICS", "verbs").env("CASE", case);
        command.env("PROGRAM", &program).env("LIBRARY", &library);
        assert_eq!(cluster.run(&mut command).succeeded().stdout, "passed\n");
    }
}

#[test]
fn loans_work_over_verbs_and_survive_killed_peers() {
    passes("mlx5", &["forms", "killed_sender", "killed_receiver"]);
}

#[test]
fn a_loan_is_read_from_memory_that_is_registered_once() {
    passes("mlx5", &["registered"]);
    passes("no-copy-on-fork", &["registered"]);
}
