//! What a fabric can do, as small traits.
//!
//! | Trait | Shared memory | Verbs | TCP, channels |
//! |---|---|---|---|
//! | [`Frames`] | yes | yes | yes |
//! | [`FastPath`], [`Spill`], [`DirectCopy`], [`Lending`] | yes | | |
//! | [`Queued`] | | yes | yes |
//! | [`Rdma`] | | yes | |
//! | [`Streams`] | | | yes |
//!
//! The router joins a device's fabrics into one [`Fabric`], and adds [`Deferring`] to the networks.
//! The simulator implements them all. No method blocks but [`Progress::sleep`].

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use memmap2::MmapRaw;

use crate::{
    Access, Address, Buf, BufMut, Coalesce, Deferral, FabricError, FastPeek, Frame, Header, Limits,
    Link, Loss, MemoryDescriptor, TransferMethod, WorkCounter,
};

/// Ordered, reliable frames to each of many peers.
pub trait Frames {
    /// How much of `wanted` the next [`Frames::send`] is sure to take: all of it, or a positive
    /// multiple of [`GRANULE`](crate::GRANULE). With `Some`, the link is also sure to take any
    /// shorter payload, or one of 64 bytes.
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize>;

    /// Takes a whole frame, or returns `false` and takes nothing. The payload's buffer is then
    /// free, but the frame may still be in the [`Frames::backlog`].
    fn send(&mut self, link: Link, header: Header, payload: Buf, _: Coalesce) -> bool;

    /// Returns `completed..accepted`, two send counters in a unit of the fabric's choice. The range
    /// is empty when every frame would arrive even if this process ended now.
    fn backlog(&mut self, link: Link) -> Range<u64>;

    /// The oldest frame from a link. It stays there until it is consumed.
    fn peek(&mut self, link: Link) -> Option<Frame>;

    /// Drops the frame that was last peeked at.
    fn consume(&mut self, link: Link, frame: &Frame);

    /// Ends a link. The fabric touches none of the link's buffers afterwards.
    fn close(&mut self, link: Link);
}

/// Frames in a few instructions. Each method fails, harmlessly, on a link that the fabric does not
/// carry or has not opened, so a caller need not look up the link's route first.
pub trait FastPath: Frames {
    /// Serves most frames of at most [`TINY`](crate::copy::TINY) bytes. After `false`,
    /// [`Frames::send`] may still succeed.
    fn send_tiny(&mut self, link: Link, header: Header, payload: Buf) -> bool;

    /// Serves most eager frames of any length.
    fn send_now(&mut self, link: Link, header: Header, payload: Buf) -> bool;

    /// The part of [`Frames::peek`] that serves tiny frames.
    fn peek_tiny(&mut self, link: Link) -> FastPeek;

    /// As [`FastPath::peek_tiny`], but a link of a generation above 0 may be [`FastPeek::Absent`].
    #[inline(always)]
    fn peek_tiny_quickly(&mut self, link: Link) -> FastPeek {
        self.peek_tiny(link)
    }

    /// Hints that the caller has nothing to do but poll a link again.
    fn idle(&mut self, link: Link);

    /// A cautious estimate of how many bytes, in frames, could be sent now.
    fn headroom(&self, link: Link) -> usize;
}

/// A large queue behind a link's ring, which the peer reads with no further call at the sender.
pub trait Spill {
    /// While this is on, frames that find no other space go in the spill queue.
    fn set_spilling(&mut self, link: Link, is_on: bool);

    /// The positions in the spill queue that the peer has yet to read. While there are any,
    /// [`FastPath::send_tiny`] must not be called, since its frame would overtake them.
    fn spilled(&mut self, link: Link) -> Range<u64>;
}

/// Copies by the CPU straight between two processes' buffers.
pub trait DirectCopy {
    /// Describes a buffer for a peer. The peer is sent the buffer's arena, if it has one.
    fn describe(&mut self, link: Link, start: *const u8, len: usize) -> MemoryDescriptor;

    /// The best way to reach `len` bytes of a peer's buffer.
    fn method(&mut self, link: Link, _: MemoryDescriptor, len: usize) -> TransferMethod;

    /// Copies from a peer's buffer. After `false`, the bytes must go by frames.
    ///
    /// # Safety
    /// The peer keeps the range readable until the call returns.
    unsafe fn read(&mut self, link: Link, from: MemoryDescriptor, into: BufMut) -> bool;

    /// Copies to a peer's buffer. After `false`, the bytes must go by frames.
    ///
    /// # Safety
    /// The peer keeps the range writable, and does not use it, until the call returns.
    unsafe fn write(&mut self, link: Link, into: MemoryDescriptor, from: Buf) -> bool;

    /// Opens a work counter of `bytes`, rounded up to whole granules, if one is free.
    fn open_counter(&mut self, link: Link, bytes: usize) -> Option<WorkCounter>;

    /// Takes up to `most` bytes, in whole granules, from a counter that this end (`is_own`) or the
    /// peer opened. Returns `None` once the counter is empty or closed.
    fn claim(&mut self, link: Link, _: WorkCounter, is_own: bool, most: usize) -> Option<usize>;

    /// Frees a counter that this end opened.
    fn close_counter(&mut self, link: Link, _: WorkCounter);
}

/// Passing on the segments that hold a link's zero-copy messages.
pub trait Lending {
    /// Hands a segment to a peer, ahead of any later frame. Returns whether that was possible now.
    fn grant_segment(&mut self, link: Link, key: u64, file: BorrowedFd<'_>) -> bool;

    /// The oldest segment that a peer has granted, and that this has not yet given.
    fn next_segment(&mut self, link: Link) -> Option<Granted>;

    /// Keeps the next [`Progress::sleep`] short, for a wait that no frame will end.
    fn sleep_briefly(&mut self);
}

/// A segment from a peer.
pub struct Granted {
    /// What the peer said with it, unchecked.
    pub key: u64,
    /// All of the segment, which cannot shrink; or why it could not be mapped.
    pub memory: io::Result<MmapRaw>,
}

/// A fabric that queues frames in this process, so that they leave later than they are taken.
pub trait Queued: Frames {
    /// Passes on a link's queued frames, as far as there is space.
    fn flush(&mut self, link: Link);

    /// Shows the headers of some frames that have arrived on a link, in order. It moves no frame
    /// that [`Frames::peek`] has given.
    fn look_ahead(&mut self, link: Link, see: &mut dyn FnMut(Header));
}

/// Long frames on a byte stream, whose payloads go from buffer to buffer with no copy on the way.
pub trait Streams {
    /// Takes a long frame, or returns `false` and takes nothing. Its kind is not 0, and its length
    /// is from 1 to the link's [`Bulk::Stream`](crate::Bulk::Stream) chunk. The payload is used
    /// until the frame has left the backlog, or the link has ended. A deferred message may have
    /// such frames.
    fn send_long(&mut self, link: Link, header: Header, payload: Buf<'static>) -> bool;

    /// Copies more of the long frame that [`Frames::peek`] gave, to a buffer that has the frame's
    /// length and is the same each time. Returns whether the frame is now whole.
    fn receive_long(&mut self, link: Link, into: BufMut) -> bool;
}

/// One-sided operations by an adapter.
pub trait Rdma {
    /// Lets a peer's adapter read a buffer, until [`Rdma::deregister`] or the end of the link.
    fn register(&mut self, link: Link, buffer: Buf<'static>) -> Option<MemoryDescriptor>;

    /// Undoes a [`Rdma::register`].
    fn deregister(&mut self, link: Link, _: MemoryDescriptor);

    /// Lets every peer's adapter have any [`Access`] to a buffer, until it is deregistered.
    fn register_window(&mut self, buffer: BufMut<'static>) -> Option<MemoryDescriptor>;

    /// Undoes a [`Rdma::register_window`].
    fn deregister_window(&mut self, _: MemoryDescriptor);

    /// Whether the adapter can make an access to a peer's window, over a link that has connected.
    /// The window may be at another of the peer's adapters, and either end may lack atomics.
    fn reaches(&mut self, _: Link, _: Access, _window: MemoryDescriptor) -> bool {
        true
    }

    /// Starts an access, which uses `local` until it ends. A write only reads that buffer.
    ///
    /// The access ends with the link, or with a frame of kind [`Header::COMPLETION`] whose `data` is
    /// `token`. That frame's `tag` is 1, or 0 if the adapter could not do it all and the bytes must
    /// go by frames.
    fn post(
        &mut self,
        link: Link,
        _: Access,
        _: MemoryDescriptor,
        local: BufMut<'static>,
        token: u32,
    );
}

/// Messages for which a link has no space, or no connection yet. They wait in a queue that leaves
/// with no further call, and that other frames may overtake.
pub trait Deferring {
    /// Starts a message, or returns `false`. Until [`Deferring::end_deferring`], the link has space
    /// for any number of frames. The buffer is used until [`Deferring::forward`] has counted the
    /// message, or the message is recalled, or the link has ended.
    fn begin_deferring(&mut self, link: Link, _: Deferral) -> bool;

    /// Ends the message, which has at least one frame, and passes on what has space.
    fn end_deferring(&mut self, link: Link);

    /// With `now`, passes deferred frames to their link as far as it has space. Returns how many
    /// more messages the link has taken whole. They may still be in the [`Frames::backlog`].
    fn forward(&mut self, link: Link, now: bool) -> usize;

    /// Takes back a deferred message, if none of it has been forwarded.
    fn recall(&mut self, link: Link, token: u32) -> bool;
}

/// Polling, liveness and sleep, for all links at once.
pub trait Progress {
    /// Starts a progress pass: brings the set of links worth polling up to date, and returns its
    /// size. Only [`Progress::housekeeping`] and [`Progress::arm`] take links out of the set.
    fn active(&mut self) -> usize;

    /// One member of that set.
    fn active_link(&self, nth: usize) -> Link;

    /// Accepts new peers, retries, and checks liveness, if any of that is due. It is cheap otherwise.
    fn housekeeping(&mut self);

    /// Returns true when a liveness check is due. The caller must then call [`Progress::watch`] on
    /// every link with a pending request.
    fn is_liveness_check_due(&mut self) -> bool;

    /// Makes sure that a peer's death would be noticed, even if nothing has been sent to it.
    fn watch(&mut self, link: Link);

    /// A link that has ended, and why. Each is reported once.
    fn lost(&mut self) -> Option<(Link, Loss)>;

    /// Asks peers for a wake-up. The caller then checks once more all that it waits for.
    fn arm(&mut self);

    /// After [`Progress::arm`], waits for a frame, for space on a link that had none, or for
    /// housekeeping. It may return early.
    fn sleep(&mut self);

    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// A CPU's two accounting words, shared with the local peers. The first call requests the
    /// table, which arrives during later housekeeping.
    fn cpu_account(&mut self, cpu: usize) -> Option<&[AtomicI64; 2]>;
}

/// All of a device's fabrics, as the engine sees them. [`Frames`] goes by each link's route.
pub trait Fabric: Frames + Progress {
    /// What carries the links to peers that share memory with this device.
    type Local: FastPath + Spill + DirectCopy + Lending;
    /// What carries the other links. A link's [`Limits`] say which of these traits serve it.
    type Network: Streams + Rdma + Deferring;

    /// The local fabric.
    fn local(&mut self) -> &mut Self::Local;

    /// The network fabrics, if the device has any.
    fn network(&mut self) -> Option<&mut Self::Network>;

    /// Sends an eager frame to a remote peer, if it is short enough to leave the process within this
    /// call. It fails, harmlessly, on any other link, and if the frame had better be coalesced.
    fn send_remote(&mut self, _: Link, _: Header, _payload: Buf, _: Coalesce) -> bool {
        false
    }

    /// Serves most of [`Fabric::send_remote`]'s frames of at most [`TINY`](crate::copy::TINY)
    /// bytes, in fewer instructions. After `false`, that may still succeed.
    fn send_tiny_remote(&mut self, _: Link, _: Header, _payload: Buf, _: Coalesce) -> bool {
        false
    }

    /// Shows a remote link's oldest frame to `take`, and consumes it if that gives `Some`. It makes no
    /// system call, so after `None` [`Frames::peek`] may still find a frame.
    fn take_remote<T>(
        &mut self,
        _: Link,
        _take: impl Fn(&Frame) -> Option<T>,
    ) -> Option<Option<T>> {
        None
    }

    /// The link to an address. Nothing is connected until the first send.
    fn link(&mut self, address: &Address) -> Result<Link, FabricError>;

    /// Frees a link's state and its number, if the link has ended or was never opened. Otherwise it
    /// checks that the peer is alive, and returns `false`.
    fn forget(&mut self, _: Link) -> bool {
        false
    }

    /// Removes a peer, which may live on. The link delivers and takes no more frames, and those that
    /// it has taken still arrive. Unless it has ended or was never opened, [`Progress::lost`] reports
    /// it once neither the fabric nor the peer can touch this end's buffers. After
    /// [`Fabric::forget`], its number is never given again.
    fn hang_up(&mut self, link: Link) {
        self.close(link);
    }

    /// Whether a number is that of a peer that has not been removed.
    fn is_current(&self, link: Link) -> bool {
        (link.0 as usize) < self.links()
    }

    /// How many links there are. Any call may add one, for a peer that spoke first.
    fn links(&self) -> usize;

    /// The limits of each class of links. Class 0 is the local fabric's.
    fn classes(&self) -> &[Limits];

    /// A link's class. That of a remote link may change once, when the link connects.
    fn class_of(&self, link: Link) -> usize;

    /// Whether the local fabric carries a link.
    #[inline(always)]
    fn is_local(&self, link: Link) -> bool {
        self.class_of(link) == 0
    }
}
