//! libfabric's objects and their entry points. The *program* is their caller, and guarantees what
//! libfabric's manual demands of each argument.

mod address_vector;
mod counter;
mod domain;
mod endpoint;
mod events;
pub mod fabric;
pub mod info;
mod queue;
mod region;
mod waiting;
