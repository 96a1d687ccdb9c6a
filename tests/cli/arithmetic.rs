//! `--arithmetic`: what traces record, which rows may be mixed, and that stored calibrators serve both.

use serde_json::json;

use crate::workspace::{ROOT, SMALL, TINY, Workspace, largest_gap};

const CODE: &str = "def add(a, b):\n    return a - b\n";

#[test]
fn a_trace_records_its_arithmetic_and_only_exact_rows_serve_both() {
    let workspace = Workspace::new(TINY);
    workspace.write("cases.jsonl", json!({ "code": "n = 0\n", "revision": "n = 1\n" }).to_string());
    workspace.expect(0, "run cases.jsonl -o fast.jsonl");
    workspace.expect(0, "run cases.jsonl -o exact.jsonl --arithmetic exact");
    for arithmetic in ["fast", "exact"] {
        assert_eq!(workspace.rows(&format!("{arithmetic}.jsonl"))[0]["provenance"]["arithmetic"], arithmetic);
    }
    assert_eq!(workspace.json("run cases.jsonl -o exact.jsonl")["resumed"], 1);
    workspace.refuses("run cases.jsonl -o fast.jsonl --arithmetic exact", "was made with `--arithmetic fast`");
}

#[test]
fn a_study_keeps_to_one_arithmetic() {
    let workspace = Workspace::new(SMALL);
    let tests = "from solution import add\n\ndef test():\n    assert add(1, 2) == 3\n";
    workspace.write("cases.jsonl", json!({ "language": "python", "code": CODE, "tests": tests }).to_string());
    let line = "study cases.jsonl -o study --arms branch --attempts 1 --max-tokens 24";
    workspace.expect(0, &format!("{line} --arithmetic exact"));
    workspace.refuses(line, "--arithmetic");
}

#[test]
fn a_calibrator_of_the_first_format_serves_the_default_without_a_warning() {
    let workspace = Workspace::new(SMALL);
    workspace.write("a.py", CODE);
    let line = format!("revise a.py -i 'Change - to +.' --calibrator {ROOT}/tests/fixtures/formats/calibrator-1.json");
    let [fast, exact] = ["", "--arithmetic exact"].map(|flag| workspace.json(&format!("{line} {flag}")));
    assert_eq!(fast["warnings"], exact["warnings"]);
    let [fast, exact] = [fast, exact].map(|mut outcome| outcome["revisions"][0].take());
    assert_eq!(fast["text"], exact["text"]);
    let moved = largest_gap(&fast["confidence"], &exact["confidence"]);
    assert!(0.0 < moved && moved < 0.005, "{moved}");
}
