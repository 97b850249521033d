//! A team's members and tags, and the notice that a member is lost.
//!
//! A rank that detects a loss leaves its call and may never make another, so the others could wait
//! for it for ever. It therefore sends them a *loss notice*. The notice is only probed and never
//! received, so it fails every later call of the team that stalls.

use std::cell::OnceCell;
use std::rc::Rc;

use ringway::{Device, Filter, Label, Peer, Status};
use ringway_datatypes::Data;

use crate::domain::Domain;
use crate::error::{Error, Result};
use crate::messages::Messages;
use crate::peers::Peers;
use crate::topology::{HostOf, Subteam, Topology};

/// Who is in a team.
pub struct Members {
    /// The peer of each rank.
    pub peers: Peers,
    /// This device's index in `peers`.
    pub rank: usize,
    /// The peers of a second team, which makes every call together with this team and has the same
    /// tags. See [`Schedule::with_partners`](crate::Schedule::with_partners).
    pub partners: Option<Peers>,
    /// The ranks' hosts, if they are known without every rank's address. Otherwise they are those
    /// that the [`Domain`] has recorded. Every member must give the same.
    pub hosts: Option<HostOf>,
}

/// The device tags that a team may use.
#[derive(Clone, Copy)]
pub enum Tags {
    /// The tags whose high half is this value's. Its low half must be 0. Calls may overlap in time,
    /// and ranks that disagree on a call are detected. The low half is laid out as:
    ///
    /// ```text
    /// | abort notice: 1 | has partners: 1 | series: 2 | the call's number in its series: 28 |
    /// ```
    ///
    /// The team leaves the 2^28 tags from `7 << 28` to the client.
    Range(u64),
    /// One tag, for a short-lived team whose calls do not overlap. Such a team has one level and no
    /// shared segment. Having no tag for notices, a rank completes a call's steps after a failure,
    /// and marks its further messages so that their receivers fail too.
    Single(u64),
}

/// Each form of call is numbered in a series of its own.
#[derive(Clone, Copy)]
pub(crate) enum Series {
    Blocking,
    Nonblocking,
    Persistent,
    /// The calls that set up a shared segment. A team with partners makes none.
    SetUp,
}

/// The device tag of one call.
#[derive(Clone, Copy)]
pub(crate) struct Tag(pub u64);

impl Tag {
    const NUMBER: u64 = (1 << 28) - 1;

    /// The tag by which a rank says that it has abandoned this call.
    pub fn abort_notice(self) -> Tag {
        Tag(self.0 | 1 << 31)
    }

    /// The tag by which a stalled guest shows its signature. A guest has no partners.
    pub fn stall_notice(self) -> Tag {
        Tag(self.0 | 3 << 30)
    }

    /// No call of [`Series::SetUp`] has this number.
    fn loss_notice(self) -> Tag {
        Tag(self.0 | u64::from(u32::MAX))
    }

    /// The tags of the next few calls, if a rank must finish this call before it begins them.
    pub fn successors(self) -> impl Iterator<Item = Tag> {
        let is_blocking = self.0 >> 28 & 3 == Series::Blocking as u64;
        (1..if is_blocking { 32 } else { 0 })
            .map(move |later| Tag(self.0 & !Tag::NUMBER | (self.0 + later) & Tag::NUMBER))
    }

    #[inline(always)]
    pub fn filter(self, from: Option<Peer>) -> Filter {
        Filter {
            from,
            tag: self.0,
            ignore: 0,
        }
    }
}

/// The part of a team that its calls share, and keep alive if the team is dropped first.
pub(crate) struct Roster {
    pub domain: Rc<Domain>,
    pub device: &'static Device,
    pub members: Members,
    pub tags: Tags,
    pub topology: OnceCell<Topology>,
}

impl Roster {
    #[inline(always)]
    pub fn whole(&self) -> Subteam<'_> {
        Subteam::new(&self.members.peers, self.members.rank)
    }

    #[inline(always)]
    pub fn messages(&self) -> Messages {
        Messages {
            device: self.device,
            are_private: self.domain.is_guest,
        }
    }

    /// The members, and then any partners.
    fn teams(&self) -> impl Iterator<Item = &Peers> {
        std::iter::once(&self.members.peers).chain(&self.members.partners)
    }

    fn everyone(&self) -> Peers {
        let Members {
            peers, partners, ..
        } = &self.members;
        (partners.as_ref()).map_or(peers.clone(), |partners| peers.chain(partners))
    }

    /// Whether a peer is a partner and not a member, and its rank. The peer may have sent a message
    /// though its address was never fetched here, so this fetches ever more until it is found.
    #[cold]
    fn find(&self, peer: Peer) -> (bool, usize) {
        let (all, members) = (self.everyone(), self.members.peers.len());
        let mut fetched = 0;
        loop {
            if let Some(index) = all.position(peer) {
                return (
                    index >= members,
                    index.checked_sub(members).unwrap_or(index),
                );
            }
            assert!(
                fetched < all.len(),
                "only members and partners use the team's tags"
            );
            fetched = (2 * fetched + 1).min(all.len());
            all.fetch(0..fetched);
        }
    }

    /// A peer's rank among the members, or else among the partners.
    pub fn rank_of(&self, peer: Peer) -> usize {
        self.find(peer).1
    }

    #[inline(always)]
    pub fn has_single_tag(&self) -> bool {
        matches!(self.tags, Tags::Single(_))
    }

    #[inline(always)]
    pub fn tag(&self, series: Series, number: u64) -> Tag {
        let has_partners = u64::from(self.members.partners.is_some());
        Tag(match self.tags {
            Tags::Range(base) => {
                base | has_partners << 30 | (series as u64) << 28 | number & Tag::NUMBER
            }
            Tags::Single(tag) => tag,
        })
    }

    #[inline(always)]
    pub fn topology(&self) -> &Topology {
        self.topology.get_or_init(|| match self.tags {
            Tags::Range(_) => Topology::of(self.whole(), self.hosts()),
            Tags::Single(_) => Topology::Flat,
        })
    }

    #[cold]
    fn hosts(&self) -> HostOf {
        self.members.hosts.clone().unwrap_or_else(|| {
            let (peers, domain) = (self.members.peers.all(), self.domain.clone());
            Rc::new(move |rank| domain.host_of(peers[rank]))
        })
    }

    /// Sends an empty message to every member and partner, without waiting.
    pub fn notify_all(&self, Tag(tag): Tag, data: u32) {
        let (raw, label) = (self.device.raw(), Label { tag, data });
        let all = self.everyone().all();
        let tickets =
            (all.iter()).filter_map(|&to| self.messages().post_send(to, label, &Data::EMPTY));
        tickets.for_each(|ticket| raw.detach(ticket));
    }

    fn loss_notice_from(&self, from: Option<Peer>) -> Option<Status> {
        let filter = self.tag(Series::SetUp, 0).loss_notice().filter(from);
        self.messages().peek(filter)
    }

    /// Fails if a member or partner is lost, or if another rank has reported such a loss.
    pub fn check_losses(&self) -> Result {
        (self.device.raw()).check_peers(self.teams().flat_map(Peers::all_known))?;
        self.check_loss_notices()
    }

    /// Fails if a loss holds up a call that waits for `awaited`, or for transfers, which fail by
    /// themselves. Another member of a guest may have done its part and left.
    pub fn check_wait(&self, awaited: Option<Peer>) -> Result {
        if !self.domain.is_guest {
            return self.check_losses();
        } else if let Some(peer) = awaited {
            // A probe of one peer that finds nothing starts that peer's check.
            self.loss_notice_from(Some(peer));
            self.device.check_peer(peer)?;
        }
        self.check_loss_notices()
    }

    fn check_loss_notices(&self) -> Result {
        let Some(Status { peer, data, .. }) = self.loss_notice_from(None) else {
            return Ok(());
        };
        // The data is an index in the witness's `everyone`, which lists the witness's team first.
        let witnessed = match (self.find(peer).0, &self.members.partners) {
            (true, Some(partners)) => partners.chain(&self.members.peers),
            _ => self.everyone(),
        };
        match witnessed.get(data as usize) {
            Some(lost) => Error::LossReported {
                lost,
                witness: peer,
            },
            None => Error::FailedElsewhere,
        }
        .fail()
    }

    /// Sends the loss notice, if a member or partner is lost and no rank has sent it yet.
    pub fn report_loss(&self) {
        let (all, is_lost) = (self.everyone(), |peer| {
            self.device.check_peer(peer).is_err()
        });
        let lost = (0..all.len()).find(|&index| all.known(index).is_some_and(is_lost));
        if let (Some(lost), None) = (lost, self.loss_notice_from(None)) {
            self.notify_all(self.tag(Series::SetUp, 0).loss_notice(), lost as u32);
        }
    }

    /// Starts liveness checks for a rank that has long waited for a message from any source, which
    /// the device checks no peer for. It covers the root, and this rank's possible parents and
    /// children in a binomial tree. Checking everyone would connect every pair of ranks.
    #[cold]
    pub fn watch_tree(&self, root: Peer) {
        let all = self.everyone();
        let (own, size) = (self.members.rank, all.len());
        let distances = (0..).map(|level| 1 << level).take_while(|&it| it < size);
        let ranks = distances.flat_map(|it| [(own + it) % size, (own + size - it) % size]);
        for peer in ranks.map(|rank| all.peer(rank)).chain([root]) {
            // A probe of one peer that finds nothing starts that peer's check.
            self.loss_notice_from(Some(peer));
        }
    }
}
