//! Zero-copy messages between real devices. tests/c/embed/loans.c has killed processes and `fork`.

mod sides;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::{Arc, mpsc};
use std::{iter, thread};

use fastrand::Rng;
use futures_executor::{ThreadPool, block_on};
use ringway::{Counter, Device, Error, Filter, Label, Peer, Received, Settings, ThreadLevel};
use sides::{Side, between, content, open};

const MIB: usize = 1 << 20;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller guarantees the layout.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller guarantees that `alloc` gave the block.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn peer_of(device: &Device, other: &Device) -> Peer {
    device.add_peer(&other.address()).unwrap()
}

fn send(device: &Device, to: Peer, tag: u64, bytes: &[u8]) {
    let mut loan = device.loan(to, bytes.len()).unwrap();
    loan.copy_from_slice(bytes);
    device.send_loan(tag.into(), loan).unwrap();
}

fn receive(device: &Device) -> Received {
    device.receive_in_place(Filter::any()).unwrap().1
}

const MESSAGES: u32 = 1500;

/// A message's bytes follow from its number.
fn numbered(number: u32) -> Vec<u8> {
    let mut random = Rng::with_seed(number.into());
    let bits = if number.is_multiple_of(50) {
        21
    } else {
        random.u32(..16)
    };
    let mut bytes = vec![0; random.usize(..1 << bits)];
    random.fill(&mut bytes);
    bytes
}

/// Sends and receives in every way, and holds some messages for long before checking them again.
fn traffic(device: Device, peer: Peer) {
    let (mut random, mut held, mut sends) = (Rng::with_seed(7), Vec::new(), Vec::new());
    let (mut sent, mut received) = (0, 0);
    while received < MESSAGES {
        let batch = sent..MESSAGES.min(sent + random.u32(1..40));
        sent = batch.end;
        for data in batch {
            let (label, bytes) = (Label { tag: 0, data }, numbered(data));
            if random.u8(..4) == 0 {
                drop(device.start_send(peer, label, bytes));
            } else {
                let mut loan = device
                    .loan(peer, bytes.len() + random.usize(..300))
                    .unwrap();
                loan.truncate(bytes.len());
                loan.copy_from_slice(&bytes);
                sends.push(device.start_send_loan(label, loan));
            }
        }
        while received < sent {
            let (filter, bytes) = (Filter::exactly(peer, 0), numbered(received));
            let (status, message) = match random.u8(..5) {
                0 => device.receive_in_place(filter).unwrap(),
                1 => device.receive_in_place(Filter::any()).unwrap(),
                2 => device.claim(filter).unwrap().receive_in_place().unwrap(),
                3 => {
                    let (status, message) =
                        block_on(device.start_receive_in_place(filter).into_future());
                    (status.unwrap(), message)
                }
                _ => {
                    let (status, copy) = device.start_receive(filter, vec![0; bytes.len()]).wait();
                    assert!(status.unwrap().data == received && copy == bytes);
                    received += 1;
                    continue;
                }
            };
            assert!((status.peer, status.data) == (peer, received) && message[..] == bytes);
            held.push((message, bytes));
            if held.len() > 30 {
                let (message, bytes) = held.swap_remove(random.usize(..held.len()));
                assert!(message[..] == bytes);
            }
            received += 1;
        }
    }
    sends
        .into_iter()
        .for_each(|it| assert!(it.wait().0.is_ok()));
    device.flush();
    device.send(peer, 1.into(), &[]).unwrap();
    device.receive(Filter::exactly(peer, 1), &mut []).unwrap();
    drop(device);
    assert!(held.iter().all(|it| it.0[..] == it.1));
}

#[test]
fn loans_and_plain_messages_keep_one_order_and_every_byte() {
    for setting in [
        ("fabrics", "shm"),
        ("fabrics", "tcp"),
        ("shm.hot_peers", "0"),
        ("unexpected.budget", "64KiB"),
    ] {
        between(&[setting], traffic, traffic);
    }
}

#[test]
fn a_local_receiver_reads_the_senders_own_buffer_and_a_drop_gives_it_back() {
    let (sender, receiver) = (open(&[("loan.limit", "64MiB")]), open(&[]));
    let to = peer_of(&sender, &receiver);
    let mut loan = sender.loan(to, 100 * MIB).unwrap();
    let start = loan.as_ptr();
    loan[99 * MIB] = 7;
    sender.send_loan(0.into(), loan).unwrap();
    let message = receive(&receiver);
    assert!(sender.try_loan(to, 1).unwrap().is_none());
    thread::spawn(move || assert_eq!(message[99 * MIB], 7))
        .join()
        .unwrap();
    let again = sender.try_loan(to, 100 * MIB).unwrap().unwrap();
    assert_eq!((again.as_ptr(), again[99 * MIB]), (start, 7));
}

#[test]
fn every_way_of_discarding_a_loan_gives_it_back() {
    let (sender, receiver) = (open(&[("loan.limit", "0")]), open(&[]));
    let to = peer_of(&sender, &receiver);
    let ways: [fn(&Device); 4] = [
        |device| drop(device.claim(Filter::any())),
        |device| {
            assert!(matches!(
                device.receive(Filter::any(), &mut [0; 9]),
                Err(Error::Truncated { .. })
            ))
        },
        |device| {
            let request = device.start_receive_in_place(Filter::any());
            device.wait_until(|| request.is_done());
        },
        |device| drop(receive(device)),
    ];
    for discard in ways {
        drop(receiver.start_receive_in_place(Filter::any()));
        send(&sender, to, 0, &content(MIB));
        assert_eq!(receiver.probe(Filter::any()).unwrap().len, MIB);
        drop(sender.start_loan(to, 1));
        assert!(sender.try_loan(to, 1).unwrap().is_none());
        discard(&receiver);
        drop(sender.start_loan(to, 1));
        assert!(sender.try_loan(to, 1).unwrap().is_some());
    }
}

#[test]
fn a_loan_at_the_limit_times_out_with_the_remedy_and_a_later_one_succeeds() {
    let sender = open(&[("loan.limit", "8KiB"), ("loan.timeout", "1s")]);
    let receiver = open(&[]);
    let to = peer_of(&sender, &receiver);
    (0..2).for_each(|_| send(&sender, to, 0, b"held"));
    let error = sender.loan(to, 1).unwrap_err().to_string();
    assert!(
        error.contains("limit of 8 KiB, since it has held") && error.contains("loan.timeout"),
        "{error}"
    );
    drop(receive(&receiver));
    assert!(sender.loan(to, 1).is_ok());
}

#[test]
fn a_sleeping_sender_gets_its_loans_in_order_as_buffers_come_back() {
    let sender: Side = |device, peer| {
        let requests = Vec::from_iter((1..=200).map(|len| device.start_loan(peer, len)));
        for request in requests {
            device.send_loan(0.into(), request.wait().1).unwrap();
        }
    };
    let receiver: Side =
        |device, _| (1..=200).for_each(|len| assert_eq!(receive(&device).len(), len));
    between(
        &[("loan.limit", "0"), ("progress.spin", "0")],
        sender,
        receiver,
    );
}

#[test]
fn thousands_of_loans_leave_while_the_receiver_makes_no_call_and_outlast_both_devices() {
    let (sender, receiver) = (open(&[]), open(&[]));
    let to = peer_of(&sender, &receiver);
    for number in 0..3000_u32 {
        let mut loan = sender.loan(to, 70_000).unwrap();
        loan[..4].copy_from_slice(&number.to_ne_bytes());
        sender.send_loan(0.into(), loan).unwrap();
    }
    drop(sender);
    let messages = Vec::from_iter((0..3000).map(|_| receive(&receiver)));
    drop(receiver);
    assert!(
        (0_u32..)
            .zip(messages)
            .all(|(number, it)| it[..4] == number.to_ne_bytes())
    );
}

#[test]
fn a_loan_never_shows_bytes_that_were_for_another_peer() {
    let (sender, others) = (open(&[]), [open(&[]), open(&[])]);
    for round in 0..100 {
        let (receiver, mark) = (&others[round % 2], 1 + round as u8 % 2);
        let mut loan = sender
            .loan(peer_of(&sender, receiver), 100 + 50 * round)
            .unwrap();
        assert!(loan.iter().all(|&byte| byte == 0 || byte == mark));
        loan.fill(mark);
        sender.send_loan(0.into(), loan).unwrap();
        receive(receiver);
    }
}

#[test]
fn a_loan_is_refused_by_any_device_but_its_own() {
    let devices = [open(&[]), open(&[])];
    let loans = devices
        .each_ref()
        .map(|it| it.loan(peer_of(it, it), 10).unwrap());
    let [_, foreign] = loans;
    let failed = devices[0].start_loan(foreign.peer(), usize::MAX).wait();
    assert!(matches!(failed.0, Err(Error::System(_))));
    for loan in [foreign, failed.1] {
        let error = devices[0].send_loan(0.into(), loan).unwrap_err();
        assert!(error.to_string().contains("take a new loan"), "{error}");
    }
}

#[test]
fn a_warm_link_allocates_nothing() {
    let devices = [open(&[]), open(&[])];
    let peers = [
        peer_of(&devices[0], &devices[1]),
        peer_of(&devices[1], &devices[0]),
    ];
    let run = || {
        let before = ALLOCATIONS.get();
        for nth in 0..30_000 {
            let (from, to) = (nth % 2, 1 - nth % 2);
            let loan = devices[from].loan(peers[from], 1 << (nth % 23)).unwrap();
            devices[from].send_loan(0.into(), loan).unwrap();
            let filter = Filter::exactly(peers[to], 0);
            devices[to].receive_in_place(filter).unwrap();
        }
        ALLOCATIONS.get() - before
    };
    assert!(run() > 0);
    assert_eq!(run(), 0);
}

/// The kB of shared memory in the mappings that hold these addresses.
fn resident_kb(addresses: &[usize]) -> usize {
    let (mut is_counted, mut sum) = (false, 0);
    for line in std::fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        let (first, rest) = line.split_once(' ').unwrap();
        if let Some((start, end)) = first.split_once('-') {
            let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).unwrap());
            is_counted = addresses.iter().any(|it| (start..end).contains(it));
        } else if is_counted && first == "Rss:" {
            sum += rest.trim_end_matches("kB").trim().parse::<usize>().unwrap();
        }
    }
    sum
}

#[test]
fn a_link_takes_only_the_pages_that_it_has_touched_and_no_descriptor() {
    let sender = open(&[]);
    let receivers = Vec::from_iter((0..64).map(|_| open(&[("shm.pool_size", "0")])));
    let starts = Vec::from_iter(receivers.iter().map(|receiver| {
        let mut loan = sender.loan(peer_of(&sender, receiver), 200_000).unwrap();
        let start = loan.as_ptr().addr();
        loan[0] = 1;
        sender.send_loan(0.into(), loan).unwrap();
        assert_eq!(receive(receiver)[0], 1);
        start
    }));
    assert!(resident_kb(&starts) <= starts.len() * 4 * rustix::param::page_size() / 1024);
    let links = std::fs::read_dir("/proc/self/fd")
        .unwrap()
        .filter_map(|it| it.ok()?.path().read_link().ok());
    // Other tests may each be between a loan and its first send.
    assert!(
        links
            .filter(|it| it.to_string_lossy().contains("ringway-loans"))
            .count()
            < starts.len()
    );
}

#[test]
fn tasks_on_a_pool_share_a_device_and_its_limit() {
    const TASKS: u64 = 8;
    for fabric in ["shm", "tcp"] {
        let mut settings = Settings::default();
        settings.set("fabrics", fabric).unwrap();
        settings.set("loan.limit", "2MiB").unwrap();
        let [sender, receiver] = [(); 2].map(|()| {
            let prepared = ringway::pre_init_with(ThreadLevel::Multiple, settings.clone());
            Arc::new(ringway::init_shared(prepared.across_hosts(false)).unwrap())
        });
        let to = sender
            .with(|it| it.add_peer(&receiver.with(Device::address)))
            .unwrap();
        let (pool, (done, ended)) = (
            ThreadPool::builder().pool_size(3).create().unwrap(),
            std::sync::mpsc::channel(),
        );
        for tag in 0..TASKS {
            let (sender, receiver, done) = (sender.clone(), receiver.clone(), done.clone());
            pool.spawn_ok(async move {
                for round in 0..10 {
                    let bytes = content(MIB - 10 * tag as usize - round);
                    let (from, ignore) = (None, 0);
                    let receive = receiver.start_receive_in_place(Filter { from, tag, ignore });
                    let (_, mut loan) = sender.start_loan(to, bytes.len()).await;
                    loan.copy_from_slice(&bytes);
                    let send = sender.start_send_loan(tag.into(), loan);
                    assert!(receive.await.1[..] == bytes && send.await.0.is_ok());
                }
                done.send(()).unwrap();
            });
        }
        // Each device needs progress while every task awaits the other.
        let (deadline, mut count) = (
            std::time::Instant::now() + std::time::Duration::from_secs(120),
            0,
        );
        while count < TASKS {
            assert!(std::time::Instant::now() < deadline);
            sender.with(Device::progress);
            count += u64::from(
                ended
                    .recv_timeout(std::time::Duration::from_millis(1))
                    .is_ok(),
            );
        }
    }
}

#[test]
fn a_callback_gets_its_loan_or_message_and_a_removal_spares_what_is_held() {
    let check: Side = |device, _| {
        let other = open(&[]);
        let (peer, back) = (peer_of(&device, &other), peer_of(&other, &device));
        let (ended, (keep, kept)) = (Counter::new(), mpsc::channel());
        let (loan, receive) = (
            device.start_loan(peer, MIB),
            other.start_receive_in_place(Filter::any()),
        );
        loan.count(&ended);
        loan.on_end(|device, _, mut loan| {
            loan.copy_from_slice(&content(MIB));
            drop(device.start_send_loan(1.into(), loan));
        });
        receive.count(&ended);
        receive
            .on_end(move |_, result, message| keep.send((result.unwrap().tag, message)).unwrap());
        let progress = || [&device, &other].into_iter().for_each(Device::progress);
        let (tag, message) = iter::repeat_with(progress)
            .find_map(|()| kept.try_recv().ok())
            .unwrap();
        assert_eq!((tag, ended.ended()), (1, 2));

        let mut unsent = device.loan(peer, MIB).unwrap();
        device.remove_peer(peer);
        other.remove_peer(back);
        (0..1000).for_each(|_| progress());
        unsent.fill(0);
        let is_lost = |it| matches!(it, Error::PeerLost { .. });
        assert!(device.send_loan(2.into(), unsent).is_err_and(is_lost));
        assert!(device.loan(peer, 1).is_err_and(is_lost) && *message == content(MIB));
    };
    between(&[], check, |_, _| {});
}
