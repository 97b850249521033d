//! The libfabric provider's RMA and atomics, between two endpoints that have only verbs.

use ringway_tests::Mpi;

use crate::cluster::Cluster;

/// Returns how many bytes the adapter read.
fn run(source: &str, cases: &str) -> u64 {
    let (cluster, ringway) = (Cluster::new(1, "mlx5,reorder=1"), Mpi::ringway());
    let program = ringway.compile(source, &["-fwrapv", "-lfabric"]);
    // Other builds of libfabric link to more of libibverbs than the simulated adapter has.
    let core = Mpi::peer("impi").prefix().join("lib/libfabric.so.1");
    std::os::unix::fs::symlink(core, cluster.folder().join("libfabric.so.1")).unwrap();
    for case in cases.split(' ') {
        let mut command = cluster.on("a", r#""$RINGWAY" env libfabric "$PROGRAM" "$CASE""#);
        command.env("RINGWAY", ringway.prefix().join("bin/ringway"));
        command.env("PROGRAM", &program).env("CASE", case);
        let ended = cluster.run(command.env("RINGWAY_FABRICS", "verbs"));
        assert_eq!(ended.succeeded().stdout, "passed\n");
    }
    cluster.total().read_bytes.iter().sum()
}

#[test]
fn long_reads_and_writes_go_by_the_adapter() {
    // Four modes of registration each write and read more than 3 MiB.
    assert!(run("embed/rma.c", "every_length") > 4 * 2 * (3 << 20));
}

#[test]
fn accesses_are_checked_ordered_and_reported() {
    run("embed/rma.c", "vectors refusals events order reused_key");
    run("embed/atomics.c", "every_operation");
}
