//! The one-sided operations that the target's engine carries out.
//!
//! An operation is a receive that is already in flight: Data frames bring what it gets, a FIN
//! confirms what it puts, and a Refused ends it.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::{Pod, Zeroable};
use ringway_fabrics::{
    Access, Buf, BufMut, Coalesce, DirectCopy, Fabric, Frame, Header, Link, MemoryDescriptor, Rdma,
    memcheck,
};

use super::inbound::Incoming;
use super::packet::{self, Control, header};
use super::requests::{Purpose, SideTable, Stage};
use super::table::Rendezvous;
use super::{Core, OVERHEAD, PASS_BYTES, ProtocolError, network, send_bytes};
use crate::{Peer, Status};

/// Carries out an access between `target`, a range of a window, and `local`, which is as long. An
/// atomic needs an aligned word.
pub(crate) fn apply(access: Access, target: BufMut, local: BufMut) {
    // SeqCst, here and below: programs build locks from these, and publish with them.
    const ORDER: Ordering = Ordering::SeqCst;
    let word = || {
        assert!(target.len() == 8 && target.start().cast::<u64>().is_aligned());
        // SAFETY: a `BufMut` is valid, this one is an aligned word, and peers use it atomically.
        unsafe { AtomicU64::from_ptr(target.start().cast()) }
    };
    let give = |old: u64| local.copy_from(old.to_ne_bytes()[..].into());
    match access {
        Access::Write => target.copy_from(readable(local)),
        Access::Read => local.copy_from(readable(target)),
        Access::FetchAdd(value) => give(word().fetch_add(value, ORDER)),
        Access::CompareSwap { expected, new } => {
            let (Ok(old) | Err(old)) = word().compare_exchange(expected, new, ORDER, ORDER);
            give(old);
        }
    }
    std::sync::atomic::fence(ORDER);
}

/// A window's range or a put's buffer, as a source.
#[inline(always)]
fn readable(buffer: BufMut) -> Buf {
    // SAFETY: both are initialised memory, valid for as long as the `BufMut` is.
    unsafe { Buf::new(buffer.start(), buffer.len()) }
}

/// The payload of an RMA request. For a put, it follows the Put frames and asks whether they landed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RmaRequest {
    code: u32,
    window: u32,
    offset: u64,
    len: u64,
    operands: [u64; 2],
}

impl RmaRequest {
    fn new(access: Access, window: u32, offset: usize, len: usize) -> RmaRequest {
        let (code, operands) = match access {
            Access::Write => (0, [0, 0]),
            Access::Read => (1, [0, 0]),
            Access::FetchAdd(value) => (2, [value, 0]),
            Access::CompareSwap { expected, new } => (3, [expected, new]),
        };
        RmaRequest {
            code,
            window,
            offset: offset as u64,
            len: len as u64,
            operands,
        }
    }

    fn access(&self) -> Result<Access, ProtocolError> {
        let [expected, new] = self.operands;
        let access = match self.code {
            0 => Access::Write,
            1 => Access::Read,
            2 => Access::FetchAdd(expected),
            3 => Access::CompareSwap { expected, new },
            _ => return Err(ProtocolError),
        };
        if self.len == 8 || !access.is_atomic() {
            Ok(access)
        } else {
            Err(ProtocolError)
        }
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
    /// The reply to a get, and to an atomic.
    Range {
        id: u32,
        request: RmaRequest,
    },
    Value {
        id: u32,
        old: [u8; 8],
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
    windows: HashMap<u32, BufMut<'static>>,
    windows_opened: u32,
    /// By request: the access that an adapter was given, and its local buffer.
    with_adapter: SideTable<Option<(RmaRequest, BufMut<'static>)>>,
    /// Counts the handler and the windows that peers may need this end to serve.
    pub services: usize,
}

impl OneSided {
    /// A range of a window, if all of it is exposed.
    fn range(&self, window: u32, offset: u64, len: u64) -> Option<BufMut<'static>> {
        let window = self.windows.get(&window)?;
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

    /// Uses `memory` until [`Core::close_window`]. Returns the window's number, which is never reused.
    pub fn open_window(&mut self, memory: BufMut<'static>) -> u32 {
        memcheck::written_elsewhere(memory.start(), memory.len());
        let all = &mut self.one_sided;
        all.windows_opened =
            (all.windows_opened.checked_add(1)).expect("a device has exposed 2^32 windows");
        all.windows.insert(all.windows_opened, memory);
        all.windows_opened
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
        access: Access,
        target: MemoryDescriptor,
        local: BufMut,
    ) -> bool {
        let is_direct = matches!(
            self.protocol(link, local.len()).rendezvous,
            Rendezvous::Direct(_)
        );
        match access {
            _ if !is_direct => false,
            // SAFETY: the caller guarantees that the range is in a window, which its owner keeps.
            Access::Write => unsafe { self.fabric.local().write(link, target, readable(local)) },
            // SAFETY: the caller guarantees that the range is in a window, which its owner keeps.
            Access::Read => unsafe { self.fabric.local().read(link, target, local) },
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

    /// Starts an access by the adapter if the window is `registered`, and else by frames. `local` is
    /// not empty, and a write only reads it.
    pub fn post_access(
        &mut self,
        peer: Peer,
        access: Access,
        (window, offset): (u32, usize),
        registered: Option<MemoryDescriptor>,
        local: BufMut<'static>,
    ) -> u32 {
        let request = RmaRequest::new(access, window, offset, local.len());
        let into = if access == Access::Write {
            BufMut::EMPTY
        } else {
            local
        };
        let status = Status::of(peer, 0.into(), into.len());
        let id = self.open_operation(Purpose::Access, status, into, local.len());
        match registered {
            _ if self.requests[id].is_done() => {}
            Some(memory) => {
                self.one_sided.with_adapter.set(id, Some((request, local)));
                network(&mut self.fabric).post(peer.0, access, memory.at(offset), local, id);
            }
            None => self.request_access(peer.0, id, request, local),
        }
        id
    }

    fn request_access(&mut self, link: Link, id: u32, request: RmaRequest, local: BufMut<'static>) {
        if let Ok(Access::Write) = request.access() {
            let payload = readable(local);
            self.queue_outbound(link, Outbound::Put { request, payload });
        }
        self.queue_outbound(link, Outbound::Request { id, request });
    }

    /// Takes an adapter's completion. Returns whether it was that of an access.
    pub(super) fn on_accessed(&mut self, link: Link, id: u32, is_done: bool) -> bool {
        if (self.requests.get(id)).is_none_or(|it| it.purpose != Purpose::Access) {
            return false;
        }
        let access = self.one_sided.with_adapter[id].take();
        let (request, local) = access.expect("only an adapter ends an access this way");
        if is_done {
            self.note_direct_writes(id, usize::MAX);
            self.requests.complete(id);
        } else if request.access().is_ok_and(Access::is_atomic) {
            // The owner's processor must not stand in for its adapter.
            self.requests.end(id, Stage::Refused);
        } else {
            self.request_access(link, id, request, local);
        }
        true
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
            Outbound::Value { id, old } => return whole(packet::DATA, id, &old),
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
        let range = (self.one_sided).range(request.window, request.offset, request.len);
        match (request.access()?, range) {
            (_, None) => self.queue(link, Control::bare(packet::REFUSED, id, 0)),
            (Access::Write, Some(range)) => {
                self.queue(link, Control::bare(packet::FIN, id, range.len()))
            }
            (Access::Read, _) => self.queue_outbound(link, Outbound::Range { id, request }),
            (_, Some(word)) if !word.start().cast::<u64>().is_aligned() => {
                return Err(ProtocolError);
            }
            (atomic, Some(word)) => {
                let mut old = [0; 8];
                apply(atomic, word, (&mut old[..]).into());
                self.queue_outbound(link, Outbound::Value { id, old });
            }
        }
        Ok(())
    }
}
