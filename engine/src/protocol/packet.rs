//! What the engine puts in frames.
//!
//! | Kind | `data`, `tag` | Payload |
//! |---|---|---|
//! | Eager | the label | the whole message |
//! | RTS | the label | [`Rts`], without the memory descriptor if the head is the whole message, which may then follow in the frame |
//! | Private RTS | the label | the same, with [`Rts::PRIVATE`] |
//! | Active RTS | the label | a whole [`Rts`], with [`Rts::ACTIVE`] |
//! | Loan RTS | the label | [`LoanRts`], between local peers |
//! | Head | | the next chunk of the head of the last RTS |
//! | CTS | the send, the sender's share | [`Cts`], or nothing if no more than the head is wanted |
//! | Data | the receive, an offset | a chunk of the message |
//! | FIN | the receive, a count | none: the sender has written that many bytes directly |
//! | ACK | the send, an offset | none: the receiver has read all from there on, and reads no more; or [`RECEIPT`] |
//! | Cancel, Cancelled | the send, | |
//! | Goodbye | see [`Header::GOODBYE`] | |
//! | Throttle, Resume | the budget class, | |
//! | Active part, Active | the label | a chunk of an active message, and its last |
//! | Put | a window, an offset | bytes to write there |
//! | RMA request | the origin's request, | a one-sided operation: see `one_sided` |
//! | Refused | the origin's request, | |

use bytemuck::{Pod, Zeroable};
use ringway_fabrics::memory::loans::{LONGEST, NUMBER_BITS, STAMP_BITS};
use ringway_fabrics::{Buf, Header, Link, MemoryDescriptor, WorkCounter};

use super::table::longest_head;
use crate::{Label, Peer, Status};

/// The highest eager limit, on any fabric.
pub(super) const LONGEST_EAGER: usize = 1 << 20;

pub(super) const EAGER: u8 = 0;
pub(super) const RTS: u8 = 1;
pub(super) const HEAD: u8 = 2;
pub(super) const CTS: u8 = 3;
pub(super) const DATA: u8 = 4;
pub(super) const FIN: u8 = 5;
pub(super) const ACK: u8 = 6;
pub(super) const CANCEL: u8 = 7;
pub(super) const CANCELLED: u8 = 8;
pub(super) const THROTTLE: u8 = Header::THROTTLE;
pub(super) const RESUME: u8 = Header::RESUME;
pub(super) const ACTIVE_PART: u8 = 11;
pub(super) const ACTIVE: u8 = 12;
pub(super) const PUT: u8 = 13;
pub(super) const RMA_REQUEST: u8 = 14;
pub(super) const REFUSED: u8 = 15;

/// In place of an ACK's offset: the whole message has arrived.
pub(super) const RECEIPT: u64 = u64::MAX;

#[inline(always)]
pub(super) fn header(kind: u8, data: u32, tag: u64) -> Header {
    Header { kind, data, tag }
}

/// Request to send: announces a message that is not in one Eager frame.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rts {
    pub len: u64,
    /// How much of the message follows before any CTS.
    pub head: u32,
    /// The send that waits for a reply, with the flags below; or [`Rts::NO_REPLY`].
    pub send: u32,
    pub buffer: MemoryDescriptor,
}

impl Rts {
    pub const NO_REPLY: u32 = u32::MAX;
    /// The send waits for a receipt: see `receipt`.
    pub const WANTS_RECEIPT: u32 = 1 << 31;
    /// It waits for nothing else.
    pub const NO_CTS: u32 = 1 << 30;

    #[inline]
    pub fn wants_receipt(&self) -> bool {
        (Rts::WANTS_RECEIPT..Rts::NO_REPLY).contains(&self.send)
    }

    /// The send without its flags, or [`Rts::NO_REPLY`].
    #[inline]
    pub fn send_id(&self) -> u32 {
        match self.wants_receipt() {
            true => self.send & (Rts::NO_CTS - 1),
            false => self.send,
        }
    }

    /// This bit of `head` marks a private message, and makes the RTS invalid as any other.
    pub const PRIVATE: u32 = 1 << 31;

    /// In place of `head`: the message is a long active one, and has no head.
    pub const ACTIVE: u32 = 1 << 30;

    /// The length without the memory descriptor.
    pub const SHORT: usize = size_of::<Rts>() - size_of::<MemoryDescriptor>();

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match u64::from(self.head & !Rts::PRIVATE) == self.len {
            true => &bytemuck::bytes_of(self)[..Rts::SHORT],
            false => bytemuck::bytes_of(self),
        }
    }

    /// A frame's RTS, and the message if that is synchronous and enclosed.
    #[inline]
    pub fn decode(payload: Buf) -> (Rts, Option<Buf>) {
        let rts: Rts = payload.part(0, Rts::SHORT).decode();
        let rest = payload.part(Rts::SHORT, usize::MAX);
        if u64::from(rts.head) != rts.len {
            return (payload.decode(), None);
        }
        let is_enclosed = rest.len() as u64 == rts.len && rts.send < Rts::WANTS_RECEIPT;
        (rts, is_enclosed.then_some(rest))
    }

    /// A frame's private RTS without its mark, if that is valid, and the message if it is enclosed.
    #[inline]
    pub fn decode_private(payload: Buf) -> Option<(Rts, Option<Buf>)> {
        let mut rts: Rts = payload.decode();
        rts.head = rts.head.checked_sub(Rts::PRIVATE)?;
        let (rest, is_all_head) = (
            payload.part(Rts::SHORT, usize::MAX),
            rts.len == rts.head.into(),
        );
        if is_all_head {
            rts.buffer = MemoryDescriptor::default();
        }
        let is_enclosed = is_all_head && rest.len() as u64 == rts.len && rts.send == Rts::NO_REPLY;
        (rts.is_valid() && !rts.wants_receipt()).then_some((rts, is_enclosed.then_some(rest)))
    }

    pub fn is_valid(&self) -> bool {
        let head = u64::from(self.head);
        // Memory is reserved for the head before it comes.
        head <= longest_head(LONGEST_EAGER) as u64
            && (head == self.len || head < self.len && self.send < Rts::WANTS_RECEIPT | Rts::NO_CTS)
    }
}

/// Announces a loan, which is the receiver's from now on. It fits in the duplex line, and is invalid
/// as any other RTS, since its stamp is where that has its head.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct LoanRts {
    /// The buffer's number, above the message's length.
    place: u64,
    pub stamp: u32,
    /// The stamp of a loan from the receiver that has been returned, or 0.
    pub returned: u32,
}

impl LoanRts {
    const LEN_BITS: u32 = u64::BITS - NUMBER_BITS;

    #[inline(always)]
    pub fn new(number: u32, len: usize, stamp: u32, returned: u32) -> LoanRts {
        let place = u64::from(number) << LoanRts::LEN_BITS | len as u64;
        LoanRts {
            place,
            stamp,
            returned,
        }
    }

    #[inline(always)]
    pub fn decode(payload: Buf) -> Option<LoanRts> {
        let rts = (payload.len() == size_of::<LoanRts>()).then(|| payload.decode::<LoanRts>());
        rts.filter(|it| it.stamp >= STAMP_BITS)
    }

    #[inline(always)]
    pub fn status(self, link: Link, Header { tag, data, .. }: Header) -> Status {
        Status::of(Peer(link), Label { tag, data }, self.len())
    }

    #[inline(always)]
    pub fn number(self) -> u32 {
        (self.place >> LoanRts::LEN_BITS) as u32
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.place as usize & LONGEST
    }
}

/// The sender's share of a rendezvous: it sends frames, writes directly, or waits for the ACK.
pub(super) const SEND_FRAMES: u64 = 0;
pub(super) const WRITE: u64 = 1;
pub(super) const AWAIT_ACK: u64 = 2;

/// Clear to send: a receive has matched, and wants the message from the head up to `end`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cts {
    pub end: u64,
    pub receive: u32,
    pub counter: WorkCounter,
    pub buffer: MemoryDescriptor,
}

/// A control packet that waits for space on a link, ahead of all messages.
pub(super) enum Control {
    Bare(Header),
    Cts(Header, Cts),
    /// No packet: this request is complete once the packets before it have left. Otherwise its
    /// owner could stop calling, and the peer would wait for them.
    Complete(u32),
}

impl Control {
    pub fn bare(kind: u8, data: u32, tag: usize) -> Control {
        Control::Bare(header(kind, data, tag as u64))
    }
}
