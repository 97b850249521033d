//! The memory of a dynamic window. Only its owner knows what is attached, so it checks each access.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::effect::Place;
use super::{Flavor, Window, with};
use crate::abi::{Abi, Buffer, WinHandle};
use crate::error::{Result, error};

/// The start and end of each region. No two overlap.
pub(super) type Attached = RefCell<BTreeMap<usize, usize>>;

impl Window {
    pub(super) fn check_attached(&self, place: &Place) -> Result {
        let (attached, mut stray) = (self.attached.borrow(), None);
        let mut check = |offset: isize, len: usize| {
            let mut at = place.offset.wrapping_add(offset) as usize;
            let end = at.saturating_add(len);
            // A run may go on from one region into the next.
            while stray.is_none() {
                match attached.range(..=at).rfind(|(start, end)| start < end) {
                    Some((_, &covered)) if covered > at && covered >= end => break,
                    Some((_, &covered)) if covered > at => at = covered,
                    _ => stray = Some(at),
                }
            }
        };
        match &place.items {
            Some((layout, _)) => layout.runs(place.bytes.clone(), &mut check),
            None => check(place.bytes.start as isize, place.bytes.len()),
        }
        let rank = self.comm.rank();
        stray.map_or(Ok(()), |at| {
            Err(error!(
                RmaRange,
                "an access reached the address {at:#x}, which rank {rank} has not attached"
            ))
        })
    }

    fn check_dynamic(&self) -> Result {
        match self.flavor {
            Flavor::Dynamic => Ok(()),
            _ => Err(error!(
                RmaFlavor,
                "win was not made by MPI_Win_create_dynamic"
            )),
        }
    }

    fn attach(&self, base: Buffer, size: isize) -> Result {
        self.check_dynamic()?;
        let span = super::create::memory(base, size)?;
        let (start, mut attached) = (span.start().expose_provenance(), self.attached.borrow_mut());
        let end = start + span.len();
        if start == end {
            attached.entry(start).or_insert(end);
            return Ok(());
        }
        match attached.range(..end).rfind(|(start, end)| start < end) {
            Some((other, &its_end)) if its_end > start => Err(error!(
                RmaAttach,
                "the {size} bytes at {start:#x} overlap those attached at {other:#x}"
            )),
            _ => {
                attached.insert(start, end);
                Ok(())
            }
        }
    }

    fn detach(&self, start: usize) -> Result {
        self.check_dynamic()?;
        match self.attached.borrow_mut().remove(&start) {
            // Several empty regions may have had this one address.
            None if start != 0 => Err(error!(
                Base,
                "base is {start:#x}, which is not the start of an attached region"
            )),
            _ => Ok(()),
        }
    }
}

pub fn attach<A: Abi>(win: WinHandle<A>, base: Buffer, size: isize) -> Result {
    with(win, |window| window.attach(base, size))
}

pub fn detach<A: Abi>(win: WinHandle<A>, base: Buffer) -> Result {
    with(win, |window| window.detach(base.address()))
}
