//! Receives that wait for a message.

use std::collections::VecDeque;

use super::chains::Chains;
use super::{Class, SCAN};
use crate::{Filter, Peer};

#[derive(Clone, Copy)]
struct Hashed {
    filter: Filter,
    /// Lower is older.
    age: u64,
}

/// A queue of filters. Everything in the table is older than everything in `fresh`.
#[derive(Default)]
pub struct Posted {
    fresh: VecDeque<(Filter, u32)>,
    table: Chains,
    /// By entry, for those in the table.
    hashed: Vec<Hashed>,
    /// The classes in the table, and how many entries each has. A message is looked up in each.
    classes: Vec<(Class, usize)>,
    next_age: u64,
}

impl Posted {
    /// Adds the newest receive.
    #[inline(always)]
    pub fn push(&mut self, entry: u32, filter: Filter) {
        self.fresh.push_back((filter, entry));
    }

    /// Whether [`Posted::push`] would not have to allocate.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.fresh.len() != self.fresh.capacity()
    }

    /// The usual case of [`Posted::take`], without removing anything.
    #[inline(always)]
    pub fn oldest_if_passed(&self, peer: Peer, tag: u64) -> Option<u32> {
        let (filter, entry) = self.fresh.front()?;
        (self.table.len() == 0 && filter.passes(peer, tag)).then_some(*entry)
    }

    /// Removes what [`Posted::oldest_if_passed`] found.
    #[inline(always)]
    pub fn pop_oldest(&mut self) {
        self.fresh.pop_front();
    }

    /// Removes and returns the oldest receive that a message passes.
    #[inline]
    pub fn take(&mut self, peer: Peer, tag: u64) -> Option<u32> {
        if let Some(entry) = self.oldest_if_passed(peer, tag) {
            self.pop_oldest();
            return Some(entry);
        }
        loop {
            if let Some(entry) = self.oldest_in_table(peer, tag) {
                self.remove_from_table(entry);
                return Some(entry);
            }
            let mut first_few = self.fresh.iter().take(SCAN);
            if let Some(nth) = first_few.position(|(filter, _)| filter.passes(peer, tag)) {
                return self.fresh.remove(nth).map(|(_, entry)| entry);
            } else if self.fresh.len() <= SCAN {
                return None;
            }
            self.hash_fresh();
        }
    }

    #[inline]
    fn oldest_in_table(&self, peer: Peer, tag: u64) -> Option<u32> {
        let hashed = |entry: &u32| &self.hashed[*entry as usize];
        let oldest_of = |&(class, _): &(Class, usize)| {
            let mut chain = self.table.chain(class.hash(Some(peer), tag));
            chain.find(|entry| hashed(entry).filter.passes(peer, tag))
        };
        match self.classes.as_slice() {
            [only] => oldest_of(only),
            classes => classes
                .iter()
                .filter_map(oldest_of)
                .min_by_key(|entry| hashed(entry).age),
        }
    }

    #[inline(never)]
    fn hash_fresh(&mut self) {
        self.table.reserve(self.fresh.len());
        while let Some((filter, entry)) = self.fresh.pop_front() {
            let class = Class::of(&filter);
            match self.classes.iter_mut().find(|known| known.0 == class) {
                Some((_, count)) => *count += 1,
                None => self.classes.push((class, 1)),
            }
            let hashed = Hashed {
                filter,
                age: self.next_age,
            };
            self.next_age += 1;
            if entry as usize >= self.hashed.len() {
                self.hashed.resize(entry as usize + 1, hashed);
            }
            self.hashed[entry as usize] = hashed;
            self.table.push(entry, class.hash(filter.from, filter.tag));
        }
    }

    #[inline]
    fn remove_from_table(&mut self, entry: u32) {
        self.table.remove(entry);
        let class = Class::of(&self.hashed[entry as usize].filter);
        if let Some(nth) = self.classes.iter().position(|known| known.0 == class) {
            self.classes[nth].1 -= 1;
            if self.classes[nth].1 == 0 {
                self.classes.swap_remove(nth);
            }
        }
    }

    /// Removes a receive, which must be here.
    pub fn remove(&mut self, entry: u32) {
        if self.fresh.len() > SCAN {
            self.hash_fresh();
        }
        match self.fresh.iter().position(|fresh| fresh.1 == entry) {
            Some(nth) => drop(self.fresh.remove(nth)),
            None => self.remove_from_table(entry),
        }
    }
}
