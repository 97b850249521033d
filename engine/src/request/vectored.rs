//! Vectored sends and receives. A message is its parts one after another, and keeps no trace of
//! them, so either end may use one buffer or any others.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::slice;

use super::{Buffer, Request, Scope, State};
use crate::raw::Part;
use crate::{Device, Error, Filter, Label, Peer, Status};

/// # Safety
/// `T` is [`IoSlice`] or [`IoSliceMut`].
unsafe fn as_parts<T>(slices: &[T]) -> &[Part] {
    // SAFETY: the standard library guarantees both types the layout of `iovec`, which `Part` has.
    unsafe { slice::from_raw_parts(slices.as_ptr().cast(), slices.len()) }
}

fn parts_of<B: Buffer>(buffers: &mut [B]) -> Vec<Part> {
    Vec::from_iter(buffers.iter_mut().map(|buffer| Part {
        len: buffer.len(),
        start: buffer.as_mut_ptr(),
    }))
}

impl Device {
    /// As [`Device::send`], of any number of parts. Any receive can match the message.
    pub fn send_vectored(&self, to: Peer, label: Label, parts: &[IoSlice]) -> Result<(), Error> {
        // SAFETY: the slices are borrowed for this call, which returns only when they are free.
        unsafe { self.raw().send_vectored(to, label, as_parts(parts)) }
    }

    /// As [`Device::receive`], and fills any number of parts in order. It can match any message.
    pub fn receive_vectored(
        &self,
        filter: Filter,
        parts: &mut [IoSliceMut],
    ) -> Result<Status, Error> {
        // SAFETY: the slices are borrowed exclusively for this call, which waits for the ticket.
        (self.raw()).wait(unsafe { self.raw().post_receive_vectored(filter, as_parts(parts)) })
    }

    /// Starts a [`Device::send_vectored`].
    pub fn start_send_vectored<B: Buffer>(
        &self,
        to: Peer,
        label: Label,
        mut parts: Vec<B>,
    ) -> Request<'_, Vec<B>> {
        // SAFETY: the request, or the device after it, keeps the buffers until the ticket is done.
        let state = unsafe { self.vectored_state(to, label, &parts_of(&mut parts)) };
        self.owning(state, parts)
    }

    /// Starts a [`Device::receive_vectored`]. Each part's length stays as it is.
    pub fn start_receive_vectored<B: Buffer>(
        &self,
        filter: Filter,
        mut parts: Vec<B>,
    ) -> Request<'_, Vec<B>> {
        // SAFETY: the request, or the device after it, keeps the buffers until the ticket is done.
        let ticket = unsafe { (self.raw()).post_receive_vectored(filter, &parts_of(&mut parts)) };
        self.owning(State::Pending(ticket), parts)
    }

    /// # Safety
    /// The parts stay in place and unchanged until the ticket is done.
    unsafe fn vectored_state(&self, to: Peer, label: Label, parts: &[Part]) -> State {
        // SAFETY: the caller guarantees the parts.
        match unsafe { self.raw().post_send_vectored(to, label, parts) } {
            Some(ticket) => State::Pending(ticket),
            None => State::Sent(Status::of(to, label, parts.iter().map(|it| it.len).sum())),
        }
    }
}

impl<'s> Scope<'s, '_> {
    /// As [`Device::start_send_vectored`]. Only the bytes stay borrowed, and not their list.
    pub fn start_send_vectored(
        &self,
        to: Peer,
        label: Label,
        parts: &[IoSlice<'s>],
    ) -> Request<'s, ()> {
        // SAFETY: the borrows last until the scope has waited for the ticket.
        let state = unsafe { self.device.vectored_state(to, label, as_parts(parts)) };
        self.borrowing(state, MaybeUninit::new(()))
    }

    /// As [`Device::start_receive_vectored`].
    pub fn start_receive_vectored(
        &self,
        filter: Filter,
        parts: Vec<IoSliceMut<'s>>,
    ) -> Request<'s, Vec<IoSliceMut<'s>>> {
        // SAFETY: the borrows last until the scope has waited for the ticket, and only the request
        // gives them back.
        let ticket = unsafe { (self.device.raw()).post_receive_vectored(filter, as_parts(&parts)) };
        self.borrowing(State::Pending(ticket), MaybeUninit::new(parts))
    }
}
