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
    /// The one that pytest imports.
    module: Option<&'static str>,
    variables: Vec<(String, String)>,
}

impl Plugin {
    /// pytest imports `module` from among `files`. It replaces the `tester`'s last plugin of that name.
    pub fn new(tester: &Tester, module: &'static str, files: &[(&str, &str)]) -> Result<Self> {
        Ok(Self { module: Some(module), ..Self::for_witness(tester, module, files)? })
    }

    /// No runner imports it: it is found through its variables.
    pub(super) fn for_witness(tester: &Tester, name: &str, files: &[(&str, &str)]) -> Result<Self> {
        Ok(Self {
            folder: tester.scratch.fill(&format!("plugins/{name}"), files)?,
            module: None,
            variables: Vec::new(),
        })
    }

    pub(super) fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    pub(super) fn log_path(&self) -> PathBuf {
        self.path(LOG)
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.variables.push((variable.into(), value.to_string()));
    }

    pub fn log(&self) -> Result<String> {
        read_log(&self.log_path())
    }

    /// Empties its log for a run.
    pub(super) fn prepare(&self, view: &mut View) -> Result<()> {
        let log = self.log_path();
        fs::write(&log, "").map_err(|error| setup_error("cannot write a plugin's log", error))?;
        view.set(&self.folder, Access::Read);
        view.set(&log, Access::Write);
        Ok(())
    }

    /// Makes `job` load `plugins`.
    pub(super) fn load(plugins: &[&Self], job: &mut Job) {
        job.variables.extend(plugins.iter().flat_map(|own| own.variables.clone()));
        let imported: Vec<(&str, &PathBuf)> =
            plugins.iter().filter_map(|own| Some((own.module?, &own.folder))).collect();
        if !imported.is_empty() {
            let modules: Vec<_> =
                imported.iter().map(|&(module, _)| module.into()).chain(env::var("PYTEST_PLUGINS")).collect();
            job.variables.insert("PYTEST_PLUGINS".into(), modules.join(","));
            job.python_path.extend(imported.iter().map(|&(_, folder)| folder.clone()));
        }
    }
}
