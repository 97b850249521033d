//! The one-sided operations that the target's engine carries out.
//!
//! An operation is a receive that is already in flight: Data frames bring what it gets, a FIN
//! confirms what it puts, and a Refused ends it.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{Ordering, fence};

use bytemuck::{Pod, Zeroable};
use ringway_fabrics::{
    Buf, BufMut, Coalesce, DirectCopy, Fabric, Frame, Header, Link, MemoryDescriptor, memcheck,
};

use super::adapter_access::AdapterAccess;
use super::atomic::{Update, store_bits};
use super::inbound::Incoming;
use super::packet::{self, Control, header};
use super::requests::{Purpose, SideTable, Stage};
use super::table::Rendezvous;
use super::{Core, OVERHEAD, PASS_BYTES, ProtocolError, send_bytes};
use crate::{Peer, Status};

/// A one-sided operation.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Write,
    Read,
    /// Its local buffer takes the element's old value, or is empty.
    Update(Update),
    /// Asks the owner whether this describes the window's registration. The answer is a byte, 1 or 0.
    Verify(MemoryDescriptor),
}

impl Operation {
    /// How many bytes of the window it concerns.
    #[inline(always)]
    pub fn len(self, local: BufMut) -> usize {
        match self {
            Operation::Write | Operation::Read => local.len(),
            Operation::Update(update) => update.element.size(),
            Operation::Verify(_) => 1,
        }
    }

    /// Carries it out on `target`, a range of a window. `None` if it cannot be done there.
    #[inline(always)]
    pub fn apply(self, target: BufMut, local: BufMut) -> Option<()> {
        match self {
            Operation::Write => {
                target.copy_from(readable(local));
                // Release: whoever sees a later put, atomic or message also sees this.
                fence(Ordering::Release);
            }
            Operation::Read => {
                local.copy_from(readable(target));
                // Acquire: what follows sees all that was done before these bytes were put.
                fence(Ordering::Acquire);
            }
            Operation::Update(update) => store_bits(update.apply(target)?, local),
            Operation::Verify(_) => return None,
        }
        Some(())
    }
}

/// Where an operation starts: a window's number, and an offset there.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub window: u32,
    pub offset: usize,
}

/// A window's range or a put's buffer, as a source.
#[inline(always)]
fn readable(buffer: BufMut) -> Buf {
    // SAFETY: both are initialised memory, valid for as long as the `BufMut` is.
    unsafe { Buf::new(buffer.start(), buffer.len()) }
}

/// The payload of an RMA request. A put that fits in `operands` is there. The request of a longer one
/// follows its Put frames, and asks whether they landed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RmaRequest {
    code: u16,
    update: [u8; 2],
    window: u32,
    offset: u64,
    len: u64,
    operands: [u64; 2],
}

impl RmaRequest {
    fn new(operation: Operation, place: Place, local: BufMut) -> RmaRequest {
        let (code, (update, operands)) = match operation {
            Operation::Write => (0, ([0; 2], readable(local).decode())),
            Operation::Read => (1, Default::default()),
            Operation::Update(update) => (2, update.encode()),
            Operation::Verify(registered) => (3, ([0; 2], bytemuck::cast(registered))),
        };
        RmaRequest {
            code,
            update,
            window: place.window,
            offset: place.offset as u64,
            len: operation.len(local) as u64,
            operands,
        }
    }

    fn operation(&self) -> Option<Operation> {
        Some(match self.code {
            0 => Operation::Write,
            1 => Operation::Read,
            2 => Operation::Update(Update::decode(self.update, self.operands)?),
            3 => Operation::Verify(bytemuck::cast(self.operands)),
            _ => return None,
        })
    }

    fn holds_put(&self) -> bool {
        self.len <= size_of_val(&self.operands) as u64
    }
}

/// Frames that wait for space on a link. `id` is a request of the origin.
#[derive(Clone, Copy)]
enum Outbound {
    Put {
        request: RmaRequest,
        payload: Buf<'static>,
    },
    Request {
        id: u32,
        request: RmaRequest,
    },
    /// The reply to a get, and to anything else but a put.
    Range {
        id: u32,
        request: RmaRequest,
    },
    Value {
        id: u32,
        old: [u8; 8],
        len: usize,
    },
}

/// A link's share of this module's state.
#[derive(Default)]
pub(super) struct OneSidedLink {
    outbound: VecDeque<Outbound>,
    /// How many bytes of the first have left.
    sent: usize,
}

impl OneSidedLink {
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.outbound.is_empty()
    }
}

#[derive(Default)]
pub(super) struct OneSided {
    /// By number: each window's memory, and its registration with an adapter.
    windows: HashMap<u32, (BufMut<'static>, MemoryDescriptor)>,
    last_window: u32,
    /// By request.
    pub with_adapter: SideTable<Option<AdapterAccess>>,
    /// This processor has stored to a window since its last full fence.
    has_unfenced_store: bool,
    /// Counts the handler and the windows that peers may need this end to serve.
    pub services: usize,
}

impl OneSided {
    /// A range of a window, if all of it is exposed.
    fn range(&self, window: u32, offset: u64, len: u64) -> Option<BufMut<'static>> {
        let window = self.windows.get(&window)?.0;
        let is_within = offset.checked_add(len)? <= window.len() as u64;
        is_within.then(|| window.part(offset as usize, len as usize))
    }
}

impl<F: Fabric> Core<F> {
    /// Until [`Core::stop_serving`], a blocking receive watches every link, since peers may need
    /// this end without its knowing.
    pub fn start_serving(&mut self) {
        self.one_sided.services += 1;
    }

    pub fn stop_serving(&mut self) {
        self.one_sided.services -= 1;
    }

    /// Uses `memory` until [`Core::close_window`]. Returns the window's number, which is not 0, and
    /// comes round again after 2^32 others.
    pub fn open_window(&mut self, memory: BufMut<'static>, registered: MemoryDescriptor) -> u32 {
        memcheck::written_elsewhere(memory.start(), memory.len());
        let all = &mut self.one_sided;
        loop {
            all.last_window = all.last_window.wrapping_add(1).max(1);
            if let Entry::Vacant(free) = all.windows.entry(all.last_window) {
                free.insert((memory, registered));
                return all.last_window;
            }
        }
    }

    /// Notes a put or an atomic through a mapping. A full fence after each would cost more than the
    /// put, and only a later load could tell that there was none.
    #[inline(always)]
    pub fn note_window_store(&mut self) {
        self.one_sided.has_unfenced_store = true;
    }

    /// Keeps what this device loads next from overtaking its puts and atomics that have ended.
    #[inline(always)]
    pub fn fence_window_stores(&mut self) {
        if std::mem::take(&mut self.one_sided.has_unfenced_store) {
            // SeqCst: nothing weaker orders a store before a load.
            fence(Ordering::SeqCst);
        }
    }

    pub fn close_window(&mut self, window: u32) {
        self.one_sided.windows.remove(&window);
    }

    /// A request that is done once the peer has sent, or confirmed, `missing` bytes.
    fn open_operation(
        &mut self,
        purpose: Purpose,
        status: Status,
        into: BufMut<'static>,
        missing: usize,
    ) -> u32 {
        self.require_known(status.peer);
        let id = self.requests.open_receive(Stage::InFlight, status, into);
        self.requests[id].purpose = purpose;
        let incoming = Incoming {
            missing,
            unrequested: missing,
            ..Incoming::default()
        };
        self.incoming.set(id, incoming);
        if self.check_peer(status.peer).is_err() {
            self.requests.end(id, Stage::Lost);
        }
        id
    }

    /// Has the kernel copy to or from a local peer's memory. Returns whether it did.
    ///
    /// # Safety
    /// `target` starts a range of the peer's window that is as long as `local`.
    pub unsafe fn copy_by_kernel(
        &mut self,
        link: Link,
        operation: Operation,
        target: MemoryDescriptor,
        local: BufMut,
    ) -> bool {
        let is_direct = matches!(
            self.protocol(link, local.len()).rendezvous,
            Rendezvous::Direct(_)
        );
        match operation {
            _ if !is_direct => false,
            // SAFETY: the caller guarantees that the range is in a window, which its owner keeps.
            Operation::Write => unsafe { self.fabric.local().write(link, target, readable(local)) },
            // SAFETY: the caller guarantees that the range is in a window, which its owner keeps.
            Operation::Read => unsafe { self.fabric.local().read(link, target, local) },
            _ => false,
        }
    }

    /// Whether an adapter carries a link that is connected.
    pub fn has_rdma(&self, link: Link) -> bool {
        matches!(
            self.protocol(link, usize::MAX).rendezvous,
            Rendezvous::RdmaRead
        )
    }

    /// Starts an operation by the adapter if the window is `registered`, and else by frames. It
    /// concerns at least one byte, and a write only reads `local`.
    pub fn post_access(
        &mut self,
        peer: Peer,
        operation: Operation,
        place: Place,
        registered: Option<MemoryDescriptor>,
        local: BufMut<'static>,
    ) -> u32 {
        let into = match operation {
            Operation::Write => BufMut::EMPTY,
            _ => local,
        };
        let status = Status::of(peer, 0.into(), into.len());
        let id = self.open_operation(Purpose::Access, status, into, operation.len(local));
        match registered {
            _ if self.requests[id].is_done() => {}
            Some(window) => self.post_to_adapter((peer.0, id), (operation, place), window, local),
            None => self.request_access((peer.0, id), operation, place, local),
        }
        id
    }

    pub(super) fn request_access(
        &mut self,
        (link, id): (Link, u32),
        operation: Operation,
        place: Place,
        local: BufMut<'static>,
    ) {
        let request = RmaRequest::new(operation, place, local);
        if matches!(operation, Operation::Write) && !request.holds_put() {
            let payload = readable(local);
            self.queue_outbound(link, Outbound::Put { request, payload });
        }
        self.queue_outbound(link, Outbound::Request { id, request });
    }

    fn queue_outbound(&mut self, link: Link, outbound: Outbound) {
        let state = self.links.of(link);
        if state.lost.is_none() {
            state.one_sided.outbound.push_back(outbound);
            self.mark_busy(link);
            self.send_outbound(link);
        }
    }

    /// Sends the queued frames that have space. Returns whether any did.
    pub(super) fn send_outbound(&mut self, link: Link) -> bool {
        let mut work = 0;
        while work < PASS_BYTES
            && let queue = &self.links.of(link).one_sided
            && let (Some(&outbound), sent) = (queue.outbound.front(), queue.sent)
            && let Some((len, is_last)) = self.send_outbound_frame(link, outbound, sent)
        {
            work += len + OVERHEAD;
            let queue = &mut self.links.of(link).one_sided;
            queue.sent += len;
            if is_last {
                queue.sent = 0;
                if let Some(Outbound::Request { id, .. }) = queue.outbound.pop_front() {
                    self.incoming[id].unrequested = 0;
                }
            }
        }
        work != 0
    }

    /// Sends the next frame, if there is space. Returns its length, and whether it was the last.
    fn send_outbound_frame(
        &mut self,
        link: Link,
        outbound: Outbound,
        sent: usize,
    ) -> Option<(usize, bool)> {
        let mut whole = |kind, id, payload: &[u8]| {
            send_bytes(&mut self.fabric, link, header(kind, id, 0), payload).then_some((0, true))
        };
        let (header, payload) = match outbound {
            Outbound::Request { id, request } => {
                return whole(packet::RMA_REQUEST, id, bytemuck::bytes_of(&request));
            }
            Outbound::Value { id, old, len } => return whole(packet::DATA, id, &old[..len]),
            Outbound::Range { id, request } => {
                match (self.one_sided).range(request.window, request.offset, request.len) {
                    Some(range) => (header(packet::DATA, id, sent as u64), readable(range)),
                    None => return whole(packet::REFUSED, id, &[]),
                }
            }
            Outbound::Put { request, payload } => (
                header(packet::PUT, request.window, request.offset + sent as u64),
                payload,
            ),
        };
        let len = self.fabric.space(link, payload.len() - sent)?;
        let is_last = sent + len == payload.len();
        let taken = (self.fabric).send(link, header, payload.part(sent, len), Coalesce::Never);
        assert!(taken, "the fabric promised space");
        Some((len, is_last))
    }

    pub(super) fn on_one_sided(&mut self, link: Link, frame: &Frame) -> Result<(), ProtocolError> {
        let Header { kind, data, tag } = frame.header;
        match kind {
            packet::RMA_REQUEST => return self.on_rma_request(link, data, frame.payload.decode()),
            // If the window has gone, the RMA request that follows is refused.
            packet::PUT => {
                if let Some(range) = self.one_sided.range(data, tag, frame.payload.len() as u64) {
                    range.copy_from(frame.payload);
                }
            }
            packet::REFUSED => {
                self.check_named(link, data, false)?;
                if self.requests[data].purpose != Purpose::Access
                    || self.incoming[data].unrequested != 0
                {
                    return Err(ProtocolError);
                }
                self.requests.end(data, Stage::Refused);
            }
            _ => return Err(ProtocolError),
        }
        Ok(())
    }

    fn on_rma_request(
        &mut self,
        link: Link,
        id: u32,
        request: RmaRequest,
    ) -> Result<(), ProtocolError> {
        let operation = request.operation().ok_or(ProtocolError)?;
        let Some(range) = (self.one_sided).range(request.window, request.offset, request.len)
        else {
            self.queue(link, Control::bare(packet::REFUSED, id, 0));
            return Ok(());
        };
        match operation {
            Operation::Write => {
                if request.holds_put() {
                    range.copy_from(bytemuck::bytes_of(&request.operands).into());
                }
                self.queue(link, Control::bare(packet::FIN, id, range.len()));
            }
            Operation::Read => self.queue_outbound(link, Outbound::Range { id, request }),
            Operation::Update(update) => {
                let (mut old, len) = ([0; 8], range.len());
                let bits = update.apply(range).ok_or(ProtocolError)?;
                store_bits(bits, (&mut old[..len]).into());
                self.queue_outbound(link, Outbound::Value { id, old, len });
            }
            Operation::Verify(MemoryDescriptor { address, key }) => {
                let known = self.one_sided.windows[&request.window].1;
                let old = [u8::from((known.address, known.key) == (address, key)); 8];
                self.queue_outbound(link, Outbound::Value { id, old, len: 1 });
            }
        }
        Ok(())
    }
}
