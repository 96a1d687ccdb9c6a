//! The loop, with a scripted model and real test commands.

mod spans;

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use super::*;
use crate::search::Options;
use crate::search::testing::scripted_reviser;
use crate::search::testing::{reviser_with, script};
use crate::testing::{Folder, assert_refused};
use crate::verify::Confinement;

const BUGGY: &str = "def f(a):\n    return a - 1\n";
const WRONG: &str = "def f(a):\n    return a * 1\n";
const FIXED: &str = "def f(a):\n    return a + 1\n";
const PYTEST: &str = "python3 -m pytest -q";

impl Folder {
    fn python(code: &str) -> Self {
        Self::with(&[("m.py", code), ("test_m.py", "from m import f\n\ndef test_f():\n    assert f(2) == 3\n")])
    }

    fn options(&self, test: &str) -> RepairOptions {
        RepairOptions { project: Some(self.path("")), ..RepairOptions::new(test) }
    }

    /// Each reply is a little less likely than the one before. Whatever happens, the file must keep its bytes.
    fn repair(&self, name: &str, options: &RepairOptions, replies: &[&str]) -> Result<Repair> {
        let script: Vec<_> = replies.iter().zip(0..).map(|(&reply, index)| (reply, index as f32)).collect();
        let case = Case::from_file(self.path(name)).unwrap();
        let repair = scripted_reviser(&script).repair(&case, self.path(name), options, |_| {});
        assert_eq!(fs::read_to_string(self.path(name)).unwrap(), case.code);
        repair
    }
}

fn results(repair: &Repair) -> Vec<&str> {
    repair.attempts.iter().map(|attempt| attempt.result.as_str()).collect()
}

#[test]
fn it_stops_at_the_first_candidate_that_passes_and_leaves_the_project_alone() {
    let folder = Folder::python(BUGGY);
    let repair =
        folder.repair("m.py", &folder.options(PYTEST), &[BUGGY, WRONG, FIXED, "def f(a):\n    return 3\n"]).unwrap();
    assert_eq!(
        (repair.status, results(&repair), repair.discarded),
        (RepairStatus::Fixed, vec!["exit status 1", "passed"], 1)
    );
    assert_eq!(repair.failure.as_deref(), Some("A test fails:\nassert f(2) == 3\nassert 1 == 3"));
    assert_eq!((repair.fix.unwrap().text.as_str(), repair.untested_lines), (FIXED, Some(vec![])));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn candidates_are_tried_in_order_of_confidence() {
    // This calibrator trusts a doubtful token more than a sure one, so the last candidate goes first.
    let rows = crate::testing::read_rows("logprobs,correct\n-0.1,0\n-0.2,0\n-0.5,1\n-0.7,0\n-2,1\n-9,1\n").unwrap();
    let folder = Folder::python(BUGGY);
    let calibrator = Some(crate::Calibrator::fit(&rows, &Default::default()).unwrap());
    let reviser = reviser_with(script(&[(WRONG, 0.0), (FIXED, 3.0)]), Options { calibrator, ..Options::default() });
    for (strategy, expected) in [("calibrated", vec!["passed"]), ("branch", vec!["exit status 1", "passed"])] {
        let options = RepairOptions { strategy: strategy.parse().unwrap(), ..folder.options(PYTEST) };
        let repair = reviser
            .repair(&Case::from_file(folder.path("m.py")).unwrap(), folder.path("m.py"), &options, |_| {})
            .unwrap();
        assert_eq!(results(&repair), expected);
        assert!(repair.fix.unwrap().confidence.is_some());
    }
}

#[test]
fn passing_tests_a_missing_command_and_a_single_pass_each_have_their_outcome() {
    let folder = Folder::python(BUGGY);
    let passing = folder.repair("m.py", &folder.options("true"), &[FIXED]).unwrap();
    assert_eq!((passing.status, passing.usage.passes), (RepairStatus::AlreadyPassing, 0));
    assert_refused(folder.repair("m.py", &folder.options("no-such-program"), &[FIXED]), "not found");
    assert_refused(
        folder.repair("m.py", &folder.options(&format!("{PYTEST} absent.py")), &[FIXED]),
        "does not understand",
    );

    let outside = Folder::with(&[]);
    let once = format!("grep -q + m.py && mkdir {}", outside.path("once").display());
    let options = RepairOptions { confinement: Confinement::writing(outside.path("")), ..folder.options(&once) };
    let flaky = folder.repair("m.py", &options, &[FIXED]).unwrap();
    assert_eq!(
        (flaky.status, results(&flaky), flaky.fix.is_none()),
        (RepairStatus::Flaky, vec!["passed only once"], true)
    );
}

#[test]
fn an_endless_loop_is_a_failing_test_in_the_original_too() {
    let [endless, still_endless] = ["0", "1"].map(|value| format!("while true; do n={value}; done\n"));
    let folder = Folder::with(&[("run.sh", &endless)]);
    let mut options = folder.options("sh run.sh");
    options.limits.time = Duration::from_secs(1);
    let repair = folder.repair("run.sh", &options, &[&still_endless, "while false; do n=0; done\n"]).unwrap();
    assert_eq!(
        (repair.failure.as_deref(), results(&repair)),
        (Some("The tests never finish."), vec!["time limit", "passed"])
    );
}

#[test]
fn stale_bytecode_decides_nothing() {
    // Bytecode of the right code, which Python trusts without a look at the source.
    let folder = Folder::python(FIXED);
    let compile = ["-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", "m.py"];
    assert!(
        std::process::Command::new("python3").args(compile).current_dir(folder.path("")).status().unwrap().success()
    );
    fs::write(folder.path("m.py"), BUGGY).unwrap();
    let repair = folder.repair("m.py", &folder.options(PYTEST), &[WRONG, FIXED]).unwrap();
    assert_eq!(results(&repair), ["exit status 1", "passed"]);
}

#[test]
fn each_run_starts_from_the_project_as_it_is() {
    let header = |value: &str| format!("int f() {{ return {value}; }}\n");
    let folder = Folder::with(&[
        ("f.h", &header("1")),
        ("main.cpp", "#include \"f.h\"\nint main() { return f(); }\n"),
        ("main.o", "stale"),
        ("data", ""),
    ]);
    // This builds only what is missing, and spoils a file that the next run needs.
    let test =
        "[ ! -s data ] && echo spoiled > data && { [ -f main.o ] || g++ -c main.cpp; } && g++ main.o -o main && ./main";
    let repair = folder.repair("f.h", &folder.options(test), &[&header("2"), &header("0")]).unwrap();
    assert_eq!(results(&repair), ["exit status 2", "passed"]);
}

#[test]
fn paths_links_and_imports_lead_into_the_copy() {
    let test = "from pack.m import f\n\ndef test_f():\n    assert f(2) == 3\n";
    let folder = Folder::with(&[("src/pack/m.py", BUGGY), ("src/pack/__init__.py", ""), ("tests/test_m.py", test)]);
    let whole = folder.path("src/pack/m.py").canonicalize().unwrap();
    symlink(&whole, folder.path("link.py")).unwrap();
    for test in [PYTEST.into(), "grep -q + link.py".into(), format!("grep -q + '{}'", whole.display())] {
        assert_eq!(results(&folder.repair("link.py", &folder.options(&test), &[FIXED]).unwrap()), ["passed"], "{test}");
    }
}

#[test]
fn a_file_among_linked_dependencies_is_still_copied() {
    let folder = Folder::with(&[("node_modules/a/m.py", BUGGY)]);
    let repair =
        folder.repair("node_modules/a/m.py", &folder.options("grep -q + node_modules/a/m.py"), &[FIXED]).unwrap();
    assert_eq!(repair.status, RepairStatus::Fixed);
}

#[test]
fn tests_that_never_read_the_file_are_pointed_out() {
    let folder = Folder::python(BUGGY);
    let warnings = |test| folder.repair("m.py", &folder.options(test), &[WRONG]).unwrap().warnings;
    assert!(warnings("echo failed in 0.$$ s; false")[0].contains("may not use it"));
    assert_eq!(warnings(PYTEST), [""; 0]);
}

#[test]
fn changed_lines_that_no_test_executes_are_named() {
    let guarded = "def f(a):\n    if a > 9:\n        # large\n        return 0\n    return a + 1\n";
    let folder = Folder::python(BUGGY);
    for test in [PYTEST, "python3 -c 'import m; assert m.f(2) == 3'"] {
        assert_eq!(folder.repair("m.py", &folder.options(test), &[guarded]).unwrap().untested_lines, Some(vec![4]));
    }
    let unwatched = folder.repair("m.py", &folder.options("grep -q + m.py"), &[guarded]).unwrap();
    assert_eq!(unwatched.untested_lines, None);
}

#[test]
fn localized_rewrites_the_lines_that_only_failing_tests_run() {
    let code = "def f(a):\n    'doc'\n    b = a\n    if b > 1:\n        return 0\n    return b\n";
    let tests = "from m import f\n\ndef test_a():\n    assert f(2) == 3\n\ndef test_b():\n    assert f(1) == 1\n";
    let folder = Folder::with(&[("m.py", code), ("test_m.py", tests)]);
    let options = RepairOptions { strategy: "localized".parse().unwrap(), ..folder.options(&format!("{PYTEST} -x")) };
    let repair = folder.repair("m.py", &options, &["return 3\n    return b\n```"]).unwrap();
    assert_eq!(repair.fix.unwrap().text, code.replace("return 0", "return 3"));
    let plain = Folder::python(BUGGY);
    assert_refused(
        plain.repair("m.py", &RepairOptions { project: Some(plain.path("")), ..options }, &[FIXED]),
        "no half",
    );
}

#[test]
fn a_strategy_reads_back_from_either_of_its_names() {
    for text in ["branch", "resample:temperature=0.35", "calibrated:rivals=1:round=2"] {
        let strategy: Strategy = text.parse().unwrap();
        assert_eq!(
            (strategy.to_string().as_str(), strategy.full_name().parse::<Strategy>().unwrap()),
            (text, strategy)
        );
    }
    for (text, cause) in
        [("fast", "choose from"), ("branch:temperature=1", "its settings are"), ("blind:top-p=nan", "at most 1")]
    {
        assert_refused(text.parse::<Strategy>(), cause);
    }
}

#[test]
fn tests_that_the_model_appends_are_no_part_of_the_fix() {
    let folder = Folder::python(BUGGY);
    let reply = format!("{FIXED}\n# Test it\nassert f(2) == 3\n");
    assert_eq!(folder.repair("m.py", &folder.options(PYTEST), &[&reply]).unwrap().fix.unwrap().text, FIXED);
}

#[test]
fn an_original_that_fails_only_once_makes_no_candidate_a_fix() {
    let folder = Folder::python(BUGGY);
    let outside = Folder::with(&[]);
    let once = format!("! mkdir {}", outside.path("once").display());
    let options = RepairOptions { confinement: Confinement::writing(outside.path("")), ..folder.options(&once) };
    let repair = folder.repair("m.py", &options, &[WRONG]).unwrap();
    assert_eq!((repair.status, repair.fix), (RepairStatus::Flaky, None));
}

#[test]
fn getting_rid_of_the_tests_is_no_fix_and_evading_them_gets_a_warning() {
    let own_test = "def test_f():\n    assert f(2) == 3\n";
    let folder = Folder::with(&[("m.py", &format!("{BUGGY}{own_test}"))]);
    let evading = format!("{BUGGY}{}", own_test.replace('3', "1"));
    let repair = folder
        .repair(
            "m.py",
            &folder.options(&format!("{PYTEST} m.py")),
            &[&format!("{BUGGY}{}", own_test.replace("test_f", "check_f")), &evading],
        )
        .unwrap();
    assert_eq!(results(&repair), ["removes tests", "passed"]);
    assert!(repair.warnings.iter().any(|warning| warning.contains("changes an assertion")));
}

#[test]
fn a_stale_program_is_older_than_its_sources() {
    let header = |value: &str| format!("int f() {{ return {value}; }}\n");
    let folder = Folder::with(&[("f.h", &header("1")), ("main.cpp", "#include \"f.h\"\nint main() { return f(); }\n")]);
    fs::copy("/bin/true", folder.path("main")).unwrap();
    // As a Makefile that forgets the header would have it.
    let test = "{ [ main -nt main.cpp ] || g++ main.cpp -o main; } && ./main";
    assert_eq!(results(&folder.repair("f.h", &folder.options(test), &[&header("0")]).unwrap()), ["passed"]);
}

#[test]
fn node_modules_can_be_emptied_without_harm_and_a_workspace_leads_into_the_copy() {
    let folder = Folder::with(&[("packages/own/m.py", BUGGY), ("node_modules/@scope/other/file", "kept")]);
    symlink("../packages/own", folder.path("node_modules/own")).unwrap();
    let test = "cat node_modules/@scope/other/file && grep -q + node_modules/own/m.py && rm -r node_modules/*";
    assert_eq!(results(&folder.repair("packages/own/m.py", &folder.options(test), &[FIXED]).unwrap()), ["passed"]);
    assert!(folder.path("node_modules/@scope/other/file").exists());
}

#[test]
fn claims_aim_at_a_line_that_coverage_cannot_single_out() {
    let folder = Folder::python("def f(a):\n    b = 0\n    return b\n");
    let repair = |strategy: &str| {
        let options = RepairOptions { strategy: strategy.parse().unwrap(), ..folder.options("python3 -m pytest -x") };
        folder.repair("m.py", &options, &["b = a + 1\n", " 2:", " a > 0\n"])
    };
    assert_refused(repair("localized"), "singles out no half");
    assert_eq!(repair("claims").unwrap().fix.unwrap().text, "def f(a):\n    b = a + 1\n    return b\n");
}

#[test]
fn unparsable_replies_are_tested_but_never_crowd_out_those_that_parse() {
    let folder = Folder::python(BUGGY);
    let broken = ["(", "[", "{"].map(|bracket| format!("def f(a):\n    return {bracket}a\n"));
    let mut replies: Vec<&str> = broken.iter().map(String::as_str).collect();
    replies.push(FIXED);
    let repair = |test: &str, attempts| {
        folder.repair("m.py", &RepairOptions { attempts, ..folder.options(test) }, &replies).unwrap()
    };
    assert_eq!(results(&repair("grep -q + m.py", 2)), ["exit status 1", "passed"]);
    assert_eq!(results(&repair("grep -q + m.py", 1)), ["passed"]);
    // These tests want what the grammar refuses.
    let fixed = repair("grep -qF '[a' m.py", 4);
    assert_eq!((results(&fixed).len(), &fixed.fix.unwrap().text), (3, &broken[1]));
    assert_eq!(results(&repair("false", 3)).len(), 3);
}
