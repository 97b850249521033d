//! The typed atomics of a window, at its owner and at a peer.

use std::fmt;
use std::ptr::NonNull;

use ringway_fabrics::BufMut;

use super::{RemoteWindow, Window};
use crate::protocol::{Operation, Update};
use crate::raw::Ticket;
use crate::{AtomicOp, Element, Error, Request};

/// Where a nonblocking atomic leaves the element's old value.
pub struct Fetched<T>(Slot<T>);

enum Slot<T> {
    Ready(T),
    /// A box that the engine fills in.
    Boxed(NonNull<T>),
}

// SAFETY: it owns its box.
unsafe impl<T: Element> Send for Fetched<T> {}

impl<T: Element> Fetched<T> {
    /// What the element was, or 0 if the atomic has failed.
    #[inline]
    pub fn get(&self) -> T {
        match self.0 {
            Slot::Ready(old) => old,
            // SAFETY: a request gives this up only once it has ended.
            Slot::Boxed(old) => unsafe { old.read() },
        }
    }
}

impl<T> Drop for Fetched<T> {
    #[inline]
    fn drop(&mut self) {
        if let Slot::Boxed(old) = self.0 {
            // SAFETY: it was made from a box, and its request has ended.
            drop(unsafe { Box::from_raw(old.as_ptr()) });
        }
    }
}

impl<T: Element> fmt::Debug for Fetched<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Fetched").field(&self.get()).finish()
    }
}

impl<B> Window<'_, B> {
    /// As [`RemoteWindow::atomic`], at the owner. It fails if the window's atomics are its adapter's.
    pub fn atomic<T: Element>(&self, offset: usize, op: AtomicOp<T>) -> Result<T, Error> {
        let (key, size, mut old) = (&self.exposed.key, size_of::<T>(), T::default());
        key.check_range(offset, size)?;
        key.check_alignment(offset, size)?;
        if key.adapter_atomics != 0 {
            return Err(Error::Unreachable(
                "the window's atomics are its adapter's, so its owner has none; expose it with Atomics::Processor".into(),
            ));
        }
        self.exposed.device.with(|core| core.fence_window_stores());
        // SAFETY: the range is within the window.
        let element = unsafe { BufMut::new(self.as_ptr().add(offset), size) };
        (Operation::Update(Update::new(op))
            .apply(element, bytemuck::bytes_of_mut(&mut old).into()))
        .expect("the element is aligned");
        self.exposed.device.with(|core| core.note_window_store());
        Ok(old)
    }
}

impl<'device> RemoteWindow<'device> {
    /// Updates the element at an offset atomically, and returns what it was.
    #[inline(always)]
    pub fn atomic<T: Element>(&self, offset: usize, op: AtomicOp<T>) -> Result<T, Error> {
        let (operation, mut old) = (Operation::Update(Update::new(op)), T::default());
        self.run(operation, offset, bytemuck::bytes_of_mut(&mut old).into())?;
        Ok(old)
    }

    /// Starts a [`RemoteWindow::atomic`]. It cannot be cancelled, and goes on if the request is dropped.
    #[inline]
    pub fn start_atomic<T: Element>(
        &self,
        offset: usize,
        op: AtomicOp<T>,
    ) -> Result<Request<'device, Fetched<T>>, Error> {
        if self.as_ptr().is_some() {
            // Through a mapping it ends at once, so it needs no box.
            let old = Fetched(Slot::Ready(self.atomic(offset, op)?));
            return Ok(self.request(None, size_of::<T>(), old));
        }
        let into = NonNull::from(Box::leak(Box::default()));
        let old = Fetched(Slot::Boxed(into));
        // SAFETY: the request, or the device after it, keeps the box until the ticket is done.
        let ticket = unsafe { self.post_atomic(offset, op, into.as_ptr()) }?;
        Ok(self.request(ticket, size_of::<T>(), old))
    }

    /// Starts a [`RemoteWindow::atomic`]. `None` means that it is already done.
    ///
    /// # Safety
    /// `old` is null, or stays valid and otherwise unused until the ticket is done. It may have any
    /// alignment.
    #[inline(always)]
    pub unsafe fn post_atomic<T: Element>(
        &self,
        offset: usize,
        op: AtomicOp<T>,
        old: *mut T,
    ) -> Result<Option<Ticket>, Error> {
        let len = if old.is_null() { 0 } else { size_of::<T>() };
        // SAFETY: the caller guarantees the element until the ticket is done.
        let old = unsafe { BufMut::new(old.cast(), len) };
        self.start(Operation::Update(Update::new(op)), offset, old)
    }

    /// Adds to a 64-bit word, wrapping round, and returns what it was.
    #[inline(always)]
    pub fn fetch_add(&self, offset: usize, value: u64) -> Result<u64, Error> {
        self.atomic(offset, AtomicOp::Add(value))
    }

    /// Makes a 64-bit word `new` if it is `expected`, and returns what it was.
    #[inline(always)]
    pub fn compare_swap(&self, offset: usize, expected: u64, new: u64) -> Result<u64, Error> {
        self.atomic(offset, AtomicOp::CompareSwap { expected, new })
    }
}
