//! The out-of-band messages that devices exchange over their Unix sockets, and their encoding.

use std::io::IoSlice;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::slice;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use rustix::io::Errno;
use rustix::net::{self, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrUnix};

use super::inbox::{self, Envelope};
use ringway_fabric_base::address::{DeviceId, VERSION};
use ringway_fabric_base::process::move_above_stdio;

/// An out-of-band message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Oob {
    /// Comes with the sender's device segment, and perhaps a pair segment.
    Hello(Hello),
    /// A cold frame, whose payload follows the packet.
    Frame(Envelope),
    /// Wakes a receiver that is asleep.
    Wake,
    /// Comes with an arena of the sender's heap, which it has mapped at `base`.
    Arena { key: u64, base: u64 },
    /// Comes with such an arena, of which the receiver is to map a part for one window.
    Extent {
        key: u64,
        base: u64,
        offset: u64,
        len: u64,
    },
    /// Comes with a region that the receiver is to share.
    Region { key: u64 },
    /// The sender cannot use the link, because of this error number.
    Refusal { errno: i32 },
    /// Comes with the sender's spill queue for this link.
    Spill,
    /// Comes with a segment of the sender's loans for this link.
    Loans { key: u64 },
    /// Asks for the receiver's CPU accounts, or brings the sender's.
    CpuAccounts,
    /// Comes with one of the sender's tables of registrations.
    Registrations { table: u32 },
    /// The sender's last message on this link: see `hang_up`.
    Goodbye,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Hello {
    /// The sender's number for the link.
    pub link: u32,
    /// The pair segment's place in the link's order.
    pub sequence: u32,
    pub node: u16,
    pub banks: u8,
    pub membarrier: u8,
    pub has_ring: u8,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Packet {
    version: u32,
    kind: u32,
    from: DeviceId,
    /// The receiver's id, which its socket name does not reveal. Requiring it keeps other users
    /// out, even in a user namespace that maps all users to one uid.
    to: DeviceId,
    words: [u64; 4],
}

/// A packet as it was received.
pub(super) struct RawPacket {
    packet: Packet,
    is_whole: bool,
    pub payload: Vec<u8>,
    /// The sender's credentials, which only a datagram has.
    pub sender: Option<libc::ucred>,
    /// Fewer than were sent, if this process is out of descriptors.
    pub files: Vec<OwnedFd>,
}

impl Packet {
    pub fn new(from: DeviceId, to: DeviceId, message: Oob) -> Packet {
        let (kind, words) = match message {
            Oob::Hello(hello) => {
                let mut words = [0; _];
                bytes_of_mut(&mut words)[..size_of::<Hello>()].copy_from_slice(bytes_of(&hello));
                (0, words)
            }
            Oob::Frame(envelope) => (8, bytemuck::cast(envelope)),
            Oob::Wake => (1, [0; _]),
            Oob::Arena { key, base } => (2, [key, base, 0, 0]),
            Oob::Region { key } => (3, [key, 0, 0, 0]),
            Oob::Refusal { errno } => (4, [errno as u64, 0, 0, 0]),
            Oob::Extent {
                key,
                base,
                offset,
                len,
            } => (5, [key, base, offset, len]),
            Oob::Spill => (6, [0; _]),
            Oob::Loans { key } => (16, [key, 0, 0, 0]),
            Oob::CpuAccounts => (7, [0; _]),
            Oob::Registrations { table } => (17, [table.into(), 0, 0, 0]),
            Oob::Goodbye => (15, [0; _]),
        };
        Packet {
            version: VERSION,
            kind,
            from,
            to,
            words,
        }
    }

    /// Sends the packet with at most two descriptors, to a name or over a connection.
    pub fn send(
        &self,
        socket: BorrowedFd<'_>,
        to: Option<&SocketAddrUnix>,
        (files, payload): (&[BorrowedFd<'_>], &[u8]),
    ) -> Result<(), Errno> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !files.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(files));
        }
        let (bytes, flags) = (
            [bytes_of(self), payload].map(IoSlice::new),
            SendFlags::NOSIGNAL,
        );
        match to {
            Some(name) => net::sendmsg_addr(socket, name, &bytes, &mut control, flags).map(drop),
            None => net::sendmsg(socket, &bytes, &mut control, flags).map(drop),
        }
    }
}

impl RawPacket {
    /// `None` if no packet is waiting. The end of a connection reads as an invalid packet.
    ///
    /// It calls libc, because rustix cannot hold the process id 0 of a sender in another namespace.
    pub fn receive(socket: BorrowedFd<'_>) -> Option<RawPacket> {
        let (mut packet, mut space) = (Packet::zeroed(), [0_u64; 8]);
        let mut payload = [MaybeUninit::<u8>::uninit(); inbox::LONGEST];
        let mut ranges = [
            ((&raw mut packet).cast(), size_of::<Packet>()),
            (payload.as_mut_ptr().cast(), payload.len()),
        ]
        .map(|(iov_base, iov_len)| libc::iovec { iov_base, iov_len });
        let (mut sender, mut files) = (None, Vec::new());
        // SAFETY: zeros are an empty header, and its pointers outlive the call. The kernel fills
        // in each control message as its type says, and the descriptors in one are ours.
        let len = unsafe {
            let mut header: libc::msghdr = mem::zeroed();
            (header.msg_iov, header.msg_iovlen) = (ranges.as_mut_ptr(), 2);
            header.msg_control = space.as_mut_ptr().cast();
            header.msg_controllen = size_of_val(&space) as _;
            let len = libc::recvmsg(socket.as_raw_fd(), &mut header, libc::MSG_CMSG_CLOEXEC);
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
                    files.extend(received.filter_map(|file| move_above_stdio(file).ok()));
                }
                control = libc::CMSG_NXTHDR(&header, control);
            }
            len
        };
        let filled = len.saturating_sub(size_of::<Packet>());
        Some(RawPacket {
            packet,
            is_whole: len >= size_of::<Packet>(),
            // SAFETY: the kernel has written that many bytes of the buffer.
            payload: unsafe { slice::from_raw_parts(payload.as_ptr().cast(), filled) }.to_vec(),
            sender,
            files,
        })
    }

    /// The sender and the message, if the packet is valid and is addressed to the device `own`.
    pub fn decode(&self, own: DeviceId) -> Option<(DeviceId, Oob)> {
        let packet = &self.packet;
        if !self.is_whole || (packet.version, packet.to) != (VERSION, own) {
            return None;
        }
        let [key, base, offset, len] = packet.words;
        let message = match packet.kind {
            0 => Oob::Hello(*bytemuck::from_bytes(
                &bytes_of(&packet.words)[..size_of::<Hello>()],
            )),
            8 => Oob::Frame(bytemuck::cast(packet.words)),
            1 => Oob::Wake,
            2 => Oob::Arena { key, base },
            3 => Oob::Region { key },
            4 => Oob::Refusal { errno: key as i32 },
            5 => Oob::Extent {
                key,
                base,
                offset,
                len,
            },
            6 => Oob::Spill,
            7 => Oob::CpuAccounts,
            17 => Oob::Registrations { table: key as u32 },
            15 => Oob::Goodbye,
            16 => Oob::Loans { key },
            _ => return None,
        };
        Some((packet.from, message))
    }
}
