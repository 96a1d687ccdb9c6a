//! Judges a revision by running it: with a case's tests, or with the user's own command.

mod coverage;
mod mirror;
mod plugin;
mod process;
mod project;
#[cfg(test)]
mod tests;

use std::process::Command;
use std::{env, fs};

#[cfg(test)]
pub use coverage::TestRun;
pub use coverage::{Coverage, Tracer};
pub use plugin::Plugin;
pub use process::{Checked, Limits, Verdict};
pub use project::Project;

use crate::error::{Error, Result};
use crate::source::Language;
use process::Job;

/// How one language's tests are run, beside `solution.EXT` and `tests.EXT`.
struct Runner {
    language: &'static str,
    command: &'static str,
    /// Succeeds only where the tools are installed. Without it, a missing tool would label every revision wrong.
    probe: &'static str,
    needs: &'static str,
}

/// pytest's exit status for a file without tests.
const NO_TESTS: i32 = 5;

const RUNNERS: [Runner; 3] = [
    Runner {
        language: "python",
        // -s sends the tests' output through our limit.
        command: "python3 -B -m pytest -q -x -s -p no:cacheprovider tests.py",
        probe: "python3 -m pytest --version",
        needs: "python3 with pytest",
    },
    Runner {
        language: "javascript",
        // As it stands, `console.assert` only prints.
        command: r#"echo 'console.assert = require("assert")' > strict.js; { cat solution.js; echo; cat tests.js; } > all.js && node -r ./strict.js all.js"#,
        probe: "node --version",
        needs: "node",
    },
    Runner {
        language: "cpp",
        command: "{ cat solution.cpp; echo; cat tests.cpp; } > all.cpp && g++ -w all.cpp -o all && ./all",
        probe: "g++ --version",
        needs: "g++",
    },
];

fn runner(language: &Language) -> Result<&'static Runner> {
    RUNNERS.iter().find(|runner| runner.language == language.name()).ok_or_else(|| {
        let name = language.name();
        Error::Check(format!(
            "tests are built in for python, javascript and cpp, not for `{name}`; set `language`, or use --check"
        ))
    })
}

/// Fails unless tests in `language` can run on this machine, within these limits.
pub fn require_runner(language: &Language, limits: Limits) -> Result<()> {
    let runner = runner(language)?;
    let folder = scratch(&[])?;
    let limits = Limits { time: Limits::default().time, ..limits };
    match process::run(Job { command: runner.probe, folder: folder.path(), variables: &[] }, limits)?.verdict {
        Verdict::Passed => Ok(()),
        verdict => Err(Error::Check(format!(
            "{} tests need {}, and `{}` gave: {verdict}",
            runner.language, runner.needs, runner.probe
        ))),
    }
}

/// Runs `tests` on `code` in a fresh folder, so that nothing stale can decide the verdict.
pub fn run_tests(language: &Language, code: &str, tests: &str, limits: Limits) -> Result<Checked> {
    run_tests_with(language, code, tests, limits, &[])
}

/// The lines of Python `code` that each of `tests` executes.
pub fn trace_tests(code: &str, tests: &str, limits: Limits) -> Result<Coverage> {
    let tracer = Tracer::new("solution.py".as_ref())?;
    let variables = Plugin::variables(&[&tracer.plugin], env::var("PYTHONPATH").ok());
    run_tests_with(&Language::named("python"), code, tests, limits, &variables)?;
    tracer.read()
}

/// Python `code` and its `tests` as a project, which lasts as long as the folder.
pub fn scratch_project(code: &str, tests: &str, limits: Limits) -> Result<(Project, tempfile::TempDir)> {
    let folder = scratch(&[("solution.py", code), ("tests.py", tests)])?;
    let command = runner(&Language::named("python"))?.command;
    Ok((Project::new(&folder.path().join("solution.py"), Some(folder.path()), command, limits)?, folder))
}

fn run_tests_with(
    language: &Language,
    code: &str,
    tests: &str,
    limits: Limits,
    variables: &[(String, String)],
) -> Result<Checked> {
    let extension = language.extension();
    let folder = scratch(&[(&format!("solution.{extension}"), code), (&format!("tests.{extension}"), tests)])?;
    let checked = process::run(Job { command: runner(language)?.command, folder: folder.path(), variables }, limits)?;
    if language.name() == "python" && checked.verdict == Verdict::Failed(Some(NO_TESTS)) {
        return Err(check_error("pytest found no tests; put the assertions in functions named `test_…`"));
    }
    Ok(checked)
}

/// Fails unless `command` is something that the shell can run. An empty one would pass every revision.
pub fn require_command(command: &str) -> Result<()> {
    if command.trim().is_empty() {
        return Err(check_error("the check command is empty"));
    }
    let parsed = Command::new("sh").args(["-n", "-c", &command.replace("{}", "file")]).output().map_err(check_error)?;
    if parsed.status.success() { Ok(()) } else { Err(check_error(String::from_utf8_lossy(&parsed.stderr).trim())) }
}

/// What a user's command is asked about.
pub struct Subject<'a> {
    pub id: &'a str,
    pub language: &'a Language,
    pub original: &'a str,
    pub revision: &'a str,
}

/// Runs `command` in the current folder, with `{}` standing for a file that holds the revision.
pub fn run_command(command: &str, subject: &Subject, limits: Limits) -> Result<Checked> {
    let [revision, original] = ["solution", "original"].map(|stem| format!("{stem}.{}", subject.language.extension()));
    let folder = scratch(&[(&revision, subject.revision), (&original, subject.original)])?;
    let (revision, original) = (folder.path().join(revision), folder.path().join(original));
    let path = revision.to_string_lossy();
    let command = command.replace("{}", &shlex::try_quote(&path).map_err(check_error)?);
    // Users' text travels only in files and variables, never in the command line.
    let variables = [
        ("CALIBREV_REVISION", &*path),
        ("CALIBREV_ORIGINAL", &original.to_string_lossy()),
        ("CALIBREV_CASE_ID", subject.id),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()));
    let here = env::current_dir().map_err(check_error)?;
    match process::run(Job { command: &command, folder: &here, variables: &variables }, limits)? {
        Checked { verdict: Verdict::Failed(Some(126 | 127)), .. } => {
            Err(Error::Check(format!("the command was not found or is not executable: {command}")))
        }
        checked => Ok(checked),
    }
}

fn scratch(files: &[(&str, &str)]) -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("calibrev-").tempdir().map_err(check_error)?;
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, text))
            .map_err(check_error)?;
    }
    Ok(folder)
}

fn check_error(error: impl ToString) -> Error {
    Error::Check(error.to_string())
}
