//! One run of the tests under our pytest plugin, whose source lies beside this file.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::error::{Error, Result};
use crate::support::files;
use crate::verify::{Checked, Coverage, Plugin, Project, Tracer, Verdict};

macro_rules! package {
    ($($name:literal),*) => { [$((concat!("calibrev_probe/", $name), include_str!($name))),*] };
}

const PACKAGE: [(&str, &str); 11] = package![
    "__init__.py",
    "anchors.py",
    "claims.py",
    "clock.py",
    "constraints.py",
    "instrument.py",
    "interpreter.py",
    "outline.py",
    "plugin.py",
    "values.py",
    "watch.py"
];

/// What the plugin is asked to do.
#[derive(Default, Serialize)]
pub struct Job<'a> {
    /// Describe the file and the tests, and trace the lines that each executes.
    pub surveys: bool,
    pub constraints: &'a [Value],
    /// The function of those that name none.
    pub function: Option<&'a str>,
    /// Tests that are known not to end, and so get little time.
    pub endless: Vec<&'a str>,
    pub stops_at_endless: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Function {
    pub name: String,
    pub line: usize,
    pub end_line: usize,
    /// Its parameters, and the outer variables that it reads.
    pub given: Vec<String>,
    pub attributes: Vec<String>,
    pub statements: Vec<Statement>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Statement {
    pub line: usize,
    /// For a compound statement, the end of its header.
    pub end_line: usize,
    pub kind: StatementKind,
    pub binds: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatementKind {
    Return,
    If,
    /// It computes nothing: `pass`, a definition, an import, or logging.
    Inert,
    Other,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub enum Placement {
    Rejected { rejected: String },
    Placed { region: String, lines: Vec<usize> },
}

#[derive(Debug, Clone, Deserialize)]
pub struct Test {
    pub name: String,
    pub outcome: TestEnd,
    pub message: String,
    pub source: String,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestEnd {
    Passed,
    Failed,
    Endless,
    Skipped,
}

impl Test {
    pub fn fails(&self) -> bool {
        [TestEnd::Failed, TestEnd::Endless].contains(&self.outcome)
    }
}

/// How one constraint fared at one line in one test.
#[derive(Debug, Clone, Deserialize)]
pub struct Finding {
    pub constraint: usize,
    pub line: usize,
    pub state: State,
    #[serde(default)]
    pub values: Vec<(String, String)>,
    pub error: Option<String>,
}

/// The most telling last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Held,
    /// It held until its steps ran out.
    CutShort,
    Errored,
    Violated,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    SyntaxError { line: usize, reason: String },
    ImportFailed { name: String, reason: String },
    Outline { functions: Vec<Function> },
    Placed { placements: Vec<Placement> },
    Instrumented {},
    Test(Test),
    Finished { whole: bool },
}

pub struct Run {
    pub checked: Checked,
    pub coverage: Coverage,
    pub functions: Vec<Function>,
    pub placements: Vec<Placement>,
    pub tests: Vec<Test>,
    /// Whether the file was imported with its checks.
    pub instrumented: bool,
    /// Why the tests tell nothing, if so.
    pub fault: Option<Fault>,
}

pub enum Fault {
    Syntax { line: usize, reason: String },
    Other(String),
}

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub project: &'a Project,
    /// The processor time after which a test counts as endless.
    pub test_time: Duration,
}

impl Probe<'_> {
    pub fn run(&self, text: &str, job: &Job) -> Result<Run> {
        let mut settings = serde_json::json!(job);
        settings["target"] = self.project.copied_file().to_string_lossy().into();
        // The checks' own time must not make a slow test look endless.
        let allowance = if job.constraints.is_empty() { 1.0 } else { 5.0 };
        settings["seconds"] = (allowance * self.test_time.as_secs_f64()).into();
        let settings = settings.to_string();
        let mut plugin = Plugin::new(
            &self.project.checkout.tester,
            "calibrev_probe.plugin",
            &[&PACKAGE[..], &[("job.json", &settings)]].concat(),
        )?;
        // Runs are compared, so sets must keep their order.
        plugin.set("PYTHONHASHSEED", std::env::var("PYTHONHASHSEED").unwrap_or("0".into()));
        let tracer =
            job.surveys.then(|| Tracer::new(&self.project.checkout.tester, &self.project.copied_file())).transpose()?;
        let plugins: Vec<&Plugin> = [&plugin].into_iter().chain(tracer.as_ref().map(|tracer| &tracer.plugin)).collect();
        let checked = self.project.test_with(text, &plugins)?;
        let coverage = tracer.map(Tracer::read).transpose()?.unwrap_or_default();

        let (functions, placements, tests) = Default::default();
        let mut run = Run { checked, coverage, functions, placements, tests, instrumented: false, fault: None };
        let mut finished = false;
        // A kill can tear the last line.
        for line in plugin.log()?.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            match files::parse_json(line).map_err(|reason| Error::Check(format!("the plugin's log: {reason}")))? {
                Event::SyntaxError { line, reason } => run.fault = Some(Fault::Syntax { line, reason }),
                Event::ImportFailed { name, reason } => {
                    run.fault.get_or_insert(Fault::Other(format!("the tests in {name} fail on import: {reason}")));
                }
                Event::Outline { functions } => run.functions = functions,
                Event::Placed { placements } => run.placements = placements,
                Event::Instrumented {} => run.instrumented = true,
                Event::Test(test) => run.tests.push(test),
                Event::Finished { whole } => finished = whole,
            }
        }
        if !finished && run.fault.is_none() {
            run.fault = Some(Fault::Other(unfinished(&run)));
        }
        Ok(run)
    }
}

fn unfinished(run: &Run) -> String {
    let point = run.tests.last().map_or("before any test ended".into(), |test| format!("after {}", test.name));
    match run.checked.verdict {
        Verdict::TimedOut => format!(
            "pytest ran out of time {point}. An import may never end, or a test may wait for ever; \
             if they are only slow, raise --timeout"
        ),
        Verdict::TooMuchOutput => format!("the tests printed more than --output-limit {point}"),
        _ if run.checked.output.contains("while loading conftest") => {
            format!("the tests fail on import:\n{}", run.checked.tail())
        }
        verdict => format!("pytest did not run to its end ({verdict}, {point}):\n{}", run.checked.tail()),
    }
}
