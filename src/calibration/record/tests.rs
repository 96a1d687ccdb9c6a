//! The rule against simulated workloads, and the file under real use.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{ContinuousCDF, Normal};

use super::belief::{Belief, Estimate, Outcome, Trust};
use super::*;
use crate::calibration::trace::Label;
use crate::calibration::{Calibrator, Decision};
use crate::testing::{Folder, assert_close, assert_refused, fixture, seeded};

/// Bugs whose outcomes depart from their confidences. Related candidates share a logistic effect, which the rule does not assume.
struct Workload {
    random: ChaCha8Rng,
    slope: f64,
    shift: f64,
}

impl Workload {
    fn new(seed: u64, slope: f64, shift: f64) -> Self {
        Self { random: ChaCha8Rng::seed_from_u64(seed), slope, shift }
    }

    fn rate(&self, prior: f64) -> f64 {
        1.0 / (1.0 + (-self.slope * (prior / (1.0 - prior)).ln() - self.shift).exp())
    }

    /// Each candidate draws its luck afresh or, more often, takes the bug's.
    fn bug(&mut self, priors: std::ops::Range<f64>) -> Vec<Outcome> {
        let shared: f64 = self.random.random();
        let candidate = |_| {
            let prior = self.random.random_range(priors.clone());
            let luck = if self.random.random_bool(0.55) { shared } else { self.random.random() };
            Outcome { prior, is_planted: false, correct: luck < self.rate(prior) }
        };
        (0..3).map(candidate).collect()
    }

    fn teach(&mut self, history: &mut History, bugs: usize) {
        (0..bugs).for_each(|_| history.add_bug(self.bug(0.05..0.8)));
    }
}

fn taught(bugs: impl IntoIterator<Item = Vec<Outcome>>) -> History {
    let mut history = History::new(Trust::default());
    bugs.into_iter().for_each(|outcomes| history.add_bug(outcomes));
    history
}

fn outcome(prior: f64, correct: bool) -> Outcome {
    Outcome { prior, is_planted: false, correct }
}

fn confidence(mut history: History, prior: f64) -> f64 {
    history.estimate(prior, false).confidence
}

#[test]
fn without_verdicts_the_calibrator_speaks_and_the_range_is_wide() {
    let [own, pooled] =
        [false, true].map(|is_pooled| History::new(Trust { is_pooled, ..Trust::default() }).estimate(0.7, false));
    assert_eq!([own.confidence, pooled.confidence], [0.7; 2]);
    assert!(pooled.range[0] < own.range[0] && own.range[0] < 0.4 && own.range[1] > 0.9, "{own:?} {pooled:?}");
}

/// Run with `--nocapture` for the figures.
#[test]
fn nine_ranges_in_ten_hold_the_true_rate() {
    for bugs in [0, 5, 20, 100] {
        let holds = |seed: &u64| {
            let mut draws = ChaCha8Rng::seed_from_u64(1_000_000 + seed);
            let mut normal = || Normal::standard().inverse_cdf(draws.random());
            let mut workload = Workload::new(*seed, 1.0 + 0.25 * normal(), normal());
            let mut history = History::new(Trust::default());
            workload.teach(&mut history, bugs);
            let prior = draws.random_range(0.05..0.8);
            let [low, high] = history.estimate(prior, false).range;
            (low..=high).contains(&workload.rate(prior))
        };
        let share = (0..2000).filter(holds).count() as f64 / 2000.0;
        println!("After {bugs} bugs, {share} of the ranges hold the true rate");
        assert!((0.85..=0.95).contains(&share), "{share} after {bugs} bugs");
    }
}

#[test]
fn every_range_of_a_calibrator_without_skill_reaches_its_base_rate_until_verdicts_show_skill() {
    for rate in [0.02, 0.15, 0.5, 0.9] {
        let mut history = History::new(Trust { unskilled_rate: Some(rate), ..Trust::default() });
        for prior in [0.001, 0.05, 0.3, 0.6, 0.95, 0.999] {
            let Estimate { confidence, range: [low, high] } = history.estimate(prior, false);
            assert!(confidence == prior && low < rate && rate < high, "{prior} has {low} to {high}, without {rate}");
        }
    }
    assert!(History::new(Trust::default()).estimate(0.8, false).range[0] > 0.15);
    let mut history = History::new(Trust { unskilled_rate: Some(0.15), ..Trust::default() });
    Workload::new(1, 1.0, 0.0).teach(&mut history, 200);
    assert!(history.estimate(0.8, false).range[0] > 0.5);
}

#[test]
fn a_workload_that_changes_is_followed() {
    let mut history = History::new(Trust::default());
    for (seed, shift) in [(1, -2.5), (2, 1.0), (3, -1.0)] {
        let mut workload = Workload::new(seed, 1.0, shift);
        workload.teach(&mut history, 300);
        assert_close([history.estimate(0.4, false).confidence], &[workload.rate(0.4)], 0.1, "the confidence");
    }
}

#[test]
fn the_failures_of_one_bug_lower_its_candidates_and_count_for_less_elsewhere() {
    let failures = vec![outcome(0.5, false); 8];
    let mut belief = Belief::new(Trust::default());
    belief.learn(&failures);
    let within = belief.estimate(0.5, false).confidence;
    let related = confidence(taught([failures.clone()]), 0.5);
    let unrelated = confidence(taught(failures.into_iter().map(|one| vec![one])), 0.5);
    assert!(within < 0.1 && unrelated + 0.05 < related && related < 0.5, "{within} {related} {unrelated}");
}

#[test]
fn passes_of_the_most_confident_candidates_or_of_planted_bugs_raise_no_others() {
    let planted = Outcome { prior: 0.3, is_planted: true, correct: true };
    for (pass, failures) in [(outcome(0.75, true), 0), (outcome(0.75, true), 5), (planted, 0), (planted, 5)] {
        let failures = vec![vec![outcome(0.3, false)]; failures];
        let mut history = taught([failures.clone(), vec![vec![pass]; 200]].concat());
        assert!(history.estimate(pass.prior, pass.is_planted).confidence > 0.9);
        for prior in [0.05, 0.3, 0.6] {
            let (now, before) = (history.estimate(prior, false), taught(failures.clone()).estimate(prior, false));
            assert!(now.confidence <= before.confidence.max(prior) && now.range[0] <= prior, "{now:?} {before:?}");
            assert!(prior < 0.3 || now.confidence <= before.confidence, "{now:?} {before:?}");
        }
    }
}

#[test]
fn planted_bugs_that_are_too_hard_lower_real_ones() {
    assert!(confidence(taught(vec![vec![Outcome { prior: 0.3, is_planted: true, correct: false }]; 100]), 0.3) < 0.2);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_verdicts_give_a_probability_within_its_range(
        bugs in prop::collection::vec(prop::collection::vec((0..=10, any::<bool>(), any::<bool>()), 1..30), 0..30),
        tenths in 0..=10,
    ) {
        let mut history = History::new(Trust::default());
        for bug in bugs {
            let outcome = |(tenths, is_planted, correct)| Outcome { prior: f64::from(tenths) / 10.0, is_planted, correct };
            history.add_bug(bug.into_iter().map(outcome).collect());
        }
        let Estimate { confidence, range: [low, high] } = history.estimate(f64::from(tenths) / 10.0, false);
        prop_assert!(0.0 <= low && low <= confidence && confidence <= high && high <= 1.0);
    }
}

fn claim(workload: &str, bug: usize, edit: usize) -> Claim {
    let track = Track {
        workload: workload.into(),
        model: None,
        task: None,
        calibrator: "mine".into(),
        label: Label::Correct,
        pooled: false,
        unskilled_rate: None,
        key: "key".into(),
    };
    let identity = Identity { bug: bug.to_string(), edit: format!("{bug} {edit}"), is_planted: false };
    Claim { track, identity, prior: 0.5, stated: 0.25, ceiling: 1.0 }
}

#[test]
fn a_claim_that_was_stored_without_a_ceiling_has_none() {
    let mut stored = serde_json::to_value(claim("shop", 1, 1)).unwrap();
    stored.as_object_mut().unwrap().remove("ceiling").unwrap();
    assert_eq!(serde_json::from_value::<Claim>(stored).unwrap(), claim("shop", 1, 1));
}

#[test]
fn an_edit_counts_once_with_its_latest_verdict_and_workloads_stay_apart() {
    let record = TrackRecord::in_memory();
    let first = claim("ours", 0, 0);
    let again = Claim { stated: 0.9, ..first.clone() };
    record.add([(&first, true), (&claim("theirs", 0, 0), true)]).unwrap();
    let state = record.summaries(Some("ours")).unwrap().remove(0).state;
    record.add([(&again, true)]).unwrap();
    assert_eq!(record.summaries(Some("ours")).unwrap()[0].state, state);
    record.add([(&again, false)]).unwrap();
    let TrackSummary { real, state: later, .. } = record.summaries(Some("ours")).unwrap().remove(0);
    assert_eq!((real.verdicts, real.correct, real.expected_as_stated), (1, 0, 0.25));
    assert_ne!(later, state);
    assert_eq!(record.reset("ours").unwrap(), 1);
    let left = record.summaries(None).unwrap();
    assert_eq!((left.len(), &*left[0].track.workload, left[0].real.correct), (1, "theirs", 1));
}

#[test]
fn parallel_writers_lose_nothing_and_leave_one_private_file() {
    let folder = Folder::with(&[]);
    let path = folder.path("state/record.db");
    std::thread::scope(|scope| {
        for bug in 0..6 {
            let path = &path;
            scope.spawn(move || {
                let record = TrackRecord::open(path).unwrap();
                (0..10).for_each(|edit| record.add([(&claim("ours", bug, edit), edit == 0)]).unwrap());
            });
        }
    });
    let real = TrackRecord::open(&path).unwrap().summaries(None).unwrap().remove(0).real;
    assert_eq!([real.verdicts, real.bugs, real.correct], [60, 6, 6]);
    assert_eq!(fs::read_dir(folder.path("state")).unwrap().count(), 1);
    let mode = |name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("state"), mode("state/record.db")], [0o700, 0o600]);
}

#[test]
fn another_kind_of_file_is_refused_and_kept() {
    let folder = Folder::with(&[("notes.txt", "These notes are no database, and must not be lost.")]);
    fs::copy(fixture("formats/store-1.db"), folder.path("store.db")).unwrap();
    for (name, cause) in [("notes.txt", "not a database"), ("store.db", "not a track record")] {
        let before = fs::read(folder.path(name)).unwrap();
        assert_refused(TrackRecord::open(folder.path(name)), cause);
        assert_eq!(fs::read(folder.path(name)).unwrap(), before);
    }
}

#[test]
fn a_record_of_format_1_opens_whole() {
    let folder = Folder::with(&[]);
    fs::copy(fixture("formats/record-1.db"), folder.path("record.db")).unwrap();
    let summary = TrackRecord::open(folder.path("record.db")).unwrap().summaries(None).unwrap().remove(0);
    assert_eq!((&*summary.track.workload, summary.real.verdicts, summary.real.correct), ("server", 4, 2));
}

fn rows(rows: impl IntoIterator<Item = (usize, f64, Option<bool>)>) -> crate::Traces {
    let row = |(group, score, correct)| serde_json::json!({ "group": group, "score": score, "correct": correct });
    crate::testing::rows(rows.into_iter().map(row))
}

/// Scores of 1 are right 97 times in 100, and those of 0 three times.
fn sharp(precision: Option<f64>) -> Calibrator {
    let training = rows((0..800).map(|row| (row, (row % 2) as f64, Some((row % 2 == 1) != (row / 2 % 33 == 0)))));
    Calibrator::fit(&training, &crate::FitOptions { precision, method: crate::Method::Global, ..Default::default() })
        .unwrap()
}

#[test]
fn a_replay_learns_from_a_group_only_once_all_of_it_is_answered() {
    let traces = rows([(1, 1.0, Some(false)), (2, 1.0, None), (1, 1.0, Some(false)), (3, 1.0, Some(true))]);
    let judged = sharp(None).apply_online(&traces, Cutoffs::default()).unwrap();
    assert_eq!(judged.iter().map(|one| one.backing.verdicts).collect::<Vec<_>>(), [0, 0, 0, 2]);
    assert!(judged[0].confidence == judged[2].confidence && judged[3].confidence < judged[0].confidence);
}

#[test]
fn a_decision_needs_the_whole_range_unless_its_threshold_is_certified() {
    let decisions = |calibrator: &Calibrator, is_right: fn(f64) -> bool| {
        let traces = rows((0..400).map(|row| (row, (row % 2) as f64, Some(is_right((row % 2) as f64)))));
        let judged = calibrator.apply_online(&traces, Cutoffs::default()).unwrap();
        ([0, 1, 398, 399].map(|row| judged[row].decision.unwrap()), judged[399].warnings.concat())
    };
    let (by_range, _) = decisions(&sharp(None), |score| score == 1.0);
    assert_eq!(by_range, [Decision::Review, Decision::Review, Decision::Reject, Decision::Accept]);
    let (certified, warnings) = decisions(&sharp(Some(0.85)), |_| false);
    assert_eq!([certified[1], certified[3]], [Decision::Accept; 2]);
    assert!(warnings.contains("certify again"), "{warnings}");
}
