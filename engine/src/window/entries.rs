//! The entries by which local peers reach one registered window.

use std::cell::RefCell;
use std::collections::HashMap;

use ringway_fabrics::{Fabric, MemoryDescriptor};

use crate::{Device, Error, Peer};

/// The entry of each local peer that has a key.
#[derive(Default)]
pub(super) struct Entries {
    by_peer: HashMap<Peer, u32>,
    /// How many there are when those of lost peers are next freed.
    sweep_at: usize,
}

impl Entries {
    /// A peer's entry, which is made at the first call. A handler may call this during that call's wait.
    pub fn of(
        all: &RefCell<Entries>,
        device: &Device,
        peer: Peer,
        (window, memory): (u32, (MemoryDescriptor, usize)),
    ) -> Result<u32, Error> {
        let mut backoff = device.raw().backoff();
        loop {
            device.check_peer(peer)?;
            let mut all = all.borrow_mut();
            if let Some(&entry) = all.by_peer.get(&peer) {
                return Ok(entry);
            }
            all.sweep(device);
            let made = device.with(|core| core.fabric.local().register(peer.0, window, memory));
            if let Some(entry) = made.map_err(Error::of_fabric)? {
                all.by_peer.insert(peer, entry);
                return Ok(entry);
            }
            drop(all);
            backoff.pause();
        }
    }

    fn sweep(&mut self, device: &Device) {
        if self.by_peer.len() >= self.sweep_at {
            (self.by_peer).retain(|&peer, &mut entry| {
                device.check_peer(peer).is_ok() || !revoke(device, entry)
            });
            self.sweep_at = 2 * self.by_peer.len();
        }
    }

    /// Returns once no peer is in an access, and none can begin one.
    pub fn revoke_all(&mut self, device: &Device) {
        let mut backoff = device.raw().backoff();
        for (_, entry) in self.by_peer.drain() {
            while !revoke(device, entry) {
                backoff.pause();
            }
        }
    }
}

fn revoke(device: &Device, entry: u32) -> bool {
    device.with(|core| core.fabric.local().revoke(entry))
}
