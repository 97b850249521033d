//! The verbs fabric on the simulated adapter. See docs/simulated-adapter.md.

mod cluster;
mod connections;
mod data_path;
mod dynamic;
mod loans;
mod messages;
mod ports;
mod profiles;
mod registration;
mod rules;
mod teams;
mod windows;
