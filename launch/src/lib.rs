//! Starting a Ringway job, and joining one.
