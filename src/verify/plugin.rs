//! Python code that a test command loads, with nothing to install in the user's interpreter.

use std::path::PathBuf;
use std::{env, fs};

use super::confine::{Access, View};
use super::scratch::setup_error;
use super::tester::{Job, Tester, read_log};
use crate::support::error::Result;

/// The file, beside its code, to which a plugin appends what it finds.
const LOG: &str = "log";

pub struct Plugin {
    folder: PathBuf,
    module: &'static str,
    variables: Vec<(String, String)>,
}

impl Plugin {
    /// pytest imports `module` from among `files`. It replaces the `tester`'s last plugin of that name.
    pub fn new(tester: &Tester, module: &'static str, files: &[(&str, &str)]) -> Result<Self> {
        Ok(Self { folder: tester.scratch.fill(&format!("plugins/{module}"), files)?, module, variables: Vec::new() })
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.variables.push((variable.into(), value.to_string()));
    }

    pub fn log(&self) -> Result<String> {
        read_log(&self.folder.join(LOG))
    }

    /// Empties its log for a run.
    pub(super) fn prepare(&self, view: &mut View) -> Result<()> {
        let log = self.folder.join(LOG);
        fs::write(&log, "").map_err(|error| setup_error("cannot write a plugin's log", error))?;
        view.set(&self.folder, Access::Read);
        view.set(&log, Access::Write);
        Ok(())
    }

    /// Makes `job` load `plugins`.
    pub(super) fn load(plugins: &[&Self], job: &mut Job) {
        if !plugins.is_empty() {
            let modules: Vec<_> =
                plugins.iter().map(|own| own.module.into()).chain(env::var("PYTEST_PLUGINS")).collect();
            job.variables.insert("PYTEST_PLUGINS".into(), modules.join(","));
            job.variables.extend(plugins.iter().flat_map(|own| own.variables.clone()));
            job.python_path.extend(plugins.iter().map(|own| own.folder.clone()));
        }
    }
}
