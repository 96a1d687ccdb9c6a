//! The words that go with the code. What a request is follows from these words, and never from who wrote them.

pub const REPAIR: &str = "repair";
pub const VULNERABILITY: &str = "vulnerability";
pub const REFINEMENT: &str = "refinement";

/// How an account of failing tests starts.
pub const A_TEST_FAILS: &str = "A test fails:";
pub const TESTS_FAIL: &str = "The tests fail:";
pub const TESTS_NEVER_FINISH: &str = "The tests never finish.";
pub const TESTS_PRINT_WITHOUT_END: &str = "The tests print without end.";
pub const TESTS_ARE_SKIPPED: &str = "The tests are skipped.";
pub const PROGRAM_EXITS_EARLY: &str = "The program exits before the tests are done.";
const FAILURE_OPENINGS: [&str; 6] =
    [A_TEST_FAILS, TESTS_FAIL, TESTS_NEVER_FINISH, TESTS_PRINT_WITHOUT_END, TESTS_ARE_SKIPPED, PROGRAM_EXITS_EARLY];

/// Where an instruction holds this, what follows is the specification, and what precedes speaks of the bug.
const SPECIFICATION_MARK: &str = "specification:";

/// `None` for a task that is not built in.
pub fn default_for(task: &str) -> Option<&'static str> {
    match task {
        REPAIR => Some("Fix the bug in this code."),
        VULNERABILITY => Some("Fix the security vulnerability in this code."),
        REFINEMENT => Some("Improve this code as a reviewer would ask."),
        _ => None,
    }
}

pub fn with_failure(instruction: &str, failure: &str) -> String {
    format!("{instruction}\n\n{failure}")
}

/// The user's own words, if an account of failing tests follows them.
pub fn before_failure(instruction: &str) -> Option<&str> {
    let (own, last_paragraph) = instruction.rsplit_once("\n\n")?;
    FAILURE_OPENINGS.iter().any(|opening| last_paragraph.starts_with(opening)).then_some(own)
}

pub fn to_write_afresh(function: &str, instruction: &str) -> String {
    let specification = instruction.split_once(SPECIFICATION_MARK).map_or(instruction, |(_, rest)| rest);
    format!("Write the body of `{function}`.\n{}", specification.trim())
}
