//! The C API, as it is installed.

use std::fs;

use ringway_tests::{Mpi, Watched, repository, symbols};

use crate::{FABRICS, assert_case_passes, installed};

/// A shell that finds the installed tree, and has a folder of its own as `$0`.
fn shell(script: &str) -> String {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut shell = Mpi::ringway().tool("sh");
    shell
        .args(["-ec", script])
        .arg(folder.path())
        .current_dir(repository())
        .env("PKG_CONFIG_PATH", installed("lib/pkgconfig"))
        .env("LD_LIBRARY_PATH", installed("lib"));
    shell.run().succeeded().stdout
}

/// Builds an example that needs no launcher with pkg-config, as C99 and as C++, and runs it.
pub fn assert_example_ends_with(name: &str, ending: &str) {
    for compiler in [
        "cc -std=c99 -D_POSIX_C_SOURCE=200809",
        "c++ -std=c++11 -xc++",
    ] {
        let stdout = shell(&format!(
            r#"eval "set -- $(pkg-config --cflags --libs ringway)"
            {compiler} -pedantic -Wall -Wextra -Werror bindings/c/examples/{name}.c "$@" -o "$0/it"
            "$0/it""#
        ));
        assert!(stdout.ends_with(ending), "{stdout}");
    }
}

#[test]
fn the_event_loop_example_answers_each_question() {
    assert_example_ends_with("event_loop", "4 squared is 16\n5 squared is 25\n");
}

#[test]
fn the_example_of_registered_memory_fills_its_histogram() {
    let ending = "remainders: the longest was 0\n500 500 0 0 and the longest is 2.5\n";
    assert_example_ends_with("registered", ending);
}

/// Runs one case of a program under `tests/c/embed` over each of some fabrics.
#[track_caller]
pub fn assert_passes_over(fabrics: &[&str], source: &str, case: &str) {
    let program = Mpi::ringway().compile(source, &["-lringway", "-pthread"]);
    for fabric in fabrics {
        let mut command = Mpi::ringway().tool(&program);
        command.env("LD_LIBRARY_PATH", installed("lib"));
        assert_case_passes(command.env("RINGWAY_FABRICS", fabric), case);
    }
}

#[test]
fn every_c_api_call_does_what_the_header_says() {
    for case in "messages active one_sided registered event_loop misuse reopening".split(' ') {
        assert_passes_over(&FABRICS, "embed/api.c", case);
    }
}

#[test]
fn vectored_and_active_messages_completion_and_removal_do_what_the_header_says() {
    let program = Mpi::ringway().compile("embed/messages.c", &["-lringway"]);
    for fabric in FABRICS {
        let mut command = Mpi::ringway().tool(&program);
        assert_case_passes(command.env("LD_LIBRARY_PATH", installed("lib")), fabric);
    }
}

#[test]
fn the_server_example_serves_and_removes_its_clients() {
    let stdout = shell(
        r#"eval "set -- $(pkg-config --cflags --libs ringway)"
        cc -std=c99 -D_POSIX_C_SOURCE=200809 -pedantic -Wall -Wextra -Werror bindings/c/examples/server.c "$@" -o "$0/it"
        "$0/it""#,
    );
    assert!(
        stdout.contains("stored, and the sum is 3145728\n"),
        "{stdout}"
    );
    assert!(stdout.ends_with(" served 3 clients\n"), "{stdout}");
}

#[test]
fn the_c_library_and_the_provider_export_only_what_is_declared() {
    let exports = |library| symbols("--defined-only", &installed(library));
    let header = fs::read_to_string(installed("include/ringway.h")).unwrap();
    let code = header.lines().filter(|it| !it.starts_with("//"));
    let names = code.filter_map(|it| it.split_once('(')?.0.rsplit([' ', '*']).next());
    let declared = names
        .filter(|it| it.starts_with("ringway_"))
        .map(String::from);
    assert_eq!(exports("lib/libringway.so"), declared.collect());
    assert_eq!(
        exports("lib/libfabric/libringway-fi.so"),
        ["fi_prov_ini".into()].into()
    );
}
