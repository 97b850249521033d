//! The provider's node and service names.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ringway_tests::{Hosts, Mpi, Watched, assert_says};

use crate::{FABRICS, assert_case_passes, installed, through_provider};

fn program() -> PathBuf {
    Mpi::ringway().compile("embed/names.c", &["-lfabric"])
}

/// The program, with its key in `folder`.
fn with_key_in(folder: &Path) -> Command {
    let mut command = through_provider("libfabric");
    command.env("XDG_CONFIG_HOME", folder).arg(program());
    command
}

#[test]
fn a_client_finds_a_server_by_each_form_of_its_name() {
    let folder = tempfile::tempdir().unwrap();
    for (fabric, case) in FABRICS.into_iter().zip(["as_bytes", "as_text"]) {
        assert_case_passes(
            with_key_in(folder.path()).env("RINGWAY_FABRICS", fabric),
            case,
        );
    }
}

#[test]
fn only_the_users_private_key_opens_a_name() {
    let folder = tempfile::tempdir().unwrap();
    let (key, run) = (folder.path().join("ringway/names.key"), || {
        with_key_in(folder.path()).arg("stranger").run()
    });
    assert_says(
        &run().succeeded().stderr,
        &["other/ringway/names.key", "the same file"],
    );
    assert_eq!(
        fs::metadata(&key).unwrap().permissions().mode() & 0o777,
        0o600
    );

    let text = fs::read_to_string(&key).unwrap();
    fs::write(&key, format!("\u{feff}{}\r\n", text.trim())).unwrap();
    run().succeeded();
    fs::write(&key, &text[1..]).unwrap();
    assert_says(&run().exited_with(99).stderr, &["names.key", "damaged"]);
    fs::set_permissions(&key, PermissionsExt::from_mode(0o644)).unwrap();
    assert_says(&run().exited_with(99).stderr, &["names.key", "chmod 600"]);
}

#[test]
fn a_client_finds_a_server_on_another_host() {
    // The hosts share a home folder, and so the key.
    let hosts = Hosts::new(&["n1"]);
    let mut server = Mpi::ringway().command("ringway");
    server.args(["env", "libfabric"]).arg(program());
    let server = hosts
        .at_head(server.args(["serve", "head", "7000"]))
        .start();
    server.await_stdout(|it| it == "ready\n");
    let (ringway, program) = (installed("bin/ringway"), program());
    let client = format!("{ringway:?} env libfabric {program:?} call head 7000");
    assert_eq!(hosts.administer("n1", &client), "passed\n");
    server.wait().succeeded();
}

#[test]
#[ignore = "waits 10 s for a server"]
fn a_client_gives_up_on_a_name_that_nobody_serves() {
    let folder = tempfile::tempdir().unwrap();
    let ended = with_key_in(folder.path()).arg("absent").run().succeeded();
    assert_says(
        &ended.stderr,
        &["cannot find an endpoint at 127.0.0.1:7000"],
    );
}
