//! Completion queues.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::offset_of;
use std::ptr;
use std::sync::Arc;

use ringway::raw::DeviceGroup;

use super::waiting::{Waiting, try_wait_on};
use crate::completion::Completions;
use crate::domain::Domain;
use crate::object::{Object, Outcome, copy_text, require, return_count, return_status};
use crate::sys::*;
use crate::wait_object::Source;

/// Every format of entry is a prefix of this one. `LEN` is the size of a queue's format.
type Entry = fi_cq_tagged_entry;

#[repr(C)]
pub struct Queue {
    head: fid_cq,
    pub domain: Arc<Domain>,
    pub completions: Arc<Completions>,
    waiting: Waiting,
    has_threshold: bool,
    is_signalled: Cell<bool>,
    /// The text of the error entry that was read last.
    last_failure: RefCell<CString>,
}

// SAFETY: the struct is `repr(C)` and starts with its `fid`, and no other has its class.
unsafe impl Object for Queue {
    const CLASS: usize = FI_CLASS_CQ;

    unsafe fn control(&self, command: c_int, argument: *mut c_void) -> Outcome {
        // SAFETY: the caller guarantees that the argument suits the command.
        unsafe { (self.waiting).control(&self.domain, self.source(), command, argument) }
    }

    fn closing(&self) {
        self.waiting.close(&self.domain);
    }
}

impl Queue {
    fn source(&self) -> Source {
        Source::Queue(self.completions.clone())
    }

    /// Returns whether the program may block on the queue's descriptor.
    pub fn try_wait(&self) -> Outcome<bool> {
        self.waiting.with(&self.domain, self.source(), |object| {
            !self.is_signalled.take() && try_wait_on(&self.domain, object)
        })
    }

    /// # Safety
    /// `into` is writable for `count` entries, and `sources` is null or writable for as many.
    #[inline(always)]
    unsafe fn read<const LEN: usize>(
        &self,
        into: *mut u8,
        count: usize,
        sources: *mut fi_addr_t,
    ) -> Outcome<usize> {
        // A count of 0 asks for progress alone, whatever is queued.
        if count == 0 || self.completions.borrow().len() < count {
            self.domain.progress();
        }
        let (mut completions, mut done) = (self.completions.borrow_mut(), 0);
        while let Some(next) = completions.front() {
            if next.failure.is_some() && done == 0 {
                return Err(FI_EAVAIL);
            } else if next.failure.is_some() || done == count {
                return Ok(done);
            }
            // SAFETY: the caller guarantees `count` entries, and `done` is less.
            unsafe { write::<LEN>(into, sources, done, &next.entry, || next.source) };
            completions.pop_front();
            done += 1;
        }
        require(done != 0, FI_EAGAIN).map(|()| done)
    }

    /// [`Endpoint::read_held`](crate::endpoint::Endpoint::read_held), if no entry would be overtaken.
    ///
    /// # Safety
    /// As for [`Queue::read`].
    #[inline(always)]
    unsafe fn read_held<const LEN: usize>(
        &self,
        into: *mut u8,
        count: usize,
        sources: *mut fi_addr_t,
    ) -> Option<usize> {
        let endpoint = self.domain.sole()?;
        let is_own = Arc::ptr_eq(endpoint.receives.queue.get()?, &self.completions);
        if !is_own || !self.completions.borrow().is_empty() {
            return None;
        }
        // SAFETY: the caller guarantees `count` entries, and `nth` is less.
        endpoint.read_held(count, |nth, entry, from| unsafe {
            write::<LEN>(into, sources, nth, &entry, || endpoint.source_of(from));
        })
    }

    fn has(&self, count: usize) -> bool {
        let completions = self.completions.borrow();
        completions.len() >= count || completions.iter().any(|it| it.failure.is_some())
    }
}

/// # Safety
/// `into` is writable for more than `nth` entries, and `sources` is null or writable for as many.
#[inline(always)]
unsafe fn write<const LEN: usize>(
    into: *mut u8,
    sources: *mut fi_addr_t,
    nth: usize,
    entry: &Entry,
    source: impl FnOnce() -> fi_addr_t,
) {
    // SAFETY: the caller guarantees both arrays. Each format is a prefix of `entry`.
    unsafe {
        let entry = ptr::from_ref(entry).cast::<[u8; LEN]>();
        into.cast::<[u8; LEN]>().add(nth).write(entry.read());
        if !sources.is_null() {
            sources.add(nth).write(source());
        }
    }
}

const fn calls<const LEN: usize>() -> fi_ops_cq {
    fi_ops_cq::new(
        read::<LEN>,
        read_from::<LEN>,
        read_error,
        wait_and_read::<LEN>,
        wait_and_read_from::<LEN>,
        signal,
        describe_error,
    )
}

pub extern "C" fn open(
    domain: Handle,
    attributes: Option<&mut fi_cq_attr>,
    into: Out,
    context: Context,
) -> c_int {
    return_status(|| {
        let attributes = attributes.ok_or(FI_EINVAL)?;
        require(attributes.flags & !FI_AFFINITY == 0, FI_EBADFLAGS)?;
        if attributes.format == FI_CQ_FORMAT_UNSPEC {
            attributes.format = FI_CQ_FORMAT_CONTEXT;
        }
        let ops = match attributes.format {
            FI_CQ_FORMAT_CONTEXT => &const { calls::<{ offset_of!(Entry, flags) }>() },
            FI_CQ_FORMAT_MSG => &const { calls::<{ offset_of!(Entry, buf) }>() },
            FI_CQ_FORMAT_DATA => &const { calls::<{ offset_of!(Entry, tag) }>() },
            FI_CQ_FORMAT_TAGGED => &const { calls::<{ size_of::<Entry>() }>() },
            _ => return Err(FI_ENOSYS),
        };
        let fid = Queue::fid(context);
        let queue = Queue {
            head: fid_cq { fid, ops },
            domain: domain.hold()?,
            completions: Arc::default(),
            waiting: Waiting::new(attributes.wait_obj)?,
            has_threshold: attributes.wait_cond == FI_CQ_COND_THRESHOLD,
            is_signalled: Cell::new(false),
            last_failure: RefCell::default(),
        };
        queue.open(into)
    })
}

unsafe extern "C" fn read<const LEN: usize>(handle: Handle, into: *mut u8, count: usize) -> isize {
    // SAFETY: the program guarantees `count` entries at `into`.
    unsafe { read_from::<LEN>(handle, into, count, ptr::null_mut()) }
}

#[inline(always)]
unsafe extern "C" fn read_from<const LEN: usize>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    sources: *mut fi_addr_t,
) -> isize {
    // SAFETY: libfabric found this function in a queue. The program guarantees `count` entries at
    // `into`, and as many `sources` unless that is null.
    unsafe {
        match handle
            .get_unchecked::<Queue>()
            .read_held::<LEN>(into, count, sources)
        {
            Some(0) => -FI_EAGAIN as isize,
            Some(done) => done as isize,
            None => read_queued::<LEN>(handle, into, count, sources),
        }
    }
}

#[inline(never)]
unsafe extern "C" fn read_queued<const LEN: usize>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    sources: *mut fi_addr_t,
) -> isize {
    // SAFETY: as in `read_from`, which is the only caller.
    return_count(|| unsafe {
        let queue: &Queue = handle.get_unchecked();
        queue
            .domain
            .locked(|| queue.read::<LEN>(into, count, sources))
    })
}

unsafe extern "C" fn wait_and_read<const LEN: usize>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    condition: *const c_void,
    ms: c_int,
) -> isize {
    // SAFETY: the program guarantees `count` entries at `into`.
    unsafe { wait_and_read_from::<LEN>(handle, into, count, ptr::null_mut(), condition, ms) }
}

unsafe extern "C" fn wait_and_read_from<const LEN: usize>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    sources: *mut fi_addr_t,
    condition: *const c_void,
    ms: c_int,
) -> isize {
    return_count(|| {
        let queue: &Queue = handle.get()?;
        require(queue.waiting.kind.can_block(), FI_EINVAL)?;
        // A threshold is passed in place of the pointer.
        let least = if queue.has_threshold {
            condition.addr().min(count)
        } else {
            1
        };
        // SAFETY: the program guarantees `count` entries, and as many sources unless those are null.
        let read = || unsafe { queue.read::<LEN>(into, count, sources) };
        let early = queue.domain.wait(ms, || {
            (queue.has(least.max(1)) || queue.is_signalled.take()).then(read)
        });
        early?.unwrap_or_else(|| queue.domain.locked(read))
    })
}

extern "C" fn signal(handle: Handle) -> c_int {
    return_status(|| {
        let queue: &Queue = handle.get()?;
        queue.domain.locked(|| {
            queue.is_signalled.set(true);
            queue.waiting.signal();
        });
        Ok(())
    })
}

unsafe extern "C" fn read_error(handle: Handle, into: *mut fi_cq_err_entry, _flags: u64) -> isize {
    return_count(|| {
        let queue: &Queue = handle.get()?;
        let take = || {
            let mut completions = queue.completions.borrow_mut();
            let failure = completions.front_mut()?.failure.take()?;
            *queue.last_failure.borrow_mut() = CString::new(failure.text).unwrap_or_default();
            let entry = completions.pop_front()?.entry;
            Some((entry, failure.number, failure.overflow))
        };
        let (entry, number, overflow) = queue.domain.locked(take).ok_or(FI_EAGAIN)?;
        // SAFETY: the program guarantees an error entry at `into`, which starts with a tagged entry.
        unsafe {
            into.cast::<fi_cq_tagged_entry>().write(entry);
            ((*into).olen, (*into).err, (*into).prov_errno) = (overflow, number, number);
            // With a size, the pointer is the program's own buffer.
            if (&raw mut (*into).err_data_size).replace(0) == 0 {
                (*into).err_data = ptr::null_mut();
            }
        }
        Ok(1)
    })
}

unsafe extern "C" fn describe_error(
    handle: Handle,
    _number: c_int,
    _data: *const c_void,
    into: *mut c_char,
    capacity: usize,
) -> *const c_char {
    let Ok(queue) = handle.get::<Queue>() else {
        return c"not a completion queue".as_ptr();
    };
    queue.domain.locked(|| {
        let text = queue.last_failure.borrow();
        if into.is_null() || capacity == 0 {
            return text.as_ptr();
        }
        // SAFETY: the program guarantees `capacity` bytes at `into`.
        unsafe { copy_text(text.as_bytes(), into.cast(), capacity) };
        into
    })
}
