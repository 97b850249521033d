//! Which fabrics a device opens, and which of them reaches a peer.

use ringway_tuning::{FabricName, Settings};

use super::{Far, Router};
use crate::address::{CHANNEL, SHM, TCP, VERBS};
use crate::shm::Shm;
use crate::verbs::Verbs;
use crate::{Address, Fabric, FabricError};

impl Router {
    /// Opens the fabrics that the settings name. If they name none, that is shared memory, and for
    /// a job that is known to be `across_hosts`, the network's. A job that is known not to be
    /// listens only on loopback.
    pub fn open(settings: &Settings, across_hosts: Option<bool>) -> Result<Router, FabricError> {
        let shm = Shm::open(settings.shm_pool_size)?;
        let mut address = shm.address();
        let automatic = settings.fabrics.is_empty();
        let wanted = |name, by_default| settings.fabrics.contains(&name) || automatic && by_default;
        let networked = across_hosts == Some(true);

        address.fabrics = 0;
        if wanted(FabricName::Shm, true) {
            address.fabrics |= SHM;
        }
        let mut far = None;
        if wanted(FabricName::Tcp, networked) {
            address.fabrics |= TCP;
        }
        let rdma = match wanted(FabricName::Verbs, networked) {
            true => open_verbs(settings)?,
            false => None,
        };
        if rdma.is_some() {
            address.fabrics |= VERBS;
        }
        if address.fabrics & (TCP | VERBS) != 0 {
            let far = far.insert(Box::new(Far::new(settings)?));
            far.rdma = rdma;
            far.listen(&mut address, settings, across_hosts == Some(false))?;
        }
        Ok(Router {
            shm,
            awake: false,
            far,
            address,
        })
    }
}

/// A host with no RDMA does without, unless the user asked for it. One whose port cannot be opened
/// fails, because TCP would hide a tenfold loss of speed.
fn open_verbs(settings: &Settings) -> Result<Option<Verbs>, FabricError> {
    let asked = !settings.fabrics.is_empty() || !settings.verbs_device.is_empty();
    match Verbs::open(settings) {
        Ok(Ok(verbs)) => Ok(Some(verbs)),
        Err(_) if !asked => Ok(None),
        Err(cause) | Ok(Err(cause)) => Err(FabricError::Refused(format!(
            "verbs cannot be used: {cause}; to do without it, set RINGWAY_FABRICS=shm,tcp"
        ))),
    }
}

/// Whether shared memory carries the link between two devices. Both come to the same answer.
pub(super) fn is_near(own: &Address, peer: &Address) -> Result<bool, FabricError> {
    let shared = own.fabrics & peer.fabrics;
    let neighbours = (own.host, own.user) == (peer.host, peer.user);
    if own.id == peer.id || shared & SHM != 0 && (neighbours || shared == SHM) {
        return Ok(true);
    } else if shared != 0 {
        return Ok(false);
    }
    let names = |address: &Address| {
        let all = [
            (SHM, "shm"),
            (VERBS, "verbs"),
            (TCP, "tcp"),
            (CHANNEL, "a channel"),
        ];
        let open = all.iter().filter(|it| address.fabrics & it.0 != 0);
        Vec::from_iter(open.map(|it| it.1)).join(" and ")
    };
    Err(FabricError::Refused(format!(
        "the peer has {} and this device has {}; give both the same `fabrics` setting",
        names(peer),
        names(own)
    )))
}
