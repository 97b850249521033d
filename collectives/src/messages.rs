//! A team's messages. A guest's are private, so that its program's receives never meet them.

use ringway::layer::Layer;
use ringway::raw::{Pieces, Ticket};
use ringway::{Device, Filter, Label, Peer, Status};
use ringway_datatypes::{Data, Span};

/// The device's messages, or its private ones.
#[derive(Clone, Copy)]
pub(crate) struct Messages {
    pub device: &'static Device,
    pub are_private: bool,
}

fn contiguous(data: &Data) -> Span {
    data.span().expect("a guest's data is contiguous")
}

impl Messages {
    /// `None` means that the send is already complete.
    #[inline(always)]
    pub fn post_send(self, to: Peer, label: Label, data: &Data) -> Option<Ticket> {
        if !self.are_private {
            return data.post_send(self.device.raw(), to, label);
        }
        let span = contiguous(data);
        // SAFETY: the span's maker guarantees that it is valid until the operation is done.
        unsafe { Layer(self.device).post_send(to, label, span.start(), span.len()) }
    }

    #[inline(always)]
    pub fn post_receive(self, (from, tag): (Peer, u64), data: &Data) -> Ticket {
        if !self.are_private {
            return data.post_receive(self.device.raw(), Filter::exactly(from, tag));
        }
        let span = contiguous(data);
        // SAFETY: the span's maker guarantees that it is valid until the operation is done.
        unsafe { Layer(self.device).post_receive((from, tag), span.start(), span.len()) }
    }

    /// # Safety
    /// `pieces` stays alive and in place until the ticket is done.
    #[inline(always)]
    pub unsafe fn post_receive_pieces(
        self,
        (from, tag): (Peer, u64),
        pieces: &(dyn Pieces + 'static),
        len: usize,
    ) -> Ticket {
        let (device, filter) = (self.device, Filter::exactly(from, tag));
        // SAFETY: the caller guarantees the pieces until the ticket is done.
        unsafe {
            match self.are_private {
                true => Layer(device).post_receive_pieces((from, tag), pieces.into(), len),
                false => device.raw().post_receive_pieces(filter, pieces.into(), len),
            }
        }
    }

    /// The oldest message that waits and passes `filter`. With none, a named sender is watched.
    pub fn peek(self, filter: Filter) -> Option<Status> {
        match self.are_private {
            true => Layer(self.device).peek_message(filter),
            false => self.device.raw().peek_message(filter),
        }
    }
}
