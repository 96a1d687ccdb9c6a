//! The loop that every strategy shares: write a round of distinct candidates, then test them, most confident first.

use std::time::{Duration, Instant};

use crate::engine::decode::Interrupt;
use crate::search::{Candidate, Replies, Reporter, Worth};
use crate::support::error::{Error, Result};

/// Our grammar may be older than the code, but most replies that it refuses are broken. The first is tested at once,
/// and then one for this many that parse. The others get the attempts that are left at the end.
const PARSABLE_FOR_EACH_UNPARSABLE: usize = 3;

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
    /// It is unparsable, and waits until no more replies come.
    pub is_deferred: bool,
}

impl Try {
    /// Whether it is tested with its round.
    fn is_due(&self) -> bool {
        self.candidate.is_some() && !self.is_deferred
    }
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
                .filter(|one| one.is_due())
                .filter_map(|Try { candidate, tested, .. }| Some((candidate.as_ref()?, tested)))
                .collect();
            round.sort_by(|a, b| Candidate::order(a.0, b.0));
            let is_last = round.len() < self.round;
            let mut has_passed = false;
            for (candidate, tested) in round {
                has_passed |= tested.insert(test(candidate)?).passed;
                if has_passed && !self.finishes_round {
                    break;
                }
            }
            if has_passed {
                return Ok(tries);
            } else if is_last {
                return self.test_deferred(tries, test);
            }
        }
    }

    fn test_deferred(
        &self,
        mut tries: Vec<Try>,
        mut test: impl FnMut(&Candidate) -> Result<Tested>,
    ) -> Result<Vec<Try>> {
        let left = self.budget.attempts.saturating_sub(tries.iter().filter(|one| one.is_due()).count());
        let mut spent = time_spent(&tries);
        for Try { candidate, tested, .. } in tries.iter_mut().filter(|one| one.is_deferred).take(left) {
            let Some(candidate) = candidate.as_ref().filter(|_| self.budget.time.is_none_or(|time| spent < time))
            else {
                break;
            };
            let result = tested.insert(test(candidate)?);
            spent += result.time;
            if result.passed {
                break;
            }
        }
        Ok(tries)
    }

    /// Stops short when the budget or the replies run out.
    fn write_round(&mut self, tries: &mut Vec<Try>) -> Result<()> {
        let due = |tries: &[Try]| tries.iter().filter(|one| one.is_due()).count();
        let goal = self.budget.attempts.min(due(tries) + self.round);
        // With a time limit, that alone ends a search that finds nothing new.
        while due(tries) < goal && (self.budget.time.is_some() || !self.replies.is_hopeless()) {
            let spent = time_spent(tries);
            self.replies
                .writer
                .set_interrupt(Interrupt::after(self.budget.time.map(|time| time.saturating_sub(spent))));
            let start = Instant::now();
            let tokens_before = self.replies.writer.usage().output_tokens;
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
                        is_deferred: false,
                    });
                    break;
                }
                Err(error) => return Err(error),
            };
            let proposal = reply.proposal.filter(|_| [Worth::Fresh, Worth::Unparsable].contains(&worth));
            let rank = tries.iter().filter(|one| one.candidate.is_some()).count() + 1;
            let candidate = proposal.map(|proposal| self.reporter.report(proposal, rank)).transpose()?;
            let parsable = tries.iter().filter(|one| one.worth == Worth::Fresh).count();
            // With a single attempt left, it goes to a reply that parses, if one comes.
            let is_its_turn = (due(tries) - parsable) * PARSABLE_FOR_EACH_UNPARSABLE <= parsable
                && due(tries) + 1 < self.budget.attempts;
            let is_deferred = worth == Worth::Unparsable && !is_its_turn;
            tries.push(Try { worth, candidate, tokens: reply.tokens, time: reply.time, tested: None, is_deferred });
        }
        Ok(())
    }
}

fn time_spent(tries: &[Try]) -> Duration {
    tries.iter().map(|one| one.time + one.tested.map_or(Duration::ZERO, |tested| tested.time)).sum()
}
