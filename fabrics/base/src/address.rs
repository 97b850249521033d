//! A device's address.

use std::fs;
use std::mem::offset_of;
use std::net::IpAddr;
use std::os::unix::fs::MetadataExt;
use std::{fmt, io};

use bytemuck::{Pod, Zeroable};
use ringway_tuning::placement::numa;
use rustix::rand::{GetRandomFlags, getrandom};
use siphasher::sip128::SipHasher;

use crate::FabricError;

/// The version of every format that two devices share: the address, segments, datagrams, the
/// handshake, frames and the engine's packets. Any change to one of them takes a new number.
pub const VERSION: u32 = 8;

/// A device's unique id. It appears in logs, but not in the device's socket names.
pub type DeviceId = [u64; 2];
/// The key that authenticates connections. Only holders of the device's address know it.
pub type Secret = [u8; 16];

/// The bit of [`Address::fabrics`] for shared memory.
pub const SHM: u8 = 1;
/// The bit for TCP.
pub const TCP: u8 = 2;
/// The bit for verbs.
pub const VERBS: u8 = 4;
/// The bit for a channel, or the file fabric.
pub const CHANNEL: u8 = 8;

/// A device's name on a channel. It is random, unless the channel changes it as it opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Endpoint(pub [u8; 16]);

/// 32 hexadecimal digits.
impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", u128::from_be_bytes(self.0))
    }
}

const LOCATION_LEN: usize = 28;
const WIRE_LEN: usize = offset_of!(Address, id);
const _: () = assert!(WIRE_LEN == 64);

/// What another device needs in order to reach this one. It is opaque, and at most 64 bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    version: u16,
    /// One more than the NUMA node of the device's CPUs, or 0 if they have no one node.
    pub node: u16,
    /// The uid in the device's own user namespace. Another namespace may map it differently.
    pub user: u32,
    /// Equal for devices that can reach each other's abstract Unix sockets. The high half is equal
    /// for those on one kernel, in any network namespace.
    pub host: u64,
    /// A connecting peer must prove that it knows this key.
    pub secret: Secret,
    /// The TCP port at which the device listens, or 0.
    pub port: u16,
    /// The fabrics that the device has open.
    pub fabrics: u8,
    /// A bit for each IP address, from bit 0 and set for IPv6, then a terminating 1 bit.
    families: u8,
    /// The IP addresses, best first; or the device's name on its channel.
    location: [u8; LOCATION_LEN],
    /// Derived from the secret, and so not part of the serialised address.
    pub id: DeviceId,
}

/// Bytes from the kernel's generator.
pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; _];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(bytes)
}

pub(crate) fn id_of(secret: &Secret) -> DeviceId {
    let hash = SipHasher::new_with_key(secret).hash(b"id");
    [hash.h1, hash.h2]
}

impl Address {
    /// A new address on this host.
    pub fn generate() -> Result<Address, FabricError> {
        let secret = random().map_err(FabricError::system("draw a secret"))?;
        let boot = fs::read("/proc/sys/kernel/random/boot_id")
            .map_err(FabricError::system("read /proc/sys/kernel/random/boot_id"))?;
        let namespace = fs::metadata("/proc/thread-self/ns/net")
            .map_err(FabricError::system("read /proc/thread-self/ns/net"))?;
        let host = SipHasher::new().hash(&boot).h1 ^ u64::from(namespace.ino() as u32);
        Ok(Address {
            secret,
            node: numa::home().map_or(0, |node| node as u16 + 1),
            ..Address::new(rustix::process::getuid().as_raw(), host, id_of(&secret))
        })
    }

    /// An address with no secret, for tests and the simulator.
    pub fn new(user: u32, host: u64, id: DeviceId) -> Address {
        Address {
            version: VERSION as u16,
            user,
            host,
            fabrics: SHM,
            id,
            ..Address::zeroed()
        }
    }

    /// The address of another device that has this one's host, user, fabrics and IP addresses.
    pub fn of_device(self, secret: Secret, port: u16, node: u16) -> Address {
        Address {
            secret,
            port,
            node,
            id: id_of(&secret),
            ..self
        }
    }

    /// Equal for devices on one kernel.
    pub fn kernel(&self) -> u32 {
        (self.host >> 32) as u32
    }

    /// Whether only shared memory can reach the device from another network namespace.
    pub fn is_local_only(&self) -> bool {
        self.fabrics & CHANNEL == 0 && self.families <= 1
    }

    /// Whether two devices' abstract sockets are hidden from each other.
    pub fn is_in_another_network_namespace(&self, other: &Address) -> bool {
        self.host != other.host
    }

    /// Equal for devices whose links to each other are in shared memory.
    pub fn shared_memory_host(&self) -> Option<u64> {
        let (kernel, user) = (u64::from(self.kernel()), u64::from(self.user) << 32);
        (self.fabrics & SHM != 0).then_some(match self.fabrics {
            SHM => kernel,
            _ if self.is_local_only() => kernel ^ user,
            _ => self.host ^ user,
        })
    }

    /// Stores the addresses that fit, in order: seven of IPv4, or three beside one of IPv6.
    pub fn set_ips(&mut self, ips: impl IntoIterator<Item = IpAddr>) {
        let (mut bytes, mut count, mut families) = (Vec::new(), 0, 0);
        for ip in ips {
            let octets = match ip {
                IpAddr::V4(ip) => ip.octets().to_vec(),
                IpAddr::V6(ip) => ip.octets().to_vec(),
            };
            if bytes.len() + octets.len() <= LOCATION_LEN {
                bytes.extend(octets);
                families |= u8::from(ip.is_ipv6()) << count;
                count += 1;
            }
        }
        self.families = families | 1 << count;
        self.location[..bytes.len()].copy_from_slice(&bytes);
    }

    /// The IP addresses, best first.
    pub fn ips(&self) -> Vec<IpAddr> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let mut bytes = &self.location[..];
        (0..self.families.checked_ilog2().unwrap_or(0))
            .map_while(|nth| match self.families >> nth & 1 {
                0 => take::<4>(&mut bytes).map(IpAddr::from),
                _ => take::<16>(&mut bytes).map(IpAddr::from),
            })
            .collect()
    }

    /// Puts the device's name on its channel in place of IP addresses.
    pub fn set_endpoint(&mut self, endpoint: Endpoint) {
        self.location[..endpoint.0.len()].copy_from_slice(&endpoint.0);
    }

    /// What [`Address::set_endpoint`] was given.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint(std::array::from_fn(|nth| self.location[nth]))
    }

    /// The bytes to hand to the other device, by any means.
    pub fn as_bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(self)[..WIRE_LEN]
    }

    /// Parses the result of [`Address::as_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Address, FabricError> {
        match bytes.first_chunk().copied().map(u16::from_ne_bytes) {
            Some(theirs) if u32::from(theirs) != VERSION => Err(FabricError::Refused(format!(
                "the peer's address has format version {theirs} and this library's has {VERSION}; \
                 run the same release of Ringway at both ends"
            ))),
            _ if bytes.len() != WIRE_LEN => Err(FabricError::Refused(format!(
                "an address has {WIRE_LEN} bytes, not {}; pass on all of it, unchanged",
                bytes.len()
            ))),
            _ => {
                let mut address = Address::zeroed();
                bytemuck::bytes_of_mut(&mut address)[..WIRE_LEN].copy_from_slice(bytes);
                address.id = id_of(&address.secret);
                Ok(address)
            }
        }
    }
}

/// Leaves out the secret, since this ends up in logs.
impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [high, low] = self.id;
        write!(out, "{high:016x}{low:016x}")?;
        if self.port != 0 {
            write!(out, " at port {} of {:?}", self.port, self.ips())?;
        }
        Ok(())
    }
}
