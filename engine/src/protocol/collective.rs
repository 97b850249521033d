//! Requests that a layer above the engine carries out, and ends: its collectives.

use ringway_fabrics::{BufMut, Fabric};

use super::Core;
use super::requests::{Purpose, Stage};
use crate::{Error, Peer, Status};

impl<F: Fabric> Core<F> {
    /// The request's status names `own`. Neither a cancel nor a loss ends it.
    #[inline]
    pub fn open_collective(&mut self, own: Peer) -> u32 {
        let status = Status::of(own, 0.into(), 0);
        let id = (self.requests).open_receive(Stage::Running, status, BufMut::EMPTY);
        self.requests[id].purpose = Purpose::Collective;
        id
    }

    #[inline]
    pub fn end_collective(&mut self, id: u32, result: Result<(), Error>) {
        assert!(self.requests[id].stage == Stage::Running, "it has ended");
        match result {
            Ok(()) => self.requests.end(id, Stage::Done),
            Err(error) => {
                self.failures.set(id, Some(error));
                self.requests.end(id, Stage::Failed);
            }
        }
    }
}
