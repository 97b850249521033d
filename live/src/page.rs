//! The writer's end.
//!
//! The page is a `memfd`, so it goes with its process however that ends, and needs no file system.
//! A reader opens it through `/proc/PID/fd`, which the kernel allows only to the process's own user,
//! whatever Yama says.

use std::io;
use std::os::fd::OwnedFd;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, fence};

use memmap2::MmapRaw;
use rustix::fs::{self, FallocateFlags, MemfdFlags, Mode, SealFlags};
use rustix::io::{Errno, fcntl_dupfd_cloexec, retry_on_intr};
use rustix::process::{Resource, getrlimit};

use crate::layout::{
    COUNTERS, FILE_NAME, IDENTITY, IDENTITY_WORDS, MAGIC, PHASE, StoredWait, TINY_LENGTHS, VERSION,
    WAIT, WAIT_WORDS, WAITS, WORDS,
};
use crate::{Counter, Counts, Identity, Phase, Tiny, Wait};

type Words = [AtomicU64; WORDS];

enum Backing {
    Shown(
        MmapRaw,
        #[allow(dead_code, reason = "readers find it")] OwnedFd,
    ),
    Private(Box<Words>),
}

/// A handle on a device's page. One thread at a time writes, or updates are lost; any may read.
#[derive(Clone)]
pub struct Page {
    /// Those of `_backing`, one load nearer.
    words: NonNull<Words>,
    _backing: Arc<Backing>,
}

// SAFETY: the pointer is to atomics, which the handle keeps alive.
unsafe impl Send for Page {}
// SAFETY: as above.
unsafe impl Sync for Page {}

fn share() -> io::Result<Backing> {
    let len = size_of::<Words>() as u64;
    // Growing past this limit would raise SIGXFSZ.
    if (getrlimit(Resource::Fsize).current).is_some_and(|limit| len > limit) {
        return Err(Errno::FBIG.into());
    }
    let file = fs::memfd_create(FILE_NAME, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    // Above the standard three, which a program may have closed and may still use.
    let file = fcntl_dupfd_cloexec(file, 3)?;
    fs::fchmod(&file, Mode::RUSR)?;
    // The pages are taken now, so that a shortage is no signal later.
    retry_on_intr(|| fs::fallocate(&file, FallocateFlags::empty(), 0, len))?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(Backing::Shown(MmapRaw::map_raw(&file)?, file))
}

impl Page {
    /// A page that others can find, or a private one if the system refuses that.
    pub fn shown() -> Page {
        share().map_or_else(|_| Page::private(), Page::on)
    }

    /// A page that only this process can read.
    pub fn private() -> Page {
        Page::on(Backing::Private(Box::new(
            [const { AtomicU64::new(0) }; WORDS],
        )))
    }

    fn on(backing: Backing) -> Page {
        let backing = Arc::new(backing);
        let words = match &*backing {
            Backing::Shown(map, _) => NonNull::new(map.as_mut_ptr().cast()).expect("it is mapped"),
            Backing::Private(words) => NonNull::from(&**words),
        };
        let page = Page {
            words,
            _backing: backing,
        };
        page.store(1, &[VERSION, std::process::id().into()]);
        // Release: a reader that finds the magic finds the version.
        page.words()[0].store(MAGIC, Ordering::Release);
        page
    }

    #[inline(always)]
    fn words(&self) -> &Words {
        // SAFETY: the backing has that many words, is aligned for them, and cannot shrink.
        unsafe { self.words.as_ref() }
    }

    fn store(&self, at: usize, values: &[u64]) {
        for (word, &value) in self.words()[at..].iter().zip(values) {
            // Relaxed: the caller orders it, where that matters.
            word.store(value, Ordering::Relaxed);
        }
    }

    /// Adds to a counter.
    #[inline(always)]
    pub fn add(&self, counter: Counter, amount: u64) {
        add(&self.words()[COUNTERS + counter as usize], amount);
    }

    /// Takes from a level.
    #[inline(always)]
    pub fn subtract(&self, counter: Counter, amount: u64) {
        self.add(counter, amount.wrapping_neg());
    }

    /// Counts a message, and all that follows from it, in one add.
    ///
    /// # Safety
    /// `len` is at most 16.
    #[inline(always)]
    pub unsafe fn tally(&self, kind: Tiny, len: usize) {
        debug_assert!(len < TINY_LENGTHS);
        // SAFETY: the caller's, and the layout has a word for each such length.
        let tally = unsafe { self.words().get_unchecked(kind.tallies() + len) };
        add(tally, 1);
    }

    /// The counters now.
    pub fn counts(&self) -> Counts {
        // Relaxed: they guard nothing.
        Counts::gather(|at| self.words()[at].load(Ordering::Relaxed))
    }

    /// Says which rank the device is.
    pub fn identify(&self, identity: Identity) {
        let words: [u64; IDENTITY_WORDS] = bytemuck::cast(identity);
        self.store(IDENTITY, &words);
    }

    /// Says how far the rank has come.
    pub fn enter(&self, phase: Phase) {
        self.store(PHASE, &[phase as u64]);
    }

    /// A place for a wait, unless all are taken. It is taken once a wait is shown in it.
    pub fn vacancy(&self) -> Option<usize> {
        // Relaxed: only the writer's own stores matter.
        let is_vacant = |&at: &usize| self.words()[at + 1].load(Ordering::Relaxed) == 0;
        (WAITS..WORDS).step_by(WAIT).find(is_vacant)
    }

    /// Shows a wait in a place that [`Page::vacancy`] gave.
    pub fn show(&self, place: usize, wait: &Wait) {
        let words: [u64; WAIT_WORDS] = bytemuck::cast(StoredWait::of(wait));
        self.change(place, &words);
    }

    /// Makes such a place vacant again.
    pub fn vacate(&self, place: usize) {
        self.change(place, &[0]);
    }

    fn change(&self, place: usize, words: &[u64]) {
        let sequence = &self.words()[place];
        add(sequence, 1);
        // Release, twice: whoever sees a part of the change sees an odd sequence, or a later one.
        fence(Ordering::Release);
        self.store(place + 1, words);
        fence(Ordering::Release);
        add(sequence, 1);
    }
}

/// One plain instruction, with no lock.
#[inline(always)]
fn add(word: &AtomicU64, amount: u64) {
    // Relaxed: there is one writer, and a count guards nothing.
    let sum = word.load(Ordering::Relaxed).wrapping_add(amount);
    word.store(sum, Ordering::Relaxed);
}
