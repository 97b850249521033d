//! The latency of Ringway's zero-copy messages beside iceoryx2's: see docs/zero-copy.md.
//!
//! The arguments are the seconds to run for, and then any lengths in bytes.

mod ends;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use ends::{End, Iceoryx, Loans, Plain, Wire};

const LENGTHS: [usize; 7] = [64, 1000, 4 << 10, 50_000, 256 << 10, 1_500_000, 4 << 20];
/// Cores between which a cache line crosses sooner than this are near, as in benches/compare.
const NEAR_NS: f64 = 100.0;
const LIBRARIES: [&str; 3] = ["loans", "iceoryx2", "plain"];

/// What each end does with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    /// Nothing, and it takes its next loan before it waits. This is iceoryx2's own benchmark.
    Untouched,
    /// It takes its loan only once it has a message, writes 8 bytes, and reads 8.
    FirstWord,
    /// Likewise, and it writes and reads every byte.
    EveryByte,
}

/// The times of one crossing, in ns: by work, whether the cores were far, and length; and by library.
type Samples = BTreeMap<(Work, bool, usize), [Vec<f64>; LIBRARIES.len()]>;

/// A counter that the threads advance in turns. Relaxed: it guards no other data.
#[repr(align(256))]
struct Line(AtomicU64);

static LINE: Line = Line(AtomicU64::new(0));

fn are_far(wire: &Wire) -> bool {
    let take_turn = || {
        while LINE.0.load(Relaxed) % 2 == u64::from(wire.is_first) {}
        LINE.0.store(LINE.0.load(Relaxed) + 1, Relaxed);
    };
    let attempt = |_| {
        let start = Instant::now();
        (0..200).for_each(|_| take_turn());
        start.elapsed().as_secs_f64() * 1e9 / 400.0
    };
    (0..3).map(attempt).fold(f64::INFINITY, f64::min) >= NEAR_NS
}

#[inline(never)]
fn write(bytes: &mut [u8], value: u8) {
    bytes.fill(value);
}

#[inline(never)]
fn check(bytes: &[u8], value: u8) {
    assert_eq!(bytes.iter().fold(0, |wrong, byte| wrong | byte ^ value), 0);
}

#[inline(never)]
fn untouched(end: &mut impl End, is_first: bool, trips: usize) {
    if is_first {
        let mut loan = end.loan();
        for _ in 0..trips {
            end.send(loan);
            loan = end.loan();
            end.receive();
        }
    } else {
        for _ in 0..trips {
            let loan = end.loan();
            end.receive();
            end.send(loan);
        }
    }
}

#[inline(never)]
fn touching(end: &mut impl End, is_first: bool, trips: usize, touched: usize) {
    for trip in 0..trips {
        if !is_first {
            check(&end.receive()[..touched], trip as u8);
        }
        let mut loan = end.loan();
        write(&mut loan[..touched], trip as u8);
        end.send(loan);
        if is_first {
            check(&end.receive()[..touched], trip as u8);
        }
    }
}

/// The time of one message on a fresh link, and whether the cores were far; unless they moved.
fn time<E: End>(wire: &Wire, work: Work, len: usize) -> Option<(f64, bool)> {
    let mut end = E::open(wire, len);
    let trips = match work {
        Work::EveryByte => ((32 << 20) / len).clamp(20, 4000),
        _ => 4000,
    };
    let mut run = |trips| match work {
        Work::Untouched => untouched(&mut end, wire.is_first, trips),
        Work::FirstWord => touching(&mut end, wire.is_first, trips, len.min(8)),
        Work::EveryByte => touching(&mut end, wire.is_first, trips, len),
    };
    wire.swap(&[]);
    run(trips);
    let (were_far, start) = (are_far(wire), Instant::now());
    run(trips);
    let ns = start.elapsed().as_secs_f64() * 1e9 / (2 * trips) as f64;
    let has_stayed = are_far(wire) == were_far;
    wire.swap(&[]);
    drop(end);
    wire.swap(&[]);
    has_stayed.then_some((ns, were_far))
}

fn measure(wire: Wire, cpu: usize, duration: Duration, lengths: &[usize]) -> Samples {
    let (mut cpus, mut samples, start) = (CpuSet::new(), Samples::new(), Instant::now());
    cpus.set(cpu);
    sched_setaffinity(None, &cpus).unwrap();
    for round in 0.. {
        for work in [Work::Untouched, Work::FirstWord, Work::EveryByte] {
            let count = if work == Work::EveryByte { 3 } else { 2 };
            for &len in lengths {
                for library in (0..count).map(|nth| (nth + round) % count) {
                    let time = [time::<Loans>, time::<Iceoryx>, time::<Plain>][library];
                    if let Some((ns, is_far)) = time(&wire, work, len) {
                        samples.entry((work, is_far, len)).or_default()[library].push(ns);
                    }
                }
            }
        }
        let is_over = [u8::from(start.elapsed() >= duration)];
        if wire.swap(&is_over) == [1] || is_over == [1] {
            break;
        }
    }
    samples
}

fn show(samples: Samples) {
    let [own, peer, plain] = LIBRARIES;
    println!(
        "| Work | Cores | Bytes | Batches | {own}, ns | {peer}, ns | Lead | {plain}, ns | Lead |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    for ((work, is_far, len), times) in samples {
        let batches = times[0].len().min(times[1].len());
        let [own, peer, plain] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times.get(times.len() / 2).copied()
        });
        let Some(own) = own.filter(|_| batches != 0) else {
            continue;
        };
        let beside =
            |ns: Option<f64>| ns.map_or("|".into(), |ns| format!("{ns:.0} | {:.2}", ns / own));
        let cores = if is_far { "far" } else { "near" };
        let (peer, plain) = (beside(peer), beside(plain));
        println!("| {work:?} | {cores} | {len} | {batches} | {own:.0} | {peer} | {plain} |");
    }
}

fn fail(text: &str) -> ! {
    eprintln!("{text}");
    process::exit(2)
}

fn main() {
    iceoryx2::prelude::set_log_level(iceoryx2::prelude::LogLevel::Error);
    let number = |text: String| match text.parse() {
        Ok(number @ 1..) => number,
        _ => fail("usage: ringway-zero-copy [SECONDS [BYTES...]], each a positive number"),
    };
    let numbers: Vec<usize> = env::args().skip(1).map(number).collect();
    let duration = Duration::from_secs(*numbers.first().unwrap_or(&50) as u64);
    let lengths = numbers
        .get(1..)
        .filter(|it| !it.is_empty())
        .unwrap_or(&LENGTHS);
    let allowed = sched_getaffinity(None).unwrap();
    let cpus = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&it| allowed.is_set(it)));
    let [first, second, ..] = cpus[..] else {
        fail("this needs two CPUs; choose them with `taskset`");
    };
    // A thread whose partner has panicked would spin for ever.
    std::panic::set_hook(Box::new(|panic| fail(&panic.to_string())));
    let ((to_second, from_first), (to_first, from_second)) = (mpsc::channel(), mpsc::channel());
    let wire = |is_first, to_other, from_other| Wire {
        is_first,
        to_other,
        from_other,
    };
    let wires = (
        wire(true, to_second, from_second),
        wire(false, to_first, from_first),
    );
    thread::scope(|scope| {
        scope.spawn(|| measure(wires.1, second, duration, lengths));
        show(measure(wires.0, first, duration, lengths));
    });
}
