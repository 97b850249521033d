//! A domain's progress thread, which gives automatic progress and signals wait objects.
//!
//! A program that blocks on a descriptor makes no progress, and cannot know when a device needs its
//! next liveness check or retry. So a wait object starts the thread too.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::thread::JoinHandle;

use ringway::raw::{DeviceGroup, spawn_with_signals_blocked};

use crate::domain::Domain;
use crate::log;
use crate::object::Outcome;
use crate::wait_object::{Source, WaitObject};

/// The domain's lock guards it.
#[derive(Default)]
pub struct Background {
    /// The program has asked for `FI_PROGRESS_AUTO`.
    pub is_automatic: bool,
    thread: RefCell<Option<JoinHandle<()>>>,
    wait_objects: RefCell<Vec<Weak<WaitObject>>>,
    /// The program has been told that it may block, and no wait object has been signalled since.
    is_awaited: Cell<bool>,
    is_closing: Cell<bool>,
}

impl Background {
    /// Returns what [`DeviceGroup::progress_in_background`] asks.
    fn signal_news(&self) -> Option<bool> {
        self.wait_objects.borrow_mut().retain(|object| {
            let Some(object) = object.upgrade() else {
                return false;
            };
            if object.has_news() && object.signal.set() {
                self.is_awaited.set(false);
            }
            true
        });
        (!self.is_closing.get()).then_some(self.is_awaited.get())
    }
}

struct Borrowed(*const Domain);

// SAFETY: the thread touches the domain only under its lock.
unsafe impl Send for Borrowed {}

impl Borrowed {
    fn serve(self) {
        // SAFETY: an open domain stays in its `Arc`, and closing it joins this thread first.
        let domain = unsafe { &*self.0 };
        if let Err(error) = domain.progress_in_background(|| domain.background.signal_news()) {
            log::warn(format_args!("automatic progress has stopped: {error}"));
        }
    }
}

impl Domain {
    /// Starts the thread, unless it runs. The caller does not hold the lock, of which there may be
    /// none yet.
    pub fn start_background(&self) -> Outcome {
        self.add_lock()?;
        self.locked(|| {
            let (mut thread, domain) = (self.background.thread.borrow_mut(), Borrowed(self));
            if thread.is_none() {
                let started = spawn_with_signals_blocked("ringway", move || domain.serve());
                *thread = Some(started.map_err(|it| log::refusal("start a progress thread", it))?);
            }
            Ok(())
        })
    }

    pub fn stop_background(&self) {
        let thread = self.locked(|| {
            self.background.is_closing.set(true);
            self.wake_background();
            self.background.thread.take()
        });
        // The thread has printed its panic, if any.
        let _ = thread.map(JoinHandle::join);
    }

    /// The thread signals the result for as long as that lives. It must be dropped under the lock.
    pub fn watch(&self, source: Source) -> Outcome<Rc<WaitObject>> {
        let object = Rc::new(WaitObject::new(source)?);
        (self.background.wait_objects.borrow_mut()).push(Rc::downgrade(&object));
        Ok(object)
    }

    /// Follows a `fi_trywait` after which the program blocks.
    pub fn hand_over(&self) {
        self.background.is_awaited.set(true);
        self.wake_background();
    }
}
