//! Very many messages, very long ones, and last ones.

use crate::{FABRICS, Job};

fn flood(fabric: &str, words: &str) {
    let growth = Job::new(fabric, 2, &format!("limits/flood {words}")).figure("growth");
    assert!(growth * 1024 < 100_000_000, "{growth} KiB over {fabric}");
}

#[test]
fn a_receiver_that_probes_past_millions_of_messages_grows_by_under_100_mb() {
    flood("shm", "nonblocking 2000000 100");
}

/// `most` is in KiB. It allows for the sender's overshoot, and is less than all the payloads.
fn keeps_to_a_small_budget(fabric: &str, ranks: usize, count: usize, most: u64) {
    for sender in ["blocking", "nonblocking"] {
        let job = Job::new(fabric, ranks, &format!("limits/flood {sender} {count} 250"));
        let growth = job
            .set("RINGWAY_UNEXPECTED_BUDGET", "256KiB")
            .figure("growth");
        assert!(growth < most, "{growth} KiB over {fabric}");
    }
}

#[test]
fn the_budget_holds_for_either_kind_of_sender() {
    keeps_to_a_small_budget("shm", 2, 60_000, 10_000);
    keeps_to_a_small_budget("tcp", 2, 60_000, 10_000);
    // With more than two connections in use, a rank reads only those that its events name.
    keeps_to_a_small_budget("tcp", 5, 60_000, 10_000);
    keeps_to_a_small_budget("file", 2, 15_000, 3000);
}

#[test]
#[ignore = "takes half a minute"]
fn so_it_does_for_a_blocking_sender_and_over_tcp() {
    flood("shm", "blocking 5000000 8");
    flood("tcp", "nonblocking 2000000 100");
}

/// A search from the front would make each of ten times as many cost ten times as much.
fn reversed(fabric: &str, count: u32) {
    let cost = |count: u32| {
        let job = Job::new(fabric, 2, &format!("limits/reverse {count}"));
        // Both counts are then mostly past the budget, and polling adds no time.
        let job = job.set("RINGWAY_UNEXPECTED_BUDGET", &format!("{}", count * 200));
        job.set("RINGWAY_PROGRESS_SPIN", "0").figure("cost")
    };
    let (few, many) = (cost(count / 10), cost(count));
    assert!(many < 4 * few, "{few} and {many} ns each over {fabric}");
}

#[test]
fn sends_that_are_received_last_first_take_time_near_linear_in_their_count() {
    reversed("shm", 100_000);
    Job::new("shm", 2, "limits/reverse 100000").passes();
}

#[test]
#[ignore = "takes half a minute"]
fn they_do_over_the_other_fabrics() {
    reversed("tcp", 100_000);
    reversed("file", 20_000);
}

#[test]
fn sends_that_are_followed_at_once_by_finalize_reach_a_late_receiver() {
    for fabric in FABRICS {
        Job::new(fabric, 3, "limits/farewell").passes();
    }
}

#[test]
#[ignore = "needs 5 GiB of memory"]
fn messages_of_2_and_4_gib_and_a_little_more_have_the_right_bytes_and_counts() {
    for fabric in FABRICS {
        Job::new(fabric, 2, "limits/vast").passes();
    }
}
