//! A case's own tests, run on a revision of its code in a fresh folder, so that nothing stale can decide the verdict.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::confine::{Access, View};
use super::coverage::{Coverage, Tracer};
use super::plugin::Plugin;
use super::process::Limits;
use super::project::Project;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Edit, Extent, Runs, Verdict, may_exit};
use super::{misuse, pattern};
use crate::edit::source::Language;
use crate::support::error::{Error, Result};

/// pytest's exit status for a file without tests.
const NO_TESTS: i32 = 5;
/// -s sends the tests' output through our limit.
const PYTEST: &str = "python3 -B -m pytest -q -x -s -p no:cacheprovider tests.py";
const BEGIN: &str = r#"echo begin >> "$CALIBREV_OUTCOMES""#;
const FOLDER: &str = "case";

static DEFINES_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdef test|(?m)^test\w* ="));

/// How one language's tests are run.
struct Runner {
    language: &'static str,
    needs: &'static str,
    /// Tests that pass on any code.
    trivial: &'static str,
    lay_out: fn(code: &str, tests: &str) -> Layout,
}

struct Layout {
    command: String,
    /// Beside `solution.EXT` and `tests.EXT`.
    files: Vec<(&'static str, String)>,
}

const RUNNERS: [Runner; 3] = [
    Runner {
        language: "python",
        needs: "python3 with pytest",
        trivial: "def test_nothing(): pass",
        lay_out: |_, _| Layout { command: PYTEST.into(), files: Vec::new() },
    },
    Runner { language: "javascript", needs: "node", trivial: "console.assert(true)", lay_out: javascript },
    Runner { language: "cpp", needs: "g++", trivial: "int main() {}", lay_out: cpp },
];

fn javascript(code: &str, tests: &str) -> Layout {
    let first_line = code.matches('\n').count() + 2;
    // Without the first semicolon, tests that open with a bracket would continue the code's last expression.
    let all = format!("{code}\n;{tests}\n;globalThis[Symbol.for('calibrev')]();\n");
    Layout {
        command: format!("{BEGIN}; CALIBREV_FIRST_TEST_LINE={first_line} node -r ./ending.js all.js"),
        files: vec![("all.js", all), ("ending.js", include_str!("witness/ending.js").into())],
    }
}

fn cpp(code: &str, tests: &str) -> Layout {
    let line_end = if code.ends_with('\n') { "" } else { "\n" };
    let mut all = format!("{code}{line_end}#include \"guard.h\"\n{tests}");
    let mut command = "g++ -w all.cpp -o all && ./all".to_owned();
    // Tests that exit by themselves never return from `main`, and Apple's linker cannot wrap it.
    if cfg!(target_os = "linux") && !may_exit(&Language::named("cpp"), tests) {
        all += "\n#include \"ending.h\"\n";
        command = format!("{BEGIN}; g++ -w all.cpp -Wl,--wrap=main -o all && ./all");
    }
    let headers =
        [("guard.h", include_str!("witness/guard.h").into()), ("ending.h", include_str!("witness/ending.h").into())];
    Layout { command, files: [("all.cpp", all)].into_iter().chain(headers).collect() }
}

/// Fails unless tests in `language` can pass on this machine. Otherwise a missing tool would label every revision wrong.
pub fn require_runner(tester: &Tester, language: &Language) -> Result<()> {
    let mut suite = Suite::new(tester, language, "", "")?;
    suite.tests = suite.runner.trivial;
    let checked =
        suite.execute("", &[], Limits { time: Limits::FOR_A_PROJECT.time, ..tester.limits }, Extent::AsAsked)?;
    if checked.passed() {
        return Ok(());
    }
    let Runner { language, needs, .. } = suite.runner;
    let advice: String = checked.obstacles.iter().take(1).map(|obstacle| format!("\n{}", obstacle.advice)).collect();
    let verdict = checked.verdict;
    let output = checked.tail();
    Err(Error::Check(format!("{language} tests need {needs}, and an empty one gave {verdict}:\n{output}{advice}")))
}

/// It remembers each text's runs, so that a study's arms need not repeat them.
pub struct Suite<'a> {
    tester: &'a Tester,
    runner: &'static Runner,
    language: Language,
    original: String,
    tests: &'a str,
    /// By the text, and whether the run is its second.
    known: HashMap<(String, bool), Checked>,
    /// The runs that went past their first failure.
    whole: HashMap<String, Checked>,
}

impl<'a> Suite<'a> {
    pub fn new(tester: &'a Tester, language: &Language, original: &str, tests: &'a str) -> Result<Self> {
        let name = language.name();
        let runner = RUNNERS.iter().find(|runner| runner.language == name).ok_or_else(|| {
            Error::Check(format!(
                "tests are built in for python, javascript and cpp, not for `{name}`; set `language`, or use --check"
            ))
        })?;
        Ok(Self {
            tester,
            runner,
            language: language.clone(),
            original: original.into(),
            tests,
            known: HashMap::new(),
            whole: HashMap::new(),
        })
    }

    pub fn test_original(&mut self) -> Result<Checked> {
        self.test(&self.original.clone())
    }

    pub fn test(&mut self, code: &str) -> Result<Checked> {
        self.judge(code, false)
    }

    pub fn test_again(&mut self, code: &str) -> Result<Checked> {
        self.judge(code, true)
    }

    /// Past the first failure, to learn what the later tests need and which of them are skipped.
    pub fn test_wholly(&mut self, code: &str) -> Result<Checked> {
        if !self.is_python() {
            return self.test(code);
        }
        if !self.whole.contains_key(code) {
            let checked = self.execute(code, &[], self.tester.limits, Extent::Whole)?;
            self.whole.insert(code.into(), checked);
        }
        Ok(self.whole[code].clone())
    }

    fn judge(&mut self, code: &str, is_second: bool) -> Result<Checked> {
        let key = (code.to_owned(), is_second);
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let checked = self.execute(code, &[], self.tester.limits, Extent::AsAsked)?;
        let finds_none = self.is_python() && checked.verdict == Verdict::Failed(Some(NO_TESTS)) && !checked.has_tests();
        // A revision can hide the tests too, and must not stop the job by that.
        if finds_none && (code == self.original || !DEFINES_TEST.is_match(self.tests)) {
            return Err(Error::Check("pytest found no tests; put the assertions in functions named `test_…`".into()));
        }
        let language = self.language.clone();
        let old = self.original.clone();
        let checked = checked.judged(&Edit::new(&language, &old, code), self)?;
        self.known.insert(key, checked.clone());
        Ok(checked)
    }

    /// The lines of the original that each test executes. Empty unless it is in Python.
    pub fn trace(&self) -> Result<Coverage> {
        if !self.is_python() {
            return Ok(Coverage::default());
        }
        let tracer = Tracer::new(self.tester, "solution.py".as_ref())?;
        self.execute(&self.original, &[&tracer.plugin], self.tester.limits, Extent::AsAsked)?;
        tracer.read()
    }

    /// The original, in Python, and its tests. It lasts until the tester's next.
    pub fn as_project(&self) -> Result<Project> {
        let folder =
            self.tester.scratch.fill("project", &[("solution.py", &self.original), ("tests.py", self.tests)])?;
        let tester = Tester::new(self.tester.limits, &self.tester.confinement)?;
        Project::new(tester, &folder.join("solution.py"), &self.original, Some(&folder), PYTEST)
    }

    fn is_python(&self) -> bool {
        self.language.name() == "python"
    }

    fn execute(&self, code: &str, plugins: &[&Plugin], limits: Limits, extent: Extent) -> Result<Checked> {
        let Layout { command, files } = (self.runner.lay_out)(code, self.tests);
        let [solution, tests] = ["solution", "tests"].map(|stem| format!("{stem}.{}", self.language.extension()));
        let files = files.iter().map(|(name, text)| (*name, text.as_str()));
        let files: Vec<_> = files.chain([(&*solution, code), (&*tests, self.tests)]).collect();
        let prepare = |view: &mut View| {
            view.set(&self.tester.scratch.fill(FOLDER, &files)?, Access::Write);
            plugins.iter().try_for_each(|plugin| plugin.prepare(view))
        };
        let folder = self.tester.scratch.root().join(FOLDER);
        let mut job = Job::new(&command, &folder, &prepare);
        job.variables.insert("CALIBREV_TESTED_FILE".into(), folder.join(&solution).display().to_string());
        Plugin::load(plugins, &mut job);
        job.set_extent(extent);
        let mut checked = self.tester.run_within(&job, limits)?;
        checked.output = checked.output.replace(&format!("{}/", folder.display()), "");
        if !checked.passed() {
            checked.obstacles.extend(misuse::missing_dependency(&checked));
        }
        Ok(checked)
    }
}

impl Runs for Suite<'_> {
    fn of_original(&mut self, extent: Extent) -> Result<Checked> {
        let original = self.original.clone();
        if extent == Extent::Whole { self.test_wholly(&original) } else { self.test(&original) }
    }

    fn of_text(&mut self, text: &str) -> Result<Checked> {
        self.execute(text, &[], self.tester.limits, Extent::AsAsked)
    }

    /// Appended tests are all or nothing, so the original's run would add nothing.
    fn is_worth_comparing(&self, _: &Checked) -> bool {
        self.is_python()
    }
}
