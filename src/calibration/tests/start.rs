use super::combined::edits;
use super::*;

fn combined(traces: &Traces, start_from: Option<&Calibrator>) -> Result<Calibrator, Error> {
    let options = FitOptions { method: Method::Combined, start_from: start_from.cloned(), ..FitOptions::default() };
    Calibrator::fit(traces, &options)
}

#[test]
fn a_fit_from_a_start_agrees_with_scipy() {
    #[derive(Deserialize)]
    struct Started {
        labels: Vec<bool>,
        /// By the start's penalty and the fit's.
        confidences: HashMap<String, Vec<f64>>,
    }
    let expected: Started = files::read_json(&fixture("start-expected.json")).unwrap();
    let all = oracle().remove(0);
    let row = |(index, correct): (usize, &bool)| json!({ "score": all.scores[index], "correct": correct, "id": index });
    let few = rows(expected.labels.iter().enumerate().map(row));
    let start = combined(&scored(&all.scores, &all.labels), None).unwrap();
    let fitted = combined(&few, Some(&start)).unwrap();
    let penalties = [&start, &fitted].map(|one| json!(one.0.method)["combined"]["regression"]["penalty"].to_string());
    assert_close(confidences(&fitted, &few), &expected.confidences[&penalties.join(" ")], 1e-3, "confidences");
}

#[test]
fn a_start_keeps_what_the_few_rows_cannot_show() {
    let start = combined(&rows(edits(1)), None).unwrap();
    let few = rows(edits(2).into_iter().filter(|row| row["edit"]["parses"] == true).take(12));
    let test = rows(edits(3).into_iter().filter(|row| row["edit"]["parses"] == true));
    let [alone, started] = [None, Some(&start)].map(|start| combined(&few, start).unwrap());
    assert!(started.description().contains("breaks_syntax") && !alone.description().contains("breaks_syntax"));
    let auroc = |calibrator: &Calibrator| calibrator.evaluate(&test).unwrap().auroc.unwrap();
    assert!(auroc(&started) > auroc(&start) - 0.03);
    assert_eq!(Calibrator::from_text(&started.to_text()).unwrap().description(), started.description());
}

#[test]
fn what_a_start_has_seen_never_passes_for_held_out() {
    let (first, second) = (rows(edits(1)), rows(edits(2)));
    let start = combined(&first, None).unwrap();
    assert_refused(combined(&first, Some(&start)), "400 of 400 rows overlap");
    let started = combined(&second, Some(&start)).unwrap();
    assert!(started.evaluate(&first).unwrap().warnings.iter().any(|warning| warning.contains("overlap")));

    let mut pooled = start;
    pooled.0.name = "any-model-repair".into();
    let warnings = combined(&first, Some(&pooled)).unwrap().cross_validation().warnings.clone();
    assert!(warnings.iter().any(|warning| warning.contains("may flatter")));
    let certified = FitOptions { precision: Some(0.5), start_from: Some(pooled), ..FitOptions::default() };
    assert_refused(Calibrator::fit(&first, &certified), "rows overlap");
}

#[test]
fn a_start_whose_weights_would_mean_something_else_is_refused() {
    let traces = rows(edits(1));
    let start = combined(&rows(edits(3)), None).unwrap();
    let with = |options| Calibrator::fit(&traces, &FitOptions { start_from: Some(start.clone()), ..options });
    assert_refused(with(FitOptions { method: Method::Local, ..FitOptions::default() }), "only a combined fit");
    assert_refused(with(FitOptions { paper: true, ..FitOptions::default() }), "only a combined fit");
    assert_refused(with(FitOptions { score: Some(Score::Mean), ..FitOptions::default() }), "reads the score `min`");
    assert_refused(combined(&traces, Some(&fit(&rows(edits(3)), false).unwrap())), "it is a global calibrator");

    let without_edits = (0..9).map(|index| json!({ "logprobs": [-index], "correct": index < 4 }));
    assert_refused(combined(&rows(without_edits), Some(&start)), "edit_min");

    let scope = Calibrator::named("smollm2-360m-instruct-supplied-repair").unwrap().scope().clone();
    let supplied = edits(2).into_iter().map(|mut row| {
        row["format"] = json!(1);
        row["provenance"] = json!(scope.provenance);
        row
    });
    assert_refused(combined(&rows(supplied), Some(&start)), "how many lines were scored");
}
