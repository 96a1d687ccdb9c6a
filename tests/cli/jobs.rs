//! `run`. Most cases supply their revision, so that the labels are known.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::workspace::{ROOT, SMALL, TINY, Workspace, column, json_lines};

fn with_cases(cases: impl IntoIterator<Item = Value>) -> Workspace {
    let workspace = Workspace::new(TINY);
    workspace.write("cases.jsonl", cases.into_iter().map(|case| format!("{case}\n")).collect::<String>());
    workspace
}

fn five_cases() -> Workspace {
    with_cases(
        (0..5).map(|index| json!({ "id": index, "code": "secret = 0\n", "revision": format!("secret = {index}\n") })),
    )
}

#[test]
fn labels_come_from_the_reference_and_from_hidden_tests_before_visible_ones() {
    let asserting = |claim: &str| format!("from solution import n\n\ndef test():\n    assert {claim}\n");
    let case = |revision: &str, hidden: Option<String>| {
        json!({
            "code": "n = 100\n", "language": "python", "revision": revision, "reference": "n=22",
            "tests": asserting("n < 50"), "hidden_tests": hidden,
        })
    };
    let hidden = || Some(asserting("n == 22"));
    let workspace = with_cases([
        case("n = 22\n", hidden()),
        case("n = 23\n", hidden()),
        case("n = -300\n", None),
        case("while True: pass\n", None),
    ]);
    workspace.expect(0, "run cases.jsonl -o out.jsonl --timeout 8");
    let rows = Value::from(workspace.rows("out.jsonl"));
    let labels = column(&rows, "labels");
    assert_eq!(column(&labels, "checks_passed"), json!([true, false, true, false]));
    assert_eq!(column(&labels, "exact_match"), json!([true, false, false, false]));
    assert_eq!(column(&labels, "edit_progress"), json!([true, true, false, false]));
    assert_eq!(
        (&rows[3]["check"], &rows[3]["id"], &rows[3]["group"]),
        (&json!("time limit"), &json!("cases/4"), &json!("cases/4"))
    );
}

#[test]
fn a_case_may_ask_for_its_failure_or_for_the_models_own_solution() {
    let tests = |claim: &str| format!("from solution import add\n\ndef test():\n    assert {claim}\n");
    let case = |extra: Value| {
        let mut case = json!({
            "code": "def add(a, b):\n    return a - b\n", "language": "python", "tests": tests("add(1, 2) == 3"),
            "instruction": "Its specification: return the sum of a and b.",
        });
        case.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        case
    };
    let mut workspace = with_cases([
        case(json!({})),
        case(json!({"show_failure": true})),
        case(json!({"show_failure": true, "tests": tests("add(1, 2) == -1")})),
        case(json!({"own_solution": true})),
        case(json!({"own_solution": true, "tests": tests("add(1, 2) == 4")})),
    ]);
    workspace.set("CALIBREV_MODEL", SMALL);
    workspace.expect(0, "run cases.jsonl -o out.jsonl");
    let rows = workspace.rows("out.jsonl");
    assert_eq!([&rows[0]["request"], &rows[1]["request"]], ["instruction", "failure"]);
    assert!(rows[1]["prompt_tokens"].as_u64() > rows[0]["prompt_tokens"].as_u64());
    for row in &rows[2..4] {
        assert_eq!(row["error"], "the code passes its tests, so there is nothing to repair");
    }
    assert!(rows[4]["diff"].as_str().unwrap().contains("return a + b"), "{}", rows[4]["diff"]);
}

#[test]
fn one_command_labels_and_fits_and_a_failed_fit_keeps_the_traces() {
    let mut workspace = five_cases();
    workspace.set("CALIBREV_MODEL", SMALL);
    let done = workspace.json("run cases.jsonl -o out.jsonl --check 'grep -q [13] {}' --fit c.json");
    assert_eq!(
        (&done["written"], &done["calibrator"]["name"]),
        (&json!(5), &json!("custom-smollm2-135m-instruct-repair-checks_passed"))
    );
    workspace.expect(0, "fit out.jsonl -o apart.json");
    assert_eq!(workspace.read("c.json"), workspace.read("apart.json"));
    workspace.refuses("run cases.jsonl -o all.jsonl --check true --fit c.json", "the traces are saved in all.jsonl");
    assert_eq!(workspace.rows("all.jsonl").len(), 5);
}

#[test]
fn a_killed_job_ends_its_check_and_resumes_to_the_same_file() {
    let workspace = five_cases();
    let check = r#"if [ $CALIBREV_CASE_ID = 3 ] && rm armed; then exec 9>lock; flock 9; kill -9 $PPID; sleep 30; echo survived >&9; fi; grep -q "[13]" {}"#;
    let run = |output: &str| format!("run cases.jsonl -o {output} --no-sandbox --check '{check}'");
    workspace.expect(0, &run("whole.jsonl"));
    assert_eq!(
        column(&column(&workspace.rows("whole.jsonl").into(), "labels"), "checks_passed"),
        json!([false, true, false, true, false])
    );

    workspace.write("armed", "");
    assert_eq!(workspace.command(&run("out.jsonl")).output().unwrap().status.signal(), Some(9));
    fs::File::open(workspace.path("lock")).unwrap().lock().unwrap();
    assert_eq!((workspace.read("lock").as_str(), workspace.rows("out.jsonl").len()), ("", 3));

    // As if the kill had come in the middle of a write.
    workspace.write("out.jsonl", &workspace.read("whole.jsonl")[..workspace.read("out.jsonl").len() + 200]);
    let progress = workspace.json(&run("out.jsonl"));
    assert_eq!((&progress["resumed"], &progress["written"]), (&json!(3), &json!(2)));
    assert_eq!(workspace.read("out.jsonl"), workspace.read("whole.jsonl"));
}

#[test]
fn shards_add_up_to_the_whole_job_and_no_text_leaves_no_code() {
    let workspace = five_cases();
    workspace.expect(0, "run cases.jsonl -o whole.jsonl --no-text");
    for shard in ["1/2", "0/2"] {
        workspace.expect(0, &format!("run cases.jsonl -o parts.jsonl --no-text --shard {shard}"));
    }
    let whole = workspace.rows("whole.jsonl");
    let parts = workspace.rows("parts.jsonl");
    assert_eq!(parts, [1, 3, 0, 2, 4].map(|index| whole[index].clone()));
    assert!(!workspace.read("whole.jsonl").contains("secret"));
    assert_eq!(whole[0]["embedding"].as_array().unwrap().len(), 128);
    workspace.refuses("run cases.jsonl -o x --shard 2/2", "from 0 to N-1");
}

#[test]
fn cases_in_parallel_give_the_same_file_and_are_checked_one_at_a_time() {
    let code = |operator: &str| format!("def add(a, b):\n    return a {operator} b\n");
    let tests = "from solution import add\n\ndef test():\n    assert add(1, 2) == 4\n";
    let mut workspace = with_cases([
        json!({"code": code("-"), "language": "python", "instruction": "Add them.", "candidates": 3}),
        json!({"code": " "}),
        json!({"code": code("*"), "language": "python", "instruction": "Add.", "tests": tests, "own_solution": true}),
        json!({"code": code("/"), "language": "python", "tests": tests, "show_failure": true}),
        json!({"code": code("%"), "revision": code("+")}),
    ]);
    workspace.set("CALIBREV_MODEL", SMALL);
    let run = "run cases.jsonl --allow-write . --check 'mkdir busy && sleep 0.05 && rmdir busy'";
    assert_eq!(workspace.json(&format!("{run} -o alone.jsonl"))["checks_passed"], 6);
    workspace.expect(0, &format!("{run} -o together.jsonl --parallel 4"));
    assert_eq!(workspace.read("together.jsonl"), workspace.read("alone.jsonl"));
}

#[test]
fn an_output_that_is_not_this_jobs_is_left_alone() {
    let workspace = five_cases();
    workspace.expect(0, "run cases.jsonl -o out.jsonl");
    workspace.write("notes.txt", "no line end");
    let files = || ["cases.jsonl", "out.jsonl", "notes.txt"].map(|name| workspace.read(name));
    let before = files();
    workspace.refuses("run cases.jsonl -o cases.jsonl", "not a trace");
    workspace.refuses("run cases.jsonl -o notes.txt", "not a trace");
    workspace.refuses("run cases.jsonl -o out.jsonl --allow-unchanged", "other settings");
    let held = fs::File::open(workspace.path("out.jsonl")).unwrap();
    held.lock().unwrap();
    workspace.refuses("run cases.jsonl -o out.jsonl", "another job");
    assert_eq!(files(), before);
}

#[test]
fn faults_in_the_cases_or_the_tools_stop_the_job_before_it_starts() {
    for (second, cause) in [
        (json!({"text": "a"}), "cases.jsonl, line 2: missing field `code`"),
        (json!({"code": 5}), "line 2: field `code`"),
        (json!({"code": "a", "id": "one"}), "`one` is already used in cases.jsonl, line 1"),
        (json!({"code": "a", "lines": "5:9"}), "line 2: lines 5:9 do not exist"),
        (json!({"code": "a", "candidates": 0}), "`candidates` is 0"),
        (json!({"code": "a", "show_failure": true, "hidden_tests": "t"}), "never shown `hidden_tests`"),
        (json!({"code": "a", "own_solution": true, "tests": "t", "lines": "1:1"}), "cannot have `lines`"),
        (json!({"code": "a", "show_failure": "yes"}), "line 2: field `show_failure`"),
        (json!({"code": "a", "language": "go", "tests": "t"}), "not for `go`"),
    ] {
        let workspace = with_cases([json!({"code": "a", "id": "one"}), second]);
        workspace.refuses("run cases.jsonl -o out.jsonl", cause);
        assert!(!workspace.path("out.jsonl").exists());
    }
    let mut workspace = with_cases([json!({"code": "a", "language": "python", "tests": "t"})]);
    workspace.refuses("run cases.jsonl -o out.jsonl --check ./absent.sh", "not found");
    std::os::unix::fs::symlink("/bin/sh", workspace.path("sh")).unwrap();
    workspace.set("PATH", workspace.path("").display());
    workspace.refuses("run cases.jsonl -o out.jsonl", "need python3 with pytest");
}

#[test]
fn broken_tests_show_their_output() {
    let case = json!({"code": "a", "language": "python", "revision": "b = 1", "reference": "c = 1", "tests": "import absent_library"});
    let workspace = with_cases([case.clone(), case]);
    let warnings = workspace.expect(0, "run cases.jsonl -o out.jsonl").stderr;
    for part in ["cases/1: the reference fails these tests too", "No module named 'absent_library'"] {
        assert!(warnings.contains(part), "{warnings}");
    }
    assert!(workspace.rows("out.jsonl")[0]["check_output"].as_str().unwrap().contains("absent_library"));
}

#[test]
fn a_job_without_any_revision_misses_its_goal_on_resuming_too() {
    let mut workspace = with_cases([json!({"code": " "})]);
    workspace.set("CALIBREV_SHARD", "");
    for _ in 0..2 {
        assert!(workspace.expect(1, "run cases.jsonl -o out.jsonl").stderr.contains("cases/1: the code is empty"));
    }
    workspace.refuses("run cases.jsonl -o -", "must be a file");
}

#[test]
fn a_case_that_is_too_long_fails_alone() {
    let workspace = with_cases([json!({"code": "a".repeat(2000)}), json!({"code": "a", "revision": "b"})]);
    assert!(workspace.expect(0, "run cases.jsonl -o out.jsonl").stderr.contains("cases/1: this needs at least"));
    assert_eq!(column(&workspace.rows("out.jsonl").into(), "status"), json!([null, "changed"]));
}

#[test]
fn a_calibrator_fitted_from_a_real_run_gives_one_confidence_live_and_offline() {
    let workspace = Workspace::new(SMALL);
    let check = "--check 'case $CALIBREV_CASE_ID in r*|c*) true;; *) false;; esac'";
    workspace.expect(0, &format!("run {ROOT}/examples/cases.jsonl -o out.jsonl --shard 0/3 --no-text {check}"));
    workspace.expect(0, "fit out.jsonl -o c.json --score attention");
    let applied = json_lines(&workspace.expect(0, "apply c.json out.jsonl").stdout);

    let case = json_lines(include_str!("../../examples/cases.jsonl")).remove(0);
    workspace.write("a.py", case["code"].as_str().unwrap());
    let instruction = shlex::try_quote(case["instruction"].as_str().unwrap()).unwrap();
    let live = &workspace.json(&format!("revise a.py --calibrator c.json -i {instruction}"))["revisions"][0];
    assert!(live["confidence"].is_f64());
    for field in ["confidence", "decision", "calibrator", "scores"] {
        assert_eq!(live[field], applied[0][field]);
    }
    workspace.refuses("score a.py a.py --calibrator c.json", "`supplied`, not `generated`");
}

#[test]
fn a_resumed_job_notices_another_function_only_where_it_decides_the_row() {
    let workspace = Workspace::new(TINY);
    let case = |own_solution: bool, function: &str| {
        let code = "def f(x):\n    return x\n\n\ndef g(x):\n    return x\n";
        let tests = "def test_never():\n    assert False\n";
        serde_json::json!({ "language": "python", "code": code, "tests": tests, "own_solution": own_solution, "function": function })
    };
    for (own_solution, status) in [(false, 0), (true, 2)] {
        let job = format!("run cases.jsonl -o {own_solution}.jsonl --max-tokens 4 --allow-unchanged");
        workspace.write("cases.jsonl", case(own_solution, "f").to_string());
        workspace.command(&job).output().unwrap();
        workspace.write("cases.jsonl", case(own_solution, "g").to_string());
        assert_eq!(workspace.expect(status, &job).stderr.contains("another case"), own_solution);
    }
}
