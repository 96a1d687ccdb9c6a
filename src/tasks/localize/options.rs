//! How a fault is localized, and the test command that follows from it.

use std::path::PathBuf;
use std::time::Duration;

use super::document::Constraints;
use super::outcome::Ranking;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::tasks::sarif;
use crate::verify::{Confinement, Limits, Project};

/// How a fault is localized. Start from [`LocalizeOptions::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LocalizeOptions {
    /// Files or folders of pytest tests, each perhaps with `::name`.
    pub tests: Vec<String>,
    /// An interpreter that has pytest.
    pub python: PathBuf,
    /// The folder to copy. By default the file's repository, or else the working folder.
    pub project: Option<PathBuf>,
    /// In place of those that a model would propose.
    pub constraints: Option<Constraints>,
    /// The function that the constraints are about, in place of the document's own.
    pub function: Option<String>,
    /// The evidence that orders the lines.
    pub ranking: Ranking,
    /// Try patches at the best lines. Never done for [`Ranking::Coverage`].
    pub verify: bool,
    /// The most patches to test at each line.
    pub attempts: usize,
    /// The processor time after which one test counts as endless, and so as failing.
    pub test_time: Duration,
    /// For each run of the tests.
    pub limits: Limits,
    /// What the tests may see and change.
    pub confinement: Confinement,
    /// Where to write the constraints, as soon as they are known.
    pub save_constraints: Option<PathBuf>,
    /// Where to write the result in SARIF.
    pub sarif: Option<PathBuf>,
}

impl LocalizeOptions {
    /// `tests` are files or folders as pytest takes them, perhaps with `::name`.
    pub fn new(tests: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            tests: tests.into_iter().map(Into::into).collect(),
            python: "python3".into(),
            project: None,
            constraints: None,
            function: None,
            ranking: Ranking::default(),
            verify: true,
            attempts: 4,
            test_time: Duration::from_secs(10),
            limits: Limits::FOR_A_PROJECT,
            confinement: Confinement::default(),
            save_constraints: None,
            sarif: None,
        }
    }

    /// Whether [`Localizer::locate`](crate::Localizer::locate) needs a model.
    pub fn needs_model(&self) -> bool {
        self.ranking != Ranking::Coverage && (self.verify || self.constraints.is_none())
    }

    /// A slip in a command must not destroy its input, nor show only after the model's work.
    pub(super) fn validate(&self) -> Result<()> {
        if self.ranking == Ranking::Coverage && (self.constraints.is_some() || self.save_constraints.is_some()) {
            return Err(Error::Input("--ranking coverage uses no constraints; choose another ranking".into()));
        }
        if let Some(path) = &self.save_constraints {
            files::require_replaceable(path, |old| Constraints::parse(old).is_ok(), "a document of constraints")?;
        }
        self.sarif.iter().try_for_each(|path| sarif::require_replaceable(path))
    }

    /// With absolute paths, which the project leads into its copy.
    pub(super) fn command(&self, project: &Project) -> Result<String> {
        // A virtual environment's interpreter is a link, and must not be resolved.
        let is_path = self.python.components().count() > 1;
        let python = if is_path { std::path::absolute(&self.python) } else { Ok(self.python.clone()) };
        let mut words = vec![python.map_err(|error| Error::file(&self.python, error))?.display().to_string()];
        words.extend(["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"].map(String::from));
        for test in &self.tests {
            let (path, name) = test.split_at(test.find("::").unwrap_or(test.len()));
            words.push(format!("{}{name}", project.copied(path.as_ref())?.display()));
        }
        shlex::try_join(words.iter().map(String::as_str)).map_err(|error| Error::Input(error.to_string()))
    }
}
