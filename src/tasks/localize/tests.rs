//! The whole pipeline, with real pytest. `tests/probe/` tests the plugin's parts.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::grammar::ClaimWriter;
use super::*;
use crate::search::testing::{local, scripted_reviser};
use crate::support::interrupt::Interrupt;
use crate::testing::{Folder, assert_refused};

/// Passing and failing tests run the same lines, and line 3 is at fault.
const CODE: &str = "def f(a):\n    b = a + a\n    c = b * 2\n    d = c + 1\n    return d\n";
const TESTS: &str = "from m import f\ndef test_zero():\n    assert f(0) == 1\ndef test_two():\n    assert f(2) == 17\n";

fn at(line: usize, expr: &str) -> Value {
    json!({ "instrument": { "region": "LINE", "anchor": { "line": line } }, "spec": { "expr": expr } })
}

fn options(folder: &Folder, constraints: Value) -> LocalizeOptions {
    let constraints = Constraints::parse(&json!({ "fault_line": 5, "constraints": constraints }).to_string()).ok();
    let options = LocalizeOptions::new([folder.path("test_m.py").display().to_string()]);
    LocalizeOptions {
        project: Some(folder.path("")),
        constraints,
        verify: false,
        ranking: Ranking::Violations,
        ..options
    }
}

fn localizer(folder: &Folder, name: &str, options: &LocalizeOptions) -> Result<Localizer> {
    Localizer::new(&Case::from_file(folder.path(name))?, folder.path(name), options)
}

fn localize(code: &str, tests: &str, constraints: Value) -> Result<Localization> {
    let folder = Folder::with(&[("m.py", code), ("test_m.py", tests)]);
    let options = LocalizeOptions { test_time: Duration::from_millis(300), ..options(&folder, constraints) };
    let found = localizer(&folder, "m.py", &options)?.locate(None, |_| {});
    assert_eq!(fs::read_to_string(folder.path("m.py")).unwrap(), code);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
    found
}

fn ranks(found: &Localization) -> Vec<(usize, usize)> {
    found.lines.iter().map(|line| (line.line, line.rank)).collect()
}

#[test]
fn violations_part_lines_that_coverage_ties_and_a_bad_constraint_spoils_nothing() {
    let claims = json!([at(3, "c == b * b"), at(2, "b == 2 * a"), at(2, "c"), at(2, "open('x')"), 7, at(5, "False")]);
    let mut found = localize(&format!("\u{feff}{}", CODE.replace('\n', "\r\n")), TESTS, claims).unwrap();
    let column = |field: &str| found.constraints.iter().map(|one| json!(one)[field].clone()).collect::<Value>();
    assert_eq!(column("status"), json!(["checked", "checked", "errored", "rejected", "rejected", "checked"]));
    assert_eq!(column("score"), json!([1.0, 0.0, 0.0, 0.0, 0.0, 0.5_f64.sqrt()]));
    assert_eq!(column("over_approximate"), json!([false, false, false, false, false, true]));
    assert_eq!(ranks(&found), [(3, 1), (5, 2), (4, 3), (2, 4)]);
    let evidence = json!(found.lines[0].evidence[0]);
    assert_eq!(evidence["failing_tests"], json!(["test_m.py::test_two"]));
    assert_eq!(evidence["values"], json!({ "c": "8", "b * b": "16", "b": "4" }));
    assert_eq!((found.warnings.len(), found.model.as_ref()), (0, None));

    rank::rank(&mut found.lines, Ranking::Coverage);
    assert_eq!(ranks(&found), [(2, 4), (3, 4), (4, 4), (5, 4)]);
    rank::rank(&mut found.lines, Ranking::Combined);
    assert_eq!(ranks(&found)[..2], [(5, 1), (3, 2)], "only this ranking counts the guess");
}

#[test]
fn a_method_within_a_package_is_checked_and_a_flaky_test_is_left_out() {
    let code = "from . import STEP\nclass C:\n    def f(self):\n        self.n = STEP\n        return self.n\n";
    let counter = tempfile::NamedTempFile::new().unwrap();
    let tests = format!(
        "from pack.m import C\ndef test_f():\n    assert C().f() == 2\n\
         def test_flaky():\n    file = open({:?}, 'a')\n    file.write('x')\n    assert file.tell() == 1\n",
        counter.path()
    );
    let folder = Folder::with(&[("src/pack/m.py", code), ("src/pack/__init__.py", "STEP = 1"), ("test_m.py", &tests)]);
    let mut options = options(&folder, json!([at(4, "self.n == 2")]));
    options.confinement.allow_write.push(counter.path().into());
    let found = localizer(&folder, "src/pack/m.py", &options).unwrap().locate(None, |_| {}).unwrap();
    assert_eq!((ranks(&found)[0], &*found.lines[0].function), ((4, 1), "C.f"));
    assert_eq!(found.unsteady_tests, ["test_m.py::test_flaky"]);
}

#[test]
fn an_endless_test_fails_and_is_still_evidence() {
    let code = "def f(a):\n    while a:\n        a = a * 1\n    return 1\n";
    let found = localize(code, TESTS, json!([at(3, "a < a__0")])).unwrap();
    assert_eq!((ranks(&found)[0], &*found.failing_tests[0]), ((3, 1), "test_m.py::test_two"));
    assert!(found.warnings[0].contains("loop endlessly"), "{:?}", found.warnings);
}

#[test]
fn what_cannot_be_localized_is_refused_with_its_cause() {
    for (code, tests, cause) in [
        (CODE, "from m import f\ndef test_f():\n    f(1)\n", "no test fails (1 passed)"),
        (CODE, "from m import g\n", "fail on import: ImportError: cannot import name 'g'"),
        (CODE, "import m\n", "found no tests"),
        (CODE, "import m\ndef test_f():\n    assert 0\n", "no failing test executes"),
        (CODE, "import os\ndef test_f():\n    os._exit(0)\n", "did not run to its end"),
        (CODE, &format!("{TESTS}def test_x():\n    __import__('pytest').exit('x')\n"), "did not run to its end"),
        ("def f(a):\n    return a +\n", TESTS, "line 2: this is not valid Python"),
    ] {
        assert_refused(localize(code, tests, json!([])), cause);
    }
    let folder = Folder::with(&[
        ("m.rs", "fn f() {}"),
        ("db.json", r#"{"driver": "cbfl-ir-"}"#),
        ("m.py", "while True: pass"),
        ("test_m.py", TESTS),
    ]);
    let mut options = options(&folder, json!([]));
    assert_refused(localizer(&folder, "m.rs", &options), "not a Python file");
    let theirs = || Some(folder.path("db.json"));
    for slip in [
        LocalizeOptions { sarif: theirs(), ..options.clone() },
        LocalizeOptions { save_constraints: theirs(), ..options.clone() },
    ] {
        assert_refused(localizer(&folder, "m.py", &slip), "it exists and is not");
    }
    options.limits.time = Duration::from_secs(1);
    assert_refused(localizer(&folder, "m.py", &options), "ran out of time before any test ended");
    for (text, cause) in
        [("[]", "one JSON object"), ("{}", "`constraints`"), (r#"{"version":"2","constraints":[]}"#, "`2`")]
    {
        assert_refused(Constraints::parse(text), cause);
    }
}

#[test]
fn only_a_patch_that_passes_every_test_is_confirmed() {
    let tests = format!("{TESTS}def test_three():\n    assert f(3) == 37\n");
    let folder = Folder::with(&[("m.py", CODE), ("test_m.py", &tests)]);
    let options = LocalizeOptions {
        verify: true,
        sarif: Some(folder.path("out.sarif")),
        ..options(&folder, json!([at(3, "c == b * b")]))
    };
    let mut case = Case::from_file(folder.path("m.py")).unwrap();
    case.lines = "3:3".parse().ok();
    let localizer = Localizer::new(&case, folder.path("m.py"), &options).unwrap();
    let locate = |values: &[&str]| {
        let replies: Vec<_> = values.iter().map(|value| format!("c = {value}\n")).collect();
        let script: Vec<_> = replies.iter().zip(0..).map(|(reply, index)| (&**reply, index as f32)).collect();
        localizer.locate(Some(&mut scripted_reviser(&script)), |_| {}).unwrap()
    };
    let outcome = |found: &Localization| found.lines[0].patch.as_ref().map(|patch| (patch.status, patch.attempts));
    assert_eq!(outcome(&locate(&["16"])), Some((PatchStatus::None, 1)), "it mends one test and breaks another");
    assert_eq!(outcome(&locate(&["b * 4"])), Some((PatchStatus::Partial, 1)));
    let found = locate(&["b * 4", "b * b"]);
    assert_eq!((outcome(&found), found.lines.len()), (Some((PatchStatus::Confirmed, 2)), 1));

    let result =
        &crate::support::files::read_json::<Value>(&folder.path("out.sarif")).unwrap()["runs"][0]["results"][0];
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["startLine"], 3);
    let region = json!({ "startLine": 3, "startColumn": 1, "endLine": 4, "endColumn": 1 });
    let replacement = json!({ "deletedRegion": region, "insertedContent": { "text": "    c = b * b\n" } });
    assert_eq!(result["fixes"][0]["artifactChanges"][0]["replacements"], json!([replacement]));
}

#[test]
fn a_local_model_can_only_write_claims_over_the_names_at_hand() {
    let write = |replies: &[(&str, f32)]| {
        let reviser = scripted_reviser(replies);
        let own = reviser.searcher().generator().local().unwrap();
        let mut decoder = own.engine().unwrap().decoder(Interrupt::default());
        let prompt = decoder.read(&[97]).unwrap();
        ClaimWriter::new(local(&reviser)).unwrap().write(&mut decoder, prompt, &["total".into()], &[]).unwrap().unwrap()
    };
    assert_eq!(write(&[(" all(x > 0 for x in total), 'why'\n", 0.0)]), "all(x > 0 for x in total)");
    assert_eq!(
        write(&[(" open('x')\n", 0.0), (" unknown\n", 1.0), (" 3 == 2\n", 1.5), (" total is not None\n", 2.0)]),
        "total is not None"
    );
    assert_eq!(write(&[(&format!(" total{}", " and total".repeat(9)), 0.0)]), "total and total and total and total");
}

#[test]
fn a_proposal_can_be_saved_and_checked_again() {
    let folder = Folder::with(&[("m.py", CODE), ("test_m.py", TESTS)]);
    let mut options = LocalizeOptions {
        constraints: None,
        save_constraints: Some(folder.path("saved.json")),
        ..options(&folder, json!([]))
    };
    let mut reviser = scripted_reviser(&[(" c != 8\n", 0.0), (" a < 9\n", 1.0), (" 4:", 2.0)]);
    let found = localizer(&folder, "m.py", &options).unwrap().locate(Some(&mut reviser), |_| {}).unwrap();
    let claims: Vec<_> = found.constraints.iter().map(|one| one.claim.as_deref().unwrap()).collect();
    assert_eq!(claims, ["a < 9", "c != 8", "c != 8", "c != 8"], "line 2 has no `c` yet");
    assert_eq!(found.lines.iter().find(|line| line.guess > 0.99).map(|line| line.line), Some(4));

    options.constraints = Some(Constraints::load(folder.path("saved.json")).unwrap());
    assert_eq!(localizer(&folder, "m.py", &options).unwrap().locate(None, |_| {}).unwrap().lines, found.lines);
}

#[test]
fn a_stored_document_opens_whole() {
    let path = crate::testing::fixture("formats/constraints-1.json");
    assert_eq!(json!(Constraints::load(&path).unwrap()), crate::support::files::read_json::<Value>(&path).unwrap());
}
