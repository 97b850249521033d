//! Other people's MPI programs, and the outcomes of mpi4py's suite.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use crate::{Mpi, Watched, repository};

/// The folder of a set of programs that `scripts/install-programs` knows, installed if need be.
pub fn programs(name: &str) -> PathBuf {
    let mut script = Command::new(repository().join("scripts/install-programs"));
    let ended = script.arg(name).run_within(Duration::from_secs(1800));
    ended.succeeded().stdout.trim_end().into()
}

/// Unpacks the distribution's packages into `tree`, with the libraries that this system lacks.
pub fn unpack(tree: &Path, packages: &[&str]) {
    let mut script = Command::new(repository().join("scripts/unpack-packages"));
    let ended = script
        .arg(tree)
        .args(packages)
        .run_within(Duration::from_secs(600));
    ended.succeeded();
}

/// A command that sees the packages in `tree` as installed, and has no network but loopback.
pub fn installed(tree: &Path) -> Command {
    let mut unshare = Mpi::ringway().isolated("unshare");
    let script = r#"mount -t overlay -o "lowerdir=$0/usr:/usr" none /usr && exec "$@""#;
    unshare.args(["--mount", "sh", "-c", script]).arg(tree);
    unshare
}

/// A command that puts the distribution's Open MPI at its packages' own paths.
pub fn mount_open_mpi() -> String {
    static TREE: OnceLock<PathBuf> = OnceLock::new();
    let tree = TREE.get_or_init(|| {
        let mut unpack = Command::new(repository().join("scripts/unpack-openmpi"));
        let ended = unpack.run_within(Duration::from_secs(600)).succeeded();
        ended.stdout.trim_end().into()
    });
    format!(
        "mount -t overlay -o lowerdir='{}/usr:/usr' none /usr",
        tree.display()
    )
}

/// Has `unshare` run that Open MPI's launcher.
pub fn open_mpi(mut unshare: Command) -> Command {
    let script = format!(r#"{} && exec mpirun.openmpi "$@""#, mount_open_mpi());
    unshare.args(["--mount", "sh", "-c", &script, "sh"]);
    unshare
}

/// The outcome of each test of mpi4py's suite on rank 0, by name: `ok`, `skipped`, `FAIL` or `ERROR`.
/// A failure on any rank shows in the job's exit status.
pub struct Mpi4py(pub BTreeMap<String, String>);

impl Mpi4py {
    /// A rank's command line, to which the options of the suite's `main.py` may be added. Rank 0
    /// lists its tests on standard output, and the others report failures on standard error.
    pub fn command_line() -> [PathBuf; 7] {
        let home = programs("mpi4py");
        let script = r#"[ "$PMI_RANK" != 0 ] || exec "$0" "$@" -v 2>&1; exec "$0" "$@" -q"#;
        let (python, main) = (home.join("bin/python"), home.join("test/main.py"));
        [
            "sh".into(),
            "-c".into(),
            script.into(),
            python,
            "-B".into(),
            main,
            "--no-builddir".into(),
        ]
    }

    /// Reads a job's standard output. The suite must have ended.
    #[track_caller]
    pub fn of(stdout: &str) -> Mpi4py {
        let mut outcomes = BTreeMap::new();
        for line in stdout.lines().filter(|it| it.starts_with("test")) {
            if let Some((test, outcome)) = line.split_once(") ... ")
                && let Some((_, name)) = test.split_once(" (")
            {
                outcomes.insert(name.into(), outcome.split(' ').next().unwrap().into());
            }
        }
        let summary = format!("\nRan {} test", outcomes.len());
        assert!(stdout.contains(&summary), "no {summary:?} in {stdout}");
        Mpi4py(outcomes)
    }

    /// The names of the tests that passed, or of the others.
    pub fn tests(&self, has_passed: bool) -> Vec<&str> {
        let chosen = self
            .0
            .iter()
            .filter(|(_, outcome)| (*outcome == "ok") == has_passed);
        chosen.map(|(name, _)| &**name).collect()
    }
}
