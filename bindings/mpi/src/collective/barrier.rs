//! The dissemination barrier: after round `k`, a rank has heard of the `2^k` before it.

use super::schedule::Schedule;
use crate::error::Result;
use crate::span::Span;

pub(super) fn run(schedule: &mut Schedule) -> Result {
    let rank = schedule.rank();
    let mut distance = 1;
    while distance < schedule.size() {
        let (to, from) = (
            schedule.after(rank, distance),
            schedule.before(rank, distance),
        );
        schedule.exchange(to, Span::EMPTY, from, Span::EMPTY);
        distance *= 2;
    }
    Ok(())
}
