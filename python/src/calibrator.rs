//! The calls that work on rows.

use std::mem;
use std::path::PathBuf;
use std::process;
use std::sync::{Arc, Mutex};

use calibrev::{Cutoffs, Error, FitOptions};
use clap::ValueEnum;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::json;

use crate::errors::exception;

#[pyclass(frozen, module = "calibrev._native")]
pub struct Traces(calibrev::Traces);

#[pymethods]
impl Traces {
    /// From JSON Lines.
    #[new]
    fn new(py: Python, text: &str, columns: Vec<String>) -> PyResult<Self> {
        py.detach(|| calibrev::Traces::from_text("X", text, &columns)).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn read(py: Python, paths: Vec<PathBuf>, columns: Vec<String>) -> PyResult<Self> {
        py.detach(|| calibrev::Traces::read_with_columns(paths, &columns)).map(Self).map_err(exception)
    }
}

#[pyclass(frozen, module = "calibrev._native")]
pub struct Calibrator(calibrev::Calibrator);

/// The estimator's parameters of these names.
#[derive(FromPyObject)]
struct Parameters {
    method: String,
    raw_score: Option<String>,
    label: Option<String>,
    precision: Option<f64>,
    name: Option<String>,
    start_from: Option<PathBuf>,
}

impl Parameters {
    fn options(self) -> Result<FitOptions, Error> {
        let mut options = FitOptions::default();
        options.method = choice("method", &self.method)?;
        options.score = self.raw_score.map(|name| choice("raw_score", &name)).transpose()?;
        options.label = self.label.map(|name| choice("label", &name)).transpose()?;
        options.precision = self.precision;
        options.name = self.name;
        options.start_from = self.start_from.map(calibrev::Calibrator::named).transpose()?;
        Ok(options)
    }
}

fn choice<T: ValueEnum>(parameter: &str, name: &str) -> Result<T, Error> {
    T::from_str(name, false).map_err(|_| {
        let names = T::value_variants().iter().filter_map(|one| Some(one.to_possible_value()?.get_name().to_owned()));
        Error::Input(format!("`{parameter}` is {name:?}, and must be one of {}", Vec::from_iter(names).join(", ")))
    })
}

#[pymethods]
impl Calibrator {
    /// From a file's text.
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        calibrev::Calibrator::from_text(text).map(Self).map_err(exception)
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_text(),)
    }

    #[staticmethod]
    fn named(name: PathBuf) -> PyResult<Self> {
        calibrev::Calibrator::named(name).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn fit(py: Python, traces: &Traces, parameters: Parameters) -> PyResult<Self> {
        in_pool(py, || calibrev::Calibrator::fit(&traces.0, &parameters.options()?)).map(Self)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(exception)
    }

    fn columns(&self) -> Vec<String> {
        self.0.columns()
    }

    fn summary(&self) -> String {
        calibrev::cli::summary(&self.0).to_string()
    }

    /// Each row's confidence, and the warnings of all.
    fn apply(&self, py: Python, traces: &Traces) -> PyResult<(Vec<Option<f64>>, Vec<String>)> {
        let judgements = in_pool(py, || self.0.apply(&traces.0, Cutoffs::default()))?;
        let confidences = judgements.iter().map(|one| one.confidence.map(|own| own.probability())).collect();
        Ok((confidences, judgements.into_iter().flat_map(|one| one.warnings).collect()))
    }

    /// Each prior's confidence, and its range.
    fn correct(&self, py: Python, bugs: Vec<Vec<(f64, bool)>>, priors: Vec<f64>) -> Vec<[f64; 3]> {
        let corrections = py.detach(|| self.0.correct(&bugs, &priors));
        corrections.iter().map(|one| [one.confidence, one.range[0], one.range[1]]).collect()
    }

    fn evaluate(&self, py: Python, traces: &Traces) -> PyResult<String> {
        in_pool(py, || self.0.evaluate(&traces.0)).map(|figures| json!(figures).to_string())
    }
}

/// The raw scores of a row, both as JSON.
#[pyfunction]
pub fn scores(row: &str) -> PyResult<String> {
    let traces = calibrev::Traces::from_text("the scores' input", row, &[]).map_err(exception)?;
    Ok(json!(traces.scores().next()).to_string())
}

/// Rayon's own pool would leave a forked child, as `multiprocessing` makes, waiting for threads that it does not have.
fn in_pool<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut held = POOL.lock().expect("no holder panics");
    let pool = match held.as_ref().filter(|(owner, _)| *owner == process::id()) {
        Some((_, pool)) => pool.clone(),
        None => {
            let built = ThreadPoolBuilder::new().build();
            let pool = Arc::new(built.map_err(|error| exception(Error::Temporary(error.to_string())))?);
            // To drop a parent's pool would take its locks.
            mem::forget(held.replace((process::id(), pool.clone())));
            pool
        }
    };
    drop(held);
    py.detach(|| pool.install(work)).map_err(exception)
}
