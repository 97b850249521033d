//! Ranks that are killed or stopped, broken networks, nonsense and absurd input. See
//! docs/reliability.md.

mod absurd;
mod bare;
mod killed;
mod long_runs;
mod nonsense;
mod partitions;
mod stopped;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use ringway_tests::{Ended, Mpi};
use tempfile::TempDir;

const FABRICS: [&str; 3] = ["shm", "tcp", "file"];

static ENDURE: LazyLock<PathBuf> = LazyLock::new(|| program("endure"));

fn program(name: &str) -> PathBuf {
    Mpi::ringway().compile(format!("faults/{name}.c"), &[])
}

/// A fabric, with a folder that only the file fabric may use.
struct Fabric {
    name: &'static str,
    folder: TempDir,
}

impl Fabric {
    fn new(name: &'static str) -> Fabric {
        let folder = tempfile::tempdir().unwrap();
        Fabric { name, folder }
    }

    fn choose<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("RINGWAY_FABRICS", self.name);
        command.env("RINGWAY_FILE_DIR", self.folder.path())
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.folder).unwrap().count()
    }
}

/// Adds `endure` and its arguments to a launcher's command line.
fn endure<'a>(job: &'a mut Command, arguments: &str) -> &'a mut Command {
    job.arg(&*ENDURE).args(arguments.split(' '))
}

#[track_caller]
fn assert_passed(ranks: usize, ended: Ended) {
    let stdout = ended.succeeded().stdout;
    assert_eq!(stdout.matches(" passed\n").count(), ranks, "{stdout}");
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    assert!(
        phrases.iter().all(|it| text.contains(it)),
        "{phrases:?} are not all in:\n{text}"
    );
}

/// The number that follows `word` in what `endure` printed.
#[track_caller]
fn number_after(word: &str, text: &str) -> i64 {
    let mut words = text.split_whitespace().skip_while(|&it| it != word);
    let number = words.nth(1).and_then(|it| it.parse().ok());
    number.unwrap_or_else(|| panic!("no number follows {word:?} in:\n{text}"))
}
