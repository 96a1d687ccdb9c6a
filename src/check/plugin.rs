//! Python code that a test command loads, with nothing to install in the user's interpreter.

use std::{env, fs};

use super::{check_error, scratch};
use crate::error::Result;

/// The file, beside its code, to which a plugin appends what it finds.
const LOG: &str = "log";

pub struct Plugin {
    folder: tempfile::TempDir,
    module: &'static str,
    variables: Vec<(String, String)>,
}

impl Plugin {
    /// pytest imports `module` from among `files`.
    pub fn new(module: &'static str, files: &[(&str, &str)]) -> Result<Self> {
        Ok(Self { folder: scratch(&[files, &[(LOG, "")]].concat())?, module, variables: Vec::new() })
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.variables.push((variable.into(), value.to_string()));
    }

    pub fn log(&self) -> Result<String> {
        fs::read_to_string(self.folder.path().join(LOG)).map_err(check_error)
    }

    /// What a command needs to load `plugins`, given the `PYTHONPATH` that it would have had.
    pub(super) fn variables(plugins: &[&Self], python_path: Option<String>) -> Vec<(String, String)> {
        if plugins.is_empty() {
            return Vec::new();
        }
        let folders: Vec<_> =
            plugins.iter().map(|own| own.folder.path().display().to_string()).chain(python_path).collect();
        let modules: Vec<_> = plugins.iter().map(|own| own.module.into()).chain(env::var("PYTEST_PLUGINS")).collect();
        let loading = [("PYTHONPATH".into(), folders.join(":")), ("PYTEST_PLUGINS".into(), modules.join(","))];
        plugins.iter().flat_map(|own| own.variables.clone()).chain(loading).collect()
    }
}
