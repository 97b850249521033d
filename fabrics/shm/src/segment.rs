//! Anonymous shared memory. It has no name, so nothing is left behind however a process ends.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use memmap2::{Advice, MmapMut, MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::fs::{self, FallocateFlags, MemfdFlags, SealFlags, SeekFrom};
use rustix::io::{Errno, pread, retry_on_intr};

use super::shm_ptr::ShmPtr;
use ringway_fabric_base::process::open_above_stdio;
use ringway_fabric_base::shortage::{check_file_size, check_memory};

/// Memory that can be handed to another process.
pub(super) struct Memfd(OwnedFd);

impl Memfd {
    /// `len` zero bytes, which take no memory until they are used or reserved.
    pub fn new(name: &str, len: usize) -> io::Result<Memfd> {
        check_file_size(len)?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = open_above_stdio(|| fs::memfd_create(name, flags))?;
        fs::ftruncate(&file, len as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        // A peer may receive the file as descriptor 0 to 2. At the end, a stray write fails.
        fs::seek(&file, SeekFrom::End(0))?;
        Ok(Memfd(file))
    }

    /// Gets the pages now, so that a shortage is an error here and not a signal later.
    pub fn reserve(&self, offset: usize, len: usize) -> io::Result<()> {
        let (mut done, mut piece) = (0, len);
        while done < len {
            piece = piece.min(len - done);
            let start = (offset + done) as u64;
            match fs::fallocate(&self.0, FallocateFlags::empty(), start, piece as u64) {
                // A signal undoes the call, so under a fast timer only a short call ever completes.
                Err(Errno::INTR) => piece = piece.div_ceil(2),
                result => done += result.map(|()| piece)?,
            }
        }
        Ok(())
    }

    /// Gives the pages back. They read as zeros from then on.
    pub fn release(&self, offset: usize, len: usize) -> io::Result<()> {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let call = || fs::fallocate(&self.0, flags, offset as u64, len as u64);
        Ok(retry_on_intr(call)?)
    }

    /// Copies the pages that have been written, and skips the holes. It only makes system calls.
    pub fn read_into(&self, bytes: &mut [u8]) -> Result<(), Errno> {
        let mut copy = || {
            let mut at = 0;
            loop {
                at = match fs::seek(&self.0, SeekFrom::Data(at as u64)) {
                    Err(Errno::NXIO) => return Ok(()),
                    data => data? as usize,
                };
                let end = fs::seek(&self.0, SeekFrom::Hole(at as u64))? as usize;
                while at < end.min(bytes.len()) {
                    let stop = end.min(bytes.len());
                    at += retry_on_intr(|| pread(&self.0, &mut bytes[at..stop], at as u64))?;
                }
                at = end;
            }
        };
        // The position is shared with the parent and its peers: see `new`.
        copy().and(fs::seek(&self.0, SeekFrom::End(0)).map(drop))
    }
}

impl AsFd for Memfd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A mapping of shared memory, which lasts as long as any process has it mapped.
pub struct Segment(MmapRaw);

impl From<MmapRaw> for Segment {
    fn from(mapping: MmapRaw) -> Segment {
        Segment(mapping)
    }
}

impl From<Segment> for MmapRaw {
    fn from(segment: Segment) -> MmapRaw {
        segment.0
    }
}

impl Segment {
    /// Maps all of a [`Memfd`], this process's or another's, that has at least `least` bytes.
    pub(super) fn map(file: impl AsFd, least: usize) -> io::Result<Segment> {
        let size = fs::fstat(&file)?.st_size as usize;
        Segment::map_range(file, 0..size.max(least))
    }

    /// Maps a part of a [`Memfd`], from the start of a page. Core files leave the mapping out.
    pub(super) fn map_range(file: impl AsFd, range: Range<usize>) -> io::Result<Segment> {
        let file = file.as_fd();
        // If the file could shrink, a load from the mapping could raise SIGBUS.
        let sealed = fs::fcntl_get_seals(file)?.contains(SealFlags::SHRINK);
        if !sealed || range.is_empty() || (fs::fstat(file)?.st_size as usize) < range.end {
            return Err(io::Error::other("the segment is too short, or not sealed"));
        }
        let mut options = MmapOptions::new();
        let mapping = (options.offset(range.start as u64).len(range.len())).map_raw(&file)?;
        // After a failure, a core file is only larger.
        let _ = mapping.advise(Advice::DontDump);
        Ok(Segment(mapping))
    }

    /// Zeroed memory that no other process can map.
    pub(super) fn private(len: usize) -> io::Result<Segment> {
        Ok(Segment(MmapMut::map_anon(len)?.into()))
    }

    /// Includes the mapping in core files, as the program's own data.
    pub(super) fn include_in_core_files(&self) {
        // The call fails only for a mapping of a device file.
        let _ = self.0.advise(Advice::DoDump);
    }

    /// Gives back a range's pages, which then read as zeros in every process. `is_shared` says
    /// which kind of mapping this is.
    ///
    /// # Safety
    /// Nothing uses the range.
    pub(super) unsafe fn discard(&self, range: Range<usize>, is_shared: bool) -> io::Result<()> {
        let advice = match is_shared {
            true => UncheckedAdvice::Remove,
            false => UncheckedAdvice::DontNeed,
        };
        // SAFETY: the caller guarantees that the contents are not needed.
        unsafe { (self.0).unchecked_advise_range(advice, range.start, range.len()) }
    }

    /// Makes and maps memory whose pages are all reserved, in the given NUMA node if that has
    /// space.
    pub(super) fn reserved(
        name: &str,
        len: usize,
        node: Option<u16>,
    ) -> io::Result<(Memfd, Segment)> {
        check_memory(len)?;
        let file = Memfd::new(name, len)?;
        let segment = Segment::map(&file, len)?;
        if let Some(node) = node {
            segment.prefer(node.into());
        }
        file.reserve(0, len)?;
        segment.populate(0, len);
        Ok((file, segment))
    }

    /// Asks that pages yet to be made lie in a NUMA node. Where that is refused, they lie in the
    /// node of whoever makes them.
    fn prefer(&self, node: usize) {
        const BITS: usize = libc::c_ulong::BITS as usize;
        let mut mask: Vec<libc::c_ulong> = vec![0; node / BITS + 1];
        mask[node / BITS] = 1 << (node % BITS);
        // The kernel reads one bit fewer than it is told.
        let (policy, bits) = (libc::MPOL_PREFERRED as usize, mask.len() * BITS + 1);
        // SAFETY: the range is this mapping's, whose contents do not change; the mask has those
        // bits.
        unsafe {
            libc::syscall(
                libc::SYS_mbind,
                self.base(),
                self.size(),
                policy,
                mask.as_ptr(),
                bits,
                0_usize,
            )
        };
    }

    /// Takes a range's page faults in one call. A kernel that cannot takes them as they come.
    pub fn populate(&self, offset: usize, len: usize) {
        let _ = self.0.advise_range(Advice::PopulateWrite, offset, len);
    }

    /// The first byte, which starts a page.
    #[inline(always)]
    pub fn base(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// The size in bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The address of a range, if all of it is in the segment.
    #[inline]
    pub(super) fn range(&self, offset: usize, len: usize) -> Option<*mut u8> {
        (offset.checked_add(len)? <= self.size()).then(|| self.base().wrapping_add(offset))
    }

    /// # Safety
    /// The segment outlives every use of the pointer, and is as long as its layout says.
    pub(super) unsafe fn shm_ptr(&self) -> ShmPtr {
        // SAFETY: the caller guarantees the lifetime and the length. A page suits any alignment.
        unsafe { ShmPtr::new(self.base()) }
    }
}
