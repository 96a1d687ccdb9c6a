use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::*;
use crate::calibration::trace::{Row, Trace};

const SIMULATIONS: u64 = 1000;
const PRECISION: f64 = 0.9;

/// The precision above a score `s` is `0.75 + 0.125 (1 + s)`, which crosses 0.9 at a gentle slope: a hard case.
fn chance(score: f64) -> f64 {
    0.75 + 0.25 * score
}

/// With `size` over 1, a group's rows have nearly one score and one fate.
fn simulated(seed: u64, groups: usize, size: usize, chance: fn(f64) -> f64) -> Traces {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut rows = Vec::new();
    let path = std::sync::Arc::<std::path::Path>::from(fixture("simulated"));
    for group in 0..groups {
        let [level, luck] = random.random::<[f64; 2]>();
        for _ in 0..size {
            let score = (level + 0.05 * random.random::<f64>()).fract();
            let trace = Trace {
                score: Some(score),
                correct: Some(luck < chance(score)),
                group: Some(group.to_string()),
                ..Trace::default()
            };
            rows.push(Row::new(trace, rows.len() + 1, path.clone(), 0));
        }
    }
    Traces { rows }
}

fn certified(traces: &Traces) -> Calibrator {
    Calibrator::fit(traces, &FitOptions { method: Method::Global, precision: Some(PRECISION), ..FitOptions::default() })
        .unwrap()
}

/// Of the threshold that `training` certifies. It skips the figures of a whole fit, which would take most of the time.
fn true_precision(training: &Traces, population: &Traces) -> Option<f64> {
    let [training, population] =
        [training, population].map(|traces| SampleSet::collect(traces, Score::Given, Label::Correct).unwrap());
    let (frozen, certificate) =
        super::super::fit::certify(&training.all(), &[method::Plan::Global], platt::Recipe::Standardised, PRECISION);
    let fitted = frozen?.fitted;
    let threshold = certificate.threshold?;
    let accepted =
        population.all().into_iter().filter(|sample| fitted.predict(&sample.evidence).probability >= threshold);
    let chances: Vec<f64> = accepted.map(|sample| chance(sample.evidence.score)).collect();
    Some(chances.iter().sum::<f64>() / chances.len() as f64)
}

#[test]
fn a_certified_threshold_falls_short_in_at_most_one_run_in_twenty() {
    // Scores are uniform, so an even grid of them stands for the population.
    let grid = rows((0..1000).map(|step| json!({ "score": (f64::from(step) + 0.5) / 1000.0, "correct": true })));
    for size in [1, 4] {
        let simulate = |seed| true_precision(&simulated(seed, 600, size, chance), &grid);
        let precisions: Vec<f64> = (0..SIMULATIONS).into_par_iter().filter_map(simulate).collect();
        let short = precisions.iter().filter(|&&precision| precision < PRECISION).count();
        println!(
            "{size} rows in a group: {} of {SIMULATIONS} runs certified a threshold, and {short} fell short",
            precisions.len()
        );
        assert!(short <= 50, "{short}");
        assert!(precisions.len() > 500, "never certifying would be safe too, and useless");
    }
}

#[test]
fn ninety_percent_needs_twenty_nine_of_twenty_nine() {
    let training = scored(&[0.5; 40], &[true; 40]);
    let set = SampleSet::collect(&training, Score::Given, Label::Correct).unwrap();
    let passes = |right: usize, wrong: usize| {
        let reserved = [vec![(0.5, true).into(); right], vec![(0.5, false).into(); wrong]].concat();
        Certificate::test(PRECISION, &set.all(), &[0.5; 40], &reserved, &reserved).threshold.is_some()
    };
    assert_eq!([passes(28, 0), passes(29, 0), passes(44, 1), passes(45, 1)], [false, true, false, true]);
}

#[test]
fn too_few_rows_accept_nothing_and_the_number_named_would_do() {
    let sharp: fn(f64) -> f64 = |score| if score > 0.4 { 0.99 } else { 0.3 };
    let few = simulated(1, 50, 2, sharp);
    let calibrator = certified(&few);
    let certificate = calibrator.certificate().unwrap();
    assert!(certificate.threshold.is_none() && certificate.to_string().starts_with("not enough data"));
    let judged = calibrator.apply(&few, Cutoffs::default()).unwrap();
    assert!(judged.iter().any(|row| row.confidence.unwrap().probability() > 0.9));
    assert!(
        judged.iter().all(|row| row.decision != Some(Decision::Accept) && !row.calibrator.as_ref().unwrap().certified)
    );

    // An estimate from fifty groups is rough, so it is the typical one that must hold.
    let estimate = |seed| certified(&simulated(seed, 50, 2, sharp)).certificate().unwrap().rows_needed.unwrap();
    let mut estimates: Vec<u64> = (30..39).map(estimate).collect();
    estimates.sort_unstable();
    let groups = estimates[4] as usize / 2;
    let successes = (2..22)
        .filter(|&seed| certified(&simulated(seed, groups, 2, sharp)).certificate().unwrap().threshold.is_some());
    assert!(successes.count() >= 10 && groups < 1000, "{groups} groups");
}

#[test]
fn a_precision_beyond_reach_says_so() {
    let calibrator = certified(&simulated(1, 2000, 1, |score| 0.6 * score));
    assert!(calibrator.certificate().unwrap().to_string().contains("more of the same may not help"));
}

#[test]
fn the_reserved_groups_do_not_move_the_curve_and_a_users_cutoff_voids_the_guarantee() {
    let mut traces = simulated(3, 1500, 1, chance);
    let calibrator = certified(&traces);
    let set = SampleSet::collect(&traces, Score::Given, Label::Correct).unwrap();
    let reserved: Vec<usize> =
        super::super::certificate::reserve(&set.all()).reserved.iter().map(|sample| sample.row.ordinal).collect();
    reserved.into_iter().for_each(|ordinal| traces.rows[ordinal - 1].trace.correct = Some(true));
    assert_eq!(certified(&traces).0.method, calibrator.0.method);

    let stranger = calibrator.apply(&rows([json!({ "score": 80 })]), Cutoffs::default()).unwrap().remove(0);
    assert!(!stranger.calibrator.unwrap().certified);
    let is_certified = |cutoffs| calibrator.apply(&traces, cutoffs).unwrap().remove(0).calibrator.unwrap().certified;
    assert!(is_certified(Cutoffs::default()) && !is_certified(Cutoffs::new(None, Some(0.5)).unwrap()));
}

#[test]
fn a_few_large_hard_groups_block_the_certificate() {
    let row = |group: u32, is_hard: bool| json!({ "group": group, "score": group % 7, "correct": !is_hard });
    let traces = rows(
        (0..1200).flat_map(|group| if group % 40 == 0 { vec![row(group, true); 30] } else { vec![row(group, false)] }),
    );
    let calibrator = certified(&traces);
    assert!(
        calibrator.certificate().unwrap().to_string().contains("the larger groups do worse"),
        "{:?}",
        calibrator.certificate()
    );
}
