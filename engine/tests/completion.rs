//! Counters, callbacks and flushes, with vectored and active messages, through the safe API.

mod sides;

use std::io::{IoSlice, IoSliceMut};
use std::sync::{Arc, mpsc};

use futures_executor::block_on;
use ringway::{Atomics, Counter, Device, Error, Filter, Payload, Peer, Settings, ThreadLevel};
use sides::{Side, between, content, open};

const LONG: usize = 2 << 20;

fn on_each_fabric(first: Side, second: Side) {
    between(&[("fabrics", "shm")], first, second);
    between(&[("fabrics", "shm"), ("shm.pool_size", "0")], first, second);
    between(&[("fabrics", "tcp")], first, second);
}

fn barrier(device: &Device, peer: Peer) {
    device.send(peer, 99.into(), &[]).unwrap();
    device.receive(Filter::exactly(peer, 99), &mut []).unwrap();
}

#[test]
fn every_form_of_vectored_send_matches_every_form_of_receive() {
    const LENGTHS: [usize; 4] = [10, 3000, 100_000, LONG];
    on_each_fabric(
        |device, peer| {
            for (len, form) in LENGTHS
                .iter()
                .flat_map(|&len| (0..16).map(move |it| (len, it)))
            {
                let (bytes, label) = (content(len), 1.into());
                let parts = [&bytes[..3], &[], &bytes[3..len / 2], &bytes[len / 2..]];
                let (slices, owned) = (parts.map(IoSlice::new), parts.map(<[u8]>::to_vec));
                let sent = match form / 4 {
                    0 => device.send(peer, label, &bytes).map(|()| len),
                    1 => device.send_vectored(peer, label, &slices).map(|()| len),
                    2 => (device
                        .start_send_vectored(peer, label, owned.into())
                        .wait()
                        .0)
                        .map(|it| it.len),
                    _ => device
                        .scope(|it| it.start_send_vectored(peer, label, &slices).wait().0)
                        .map(|it| it.len),
                };
                assert_eq!(sent.unwrap(), len);
            }
            barrier(&device, peer);
        },
        |device, peer| {
            for (len, form) in LENGTHS
                .iter()
                .flat_map(|&len| (0..16).map(move |it| (len, it)))
            {
                let (mut bytes, filter) = (vec![0; len + 5], Filter::exactly(peer, 1));
                let (first, rest) = bytes.split_at_mut(len / 3);
                let mut slices = [first, &mut [], rest].map(IoSliceMut::new);
                let status = match form % 4 {
                    0 => device.receive(filter, &mut bytes),
                    1 => device.receive_vectored(filter, &mut slices),
                    2 => {
                        device.scope(|it| it.start_receive_vectored(filter, slices.into()).wait().0)
                    }
                    _ => {
                        let parts = vec![vec![0; 7], vec![0; len - 2]];
                        let (status, parts) = device.start_receive_vectored(filter, parts).wait();
                        bytes = parts.concat();
                        status
                    }
                };
                assert_eq!(status.unwrap().len, len);
                assert!(
                    bytes == [content(len), vec![0; 5]].concat(),
                    "{len}, {form}"
                );
            }
            barrier(&device, peer);
        },
    );
}

#[test]
fn puts_and_gets_take_counters_and_callbacks_and_a_flush_waits_for_them() {
    on_each_fabric(
        |device, peer| {
            let window = device.expose(LONG, Atomics::Processor).unwrap();
            (device.send(peer, 0.into(), &window.key_for(peer).unwrap())).unwrap();
            barrier(&device, peer);
        },
        |device, peer| {
            let mut key = [0; 64];
            let status = device.receive(Filter::exactly(peer, 0), &mut key).unwrap();
            let window = device.attach(peer, &key[..status.len]).unwrap();
            let (counter, (report, got)) = (Counter::new(), mpsc::channel());
            let put = window.start_put(0, content(LONG)).unwrap();
            put.count(&counter);
            device.flush_to(Some(peer)).unwrap();
            assert!(put.is_done() && counter.ended() == 1);
            let get = window.start_get(0, vec![0; LONG]).unwrap();
            get.count(&counter);
            get.on_end(move |_, result, bytes| report.send(result.map(|_| bytes)).unwrap());
            assert!(got.try_recv().is_err());
            device.flush_to(None).unwrap();
            assert_eq!((counter.ended(), counter.failed()), (2, 0));
            device.progress();
            assert!(got.try_recv().unwrap().unwrap() == content(LONG));
            barrier(&device, peer);
        },
    );
}

#[test]
fn a_flush_to_one_peer_waits_for_no_other_and_reports_a_loss_midway() {
    let [device, staying, leaving] = [(); 3].map(|()| open(&[("fabrics", "shm")]));
    let peers = [&staying, &leaving].map(|it| device.add_peer(&it.address()).unwrap());
    let sends = peers.map(|peer| device.start_send_sync(peer, 0.into(), vec![0; 8]));
    drop(leaving);
    let error = device.flush_to(Some(peers[1])).unwrap_err();
    assert!(matches!(error, Error::PeerLost { peer, .. } if peer == peers[1]));
    assert!(!sends[0].is_done() && sends[1].is_done());
}

#[test]
fn a_handler_that_is_set_within_a_handler_gets_older_messages_first() {
    let (device, (report, seen)) = (open(&[("fabrics", "shm")]), mpsc::channel());
    let me = device.add_peer(&device.address()).unwrap();
    device.on_active_tag(1, 0, move |device, _, _| {
        let report = report.clone();
        device.on_active_tag(2, 0, move |_, _, payload| {
            let Payload::Short(bytes) = payload else {
                unreachable!()
            };
            report.send(bytes[0]).unwrap();
        });
    });
    for (tag, byte) in [(2, 0), (2, 1), (1, 9), (2, 2)] {
        device.send_active(me, tag.into(), &[byte]).unwrap();
    }
    let mut order = Vec::new();
    device.wait_until(|| {
        order.extend(seen.try_iter());
        order.len() == 3
    });
    assert_eq!(order, [0, 1, 2]);
}

#[test]
fn a_long_active_message_can_be_cancelled_until_it_has_left_and_dropping_it_discards_it() {
    let [device, other] = [(); 2].map(|()| open(&[("fabrics", "shm")]));
    let (peer, (report, seen)) = (device.add_peer(&other.address()).unwrap(), mpsc::channel());
    other.on_active_tag(1, 0, move |_, status, _| report.send(status.len).unwrap());
    let start = || {
        device
            .start_active(peer, 0.into(), vec![0; 60_000])
            .unwrap()
    };
    while start().is_done() {}
    let [cancelled, sent] =
        [1, 2].map(|len| device.start_active_long(peer, 1.into(), vec![0; len * LONG]));
    cancelled.cancel();
    assert!(matches!(cancelled.wait().0, Err(Error::Cancelled)));
    device.wait_until(|| (other.progress(), sent.is_done()).1);
    sent.wait().0.unwrap();
    assert_eq!(Vec::from_iter(seen.try_iter()), [2 * LONG]);
}

#[test]
fn a_progress_thread_runs_handlers_and_callbacks_while_a_task_awaits() {
    let mut settings = Settings::default();
    settings.set("progress.thread", "true").unwrap();
    let open = || {
        let prepared = ringway::pre_init_with(ThreadLevel::Multiple, settings.clone());
        ringway::init_shared(prepared).unwrap()
    };
    let (server, client, (report, landed)) = (open(), open(), mpsc::channel());
    let address = server.with(|device| {
        device.on_active_tag(0, u64::MAX, move |_, status, payload| {
            let (Payload::Long(message), report) = (payload, report.clone()) else {
                unreachable!()
            };
            let receive = message.start_receive(vec![0; status.len]);
            receive.on_end(move |_, result, bytes| report.send(result.map(|_| bytes)).unwrap());
        });
        device.address()
    });
    let peer = client.with(|device| device.add_peer(&address)).unwrap();
    let send = client.start(|device| device.start_active_long(peer, 5.into(), content(LONG)));
    block_on(send).0.unwrap();
    let bytes = landed.recv_timeout(std::time::Duration::from_secs(120));
    assert!(bytes.unwrap().unwrap() == content(LONG));
}

#[test]
fn closing_a_device_runs_no_callback_and_frees_those_of_ended_requests() {
    let (device, kept) = (open(&[("fabrics", "shm")]), Arc::new(()));
    let (me, clone) = (device.add_peer(&device.address()).unwrap(), kept.clone());
    let send = device.start_send(me, 0.into(), vec![0; 8]);
    send.on_end(move |_, _, _| unreachable!("{clone:?}"));
    let (receive, clone) = (
        device.start_receive(Filter::exactly(me, 1), vec![0; 8]),
        kept.clone(),
    );
    receive.on_end(move |_, _, _| unreachable!("{clone:?}"));
    drop(device);
    assert_eq!(Arc::strong_count(&kept), 1);
}
