//! Candidates that alter the tests within their own file.

/// A file may hold its own tests.
const TESTS: [&str; 7] = ["#[test]", "::test]", "def test", "@Test", "func Test", ">>> ", "TEST("];

/// Such a candidate is not worth a run.
pub fn removes_tests(old: &str, new: &str) -> bool {
    TESTS.iter().any(|mark| new.matches(mark).count() < old.matches(mark).count())
}

/// The assertion may have been the bug, so this is only a warning.
pub fn doubt(old: &str, new: &str) -> Option<String> {
    let alters_assertion = old.lines().any(|line| line.contains("assert") && !new.contains(line.trim()));
    alters_assertion.then(|| "the fix changes an assertion, so it may pass by evading the tests; read it".into())
}
