//! The calls that run a model or tests.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{mem, process};

use calibrev::cli::flags;
use calibrev::{Case, Error, ReviewTests, Token};
use pyo3::prelude::*;
use serde_json::json;

use crate::errors::exception;

#[pyclass(frozen, module = "calibrev._native")]
pub struct Interrupt(calibrev::Interrupt);

#[pymethods]
impl Interrupt {
    #[new]
    fn new() -> Self {
        Self(calibrev::Interrupt::default())
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

#[pyclass(frozen, module = "calibrev._native")]
pub struct Revision {
    inner: calibrev::Revision,
    /// Apart from the rest, since they are most of it and are seldom read.
    tokens: Vec<Token>,
}

impl From<calibrev::Revision> for Revision {
    fn from(mut inner: calibrev::Revision) -> Self {
        Self { tokens: mem::take(&mut inner.tokens), inner }
    }
}

#[pymethods]
impl Revision {
    fn json(&self) -> String {
        self.inner.to_json(false).to_string()
    }

    fn tokens(&self) -> String {
        json!(self.tokens).to_string()
    }
}

#[pyclass(frozen, module = "calibrev._native")]
pub struct Repair(calibrev::Repair);

#[pymethods]
impl Repair {
    fn json(&self) -> String {
        self.0.to_json().to_string()
    }

    fn fix(&self) -> Option<Revision> {
        self.0.fix.clone().map(Revision::from)
    }

    fn save(&self) -> PyResult<()> {
        self.0.save().map_err(exception)
    }
}

#[pyclass(frozen, module = "calibrev._native")]
pub struct Reviser {
    inner: calibrev::Reviser,
    process: u32,
}

/// What to revise: the file, if there is one, the fields of a case as JSON, and a function's name.
#[derive(FromPyObject)]
pub struct Subject(Option<PathBuf>, String, Option<String>);

impl Subject {
    fn case(&self) -> Result<Case, Error> {
        let Self(file, fields, function) = self;
        let mut case: Case = serde_json::from_str(fields).map_err(|error| Error::Input(error.to_string()))?;
        if let Some(read) = file.as_ref().map(Case::from_file).transpose()? {
            case.code = read.code;
            case.id = read.id;
            case.language = case.language.or(read.language);
        }
        function.iter().try_for_each(|name| case.select_function(name))?;
        Ok(case)
    }
}

impl Reviser {
    /// A forked child has none of the engine's threads, and would wait for them for ever.
    fn here(&self) -> Result<&calibrev::Reviser, Error> {
        let forked = || Error::Input("a Reviser does not survive a fork; make one in each process".into());
        (self.process == process::id()).then_some(&self.inner).ok_or_else(forked)
    }
}

#[pymethods]
impl Reviser {
    #[new]
    fn new(py: Python, flags: Vec<OsString>) -> PyResult<Self> {
        let inner = py.detach(|| flags::reviser(flags)).map_err(exception)?;
        Ok(Self { inner, process: process::id() })
    }

    /// The outcome without its revisions, and those. `observe` is called with each one and its warnings as it is found.
    fn revise(
        &self,
        py: Python,
        subject: Subject,
        workload: Option<&str>,
        interrupt: &Interrupt,
        observe: Option<Py<PyAny>>,
    ) -> PyResult<(String, Vec<Revision>)> {
        let observe = |revision: &calibrev::Revision, warnings: &[String]| {
            let Some(observe) = &observe else { return };
            Python::attach(|py| {
                if let Err(error) = observe.call1(py, (Revision::from(revision.clone()), warnings)) {
                    error.write_unraisable(py, None);
                }
            });
        };
        let outcome = py.detach(|| self.here()?.revise_observed(&subject.case()?, workload, &interrupt.0, observe));
        let mut outcome = outcome.map_err(exception)?;
        outcome.prompt_ids.clear();
        let revisions = outcome.revisions.drain(..).map(Revision::from).collect();
        Ok((outcome.to_json(false).to_string(), revisions))
    }

    fn repair(
        &self,
        py: Python,
        subject: Subject,
        workload: Option<String>,
        flags: Vec<OsString>,
        interrupt: &Interrupt,
    ) -> PyResult<Repair> {
        let repair = || {
            let mut options = flags::repair_options(flags)?;
            options.interrupt = interrupt.0.clone();
            options.workload = workload;
            let case = subject.case()?;
            match &subject.0 {
                Some(file) => self.here()?.repair(&case, file, &options, |_| ()),
                None => self.here()?.repair_project(case.instruction.as_deref(), &options, |_| ()),
            }
        };
        py.detach(repair).map(Repair).map_err(exception)
    }

    fn feedback(&self, py: Python, revision: &Revision, correct: bool) -> PyResult<()> {
        py.detach(|| self.here()?.feedback(&revision.inner, correct)).map_err(exception)
    }
}

/// As JSON, for a sidecar.
#[pyfunction]
pub fn case(py: Python, subject: Subject) -> PyResult<String> {
    py.detach(|| subject.case()).map(|case| json!(case).to_string()).map_err(exception)
}

#[pyfunction]
pub fn workload_of(py: Python, file: Option<PathBuf>, project: Option<PathBuf>) -> String {
    py.detach(|| calibrev::workload_of(file.as_deref(), project.as_deref()))
}

#[pyfunction]
pub fn run(py: Python, words: Vec<OsString>, interrupt: &Interrupt) -> PyResult<String> {
    py.detach(|| flags::run(words, &interrupt.0)).map(|progress| json!(progress).to_string()).map_err(exception)
}

#[pyfunction]
pub fn run_tests(
    py: Python,
    file: PathBuf,
    text: Option<&str>,
    flags: Vec<OsString>,
    interrupt: &Interrupt,
) -> PyResult<String> {
    let run = || {
        let mut options = flags::repair_options(flags)?;
        options.interrupt = interrupt.0.clone();
        ReviewTests::run(&options.test, file, text, &options.of_project())
    };
    py.detach(run).map(|tests| json!(tests).to_string()).map_err(exception)
}
