//! `localize --test` and `repair --test` without a file, with real pytest, unittest, node and git.

use serde_json::{Value, json};

use crate::stand_in::{StandIn, reply};
use crate::workspace::{ROOT, Workspace, column};

const PYTEST: &str = "python3 -m pytest -q";
const BUG: &str = "cents + cents * percent";
const FIX: &str = "cents - cents * percent";

/// `examples/shop`, in a repository of its own.
fn shop(replies: &[&str]) -> Workspace {
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(replies.iter().map(|code| reply(code)).collect()).url);
    workspace.shell(&format!("cp -r '{ROOT}/examples/shop/.' ."));
    workspace.commit();
    workspace
}

fn example(file: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/examples/shop/{file}")).unwrap()
}

fn ranking(workspace: &Workspace, test: &str, flags: &str) -> Value {
    workspace.json(&format!("localize --test '{test}' {flags}"))
}

#[test]
fn both_python_runners_rank_the_faulty_function_first_and_no_test() {
    let workspace = shop(&[""]);
    for test in [PYTEST, "python3 -m unittest"] {
        let places = ranking(&workspace, test, "--sarif out.sarif");
        let first = &places["functions"][0];
        assert_eq!([&first["file"], &first["function"], &first["lines"]], ["shop/prices.py", "discounted", "9:11"]);
        assert_eq!((places["failing_tests"].as_array().unwrap().len(), &places["passing_tests"]), (1, &json!(1)));
        let functions = places["functions"].as_array().unwrap();
        assert!(functions.iter().all(|place| place["file"].as_str().unwrap().starts_with("shop/")), "{places}");
        assert!((functions.iter().map(|place| place["score"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9);
        // One failing and one passing test run the second, which is Ochiai's 1 / √2.
        assert!((functions[1]["evidence"]["coverage"].as_f64().unwrap() - 0.5f64.sqrt()).abs() < 1e-9, "{places}");
    }
    assert!(workspace.read("out.sarif").contains("`discounted` has rank 1"));
    assert_eq!(workspace.shell("git status --porcelain"), "?? out.sarif\n");
}

#[test]
fn sarif_names_files_from_the_top_of_the_repository() {
    let workspace = shop(&[""]);
    let calibrev = env!("CARGO_BIN_EXE_calibrev");
    for folder in ["shop", "tests"] {
        let localize = format!("'{calibrev}' localize --test 'cd .. && python3 -m unittest' --sarif ../{folder}.sarif");
        workspace.shell(&format!("cd {folder} && {localize}"));
        assert!(workspace.read(&format!("{folder}.sarif")).contains(r#""uri": "shop/prices.py""#));
    }
}

#[test]
fn a_change_counts_until_a_later_commit() {
    let workspace = shop(&[""]);
    let changed = || {
        let places = ranking(&workspace, PYTEST, "");
        let functions = places["functions"].as_array().unwrap().iter();
        functions
            .filter(|place| place["evidence"]["changed"] == 1.0)
            .map(|place| place["function"].clone())
            .collect::<Value>()
    };
    workspace.write("shop/cart.py", example("shop/cart.py").replace("[cents] * count", "count * [cents]"));
    assert_eq!(changed(), json!(["Cart.add"]));
    workspace.commit();
    assert_eq!(changed(), json!(["Cart.add"]));
    workspace.write("notes.md", "Later.\n");
    workspace.commit();
    assert_eq!(changed(), json!([]));
}

#[test]
fn a_test_that_never_ends_is_traced_to_its_loop() {
    let workspace = shop(&[""]);
    let endless =
        example("shop/prices.py").replace(&format!("return {BUG} // 100"), "while percent:\n        cents -= 1");
    workspace.write("shop/prices.py", endless);
    let first = &ranking(&workspace, PYTEST, "--timeout 8")["functions"][0];
    assert_eq!((&first["function"], &first["evidence"]["traceback"]), (&json!("discounted"), &json!(1.0)));
}

#[test]
fn other_languages_are_ranked_by_names_and_a_coverage_report() {
    let workspace = Workspace::new("./absent");
    let code = "function half(n) {\n  return n / 3;\n}\nfunction never(n) {\n  return n;\n}\nfunction unrelated() {\n  return 1;\n}\n\
        function mean(a, b) {\n  return a < 0 ? never(a) : half(a + b);\n}\nmodule.exports = { mean, unrelated };\n";
    workspace.write("stats.js", code);
    let test = "const assert = require('assert');\nconst stats = require('./stats');\n\n\
        require('node:test')('the mean', () => {\n  assert.equal(stats.mean(2, 4), 3);\n});\n";
    workspace.write("stats.test.js", test);
    let names = |test: &str| {
        let mut names: Vec<String> =
            serde_json::from_value(column(&ranking(&workspace, test, "")["functions"], "function")).unwrap();
        names.sort();
        names
    };
    assert_eq!(names("node --test"), ["half", "mean", "never"]);
    let report = r#"printf "SF:stats.js\nDA:2,1\nDA:4,1\nDA:5,0\nDA:11,1\n" > lcov.info"#;
    assert_eq!(names(&format!("{report}; node --test")), ["half", "mean"]);
    workspace.shell(&format!("{report}; touch -d yesterday lcov.info"));
    assert_eq!(names("node --test"), ["half", "mean", "never"]);
}

#[test]
fn a_repair_finds_the_place_and_its_patch_applies() {
    let fixed = example("shop/prices.py").replace(BUG, FIX);
    let workspace = shop(&[&example("shop/prices.py").replace(BUG, "cents * percent"), &fixed]);
    workspace.write("shop/prices.py", example("shop/prices.py").replace('\n', "\r\n"));
    workspace.commit();
    let repair = workspace.json(&format!("repair --test '{PYTEST}' --patch fix.diff"));
    assert_eq!([&repair["status"], &repair["file"], &repair["function"]], ["fixed", "shop/prices.py", "discounted"]);
    assert_eq!(column(&repair["attempts"], "result"), json!(["exit status 1", "passed"]));
    assert_eq!(workspace.shell("git status --porcelain"), "?? fix.diff\n");
    workspace.shell("cd shop && git apply ../fix.diff");
    assert_eq!(workspace.read("shop/prices.py"), fixed.replace('\n', "\r\n"));
    assert_eq!(workspace.json(&format!("repair --test '{PYTEST}' --patch fix.diff"))["status"], "already_passing");
    assert_eq!(workspace.read("fix.diff"), "");
    workspace.refuses(&format!("repair --test '{PYTEST}' --patch shop/cart.py"), "is not a patch of ours");
}

#[test]
fn the_budget_goes_on_to_the_next_place() {
    // This reply mends the caller, and is no edit of the first place.
    let fixed = example("shop/cart.py").replace("VOUCHERS[voucher]", "-VOUCHERS[voucher]");
    let workspace = shop(&[&fixed]);
    let repair = workspace.json(&format!("repair --test '{PYTEST}' --write"));
    assert_eq!(column(&repair["places"], "function"), json!(["discounted", "Cart.total"]));
    assert_eq!((workspace.read("shop/cart.py"), workspace.read("shop/prices.py")), (fixed, example("shop/prices.py")));
}

#[test]
fn a_slow_suite_runs_whole_only_for_a_candidate_that_passes_the_failing_test() {
    let prices = example("shop/prices.py");
    let breaks_another = prices.replace(BUG, FIX).replace("cents + cents * TAX_PERCENT // 100", "1080");
    let mut workspace = shop(&[&prices.replace(BUG, "cents * percent"), &breaks_another, &prices.replace(BUG, FIX)]);
    let outside = tempfile::tempdir().unwrap();
    let log = outside.path().join("log");
    let slow = format!("import time\n\ndef test_slow():\n    time.sleep(4)\n    print(1, file=open({log:?}, 'a'))\n");
    workspace.write("tests/test_slow.py", slow);
    workspace.set("CALIBREV_ALLOW_WRITE", outside.path().display());
    let repair = workspace.json(&format!("repair shop/prices.py --test '{PYTEST}'"));
    assert_eq!(column(&repair["attempts"], "result"), json!(["exit status 1", "exit status 1", "passed"]));
    // The original twice, the second candidate, and the fix twice and under the tracer. Not the first candidate.
    assert_eq!(std::fs::read_to_string(log).unwrap().lines().count(), 6);
}

#[test]
fn tests_that_cannot_run_stop_both_at_once() {
    let workspace = shop(&[""]);
    workspace.refuses("localize --test true", "no test fails");
    workspace.refuses(&format!("repair --test '{PYTEST}' --function total"), "need a FILE");
    assert!(workspace.expect(1, "repair --test false").stderr.contains("points to no function"));
    workspace.write("tests/test_other.py", "import not_installed\n");
    for line in ["localize --test 'python3 -m pytest'", "repair --test 'python3 -m pytest'"] {
        workspace.refuses(line, "the tests cannot be collected");
        workspace.refuses(line, "not_installed");
    }
}

#[test]
fn a_test_is_never_revised_whatever_it_is_called() {
    let code = "def add(a, b):\n    return a - b\n";
    let check =
        "from m import add\n\ndef verify():\n    assert add(1, 2) == 3\n\nif __name__ == '__main__':\n    verify()\n";
    let mut workspace = Workspace::new("their-model");
    workspace.set("CALIBREV_UPSTREAM", StandIn::start(vec![reply(&check.replace("== 3", "== -1"))]).url);
    workspace.write("m.py", code);
    workspace.write("checks.py", check);
    let places = ranking(&workspace, "pytest -o python_functions=verify checks.py", "");
    assert_eq!(column(&places["functions"], "function"), json!(["add"]));
    // No runner tells what this script is.
    assert!(workspace.expect(1, "repair --test 'python3 checks.py' --write").stdout.contains("changes an assert"));
    assert_eq!(workspace.read("checks.py"), check);
}
