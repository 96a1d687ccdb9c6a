//! With real runners, under each means of confinement that this kernel offers.

#[cfg(target_os = "linux")]
mod confinement;
mod copies;
mod failures;
mod verdicts;

use std::fs;
use std::time::Duration;

use super::*;
use crate::edit::source::Language;
use crate::support::error::Result;
use crate::testing::{Folder, assert_refused};

const PYTEST: &str = "from solution import f\n\ndef test_f():\n    assert f() == 1\n";

impl Tester {
    pub(crate) fn within(limits: Limits) -> Self {
        Self::new(limits, &Confinement::default()).unwrap()
    }
}

impl Confinement {
    pub(crate) fn writing(path: impl Into<std::path::PathBuf>) -> Self {
        Self { allow_write: vec![path.into()], ..Self::default() }
    }
}

impl Folder {
    /// With `file` under test.
    pub(crate) fn project(&self, tester: Tester, file: &str, command: &str) -> Project {
        let code = fs::read_to_string(self.path(file)).unwrap();
        Project::new(tester, &self.path(file), &code, Some(&self.path("")), command).unwrap()
    }
}

/// One for each means that works here, and never none.
fn testers(confinement: &Confinement) -> Vec<Tester> {
    let tester = |&means| Tester::with_any_of(&[means], Limits::FOR_A_PROJECT, confinement).ok();
    let all: Vec<_> = kernel::Means::ALL.iter().filter_map(tester).collect();
    assert!(!all.is_empty(), "this kernel confines nothing");
    all
}

fn test(language: &str, code: &str, tests: &str, limits: Limits) -> Result<Verdict> {
    Ok(Suite::new(&Tester::within(limits), &Language::named(language), code, tests)?.test_original()?.verdict)
}

fn python(body: &str, limits: Limits) -> Verdict {
    test("python", &format!("def f():\n    {body}\n"), PYTEST, limits).unwrap()
}

fn command(tester: &Tester, command: &str, text: &str) -> Result<Verdict> {
    Ok(UserCheck::new(tester, command, text, Language::named("text"), "old").test(text)?.verdict)
}

#[test]
fn pytest_tells_right_from_wrong() {
    assert_eq!(python("return 1", Limits::default()), Verdict::Passed);
    for body in ["return 2", "return (", "return input()", "raise SystemExit(0)"] {
        assert!(matches!(python(body, Limits::default()), Verdict::Failed(_)), "{body}");
    }
}

#[test]
fn javascript_and_cpp_tests_run_too() {
    for (language, code, tests) in [
        ("javascript", "const f = () => X // no line end", "console.assert(f() === 1)"),
        ("cpp", "int f() { return X; }", "int main() { return f() != 1; }"),
    ] {
        require_runner(&Tester::within(Limits::default()), &Language::named(language)).unwrap();
        let verdict = |value| test(language, &code.replace('X', value), tests, Limits::default()).unwrap();
        assert_eq!([verdict("1"), verdict("2")], [Verdict::Passed, Verdict::Failed(Some(1))], "{language}");
    }
    assert_refused(test("cobol", "", "", Limits::default()), "not for `cobol`");
}

#[test]
fn exceeding_a_limit_is_a_failing_test() {
    assert_eq!(
        python("while True: pass", Limits { time: Duration::from_secs(2), ..Limits::default() }),
        Verdict::TimedOut
    );
    assert_eq!(python("while True: print('x' * 999)", Limits::default()), Verdict::TooMuchOutput);
    assert_eq!(python("print('x' * 2**20); return 1", Limits::default()), Verdict::TooMuchOutput);
    let greedy = "return bytearray(300 << 20)[0] + 1";
    assert_eq!(python(greedy, Limits::default()), Verdict::Passed);
    assert_eq!(python(greedy, Limits { memory_bytes: 200 << 20, ..Limits::default() }), Verdict::Failed(Some(1)));
}

#[test]
fn what_a_check_leaves_running_ends_with_it() {
    let folder = Folder::with(&[("lock", "")]);
    let mut all = testers(&Confinement::writing(folder.path("")));
    all.push(Tester::new(Limits::default(), &Confinement { no_sandbox: true, ..Confinement::default() }).unwrap());
    for tester in all {
        // The sleeper inherits the lock, so we get it only once the sleeper is gone.
        let script = format!("exec 9>{}; flock 9; (sleep 30; echo survived >&9) &", folder.path("lock").display());
        assert_eq!(command(&tester, &script, "").unwrap(), Verdict::Passed);
        fs::File::open(folder.path("lock")).unwrap().lock().unwrap();
        assert_eq!(fs::read_to_string(folder.path("lock")).unwrap(), "");
    }
}

#[test]
fn users_text_stays_text_in_a_command() {
    let tester = &Tester::within(Limits::default());
    let text = "$(exit 3) `exit 4` '\"; exit 5; <script> {}";
    let script =
        r#"[ "$(cat {})" = "$CALIBREV_CASE_ID" ] && cmp {} "$CALIBREV_REVISION" && grep -qx old "$CALIBREV_ORIGINAL""#;
    assert_eq!(command(tester, script, text).unwrap(), Verdict::Passed);
    assert_eq!(command(tester, "grep -q absent {}", text).unwrap(), Verdict::Failed(Some(1)));
    assert_refused(command(tester, "no-such-program {}", text), "not found");
}

#[test]
fn checks_that_could_only_mislabel_are_refused() {
    assert_refused(require_command(" "), "empty");
    assert_refused(require_command("grep -q 7 {} && (("), "yntax error");
    assert_refused(test("python", "a = 1", "assert True", Limits::default()), "no tests");
}
