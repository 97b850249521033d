//! The start and the end of a link.
//!
//! The first sender makes its pair segment, hands it over with its device segment, and writes
//! frames at once. The peer answers in kind when it next reads its socket.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use ringway_live::Counter;
use rustix::io::Errno;

use super::Shm;
use super::bell::Attention;
use super::lane::Lane;
use super::layout::{PAIR_SIZE, POOL};
use super::pair::{Greeting, Health, Inbound, Pair, PeerArena};
use super::segment::Segment;
use super::socket::{Delivery, Letter, Note};
use crate::address::DeviceId;
use crate::{Fabric, FabricError, Link};

/// How often peers are checked for life.
pub(super) const LIFE_INTERVAL: Duration = Duration::from_millis(100);
/// About how many checks all of a host's devices make in one go, and the fewest that one makes.
const LIFE_CHECKS: usize = 64 * 64;
const LEAST_BATCH: usize = 8;
const GONE: &str = "it has exited or closed its device";

impl Shm {
    pub(super) fn link_to(&mut self, id: DeviceId) -> Link {
        let (known, link) = (self.pairs.len(), self.number(id));
        if let Some(page) = self.page.as_ref().filter(|_| id != self.address.id) {
            page.add(Counter::ShmPeers, (link.index() == known).into());
        }
        link
    }

    fn number(&mut self, id: DeviceId) -> Link {
        *self.by_id.entry(id).or_insert_with(|| {
            let link = Link(self.pairs.len() as u32);
            self.pairs.push(Pair::new(id));
            self.near.push(link);
            link
        })
    }

    /// The link to a device, and whether it is new. A new one is left to another fabric.
    pub(crate) fn link_elsewhere(&mut self, id: DeviceId) -> (Link, bool) {
        let (known, link) = (self.pairs.len(), self.number(id));
        if link.index() == known {
            self.pairs[known].health = Health::Dead;
            self.near.pop();
        }
        (link, link.index() == known)
    }

    /// Whether frames may be sent. Greets the peer if that is still to do.
    #[inline]
    pub(super) fn connect(&mut self, link: Link) -> bool {
        let pair = &self.pairs[link.index()];
        if pair.is_alive() && !pair.is_greeted() {
            self.greet(link);
        }
        let pair = &self.pairs[link.index()];
        pair.is_alive() && pair.is_greeted()
    }

    #[cold]
    fn greet(&mut self, link: Link) {
        let pair = &mut self.pairs[link.index()];
        if matches!(pair.greeting, Greeting::NotStarted) {
            match Segment::reserved("ringway-pair", PAIR_SIZE, pair.node.checked_sub(1)) {
                Ok((file, segment)) => {
                    pair.outbound = Some(segment);
                    pair.greeting = Greeting::Waiting(file);
                    self.ungreeted.push(link);
                }
                Err(error) => return self.refuse(link, "make a segment for it", error),
            }
        }
        let (Greeting::Waiting(file), Some(segment)) = (&pair.greeting, &pair.outbound) else {
            return;
        };
        let hello = Note::Hello {
            link: link.0,
            fences: self.fences,
            node: self.address.node,
        };
        match self
            .socket
            .send(pair.id, hello, &[file.as_fd(), self.pool.file.as_fd()])
        {
            Delivery::Queued => {
                // SAFETY: the pair keeps the segment, which has the layout's size.
                let cell = unsafe { segment.cell() };
                pair.lane.open_outbound(cell);
                pair.attention = Attention::of(cell);
                pair.greeting = Greeting::Sent;
                self.greeted += 1;
                self.pool.share_among(self.greeted, self.near.len());
                self.ungreeted.retain(|&other| other != link);
                if pair.id == self.address.id {
                    self.read_socket();
                }
            }
            Delivery::TryLater => {}
            Delivery::Gone => self.doom(link, GONE.into()),
            Delivery::Failed(errno) => self.refuse(link, "send it a segment", errno.into()),
        }
    }

    pub(super) fn retry_greetings(&mut self) {
        for link in self.ungreeted.clone() {
            self.connect(link);
        }
    }

    #[cold]
    pub(super) fn read_socket(&mut self) {
        while let Some(Letter {
            from,
            pid,
            note,
            mut files,
        }) = self.socket.receive()
        {
            let link = self.link_to(from);
            let pair = &mut self.pairs[link.index()];
            match note {
                Note::Hello {
                    link: theirs,
                    fences,
                    node,
                } => {
                    pair.node = node;
                    if let Err(error) = self.accept(link, &files, pid, theirs, fences) {
                        self.refuse(link, "map its segments", error);
                    }
                }
                Note::Wake => {}
                Note::Arena { key, .. } if !pair.takes_arena(key) => {}
                Note::Arena { key, base } => {
                    // Without the mapping, its messages take another path.
                    let mapped = files.pop().and_then(|file| Segment::map(file, 0).ok());
                    pair.arenas.extend(mapped.map(|segment| PeerArena {
                        key,
                        base,
                        segment: segment.into(),
                    }));
                }
                Note::Region { key } => pair.regions.push((key, files.pop())),
                Note::Refusal { errno } => {
                    let error = FabricError::system("connect")(io::Error::from_raw_os_error(errno));
                    self.doom(link, format!("it {error}"));
                }
            }
        }
    }

    fn accept(
        &mut self,
        link: Link,
        files: &[OwnedFd],
        pid: i32,
        theirs: u32,
        fences: bool,
    ) -> io::Result<()> {
        let pair = &self.pairs[link.index()];
        if pair.inbound.is_some() || matches!(pair.health, Health::Dead) {
            return Ok(());
        }
        let [ring, device] = files else {
            return Err(Errno::MFILE.into());
        };
        let (ring, device) = (Segment::map(ring, PAIR_SIZE)?, Segment::map(device, POOL)?);
        ring.populate(0, PAIR_SIZE);
        self.connect(link);
        let pair = &mut self.pairs[link.index()];
        // A peer that has already gone was never greeted, and never used the duplex line.
        let own = pair.outbound.as_ref().unwrap_or(&ring);
        // SAFETY: the pair keeps both segments, which have the layout's size.
        let (inbound, own) = unsafe { (ring.cell(), own.cell()) };
        pair.lane
            .open_inbound(inbound, own, self.address.id.cmp(&pair.id));
        let strict = !(fences && self.fences);
        pair.kernel_copy_works = pid != 0;
        pair.inbound = Some(Inbound {
            ring,
            device,
            pid,
            link: theirs,
            strict,
        });
        self.activate(link);
        Ok(())
    }

    /// Gives up on a link because of a failure at this end, and tells the peer.
    #[cold]
    fn refuse(&mut self, link: Link, action: &'static str, error: io::Error) {
        let errno = error.raw_os_error().unwrap_or(libc::EPROTO);
        self.refusals.push((link, errno));
        self.send_refusals();
        self.doom(
            link,
            format!("this process {}", FabricError::system(action)(error)),
        );
    }

    pub(super) fn send_refusals(&mut self) {
        self.refusals.retain(|&(link, errno)| {
            let id = self.pairs[link.index()].id;
            matches!(
                self.socket.send(id, Note::Refusal { errno }, &[]),
                Delivery::TryLater
            )
        });
    }

    /// Gives up on a link whose frames make no sense.
    #[cold]
    pub(super) fn condemn(&mut self, link: Link) {
        self.pairs[link.index()].lane = Lane::closed();
        self.refuse(link, "read its frames", Errno::PROTO.into());
    }

    fn doom(&mut self, link: Link, cause: String) {
        let pair = &mut self.pairs[link.index()];
        if pair.is_alive() {
            pair.health = Health::Dying(cause);
            self.dying.push(link);
            self.ungreeted.retain(|&other| other != link);
        }
    }

    /// Whether the peer was alive within the last [`LIFE_INTERVAL`].
    pub(super) fn check_life(&mut self, link: Link) -> bool {
        if !self.pairs[link.index()].is_alive() {
            return false;
        }
        let now = self.now();
        let pair = &mut self.pairs[link.index()];
        if now - pair.seen_alive >= LIFE_INTERVAL {
            pair.seen_alive = now;
            if !self.socket.is_bound(pair.id) {
                self.doom(link, GONE.into());
            }
        }
        self.pairs[link.index()].is_alive()
    }

    /// Checks a batch of peers in turn, and as many again of those that are awaited.
    pub(super) fn check_lives(&mut self) {
        let count = self.near.len();
        let batch = (LIFE_CHECKS / count.max(1)).max(LEAST_BATCH);
        let mut favours = batch;
        for nth in 0..count {
            let link = self.near[(self.life_cursor + nth) % count];
            let is_awaited = std::mem::take(&mut self.pairs[link.index()].awaited);
            if nth < batch || is_awaited && favours != 0 {
                favours -= usize::from(nth >= batch);
                self.check_life(link);
            }
        }
        self.life_cursor = (self.life_cursor + batch) % count.max(1);
        self.curious = count > batch;
        self.check_owner();
    }

    /// Checks that the name of one peer, in turn, has not passed to another user.
    fn check_owner(&mut self) {
        self.owner_cursor = (self.owner_cursor + 1) % self.near.len().max(1);
        if let Some(&link) = self.near.get(self.owner_cursor)
            && !self.socket.is_alive(self.pairs[link.index()].id)
        {
            self.doom(link, GONE.into());
        }
    }

    /// A dying link whose last frame has been consumed.
    #[cold]
    pub(super) fn bury(&mut self) -> Option<(Link, String)> {
        // A peer may have greeted, sent and gone since the socket was last read.
        self.read_socket();
        for nth in 0..self.dying.len() {
            let link = self.dying[nth];
            if self.pairs[link.index()].lane.peek().is_some() {
                self.activate(link);
                continue;
            }
            self.dying.swap_remove(nth);
            let pair = &mut self.pairs[link.index()];
            pair.lane = Lane::closed();
            self.greeted -= usize::from(pair.is_greeted());
            // A peer that was refused may still be reading what it was sent.
            if !self.socket.is_alive(pair.id) {
                pair.lease.end(&mut self.pool);
                pair.shuttles.end(&mut self.pool);
                // Nothing points into the segments now, and they would keep its whole pool.
                pair.attention = Attention::nobody();
                (pair.inbound, pair.outbound) = (None, None);
                pair.greeting = Greeting::NotStarted;
            }
            pair.arenas.clear();
            self.near.retain(|&other| other != link);
            self.pool.share_among(self.greeted, self.near.len());
            if let Health::Dying(cause) = std::mem::replace(&mut pair.health, Health::Dead) {
                return Some((link, cause));
            }
        }
        None
    }
}
