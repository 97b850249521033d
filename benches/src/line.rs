//! The floor under any message: the time that one cache line takes to cross between the ranks.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use memmap2::MmapRaw;
use rustix::fs::{MemfdFlags, memfd_create};

const ATTEMPTS: usize = 3;
const ROUND_TRIPS: u32 = 200;
/// Far more polls than a crossing takes: the other rank must be waiting for a CPU.
const PATIENCE: u32 = 20_000;

/// A counter that both ranks map, outside Ringway, and advance in turns.
pub struct Line {
    page: MmapRaw,
    file: File,
    /// Whether this rank makes the first move of a round trip.
    leads: bool,
    count: u64,
}

impl Line {
    pub fn create() -> io::Result<Line> {
        let file = File::from(memfd_create("ringway-bench", MemfdFlags::CLOEXEC)?);
        file.set_len(size_of::<AtomicU64>() as u64)?;
        Line::map(file, true)
    }

    /// What another process of this user passes to [`Line::open`].
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }

    pub fn open(path: &str) -> io::Result<Line> {
        // On another host the same path is a stranger's file.
        let target = std::fs::read_link(path)?;
        if !target.to_string_lossy().starts_with("/memfd:ringway-bench") {
            return Err(io::ErrorKind::NotFound.into());
        }
        Line::map(File::options().read(true).write(true).open(path)?, false)
    }

    fn map(file: File, leads: bool) -> io::Result<Line> {
        Ok(Line {
            page: MmapRaw::map_raw(&file)?,
            file,
            leads,
            count: 0,
        })
    }

    /// The nanoseconds of one crossing, at best. Both ranks call it. When `crowded`, a crossing
    /// includes handing over the CPU.
    pub fn crossing_ns(&mut self, crowded: bool) -> f64 {
        // SAFETY: the mapping is page-aligned, outlives this reference, and is touched only
        // through this atomic, by either process.
        let counter = unsafe { AtomicU64::from_ptr(self.page.as_mut_ptr().cast()) };
        let patience = if crowded { 0 } else { PATIENCE };
        // Relaxed, here and below: the counter guards no other data.
        let wait_for = |count| {
            let mut polls = 0;
            while counter.load(Ordering::Relaxed) < count {
                if polls < patience {
                    polls += 1;
                } else {
                    std::thread::yield_now();
                }
            }
        };
        let mut least = f64::INFINITY;
        for _ in 0..ATTEMPTS {
            let start = Instant::now();
            for _ in 0..ROUND_TRIPS {
                if self.leads {
                    counter.store(self.count + 1, Ordering::Relaxed);
                    wait_for(self.count + 2);
                } else {
                    wait_for(self.count + 1);
                    counter.store(self.count + 2, Ordering::Relaxed);
                }
                self.count += 2;
            }
            least = least.min(start.elapsed().as_secs_f64() * 1e9 / f64::from(2 * ROUND_TRIPS));
        }
        least
    }
}
