//! The track record, from every command that gives a verdict.

use std::fs;

use serde_json::{Value, json};

use crate::sidecar::{Sidecar, expect, refused};
use crate::stand_in::{StandIn, reply};
use crate::workspace::{OWN_ROWS, ROOT, TINY, Workspace, column};

const BUGGY: &str = "def secret(n):\n    return n / 3\n";
const FIXED: &str = "def secret(n):\n    return n / 2\n";
const TESTS: &str = "from lib import secret\n\ndef test():\n    assert secret(4) == 2\n";
const TEST: &str = "--test 'python3 -m pytest -q'";

fn project() -> Workspace {
    let workspace = Workspace::new(TINY);
    workspace.write("lib.py", BUGGY);
    workspace.write("test_lib.py", TESTS);
    workspace
}

/// The replies divide by these numbers.
fn answering(workspace: &mut Workspace, divisors: &[u32]) {
    let replies = divisors.iter().map(|divisor| reply(&BUGGY.replace('3', &divisor.to_string())));
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(replies.collect()).url);
}

fn real(workspace: &Workspace) -> Value {
    let real = workspace.json("record")["data"][0]["real"].take();
    json!([real["bugs"], real["verdicts"], real["correct"]])
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_repair_with_any_model_teaches_the_next_answer() {
    let mut workspace = project();
    answering(&mut workspace, &[4, 5, 6, 2]);
    let repair = workspace.json(&format!("repair lib.py {TEST}"));
    let (attempts, fix) = (&repair["attempts"], &repair["fix"]);
    assert_eq!(column(attempts, "verdicts"), json!([0, 1, 2, 3]));
    assert_eq!(attempts[0]["confidence"], attempts[0]["prior"]);
    assert!(number(&fix["confidence"]) < 0.6 * number(&fix["prior"]), "{fix}");
    assert!(number(&fix["confidence_after_tests"]) > number(&fix["confidence"]));
    assert_eq!(fix["calibrator"]["name"], "any-model-repair-checks_passed");
    assert_eq!(real(&workspace), json!([1, 4, 1]));

    answering(&mut workspace, &[4, 5, 6, 2]);
    let again = workspace.json(&format!("repair lib.py {TEST}"));
    assert_eq!(again["fix"]["confidence_after_tests"], fix["confidence_after_tests"]);
    answering(&mut workspace, &[4]);
    assert!(workspace.expect(0, "revise lib.py").stderr.contains("this very edit as wrong"));
    answering(&mut workspace, &[4, 5, 6, 2]);
    let shown = workspace.expect(0, &format!("repair lib.py {TEST}")).stdout;
    assert!(shown.contains("now that it has passed") && shown.contains("from only 4 verdicts"), "{shown}");
    assert_eq!(real(&workspace), json!([1, 4, 1]));
    let revise = |flags: &str| workspace.json(&format!("revise lib.py {flags}"))["revisions"][0].take();
    assert_eq!(revise("")["record_state"], workspace.json("record")["data"][0]["state"]);
    assert_eq!([&revise("")["verdicts"], &revise("--workload other")["verdicts"]], [4, 0]);
    assert!(revise("--no-record")["confidence"].is_null());

    let file = workspace.state.path().join("calibrev/record.db");
    assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("secret"));
    assert_eq!(workspace.shell("ls -A"), "lib.py\ntest_lib.py\n");
    assert_eq!(workspace.json("record --reset")["forgotten"], 4);
    assert!(workspace.expect(0, "revise lib.py").stdout.contains("wide, since no verdict"));
}

#[test]
fn a_loop_stops_when_failures_leave_no_candidate_worth_a_test() {
    let mut workspace = project();
    answering(&mut workspace, &[4, 5, 6, 7, 8, 9, 10, 11]);
    let repair = |workspace: &Workspace, flags: &str| -> Value {
        serde_json::from_str(&workspace.expect(1, &format!("repair lib.py {TEST} --json {flags}")).stdout).unwrap()
    };
    let all = repair(&workspace, "--workload first --attempts 4")["attempts"].take();
    let between = (number(&all[2]["confidence"]) + number(&all[3]["confidence"])) / 2.0;
    answering(&mut workspace, &[4, 5, 6, 7, 8, 9, 10, 11]);
    let stopped = repair(&workspace, &format!("--stop-under {between}"));
    assert_eq!(stopped["attempts"].as_array().unwrap().len(), 3);
    assert!(stopped["warnings"].to_string().contains("--stop-under"));
}

#[test]
fn one_file_carries_the_record_to_another_clone_and_a_bad_one_costs_only_the_learning() {
    let [mut first, mut second] = [project(), project()];
    for workspace in [&mut first, &mut second] {
        workspace.commit();
        workspace.shell("git remote add origin https://me:hunter2@example.org/team/shop.git");
        answering(workspace, &[2]);
    }
    first.json(&format!("repair lib.py {TEST} --record carried.db"));
    fs::copy(first.path("carried.db"), second.path("carried.db")).unwrap();
    let revision = second.json("revise lib.py --record carried.db")["revisions"][0].take();
    assert_eq!((&revision["workload"], &revision["verdicts"]), (&json!("example.org/team/shop"), &json!(1)));

    let repair = second.json(&format!("repair lib.py {TEST} --record test_lib.py"));
    assert!(repair["fix"]["confidence"].is_f64() && repair["warnings"].to_string().contains("cannot be used"));
    assert_eq!(second.read("test_lib.py"), TESTS);
    second.refuses("record --record test_lib.py", "not a database");
}

#[test]
fn score_learns_only_from_one_edit_of_code_whose_tests_failed() {
    let workspace = project();
    workspace.commit();
    workspace.write("wrong.txt", BUGGY.replace('3', "5"));
    assert!(
        workspace.expect(1, &format!("score lib.py wrong.txt {TEST}")).stdout.contains("Tests       exit status 1")
    );
    workspace.write("lib.py", FIXED);
    workspace.shell("git diff > one.diff");
    assert_eq!(workspace.json(&format!("score --diff one.diff {TEST}"))["verdicts"], 1);
    workspace.write("test_lib.py", TESTS.replace("(4) == 2", "(6) == 3"));
    workspace.shell("git diff > two.diff");
    workspace.json(&format!("score --diff two.diff {TEST}"));
    workspace.write("same.txt", FIXED.replace("n / 2", "n * 0.5"));
    workspace.expect(0, &format!("score lib.py same.txt {TEST}"));
    let real = real(&workspace);
    assert_eq!([&real[1], &real[2]], [2, 1]);
}

#[test]
fn run_teaches_the_record_and_its_traces_owe_nothing_to_it() {
    let mut workspace = project();
    let case = json!({ "code": BUGGY, "language": "python", "tests": TESTS.replace("lib", "solution") });
    workspace.write("cases.jsonl", case.to_string());
    for (output, flags) in [("first", ""), ("second", ""), ("off", "--no-record")] {
        answering(&mut workspace, &[2]);
        workspace.expect(0, &format!("run cases.jsonl -o {output}.jsonl {flags}"));
        assert_eq!(workspace.read(&format!("{output}.jsonl")), workspace.read("first.jsonl"));
    }
    answering(&mut workspace, &[7]);
    workspace.expect(0, "run cases.jsonl -o linted.jsonl --check true");
    assert_eq!(real(&workspace), json!([1, 1, 1]));
}

#[test]
fn a_change_elsewhere_in_the_file_makes_no_new_bug() {
    let mut workspace = project();
    for comments in ["# One\n", "# Two\n# Three\n"] {
        workspace.write("lib.py", format!("{comments}\n\n\nimport os\n\n\n{BUGGY}"));
        answering(&mut workspace, &[2]);
        workspace.expect(0, &format!("repair lib.py --function secret {TEST}"));
    }
    assert_eq!(real(&workspace), json!([1, 1, 1]));
}

#[test]
fn a_restart_keeps_each_verdict_and_its_workload() {
    let workspace = Workspace::new(TINY);
    let label = |sidecar: &Sidecar, workload: &str, labels: [bool; 2]| {
        let case = json!({ "code": "n = 0", "revision": "n = 1", "workload": workload });
        let ids = [(); 2].map(|()| sidecar.answer("/v1/score", case.clone())["revisions"][0]["trace_id"].take());
        for (id, passed) in ids.iter().rev().zip(labels) {
            sidecar.answer("/v1/feedback", json!({ "trace_id": id, "checks_passed": passed }));
        }
        sidecar.answer(
            "/v1/feedback",
            json!({ "trace_id": sidecar.answer("/v1/score", case)["revisions"][0]["trace_id"], "exact_match": true }),
        )
    };
    label(&Sidecar::start(&workspace, "--store store.db --no-record"), "early", [true, true]);
    let receipt = label(&Sidecar::start(&workspace, "--store store.db"), "late", [true, false]);
    assert!(receipt["warnings"][0].as_str().unwrap().contains("`checks_passed`"));
    let sidecar = Sidecar::start(&workspace, "--store store.db");
    for (workload, correct) in [("early", 1), ("late", 0)] {
        let real = expect(200, sidecar.get(&format!("/v1/record?workload={workload}")))["data"][0]["real"].take();
        assert_eq!([&real["verdicts"], &real["correct"]], [1, correct]);
    }
}

#[test]
fn learn_keeps_real_and_planted_bugs_apart_and_goes_on_where_it_stopped() {
    let mut workspace = project();
    workspace.write("test_lib.py", TESTS.replace("(4) == 2", "(0) == 0"));
    workspace.commit();
    workspace.write("lib.py", FIXED);
    workspace.write("test_lib.py", TESTS);
    workspace.commit();
    answering(&mut workspace, &[5, 2]);
    let first = workspace.json(&format!("learn {TEST} --bugs 1"));
    assert_eq!(
        json!([first["bugs"], first["fixed"], first["verdicts"], first["is_finished"]]),
        json!([1, 1, 2, false])
    );
    assert!(first["before"].is_null());

    workspace.write("lib.py", FIXED.replace("n / 2", "n * 1 / 2"));
    workspace.commit();
    let second = workspace.json(&format!("learn {TEST}"));
    assert_eq!((&second["before"], &second["is_finished"]), (&first["after"], &json!(true)));
    assert_eq!([&second["after"]["real"]["verdicts"], &second["after"]["planted"]["verdicts"]], [2, 1]);
    let shown = workspace.expect(0, &format!("learn {TEST}")).stdout;
    assert!(
        shown.starts_with("Bugs: 0") && shown.contains("when it said") && shown.contains("it was worth"),
        "{shown}"
    );
    assert_eq!(workspace.shell("git status --porcelain"), "");
    assert_eq!(fs::read_dir(workspace.state.path().join("calibrev")).unwrap().count(), 1);
    workspace.refuses(&format!("learn {TEST} --no-record"), "is off");
}

#[test]
fn feedback_corrects_the_next_answer_of_its_workload_and_outlasts_a_kill() {
    let workspace = Workspace::new(TINY);
    let score = |sidecar: &Sidecar, number: usize, workload: &str| {
        let case = json!({ "code": "n = 0", "revision": format!("n = {number}"), "workload": workload });
        sidecar.answer("/v1/score", case)["revisions"][0].take()
    };
    let sidecar = Sidecar::start(&workspace, "--store store.db");
    let [first, second] = [1, 2].map(|number| score(&sidecar, number, "shop"));
    // The page's buttons send this label.
    let receipt = sidecar.answer("/v1/feedback", json!({ "trace_id": first["trace_id"], "correct": false }));
    assert_eq!(column(&receipt["remaining"], "trace_id"), json!([second["trace_id"]]));
    let lowered = &receipt["remaining"][0]["confidence"];
    assert!(number(lowered) < number(&second["confidence"]));
    assert_eq!(score(&sidecar, 2, "other")["confidence"], second["confidence"]);
    refused(400, sidecar.post("/v1/score", &json!({ "code": "a", "revision": "b", "workload": " " })), "workload");
    drop(sidecar);

    fs::remove_file(workspace.path("store.db.record")).unwrap();
    let sidecar = Sidecar::start(&workspace, "--store store.db");
    assert_eq!(&score(&sidecar, 2, "shop")["confidence"], lowered);
    assert_eq!(expect(200, sidecar.get("/v1/record?workload=shop"))["data"][0]["real"]["verdicts"], 1);
    assert_eq!(expect(200, sidecar.get("/v1/record"))["data"], json!([]));
    assert_eq!(workspace.json("evaluate any-model-supplied-repair store.db")["n"], 1);
    drop(sidecar);

    workspace.expect(0, "record --record store.db.record --workload shop --reset");
    assert_eq!(score(&Sidecar::start(&workspace, "--store store.db"), 2, "shop")["verdicts"], 0);
}

#[test]
fn the_feedback_in_a_store_of_format_1_counts() {
    let workspace = Workspace::new(TINY);
    fs::copy(format!("{ROOT}/tests/fixtures/formats/store-1.db"), workspace.path("store.db")).unwrap();
    workspace.write("rows.csv", OWN_ROWS);
    workspace.expect(0, "fit rows.csv -o c.json");
    for _ in 0..2 {
        let sidecar = Sidecar::start(&workspace, "--store store.db --calibrator c.json");
        let real = expect(200, sidecar.get("/v1/record"))["data"][0]["real"].take();
        assert_eq!([&real["verdicts"], &real["correct"]], [4, 2]);
    }
}

#[test]
fn a_column_of_your_own_serves_as_a_feature_from_a_table_and_over_http() {
    let workspace = Workspace::new(TINY);
    let row = |row: usize| format!("0,{};{},5;{}\n", 1 + row % 7, row % 2, (row % 2 == 1) != (row < 6));
    workspace.write("rows.csv", format!("Score;Judge Score;Correct\n{}", (0..200).map(row).collect::<String>()));
    assert!(number(&workspace.json("fit rows.csv -o plain.json")["cross_validation"]["skill"]) < 0.1);
    assert!(
        number(&workspace.json("fit rows.csv -o c.json --feature 'Judge Score'")["cross_validation"]["skill"]) > 0.8
    );
    assert!(
        workspace.read("plain.json").contains("\"format\": 1") && workspace.read("c.json").contains("\"format\": 2")
    );

    let new = json!({ "score": 0.3, "judge_score": 1.5 });
    workspace.write("new.jsonl", new.to_string());
    let applied = workspace.json("apply c.json new.jsonl")[0]["confidence"].take();
    assert!(number(&applied) > 0.9);
    assert_eq!(Sidecar::start(&workspace, "--calibrators .").answer("/v1/calibrate", new)["confidence"], applied);
    let stored = workspace.json(&format!("apply {ROOT}/tests/fixtures/formats/calibrator-2.json new.jsonl"));
    assert!((number(&stored[0]["confidence"]) - number(&applied)).abs() < 1e-4);

    workspace.refuses("fit rows.csv -o d.json --feature judge", "no row has a number in the column `judge`");
    workspace.refuses("fit rows.csv -o d.json --feature correct", "is a label");
    workspace.refuses("fit rows.csv -o d.json --feature judge_score --method global", "only a combined fit");
    workspace.write("gap.csv", "score,judge,correct\n0.1,1,1\n0.2,,0\n");
    workspace.refuses("fit gap.csv -o d.json --feature judge", "line 3");
    workspace.write("same.csv", "score,judge,correct\n0.1,1,1\n0.2,1,0\n");
    workspace.refuses("fit same.csv -o d.json --feature judge", "`judge` is the same in every row");
}
