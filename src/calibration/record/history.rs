//! A track's verdicts, and which of them may speak for a candidate.

use std::collections::HashMap;

use super::belief::{Belief, Estimate, Outcome, Trust, probit};
use super::claim::{Identity, Track, Verdict};
use crate::support::hash;

/// In probits: a verdict speaks for the candidates above it, and for those up to about this far below.
const REACH: f64 = 0.25;
/// Candidates this close together share a belief.
const STEP: f64 = 0.1;

/// Which verdicts a belief rests on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Witnesses {
    All,
    /// Those on real bugs, up to this many steps.
    RealUpTo(i32),
}

impl Witnesses {
    fn among(self, outcomes: &[Outcome]) -> Vec<Outcome> {
        let is_heard = |outcome: &&Outcome| match self {
            Self::All => true,
            Self::RealUpTo(steps) => !outcome.is_planted && probit(outcome.prior) <= f64::from(steps) * STEP,
        };
        outcomes.iter().filter(is_heard).copied().collect()
    }
}

pub struct History {
    trust: Trust,
    /// The oldest first.
    bugs: Vec<Vec<Outcome>>,
    /// Those of the bug at hand.
    siblings: Vec<Outcome>,
    /// Each has learnt the first so many bugs.
    beliefs: HashMap<Witnesses, (Belief, usize)>,
    pub verdicts: usize,
    /// The very edit at hand has failed before.
    pub has_failed: bool,
}

impl History {
    pub fn new(trust: Trust) -> Self {
        Self { trust, bugs: Vec::new(), siblings: Vec::new(), beliefs: HashMap::new(), verdicts: 0, has_failed: false }
    }

    /// Ready for an estimate of the edit `next`, or without that of a new bug's first candidate.
    pub fn of(track: &Track, verdicts: &[Verdict], next: Option<&Identity>) -> Self {
        let mut history = Self { verdicts: verdicts.len(), ..Self::new(track.trust()) };
        let mut places = HashMap::new();
        for Verdict { identity, prior, correct, .. } in verdicts {
            let outcome = Outcome { prior: *prior, is_planted: identity.is_planted, correct: *correct };
            match next.filter(|next| next.bug == identity.bug) {
                // Its own pass would count a second time when it passes again.
                Some(next) if next.edit == identity.edit && *correct => {}
                Some(next) => {
                    history.has_failed |= next.edit == identity.edit;
                    history.siblings.push(outcome);
                }
                None => {
                    let place = *places.entry(&identity.bug).or_insert(history.bugs.len());
                    history.bugs.resize_with(places.len(), Vec::new);
                    history.bugs[place].push(outcome);
                }
            }
        }
        if history.has_failed {
            history.siblings.retain(|outcome| !outcome.correct);
        } else if history.siblings.iter().any(|outcome| outcome.correct) {
            // A pass says little of the candidates that nobody chose to test, so only a run of failures bears on them.
            history.bugs.push(std::mem::take(&mut history.siblings));
        }
        history
    }

    pub fn add_bug(&mut self, outcomes: Vec<Outcome>) {
        self.verdicts += outcomes.len();
        self.bugs.push(outcomes);
    }

    /// Verdicts on planted bugs, or on clearly more confident candidates, may lower it but never raise it.
    pub fn estimate(&mut self, prior: f64, is_planted: bool) -> Estimate {
        let by_all = self.belief(Witnesses::All).estimate(prior, is_planted);
        if is_planted {
            return by_all;
        }
        let steps = ((probit(prior) + REACH) / STEP).round() as i32;
        let by_peers = self.belief(Witnesses::RealUpTo(steps)).estimate(prior, false);
        let lower = |of: fn(&Estimate) -> f64| of(&by_all).min(of(&by_peers));
        let upper_end = if by_peers.confidence < by_all.confidence { by_peers.range[1] } else { by_all.range[1] };
        Estimate { confidence: lower(|own| own.confidence), range: [lower(|own| own.range[0]), upper_end] }
    }

    fn belief(&mut self, witnesses: Witnesses) -> Belief {
        let (belief, learnt) = self.beliefs.entry(witnesses).or_insert_with(|| (Belief::new(self.trust), 0));
        let heard = self.bugs[*learnt..].iter().map(|outcomes| witnesses.among(outcomes));
        heard.filter(|outcomes| !outcomes.is_empty()).for_each(|outcomes| belief.learn(&outcomes));
        *learnt = self.bugs.len();
        let mut belief = belief.clone();
        if self.siblings.is_empty() {
            belief.leave_bug();
        } else {
            belief.learn(&self.siblings);
        }
        belief
    }
}

/// A digest that changes with any verdict.
pub fn state(track: &Track, verdicts: &[Verdict]) -> String {
    let parts = verdicts.iter().flat_map(|one| [one.identity.edit.as_str(), if one.correct { "1" } else { "0" }]);
    hash::digest([track.key.as_str()].into_iter().chain(parts))
}
