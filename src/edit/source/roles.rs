//! What a file or a function is for, as far as its name tells.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

static TEST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let names = concat!(
        r"(^|/)(tests?|__tests__|__mocks__|specs?|testdata)/",
        r"|(^|/)(conftest|tests?|test[_-][^/]*|[^/]*([_.-](tests?|spec)|[a-zA-Z0-9]Tests?))\.\w+$"
    );
    Regex::new(names).expect("the pattern is valid")
});
static TEST_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|\.)(tests\.|[tT]est[_A-Z][^.]*$)").expect("the pattern is valid"));

/// `path` is within a project.
pub fn is_test_file(path: &Path) -> bool {
    TEST_FILE.is_match(&path.to_string_lossy())
}

/// For a test beside the code, as in Rust. `lines` start with its attributes.
pub fn is_test_function(name: &str, lines: &[String]) -> bool {
    TEST_FUNCTION.is_match(name)
        || lines.iter().take(3).any(|line| line.trim_end().ends_with("test]") || line.trim() == "@Test")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_usual_names() {
        let tests =
            "tests/a.py a/test/b.py test_a.py a_test.go a.test.js a.spec.ts src/ATest.java conftest.py a/tests.rs";
        assert!(tests.split(' ').all(|name| TEST_FILE.is_match(name)));
        let code = "src/click/testing.py latest.py contest/a.py attest.go src/Latest.java inspect.js";
        assert!(!code.split(' ').any(|name| TEST_FILE.is_match(name)));
    }
}
