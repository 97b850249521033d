//! What safe code must not be able to do: reach an address through a key that it has made up, or
//! get a buffer back while it is posted.

mod sides;

use std::cell::Cell;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::{env, panic};

use ringway::diagnostics::Diagnostics;
use ringway::{Atomics, Device, Error, Filter, Peer};
use sides::{Side, between, content};

const LEN: usize = 4096;

/// Indices among the words of a key.
const NUMBER: usize = 0;
const KEY_LEN: usize = 1;
const ADDRESS: usize = 4;

/// A key with one word changed, and the next word chosen so that the checksums still hold.
fn forge(key: &[u8], index: usize, value: u64) -> Vec<u8> {
    let mut words = Vec::from_iter(key.as_chunks().0.iter().map(|it| u64::from_ne_bytes(*it)));
    let sum = |words: &[u64]| {
        let mix = |sum: u64, word: &u64| {
            (sum ^ word)
                .wrapping_mul(0x9E37_79B9_7F4A_7C15)
                .rotate_left(32)
        };
        words[..=index].iter().fold(0, mix)
    };
    let before = sum(&words);
    words[index] = value;
    words[index + 1] ^= before ^ sum(&words);
    words.into_iter().flat_map(u64::to_ne_bytes).collect()
}

fn try_forgeries(origin: &Device, owner: Peer, mut next_key: impl FnMut() -> Vec<u8>) {
    let (victim, mapped) = (content(LEN), origin.allocate(LEN).unwrap());
    let forgeries = [
        (ADDRESS, victim.as_ptr() as u64),
        (ADDRESS, mapped.as_ptr() as u64),
        (KEY_LEN, u64::MAX),
        (KEY_LEN, 64 * LEN as u64),
        (NUMBER, 12345),
    ];
    for (index, value) in forgeries {
        match origin.attach(owner, &forge(&next_key(), index, value)) {
            // It must not be the checksums that give it away.
            Err(error) => assert!(!error.to_string().contains("did not make"), "{error}"),
            Ok(window) => {
                let outside = if index == KEY_LEN { LEN } else { 0 };
                assert!(window.put(outside, &[1; 8]).is_err(), "word {index}");
                assert!(window.get(outside, &mut [0; 8]).is_err(), "word {index}");
                assert!(window.fetch_add(outside, 1).is_err(), "word {index}");
            }
        }
    }
}

#[test]
fn a_forged_key_reaches_nothing_outside_a_window() {
    let origin: Side = |device, peer| {
        let me = device.add_peer(&device.address()).unwrap();
        let own = device.expose(LEN, Atomics::Processor).unwrap();
        try_forgeries(&device, me, || own.key_for(me).unwrap());
        try_forgeries(&device, peer, || {
            device.send(peer, 1.into(), &[]).unwrap();
            let (status, key) = device.start_receive(Filter::any(), vec![0; 64]).wait();
            key[..status.unwrap().len].to_vec()
        });
    };
    let owner: Side = |device, peer| {
        let window = device.expose(LEN, Atomics::Processor).unwrap();
        while device.receive(Filter::exactly(peer, 1), &mut []).is_ok() {
            let key = window.key_for(peer).unwrap();
            device.send(peer, 0.into(), &key).unwrap();
        }
    };
    for fabric in ["shm", "tcp"] {
        between(&[("fabrics", fabric)], origin, owner);
    }
}

#[test]
fn a_key_to_registered_memory_serves_only_its_peer_and_its_length() {
    let check: Side = |device, peer| {
        let me = device.add_peer(&device.address()).unwrap();
        let window = device.register(content(LEN), Atomics::Processor);
        try_forgeries(&device, me, || window.key_for(me).unwrap());
        // The owner could not tell that this device uses the other's entry, so it is asked by frames.
        let borrowed = device.attach(me, &window.key_for(peer).unwrap()).unwrap();
        assert!(borrowed.as_ptr().is_none());
        assert!(window.withdraw() == content(LEN));
        assert!(borrowed.put(0, &[1]).is_err());
        device.send(peer, 0.into(), &[]).unwrap();
    };
    between(&[], check, |device, _| {
        device.receive(Filter::any(), &mut []).unwrap();
    });
}

#[test]
fn a_window_is_read_and_written_exactly_at_any_alignment() {
    let check: Side = |device, _| {
        let window = device.expose(64, Atomics::Processor).unwrap();
        for (offset, len) in (0..16).flat_map(|offset| (0..40).map(move |len| (offset, len))) {
            let (mut all, mut expected, mut part) = ([0; 64], [9; 64], vec![0; len]);
            window.write(0, &expected).unwrap();
            window.write(offset, &content(len)).unwrap();
            expected[offset..offset + len].copy_from_slice(&content(len));
            window.read(0, &mut all).unwrap();
            window.read(offset, &mut part).unwrap();
            assert!(all == expected && part == content(len), "{len} at {offset}");
        }
    };
    between(&[], check, |_, _| {});
}

#[test]
fn a_panic_during_a_blocking_receive_aborts_rather_than_free_its_buffer() {
    const NAME: &str = "a_panic_during_a_blocking_receive_aborts_rather_than_free_its_buffer";
    if env::var_os(NAME).is_some() {
        let panicking: Side = |device, _| {
            device.set_wait_formatter(|_, _| panic!("in the wait formatter"));
            let receive = || device.receive(Filter::any(), &mut [0; 8]);
            assert!(panic::catch_unwind(panic::AssertUnwindSafe(receive)).is_err());
        };
        return between(&[], panicking, |_, _| {});
    }
    let mut child = Command::new("sh");
    child.args(["-c", r#"ulimit -c 0; exec "$0" "$1" --nocapture"#]);
    child.arg(env::current_exe().unwrap()).arg(NAME);
    let ended = child.env(NAME, "1").output().unwrap();
    assert!(String::from_utf8_lossy(&ended.stderr).contains("in the wait formatter"));
    assert_eq!(ended.status.signal(), Some(libc::SIGABRT));
}

/// The iterator adds peers, which moves the table that the check reads.
#[test]
fn the_peers_to_check_may_come_from_code_that_calls_the_device() {
    let check: Side = |device, peer| {
        let is_lost = |it| matches!(it, Error::PeerLost { .. });
        let receive = device.receive(Filter::exactly(peer, 1), &mut []);
        assert!(receive.is_err_and(is_lost));
        let (me, calls) = (device.add_peer(&device.address()).unwrap(), Cell::new(0));
        let peers = (0..40).map(|_| {
            calls.set(calls.get() + 1);
            device.add_peer(&sides::open(&[]).address()).unwrap();
            me
        });
        assert!(
            device
                .raw()
                .check_peers(peers.chain([peer]))
                .is_err_and(is_lost)
        );
        assert_eq!(calls.get(), 40);
    };
    between(&[], check, |device, peer| {
        device.send(peer, 0.into(), &[]).unwrap();
    });
}
