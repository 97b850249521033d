//! The protocols over the simulated fabric, with tiny queues, delays and failing copies.

use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ringway_fabrics::sim::{Calls, Conditions, Mode, Sim};
use ringway_fabrics::{Buf, BufMut, Bulk, Header, Link, Rdma, TransferMethod};
use ringway_tuning::{CopyMethod, Settings};

use super::{Callback, Core, Operation, Place, send_bytes};
use crate::raw::Pieces;
use crate::{Error, Filter, Label, Peer, Status};

const DEVICES: usize = 3;
/// Stands in for a watchdog: no scenario needs this many rounds.
const ROUNDS: usize = 200_000;
const GUARD: u8 = 0xA5;

fn peer(nth: usize) -> Peer {
    Peer(Link(nth as u32))
}

fn content(number: u32, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(number.into()).fill(&mut bytes);
    bytes
}

struct Sent {
    from: usize,
    status: Status,
    sync: bool,
    buffer: Vec<u8>,
    request: Option<u32>,
    result: Option<Result<(), Error>>,
    cancel_asked: bool,
}

struct Received {
    by: usize,
    filter: Filter,
    capacity: usize,
    buffer: Vec<u8>,
    request: u32,
    result: Option<Result<Status, Error>>,
}

impl Received {
    fn status(&self) -> Option<Status> {
        match self.result {
            Some(Ok(status) | Err(Error::Truncated { status, .. })) => Some(status),
            _ => None,
        }
    }
}

/// A buffer behind a callback, which checks that its pieces come as promised.
struct InPieces {
    start: *mut u8,
    is_send: bool,
    next: Cell<usize>,
}

impl Pieces for InPieces {
    unsafe fn piece(&self, offset: usize, piece: *mut u8, len: usize) {
        assert!(offset == self.next.replace(offset + len) && offset.is_multiple_of(64));
        let own = self.start.wrapping_add(offset);
        let (from, to) = if self.is_send {
            (own, piece)
        } else {
            (piece, own)
        };
        // SAFETY: the world keeps the buffer, and the engine guarantees the piece.
        unsafe { from.copy_to(to, len) }
    }
}

/// A message's `data` is its place in `sent`.
struct World {
    cores: Vec<Option<Core<Sim>>>,
    sent: Vec<Sent>,
    received: Vec<Received>,
    callbacks: Vec<Rc<InPieces>>,
    mixes_callbacks: bool,
    /// Whether half of the plain sends complete on delivery.
    awaits_receipts: bool,
}

impl World {
    fn new(conditions: Conditions, settings: &[Settings], is_oversubscribed: bool) -> World {
        let fabrics = Sim::network(settings, conditions);
        let open = |(fabric, settings)| {
            let mut core = Core::new(fabric, settings, ringway_live::Page::private());
            core.is_oversubscribed = is_oversubscribed;
            core.build_tables();
            Some(core)
        };
        World {
            cores: fabrics.into_iter().zip(settings).map(open).collect(),
            sent: Vec::new(),
            received: Vec::new(),
            callbacks: Vec::new(),
            mixes_callbacks: conditions.seed != 0,
            awaits_receipts: false,
        }
    }

    fn core(&mut self, nth: usize) -> &mut Core<Sim> {
        self.cores[nth].as_mut().unwrap()
    }

    /// Every third request uses a callback.
    fn in_pieces(&mut self, start: *mut u8, is_send: bool) -> Option<NonNull<dyn Pieces>> {
        let pieces = Rc::new(InPieces {
            start,
            is_send,
            next: Cell::new(0),
        });
        let pointer = NonNull::from(&*pieces as &dyn Pieces);
        self.callbacks.push(pieces);
        (self.mixes_callbacks && self.callbacks.len().is_multiple_of(3)).then_some(pointer)
    }

    fn send(&mut self, from: usize, to: usize, tag: u64, len: usize, sync: bool) {
        let data = self.sent.len() as u32;
        let on_delivery = !sync && self.awaits_receipts && data % 4 < 2;
        let (mut buffer, label) = (content(data, len), Label { tag, data });
        let (pieces, core) = (self.in_pieces(buffer.as_mut_ptr(), true), self.core(from));
        // SAFETY: the world keeps the buffer and the callback.
        let (bytes, pieces) = unsafe {
            (
                Buf::new(buffer.as_ptr(), len),
                pieces.map(|it| Callback::new(it, len)),
            )
        };
        let request = match pieces {
            Some(_) if on_delivery => {
                Some(core.post_send_delivered(peer(to), label, Buf::EMPTY, pieces))
            }
            None if on_delivery => Some(core.post_send_delivered(peer(to), label, bytes, None)),
            Some(pieces) => Some(core.post_send_pieces(peer(to), label, pieces, sync)),
            None if !sync && core.try_send_tiny(peer(to), label, bytes) == Some(true) => None,
            None if !sync && core.try_send(peer(to), label, bytes) => None,
            None => Some(core.post_send(peer(to), label, bytes, sync)),
        };
        let (status, result) = (
            Status {
                peer: peer(to),
                tag,
                data,
                len,
            },
            request.is_none().then_some(Ok(())),
        );
        self.sent.push(Sent {
            from,
            status,
            sync,
            buffer,
            request,
            result,
            cancel_asked: false,
        });
    }

    /// `style` 0 posts it; 1 tries the fast path first; 2 tries a matched probe first.
    fn receive(&mut self, by: usize, filter: Filter, capacity: usize, style: u8) {
        let mut buffer = vec![GUARD; capacity + 64];
        let into = buffer.as_mut_ptr();
        let (pieces, core) = (self.in_pieces(into, false), self.core(by));
        let (mut request, mut result) = (0, None);
        // SAFETY: the world keeps the buffer and the callback.
        let (into, pieces) = unsafe {
            (
                BufMut::new(into, capacity),
                pieces.map(|it| Callback::new(it, capacity)),
            )
        };
        if style == 2 {
            core.await_frame();
        }
        if style == 1
            && let Some(status) = (core.try_receive_tiny(filter, into).ok())
                .or_else(|| core.try_receive(filter, into))
        {
            result = Some(Ok(status));
        } else if style == 2
            && let Ok(Some(message)) = core.find_message(filter)
        {
            let message = core.claim_message(message);
            core.poll();
            if let Some(pieces) = pieces {
                request = core.receive_claimed_pieces(message, pieces);
            } else if let Some(status) = core.try_receive_claimed(message, into) {
                result = Some(Ok(status));
            } else {
                request = core.receive_claimed(message, into);
            }
        } else if let Some(pieces) = pieces {
            request = core.post_receive_pieces(filter, pieces);
        } else {
            request = core.post_receive(filter, into);
        }
        self.received.push(Received {
            by,
            filter,
            capacity,
            buffer,
            request,
            result,
        });
    }

    /// Takes the results that are ready, and spoils or checks each buffer at that very moment.
    fn collect(&mut self) {
        for sent in self.sent.iter_mut().filter(|sent| sent.result.is_none()) {
            if let (Some(core), Some(id)) = (&mut self.cores[sent.from], sent.request)
                && core.requests[id].is_done()
            {
                sent.result = Some(core.collect(id).map(drop));
                sent.buffer.fill(0);
            }
        }
        for received in self
            .received
            .iter_mut()
            .filter(|received| received.result.is_none())
        {
            if let Some(core) = &mut self.cores[received.by]
                && core.requests[received.request].is_done()
            {
                received.result = Some(core.collect(received.request));
                check_bytes(received);
            }
        }
    }

    fn run_until(&mut self, devices: &[usize], done: impl Fn(&World) -> bool) {
        for _ in 0..ROUNDS {
            self.collect();
            if done(self) {
                return;
            }
            devices.iter().for_each(|&nth| self.core(nth).poll());
        }
        panic!("it hangs");
    }

    fn act_at_random(&mut self, random: &mut Rng) {
        let (me, other) = (random.usize(..DEVICES), random.usize(..DEVICES));
        let len =
            [0, 16, 70, 300, 3000, 150_000].map(|most| random.usize(..=most))[random.usize(..6)];
        match random.u8(..20) {
            _ if self.cores[me].is_none() => {}
            0..5 => self.send(me, other, random.u64(..3), len, random.u8(..5) == 0),
            5..9 => {
                let ignore = if random.u8(..4) == 0 {
                    random.u64(..4)
                } else {
                    0
                };
                let filter = Filter {
                    from: random.bool().then_some(peer(other)),
                    tag: random.u64(..3),
                    ignore,
                };
                self.receive(
                    me,
                    filter,
                    if random.u8(..4) == 0 { len } else { 150_000 },
                    random.u8(..3),
                );
            }
            9 => {
                let pending = self
                    .sent
                    .iter_mut()
                    .filter(|sent| sent.from == me && sent.result.is_none());
                if let Some(sent) = random.choice(pending.collect::<Vec<_>>()) {
                    sent.cancel_asked = true;
                    self.cores[me]
                        .as_mut()
                        .unwrap()
                        .cancel(sent.request.unwrap());
                }
            }
            10 => {
                let pending = self
                    .received
                    .iter()
                    .filter(|received| received.by == me && received.result.is_none());
                if let Some(id) =
                    random.choice(pending.map(|received| received.request).collect::<Vec<_>>())
                {
                    self.core(me).cancel(id);
                }
            }
            _ => self.core(me).poll(),
        }
        self.collect();
    }

    /// Receives every message that is left, and cancels the receives that are then left.
    fn finish(&mut self) {
        let alive: Vec<usize> = (0..DEVICES)
            .filter(|&nth| self.cores[nth].is_some())
            .collect();
        for &by in &alive {
            let count = self
                .sent
                .iter()
                .filter(|sent| sent.status.peer == peer(by))
                .count();
            (0..count).for_each(|_| self.receive(by, Filter::any(), 150_000, 0));
        }
        self.run_until(&alive, |world| {
            let mut due = world.sent.iter().filter(|sent| alive.contains(&sent.from));
            due.all(|sent| match sent.result {
                Some(Ok(())) if alive.contains(&sent.status.peer.index()) => {
                    world.receiver_of(sent).is_some()
                }
                ref result => result.is_some(),
            })
        });
        for nth in 0..self.received.len() {
            let Received {
                by,
                request,
                ref result,
                ..
            } = self.received[nth];
            if result.is_none() && alive.contains(&by) {
                self.core(by).cancel(request);
            }
        }
        self.run_until(&alive, |world| {
            world
                .received
                .iter()
                .all(|received| received.result.is_some() || !alive.contains(&received.by))
        });
    }

    fn receiver_of(&self, sent: &Sent) -> Option<usize> {
        let has_it = |received: &Received| {
            received
                .status()
                .is_some_and(|status| status.data == sent.status.data)
        };
        self.received.iter().position(has_it)
    }

    fn check_matches(&self) {
        if self.sent.iter().all(|sent| sent.result.is_some()) {
            assert!(
                self.cores
                    .iter()
                    .flatten()
                    .all(|it| it.fabric.registrations() == 0)
            );
        }
        let receivers: Vec<_> = self
            .sent
            .iter()
            .map(|sent| self.receiver_of(sent))
            .collect();
        for (nth, received) in self.received.iter().enumerate() {
            let Some(status) = received.status() else {
                continue;
            };
            let (number, sent) = (status.data as usize, &self.sent[status.data as usize]);
            check_bytes(received);
            assert_eq!(receivers[number], Some(nth), "a message was received twice");
            assert_eq!(
                status,
                Status {
                    peer: peer(sent.from),
                    ..sent.status
                }
            );
            assert!(
                sent.status.peer == peer(received.by)
                    && received.filter.matches(status.peer, status.tag)
            );
            assert!(
                !matches!(sent.result, Some(Err(Error::Cancelled))),
                "a cancelled message arrived"
            );
            for (earlier, its_receiver) in self.sent[..number].iter().zip(&receivers) {
                let rival = (earlier.from, earlier.status.peer) == (sent.from, sent.status.peer)
                    && received.filter.matches(status.peer, earlier.status.tag);
                assert!(
                    !rival || its_receiver.is_none_or(|other| other < nth),
                    "a message overtook another"
                );
            }
        }
    }
}

fn check_bytes(received: &Received) {
    let Some(status) = received.status() else {
        return;
    };
    let len = status.len.min(received.capacity);
    assert_eq!(status.len > len, received.result.as_ref().unwrap().is_err());
    assert!(
        received.buffer[..len] == content(status.data, status.len)[..len],
        "wrong bytes in {status:?}"
    );
    assert!(
        received.buffer[len..].iter().all(|&byte| byte == GUARD),
        "bytes past {status:?}"
    );
}

const MODES: [Mode; 5] = [
    Mode::Local(TransferMethod::Frames),
    Mode::Local(TransferMethod::Kernel),
    Mode::Local(TransferMethod::Mapped),
    Mode::Stream,
    Mode::Rdma,
];

fn conditions() -> impl Strategy<Value = Conditions> {
    let mode = prop::sample::select(&MODES[..]);
    let failures = prop::sample::select(&[0.0, 0.3, 1.0][..]);
    let frame_granules = prop::sample::select(&[1, 2, 30, 512][..]);
    let depths = (1_usize..6, 0_usize..8);
    (
        any::<u64>(),
        mode,
        depths,
        frame_granules,
        0_u64..40,
        failures,
        0_usize..3,
    )
        .prop_map(
            |(seed, mode, (depth, spill_depth), frame_granules, delay, failures, counters)| {
                Conditions {
                    seed,
                    mode,
                    depth,
                    spill_depth,
                    frame_granules,
                    delay,
                    failures,
                    counters,
                }
            },
        )
}

/// Each device has settings of its own.
fn settings() -> impl Strategy<Value = [Settings; DEVICES]> {
    let copy =
        prop::sample::select(&[CopyMethod::Auto, CopyMethod::Kernel, CopyMethod::Pipeline][..]);
    let eager_limit = prop::sample::select(&[0, 16, 100, 16 << 10][..]);
    let budget = prop::sample::select(&[0, 1000, 1 << 30][..]);
    let chunk = prop::sample::select(&[None, Some(1025), Some(32 << 10)][..]);
    let kernel_chunk = prop::sample::select(&[16_385, 512 << 10][..]);
    prop::array::uniform(
        (copy, eager_limit, budget, chunk, kernel_chunk).prop_map(|chosen| {
            let mut settings = Settings::default();
            (
                settings.shm_copy,
                settings.shm_eager_limit,
                settings.unexpected_budget,
                settings.shm_chunk_size,
                settings.shm_kernel_chunk_size,
            ) = chosen;
            settings
        }),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..ProptestConfig::default() })]

    #[test]
    fn every_message_arrives_once_whole_and_in_order(conditions in conditions(), settings in settings(), is_oversubscribed: bool) {
        let (mut world, mut random) = (World::new(conditions, &settings, is_oversubscribed), Rng::with_seed(conditions.seed));
        world.awaits_receipts = conditions.seed % 2 == 1;
        (0..400).for_each(|_| world.act_at_random(&mut random));
        world.finish();
        world.check_matches();
        for sent in &world.sent {
            let cancelled = sent.cancel_asked && matches!(sent.result, Some(Err(Error::Cancelled)));
            prop_assert!(cancelled || matches!(sent.result, Some(Ok(()))), "{:?}, sync {}", sent.result, sent.sync);
        }
        for core in world.cores.iter().flatten() {
            prop_assert_eq!((core.requests.pending(), core.unexpected.budget.held()), (0, 0));
            prop_assert!(core.links.live.iter().all(|it| it.1.inbound.is_empty()));
        }
        use ringway_live::Counter::*;
        let total = |counter| world.cores.iter().flatten().map(|core| core.page().counts()[counter] as usize).sum::<usize>();
        prop_assert_eq!([PendingSends, PendingReceives, UnexpectedQueue, UnexpectedBytes].map(total), [0; 4]);
        let lens = Vec::from_iter(world.received.iter().filter_map(|it| Some(it.status()?.len)));
        prop_assert_eq!([MessagesSent, MessagesReceived, BytesReceived].map(total), [world.sent.len(), lens.len(), lens.iter().sum()]);
    }

    #[test]
    fn a_lost_peer_fails_its_own_requests_and_no_others(conditions in conditions(), settings in settings(), moment in 0..300) {
        let (mut world, mut random) = (World::new(conditions, &settings, false), Rng::with_seed(conditions.seed));
        world.awaits_receipts = conditions.seed % 2 == 1;
        (0..moment).for_each(|_| world.act_at_random(&mut random));
        world.cores[2] = None;
        (moment..400).for_each(|_| world.act_at_random(&mut random));
        world.finish();
        world.check_matches();
        let sends = world.sent.iter().filter_map(|sent| sent.result.clone()?.err());
        for error in sends.chain(world.received.iter().filter_map(|received| received.result.clone()?.err())) {
            prop_assert!(!matches!(error, Error::PeerLost { peer, .. } if peer.index() != 2), "{error}");
            prop_assert!(!matches!(error, Error::PeerLost { kind, .. } if kind != crate::LossKind::Exited), "{error}");
        }
    }

    #[test]
    fn a_get_returns_what_puts_wrote_whichever_way_each_goes(conditions in conditions(), settings in settings()) {
        let (mut world, mut random) = (World::new(conditions, &settings, false), Rng::with_seed(conditions.seed));
        let (mut window, mut model) = (vec![0_u8; 9000], vec![0_u8; 9000]);
        // SAFETY: the window outlives every call on the cores.
        let memory = unsafe { BufMut::new(window.as_mut_ptr(), window.len()) };
        let (number, registered) = (world.core(1).open_window(memory, Default::default()), world.core(1).fabric.register_window(memory));
        for round in 0..30 {
            let (offset, len, is_put) = (random.usize(..4000), random.usize(1..5000), random.bool());
            let (mut bytes, access) = (content(round, len), if is_put { Operation::Write } else { Operation::Read });
            // SAFETY: the bytes outlive the request.
            let local = unsafe { BufMut::new(bytes.as_mut_ptr(), len) };
            let id = world.core(0).post_access(peer(1), access, Place { window: number, offset }, registered, local);
            world.run_until(&[0, 1], |world| world.cores[0].as_ref().unwrap().requests[id].is_done());
            prop_assert!(world.core(0).collect(id).is_ok());
            if is_put {
                model[offset..offset + len].copy_from_slice(&bytes);
            }
            prop_assert!(bytes == model[offset..offset + len] && window == model);
        }
    }

    #[test]
    fn packets_that_make_no_sense_cost_only_their_peer(conditions in conditions(), settings in settings()) {
        // Nothing but frames: a made-up memory descriptor is not a buffer.
        let conditions = Conditions { mode: Mode::Local(TransferMethod::Frames), ..conditions };
        let (mut world, mut random) = (World::new(conditions, &settings, false), Rng::with_seed(conditions.seed));
        world.receive(0, Filter::exactly(peer(1), 0), 5000, 0);
        world.send(0, 1, 0, 150_000, false);
        for _ in 0..50 {
            let header = Header { kind: random.u8(1..16), data: random.u32(..3), tag: random.u64(..3) << random.u8(..63) };
            let payload: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..2) * random.u8(..3)).collect();
            send_bytes(&mut world.core(2).fabric, Link(0), header, &payload);
            world.core(0).poll();
        }
        world.send(1, 0, 0, 5000, true);
        world.receive(1, Filter::any(), 150_000, 0);
        world.run_until(&[0, 1], |world| world.received.iter().all(|received| received.status().is_some()));
        world.check_matches();
    }
}

const PLAIN: Conditions = Conditions {
    seed: 0,
    depth: 4,
    mode: Mode::Local(TransferMethod::Kernel),
    spill_depth: 0,
    frame_granules: 512,
    delay: 0,
    failures: 0.0,
    counters: 2,
};

#[test]
fn random_traffic_reaches_each_modes_own_branches() {
    let mut settings = Settings::default();
    settings.unexpected_budget = 1000;
    let reached: [fn(Calls) -> [usize; 3]; 3] = [
        |calls| [calls.read, calls.write, calls.spilled],
        |calls| [calls.send_long, calls.end_deferring, calls.recall],
        |calls| [calls.post, calls.end_deferring, calls.recall],
    ];
    for (mode, counts) in MODES[2..].iter().copied().zip(reached) {
        let conditions = Conditions {
            seed: 7,
            mode,
            depth: 1,
            spill_depth: 4,
            delay: 30,
            ..PLAIN
        };
        let (mut world, mut random) = (
            World::new(conditions, &vec![settings.clone(); DEVICES], false),
            Rng::with_seed(7),
        );
        (0..2000).for_each(|_| world.act_at_random(&mut random));
        world.finish();
        world.check_matches();
        let each = [0, 1, 2].map(|nth| world.core(nth).fabric.calls);
        assert!(
            (0..3).all(|path| each.iter().any(|&it| counts(it)[path] != 0)),
            "{mode:?}: {each:?}"
        );
    }
}

#[test]
fn a_flood_from_a_sender_that_never_polls_stays_near_the_budget() {
    let mut settings = Settings::default();
    settings.unexpected_budget = 100_000;
    let mut world = World::new(PLAIN, &vec![settings; DEVICES], false);
    for _ in 0..2000 {
        world.send(0, 1, 0, 1000, false);
        world.core(1).poll();
    }
    let held = world.core(1).unexpected.budget.held();
    assert!((100_000..100_000 + (5 << 18)).contains(&held), "{held}");
    // The last message is behind all the others, and still gets through.
    world.send(0, 1, 1, 1000, false);
    world.receive(1, Filter::exactly(peer(0), 1), 1000, 0);
    world.run_until(&[0, 1], |world| world.received[0].result.is_some());
    world.finish();
    world.check_matches();
    world.run_until(&[0, 1], |world| {
        world.cores[0]
            .as_ref()
            .unwrap()
            .links
            .live
            .get(Link(1))
            .unwrap()
            .throttled
            == [false; 3]
    });
}

#[test]
fn long_messages_arrive_while_their_sender_is_away() {
    let mut world = World::new(
        Conditions { depth: 64, ..PLAIN },
        &vec![Settings::default(); DEVICES],
        false,
    );
    for _ in 0..5 {
        world.send(0, 1, 0, 1 << 20, false);
        world.receive(1, Filter::any(), 1 << 20, 0);
    }
    world.run_until(&[1], |world| {
        world
            .received
            .iter()
            .all(|received| received.result.is_some())
    });
    world.run_until(&[0], |world| {
        world
            .sent
            .iter()
            .all(|sent| matches!(sent.result, Some(Ok(()))))
    });
    world.check_matches();
}

#[test]
fn the_receiver_decides_whether_both_ends_copy_by_the_kernel() {
    for (sender, receiver) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut world = World::new(PLAIN, &vec![Settings::default(); DEVICES], false);
        for (nth, favours_kernel) in [sender, receiver].into_iter().enumerate() {
            if let Bulk::Direct(costs) = &mut world.core(nth).fabric.limits[0].bulk {
                costs.is_forced = favours_kernel;
            }
            world.core(nth).build_tables();
        }
        world.send(0, 1, 0, 8 << 20, false);
        world.receive(1, Filter::any(), 8 << 20, 0);
        world.finish();
        world.check_matches();
        assert_eq!(world.core(0).fabric.calls.write != 0, receiver, "{sender}");
    }
}

#[test]
fn a_link_tries_each_way_of_copying_and_every_message_arrives_whole() {
    for (seed, mode) in (0..12).zip(MODES[1..3].iter().copied().cycle()) {
        let conditions = Conditions {
            seed: seed << 8,
            mode,
            ..PLAIN
        };
        let mut world = World::new(conditions, &vec![Settings::default(); DEVICES], false);
        world.mixes_callbacks = false;
        for _ in 0..12 {
            for _ in 0..=seed % 3 * 2 + 1 {
                world.send(0, 1, 0, 300_000, false);
                world.receive(1, Filter::any(), 300_000, 0);
            }
            world.finish();
        }
        world.check_matches();
        let [sender, receiver] = [0, 1].map(|nth| world.core(nth).fabric.calls);
        assert!(sender.write != 0 && receiver.read != 0, "seed {seed}");
    }
}

#[test]
fn a_synchronous_send_waits_for_its_receive() {
    let mut world = World::new(PLAIN, &vec![Settings::default(); DEVICES], false);
    world.send(0, 1, 0, 0, true);
    (0..100).for_each(|nth| world.core(nth % 2).poll());
    world.collect();
    assert!(world.sent[0].result.is_none());
    world.receive(1, Filter::any(), 0, 0);
    world.run_until(&[0], |world| matches!(world.sent[0].result, Some(Ok(()))));
}

#[test]
fn a_send_that_completes_on_delivery_needs_a_call_at_the_peer_but_no_receive() {
    let mut world = World::new(PLAIN, &vec![Settings::default(); DEVICES], false);
    world.awaits_receipts = true;
    for len in [0, 3000] {
        world.send(0, 1, 0, len, false);
        (0..100).for_each(|_| world.core(0).poll());
        world.collect();
        assert!(world.sent.last().unwrap().result.is_none());
        world.run_until(&[0, 1], |world| {
            matches!(world.sent.last().unwrap().result, Some(Ok(())))
        });
    }
    world.finish();
    world.check_matches();
}
