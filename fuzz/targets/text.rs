//! PMI, the launcher's wire, settings and host files.

#![no_main]

// The program is no library, so its parser is built in.
#[path = "../../cli/src/run/hosts/fuzz.rs"]
mod hosts;
#[allow(dead_code)]
#[path = "../../cli/src/run/hosts/list.rs"]
mod list;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match bytes {
    [0..128, rest @ ..] => ringway_launch::fuzz::feed(rest),
    [128..192, rest @ ..] => ringway_tuning::fuzz::feed(rest),
    _ => hosts::feed(bytes),
});
