//! Jobs on several hosts, through a real ssh and sshd.

mod arrival;

use std::process::Command;

use ringway_tests::Hosts;

fn two_hosts() -> Hosts {
    Hosts::new(&["a", "b"])
}

/// As [`crate::ranks`], started on the head.
fn ranks(hosts: &Hosts, options: &str, script: &str) -> Command {
    hosts.at_head(&crate::ranks(options, script))
}

/// As [`crate::shell`], on the head.
fn shell(hosts: &Hosts, script: &str) -> Command {
    hosts.at_head(&crate::shell(script))
}
