mod certificate;
mod combined;
mod copies;
mod start;
mod weights;

use std::collections::HashMap;

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sample_set::SampleSet;
use super::scope::Scope;
use super::*;
use crate::support::files;
use crate::testing::{assert_close, assert_refused, fixture, rows, seeded};
use crate::{Error, Label, Score, Traces};

/// For rows that need no embedding.
struct Unused;

impl super::Embedder for Unused {
    fn prepare(&self) -> Result<(), Error> {
        panic!("the embedder was loaded")
    }

    fn embed(&self, _texts: &[&str]) -> Result<Vec<Vec<f32>>, Error> {
        panic!("a text was embedded")
    }
}

/// From `tests/oracles/calibration.py`.
#[derive(Deserialize)]
struct Expected {
    name: String,
    scores: Vec<f64>,
    labels: Vec<bool>,
    paper: Vec<f64>,
    standardised: Vec<f64>,
    /// By penalty.
    combined: HashMap<String, Vec<f64>>,
    metrics: HashMap<String, f64>,
}

fn oracle() -> Vec<Expected> {
    files::read_json(&fixture("calibration-expected.json")).unwrap()
}

fn scored(scores: &[f64], labels: &[bool]) -> Traces {
    rows(scores.iter().zip(labels).map(|(score, correct)| json!({ "score": score, "correct": correct })))
}

fn fit(traces: &Traces, paper: bool) -> Result<Calibrator, Error> {
    Calibrator::fit(traces, &FitOptions { paper, method: Method::Global, ..FitOptions::default() })
}

fn confidences(calibrator: &Calibrator, traces: &Traces) -> Vec<f64> {
    let judgements = calibrator.apply(traces, Cutoffs::default()).unwrap();
    judgements.into_iter().map(|judgement| judgement.confidence.unwrap().probability()).collect()
}

/// Six rows as `run` writes them. `edit` may alter each.
fn own_rows(edit: impl Fn(usize, &mut Value)) -> Traces {
    rows((0..6).map(|index| {
        let mut row = json!({
            "format": 1, "id": index, "task": "repair", "request": "instruction", "language": "python", "status": "changed",
            "provenance": {
                "model": "m", "revision": "r", "weights": "bf16", "prompt": "v1", "origin": "generated", "device": "cpu", "precision": "f32",
            },
            "logprobs": [-0.1 * (index + 1) as f64], "labels": { "checks_passed": index % 2 == 0 },
        });
        edit(index, &mut row);
        row
    }))
}

#[test]
fn both_recipes_and_the_metrics_agree_with_scikit_learn() {
    for expected in oracle() {
        let rows = scored(&expected.scores, &expected.labels);
        let name = &expected.name;
        assert_close(confidences(&fit(&rows, true).unwrap(), &rows), &expected.paper, 1e-4, name);
        let calibrator = fit(&rows, false).unwrap();
        assert_close(confidences(&calibrator, &rows), &expected.standardised, 1e-4, name);
        let figures = json!(calibrator.evaluate(&rows).unwrap());
        for (metric, value) in expected.metrics {
            assert_close(figures[&metric].as_f64(), &[value], 1e-4, &format!("{name}: {metric}"));
        }
    }
}

#[test]
fn bin_edges_belong_to_the_upper_bin_and_one_to_the_last() {
    assert_close([metrics::ece(&[(0.95, true).into(), (1.0, false).into()])], &[0.475], 1e-12, "ECE");
    let edges: Vec<_> = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9].map(|edge| (edge, true)).into();
    assert_eq!(
        metrics::bins(&edges.iter().map(|&edge| edge.into()).collect::<Vec<_>>())
            .iter()
            .map(|bin| (bin.from, true))
            .collect::<Vec<_>>(),
        edges
    );
}

#[test]
fn the_baseline_learns_from_large_kinds_and_is_not_misled_by_small_ones() {
    let baseline_skill = |kinds: usize| {
        let row = |index: usize| json!({ "id": index, "score": index, "dataset": (index % kinds).to_string(), "correct": index.is_multiple_of(19) });
        fit(&rows((0..950).map(row)), false).unwrap().evaluate(&rows((0..950).map(row))).unwrap().baseline_skill
    };
    assert_close(baseline_skill(19), &[0.9], 0.02, "one kind holds every correct row");
    assert_close(baseline_skill(300), &[0.0], 0.05, "kinds of three rows tell nothing");
}

#[test]
fn the_noise_floor_is_the_error_of_a_fair_coin() {
    let scores: Vec<f64> = (0..400).map(|index| f64::from(index / 2)).collect();
    let rows = scored(&scores, &[true, false].repeat(200));
    let set = SampleSet::collect(&rows, Score::Given, Label::Correct).unwrap();
    let figures = Evaluation::new(Label::Correct, &set.all(), &[0.5; 400], None);
    // The share of heads is near normal with a deviation of 1/40.
    assert_close([figures.ece_noise_floor], &[(2.0 / std::f64::consts::PI).sqrt() / 40.0], 0.002, "floor");
    assert_close(figures.ece_interval.unwrap(), &[0.0, 2.24 / 40.0], 0.006, "interval");
}

#[test]
fn candidates_of_one_bug_share_a_fold_and_are_never_predicted_from_each_other() {
    let traces =
        rows((0..60).map(|index| json!({ "id": index, "group": index % 12, "score": index, "correct": index % 2 })));
    let set = SampleSet::collect(&traces, Score::Given, Label::Correct).unwrap();
    let seen = sample::out_of_fold(&set.all(), &sample::deal(&set.all(), sample::FOLDS), |training| {
        assert!((45..=50).contains(&training.len()));
        let groups: Vec<_> = training.iter().map(|sample| sample.group).collect();
        move |sample: &sample::Sample| if groups.contains(&sample.group) { 2.0 } else { 1.0 }
    });
    assert_eq!(seen, [1.0; 60]);
}

#[test]
fn degenerate_rows_are_refused_or_back_off_aloud() {
    assert_refused(fit(&scored(&[0.1, 0.2], &[true, true]), false), "same label");
    assert_refused(fit(&scored(&[0.5, 0.5], &[true, false]), false), "same score");
    assert_refused(fit(&own_rows(|_, row| row["status"] = "unchanged".into()), false), "no row is a changed revision");
    let unlabelled = own_rows(|index, row| {
        row["labels"]["checks_passed"] = if index == 3 { Value::Null } else { (index < 2).into() }
    });
    assert_refused(fit(&unlabelled, false), "line 4: field `labels.checks_passed`");
    let lone_success = fit(&scored(&[0.1, 0.2, 0.3, 0.4, 0.9], &[false, false, false, false, true]), false).unwrap();
    assert!(lone_success.cross_validation().warnings[0].contains("backed off"));
}

#[test]
fn only_changed_revisions_are_fitted_measured_or_given_a_confidence() {
    let rows =
        own_rows(|index, row| row["status"] = ["unchanged", "elided"].get(index).copied().unwrap_or("changed").into());
    let calibrator = fit(&rows, false).unwrap();
    let figures = calibrator.evaluate(&rows).unwrap();
    assert_eq!((figures.n, figures.left_out["unchanged"], figures.left_out["elided"]), (4, 1, 1));
    let judged = calibrator.apply(&rows, Cutoffs::new(Some(0.0), Some(0.0)).unwrap()).unwrap();
    let verdicts: Vec<_> = judged[..3].iter().map(|row| (row.confidence.is_some(), row.decision.unwrap())).collect();
    assert_eq!(verdicts, [(false, Decision::Reject), (false, Decision::Reject), (true, Decision::Accept)]);
}

#[test]
fn a_revision_without_log_probabilities_is_counted_and_gets_no_confidence() {
    let rows = own_rows(|index, row| {
        if index == 0 {
            row["logprobs"].take();
            row["text"] = "a = 1".into();
        }
    });
    let calibrator = fit(&rows, false).unwrap();
    for figures in [calibrator.cross_validation(), &calibrator.evaluate(&rows).unwrap()] {
        assert_eq!((figures.n, figures.left_out["unscored"]), (5, 1));
    }
    let applied = calibrator.apply(&rows, Cutoffs::default()).unwrap().remove(0);
    assert_eq!(applied, calibrator.judge(&rows.rows[0].trace, Cutoffs::default(), &Unused).unwrap());
    assert_eq!((applied.confidence, applied.decision), (None, Some(Decision::Review)));
    assert_eq!(json!(applied.scores), json!({}));
    assert_eq!(applied.warnings, ["no confidence: the revision has no log-probabilities"]);
}

#[test]
fn another_provenance_is_refused_by_name() {
    let calibrator = fit(&own_rows(|_, _| {}), false).unwrap();
    for (field, value, cause) in [
        ("/provenance/model", "n", "the model is `n`, not `m`"),
        ("/provenance/revision", "s", "the model revision is `s`"),
        ("/provenance/weights", "f16", "the format of weights is `f16`"),
        ("/provenance/prompt", "v2", "the prompt version is `v2`"),
        ("/provenance/origin", "supplied", "`supplied`, not `generated`"),
        ("/task", "refinement", "the task is `refinement`"),
    ] {
        let mixed = own_rows(|index, row| {
            row.pointer_mut(field).into_iter().filter(|_| index == 2).for_each(|old| *old = value.into())
        });
        assert_refused(calibrator.apply(&mixed, Cutoffs::default()), cause);
        assert_refused(calibrator.evaluate(&mixed), cause);
        assert_refused(fit(&mixed, false), cause);
    }
}

#[test]
fn another_device_or_an_unfamiliar_case_only_warns() {
    let calibrator = fit(&own_rows(|_, _| {}), false).unwrap();
    let warnings = |rows: Traces| calibrator.apply(&rows, Cutoffs::default()).unwrap().remove(0).warnings.join("\n");
    assert_eq!(warnings(own_rows(|_, _| {})), "");
    for (field, value, cause) in [
        ("/provenance/device", json!("cuda"), "this ran on cuda"),
        ("/language", json!("go"), "no code in go"),
        ("/request", json!("lines"), "no request for a span of lines"),
        ("/logprobs", json!([-0.1, -0.1]), "no revision longer than 1 tokens"),
        ("/logprobs", json!([-9]), "no score outside"),
    ] {
        assert!(
            warnings(own_rows(|_, row| *row.pointer_mut(field).unwrap() = value.clone())).contains(cause),
            "{cause}"
        );
    }
}

#[test]
fn accepting_on_the_strength_of_few_rows_warns() {
    let judge = |sure_rows: usize, score: f64| {
        let kinds = [vec![(0.0, false); 200], vec![(1.0, true); sure_rows]].concat();
        let (scores, labels): (Vec<f64>, Vec<bool>) = kinds.into_iter().unzip();
        let calibrator = fit(&scored(&scores, &labels), false).unwrap();
        let judgement = calibrator.apply(&scored(&[score], &[true]), Cutoffs::default()).unwrap().remove(0);
        (judgement.decision.unwrap(), judgement.warnings.join("\n"))
    };
    let (decision, warning) = judge(29, 1.0);
    assert_eq!(decision, Decision::Accept);
    assert!(warning.ends_with("0.9 or more to 29 of its 229, and 29 of those were correct"), "{warning}");
    assert_eq!(judge(30, 1.0), (Decision::Accept, String::new()));
    assert_eq!(judge(29, 0.6), (Decision::Review, String::new()));
}

#[test]
fn overlap_with_the_training_rows_warns() {
    let calibrator = fit(&own_rows(|_, _| {}), false).unwrap();
    let warnings = |shift: usize| {
        calibrator.evaluate(&own_rows(|index, row| row["id"] = (index + shift).into())).unwrap().warnings
    };
    assert!(warnings(4)[0].starts_with("2 of 6 rows overlap"));
    assert!(warnings(6).is_empty());
}

#[test]
fn a_calibrator_of_format_1_opens_whole_and_answers_as_it_did() {
    let path = fixture("formats/calibrator-1.json");
    let folder = tempfile::tempdir().unwrap();
    let calibrator = Calibrator::load(&path).unwrap();
    calibrator.save(folder.path().join("again")).unwrap();
    assert_eq!(std::fs::read(folder.path().join("again")).unwrap(), std::fs::read(path).unwrap());
    let judged =
        calibrator.apply(&Traces::read([fixture("formats/traces-1.jsonl")]).unwrap(), Cutoffs::default()).unwrap();
    assert_close(judged[0].confidence.map(Confidence::probability), &[0.688_505_498_668_323_4], 1e-12, "confidence");
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn flipped_labels_give_the_complement_at_any_scale(
        rows in prop::collection::vec((0.0..1.0_f64, prop::bool::weighted(0.3)), 0..80),
        exponent in -200..200,
        paper: bool,
    ) {
        let scale = 10_f64.powi(exponent);
        let (scores, labels): (Vec<f64>, Vec<bool>) = [(0.2, false), (0.6, true)].iter().chain(&rows).map(|(score, label)| (score * scale, label)).unzip();
        let plain = scored(&scores, &labels);
        let flipped = scored(&scores, &labels.iter().map(|label| !label).collect::<Vec<_>>());
        let direct = confidences(&fit(&plain, paper).unwrap(), &plain);
        assert_close(confidences(&fit(&flipped, paper).unwrap(), &plain).iter().map(|p| 1.0 - p), &direct, 1e-3, "flipped");
        let correct = labels.iter().filter(|&&label| label).count() as f64;
        assert_close([direct.iter().sum::<f64>()], &[correct], 1e-2, "expected successes");
    }

    #[test]
    fn a_row_gets_one_confidence_alone_in_a_batch_and_after_saving(scores in prop::collection::vec(-5.0..5.0_f64, 4..20)) {
        let rows = scored(&scores, &[true, false].repeat(10));
        let calibrator = fit(&rows, false).unwrap();
        let folder = tempfile::tempdir().unwrap();
        calibrator.save(folder.path().join("saved")).unwrap();
        let loaded = Calibrator::load(folder.path().join("saved")).unwrap();
        prop_assert_eq!(&loaded, &calibrator);
        prop_assert_eq!(confidences(&loaded, &scored(&scores[3..4], &[true]))[0], confidences(&calibrator, &rows)[3]);
    }
}

#[test]
fn the_shipped_calibrator_serves_its_own_kind_of_trace_alone() {
    let Scope { task, provenance } = Calibrator::shipped()[0].scope().clone();
    let mut trace = crate::calibration::trace::Trace { task, provenance, ..Default::default() };
    assert!(Calibrator::shipped().iter().any(|one| one.check(&trace).is_ok()));
    trace.task = Some("translation".into());
    assert!(Calibrator::shipped().iter().all(|one| one.check(&trace).is_err()));
}

#[test]
fn an_outlier_that_flattens_the_curve_is_named() {
    let Expected { mut scores, labels, .. } = oracle().remove(0);
    scores[6] = -9999.0;
    let warnings = fit(&scored(&scores, &labels), false).unwrap().cross_validation().warnings.join("\n");
    assert!(warnings.contains("the curve is flat") && warnings.contains("line 7: -9999"), "{warnings}");
}
