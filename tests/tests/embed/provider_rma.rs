//! The provider's memory regions, RMA and atomics.

use ringway_tests::Mpi;

use crate::provider::in_each_libfabric;
use crate::{FABRICS, assert_case_passes};

fn assert_cases_pass(source: &str, cases: &str) {
    let program = Mpi::ringway().compile(source, &["-fwrapv", "-lfabric"]);
    for case in cases.split(' ') {
        for (fabric, (_, mut command)) in FABRICS.into_iter().zip(in_each_libfabric()) {
            assert_case_passes(command.env("RINGWAY_FABRICS", fabric).arg(&program), case);
        }
    }
}

#[test]
fn reads_and_writes_move_every_byte_in_the_promised_order() {
    assert_cases_pass(
        "embed/rma.c",
        "every_length vectors events order flood idle_target",
    );
}

#[test]
fn a_wrong_access_or_a_lost_target_is_an_error_and_touches_nothing() {
    assert_cases_pass(
        "embed/rma.c",
        "refusals reused_key lost_target absent_target",
    );
}

#[test]
fn a_region_does_not_close_under_a_transfer() {
    assert_cases_pass("embed/rma.c", "closing_midway");
}

#[test]
fn every_atomic_agrees_with_a_model() {
    let cases = "every_operation has_all_of_shms refusals shared_memory";
    assert_cases_pass("embed/atomics.c", cases);
}
