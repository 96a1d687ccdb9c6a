use std::time::Duration;

use serde_json::{Value, json};

use super::record::Test;
use super::replay::{Cost, replay};
use super::statistics::{holm, mcnemar, ratio_interval};
use super::*;
use crate::calibration::trace::Trace;
use crate::search::Worth;
use crate::search::testing::scripted_reviser;
use crate::testing::{assert_close, assert_refused};

#[test]
fn the_tests_give_the_known_values() {
    assert_close([mcnemar(3, 40) * 1e9, mcnemar(11, 1) * 1e3], &[3.02, 6.35], 0.005, "published");
    assert_close(
        [mcnemar(0, 0), mcnemar(5, 5), mcnemar(0, 5), mcnemar(5, 0)],
        &[1.0, 1.0, 0.0625, 0.0625],
        1e-12,
        "by hand",
    );
    assert_close(holm(&[0.04, 0.01, 0.03, 0.005, 0.9]), &[0.09, 0.04, 0.09, 0.025, 0.9], 1e-12, "holm");
}

#[test]
fn an_interval_has_the_binomial_width_and_no_end_where_nothing_bounds_it() {
    let programs: Vec<_> = (0..400).map(|index| (index % 4 == 0, true)).collect();
    let width = 1.96 * (0.25_f64 * 0.75 / 400.0).sqrt();
    assert_close(ratio_interval(&programs).unwrap(), &[0.25 - width, 0.25 + width], 0.006, "share");
    assert_eq!(ratio_interval(&[(true, false), (true, false), (true, true)]), None);
}

/// It takes 2 s to write and 1 s to test. Its tokens stand for its confidence.
fn fresh(tokens: usize, passed: bool, correct: bool) -> RecordedReply {
    let test = Some(Test { passed, seconds: 1.0, correct: Some(correct) });
    RecordedReply { worth: Worth::Fresh, tokens, seconds: 2.0, deferred: false, test, trace: None }
}

#[test]
fn an_arm_stops_at_the_first_visible_pass_and_pays_for_its_whole_round() {
    let wasted = RecordedReply { worth: Worth::Unchanged, test: None, ..fresh(10, false, false) };
    let replies = [wasted, fresh(1, false, false), fresh(2, true, false), fresh(3, true, true)];
    let run = |round, seconds| replay(&replies, round, seconds, |reply| reply.tokens as f64);
    assert_eq!(
        (run(1, None).cost, run(1, None).correct),
        (Cost { attempts: 2, tokens: 13, seconds: 8.0 }, Some(false))
    );
    assert_eq!((run(4, None).cost, run(4, None).correct), (Cost { attempts: 1, tokens: 16, seconds: 9.0 }, Some(true)));
    assert_eq!([8.0, 7.9, 5.9].map(|limit| run(4, Some(limit)).correct), [Some(true), Some(false), None]);
    assert_eq!(run(1, Some(1.0)).cost, Cost { attempts: 0, tokens: 5, seconds: 1.0 });
}

#[test]
fn a_deferred_reply_is_tested_after_all_the_others() {
    let deferred = RecordedReply { worth: Worth::Unparsable, deferred: true, ..fresh(1, true, true) };
    let replies = [deferred, fresh(1, false, false)];
    let run = |seconds| replay(&replies, 1, seconds, |_| 0.0);
    assert_eq!((run(None).cost, run(None).correct), (Cost { attempts: 2, tokens: 2, seconds: 6.0 }, Some(true)));
    assert_eq!(run(Some(4.5)).correct, None);
}

#[test]
fn no_confidence_depends_on_the_labels_of_its_own_group() {
    let confidences = |flipped: usize| {
        let record = |index: usize| {
            let id = index.to_string();
            let correct = (index % 7 < 3) != (index == flipped);
            let row = json!({ "id": id, "rank": 1, "logprobs": [-0.1 - (index % 9) as f64], "labels": { "checks_passed": correct } });
            let replies =
                vec![RecordedReply { trace: serde_json::from_value::<Trace>(row).ok(), ..fresh(0, false, correct) }];
            let [arm, dataset, job] = Default::default();
            Record {
                format: FORMAT,
                group: id.clone(),
                id,
                arm,
                dataset,
                job,
                stage: Stage::NoUsableSpan,
                error: None,
                replies,
            }
        };
        let records: Vec<_> = (0..60).map(record).collect();
        replay::confidences(&records.iter().collect::<Vec<_>>()).unwrap().0
    };
    let before = confidences(99);
    let after = confidences(7);
    let own = ("7".to_owned(), 1);
    assert!(before.len() == 60 && before[&own] == after[&own] && before != after);
}

fn case(id: &str, code: &str, visible: &str, hidden: &str) -> String {
    let tests = |claim| format!("from solution import f\n\ndef test_f():\n    assert {claim}\n");
    let instruction = "Fix `f`. Its specification: add one.";
    let case = json!({ "id": id, "language": "python", "code": code, "instruction": instruction, "tests": tests(visible), "hidden_tests": tests(hidden) });
    format!("{case}\n")
}

#[test]
fn a_study_counts_its_funnel_judges_by_hidden_tests_and_resumes() {
    let [buggy, constant, fixed] = ["a - 1", "3", "a + 1"].map(|value| format!("def f(a):\n    return {value}\n"));
    let folder = tempfile::tempdir().unwrap();
    let [cases, output] = ["cases", "out"].map(|name| folder.path().join(name));
    let lines = [
        case("fixed", &buggy, "f(4) == 5", "f(0) == 1"),
        case("overfitted <script>", &buggy, "f(2) == 3", "f(0) == 1"),
        case("unseen", &buggy, "f(2) > 0", "f(0) == 1"),
        case("sound", &fixed, "f(2) == 3", "f(0) == 1"),
    ];
    fs::write(&cases, lines.concat()).unwrap();
    let arms = ["resample:temperature=0.01", "branch", "calibrated"].map(|arm| arm.parse().unwrap()).into();
    let options = StudyOptions { arms, ..StudyOptions::default() };
    let study = |script: &[(&str, f32)], options| scripted_reviser(script).study(&[&cases], &output, options, |_| {});
    let script = [(&*buggy, 0.0), (&constant, 1.0), (&fixed, 2.0)];
    let first = json!(study(&script, &options).unwrap());
    assert_eq!(first["funnel"], json!({ "cases": { "not_broken": 1, "no_visible_failure": 1, "no_usable_span": 2 } }));
    let column = |field: &str| {
        first["populations"][0]["arms"].as_array().unwrap().iter().map(|arm| arm[field].clone()).collect::<Value>()
    };
    assert_eq!(
        [column("fixed"), column("overfitted"), column("unchanged")[0].clone()],
        [json!([0, 1, 2]), json!([0, 1, 0]), json!(1.0)]
    );
    // Each program teaches the other's calibrator to try the constant last.
    assert_eq!(column("fixes_by_attempts"), json!([[], [2.0], [1.0, 1.0]]));
    let pair = &first["comparisons"][0];
    assert_eq!(
        json!([pair["first"], pair["programs"], pair["only_first"], pair["only_second"]]),
        json!(["branch", 2, 1, 0])
    );

    // A model that could fix nothing shows that nothing runs again.
    assert_eq!(json!(study(&[], &options).unwrap()), first);
    let journal = fs::read_to_string(output.join(JOURNAL)).unwrap();
    assert!(!journal.contains("return"), "no code is kept");
    fs::write(output.join(JOURNAL), &journal[..journal.len() - 9]).unwrap();
    assert_eq!(json!(study(&script, &options).unwrap())["funnel"], first["funnel"]);
    assert_eq!(fs::read_to_string(output.join(JOURNAL)).unwrap().lines().count(), journal.lines().count());
    assert_eq!(crate::Traces::read([output.join("traces.jsonl")]).unwrap().rows.len(), 4);
    assert_refused(
        study(&[], &StudyOptions { attempts: 3, ..options.clone() }),
        "another case, model, --arithmetic, budget",
    );
}

#[test]
fn each_fifth_group_is_for_tuning_and_the_others_are_reported() {
    let folder = tempfile::tempdir().unwrap();
    let line = |index: usize| {
        format!("{}\n", json!({ "id": index, "group": index / 2, "language": "python", "code": "a", "tests": "t" }))
    };
    fs::write(folder.path().join("cases"), (0..14).map(line).collect::<String>()).unwrap();
    let ids = |split| {
        let programs =
            selection::read(&[folder.path().join("cases")], &StudyOptions { split, ..StudyOptions::default() })
                .unwrap();
        programs.0.iter().map(|program| program.id.parse().unwrap()).collect::<std::collections::BTreeSet<usize>>()
    };
    assert_eq!(ids(Split::Tuning), [0, 1, 10, 11].into());
    assert_eq!(ids(Split::Report), &ids(Split::All) - &ids(Split::Tuning));
}

fn arms(names: &str) -> Vec<Strategy> {
    names.split(',').map(|name| name.parse().unwrap()).collect()
}

#[test]
fn an_arm_that_cannot_take_a_program_and_a_short_limit_leave_the_others_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let [cases, output] = ["cases", "out"].map(|name| folder.path().join(name));
    fs::write(&cases, case("two", "def g():\n    pass\ndef f(a):\n    return 0\n", "f(2) == 3", "f(0) == 1")).unwrap();
    let study = |names| {
        let options =
            StudyOptions { arms: arms(names), time_limit: Some(Duration::from_nanos(1)), ..StudyOptions::default() };
        json!(
            scripted_reviser(&[("def f(a):\n    return a\n", 0.0)])
                .study(&[&cases], &output, &options, |_| {})
                .unwrap()
        )
    };
    assert_eq!(study("blind,resample,branch")["funnel"]["cases"], json!({ "unusable": 1 }));
    assert_eq!(study("resample,branch")["funnel"]["cases"], json!({ "localizable": 1 }));
    let (_, records) = open(&output).unwrap();
    let firsts: Vec<_> = records.values().filter_map(|record| record.replies.first()).collect();
    assert!(firsts.len() == 2 && firsts[0] == firsts[1] && firsts[0].worth == Worth::Fresh, "{firsts:?}");
}

#[test]
fn the_models_own_solution_takes_the_place_of_the_code_and_is_no_attempt() {
    let folder = tempfile::tempdir().unwrap();
    let [cases, output] = ["cases", "out"].map(|name| folder.path().join(name));
    fs::write(&cases, case("sound", "def f(a):\n    return a + 1\n", "f(2) == 3", "f(0) == 1")).unwrap();
    let options = StudyOptions { arms: arms("blind:temperature=1"), own_solutions: true, ..StudyOptions::default() };
    let mut reviser = scripted_reviser(&[("return a\n", 0.0), ("return 1 + a\n", 0.001)]);
    let study = json!(reviser.study(&[&cases], &output, &options, |_| {}).unwrap());
    assert_eq!(study["funnel"], json!({ "cases-own": { "no_usable_span": 1 } }));
    assert_eq!(study["populations"][0]["arms"][0]["fixes_by_attempts"], json!([1.0]));
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let stored = fs::read_to_string(crate::testing::fixture("formats/study-1.jsonl")).unwrap();
    let rewritten = stored.lines().map(|line| files::json_line(&files::parse_json::<Record>(line).unwrap()));
    assert_eq!(rewritten.collect::<String>(), stored);
}

#[test]
fn claims_and_their_placebo_rewrite_different_lines_and_both_pay_for_localizing() {
    let folder = tempfile::tempdir().unwrap();
    let [cases, output] = ["cases", "out"].map(|name| folder.path().join(name));
    fs::write(&cases, case("tied", "def f(a):\n    b = 0\n    return b\n", "f(2) == 3", "f(0) == 1")).unwrap();
    let options = StudyOptions { arms: arms("localized,claims,claims-placebo"), ..StudyOptions::default() };
    // One script serves as the fix of line 2, the guess and the claim.
    let mut reviser = scripted_reviser(&[("b = a + 1\n", 0.0), (" 2:", 1.0), (" a > 0\n", 2.0)]);
    let study = json!(reviser.study(&[&cases], &output, &options, |_| {}).unwrap());
    let [population] = &study["populations"].as_array().unwrap()[..] else { panic!("coverage ties both lines") };
    let [claims, placebo] = [0, 1].map(|arm| &population["arms"][arm]);
    assert_eq!(json!([population["name"], claims["fixed"], placebo["fixed"]]), json!(["localizable by claims", 1, 0]));
    assert!([claims, placebo].iter().all(|arm| arm["mean_tokens"].as_f64() > Some(20.0)));
    assert_eq!(study["comparisons"].as_array().unwrap().len(), 1);
}
