//! From a track's verdicts to a belief.

use std::collections::HashMap;

use super::belief::{Belief, Outcome};
use super::claim::{Track, Verdict};
use crate::support::hash;

/// Ready for an estimate of a further candidate of `bug`, or without that of a new bug's first.
pub fn belief(track: &Track, verdicts: &[Verdict], bug: Option<&str>) -> Belief {
    let mut bugs: Vec<Vec<Outcome>> = Vec::new();
    let mut places = HashMap::new();
    let mut siblings = Vec::new();
    for Verdict { identity, prior, correct, .. } in verdicts {
        let outcome = Outcome { prior: *prior, is_planted: identity.is_planted, correct: *correct };
        if Some(&*identity.bug) == bug {
            siblings.push(outcome);
        } else {
            let place = *places.entry(&identity.bug).or_insert(bugs.len());
            bugs.resize_with(places.len(), Vec::new);
            bugs[place].push(outcome);
        }
    }
    let mut belief = Belief::new(track.pooled);
    bugs.iter().for_each(|outcomes| belief.learn(outcomes));
    if siblings.is_empty() {
        belief.leave_bug();
    } else {
        belief.learn(&siblings);
    }
    belief
}

/// A digest that changes with any verdict.
pub fn state(track: &Track, verdicts: &[Verdict]) -> String {
    let parts = verdicts.iter().flat_map(|one| [one.identity.edit.as_str(), if one.correct { "1" } else { "0" }]);
    hash::digest([track.key.as_str()].into_iter().chain(parts))
}
