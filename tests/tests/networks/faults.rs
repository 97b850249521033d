//! Peers that die, are cut off, or only compute.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use ringway_tests::{Hosts, Mpi, Running, Watched};

use crate::channels::{SOCKETS, library};
use crate::{assert_passes, assert_says};

const WAITS: [&str; 4] = ["recv", "iprobe", "long", "flood"];

pub fn program() -> &'static PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| Mpi::ringway().compile("networks/faults.c", &[]))
}

/// The launcher is kept from noticing, so that the library has to.
fn job(options: &[&str], how: &str, wait: &str) -> Command {
    let mut job = Mpi::ringway().mpiexec(2);
    job.args(options)
        .args(["sh", "-c", r#""$0" "$@"; exec sleep 600"#]);
    job.arg(program()).args([how, wait]);
    job.env("RINGWAY_TCP_TIMEOUT", "1s")
        .env("RINGWAY_LAUNCH_TIMEOUT", "600s");
    job
}

fn ending(job: &Running) -> String {
    job.await_stdout(|it| it.contains("ended: ") && it.ends_with('\n'))
}

#[test]
fn a_killed_rank_is_named_over_every_fabric() {
    let folder = tempfile::tempdir().unwrap();
    let library = library(SOCKETS, &folder);
    for fabric in ["tcp", "file", "channel"] {
        let cases =
            ["killed unseen", "killed unseen unconnected"].map(|how| WAITS.map(|wait| (how, wait)));
        let start = |(how, wait)| {
            let mut job = job(&[], how, wait);
            job.env("RINGWAY_FABRICS", fabric)
                .env("RINGWAY_FILE_DIR", folder.path());
            job.env("RINGWAY_CHANNEL_LIBRARY", &library).start()
        };
        for job in Vec::from_iter(cases.into_iter().flatten().map(start)) {
            assert_says(&ending(&job), &["lost rank 1", "exited"]);
        }
    }
}

/// Starts a job for each way of waiting, does the damage, and returns how each wait ended.
fn endings(damage: impl FnOnce(&Hosts)) -> Vec<String> {
    let hosts = Hosts::new(&["a", "b"]);
    let cases = WAITS
        .map(|wait| ("idle", wait))
        .into_iter()
        .chain([("unconnected", "recv")]);
    let start = |(how, wait)| {
        let job = hosts.at_head(&job(&["--hosts", "a,b"], how, wait)).start();
        job.await_stdout(|it| it.contains("waiting"));
        job
    };
    let mut jobs = Vec::from_iter(cases.map(start));
    damage(&hosts);
    jobs.last_mut().unwrap().stdin().write_all(b"\n").unwrap();
    jobs.iter().map(ending).collect()
}

#[test]
fn a_host_that_stops_answering_is_named() {
    for ending in endings(|hosts| hosts.cut("b")) {
        assert_says(&ending, &["lost rank 1", "at 10.77.0.3"]);
    }
}

#[test]
fn a_link_that_is_cut_at_this_end_is_named() {
    let cut = |hosts: &Hosts| drop(hosts.administer("a", "ip route add unreachable 10.77.0.3"));
    for ending in endings(cut) {
        assert_says(&ending, &["lost rank 1", "at 10.77.0.3"]);
    }
}

#[test]
fn a_peer_that_computes_for_far_longer_than_the_timeout_is_not_lost() {
    let hosts = Hosts::new(&["a", "b"]);
    let mut job = Mpi::ringway().mpiexec(2);
    job.args(["--hosts", "a,b"]).arg(program()).arg("compute");
    assert_passes(2, &mut hosts.at_head(job.env("RINGWAY_TCP_TIMEOUT", "1s")));
}
