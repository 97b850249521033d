//! A peer that sends any packets, to a device that has every kind of request in hand.

#[path = "../../../fuzz/input.rs"]
mod input;

use std::cell::Cell;
use std::ptr::NonNull;

use ringway_fabrics::memory::loans::STAMP_BITS;
use ringway_fabrics::sim::{Conditions, Mode, Sim};
use ringway_fabrics::{Buf, BufMut, Frames, Header, Link, TransferMethod};
use ringway_tuning::Settings;

use super::{AtomicOp, Callback, Core, Operation, Place, Update, packet, send_bytes};
use crate::raw::Pieces;
use crate::{Filter, Peer};
use input::Input;

const DEVICE: Link = Link(0);
const LIAR: Link = Link(1);
const LONGEST: usize = 20_000;
/// What is in a buffer beyond its length, and all of it once its request is done.
const FORBIDDEN: u8 = 0xdd;

/// Checks that its pieces come in order.
#[derive(Default)]
struct InOrder(Cell<usize>);

impl Pieces for InOrder {
    unsafe fn piece(&self, offset: usize, _: *mut u8, len: usize) {
        assert!(offset == self.0.replace(offset + len) && offset.is_multiple_of(64));
    }
}

struct Held {
    request: Option<u32>,
    buffer: Vec<u8>,
    /// How much of the buffer the device may use.
    len: usize,
    pieces: Box<InOrder>,
}

/// Panics if the device does, or touches a buffer that it has given back, or hoards memory.
pub fn feed(bytes: &[u8]) {
    let input = &mut Input(bytes);
    let conditions = Conditions {
        seed: 0,
        depth: 1 + input.below(4),
        spill_depth: 0,
        frame_granules: 4,
        delay: 0,
        mode: Mode::Local(
            [
                TransferMethod::Frames,
                TransferMethod::Kernel,
                TransferMethod::Mapped,
            ][input.below(3)],
        ),
        failures: 0.0,
        counters: input.below(3),
    };
    let mut settings = Settings::default();
    (settings.shm_eager_limit, settings.unexpected_budget) = (64, 1000);
    let mut fabrics = Sim::network(&[settings.clone(), settings.clone()], conditions);
    let mut liar = fabrics.remove(1);
    let mut core = Core::new(fabrics.remove(0), &settings, ringway_live::Page::private());
    core.is_oversubscribed = true;
    core.build_tables();
    // The simulator takes a memory descriptor at its word, so the liar's are true or empty.
    let (mut offered, mut window) = (vec![0_u8; LONGEST], [0_u64; 32]);
    let offered = offered.as_mut_ptr().expose_provenance() as u64;
    // SAFETY: the window outlives every call on the core.
    core.open_window(
        unsafe { BufMut::new(window.as_mut_ptr().cast(), size_of_val(&window)) },
        Default::default(),
    );
    let mut held = Vec::new();
    while !input.is_empty() {
        match input.below(8) {
            0 | 1 => held.push(post(&mut core, input)),
            2 => {
                let pending = held.get(input.below(8)).and_then(|it| it.request);
                pending.into_iter().for_each(|id| core.cancel(id));
            }
            3 => listen(&mut liar),
            _ => lie(&mut liar, input, offered),
        }
        core.poll();
        for it in &mut held {
            if let Some(id) = it.request.take_if(|id| core.requests[*id].is_done()) {
                let _ = core.collect(id);
                it.buffer[..std::mem::take(&mut it.len)].fill(FORBIDDEN);
                it.pieces.0.set(usize::MAX);
            }
        }
    }
    let is_spared = |it: &Held| it.buffer[it.len..].iter().all(|&byte| byte == FORBIDDEN);
    assert!(held.iter().all(is_spared));
    assert!(core.unexpected.budget.held() <= (4 << 20) + 256 * bytes.len());
}

fn post(core: &mut Core<Sim>, input: &mut Input) -> Held {
    let len = (input.number() as usize).clamp(8, LONGEST);
    let mut buffer = vec![FORBIDDEN; len + 64];
    buffer[..len].fill(0);
    let (start, pieces) = (buffer.as_mut_ptr(), Box::<InOrder>::default());
    let (peer, callback) = (Peer(LIAR), NonNull::from(&*pieces as &dyn Pieces));
    let from = Filter::exactly(peer, 0);
    // SAFETY: the buffer and the callback outlive every call on the core.
    let (source, sink, callback) = unsafe {
        (
            Buf::new(start, len),
            BufMut::new(start, len),
            Callback::new(callback, len),
        )
    };
    let place = Place {
        window: 1,
        offset: 0,
    };
    let request = match input.below(8) {
        0 if input.byte() < 128 => core.post_private_receive((peer, 0), sink, None),
        0 | 1 => core.post_receive(from, sink),
        2 if input.byte() < 80 => {
            let parts = [sink.part(0, 5), sink.part(5, len)];
            core.post_receive_parts(from, (parts.into_iter(), len))
        }
        2 => core.post_receive_pieces(from, callback),
        3 if input.byte() < 80 => core.post_send_delivered(peer, 0.into(), source, None),
        3 => core.post_send(peer, 0.into(), source, input.byte() < 128),
        4 if input.byte() < 80 => core.post_active_long(peer, 0.into(), source),
        4 => core.post_active(peer, 0.into(), source),
        5 => core.post_access(peer, Operation::Write, place, None, sink),
        6 => core.post_access(peer, Operation::Read, place, None, sink),
        _ => core.post_access(
            peer,
            Operation::Update(Update::new(AtomicOp::Add(1_u64))),
            place,
            None,
            sink.part(0, 8),
        ),
    };
    Held {
        request: Some(request),
        buffer,
        len,
        pieces,
    }
}

fn lie(liar: &mut Sim, input: &mut Input, offered: u64) {
    let (kind, data, tag) = (input.byte() % 16, input.number() as u32, input.number());
    let payload = match kind {
        packet::RTS if data % 16 == 15 => {
            let (place, stamps) = (input.number(), input.number() | u64::from(STAMP_BITS));
            [place, stamps].map(u64::to_ne_bytes).concat()
        }
        packet::RTS | packet::CTS => {
            let (len, halves) = (input.number(), input.number() ^ input.number() << 32);
            let is_active = kind == packet::RTS && input.byte() < 32;
            let halves = if is_active {
                halves & !0xffff_ffff | u64::from(packet::Rts::ACTIVE)
            } else {
                halves
            };
            let address = if input.byte() < 64 { 0 } else { offered };
            let private = u64::from(packet::Rts::PRIVATE) * u64::from(input.byte() < 64);
            [len, halves | private, address, 0]
                .map(u64::to_ne_bytes)
                .concat()
        }
        packet::RMA_REQUEST => {
            let code = input.number() | 1 << 32;
            [&code.to_ne_bytes(), &input.numbers(4)[..]].concat()
        }
        _ => vec![1; input.number() as usize % 257],
    };
    let tag = if kind <= packet::RTS { 0 } else { tag };
    send_bytes(liar, DEVICE, Header { kind, data, tag }, &payload);
}

fn listen(liar: &mut Sim) {
    while let Some(frame) = liar.peek(DEVICE) {
        let payload = frame.payload.to_vec();
        assert!(payload.len() < 64 || payload.iter().any(|&byte| byte != FORBIDDEN));
        liar.consume(DEVICE, &frame);
    }
}

#[test]
fn no_seeded_packets_harm_a_device() {
    input::seeded(5000, feed);
}
