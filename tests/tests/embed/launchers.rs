//! The provider under each kind of launcher.

use ringway_tests::{Hosts, Mpi, Slurm, Watched, allowed_cpus, assert_says};
use ringway_tests::{mount_open_mpi, open_mpi};

use crate::{installed, through_provider};

#[test]
fn open_mpis_launchers_pass_the_provider_to_other_hosts_beside_the_users_own_variables() {
    let (hosts, folder) = (Hosts::new(&["n1"]), tempfile::tempdir().unwrap());
    hosts.administer("n1", &mount_open_mpi());
    let ringway = installed("bin/ringway");
    // The variables of plain `ringway env` are there first, as after a module file.
    let start = || {
        let mut command = Mpi::ringway().command("ringway");
        command.arg("env").arg(&ringway).args(["env", "openmpi"]);
        command
    };
    let (mut fourth, mut fifth) = (start(), start());
    fourth.arg("unshare");
    fifth.arg(Mpi::peer("ompi").prefix().join("bin/mpiexec"));
    for mut job in [open_mpi(fourth), fifth] {
        job.env("TMPDIR", folder.path()).env("OWN", "given");
        job.args([
            "--allow-run-as-root",
            "--host",
            "n1",
            "-x",
            "OWN",
            "sh",
            "-c",
        ]);
        job.arg("echo $(uname -n) $OWN $OMPI_MCA_mtl $FI_PROVIDER $FI_PROVIDER_PATH");
        let ended = hosts.at_head(&job).run().succeeded();
        let folder = installed("lib/libfabric").canonicalize().unwrap();
        assert_eq!(
            ended.stdout,
            format!("n1 given ofi ringway {}\n", folder.display())
        );
        assert!(!ended.stderr.contains("LD_AUDIT"), "{}", ended.stderr);
    }
}

#[test]
fn an_endpoint_learns_its_jobs_span_and_crowding_from_slurm_and_flux() {
    let program = Mpi::ringway().compile("embed/provider.c", &["-lfabric", "-pthread"]);
    let (slurm, crowd) = (Slurm::shared(), allowed_cpus().len() + 1);
    let (one_host, several) = ("has shm, because", "has shm and tcp, because");
    for (options, expected) in [
        (format!("-N 1 -n {crowd} -O"), [one_host, "too few CPUs"]),
        ("-N 2 -n 2".into(), [several, "a CPU each"]),
        ("-N 1 -n 1".into(), [several, "a CPU each"]),
    ] {
        let mut job = Mpi::ringway().command("ringway");
        job.args(["env", "libfabric", "srun"])
            .args(options.split(' '));
        job.env("RINGWAY_LOG", "debug")
            .arg(&program)
            .arg("any_host");
        assert_says(&slurm.at_login(&job).run().succeeded().stderr, &expected);
    }
    for (ranks, hosts, expected) in [
        (crowd, 1, [one_host, "too few CPUs"]),
        (crowd, crowd, [several, "a CPU each"]),
    ] {
        let mut task = through_provider("libfabric");
        task.env("FLUX_JOB_SIZE", ranks.to_string())
            .env("FLUX_JOB_NNODES", hosts.to_string());
        task.env("RINGWAY_LOG", "debug")
            .arg(&program)
            .arg("any_host");
        assert_says(&task.run().succeeded().stderr, &expected);
    }
}
