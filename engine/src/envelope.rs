//! A message's envelope: addresses, peers, tags, and the filters that match them.

use std::fmt;

use ringway_fabrics::Link;

use crate::Error;

/// What another device needs in order to reach this one. It is good for as long as the device is
/// open, between processes that run the same release.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub(crate) ringway_fabrics::Address);

impl Address {
    /// At most 64 opaque bytes.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// A number that is equal for devices that can share memory with each other. It is `None` for
    /// a device that does not use shared memory.
    pub fn host(&self) -> Option<u64> {
        self.0.shared_memory_host()
    }

    /// The address that [`Address::as_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Address, Error> {
        (ringway_fabrics::Address::from_bytes(bytes).map(Address)).map_err(Error::of_fabric)
    }
}

/// Tells devices apart in a log. It leaves out the secret, so no device can be reached by it.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.0)
    }
}

/// A device's handle on another. It means nothing to any other device, which may panic on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Peer(pub(crate) Link);

impl Peer {
    /// A device numbers its peers from 0, in the order in which it learns of them. The index of one
    /// that was [removed](crate::Device::remove_peer) may pass to a later one.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.index()
    }

    /// A number that the device gives no other peer, for [`Raw::peer`](crate::raw::Raw::peer). Its low
    /// 24 bits are the index, and the rest are 0 until the device first removes a peer.
    #[inline(always)]
    pub fn number(self) -> u32 {
        self.0.0
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "peer {}", self.number())
    }
}

/// What travels with a message's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    /// What receives match on.
    pub tag: u64,
    /// Delivered in the [`Status`], and not matched on.
    pub data: u32,
}

impl From<u64> for Label {
    #[inline]
    fn from(tag: u64) -> Label {
        Label { tag, data: 0 }
    }
}

/// Which messages a receive or a probe takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter {
    /// The sender, or `None` for any.
    pub from: Option<Peer>,
    /// The tag.
    pub tag: u64,
    /// The bits of the tag that are not compared.
    pub ignore: u64,
}

impl Filter {
    /// Takes every message.
    pub fn any() -> Filter {
        Filter {
            from: None,
            tag: 0,
            ignore: u64::MAX,
        }
    }

    /// Takes one peer's messages with one tag.
    #[inline]
    pub fn exactly(from: Peer, tag: u64) -> Filter {
        Filter {
            from: Some(from),
            tag,
            ignore: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn matches(&self, peer: Peer, tag: u64) -> bool {
        (self.tag ^ tag) & !self.ignore == 0 && self.from.is_none_or(|from| from == peer)
    }
}

/// A message that was received, found or sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The other end.
    pub peer: Peer,
    /// The label's tag.
    pub tag: u64,
    /// The label's data.
    pub data: u32,
    /// The length of the whole payload, in bytes.
    pub len: usize,
}

impl Status {
    #[inline(always)]
    pub(crate) fn of(peer: Peer, Label { tag, data }: Label, len: usize) -> Status {
        Status {
            peer,
            tag,
            data,
            len,
        }
    }
}
