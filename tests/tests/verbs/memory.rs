//! Registered memory: stale pages, `fork`, and a low `ulimit -l`.

use crate::hosts::Hosts;
use crate::{locking_at_most, passes, program};

#[test]
fn memory_that_comes_back_at_the_same_address_never_gives_stale_bytes() {
    passes([1, 1], program("verbs/memory"), 700);
}

#[test]
fn fork_and_system_during_a_transfer_harm_neither_process() {
    passes([1, 1], &format!("{} fork", program("verbs/memory")), 1500);
}

#[test]
fn a_low_limit_on_locked_memory_shrinks_the_buffers_and_pipelines_long_messages() {
    // Under 64 KiB no long message can be pinned. Where only one rank has a limit, the other's can,
    // and is then read in pieces or, if not even one fits, sent again by frames.
    for (limits, seed) in [([64, 64], 4), ([1 << 20, 256], 5), ([1 << 20, 24], 6)] {
        let [first, second] = limits.map(locking_at_most);
        let rank = format!(
            "sh -c '[ $PMI_RANK = 0 ] && exec {first} \"$@\"; exec {second} \"$@\"' - {} {seed} 4",
            program("mpi/traffic")
        );
        passes([1, 1], &rank, 100);
    }
}

#[test]
fn where_nothing_fits_the_error_gives_the_limit_the_need_and_the_remedy() {
    let (limited, hello) = (locking_at_most(8), program("mpi/hello"));
    let outcome = Hosts::any().run(&format!("RINGWAY_FABRICS=verbs {limited} {hello}"));
    assert_ne!(outcome.status, 0);
    for words in ["`ulimit -l` is 8 KiB", "needs 16 KiB", "raise it"] {
        assert!(outcome.stderr.contains(words), "{}", outcome.stderr);
    }
}
