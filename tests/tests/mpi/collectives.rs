//! Collectives against serial references.

use ringway_tests::Mpi;

use crate::{assert_passes, job, program};

#[test]
fn every_collective_gives_the_serial_result_on_1_to_9_ranks() {
    for ranks in 1..=9 {
        assert_passes(ranks, job(ranks, "collectives").arg(ranks.to_string()));
    }
}

#[test]
fn they_do_when_no_send_is_buffered_and_every_wait_sleeps() {
    for ranks in [2, 6] {
        let mut job = job(ranks, "collectives");
        job.env("RINGWAY_SHM_EAGER_LIMIT", "0");
        job.env("RINGWAY_UNEXPECTED_BUDGET", "0");
        assert_passes(ranks, job.env("RINGWAY_PROGRESS_SPIN", "0").arg("20"));
    }
}

#[test]
#[ignore = "takes half a minute"]
fn they_do_on_many_ranks() {
    for ranks in [13, 16, 35] {
        assert_passes(ranks, job(ranks, "collectives").args(["30", "200000"]));
    }
}

#[test]
fn the_move_to_shared_memory_changes_no_bit_and_stalls_no_message() {
    for ranks in [2, 4, 5, 7, 12] {
        assert_passes(ranks, job(ranks, "board").args(["20", "more"]));
    }
}

#[test]
fn a_job_ends_whichever_barrier_is_the_first_in_shared_memory() {
    for barriers in ["15", "16", "17"] {
        assert_passes(32, job(32, "board").arg(barriers));
    }
}

/// In a user namespace, even root is held to the limit on descriptors in flight.
#[test]
fn many_ranks_connect_though_few_descriptors_may_be_in_flight() {
    for limit in ["-S -n 24", "-n 24"] {
        let mut job = Mpi::ringway().mpiexec(100);
        job.args(["unshare", "--map-root-user", "bash", "-c"])
            .arg(format!("ulimit {limit}; exec \"$0\" 1"));
        assert_passes(100, job.arg(program("board")));
    }
}

#[test]
fn every_operation_on_every_type_agrees_with_c() {
    let mpi = Mpi::ringway();
    // Optimising its hundreds of loops takes far longer than running them.
    let program = mpi.compile("mpi/reductions.c", &["-O0"]);
    for ranks in [2, 3] {
        assert_passes(ranks, mpi.mpiexec(ranks).arg(&program));
    }
}
