//! The loop that every strategy shares: write a round of distinct candidates, then test them, most confident first.

use std::time::{Duration, Instant};

use crate::decode::Interrupt;
use crate::error::{Error, Result};
use crate::revise::{Candidate, Replies, Reporter, Worth};

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// Distinct candidates.
    pub attempts: usize,
    /// The model stops here. What it has written by then is still tested.
    pub time: Option<Duration>,
}

/// One reply, and what became of it.
pub struct Try {
    pub worth: Worth,
    /// Set if it is fresh or unparsable.
    pub candidate: Option<Candidate>,
    pub tokens: usize,
    pub time: Duration,
    /// `None` if it was not tested.
    pub tested: Option<Tested>,
}

#[derive(Debug, Clone, Copy)]
pub struct Tested {
    pub passed: bool,
    pub time: Duration,
}

pub struct Loop<'a, 'w> {
    pub replies: Replies<'a, 'w>,
    pub reporter: &'a Reporter<'a>,
    pub budget: Budget,
    pub round: usize,
    /// Test the rest of the round after a pass, so that a study can replay it in any order.
    pub finishes_round: bool,
}

impl Loop<'_, '_> {
    /// Every reply, in the order written. Time is the sum of what each step reports, so a step that is reused still counts.
    pub fn run(mut self, mut test: impl FnMut(&Candidate) -> Result<Tested>) -> Result<Vec<Try>> {
        let mut tries = Vec::new();
        loop {
            let start = tries.len();
            self.write_round(&mut tries)?;
            let mut round: Vec<_> = tries[start..]
                .iter_mut()
                .filter(|one| one.worth == Worth::Fresh)
                .filter_map(|Try { candidate, tested, .. }| Some((candidate.as_ref()?, tested)))
                .collect();
            round.sort_by(|a, b| Candidate::order(a.0, b.0));
            let mut is_over = round.len() < self.round;
            for (candidate, tested) in round {
                let passed = tested.insert(test(candidate)?).passed;
                is_over |= passed;
                if passed && !self.finishes_round {
                    break;
                }
            }
            if is_over {
                return Ok(tries);
            }
        }
    }

    /// Stops short when the budget or the replies run out.
    fn write_round(&mut self, tries: &mut Vec<Try>) -> Result<()> {
        let fresh = |tries: &[Try]| tries.iter().filter(|one| one.worth == Worth::Fresh).count();
        let goal = self.budget.attempts.min(fresh(tries) + self.round);
        // With a time limit, that alone ends a search that finds nothing new.
        while fresh(tries) < goal && (self.budget.time.is_some() || !self.replies.is_hopeless()) {
            let spent =
                tries.iter().map(|one| one.time + one.tested.map_or(Duration::ZERO, |tested| tested.time)).sum();
            self.replies
                .writer
                .set_interrupt(Interrupt::after(self.budget.time.map(|time| time.saturating_sub(spent))));
            let (start, tokens_before) = (Instant::now(), self.replies.writer.usage().output_tokens);
            let (reply, worth) = match self.replies.next() {
                Ok(Some(next)) => next,
                Ok(None) => break,
                Err(Error::Interrupted) => {
                    let tokens = self.replies.writer.usage().output_tokens - tokens_before;
                    tries.push(Try {
                        worth: Worth::Interrupted,
                        candidate: None,
                        tokens,
                        time: start.elapsed(),
                        tested: None,
                    });
                    break;
                }
                Err(error) => return Err(error),
            };
            let proposal = reply.proposal.filter(|_| [Worth::Fresh, Worth::Unparsable].contains(&worth));
            let candidate = proposal.map(|proposal| self.reporter.report(proposal, fresh(tries) + 1)).transpose()?;
            tries.push(Try { worth, candidate, tokens: reply.tokens, time: reply.time, tested: None });
        }
        Ok(())
    }
}
