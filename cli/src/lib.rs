//! The ringway program.
