//! The device, and its blocking calls.

use std::cell::{Cell, OnceCell, RefCell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::{fmt, process, ptr};

use ringway_fabrics::wait_set::WaitSet;
use ringway_fabrics::{Fabric, Router};
use ringway_live::Page;

use crate::handlers::Handlers;
use crate::live::{self, Condition, ShownWait, WaitFormatter, WaitState};
use crate::progress_hook::ProgressHook;
use crate::protocol::{self, Waiter};
use crate::raw::{Claim, Raw, Ticket};
use crate::request::{EndCallbacks, Orphans};
use crate::shared::Threads;
use crate::tasks::Tasks;
use crate::{Address, Error, Filter, Label, Peer, Status};

/// The protocols, over the real fabrics.
pub(crate) type Core = protocol::Core<Router>;

/// One end of any number of connections. It may move between threads, and one uses it at a time;
/// [`Shared`](crate::Shared) puts it behind a lock.
///
/// Dropping it closes it: completed sends still arrive, and unfinished ones fail at their
/// receivers. Over TCP, that waits until the peers' hosts have acknowledged what was sent. See
/// [`Device::flush`].
pub struct Device {
    core: UnsafeCell<Core>,
    pub(crate) orphans: RefCell<Orphans>,
    pub(crate) handlers: Handlers,
    pub(crate) end_callbacks: RefCell<EndCallbacks>,
    /// What runs after each pass, and the part of that which a binding has set.
    pub(crate) progress_hook: Cell<Option<ProgressHook>>,
    pub(crate) bindings_hook: Cell<Option<ProgressHook>>,
    pub(crate) layer: crate::layer::Kept,
    /// Null unless the device is shared.
    pub(crate) threads: Cell<*const Threads>,
    /// A message longer than this wakes the progress thread.
    pub(crate) background_from: Cell<usize>,
    pub(crate) wait_set: OnceCell<WaitSet>,
    pub(crate) tasks: Tasks,
    pub(crate) page: Page,
    pub(crate) wait_formatter: Cell<WaitFormatter>,
}

// SAFETY: the core points to requests' buffers, which the requests own or the callers of `raw`
// guarantee. None is tied to a thread.
unsafe impl Send for Device {}

impl Device {
    pub(crate) fn new(core: Core) -> Device {
        Device {
            page: core.page().clone(),
            wait_formatter: Cell::new(live::format_plainly),
            core: UnsafeCell::new(core),
            orphans: RefCell::default(),
            handlers: Handlers::default(),
            end_callbacks: RefCell::default(),
            progress_hook: Cell::default(),
            bindings_hook: Cell::default(),
            layer: Default::default(),
            threads: Cell::new(ptr::null()),
            background_from: Cell::new(usize::MAX),
            wait_set: OnceCell::new(),
            tasks: Tasks::default(),
        }
    }

    /// `work` must not call the device, nor any code of the user's.
    #[inline(always)]
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Core) -> T) -> T {
        // SAFETY: the device is not `Sync`, and these borrows never nest.
        work(unsafe { &mut *self.core.get() })
    }

    /// How other devices reach this one.
    pub fn address(&self) -> Address {
        Address(self.with(|core| core.fabric.address()))
    }

    /// The peer at an address, which may be this device's own. It is the same each time, and the
    /// same that messages from there name, until one end removes the other. Nothing is connected until
    /// the first send.
    ///
    /// The address of a peer that was removed gives a new peer, once the other end has answered the
    /// removal or exited. Until then it fails with [`Error::Unreachable`].
    pub fn add_peer(&self, address: &Address) -> Result<Peer, Error> {
        let link = self.with(|core| core.fabric.link(&address.0));
        let peer = link.map(Peer).map_err(Error::of_fabric)?;
        if self.with(|core| core.is_removed(peer)) {
            return Err(Error::Unreachable(format!(
                "the device at this address, {peer}, is still being removed; make progress, and try again"
            )));
        }
        self.with(|core| core.retain_peer(peer));
        Ok(peer)
    }

    /// Gives each peer that is lost and not yet removed, once. It may be one that ended before its first
    /// message arrived. The call makes no progress, so it suits [`Device::wait_until`].
    pub fn next_lost(&self) -> Option<Peer> {
        self.with(|core| core.next_lost())
    }

    /// Removes a peer, lost or not, and frees what the device kept for it. It does not wait.
    ///
    /// Completed sends still arrive, and the peer then sees this device as lost. Its messages that
    /// were not yet received are dropped. Its pending requests, and any later ones, fail with
    /// [`LossKind::Removed`](crate::LossKind::Removed): no other peer ever equals this one. A request
    /// whose bytes are moving may end later: once a local peer has made a call or exited, and over a
    /// network within 2 s.
    pub fn remove_peer(&self, peer: Peer) {
        self.with(|core| core.remove_peer(peer));
        self.wake_tasks();
    }

    /// The name of the fabric that carries a peer's messages, as in the `fabrics` setting. Over a
    /// network there is none until the two have connected, nor once the peer is lost.
    pub fn fabric_of(&self, peer: Peer) -> Option<&'static str> {
        self.with(|core| (!core.is_removed(peer)).then(|| core.fabric.fabric_of(peer.0))?)
    }

    /// Sends a message, and returns once the buffer is free and the message needs no further call
    /// here in order to arrive. A long message may wait for its receive.
    #[inline]
    pub fn send(&self, to: Peer, label: Label, payload: &[u8]) -> Result<(), Error> {
        // SAFETY: the slice is borrowed for this call, which returns only when the buffer is free.
        unsafe { self.raw().send(to, label, payload.as_ptr(), payload.len()) }
    }

    /// Like [`Device::send`], and also waits until a receive has matched the message.
    pub fn send_sync(&self, to: Peer, label: Label, payload: &[u8]) -> Result<(), Error> {
        // SAFETY: the slice is borrowed for this call, which waits for the ticket.
        let ticket = unsafe {
            self.raw()
                .post_send_sync(to, label, payload.as_ptr(), payload.len())
        };
        self.raw().wait(ticket).map(drop)
    }

    /// Waits for a message, and copies it to the start of `buffer`.
    #[inline]
    pub fn receive(&self, filter: Filter, buffer: &mut [u8]) -> Result<Status, Error> {
        // SAFETY: the slice is borrowed for this call, which returns only when the buffer is free.
        unsafe {
            self.raw()
                .receive(filter, buffer.as_mut_ptr(), buffer.len())
        }
    }

    /// Waits for a message that a receive would take, and leaves it there.
    pub fn probe(&self, filter: Filter) -> Result<Status, Error> {
        let found = self.await_message(filter)?;
        Ok(self.with(|core| core.message_status(found)))
    }

    /// Like [`Device::probe`], without waiting.
    #[inline(always)]
    pub fn try_probe(&self, filter: Filter) -> Result<Option<Status>, Error> {
        let found = self.poll_message(filter)?;
        Ok(found.map(|found| self.with(|core| core.message_status(found))))
    }

    /// A matched probe: waits for a message, and sets it aside from every other receive and probe.
    #[inline]
    pub fn claim(&self, filter: Filter) -> Result<Message<'_>, Error> {
        let found = self.await_message(filter)?;
        Ok(self.set_aside(found))
    }

    /// Like [`Device::claim`], without waiting.
    #[inline(always)]
    pub fn try_claim(&self, filter: Filter) -> Result<Option<Message<'_>>, Error> {
        let found = self.poll_message(filter)?;
        Ok(found.map(|found| self.set_aside(found)))
    }

    #[inline(always)]
    fn poll_message(&self, filter: Filter) -> Result<Option<u32>, Error> {
        self.progress();
        self.with(
            #[inline(always)]
            |core| core.find_message(filter),
        )
    }

    fn await_message(&self, filter: Filter) -> Result<u32, Error> {
        self.with(Core::await_frame);
        self.between_passes();
        let mut found = Ok(None);
        self.wait(|state| {
            if let Some(state) = state {
                state.message("probe", filter);
            }
            found = self.with(|core| core.find_message(filter));
            !matches!(found, Ok(None))
        });
        Ok(found?.expect("the wait is over"))
    }

    /// A panic during the wait aborts the process. Unwinding would hand the request's buffer back
    /// to its owner while the engine or a peer still uses it.
    #[inline(never)]
    pub(crate) fn await_request(&self, id: u32) {
        self.with(|core| core.requests.hold(id));
        // A handler that has misused the ticket may have freed it.
        let is_done = move |state: Option<&mut WaitState>| {
            if let Some(state) = state {
                state.request(Ticket(id), None);
            }
            !self.with(|core| core.requests[id].is_pending())
        };
        abort_on_panic(|| self.wait(is_done));
    }

    #[inline(always)]
    pub(crate) fn between_passes(&self) {
        if self.with(|core| core.requests.has_calls) {
            self.run_calls();
        }
        self.run_progress_hook();
        self.check_sleeping_tasks();
    }

    /// Runs the handlers and the callbacks that are due. Those that are running already, further up
    /// or in another thread, go on to the new work by themselves.
    #[inline(never)]
    fn run_calls(&self) {
        self.with(|core| core.requests.has_calls = false);
        if self.with(|core| core.has_active()) {
            self.run_handlers();
        }
        self.run_end_callbacks();
    }

    #[inline]
    fn set_aside(&self, message: u32) -> Message<'_> {
        Message::of(self, self.with(|core| core.claim_message(message)))
    }

    /// Moves what can be moved now, without waiting.
    #[inline(never)]
    pub fn progress(&self) {
        if !(self.handlers.are_set.get() && self.handle_lone_messages()) {
            self.with(Core::poll);
        }
        self.between_passes();
    }

    /// Makes progress until `done`, which may call the device, returns `true`.
    ///
    /// The device sleeps when nothing moves for a while. If `done` depends on something else than
    /// its messages, whoever changes that calls [`Device::wake`], or it is seen up to 0.1 s late.
    #[inline]
    pub fn wait_until(&self, mut done: impl FnMut() -> bool) {
        self.wait(move |_| done());
    }

    /// Once the wait is long, `done` is periodically given a [`WaitState`] to fill in.
    #[inline]
    pub(crate) fn wait(&self, mut done: impl FnMut(Option<&mut WaitState>) -> bool) {
        let mut waiter = Waiter::default();
        // The rare calls get `done` itself, so that the loop keeps what it holds in registers.
        while !done(None) {
            if let Some(threads) = self.threads() {
                return self.wait_shared(threads, &mut { done });
            } else if waiter.is_due {
                return self.wait_long(&mut waiter, &mut { done });
            }
            self.with(|core| waiter.step(core));
            self.between_passes();
        }
    }

    /// The rest of a wait that is to be shown in the page.
    #[cold]
    #[inline(never)]
    fn wait_long(&self, waiter: &mut Waiter, done: &mut Condition) {
        let mut shown = ShownWait::new(self, self.with(|core| waiter.age(core)));
        loop {
            let is_over = match std::mem::take(&mut waiter.is_due) {
                true => shown.renew(done),
                false => done(None),
            };
            if is_over {
                return;
            }
            self.with(|core| waiter.step(core));
            self.between_passes();
        }
    }

    /// Fails if the peer is known to be lost. Progress keeps that knowledge up to date.
    #[inline]
    pub fn check_peer(&self, peer: Peer) -> Result<(), Error> {
        self.with(|core| core.check_peer(peer))
    }

    /// The calls on raw pointers, for bindings to other languages.
    #[inline(always)]
    pub fn raw(&self) -> Raw<'_> {
        Raw(self)
    }
}

/// Runs `work`, which interrupts a call that may have posted a buffer, and so must not unwind.
#[inline(always)]
pub(crate) fn abort_on_panic<T>(work: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_payload| process::abort())
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Device").field(&self.address()).finish()
    }
}

/// A message that [`Device::claim`] has set aside, or a long active one. Dropping it discards the
/// message.
#[derive(Debug)]
pub struct Message<'device> {
    pub(crate) device: &'device Device,
    claim: Claim,
}

impl Message<'_> {
    #[inline]
    pub(crate) fn of(device: &Device, claimed: u32) -> Message<'_> {
        let claim = Claim(claimed);
        Message { device, claim }
    }

    /// The message's sender, label and length.
    #[inline]
    pub fn status(&self) -> Status {
        self.device.with(|core| core.message_status(self.claim.0))
    }

    /// Copies the message to the start of `buffer`.
    pub fn receive(self, buffer: &mut [u8]) -> Result<Status, Error> {
        let raw = self.device.raw();
        // SAFETY: the slice is borrowed for this call, which waits for the ticket.
        raw.wait(unsafe { raw.receive_claimed(self.into_raw(), buffer.as_mut_ptr(), buffer.len()) })
    }

    /// Hands the message over for [`Raw::receive_claimed`].
    #[inline]
    pub fn into_raw(self) -> Claim {
        ManuallyDrop::new(self).claim
    }
}

impl Drop for Message<'_> {
    fn drop(&mut self) {
        let raw = self.device.raw();
        // SAFETY: a buffer of length 0 is never accessed.
        raw.detach(unsafe { raw.receive_claimed(self.claim, ptr::null_mut(), 0) });
    }
}
