//! A fuzz target: a faulty peer that writes anything to its segments and its socket.

#[path = "../../../fuzz/input.rs"]
mod input;

use std::os::fd::AsFd;

use super::Shm;
use super::layout::{BANK_WORDS, BANKS, CELL, DUPLEX, INBOX, PAIR_SIZE, RING, SLOT, pool_start};
use super::oob::{Hello, Oob};
use super::order::Step;
use super::pool::BLOCK;
use input::Input;
use ringway_fabric_base::{
    BufMut, Coalesce, DirectCopy, FastPath, Frames, Header, Link, MemoryDescriptor, Peers,
    Progress, WorkCounter,
};

const PEER: Link = Link(0);

/// A device with a pool of this size.
pub(crate) fn open(pool_size: usize) -> Shm {
    let mut settings = ringway_tuning::Settings::default();
    (settings.shm_pool_size, settings.unexpected_budget) = (pool_size, 0);
    Shm::open(&settings, Peers::default(), false).unwrap()
}

/// Panics if the device does.
pub fn feed(bytes: &[u8]) {
    let input = &mut Input(bytes);
    let [mut faulty, mut device] = [(); 2].map(|()| open(20 * BLOCK));
    faulty.link(&device.address()).unwrap();
    assert!(faulty.connect(PEER));
    device.read_socket();
    faulty.read_socket();
    let state = &faulty.links[Link(0)];
    let segments = [
        state.outbound.as_ref(),
        state.inbound.as_ref().and_then(|it| it.ring.as_ref()),
    ];
    // SAFETY: `faulty` owns both segments, and every offset below is within them.
    let bases = segments.map(|it| unsafe { it.unwrap().shm_ptr() });
    let (mut buffer, mut goodbyes) = (vec![0_u8; 2 * BLOCK], 0);
    while !input.is_empty() {
        match input.below(9) {
            // A frame with the expected stamp, since a random stamp would hardly ever be read.
            0 | 1 => {
                let head = device.links[Link(0)].rings.head();
                let slot = bases[0].at(head % RING / SLOT * SLOT);
                let stamp = (head % (2 * RING)) as u32 ^ 1 ^ u32::from(input.byte() & 12);
                let block = (pool_start(BANKS) + input.below(6) * BLOCK) as u64 ^ input.number();
                slot.at(16)
                    .put(block ^ input.number() << 32 ^ (input.below(18) as u64) << 48);
                slot.store(stamp | (input.number() as u32) << 20, Step::Publish);
            }
            2 => {
                let words = (PAIR_SIZE - DUPLEX) / 32;
                let word = bases[input.below(2)].at(DUPLEX + input.below(words) * 32);
                word.store_u64(input.number(), Step::Publish);
            }
            3 => {
                let (key, base) = (input.number(), input.number());
                let words = [(); 4].map(|()| input.number());
                let messages = [
                    Oob::Hello(*bytemuck::from_bytes(
                        &bytemuck::bytes_of(&words)[..size_of::<Hello>()],
                    )),
                    Oob::Frame(bytemuck::cast(words)),
                    Oob::Wake,
                    Oob::Arena { key, base },
                    Oob::Extent {
                        key,
                        base,
                        offset: input.number(),
                        len: input.number(),
                    },
                    Oob::Spill,
                    Oob::Loans { key },
                    Oob::CpuAccounts,
                    Oob::Goodbye,
                    Oob::Region { key },
                    Oob::Registrations { table: key as u32 },
                    Oob::Refusal { errno: key as i32 },
                ];
                let files = [faulty.pool.file.as_fd(); 2];
                let (message, files) = (
                    messages[input.below(messages.len())],
                    &files[input.below(3)..],
                );
                goodbyes += usize::from(message == Oob::Goodbye);
                faulty
                    .socket
                    .send(faulty.links[Link(0)].contact().unwrap(), message, files);
                device.read_socket();
            }
            4 => {
                let header = Header {
                    kind: 1,
                    data: 0,
                    tag: 0,
                };
                if let Some(len) = device.space(PEER, input.number() as usize) {
                    assert!(device.send(PEER, header, buffer[..len].into(), Coalesce::Never));
                }
                device.idle(PEER);
            }
            5 => {
                let (address, key, len) = (input.number(), input.number(), input.number() as usize);
                if let Some((start, _kept)) =
                    device.map_window(PEER, MemoryDescriptor { address, key }, len)
                {
                    // SAFETY: `map_window` has checked that the range is mapped, and `_kept` holds
                    // it.
                    unsafe { start.copy_to(buffer.as_mut_ptr(), len.min(BLOCK)) };
                }
                device.claim(PEER, WorkCounter(input.number() as u32), false, BLOCK);
            }
            6 => {
                let (inbox, cell) = (device.pool.inbox().segment, input.below(64));
                inbox
                    .at(INBOX + cell * CELL)
                    .put([(); 8].map(|()| input.number() as u32));
                inbox.at(BANK_WORDS + 8).set_bits(1 << cell, Step::Publish);
                device.collect(0);
            }
            _ => {
                if let Some(frame) = device.peek(PEER) {
                    BufMut::from(&mut buffer[..frame.payload.len()]).copy_from(frame.payload);
                    device.consume(PEER, &frame);
                }
                device.lost();
            }
        }
    }
    assert!(device.links.peers.count() <= 1 + goodbyes);
}

#[test]
fn no_seeded_input_harms_the_shared_memory_fabric() {
    input::seeded(500, feed);
}
