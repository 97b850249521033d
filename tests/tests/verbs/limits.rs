//! Some of the situations of docs/reliability.md, over verbs.

use crate::hosts::Hosts;
use crate::{passes, program};

#[test]
#[ignore = "takes half a minute"]
fn a_timer_closed_streams_a_flood_and_an_early_finalize_lose_nothing() {
    let guest = program("limits/guest");
    // An emulated CPU would do nothing but take a faster timer's signals.
    passes([1, 1], &format!("{guest} timer 5000"), 1000);
    passes([1, 1], &format!("{guest} closed"), 1000);
    passes([1, 1], program("limits/farewell"), 20);
    let reverse = program("limits/reverse");
    let flood = format!("env RINGWAY_UNEXPECTED_BUDGET=64KiB {reverse} 3000");
    passes([1, 1], &flood, 1000);
}

/// The lab's hosts are the only ones whose kernels a test may set.
#[test]
#[ignore = "repeats a test of shortages"]
fn under_strict_accounting_memory_that_is_not_there_is_an_error_and_no_bus_error() {
    let (mpiexec, shortage) = (Hosts::lab().mpiexec([1, 1]), program("limits/shortage"));
    let outcome = Hosts::lab().run(&format!(
        "cd /proc/sys/vm; trap 'echo 0 >overcommit_memory' EXIT
        awk '/^Committed_AS/ {{ print $2 + 80000 }}' /proc/meminfo >overcommit_kbytes
        echo 2 >overcommit_memory; {mpiexec} {shortage} allocation"
    ));
    assert!(
        outcome.stderr.contains("MPI_ERR_NO_MEM"),
        "{}",
        outcome.stderr
    );
}
