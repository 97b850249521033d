//! Ringway's settings and placement.
//!
//! Every rank loads this at start-up, so it reads a few small files and nothing else.

pub mod placement;
mod settings;

pub use settings::{CopyMethod, FabricName, PinningPolicy, Settings, SettingsError, parse_size};
