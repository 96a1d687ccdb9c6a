//! The first run of the tests: which fail, and which statements they execute.

use std::collections::HashMap;
use std::path::Path;

use super::probe::{Fault, Function, Job, Probe, Statement, Test, TestEnd};
use crate::edit::source::LineSpan;
use crate::support::error::{Error, Result};
use crate::verify::Verdict;
use crate::verify::failure;

/// A statement within a function.
pub struct Place {
    /// An index into [`Survey::functions`].
    pub function: usize,
    pub statement: Statement,
    /// Its Ochiai score by coverage.
    pub coverage: f64,
    pub is_in_scope: bool,
}

impl Place {
    pub fn span(&self) -> LineSpan {
        LineSpan::of(self.statement.line - 1..self.statement.end_line)
    }

    /// Only these can be blamed.
    pub fn is_suspect(&self) -> bool {
        self.is_in_scope && self.coverage > 0.0
    }
}

pub struct Survey {
    pub functions: Vec<Function>,
    /// By line, with one for each line.
    pub places: Vec<Place>,
    /// Without the skipped ones.
    pub tests: Vec<Test>,
    /// What a model is told of the first failure.
    pub failure: String,
    /// The flags that might help tests which fail for being confined.
    pub advice: Vec<String>,
}

/// For something that `failing` of `all_failing` tests share with `passing` others.
pub fn ochiai(failing: usize, passing: usize, all_failing: usize) -> f64 {
    // One division of integers makes equal scores equal floats.
    ((failing * failing) as f64 / (all_failing * (failing + passing)).max(1) as f64).sqrt()
}

impl Survey {
    /// Fails unless some test fails and executes lines of `scope`. `name` is the file's, for messages.
    pub fn take(probe: Probe, name: &Path, code: &str, scope: Option<LineSpan>) -> Result<Self> {
        let mut run = probe.run(code, &Job { surveys: true, ..Job::default() })?;
        failure::require_fair(&run.checked)?;
        match run.fault {
            Some(Fault::Syntax { line, reason }) => {
                return Err(Error::row(name, line, format!("this is not valid Python: {reason}")));
            }
            Some(Fault::Other(reason)) => {
                probe.project.require_verdict(&run.checked)?;
                return Err(Error::Input(reason));
            }
            None => {}
        }
        run.tests.retain(|test| test.outcome != TestEnd::Skipped);
        let all_failing = run.tests.iter().filter(|test| test.fails()).count();
        if all_failing == 0 {
            let count = run.tests.len();
            return Err(Error::Input(format!(
                "no test fails ({count} passed), so there is no fault to find; add a test that shows it"
            )));
        }

        let executed: HashMap<_, _> = run.coverage.tests.iter().map(|test| (&test.name, &test.lines)).collect();
        let place = |function: usize, statement: &Statement| {
            let lines = statement.line..=statement.end_line;
            let runs = |test: &&Test| executed.get(&test.name).is_some_and(|own| own.range(lines.clone()).count() > 0);
            let (failing, passing): (Vec<&Test>, Vec<_>) = run.tests.iter().filter(runs).partition(|test| test.fails());
            Place {
                function,
                statement: statement.clone(),
                coverage: ochiai(failing.len(), passing.len(), all_failing),
                is_in_scope: scope.is_none_or(|scope| scope.numbers().contains(&statement.line)),
            }
        };
        let mut places: Vec<Place> = (run.functions.iter().enumerate())
            .flat_map(|(index, function)| function.statements.iter().map(move |statement| (index, statement)))
            .map(|(index, statement)| place(index, statement))
            .collect();
        places.sort_by_key(|place| place.statement.line);
        places.dedup_by_key(|place| place.statement.line);

        let is_endless = run.tests.iter().any(|test| test.outcome == TestEnd::Endless);
        let verdict = if is_endless { Verdict::TimedOut } else { run.checked.verdict };
        let advice = failure::advice(&run.checked);
        let failure = failure::summary(&run.checked.with_verdict(verdict));
        if !places.iter().any(Place::is_suspect) {
            let within = scope.map_or("a function".into(), |scope| format!("lines {scope}"));
            let reason = format!(
                "no failing test executes {within} of it. That is so too if they import another copy of the file (see \
                 --project), if it runs only in a subprocess or in a fixture that an earlier test set up, or if another \
                 tracer, such as pytest-cov, is on. {failure}"
            );
            return Err(Error::file(name, reason));
        }
        Ok(Self { functions: run.functions, places, tests: run.tests, failure, advice })
    }

    pub fn failing(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().filter(|test| test.fails())
    }

    pub fn endless(&self) -> Vec<&str> {
        self.tests.iter().filter(|test| test.outcome == TestEnd::Endless).map(|test| &*test.name).collect()
    }

    /// The place that holds `line`.
    pub fn place_of(&self, line: usize) -> Option<usize> {
        self.places.iter().position(|place| place.span().numbers().contains(&line))
    }
}
