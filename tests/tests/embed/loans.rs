//! Zero-copy messages through the C API, between real processes.

use crate::FABRICS;
use crate::c_api::{assert_example_ends_with, assert_passes_over};

#[track_caller]
fn passes(case: &str, fabrics: &[&str]) {
    assert_passes_over(fabrics, "embed/loans.c", case);
}

#[test]
fn the_zero_copy_example_builds_as_c99_and_as_cpp() {
    assert_example_ends_with("zero_copy", "line 3 was never copied\n");
}

#[test]
fn every_form_of_send_meets_every_form_of_receive() {
    passes("forms", &FABRICS);
}

#[test]
fn a_misused_buffer_is_refused_and_the_limit_has_a_clear_answer() {
    passes("misuse", &FABRICS);
}

#[test]
fn messages_outlast_a_sender_that_is_killed() {
    passes("killed_sender", &FABRICS);
}

#[test]
fn a_receiver_that_holds_on_and_is_killed_starves_only_its_link_and_its_buffers_are_freed() {
    passes("killed_receiver", &FABRICS);
}

#[test]
fn a_child_of_fork_has_its_own_copy_of_each_buffer_and_gives_none_back() {
    passes("forks", &["shm"]);
}

#[test]
fn a_receiver_cannot_write_to_its_senders_buffer() {
    passes("read_only", &["shm"]);
}

#[test]
fn loans_are_copied_where_shared_memory_is_refused() {
    passes("file_limit", &["shm"]);
}

#[test]
fn a_warm_link_makes_no_system_call_and_takes_no_page_fault() {
    passes("warm", &["shm"]);
}
