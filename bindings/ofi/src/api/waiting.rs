//! How a program waits on a queue or a counter: `FI_GETWAIT` and `fi_trywait`.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use ringway::raw::DeviceGroup;

use super::counter::Counter;
use super::events::Events;
use super::queue::Queue;
use crate::domain::Domain;
use crate::object::{Outcome, require, return_status};
use crate::sys::*;
use crate::wait_object::{Source, WaitObject};

/// One of the `FI_WAIT_` values.
#[derive(Clone, Copy)]
pub struct WaitKind(c_int);

impl WaitKind {
    pub fn new(kind: c_int) -> Outcome<WaitKind> {
        let is_known = matches!(
            kind,
            FI_WAIT_NONE | FI_WAIT_UNSPEC | FI_WAIT_FD | FI_WAIT_YIELD
        );
        require(is_known, FI_ENOSYS).map(|()| WaitKind(kind))
    }

    pub fn can_block(self) -> bool {
        self.0 != FI_WAIT_NONE
    }

    /// Where the kind is left to the provider, the descriptor is made when the program asks for it.
    pub fn has_descriptor(self) -> bool {
        matches!(self.0, FI_WAIT_UNSPEC | FI_WAIT_FD)
    }

    /// # Safety
    /// `argument` is null, or a writable `int` for these two commands.
    pub unsafe fn control(
        self,
        command: c_int,
        argument: *mut c_void,
        descriptor: impl FnOnce() -> Outcome<c_int>,
    ) -> Outcome {
        require(matches!(command, FI_GETWAIT | FI_GETWAITOBJ), FI_ENOSYS)?;
        require(!argument.is_null(), FI_EINVAL)?;
        let answer = match (command, self.has_descriptor()) {
            (FI_GETWAIT, true) => descriptor()?,
            (FI_GETWAIT, false) => return Err(FI_ENODATA),
            (_, true) => FI_WAIT_FD,
            (_, false) => self.0,
        };
        // SAFETY: the caller guarantees an `int`.
        unsafe { argument.cast::<c_int>().write(answer) };
        Ok(())
    }
}

/// What queues and counters have in common. The domain's lock guards the wait object.
pub struct Waiting {
    pub kind: WaitKind,
    object: RefCell<Option<Rc<WaitObject>>>,
}

impl Waiting {
    pub fn new(kind: c_int) -> Outcome<Waiting> {
        let (kind, object) = (WaitKind::new(kind)?, RefCell::default());
        Ok(Waiting { kind, object })
    }

    /// Runs `work` under the lock, on the wait object, which is made at its first use.
    pub fn with<T>(
        &self,
        domain: &Domain,
        source: Source,
        work: impl FnOnce(&WaitObject) -> T,
    ) -> Outcome<T> {
        require(self.kind.has_descriptor(), FI_EINVAL)?;
        domain.start_background()?;
        domain.locked(|| {
            let mut object = self.object.borrow_mut();
            Ok(work(match &*object {
                Some(object) => object,
                None => object.insert(domain.watch(source)?),
            }))
        })
    }

    /// # Safety
    /// As for [`WaitKind::control`].
    pub unsafe fn control(
        &self,
        domain: &Domain,
        source: Source,
        command: c_int,
        argument: *mut c_void,
    ) -> Outcome {
        let descriptor = || self.with(domain, source, |it| it.signal.descriptor());
        // SAFETY: the caller guarantees that the argument suits the command.
        unsafe { self.kind.control(command, argument, descriptor) }
    }

    /// Makes the descriptor readable, if there is one. The caller holds the lock.
    pub fn signal(&self) {
        if let Some(object) = &*self.object.borrow() {
            object.signal.set();
        }
    }

    pub fn close(&self, domain: &Domain) {
        domain.locked(|| drop(self.object.take()));
    }
}

/// Makes progress, and returns whether the program may block.
pub fn try_wait_on(domain: &Domain, object: &WaitObject) -> bool {
    domain.progress();
    let may_block = object.try_wait();
    if may_block {
        domain.hand_over();
    }
    may_block
}

pub unsafe extern "C" fn try_wait(_fabric: Handle, handles: *const Handle, count: c_int) -> c_int {
    return_status(|| {
        require(count == 0 || count > 0 && !handles.is_null(), FI_EINVAL)?;
        (0..count as usize).try_for_each(|nth| {
            // SAFETY: the program guarantees `count` handles.
            let handle = unsafe { *handles.add(nth) };
            let may_block = match handle.class()? {
                FI_CLASS_CQ => handle.get::<Queue>()?.try_wait(),
                FI_CLASS_CNTR => handle.get::<Counter>()?.try_wait(),
                _ => handle.get::<Events>()?.try_wait(),
            };
            require(may_block?, FI_EAGAIN)
        })
    })
}
