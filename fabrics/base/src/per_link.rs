//! State that only the links in use have.

use crate::Link;

/// A `T` for some links. Any other link costs at most a null pointer, and a number of another
/// generation finds nothing. A fabric that has numbers of its own needs no `HAS_GENERATIONS`.
pub struct PerLink<T, const HAS_GENERATIONS: bool = true> {
    states: Vec<Option<Box<T>>>,
    /// By index: the link whose state is there. It covers only generations above 0.
    owners: Vec<Link>,
}

impl<T, const HAS_GENERATIONS: bool> Default for PerLink<T, HAS_GENERATIONS> {
    fn default() -> Self {
        PerLink {
            states: Vec::new(),
            owners: Vec::new(),
        }
    }
}

impl<T, const HAS_GENERATIONS: bool> PerLink<T, HAS_GENERATIONS> {
    /// The index of a link that has had state and is of a generation above 0. Its number fails the
    /// bounds check, so other links pay nothing. An index that has had generation 0 has no other.
    #[inline(always)]
    fn later_index(&self, link: Link) -> Option<usize> {
        #[cold]
        #[inline]
        fn unlikely() {}
        unlikely();
        (HAS_GENERATIONS && self.owners.get(link.index()) == Some(&link)).then(|| link.index())
    }

    /// A link's state, if it has any.
    #[inline(always)]
    pub fn get(&self, link: Link) -> Option<&T> {
        match self.states.get(link.0 as usize) {
            Some(state) => state.as_deref(),
            None => self.states.get(self.later_index(link)?)?.as_deref(),
        }
    }

    /// A link's state, if it has any.
    #[inline(always)]
    pub fn get_mut(&mut self, link: Link) -> Option<&mut T> {
        self.slot(link)?.as_deref_mut()
    }

    /// As [`PerLink::get_mut`], for a fast path that has a slower one behind it. It takes fewer
    /// instructions, and finds only links of generation 0.
    #[inline(always)]
    pub fn get_quickly(&mut self, link: Link) -> Option<&mut T> {
        self.states.get_mut(link.0 as usize)?.as_deref_mut()
    }

    #[inline(always)]
    fn slot(&mut self, link: Link) -> Option<&mut Option<Box<T>>> {
        if (link.0 as usize) < self.states.len() || !HAS_GENERATIONS {
            return self.states.get_mut(link.0 as usize);
        }
        let index = self.later_index(link)?;
        self.states.get_mut(index)
    }

    /// A link's state, which `make` gives at first use.
    #[inline(always)]
    pub fn get_or_insert_with(&mut self, link: Link, make: impl FnOnce() -> T) -> &mut T {
        if self.get(link).is_none() {
            self.insert_with(link, make);
        }
        // SAFETY: the link had state, or has just been given some.
        unsafe { self.get_mut(link).unwrap_unchecked() }
    }

    #[cold]
    #[inline(never)]
    fn insert_with(&mut self, link: Link, make: impl FnOnce() -> T) {
        let index = link.index();
        if self.states.len() <= index {
            self.states.resize_with(index + 1, || None);
        }
        assert!(self.states[index].is_none(), "the link's number is stale");
        if link.generation() != 0 {
            self.owners.resize(self.states.len(), Link(0));
            self.owners[index] = link;
        }
        self.states[index] = Some(Box::new(make()));
    }

    /// Takes a link's state away.
    pub fn remove(&mut self, link: Link) -> Option<Box<T>> {
        self.slot(link)?.take()
    }

    /// One more than the highest link that has had state.
    pub fn end(&self) -> u32 {
        self.states.len() as u32
    }

    /// The links that have state. It takes time in proportion to [`PerLink::end`].
    pub fn iter(&self) -> impl Iterator<Item = (Link, &T)> {
        (0..self.end()).filter_map(|index| {
            let owner = self.owners.get(index as usize).filter(|it| it.0 != 0);
            let link = owner.copied().unwrap_or(Link(index));
            Some((link, self.get(link)?))
        })
    }
}
