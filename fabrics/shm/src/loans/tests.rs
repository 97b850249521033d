//! A lender and a borrower, with no device between them.

use super::lender::IDLE_SWEEPS;
use super::mapping::Shape;
use super::*;

const MIB: usize = 1 << 20;

fn never(_: u32, _: *const u8) -> bool {
    false
}

struct Pair {
    lender: Lender,
    borrower: Borrower,
    grants: usize,
}

impl Pair {
    fn new(limit: usize) -> Pair {
        Pair {
            lender: Lender::new(limit, true),
            borrower: Borrower::default(),
            grants: 0,
        }
    }

    /// The number and the stamp of a buffer that is full of `byte`.
    fn send(&mut self, len: usize, byte: u8) -> (u32, u32) {
        let lease = self.lender.take(len, &never).unwrap();
        // SAFETY: the lease has these bytes.
        unsafe { lease.start().write_bytes(byte, len) };
        let number = lease.number();
        let stamp = self.lender.stamp(number, |key, file| {
            self.grants += 1;
            self.borrower.accept(map_granted(key, Ok(file))).is_ok()
        });
        self.lender.queue(lease, 0);
        self.lender.mark_sent(number, stamp.unwrap());
        (number, stamp.unwrap())
    }

    fn pass(&mut self, len: usize, byte: u8) -> Lease {
        let (number, stamp) = self.send(len, byte);
        self.borrower.borrow(number, stamp, len).unwrap()
    }
}

fn is_all(lease: &Lease, byte: u8) -> bool {
    // SAFETY: the lease has these bytes.
    let bytes = unsafe { std::slice::from_raw_parts(lease.start(), lease.len()) };
    bytes.iter().all(|&it| it == byte)
}

#[test]
fn a_forged_frame_gets_no_buffer() {
    let mut pair = Pair::new(MIB);
    let (number, stamp) = pair.send(1000, 1);
    let mut borrow = |number, stamp, len| pair.borrower.borrow(number, stamp, len);
    assert!(borrow(number, stamp, 1025).is_none());
    assert!(borrow(number, 0, 1000).is_none());
    assert!(borrow(number + 256, stamp, 1).is_none());
    assert!(borrow(1 << INDEX_BITS, stamp, 1).is_none());
    assert!(borrow(u32::MAX, stamp, 1).is_none());
    assert!(is_all(&borrow(number + 255, stamp, 1024).unwrap(), 0));
    let held = borrow(number, stamp, 1000).unwrap();
    assert!(borrow(number, stamp + 1, 1000).is_none());
    assert!(is_all(&held, 1));
}

#[test]
fn a_segment_that_is_shorter_than_its_key_says_is_refused() {
    let file = crate::segment::Memfd::new("test", MIB).unwrap();
    let accepts = |class, count, segment| {
        let granted = map_granted(Shape { class, count }.key(segment), Ok(&file));
        Borrower::default().accept(granted).is_ok()
    };
    assert!(accepts(16, 8, 0));
    assert!(!accepts(16, 16, 0) && !accepts(40, 1, 0) && !accepts(200, 1, 0));
    assert!(!accepts(0, 1 << 15, 0) && !accepts(16, 8, MOST_SEGMENTS));
}

#[test]
fn a_forged_return_frees_no_buffer_that_this_process_still_writes() {
    let mut pair = Pair::new(64 * MIB);
    let (number, stamp) = pair.send(32 * MIB, 1);
    drop(pair.borrower.borrow(number, stamp, 1));
    let unsent = pair.lender.take(32 * MIB, &never).unwrap();
    assert_eq!(unsent.number(), number);
    for stamp in [stamp, stamp + 1] {
        drop(pair.borrower.borrow(number, stamp, 1));
        pair.lender.on_returned(stamp);
        assert_ne!(pair.lender.take(32 * MIB, &never).unwrap().number(), number);
    }
}

#[test]
fn a_repeated_stamp_frees_its_own_use_of_a_buffer_and_no_later_one() {
    let mut pair = Pair::new(0);
    let first = pair.pass(100, 1);
    assert_eq!(pair.borrower.returned(), 0);
    let number = first.number();
    drop(first);
    let stamp = pair.borrower.returned();
    pair.lender.on_returned(stamp);
    let second = pair.pass(100, 2);
    assert_eq!(second.number(), number);
    pair.lender.on_returned(stamp);
    assert!(!pair.lender.has_room(100, &never));
}

#[test]
fn buffers_that_are_held_for_good_neither_block_nor_multiply_the_rest() {
    let mut pair = Pair::new(256 * MIB);
    let held = Vec::from_iter((0..2000).map(|_| pair.pass(100, 7)));
    let numbers = (0..50_000).map(|_| pair.pass(100, 8).number());
    assert!(std::collections::HashSet::<u32>::from_iter(numbers).len() < held.len() / 4);
    assert!(held.iter().all(|it| is_all(it, 7)) && pair.grants <= 3);
}

#[test]
fn at_the_limit_any_buffer_that_comes_back_makes_room() {
    for count in [1, 5, 200, 1000] {
        let mut pair = Pair::new(count * LEAST_CHARGE);
        let mut held = Vec::from_iter((0..count).map(|_| pair.pass(1, 0)));
        let mut random = fastrand::Rng::with_seed(count as u64);
        for _ in 0..300 {
            assert!(!pair.lender.has_room(1, &never));
            held.swap_remove(random.usize(..count));
            assert!((0..count.div_ceil(255)).any(|_| pair.lender.has_room(1, &never)));
            held.push(pair.pass(1, 0));
        }
    }
}

#[test]
fn an_idle_segment_is_retired_and_its_number_serves_another() {
    let mut pair = Pair::new(256 * MIB);
    let (held, idle) = (pair.pass(100, 1), pair.pass(MIB, 2).number());
    (1..IDLE_SWEEPS).for_each(|_| pair.lender.sweep(&never));
    assert!(
        pair.borrower
            .borrow(idle, STAMP_BITS, 1)
            .is_some_and(|it| is_all(&it, 2))
    );
    pair.lender.sweep(&never);
    assert!(pair.borrower.borrow(idle, STAMP_BITS, 1).is_none());
    let next = pair.pass(5000, 3);
    assert_eq!((next.number(), pair.grants), (idle, 3));
    assert!(is_all(&held, 1) && is_all(&next, 3));
}

#[test]
fn bursts_of_many_sizes_keep_a_bounded_number_of_bytes() {
    let mut lender = Lender::new(64 * MIB, false);
    for class in 14..26 {
        let count = (64 * MIB) >> class;
        drop(Vec::from_iter(
            (0..count).map(|_| lender.take(1 << class, &never).unwrap()),
        ));
        assert!(lender.used_bytes() <= 6 * 64 * MIB);
    }
}
