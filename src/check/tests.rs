use std::time::Duration;

use super::*;
use crate::testing::assert_refused;

const PYTEST: &str = "from solution import f\n\ndef test_f():\n    assert f() == 1\n";

fn python(body: &str, limits: Limits) -> Verdict {
    let language = Language::named("python");
    require_runner(&language, limits).unwrap();
    run_tests(&language, &format!("def f():\n    {body}\n"), PYTEST, limits).unwrap().verdict
}

fn command(command: &str, text: &str) -> Result<Verdict> {
    let subject = Subject { id: text, language: &Language::named("python"), original: "old", revision: text };
    Ok(run_command(command, &subject, Limits::default())?.verdict)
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
        let verdict = |value| {
            run_tests(&Language::named(language), &code.replace('X', value), tests, Limits::default()).unwrap().verdict
        };
        assert_eq!([verdict("1"), verdict("2")], [Verdict::Passed, Verdict::Failed(Some(1))], "{language}");
    }
    assert_refused(require_runner(&Language::named("cobol"), Limits::default()), "not for `cobol`");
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
    let folder = tempfile::tempdir().unwrap();
    let lock = fs::File::create(folder.path().join("lock")).unwrap();
    // The sleeper inherits the lock, so we get it only once the sleeper is gone.
    let script = format!("exec 9>{}/lock; flock 9; (sleep 30; echo survived >&9) &", folder.path().display());
    assert_eq!(command(&script, "").unwrap(), Verdict::Passed);
    lock.lock().unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("lock")).unwrap(), "");
}

#[test]
fn users_text_stays_text_in_a_command() {
    let text = "$(exit 3) `exit 4` '\"; exit 5 <script> {}";
    let script =
        r#"[ "$(cat {})" = "$CALIBREV_CASE_ID" ] && cmp {} "$CALIBREV_REVISION" && grep -qx old "$CALIBREV_ORIGINAL""#;
    assert_eq!(command(script, text).unwrap(), Verdict::Passed);
    assert_eq!(command("grep -q absent {}", text).unwrap(), Verdict::Failed(Some(1)));
    assert_refused(command("no-such-program {}", text), "not found");
}

#[test]
fn checks_that_could_only_mislabel_are_refused() {
    assert_refused(require_command(" "), "empty");
    assert_refused(require_command("grep -q 7 {} && (("), "yntax error");
    assert_refused(run_tests(&Language::named("python"), "a = 1", "assert True", Limits::default()), "no tests");
}
