//! What all links share: the slots, the shared receive queue and the completion queue.
//!
//! ```text
//! | receive slots: the adapter's while posted | send slots: the adapter's until retired |
//! ```

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

use memmap2::{Advice, MmapMut, MmapRaw};
use rustix::io::ioctl_fionbio;

use super::plan::{self, Plan};
use super::port::Port;
use super::sys::{self, Completion, Library, Owned, Piece, ReceiveRequest};

/// The most receives that are posted in one call.
const REFILL: usize = 16;

/// An open device. Here and below, fields are in the order in which they must be destroyed.
pub(super) struct Hardware {
    pub library: &'static Library,
    pub port: Port,
    /// A copy of the start of the context, which has the provider's fast calls.
    pub calls: sys::Context,
    channel: Owned<sys::Channel>,
    pub domain: Owned<sys::Domain>,
    context: Owned<sys::Context>,
}

impl Hardware {
    pub fn new(
        library: &'static Library,
        context: Owned<sys::Context>,
        port: Port,
    ) -> io::Result<Hardware> {
        // SAFETY: the context is open, and outlives both.
        let hardware = unsafe {
            let domain = Owned::new((library.ibv_alloc_pd)(context.raw), library.ibv_dealloc_pd)?;
            let channel = (library.ibv_create_comp_channel)(context.raw);
            Hardware {
                library,
                port,
                channel: Owned::new(channel, library.ibv_destroy_comp_channel)?,
                calls: *context.raw,
                domain,
                context,
            }
        };
        for descriptor in hardware.descriptors() {
            ioctl_fionbio(descriptor, true)?;
        }
        Ok(hardware)
    }

    pub fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        // SAFETY: the channel and the context keep them open.
        unsafe {
            [(*self.channel.raw).fd, self.calls.async_fd].map(|it| BorrowedFd::borrow_raw(it))
        }
    }

    /// Pins a range. The kernel checks it, and the result must not outlive the hardware.
    pub fn register(&self, start: usize, len: usize, access: u32) -> io::Result<Registration> {
        let start = std::ptr::with_exposed_provenance_mut(start);
        // SAFETY: the domain is open, and no byte is touched until a work request names it.
        unsafe {
            let region = (self.library.ibv_reg_mr)(self.domain.raw, start, len, access);
            let region = Owned::new(region, self.library.ibv_dereg_mr)?;
            Ok(Registration {
                local_key: (*region.raw).local_key,
                remote_key: (*region.raw).remote_key,
                _region: region,
            })
        }
    }

    /// Takes the notices that completions have come.
    pub fn take_notices(&self) {
        let (mut queue, mut context) = (null_mut(), null_mut());
        // SAFETY: the channel is open and does not block, and a notice names a live queue.
        unsafe {
            while (self.library.ibv_get_cq_event)(self.channel.raw, &mut queue, &mut context) == 0 {
                (self.library.ibv_ack_cq_events)(queue, 1);
            }
        }
    }

    /// The next asynchronous event. It is acknowledged, so its element is only to be compared.
    pub fn event(&self) -> Option<sys::Event> {
        let mut event = sys::Event::default();
        // SAFETY: the context is open and does not block.
        unsafe {
            ((self.library.ibv_get_async_event)(self.context.raw, &mut event) == 0).then(|| {
                (self.library.ibv_ack_async_event)(&mut event);
                event
            })
        }
    }
}

pub(super) struct Registration {
    pub local_key: u32,
    pub remote_key: u32,
    _region: Owned<sys::MemoryRegion>,
}

pub(super) struct Queues {
    pub plan: Plan,
    /// Send slots. The last is taken first, since it is likely to be in the cache.
    pub free: Vec<u32>,
    /// Receive slots that are to be posted again.
    spent: Vec<u32>,
    calls: sys::Context,
    pub receives: Owned<sys::SharedQueue>,
    pub completions: Owned<sys::CompletionQueue>,
    registration: Registration,
    memory: MmapRaw,
}

impl Queues {
    /// Makes them in at most `wanted` bytes, halving that for as long as the kernel refuses.
    pub fn open(hardware: &Hardware, wanted: usize) -> Result<Queues, String> {
        let mut bytes = plan::affordable(wanted);
        loop {
            match Queues::new(hardware, Plan::new(bytes, &hardware.port.limits)) {
                Err(cause) if plan::is_shortage(&cause) && bytes > plan::LEAST => {
                    bytes = (bytes / 2).max(plan::LEAST);
                }
                made => {
                    let action = format!("make the buffers of {}", hardware.port.name);
                    return made.map_err(|cause| plan::explain(&action, bytes, &cause));
                }
            }
        }
    }

    fn new(hardware: &Hardware, plan: Plan) -> io::Result<Queues> {
        let memory = MmapRaw::from(MmapMut::map_anon(plan.bytes())?);
        // Otherwise each `fork` would copy it all.
        memory.advise(Advice::DontFork)?;
        let start = memory.as_mut_ptr().expose_provenance();
        let registration = hardware.register(start, plan.bytes(), sys::ACCESS_LOCAL_WRITE)?;
        let (library, context) = (hardware.library, hardware.context.raw);
        let entries = (plan.receive_slots + plan.requests) as i32;
        let mut setup = sys::SharedQueueSetup {
            max_wr: plan.receive_slots,
            max_sge: 1,
            ..Default::default()
        };
        // SAFETY: the hardware is open, and outlives the queues.
        let (completions, receives) = unsafe {
            let made =
                (library.ibv_create_cq)(context, entries, null_mut(), hardware.channel.raw, 0);
            let completions = Owned::new(made, library.ibv_destroy_cq)?;
            let made = (library.ibv_create_srq)(hardware.domain.raw, &mut setup);
            (completions, Owned::new(made, library.ibv_destroy_srq)?)
        };
        let mut queues = Queues {
            plan,
            free: (plan.receive_slots..plan.receive_slots + plan.send_slots).collect(),
            spent: (0..plan.receive_slots).collect(),
            calls: hardware.calls,
            receives,
            completions,
            registration,
            memory,
        };
        while !queues.spent.is_empty() {
            queues.refill()?;
        }
        Ok(queues)
    }

    #[inline]
    pub fn slot(&self, slot: u32) -> *mut u8 {
        let offset = slot as usize * self.plan.slot;
        self.memory.as_mut_ptr().wrapping_add(offset)
    }

    /// The start of a slot, for a work request.
    #[inline]
    pub fn piece(&self, slot: u32, len: usize) -> Piece {
        Piece {
            address: self.slot(slot).expose_provenance() as u64,
            len: len as u32,
            key: self.registration.local_key,
        }
    }

    /// Gives a receive slot back to the adapter, with others once there are enough.
    #[inline]
    pub fn recycle(&mut self, slot: u32) -> io::Result<()> {
        self.spent.push(slot);
        if self.spent.len() < REFILL.min(self.plan.receive_slots as usize / 8) {
            return Ok(());
        }
        self.refill()
    }

    fn refill(&mut self) -> io::Result<()> {
        let mut pieces = [Piece::default(); REFILL];
        let mut requests = [ReceiveRequest::default(); REFILL];
        let mut next = null_mut();
        for (piece, request) in pieces.iter_mut().zip(&mut requests) {
            let Some(slot) = self.spent.pop() else { break };
            *piece = self.piece(slot, self.plan.slot);
            *request = ReceiveRequest {
                id: slot.into(),
                next,
                pieces: piece,
                piece_count: 1,
            };
            next = request;
        }
        let post = self.calls.post_srq_recv.ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: the chain is whole, and its slots are registered and not in use.
        sys::check(unsafe { post(self.receives.raw, next, &mut null_mut()) })
    }

    #[inline]
    pub fn poll<'a>(
        &self,
        into: &'a mut [MaybeUninit<Completion>],
    ) -> io::Result<&'a [Completion]> {
        let poll = self.calls.poll_cq.ok_or(io::ErrorKind::Unsupported)?;
        let first = into.as_mut_ptr().cast::<Completion>();
        // SAFETY: there is room for that many.
        let count = unsafe { poll(self.completions.raw, into.len() as i32, first) };
        let count = usize::try_from(count).map_err(|_| io::ErrorKind::InvalidData)?;
        // SAFETY: the provider has filled in that many.
        Ok(unsafe { std::slice::from_raw_parts(first, count) })
    }

    /// Asks for a notice when the next completion comes.
    pub fn arm(&self) -> io::Result<()> {
        let notify = self.calls.req_notify_cq.ok_or(io::ErrorKind::Unsupported)?;
        // SAFETY: the queue is open.
        sys::check(unsafe { notify(self.completions.raw, 0) })
    }
}
