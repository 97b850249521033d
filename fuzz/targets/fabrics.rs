//! Addresses, handshakes, streams and shared memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ringway_fabrics::fuzz::feed(bytes));
