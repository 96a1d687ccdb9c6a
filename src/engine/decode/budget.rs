//! One count of bytes that all requests draw on, and the line of those who wait for it.
//!
//! Nobody waits while holding bytes, and nobody waits for more than there are. So every wait ends.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

/// How often one who waits looks at the interrupt.
const WAKING: Duration = Duration::from_millis(20);

pub struct Budget {
    total: usize,
    ledger: Mutex<Ledger>,
    changed: Condvar,
}

#[derive(Default)]
struct Ledger {
    taken: usize,
    tickets: u64,
    /// Only the lowest ticket is served, so that small requests cannot starve a large one.
    waiting: BTreeSet<u64>,
}

/// How a budget stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Load {
    pub total: usize,
    pub taken: usize,
    /// Leases, not bytes.
    pub waiting: usize,
}

impl Budget {
    pub fn new(total: usize) -> Self {
        Self { total, ledger: Mutex::default(), changed: Condvar::new() }
    }

    /// An empty lease. It keeps its place in the line for life.
    pub fn lease(&self) -> Lease<'_> {
        let mut ledger = self.ledger();
        ledger.tickets += 1;
        Lease { budget: self, ticket: ledger.tickets, bytes: 0 }
    }

    /// Waits for `bytes`, or for the whole budget if that is less.
    pub fn reserve(&self, bytes: usize, interrupt: &Interrupt) -> Result<Lease<'_>> {
        let mut lease = self.lease();
        lease.renew(bytes, interrupt).map(|()| lease)
    }

    pub fn load(&self) -> Load {
        let ledger = self.ledger();
        Load { total: self.total, taken: ledger.taken, waiting: ledger.waiting.len() }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
    }
}

pub struct Lease<'a> {
    budget: &'a Budget,
    ticket: u64,
    bytes: usize,
}

impl Lease<'_> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Raises it to `bytes` if they are free now. Work that has begun may pass the line, since its end frees more.
    pub fn grow(&mut self, bytes: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes);
        let mut ledger = self.budget.ledger();
        let is_granted = self.bytes > 0 && more <= self.budget.total - ledger.taken;
        if is_granted {
            ledger.taken += more;
            self.bytes += more;
        }
        is_granted
    }

    /// Gives back all that it holds, and waits its turn for `bytes`, or for the whole budget if that is less.
    pub fn renew(&mut self, bytes: usize, interrupt: &Interrupt) -> Result<()> {
        let Budget { total, changed, .. } = self.budget;
        let bytes = bytes.min(*total);
        let mut ledger = self.budget.ledger();
        ledger.taken -= std::mem::take(&mut self.bytes);
        ledger.waiting.insert(self.ticket);
        changed.notify_all();
        let outcome = loop {
            let outcome = interrupt.check();
            if outcome.is_err() || (ledger.waiting.first() == Some(&self.ticket) && bytes <= total - ledger.taken) {
                break outcome;
            }
            ledger = changed.wait_timeout(ledger, WAKING).expect("no holder panics").0;
        };
        ledger.waiting.remove(&self.ticket);
        changed.notify_all();
        outcome?;
        ledger.taken += bytes;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.budget.ledger().taken -= self.bytes;
        self.budget.changed.notify_all();
    }
}
