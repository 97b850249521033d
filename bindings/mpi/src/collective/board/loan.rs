//! Loans: a buffer from `MPI_Alloc_mem` is read where it lies, which saves a copy.
//!
//! A lender's note says where its buffer is. It lends only once every reader has mapped that arena,
//! so a reader that cannot map it costs speed and nothing else.

use std::sync::atomic::{AtomicU32, Ordering};

use ringway::internal::{Place, RawExt};

use super::{Board, MAPS, wait};
use crate::datatype::Data;
use crate::error::Result;
use crate::span::Span;

/// How many arenas a rank's part has maps for.
const ARENAS: u64 = 64;

/// A place's arena, or 0 if there is none; its address; and whether it is lent.
type Note = [u64; 3];

impl Board {
    /// A bit for each rank that has mapped an arena of `lender`.
    fn map(&self, lender: usize, arena: u64) -> &AtomicU32 {
        let offset = Board::part(lender) + MAPS + 4 * (arena % ARENAS) as usize;
        // SAFETY: the layout has the word, which is used only so.
        unsafe { AtomicU32::from_ptr(self.at(offset).cast()) }
    }

    /// A round in which every other rank calls [`Board::borrow`]. Returns whether they have read
    /// the data. If not, it has to reach them in another way.
    pub fn lend(&self, data: &Data) -> Result<bool> {
        let round = self.round(size_of::<Note>());
        let raw = self.device.raw();
        let place = data
            .span()
            .and_then(|it| raw.place_of(it.start(), it.len()));
        let mut note = Note::default();
        if let Some(place) = place.filter(|it| it.arena < ARENAS) {
            // Relaxed: a reader's mapping is its own affair.
            let lacking = self.others & !self.map(self.rank, place.arena).load(Ordering::Relaxed);
            wait::each(lacking).for_each(|rank| raw.show(self.peers[rank], place));
            note = [place.arena, place.address, u64::from(lacking == 0)];
        }
        // SAFETY: the note outlives the call.
        let bytes = unsafe { Span::new((&raw mut note).cast(), size_of::<Note>()) };
        self.pin(round, &bytes.into())?;
        if note[2] != 0 {
            self.wait_until_all_reach(round.position + 1)?;
        }
        Ok(note[2] != 0)
    }

    /// Calls `read` with the `len` bytes that `lender` lends, if it does. That must not call the
    /// device, which keeps the mapping.
    pub fn borrow(&self, lender: usize, len: usize, read: impl FnOnce(Span)) -> Result<bool> {
        let round = self.round(size_of::<Note>());
        self.wait_for_notes(round, round.position, 1 << lender)?;
        // SAFETY: the payload is that long, and aligned.
        let [arena, address, is_lent] = unsafe { *self.note(round, lender).start().cast::<Note>() };
        if arena == 0 {
            return Ok(false);
        }
        let (raw, peer) = (self.device.raw(), self.peers[lender]);
        match (raw.find_place(peer, Place { arena, address }, len), is_lent) {
            // Relaxed: as in `lend`.
            (Some(_), 0) => {
                _ = (self.map(lender, arena)).fetch_or(1 << self.rank, Ordering::Relaxed)
            }
            // SAFETY: the lender leaves the bytes alone until this rank is past the round.
            (Some(start), _) => read(unsafe { Span::new(start.as_ptr(), len) }),
            (None, 0) => {}
            // A mapping goes only with its peer.
            (None, _) => {
                self.device.check_peer(peer)?;
                return Err(crate::collective::terms::other_terms(self.names[lender]));
            }
        }
        self.reach(round.position + 1);
        Ok(is_lent != 0)
    }
}
