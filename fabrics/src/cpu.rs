//! Hints, timers and the copy loop, which differ from one processor to the next. None affects a result.

pub(crate) use imp::{ask_valgrind, bulk, memory_latency, ticks, time_load};
pub use imp::{prefetch, prefetch_for_write, this_thread};

/// The unit in which cores exchange memory.
pub const LINE: usize = 64;

#[cfg(target_arch = "x86_64")]
mod imp {
    use std::arch::asm;
    use std::arch::x86_64::{
        __m256i, _MM_HINT_T0, _mm_clflush, _mm_lfence, _mm_mfence, _mm_prefetch, _mm_sfence,
        _mm256_stream_si256, _rdtsc,
    };
    use std::ptr;

    use super::LINE;

    /// Makes a client request: its code, and five arguments.
    #[inline(always)]
    pub fn ask_valgrind(request: &[usize; 6]) {
        // SAFETY: the rotations come to two whole turns, so a processor changes only its flags.
        // Valgrind knows the sequence, reads the request, and answers in `rdx`.
        unsafe {
            asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") request, inout("rdx") 0_usize => _, options(nostack)
            );
        }
    }

    /// Starts fetching a line. The address need not be valid.
    #[inline(always)]
    pub fn prefetch(address: *const u8) {
        // SAFETY: a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    /// Starts taking a line away from other cores. The address need not be valid.
    #[inline(always)]
    pub fn prefetch_for_write(address: *const u8) {
        // SAFETY: it never faults, and x86-64 processors that lack it treat it as a no-op.
        unsafe {
            asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    /// A number that is not 0, and that no other living thread has.
    #[inline(always)]
    pub fn this_thread() -> usize {
        let block;
        // SAFETY: the ELF ABI puts the address of the thread's control block at its start.
        unsafe {
            asm!("mov {}, fs:0", out(reg) block, options(nostack, pure, nomem, preserves_flags));
        }
        block
    }

    /// A counter that gains two to four in a nanosecond.
    #[inline(always)]
    pub fn ticks() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { _rdtsc() }
    }

    /// The result of a load, and the ticks that it took, the timer's own included.
    #[inline]
    pub fn time_load<T>(load: impl FnOnce() -> T) -> (T, u64) {
        let fenced = || {
            // SAFETY: SSE2 is part of x86-64.
            unsafe { _mm_lfence() };
            let now = ticks();
            // SAFETY: as above.
            unsafe { _mm_lfence() };
            now
        };
        let start = fenced();
        let value = load();
        (value, fenced().wrapping_sub(start))
    }

    /// What [`time_load`] reads for a line in the nearest cache, and for one in main memory.
    pub fn memory_latency() -> Option<(u64, u64)> {
        let page = vec![1_u8; 8192];
        let byte = &raw const page[4096];
        let least = |flushed: bool| {
            let sample = |_| {
                if flushed {
                    // SAFETY: the byte is alive, and flushing it changes no value.
                    unsafe {
                        _mm_clflush(byte);
                        _mm_mfence();
                    }
                }
                // SAFETY: the byte is alive.
                time_load(|| unsafe { byte.read_volatile() }).1
            };
            (0..16).map(sample).min()
        };
        least(false).zip(least(true))
    }

    /// The C library's copy turns to `rep movsb` from a few KiB, which reads lines from another core's
    /// cache at about half the speed of a vector loop.
    ///
    /// # Safety
    /// Both ranges must be valid for `len` bytes, and must not overlap.
    #[inline(never)]
    pub unsafe fn bulk<const STREAM: bool, const LANES: usize>(
        from: *const u8,
        to: *mut u8,
        len: usize,
    ) {
        if len >= 128 && is_x86_feature_detected!("avx2") {
            // SAFETY: the caller's, and the processor has the feature.
            return unsafe { avx2::<STREAM, LANES>(from, to, len) };
        }
        // SAFETY: the caller's.
        unsafe { ptr::copy_nonoverlapping(from, to, len) }
    }

    /// Needs at least a line. Whole lines of `to` take aligned stores. Wider vectors measure no faster.
    #[target_feature(enable = "avx2")]
    unsafe fn avx2<const STREAM: bool, const LANES: usize>(
        from: *const u8,
        to: *mut u8,
        len: usize,
    ) {
        // SAFETY: every move is a whole line within `len`, and `at` keeps `to` aligned.
        unsafe {
            let line = |at: usize| {
                for at in [at, at + LINE / 2] {
                    let value = from.add(at).cast::<__m256i>().read_unaligned();
                    if STREAM {
                        _mm256_stream_si256(to.add(at).cast(), value);
                    } else {
                        // Volatile, or the compiler makes the loop a call to memcpy.
                        to.add(at).cast::<__m256i>().write_volatile(value);
                    }
                }
            };
            let mut at = to.addr().wrapping_neg() % LINE;
            if at != 0 {
                ptr::copy_nonoverlapping(from, to, LINE);
            }
            if LANES > 1 {
                let lane = (len - at) / (LANES * LINE) * LINE;
                for at in (at..at + lane).step_by(LINE) {
                    (0..LANES).for_each(|nth| line(at + nth * lane));
                }
                at += LANES * lane;
            }
            while at + LINE <= len {
                line(at);
                at += LINE;
            }
            if STREAM {
                // A release store does not order streaming stores.
                _mm_sfence();
            }
            if at != len {
                ptr::copy_nonoverlapping(from.add(len - LINE), to.add(len - LINE), LINE);
            }
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod imp {
    use std::sync::LazyLock;
    use std::time::Instant;

    /// Starts fetching a line. The address need not be valid.
    #[inline(always)]
    pub fn prefetch(_address: *const u8) {}

    /// Starts taking a line away from other cores. The address need not be valid.
    #[inline(always)]
    pub fn prefetch_for_write(_address: *const u8) {}

    /// A number that is not 0, and that no other living thread has.
    #[inline(always)]
    pub fn this_thread() -> usize {
        // SAFETY: it has no preconditions.
        unsafe { libc::pthread_self() as usize }
    }

    pub fn ask_valgrind(_request: &[usize; 6]) {}

    pub fn ticks() -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64 * 3
    }

    pub fn time_load<T>(load: impl FnOnce() -> T) -> (T, u64) {
        (load(), 0)
    }

    pub fn memory_latency() -> Option<(u64, u64)> {
        None
    }

    /// # Safety
    /// Both ranges must be valid for `len` bytes, and must not overlap.
    pub unsafe fn bulk<const STREAM: bool, const LANES: usize>(
        from: *const u8,
        to: *mut u8,
        len: usize,
    ) {
        // SAFETY: the caller's.
        unsafe { std::ptr::copy_nonoverlapping(from, to, len) }
    }
}
