//! The state that all teams of one device share.

use std::cell::{Cell, RefCell, RefMut};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use ringway::raw::{Pieces, Ticket};
use ringway::{Peer, Region};
use ringway_tuning::placement::Location;
use ringway_tuning::{Algorithm, Rule};

use crate::error::Result;
use crate::scratch::{Pool, Scratch};
use crate::signature::Kind;

/// Settings, limits and pooled memory for the teams of one device. The client owns it.
pub struct Domain {
    /// The algorithms that the user has named. A later rule overrides an earlier one.
    rules: Box<[Rule]>,
    pub(crate) is_fatal: Box<dyn Fn(u64) -> bool>,
    /// See [`Domain::for_guest`].
    pub(crate) is_guest: bool,
    /// By peer index, the host that the peer's address names, and where it runs there.
    places: RefCell<Vec<(Option<u64>, Location)>>,
    is_crowded: Cell<bool>,
    last_segment_key: Cell<u64>,
    /// The number of shared segments that teams use.
    pub(crate) segments: Cell<usize>,
    /// The segments of teams that are gone, the oldest first.
    idle_segments: RefCell<Vec<SegmentMemory>>,
    scratch: Rc<Pool>,
    /// An empty list, which each call borrows for its capacity.
    pub(crate) spare_transfers: Cell<Vec<Transfer>>,
}

/// What the choice of an algorithm depends on: the kind of call, and its size if all ranks know it.
#[derive(Clone, Copy)]
pub(crate) struct Choice(Kind, Option<usize>);

impl From<Kind> for Choice {
    fn from(kind: Kind) -> Choice {
        Choice(kind, None)
    }
}

impl From<(Kind, usize)> for Choice {
    fn from((kind, len): (Kind, usize)) -> Choice {
        Choice(kind, Some(len))
    }
}

const MAX_IDLE_SEGMENTS: usize = 4;

/// The part of a shared segment that passes from team to team.
pub(crate) struct SegmentMemory {
    pub region: Region,
    /// The peer of each local rank.
    pub peers: Box<[Peer]>,
    /// The same on every rank, and different for every segment of these peers.
    pub key: u64,
    /// No call that this rank has made in the segment had a higher number.
    pub last_call: u64,
}

/// A send or receive that a call has posted.
pub(crate) struct Transfer {
    pub ticket: Ticket,
    pub peer: Peer,
    /// The least and the greatest length that a receive accepts. A send has none.
    pub due: Option<(usize, usize)>,
    /// The callback that the engine calls until the transfer is done.
    pub _callback: Option<Rc<dyn Pieces>>,
}

impl Domain {
    /// `rules` is the setting `collectives.algorithms`, which must be the same on every rank.
    ///
    /// `is_fatal` says whether the client ends the job when a call with this tag fails. The other
    /// ranks are then not notified, so that the first cause is the only one reported, and the call
    /// returns while the device may still refer to its buffers.
    pub fn new(rules: &[Rule], is_fatal: impl Fn(u64) -> bool + 'static) -> Rc<Domain> {
        Rc::new(Domain::with(rules, Box::new(is_fatal)))
    }

    /// For *guest* teams, which share their device with a program that may use any tag and region key.
    /// They have no partners, and their data is contiguous.
    ///
    /// Their messages are private. A member may close its device after its last call, so its loss
    /// fails only a call that waits for it. A rank that has stalled asks whether the rank that it waits
    /// for is in the same call, since a program that disagrees with itself must not hang.
    pub fn for_guest(rules: &[Rule]) -> Rc<Domain> {
        Rc::new(Domain {
            is_guest: true,
            last_segment_key: Cell::new(RandomState::new().hash_one(0) >> 1),
            ..Domain::with(rules, Box::new(|_| false))
        })
    }

    fn with(rules: &[Rule], is_fatal: Box<dyn Fn(u64) -> bool>) -> Domain {
        Domain {
            rules: rules.into(),
            is_fatal,
            is_guest: false,
            places: RefCell::default(),
            is_crowded: Cell::new(false),
            last_segment_key: Cell::new(0),
            segments: Cell::new(0),
            idle_segments: RefCell::default(),
            scratch: Rc::default(),
            spare_transfers: Cell::default(),
        }
    }

    /// Records a peer's [`Address::host`](ringway::Address::host), before any team includes the
    /// peer. Every member of a team must record the same hosts.
    pub fn set_host(&self, peer: Peer, host: Option<u64>) {
        self.place(peer).0 = host;
    }

    /// Records where a peer runs within its host, on the same terms.
    pub fn set_location(&self, peer: Peer, location: Location) {
        self.place(peer).1 = location;
    }

    /// Drops what is kept for a peer that is in no team, since its number may be reused.
    pub fn forget(&self, peer: Peer) {
        *self.place(peer) = Default::default();
        (self.idle_segments.borrow_mut()).retain(|it| !it.peers.contains(&peer));
    }

    /// Records that this host's ranks outnumber its CPUs. Ranks that differ in this share no segment.
    pub fn set_crowded(&self, is_crowded: bool) {
        self.is_crowded.set(is_crowded);
    }

    fn place(&self, peer: Peer) -> RefMut<'_, (Option<u64>, Location)> {
        RefMut::map(self.places.borrow_mut(), |places| {
            places.resize(places.len().max(peer.index() + 1), Default::default());
            &mut places[peer.index()]
        })
    }

    /// The host that was recorded for a peer.
    pub fn host_of(&self, peer: Peer) -> Option<u64> {
        self.place(peer).0
    }

    /// The location that was recorded for a peer.
    pub fn location_of(&self, peer: Peer) -> Location {
        self.place(peer).1
    }

    pub(crate) fn is_crowded(&self) -> bool {
        self.is_crowded.get()
    }

    /// Never 0.
    pub(crate) fn new_segment_key(&self) -> u64 {
        self.last_segment_key.update(|key| key + 1);
        self.last_segment_key.get()
    }

    /// The idle segment of these peers that was used last.
    pub(crate) fn take_idle_segment(&self, peers: &[Peer]) -> Option<SegmentMemory> {
        let mut idle = self.idle_segments.borrow_mut();
        let nth = idle.iter().rposition(|it| *it.peers == *peers)?;
        Some(idle.remove(nth))
    }

    pub(crate) fn keep_idle_segment(&self, memory: SegmentMemory) {
        let mut idle = self.idle_segments.borrow_mut();
        if idle.len() == MAX_IDLE_SEGMENTS {
            idle.remove(0);
        }
        idle.push(memory);
    }

    /// A scratch buffer of at least `len` bytes.
    pub fn scratch(&self, len: usize) -> Result<Scratch> {
        Scratch::take(self.scratch.clone(), len)
    }

    /// The algorithm that the user has named for such a call: with no size, for any size.
    #[inline(always)]
    pub(crate) fn named(&self, Choice(kind, len): Choice) -> Option<Algorithm> {
        let covers = |rule: &&Rule| len.is_none_or(|len| rule.sizes.contains(&len));
        let mut algorithms = self.rules.iter().filter(covers).map(|it| it.algorithm);
        algorithms.rfind(|&it| kind_of(it) == kind)
    }

    /// A bit for each kind that has no named algorithm for any size up to `len`.
    pub(crate) fn automatic_kinds(&self, len: usize) -> u16 {
        let rules = self.rules.iter().filter(|it| *it.sizes.start() <= len);
        rules.fold(!0, |kinds, it| kinds & !(1 << kind_of(it.algorithm) as u32))
    }

    /// Whether a call of this size uses `algorithm`: it is named, or none is and it `suits` the call.
    #[inline(always)]
    pub(crate) fn selects(&self, algorithm: Algorithm, len: usize, suits: bool) -> bool {
        (self.named((kind_of(algorithm), len).into())).map_or(suits, |named| named == algorithm)
    }

    /// Whether `algorithm` is the only one that is named for its kind, and at every size.
    pub(crate) fn always_selects(&self, algorithm: Algorithm) -> bool {
        let last = self
            .rules
            .iter()
            .rfind(|it| kind_of(it.algorithm) == kind_of(algorithm));
        last.is_some_and(|it| it.algorithm == algorithm && it.sizes == (0..=usize::MAX))
    }
}

/// The collective that an algorithm is for.
#[inline(always)]
pub fn kind_of(algorithm: Algorithm) -> Kind {
    use Algorithm::*;
    match algorithm {
        AllgatherDoubling | AllgatherRing => Kind::Allgather,
        AllreduceDoubling | AllreduceHalving => Kind::Allreduce,
        AlltoallBruck | AlltoallDirect => Kind::Alltoall,
        BarrierDissemination => Kind::Barrier,
        BcastScatter | BcastTree => Kind::Bcast,
        GatherDirect | GatherTree => Kind::Gather,
        ReduceHalving | ReduceTree => Kind::Reduce,
        ReduceScatterAllreduce | ReduceScatterHalving => Kind::ReduceScatter,
        ScanDoubling | ScanPipeline => Kind::Scan,
        ScatterDirect | ScatterTree => Kind::Scatter,
    }
}
