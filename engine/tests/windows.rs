//! Windows over registered memory, and typed atomics.

mod sides;

use std::cell::Cell;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::{env, fs, io};

use ringway::{
    Address, AtomicOp, Atomics, Buffer, Device, Element, Error, Filter, Payload, Peer,
    RemoteWindow, ThreadLevel,
};
use sides::{Side, between, content, open};

fn on_each_path(owner: Side, origin: Side) {
    between(&[("fabrics", "shm")], owner, origin);
    between(
        &[("fabrics", "shm"), ("shm.copy", "pipeline")],
        owner,
        origin,
    );
    between(&[("fabrics", "tcp")], owner, origin);
}

fn attach(device: &Device, peer: Peer) -> RemoteWindow<'_> {
    let (status, key) = device
        .start_receive(Filter::exactly(peer, 0), vec![0; 64])
        .wait();
    device.attach(peer, &key[..status.unwrap().len]).unwrap()
}

fn signal(device: &Device, peer: Peer) {
    device.send(peer, 1.into(), &[]).unwrap();
}

fn await_signal(device: &Device, peer: Peer) {
    device.receive(Filter::exactly(peer, 1), &mut []).unwrap();
}

/// Registers a buffer until the peer signals.
fn lend<B: Buffer>(device: &Device, peer: Peer, buffer: B) -> B {
    let window = device.register(buffer, Atomics::Processor);
    device
        .send(peer, 0.into(), &window.key_for(peer).unwrap())
        .unwrap();
    await_signal(device, peer);
    window.withdraw()
}

#[test]
fn a_registered_buffer_is_reached_in_place_and_given_back() {
    const LENGTHS: [usize; 7] = [0, 1, 16, 17, 5000, 70_001, 3 << 20];
    on_each_path(
        |device, peer| {
            for len in LENGTHS {
                let (plain, mut mapped) = (content(len), device.allocate(len).unwrap());
                mapped.copy_from_slice(&plain);
                let (start, reversed) =
                    (plain.as_ptr(), Vec::from_iter(plain.iter().rev().copied()));
                let plain = lend(&device, peer, plain);
                assert!(plain == reversed && plain.as_ptr() == start, "{len}");
                assert!(*lend(&device, peer, mapped) == reversed, "{len}");
            }
        },
        |device, peer| {
            for (len, is_allocated) in LENGTHS.into_iter().flat_map(|it| [(it, false), (it, true)])
            {
                let window = attach(&device, peer);
                let is_mapped = is_allocated && len != 0 && device.fabric_of(peer) == Some("shm");
                assert_eq!((window.len(), window.as_ptr().is_some()), (len, is_mapped));
                let (status, mut bytes) = window.start_get(0, vec![0; len]).unwrap().wait();
                assert!(status.is_ok() && bytes == content(len));
                bytes.reverse();
                window.put(0, &bytes).unwrap();
                assert!(matches!(window.put(len, &[0]), Err(Error::OutOfRange(_))));
                signal(&device, peer);
            }
        },
    );
}

#[test]
fn a_local_peer_reaches_registered_memory_with_no_call_at_its_owner() {
    let (owner, origin) = (open(&[]), open(&[]));
    let (to_origin, to_owner) = (
        owner.add_peer(&origin.address()).unwrap(),
        origin.add_peer(&owner.address()).unwrap(),
    );
    // More than the first tables hold.
    let register = |nth: u32| owner.register(nth.to_ne_bytes().to_vec(), Atomics::Processor);
    let windows = Vec::from_iter((0..1000).map(register));
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    assert!(descriptors() < 500);
    for (nth, window) in (0_u32..).zip(&windows) {
        let remote = origin
            .attach(to_owner, &window.key_for(to_origin).unwrap())
            .unwrap();
        let get = remote.start_get(0, vec![0; 4]).unwrap();
        assert!(get.is_done() && get.wait().1 == nth.to_ne_bytes());
        assert!(
            remote
                .start_put(0, (!nth).to_ne_bytes().to_vec())
                .unwrap()
                .is_done()
        );
    }
    assert!(descriptors() < 500);
    for (nth, window) in (0_u32..).zip(windows) {
        assert_eq!(window.withdraw(), (!nth).to_ne_bytes());
    }
}

#[test]
fn a_device_reaches_its_own_registered_memory() {
    let check: Side = |device, _| {
        let me = device.add_peer(&device.address()).unwrap();
        let window = device.register(vec![0; 16], Atomics::Processor);
        let own = device.attach(me, &window.key_for(me).unwrap()).unwrap();
        own.put(1, b"own").unwrap();
        assert_eq!(own.atomic(1, AtomicOp::Swap(b'd')).unwrap(), b'o');
        assert_eq!(&window.withdraw()[..5], b"\0dwn\0");
        assert!(
            own.put(0, &[1])
                .is_err_and(|it| it.to_string().contains("withdrawn"))
        );
    };
    on_each_path(check, |_, _| {});
}

#[test]
fn a_removed_peers_window_and_keys_fail_though_another_peer_takes_its_place() {
    let (device, other) = (open(&[]), open(&[]));
    let (peer, back) = (
        device.add_peer(&other.address()).unwrap(),
        other.add_peer(&device.address()).unwrap(),
    );
    let theirs = other.register(vec![0; 8], Atomics::Processor);
    let key = theirs.key_for(back).unwrap();
    let (remote, own) = (
        device.attach(peer, &key).unwrap(),
        device.register(vec![0; 8], Atomics::Processor),
    );
    own.key_for(peer).unwrap();
    device.remove_peer(peer);
    let next = open(&[]);
    own.key_for(device.add_peer(&next.address()).unwrap())
        .unwrap();
    let is_lost = |it| matches!(it, Error::PeerLost { .. });
    assert!(remote.put(0, &[1]).is_err_and(is_lost) && remote.fetch_add(0, 1).is_err_and(is_lost));
    assert!(device.attach(peer, &key).is_err_and(is_lost) && own.key_for(peer).is_err_and(is_lost));
    assert_eq!(
        (theirs.withdraw(), own.withdraw()),
        (vec![0; 8], vec![0; 8])
    );
}

#[test]
fn a_peer_that_only_uses_its_mapping_learns_that_the_owner_is_lost() {
    fn expose_and_close(device: Device, peer: Peer) {
        let window = device.expose(8, Atomics::Processor).unwrap();
        assert_eq!(
            (
                window.len(),
                window.atomic(4, AtomicOp::Add(7_u32)).unwrap()
            ),
            (8, 0)
        );
        assert!(
            [3, 8]
                .iter()
                .all(|&it| window.atomic(it, AtomicOp::Add(1_u32)).is_err())
        );
        device
            .send(peer, 0.into(), &window.key_for(peer).unwrap())
            .unwrap();
        await_signal(&device, peer);
    }
    between(&[], expose_and_close, |device, peer| {
        let window = attach(&device, peer);
        signal(&device, peer);
        let load = || {
            window
                .atomic(4, AtomicOp::<u32>::Load)
                .inspect(|&it| assert_eq!(it, 7))
        };
        let error = std::iter::repeat_with(load).find_map(Result::err);
        assert!(matches!(error, Some(Error::PeerLost { .. })));
    });
}

#[test]
fn a_key_that_was_attached_already_is_refused_by_name() {
    let device = open(&[]);
    let me = device.add_peer(&device.address()).unwrap();
    let window = device.expose(8, Atomics::Processor).unwrap();
    let key = window.key_for(me).unwrap();
    assert!(device.attach(me, &key).is_ok());
    assert!(
        device
            .attach(me, &key)
            .is_err_and(|it| it.to_string().contains("attached already"))
    );
}

#[test]
fn a_scopes_handler_uses_a_window_and_is_gone_with_the_scope() {
    let check: Side = |device, _| {
        let me = device.add_peer(&device.address()).unwrap();
        let window = device.register(vec![0; 2], Atomics::Processor);
        let (handled, alive) = (Cell::new(0), Rc::new(()));
        device.scope(|scope| {
            let (window, handled, alive) = (&window, &handled, alive.clone());
            let store = move |_: &Device, _, payload: Payload| {
                let Payload::Short(bytes) = payload else {
                    return;
                };
                window
                    .write(handled.replace(Rc::strong_count(&alive)), bytes)
                    .unwrap();
            };
            scope.on_active_tag(1, 0, store).unwrap();
            device.send_active(me, 1.into(), b"hi").unwrap();
            device.wait_until(|| handled.get() != 0);
        });
        assert_eq!(
            (Rc::strong_count(&alive), window.withdraw()),
            (1, b"hi".to_vec())
        );
        // A later message is kept for the next handler.
        device.send_active(me, 1.into(), b"later").unwrap();
        device.send(me, 0.into(), &[]).unwrap();
        device.receive(Filter::any(), &mut []).unwrap();
        device.scope(|scope| {
            (scope.on_active_tag(1, 0, |_, status, _| handled.set(status.len))).unwrap();
            device.wait_until(|| handled.get() == 5);
        });
    };
    between(&[], check, |_, _| {});
    let shared = ringway::init_shared(ringway::pre_init(ThreadLevel::Multiple).unwrap()).unwrap();
    let refusal =
        shared.with(|device| device.scope(|scope| scope.on_active_tag(1, 0, |_, _, _| {})));
    assert!(refusal.is_err_and(|it| it.to_string().contains("cannot borrow")));
}

#[test]
fn no_put_lands_once_a_window_is_withdrawn_though_its_entry_is_reused() {
    const LEN: usize = 256 << 10;
    const ROUNDS: usize = 40;
    fn check<B: Buffer>(device: &Device, peer: Peer, buffer: B) {
        let mut buffer = lend(device, peer, buffer);
        buffer.fill(0);
        let next = device.register(buffer, Atomics::Processor);
        next.key_for(peer).unwrap();
        await_signal(device, peer);
        assert!(next.withdraw().iter().all(|&it| it == 0));
    }
    on_each_path(
        |device, peer| {
            for _ in 0..ROUNDS / 2 {
                check(&device, peer, vec![0; LEN]);
                check(&device, peer, device.allocate(LEN).unwrap());
            }
        },
        |device, peer| {
            let ones = vec![1; LEN];
            for _ in 0..ROUNDS {
                let window = attach(&device, peer);
                window.put(0, &ones).unwrap();
                signal(&device, peer);
                let refusal = std::iter::repeat_with(|| window.put(0, &ones)).find_map(Result::err);
                assert!(refusal.unwrap().to_string().contains("withdrawn"));
                assert!(window.put(0, &ones).is_err() && window.fetch_add(0, 1).is_err());
                signal(&device, peer);
            }
        },
    );
}

#[test]
fn a_peer_that_is_killed_during_a_put_does_not_keep_a_window_from_being_withdrawn() {
    const NAME: &str =
        "a_peer_that_is_killed_during_a_put_does_not_keep_a_window_from_being_withdrawn";
    const LEN: usize = 8 << 20;
    if env::var_os(NAME).is_some() {
        let (device, mut address) = (open(&[]), Vec::new());
        io::copy(&mut io::stdin(), &mut address).unwrap();
        let owner = device
            .add_peer(&Address::from_bytes(&address).unwrap())
            .unwrap();
        signal(&device, owner);
        let (window, ones) = (attach(&device, owner), vec![1; LEN]);
        while window.put(0, &ones).is_ok() {
            device.progress();
        }
        return;
    }
    let owner: Side = |device, _| {
        let mut child = Command::new(env::current_exe().unwrap());
        child
            .arg(NAME)
            .env(NAME, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null());
        let mut child = child.spawn().unwrap();
        io::copy(
            &mut device.address().as_bytes(),
            &mut child.stdin.take().unwrap(),
        )
        .unwrap();
        let peer = device.receive(Filter::any(), &mut []).unwrap().peer;
        let window = device.register(device.allocate(LEN).unwrap(), Atomics::Processor);
        device
            .send(peer, 0.into(), &window.key_for(peer).unwrap())
            .unwrap();
        let mut last = [0];
        device.wait_until(|| window.read(LEN - 1, &mut last).is_ok() && last == [1]);
        child.kill().unwrap();
        assert!(window.withdraw().iter().all(|&it| it == 1));
        child.wait().unwrap();
    };
    between(&[], owner, |_, _| {});
}

/// Each operation in turn on the second element, with what it leaves there.
fn check_steps<T: Element>(window: &RemoteWindow<'_>, steps: &[(AtomicOp<T>, T)]) {
    let (size, mut before, mut all) = (size_of::<T>(), T::default(), [0; 24]);
    all[..size].fill(0xaa);
    all[2 * size..].fill(0xaa);
    window.put(0, &all).unwrap();
    for (nth, &(op, after)) in steps.iter().enumerate() {
        let old = match nth % 2 {
            0 => window.atomic(size, op).unwrap(),
            _ => window.start_atomic(size, op).unwrap().wait().1.get(),
        };
        assert_eq!(
            (old, window.atomic(size, AtomicOp::Load).unwrap()),
            (before, after),
            "{op:?}"
        );
        before = after;
    }
    window.get(0, &mut all).unwrap();
    assert!(
        all[..size]
            .iter()
            .chain(&all[2 * size..])
            .all(|&it| it == 0xaa)
    );
    let refusal = window.atomic(size + 1, AtomicOp::<T>::Load).err();
    assert_eq!(
        refusal.is_some_and(|it| it.to_string().contains("multiple of")),
        size > 1
    );
}

#[test]
fn every_atomic_of_every_type_gives_the_old_value_and_touches_only_its_element() {
    use AtomicOp::*;
    macro_rules! integers {
        ($window:expr, $($type:ty),*) => {$({
            let (least, most) = (<$type>::MIN, <$type>::MAX);
            check_steps::<$type>($window, &[
                (Swap(most), most),
                (Add(2), least + 1),
                (Min(5), (least + 1).min(5)),
                (Max(6), 6),
                (Max(least), 6),
                (Multiply(7), 42),
                (And(15), 10),
                (Or(6), 14),
                (Xor(5), 11),
                (CompareSwap { expected: 12, new: 1 }, 11),
                (CompareSwap { expected: 11, new: most }, most),
                (Multiply(most), 1),
                (Min(least), least),
            ]);
        })*};
    }
    macro_rules! floats {
        ($window:expr, $($type:ty),*) => {$(
            check_steps::<$type>($window, &[
                (Add(1.5), 1.5),
                (Multiply(-3.0), -4.5),
                (Min(-4.0), -4.5),
                (Min(-8.0), -8.0),
                (Max(<$type>::NAN), -8.0),
                (Xor(-0.0), 8.0),
                (Max(9.25), 9.25),
                (Swap(0.0), 0.0),
                (CompareSwap { expected: -0.0, new: 1.0 }, 0.0),
                (CompareSwap { expected: 0.0, new: 2.0 }, 2.0),
            ]);
        )*};
    }
    on_each_path(
        |device, peer| {
            lend(&device, peer, vec![0; 24]);
            lend(&device, peer, device.allocate(24).unwrap());
            let window = device.expose(24, Atomics::Processor).unwrap();
            device
                .send(peer, 0.into(), &window.key_for(peer).unwrap())
                .unwrap();
            await_signal(&device, peer);
        },
        |device, peer| {
            for _ in 0..3 {
                let window = attach(&device, peer);
                integers!(&window, i8, u8, i16, u16, i32, u32, i64, u64);
                floats!(&window, f32, f64);
                signal(&device, peer);
            }
        },
    );
}

#[test]
fn atomics_whose_requests_are_dropped_all_take_effect_by_the_flush() {
    const COUNT: u16 = 5000;
    fn add_all(device: &Device, window: &RemoteWindow<'_>) {
        for _ in 0..COUNT {
            drop(window.start_atomic(0, AtomicOp::Add(0.5_f64)).unwrap());
            drop(window.start_atomic(8, AtomicOp::Add(1_u16)).unwrap());
        }
        device.flush();
    }
    on_each_path(
        |device, peer| {
            let me = device.add_peer(&device.address()).unwrap();
            let window = device.register(device.allocate(16).unwrap(), Atomics::Processor);
            device
                .send(peer, 0.into(), &window.key_for(peer).unwrap())
                .unwrap();
            let own = device.attach(me, &window.key_for(me).unwrap()).unwrap();
            add_all(&device, &own);
            await_signal(&device, peer);
            assert_eq!(
                own.atomic(0, AtomicOp::<f64>::Load).unwrap(),
                f64::from(COUNT)
            );
            assert_eq!(own.atomic(8, AtomicOp::<u16>::Load).unwrap(), 2 * COUNT);
        },
        |device, peer| {
            add_all(&device, &attach(&device, peer));
            signal(&device, peer);
        },
    );
}

/// Each side stores to its own flag and then loads the other's, so one of them sees a store.
#[test]
fn a_get_never_overtakes_a_put_that_has_ended() {
    const ROUNDS: usize = 20_000;
    fn play(device: &Device, peer: Peer, window: &RemoteWindow<'_>, side: usize) {
        let (mut seen, mut theirs) = ([0; 8], [0; 8]);
        for round in 1..=ROUNDS {
            let flag = window.start_put(128 * side, round.to_ne_bytes().to_vec());
            assert!(flag.unwrap().is_done());
            window.get(128 * (1 - side), &mut seen).unwrap();
            device.send(peer, 2.into(), &seen).unwrap();
            device
                .receive(Filter::exactly(peer, 2), &mut theirs)
                .unwrap();
            assert!(
                [seen, theirs]
                    .iter()
                    .any(|it| usize::from_ne_bytes(*it) >= round)
            );
        }
    }
    between(
        &[],
        |device, peer| {
            let me = device.add_peer(&device.address()).unwrap();
            let window = device.expose(256, Atomics::Processor).unwrap();
            device
                .send(peer, 0.into(), &window.key_for(peer).unwrap())
                .unwrap();
            play(
                &device,
                peer,
                &device.attach(me, &window.key_for(me).unwrap()).unwrap(),
                0,
            );
        },
        |device, peer| play(&device, peer, &attach(&device, peer), 1),
    );
}
