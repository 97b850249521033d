//! Stock MPICH between the hosts, with the libfabric provider under it.

use ringway_tests::Mpi;

use crate::hosts::{Hosts, quoted};
use crate::program;

#[test]
#[ignore = "MPICH takes a minute to start in the lab"]
fn mpich_runs_random_traffic_over_verbs_through_the_provider() {
    let (hosts, mpich) = (Hosts::any(), Mpi::peer("mpich"));
    let ringway = quoted(&Mpi::ringway().prefix().join("bin/ringway"));
    let [library, mpiexec] = ["lib", "bin/mpiexec"].map(|it| quoted(&mpich.prefix().join(it)));
    let outcome = hosts.run(&format!(
        "FI_LOG_LEVEL=trace LD_LIBRARY_PATH={library} {ringway} env mpich \
         {mpiexec} -hosts {} -n 2 {} 1 6",
        hosts.names.join(","),
        program("mpi/traffic")
    ));
    let outcome = outcome.exited_with(0);
    assert_eq!(outcome.stdout.matches(" passed\n").count(), 2);
    assert_eq!(
        outcome.stderr.matches("verbs]").count(),
        2,
        "{}",
        outcome.stderr
    );
    assert!(outcome.packets >= 100, "{}", outcome.packets);
}
