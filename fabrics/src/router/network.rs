//! The caller's handle on the network fabrics, which it shares with the network thread.
//!
//! That thread accepts new peers while the caller uses the peer table, so [`Transports`] has its
//! own *inner* numbers for the links in use. The handle translates those numbers, and caches the
//! state that must be read without the lock.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use ringway_cpu as cpu;
use ringway_verbs::Verbs;

use super::deferred::Draft;
use super::lock::Lock;
use super::routes::{Class, Routes};
use super::thread::Thread;
use super::transports::Transports;
use crate::events::Events;
use crate::{
    Access, Address, Buf, BufMut, Coalesce, Deferral, Deferring, FabricError, Frame, Frames,
    Header, Link, Loss, MemoryDescriptor, Peers, Queued, Rdma, Streams,
};

/// The interval of housekeeping, roughly 50 us. Fetching events takes under 1 us.
const HOUSEKEEPING_TICKS: u64 = 150_000;
/// The inner number of a link that has not been used.
const UNOPENED: Link = Link(u32::MAX);

#[derive(Clone, Copy)]
struct Entry {
    /// The link's number in [`Transports`].
    inner: Link,
    class: Class,
}

impl Entry {
    const UNUSED: Entry = Entry {
        inner: UNOPENED,
        class: Class::Shm,
    };
}

struct Numbers {
    peers: Peers,
    /// By the peer table's number.
    entries: Vec<Entry>,
    /// By the number in [`Transports`].
    links: Vec<Option<Link>>,
}

fn grown<T: Clone>(table: &mut Vec<T>, link: Link, filler: T) -> &mut T {
    table.resize(table.len().max(link.index() + 1), filler);
    &mut table[link.index()]
}

impl Numbers {
    fn entry(&mut self, link: Link) -> &mut Entry {
        grown(&mut self.entries, link, Entry::UNUSED)
    }

    /// Maps an inner link to its number in the peer table, and records its class.
    #[cold]
    fn map_link(&mut self, transports: &mut Transports, inner: Link) -> Option<Link> {
        let (link, _) = self.peers.add(transports.routes.id_of(inner), false);
        if self.peers.is_local(link) {
            // The peer has connected over the network, though shared memory carries its link.
            transports.close(inner);
            return None;
        }
        let entry = self.entry(link);
        let before = Some(entry.class).filter(|&it| it != Class::Shm);
        let class = (transports.routes.class_of(inner).or(before)).unwrap_or(Class::Tcp);
        *entry = Entry { inner, class };
        *grown(&mut self.links, inner, None) = Some(link);
        Some(link)
    }

    #[cold]
    fn on_connected(&mut self, transports: &mut Transports, inner: Link) {
        if let (Some(link), Some(name)) = (self.map_link(transports, inner), transports.name(inner))
        {
            let why = match self.entry(link).class {
                Class::Tcp if transports.rdma.is_some() => {
                    ", since no queue pair could join the two"
                }
                _ => "",
            };
            log::debug!("peer {}: connected by {name}{why}", link.0);
        }
    }
}

/// The caller's side of the lock. There is one, and it is not `Sync`.
struct Caller(Arc<Lock<Transports>>, PhantomData<Cell<()>>);

impl Caller {
    #[inline(always)]
    fn with<T>(&mut self, work: impl FnOnce(&mut Transports) -> T) -> T {
        // SAFETY: this is the only `Caller`, and it is borrowed exclusively.
        unsafe { self.0.biased(work) }
    }
}

/// A device's network fabrics. The fields are dropped in order, so the thread ends before they
/// close.
pub struct Network {
    _thread: Thread,
    transports: Caller,
    events: Arc<Events>,
    numbers: Numbers,
    draft: Draft,
    /// The links to read in this progress pass.
    pub(super) ready: Vec<Link>,
    /// Whether the fabrics have to be polled in every pass, as of the last call.
    pub(super) is_awake: bool,
    pub(super) is_liveness_check_due: bool,
    has_losses: bool,
    last_housekeeping: u64,
}

impl Network {
    pub(super) fn start(transports: Transports, peers: Peers) -> Result<Network, FabricError> {
        let events = transports.events.clone();
        let transports = Arc::new(Lock::new(transports));
        let thread = Thread::start(transports.clone()).map_err(|error| {
            FabricError::Refused(format!(
                "cannot start the network thread: {error}; raise `ulimit -u`, or `ulimit -v`"
            ))
        })?;
        Ok(Network {
            _thread: thread,
            transports: Caller(transports, PhantomData),
            events,
            numbers: Numbers {
                peers,
                entries: Vec::new(),
                links: Vec::new(),
            },
            draft: Draft::default(),
            ready: Vec::new(),
            is_awake: false,
            is_liveness_check_due: false,
            has_losses: false,
            last_housekeeping: 0,
        })
    }

    /// The descriptor on which a sleeping device waits.
    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }

    #[inline(always)]
    pub(super) fn class_of(&self, link: Link) -> Class {
        (self.numbers.entries.get(link.index())).map_or(Class::Shm, |entry| entry.class)
    }

    #[inline(always)]
    pub(super) fn carries(&self, link: Link) -> bool {
        self.class_of(link) != Class::Shm
    }

    /// Numbers a peer. The fabrics learn of it at the link's first use.
    pub(super) fn link(&mut self, address: &Address, class: Class) -> Link {
        let peers = &self.numbers.peers;
        let (link, is_new) = match class {
            Class::Channel => peers.add(bytemuck::cast(address.endpoint().0), false),
            _ => peers.add(address.id, false),
        };
        if class != Class::Channel {
            peers.set_address(link, address);
        }
        if is_new {
            self.numbers.entry(link).class = class;
        }
        link
    }

    /// Runs `work` under the lock.
    #[inline(always)]
    pub(super) fn with<T>(&mut self, work: impl FnOnce(&mut Transports) -> T) -> T {
        self.transports.with(
            #[inline(always)]
            |transports| {
                let result = work(transports);
                self.is_awake = transports.is_awake();
                result
            },
        )
    }

    /// As [`Network::with`], with the inner number of a link that is carried here.
    #[inline(always)]
    pub(super) fn on<T>(&mut self, link: Link, work: impl FnOnce(&mut Transports, Link) -> T) -> T {
        let inner = self.inner(link);
        self.with(|transports| work(transports, inner))
    }

    /// Runs `work` on the adapter, if there is one. The inner number may be of no link.
    #[inline(always)]
    pub(super) fn on_verbs<T>(
        &mut self,
        link: Link,
        work: impl FnOnce(&mut Verbs, &Routes, Link) -> Option<T>,
    ) -> Option<T> {
        let inner = self.numbers.entries.get(link.index())?.inner;
        self.transports.with(
            #[inline(always)]
            |it| work(it.rdma.as_mut()?, &it.routes, inner),
        )
    }

    #[inline(always)]
    fn inner(&mut self, link: Link) -> Link {
        match self.numbers.entries[link.index()].inner {
            UNOPENED => self.open(link),
            inner => inner,
        }
    }

    #[cold]
    fn open(&mut self, link: Link) -> Link {
        let peers = &self.numbers.peers;
        let (id, address) = (peers.id(link), peers.address(link));
        self.transports.with(|transports| {
            let inner = transports.link(id, address);
            self.numbers.map_link(transports, inner);
            inner
        })
    }

    /// Runs `work`, which may find new links and lost ones, and then `after`.
    #[inline(always)]
    fn update<T, R>(
        &mut self,
        work: impl FnOnce(&mut Transports) -> T,
        after: impl FnOnce(T, &mut Transports, &mut Numbers, &mut Vec<Link>) -> R,
    ) -> R {
        self.transports.with(|transports| {
            let result = work(transports);
            while let Some(inner) = transports.routes.connected.pop_front() {
                self.numbers.on_connected(transports, inner);
            }
            self.is_liveness_check_due |= std::mem::take(&mut transports.is_liveness_check_due);
            (self.is_awake, self.has_losses) = (transports.is_awake(), transports.has_losses());
            after(result, transports, &mut self.numbers, &mut self.ready)
        })
    }

    #[inline]
    pub(super) fn is_housekeeping_due(&self) -> bool {
        cpu::ticks().wrapping_sub(self.last_housekeeping) >= HOUSEKEEPING_TICKS
    }

    /// Starts a progress pass: passes on what was coalesced, and counts the links to read.
    #[inline(never)]
    pub(super) fn poll(&mut self) -> usize {
        let is_due = self.is_housekeeping_due();
        self.update(
            |transports| transports.poll(is_due),
            |(), transports, numbers, ready| {
                ready.clear();
                let link = |inner: &Link| *numbers.links.get(inner.index())?;
                ready.extend(transports.ready.iter().filter_map(link));
            },
        );
        if is_due {
            self.last_housekeeping = cpu::ticks();
        }
        self.ready.len()
    }

    #[cold]
    pub(super) fn run_housekeeping(&mut self) {
        self.update(Transports::housekeeping, |(), _, _, _| ());
        self.last_housekeeping = cpu::ticks();
    }

    #[inline(never)]
    pub(super) fn watch(&mut self, link: Link) {
        self.on(link, Transports::watch);
    }

    /// See [`Fabric::hang_up`](crate::Fabric::hang_up).
    #[cold]
    pub(super) fn hang_up(&mut self, link: Link) {
        // The thread may have accepted the peer's connection, which gives the link its inner number.
        self.update(|_| (), |(), _, _, _| ());
        let inner = self.numbers.entry(link).inner;
        if inner != UNOPENED {
            self.update(|it| it.hang_up(inner), |(), _, _, _| ());
            self.ready.retain(|&other| other != link);
        }
    }

    /// See [`Fabric::forget`](crate::Fabric::forget).
    #[cold]
    pub(super) fn forget(&mut self, link: Link) -> bool {
        let inner = self.numbers.entry(link).inner;
        if inner != UNOPENED {
            if !self.with(|transports| transports.forget(inner)) {
                return false;
            }
            self.numbers.links[inner.index()] = None;
        }
        *self.numbers.entry(link) = Entry::UNUSED;
        self.ready.retain(|&other| other != link);
        true
    }

    /// A link that has ended, and whose last frame has been consumed.
    #[inline]
    pub(super) fn lost(&mut self) -> Option<(Link, Loss)> {
        self.has_losses.then_some(())?;
        self.update(Transports::lost, |lost, transports, numbers, _| {
            let (inner, loss) = lost?;
            Some((numbers.map_link(transports, inner)?, loss))
        })
    }
}

// None is inlined, so that the paths through shared memory stay short.
impl Frames for Network {
    #[inline(never)]
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        match self.draft.open {
            Some((_, limit)) => Some(wanted.min(limit)),
            None => self.on(link, |it, link| it.space(link, wanted)),
        }
    }

    #[inline(never)]
    fn send(&mut self, link: Link, header: Header, payload: Buf, coalesce: Coalesce) -> bool {
        if self.draft.open.is_some() {
            self.draft.push(header, payload);
            return true;
        }
        self.on(link, |it, link| it.send(link, header, payload, coalesce))
    }

    #[inline(never)]
    fn backlog(&mut self, link: Link) -> Range<u64> {
        self.on(link, Transports::backlog)
    }

    #[inline(never)]
    fn peek(&mut self, link: Link) -> Option<Frame> {
        // The thread may just have connected the link, whose class must be known before any frame.
        let inner = self.inner(link);
        self.update(|it| it.peek(inner), |frame, _, _, _| frame)
    }

    #[inline(never)]
    fn consume(&mut self, link: Link, frame: &Frame) {
        self.on(link, |it, link| it.consume(link, frame));
    }

    fn close(&mut self, link: Link) {
        self.on(link, Transports::close);
    }
}

impl Streams for Network {
    fn send_long(&mut self, link: Link, header: Header, payload: Buf<'static>) -> bool {
        if self.draft.open.is_some() {
            self.draft.push_long(header, payload);
            return true;
        }
        self.on(link, |it, link| {
            let is_taken = it.send_long(link, header, payload);
            if is_taken {
                it.on_sent(link);
            }
            is_taken
        })
    }

    fn receive_long(&mut self, link: Link, into: BufMut) -> bool {
        self.on(link, |it, link| it.receive_long(link, into))
    }
}

impl Rdma for Network {
    fn register(&mut self, link: Link, buffer: Buf<'static>) -> Option<MemoryDescriptor> {
        self.on(link, |it, link| {
            it.adapter_for(link)?.register(link, buffer)
        })
    }

    fn deregister(&mut self, link: Link, buffer: MemoryDescriptor) {
        self.on(link, |it, link| {
            it.rdma.as_mut().map(|rdma| rdma.deregister(link, buffer))
        });
    }

    fn register_window(&mut self, buffer: BufMut<'static>) -> Option<MemoryDescriptor> {
        self.with(|it| it.rdma.as_mut()?.register_window(buffer))
    }

    fn deregister_window(&mut self, window: MemoryDescriptor) {
        self.with(|it| it.rdma.as_mut().map(|rdma| rdma.deregister_window(window)));
    }

    fn reaches(&mut self, link: Link, access: Access, window: MemoryDescriptor) -> bool {
        self.on(link, |it, link| {
            (it.rdma.as_mut()).is_some_and(|rdma| rdma.reaches(link, access, window))
        })
    }

    fn post(
        &mut self,
        link: Link,
        access: Access,
        remote: MemoryDescriptor,
        local: BufMut<'static>,
        token: u32,
    ) {
        self.on(link, |it, link| {
            it.want(link);
            (it.rdma.as_mut()).map(|rdma| rdma.post(link, access, remote, local, token))
        });
    }
}

impl Deferring for Network {
    fn begin_deferring(&mut self, link: Link, message: Deferral) -> bool {
        let limit = self.on(link, |it, link| it.deferred_limit(link, &message));
        self.draft.open = limit.map(|limit| (message, limit));
        limit.is_some()
    }

    fn end_deferring(&mut self, link: Link) {
        let mut draft = std::mem::take(&mut self.draft);
        self.on(link, |it, link| it.defer(link, &mut draft));
        self.draft = draft;
    }

    fn forward(&mut self, link: Link, now: bool) -> usize {
        self.on(link, |it, link| {
            if now {
                it.flush(link);
                it.forward(link, Coalesce::UntilFlush);
            }
            std::mem::take(&mut it.deferred(link).forwarded)
        })
    }

    fn recall(&mut self, link: Link, token: u32) -> bool {
        self.on(link, |it, link| it.deferred(link).recall(token))
    }
}
