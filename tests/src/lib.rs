//! Ringway's tests that cross processes.
