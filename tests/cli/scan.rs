//! `repair --scan`, with the real Bandit and Ruff. A stand-in writes the candidates.

use serde_json::{Value, json};

use crate::stand_in::{StandIn, reply};
use crate::workspace::{Workspace, column};

const BANDIT: &str = "--scan 'bandit -q -r . -f sarif'";
const RUFF: &str = "--scan 'ruff check --isolated --select F,S307 --output-format sarif'";
const UNSAFE: &str = "def load(text):\n    return eval(text)\n";
const SAFE: &str = "import ast\n\n\ndef load(text):\n    return ast.literal_eval(text)\n";

fn project(code: &str, replies: &[&str]) -> Workspace {
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(replies.iter().map(|code| reply(code)).collect()).url);
    workspace.write("my é.py", code);
    workspace.commit();
    workspace
}

#[test]
fn a_fix_removes_the_finding_by_no_shortcut_and_passes_the_tests() {
    let with = |body: &str| UNSAFE.replace("return eval(text)", body);
    let wrong = [
        (with("return eval(text.strip())  # nosec # noqa"), "only suppresses it"),
        (with("return None"), "deletes the code"),
        (with("return eval(text.lower())"), "leaves the finding"),
        (with("return ast.literal_eval(text)"), "uses an undefined name"),
        (with("import pickle\n    return int(text)"), "adds a finding"),
        (with("return str(text)"), "exit status 1"),
    ];
    let replies: Vec<&str> = wrong.iter().map(|(code, _)| code.as_str()).chain([SAFE]).collect();
    let results: Value = wrong.iter().map(|(_, result)| *result).chain(["passed"]).collect();
    for (scanner, rule) in [(BANDIT, "B307"), (RUFF, "S307")] {
        let workspace = project(UNSAFE, &replies);
        workspace
            .write("check.sh", "python3 -c \"import runpy; assert runpy.run_path('my é.py')['load']('[1]') == [1]\"");
        let scan = workspace.json(&format!("repair {scanner} --test 'sh check.sh' --patch fix.diff"));
        let finding = &scan["findings"][0];
        assert_eq!([&finding["rule"], &finding["file"], &finding["status"]], [rule, "my é.py", "fixed"]);
        assert_eq!(column(&finding["attempts"], "result"), results);
        assert_eq!(workspace.read("my é.py"), UNSAFE);
        workspace.shell("git apply fix.diff");
        assert_eq!(workspace.read("my é.py"), SAFE);
        assert!(workspace.expect(0, &format!("repair {scanner}")).stdout.contains("finds nothing"));
    }
}

#[test]
fn fixes_build_on_each_other_and_each_finding_has_an_outcome() {
    let rest = "\n\ndef f():\n    unused = 1\n    return 2\n";
    let code = format!("import os\nimport re\n\n\n{UNSAFE}{rest}");
    let second = format!("{SAFE}{rest}");
    let workspace = project(&code, &[&format!("{UNSAFE}{rest}"), &second]);
    let printed = workspace.expect(1, &format!("repair {RUFF} --write --json -i 'Remove `os` and `re` if unused.'"));
    let scan: Value = serde_json::from_str(&printed.stdout).unwrap();
    assert_eq!(column(&scan["findings"], "line"), json!([1, 2, 6, 10]));
    assert_eq!(column(&scan["findings"], "status"), json!(["fixed", "fixed_with_another", "fixed", "not_fixed"]));
    assert_eq!(workspace.read("my é.py"), second);
    assert!(printed.stderr.contains("no test has run on these fixes"));
}

#[test]
fn a_scanner_or_tests_that_do_not_work_are_named() {
    let workspace = project(UNSAFE, &[SAFE]);
    workspace.refuses("repair --scan 'bandit -q -r .'", "printed no SARIF");
    workspace.refuses("repair --scan no-such-scanner", "not found");
    workspace.refuses(&format!("repair {BANDIT} --test false"), "must pass before any finding is fixed");
    assert!(
        workspace.expect(1, &format!("repair {BANDIT} --write --min-confidence 0.99")).stderr.contains("not written")
    );
    assert_eq!(workspace.read("my é.py"), UNSAFE);
}

#[test]
fn a_finding_that_a_fix_only_moves_is_still_left() {
    let with = |order: &str| format!("import {}\n\nprint(json, sys, abc)\n", order.replace(' ', "\nimport "));
    let workspace = project(&with("sys os json abc"), &[&with("abc json os sys")]);
    let printed =
        workspace.expect(1, "repair --scan 'ruff check --isolated --select I,F --output-format sarif' --json");
    let findings = serde_json::from_str::<Value>(&printed.stdout).unwrap()["findings"].take();
    assert_eq!(
        [column(&findings, "rule"), column(&findings, "status")],
        [json!(["I001", "F401"]), json!(["fixed", "not_fixed"])]
    );
    workspace
        .refuses("repair --scan 'ruff check --isolated --fix --output-format sarif'", "the scanner changed my é.py");
}
