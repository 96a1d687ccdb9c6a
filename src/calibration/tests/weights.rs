use super::*;
use crate::testing::read_rows;

/// The rows of the oracle's first set, each with a whole weight from 0 to 6 that depends on its label.
fn weighted(name: &str, unit: f64) -> Vec<Value> {
    let Expected { scores, labels, .. } = oracle().remove(0);
    let row = |(index, (score, correct)): (u32, (f64, bool))| json!({ "id": index, "score": score, "correct": correct, name: unit * f64::from(index % 4 + 3 * u32::from(correct)) });
    (0..).zip(scores.into_iter().zip(labels)).map(row).collect()
}

#[test]
fn a_whole_weight_counts_as_that_many_rows_in_fits_and_figures() {
    let repeat = |mut row: Value| {
        let times = row["weight"].take().as_f64().unwrap();
        vec![row; times as usize]
    };
    let repeated = rows(weighted("weight", 1.0).into_iter().flat_map(repeat));
    let weighted = rows(weighted("Sample Weight", 1.0));
    for (method, paper) in [(Method::Global, false), (Method::Global, true), (Method::Combined, false)] {
        let options = FitOptions { method, paper, ..FitOptions::default() };
        let [ours, expected] = [&weighted, &repeated].map(|rows| Calibrator::fit(rows, &options).unwrap());
        assert_close(confidences(&ours, &weighted), &confidences(&expected, &weighted), 1e-4, "confidences");
        let [figures, expected] = [&weighted, &repeated].map(|rows| json!(ours.evaluate(rows).unwrap()));
        for name in ["base_rate", "ece", "brier", "skill", "baseline_skill", "auroc", "wasserstein", "kendall_tau"] {
            assert_close(figures[name].as_f64(), &[expected[name].as_f64().unwrap()], 1e-9, name);
        }
        assert!(figures["warnings"].to_string().contains("weighted by `Sample Weight`"));
        assert!(figures["left_out"]["weightless"].as_u64() > Some(0));
    }
}

#[test]
fn the_unit_of_tiny_or_huge_weights_does_not_matter() {
    let answers = |unit: f64| confidences(&fit(&rows(weighted("w", unit)), false).unwrap(), &scored(&[0.3], &[true]));
    assert_close(answers(1e-300), &answers(1e-3), 1e-6, "tiny");
    assert_close(answers(1e306), &answers(1e6), 1e-6, "huge");
    assert_close(answers(1e-3), &answers(1e6), 0.02, "both");
}

#[test]
fn weights_that_cannot_be_used_are_named() {
    let certified = FitOptions { precision: Some(0.9), ..FitOptions::default() };
    assert_refused(Calibrator::fit(&rows(weighted("wt", 1.0)), &certified), "weighted by `wt`");
    for cell in ["-1", "", "nan", "heavy"] {
        assert_refused(read_rows(format!("score,weights\n1,2\n2,{cell}\n")), "line 3: field `weights`: a weight must");
    }
    assert_refused(read_rows("score,weight,sample_weight\n1,2,3\n"), "both `sample_weight` and `weight`");
    let figures = fit(&rows(weighted("count", 1.0)), false).unwrap().cross_validation().clone();
    assert!(figures.n == 300 && figures.warnings.join("\n").contains("`count` is ignored"));
}
