//! Ringway's library under the launchers of Open MPI, MPICH and Slurm.

use std::path::PathBuf;
use std::process::Command;
use std::thread;

use ringway_tests::{Ended, Hosts, Mpi, Slurm, Watched, allowed_cpus, assert_says};
use ringway_tests::{mount_open_mpi, open_mpi};

use crate::{AS_LARGE, program};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Launcher {
    /// The distribution's Open MPI.
    OpenMpi,
    Prrte,
    Hydra,
    HydraByPort,
    SrunPmix,
    SrunPmi2,
}

use Launcher::*;

const ALL: [Launcher; 6] = [OpenMpi, Prrte, Hydra, HydraByPort, SrunPmix, SrunPmi2];
const PMIX: [Launcher; 3] = [OpenMpi, Prrte, SrunPmix];
const OPEN_MPIS_OPTIONS: [&str; 2] = ["--allow-run-as-root", "--oversubscribe"];

impl Launcher {
    /// Runs `ranks` ranks on one host. `fill` adds the program.
    fn run(self, ranks: usize, fill: impl FnOnce(&mut Command) -> &mut Command) -> Ended {
        let (count, folder) = (ranks.to_string(), tempfile::tempdir().unwrap());
        let mut job = match self {
            OpenMpi => {
                let mut job = open_mpi(Mpi::ringway().isolated("unshare"));
                job.args(OPEN_MPIS_OPTIONS).args(["-n", &count]);
                job
            }
            Prrte => Mpi::peer("ompi").mpiexec(ranks),
            Hydra | HydraByPort => {
                let mut job = Mpi::peer("mpich").mpiexec(ranks);
                job.args((self == HydraByPort).then_some("-pmi-port"));
                job
            }
            SrunPmix | SrunPmi2 => {
                let (slurm, mut job) = (Slurm::shared(), self.srun(&format!("-N 1 -n {count}")));
                return slurm.at_login(fill(&mut job)).run();
            }
        };
        // Open MPI's launchers share one folder in there, and race to make and remove it.
        fill(&mut job).env("TMPDIR", folder.path()).run()
    }

    fn srun(self, options: &str) -> Command {
        let mut job = Mpi::ringway().tool("srun");
        job.arg(if self == SrunPmix {
            "--mpi=pmix"
        } else {
            "--mpi=pmi2"
        });
        job.args(options.split(' '));
        job
    }

    /// How the name of the ranks' parent starts.
    fn daemon(self) -> &'static str {
        match self {
            OpenMpi => "mpirun.openmpi",
            Prrte => "prte",
            Hydra | HydraByPort => "hydra_pmi_proxy",
            SrunPmix | SrunPmi2 => "slurmstepd",
        }
    }
}

/// Runs `test` for all launchers at once, since each spends its time asleep.
fn under(launchers: &[Launcher], test: impl Fn(Launcher) + Sync) {
    let _cluster = Slurm::shared();
    thread::scope(|scope| {
        for &launcher in launchers {
            let (thread, test) = (thread::Builder::new().name(format!("{launcher:?}")), &test);
            thread.spawn_scoped(scope, move || test(launcher)).unwrap();
        }
    });
}

fn messages(ended: &Ended) -> Vec<&str> {
    let lines = ended.stderr.lines();
    lines.filter(|it| it.starts_with("ringway: ")).collect()
}

#[test]
fn ranks_know_their_host_its_crowding_and_the_process_that_yama_is_to_trust() {
    let cpus = allowed_cpus();
    assert!(cpus.len() > 1, "this test cannot run: it needs two CPUs");
    // A wrapper stays between the launcher and the rank.
    let bind = r#"shift "${PMI_RANK:-${PMI_ID:-$PMIX_RANK}}"; taskset -c "$1" "$0"; exit"#;
    under(&ALL, |launcher| {
        let programs = [
            (program("startup/facts"), " app 0 local 2"),
            (Mpi::ringway().compile_with_c_api("startup/facts.c"), ""),
        ];
        let cases = programs
            .iter()
            .flat_map(|it| [(it, cpus[1], 0), (it, cpus[0], 1)]);
        for ((program, more), second, is_crowded) in cases {
            let ended = launcher.run(2, |job| {
                job.args(["sh", "-c", bind]).arg(program);
                job.args([cpus[0], second].map(|it| it.to_string()))
            });
            let ended = ended.succeeded();
            for (rank, line) in ended.sorted_lines().into_iter().enumerate() {
                let facts = format!("{rank}/2{more} crowded {is_crowded} tracer ");
                assert!(line.starts_with(&(facts + launcher.daemon())), "{line}");
            }
            assert_eq!(
                (ended.stdout.lines().count(), messages(&ended)),
                (2, vec![])
            );
        }
    });
}

#[test]
fn each_program_of_a_pmix_job_has_its_number() {
    under(&[OpenMpi, Prrte], |launcher| {
        let facts = program("startup/facts");
        let ended = launcher.run(1, |job| job.arg(&facts).args([":", "-n", "2"]).arg(&facts));
        let ended = ended.succeeded();
        let starts = Vec::from_iter(ended.sorted_lines().into_iter().map(|it| &it[..9]));
        assert_eq!(starts, ["0/3 app 0", "1/3 app 1", "2/3 app 1"]);
    });
}

#[test]
fn a_process_that_a_rank_starts_under_pmix_is_a_job_of_its_own() {
    under(&PMIX, |launcher| {
        let [parent, hello] = ["launch/parent", "launch/hello"].map(program);
        let ended = launcher.run(2, |job| job.arg(parent).arg("during").arg(hello));
        let stdout = ended.succeeded().stdout;
        let counts = ["parent of 2", "0 of 1 sum 0"].map(|it| stdout.matches(it).count());
        assert_eq!(counts, [2, 2], "{stdout}");
    });
}

#[test]
fn a_session_under_pmix_waits_only_for_the_ranks_that_it_uses() {
    under(&PMIX, |launcher| {
        let folder = tempfile::tempdir().unwrap();
        let late = program("startup/late_session");
        let ended = launcher.run(3, |job| job.arg(late).arg(folder.path().join("file")));
        ended.passed(3);
    });
}

/// `ringway bench` joins through the Rust API, and makes several exchanges and barriers.
#[test]
fn the_benchmarks_run_under_pmix() {
    let ringway = Mpi::ringway().prefix().join("bin/ringway");
    let options = ["bench", "--sizes", "8", "--seconds", "0", "--json"];
    let check = |ended: Ended| {
        let stdout = ended.succeeded().stdout;
        serde_json::from_str::<serde_json::Value>(&stdout).expect("one rank reports");
    };
    under(&[OpenMpi, Prrte], |it| {
        check(it.run(2, |job| job.arg(&ringway).args(options)))
    });
    let mut across = SrunPmix.srun("-N 2 -n 2");
    check(
        Slurm::shared()
            .at_login(across.arg(&ringway).args(options))
            .run(),
    );
}

fn team_program() -> PathBuf {
    Mpi::ringway().compile_with_c_api("embed/team.c")
}

#[test]
fn a_job_with_no_mpi_makes_its_collectives_and_leaves_or_aborts() {
    under(&ALL, |launcher| {
        (launcher.run(3, |job| job.arg(team_program()).arg("collectives"))).passed(3);
        let aborted = launcher.run(3, |job| job.arg(team_program()).arg("aborting"));
        assert!(!aborted.status.success());
        assert_eq!(
            messages(&aborted),
            ["ringway: rank 1 aborted: the mesh is torn"]
        );
    });
}

#[test]
fn a_failure_of_every_rank_gives_one_message() {
    under(&ALL, |launcher| {
        let faults = program("startup/faults");
        let aborted = launcher.run(4, |job| job.arg(&faults).args(["abort", "-1"]));
        let refused = launcher.run(4, |job| {
            job.args(["env", "RINGWAY_SHM_EAGER_LIMIT=many"]);
            job.arg(&faults).args(["none", "0"])
        });
        for (ended, cause) in [(aborted, "MPI_Abort"), (refused, "RINGWAY_SHM_EAGER_LIMIT")] {
            assert!(!ended.status.success());
            let said = messages(&ended);
            assert!(said.len() == 1 && said[0].contains(cause), "{said:?}");
        }
    });
}

/// The job is ended either by the launcher or by a rank. Hydra's own kill may give the status 0.
#[test]
fn no_rank_is_left_waiting_for_one_that_has_ended() {
    thread::scope(|scope| {
        for how in ["before", "quietly", "crash", "exit", "unawaited"] {
            scope.spawn(move || {
                under(&ALL, |launcher| {
                    let faults = program("startup/faults");
                    let ended = launcher.run(3, |job| job.arg(faults).args([how, "1"]));
                    assert!(!ended.stdout.contains("passed"), "{how}: {ended:?}");
                    let said = messages(&ended);
                    assert!(said.len() <= 1, "{how}: {said:?}");
                    // These launchers do nothing about it, so no other rank has ended first.
                    if matches!((launcher, how), (Hydra | SrunPmi2, "before" | "quietly")) {
                        assert_says(&said.concat(), &["rank 1 ended before it joined the job"]);
                    }
                    let is_hydras = how == "exit" && launcher.daemon() == Hydra.daemon();
                    assert!(is_hydras || !ended.status.success(), "{how}: {ended:?}");
                });
            });
        }
    });
}

/// The survivor has the other's part of `MPI_Finalize`'s first barrier, and may well end normally.
#[test]
fn no_rank_is_left_waiting_for_one_that_dies_in_finalize() {
    under(&ALL, |launcher| {
        let faults = program("startup/faults");
        let ended = launcher.run(2, |job| job.arg(faults).args(["finalizing", "1"]));
        assert!(
            !ended.status.success() && messages(&ended).len() <= 1,
            "{ended:?}"
        );
    });
}

#[test]
fn a_rank_that_is_slow_to_start_has_not_ended() {
    let wait = r#"[ "${PMI_RANK:-${PMI_ID:-$PMIX_RANK}}" = 0 ] || sleep 5; exec "$0" none 0"#;
    under(&ALL, |launcher| {
        let faults = program("startup/faults");
        (launcher.run(2, |job| job.args(["sh", "-c", wait]).arg(faults))).passed(2);
    });
}

#[test]
fn a_setting_names_the_pmix_library_and_a_wrong_one_is_explained() {
    let own = Mpi::peer("ompi").prefix().join("lib/libpmix.so.2");
    let run = |library: &str| {
        Prrte.run(2, |job| {
            job.env("RINGWAY_LAUNCH_PMIX_LIBRARY", library);
            job.arg(program("startup/faults")).args(["none", "0"])
        })
    };
    run(own.to_str().unwrap()).passed(2);
    for (library, cause) in [
        ("/no/libpmix.so", "No such file"),
        ("libm.so.6", "PMIx_Init"),
    ] {
        let ended = run(library);
        assert!(!ended.status.success());
        assert_says(
            &ended.stderr,
            &[library, cause, "RINGWAY_LAUNCH_PMIX_LIBRARY"],
        );
    }
}

#[test]
fn pmix_variables_with_no_server_are_refused() {
    let mut rank = Mpi::ringway().isolated(program("launch/hello"));
    let library = Mpi::peer("ompi").prefix().join("lib/libpmix.so.2");
    rank.env("RINGWAY_LAUNCH_PMIX_LIBRARY", library);
    let ended = rank
        .envs([("PMIX_NAMESPACE", "gone"), ("PMIX_RANK", "0")])
        .run();
    assert!(!ended.status.success() && ended.stdout.is_empty());
    assert_says(&ended.stderr, &["cannot reach the launcher's server"]);
}

/// The ranks take the hosts in turn. A large job has the launcher's daemons fetch from each other.
#[test]
fn jobs_span_hosts_with_addresses_fetched_at_start_up_or_at_first_use() {
    under(&[OpenMpi, Prrte, Hydra, SrunPmix, SrunPmi2], |launcher| {
        let (slurm, folder) = (Slurm::shared(), tempfile::tempdir().unwrap());
        let hosts = (launcher.daemon() != SrunPmix.daemon()).then(|| Hosts::new(&["n1", "n2"]));
        // The hosts' `sshd` sees their mounts, and the launcher has its own.
        if let (Some(hosts), OpenMpi) = (&hosts, launcher) {
            for name in ["n1", "n2"] {
                hosts.administer(name, &mount_open_mpi());
            }
        }
        let run = |settings: &[String], program: PathBuf, arguments: &[&str]| {
            let mut job = match launcher {
                OpenMpi => open_mpi(Mpi::ringway().tool("unshare")),
                Prrte => Mpi::peer("ompi").command("mpiexec"),
                Hydra | HydraByPort => Mpi::peer("mpich").command("mpiexec"),
                SrunPmix | SrunPmi2 => launcher.srun("-w n1,n2 -m cyclic --ntasks-per-node 2"),
            };
            if matches!(launcher, OpenMpi | Prrte) {
                job.args(OPEN_MPIS_OPTIONS).env("TMPDIR", folder.path());
                job.args([
                    "--host",
                    "n1:2,n2:2",
                    "--map-by",
                    "node",
                    "--bind-to",
                    "none",
                ]);
            } else if launcher == Hydra {
                job.args(["-localhost", "head", "-hosts", "n1,n2", "-ppn", "1"]);
            }
            job.args(["-n", "4", "env"]).args(settings);
            job.arg(program).args(arguments);
            match &hosts {
                Some(hosts) => hosts.at_head(&job).run(),
                None => slurm.at_login(&job).run(),
            }
        };
        for settings in [vec![], vec![format!("{}={}", AS_LARGE.0, AS_LARGE.1)]] {
            let placed = run(&settings, program("launch/placement"), &[]).succeeded();
            let expected = ["0/4 n1 0/2", "1/4 n2 0/2", "2/4 n1 1/2", "3/4 n2 1/2"];
            assert_eq!(placed.sorted_lines(), expected);
            run(
                &settings,
                program("collectives/random"),
                &["1", "30", "10000"],
            )
            .passed(4);
            run(&settings, team_program(), &["collectives"]).passed(4);
        }
    });
}
