//! The state of each shared-memory link.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::os::fd::OwnedFd;
use std::time::Duration;

use super::arenas::Arenas;
use super::bounce::BounceBuffers;
use super::cold::Sequence;
use super::copiers::Copiers;
use super::doorbell::{MUST_FENCE, WakeFlags};
use super::hang_up::Goodbyes;
use super::inbox::Inbox;
use super::names::Scope;
use super::pool::BlockQuota;
use super::promotion::Recent;
use super::registrations::LinkTables;
use super::ring_pair::RingPair;
use super::segment::{Memfd, Segment};
use super::socket::Contact;
use super::spill::Spills;
use ringway_fabric_base::address::DeviceId;
use ringway_fabric_base::{Granted, Link, Loss, Peers, PerLink};

/// The path by which this end sends.
pub(super) enum Outlet {
    Cold,
    /// A ring is made, and the socket has not yet taken its descriptor.
    Unsent(Memfd),
    Ring,
    /// The ring has its last frame, and later frames are cold.
    Closed,
}

/// The path by which this end receives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intake {
    Cold,
    Ring,
    /// The ring's last frame has been consumed, and later frames are cold.
    Closed,
}

/// The contents of the peer's hellos.
pub(super) struct Inbound {
    /// The start of its device segment, with the doorbell and an inbox of `banks` banks.
    pub control: Segment,
    pub banks: usize,
    /// While the link is hot: its pair segment, and all of its device segment.
    pub ring: Option<Segment>,
    pub pool: Option<Segment>,
    pub pid: i32,
    /// The peer's number for this link.
    pub link: u32,
    /// Whether the peer must fence after each frame.
    pub must_fence: bool,
}

impl Inbound {
    pub fn inbox(&self) -> Inbox {
        // SAFETY: `accept` checked the segment's length. The inbox is not used once the peer is lost.
        let segment = unsafe { self.control.shm_ptr() };
        Inbox {
            segment,
            banks: self.banks,
        }
    }
}

pub(super) enum Health {
    Alive,
    /// This end has hung up, and the peer has neither answered nor exited.
    Leaving,
    /// Nothing more will be sent. Frames that have arrived are still to be read.
    Dying(Loss),
    /// The loss has been reported.
    Dead,
}

/// The fields that every small message uses come first.
#[repr(C, align(64))]
pub(super) struct LinkState {
    pub rings: RingPair,
    /// The flags in the outbound segment, by which the peer asks for its doorbell to be rung.
    pub wake_flags: WakeFlags,
    pub intake: Intake,
    pub outlet: Outlet,
    pub quota: BlockQuota,
    pub bounce: BounceBuffers,
    pub spills: Spills,
    pub copiers: Copiers,
    pub id: DeviceId,
    /// Where the peer's sockets are. `None` until a peer in another network namespace is found.
    pub scope: Option<Scope>,
    /// Whether the peer has been sent a hello, and so has this device's doorbell and inbox.
    pub is_greeted: bool,
    pub sequence: Sequence,
    pub recent: Recent,
    /// Both pair segments stay mapped for as long as the ring pair points into them.
    pub outbound: Option<Segment>,
    pub inbound: Option<Inbound>,
    pub health: Health,
    pub goodbyes: Goodbyes,
    /// When the peer was last seen alive, or, until its sockets are found, when it was added.
    pub seen_alive: Duration,
    /// A request has waited for the peer since the last liveness check.
    pub awaited: bool,
    pub active: bool,
    /// A frame found no space, and none has been sent by the slow path since.
    pub starved: bool,
    /// The ring pair's `read_mark` at the last sweep for idle links.
    pub read_mark: usize,
    /// Its `traffic_mark` at the last sweep for links to demote.
    pub traffic_mark: usize,
    pub kernel_copy_works: bool,
    /// The peer's NUMA node, encoded as in its address.
    pub node: u16,
    /// A bit for each open work counter, and the latest generation.
    pub open_counters: u16,
    pub counter_generation: u32,
    pub shared: Option<Box<SharedMemory>>,
}

/// The memory that a link shares besides its own segments.
#[derive(Default)]
pub(super) struct SharedMemory {
    pub arenas: Arenas,
    pub tables: LinkTables,
    /// Regions that the peer has granted and this end has not yet accepted. The descriptor is
    /// `None` if this process had none to spare.
    pub regions: Vec<(u64, Option<OwnedFd>)>,
    /// Loan segments that the peer has granted, until the engine takes them.
    pub loans: VecDeque<Granted>,
}

impl LinkState {
    fn new(id: DeviceId, node: u16, health: Health) -> LinkState {
        LinkState {
            rings: RingPair::closed(),
            wake_flags: WakeFlags::unconnected(),
            quota: BlockQuota::default(),
            bounce: BounceBuffers::default(),
            spills: Spills::default(),
            copiers: Copiers::default(),
            id,
            scope: Some(Scope::Abstract),
            intake: Intake::Cold,
            outlet: Outlet::Cold,
            is_greeted: false,
            sequence: Sequence::default(),
            recent: Recent::default(),
            outbound: None,
            inbound: None,
            health,
            goodbyes: Goodbyes::default(),
            seen_alive: Duration::ZERO,
            awaited: false,
            active: false,
            starved: false,
            read_mark: 0,
            traffic_mark: 0,
            kernel_copy_works: true,
            node,
            open_counters: 0,
            counter_generation: 0,
            shared: None,
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.health, Health::Alive)
    }

    /// Whether the link's end is known, and has been reported or is about to be.
    pub fn has_ended(&self) -> bool {
        matches!(self.health, Health::Dying(_) | Health::Dead)
    }

    /// Whether this end takes nothing more from the peer.
    pub fn is_deaf(&self) -> bool {
        self.is_dead() || self.goodbyes.is_said
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.health, Health::Dead)
    }

    #[inline(always)]
    pub fn has_ring_out(&self) -> bool {
        matches!(self.outlet, Outlet::Ring)
    }

    /// Whether a frame waits to be consumed, on any path.
    pub fn has_frame(&self) -> bool {
        self.rings.peek().is_some() || self.has_cold_frame()
    }

    pub fn contact(&self) -> Option<Contact> {
        (self.scope).map(|scope| Contact { id: self.id, scope })
    }

    pub fn shared(&mut self) -> &mut SharedMemory {
        self.shared.get_or_insert_default()
    }

    pub fn arenas(&self) -> Option<&Arenas> {
        self.shared.as_ref().map(|it| &it.arenas)
    }

    /// Sets the wake flags, which tell the peer when to ring the doorbell.
    pub fn set_wake_flags(&self, flags: u64) {
        if let Some(
            inbound @ Inbound {
                ring: Some(ring), ..
            },
        ) = &self.inbound
        {
            // SAFETY: `accept` checked the segment's length, and `self` keeps it mapped.
            let wake_flags = WakeFlags::of(unsafe { ring.shm_ptr() });
            wake_flags.set(if inbound.must_fence {
                flags | MUST_FENCE
            } else {
                flags
            });
        }
    }
}

/// The state of each local link that is in use. Indexing it mutably opens a link.
pub(super) struct Links {
    pub peers: Peers,
    pub table: PerLink<LinkState>,
    /// The links that have state, and have not been reported lost.
    pub in_use: Vec<Link>,
    /// What indexing gives for a link that another fabric carries, and for a local one not yet open.
    placeholders: Box<[LinkState; 2]>,
}

impl Links {
    pub fn new(peers: Peers) -> Links {
        Links {
            peers,
            table: PerLink::default(),
            in_use: Vec::new(),
            placeholders: Box::new(
                [Health::Dead, Health::Alive].map(|it| LinkState::new([0; 2], 0, it)),
            ),
        }
    }

    /// Where a local peer's sockets are, without opening its link.
    pub fn contact(&self, link: Link) -> Option<Contact> {
        let (id, scope) = (self.peers.id(link), self[link].scope?);
        Some(Contact { id, scope })
    }

    #[cold]
    #[inline(never)]
    fn placeholder(&self, link: Link) -> &LinkState {
        &self.placeholders[usize::from(self.peers.is_local(link))]
    }

    #[cold]
    #[inline(never)]
    fn open(&mut self, link: Link) -> &mut LinkState {
        if !self.peers.is_local(link) {
            return &mut self.placeholders[0];
        }
        self.in_use.push(link);
        let (id, node) = (self.peers.id(link), self.peers.node(link));
        (self.table).get_or_insert_with(link, || LinkState::new(id, node, Health::Alive))
    }
}

impl Index<Link> for Links {
    type Output = LinkState;

    #[inline(always)]
    fn index(&self, link: Link) -> &LinkState {
        (self.table.get(link)).unwrap_or_else(|| self.placeholder(link))
    }
}

impl IndexMut<Link> for Links {
    #[inline(always)]
    fn index_mut(&mut self, link: Link) -> &mut LinkState {
        if self.table.get(link).is_none() {
            return self.open(link);
        }
        self.table.get_mut(link).expect("the link is open")
    }
}
