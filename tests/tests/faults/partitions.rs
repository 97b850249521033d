//! A network that loses packets, in mid-traffic. The firewall is that of one of the test's hosts.

use std::thread::sleep;
use std::time::{Duration, Instant};

use ringway_tests::{Hosts, Mpi, Running, Watched};

use crate::{assert_passed, assert_says, endure, number_after, program};

/// Leaves the remote shell alone, so that the library is on its own.
const NOT_SSH: &str = "tcp dport != 2222";

/// Two ranks on host `a` and the hub on `b`, once they are at work.
fn working(hosts: &Hosts, kind: &str, timeout: &str) -> Running {
    let mut job = Mpi::ringway().mpiexec(3);
    job.args(["--hosts", "a,b"])
        .env("RINGWAY_TCP_TIMEOUT", timeout);
    let job = hosts
        .at_head(endure(&mut job, &format!("{kind} 2 1 input")))
        .start();
    job.await_stdout(|it| it.contains("process"));
    job
}

/// Applies a rule to the packets that come to a host.
fn filter(hosts: &Hosts, host: &str, rule: &str) {
    let chain = "chain input { type filter hook input priority 0";
    let script = format!("nft 'table inet faults {{ {chain}; iif eth0 {rule}; }}; }}'");
    hosts.administer(host, &script);
}

/// Waits until the rule has met that many packets.
fn await_packets(hosts: &Hosts, host: &str, count: i64) {
    let deadline = Instant::now() + Duration::from_secs(100);
    while number_after("packets", &hosts.administer(host, "nft list ruleset")) < count {
        assert!(Instant::now() < deadline, "the traffic has stopped");
        sleep(Duration::from_millis(50));
    }
}

fn mend(hosts: &Hosts, host: &str) {
    hosts.administer(host, "nft delete table inet faults");
}

#[test]
fn a_job_recovers_from_lost_packets_and_from_a_short_partition() {
    let hosts = Hosts::new(&["a", "b"]);
    for host in ["a", "b"] {
        filter(&hosts, host, "numgen random mod 50 0 counter drop");
    }
    let job = working(&hosts, "mixed", "30s");
    for host in ["a", "b"] {
        await_packets(&hosts, host, 20);
        mend(&hosts, host);
    }
    filter(&hosts, "b", "counter drop");
    await_packets(&hosts, "b", 1);
    sleep(Duration::from_secs(2));
    mend(&hosts, "b");
    assert_passed(3, job.wait());
}

/// Only one direction is cut, which each side must notice all the same.
#[test]
fn a_lasting_partition_is_named_to_every_rank_once_the_timeout_has_passed() {
    let hosts = Hosts::new(&["a", "b"]);
    let jobs = ["rendezvous", "collectives", "locks"].map(|kind| working(&hosts, kind, "5s"));
    filter(&hosts, "b", &format!("{NOT_SSH} drop"));
    for job in jobs {
        let stdout = job.await_stdout(|it| it.matches("after").count() == 3 && it.ends_with('\n'));
        assert_says(&stdout, &["stopped answering", "tcp.timeout"]);
        assert_eq!(stdout.matches("lost rank 2 ").count(), 2, "{stdout}");
        assert_eq!(stdout.matches("lost rank").count(), 3, "{stdout}");
        assert!(!stdout.contains("exited"), "{stdout}");
        let delay = Duration::from_micros(number_after("after", &stdout) as u64);
        assert!((4..60).contains(&delay.as_secs()), "{stdout}");
    }
}

#[test]
fn a_connection_that_a_firewall_resets_is_named_without_a_wait() {
    let hosts = Hosts::new(&["a", "b"]);
    let job = working(&hosts, "writes", "3600s");
    filter(&hosts, "b", &format!("{NOT_SSH} reject with tcp reset"));
    job.await_stdout(|it| it.contains("lost rank 2 of MPI_COMM_WORLD: at 10.77.0.3"));
}

#[test]
fn a_collective_that_waits_for_a_neighbour_fails_over_a_loss_on_another_host() {
    let (hosts, mut job) = (Hosts::new(&["a", "b"]), Mpi::ringway().mpiexec(3));
    job.args(["--hosts", "a:2,b"]).arg(program("bystander"));
    let job = hosts.at_head(job.env("RINGWAY_TCP_TIMEOUT", "5s")).start();
    job.await_stdout(|it| it.contains("waiting"));
    filter(&hosts, "b", &format!("{NOT_SSH} reject with tcp reset"));
    job.await_stdout(|it| it.contains("MPI_Allreduce: lost rank 2 of MPI_COMM_WORLD"));
}
