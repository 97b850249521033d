//! Completion queues. They grow as needed, so none overruns.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use crate::domain::Domain;
use crate::object::{Object, Outcome, copy_text, counted, plain, require};
use crate::sys::*;
use crate::wait;

/// Why an operation failed.
pub struct Failure {
    pub number: c_int,
    /// The bytes that did not fit.
    pub overflow: usize,
    pub text: String,
}

pub struct Completion {
    /// Each of the other formats is a start of this one.
    pub entry: fi_cq_tagged_entry,
    pub source: fi_addr_t,
    pub failure: Option<Box<Failure>>,
}

#[repr(C)]
pub struct Queue {
    head: fid_cq,
    pub domain: Arc<Domain>,
    completions: RefCell<VecDeque<Completion>>,
    can_wait: bool,
    has_threshold: bool,
    is_signalled: Cell<bool>,
    /// The words for the error entry that was read last.
    last_failure: RefCell<CString>,
}

// SAFETY: see its definition.
unsafe impl Object for Queue {
    const CLASS: usize = FI_CLASS_CQ;
}

impl Queue {
    #[inline(always)]
    pub fn push(&self, completion: Completion) {
        self.completions.borrow_mut().push_back(completion);
    }

    /// # Safety
    /// There is room for `count` entries, and unless `sources` is null, as many sources.
    #[inline(always)]
    unsafe fn read<Entry>(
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
            // SAFETY: the caller's, and `Entry` is one of the formats.
            unsafe {
                let entry = (&raw const next.entry).cast::<Entry>();
                into.cast::<Entry>().add(done).write(entry.read());
                if !sources.is_null() {
                    sources.add(done).write(next.source);
                }
            }
            completions.pop_front();
            done += 1;
        }
        require(done != 0, FI_EAGAIN).map(|()| done)
    }

    fn has(&self, count: usize) -> bool {
        let completions = self.completions.borrow();
        completions.len() >= count || completions.iter().any(|it| it.failure.is_some())
    }
}

const fn calls<Entry>() -> fi_ops_cq {
    fi_ops_cq {
        size: size_of::<fi_ops_cq>(),
        read: read::<Entry>,
        readfrom: read_from::<Entry>,
        readerr: read_error,
        sread: wait_and_read::<Entry>,
        sreadfrom: wait_and_read_from::<Entry>,
        signal,
        strerror: describe_error,
    }
}

pub unsafe extern "C" fn open(
    domain: Handle,
    attributes: *mut fi_cq_attr,
    into: *mut Handle,
    context: Context,
) -> c_int {
    // SAFETY: the program's.
    plain(|| unsafe {
        let attributes = attributes.as_mut().ok_or(FI_EINVAL)?;
        require(attributes.flags & !FI_AFFINITY == 0, FI_EBADFLAGS)?;
        wait::check_object(attributes.wait_obj)?;
        if attributes.format == FI_CQ_FORMAT_UNSPEC {
            attributes.format = FI_CQ_FORMAT_CONTEXT;
        }
        let ops = match attributes.format {
            FI_CQ_FORMAT_CONTEXT => &const { calls::<fi_cq_entry>() },
            FI_CQ_FORMAT_MSG => &const { calls::<fi_cq_msg_entry>() },
            FI_CQ_FORMAT_DATA => &const { calls::<fi_cq_data_entry>() },
            FI_CQ_FORMAT_TAGGED => &const { calls::<fi_cq_tagged_entry>() },
            _ => return Err(FI_ENOSYS),
        };
        let fid = Queue::fid(context);
        let queue = Queue {
            head: fid_cq { fid, ops },
            domain: Domain::hold(domain),
            completions: RefCell::default(),
            can_wait: attributes.wait_obj != FI_WAIT_NONE,
            has_threshold: attributes.wait_cond == FI_CQ_COND_THRESHOLD,
            is_signalled: Cell::new(false),
            last_failure: RefCell::default(),
        };
        queue.publish(into)
    })
}

unsafe extern "C" fn read<Entry>(handle: Handle, into: *mut u8, count: usize) -> isize {
    // SAFETY: the program's.
    unsafe { read_from::<Entry>(handle, into, count, ptr::null_mut()) }
}

#[inline(always)]
unsafe extern "C" fn read_from<Entry>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    sources: *mut fi_addr_t,
) -> isize {
    // SAFETY: the program's.
    counted(|| unsafe {
        let queue = Queue::at(handle);
        queue
            .domain
            .enter(|| queue.read::<Entry>(into, count, sources))
    })
}

unsafe extern "C" fn wait_and_read<Entry>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    condition: *const c_void,
    ms: c_int,
) -> isize {
    // SAFETY: the program's.
    unsafe { wait_and_read_from::<Entry>(handle, into, count, ptr::null_mut(), condition, ms) }
}

unsafe extern "C" fn wait_and_read_from<Entry>(
    handle: Handle,
    into: *mut u8,
    count: usize,
    sources: *mut fi_addr_t,
    condition: *const c_void,
    ms: c_int,
) -> isize {
    // SAFETY: the program's. A threshold is passed in place of the pointer.
    counted(|| unsafe {
        let queue = Queue::at(handle);
        require(queue.can_wait, FI_EINVAL)?;
        let least = if queue.has_threshold {
            condition.addr().min(count)
        } else {
            1
        };
        let read = || queue.read::<Entry>(into, count, sources);
        let early = wait::until(&queue.domain, ms, || {
            (queue.has(least.max(1)) || queue.is_signalled.take()).then(read)
        });
        early?.unwrap_or_else(|| queue.domain.enter(read))
    })
}

unsafe extern "C" fn signal(handle: Handle) -> c_int {
    // SAFETY: the program's.
    let queue = unsafe { Queue::at(handle) };
    plain(|| {
        queue.domain.enter(|| queue.is_signalled.set(true));
        Ok(())
    })
}

unsafe extern "C" fn read_error(handle: Handle, into: *mut fi_cq_err_entry, _flags: u64) -> isize {
    // SAFETY: the program's.
    let queue = unsafe { Queue::at(handle) };
    let take = || {
        let mut completions = queue.completions.borrow_mut();
        let failure = completions.front_mut()?.failure.take()?;
        *queue.last_failure.borrow_mut() = CString::new(failure.text).unwrap_or_default();
        Some((
            completions.pop_front()?.entry,
            failure.number,
            failure.overflow,
        ))
    };
    counted(|| {
        let (entry, number, overflow) = queue.domain.enter(take).ok_or(FI_EAGAIN)?;
        // SAFETY: the program's; an error entry starts as a tagged one does.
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
    room: usize,
) -> *const c_char {
    // SAFETY: the program's.
    let queue = unsafe { Queue::at(handle) };
    queue.domain.enter(|| {
        let text = queue.last_failure.borrow();
        if into.is_null() || room == 0 {
            return text.as_ptr();
        }
        // SAFETY: the program's.
        unsafe { copy_text(text.as_bytes(), into.cast(), room) };
        into
    })
}
