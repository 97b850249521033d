//! A device's address.

use std::fs;
use std::os::unix::fs::MetadataExt;

use bytemuck::{Pod, Zeroable};
use rustix::rand::{GetRandomFlags, getrandom};

use crate::FabricError;

/// The version of every format that two devices share: the address, segments, datagrams, frames
/// and the engine's packets. Any change to one of them takes a new number.
pub(crate) const VERSION: u32 = 1;

/// Tells one device from every other.
pub(crate) type DeviceId = [u64; 2];

/// What another device needs in order to reach this one. It is opaque, and at most 64 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Address {
    version: u32,
    pub(crate) user: u32,
    /// Equal for devices that can reach each other's abstract Unix sockets.
    pub(crate) host: u64,
    pub(crate) id: DeviceId,
}

impl Address {
    /// A new address on this host.
    pub(crate) fn fresh() -> Result<Address, FabricError> {
        let mut id = DeviceId::default();
        getrandom(bytemuck::bytes_of_mut(&mut id), GetRandomFlags::empty())
            .map_err(FabricError::system("draw a device id"))?;
        let boot = fs::read("/proc/sys/kernel/random/boot_id")
            .map_err(FabricError::system("read /proc/sys/kernel/random/boot_id"))?;
        let namespace = fs::metadata("/proc/thread-self/ns/net")
            .map_err(FabricError::system("read /proc/thread-self/ns/net"))?;
        let host = boot.iter().fold(namespace.ino(), |sum, &byte| {
            sum.wrapping_mul(131).wrapping_add(byte.into())
        });
        Ok(Address::new(rustix::process::getuid().as_raw(), host, id))
    }

    pub(crate) fn new(user: u32, host: u64, id: DeviceId) -> Address {
        Address {
            version: VERSION,
            user,
            host,
            id,
        }
    }

    /// The bytes to hand to the other device, by any means.
    pub fn as_bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    /// The address that [`Address::as_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Address, FabricError> {
        match bytes.first_chunk().copied().map(u32::from_ne_bytes) {
            Some(theirs) if theirs != VERSION => Err(FabricError::Refused(format!(
                "the peer's address has format version {theirs} and this library's has {VERSION}; \
                 run the same release of Ringway at both ends"
            ))),
            _ => bytemuck::try_pod_read_unaligned(bytes).map_err(|_| {
                FabricError::Refused(format!(
                    "an address has {} bytes, not {}; pass on all of it, unchanged",
                    size_of::<Address>(),
                    bytes.len()
                ))
            }),
        }
    }
}
