//! The caches of recent requests, so that a new prompt computes only what none of them holds.

use std::collections::VecDeque;

use super::Cache;

/// Bounds the search, and the memory of many short entries, each of which holds a whole page.
const MOST_ENTRIES: usize = 16;

pub struct Prefixes {
    /// The least recently used first.
    entries: VecDeque<(Vec<u32>, Cache)>,
    /// The newest entry may exceed this, until the next request takes what it can use of it.
    most_tokens: usize,
}

impl Prefixes {
    pub fn new(most_tokens: usize) -> Self {
        Self { entries: VecDeque::new(), most_tokens }
    }

    /// The cache that holds the longest start of `tokens`, and the length of that start.
    pub fn longest(&mut self, tokens: &[u32]) -> (Cache, usize) {
        let shared = self.entries.iter().map(|(held, _)| common_prefix(held, tokens));
        let Some((index, length)) = shared.enumerate().max_by_key(|&(_, length)| length) else {
            return Default::default();
        };
        let entry = self.entries.remove(index).expect("the index was just found");
        let cache = entry.1.clone();
        self.entries.push_back(entry);
        self.shrink(0);
        (cache, length)
    }

    pub fn remember(&mut self, tokens: &[u32], cache: &Cache) {
        self.entries.retain(|(held, _)| !tokens.starts_with(held));
        self.entries.push_back((tokens.into(), cache.clone()));
        self.shrink(1);
    }

    /// Drops entries, the least recently used first, until the `cost` of their lengths is within `bytes`. Returns the cost of those dropped.
    pub fn fit(&mut self, bytes: usize, cost: impl Fn(usize) -> usize) -> usize {
        let before: usize = self.entries.iter().map(|(held, _)| cost(held.len())).sum();
        let mut left = before;
        while left > bytes
            && let Some((held, _)) = self.entries.pop_front()
        {
            left -= cost(held.len());
        }
        before - left
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    fn shrink(&mut self, fewest_entries: usize) {
        let tokens = |entries: &VecDeque<(Vec<u32>, Cache)>| entries.iter().map(|(held, _)| held.len()).sum::<usize>();
        while self.entries.len() > fewest_entries
            && (self.entries.len() > MOST_ENTRIES || tokens(&self.entries) > self.most_tokens)
        {
            self.entries.pop_front();
        }
    }
}

pub fn common_prefix(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
