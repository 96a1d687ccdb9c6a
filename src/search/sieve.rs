//! Asks a writer for one reply after another, and tells which are distinct, changed candidates.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::writer::{Breadth, Writer, Written};
use crate::calibration::trace::Status;
use crate::engine::decode::Sampling;
use crate::support::error::Result;
use crate::support::hash;

/// A reply that runs to the token limit costs several of the others, but never ends a search alone.
const PATIENCE_PER_TRUNCATION: usize = 4;

/// How replies after the greedy one are found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exploration {
    Branch(Breadth),
    /// Each reply's seed follows from this one.
    Sample(Sampling),
}

/// What a reply is worth.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Worth {
    /// Changed, and unlike all before it.
    Fresh,
    Unchanged,
    Repeated,
    /// Fresh, but the input parses and this does not.
    Unparsable,
    /// Truncated, elided, empty or no edit.
    Incomplete,
    /// The time ran out, or the writer failed, while it was written.
    Interrupted,
}

pub struct Sieve {
    exploration: Exploration,
    written: u64,
    seen: HashSet<String>,
    first_was_unchanged: bool,
    last_was_fresh: bool,
    /// Patience spent since the last fresh reply.
    wasted: usize,
}

impl Sieve {
    pub fn new(exploration: Exploration) -> Self {
        Self {
            exploration,
            written: 0,
            seen: HashSet::new(),
            first_was_unchanged: false,
            last_was_fresh: false,
            wasted: 0,
        }
    }

    pub fn has_given_up_on(&self, writer: &dyn Writer) -> bool {
        self.wasted > writer.patience()
    }

    /// `None` once the writer has no more.
    pub fn next(&mut self, writer: &mut dyn Writer) -> Result<Option<(Written, Worth)>> {
        let reply = match self.exploration {
            _ if self.written == 0 => Some(writer.first()?),
            Exploration::Branch(breadth) => writer.branch(breadth, self.last_was_fresh)?,
            Exploration::Sample(sampling) => {
                let seed = hash::seed([sampling.seed, self.written].map(u64::to_le_bytes));
                Some(writer.sample(Sampling { seed, ..sampling })?)
            }
        };
        let Some(mut reply) = reply else { return Ok(None) };
        reply.candidate.iter_mut().for_each(|candidate| candidate.is_forced = self.first_was_unchanged);
        let worth = reply.candidate.as_ref().map_or(Worth::Incomplete, |candidate| self.weigh(candidate));
        let is_truncated = reply.candidate.as_ref().is_some_and(|candidate| candidate.status == Status::Truncated);
        self.first_was_unchanged |= self.written == 0 && worth == Worth::Unchanged;
        self.written += 1;
        self.last_was_fresh = worth == Worth::Fresh;
        self.wasted = match worth {
            Worth::Fresh => 0,
            _ => self.wasted + if is_truncated { PATIENCE_PER_TRUNCATION.min(writer.patience()) } else { 1 },
        };
        Ok(Some((reply, worth)))
    }

    fn weigh(&mut self, candidate: &Candidate) -> Worth {
        match candidate.status {
            Status::Unchanged => Worth::Unchanged,
            Status::Truncated | Status::Elided | Status::NoEdit => Worth::Incomplete,
            Status::Changed if !self.seen.insert(candidate.identity.clone()) => Worth::Repeated,
            Status::Changed if candidate.edit.breaks_syntax() => Worth::Unparsable,
            Status::Changed => Worth::Fresh,
        }
    }
}
