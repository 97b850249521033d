//! Regions: memory that several local devices share, for the use of the layers above.

use std::os::fd::AsFd;

use rustix::io::Errno;

use super::Shm;
use super::oob::Oob;
use super::segment::{Memfd, Segment};
use super::socket::Delivery;
use ringway_fabric_base::shortage::is_memory_strict;
use ringway_fabric_base::{FabricError, Link};

/// The means of handing a new region to peers.
pub struct Grant(pub(super) Memfd);

/// Makes `len` zeroed bytes that local peers can be granted. If it `is_sparse`, each page is made when
/// it is first touched, unless a shortage would then raise a signal.
pub fn make_region(len: usize, is_sparse: bool) -> Result<(Segment, Grant), FabricError> {
    let (name, len) = ("ringway-region", len.max(1));
    let made = match is_sparse && !is_memory_strict() {
        true => {
            Memfd::new(name, len).and_then(|file| Segment::map(&file, len).map(|it| (file, it)))
        }
        false => Segment::reserved(name, len, None),
    };
    let (file, segment) = made.map_err(FabricError::system("make a shared region"))?;
    Ok((segment, Grant(file)))
}

impl Shm {
    /// Hands a region to a peer under `key`. Returns `false` if it has to be tried again.
    pub fn grant(&mut self, link: Link, grant: &Grant, key: u64) -> Result<bool, FabricError> {
        match self.send_oob(link, Oob::Region { key }, &[grant.0.as_fd()]) {
            Delivery::Queued | Delivery::Gone | Delivery::Foreign => Ok(true),
            Delivery::TryLater => Ok(false),
            Delivery::Failed(errno) => Err(FabricError::system("send a shared region")(errno)),
        }
    }

    /// Maps the region that a peer has already granted under `key`.
    pub fn accept_region(
        &mut self,
        link: Link,
        key: u64,
        len: usize,
    ) -> Result<Segment, FabricError> {
        self.read_socket();
        let regions = &mut self.links[link].shared().regions;
        let nth = regions
            .iter()
            .position(|region| region.0 == key)
            .ok_or_else(|| {
                FabricError::Refused(format!(
                    "the peer has granted no region with key {key}; accept only after it has"
                ))
            })?;
        let file = regions.swap_remove(nth).1.ok_or(Errno::MFILE.into());
        file.and_then(|file| Segment::map(file, len))
            .map_err(FabricError::system("map a shared region"))
    }
}
