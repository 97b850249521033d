//! A seeded fabric for tests: several devices in one thread, with tiny queues, delays and failures.
//! It has a mode for each way of moving long messages, so every branch of the protocols runs on it.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use fastrand::Rng;
use ringway_tuning::{CopyMethod, Settings};

use crate::router::deferred::{Draft, Queue};
use crate::*;

/// What joins different devices. A device's link to itself is always local.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Shared memory, in which buffers can be reached by this method.
    Local(TransferMethod),
    /// A byte stream with long frames.
    Stream,
    /// An adapter.
    Rdma,
}

/// How a simulated network behaves.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Decides every delay and failure.
    pub seed: u64,
    /// What the links are.
    pub mode: Mode,
    /// How many frames one direction of a link holds.
    pub depth: usize,
    /// How many more a local link's spill queue holds.
    pub spill_depth: usize,
    /// The longest payload, in granules.
    pub frame_granules: usize,
    /// The longest delay of a frame, in microseconds. Each peek takes one.
    pub delay: u64,
    /// The share of direct copies, registrations and RDMA operations that fail.
    pub failures: f64,
    /// How many work counters one end of a link may have open.
    pub counters: usize,
}

/// How often a device has taken each path, so that a test can tell that it was reached.
#[derive(Clone, Copy, Debug, Default)]
#[expect(
    missing_docs,
    reason = "each field is named for the method that it counts"
)]
pub struct Calls {
    pub write: usize,
    pub read: usize,
    pub spilled: usize,
    pub send_long: usize,
    pub post: usize,
    pub end_deferring: usize,
    pub recall: usize,
}

struct Packet {
    due: u64,
    header: Header,
    payload: Vec<u8>,
    /// For a long frame, how much of the payload has been received.
    received: Option<usize>,
    is_spilled: bool,
}

struct Wires {
    conditions: Conditions,
    random: Rng,
    clock: u64,
    /// By sender and receiver: the frames that have left, and how many have ever been consumed.
    queues: HashMap<(Link, Link), (VecDeque<Packet>, u64)>,
    /// By opener, peer and number: the bytes left.
    counters: HashMap<(Link, Link, u32), usize>,
    counters_opened: u32,
    is_closed: Vec<bool>,
    /// The owner, the peer (none for a window) and the addresses of each registered buffer.
    registered: Vec<(Link, Option<Link>, Range<u64>)>,
    /// By sender and receiver: the loan segments that have yet to be taken.
    granted: HashMap<(Link, Link), VecDeque<Granted>>,
}

impl Wires {
    fn queue(&mut self, from: Link, to: Link) -> &mut VecDeque<Packet> {
        &mut self.queues.entry((from, to)).or_default().0
    }

    fn push(&mut self, (from, to): (Link, Link), header: Header, payload: Vec<u8>) -> &mut Packet {
        let due = self.clock + self.random.u64(..=self.conditions.delay);
        let queue = self.queue(from, to);
        queue.push_back(Packet {
            due,
            header,
            payload,
            received: None,
            is_spilled: false,
        });
        queue.back_mut().expect("it was just added")
    }

    fn works(&mut self, peer: Link) -> bool {
        !self.is_closed[peer.index()] && self.random.f64() >= self.conditions.failures
    }
}

/// The sender's end of a network link. A long frame's payload is read only as the frame leaves.
#[derive(Default)]
struct Outbox {
    frames: VecDeque<(Header, Vec<u8>, Option<Buf<'static>>)>,
    backlog: Range<u64>,
    deferred: Queue,
    is_closed: bool,
}

/// One device of a simulated network. Its link to each device has that device's number.
pub struct Sim {
    me: Link,
    wires: Rc<RefCell<Wires>>,
    conditions: Conditions,
    /// The links whose loss has not been reported.
    open: Vec<Link>,
    outboxes: Vec<Outbox>,
    draft: Draft,
    is_spilling: bool,
    /// Time that passes only for [`Progress::now`], so that a wait for a full spill queue is short.
    skipped: Duration,
    /// What [`Fabric::classes`] gives.
    pub limits: [Limits; 2],
    /// What has been called so far.
    pub calls: Calls,
}

impl Sim {
    /// Makes a device for each of the settings. The `shm.` ones apply to every link.
    pub fn network(settings: &[Settings], conditions: Conditions) -> Vec<Sim> {
        let wires = Rc::new(RefCell::new(Wires {
            conditions,
            random: Rng::with_seed(conditions.seed),
            clock: 0,
            queues: HashMap::new(),
            counters: HashMap::new(),
            counters_opened: 0,
            is_closed: vec![false; settings.len()],
            registered: Vec::new(),
            granted: HashMap::new(),
        }));
        let links = || (0..settings.len() as u32).map(Link);
        let device = |(me, settings): (Link, &Settings)| {
            let limits = |sends_ahead, bulk| Limits {
                name: "sim",
                eager_limit: settings.shm_eager_limit,
                sends_ahead,
                chunk: settings.shm_chunk_size,
                frame_paths: vec![(usize::MAX, "simulated")],
                bulk,
            };
            let uses_kernel = settings.shm_copy == CopyMethod::Kernel;
            let direct = Bulk::Direct(DirectCosts {
                is_forced: uses_kernel || conditions.seed >> me.0 & 3 == 1,
                kernel_chunk: settings.shm_kernel_chunk_size,
                mapped_from: 100_000,
            });
            let local = match settings.shm_copy {
                CopyMethod::Pipeline => Bulk::Frames,
                _ => direct,
            };
            let remote = match conditions.mode {
                Mode::Rdma => Bulk::Rdma,
                _ => Bulk::Stream { chunk: 20_000 },
            };
            Sim {
                me,
                wires: wires.clone(),
                conditions,
                open: links().collect(),
                outboxes: links().map(|_| Outbox::default()).collect(),
                draft: Draft::default(),
                is_spilling: false,
                skipped: Duration::ZERO,
                limits: [limits(true, local), limits(false, remote)],
                calls: Calls::default(),
            }
        };
        links().zip(settings).map(device).collect()
    }

    /// How many buffers of messages are registered between devices that are both open.
    pub fn registrations(&self) -> usize {
        let wires = self.wires.borrow();
        let is_open = |link: Link| !wires.is_closed[link.index()];
        (wires.registered.iter())
            .filter(|it| is_open(it.0) && it.1.is_some_and(is_open))
            .count()
    }

    /// Moves a network link's queued frames to its wire, as far as that has space.
    fn transmit(&mut self, link: Link) {
        let wires = &mut *self.wires.borrow_mut();
        let outbox = &mut self.outboxes[link.index()];
        while wires.queue(self.me, link).len() < self.conditions.depth
            && wires.random.u8(..4) != 0
            && let Some((header, copied, long)) = outbox.frames.pop_front()
        {
            let payload = long.map_or(copied, Buf::to_vec);
            wires.push((self.me, link), header, payload).received = long.map(|_| 0);
            outbox.backlog.start += 1;
        }
    }

    fn enqueue(&mut self, link: Link, frame: (Header, Vec<u8>, Option<Buf<'static>>)) {
        let outbox = &mut self.outboxes[link.index()];
        outbox.frames.push_back(frame);
        outbox.backlog.end += 1;
        self.transmit(link);
    }

    /// Gives a link the deferred frames that it has space for, as the network thread would.
    fn forward_deferred(&mut self, link: Link) {
        while self.space(link, 0).is_some()
            && let Some(frame) = self.outboxes[link.index()].deferred.front()
        {
            let frame = match frame.long_payload() {
                None => (frame.header, frame.payload().to_vec(), None),
                long => (frame.header, Vec::new(), long),
            };
            self.outboxes[link.index()].deferred.advance();
            self.enqueue(link, frame);
        }
    }

    /// A copy that fails stops half way, as the kernel's may.
    fn copy(&self, link: Link, from: Buf, into: BufMut) -> bool {
        let works = self.wires.borrow_mut().works(link);
        if !self.wires.borrow().is_closed[link.index()] {
            into.copy_from(from.part(0, from.len() / if works { 1 } else { 2 }));
        }
        works
    }

    fn register_range(
        &mut self,
        peer: Option<Link>,
        start: *const u8,
        len: usize,
    ) -> Option<MemoryDescriptor> {
        let wires = &mut *self.wires.borrow_mut();
        let address = start.expose_provenance() as u64;
        (self.conditions.mode == Mode::Rdma && wires.works(self.me)).then(|| {
            (wires.registered).push((self.me, peer, address..address + len as u64));
            MemoryDescriptor { address, key: 1 }
        })
    }

    fn deregister_range(&mut self, peer: Option<Link>, buffer: MemoryDescriptor) {
        let all = &mut self.wires.borrow_mut().registered;
        let nth =
            (all.iter()).position(|it| (it.0, it.1, it.2.start) == (self.me, peer, buffer.address));
        all.swap_remove(nth.expect("the buffer was registered"));
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.wires.borrow_mut().is_closed[self.me.index()] = true;
    }
}

impl Fabric for Sim {
    type Local = Sim;
    type Network = Sim;

    fn local(&mut self) -> &mut Sim {
        self
    }

    fn network(&mut self) -> Option<&mut Sim> {
        Some(self)
    }

    fn link(&mut self, address: &Address) -> Result<Link, FabricError> {
        Ok(Link(address.id[0] as u32))
    }

    fn links(&self) -> usize {
        self.outboxes.len()
    }

    fn classes(&self) -> &[Limits] {
        &self.limits
    }

    fn class_of(&self, link: Link) -> usize {
        usize::from(link != self.me && !matches!(self.conditions.mode, Mode::Local(_)))
    }
}

impl Frames for Sim {
    fn space(&mut self, link: Link, wanted: usize) -> Option<usize> {
        let Conditions {
            depth, spill_depth, ..
        } = self.conditions;
        let has_space = if self.is_local(link) {
            let may_spill = self.is_spilling || !self.spilled(link).is_empty() && wanted <= GRANULE;
            let queued = self.wires.borrow_mut().queue(self.me, link).len();
            queued < depth + if may_spill { spill_depth } else { 0 }
        } else {
            let outbox = &self.outboxes[link.index()];
            self.draft.open.is_some() || !outbox.is_closed && outbox.frames.len() < depth
        };
        self.skipped += Duration::from_millis(10) * u32::from(self.is_spilling && !has_space);
        has_space.then_some(wanted.min(self.conditions.frame_granules * GRANULE))
    }

    fn send(&mut self, link: Link, header: Header, payload: Buf, _: Coalesce) -> bool {
        if self.space(link, payload.len()) != Some(payload.len()) {
            return false;
        } else if self.is_local(link) {
            let is_open = !self.spilled(link).is_empty();
            let wires = &mut *self.wires.borrow_mut();
            let is_spilled = is_open || wires.queue(self.me, link).len() >= self.conditions.depth;
            wires
                .push((self.me, link), header, payload.to_vec())
                .is_spilled = is_spilled;
            self.calls.spilled += usize::from(is_spilled);
        } else if self.draft.open.is_some() {
            self.draft.push(header, payload);
        } else {
            self.enqueue(link, (header, payload.to_vec(), None));
        }
        true
    }

    fn backlog(&mut self, link: Link) -> Range<u64> {
        self.outboxes[link.index()].backlog.clone()
    }

    fn peek(&mut self, link: Link) -> Option<Frame> {
        let wires = &mut *self.wires.borrow_mut();
        wires.clock += 1;
        let clock = wires.clock;
        let packet = (wires.queue(link, self.me).front()).filter(|it| it.due <= clock)?;
        let len = packet.payload.len();
        Some(match packet.received {
            // SAFETY: the packet stays in the queue until the frame is consumed.
            None => Frame::new(packet.header, unsafe {
                Buf::new(packet.payload.as_ptr(), len)
            }),
            Some(_) => Frame {
                long_len: len as u32,
                ..Frame::new(packet.header, Buf::EMPTY)
            },
        })
    }

    fn consume(&mut self, link: Link, _: &Frame) {
        let wires = &mut *self.wires.borrow_mut();
        let (queue, consumed) = wires.queues.entry((link, self.me)).or_default();
        let mut packet = queue.pop_front().expect("a frame was peeked at");
        packet.payload.fill(0xEE);
        *consumed += 1;
    }

    fn close(&mut self, link: Link) {
        let outbox = &mut self.outboxes[link.index()];
        outbox.frames.clear();
        outbox.deferred.clear();
        outbox.is_closed = true;
    }
}

impl FastPath for Sim {
    fn send_tiny(&mut self, link: Link, header: Header, payload: Buf) -> bool {
        assert!(
            self.spilled(link).is_empty(),
            "it would overtake spilled frames"
        );
        self.send_now(link, header, payload)
    }

    fn send_now(&mut self, link: Link, header: Header, payload: Buf) -> bool {
        self.is_local(link) && self.send(link, header, payload, Coalesce::Never)
    }

    fn peek_tiny(&mut self, link: Link) -> FastPeek {
        match self.peek(link) {
            None => FastPeek::Empty,
            Some(frame)
                if self.is_local(link)
                    && frame.header.kind == 0
                    && frame.payload.len() <= copy::TINY =>
            {
                FastPeek::Tiny(frame)
            }
            Some(_) => FastPeek::Other,
        }
    }

    fn idle(&mut self, _: Link) {}

    fn headroom(&self, _: Link) -> usize {
        0
    }
}

impl Spill for Sim {
    fn set_spilling(&mut self, _: Link, is_on: bool) {
        self.is_spilling = is_on;
    }

    fn spilled(&mut self, link: Link) -> Range<u64> {
        match self.wires.borrow().queues.get(&(self.me, link)) {
            Some((queue, read)) if queue.back().is_some_and(|it| it.is_spilled) => {
                *read..read + queue.len() as u64
            }
            _ => u64::MAX..u64::MAX,
        }
    }
}

impl DirectCopy for Sim {
    fn describe(&mut self, link: Link, start: *const u8, _: usize) -> MemoryDescriptor {
        MemoryDescriptor {
            address: start.expose_provenance() as u64,
            key: (self.me.0 < link.0 || self.me.0 == 1).into(),
        }
    }

    fn method(&mut self, _: Link, buffer: MemoryDescriptor, _: usize) -> TransferMethod {
        match self.conditions.mode {
            Mode::Local(TransferMethod::Mapped) if buffer.key == 0 => TransferMethod::Kernel,
            Mode::Local(method) => method,
            _ => TransferMethod::Frames,
        }
    }

    unsafe fn read(&mut self, link: Link, from: MemoryDescriptor, into: BufMut) -> bool {
        self.calls.read += 1;
        let start = ptr::with_exposed_provenance(from.address as usize);
        // SAFETY: the caller guarantees that the peer, which is in this process, keeps the range.
        self.copy(link, unsafe { Buf::new(start, into.len()) }, into)
    }

    unsafe fn write(&mut self, link: Link, into: MemoryDescriptor, from: Buf) -> bool {
        self.calls.write += 1;
        let start = ptr::with_exposed_provenance_mut(into.address as usize);
        // SAFETY: the caller guarantees that the peer, which is in this process, keeps the range.
        self.copy(link, from, unsafe { BufMut::new(start, from.len()) })
    }

    fn open_counter(&mut self, link: Link, bytes: usize) -> Option<WorkCounter> {
        let wires = &mut *self.wires.borrow_mut();
        let open = (wires.counters.keys()).filter(|key| (key.0, key.1) == (self.me, link));
        (open.count() < self.conditions.counters).then(|| {
            wires.counters_opened += 1;
            let key = (self.me, link, wires.counters_opened);
            wires.counters.insert(key, bytes.next_multiple_of(GRANULE));
            WorkCounter(key.2)
        })
    }

    fn claim(
        &mut self,
        link: Link,
        counter: WorkCounter,
        is_own: bool,
        most: usize,
    ) -> Option<usize> {
        let (opener, peer) = if is_own {
            (self.me, link)
        } else {
            (link, self.me)
        };
        let wires = &mut *self.wires.borrow_mut();
        let left = wires.counters.get_mut(&(opener, peer, counter.0))?;
        let taken = most.next_multiple_of(GRANULE).min(*left);
        *left -= taken;
        (taken != 0).then_some(taken)
    }

    fn close_counter(&mut self, link: Link, counter: WorkCounter) {
        let counters = &mut self.wires.borrow_mut().counters;
        (counters.remove(&(self.me, link, counter.0))).expect("the counter was open");
    }
}

impl Lending for Sim {
    fn grant_segment(&mut self, link: Link, key: u64, file: BorrowedFd<'_>) -> bool {
        let wires = &mut *self.wires.borrow_mut();
        let works = wires.works(link);
        let granted = works.then(|| memory::loans::map_granted(key, Ok(file)));
        wires
            .granted
            .entry((self.me, link))
            .or_default()
            .extend(granted);
        works
    }

    fn next_segment(&mut self, link: Link) -> Option<Granted> {
        let granted = &mut self.wires.borrow_mut().granted;
        granted.get_mut(&(link, self.me))?.pop_front()
    }

    fn sleep_briefly(&mut self) {}
}

impl Streams for Sim {
    fn send_long(&mut self, link: Link, header: Header, payload: Buf<'static>) -> bool {
        if self.draft.open.is_some() {
            self.draft.push_long(header, payload);
            return true;
        }
        let has_space = self.space(link, 0).is_some();
        if has_space {
            self.calls.send_long += 1;
            self.enqueue(link, (header, Vec::new(), Some(payload)));
        }
        has_space
    }

    fn receive_long(&mut self, link: Link, into: BufMut) -> bool {
        let wires = &mut *self.wires.borrow_mut();
        let len = wires.random.usize(..=2 * into.len());
        let packet = (wires.queue(link, self.me).front_mut()).expect("a frame was peeked at");
        let received = packet.received.as_mut().expect("the frame is long");
        (into.part(*received, len)).copy_from(packet.payload[*received..].into());
        *received = into.len().min(*received + len);
        *received == into.len()
    }
}

impl Rdma for Sim {
    fn register(&mut self, link: Link, buffer: Buf<'static>) -> Option<MemoryDescriptor> {
        self.register_range(Some(link), buffer.start(), buffer.len())
    }

    fn deregister(&mut self, link: Link, buffer: MemoryDescriptor) {
        self.deregister_range(Some(link), buffer);
    }

    fn register_window(&mut self, buffer: BufMut<'static>) -> Option<MemoryDescriptor> {
        self.register_range(None, buffer.start(), buffer.len())
    }

    fn deregister_window(&mut self, window: MemoryDescriptor) {
        self.deregister_range(None, window);
    }

    /// The simulated adapter has no atomics.
    fn post(
        &mut self,
        link: Link,
        access: Access,
        remote: MemoryDescriptor,
        local: BufMut<'static>,
        token: u32,
    ) {
        self.calls.post += 1;
        let end = remote.address + local.len() as u64;
        let allows = |(owner, peer, range): &(Link, Option<Link>, Range<u64>)| {
            let is_within = range.start <= remote.address && end <= range.end;
            *owner == link
                && is_within
                && peer.is_none_or(|it| it == self.me && access == Access::Read)
        };
        assert!(self.wires.borrow().registered.iter().any(allows));
        // SAFETY: the peer has the range registered. A write's local buffer is readable.
        let is_done = unsafe {
            match access {
                Access::Read => self.read(link, remote, local),
                Access::Write => self.write(link, remote, Buf::new(local.start(), local.len())),
                _ => false,
            }
        };
        let header = Header {
            kind: Header::COMPLETION,
            data: token,
            tag: is_done.into(),
        };
        (self.wires.borrow_mut()).push((link, self.me), header, Vec::new());
    }
}

impl Deferring for Sim {
    fn begin_deferring(&mut self, link: Link, message: Deferral) -> bool {
        let is_open = !self.outboxes[link.index()].is_closed;
        self.draft.open = is_open.then_some((message, usize::MAX));
        is_open
    }

    fn end_deferring(&mut self, link: Link) {
        self.calls.end_deferring += 1;
        self.outboxes[link.index()].deferred.append(&mut self.draft);
        self.forward_deferred(link);
    }

    fn forward(&mut self, link: Link, now: bool) -> usize {
        if now {
            self.forward_deferred(link);
        }
        std::mem::take(&mut self.outboxes[link.index()].deferred.forwarded)
    }

    fn recall(&mut self, link: Link, token: u32) -> bool {
        let is_recalled = self.outboxes[link.index()].deferred.recall(token);
        self.calls.recall += usize::from(is_recalled);
        is_recalled
    }
}

impl Progress for Sim {
    fn active(&mut self) -> usize {
        for link in (0..self.links() as u32).map(Link) {
            self.transmit(link);
            if !self.is_local(link) && self.wires.borrow_mut().random.bool() {
                self.forward_deferred(link);
            }
        }
        self.links()
    }

    fn active_link(&self, nth: usize) -> Link {
        Link(nth as u32)
    }

    fn housekeeping(&mut self) {}

    fn is_liveness_check_due(&mut self) -> bool {
        false
    }

    fn watch(&mut self, _: Link) {}

    fn lost(&mut self) -> Option<(Link, Loss)> {
        let wires = &mut *self.wires.borrow_mut();
        let is_lost =
            |&link: &Link| wires.is_closed[link.index()] && wires.queue(link, self.me).is_empty();
        let nth = self.open.iter().position(is_lost)?;
        Some((self.open.swap_remove(nth), Loss::exited()))
    }

    fn arm(&mut self) {}

    fn sleep(&mut self) {
        panic!("a simulated device would sleep for ever");
    }

    fn now(&self) -> Duration {
        Duration::from_micros(self.wires.borrow().clock) + self.skipped
    }

    fn cpu_account(&mut self, _: usize) -> Option<&[AtomicI64; 2]> {
        None
    }
}
