//! Several devices in one thread, on real segments and sockets.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::Shm;
use super::fuzz::open;
use super::layout::PAIR_SIZE;
use super::names::{Role, Scope};
use super::oob::{Oob, Packet};
use super::order::Step;
use super::socket::{Contact, Delivery, Socket};
use ringway_fabric_base::{
    Address, Buf, Coalesce, FastPath, Frames, Header, Link, LossKind, Progress, Spill,
};

const HEADER: Header = Header {
    kind: 3,
    data: 4,
    tag: 5,
};

fn send(from: &mut Shm, link: Link, header: Header, payload: &[u8]) -> bool {
    from.send(link, header, payload.into(), Coalesce::Never)
}

fn take(by: &mut Shm, link: Link) -> Option<(Header, Vec<u8>)> {
    let frame = by.peek(link)?;
    let payload = frame.payload.to_vec();
    by.consume(link, &frame);
    Some((frame.header, payload))
}

fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(
            start.elapsed() < Duration::from_secs(30),
            "it never happened"
        );
    }
}

fn contact(address: Address) -> Contact {
    Contact {
        id: address.id,
        scope: Scope::Abstract,
    }
}

/// Two connected devices. Each is the other's link 0.
fn connected_pair(pool: usize) -> [Shm; 2] {
    let [mut a, mut b] = [(); 2].map(|()| open(pool));
    let link = a.link(&b.address()).unwrap();
    assert!(a.connect(link));
    b.read_socket();
    a.read_socket();
    [a, b]
}

#[test]
fn frames_of_every_size_keep_their_bytes_and_order_both_ways() {
    for (seed, pool) in [0, 64 << 10, 200 << 10, 4 << 20].into_iter().enumerate() {
        let (mut ends, mut random) = (connected_pair(pool), Rng::with_seed(seed as u64));
        let mut in_flight = [VecDeque::new(), VecDeque::new()];
        for round in 0..60_000 {
            let me = random.usize(..2);
            if random.usize(..4) == 0 {
                ends[me].idle(Link(0));
            }
            // Phases of each bias fill the ring, and empty it.
            if random.usize(..10) < [2, 5, 8][round / 2000 % 3] {
                let most = [16, 16, 300, 3000, 70_000][random.usize(..=round / 3000 % 5)];
                let Some(len) = ends[me].space(Link(0), random.usize(..=most)) else {
                    continue;
                };
                let header = Header {
                    kind: random.u8(..16),
                    data: random.u32(..),
                    tag: random.u64(..),
                };
                // Words that often look like stamps.
                let word = (random.u32(..) & 0x7FE2 | 1).to_ne_bytes();
                let payload: Vec<u8> = word.into_iter().cycle().take(len).collect();
                assert!(send(&mut ends[me], Link(0), header, &payload));
                in_flight[me].push_back((header, payload));
            } else {
                assert_eq!(take(&mut ends[me], Link(0)), in_flight[1 - me].pop_front());
            }
        }
    }
}

#[test]
fn a_reply_and_the_next_request_share_the_duplex_line() {
    let mut ends = connected_pair(0);
    let lines: Vec<usize> = (0..8)
        .map(|hop| {
            assert!(send(&mut ends[hop % 2], Link(0), HEADER, &[7; 16]));
            let receiver = &mut ends[1 - hop % 2];
            let frame = receiver.peek(Link(0)).unwrap();
            receiver.consume(Link(0), &frame);
            frame.payload.start().addr() % 4096 / 64
        })
        .collect();
    assert!(
        lines[1..]
            .iter()
            .all(|&line| line == super::layout::DUPLEX % 4096 / 64),
        "{lines:?}"
    );
}

#[test]
fn a_long_reply_goes_in_the_block_that_brought_the_request() {
    let mut ends = connected_pair(1 << 20);
    for hop in 0..100 {
        assert!(send(
            &mut ends[hop % 2],
            Link(0),
            HEADER,
            &[hop as u8; 20_000]
        ));
        assert_eq!(
            take(&mut ends[1 - hop % 2], Link(0)),
            Some((HEADER, vec![hop as u8; 20_000]))
        );
    }
    assert_eq!(
        ends.each_ref().map(|end| end.links[Link(0)].bounce.count()),
        [1, 0]
    );
}

#[test]
fn frames_outlive_their_sender_and_then_it_is_reported_lost() {
    let (mut sender, mut receiver) = (open(1 << 20), open(0));
    let (out, back) = (
        sender.link(&receiver.address()).unwrap(),
        receiver.link(&sender.address()).unwrap(),
    );
    assert!(send(&mut sender, out, HEADER, &[9; 5000]));
    drop(sender);
    receiver.read_socket();
    assert!(receiver.lost().is_none());
    assert_eq!(take(&mut receiver, back), Some((HEADER, vec![9; 5000])));
    let (link, cause) = eventually(|| (receiver.housekeeping(), receiver.lost()).1);
    assert_eq!((link, cause.kind), (back, LossKind::Exited));
    assert!(!send(&mut receiver, back, HEADER, &[]) && receiver.lost().is_none());
}

#[test]
fn another_users_socket_on_a_dead_peers_name_neither_hides_the_exit_nor_gets_a_hello() {
    for sends in [false, true] {
        let [mut own, peer] = [(); 2].map(|()| open(0));
        let address = peer.address();
        let link = own.link(&address).unwrap();
        drop(peer);
        let mut squatter = Socket::bind(address.id).unwrap();
        assert!(own.socket.is_alive(contact(address)));
        // From now on, this user's sockets look like another's.
        own.socket.prober.owner ^= 1;
        assert!(!(sends && send(&mut own, link, HEADER, &[])));
        let (lost, cause) = eventually(|| (own.housekeeping(), own.lost()).1);
        assert_eq!((lost, cause.kind), (link, LossKind::Exited));
        assert!(squatter.receive().is_none());
    }
}

#[test]
fn an_unused_link_has_no_state_and_its_peers_exit_is_still_detected() {
    let (mut own, mut peers) = (open(0), vec![open(0), open(0)]);
    let links = [0, 1].map(|nth| own.link(&peers[nth].address()).unwrap());
    peers.pop();
    let (lost, loss) = eventually(|| (own.housekeeping(), own.lost()).1);
    assert_eq!((lost, loss.kind), (links[1], LossKind::Exited));
    assert!(own.links.table.get(links[0]).is_none());
}

#[test]
fn a_lost_peer_is_given_no_more_of_the_pool() {
    let [mut a, b] = connected_pair(1 << 20);
    assert!(send(&mut a, Link(0), HEADER, &[0; 1000]));
    drop(b);
    eventually(|| (a.housekeeping(), a.lost()).1);
    a.idle(Link(0));
    assert!(a.links[Link(0)].quota.is_empty());
}

#[test]
fn idle_links_are_parked_and_a_frame_brings_one_back() {
    let mut hub = open(0);
    let mut spokes: Vec<Shm> = (0..70).map(|_| open(0)).collect();
    for spoke in &mut spokes {
        let link = spoke.link(&hub.address()).unwrap();
        assert!(spoke.connect(link));
        hub.read_socket();
    }
    assert_eq!(hub.active(), 70);
    eventually(|| (hub.housekeeping(), (hub.active() == 0).then_some(())).1);
    assert!(send(&mut spokes[67], Link(0), HEADER, b"back"));
    let woken: Vec<Link> = (0..hub.active()).map(|nth| hub.active_link(nth)).collect();
    assert_eq!(
        woken,
        [Link(3), Link(35), Link(67)],
        "the links that share a bit of the doorbell"
    );
    assert_eq!(take(&mut hub, Link(67)), Some((HEADER, b"back".to_vec())));
}

#[test]
fn a_peer_that_does_not_read_cannot_stop_long_frames_to_another() {
    let mut sender = open(128 << 10);
    let mut peers = [(); 2].map(|()| open(0));
    let [slow, other] = [0, 1].map(|nth| sender.link(&peers[nth].address()).unwrap());
    while send(&mut sender, slow, HEADER, &[1; 32 << 10]) {}
    assert!(
        sender.space(other, 32 << 10).is_some_and(|len| len > 1024),
        "fragments fit in the ring"
    );
    peers[0].read_socket();
    while take(&mut peers[0], Link(0)).is_some() {}
    assert_eq!(
        sender.space(other, 32 << 10),
        Some(32 << 10),
        "the pool is shared out again"
    );
}

#[test]
fn a_hello_that_finds_the_backlog_full_is_retried() {
    let [mut late, mut busy, mut filler] = [(); 3].map(|()| open(0));
    let to_busy = late.link(&busy.address()).unwrap();
    fill_queue(&mut filler, &mut busy);
    assert!(!send(&mut late, to_busy, HEADER, b"late"));
    eventually(|| {
        busy.housekeeping();
        send(&mut late, to_busy, HEADER, b"late").then_some(())
    });
    busy.read_socket();
    assert_eq!(take(&mut busy, Link(0)), Some((HEADER, b"late".to_vec())));
    let link = filler.link(&filler.address()).unwrap();
    assert!(send(&mut filler, link, HEADER, b"self"));
    assert_eq!(take(&mut filler, link), Some((HEADER, b"self".to_vec())));
}

/// Fills the backlog of a device's listener.
fn fill_queue(filler: &mut Shm, device: &mut Shm) {
    device.socket.shorten_queue();
    let (to, file) = (contact(device.address), filler.pool.file.as_fd());
    while filler.socket.send(to, Oob::Wake, &[file]) == Delivery::Queued {}
}

#[test]
fn a_tiny_reply_is_refused_until_the_hello_is_sent() {
    let [mut client, mut server, mut filler] = [(); 3].map(|()| open(0));
    let link = client.link(&server.address()).unwrap();
    assert!(send(&mut client, link, HEADER, b"ask"));
    fill_queue(&mut filler, &mut client);
    server.read_socket();
    assert_eq!(take(&mut server, link), Some((HEADER, b"ask".to_vec())));
    let reply = |by: &mut Shm| by.send_tiny(link, HEADER, Buf::EMPTY);
    assert!(!reply(&mut server));
    client.read_socket();
    assert!(server.connect(link) && reply(&mut server));
    drop(server);
    client.read_socket();
    assert_eq!(take(&mut client, link), Some((HEADER, vec![])));
}

#[test]
fn an_out_of_band_message_without_the_receivers_id_is_dropped() {
    let [mut own, peer] = connected_pair(0);
    let socket = UnixDatagram::unbound().unwrap();
    let name = Scope::Abstract.name(own.address.id, Role::Datagrams);
    for (to, is_accepted) in [([0, 0], false), (own.address.id, true)] {
        let packet = Packet::new(peer.address.id, to, Oob::Refusal { errno: 1 });
        packet
            .send(socket.as_fd(), Some(&name), (&[], &[]))
            .unwrap();
        own.read_socket();
        assert_eq!(own.lost().is_some(), is_accepted);
    }
}

#[test]
fn forced_frames_keep_their_order_through_a_full_ring_and_many_laps_of_the_spill_queue() {
    for (seed, pool) in [0, 100 << 10, 4 << 20].into_iter().enumerate() {
        let ([mut a, mut b], mut random) = (connected_pair(pool), Rng::with_seed(seed as u64));
        a.spill_size = [0, 0, 6 << 20][seed];
        let (mut in_flight, mut spilled) = (VecDeque::new(), 0);
        for round in 0..60_000 {
            if random.usize(..10) < [9, 5, 1][round / 3000 % 3] {
                a.set_spilling(Link(0), random.usize(..8) != 0);
                let most = [16, 300, 70_000][random.usize(..3)];
                let Some(len) = a.space(Link(0), random.usize(..=most)) else {
                    continue;
                };
                let (tag, payload) = (round as u64, vec![round as u8; len]);
                assert!(send(&mut a, Link(0), Header { tag, ..HEADER }, &payload));
                in_flight.push_back((Header { tag, ..HEADER }, payload));
                spilled += usize::from(!a.spilled(Link(0)).is_empty());
            } else {
                assert_eq!(take(&mut b, Link(0)), in_flight.pop_front());
            }
        }
        assert!(spilled > 5000, "only {spilled} frames were spilled");
    }
}

#[test]
fn a_hello_from_a_peer_reported_lost_delivers_no_frame() {
    let [mut own, mut peer] = [(); 2].map(|()| open(0));
    let link = own.link(&peer.address()).unwrap();
    own.close(link);
    assert!(own.lost().is_some());
    peer.link(&own.address()).unwrap();
    assert!(send(&mut peer, link, HEADER, b"late"));
    own.read_socket();
    assert_eq!((own.active(), take(&mut own, link)), (0, None));
}

#[test]
fn a_length_that_reaches_outside_its_segment_loses_the_peer() {
    for (control, descriptor) in [(4095 << 20 | 1, 0), (8 << 20 | 9, u64::MAX)] {
        let [a, mut b] = connected_pair(0);
        let segment = a.links[Link(0)].outbound.as_ref().unwrap();
        assert_eq!(segment.size(), PAIR_SIZE);
        // SAFETY: `a` keeps the segment, whose size was just checked.
        let slot = unsafe { segment.shm_ptr() };
        slot.at(16).put::<u64>(descriptor);
        slot.store(control, Step::Publish);
        assert!(b.peek(Link(0)).is_none());
        assert_eq!(b.lost().unwrap().1.kind, LossKind::Protocol);
    }
}

#[test]
fn a_foreign_or_damaged_address_is_refused_by_name() {
    let mut device = open(0);
    let own = device.address();
    assert_eq!(Address::from_bytes(own.as_bytes()).unwrap(), own);
    let refusal = |bytes: &[u8]| Address::from_bytes(bytes).unwrap_err().to_string();
    assert!(refusal(&own.as_bytes()[..31]).contains("not 31"));
    assert!(refusal(&[&9_u32.to_ne_bytes()[..], &[0; 50]].concat()).contains("version 9"));
    let mut refusal = |address| device.link(&address).unwrap_err().to_string();
    assert!(refusal(Address::new(own.user, !own.host, own.id)).contains("another host"));
}

/// Devices that give up their rings whenever they can. Link `n` of each leads to device `n`.
fn cold_devices<const N: usize>() -> [Shm; N] {
    let mut devices = [(); N].map(|()| open(1 << 20));
    let addresses = devices.each_ref().map(Shm::address);
    for device in &mut devices {
        device.hot_peers = 0;
        addresses.iter().for_each(|it| _ = device.link(it).unwrap());
    }
    devices
}

#[test]
fn frames_keep_their_order_as_links_move_between_socket_inbox_and_ring() {
    const N: usize = 3;
    for seed in 0..6 {
        let (mut ends, mut random) = (cold_devices::<N>(), Rng::with_seed(seed));
        let mut in_flight: [[VecDeque<_>; N]; N] = Default::default();
        let (mut changes, mut was_hot) = (0, false);
        let receive = |end: &mut Shm, from: usize, due: &mut VecDeque<(Header, Vec<u8>)>| {
            end.active();
            take(end, Link(from as u32))
                .inspect(|it| assert!(Some(it) == due.pop_front().as_ref()));
        };
        for round in 0..30_000 {
            let (me, step) = (random.usize(..N), random.usize(1..N));
            let (other, end) = ((me + step) % N, &mut ends[me]);
            let link = Link(other as u32);
            match random.usize(..100) {
                0..4 => end.wake_up(),
                4..9 => end.demote_idle(),
                9 => _ = end.promote(link),
                10 => end.idle(link),
                share if share < [12, 30, 70][round / 1000 % 3] => {
                    end.set_spilling(link, random.usize(..8) == 0);
                    let most = [16, 300, 20_000][random.usize(..3)];
                    if let Some(len) = end.space(link, random.usize(..=most)) {
                        let (tag, payload) = (round as u64, vec![round as u8; len]);
                        assert!(send(end, link, Header { tag, ..HEADER }, &payload));
                        in_flight[me][other].push_back((Header { tag, ..HEADER }, payload));
                    }
                }
                _ => receive(end, other, &mut in_flight[other][me]),
            }
            let is_hot = ends[0].hot.contains(&Link(1));
            changes += usize::from(std::mem::replace(&mut was_hot, is_hot) != is_hot);
        }
        assert!(changes > 10, "the link changed only {changes} times");
        eventually(|| {
            for (me, end) in ends.iter_mut().enumerate() {
                (0..N).for_each(|from| receive(end, from, &mut in_flight[from][me]));
                end.wake_up();
                end.demote_idle();
                assert!(end.lost().is_none());
            }
            let is_drained = in_flight.as_flattened().iter().all(VecDeque::is_empty);
            (is_drained && ends.iter().all(|it| it.hot.is_empty())).then_some(())
        });
        for inbox in ends.each_ref().map(|it| it.pool.inbox()) {
            assert!((0..inbox.banks).all(|_| inbox.claim(0, super::inbox::LONGEST).is_some()));
        }
    }
}

#[test]
fn a_sender_that_stops_halfway_through_a_cold_frame_holds_up_no_other() {
    let [mut receiver, mut stopped, mut other] = cold_devices();
    assert!(stopped.connect(Link(0)) && other.connect(Link(0)));
    ([&mut receiver, &mut stopped, &mut other].into_iter()).for_each(Shm::read_socket);
    assert_eq!(stopped.space(Link(0), 100), Some(100));
    for _ in 0..20 {
        assert!(send(&mut other, Link(0), HEADER, b"on"));
        receiver.active();
        assert_eq!(take(&mut receiver, Link(2)), Some((HEADER, b"on".to_vec())));
    }
    assert!(other.hot.is_empty());
}

#[test]
fn the_cold_frames_of_a_peer_that_has_exited_are_delivered_before_its_loss() {
    let [mut receiver, mut sender] = cold_devices();
    assert!(send(&mut sender, Link(0), HEADER, b"by socket"));
    ([&mut receiver, &mut sender].into_iter()).for_each(Shm::read_socket);
    assert!(send(&mut sender, Link(0), HEADER, b"by inbox"));
    drop(sender);
    receiver.mark_dying(Link(1), ringway_fabric_base::Loss::exited());
    for payload in [&b"by socket"[..], b"by inbox"] {
        assert!(receiver.lost().is_none());
        assert_eq!(
            take(&mut receiver, Link(1)),
            Some((HEADER, payload.to_vec()))
        );
    }
    assert_eq!(receiver.lost().unwrap().0, Link(1));
}
