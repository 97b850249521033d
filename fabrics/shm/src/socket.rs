//! A device's Unix sockets. They carry segments' descriptors and wake-ups, and a cold link's first
//! frames.
//!
//! Wake-ups are datagrams, and a bound datagram socket shows liveness. The kernel queues as few as
//! ten datagrams, so a message with descriptors takes a short connection of its own: thousands of
//! those can wait for a busy device. A peer costs no lasting descriptor.

use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::names::{Role, Scope, remove_stale_sockets};
use super::oob::{Oob, Packet, RawPacket};
use super::prober::Prober;
use ringway_fabric_base::address::DeviceId;
use ringway_fabric_base::process::{CloseOnFork, open_above_stdio};
use ringway_fabric_base::shortage::with_hard_file_limit;
use ringway_fabric_base::wait_set::ready_events;

const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// A device, and where its sockets are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Contact {
    pub id: DeviceId,
    pub scope: Scope,
}

/// An out-of-band message from a process of the same user.
pub(super) struct Incoming {
    pub from: Contact,
    /// 0 if the sender is in a process namespace that this one cannot see into.
    pub pid: i32,
    pub message: Oob,
    /// Fewer than were sent, if this process is out of descriptors.
    pub files: Vec<OwnedFd>,
    pub payload: Vec<u8>,
}

/// The result of sending an out-of-band message.
#[derive(Debug, PartialEq)]
pub(super) enum Delivery {
    Queued,
    /// A queue is full, or the user has too many descriptors in flight.
    TryLater,
    /// The device has closed.
    Gone,
    /// Another user has the name.
    Foreign,
    Failed(Errno),
}

impl From<Result<(), Errno>> for Delivery {
    fn from(sent: Result<(), Errno>) -> Delivery {
        match sent {
            Ok(()) => Delivery::Queued,
            Err(Errno::AGAIN | Errno::TOOMANYREFS | Errno::NOBUFS | Errno::INTR) => {
                Delivery::TryLater
            }
            Err(Errno::CONNREFUSED | Errno::NOENT | Errno::PIPE | Errno::CONNRESET) => {
                Delivery::Gone
            }
            Err(Errno::ACCESS) => Delivery::Foreign,
            Err(errno) => Delivery::Failed(errno),
        }
    }
}

/// The sockets in one scope.
struct Binding {
    scope: Scope,
    datagrams: CloseOnFork<OwnedFd>,
    listener: CloseOnFork<OwnedFd>,
}

/// An accepted connection whose message is yet to be read.
struct Accepted {
    connection: OwnedFd,
    scope: Scope,
    pid: i32,
}

pub(super) struct Socket {
    id: DeviceId,
    /// The first binding is in the abstract namespace.
    bindings: Vec<Binding>,
    accepted: Vec<Accepted>,
    /// An epoll set of the bindings and the accepted connections.
    set: OwnedFd,
    /// Closed to free a number for a connection, so that a device out of descriptors can refuse it.
    spare: Option<OwnedFd>,
    /// The last message with descriptors failed because too many were in flight.
    congested: Cell<bool>,
    /// The sockets' files, and the process that made them and so removes them.
    files: Vec<PathBuf>,
    process: u32,
    pub prober: Prober,
}

fn open(kind: SocketType) -> Result<OwnedFd, Errno> {
    let socket = open_above_stdio(|| net::socket_with(AddressFamily::UNIX, kind, FLAGS, None));
    socket.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

fn open_spare() -> io::Result<OwnedFd> {
    open_above_stdio(|| eventfd(0, EventfdFlags::CLOEXEC))
}

/// The credentials of a connection's other end, as this process's namespaces map them.
fn peer_of(connection: &OwnedFd) -> Option<libc::ucred> {
    let (mut peer, mut len) = (MaybeUninit::uninit(), size_of::<libc::ucred>() as _);
    let (socket, into) = (connection.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: the call fills in the struct, whose size it is told, or fails. It is libc's because
    // rustix cannot hold the process id 0.
    unsafe {
        (libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, into, &mut len) == 0)
            .then(|| peer.assume_init())
    }
}

impl Socket {
    pub fn bind(id: DeviceId) -> io::Result<Socket> {
        let mut socket = Socket {
            id,
            bindings: Vec::new(),
            accepted: Vec::new(),
            set: open_above_stdio(|| epoll::create(CreateFlags::CLOEXEC))?,
            spare: Some(open_spare()?),
            congested: Cell::new(false),
            files: Vec::new(),
            process: std::process::id(),
            prober: Prober::new(open(SocketType::DGRAM)?)?,
        };
        socket.bind_in(Scope::Abstract)?;
        Ok(socket)
    }

    fn bind_in(&mut self, scope: Scope) -> io::Result<()> {
        let datagrams = CloseOnFork::new(open(SocketType::DGRAM)?);
        let listener = CloseOnFork::new(open(SocketType::SEQPACKET)?);
        net::sockopt::set_socket_passcred(&datagrams, true)?;
        // Datagrams count against their sender until they are read, and a rank may wake hundreds.
        net::sockopt::set_socket_send_buffer_size(&datagrams, 4 << 20)?;
        // The datagram socket is the sign that both are ready, so it comes last.
        for (socket, role) in [(&listener, Role::Listener), (&datagrams, Role::Datagrams)] {
            // The file gets the socket's mode.
            rustix::fs::fchmod(socket, Mode::RUSR | Mode::WUSR)?;
            net::bind(socket, &scope.name(self.id, role))?;
            self.files.extend(scope.file(self.id, role));
            if let Role::Listener = role {
                // The kernel lowers the backlog to `net.core.somaxconn`.
                net::listen(socket, i32::MAX)?;
            }
            self.watch(socket.as_fd())?;
        }
        self.bindings.push(Binding {
            scope,
            datagrams,
            listener,
        });
        Ok(())
    }

    fn watch(&self, socket: BorrowedFd<'_>) -> Result<(), Errno> {
        let number = EventData::new_u64(socket.as_raw_fd() as u64);
        epoll::add(&self.set, socket, number, EventFlags::IN)
    }

    /// Lets devices in other network namespaces reach this one. One folder is enough.
    pub fn bind_in_folders(&mut self) -> io::Result<()> {
        if self.bindings.len() > 1 {
            return Ok(());
        }
        remove_stale_sockets();
        let [first, second] = Scope::FOLDERS.map(|scope| self.bind_in(scope));
        first.or(second)
    }

    /// The first scope in which a device's socket or its file exists. The device may have closed.
    pub fn find_scope(&self, id: DeviceId) -> Option<Scope> {
        let exists = |scope: &Scope| match scope.file(id, Role::Datagrams) {
            Some(file) => file.exists(),
            None => self.is_bound(Contact { id, scope: *scope }),
        };
        let own = Scope::ALL.into_iter();
        (own.filter(|&scope| self.bindings.iter().any(|it| it.scope == scope))).find(exists)
    }

    pub fn send(&self, to: Contact, message: Oob, files: &[BorrowedFd<'_>]) -> Delivery {
        let packet = Packet::new(self.id, to.id, message);
        if files.is_empty() {
            let name = to.scope.name(to.id, Role::Datagrams);
            let socket = self.bindings[0].datagrams.as_fd();
            return packet.send(socket, Some(&name), (&[], &[])).into();
        }
        // The soft limit on open files also caps the descriptors that all of a user's processes
        // have in flight, and ranks that compute hold theirs for long.
        let send = |socket: BorrowedFd<'_>, name: Option<&SocketAddrUnix>| {
            with_hard_file_limit(Errno::TOOMANYREFS, || {
                packet.send(socket, name, (files, &[]))
            })
        };
        if self.congested.get() {
            // Each attempt that fails would leave an empty connection in the peer's queue. The
            // kernel checks the limit before the name, and this name is never a socket's.
            let probe = SocketAddrUnix::new("/")
                .and_then(|unbound| send(self.bindings[0].datagrams.as_fd(), Some(&unbound)));
            if probe == Err(Errno::TOOMANYREFS) {
                return Delivery::TryLater;
            }
        }
        let sent = self.dial(to).and_then(|it| send(it.as_fd(), None));
        self.congested.set(sent == Err(Errno::TOOMANYREFS));
        sent.into()
    }

    /// A connection for one message, which a full queue can no longer refuse.
    pub fn dial(&self, to: Contact) -> Result<OwnedFd, Errno> {
        let connection = open(SocketType::SEQPACKET)?;
        net::connect(&connection, &to.scope.name(to.id, Role::Listener))?;
        let is_own_user = peer_of(&connection).is_some_and(|it| it.uid == self.prober.owner);
        is_own_user.then_some(connection).ok_or(Errno::ACCESS)
    }

    pub fn send_over(&self, connection: &OwnedFd, to: DeviceId, message: (Oob, &[u8])) -> Delivery {
        let packet = Packet::new(self.id, to, message.0);
        (packet.send(connection.as_fd(), None, (&[], message.1))).into()
    }

    /// The next message. Invalid packets, and those of other users, are dropped.
    pub fn receive(&mut self) -> Option<Incoming> {
        let mut space = [MaybeUninit::uninit(); 16];
        loop {
            let mut has_read = false;
            for event in ready_events(&self.set, &mut space) {
                let Some((raw, scope, sender)) = self.read({ event.data }.u64() as i32) else {
                    continue;
                };
                if let Some(pid) = sender
                    && let Some((id, message)) = raw.decode(self.id)
                {
                    return Some(Incoming {
                        from: Contact { id, scope },
                        pid,
                        message,
                        files: raw.files,
                        payload: raw.payload,
                    });
                }
                has_read = true;
            }
            if !has_read {
                return None;
            }
        }
    }

    /// A packet from a socket that is ready, with its sender's process id if that is this user's.
    fn read(&mut self, number: i32) -> Option<(RawPacket, Scope, Option<i32>)> {
        let is_match = |socket: &OwnedFd| socket.as_raw_fd() == number;
        if let Some(binding) = self.bindings.iter().find(|it| is_match(&it.datagrams)) {
            let raw = RawPacket::receive(binding.datagrams.as_fd())?;
            let user = rustix::process::getuid().as_raw();
            let sender = raw.sender.filter(|it| it.uid == user);
            return Some((raw, binding.scope, sender.map(|it| it.pid)));
        }
        if let Some(client) = self.accepted.iter().find(|it| is_match(&it.connection)) {
            return self.read_accepted(client.pid);
        }
        let binding = self.bindings.iter().position(|it| is_match(&it.listener))?;
        while let Some(client) = self.accept(binding) {
            let (pid, is_first) = (
                client.pid,
                self.accepted.iter().all(|it| it.pid != client.pid),
            );
            if let Some(raw) = is_first
                .then(|| RawPacket::receive(client.connection.as_fd()))
                .flatten()
            {
                return Some(self.close_accepted(client, raw));
            }
            // `watch` fails only for lack of memory. The sender then finds the connection broken.
            if self.watch(client.connection.as_fd()).is_ok() {
                self.accepted.push(client);
            }
            if let Some(packet) = (!is_first).then(|| self.read_accepted(pid)).flatten() {
                return Some(packet);
            }
        }
        None
    }

    /// Accepts the next connection from this user.
    fn accept(&mut self, binding: usize) -> Option<Accepted> {
        let Binding {
            scope, listener, ..
        } = &self.bindings[binding];
        loop {
            let connection = match open_above_stdio(|| net::accept_with(listener, FLAGS)) {
                Ok(connection) => connection,
                Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {
                    self.spare.take()?;
                    continue;
                }
                Err(_) => {
                    self.spare = self.spare.take().or_else(|| open_spare().ok());
                    return None;
                }
            };
            if let Some(peer) = peer_of(&connection).filter(|it| it.uid == self.prober.owner) {
                return Some(Accepted {
                    connection,
                    scope: *scope,
                    pid: peer.pid,
                });
            }
        }
    }

    /// The oldest packet in the connections that were kept for one process. So a device's messages
    /// are read in the order in which it sent them.
    fn read_accepted(&mut self, pid: i32) -> Option<(RawPacket, Scope, Option<i32>)> {
        let mut own = (self.accepted.iter().enumerate()).filter(|it| it.1.pid == pid);
        let (nth, raw) =
            own.find_map(|(nth, it)| Some((nth, RawPacket::receive(it.connection.as_fd())?)))?;
        let client = self.accepted.remove(nth);
        // Closing would not remove the socket from the set, if a child of `fork` had a copy.
        let _ = epoll::delete(&self.set, &client.connection);
        Some(self.close_accepted(client, raw))
    }

    fn close_accepted(
        &mut self,
        client: Accepted,
        raw: RawPacket,
    ) -> (RawPacket, Scope, Option<i32>) {
        drop(client.connection);
        self.spare = self.spare.take().or_else(|| open_spare().ok());
        (raw, client.scope, Some(client.pid))
    }

    /// The fast liveness check, which another user can fool by binding the name.
    pub fn is_bound(&self, peer: Contact) -> bool {
        self.prober.find(&peer.scope.name(peer.id, Role::Datagrams))
    }

    /// The slow liveness check, which also verifies the socket's owner.
    pub fn is_alive(&self, peer: Contact) -> bool {
        peer.id == self.id || self.is_bound(peer) && !self.is_foreign(peer)
    }

    /// Whether the name that [`Socket::is_bound`] has just tried is known to be another user's.
    pub fn is_foreign(&self, Contact { id, scope }: Contact) -> bool {
        match scope.file(id, Role::Datagrams) {
            Some(file) => (file.symlink_metadata()).is_ok_and(|it| it.uid() != self.prober.owner),
            None => self.prober.is_foreign(&scope.name(id, Role::Datagrams)),
        }
    }

    #[cfg(all(test, not(loom)))]
    pub fn shorten_queue(&self) {
        net::listen(&self.bindings[0].listener, 1).unwrap();
    }

    /// Has each write to an eventfd make [`Socket::descriptor`] readable until the next
    /// [`Socket::receive`], which ignores the event since it names no socket.
    pub fn wake_on(&self, event: BorrowedFd) -> std::io::Result<()> {
        let no_socket = EventData::new_u64(u64::MAX);
        Ok(epoll::add(
            &self.set,
            event,
            no_socket,
            EventFlags::IN | EventFlags::ET,
        )?)
    }

    /// A descriptor that is readable while a message is waiting.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.set.as_fd()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if std::process::id() == self.process {
            // A file that cannot be removed is stale, and the next device removes it.
            (self.files.iter()).for_each(|file| drop(std::fs::remove_file(file)));
        }
    }
}
