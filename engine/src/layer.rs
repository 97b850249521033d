//! **Not part of the API.** What Ringway's teams need in order to share a device with a program:
//! private messages, requests that they end themselves, and work between progress passes. Any of this
//! may change in any release, so its users depend on one exact version of this crate.
//!
//! Buffers and tickets follow the rules of [`raw`](crate::raw).

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use ringway_fabrics::{Buf, BufMut};

use crate::protocol::Callback;
use crate::raw::{Pieces, Ticket};
use crate::request::State;
use crate::{Device, Error, Filter, Label, LossKind, Peer, Request, Settings, Shared, Status};

/// Work that goes on after every progress pass, on the terms of a
/// [progress hook](crate::raw::Raw::set_progress_hook).
pub trait Background {
    /// Does what it can without waiting, and says whether it did anything.
    fn advance(&self, device: &Device) -> bool;
}

/// What a device keeps for the layer.
#[derive(Default)]
pub(crate) struct Kept {
    /// Only a device that a program opened has them.
    pub settings: OnceCell<Box<Settings>>,
    pub background: RefCell<Vec<Rc<dyn Background>>>,
    state: OnceCell<Box<dyn Any + Send>>,
}

/// See [the module](self).
#[derive(Clone, Copy)]
pub struct Layer<'device>(pub &'device Device);

impl<'device> Layer<'device> {
    /// The settings with which the device was opened.
    pub fn settings(self) -> &'device Settings {
        self.0.layer.settings.get_or_init(Box::default)
    }

    /// The layer's one value on this device, which is made at first use and always has one type.
    pub fn state<T: Default + Send + 'static>(self) -> &'device T {
        let state = self.0.layer.state.get_or_init(|| Box::new(T::default()));
        state.downcast_ref().expect("the state has one type")
    }

    /// Starts a send that only a private receive can match. `None` means that it is already complete.
    ///
    /// # Safety
    /// `data` is a send's buffer.
    #[inline]
    pub unsafe fn post_send(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Option<Ticket> {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let data = unsafe { Buf::new(data, len) };
        self.0.wake_progress_thread_if_long(len);
        let id = (self.0).with(|core| core.post_private_send(to, label, data, false));
        id.map(Ticket)
    }

    /// Sends an empty private message, which stays at its receiver until the ticket is cancelled.
    pub fn post_notice(self, to: Peer, label: Label) -> Ticket {
        let id = (self.0).with(|core| core.post_private_send(to, label, Buf::EMPTY, true));
        Ticket(id.expect("a synchronous send has a request"))
    }

    /// Starts a receive of one peer's private message with one tag.
    ///
    /// # Safety
    /// `buffer` is a receive's buffer.
    #[inline]
    pub unsafe fn post_receive(self, source: (Peer, u64), buffer: *mut u8, len: usize) -> Ticket {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let buffer = unsafe { BufMut::new(buffer, len) };
        self.0.wake_progress_thread_if_long(len);
        Ticket((self.0).with(|core| core.post_private_receive(source, buffer, None)))
    }

    /// As [`Layer::post_receive`], with `pieces` taking at most `len` bytes.
    ///
    /// # Safety
    /// `pieces` stays alive and in place until the ticket is done.
    pub unsafe fn post_receive_pieces(
        self,
        source: (Peer, u64),
        pieces: NonNull<dyn Pieces>,
        len: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the pieces until the ticket is done.
        let callback = Some(unsafe { Callback::new(pieces, len) });
        self.0.wake_progress_thread_if_long(len);
        Ticket((self.0).with(|core| core.post_private_receive(source, BufMut::EMPTY, callback)))
    }

    /// As [`Raw::peek_message`](crate::raw::Raw::peek_message), among the private messages.
    pub fn peek_message(self, filter: Filter) -> Option<Status> {
        self.0.with(|core| core.find_private(filter))
    }

    /// Discards the private messages that have arrived and pass `filter`.
    pub fn discard_messages(self, filter: Filter) {
        while let Some(Status { peer, tag, .. }) = self.peek_message(filter) {
            // SAFETY: a buffer of length 0 is never accessed.
            let ticket = unsafe { self.post_receive((peer, tag), ptr::null_mut(), 0) };
            self.0.raw().detach(ticket);
        }
    }

    /// Opens a request for a collective on `len` bytes. Its status names `own`.
    #[inline]
    pub fn open_request(self, own: Peer, len: usize) -> Ticket {
        self.0.wake_progress_thread_if_long(len);
        self.0.wake_tasks();
        Ticket(self.0.with(|core| core.open_collective(own)))
    }

    /// Ends a request that [`Layer::open_request`] gave, whatever its holder has done with it.
    ///
    /// # Safety
    /// Nothing uses the collective's buffers any more.
    #[inline]
    pub unsafe fn end_request(self, ticket: Ticket, result: Result<(), Error>) {
        self.0.with(|core| core.end_collective(ticket.0, result));
    }

    /// A request that keeps `buffer` until the ticket is done. The caller gives up the ticket.
    #[inline]
    pub fn request<B: Send + 'static>(self, ticket: Ticket, buffer: B) -> Request<'device, B> {
        self.0.owning(State::Pending(ticket), buffer)
    }

    /// Has `work` advanced until it is removed.
    ///
    /// # Safety
    /// Whichever thread then has the device may advance and drop `work`, so every other use of it, and
    /// of what it shares, is by a thread that has the device.
    #[inline]
    pub unsafe fn add_background(self, work: Rc<dyn Background>) {
        self.0.layer.background.borrow_mut().push(work);
        self.0.choose_progress_hook();
    }

    /// Undoes [`Layer::add_background`].
    #[inline]
    pub fn remove_background(self, work: &dyn Background) {
        let mut all = self.0.layer.background.borrow_mut();
        let nth = all.iter().position(|it| ptr::addr_eq(&**it, work));
        let removed = nth.map(|nth| all.remove(nth));
        drop(all);
        drop(removed);
        self.0.choose_progress_hook();
    }
}

/// Starts a request under the lock, for a task that may move between threads.
///
/// # Panics
/// If the request is of another device.
pub fn start_shared<'a, B: Send>(
    shared: &'a Shared,
    start: impl FnOnce() -> Request<'a, B>,
) -> impl Future<Output = (Result<Status, Error>, B)> + Send {
    shared.locking(|device| {
        let request = start();
        assert!(request.is_of(device), "the request is another device's");
        request
    })
}

/// The error for a peer that another device has lost.
pub fn peer_lost(peer: Peer, kind: LossKind, cause: String) -> Error {
    Error::PeerLost { peer, kind, cause }
}
