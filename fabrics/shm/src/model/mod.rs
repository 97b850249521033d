//! Loom models of the real ring pair, inbox, doorbell, spill queue and loans. Each runs as it ships,
//! and then with each ordering that it guards weakened in turn, where it must fail.
//!
//! | Model | Catches the weakening of |
//! |---|---|
//! | ring | `Publish`, `Observe` (a frame read before it is whole); `GiveCredit`, `TakeCredit` (one overwritten while it is read) |
//! | duplex | `Publish`, `Observe` (the same two faults, since the ACK rides in the control word) |
//! | parking | `Park`, and `SenderFence` without the kernel's help (a frame in a link that nobody polls); `TakeDoorbell` (a doorbell seen before its frame shows) |
//! | spill | `Publish`, `Observe`, `GiveCredit`, `TakeCredit` (as for the ring); and the race of an append with the closing |
//! | inbox | `Publish`, `Observe`, `GiveCredit`, `TakeCredit` (as for the ring, with two senders that compete for cells) |
//! | loan | `GiveCredit`, `TakeCredit` (a buffer rewritten while it is read, whichever way its return is learnt of) |
//! | credit | none: it holds the logic of the wake flags |
//! | sleep | `RingThenCheck`, `SleepThenCheck` (a sleeper that nobody wakes) |

use std::cell::Cell;
use std::cmp::Ordering::{Greater, Less};
use std::process::Command;
use std::rc::Rc;

use loom::thread;

use super::doorbell::{self, Doorbell, MUST_FENCE, PARKED, STARVED, WakeFlags};
use super::inbox::{Envelope, Inbox};
use super::layout::{
    BANK_WORDS, CELL, DUPLEX, INBOX, OVERHANG, PAIR_SIZE, RING, RING_CREDIT, SLOT, WAKE_FLAGS,
    pool_start,
};
use super::loans::marks::Marks;
use super::order::Step;
use super::ring_pair::RingPair;
use super::shm_ptr::{self, NO_MEMBARRIER, ShmPtr};
use super::spill::queue::{DATA, Queue, Reader, Writer};
use ringway_fabric_base::Header;

#[derive(Clone)]
#[repr(align(64))]
struct Memory([u8; PAIR_SIZE]);

/// Two connected ends, and the doorbell of the second.
struct World {
    ends: [RingPair; 2],
    wake_flags: WakeFlags,
    doorbell: Doorbell,
    _memory: Vec<Memory>,
}

fn world() -> World {
    shm_ptr::reset();
    let mut memory = vec![Memory([0; _]); 3];
    // SAFETY: the world keeps the memory.
    let [a, b, device] = [0, 1, 2].map(|nth| unsafe { ShmPtr::new(memory[nth].0.as_mut_ptr()) });
    let ends = [(a, b, Less), (b, a, Greater)].map(|(own, other, id_order)| {
        own.declare(RING + OVERHANG);
        own.at(DUPLEX).declare(2 * SLOT);
        own.at(WAKE_FLAGS).declare(8);
        own.at(RING_CREDIT).declare(8);
        let mut rings = RingPair::closed();
        rings.open_outbound(own);
        rings.open_inbound(other, own, id_order);
        rings
    });
    device.declare(16);
    World {
        ends,
        wake_flags: WakeFlags::of(a),
        doorbell: Doorbell::of(device),
        _memory: memory,
    }
}

/// A payload whose every word is a valid control word for the second slot of the second lap.
fn payload(len: usize) -> Vec<u32> {
    vec![(RING + SLOT) as u32 | 1; len / 4]
}

fn send(rings: &mut RingPair, number: u32, len: usize) {
    let header = Header {
        kind: 1,
        data: number,
        tag: number.into(),
    };
    while !rings.send(header, 0, bytemuck::cast_slice(&payload(len)).into()) {
        thread::yield_now();
        rings.take_credit();
    }
}

fn try_receive(rings: &mut RingPair, number: u32, len: usize) -> bool {
    let Some(frame) = rings.peek() else {
        return false;
    };
    assert_eq!(
        (frame.header, frame.payload.len()),
        (
            Header {
                kind: 1,
                data: number,
                tag: number.into()
            },
            len
        )
    );
    // SAFETY: the payload is in the world's memory.
    let start = unsafe { ShmPtr::new(frame.payload.start().cast_mut()) };
    let words: Vec<u32> = (0..len).step_by(4).map(|at| start.at(at).get()).collect();
    assert_eq!(words, payload(len));
    rings.consume(&frame);
    true
}

fn receive(rings: &mut RingPair, number: u32, len: usize) {
    while !try_receive(rings, number, len) {
        thread::yield_now();
    }
}

/// A long frame leaves payload where the next lap's second frame will be stamped.
fn ring() {
    const FRAMES: [(u32, usize); 5] = [(0, 24), (1, 4), (2, 4), (3, 4), (4, 4)];
    let World {
        ends: [mut a, mut b],
        _memory,
        ..
    } = world();
    let sender = thread::spawn(move || FRAMES.map(|(number, len)| send(&mut a, number, len)));
    for (number, len) in FRAMES {
        receive(&mut b, number, len);
    }
    sender.join().unwrap();
}

/// The inbox has only two free cells, so the third frame reuses one that the receiver has read.
fn inbox() {
    shm_ptr::reset();
    let mut memory = vec![0_u64; pool_start(1) / 8];
    // SAFETY: the memory outlives the threads, which are joined below.
    let segment = unsafe { ShmPtr::new(memory.as_mut_ptr().cast()) };
    segment.at(BANK_WORDS).declare(16);
    segment.at(INBOX).declare(2 * CELL);
    segment.at(BANK_WORDS).store_u64(!3, Step::Flag);
    let inbox = Inbox { segment, banks: 1 };
    let senders = [(0, 2), (1, 1)].map(|(link, frames)| {
        thread::spawn(move || {
            for sequence in 0..frames {
                let cells = loop {
                    match inbox.claim(link, 4) {
                        Some(cells) => break cells,
                        None => thread::yield_now(),
                    }
                };
                let (kind, data, tag) = (1, 0, 0);
                let envelope = Envelope::new(link, sequence, Header { kind, data, tag }, 4);
                inbox.publish(
                    cells,
                    envelope,
                    (10 * link + sequence).to_ne_bytes()[..].into(),
                );
            }
        })
    });
    let mut received = Vec::new();
    while received.len() < 3 {
        for (envelope, cells) in inbox.take(0) {
            assert_eq!(
                inbox.payload(cells).get::<u32>(),
                10 * envelope.link + envelope.sequence
            );
            received.push((envelope.link, envelope.sequence));
            inbox.free(cells);
        }
        thread::yield_now();
    }
    received.sort_unstable();
    assert_eq!(received, [(0, 0), (0, 1), (1, 0)]);
    senders.into_iter().for_each(|it| it.join().unwrap());
}

/// Both ends send while the other's frames are in flight, so each frame may take either path.
fn duplex() {
    let World {
        ends: [mut a, mut b],
        _memory,
        ..
    } = world();
    send(&mut a, 0, 4);
    receive(&mut b, 0, 4);
    send(&mut b, 10, 4);
    receive(&mut a, 10, 4);
    let other = thread::spawn(move || {
        send(&mut a, 1, 4);
        send(&mut a, 2, 4);
        receive(&mut a, 11, 4);
        send(&mut a, 3, 4);
    });
    receive(&mut b, 1, 4);
    send(&mut b, 11, 4);
    receive(&mut b, 2, 4);
    receive(&mut b, 3, 4);
    other.join().unwrap();
}

/// The receiver closes the spill queue whenever it has caught up, while the sender appends. Every
/// frame arrives once, behind the marker of its own opening.
fn spill() {
    const FRAMES: u32 = 3;
    let World {
        ends: [mut a, mut b],
        _memory,
        ..
    } = world();
    let mut memory = vec![0_u64; (DATA + 256) / 8];
    // SAFETY: the vector outlives both ends.
    let base = unsafe { ShmPtr::new(memory.as_mut_ptr().cast()) };
    base.declare(8);
    base.at(256).declare(8);
    base.at(DATA).declare(128);
    let queue = Queue {
        memory: base,
        capacity: 96,
    };
    let sender = thread::spawn(move || {
        let mut writer = Writer::new(queue);
        for number in 0..FRAMES {
            let header = Header {
                kind: 1,
                data: number,
                tag: 0,
            };
            writer.is_open();
            if writer.append(header, bytemuck::cast_slice(&payload(4)).into()) {
                send(&mut a, number, 4);
            }
        }
    });
    let mut reader = Reader::new(queue);
    for number in 0..FRAMES {
        if !reader.is_open {
            receive(&mut b, number, 4);
        }
        let (header, _, len) = reader.peek();
        assert_eq!((header.data, len), (number, 4));
        reader.consume(len, |_| {});
    }
    sender.join().unwrap();
    assert_eq!((reader.is_open, b.peek().is_some()), (false, false));
}

/// A loan's buffer, and its words as the sender and as the receiver have them.
fn loaned(memory: &mut [u64; 4]) -> (ShmPtr, Marks, Marks) {
    // SAFETY: each model keeps the memory until it has joined its threads.
    let buffer = unsafe { ShmPtr::new(memory.as_mut_ptr().cast()) };
    buffer.declare(size_of_val(memory));
    let [sender, receiver] = [16, 24].map(|held| Marks {
        held: buffer.at(held),
        returned: buffer.at(8),
    });
    (buffer.at(4), sender, receiver)
}

fn spin_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        thread::yield_now();
    }
}

/// A receiver reads a buffer and returns it. The sender reuses it at once, and the receiver must not
/// take the second frame for a forgery.
fn loan() {
    let World {
        ends: [mut a, mut b],
        _memory,
        ..
    } = world();
    let mut memory = [0; _];
    let (buffer, sender, receiver) = loaned(&mut memory);
    let other = thread::spawn(move || {
        for stamp in [1, 2] {
            receive(&mut b, stamp, 4);
            assert_eq!(receiver.held_len(), None);
            receiver.hold(4);
            assert_eq!(buffer.get::<u32>(), stamp);
            receiver.release(stamp);
        }
    });
    for stamp in [1_u32, 2] {
        buffer.put(stamp);
        send(&mut a, stamp, 4);
        spin_until(|| sender.is_returned(stamp));
    }
    other.join().unwrap();
}

/// One thread of a receiver drops a message, and the device's thread repeats its stamp in a frame.
fn loan_returned_by_frame() {
    let World {
        ends: [mut a, mut b],
        _memory,
        ..
    } = world();
    let mut memory = [0; _];
    let (buffer, _, receiver) = loaned(&mut memory);
    let reader = thread::spawn(move || {
        buffer.get::<u32>();
        receiver.release(1);
    });
    let device = thread::spawn(move || {
        if receiver.is_returned(1) {
            send(&mut b, 1, 4);
        }
    });
    device.join().unwrap();
    if try_receive(&mut a, 1, 4) {
        buffer.put(2_u32);
    }
    reader.join().unwrap();
}

/// One thread drops a loan unsent, and the device's thread loans its buffer again.
fn loan_dropped() {
    shm_ptr::reset();
    let mut memory = [0; _];
    let (buffer, sender, _) = loaned(&mut memory);
    sender.hold(4);
    let writer = thread::spawn(move || {
        buffer.put(1_u32);
        sender.release(0);
    });
    spin_until(|| sender.held_len().is_none());
    buffer.put(2_u32);
    writer.join().unwrap();
}

/// Sends a frame as the fabric does. Returns whether the receiver must be woken.
fn notify(mut rings: RingPair, wake_flags: WakeFlags, doorbell: Doorbell) -> bool {
    send(&mut rings, 0, 4);
    wake_flags.is_set(PARKED) && wake_flags.take(PARKED) && doorbell.ring(1)
}

/// A receiver parks a link while a frame is sent. It finds the frame by its last poll, or by the
/// first poll after it has cleared the doorbell.
fn parking() {
    let World {
        ends: [a, mut b],
        wake_flags,
        doorbell,
        _memory,
    } = world();
    let always = if NO_MEMBARRIER.get() { MUST_FENCE } else { 0 };
    wake_flags.set(always);
    let mut sender = Some(thread::spawn(move || notify(a, wake_flags, doorbell)));
    wake_flags.set(always | PARKED);
    doorbell::parked(false);
    if !try_receive(&mut b, 0, 4) {
        if !doorbell.has_rung() {
            sender.take().map(|sender| sender.join().unwrap());
        }
        assert_eq!(doorbell.take_rung(), 1, "the frame is stranded");
        assert!(
            try_receive(&mut b, 0, 4),
            "the doorbell came before its frame"
        );
    }
    sender.map(|sender| sender.join().unwrap());
}

/// A sender acts on a request for credit while the receiver withdraws it and parks again. Either a
/// wake flag stays set, or the doorbell rings.
fn credit() {
    let World {
        wake_flags,
        doorbell,
        _memory,
        ..
    } = world();
    wake_flags.set(PARKED | STARVED);
    let sender = thread::spawn(move || {
        wake_flags.is_set(STARVED) && wake_flags.take(STARVED) && doorbell.ring(1)
    });
    // Loom orders stores to one word only as far as a thread has seen them.
    wake_flags.is_set(PARKED);
    wake_flags.set(PARKED);
    sender.join().unwrap();
    assert!(
        wake_flags.is_set(PARKED) || doorbell.has_rung(),
        "the link is stranded"
    );
}

fn parking_without_membarrier() {
    NO_MEMBARRIER.set(true);
    parking();
}

/// A receiver falls asleep while a frame is sent. If it blocks, the sender wakes it.
fn sleep() {
    let World {
        ends: [a, _],
        wake_flags,
        doorbell,
        _memory,
    } = world();
    wake_flags.set(PARKED);
    let sender = Rc::new(Cell::new(Some(thread::spawn(move || {
        notify(a, wake_flags, doorbell)
    }))));
    let woken = || sender.take().map(|sender| sender.join().unwrap());
    if doorbell.fall_asleep() {
        assert_eq!(woken(), Some(true), "nobody wakes the sleeper");
    }
    doorbell.wake_up();
    woken();
}

/// A failing model may abort its process, so each weakened one runs in a copy of this program.
fn check(test: &str, model: fn(), guards: &[Step]) {
    const WEAKEN: &str = "LOOM_WEAKEN";
    let weakened = std::env::var(WEAKEN)
        .ok()
        .map(|nth| guards[nth.parse::<usize>().unwrap()]);
    shm_ptr::WEAKENED.set(weakened);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.max_branches = 10_000;
    builder.check(model);
    for (nth, step) in guards.iter().enumerate().filter(|_| weakened.is_none()) {
        let run = Command::new(std::env::current_exe().unwrap())
            .args([test, "--nocapture"])
            .env(WEAKEN, nth.to_string())
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&run.stderr);
        let faults = [
            "Causality violation",
            "is stranded",
            "before its frame",
            "nobody wakes",
            "left == right",
        ];
        assert!(
            faults.iter().any(|fault| said.contains(fault)),
            "{step:?} can be weakened: {said}"
        );
    }
}

macro_rules! models {
    ($($test:ident: $model:ident $(guards $($step:ident),+)?;)+) => {$(
        #[test]
        fn $test() {
            check(stringify!($test), $model, &[$($(Step::$step),+)?]);
        }
    )+};
}

models! {
    loom_ring_frames_arrive_whole_and_in_order: ring guards Publish, Observe, GiveCredit, TakeCredit;
    loom_duplex_line_and_ring_keep_one_order: duplex guards Publish, Observe;
    loom_a_spill_queue_loses_no_frame_as_it_closes: spill guards Publish, Observe, GiveCredit, TakeCredit;
    loom_an_inbox_gives_each_cell_to_one_frame_at_a_time: inbox guards Publish, Observe, GiveCredit, TakeCredit;
    loom_a_loan_is_rewritten_only_once_it_is_returned: loan guards GiveCredit, TakeCredit;
    loom_a_repeated_stamp_orders_another_threads_reads: loan_returned_by_frame guards GiveCredit, TakeCredit;
    loom_an_unsent_loan_is_reused_only_once_it_is_dropped: loan_dropped guards GiveCredit, TakeCredit;
    loom_a_parked_link_strands_no_frame: parking guards Park, TakeDoorbell;
    loom_senders_without_membarrier_strand_no_frame: parking_without_membarrier guards Park, SenderFence;
    loom_a_withdrawn_credit_request_strands_no_link: credit;
    loom_a_sleeper_is_always_woken: sleep guards RingThenCheck, SleepThenCheck;
}
