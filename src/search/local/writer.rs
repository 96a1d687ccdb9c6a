//! All replies to one case share the cache of its prompt and its greedy reply.

use std::time::Instant;

use super::branch::{Fork, Frontier};
use super::layout::Layout;
use crate::engine::decode::{Decoded, Decoder, Generation, Sampling, Sequence, Usage};
use crate::search::candidate::Candidate;
use crate::search::writer::{Breadth, Writer, Written};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;

/// The greedy reply, from which all others fork.
struct Trunk {
    reply: Written,
    decoded: Decoded,
    sequence: Sequence,
}

pub struct LocalWriter<'a> {
    layout: Layout<'a>,
    decoder: Decoder<'a>,
    trunk: Option<Trunk>,
    /// `None` until the first branch is asked for.
    frontier: Option<Frontier>,
    last_branch: Option<(Decoded, Fork)>,
}

impl<'a> LocalWriter<'a> {
    pub fn new(layout: Layout<'a>, decoder: Decoder<'a>) -> Self {
        Self { layout, decoder, trunk: None, frontier: None, last_branch: None }
    }

    fn grow_trunk(&mut self) -> Result<Trunk> {
        let start = Instant::now();
        let ending = self.layout.ending();
        let prompt = self.decoder.read(&self.layout.prompt.ids)?;
        let (decoded, sequence) = match self.layout.subject.case.revision {
            Some(_) => self.decoder.score(prompt, &self.layout.prompt.expected)?,
            None => self.decoder.generate(prompt, Generation::greedy(self.layout.limit, &ending))?,
        };
        let candidate = self.layout.candidate(&decoded)?;
        let tokens = self.decoder.usage.output_tokens;
        Ok(Trunk { reply: Written { candidate, time: start.elapsed(), tokens }, decoded, sequence })
    }

    /// `resembles` is the trunk by default.
    fn fork(
        &mut self,
        forced: &[u32],
        resembles: Option<&[u32]>,
        sampling: Option<Sampling>,
    ) -> Result<(Written, Decoded)> {
        let trunk = self.trunk.as_ref().expect("the first reply comes first");
        let start = Instant::now();
        let tokens_before = self.decoder.usage.output_tokens;
        let ending = self.layout.ending();
        let trunk_ids = trunk.decoded.ids();
        let resembles = resembles.unwrap_or(&trunk_ids);
        let how = Generation { forced, resembles, sampling, ..Generation::greedy(self.layout.limit, &ending) };
        let (decoded, _) = self.decoder.generate(trunk.sequence.clone(), how)?;
        let temperature = sampling.map(|sampling| sampling.temperature);
        let candidate = self.layout.candidate(&decoded)?.map(|candidate| Candidate { temperature, ..candidate });
        let tokens = self.decoder.usage.output_tokens - tokens_before;
        Ok((Written { candidate, time: start.elapsed(), tokens }, decoded))
    }
}

impl Writer for LocalWriter<'_> {
    fn first(&mut self) -> Result<Written> {
        self.frontier = None;
        self.last_branch = None;
        let trunk = self.trunk.take().map_or_else(|| self.grow_trunk(), Ok)?;
        Ok(self.trunk.insert(trunk).reply.clone())
    }

    fn sample(&mut self, sampling: Sampling) -> Result<Written> {
        Ok(self.fork(&[], None, Some(sampling))?.0)
    }

    fn branch(&mut self, breadth: Breadth, follow: bool) -> Result<Option<Written>> {
        let start = Instant::now();
        let trunk = self.trunk.as_ref().expect("the first reply comes first");
        let frontier = self.frontier.get_or_insert_with(|| {
            let mut frontier = Frontier::default();
            self.layout.offer_forks(&mut frontier, (&trunk.decoded, None), breadth);
            frontier
        });
        if let Some((decoded, fork)) = self.last_branch.take().filter(|_| follow) {
            self.layout.offer_forks(frontier, (&decoded, Some(&fork)), breadth);
        }
        let Some(fork) = frontier.take() else { return Ok(None) };
        let (reply, decoded) = self.fork(&fork.forced(), Some(&fork.parent), None)?;
        // A forced token that ends the reply is cut, and is then no part of it.
        let branch = Some(fork.branch).filter(|branch| branch.token < decoded.picks.len());
        self.last_branch = branch.map(|_| (decoded, fork));
        let candidate = reply.candidate.filter(|_| branch.is_some()).map(|candidate| Candidate { branch, ..candidate });
        Ok(Some(Written { candidate, time: start.elapsed(), ..reply }))
    }

    fn patience(&self) -> usize {
        12
    }

    fn set_interrupt(&mut self, interrupt: Interrupt) {
        self.decoder.interrupt = interrupt;
    }

    fn usage(&self) -> Usage {
        self.decoder.usage
    }

    fn prompt_ids(&self) -> &[u32] {
        &self.layout.prompt.ids
    }
}
