//! A device's one socket. It carries segments' descriptors and wake-ups, and never a message.
//!
//! It is a datagram socket in the abstract namespace, so it has no file, and a peer costs no
//! descriptor. Its name lasts as long as the device, which makes it the sign of life.

use std::io::{self, IoSlice};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::slice;

use bytemuck::{Pod, Zeroable};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::prober::Prober;
use crate::address::{DeviceId, VERSION};
use crate::guest::{Private, open_aside, out_of_the_way};

/// What a datagram says.
#[derive(Clone, Copy, Debug)]
pub(super) enum Note {
    /// Comes with the sender's pair segment and device segment.
    Hello { link: u32, fences: bool, node: u16 },
    /// The receiver was asleep.
    Wake,
    /// Comes with an arena of the sender's allocator, which it has mapped at `base`.
    Arena { key: u64, base: u64 },
    /// Comes with a region that the receiver is to share.
    Region { key: u64 },
    /// The sender cannot use the link, because of this error number.
    Refusal { errno: i32 },
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Datagram {
    version: u32,
    kind: u32,
    from: DeviceId,
    words: [u64; 2],
}

impl Note {
    fn encode(self) -> (u32, [u64; 2]) {
        match self {
            Note::Hello { link, fences, node } => {
                (0, [u64::from(link) | u64::from(node) << 32, fences.into()])
            }
            Note::Wake => (1, [0, 0]),
            Note::Arena { key, base } => (2, [key, base]),
            Note::Region { key } => (3, [key, 0]),
            Note::Refusal { errno } => (4, [errno as u64, 0]),
        }
    }

    fn decode(kind: u32, [first, second]: [u64; 2]) -> Option<Note> {
        Some(match kind {
            0 => Note::Hello {
                link: first as u32,
                fences: second != 0,
                node: (first >> 32) as u16,
            },
            1 => Note::Wake,
            2 => Note::Arena {
                key: first,
                base: second,
            },
            3 => Note::Region { key: first },
            4 => Note::Refusal {
                errno: first as i32,
            },
            _ => return None,
        })
    }
}

/// A note from a process of the same user.
pub(super) struct Letter {
    pub from: DeviceId,
    /// 0 if the sender is in a process namespace that this one cannot see into.
    pub pid: i32,
    pub note: Note,
    /// Fewer than were sent, if this process is out of descriptors.
    pub files: Vec<OwnedFd>,
}

/// What became of a note.
#[derive(Debug, PartialEq)]
pub(super) enum Delivery {
    Queued,
    /// A queue is full, or the user has too many descriptors in flight.
    TryLater,
    /// The device has closed.
    Gone,
    Failed(Errno),
}

pub(super) struct Socket {
    id: DeviceId,
    user: u32,
    socket: Private<OwnedFd>,
    pub prober: Prober,
}

fn name(id: DeviceId) -> SocketAddrUnix {
    let name = format!("ringway-{:016x}{:016x}", id[0], id[1]);
    SocketAddrUnix::new_abstract_name(name.as_bytes()).expect("the name is short")
}

impl Socket {
    pub fn bind(id: DeviceId, user: u32) -> io::Result<Socket> {
        let open = || {
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            open_aside(|| net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, flags, None))
        };
        let (socket, prober) = (open()?, open()?);
        net::sockopt::set_socket_passcred(&socket, true)?;
        // Notes count against their sender until they are read, and a rank may greet hundreds.
        net::sockopt::set_socket_send_buffer_size(&socket, 4 << 20)?;
        net::bind(&socket, &name(id))?;
        Ok(Socket {
            id,
            user,
            socket: Private::new(socket),
            prober: Prober::new(prober)?,
        })
    }

    pub fn send(&self, to: DeviceId, note: Note, files: &[BorrowedFd<'_>]) -> Delivery {
        if !files.is_empty() && to != self.id {
            // Memory goes to no other user. A full queue is seen first, since that is retried often.
            let found = self.prober.find(&name(to));
            if found && self.prober.is_full() {
                return Delivery::TryLater;
            } else if !found || self.prober.is_foreign(&name(to)) {
                return Delivery::Gone;
            }
        }
        let (kind, words) = note.encode();
        let datagram = Datagram {
            version: VERSION,
            kind,
            from: self.id,
            words,
        };
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(files));
        }
        let bytes = [IoSlice::new(bytemuck::bytes_of(&datagram))];
        let mut send = || {
            net::sendmsg_addr(
                &self.socket,
                &name(to),
                &bytes,
                &mut control,
                SendFlags::NOSIGNAL,
            )
        };
        let mut sent = send();
        if sent == Err(Errno::TOOMANYREFS) {
            // The soft limit on open files also caps the descriptors that all of a user's
            // processes have in flight, and ranks that compute hold theirs for long.
            let limit = getrlimit(Resource::Nofile);
            if setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: limit.maximum,
                    ..limit
                },
            )
            .is_ok()
            {
                sent = send();
                // Lowering a soft limit cannot fail.
                let _ = setrlimit(Resource::Nofile, limit);
            }
        }
        match sent {
            Ok(_) => Delivery::Queued,
            Err(Errno::AGAIN | Errno::TOOMANYREFS | Errno::NOBUFS | Errno::INTR) => {
                Delivery::TryLater
            }
            Err(Errno::CONNREFUSED) => Delivery::Gone,
            Err(errno) => Delivery::Failed(errno),
        }
    }

    /// The next letter. Datagrams of other users, and any that make no sense, are dropped.
    pub fn receive(&self) -> Option<Letter> {
        loop {
            let mut datagram = Datagram::zeroed();
            let (len, sender, files) = self.receive_raw(bytemuck::bytes_of_mut(&mut datagram))?;
            if let Some(libc::ucred { pid, .. }) = sender.filter(|sender| sender.uid == self.user)
                && (len, datagram.version) == (size_of::<Datagram>(), VERSION)
                && let Some(note) = Note::decode(datagram.kind, datagram.words)
            {
                return Some(Letter {
                    from: datagram.from,
                    pid,
                    note,
                    files,
                });
            }
        }
    }

    /// Calls libc, because rustix cannot hold the process id 0 of a sender in another namespace.
    fn receive_raw(&self, bytes: &mut [u8]) -> Option<(usize, Option<libc::ucred>, Vec<OwnedFd>)> {
        let mut space = [0_u64; 8];
        let mut range = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: bytes.len(),
        };
        let (mut sender, mut files) = (None, Vec::new());
        // SAFETY: zeros are an empty header, and its pointers outlive the call. The kernel fills
        // in each control message as its type says, and the descriptors in one are ours.
        unsafe {
            let mut header: libc::msghdr = mem::zeroed();
            (header.msg_iov, header.msg_iovlen) = (&raw mut range, 1);
            header.msg_control = space.as_mut_ptr().cast();
            header.msg_controllen = size_of_val(&space) as _;
            let len = libc::recvmsg(self.socket.as_raw_fd(), &mut header, libc::MSG_CMSG_CLOEXEC);
            let len = usize::try_from(len).ok()?;
            let mut control = libc::CMSG_FIRSTHDR(&header);
            while !control.is_null() {
                let data = libc::CMSG_DATA(control);
                if (*control).cmsg_type == libc::SCM_CREDENTIALS {
                    sender = Some(data.cast::<libc::ucred>().read_unaligned());
                } else if (*control).cmsg_type == libc::SCM_RIGHTS {
                    let bytes = (*control).cmsg_len as usize - libc::CMSG_LEN(0) as usize;
                    let numbers = slice::from_raw_parts(data.cast(), bytes / size_of::<RawFd>());
                    let received = numbers.iter().map(|&number| OwnedFd::from_raw_fd(number));
                    files.extend(received.filter_map(|file| out_of_the_way(file).ok()));
                }
                control = libc::CMSG_NXTHDR(&header, control);
            }
            Some((len, sender, files))
        }
    }

    /// The quick sign of life, which another user can feign.
    pub fn is_bound(&self, id: DeviceId) -> bool {
        self.prober.find(&name(id))
    }

    /// The slow one, which none can.
    pub fn is_alive(&self, id: DeviceId) -> bool {
        id == self.id || self.is_bound(id) && !self.prober.is_foreign(&name(id))
    }

    /// It is readable while a datagram waits.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
