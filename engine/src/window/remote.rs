//! The origin's side: reaching a peer's window.

use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use ringway_fabrics::memory::{Registered, Segment};
use ringway_fabrics::{Access, BufMut, Fabric, FabricError, MemoryDescriptor, Progress, Rdma};

use super::key::{Backing, Key};
use crate::device::Core;
use crate::protocol::{Operation, Place};
use crate::raw::{Raw, Ticket};
use crate::request::State;
use crate::{AtomicOp, Buffer, Device, Error, Peer, Request, Status};

/// The most operations through a mapping between two checks that its owner lives. Operations that
/// come more slowly than one such run in `SLOW_RUN` are each checked.
const LONGEST_RUN: u32 = 1024;
const SLOW_RUN: Duration = Duration::from_millis(10);

impl Device {
    /// Reaches a peer's window by the key that was made for this device. A key is good once.
    /// One that is damaged, or is another peer's, is refused, and so is one from [`Raw::expose`].
    /// Whatever its bytes are, a key reaches no memory but that of the peer's windows.
    pub fn attach(&self, peer: Peer, key: &[u8]) -> Result<RemoteWindow<'_>, Error> {
        let key = self.decode_key(peer, key)?;
        if let Backing::Address(_) = key.backing() {
            return Err(Error::Unreachable(
                "this window's key holds an address that nothing can check; if it came from Raw::expose, pass it to Raw::attach".into(),
            ));
        }
        self.reach_window(peer, key, false)
    }

    fn decode_key(&self, owner: Peer, key: &[u8]) -> Result<Key, Error> {
        self.check_peer(owner)?;
        self.with(|core| Key::decode(key, owner, &core.fabric))
    }

    fn reach_window(
        &self,
        peer: Peer,
        key: Key,
        is_trusted: bool,
    ) -> Result<RemoteWindow<'_>, Error> {
        let mut window = RemoteWindow {
            device: self,
            peer,
            key,
            start: None,
            unguarded_len: 0,
            segment: None,
            registered: None,
            buffer: None,
            is_registration_trusted: Cell::new(is_trusted),
            is_verified: OnceCell::new(),
            adapter_reaches: OnceCell::new(),
            until_check: Cell::new(1),
            last_check: Cell::new((Duration::ZERO, 1)),
        };
        if self.with(|core| core.fabric.is_local(peer.0)) {
            self.with(|core| window.find_memory(core))?;
        }
        Ok(window)
    }
}

impl<'device> Raw<'device> {
    /// As [`Device::attach`], also for a key from [`Raw::expose`], which is good any number of
    /// times.
    ///
    /// # Safety
    /// The key is as `peer`'s [`Window::key_for`](crate::Window::key_for) gave it. If the window is
    /// from [`Raw::expose`], no operation through the result outlasts that window.
    pub unsafe fn attach(self, peer: Peer, key: &[u8]) -> Result<RemoteWindow<'device>, Error> {
        let key = self.0.decode_key(peer, key)?;
        self.0.reach_window(peer, key, true)
    }
}

/// A peer's window. An operation that is done can be seen there by anyone; those in progress have
/// no order among themselves. Elements are in the processor's byte order, at addresses that are
/// multiples of their size.
pub struct RemoteWindow<'device> {
    pub(super) device: &'device Device,
    pub(super) peer: Peer,
    key: Key,
    /// The first byte, if the window is mapped into this process.
    start: Option<NonNull<u8>>,
    /// The window's length if it is mapped, and stays so whatever its owner does. Otherwise 0.
    unguarded_len: usize,
    segment: Option<Arc<Segment>>,
    /// What keeps a local owner from taking its memory back during an access.
    registered: Option<Registered>,
    /// Where the window is in a local owner, for the kernel's copy.
    buffer: Option<MemoryDescriptor>,
    /// Whether the key's memory descriptor for an adapter is known to name a window.
    is_registration_trusted: Cell<bool>,
    /// Where the owner's answer to that question lands.
    is_verified: OnceCell<Arc<AtomicU8>>,
    adapter_reaches: OnceCell<bool>,
    /// Counts operations down to [`RemoteWindow::check_owner`].
    until_check: Cell<u32>,
    /// When that last ran, and what it set the count to.
    last_check: Cell<(Duration, u32)>,
}

impl<'device> RemoteWindow<'device> {
    /// Finds a local peer's window. Where it finds none of a buffer, the owner is asked by frames.
    fn find_memory(&mut self, core: &mut Core) -> Result<(), Error> {
        let (link, key, len) = (self.peer.0, self.key, self.len());
        let shm = core.fabric.local();
        match key.backing() {
            Backing::Region => {
                let segment =
                    (shm.accept_region(link, key.region(), len)).map_err(|error| match error {
                    FabricError::Refused(_) => Error::Unreachable(
                        "this window's key has been attached already, or was made for another peer; ask its owner for a new one".into(),
                    ),
                    error => Error::of_fabric(error),
                })?;
                (self.start, self.segment) =
                    (NonNull::new(segment.base()), Some(Arc::new(segment)));
            }
            Backing::Registration(entry) => {
                self.registered = shm.find_registered(link, entry, (key.window, len));
                self.buffer = self.registered.as_ref().map(|it| it.buffer);
            }
            Backing::Address(buffer) => self.buffer = Some(buffer),
        }
        if let Some(buffer) = self.buffer.filter(|_| len != 0) {
            if self.registered.is_some() && shm.is_own(link) {
                self.start = NonNull::new(std::ptr::with_exposed_provenance_mut(
                    buffer.address as usize,
                ));
            } else if buffer.key != 0
                && let Some((start, segment)) = shm.map_window(link, buffer, len)
            {
                (self.start, self.segment) = (NonNull::new(start), Some(segment));
            }
        }
        if self.start.is_some() && self.registered.is_none() {
            self.unguarded_len = len;
        }
        Ok(())
    }

    /// The window's length in bytes.
    pub fn len(&self) -> usize {
        self.key.len as usize
    }

    /// Whether the window has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first byte, if the window is mapped into this process. Others may write at any time, and
    /// the bytes of a [registered](Device::register) buffer must be left alone once it is withdrawn.
    pub fn as_ptr(&self) -> Option<NonNull<u8>> {
        self.start
    }

    /// Starts a put. `None` means that it is already done.
    ///
    /// # Safety
    /// `from` stays valid for `len` bytes, and unchanged, until the ticket is done.
    #[inline(always)]
    pub unsafe fn post_put(
        &self,
        offset: usize,
        from: *const u8,
        len: usize,
    ) -> Result<Option<Ticket>, Error> {
        // SAFETY: the caller guarantees the bytes until the ticket is done. A put only reads them.
        self.start(Operation::Write, offset, unsafe {
            BufMut::new(from.cast_mut(), len)
        })
    }

    /// Starts a get. `None` means that it is already done.
    ///
    /// # Safety
    /// `into` stays valid for `len` bytes, and otherwise unused, until the ticket is done.
    #[inline(always)]
    pub unsafe fn post_get(
        &self,
        offset: usize,
        into: *mut u8,
        len: usize,
    ) -> Result<Option<Ticket>, Error> {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        self.start(Operation::Read, offset, unsafe { BufMut::new(into, len) })
    }

    /// Whether puts and gets go by the owner's adapter, and so need no call at the owner. That is not
    /// known before the first message between the two.
    pub fn is_on_adapter(&self) -> bool {
        self.key.registered.key != 0 && self.device.with(|core| core.has_rdma(self.peer.0))
    }

    /// Writes bytes at an offset.
    #[inline]
    pub fn put(&self, offset: usize, from: &[u8]) -> Result<(), Error> {
        // SAFETY: the slice outlasts the call, and a put only reads it.
        self.run(Operation::Write, offset, unsafe {
            BufMut::new(from.as_ptr().cast_mut(), from.len())
        })?;
        self.device.with(|core| core.fence_window_stores());
        Ok(())
    }

    /// Reads bytes from an offset.
    #[inline]
    pub fn get(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        self.run(Operation::Read, offset, into.into())
    }

    /// Starts a put of the whole buffer. It cannot be cancelled, and its status counts no bytes.
    #[inline]
    pub fn start_put<B: Buffer>(
        &self,
        offset: usize,
        buffer: B,
    ) -> Result<Request<'device, B>, Error> {
        self.start_owning(Operation::Write, offset, buffer)
    }

    /// Starts a get that fills the whole buffer. It cannot be cancelled.
    #[inline]
    pub fn start_get<B: Buffer>(
        &self,
        offset: usize,
        buffer: B,
    ) -> Result<Request<'device, B>, Error> {
        self.start_owning(Operation::Read, offset, buffer)
    }

    /// Whether this device's atomics on the window are carried out by its owner's adapter. That takes
    /// [`Atomics::Adapter`](crate::Atomics::Adapter), a link over verbs to the very adapter that has
    /// the window, and atomics at both ends. It waits for the link to connect.
    pub fn has_adapter_atomics(&self) -> bool {
        let reaches = |core: &mut Core| {
            let (network, add) = (core.fabric.network(), Access::FetchAdd(0));
            network.is_some_and(|it| it.reaches(self.peer.0, add, self.key.registered))
        };
        self.key.adapter_atomics != 0
            && self.start.is_none()
            && self.adapter_reaches()
            && self.device.with(reaches)
    }

    #[inline(always)]
    fn start_owning<B: Buffer>(
        &self,
        operation: Operation,
        offset: usize,
        mut buffer: B,
    ) -> Result<Request<'device, B>, Error> {
        let len = buffer.len();
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket = self.start(operation, offset, unsafe {
            BufMut::new(buffer.as_mut_ptr(), len)
        })?;
        let len = if let Operation::Write = operation {
            0
        } else {
            len
        };
        Ok(self.request(ticket, len, buffer))
    }

    /// The request of an operation that brings `len` bytes.
    #[inline(always)]
    pub(super) fn request<B: Send + 'static>(
        &self,
        ticket: Option<Ticket>,
        len: usize,
        buffer: B,
    ) -> Request<'device, B> {
        let done = State::Sent(Status::of(self.peer, 0.into(), len));
        (self.device).owning(ticket.map_or(done, State::Pending), buffer)
    }

    #[inline(always)]
    pub(super) fn run(
        &self,
        operation: Operation,
        offset: usize,
        local: BufMut,
    ) -> Result<(), Error> {
        // SAFETY: the buffer is borrowed for this call, which waits for the ticket.
        let ticket = self.start(operation, offset, unsafe {
            BufMut::new(local.start(), local.len())
        })?;
        ticket.map_or(Ok(()), |ticket| self.device.raw().wait(ticket).map(drop))
    }

    fn adapter_reaches(&self) -> bool {
        // A handler that runs during the wait may use this window too.
        let known = self.adapter_reaches.get().copied();
        let reaches = known.unwrap_or_else(|| self.await_adapter());
        *self.adapter_reaches.get_or_init(|| reaches)
    }

    #[cold]
    fn await_adapter(&self) -> bool {
        let (device, peer, key) = (self.device, self.peer, self.key);
        if key.registered.address == 0 {
            return false;
        }
        // Which fabric carries a link is settled when it connects.
        device.with(|core| core.fabric.watch(peer.0));
        device.wait_until(|| device.fabric_of(peer).is_some() || device.check_peer(peer).is_err());
        self.is_on_adapter()
    }

    /// The owner also registers the buffers of long messages for reading, so a forged remote key could
    /// name one. Only a window is registered for writing, so a write to its guard byte shows that the
    /// key names a window, whose bounds the adapter enforces. Of a window that has no guard byte, the
    /// owner is asked, and gets go by frames until it has answered.
    #[cold]
    fn check_registration(&self) -> Result<(), Error> {
        if self.key.has_guard != 0 {
            let mut guard = 0_u8;
            // SAFETY: the byte outlasts the wait.
            let guard = unsafe { BufMut::new(&raw mut guard, 1) };
            (self.device.raw()).wait(self.post(Operation::Write, self.len(), true, guard))?;
            self.is_registration_trusted.set(true);
            return Ok(());
        }
        let answer = self.is_verified.get_or_init(|| {
            let answer = Arc::new(AtomicU8::new(0));
            // SAFETY: the device keeps a clone until the request, which is dropped, has ended.
            let into = unsafe { BufMut::new(answer.as_ptr(), 1) };
            let ticket = self.post(Operation::Verify(self.key.registered), 0, false, into);
            drop(self.request(Some(ticket), 1, answer.clone()));
            answer
        });
        // Relaxed: it is written during calls on this device, which do not overlap.
        (self.is_registration_trusted).set(answer.load(Ordering::Relaxed) != 0);
        Ok(())
    }

    fn post(
        &self,
        operation: Operation,
        offset: usize,
        by_adapter: bool,
        local: BufMut<'static>,
    ) -> Ticket {
        let (window, registered) = (self.key.window, by_adapter.then_some(self.key.registered));
        let place = Place { window, offset };
        Ticket(
            (self.device)
                .with(|core| core.post_access(self.peer, operation, place, registered, local)),
        )
    }

    /// Starts an operation. `None` means that it is already done.
    #[inline(always)]
    pub(super) fn start(
        &self,
        operation: Operation,
        offset: usize,
        local: BufMut<'static>,
    ) -> Result<Option<Ticket>, Error> {
        self.until_check.update(|it| it.wrapping_sub(1));
        if self.until_check.get() == 0 {
            self.check_owner();
        }
        self.device.check_peer(self.peer)?;
        let is_mapped = offset < self.unguarded_len
            && operation.len(local) <= self.unguarded_len - offset
            && (self.key.adapter_atomics == 0 || !matches!(operation, Operation::Update(_)));
        // SAFETY: the mapping, which this window keeps, covers the range.
        if is_mapped && unsafe { self.apply(operation, offset, local) }.is_some() {
            self.announce(operation);
            return Ok(None);
        }
        self.start_slowly(operation, offset, local)
    }

    /// A mapping outlives its owner, so a program that makes no other call would never learn of the loss.
    #[cold]
    fn check_owner(&self) {
        // Whoever uses a key with an address also waits by itself, and may not expect progress here.
        if self.start.is_none() || matches!(self.key.backing(), Backing::Address(_)) {
            return;
        }
        let (now, is_alive) = self.device.with(|core| {
            let is_alive =
                core.is_removed(self.peer) || core.fabric.local().check_liveness(self.peer.0);
            (core.fabric.now(), is_alive)
        });
        let (before, run) = self.last_check.get();
        let run = match is_alive && now - before < SLOW_RUN {
            true => (2 * run).min(LONGEST_RUN),
            false => 1,
        };
        self.last_check.set((now, run));
        self.until_check.set(run);
        if !is_alive && self.device.check_peer(self.peer).is_ok() {
            self.device.progress();
        }
    }

    /// Carries out an operation through the mapping. `None` if there is none, or an atomic is not aligned.
    ///
    /// # Safety
    /// The operation is within the window, whose memory lasts through this call.
    #[inline(always)]
    unsafe fn apply(&self, operation: Operation, offset: usize, local: BufMut) -> Option<()> {
        if only_loads(operation) {
            self.device.with(|core| core.fence_window_stores());
        }
        // SAFETY: the caller guarantees the range.
        let target = unsafe { BufMut::new(self.start?.add(offset).as_ptr(), operation.len(local)) };
        operation.apply(target, local)
    }

    /// Follows an operation that this end has carried out by itself.
    #[inline(always)]
    fn announce(&self, operation: Operation) {
        if !only_loads(operation) {
            self.device.with(|core| core.note_window_store());
            // The owner may be asleep, waiting for this very change.
            self.device.wake(self.peer);
        }
    }

    #[inline(never)]
    fn start_slowly(
        &self,
        operation: Operation,
        offset: usize,
        local: BufMut<'static>,
    ) -> Result<Option<Ticket>, Error> {
        let (device, peer, len) = (self.device, self.peer, operation.len(local));
        self.key.check_range(offset, len)?;
        if len == 0 {
            return Ok(None);
        }
        let mut by_adapter = self.start.is_none() && self.adapter_reaches();
        if let Operation::Update(_) = operation {
            self.check_atomic(offset, len, by_adapter)?;
            by_adapter &= self.key.adapter_atomics != 0;
        }
        if let Some(buffer) = self.buffer {
            // SAFETY: the range was checked. A registration keeps the memory while it is entered. Only
            // `Raw::attach` takes a key with an address, and its caller guarantees that the window lasts.
            let access = || unsafe {
                self.apply(operation, offset, local).is_some()
                    || device.with(|core| {
                        core.copy_by_kernel(peer.0, operation, buffer.at(offset), local)
                    })
            };
            match &self.registered {
                // As with an adapter, the owner is not woken.
                None if access() => return Ok(None),
                Some(registered) => match registered.enter(access) {
                    Some(true) => {
                        self.announce(operation);
                        return Ok(None);
                    }
                    Some(false) => {}
                    None => {
                        return Err(Error::OutOfRange(format!(
                            "{peer} has withdrawn the window"
                        )));
                    }
                },
                None => {}
            }
        }
        if by_adapter && matches!(operation, Operation::Read) && !self.is_registration_trusted.get()
        {
            self.check_registration()?;
            by_adapter = self.is_registration_trusted.get();
        }
        Ok(Some(self.post(operation, offset, by_adapter, local)))
    }

    fn check_atomic(&self, offset: usize, size: usize, by_adapter: bool) -> Result<(), Error> {
        let (peer, address) = (self.peer, offset.wrapping_add(self.key.skew.into()));
        self.key.check_alignment(offset, size)?;
        if self.key.adapter_atomics == 0 {
            return Ok(());
        } else if !by_adapter {
            return Err(Error::Unreachable(format!(
                "the window's atomics are its adapter's, and {peer} is not reached by verbs; expose it with Atomics::Processor"
            )));
        }
        (self.key.check_range(offset.wrapping_sub(address % 8), 8)).map_err(|_| {
            Error::OutOfRange(format!(
                "an adapter updates whole 8-byte words, and the one at offset {offset} is not all within the window; start and end the window at multiples of 8"
            ))
        })
    }
}

#[inline(always)]
fn only_loads(operation: Operation) -> bool {
    match operation {
        Operation::Update(update) => update.op == AtomicOp::Load,
        _ => matches!(operation, Operation::Read),
    }
}
