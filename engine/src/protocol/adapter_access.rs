//! One-sided operations that the target's adapter carries out.
//!
//! An adapter has two atomics, fetch-and-add and compare-and-swap, both of an aligned 64-bit word. Any
//! other is a loop of compare-and-swaps on the word that holds the element.

use std::ptr::NonNull;

use ringway_fabrics::{Access, BufMut, Fabric, Link, MemoryDescriptor, Rdma};

use super::atomic::{AtomicOp, Update, bits_of, store_bits};
use super::one_sided::{Operation, Place};
use super::requests::{Purpose, Stage};
use super::{Core, network};

/// An operation that an adapter has been given.
pub(super) struct AdapterAccess {
    operation: Operation,
    place: Place,
    local: BufMut<'static>,
    /// For an atomic.
    word: Option<Word>,
}

/// The word that holds an atomic's element.
struct Word {
    remote: MemoryDescriptor,
    /// Where the element is in the word.
    skew: usize,
    /// What the last compare-and-swap expected, unless the adapter has the atomic itself.
    expected: Option<u64>,
    /// A box, in which the adapter leaves what the word was.
    seen: NonNull<u64>,
}

impl Word {
    fn element(&self, update: Update, word: u64) -> u64 {
        bits_of(&word.to_ne_bytes()[self.skew..][..update.element.size()])
    }

    /// What the word becomes.
    fn result(&self, update: Update, word: u64) -> u64 {
        let mut bytes = word.to_ne_bytes();
        let element = &mut bytes[self.skew..][..update.element.size()];
        store_bits(update.result(bits_of(element)), element.into());
        u64::from_ne_bytes(bytes)
    }

    /// The next access, if the word is thought to hold `guess`.
    fn access(&mut self, update: Update, guess: u64) -> Access {
        match (update.op, update.element.size()) {
            (AtomicOp::Add(term), 8) if update.is_integer_add() => Access::FetchAdd(term),
            (AtomicOp::CompareSwap { expected, new }, 8) => Access::CompareSwap { expected, new },
            _ => Access::CompareSwap {
                expected: *self.expected.insert(guess),
                new: self.result(update, guess),
            },
        }
    }
}

impl Drop for Word {
    fn drop(&mut self) {
        // SAFETY: it was made from a box. A word is dropped only once its access or its link has ended.
        drop(unsafe { Box::from_raw(self.seen.as_ptr()) });
    }
}

impl<F: Fabric> Core<F> {
    /// Gives request `id` to the adapter. `window` describes the window's first byte.
    pub(super) fn post_to_adapter(
        &mut self,
        (link, id): (Link, u32),
        (operation, place): (Operation, Place),
        window: MemoryDescriptor,
        local: BufMut<'static>,
    ) {
        let target = window.at(place.offset);
        let mut posted = AdapterAccess {
            operation,
            place,
            local,
            word: None,
        };
        let access = match operation {
            Operation::Write => Access::Write,
            Operation::Read => Access::Read,
            Operation::Verify(_) => unreachable!("only the owner can verify a registration"),
            Operation::Update(update) => {
                let skew = target.address as usize % 8;
                posted.word = Some(Word {
                    remote: target.at(skew.wrapping_neg()),
                    skew,
                    expected: None,
                    seen: NonNull::from(Box::leak(Box::new(0))),
                });
                return self.post_atomic(link, id, (posted, update), 0);
            }
        };
        self.one_sided.with_adapter.set(id, Some(posted));
        network(&mut self.fabric).post(link, access, target, local, id);
    }

    fn post_atomic(
        &mut self,
        link: Link,
        id: u32,
        (mut posted, update): (AdapterAccess, Update),
        guess: u64,
    ) {
        let word = posted.word.as_mut().expect("an atomic has a word");
        let (access, remote) = (word.access(update, guess), word.remote);
        // SAFETY: the table keeps the box until the access or its link has ended.
        let seen = unsafe { BufMut::new(word.seen.as_ptr().cast(), 8) };
        self.one_sided.with_adapter.set(id, Some(posted));
        network(&mut self.fabric).post(link, access, remote, seen, id);
    }

    /// Takes an adapter's completion. Returns whether it was that of an access.
    pub(super) fn on_accessed(&mut self, link: Link, id: u32, is_done: bool) -> bool {
        if (self.requests.get(id)).is_none_or(|it| it.purpose != Purpose::Access) {
            return false;
        }
        let posted = self.one_sided.with_adapter[id].take();
        let posted = posted.expect("only an adapter ends an access this way");
        match (posted.operation, &posted.word) {
            // The owner's processor must not stand in for its adapter.
            (_, Some(_)) if !is_done => self.requests.end(id, Stage::Refused),
            (Operation::Update(update), Some(word)) => {
                // SAFETY: the box is the word's, and the adapter has finished with it.
                let seen = unsafe { word.seen.read() };
                // An update that would change nothing took effect when the word was read.
                if word.expected.is_some_and(|it| it != seen) && word.result(update, seen) != seen {
                    self.post_atomic(link, id, (posted, update), seen);
                } else {
                    store_bits(word.element(update, seen), posted.local);
                    self.requests.complete(id);
                }
            }
            _ if is_done => {
                self.note_direct_writes(id, usize::MAX);
                self.requests.complete(id);
            }
            (operation, _) => {
                self.request_access((link, id), operation, posted.place, posted.local)
            }
        }
        true
    }
}
