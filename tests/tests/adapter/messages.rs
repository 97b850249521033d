//! The C API's vectored and active messages, completion, and removal of a peer, over verbs.

use ringway_tests::Mpi;

use crate::cluster::Cluster;

#[test]
fn the_c_apis_messages_pass_over_verbs() {
    let (cluster, ringway) = (Cluster::new(1, "mlx5,reorder=1"), Mpi::ringway());
    let program = ringway.compile("embed/messages.c", &["-lringway"]);
    let mut command = cluster.on(
        "a",
        r#"LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$LIB "$PROGRAM" verbs"#,
    );
    command
        .env("PROGRAM", program)
        .env("LIB", ringway.prefix().join("lib"));
    assert_eq!(cluster.run(&mut command).succeeded().stdout, "passed\n");
    assert!(cluster.host("a").bytes[0] > 0);
}
