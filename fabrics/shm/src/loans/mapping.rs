//! A loan segment as one process has it mapped, and what `fork` does to that.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::{io, mem, ptr};

use rustix::io::Errno;
use rustix::mm::{self, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use rustix::param::page_size;

use super::marks::Marks;
use super::{INDEX_BITS, LONGEST};
use crate::heap;
use crate::order::Step;
use crate::segment::{Memfd, Segment};
use crate::shm_ptr::ShmPtr;
use ringway_fabric_base::invalidation::Guard;
use ringway_fabric_base::shortage::{check_memory, is_memory_strict};
use ringway_sync::sanitizer;

const RETURNED: usize = 256;
const WORD: usize = size_of::<u64>();

/// A segment has `count` buffers of `1 << class` bytes.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub class: u32,
    pub count: usize,
}

impl Shape {
    /// The key under which a segment of this shape is granted.
    pub fn key(self, segment: usize) -> u64 {
        (self.count as u64) << 32 | u64::from(self.class) << 16 | segment as u64
    }

    /// The shape and the segment's number, unless the key is invalid.
    pub fn of_key(key: u64) -> Option<(Shape, usize)> {
        let (class, count) = (u32::from((key >> 16) as u16), (key >> 32) as usize);
        let is_valid = class <= LONGEST.ilog2() + 1 && count <= 1 << INDEX_BITS;
        is_valid.then_some((Shape { class, count }, (key as u16).into()))
    }

    fn header(self) -> usize {
        (RETURNED + self.count * WORD).next_multiple_of(page_size())
    }

    fn size(self) -> usize {
        self.header() + (self.count << self.class)
    }
}

/// The addresses in a mapping.
#[derive(Clone, Copy)]
struct View {
    base: ShmPtr,
    buffers: *mut u8,
    held: ShmPtr,
    shape: Shape,
}

// SAFETY: the words are accessed atomically, and each buffer only by its lease's holder.
unsafe impl Send for View {}
// SAFETY: as for `Send`.
unsafe impl Sync for View {}

impl View {
    #[inline(always)]
    fn marks(self, index: usize) -> Marks {
        assert!(index < self.shape.count);
        Marks {
            held: self.held.at(index * WORD),
            returned: self.base.at(RETURNED + index * WORD),
        }
    }
}

/// What a [`View`] points to.
struct Owned {
    view: View,
    is_shared: bool,
    /// Declared before `segment`, so that registrations are invalidated before the unmapping.
    guard: Option<Guard>,
    segment: Segment,
    _held: Vec<AtomicU64>,
}

/// This process's mappings, by address.
static MAPPINGS: Mutex<BTreeMap<usize, Owned>> = Mutex::new(BTreeMap::new());

/// Keeps a segment mapped. The device and each lease share it, so a lease outlives both devices.
pub(super) struct Mapping(View);

impl Mapping {
    fn register(
        segment: Segment,
        shape: Shape,
        is_shared: bool,
        guard: Option<Guard>,
    ) -> Arc<Self> {
        heap::install_fork_handlers();
        let held = Vec::from_iter((0..shape.count).map(|_| AtomicU64::new(0)));
        // SAFETY: the callers have checked the segment's size, and the registry keeps the segment
        // and the words until the mapping is dropped.
        let view = unsafe {
            View {
                base: segment.shm_ptr(),
                buffers: segment.base().add(shape.header()),
                held: ShmPtr::new(held.as_ptr().cast_mut().cast()),
                shape,
            }
        };
        let owned = Owned {
            view,
            is_shared,
            guard,
            segment,
            _held: held,
        };
        Registry::lock().0.insert(view.buffers.addr(), owned);
        Arc::new(Mapping(view))
    }

    /// A new segment, and its file. Where shared memory is refused, as by `ulimit -f` or `-n`, the
    /// memory is private and has no file.
    pub fn create(shape: Shape) -> io::Result<(Arc<Mapping>, Option<Memfd>)> {
        check_memory(1 << shape.class)?;
        let shared = Memfd::new("ringway-loans", shape.size()).and_then(|file| {
            file.reserve(
                0,
                if is_memory_strict() {
                    shape.size()
                } else {
                    WORD
                },
            )?;
            Ok((Segment::map(&file, shape.size())?, Some(file)))
        });
        let (segment, file) = match shared {
            Ok(shared) => shared,
            Err(_) => (Segment::private(shape.size())?, None),
        };
        // An adapter's registrations of the buffers may then be cached.
        let guard = Guard::new(segment.base().addr()..segment.base().addr() + segment.size());
        let mapping = Mapping::register(segment, shape, file.is_some(), Some(guard));
        // Passing the file to the peer orders this store.
        mapping.0.base.store_u64(1, Step::Flag);
        Ok((mapping, file))
    }

    /// A peer's segment. A stray write to one of its buffers faults.
    pub fn accept(segment: Segment, shape: Shape) -> io::Result<Arc<Mapping>> {
        let len = shape.count << shape.class;
        let buffers = segment.range(shape.header(), len).ok_or(Errno::PROTO)?;
        // SAFETY: the range is in the segment, which nothing else uses yet.
        unsafe { mm::mprotect(buffers.cast(), len, MprotectFlags::READ) }?;
        Ok(Mapping::register(segment, shape, true, None))
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.0.shape
    }

    /// The words of a buffer. They are good while the mapping lasts.
    #[inline(always)]
    pub fn marks(&self, index: usize) -> Marks {
        self.0.marks(index)
    }

    #[inline(always)]
    pub fn start(&self, index: usize) -> *mut u8 {
        self.0.buffers.wrapping_add(index << self.0.shape.class)
    }

    /// A frame that names a later segment with the same number orders this load after `retire`.
    #[inline(always)]
    pub fn is_retired(&self) -> bool {
        self.0.base.load_u64(Step::Flag) == 0
    }

    /// Frees the pages now, although the peer has them mapped, and tells the peer to unmap them.
    ///
    /// # Safety
    /// Nothing uses any of the buffers.
    pub unsafe fn retire(&self) {
        self.0.base.store_u64(0, Step::Flag);
        if let Some(owned) = Registry::lock().0.get_mut(&self.0.buffers.addr()) {
            owned.guard = None;
            // SAFETY: the caller guarantees that the buffers are unused. If the call fails, the
            // pages last until the peer unmaps them.
            let _ = unsafe { (owned.segment).discard(0..owned.segment.size(), owned.is_shared) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // A child of `fork` finds no entry for an inherited mapping, which it keeps.
        Registry::lock().0.remove(&self.0.buffers.addr());
    }
}

/// All the mappings, locked. The heap's fork handlers hold this across a `fork`.
pub(crate) struct Registry(sanitizer::Guard<'static, BTreeMap<usize, Owned>>);

impl Registry {
    pub fn lock() -> Registry {
        Registry(sanitizer::lock(&MAPPINGS))
    }

    /// Whether a child would have anything to copy.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In a child of `fork`, while the parent waits: replaces each shared mapping with a private
    /// copy of the buffers that are held. So the child neither sees nor makes any later change, and
    /// returns nothing that the parent still reads.
    pub fn make_private(&mut self) {
        let mappings = mem::take(&mut *self.0);
        for owned in mappings.values().filter(|it| it.is_shared) {
            let (start, len) = (owned.segment.base().cast(), owned.segment.size());
            // SAFETY: the range is the mapping's own, and the child has no other thread to use it.
            unsafe {
                if copy_held(owned.view, len).is_err() {
                    // The child may still call `exec`. A use faults, and reads no wrong byte.
                    let _ = mm::mprotect(start, len, MprotectFlags::empty());
                }
            }
        }
        // A guard needs a lock, which may have been held by a thread that the child does not have.
        mem::forget(mappings);
    }
}

/// # Safety
/// The view's mapping has `len` bytes, and no other thread uses it.
unsafe fn copy_held(view: View, len: usize) -> Result<(), Errno> {
    let (base, Shape { class, count }) = (view.base.address(), view.shape);
    let access = ProtFlags::READ | ProtFlags::WRITE;
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    // SAFETY: a lease is no longer than its buffer, which has the same offset in both mappings. The
    // caller guarantees that the old one may be replaced.
    unsafe {
        let copy = mm::mmap_anonymous(ptr::null_mut(), len, access, flags)?;
        for index in 0..count {
            let (from, held) = (
                view.buffers.add(index << class),
                view.marks(index).held_len(),
            );
            let into = copy.cast::<u8>().offset(from.offset_from(base));
            into.copy_from_nonoverlapping(from, held.unwrap_or(0));
        }
        mm::mremap_fixed(copy, len, len, MremapFlags::MAYMOVE, base.cast()).map(drop)
    }
}
