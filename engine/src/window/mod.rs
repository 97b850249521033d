//! One-sided operations: peers put, get and update words in memory that a device has exposed.
//!
//! | Peer | Put and get | Atomics |
//! |---|---|---|
//! | shared memory | a plain copy | the processor's |
//! | shared memory, to [registered](Device::register) memory that it cannot map | the kernel's copy, or frames | frames |
//! | verbs | the adapter's | see [`Atomics`] |
//! | any other | frames that the owner's device answers during its calls | the owner's processor's, likewise |

mod atomics;
mod entries;
mod key;
mod remote;

use std::cell::RefCell;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering, fence};

use ringway_fabrics::memory::{Grant, Segment, Usage, locate, make_region};
use ringway_fabrics::{BufMut, Fabric, MemoryDescriptor, Rdma};

use crate::raw::Raw;
use crate::{Buffer, Device, Error, Peer};
pub use atomics::Fetched;
use entries::Entries;
use key::Key;
pub use remote::RemoteWindow;

/// Who carries out a window's atomics. An adapter's and a processor's lose each other's updates, so
/// a window has one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Atomics {
    /// Processors. Every peer may use them; from another host, they need a call at the owner.
    Processor,
    /// The owner's RDMA adapter, with no call at the owner; only peers on verbs may then use them.
    /// On a device that has none, this is [`Atomics::Processor`].
    Adapter,
}

/// Memory that peers can reach, which may be a [registered](Device::register) buffer. Dropping it
/// withdraws it. A peer's later operations then fail, or are lost, and harm nothing.
pub struct Window<'device, B = ()> {
    /// Dropped first, so that no peer still uses the buffer.
    exposed: Exposed<'device>,
    buffer: B,
}

struct Exposed<'device> {
    device: &'device Device,
    key: Key,
    start: *mut u8,
    memory: Memory,
    /// Whether some peer may reach the window by frames.
    is_served: bool,
}

enum Memory {
    /// The device made it.
    Region(
        #[expect(dead_code, reason = "it keeps the mapping")] Segment,
        Grant,
    ),
    /// The caller's.
    Registered(RefCell<Entries>),
    /// The caller's, whose address is in the key.
    Addressed,
}

impl Device {
    /// Makes `len` zeroed bytes that peers can reach once they have a [`Window::key_for`] them.
    pub fn expose(&self, len: usize, atomics: Atomics) -> Result<Window<'_>, Error> {
        // The guard byte after the window is for `RemoteWindow::check_registration`.
        let guarded = len.saturating_add(1);
        let (segment, grant) = make_region(guarded, false).map_err(Error::of_fabric)?;
        // SAFETY: the `Window` owns the segment, and closes the window before it frees that.
        let bytes = unsafe { BufMut::new(segment.base(), guarded) };
        let memory = Memory::Region(segment, grant);
        let mut window = self.open_window(bytes.part(0, len), bytes, memory, atomics);
        window.exposed.key.has_guard = 1;
        Ok(window.served())
    }

    /// Makes a window of a buffer that exists already, which [`Window::withdraw`] gives back.
    ///
    /// Peers on this host map it if it comes from [`Device::allocate`]. They reach any other with a
    /// system call for each put or get, and their atomics then need a call at the owner.
    pub fn register<B: Buffer>(&self, mut buffer: B, atomics: Atomics) -> Window<'_, B> {
        let len = buffer.len();
        let start = NonNull::from(&mut *buffer).cast();
        // SAFETY: the window owns the buffer, whose bytes stay where they are, and makes no
        // reference to them. If the window is forgotten, so is the buffer.
        let Window { exposed, .. } = unsafe { self.raw().register(start, len, atomics) };
        Window { exposed, buffer }
    }

    /// An adapter gets `for_adapter`, unless that is empty.
    fn open_window(
        &self,
        bytes: BufMut<'static>,
        for_adapter: BufMut<'static>,
        memory: Memory,
        atomics: Atomics,
    ) -> Window<'_> {
        let key = self.with(|core| {
            let network = core.fabric.network().filter(|_| !for_adapter.is_empty());
            let registered = network.and_then(|it| it.register_window(for_adapter));
            Key {
                window: core.open_window(bytes, registered.unwrap_or_default()),
                adapter_atomics: (atomics == Atomics::Adapter && registered.is_some()).into(),
                has_guard: 0,
                skew: (bytes.start().addr() % 8) as u16,
                len: bytes.len() as u64,
                registered: registered.unwrap_or_default(),
                buffer: MemoryDescriptor::default(),
            }
        });
        let exposed = Exposed {
            device: self,
            key,
            start: bytes.start(),
            memory,
            is_served: false,
        };
        Window {
            exposed,
            buffer: (),
        }
    }
}

impl<'device> Raw<'device> {
    /// As [`Device::register`], for any writable memory.
    ///
    /// # Safety
    /// The bytes stay valid, and no reference covers them, until the window has been dropped.
    pub unsafe fn register(
        self,
        start: NonNull<u8>,
        len: usize,
        atomics: Atomics,
    ) -> Window<'device> {
        // SAFETY: the caller keeps the bytes valid and unreferenced while the window exists.
        let bytes = unsafe { BufMut::new(start.as_ptr(), len) };
        let memory = Memory::Registered(RefCell::default());
        self.0.open_window(bytes, bytes, memory, atomics).served()
    }

    /// Exposes the caller's own bytes to some peers, with [`Atomics::Processor`]. All of them get
    /// the same key, for [`Raw::attach`]. Those on this host map the bytes if they
    /// come from [`Device::allocate`].
    ///
    /// # Safety
    /// The bytes stay valid, and no reference covers them, while the window exists. Peers are done
    /// with it before it is dropped. Their atomics are on addresses that are multiples of 8.
    pub unsafe fn expose(self, start: NonNull<u8>, len: usize, peers: &[Peer]) -> Window<'device> {
        // SAFETY: the caller keeps the bytes valid and unreferenced while the window exists.
        unsafe { self.expose_for((start, len), peers, Usage::Repeated, Atomics::Processor) }
    }

    /// As [`Raw::expose`], where each peer attaches the key once. A local peer then maps little
    /// more than the window, and only while it is attached. With [`Atomics::Adapter`], the owner and
    /// its local peers must keep their own updates apart from the adapter's.
    ///
    /// # Safety
    /// The caller gives the guarantees that [`Raw::expose`] lists.
    pub unsafe fn expose_once(
        self,
        start: NonNull<u8>,
        len: usize,
        peers: &[Peer],
        atomics: Atomics,
    ) -> Window<'device> {
        // SAFETY: the caller keeps the bytes valid and unreferenced while the window exists.
        unsafe { self.expose_for((start, len), peers, Usage::Once(len), atomics) }
    }

    /// # Safety
    /// The caller gives the guarantees that [`Raw::expose`] lists.
    unsafe fn expose_for(
        self,
        (start, len): (NonNull<u8>, usize),
        peers: &[Peer],
        usage: Usage,
        atomics: Atomics,
    ) -> Window<'device> {
        let (device, start) = (self.0, start.as_ptr());
        let buffer = locate(start, len);
        let (local, remote): (Vec<Peer>, Vec<Peer>) =
            (peers.iter()).partition(|peer| device.with(|core| core.fabric.is_local(peer.0)));
        for peer in local.iter().filter(|_| buffer.key != 0 && len != 0) {
            let mut backoff = self.backoff();
            while !device.with(|core| core.fabric.local().grant_arena(peer.0, buffer, usage)) {
                backoff.pause();
            }
        }
        // SAFETY: the caller keeps the bytes valid and unreferenced while the window exists.
        let bytes = unsafe { BufMut::new(start, len) };
        let for_adapter = bytes.part(0, if remote.is_empty() { 0 } else { len });
        let mut window = device.open_window(bytes, for_adapter, Memory::Addressed, atomics);
        window.exposed.key.buffer = buffer;
        match len != 0 && (!remote.is_empty() || buffer.key == 0 && !local.is_empty()) {
            true => window.served(),
            false => window,
        }
    }
}

impl<B> Window<'_, B> {
    fn served(mut self) -> Self {
        self.exposed.is_served = true;
        self.exposed.device.with(|core| core.start_serving());
        self
    }

    /// At most 64 bytes for one peer, which may be the device itself, to [`Device::attach`] once.
    pub fn key_for(&self, peer: Peer) -> Result<Vec<u8>, Error> {
        let Exposed {
            device, mut key, ..
        } = self.exposed;
        device.check_peer(peer)?;
        match &self.exposed.memory {
            _ if !device.with(|core| core.fabric.is_local(peer.0)) => {}
            Memory::Region(_, grant) => device.grant(peer, grant, key.region())?,
            Memory::Registered(entries) => {
                let memory = (locate(self.as_ptr(), self.len()), self.len());
                key = key.with_registration(Entries::of(
                    entries,
                    device,
                    peer,
                    (key.window, memory),
                )?);
            }
            Memory::Addressed => {}
        }
        Ok(device.with(|core| key.encode(&core.fabric)))
    }

    /// Withdraws the window, and gives its buffer back. It waits for a put or a get that a peer on
    /// this host is copying at that moment, and no peer touches the buffer afterwards.
    pub fn withdraw(self) -> B {
        drop(self.exposed);
        self.buffer
    }

    /// The window's length in bytes.
    pub fn len(&self) -> usize {
        self.exposed.key.len as usize
    }

    /// Whether the window has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether peers on verbs reach the window through this host's adapter.
    pub fn is_registered(&self) -> bool {
        self.exposed.key.registered.address != 0
    }

    /// The first byte, which starts a page if the device made it. Peers may write at any time.
    pub fn as_ptr(&self) -> *mut u8 {
        self.exposed.start
    }

    /// Copies bytes out of the window. Bytes that a peer is writing meanwhile may be old or new.
    pub fn read(&self, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        let (head, words, tail) = self.atomics(offset, into.len())?;
        self.exposed.device.with(|core| core.fence_window_stores());
        let (into_head, rest) = into.split_at_mut(head.len());
        let (into_words, into_tail) = rest.as_chunks_mut();
        // Relaxed, here and in `write`: the fence orders the whole copy, as for a put or a get.
        for (byte, into) in (head.iter().chain(tail)).zip(into_head.iter_mut().chain(into_tail)) {
            *into = byte.load(Ordering::Relaxed);
        }
        for (word, into) in words.iter().zip(into_words) {
            *into = word.load(Ordering::Relaxed).to_ne_bytes();
        }
        fence(Ordering::SeqCst);
        Ok(())
    }

    /// Copies bytes into the window.
    pub fn write(&self, offset: usize, from: &[u8]) -> Result<(), Error> {
        let (head, words, tail) = self.atomics(offset, from.len())?;
        let (from_head, rest) = from.split_at(head.len());
        let (from_words, from_tail) = rest.as_chunks();
        for (byte, &from) in (head.iter().chain(tail)).zip(from_head.iter().chain(from_tail)) {
            byte.store(from, Ordering::Relaxed);
        }
        for (word, &from) in words.iter().zip(from_words) {
            word.store(u64::from_ne_bytes(from), Ordering::Relaxed);
        }
        fence(Ordering::SeqCst);
        Ok(())
    }

    /// A range as atomics, since a plain copy would race with peers: its aligned words, and the
    /// bytes before and after them.
    fn atomics(&self, offset: usize, len: usize) -> Result<AtomicRange<'_>, Error> {
        self.exposed.key.check_range(offset, len)?;
        let start = self.as_ptr().wrapping_add(offset);
        let head = (start.addr().wrapping_neg() % 8).min(len);
        let (words, tail) = ((len - head) / 8, (len - head) % 8);
        // SAFETY: the range is within the window, and words start at a multiple of 8. An empty
        // slice of words, whose start may be unaligned, is not made from the pointer.
        unsafe {
            let words = match words {
                0 => &[],
                _ => slice::from_raw_parts(start.add(head).cast(), words),
            };
            let bytes = |at, len| slice::from_raw_parts(start.add(at).cast(), len);
            Ok((bytes(0, head), words, bytes(len - tail, tail)))
        }
    }
}

type AtomicRange<'a> = (&'a [AtomicU8], &'a [AtomicU64], &'a [AtomicU8]);

impl Drop for Exposed<'_> {
    fn drop(&mut self) {
        self.device.with(|core| {
            core.close_window(self.key.window);
            if self.is_served {
                core.stop_serving();
            }
            if let Some(network) = core
                .fabric
                .network()
                .filter(|_| self.key.registered.address != 0)
            {
                network.deregister_window(self.key.registered);
            }
        });
        if let Memory::Registered(entries) = &mut self.memory {
            entries.get_mut().revoke_all(self.device);
        }
    }
}
