use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::calibration::features::Feature;
use crate::calibration::sample::Evidence;

/// The weakest token is noise. What tells is the edit's own token, and whether the result parses.
pub(super) fn edits(seed: u64) -> Vec<Value> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let row = |_| {
        let weakest = random.random_range(0.01..0.3_f64);
        let edited = random.random_range(0.3..1.0_f64);
        let parses = random.random_bool(0.8);
        json!({
            "logprobs": [weakest.ln(), edited.ln(), 0.0], "correct": parses && random.random_bool(edited * edited),
            "edit": { "tokens": [1], "input_tokens": 3, "removed_tokens": 1, "added_tokens": 1, "parses": parses, "input_parses": true },
        })
    };
    (0..400).map(row).collect()
}

#[test]
fn auto_combines_features_where_one_score_is_blind() {
    let training = rows(edits(1));
    let test = rows(edits(2));
    let calibrator = Calibrator::fit(&training, &FitOptions::default()).unwrap();
    let choice = calibrator.choice().unwrap();
    assert!(choice.starts_with("Chose combined.") && choice.contains("Local was not tried"), "{choice}");
    let skill = |calibrator: &Calibrator| calibrator.evaluate(&test).unwrap().skill.unwrap();
    assert!(skill(&calibrator) > 0.25 && skill(&fit(&training, false).unwrap()) < 0.02);

    let bare = calibrator.apply(&rows([json!({ "logprobs": [-2] })]), Cutoffs::default()).unwrap().remove(0);
    assert!(bare.calibrator.unwrap().route == "backoff" && bare.warnings[0].contains("lacks a feature"));
}

#[test]
fn broken_syntax_gets_little_from_a_fit_that_hardly_saw_any_pass() {
    let confidence_if_broken = |broken_rows: usize, may_pass: bool, lacking: &str| {
        let row = |(index, mut row): (usize, Value)| {
            row["edit"]["parses"] = json!(index >= broken_rows);
            row["correct"] = json!(row["correct"] == true && (may_pass || index >= broken_rows));
            row["rank"] = json!(1 + index % 2);
            row
        };
        let options = FitOptions { method: Method::Combined, ..FitOptions::default() };
        let calibrator = Calibrator::fit(&rows(edits(1).into_iter().enumerate().map(row)), &options).unwrap();
        let mut likely = edits(2).remove(0);
        likely["logprobs"][1] = json!(0.0);
        likely["edit"]["parses"] = json!(false);
        likely["rank"] = json!(1);
        likely.as_object_mut().unwrap().remove(lacking);
        calibrator.apply(&rows([likely]), Cutoffs::default()).unwrap()[0].confidence.unwrap().probability()
    };
    assert_close(["", "rank"].map(|lacking| confidence_if_broken(0, false, lacking)), &[0.02; 2], 1e-12, "the ceiling");
    assert!(confidence_if_broken(100, false, "") < 0.01);
    // Here the syntax says nothing of the label, and enough rows show it.
    assert!(confidence_if_broken(100, true, "") > 0.6);
}

#[test]
fn passes_of_other_unlikely_edits_do_not_lift_broken_syntax_over_its_ceiling() {
    let options = FitOptions { method: Method::Combined, ..FitOptions::default() };
    let sound = edits(1).into_iter().filter(|row| row["edit"]["parses"] == true);
    let calibrator = Calibrator::fit(&rows(sound), &options).unwrap();
    let edit = |(number, parses): (u32, bool)| {
        let mut row = edits(2).remove(0);
        row["group"] = json!(number);
        row["logprobs"] = json!([-3.0, -9.0 - f64::from(number), 0.0]);
        row["edit"]["parses"] = json!(parses);
        row["correct"] = json!(true);
        row
    };
    let stream = rows((0..30).map(|number| (number, number < 29)).map(edit));
    let judgements = calibrator.apply_online(&stream, Cutoffs::default()).unwrap();
    let [sound, broken] = [28, 29].map(|index| judgements[index].confidence.unwrap().probability());
    assert!(sound > 0.5, "{sound}");
    assert_close([broken, judgements[29].backing.range.unwrap()[1]], &[0.02; 2], 1e-12, "the ceiling");
}

#[test]
fn only_a_calibrator_that_cannot_beat_its_base_rate_is_unskilled() {
    let training = rows(edits(1));
    let blind = fit(&training, false).unwrap();
    assert_eq!(blind.cross_validation().unskilled_rate(), Some(blind.cross_validation().base_rate));
    let skilled = Calibrator::fit(&training, &FitOptions::default()).unwrap();
    assert_eq!(skilled.cross_validation().unskilled_rate(), None);
    let lower_end = |calibrator: &Calibrator| calibrator.correct(&[], &[0.95])[0].range[0];
    assert!(lower_end(&blind) < blind.cross_validation().base_rate && lower_end(&skilled) > 0.6);
}

#[test]
fn later_regret_typical_surprise_and_surroundings_are_as_worked_out_by_hand() {
    let traces = rows([json!({
        "logprobs": [-0.01, -9, -4, -0.5, 0], "rival_logprobs": [-5, -0.1, -1, -2, -20], "prompt_tokens": 302,
        "edit": { "tokens": [1, 2, 3], "input_tokens": 2, "removed_tokens": 0, "added_tokens": 3 },
    })]);
    let evidence = Evidence::new(&traces.rows[0].trace, Score::Min).unwrap();
    let features = [Feature::LogLaterRegret, Feature::LogTypicalSurprise, Feature::Surroundings, Feature::IsInsertion];
    let expected = [2.5_f64.ln(), 0.001_f64.ln(), 300.0, 1.0];
    assert_close(features.map(|feature| feature.of(&evidence).unwrap()), &expected, 1e-6, "features");
}

#[test]
fn an_edit_of_what_the_instruction_names_can_be_told_from_another() {
    for named in ["added_named", "removed_named"] {
        let row = |(index, mut row): (usize, Value)| {
            row["edit"]["words"] = json!({ "added": 2, "added_named": 0, "removed": 2, "removed_named": 0 });
            row["edit"]["words"][named] = json!(index % 2);
            row["correct"] = json!(index % 2 == 1);
            row
        };
        let calibrator = Calibrator::fit(&rows(edits(1).into_iter().enumerate().map(row)), &FitOptions::default());
        assert!(calibrator.unwrap().cross_validation().skill > Some(0.9), "{named}");
    }
}

#[test]
fn spread_growth_and_waste_are_as_worked_out_by_hand() {
    let traces = rows([json!({
        "logprobs": [0.5_f64.ln(), 0.6_f64.ln()], "rival_logprobs": [0.2_f64.ln(), 0.3_f64.ln()],
        "edit": { "tokens": [], "input_tokens": 5, "removed_tokens": 3, "added_tokens": 0 },
        "rank": 2, "branch": { "token": 0, "margin": 1, "attempt": 4 },
    })]);
    let evidence = Evidence::new(&traces.rows[0].trace, Score::Min).unwrap();
    let features = [Feature::LogSpread, Feature::LogGrowth, Feature::LogResize, Feature::LogWasted];
    // The greedy reply and three branches came first, and one of those four was a candidate.
    let expected = [0.401, 3.0 / 6.0, 6.0 / 3.0, 1.0 + 3.0];
    assert_close(features.map(|feature| feature.of(&evidence).unwrap().exp()), &expected, 1e-6, "features");
}

#[test]
fn a_later_sample_is_no_likelier_than_the_first() {
    let prior = Calibrator::named("any-model-repair").unwrap();
    let sample = |rank: usize| {
        let words = json!({ "added": 1, "added_named": 0, "removed": 1, "removed_named": 0 });
        let edit = json!({ "tokens": [0], "input_tokens": 2, "removed_tokens": 1, "added_tokens": 1, "words": words });
        json!({ "format": 1, "logprobs": [-1, 0], "prompt_tokens": 90, "edit": edit, "rank": rank, "temperature": 1 })
    };
    let judged = prior.apply(&rows([1, 4].map(sample)), Cutoffs::default()).unwrap();
    assert_eq!(judged[0].calibrator.as_ref().unwrap().route, "global");
    assert_eq!(judged[0].confidence, judged[1].confidence);
}

#[test]
fn surprise_and_regret_count_only_the_edits_tokens() {
    let traces = rows([json!({
        "logprobs": [-9, -3, -0.5], "rival_logprobs": [-0.1, -1, -2],
        "edit": { "tokens": [1, 2], "input_tokens": 1, "removed_tokens": 0, "added_tokens": 2 },
    })]);
    let evidence = Evidence::new(&traces.rows[0].trace, Score::Min).unwrap();
    let found = [Feature::LogEditSurprise, Feature::LogRegret].map(|feature| feature.of(&evidence).unwrap().exp());
    assert_close(found, &[3.5, 1.0 + 2.0], 1e-6, "features");
}

fn for_supplied_edits() -> [Calibrator; 4] {
    let models = ["smollm2-360m-instruct", "smollm2-1.7b-instruct", "smollm3-3b", "any-model"];
    models.map(|model| Calibrator::named(format!("{model}-supplied-repair")).unwrap())
}

#[test]
fn a_supplied_edit_gets_one_confidence_however_much_is_scored_around_it() {
    let row = |copied: usize, request: &str| {
        let around = |own: f64, other: f64| [vec![own], vec![other; copied]].concat();
        json!({
            "format": 1, "request": request, "prompt_tokens": 50 + copied,
            "logprobs": around(-2.0, -0.01), "rival_logprobs": around(-1.0, -5.0), "attention": around(1.0, 0.1),
            "edit": {
                "tokens": [0], "input_tokens": 1 + copied, "removed_tokens": 1, "added_tokens": 1,
                "words": { "added": 1, "added_named": 0, "removed": 1, "removed_named": 0 },
            },
        })
    };
    for shipped in for_supplied_edits() {
        let judged = shipped.apply(&rows([row(5, "lines"), row(300, "instruction")]), Cutoffs::default()).unwrap();
        assert_eq!(judged[0].calibrator.as_ref().unwrap().route, "global");
        assert_eq!(judged[0].confidence, judged[1].confidence, "{}", shipped.name());
    }
}

#[test]
fn an_unlikelier_token_never_raises_the_confidence_of_a_supplied_edit() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let row = |logprobs: &[f64]| {
        let words = json!({ "added": 1, "added_named": 0, "removed": 1, "removed_named": 0 });
        json!({
            "format": 1, "logprobs": logprobs, "rival_logprobs": [-1, -1, -1, -1],
            "edit": { "tokens": [1, 2, 3], "input_tokens": 2, "removed_tokens": 1, "added_tokens": 3, "words": words },
        })
    };
    for shipped in for_supplied_edits() {
        for token in (0..4).cycle().take(200) {
            let fix = [(); 4].map(|()| -random.random_range(-6.0..3.0_f64).exp());
            let mut slip = fix;
            slip[token] -= random.random_range(0.1..5.0);
            let judged = shipped.apply(&rows([row(&fix), row(&slip)]), Cutoffs::default()).unwrap();
            assert_eq!(judged[0].calibrator.as_ref().unwrap().route, "global");
            let [of_fix, of_slip] = [0, 1].map(|index| judged[index].confidence.unwrap().probability());
            assert!(of_slip <= of_fix, "{}: {slip:?} gets {of_slip}, and {fix:?} {of_fix}", shipped.name());
        }
    }
}

#[test]
fn a_fit_on_supplied_edits_reads_neither_the_span_nor_a_flipped_feature() {
    // Here the unlikelier edits are the correct ones.
    let flipped = |origin: &str, mut row: Value| {
        row["format"] = json!(1);
        row["correct"] = json!(row["correct"] == false);
        row["provenance"] = json!({
            "model": "m", "revision": "r", "weights": "bf16", "prompt": "p", "origin": origin, "device": "cpu", "precision": "f32",
        });
        row
    };
    let reads = |origin: &str| {
        let options = FitOptions { method: Method::Combined, score: Some(Score::Mean), ..FitOptions::default() };
        let training = rows(edits(1).into_iter().map(|row| flipped(origin, row)));
        let described = Calibrator::fit(&training, &options).unwrap().0.method.describe();
        ["log_odds", "edit_min", "breaks_syntax"].map(|name| described.contains(name))
    };
    assert_eq!([reads("generated"), reads("supplied")], [[true; 3], [false, false, true]]);
}

#[test]
fn a_combined_fit_agrees_with_scikit_learn() {
    for expected in oracle() {
        let traces = scored(&expected.scores, &expected.labels);
        let calibrator =
            Calibrator::fit(&traces, &FitOptions { method: Method::Combined, ..FitOptions::default() }).unwrap();
        let penalty = json!(calibrator.0.method)["combined"]["regression"]["penalty"].to_string();
        assert_close(confidences(&calibrator, &traces), &expected.combined[&penalty], 1e-3, &expected.name);
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    /// Few rows, few groups, ties and absurd magnitudes.
    #[test]
    fn degenerate_rows_give_a_sound_fit_or_a_refusal(
        values in prop::collection::vec((prop::sample::select(&[0.0, 1.0, 0.5, 1e-300, -1e300, 1.7e308, 5e-324, 1.0 + f64::EPSILON]), any::<bool>(), 0..3), 1..12),
        method in prop::sample::select(&[Method::Auto, Method::Global, Method::Combined, Method::Local]),
        precision in prop::option::of(Just(0.8)),
    ) {
        let traces = rows(values.iter().map(|(score, correct, group)| json!({ "score": score, "correct": correct, "group": group, "embedding": [group] })));
        match Calibrator::fit(&traces, &FitOptions { method, precision, ..FitOptions::default() }) {
            Err(error) => prop_assert!(["same label", "same score", "rescale"].iter().any(|cause| error.to_string().contains(cause)), "{error}"),
            Ok(calibrator) => {
                let folder = tempfile::tempdir().unwrap();
                calibrator.save(folder.path().join("saved")).unwrap();
                let loaded = Calibrator::load(folder.path().join("saved")).unwrap();
                loaded.evaluate_with_report(&traces, folder.path().join("page")).unwrap();
                let confidences = confidences(&loaded, &traces);
                prop_assert!(confidences.iter().all(|confidence| (0.0..=1.0).contains(confidence)));
                let is_flat = confidences.iter().all(|confidence| (confidence - confidences[0]).abs() < 1e-6);
                prop_assert!(!is_flat || loaded.cross_validation().warnings.iter().any(|warning| warning.contains("flat")));
            }
        }
    }
}
