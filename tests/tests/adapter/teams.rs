//! Teams with no MPI, over verbs.

use ringway_tests::Mpi;

use crate::cluster::Cluster;

#[test]
fn a_job_with_no_mpi_makes_its_collectives_over_verbs() {
    let program = Mpi::ringway().compile_with_c_api("embed/team.c");
    let cluster = Cluster::new(3, "mlx5,reorder=1");
    let mut job = cluster.mpiexec(&[2, 1, 1]);
    cluster.run(job.arg(&program).arg("collectives")).passed(4);
    assert!(cluster.host("a").bytes[0] > 1 << 20);
}
