//! `FI_WAIT_FD`: the descriptor of a queue or a counter, which is readable while there is news.

use std::cell::Cell;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;

use ringway::raw::open_above_stdio;
use rustix::event::{EventfdFlags, eventfd};

use crate::completion::{Completions, Counts};
use crate::log;
use crate::object::Outcome;

/// An eventfd that is written once until it is cleared. Its owner's lock guards it.
pub struct Signal {
    event: OwnedFd,
    is_set: Cell<bool>,
}

impl Signal {
    pub fn new() -> Outcome<Signal> {
        let event = open_above_stdio(|| eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK));
        Ok(Signal {
            event: event.map_err(|it| log::refusal("make a wait object", it))?,
            is_set: Cell::new(false),
        })
    }

    pub fn descriptor(&self) -> RawFd {
        self.event.as_raw_fd()
    }

    /// Returns whether it was clear.
    pub fn set(&self) -> bool {
        let was_clear = !self.is_set.replace(true);
        if was_clear {
            // The write fails only when the count is at its limit, and so readable.
            let _ = rustix::io::write(&self.event, &1_u64.to_ne_bytes());
        }
        was_clear
    }

    pub fn clear(&self) {
        if self.is_set.replace(false) {
            // The read fails only if the program has read the descriptor itself.
            let _ = rustix::io::read(&self.event, &mut [0; 8]);
        }
    }
}

/// What a wait object tells of.
pub enum Source {
    Queue(Arc<Completions>),
    /// A counter, and its values at the last `fi_trywait`.
    Counter(Arc<Counts>, Cell<[u64; 2]>),
}

pub struct WaitObject {
    pub signal: Signal,
    source: Source,
}

impl WaitObject {
    pub fn new(source: Source) -> Outcome<WaitObject> {
        let signal = Signal::new()?;
        Ok(WaitObject { signal, source })
    }

    pub fn has_news(&self) -> bool {
        match &self.source {
            Source::Queue(completions) => !completions.borrow().is_empty(),
            Source::Counter(counts, seen) => counts.each_ref().map(Cell::get) != seen.get(),
        }
    }

    /// Returns whether the program may block on the descriptor. A counter may have changed since
    /// the program read it, so each change is answered with one `false`.
    pub fn try_wait(&self) -> bool {
        let is_idle = !self.has_news();
        if let Source::Counter(counts, seen) = &self.source {
            seen.set(counts.each_ref().map(Cell::get));
        }
        if is_idle {
            self.signal.clear();
        }
        is_idle
    }
}
