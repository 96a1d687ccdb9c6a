//! The one loop over candidates: write a round of distinct ones, then take them, most confident first.
//!
//! To take a candidate is to test it, where there are tests, and to show it to the caller.

use std::time::{Duration, Instant};

use super::candidate::Candidate;
use super::judge::{Judge, Judged};
use super::learner::Occasion;
use super::sieve::{Exploration, Sieve, Worth};
use super::writer::{Breadth, Writer};
use crate::engine::decode::Usage;
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;
use crate::verify::{Confirm, Confirmation};

/// Our grammar may be older than the code, but most replies that it refuses are broken. Where tests can tell, the first
/// is tested at once, and then one for this many that parse. The others get the places that are left at the end.
const PARSABLE_FOR_EACH_UNPARSABLE: usize = 3;

/// How one run of a stream goes.
#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub exploration: Exploration,
    /// The most candidates to take.
    pub candidates: usize,
    /// The model stops here. What it has written by then is still taken.
    pub time: Option<Duration>,
    /// How many candidates are written before any is taken.
    pub round: usize,
    /// Test the rest of a round after a fix, so that a study can replay it in any order.
    pub finishes_round: bool,
    /// Take the first reply whatever it is worth.
    pub keeps_first: bool,
    /// Add each verdict to the track record, so that it bears on the next candidate too.
    pub learns: bool,
    /// After the first round, stop at one whose confidences are all under this.
    pub stops_under: f64,
}

impl Plan {
    /// Branches, each taken as it is found.
    pub fn of(candidates: usize) -> Self {
        let exploration = Exploration::Branch(Breadth::default());
        Self {
            exploration,
            candidates,
            time: None,
            round: 1,
            finishes_round: false,
            keeps_first: false,
            learns: false,
            stops_under: 0.0,
        }
    }
}

/// One reply, and what became of it.
pub struct Reply {
    pub worth: Worth,
    pub tokens: usize,
    pub time: Duration,
    /// It is unparsable, and waited until no more replies came.
    pub is_deferred: bool,
    /// Set for one that was due to be taken.
    pub judged: Option<Judged>,
    /// Set for one that was tested.
    pub confirmation: Option<Confirmation>,
    /// Kept for one that may be taken at the end.
    waiting: Option<Candidate>,
}

impl Reply {
    pub fn is_fix(&self) -> bool {
        self.confirmation.as_ref().is_some_and(Confirmation::is_fix)
    }
}

pub struct Found {
    /// In the order written.
    pub replies: Vec<Reply>,
    /// Why the writer stopped short: an interrupt, or a fault of an upstream.
    pub fault: Option<Error>,
    /// The confidence of the candidate that was no longer worth a test.
    pub stopped_at: Option<f64>,
}

impl Found {
    /// For a search that tests. Running out of time is an ordinary end, and after a fix no fault matters.
    pub fn settled(self) -> Result<Vec<Reply>> {
        match self.fault {
            Some(fault) if !matches!(fault, Error::Interrupted) && !self.replies.iter().any(Reply::is_fix) => {
                Err(fault)
            }
            _ => Ok(self.replies),
        }
    }

    fn judged(&self) -> usize {
        self.replies.iter().filter(|reply| reply.judged.is_some()).count()
    }

    /// The sum of what each step reports, so a step that is reused still counts.
    fn time(&self) -> Duration {
        let testing = |reply: &Reply| reply.confirmation.as_ref().map_or(Duration::ZERO, |tested| tested.time);
        self.replies.iter().map(|reply| reply.time + testing(reply)).sum()
    }
}

/// The replies to one case. Runs of one stream share its prompt and its first reply.
pub struct Stream<'a> {
    pub(super) writer: Box<dyn Writer + 'a>,
    pub(super) judge: Judge<'a>,
    pub(super) interrupt: &'a Interrupt,
}

impl<'a> Stream<'a> {
    pub fn on(mut self, occasion: Occasion<'a>) -> Self {
        self.judge.occasion = occasion;
        self
    }

    /// With `tests`, it ends at the first fix. Without, it finds at least one reply to show: the first, if no other will do.
    pub fn run(
        &mut self,
        plan: Plan,
        mut tests: Option<&mut dyn Confirm>,
        mut show: impl FnMut(&mut Reply),
    ) -> Result<Found> {
        let has_tests = tests.is_some();
        let original = &self.judge.case.code;
        let learner = self.judge.learner.filter(|_| plan.learns);
        let mut take = |reply: &mut Reply| -> Result<bool> {
            if let Some((tests, judged)) = tests.as_deref_mut().zip(reply.judged.as_mut()) {
                let confirmation = tests.confirm(original, &judged.revision.text)?;
                let verdict = judged.revision.claim_on_tests().zip(confirmation.verdict());
                judged.warnings.extend(learner.and_then(|learner| learner.learn(verdict)));
                reply.confirmation = Some(confirmation);
            }
            show(reply);
            Ok(reply.is_fix())
        };
        let mut sieve = Sieve::new(plan.exploration);
        let mut found = Found { replies: Vec::new(), fault: None, stopped_at: None };
        loop {
            let start = found.replies.len();
            self.write_round(plan, has_tests, &mut sieve, &mut found)?;
            let mut round: Vec<&mut Reply> =
                found.replies[start..].iter_mut().filter(|reply| reply.judged.is_some()).collect();
            round.sort_by(|a, b| {
                a.judged.as_ref().zip(b.judged.as_ref()).map_or(std::cmp::Ordering::Equal, |(a, b)| Judged::order(a, b))
            });
            let best = round.first().and_then(|reply| reply.judged.as_ref()?.revision.confidence);
            found.stopped_at = best.map(|own| own.probability()).filter(|&best| start > 0 && best < plan.stops_under);
            if found.stopped_at.is_some() {
                return Ok(found);
            }
            let is_last = round.len() < plan.round;
            let mut has_fix = false;
            for reply in round {
                has_fix |= take(reply)?;
                if has_fix && !plan.finishes_round {
                    break;
                }
            }
            if has_fix {
                return Ok(found);
            } else if is_last {
                break;
            }
        }

        let mut waiting: Vec<usize> =
            (0..found.replies.len()).filter(|&index| found.replies[index].is_deferred).collect();
        if !has_tests && waiting.is_empty() && found.judged() == 0 && found.fault.is_none() {
            waiting.push(0);
        }
        for index in waiting {
            let rank = found.judged() + 1;
            let has_room = rank <= plan.candidates && plan.time.is_none_or(|time| found.time() < time);
            let reply = &mut found.replies[index];
            let Some(candidate) = reply.waiting.take().filter(|_| has_room) else { break };
            reply.judged = Some(self.judge.judge(candidate, rank)?);
            if take(reply)? {
                break;
            }
        }
        Ok(found)
    }

    /// Writes the first reply ahead of any run, whole. Returns its text, if it holds code, and the time that it took.
    pub fn first(&mut self) -> Result<(Option<String>, Duration)> {
        let first = self.writer.first()?;
        Ok((first.candidate.map(|candidate| candidate.text), first.time))
    }

    pub fn has_calibrator(&self) -> bool {
        self.judge.calibrator.is_some()
    }

    pub fn usage(&self) -> Usage {
        self.writer.usage()
    }

    /// Empty where the tokenizer is not ours.
    pub fn prompt_ids(&self) -> &[u32] {
        self.writer.prompt_ids()
    }

    /// Stops short when the budget or the replies run out.
    fn write_round(&mut self, plan: Plan, has_tests: bool, sieve: &mut Sieve, found: &mut Found) -> Result<()> {
        let goal = plan.candidates.min(found.judged() + plan.round);
        // With a time limit, that alone ends a search that finds nothing new.
        while found.judged() < goal
            && found.fault.is_none()
            && (plan.time.is_some() || !sieve.has_given_up_on(&*self.writer))
        {
            let Some(mut reply) = self.write(plan, sieve, found)? else { break };
            let is_first = found.replies.is_empty();
            if is_first && !has_tests && reply.waiting.is_none() && found.fault.is_none() {
                return Err(Error::EmptyReply);
            }
            let is_due = (is_first && plan.keeps_first)
                || reply.worth == Worth::Fresh
                || (reply.worth == Worth::Unparsable && has_tests && is_turn_of_unparsable(plan, found));
            reply.is_deferred = !is_due && reply.worth == Worth::Unparsable;
            if let Some(candidate) = reply.waiting.take_if(|_| is_due) {
                reply.judged = Some(self.judge.judge(candidate, found.judged() + 1)?);
            }
            reply.waiting = reply.waiting.filter(|_| is_first || reply.is_deferred);
            found.replies.push(reply);
        }
        Ok(())
    }

    /// `None` once the writer has no more.
    fn write(&mut self, plan: Plan, sieve: &mut Sieve, found: &mut Found) -> Result<Option<Reply>> {
        if let Some(time) = plan.time {
            self.writer.set_interrupt(self.interrupt.within(Some(time.saturating_sub(found.time()))));
        }
        let start = Instant::now();
        let tokens_before = self.writer.usage().output_tokens;
        let (worth, waiting, tokens, time) = match sieve.next(&mut *self.writer) {
            Ok(Some((written, worth))) => (worth, written.candidate, written.tokens, written.time),
            Ok(None) => return Ok(None),
            Err(fault @ (Error::Interrupted | Error::Upstream { .. } | Error::Unavailable { .. })) => {
                found.fault = Some(fault);
                (Worth::Interrupted, None, self.writer.usage().output_tokens - tokens_before, start.elapsed())
            }
            Err(error) => return Err(error),
        };
        Ok(Some(Reply { worth, tokens, time, is_deferred: false, judged: None, confirmation: None, waiting }))
    }
}

/// The last place goes to a reply that parses, if one comes.
fn is_turn_of_unparsable(plan: Plan, found: &Found) -> bool {
    let parsable = found.replies.iter().filter(|reply| reply.worth == Worth::Fresh).count();
    (found.judged() - parsable) * PARSABLE_FOR_EACH_UNPARSABLE <= parsable && found.judged() + 1 < plan.candidates
}
