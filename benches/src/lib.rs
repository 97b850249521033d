//! Ringway's latency and bandwidth suites.
