//! Topologies: who the neighbours of a communicator's ranks are.
#![allow(dead_code)]

use crate::communicator::Communicator;
use crate::error::{Result, error};

/// A communicator's topology, as one rank sees it.
pub(crate) struct Topology {
    /// The ranks that a neighbourhood collective receives from, in the order of its blocks. None
    /// is `MPI_PROC_NULL`.
    pub sources: Vec<Option<usize>>,
    /// The same for those that it sends to.
    pub destinations: Vec<Option<usize>>,
    cartesian: bool,
}

impl Topology {
    pub fn of(comm: &Communicator) -> Result<&Topology> {
        (comm.topology.as_deref()).ok_or_else(|| error!(Topology, "comm has no topology"))
    }

    /// If so, each dimension has two blocks, the lower neighbour's first, and what is sent from
    /// block `i` arrives in block `i ^ 1`, even where both neighbours are one rank.
    pub fn is_cartesian(&self) -> bool {
        self.cartesian
    }
}
