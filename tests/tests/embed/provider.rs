//! The provider by itself, in Debian's libfabric 1.x and in conda-forge's 2.x.

use std::process::Command;

use ringway_tests::{Mpi, Watched};

use crate::{FABRICS, assert_case_passes, through_provider};

/// A command for each libfabric, with that library's major version.
pub fn in_each_libfabric() -> [(&'static str, Command); 2] {
    let mut newer = through_provider("libfabric");
    newer.env("LD_LIBRARY_PATH", Mpi::peer("mpich").prefix().join("lib"));
    [("1", through_provider("libfabric")), ("2", newer)]
}

#[test]
fn fi_info_lists_the_provider_except_for_unsupported_hints() {
    for (major, mut command) in in_each_libfabric() {
        let script =
            "fi_info --version && fi_info && ! fi_info -c FI_HMEM && ! fi_info -t FI_EP_MSG";
        let ended = command.args(["sh", "-c", script]).run().succeeded();
        let version = format!("libfabric: {major}.");
        for words in [&version, "provider: ringway\n", "type: FI_EP_RDM"] {
            assert!(ended.stdout.contains(words), "{}", ended.stdout);
        }
        assert_eq!(ended.stderr.matches("fi_getinfo: -61").count(), 2);
    }
}

#[test]
fn fi_pingpong_passes_its_data_check() {
    // The client starts once the server listens.
    let script = r#"fi_pingpong "$@" >/dev/null & server=$!
        until PATH=$PATH:/usr/sbin ss -Htln sport = 47592 | grep -q .; do sleep 0.02; done
        fi_pingpong "$@" 127.0.0.1 && wait $server"#;
    for (fabric, mode) in FABRICS.into_iter().zip(["tagged", "msg"]) {
        for (_, mut command) in in_each_libfabric() {
            command
                .env("RINGWAY_FABRICS", fabric)
                .args(["sh", "-c", script, "sh"]);
            command.args([
                "-p", "ringway", "-e", "rdm", "-c", "-I", "3", "-S", "all", "-m", mode,
            ]);
            let table = command.run().succeeded().stdout;
            for size in ["1 ", "64k ", "4m "] {
                assert!(table.lines().any(|it| it.starts_with(size)), "{table}");
            }
        }
    }
}

#[test]
fn descriptors_lose_no_wake_up_and_automatic_progress_needs_no_call() {
    let program = Mpi::ringway().compile("embed/waiting.c", &["-lfabric", "-pthread"]);
    for case in [
        "descriptors",
        "ping_pong",
        "lost_peer",
        "automatic",
        "by_setting",
        "events",
    ] {
        for (fabric, (_, mut command)) in FABRICS.into_iter().zip(in_each_libfabric()) {
            assert_case_passes(command.env("RINGWAY_FABRICS", fabric).arg(&program), case);
        }
    }
}

#[test]
fn receives_that_are_not_posted_match_and_fail_as_posted_ones_do() {
    let program = Mpi::ringway().compile("embed/polling.c", &["-lfabric"]);
    for case in ["matching", "interruptions"] {
        assert_case_passes(through_provider("libfabric").arg(&program), case);
    }
}

#[test]
fn every_provider_call_keeps_to_libfabrics_manual() {
    let program = Mpi::ringway().compile("embed/provider.c", &["-lfabric", "-pthread"]);
    let cases = "refusals messages flood errors peeking multi_receive completions vectors threads reopening delivery versions";
    for case in cases.split(' ') {
        for (fabric, (_, mut command)) in FABRICS.into_iter().zip(in_each_libfabric()) {
            assert_case_passes(command.env("RINGWAY_FABRICS", fabric).arg(&program), case);
        }
    }

    let mut command = through_provider("libfabric");
    command.env("RINGWAY_SHM_EAGER_LIMIT", "much").arg(program);
    let stderr = command.arg("messages").run().exited_with(99).stderr;
    assert!(stderr.contains("RINGWAY_SHM_EAGER_LIMIT"), "{stderr}");
}
