//! What all requests to one model share: its passes, its memory, and what it has read and written lately.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::batch::Batcher;
use super::budget::{Budget, Lease, Load};
use super::draft::Prices;
use super::forward::MAX_PASS_ROWS;
use super::prefixes::Prefixes;
use super::{Allowance, Cache, Forward};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

/// Beside other requests, a long prompt goes in steps this short, since they all wait for each one.
const CROWDED_PASS_ROWS: usize = 24;
/// Beside other requests, no row of a pass is free, so a guess must be this likely.
const CROWDED_LEAST_CHANCE: f64 = 0.65;
/// Drafts draw on this many tokens of the latest replies.
const REMEMBERED_TOKENS: usize = 8192;
/// The allocator may sit on one part in this many of the budget. Fresh pages are slow, so it is not made to return less.
const IDLE_PARTS: usize = 16;

/// Any number of requests can use one.
pub struct Engine {
    model: Arc<dyn Forward>,
    /// Stands in for the model once the engine is shared.
    batcher: OnceLock<Batcher>,
    pub(super) drafting: bool,
    pub(super) allowance: Allowance,
    budget: Budget,
    /// Bytes dropped since the allocator last handed memory back.
    freed_bytes: AtomicUsize,
    /// Cached prompts live in whatever part of the budget no request has.
    prefixes: Mutex<Prefixes>,
    replies: Mutex<VecDeque<u32>>,
}

impl Engine {
    /// With no limit on memory.
    pub fn new(model: Box<dyn Forward>, drafting: bool) -> Self {
        let allowance = Allowance::default();
        Self {
            model: model.into(),
            batcher: OnceLock::new(),
            drafting,
            allowance,
            budget: Budget::new(allowance.bytes),
            freed_bytes: AtomicUsize::new(0),
            prefixes: Mutex::new(Prefixes::new(0)),
            replies: Mutex::default(),
        }
    }

    /// Requests wait until they fit this together.
    pub fn within(self, allowance: Allowance) -> Self {
        Self { allowance, budget: Budget::new(allowance.bytes), ..self }
    }

    /// From now on, the passes of concurrent requests run together.
    pub fn share(&self) -> Result<()> {
        if self.batcher.get().is_none() {
            self.batcher.set(Batcher::new(self.model.clone())?).ok();
        }
        Ok(())
    }

    /// Keeps this many tokens of recent requests. Without it, a request can reuse only the one before.
    pub fn cache_up_to(&self, tokens: usize) {
        *self.prefixes() = Prefixes::new(tokens);
    }

    pub fn is_alive(&self) -> bool {
        self.model().is_alive()
    }

    pub fn memory(&self) -> Load {
        self.budget.load()
    }

    /// Memory for work without the model. Drop it before a decoder is used.
    pub fn reserve(&self, bytes: usize, interrupt: &Interrupt) -> Result<Lease<'_>> {
        self.budget.reserve(bytes, interrupt).inspect(|_| self.evict_prompts())
    }

    pub fn forget_prompts(&self) {
        self.prefixes().clear();
        self.replies().clear();
    }

    pub(super) fn model(&self) -> &dyn Forward {
        self.batcher.get().map_or(&*self.model, |batcher| batcher)
    }

    pub(super) fn lease(&self) -> Lease<'_> {
        self.budget.lease()
    }

    pub(super) fn note_freed(&self, bytes: usize) {
        let freed = self.freed_bytes.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        if freed > self.allowance.bytes / IDLE_PARTS {
            self.freed_bytes.store(0, Ordering::Relaxed);
            self.model.release_memory();
        }
    }

    /// The cache of the longest start of `tokens` that is known, and that start's length.
    pub(super) fn recall(&self, tokens: &[u32]) -> (Cache, usize) {
        let (cache, length) = self.prefixes().longest(tokens);
        (self.model.shorten(cache, length), length)
    }

    pub(super) fn remember_prompt(&self, tokens: &[u32], cache: &Cache) {
        self.prefixes().remember(tokens, cache);
        self.evict_prompts();
    }

    /// Drops cached prompts that lie in memory which requests have taken.
    pub(super) fn evict_prompts(&self) {
        let mut prefixes = self.prefixes();
        let Load { total, taken, .. } = self.budget.load();
        let dropped = prefixes.fit(total - taken, |tokens| self.allowance.footprint.cache(tokens));
        drop(prefixes);
        self.note_freed(dropped);
    }

    pub(super) fn earlier_replies(&self) -> Vec<u32> {
        self.replies().iter().copied().collect()
    }

    pub(super) fn remember_reply(&self, tokens: &[u32]) {
        let mut replies = self.replies();
        replies.extend(tokens);
        let excess = replies.len().saturating_sub(REMEMBERED_TOKENS);
        replies.drain(..excess);
    }

    pub(super) fn prices(&self) -> Prices {
        let least_chance = if self.model().is_crowded() { CROWDED_LEAST_CHANCE } else { 0.0 };
        Prices { pass: self.model().pass_cost(), least_chance }
    }

    pub(super) fn pass_rows(&self) -> usize {
        if self.model().is_crowded() { CROWDED_PASS_ROWS } else { MAX_PASS_ROWS }
    }

    fn prefixes(&self) -> MutexGuard<'_, Prefixes> {
        self.prefixes.lock().expect("no holder panics")
    }

    fn replies(&self) -> MutexGuard<'_, VecDeque<u32>> {
        self.replies.lock().expect("no holder panics")
    }
}
