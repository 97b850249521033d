//! Business cards: what the members of a team must know of each other.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bytemuck::{Pod, Zeroable};
use ringway::layer::Layer;
use ringway::{Address, Device, Error, Peer};
use ringway_collectives::Domain;
use ringway_tuning::placement::Location;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Card {
    address: [u8; 64],
    location: [u8; Location::LEN],
    /// A digest of `collectives.algorithms`.
    algorithms: [u8; 4],
    /// `launch.prefetch`, in a job's team.
    prefetch: [u8; 4],
    /// The rank that the member takes itself for.
    rank: [u8; 4],
}

impl Card {
    pub fn own(device: &Device, rank: usize, prefetch: u32) -> Card {
        let rules = &Layer(device).settings().collectives_algorithms;
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(rules) as u32;
        Card {
            address: bytemuck::pod_read_unaligned(device.address().as_bytes()),
            location: bytemuck::pod_read_unaligned(&Location::own().encode()),
            algorithms: digest.to_le_bytes(),
            prefetch: prefetch.to_le_bytes(),
            rank: (rank as u32).to_le_bytes(),
        }
    }

    pub fn decode(rank: usize, bytes: &[u8]) -> Result<Card, Error> {
        bytemuck::try_pod_read_unaligned(bytes).map_err(|_| {
            Error::Unreachable(format!(
                "rank {rank} has joined the job in another way, or runs another release of Ringway"
            ))
        })
    }

    pub fn rank(&self) -> usize {
        u32::from_le_bytes(self.rank) as usize
    }

    pub fn address(&self) -> Result<Address, Error> {
        Address::from_bytes(&self.address)
    }

    /// Ranks with different algorithms would wait for each other.
    pub fn check_settings(&self, rank: usize, own: &Card) -> Result<(), Error> {
        let setting = match self {
            _ if self.algorithms != own.algorithms => "collectives.algorithms",
            _ if self.prefetch != own.prefetch => "launch.prefetch",
            _ => return Ok(()),
        };
        Err(Error::Mismatch(format!(
            "the setting {setting} differs between this rank and rank {rank}; give every rank the same"
        )))
    }

    /// Adds the card's device as a peer, and tells the domain where it runs.
    pub fn add(&self, device: &Device, domain: &Domain) -> Result<Peer, Error> {
        let address = self.address()?;
        let peer = device.add_peer(&address)?;
        domain.set_host(peer, address.host());
        domain.set_location(peer, Location::decode(&self.location));
        Ok(peer)
    }
}

/// A domain for one team, so that its segments and scratch memory go with it.
pub(crate) fn new_domain(device: &Device) -> std::rc::Rc<Domain> {
    let domain = Domain::for_guest(&Layer(device).settings().collectives_algorithms);
    domain.set_crowded(device.raw().is_oversubscribed());
    domain
}
