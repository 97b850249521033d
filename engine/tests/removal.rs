//! Removing peers. The tests count the heap, so they take turns, and have a process to themselves.

#[expect(dead_code, reason = "these tests drive their devices from one thread")]
mod sides;

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashSet;
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::{Duration, Instant};

use ringway::{Address, Atomics, Device, Error, Filter, LossKind, Peer};
use sides::{content, open};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static HEAP: AtomicIsize = AtomicIsize::new(0);
static TURN: Mutex<()> = Mutex::new(());

// SAFETY: each call goes to the system's allocator unchanged. Relaxed: the count orders nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's guarantees are the system allocator's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HEAP.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller's guarantees are the system allocator's.
        unsafe { System.dealloc(start, layout) }
    }
}

/// The heap's bytes, the descriptors, and the shared mappings.
fn resources() -> [isize; 3] {
    let heap = HEAP.load(Ordering::Relaxed);
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().count();
    [
        heap,
        descriptors as isize,
        maps.matches("memfd:").count() as isize,
    ]
}

fn until(devices: &[&Device], mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !done() {
        assert!(Instant::now() < deadline);
        devices.iter().for_each(|device| device.progress());
    }
}

fn add_again(device: &Device, other: &Device) -> Peer {
    until(&[device, other], || {
        device.add_peer(&other.address()).is_ok()
    });
    device.add_peer(&other.address()).unwrap()
}

fn is_removed<T>(result: Result<T, Error>) -> bool {
    matches!(
        result,
        Err(Error::PeerLost {
            kind: LossKind::Removed,
            ..
        })
    )
}

/// Returns the server's peer for the client.
fn converse(server: &Device, client: &Device, to_server: Peer) -> Peer {
    let both = &[server, client];
    let question = server.start_receive(Filter::any(), vec![0; 1000]);
    drop(client.start_send(to_server, 1.into(), content(1000)));
    drop(client.start_send(to_server, 2.into(), b"never received".to_vec()));
    until(both, || question.is_done());
    let (status, bytes) = question.wait();
    let peer = status.unwrap().peer;
    let answer = client.start_receive(Filter::exactly(to_server, 1), vec![0; 1000]);
    let sent = server.start_send(peer, 1.into(), bytes);
    until(both, || sent.is_done());
    server.remove_peer(peer);
    until(both, || answer.is_done());
    assert!(answer.wait().1 == content(1000));
    peer
}

/// Half the clients close their devices, and the others live on and come back.
fn serve(fabric: &str, clients: usize) {
    let _turn = TURN.lock();
    let [server, regular] = [(); 2].map(|()| open(&[("fabrics", fabric)]));
    let (mut before, first) = ([0; 3], clients / 10);
    for nth in 0..clients {
        let passing = (nth % 2 == 0).then(|| open(&[("fabrics", fabric)]));
        let client = passing.as_ref().unwrap_or(&regular);
        let to_server = add_again(client, &server);
        let peer = converse(&server, client, to_server);
        assert!(peer.index() < 8 + nth / 100);
        let address = client.address();
        // Noticing an exit takes a liveness check, so few clients go without a word.
        if nth % 64 != 0 {
            until(&[&server, client], || {
                is_removed(client.check_peer(to_server))
            });
            client.remove_peer(to_server);
        }
        drop(passing);
        until(&[&server, &regular], || server.add_peer(&address).is_ok());
        server.remove_peer(server.add_peer(&address).unwrap());
        if nth == first {
            before = resources();
        }
    }
    // An index is given up after 254 peers, which leaves under a byte for each.
    let slack = [(64 << 10) + 3 * clients as isize, 0, 0];
    until(&[&server, &regular], || {
        let now = resources();
        (0..3).all(|nth| now[nth] <= before[nth] + slack[nth])
    });
}

#[test]
fn a_server_does_not_grow_with_the_clients_that_it_has_removed() {
    serve("shm", 400);
    serve("tcp", 100);
}

#[test]
fn each_lost_peer_is_reported_once_and_a_window_keeps_no_entry_for_it() {
    const AT_ONCE: usize = 24;
    let _turn = TURN.lock();
    for fabric in ["shm", "tcp"] {
        let server = open(&[("fabrics", fabric)]);
        let (window, mut mappings) = (server.register(vec![0; 8], Atomics::Processor), None);
        // Together they are more than the first table of registrations holds.
        for _ in 0..4 {
            let clients = [(); AT_ONCE].map(|()| open(&[("fabrics", fabric)]));
            let mut peers = HashSet::<Peer>::from_iter(clients.iter().map(|client| {
                let hello = client.start_send(add_again(client, &server), 0.into(), vec![]);
                let receive = server.start_receive(Filter::any(), vec![]);
                until(&[&server, client], || hello.is_done() && receive.is_done());
                receive.wait().0.unwrap().peer
            }));
            assert!(
                peers.iter().all(|&it| window.key_for(it).is_ok()) && server.next_lost().is_none()
            );
            drop(clients);
            until(&[&server], || {
                while let Some(peer) = server.next_lost() {
                    assert!(peers.remove(&peer) && server.check_peer(peer).is_err());
                    server.remove_peer(peer);
                }
                peers.is_empty()
            });
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let tables = maps.matches("ringway-region").count();
            assert_eq!(tables, *mappings.get_or_insert(tables));
        }
    }
}

#[test]
#[ignore = "takes minutes"]
fn nor_does_it_with_a_hundred_thousand() {
    serve("shm", 100_000);
}

#[test]
fn a_hundred_thousand_peers_that_never_spoke_leave_under_a_byte_each() {
    let _turn = TURN.lock();
    let [server, model] = [(); 2].map(|()| open(&[("fabrics", "shm")]));
    let (address, before): (Address, _) = (model.address(), resources());
    let first = server.add_peer(&address).unwrap();
    for _ in 0..100_000 {
        let peer = server.add_peer(&address).unwrap();
        server.remove_peer(peer);
    }
    assert!(resources()[0] - before[0] < 100_000);
    assert!(is_removed(server.send(first, 0.into(), &[])));
}

#[test]
fn a_buffer_that_a_local_peer_may_be_copying_is_kept_until_it_answers() {
    let _turn = TURN.lock();
    let settings = [("fabrics", "shm"), ("shm.copy", "kernel")];
    let (server, client) = (open(&settings), open(&settings));
    let (peer, to_server) = (add_again(&server, &client), add_again(&client, &server));
    let theirs = client.start_send(to_server, 1.into(), content(32 << 20));
    let ours = server.start_send(peer, 2.into(), content(32 << 20));
    until(&[&server, &client], || {
        let has = |device: &Device| device.try_probe(Filter::any()).unwrap().is_some();
        has(&server) && has(&client)
    });
    let receive = server.start_receive(Filter::any(), vec![0; 32 << 20]);
    server.remove_peer(peer);
    (0..1000).for_each(|_| server.progress());
    assert!(!receive.is_done() && !ours.is_done());
    assert!(matches!(
        server.add_peer(&client.address()),
        Err(Error::Unreachable(_))
    ));

    // Whatever the client's receive gives, it is no success with wrong bytes.
    let late = client.start_receive(Filter::any(), vec![0; 32 << 20]);
    until(&[&server, &client], || {
        receive.is_done() && late.is_done() && theirs.is_done()
    });
    assert!(is_removed(receive.wait().0) && is_removed(ours.wait().0));
    let (result, bytes) = late.wait();
    assert!(is_removed(result) || bytes == content(32 << 20));
}

#[test]
fn a_removal_over_tcp_ends_every_request_though_the_peer_never_reads() {
    let _turn = TURN.lock();
    let [server, client] = [(); 2].map(|()| open(&[("fabrics", "tcp")]));
    let peer = add_again(&server, &client);
    server.send(peer, 0.into(), &[]).unwrap();
    let sends =
        Vec::from_iter((0..200).map(|_| server.start_send(peer, 0.into(), vec![0; 400_000])));
    server.remove_peer(peer);
    until(&[&server], || sends.iter().all(|it| it.is_done()));
    assert!(is_removed(sends.into_iter().next_back().unwrap().wait().0));
    until(&[&server], || server.add_peer(&client.address()).is_ok());
}

#[test]
fn what_names_a_removed_peer_fails_and_a_handler_may_remove_its_sender() {
    let _turn = TURN.lock();
    for fabric in ["shm", "tcp"] {
        let [server, client] = [(); 2].map(|()| open(&[("fabrics", fabric)]));
        let (peer, to_server) = (add_again(&server, &client), add_again(&client, &server));
        let window = client.expose(64, Atomics::Processor).unwrap();
        let key = window.key_for(to_server).unwrap();
        drop(client.start_send(to_server, 0.into(), vec![0; 4 << 20]));
        let mut claimed = None;
        until(&[&server, &client], || {
            claimed = server.try_claim(Filter::any()).unwrap();
            claimed.is_some()
        });
        let remote = server.attach(peer, &key).unwrap();
        let mut calls = 0;
        server.on_active(move |device, status, payload| {
            calls += 1;
            device.remove_peer(status.peer);
            (0..100).for_each(|_| device.progress());
            assert!(calls == 1 && payload == content(5000));
        });
        (0..3).for_each(|_| drop(client.start_active(to_server, 0.into(), content(5000))));
        until(&[&server, &client], || {
            is_removed(client.check_peer(to_server))
        });
        client.remove_peer(to_server);
        add_again(&server, &client);
        assert!(is_removed(remote.put(0, b"stale")));
        assert!(is_removed(claimed.unwrap().receive(&mut vec![0; 4 << 20])));
        assert_eq!(server.fabric_of(peer), None);
    }
    let device = open(&[("fabrics", "shm")]);
    for _ in 0..3 {
        let me = add_again(&device, &device);
        device.send(me, 0.into(), b"to itself").unwrap();
        assert_eq!(device.receive(Filter::any(), &mut [0; 9]).unwrap().peer, me);
        device.remove_peer(me);
    }
}
