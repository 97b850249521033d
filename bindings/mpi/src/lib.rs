//! MPI's semantics over a Ringway device.
