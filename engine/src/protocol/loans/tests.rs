//! Loans over the simulated fabric, with tiny queues, delays, failing grants and forged frames.

use fastrand::Rng;
use ringway_fabrics::memory::loans::{Lease, STAMP_BITS};
use ringway_fabrics::sim::{Conditions, Mode, Sim};
use ringway_fabrics::{Buf, BufMut, Coalesce, Link, TransferMethod};
use ringway_tuning::Settings;

use super::{Destination, Held};
use crate::protocol::packet::{self, LoanRts, header};
use crate::protocol::{Core, send_bytes};
use crate::{Error, Filter, Label, LossKind, Peer};

const SENDER: Peer = Peer(Link(0));
const RECEIVER: Peer = Peer(Link(1));
const LIMIT: usize = 100_000;
const MESSAGES: u32 = 60;
/// Stands in for a watchdog.
const STEPS: usize = 1_000_000;

fn pair(seed: u64, mode: Mode) -> [Core<Sim>; 2] {
    let random = &mut Rng::with_seed(seed);
    let conditions = Conditions {
        seed,
        depth: random.usize(1..5),
        spill_depth: random.usize(..8),
        frame_granules: 16,
        delay: random.u64(..4),
        mode,
        failures: [0.0, 0.3][random.usize(..2)],
        counters: 2,
    };
    let mut settings = Settings::default();
    (settings.shm_eager_limit, settings.loan_limit) = (500, LIMIT);
    settings.unexpected_budget = [1000, 1 << 20][random.usize(..2)];
    let mut fabrics = Sim::network(&[settings.clone(), settings.clone()], conditions);
    [(); 2].map(|()| Core::new(fabrics.remove(0), &settings, ringway_live::Page::private()))
}

fn content(number: u32) -> Vec<u8> {
    let mut random = Rng::with_seed(number.into());
    let bits = random.u32(..15);
    let mut bytes = vec![0; random.usize(..1 << bits)];
    random.fill(&mut bytes);
    bytes
}

fn bytes_of(lease: &Lease) -> Vec<u8> {
    // SAFETY: the lease has these bytes.
    unsafe { Buf::new(lease.start(), lease.len()) }.to_vec()
}

fn try_send(core: &mut Core<Sim>, data: u32) -> Option<Option<u32>> {
    let bytes = content(data);
    let lease = core.try_loan(RECEIVER, bytes.len()).unwrap()?;
    // SAFETY: the lease has these bytes.
    unsafe { BufMut::new(lease.start(), lease.len()) }.copy_from(bytes[..].into());
    Some(core.send_loan(RECEIVER, Label { tag: 0, data }, lease, Coalesce::Never))
}

/// Every message that was not cancelled arrives in order, and stays unchanged while it is held.
fn run(seed: u64, mode: Mode) {
    let ([mut sender, mut receiver], mut random) = (pair(seed, mode), Rng::with_seed(!seed));
    let (mut sends, mut arrived, mut held) = (Vec::new(), Vec::new(), Vec::new());
    let mut receive: Option<(u32, Option<Vec<u8>>)> = None;
    for _ in 0..STEPS {
        match random.u8(..8) {
            0 | 1 if sends.len() < MESSAGES as usize => {
                let data = sends.len() as u32;
                sends.extend(try_send(&mut sender, data));
            }
            2 if !sends.is_empty() && random.u8(..4) == 0 => {
                (sends[random.usize(..sends.len())].iter()).for_each(|&id| sender.cancel(id));
            }
            3 if receive.is_none() => {
                let filter = Filter::exactly(SENDER, 0);
                let mut buffer = (random.u8(..3) == 0).then(|| vec![0; 1 << 14]);
                let id = match &mut buffer {
                    // SAFETY: the buffer is kept until the request is done, or the devices are gone.
                    Some(it) => receiver
                        .post_receive(filter, unsafe { BufMut::new(it.as_mut_ptr(), it.len()) }),
                    None => receiver.post_receive_in_place(filter, Destination::Request),
                };
                receive = Some((id, buffer));
            }
            4 if !held.is_empty() => {
                let (lease, data) = held.swap_remove(random.usize(..held.len()));
                assert!(bytes_of(&lease) == content(data), "seed {seed}");
            }
            5 => sender.poll(),
            6 => receiver.poll(),
            _ => {}
        }
        if let Some((id, buffer)) = receive.take_if(|it| receiver.requests[it.0].is_done()) {
            let status = receiver.collect(id).unwrap();
            match (buffer.is_none().then(|| receiver.take_ready(id)), buffer) {
                (Some(Some(Held::Message(lease))), _) => held.push((lease, status.data)),
                (_, buffer) => {
                    assert!(buffer.unwrap_or_default()[..status.len] == content(status.data))
                }
            }
            arrived.push(status.data);
        }
        if sends.len() == MESSAGES as usize && sender.requests.pending() == 0 && held.is_empty() {
            let is_sent =
                |&data: &u32| sends[data as usize].is_none_or(|id| sender.result(id).is_ok());
            let due = Vec::from_iter((0..MESSAGES).filter(is_sent));
            if arrived.len() >= due.len() {
                assert_eq!(arrived, due, "seed {seed}");
                return assert!(
                    sender.try_loan(RECEIVER, LIMIT).unwrap().is_some(),
                    "seed {seed}"
                );
            }
        }
    }
    panic!("seed {seed} is stuck");
}

#[test]
fn seeded_loans_arrive_whole_and_in_order_and_all_come_back() {
    let local = [TransferMethod::Frames, TransferMethod::Kernel].map(Mode::Local);
    for seed in 0..200 {
        run(
            seed,
            [local[0], local[1], Mode::Stream, Mode::Rdma][seed as usize % 4],
        );
    }
}

#[test]
fn a_forged_loan_ends_its_link_or_lies_within_its_segment() {
    let (mut taken, mut refused) = (0, 0);
    for seed in 0..300 {
        let [mut liar, mut device] = pair(seed, Mode::Local(TransferMethod::Frames));
        let mut random = Rng::with_seed(seed);
        let lease = liar.try_loan(RECEIVER, 1000).unwrap().unwrap();
        liar.send_loan(RECEIVER, 1.into(), lease, Coalesce::Never);
        let [number, len] = [24, 40].map(|most| {
            let bits = if random.bool() {
                10
            } else {
                random.u32(..=most)
            };
            random.u64(..1 << bits)
        });
        let rts = LoanRts::new(
            number as u32,
            len as usize,
            random.u32(..) | STAMP_BITS,
            random.u32(..),
        );
        let id = device.post_receive_in_place(Filter::exactly(SENDER, 0), Destination::Request);
        let mut is_sent = false;
        for _ in 0..STEPS {
            let (header, payload) = (header(packet::RTS, 0, 0), bytemuck::bytes_of(&rts));
            is_sent = is_sent || send_bytes(&mut liar.fabric, RECEIVER.0, header, payload);
            device.poll();
            if device.requests[id].is_done() {
                break;
            }
        }
        match (device.result(id), device.take_ready(id)) {
            (Ok(_), Some(Held::Message(lease))) => {
                taken += usize::from(bytes_of(&lease).len() <= 1024)
            }
            (
                Err(Error::PeerLost {
                    kind: LossKind::Protocol,
                    ..
                }),
                None,
            ) => refused += 1,
            (other, _) => panic!("seed {seed}: {other:?}"),
        }
    }
    assert!(taken > 10 && refused > 10 && taken + refused == 300);
}
