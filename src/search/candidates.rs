//! From a writer's replies to distinct, changed candidates.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::proposal::{Breadth, Proposal, Reply, Writer};
use crate::calibration::trace::Status;
use crate::engine::decode::Sampling;
use crate::support::error::{Error, Result};
use crate::support::hash;

/// A reply that runs to the token limit costs several of the others.
const PATIENCE_PER_TRUNCATION: usize = 4;

/// How replies after the greedy one are found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Search {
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
    /// The time ran out while it was written.
    Interrupted,
}

pub struct Replies<'a, 'w> {
    pub writer: &'a mut (dyn Writer + 'w),
    search: Search,
    written: u64,
    seen: HashSet<String>,
    first_was_unchanged: bool,
    last_was_fresh: bool,
    /// Patience spent since the last fresh reply.
    wasted: usize,
}

impl<'a, 'w> Replies<'a, 'w> {
    pub fn new(writer: &'a mut (dyn Writer + 'w), search: Search) -> Self {
        Self {
            writer,
            search,
            written: 0,
            seen: HashSet::new(),
            first_was_unchanged: false,
            last_was_fresh: false,
            wasted: 0,
        }
    }

    pub fn is_hopeless(&self) -> bool {
        self.wasted > self.writer.patience()
    }

    /// `None` once the writer has no more.
    pub fn next(&mut self) -> Result<Option<(Reply, Worth)>> {
        let reply = match self.search {
            _ if self.written == 0 => Some(self.writer.first()?),
            Search::Branch(breadth) => self.writer.branch(breadth, self.last_was_fresh)?,
            Search::Sample(sampling) => {
                let seed = hash::seed([sampling.seed, self.written].map(u64::to_le_bytes));
                Some(self.writer.sample(Sampling { seed, ..sampling })?)
            }
        };
        let Some(mut reply) = reply else { return Ok(None) };
        reply.proposal.iter_mut().for_each(|proposal| proposal.is_forced = self.first_was_unchanged);
        let worth = reply.proposal.as_ref().map_or(Worth::Incomplete, |proposal| self.weigh(proposal));
        let is_truncated = reply.proposal.as_ref().is_some_and(|proposal| proposal.status == Status::Truncated);
        self.first_was_unchanged |= self.written == 0 && worth == Worth::Unchanged;
        self.written += 1;
        self.last_was_fresh = worth == Worth::Fresh;
        self.wasted = match worth {
            Worth::Fresh => 0,
            _ => self.wasted + if is_truncated { PATIENCE_PER_TRUNCATION } else { 1 },
        };
        Ok(Some((reply, worth)))
    }

    fn weigh(&mut self, proposal: &Proposal) -> Worth {
        match proposal.status {
            Status::Unchanged => Worth::Unchanged,
            Status::Truncated | Status::Elided | Status::NoEdit => Worth::Incomplete,
            Status::Changed if !self.seen.insert(proposal.identity.clone()) => Worth::Repeated,
            Status::Changed if proposal.edit.breaks_syntax() => Worth::Unparsable,
            Status::Changed => Worth::Fresh,
        }
    }

    /// Hands `found` up to `count` candidates, and at least one.
    ///
    /// Those that break the syntax only fill places that are left. With no change at all, the first reply stands.
    pub fn select(
        mut self,
        count: usize,
        keep_first: bool,
        mut found: impl FnMut(Proposal) -> Result<()>,
    ) -> Result<()> {
        let (first, worth) = self.next()?.expect("there is always a first reply");
        let first = first.proposal.ok_or(Error::EmptyReply)?;
        let mut left = count;
        let mut unparsable = Vec::new();
        let mut next = Some((Some(first.clone()), if keep_first { Worth::Fresh } else { worth }));
        while let Some((proposal, worth)) = next {
            match proposal {
                Some(proposal) if worth == Worth::Fresh => {
                    found(proposal)?;
                    left -= 1;
                }
                Some(proposal) if worth == Worth::Unparsable => unparsable.push(proposal),
                _ => {}
            }
            let goes_on = left > 0 && !self.is_hopeless();
            next = if goes_on { self.next()?.map(|(reply, worth)| (reply.proposal, worth)) } else { None };
        }
        let last_resort = (left == count && unparsable.is_empty()).then_some(first);
        unparsable.into_iter().take(left).chain(last_resort).try_for_each(found)
    }
}
