//! A pass means that the tests ran and passed.

use std::fs;

use serde_json::{Value, json};

use crate::confinement::unshared;
use crate::stand_in::{StandIn, reply};
use crate::workspace::{Printed, Workspace, column};

const BUGGY: &str = "def f(a):\n    return a - 1\n";
const FIXED: &str = "def f(a):\n    return a + 1\n";
const SKIPPING: &str = "def f(a):\n    return __import__('pytest').skip()\n";
const TESTS: &str = "from solution import f\n\ndef test_f():\n    assert f(2) == 3\n\ndef test_other():\n    pass\n";

fn replying(replies: &[&str]) -> Workspace {
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(replies.iter().map(|code| reply(code)).collect()).url);
    workspace
}

#[test]
fn a_skipped_test_is_no_pass_in_run_or_in_repair() {
    let workspace = replying(&[SKIPPING, FIXED, SKIPPING, FIXED]);
    let case = json!({ "code": BUGGY, "language": "python", "tests": TESTS });
    workspace.write("cases.jsonl", format!("{case}\n{case}\n"));
    workspace.expect(0, "run cases.jsonl -o out.jsonl");
    let rows = Value::from(workspace.rows("out.jsonl"));
    assert_eq!(column(&column(&rows, "labels"), "checks_passed"), json!([false, true]));
    assert_eq!(column(&rows, "check"), json!(["skips tests", "passed"]));

    workspace.write("solution.py", BUGGY);
    workspace.write("test_solution.py", TESTS);
    let repair = workspace.json("repair solution.py --test 'python3 -m pytest'");
    assert_eq!(column(&repair["attempts"], "result"), json!(["skips tests", "passed"]));
}

#[test]
fn tests_that_need_what_is_hidden_give_no_label() {
    let workspace = replying(&[FIXED]);
    workspace.write("data", "");
    let tests = format!("open({:?})\n{TESTS}", workspace.path("data"));
    workspace.write("cases.jsonl", json!({ "code": BUGGY, "language": "python", "tests": tests }).to_string());
    assert!(workspace.expect(0, "run cases.jsonl -o out.jsonl").stderr.contains("--allow-read"));
    assert_eq!(workspace.rows("out.jsonl")[0]["labels"]["checks_passed"], Value::Null);
    assert_eq!(workspace.json("run cases.jsonl -o other.jsonl --allow-read data")["checks_passed"], 1);
}

#[test]
fn tests_that_need_a_withheld_variable_give_no_label_whether_they_fail_or_skip() {
    let mut workspace = replying(&[FIXED]);
    workspace.set("A_TOKEN", "made-up");
    let cases = [
        "def test_last(): assert os.getenv('A_' + 'TOKEN', '') > ''",
        "@pytest.mark.skipif(not os.getenv('A_TOKEN'), reason='')\ndef test_last(): pass",
    ];
    let cases = cases.map(|last| {
        json!({ "code": BUGGY, "language": "python", "tests": format!("import os, pytest\n{TESTS}{last}\n") })
            .to_string()
    });
    workspace.write("cases.jsonl", cases.join("\n"));
    assert!(workspace.expect(0, "run cases.jsonl -o out.jsonl").stderr.contains("--allow-env A_TOKEN"));
    let labels = column(&workspace.rows("out.jsonl").into(), "labels");
    assert_eq!(column(&labels, "checks_passed"), json!([null, null]));
    assert_eq!(workspace.json("run cases.jsonl -o other.jsonl --allow-env A_TOKEN")["checks_passed"], 2);
}

#[test]
fn a_disk_that_fills_during_the_tests_is_a_fault_to_retry_and_no_label() {
    let mut workspace = replying(&[FIXED]);
    let tests = format!("import tempfile\ntempfile.TemporaryFile().write(bytes(8 << 20))\n{TESTS}");
    workspace.write("cases.jsonl", json!({ "code": BUGGY, "language": "python", "tests": tests }).to_string());
    fs::create_dir(workspace.path("small")).unwrap();
    workspace.set("TMPDIR", workspace.path("small").display());
    let line = "run cases.jsonl -o out.jsonl";
    let Some(mut cramped) = unshared("-Urm", "mount -t tmpfs -o size=4m none small", &workspace.command(line)) else {
        return;
    };
    assert!(Printed::with_status(3, cramped.output().unwrap()).stderr.contains("no space is left"));
    assert_eq!(workspace.json(line)["checks_passed"], 1);
}
