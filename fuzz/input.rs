//! Any bytes, read as the choices of a fuzzed run. Each crate's `fuzz` module includes this file.

// Each uses only some of it.
#![allow(dead_code)]

/// Once it is used up, it gives zeros.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        usize::from(self.byte()) % limit
    }

    /// Mostly one that is small, or beside a power of two.
    pub fn number(&mut self) -> u64 {
        match self.byte() {
            small @ 0..128 => u64::from(small % 4),
            128..160 => self.byte().into(),
            160..192 => u64::from(self.byte()) * 64,
            192..240 => (1_u64 << self.below(64)).wrapping_add_signed(self.below(3) as i64 - 1),
            240..248 => u64::from(self.byte()).wrapping_neg(),
            _ => u64::from_le_bytes([(); 8].map(|()| self.byte())),
        }
    }

    /// That many numbers, as bytes.
    pub fn numbers(&mut self, count: usize) -> Vec<u8> {
        Vec::from_iter((0..count).flat_map(|_| self.number().to_le_bytes()))
    }

    /// Up to 255 bytes, as they are.
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }

    /// All the rest, as text that is mostly made of `words`, which have `|` between them.
    pub fn text(&mut self, words: &str) -> Vec<u8> {
        let (words, mut text) = (Vec::from_iter(words.split('|')), Vec::new());
        while !self.is_empty() {
            match self.byte() {
                240.. => text.push(self.byte()),
                nth => text.extend(words[usize::from(nth) % words.len()].bytes()),
            }
        }
        text
    }
}

/// The quick run: the same inputs each time, with no guidance.
pub fn seeded(runs: u64, feed: fn(&[u8])) {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    for seed in 0..runs {
        let draw = |nth: u64| BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, nth));
        let len = draw(0) % (4 << (seed % 8));
        let bytes = Vec::from_iter((1..=len).map(|nth| draw(nth) as u8));
        let outcome = std::panic::catch_unwind(|| feed(&bytes));
        assert!(outcome.is_ok(), "seed {seed}: {bytes:?}");
    }
}
