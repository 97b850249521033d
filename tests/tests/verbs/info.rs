//! What `ringway info` and `ringway run --verbose` say of an adapter.

use ringway_tests::Mpi;

use crate::hosts::{Hosts, quoted};
use crate::{locking_at_most, program};

/// The lines about verbs, when `before` starts the command.
fn verbs_lines(before: &str) -> String {
    let ringway = quoted(&Mpi::ringway().prefix().join("bin/ringway"));
    let line = format!("{before} {ringway} info | sed -n '/^Fabrics/,$p' | grep -A1 '^  verbs'");
    Hosts::lab().run(&line).exited_with(0).stdout
}

#[test]
#[ignore = "slow under emulation"]
fn info_names_the_port_and_the_remedy_for_a_low_limit_or_a_port_that_is_down() {
    let down = "trap 'ip link set eth0 up; sleep 2' EXIT; ip link set eth0 down;";
    for (before, parts) in [
        ("", [" usable", "rxe0 port 1: RoCE v2 at 198.51.100.1"]),
        (
            &locking_at_most(1024),
            ["shrinks verbs.buffers", "limits.conf"],
        ),
        (&locking_at_most(0), ["unusable", "limits.conf"]),
        (down, ["rxe0 port 1 is not active", "interface up"]),
    ] {
        let lines = verbs_lines(before);
        assert!(parts.iter().all(|it| lines.contains(it)), "{lines}");
    }
}

#[test]
fn verbose_says_that_the_hosts_got_verbs() {
    let hosts = Hosts::any();
    let job = format!(
        "{} --verbose {}",
        hosts.mpiexec([1, 1]),
        program("mpi/hello")
    );
    let ([a, b], stderr) = (&hosts.names, hosts.run(&job).exited_with(0).stderr);
    assert!(
        stderr.contains(&format!("between {a} and {b}: verbs")),
        "{stderr}"
    );
}
