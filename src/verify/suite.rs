//! A case's tests, run on a revision of its code in a fresh folder or in its project, with each verdict remembered.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::confine::{Access, View};
use super::coverage::{Coverage, Tracer};
use super::plugin::Plugin;
use super::process::Limits;
use super::project::Project;
use super::tester::{Job, Tester};
use super::verdict::{Checked, Edit, Extent, Runs, Verdict, has_later_step, may_exit};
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

impl Runner {
    fn of(language: &Language) -> Result<&'static Self> {
        let name = language.name();
        RUNNERS.iter().find(|runner| runner.language == name).ok_or_else(|| {
            Error::Check(format!(
                "tests are built in for python, javascript and cpp, not for `{name}`; set `language`, or use --check"
            ))
        })
    }
}

/// Fails unless tests in `language` can pass on this machine. Otherwise a missing tool would label every revision wrong.
pub fn require_runner(tester: &Tester, language: &Language) -> Result<()> {
    let runner = Runner::of(language)?;
    let suite = Suite::new(tester, language, "", runner.trivial)?;
    let checked = suite.execute_within("", &[], Extent::AsAsked, Some(Limits::FOR_A_PROJECT.time))?;
    if checked.passed() {
        return Ok(());
    }
    let Runner { language, needs, .. } = runner;
    let advice: String = checked.obstacles.iter().take(1).map(|obstacle| format!("\n{}", obstacle.advice)).collect();
    let verdict = checked.verdict;
    let output = checked.tail();
    Err(Error::Check(format!("{language} tests need {needs}, and an empty one gave {verdict}:\n{output}{advice}")))
}

/// What a case's tests are.
enum Ground<'a> {
    /// A file of its own. It runs in a fresh folder, so that nothing stale can decide the verdict.
    File {
        tester: &'a Tester,
        runner: &'static Runner,
        tests: &'a str,
    },
    Project(Box<Project>),
}

/// It remembers each text's runs, so that a study's arms need not repeat them.
pub struct Suite<'a> {
    ground: Ground<'a>,
    language: Language,
    original: String,
    /// By the text, and whether the run is its second.
    known: HashMap<(String, bool), Checked>,
    /// The runs that went past their first failure.
    whole: HashMap<String, Checked>,
}

impl<'a> Suite<'a> {
    pub fn new(tester: &'a Tester, language: &Language, original: &str, tests: &'a str) -> Result<Self> {
        let runner = Runner::of(language)?;
        Ok(Self::on(Ground::File { tester, runner, tests }, language.clone(), original.into()))
    }

    pub fn of_project(project: Project) -> Self {
        let (language, original) = (Language::of_file(&project.file).unwrap_or_default(), project.original.clone());
        Self::on(Ground::Project(project.into()), language, original)
    }

    fn on(ground: Ground<'a>, language: Language, original: String) -> Self {
        Self { ground, language, original, known: HashMap::new(), whole: HashMap::new() }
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
            let checked = self.execute(code, &[], Extent::Whole)?;
            self.whole.insert(code.into(), checked);
        }
        Ok(self.whole[code].clone())
    }

    fn judge(&mut self, code: &str, is_second: bool) -> Result<Checked> {
        let key = (code.to_owned(), is_second);
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let checked = self.execute(code, &[], Extent::AsAsked)?;
        let finds_none = self.is_python() && checked.verdict == Verdict::Failed(Some(NO_TESTS)) && !checked.has_tests();
        // A revision can hide the tests too, and must not stop the job by that.
        if let Ground::File { tests, .. } = self.ground
            && finds_none
            && (code == self.original || !DEFINES_TEST.is_match(tests))
        {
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
        let tester = match &self.ground {
            Ground::File { tester, .. } => tester,
            Ground::Project(project) => return project.trace(&self.original),
        };
        let tracer = Tracer::new(tester, "solution.py".as_ref())?;
        self.execute(&self.original, &[&tracer.plugin], Extent::AsAsked)?;
        tracer.read()
    }

    /// The original, in Python, and its tests. It lasts until the tester's next.
    pub fn as_project(&self) -> Result<Project> {
        let (tester, tests) = match &self.ground {
            Ground::File { tester, tests, .. } => (tester, *tests),
            Ground::Project(project) => return Ok((**project).clone()),
        };
        let folder = tester.scratch.fill("project", &[("solution.py", &self.original), ("tests.py", tests)])?;
        let tester = Tester::new(tester.limits, &tester.confinement)?.stopped_by(&tester.interrupt);
        Project::new(tester, &folder.join("solution.py"), &self.original, Some(&folder), PYTEST)
    }

    fn is_python(&self) -> bool {
        self.language.name() == "python"
    }

    fn execute(&self, code: &str, plugins: &[&Plugin], extent: Extent) -> Result<Checked> {
        self.execute_within(code, plugins, extent, None)
    }

    /// `time` replaces the tester's limit.
    fn execute_within(
        &self,
        code: &str,
        plugins: &[&Plugin],
        extent: Extent,
        time: Option<Duration>,
    ) -> Result<Checked> {
        let (tester, runner, text_of_tests) = match &self.ground {
            Ground::File { tester, runner, tests } => (tester, runner, *tests),
            Ground::Project(project) => return project.run(code, plugins, extent),
        };
        let Layout { command, files } = (runner.lay_out)(code, text_of_tests);
        let [solution, tests] = ["solution", "tests"].map(|stem| format!("{stem}.{}", self.language.extension()));
        let files = files.iter().map(|(name, text)| (*name, text.as_str()));
        let files: Vec<_> = files.chain([(&*solution, code), (&*tests, text_of_tests)]).collect();
        let prepare = |view: &mut View| {
            view.set(&tester.scratch.fill(FOLDER, &files)?, Access::Write);
            plugins.iter().try_for_each(|plugin| plugin.prepare(view))
        };
        let folder = tester.scratch.root().join(FOLDER);
        let mut job = Job::new(&command, &folder, &prepare);
        job.variables.insert("CALIBREV_TESTED_FILE".into(), folder.join(&solution).display().to_string());
        Plugin::load(plugins, &mut job);
        job.set_extent(extent);
        let mut checked =
            tester.run_within(&job, Limits { time: time.unwrap_or(tester.limits.time), ..tester.limits })?;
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
        self.execute(text, &[], Extent::AsAsked)
    }

    /// Appended tests are all or nothing, so the original's run would add nothing.
    fn is_worth_comparing(&self, _: &Checked) -> bool {
        self.is_python() || matches!(self.ground, Ground::Project(_))
    }

    fn has_later_step(&self) -> bool {
        matches!(&self.ground, Ground::Project(project) if has_later_step(&project.command))
    }
}
