//! A send or a receive of the engine's, as the whole or a part of an [`Operation`].

use ringway::Device;
use ringway::raw::Ticket;

use super::{Operation, Progress, Request, submit};
use crate::error::Result;
use crate::status::Report;

/// One ticket, and then its result.
#[derive(Default)]
pub(crate) struct Transfer {
    ticket: Option<Ticket>,
    pub report: Report,
}

impl Transfer {
    /// None stands for a send that was complete when it started.
    pub fn new(ticket: Option<Ticket>) -> Transfer {
        let report = Report::Empty;
        Transfer { ticket, report }
    }

    /// The result, if it is done. A failure is given once.
    pub fn poll(&mut self, device: &Device) -> Option<Result> {
        let raw = device.raw();
        let Some(ticket) = self.ticket else {
            return Some(Ok(()));
        };
        self.ticket.take_if(|_| raw.is_done(ticket))?;
        let tag = raw.tag(ticket);
        let (report, result) = Report::of(raw.wait(ticket), tag);
        self.report = report;
        Some(result)
    }

    pub fn cancel(&self, device: &Device) {
        if let Some(ticket) = self.ticket {
            device.raw().cancel(ticket);
        }
    }
}

struct Keeping<T>(
    Transfer,
    #[allow(dead_code, reason = "it is only dropped")] T,
);

/// The request for a ticket that needs `kept` until it is done. That is moved, so whatever the
/// engine points to must be behind a pointer of its own.
#[inline]
pub(crate) fn keeping<T: 'static>(ticket: Ticket, kept: T) -> Request {
    submit(Keeping(Transfer::new(Some(ticket)), kept))
}

impl<T: 'static> Operation for Keeping<T> {
    fn advance(&mut self, device: &'static Device) -> Progress {
        self.0.poll(device).map_or(Progress::Idle, Progress::Done)
    }

    fn is_passive(&self) -> bool {
        true
    }

    fn report(&mut self) -> Result<Report> {
        Ok(self.0.report)
    }

    fn cancel(&mut self, device: &'static Device, _: bool) -> Result {
        self.0.cancel(device);
        Ok(())
    }
}
