//! Track records that are kept nowhere: of the rows of `apply --online`, or of verdicts that the caller holds.

use std::collections::{HashMap, HashSet};

use super::belief::{Outcome, Trust};
use super::claim::Identity;
use super::correction::{Correction, amend};
use super::history::History;
use crate::calibration::trace::Traces;
use crate::calibration::{Calibrator, Cutoffs, Judgement};

/// Corrects each row's judgement by the groups that ended before it.
pub fn replay(calibrator: &Calibrator, traces: &Traces, judgements: &mut [Judgement], cutoffs: Cutoffs) {
    let label = calibrator.cross_validation().label;
    let identities: Vec<Identity> = traces.rows.iter().map(|row| Identity::of_row(&row.trace)).collect();
    let last_rows: HashMap<&str, usize> = identities.iter().map(|identity| &*identity.bug).zip(0..).collect();
    let mut history = History::new(calibrator.trust());
    let mut open: HashMap<&str, Vec<Outcome>> = HashMap::new();
    let mut seen = HashSet::new();
    for (index, (row, judgement)) in traces.rows.iter().zip(judgements).enumerate() {
        let Identity { bug, edit, .. } = &identities[index];
        let prior = amend(judgement, (calibrator, &row.trace), &mut history, false, cutoffs);
        let verdict = row.outcome(label).filter(|_| row.trace.weight != Some(0.0));
        if let Some((prior, correct)) = prior.zip(verdict).filter(|_| seen.insert(edit)) {
            open.entry(bug).or_default().push(Outcome { prior, is_planted: false, correct });
        }
        if let Some(outcomes) = (last_rows[&**bug] == index).then(|| open.remove(&**bug)).flatten() {
            history.add_bug(outcomes);
        }
    }
}

impl Calibrator {
    pub(super) fn trust(&self) -> Trust {
        Trust { is_pooled: self.is_pooled(), unskilled_rate: self.cross_validation().unskilled_rate() }
    }

    /// What its own confidences are worth for new bugs, after verdicts on the earlier `bugs`.
    ///
    /// For each candidate, a bug has the calibrator's own confidence and whether it was correct. The oldest comes first.
    /// Bare numbers do not show broken syntax, so no cap on it applies here.
    pub fn correct(&self, bugs: &[Vec<(f64, bool)>], priors: &[f64]) -> Vec<Correction> {
        let mut history = History::new(self.trust());
        for bug in bugs {
            history
                .add_bug(bug.iter().map(|&(prior, correct)| Outcome { prior, is_planted: false, correct }).collect());
        }
        priors.iter().map(|&prior| Correction::new(prior, history.estimate(prior, false))).collect()
    }
}
