//! Sends and receives on raw pointers. Here a pointer and a length become a buffer.

use std::ptr::NonNull;
use std::rc::Rc;

use ringway_fabrics::{Buf, BufMut, Coalesce, Fabric, FastPath, Link};

use super::{Claim, Pieces, Raw, Ticket};
use crate::device::Core;
use crate::protocol::Callback;
use crate::{Device, Error, Filter, Label, Peer, Status};

impl Raw<'_> {
    /// Sends a message if it can leave at once. After `false`, nothing has happened.
    ///
    /// # Safety
    /// `data` is readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_send(self, to: Peer, label: Label, data: *const u8, len: usize) -> bool {
        // SAFETY: the caller guarantees the bytes, which are not used after this call.
        let data = unsafe { Buf::new(data, len) };
        self.0.with(|core| core.try_send(to, label, data))
    }

    /// As [`Raw::try_send`], in fewer instructions and for at most 16 bytes.
    ///
    /// # Safety
    /// `data` is readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn try_send_tiny(self, to: Peer, label: Label, data: *const u8, len: usize) -> bool {
        // SAFETY: the caller guarantees the bytes, which are not used after this call.
        let data = unsafe { Buf::new(data, len) };
        self.0.with(
            #[inline(always)]
            |core| core.try_send_tiny(to, label, data),
        ) == Some(true)
    }

    /// Whether a caller that polls may call [`Raw::receive_arrived`] in place of this poll's
    /// [`Device::progress`]: no request is pending, and only `peer` may have sent
    /// anything. A peer's loss goes unnoticed until a receive is posted for it.
    #[inline(always)]
    pub fn is_quiet_but_for(self, peer: Peer) -> bool {
        self.0.with(
            #[inline(always)]
            |core| core.is_quiet_but_for(peer.0),
        )
    }

    /// Receives the next message of the filter's peer with no request, if that has arrived whole in
    /// shared memory, matches and fits. `None` means that nothing has arrived, and `Some(None)` that
    /// the receive has to be posted.
    ///
    /// # Safety
    /// `buffer` is writable for `capacity` bytes.
    #[inline(always)]
    pub unsafe fn receive_arrived(
        self,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Option<Option<Status>> {
        // SAFETY: the caller guarantees the bytes, which are not used after this call.
        let buffer = unsafe { BufMut::new(buffer, capacity) };
        self.0.with(
            #[inline(always)]
            |core| core.receive_arrived(filter, buffer),
        )
    }

    /// Uses a poll that found nothing to fetch the cache lines of the next exchange with a peer.
    #[inline(always)]
    pub fn prepare_for(self, peer: Peer) {
        self.0.with(|core| core.fabric.local().idle(peer.0));
    }

    /// As [`Device::send`].
    ///
    /// # Safety
    /// `data` is readable for `len` bytes.
    #[inline(always)]
    pub unsafe fn send(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller guarantees the bytes for this call, which waits for the ticket.
        match unsafe { self.post_awaited_send(to, label, data, len) } {
            None => Ok(()),
            Some(ticket) => self.wait(ticket).map(drop),
        }
    }

    /// As [`Device::receive`].
    ///
    /// # Safety
    /// `buffer` is writable for `capacity` bytes.
    #[inline(always)]
    pub unsafe fn receive(
        self,
        filter: Filter,
        buffer: *mut u8,
        capacity: usize,
    ) -> Result<Status, Error> {
        // SAFETY: the caller guarantees the bytes for this call, which waits for any ticket.
        let buffer = unsafe { BufMut::new(buffer, capacity) };
        let received = self.0.with(
            #[inline(always)]
            |core| core.try_receive_tiny(filter, buffer),
        );
        match received {
            Ok(status) => Ok(status),
            Err(Some(link)) => (self.0).receive_elsewhere(link, filter.tag, filter.ignore, buffer),
            Err(None) => (self.0).receive_slowly(filter.from, filter.tag, filter.ignore, buffer),
        }
    }

    /// Starts a send. `None` means that it is already complete.
    ///
    /// # Safety
    /// `data` is a send's buffer, as [the module](super) defines that.
    #[inline(always)]
    pub unsafe fn post_send(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Option<Ticket> {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        (self.0).post_send::<false>(to, label, unsafe { Buf::new(data, len) })
    }

    /// As [`Raw::post_send`], for a caller that waits for the ticket next. Such a send is not worth
    /// holding back for others to join it.
    ///
    /// # Safety
    /// `data` is a send's buffer, as [the module](super) defines that.
    #[inline(always)]
    pub unsafe fn post_awaited_send(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Option<Ticket> {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        (self.0).post_send::<true>(to, label, unsafe { Buf::new(data, len) })
    }

    /// Starts a send that completes only once a receive has matched it.
    ///
    /// # Safety
    /// `data` is a send's buffer, as [the module](super) defines that.
    pub unsafe fn post_send_sync(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let data = unsafe { Buf::new(data, len) };
        self.0
            .post(len, |core| core.post_send(to, label, data, true))
    }

    /// Starts a send that completes only once the peer's device has the whole message. That takes a
    /// call at the peer, and for a message above the eager limit a posted receive too.
    ///
    /// # Safety
    /// `data` is a send's buffer, as [the module](super) defines that.
    pub unsafe fn post_send_delivered(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let data = unsafe { Buf::new(data, len) };
        (self.0).post(len, |core| core.post_send_delivered(to, label, data, None))
    }

    /// As [`Raw::post_send_delivered`], of the `len` bytes that `pieces` makes.
    ///
    /// # Safety
    /// `pieces` stays alive and in place until the ticket is done.
    pub unsafe fn post_send_pieces_delivered(
        self,
        to: Peer,
        label: Label,
        pieces: NonNull<dyn Pieces>,
        len: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the pieces until the ticket is done.
        let callback = Some(unsafe { Callback::new(pieces, len) });
        (self.0).post(len, |core| {
            core.post_send_delivered(to, label, Buf::EMPTY, callback)
        })
    }

    /// Starts a receive.
    ///
    /// # Safety
    /// `buffer` is a receive's buffer, as [the module](super) defines that.
    #[inline(always)]
    pub unsafe fn post_receive(self, filter: Filter, buffer: *mut u8, capacity: usize) -> Ticket {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        (self.0).post_receive(filter, unsafe { BufMut::new(buffer, capacity) })
    }

    /// Starts to receive a message that was set aside, which uses up the claim.
    ///
    /// # Safety
    /// `buffer` is a receive's buffer, as [the module](super) defines that.
    pub unsafe fn receive_claimed(self, claim: Claim, buffer: *mut u8, capacity: usize) -> Ticket {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let buffer = unsafe { BufMut::new(buffer, capacity) };
        (self.0).post(capacity, |core| core.receive_claimed(claim.0, buffer))
    }

    /// [`Raw::receive_claimed`] and [`Raw::wait`] in one step, for a message that has arrived whole
    /// and fits. After `None`, nothing has happened.
    ///
    /// # Safety
    /// `buffer` is writable for `capacity` bytes.
    #[inline]
    pub unsafe fn try_receive_claimed(
        self,
        claim: Claim,
        buffer: *mut u8,
        capacity: usize,
    ) -> Option<Status> {
        // SAFETY: the caller guarantees the bytes, which are not used after this call.
        let buffer = unsafe { BufMut::new(buffer, capacity) };
        (self.0).with(|core| core.try_receive_claimed(claim.0, buffer))
    }

    /// Starts a send of the `len` bytes that `pieces` makes, which is synchronous if `sync`.
    ///
    /// # Safety
    /// `pieces` stays alive and in place until the ticket is done.
    pub unsafe fn post_send_pieces(
        self,
        to: Peer,
        label: Label,
        pieces: NonNull<dyn Pieces>,
        len: usize,
        sync: bool,
    ) -> Ticket {
        // SAFETY: the caller guarantees the pieces until the ticket is done.
        let callback = unsafe { Callback::new(pieces, len) };
        (self.0).post(len, |core| core.post_send_pieces(to, label, callback, sync))
    }

    /// As [`Raw::post_receive`], with `pieces` taking at most `capacity` bytes.
    ///
    /// # Safety
    /// `pieces` stays alive and in place until the ticket is done.
    pub unsafe fn post_receive_pieces(
        self,
        filter: Filter,
        pieces: NonNull<dyn Pieces>,
        capacity: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the pieces until the ticket is done.
        let callback = unsafe { Callback::new(pieces, capacity) };
        (self.0).post(capacity, |core| core.post_receive_pieces(filter, callback))
    }

    /// As [`Raw::receive_claimed`], with `pieces` taking at most `capacity` bytes.
    ///
    /// # Safety
    /// `pieces` stays alive and in place until the ticket is done.
    pub unsafe fn receive_claimed_pieces(
        self,
        claim: Claim,
        pieces: NonNull<dyn Pieces>,
        capacity: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the pieces until the ticket is done.
        let callback = unsafe { Callback::new(pieces, capacity) };
        (self.0).post(capacity, |core| {
            core.receive_claimed_pieces(claim.0, callback)
        })
    }

    /// Has the device keep a ticket's [`Pieces`] alive, for a request that may be detached. They are
    /// dropped when a later ticket with this number is given others, or with the device.
    ///
    /// # Safety
    /// Whichever thread then has the device may drop them, so no other thread holds a clone.
    pub unsafe fn retain_pieces(self, ticket: Ticket, pieces: Rc<dyn Pieces>) {
        // The earlier pieces are the caller's code, so they drop while the core is not borrowed.
        drop(self.0.with(|core| core.retain_pieces(ticket.0, pieces)));
    }
}

const fn coalescing(is_awaited: bool) -> Coalesce {
    if is_awaited {
        Coalesce::Never
    } else {
        Coalesce::InBurst
    }
}

impl Device {
    /// Starts a request of `len` bytes.
    #[inline(always)]
    fn post(&self, len: usize, start: impl FnOnce(&mut Core) -> u32) -> Ticket {
        self.wake_progress_thread_if_long(len);
        Ticket(self.with(start))
    }

    #[inline(always)]
    fn post_receive(&self, filter: Filter, buffer: BufMut<'static>) -> Ticket {
        self.post(
            buffer.len(),
            #[inline(always)]
            |core| core.post_receive(filter, buffer),
        )
    }

    #[inline(never)]
    fn receive_elsewhere(
        &self,
        link: Link,
        tag: u64,
        ignore: u64,
        buffer: BufMut<'static>,
    ) -> Result<Status, Error> {
        let taken = self.with(
            #[inline(always)]
            |core| {
                core.take_remote(
                    link,
                    Filter {
                        from: None,
                        tag,
                        ignore,
                    },
                    buffer,
                )
            },
        );
        match taken {
            Some(Some(status)) => Ok(status),
            _ => self.receive_slowly(Some(Peer(link)), tag, ignore, buffer),
        }
    }

    /// Takes the filter apart, or the fast path would have to build it in memory.
    #[inline(never)]
    fn receive_slowly(
        &self,
        from: Option<Peer>,
        tag: u64,
        ignore: u64,
        buffer: BufMut<'static>,
    ) -> Result<Status, Error> {
        let filter = Filter { from, tag, ignore };
        match self.with(|core| core.try_receive(filter, buffer)) {
            Some(status) => Ok(status),
            None => self.raw().wait(self.post_receive(filter, buffer)),
        }
    }

    #[inline(always)]
    fn post_send<const IS_AWAITED: bool>(
        &self,
        to: Peer,
        label: Label,
        data: Buf<'static>,
    ) -> Option<Ticket> {
        let is_sent = self.with(
            #[inline(always)]
            |core| core.try_send_tiny(to, label, data),
        );
        match is_sent {
            Some(true) => None,
            Some(false) => self.post_tiny_elsewhere::<IS_AWAITED>(to, label, data),
            None => self.post_send_slowly::<IS_AWAITED>(to, label, data),
        }
    }

    #[inline(never)]
    fn post_tiny_elsewhere<const IS_AWAITED: bool>(
        &self,
        to: Peer,
        label: Label,
        data: Buf<'static>,
    ) -> Option<Ticket> {
        let is_sent = self.with(
            #[inline(always)]
            |core| core.try_send_tiny_remote(to, label, data, coalescing(IS_AWAITED)),
        );
        if is_sent {
            None
        } else {
            self.post_send_slowly::<IS_AWAITED>(to, label, data)
        }
    }

    #[inline(never)]
    fn post_send_slowly<const IS_AWAITED: bool>(
        &self,
        to: Peer,
        label: Label,
        data: Buf<'static>,
    ) -> Option<Ticket> {
        self.wake_progress_thread_if_long(data.len());
        self.with(|core| {
            (!core.try_send_to_any(to, label, data, coalescing(IS_AWAITED)))
                .then(|| Ticket(core.post_send(to, label, data, false)))
        })
    }
}
