//! Sending active messages: no receive is posted for them, and a [handler](crate::handlers) gets
//! each as it arrives.

use ringway_fabrics::Buf;

use crate::protocol::LONGEST_ACTIVE;
use crate::raw::{Raw, Ticket};
use crate::request::State;
use crate::{Buffer, Device, Error, Label, Peer, Request, Status};

#[cold]
fn too_long(len: usize) -> Error {
    Error::OutOfRange(format!(
        "an active message has at most {LONGEST_ACTIVE} bytes, not {len}; send a long active message"
    ))
}

impl Raw<'_> {
    /// Sends an active message to a local peer, if it can leave at once as one frame. After
    /// `false`, nothing has happened. It makes no progress.
    ///
    /// # Safety
    /// `data` is readable for `len` bytes.
    #[inline]
    pub unsafe fn try_send_active(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> bool {
        // SAFETY: the caller guarantees the bytes, which are not used after this call.
        let data = unsafe { Buf::new(data, len) };
        self.0.with(|core| core.try_send_active(to, label, data))
    }

    /// As [`Device::start_active`]. `None` means that it is already complete.
    ///
    /// # Safety
    /// `data` is a send's buffer, as [the module](crate::raw) defines that.
    #[inline(always)]
    pub unsafe fn post_active(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Result<Option<Ticket>, Error> {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let data = unsafe { Buf::new(data, len) };
        let is_sent = self.0.with(
            #[inline(always)]
            |core| core.try_send_active_tiny(to, label, data),
        );
        match len {
            _ if is_sent => Ok(None),
            ..=LONGEST_ACTIVE => Ok(self.0.post_active_slowly(to, label, data)),
            _ => Err(too_long(len)),
        }
    }

    /// As [`Device::start_active_long`].
    ///
    /// # Safety
    /// `data` is a send's buffer, as [the module](crate::raw) defines that.
    pub unsafe fn post_active_long(
        self,
        to: Peer,
        label: Label,
        data: *const u8,
        len: usize,
    ) -> Ticket {
        // SAFETY: the caller guarantees the bytes until the ticket is done.
        let data = unsafe { Buf::new(data, len) };
        self.0.wake_progress_thread_if_long(len);
        Ticket(self.0.with(|core| core.post_active_long(to, label, data)))
    }

    /// One turn of a wait that never yields or sleeps: a progress pass, and a pause if nothing
    /// moved. It does no housekeeping, so the caller also calls [`Device::progress`] now and then.
    #[inline]
    pub fn poll_once(self) {
        self.0.with(|core| core.pass_or_idle());
        self.0.between_passes();
    }

    /// Whether a peer that is ready to run may have no CPU.
    #[inline]
    pub fn is_oversubscribed(self) -> bool {
        self.0.with(|core| core.is_oversubscribed)
    }
}

impl Device {
    /// Sends an active message of at most 64 KiB, and returns once it has left. There is no order
    /// between active and tagged messages.
    #[inline]
    pub fn send_active(&self, to: Peer, label: Label, payload: &[u8]) -> Result<(), Error> {
        let raw = self.raw();
        // SAFETY: the slice is borrowed for this call, which waits for the ticket.
        let ticket = unsafe { raw.post_active(to, label, payload.as_ptr(), payload.len()) }?;
        ticket.map_or(Ok(()), |ticket| raw.wait(ticket).map(drop))
    }

    /// Starts to send the whole buffer as an active message, which goes on if the request is
    /// dropped. So a handler can answer a peer that is not reading. It cannot be cancelled.
    pub fn start_active<B: Buffer>(
        &self,
        to: Peer,
        label: Label,
        buffer: B,
    ) -> Result<Request<'_, B>, Error> {
        let len = buffer.len();
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket = unsafe { self.raw().post_active(to, label, buffer.as_ptr(), len) }?;
        let sent = State::Sent(Status::of(to, label, len));
        Ok(self.owning(ticket.map_or(sent, State::Pending), buffer))
    }

    /// Sends a *long* active message, of any length. It keeps its place among the short ones, but
    /// only its status travels at first: a handler from [`Device::on_active_tag`] then says where the
    /// payload lands. This returns once the payload has left, and so needs that handler to have run.
    pub fn send_active_long(&self, to: Peer, label: Label, payload: &[u8]) -> Result<(), Error> {
        let raw = self.raw();
        // SAFETY: the slice is borrowed for this call, which waits for the ticket.
        let ticket = unsafe { raw.post_active_long(to, label, payload.as_ptr(), payload.len()) };
        raw.wait(ticket).map(drop)
    }

    /// Starts a [`Device::send_active_long`] of the whole buffer, which goes on if the request is
    /// dropped.
    pub fn start_active_long<B: Buffer>(
        &self,
        to: Peer,
        label: Label,
        buffer: B,
    ) -> Request<'_, B> {
        // SAFETY: the request, or the device after it, keeps the buffer until the ticket is done.
        let ticket =
            unsafe { (self.raw()).post_active_long(to, label, buffer.as_ptr(), buffer.len()) };
        self.owning(State::Pending(ticket), buffer)
    }

    #[inline(never)]
    fn post_active_slowly(&self, to: Peer, label: Label, data: Buf<'static>) -> Option<Ticket> {
        self.with(|core| {
            (!core.try_send_active(to, label, data))
                .then(|| Ticket(core.post_active(to, label, data)))
        })
    }
}
