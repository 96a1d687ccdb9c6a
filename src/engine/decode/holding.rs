//! One decoder's part of the budget, and the sequences that it pays for.

use std::sync::{Arc, Mutex, Weak};

use super::Engine;
use super::budget::Lease;
use super::sequence::{Computed, Slot};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

pub struct Holding<'a> {
    engine: &'a Engine,
    lease: Lease<'a>,
    /// The sequences that the decoder's caller has, each with its bytes.
    resting: Vec<(Weak<Slot>, usize)>,
}

impl<'a> Holding<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, lease: engine.lease(), resting: Vec::new() }
    }

    /// Whether it now has `bytes` beside the resting sequences. It never waits.
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.resting.retain(|(slot, _)| slot.strong_count() > 0);
        self.lease.grow(bytes + self.resting.iter().map(|(_, own)| own).sum::<usize>())
    }

    /// Empties the resting sequences, and waits for `bytes`. The caller must have dropped what it was working on.
    pub fn start_over(&mut self, bytes: usize, interrupt: &Interrupt) -> Result<()> {
        self.empty();
        self.lease.renew(bytes, interrupt)
    }

    /// Pays `bytes` for as long as the slot lives.
    pub fn rest(&mut self, computed: Computed, bytes: usize) -> Arc<Slot> {
        let slot = Arc::new(Mutex::new(Some(computed)));
        self.resting.push((Arc::downgrade(&slot), bytes));
        slot
    }

    fn empty(&mut self) {
        for slot in self.resting.drain(..).filter_map(|(slot, _)| slot.upgrade()) {
            slot.lock().expect("no holder panics").take();
        }
        self.engine.note_freed(self.lease.bytes());
    }
}

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        self.empty();
    }
}
