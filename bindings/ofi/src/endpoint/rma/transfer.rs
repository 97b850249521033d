//! Long reads and writes. After its request, the origin sends a write's bytes as a tagged message.
//! The target sends one back, with any refusal in its label, and with a read's bytes.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use ringway::raw::{Pieces, Ticket};
use ringway::{Error, Filter, Label, Peer, Status};

use super::origin::{Access, Started};
use super::target::Admitted;
use super::wire::{Action, Kind, Request, tags_of};
use crate::endpoint::Endpoint;
use crate::endpoint::operation::{HAS_DATA, Operation, Retained};
use crate::log;
use crate::memory::{Memory, Scatter};
use crate::regions::Refusal;

/// One end's share of a transfer, which its requests retain.
pub struct Transfer {
    /// The memory, if it is in several parts.
    scatter: Option<Scatter>,
    role: Role,
}

enum Role {
    Origin {
        to: Peer,
        started: Started,
        /// How many of its requests have not ended.
        left: Cell<u8>,
        failure: RefCell<Option<Result<Refusal, Error>>>,
    },
    /// With the tag of the reply that is due once a write has arrived.
    Target(Admitted, Option<u64>),
}

const NOTHING: Memory = Memory::Whole(ptr::null_mut(), 0);

/// The mask is that of the program's receives, so the device needs no further index.
fn filter(from: Peer, tag: u64) -> Filter {
    Filter {
        from: Some(from),
        tag,
        ignore: HAS_DATA,
    }
}

fn retain(memory: Memory, is_send: bool, role: Role) -> Rc<Retained> {
    let scatter = match memory {
        Memory::Whole(..) => None,
        Memory::Parts(parts) => Some(Scatter {
            parts: parts.to_vec(),
            is_send,
        }),
    };
    Rc::new(Retained::Transfer(Box::new(Transfer { scatter, role })))
}

fn pieces_of(retained: &Retained) -> NonNull<dyn Pieces> {
    let Retained::Transfer(transfer) = retained else {
        unreachable!("a transfer's requests retain the transfer")
    };
    NonNull::from(transfer.scatter.as_ref().expect("it has parts") as &dyn Pieces)
}

impl Endpoint {
    /// # Safety
    /// The access's memory is valid until its completion.
    #[inline(never)]
    pub(super) unsafe fn start_transfer(&self, to: Peer, access: &Access) {
        self.rma.transfers_started.update(|it| it + 1);
        let (number, is_write) = (
            self.rma.transfers_started.get(),
            access.action == Action::Write,
        );
        let [outward, back] = tags_of(number);
        let role = Role::Origin {
            to,
            started: Started::of(access),
            left: Cell::new(1 + u8::from(is_write)),
            failure: RefCell::default(),
        };
        let (memory, reply) = match is_write {
            true => (access.input, NOTHING),
            false => (access.output, access.output),
        };
        let transfer = retain(memory, is_write, role);
        *self.rma.targets.borrow_mut().transfers(to) += 1;
        let request = self.rma.staging(self.stage_general(access, number));
        if !self.try_send_active(to, Kind::label(Kind::GENERAL), request) {
            self.queue_active(to, Kind::label(Kind::GENERAL), request);
        }
        // SAFETY: the caller guarantees the memory until the completion, which follows both requests.
        unsafe {
            if is_write {
                self.send_for(&transfer, to, outward, memory);
            }
            self.receive_for(&transfer, filter(to, back), reply);
        }
    }

    pub(super) fn serve_transfer(
        &self,
        from: Peer,
        request: &Request,
        admitted: Result<Admitted, Refusal>,
    ) {
        let ([inward, back], is_write) =
            (tags_of(request.transfer), request.action == Action::Write);
        let admitted = match admitted {
            Ok(admitted) => admitted,
            Err(refusal) => {
                if is_write {
                    let raw = self.device.raw();
                    // SAFETY: the buffer is empty, so the message is discarded.
                    raw.detach(unsafe {
                        raw.post_receive(filter(from, inward), ptr::null_mut(), 0)
                    });
                }
                return self.send_bare(from, back, refusal as u32);
            }
        };
        let parts = admitted.located.parts.clone();
        let memory = match &parts[..] {
            [only] => Memory::Whole(only.iov_base.cast(), only.iov_len),
            parts => Memory::Parts(parts),
        };
        let transfer = retain(
            memory,
            !is_write,
            Role::Target(admitted, is_write.then_some(back)),
        );
        // SAFETY: the memory is in regions, which cannot close while the transfer holds them.
        unsafe {
            match is_write {
                true => self.receive_for(&transfer, filter(from, inward), memory),
                false => self.send_for(&transfer, from, back, memory),
            }
        }
    }

    fn send_bare(&self, to: Peer, tag: u64, data: u32) {
        let raw = self.device.raw();
        // SAFETY: the buffer is empty.
        let ticket = unsafe { raw.post_awaited_send(to, Label { tag, data }, ptr::null(), 0) };
        ticket.into_iter().for_each(|it| raw.detach(it));
    }

    /// # Safety
    /// The memory is the transfer's, and is readable until the transfer is dropped.
    unsafe fn send_for(&self, transfer: &Rc<Retained>, to: Peer, tag: u64, memory: Memory) {
        let (raw, label, len) = (self.device.raw(), Label::from(tag), memory.len());
        // SAFETY: the caller guarantees the memory, and the request retains the transfer.
        let ticket = unsafe {
            match memory {
                Memory::Whole(start, _) => raw.post_send(to, label, start, len),
                Memory::Parts(_) => {
                    Some(raw.post_send_pieces(to, label, pieces_of(transfer), len, false))
                }
            }
        };
        match (ticket, &**transfer) {
            (None, Retained::Transfer(it)) => self.end_request(it, Ok(None)),
            _ => ticket
                .into_iter()
                .for_each(|it| self.track_for(transfer, it)),
        }
    }

    /// # Safety
    /// The memory is empty or the transfer's, and is writable until the transfer is dropped.
    unsafe fn receive_for(&self, transfer: &Rc<Retained>, filter: Filter, memory: Memory) {
        let (raw, len) = (self.device.raw(), memory.len());
        // SAFETY: the caller guarantees the memory, and the request retains the transfer.
        let ticket = unsafe {
            match memory {
                Memory::Whole(start, _) => raw.post_receive(filter, start, len),
                Memory::Parts(_) => raw.post_receive_pieces(filter, pieces_of(transfer), len),
            }
        };
        self.track_for(transfer, ticket);
    }

    fn track_for(&self, transfer: &Rc<Retained>, ticket: Ticket) {
        let operation = Operation {
            retained: Some(transfer.clone()),
            ..Operation::bare(ptr::null_mut(), 0)
        };
        self.track(ticket, operation);
    }

    /// Takes the result of one of a transfer's requests. A send that left at once has no status.
    pub fn end_request(&self, transfer: &Transfer, result: Result<Option<Status>, Error>) {
        match &transfer.role {
            Role::Origin {
                to,
                started,
                left,
                failure,
            } => {
                let refusal = result.map(|it| Refusal::decode(it.map_or(0, |it| it.data)).err());
                let failure = &mut *failure.borrow_mut();
                *failure = failure.take().or(refusal.transpose());
                left.update(|it| it - 1);
                if left.get() == 0 {
                    *self.rma.targets.borrow_mut().transfers(*to) -= 1;
                    match failure {
                        None => self.access_succeeded(*started),
                        Some(Ok(refusal)) => self.access_refused(*started, *refusal),
                        Some(Err(error)) => {
                            self.access_failed(*started, log::number_of(error), error)
                        }
                    }
                }
            }
            Role::Target(admitted, reply) => {
                let is_whole = result.is_ok_and(|it| it.is_none_or(|it| it.len == admitted.len));
                if is_whole {
                    self.announce(admitted);
                }
                if let Some(tag) = *reply {
                    let code = if is_whole {
                        0
                    } else {
                        Refusal::Malformed as u32
                    };
                    self.send_bare(admitted.from, tag, code);
                }
            }
        }
    }
}

impl Transfer {
    /// Whether a peer is reading or writing a region of this end's.
    pub fn is_served(&self) -> bool {
        matches!(self.role, Role::Target(..))
    }
}
