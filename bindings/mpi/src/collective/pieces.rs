//! A buffer cut into a piece for each rank, and the rounds that pass pieces around the circle.
//!
//! Rank `r` works on the run of pieces that starts with its own and wraps at the end. The run's
//! length doubles in each round of an allgather, and halves in each of a reduce-scatter. For any
//! number of ranks, that takes the fewest rounds and moves the fewest bytes.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Pieces {
    len: usize,
    /// The size of a full piece. The last ones may be shorter, or empty.
    piece: usize,
    count: usize,
}

/// A step between runs of `short` pieces and runs of `short + extra`, where `extra` is `short`
/// or one less.
pub(super) struct Round {
    pub short: usize,
    pub extra: usize,
}

impl Pieces {
    /// Pieces are whole cache lines, and so whole elements of any predefined type.
    pub fn of(len: usize, count: usize) -> Pieces {
        let piece = len.div_ceil(count).next_multiple_of(64);
        Pieces { len, piece, count }
    }

    #[inline]
    pub fn blocks(piece: usize, count: usize) -> Pieces {
        let len = piece * count;
        Pieces { len, piece, count }
    }

    /// The bytes of pieces that do not wrap.
    #[inline]
    pub fn bytes(self, pieces: Range<usize>) -> Range<usize> {
        self.len.min(pieces.start * self.piece)..self.len.min(pieces.end * self.piece)
    }

    /// The bytes of `len` pieces from `first` on: one range, or two if they wrap.
    #[inline]
    pub fn run(self, first: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
        let wrapped = (first + len).saturating_sub(self.count);
        let head = self.bytes(first..first + len - wrapped);
        std::iter::once(head).chain((wrapped != 0).then(|| self.bytes(0..wrapped)))
    }

    /// From runs of one piece up to the whole.
    #[inline]
    pub fn rounds(self) -> impl DoubleEndedIterator<Item = Round> {
        let run_after = move |halvings: u32| ((self.count - 1) >> halvings) + 1;
        let rounds = self.count.next_power_of_two().trailing_zeros();
        (0..rounds).rev().map(move |halvings| Round {
            short: run_after(halvings + 1),
            extra: run_after(halvings) - run_after(halvings + 1),
        })
    }
}
