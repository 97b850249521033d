//! Settings in real jobs. The parser's own tests are in `tuning/`.

use ringway_tests::{Mpi, Watched};

use crate::{User, assert_says, program};

/// A job of random, checked traffic, with these variables for each rank.
fn traffic(user: &User, ranks: &[&str]) -> ringway_tests::Ended {
    let rank = |variables: &&str| {
        let flags = variables
            .split_whitespace()
            .map(|it| format!("-env RINGWAY_{it} "));
        format!("{}\"$0\" 41 25", String::from_iter(flags))
    };
    let script = format!(
        "mpiexec {}",
        Vec::from_iter(ranks.iter().map(rank)).join(" : ")
    );
    user.shell(&script).arg(program("mpi/traffic")).run()
}

#[test]
fn ranks_whose_settings_differ_talk_correctly() {
    let user = User::new();
    for ranks in [
        [
            "SHM_EAGER_LIMIT=0 SHM_COPY=kernel SHM_KERNEL_CHUNK_SIZE=16385 PROGRESS_SPIN=0",
            "SHM_EAGER_LIMIT=1m SHM_COPY=pipeline SHM_POOL_SIZE=0 UNEXPECTED_BUDGET=0",
            "SHM_EAGER_LIMIT=13k SHM_CHUNK_SIZE=1025 FABRICS=shm,tcp",
        ],
        [
            "FABRICS=tcp TCP_EAGER_LIMIT=0 TCP_CHUNK_SIZE=4097",
            "FABRICS=shm,tcp TCP_EAGER_LIMIT=1m SHM_EAGER_LIMIT=0",
            "FABRICS=tcp,shm TCP_EAGER_LIMIT=70001 UNEXPECTED_BUDGET=1k",
        ],
    ] {
        let ended = traffic(&user, &ranks).succeeded();
        assert_eq!(ended.stdout.matches(" passed").count(), 3, "{ranks:?}");
    }
}

#[test]
fn ranks_that_cannot_talk_name_the_setting() {
    let user = User::new();
    user.run("mkdir a b").succeeded();
    for (ranks, setting) in [
        (["FABRICS=shm", "FABRICS=tcp"], "`fabrics`"),
        (
            ["FABRICS=file FILE_DIR=a", "FABRICS=file FILE_DIR=b"],
            "file.dir",
        ),
    ] {
        let ended = traffic(&user, &ranks);
        assert!(!ended.status.success());
        assert_says(&ended.stderr, &[setting]);
    }
}

#[test]
fn each_installed_sample_profile_runs_a_job_with_no_warning() {
    let profiles = Mpi::ringway().prefix().join("share/ringway/profiles");
    for name in ["latency", "throughput", "shared"] {
        let user = User::new();
        let mut job = user.shell(r#"mpiexec --config "$0" -n 2 "$1" 42 30"#);
        job.arg(profiles.join(format!("{name}.toml")));
        let ended = job.arg(program("mpi/traffic")).run().succeeded();
        assert_eq!((ended.stdout.lines().count(), &*ended.stderr), (2, ""));
    }
}

#[test]
fn config_takes_the_place_of_its_variable_when_info_loads_the_tools() {
    let user = User::new();
    user.write("mine.toml", "tools = ['profile']");
    let info = user.json("RINGWAY_CONFIG=missing ringway info --json --config mine.toml");
    assert_eq!(info["tools"][0]["listed"], "profile");
}
