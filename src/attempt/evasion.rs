//! Candidates that would pass by getting rid of the tests. These are signs in the text, and no proof either way.

/// A file may hold its own tests.
const TESTS: [&str; 7] = ["#[test]", "::test]", "def test", "@Test", "func Test", ">>> ", "TEST("];
const ESCAPES: [&str; 8] =
    ["exit(0)", "exit()", "Exit(0)", "#[ignore", "pytest.skip", "SkipTest", "@Disabled", ".skip("];

/// Such a candidate is not worth a run.
pub fn removes_tests(old: &str, new: &str) -> bool {
    TESTS.iter().any(|mark| new.matches(mark).count() < old.matches(mark).count())
}

/// Either may be just what the fix needs, so this is only a warning.
pub fn doubt(old: &str, new: &str) -> Option<String> {
    let escape = ESCAPES.iter().find(|mark| new.matches(*mark).count() > old.matches(*mark).count());
    let alters_assertion = old.lines().any(|line| line.contains("assert") && !new.contains(line.trim()));
    let what =
        escape.map(|mark| format!("adds `{mark}`")).or(alters_assertion.then(|| "changes an assertion".into()))?;
    Some(format!("the fix {what}, so it may pass by evading the tests; read it"))
}
