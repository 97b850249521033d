//! Two ranks on two hosts: one-sided operations that the owner's adapter serves while the owner is
//! outside the library, and then those that need its processor.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use ringway::{Address, AtomicOp, Atomics, Device, Filter, Peer, RemoteWindow, ThreadLevel};
use ringway_launch::Job;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const SIZE: usize = 2 << 20;
/// Inline, through a slot, and from a registered buffer. The words before them are for atomics.
const RANGES: [(usize, usize); 3] = [(65, 7), (100, 5000), (10_001, SIZE - 10_001)];
const ACTIVE: usize = 20_000;
const BURST: usize = 600;

fn content(len: usize) -> Vec<u8> {
    (0..len).map(|at| ((at + len) % 251) as u8).collect()
}

fn target(device: &Device, peer: Peer) -> Result {
    let native = device.expose(SIZE, Atomics::Adapter)?;
    let served = device.expose(8, Atomics::Processor)?;
    for window in [&native, &served] {
        device.send_sync(peer, 0.into(), &window.key_for(peer)?)?;
    }
    // `read` is a plain copy, which makes no progress.
    let mut word = [0; 8];
    while u64::from_ne_bytes(word) != u64::MAX {
        thread::sleep(Duration::from_millis(10));
        native.read(0, &mut word)?;
    }
    for (offset, len) in RANGES {
        let mut seen = vec![0; len];
        native.read(offset, &mut seen)?;
        assert!(seen == content(len));
    }

    let received = Arc::new(AtomicUsize::new(0));
    let count = received.clone();
    device.on_active(move |_, _, payload| {
        assert!(payload == content(ACTIVE));
        count.fetch_add(1, Ordering::Relaxed);
    });
    device.wait_until(|| received.load(Ordering::Relaxed) == 1);
    served.read(0, &mut word)?;
    assert_eq!(u64::from_ne_bytes(word), 11);
    Ok(())
}

fn attach(device: &Device, peer: Peer) -> Result<RemoteWindow<'_>> {
    let mut key = [0; 64];
    let len = device.receive(Filter::exactly(peer, 0), &mut key)?.len;
    Ok(device.attach(peer, &key[..len])?)
}

fn origin(device: &Device, peer: Peer) -> Result {
    let (native, served) = (attach(device, peer)?, attach(device, peer)?);
    assert!(native.has_adapter_atomics() && !served.has_adapter_atomics());
    for (offset, len) in RANGES {
        let mut seen = vec![0; len];
        native.put(offset, &content(len))?;
        native.get(offset, &mut seen)?;
        assert!(seen == content(len));
    }
    // More than the send queue and the slots hold.
    let puts = (0..BURST).map(|nth| native.start_put(100 + nth, vec![0xff]));
    for put in Vec::from_iter(puts) {
        put?.wait().0?;
    }
    let mut seen = vec![0; BURST];
    native.get(100, &mut seen)?;
    assert!(seen == [0xff; BURST]);
    native.put(100, &content(5000))?;
    let gets = (0..BURST).map(|nth| native.start_get(100 + nth, vec![0; 3]));
    for (nth, get) in Vec::from_iter(gets).into_iter().enumerate() {
        let (status, seen) = get?.wait();
        assert!(status?.len == 3 && seen == content(5000)[nth..nth + 3]);
    }
    assert_eq!(native.fetch_add(0, 1 << 40 | 5)?, 0);
    assert_eq!(native.compare_swap(0, 5, 9)?, 1 << 40 | 5);
    assert_eq!(native.compare_swap(0, 1 << 40 | 5, u64::MAX)?, 1 << 40 | 5);

    assert_eq!(served.fetch_add(0, 10)?, 0);
    assert_eq!(served.compare_swap(0, 10, 11)?, 10);
    Ok(device.send_active(peer, 0.into(), &content(ACTIVE))?)
}

/// Ends at an element that is not in a whole word.
const REGISTERED: usize = 100_004;

fn lend(device: &Device, peer: Peer) -> Result {
    let window = device.register(content(REGISTERED), Atomics::Adapter);
    window.write(0, &[0; 32])?;
    device.send(peer, 0.into(), &window.key_for(peer)?)?;
    // The first gets are answered here. All that follows needs no call.
    device.receive(Filter::exactly(peer, 1), &mut [])?;
    let mut is_over = [0];
    while is_over == [0] {
        thread::sleep(Duration::from_millis(10));
        window.read(31, &mut is_over)?;
    }
    // The peer's last atomic has yet to be acknowledged.
    device.receive(Filter::exactly(peer, 1), &mut [])?;
    let bytes = window.withdraw();
    assert!(bytes[32..] == content(REGISTERED)[32..]);
    assert_eq!(bytes[..8], 150.0_f64.to_ne_bytes());
    Ok(())
}

fn borrow(device: &Device, peer: Peer) -> Result {
    let (window, mut seen) = (attach(device, peer)?, vec![0; REGISTERED - 32]);
    window.get(32, &mut seen)?;
    assert!(seen == content(REGISTERED)[32..]);
    device.send_sync(peer, 1.into(), &[])?;
    seen.fill(0);
    window.get(32, &mut seen)?;
    assert!(seen == content(REGISTERED)[32..]);
    // They compete for two words, so compare-and-swaps fail and are tried again.
    for _ in 0..BURST / 6 {
        drop(window.start_atomic(0, AtomicOp::Add(1.5_f64))?);
        drop(window.start_atomic(8, AtomicOp::Add(-3_i32))?);
        drop(window.start_atomic(14, AtomicOp::Add(700_u16))?);
    }
    device.flush();
    assert_eq!(window.atomic(8, AtomicOp::Max(-400_i32))?, -300);
    assert_eq!(window.atomic(12, AtomicOp::Swap(9_u16))?, 0);
    assert_eq!(window.atomic(14, AtomicOp::<u16>::Load)?, 70_000_u32 as u16);
    let swap = |expected| AtomicOp::CompareSwap {
        expected,
        new: 5_u16,
    };
    assert_eq!(
        [8, 9, 0].map(|it| window.atomic(12, swap(it)).ok()),
        [9, 9, 5].map(Some)
    );
    let refusal = window.atomic(REGISTERED - 4, AtomicOp::Add(1_u32)).err();
    assert!(refusal.is_some_and(|it| it.to_string().contains("whole 8-byte words")));
    window.atomic(31, AtomicOp::Or(1_u8))?;
    Ok(device.send(peer, 1.into(), &[])?)
}

fn main() -> Result {
    let mut job = Job::join()?;
    let prepared = ringway::pre_init(ThreadLevel::Single)?;
    let device = ringway::init(prepared.across_hosts(true))?;
    let addresses = job.exchange(device.address().as_bytes())?;
    let rank = job.rank();
    let peer = device.add_peer(&Address::from_bytes(&addresses[1 - rank])?)?;
    match std::env::args().nth(1).as_deref() {
        Some("registered") => [borrow, lend][rank](&device, peer)?,
        _ => [origin, target][rank](&device, peer)?,
    }
    // With no barrier first: what was sent must arrive all the same.
    drop(device);
    println!("rank {rank} of 2 passed");
    Ok(job.finish()?)
}
