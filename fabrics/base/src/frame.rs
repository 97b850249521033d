//! Links, and the frames that cross them.

use crate::Buf;

/// A long message is cut at multiples of this many bytes.
pub const GRANULE: usize = 64;

/// A device's number for one peer: an index, which is dense from 0, and above that a *generation*.
///
/// The generation is 0 until the device first removes a peer. From then on, it tells apart the links
/// that have had one index, so that the number of a removed peer never names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link(pub u32);

impl Link {
    /// How many of a number's low bits are its index.
    pub const INDEX_BITS: u32 = 24;

    /// The index.
    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 & ((1 << Link::INDEX_BITS) - 1)) as usize
    }

    #[inline(always)]
    pub(crate) fn generation(self) -> u8 {
        (self.0 >> Link::INDEX_BITS) as u8
    }
}

/// The part of a frame that a fabric carries without looking at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Below 16.
    pub kind: u8,
    /// Any 32 bits.
    pub data: u32,
    /// Any 64 bits.
    pub tag: u64,
}

impl Header {
    /// The kind of the frame that ends an [`Rdma::post`](crate::Rdma::post). No peer can send one.
    pub const COMPLETION: u8 = 16;
    /// The kind of the frame that asks a sender to stop. Until the engine reads it, or a frame of
    /// kind [`Header::RESUME`] with the same `data` follows, deferred messages stay queued.
    pub const THROTTLE: u8 = 9;
    /// See [`Header::THROTTLE`].
    pub const RESUME: u8 = 10;
    /// The last frame on a network link, from the end that [hangs up](crate::Fabric::hang_up). To the
    /// engine it is a Cancelled that names no send.
    pub const GOODBYE: Header = Header {
        kind: 8,
        data: u32::MAX,
        tag: u64::MAX,
    };
}

/// A frame that has arrived and is still in the fabric's memory.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The header, as sent.
    pub header: Header,
    /// Not to be used once the frame is consumed. The fabric has checked its length.
    pub payload: Buf<'static>,
    /// The length of a long frame's payload, which is not in `payload` but comes by
    /// [`Streams::receive_long`](crate::Streams::receive_long). It is 0 for any other frame.
    pub long_len: u32,
    /// What the fabric needs in order to consume the frame.
    pub token: u32,
}

impl Frame {
    /// A frame that is not long, and needs no token.
    #[inline(always)]
    pub fn new(header: Header, payload: Buf<'static>) -> Frame {
        Frame {
            header,
            payload,
            long_len: 0,
            token: 0,
        }
    }

    /// Whether it was sent by [`Streams::send_long`](crate::Streams::send_long).
    #[inline(always)]
    pub fn is_long(&self) -> bool {
        self.long_len != 0
    }
}

/// What [`FastPath::peek_tiny`](crate::FastPath::peek_tiny) saw.
pub enum FastPeek {
    /// No frame.
    Empty,
    /// A frame of kind 0, with at most [`TINY`](crate::copy::TINY) bytes.
    Tiny(Frame),
    /// Ask [`Frames::peek`](crate::Frames::peek).
    Other,
    /// As `Other`, on a link that the fabric does not carry or has not opened.
    Absent,
}

/// Whether a frame may wait for others, to share a write or a doorbell with them.
#[derive(Clone, Copy, PartialEq)]
pub enum Coalesce {
    /// The frame is passed on at once.
    Never,
    /// Unless it is the first of its burst, it waits for the next progress pass, or for under a
    /// millisecond.
    InBurst,
    /// It waits for [`Queued::flush`](crate::Queued::flush), which the caller is about to call.
    UntilFlush,
}

/// A message for [`Deferring::begin_deferring`](crate::Deferring::begin_deferring).
#[derive(Clone, Copy, Debug)]
pub struct Deferral {
    /// The message's id for [`Deferring::recall`](crate::Deferring::recall), if it may be recalled.
    pub token: Option<u32>,
    /// Payloads that lie in this buffer are borrowed, and all others are copied.
    pub buffer: Option<Buf<'static>>,
}
