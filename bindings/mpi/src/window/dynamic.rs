//! The memory of a dynamic window. Only its owner knows what is attached, so it checks each access.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::effect::Place;
use super::{Flavor, Window, with};
use crate::abi::{Abi, Buffer, WinHandle};
use crate::error::{Result, error};

/// The ends of the regions that start at each address, the newest last. No two overlap, so all but
/// one at an address are empty.
type Regions = BTreeMap<usize, Vec<usize>>;
pub(super) type Attached = RefCell<Regions>;

/// The last region that has bytes, and starts no later than `at`.
fn last_from(regions: &Regions, at: usize) -> Option<Range<usize>> {
    let mut all = regions.range(..=at).rev();
    all.find_map(|(&start, ends)| Some(start..*ends.iter().find(|&&end| end > start)?))
}

impl Window {
    pub(super) fn check_attached(&self, place: &Place) -> Result {
        let (attached, mut stray) = (self.attached.borrow(), None);
        let mut check = |offset: isize, len: usize| {
            let mut at = place.offset.wrapping_add(offset) as usize;
            let end = at.saturating_add(len);
            // A run may go on from one region into the next.
            while stray.is_none() {
                match last_from(&attached, at).map(|region| region.end) {
                    Some(covered) if covered > at && covered >= end => break,
                    Some(covered) if covered > at => at = covered,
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
        if start < end
            && let Some(other) = last_from(&attached, end - 1).filter(|it| it.end > start)
        {
            return Err(error!(
                RmaAttach,
                "the {size} bytes at {start:#x} overlap those attached at {:#x}", other.start
            ));
        }
        attached.entry(start).or_default().push(end);
        Ok(())
    }

    fn detach(&self, start: usize) -> Result {
        self.check_dynamic()?;
        let mut attached = self.attached.borrow_mut();
        let Some(ends) = attached.get_mut(&start) else {
            return Err(error!(
                Base,
                "base is {start:#x}, which is not the start of an attached region"
            ));
        };
        ends.pop();
        if ends.is_empty() {
            attached.remove(&start);
        }
        Ok(())
    }
}

pub fn attach<A: Abi>(win: WinHandle<A>, base: Buffer, size: isize) -> Result {
    with(win, |window| window.attach(base, size))
}

pub fn detach<A: Abi>(win: WinHandle<A>, base: Buffer) -> Result {
    with(win, |window| window.detach(base.address()))
}
