//! Opening a link: the hello handshake, and the dispatch of out-of-band messages.
//!
//! A hello passes the sender's device segment, and on a hot link its pair segment too. The sender
//! writes frames at once. The peer replies with its own hello when it next reads its socket.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use ringway_live::Counter;
use rustix::io::Errno;

use super::Shm;
use super::cold::Arrival;
use super::doorbell::{WakeFlags, bit_of_link};
use super::layout::{BANKS, PAIR_SIZE, pool_start};
use super::link_state::{Inbound, Outlet};
use super::loss::{foreign, kind_of};
use super::oob::{Hello, Oob};
use super::promotion::NewRing;
use super::segment::Segment;
use super::socket::{Contact, Delivery, Incoming};
use ringway_fabric_base::address::DeviceId;
use ringway_fabric_base::{Address, FabricError, Link, Loss, LossKind, Progress};

/// How long a peer in another network namespace has to add this device, and so bind its sockets.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(20);

const NO_FOLDER: &str = "it is in another network namespace, and has no socket in /dev/shm or /tmp; \
    let both write to the same /dev/shm, and have each add the other as a peer";

impl Shm {
    /// The link to a device on this kernel. Nothing is connected until the first send.
    pub fn link(&mut self, address: &Address) -> Result<Link, FabricError> {
        let is_hidden = address.is_in_another_network_namespace(&self.address);
        if address.kernel() != self.address.kernel() || is_hidden && self.spans_hosts {
            return Err(FabricError::Refused(
                "the peer is on another host, which shared memory does not reach; add tcp to the \
                 `fabrics` setting"
                    .into(),
            ));
        } else if is_hidden {
            self.socket.bind_in_folders().map_err(|error| {
                FabricError::Refused(format!(
                    "the peer is in another network namespace, and a socket for it cannot be made in \
                     /dev/shm or /tmp: {error}; let both write to the same /dev/shm"
                ))
            })?;
        }
        let ((link, is_new), now) = (self.link_to(address.id), self.now());
        self.links.peers.set_address(link, address);
        // The placeholder state does not fit these links, so they are opened at once.
        if is_new && (is_hidden || address.id == self.address.id) {
            let state = &mut self.links[link];
            (state.scope, state.seen_alive) = (state.scope.filter(|_| !is_hidden), now);
        }
        self.accounts.add_peer(address.id);
        Ok(link)
    }

    /// Records a peer that another fabric carries, and that may share this device's CPUs.
    pub fn add_remote_peer(&mut self, address: &Address) {
        if (address.host, address.user) == (self.address.host, self.address.user) {
            self.accounts.add_peer(address.id);
        }
    }

    /// A peer's contact, once its sockets are found. The peer is lost if that takes too long.
    pub(super) fn contact(&mut self, link: Link) -> Option<Contact> {
        let state = &mut self.links[link];
        if state.scope.is_none() && state.is_alive() {
            state.scope = self.socket.find_scope(state.id);
            let (is_found, added) = (state.scope.is_some(), state.seen_alive);
            if !is_found && self.now() - added > DISCOVERY_TIMEOUT {
                self.mark_dying(link, LossKind::Unreachable.because(NO_FOLDER));
            }
        }
        self.links[link].contact()
    }

    /// Sends a peer an out-of-band message.
    pub(super) fn send_oob(
        &mut self,
        link: Link,
        message: Oob,
        files: &[BorrowedFd<'_>],
    ) -> Delivery {
        match self.contact(link) {
            _ if self.links[link].goodbyes.is_said => Delivery::Gone,
            Some(contact) => self.socket.send(contact, message, files),
            None if self.links[link].is_alive() => Delivery::TryLater,
            None => Delivery::Gone,
        }
    }

    /// The link to a device, and whether it is new.
    fn link_to(&mut self, id: DeviceId) -> (Link, bool) {
        let (link, is_new) = self.links.peers.add(id, true);
        if is_new {
            self.local.push(link);
            if let Some(page) = self.page.as_ref().filter(|_| id != self.address.id) {
                page.add(Counter::ShmPeers, 1);
            }
        }
        (link, is_new)
    }

    /// Whether frames may be sent. Sends a hello first, if one is due.
    #[inline]
    pub(super) fn connect(&mut self, link: Link) -> bool {
        let state = &self.links[link];
        if state.is_alive() && (!state.is_greeted || matches!(state.outlet, Outlet::Unsent(_))) {
            self.send_hello(link);
        }
        let state = &self.links[link];
        state.is_alive() && state.is_greeted
    }

    #[cold]
    fn send_hello(&mut self, link: Link) {
        if self.starts_hot(link) {
            self.make_ring(link);
        }
        self.unsent_hellos.retain(|&other| other != link);
        let state = &self.links[link];
        let hello = Oob::Hello(Hello {
            link: link.0,
            sequence: state.sequence.sent,
            node: self.address.node,
            banks: self.pool.inbox().banks as u8,
            membarrier: self.membarrier.into(),
            has_ring: matches!(state.outlet, Outlet::Unsent(_)).into(),
        });
        let delivery = match self.contact(link) {
            _ if !self.links[link].is_alive() => return,
            None => Delivery::TryLater,
            Some(contact) => match (&self.links[link].outlet, self.pool.file.as_fd()) {
                (Outlet::Unsent(ring), device) => {
                    self.socket.send(contact, hello, &[device, ring.as_fd()])
                }
                (_, device) => self.socket.send(contact, hello, &[device]),
            },
        };
        match delivery {
            Delivery::Queued => {
                let state = &mut self.links[link];
                state.is_greeted = true;
                if let (Outlet::Unsent(_), Some(segment)) = (&state.outlet, &state.outbound) {
                    // SAFETY: the link's state owns the segment, which has `PAIR_SIZE` bytes.
                    let base = unsafe { segment.shm_ptr() };
                    state.rings.open_outbound(base);
                    (state.wake_flags, state.outlet) = (WakeFlags::of(base), Outlet::Ring);
                    state.sequence.sent = state.sequence.sent.wrapping_add(1);
                }
                if state.id == self.address.id {
                    self.read_socket();
                }
            }
            Delivery::TryLater => self.unsent_hellos.push(link),
            Delivery::Gone => self.mark_dying(link, Loss::exited()),
            Delivery::Foreign => self.mark_dying(link, foreign()),
            Delivery::Failed(errno) => self.refuse(link, "send it a segment", errno.into()),
        }
    }

    pub(super) fn retry_hellos(&mut self) {
        for link in self.unsent_hellos.clone() {
            self.connect(link);
        }
    }

    #[cold]
    pub(super) fn read_socket(&mut self) {
        while let Some(Incoming {
            from,
            pid,
            message,
            mut files,
            payload,
        }) = self.socket.receive()
        {
            if message == Oob::CpuAccounts {
                // Another fabric may carry this peer, so no link is made for it here.
                self.accounts.on_message(from, files.pop());
                continue;
            } else if message == Oob::Wake {
                // It may be older than the end of its link.
                continue;
            }
            let (link, is_new) = self.link_to(from.id);
            if !self.links.peers.is_local(link) {
                continue;
            }
            let state = &mut self.links[link];
            if is_new {
                state.scope = Some(from.scope);
            }
            match message {
                Oob::Hello(hello) => {
                    state.node = hello.node;
                    if let Err(error) = self.accept(link, &files, pid, hello) {
                        self.refuse(link, "map its segments", error);
                    }
                }
                Oob::Frame(envelope) if envelope.len as usize == payload.len() => {
                    self.add_arrival(
                        link,
                        envelope.sequence,
                        Arrival::BySocket(envelope, payload),
                    );
                }
                Oob::Frame(_) => self.protocol_error(link),
                Oob::Wake | Oob::CpuAccounts => {}
                Oob::Goodbye => self.on_goodbye(link),
                Oob::Arena { key, base } => {
                    if let Some(file) = files.pop() {
                        self.map_arena(link, key, base, file);
                    }
                }
                Oob::Extent {
                    key,
                    base,
                    offset,
                    len,
                } => {
                    if let Some(file) = files.pop() {
                        self.arenas(link).map_extent(key, base, (offset, len), file);
                    }
                }
                Oob::Spill => state.spills.map(files.pop()),
                Oob::Loans { key } => self.on_loan_segment(link, key, files.pop()),
                Oob::Region { key } => state.shared().regions.push((key, files.pop())),
                Oob::Registrations { table } => state.shared().tables.map(table, files.pop()),
                Oob::Refusal { errno } => {
                    let error = FabricError::system("connect")(io::Error::from_raw_os_error(errno));
                    self.mark_dying(link, kind_of(errno).because(format!("it {error}")));
                }
            }
        }
    }

    fn accept(&mut self, link: Link, files: &[OwnedFd], pid: i32, hello: Hello) -> io::Result<()> {
        let (device, ring) = match (files, hello.has_ring) {
            _ if self.links[link].is_deaf() => return Ok(()),
            ([device], 0) => (device, None),
            ([device, ring], 1..) => (device, Some(ring)),
            _ => return Err(Errno::MFILE.into()),
        };
        if self.links[link].inbound.is_none() {
            self.accept_first(link, device, pid, hello)?;
        }
        if let Some(ring) = ring {
            let (ring, device) = (Segment::map(ring, PAIR_SIZE)?, Segment::map(device, 0)?);
            ring.populate(0, PAIR_SIZE);
            self.add_arrival(
                link,
                hello.sequence,
                Arrival::Ring(NewRing { ring, device }),
            );
        } else {
            // The hello may be meant as a wake-up, so the device must not go on to sleep.
            self.doorbell.ring(bit_of_link(link.0));
        }
        self.connect(link);
        Ok(())
    }

    fn accept_first(
        &mut self,
        link: Link,
        device: &OwnedFd,
        pid: i32,
        hello: Hello,
    ) -> io::Result<()> {
        let banks = usize::from(hello.banks).clamp(1, BANKS);
        let control = Segment::map_range(device, 0..pool_start(banks))?;
        let must_fence = !(hello.membarrier != 0 && self.has_heavy_fence());
        log::debug!(
            "peer {}: connected by shm; senders {}; kernel copies {}",
            link.0,
            if must_fence {
                "fence, since an end lacks membarrier or has many peers"
            } else {
                "need no fence"
            },
            if pid != 0 {
                "will be tried"
            } else {
                "are off, since its PID is in another namespace"
            },
        );
        let state = &mut self.links[link];
        state.kernel_copy_works = pid != 0;
        state.inbound = Some(Inbound {
            control,
            banks,
            ring: None,
            pool: None,
            pid,
            link: hello.link,
            must_fence,
        });
        Ok(())
    }
}
