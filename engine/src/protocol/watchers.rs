//! What follows the end of a request, beside its holder's wait: counters, a callback, and a flush's
//! error.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ringway_fabrics::Fabric;

use super::Core;
use super::requests::{SideTable, Stage};
use crate::{Error, Peer, Status};

/// How a request with a peer failed.
pub(crate) type Failure = (Peer, Stage);

#[derive(Debug, Default)]
struct Counts {
    ended: AtomicU64,
    failed: AtomicU64,
    first_failure: OnceLock<Failure>,
}

/// Counts the requests that have ended, of those that it was [given](crate::Request::count). A clone
/// is the same counter, and any thread may read it.
///
/// ```
/// use ringway::{Counter, ThreadLevel};
///
/// let device = ringway::init(ringway::pre_init(ThreadLevel::Single)?)?;
/// let (me, sent) = (device.add_peer(&device.address())?, Counter::new());
/// for tag in 0..10 {
///     device.start_send(me, tag.into(), vec![0; 100]).count(&sent);
/// }
/// device.wait_counter(&sent, 10);
/// assert_eq!((sent.ended(), sent.failed()), (10, 0));
/// # Ok::<(), ringway::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<Counts>);

impl Counter {
    /// A counter at 0.
    pub fn new() -> Counter {
        Counter::default()
    }

    /// How many requests have ended, with success or not.
    #[inline]
    pub fn ended(&self) -> u64 {
        // Acquire: the reader may go on to use their buffers, and to read `failed`.
        self.0.ended.load(Ordering::Acquire)
    }

    /// How many of those have failed, or were cancelled.
    pub fn failed(&self) -> u64 {
        // Relaxed: `ended` orders it.
        self.0.failed.load(Ordering::Relaxed)
    }

    pub(crate) fn add(&self, failure: Option<Failure>) {
        if let Some(failure) = failure {
            // Relaxed: `ended` orders it.
            self.0.failed.fetch_add(1, Ordering::Relaxed);
            if failure.1 != Stage::Cancelled {
                self.0.first_failure.get_or_init(|| failure);
            }
        }
        // Release: see `ended`.
        self.0.ended.fetch_add(1, Ordering::Release);
    }

    /// The first failure that was no cancellation.
    pub(crate) fn first_failure(&self) -> Option<Failure> {
        self.0.first_failure.get().copied()
    }
}

#[derive(Default)]
pub(super) struct Watchers {
    pub counters: SideTable<Vec<Counter>>,
    /// The requests whose callbacks are due, in the order in which they ended.
    pub ended: VecDeque<u32>,
    /// By peer: the first failure since the last flush, of a request that nobody will wait for.
    pub unseen: BTreeMap<u32, Failure>,
}

impl<F: Fabric> Core<F> {
    /// Has the device run its handlers and callbacks after the next progress pass, and not sleep first.
    pub fn ask_for_calls(&mut self) {
        self.requests.has_calls = true;
        self.note_move();
    }

    pub fn call_at_end(&mut self, id: u32) {
        self.requests.call_at_end(id);
        if self.requests[id].is_done() {
            self.note_move();
        }
    }

    /// Frees the next request whose callback is due, and gives its number and its result.
    pub fn collect_called(&mut self) -> (u32, Result<Status, Error>) {
        let id = self.requests.next_called();
        (id, self.collect(id))
    }

    /// Has a counter count the requests that a flush waits for, and lists them.
    pub fn count_outgoing(&mut self, peer: Option<Peer>, counter: &Counter) -> Vec<u32> {
        let is_wanted = |&id: &u32| {
            let request = &self.requests[id];
            request.is_pending()
                && request.is_outgoing()
                && peer.is_none_or(|peer| peer == request.status.peer)
                && !(request.is_send() && self.outgoing[id].is_private)
        };
        let ids = Vec::from_iter(self.requests.ids().filter(is_wanted));
        ids.iter().for_each(|&id| self.requests.count(id, counter));
        ids
    }
}
