//! One layer's keys and values, in pages that forks share.

use std::sync::Arc;

use super::kernel::Kernel;
use super::numbers::{PAGE_POSITIONS, Page};
use crate::engine::model::config::Heads;

/// It is written by position, so rolling back is free.
#[derive(Clone)]
pub struct Cache<P> {
    pages: Vec<Arc<P>>,
}

impl<P> Default for Cache<P> {
    fn default() -> Self {
        Self { pages: Vec::new() }
    }
}

impl<P: Page> Cache<P> {
    pub fn pages(&self) -> &[Arc<P>] {
        &self.pages
    }

    pub fn roll_back(&mut self, position: usize) {
        self.pages.truncate(position.div_ceil(PAGE_POSITIONS));
    }

    /// `keys` and `values` hold every head's.
    pub fn store(&mut self, kernel: Kernel, heads: Heads, position: usize, keys: &[f32], values: &[f32]) {
        if position / PAGE_POSITIONS == self.pages.len() {
            self.pages.push(Arc::new(P::new(heads)));
        }
        let page = Arc::make_mut(&mut self.pages[position / PAGE_POSITIONS]);
        page.store(kernel, heads, position % PAGE_POSITIONS, keys, values);
    }
}
