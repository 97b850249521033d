//! Which ranks wait for each other for good.
//!
//! Every waiting rank is first taken to be stuck. One is let go if its wait could be ended by a
//! rank that is not stuck, or by something that a stuck one did and that it has yet to see.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use super::{Job, Need, Rank, Wait, Which};

/// A rank has seen all that another did, if it has looked this long afterwards.
const IN_FLIGHT: Duration = Duration::from_millis(200);

struct Suspects<'a> {
    ranks: BTreeMap<u64, &'a Rank>,
    size: usize,
    /// For how long none of them has done anything.
    quiet_for: Duration,
}

fn quiet_for(rank: &Rank) -> Duration {
    let times = rank.waits.iter().map(|wait| wait.quiet_for);
    times.min().unwrap_or_default()
}

impl Suspects<'_> {
    fn are_everyone(&self) -> bool {
        self.ranks.len() == self.size
    }

    fn is_hopeless(&self, wait: &Wait, need: &Need) -> bool {
        let quiet_for = match need.rank {
            Which::None => None,
            Which::Any => self.are_everyone().then_some(self.quiet_for),
            Which::Is(other) => self.ranks.get(&other).map(|other| quiet_for(other)),
        };
        quiet_for.is_some_and(|time| time.saturating_sub(wait.looked_ago) >= IN_FLIGHT)
    }

    /// A need that keeps a wait from ever ending.
    fn obstacle<'w>(&self, wait: &'w Wait) -> Option<&'w Need> {
        // Any rank that is free may set the work in the background, or an omitted need, going.
        let is_open = wait.has_background || wait.is_any && wait.omitted != 0;
        let mut needs = wait.needs.iter();
        match wait.is_any {
            _ if is_open && !self.are_everyone() => None,
            true if needs.all(|need| self.is_hopeless(wait, need)) => wait.needs.first(),
            true => None,
            false => needs.find(|need| self.is_hopeless(wait, need)),
        }
    }

    /// A rank that the stuck rank `number` waits for.
    fn next(&self, number: u64) -> Option<u64> {
        let waits = self.ranks.get(&number)?.waits.iter();
        let obstacles: Option<Vec<_>> = waits.map(|wait| self.obstacle(wait)).collect();
        Some(match obstacles?.first()?.rank {
            Which::Is(other) => other,
            _ => (number + 1) % self.size as u64,
        })
    }

    /// Lets go of every rank that is not stuck.
    fn narrow(&mut self) {
        let mut waiters = HashMap::<u64, Vec<u64>>::new();
        for (&number, rank) in &self.ranks {
            for need in rank.waits.iter().flat_map(|wait| &wait.needs) {
                if let Which::Is(other) = need.rank {
                    waiters.entry(other).or_default().push(number);
                }
            }
        }
        let mut doubtful = Vec::from_iter(self.ranks.keys().copied());
        while let Some(number) = doubtful.pop() {
            let were_everyone = self.are_everyone();
            if self.next(number).is_none() && self.ranks.remove(&number).is_some() {
                doubtful.extend(waiters.remove(&number).unwrap_or_default());
                if were_everyone {
                    doubtful.extend(self.ranks.keys());
                }
            }
        }
    }
}

impl Job {
    /// Cycles of ranks, each of which waits for the next and can be helped by no other.
    pub fn deadlocks(&self) -> Vec<Vec<u32>> {
        let size = self.size().unwrap_or(0);
        let waiting = (self.ranks.iter()).filter(|rank| !rank.waits.is_empty());
        let numbered = waiting.filter_map(|rank| {
            let (number, _) = rank.place.filter(|place| place.1 == size)?;
            Some((number.into(), rank))
        });
        let ranks: BTreeMap<u64, _> = numbered.collect();
        let mut suspects = Suspects {
            quiet_for: (ranks.values().map(|rank| quiet_for(rank)).min()).unwrap_or_default(),
            size: size as usize,
            ranks,
        };
        suspects.narrow();

        let (mut cycles, mut walked) = (Vec::new(), HashSet::new());
        for &start in suspects.ranks.keys() {
            let (mut walk, mut at) = (Vec::new(), start);
            while walked.insert(at)
                && let Some(next) = suspects.next(at)
            {
                walk.push(at as u32);
                at = next;
            }
            if let Some(first) = walk.iter().position(|&rank| u64::from(rank) == at) {
                cycles.push(walk.split_off(first));
            }
        }
        cycles
    }
}
