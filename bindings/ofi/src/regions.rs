//! The memory regions of a domain that peers may access, and the checks on each access.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_int;
use std::rc::Rc;
use std::sync::Arc;

use libc::iovec;
use ringway_datatypes::Span;

use crate::completion::{Counts, SUCCESSES};
use crate::object::Outcome;
use crate::sys::*;

pub const REMOTE_RIGHTS: u64 = FI_REMOTE_READ | FI_REMOTE_WRITE;

/// Why a target does not carry out an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Key = 1,
    Range,
    Right,
    Capability,
    SplitElement,
    Malformed,
}

impl Refusal {
    /// The refusal whose discriminant a peer has sent. 0 stands for none.
    pub fn decode(code: u32) -> Result<(), Refusal> {
        use Refusal::*;
        let known = [Key, Range, Right, Capability, SplitElement];
        let found = known.into_iter().find(|&it| it as u32 == code);
        match code {
            0 => Ok(()),
            _ => Err(found.unwrap_or(Malformed)),
        }
    }

    /// libfabric's number for the error, and the text for `fi_cq_strerror`.
    pub fn error(self) -> (c_int, &'static str) {
        match self {
            Refusal::Key => (
                FI_ENOKEY,
                "the target has no region with this key; register one there for remote access, and keep it open",
            ),
            Refusal::Range => (
                FI_EACCES,
                "the range is not within the target's region; give an offset, or with FI_MR_VIRT_ADDR an address",
            ),
            Refusal::Right => (
                FI_EACCES,
                "the target's region does not allow this access; register it with FI_REMOTE_READ or FI_REMOTE_WRITE",
            ),
            Refusal::Capability => (
                FI_EOPNOTSUPP,
                "the target's endpoint does not serve this access; open it with FI_RMA or FI_ATOMIC, and FI_REMOTE_READ or FI_REMOTE_WRITE",
            ),
            Refusal::SplitElement => (
                FI_EINVAL,
                "an atomic's element would span two buffers of the target's region",
            ),
            Refusal::Malformed => (
                FI_EIO,
                "the two ends do not agree on the protocol; use one release of Ringway at both",
            ),
        }
    }
}

pub struct Region {
    /// What peers call the first byte: 0, or its virtual address.
    pub base: u64,
    pub len: u64,
    pub buffers: Box<[iovec]>,
    pub rights: u64,
    /// Those that count the writes to it.
    pub counters: RefCell<Vec<Arc<Counts>>>,
}

impl Region {
    /// The offset of a range, if an access that needs `rights` may have all of it.
    #[inline(always)]
    fn admit(&self, range: &fi_rma_iov, rights: u64) -> Result<usize, Refusal> {
        let offset = range.addr.checked_sub(self.base).ok_or(Refusal::Range)?;
        let end = offset.checked_add(range.len as u64);
        if self.rights & rights != rights {
            Err(Refusal::Right)
        } else if end.is_none_or(|end| end > self.len) {
            Err(Refusal::Range)
        } else {
            Ok(offset as usize)
        }
    }

    /// The bytes of a range, if the access may have them and the region is one buffer.
    #[inline(always)]
    pub fn span(&self, range: &fi_rma_iov, rights: u64) -> Option<Span> {
        let ([buffer], Ok(offset)) = (&*self.buffers, self.admit(range, rights)) else {
            return None;
        };
        // SAFETY: the range is within the buffer, which the program keeps while the region is open.
        Some(unsafe { Span::new(buffer.iov_base.wrapping_byte_add(offset).cast(), range.len) })
    }

    #[inline(always)]
    pub fn count_write(&self) {
        for counts in self.counters.borrow().iter() {
            counts[SUCCESSES].update(|it| it.wrapping_add(1));
        }
    }
}

/// The memory that an access names. Its regions cannot close while this exists.
#[derive(Default)]
pub struct Located {
    /// None is empty.
    pub parts: Vec<iovec>,
    pub regions: Vec<Rc<Region>>,
}

/// By key.
#[derive(Default)]
pub struct Regions(RefCell<BTreeMap<u64, Rc<Region>>>);

impl Regions {
    pub fn insert(&self, key: u64, region: Rc<Region>) -> Outcome {
        match self.0.borrow_mut().entry(key) {
            Entry::Vacant(entry) => drop(entry.insert(region)),
            Entry::Occupied(_) => return Err(FI_ENOKEY),
        }
        Ok(())
    }

    pub fn remove(&self, key: u64) -> Option<Rc<Region>> {
        self.0.borrow_mut().remove(&key)
    }

    #[inline(always)]
    pub fn with<T>(&self, key: u64, work: impl FnOnce(&Region) -> Option<T>) -> Option<T> {
        work(self.0.borrow().get(&key)?)
    }

    /// Finds all the ranges of an access that needs `rights`, or none.
    pub fn locate(&self, ranges: &[fi_rma_iov], rights: u64) -> Result<Located, Refusal> {
        let (regions, mut located) = (self.0.borrow(), Located::default());
        for range in ranges {
            let region = regions.get(&range.key).ok_or(Refusal::Key)?;
            let (mut offset, mut left) = (region.admit(range, rights)?, range.len);
            for buffer in &region.buffers {
                let skipped = offset.min(buffer.iov_len);
                let part = iovec {
                    iov_base: buffer.iov_base.wrapping_byte_add(skipped),
                    iov_len: (buffer.iov_len - skipped).min(left),
                };
                located.parts.extend((part.iov_len != 0).then_some(part));
                (offset, left) = (offset - skipped, left - part.iov_len);
            }
            if !located.regions.iter().any(|it| Rc::ptr_eq(it, region)) {
                located.regions.push(region.clone());
            }
        }
        Ok(located)
    }
}
