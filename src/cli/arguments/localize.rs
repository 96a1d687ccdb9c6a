//! Flags of `localize`.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::{Constraints, Error, LocalizeOptions, ProjectOptions, Ranking};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::code::CodeArguments;
use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::record::RecordArguments;
use super::values::{seconds, within};

#[derive(Args)]
pub struct LocalizeArguments {
    /// A Python file whose lines are ranked; without it, the project's functions are
    #[arg(requires = "tests")]
    pub file: Option<PathBuf>,
    /// Without FILE, a shell command whose tests fail; no model is loaded
    #[arg(long, value_name = "CMD", env = "CALIBREV_TEST", required_unless_present = "file")]
    pub test: Option<String>,
    #[command(flatten)]
    pub code: CodeArguments,
    /// With FILE, a file or folder of pytest tests, or FILE::name; repeat it for more
    #[arg(long, value_name = "TESTFILE", env = "CALIBREV_TESTS")]
    tests: Vec<String>,
    /// Check these saved constraints, and do not ask the model for any
    #[arg(long, value_name = "FILE.json", env = "CALIBREV_CONSTRAINTS")]
    constraints: Option<PathBuf>,
    /// The evidence that orders the lines
    #[arg(long, env = "CALIBREV_RANKING", default_value = "combined")]
    ranking: Ranking,
    /// Try no patches
    #[arg(long, env = "CALIBREV_NO_VERIFY", value_parser = BoolishValueParser::new())]
    no_verify: bool,
    /// The most patches to test at each of the best five lines [default: 4]
    #[arg(long, value_name = "N", env = "CALIBREV_ATTEMPTS", value_parser = within(1000))]
    attempts: Option<usize>,
    /// Save the constraints, to edit them or check them again
    #[arg(long, value_name = "FILE.json", env = "CALIBREV_SAVE_CONSTRAINTS")]
    save_constraints: Option<PathBuf>,
    /// Also write the best five as SARIF 2.1.0, with confirmed patches as fixes
    #[arg(long, value_name = "FILE.sarif", env = "CALIBREV_SARIF")]
    pub sarif: Option<PathBuf>,
    /// An interpreter that has pytest
    #[arg(long, value_name = "PATH", env = "CALIBREV_PYTHON", default_value = "python3")]
    python: PathBuf,
    /// The folder that the tests need [default: the repository, or the working folder]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    project: Option<PathBuf>,
    /// The processor time after which one test counts as endless and failing [default: 10]
    ///
    /// What it violated by then is evidence. After one such test, the others get 1 s, or ten times the slowest that ended.
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TEST_TIMEOUT", value_parser = seconds)]
    test_timeout: Option<Duration>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub record: RecordArguments,
}

impl LocalizeArguments {
    pub fn project_options(&self) -> Result<ProjectOptions, Error> {
        self.code.require_no_part()?;
        if self.constraints.is_some() || self.save_constraints.is_some() {
            return Err(Error::Input("constraints need a FILE".into()));
        }
        Ok(self.limits.of_project(self.project.clone()))
    }

    pub fn options(&self) -> Result<LocalizeOptions, Error> {
        let mut options = LocalizeOptions::new(&self.tests);
        options.save_constraints = self.save_constraints.clone();
        options.sarif = self.sarif.clone();
        options.constraints = self.constraints.as_ref().map(Constraints::load).transpose()?;
        options.ranking = self.ranking;
        options.verify = !self.no_verify;
        options.function = self.code.function.clone();
        options.python = self.python.clone();
        options.project = self.project.clone();
        options.attempts = self.attempts.unwrap_or(options.attempts);
        options.test_time = self.test_timeout.unwrap_or(options.test_time);
        self.limits.apply(&mut options.limits);
        options.confinement = self.limits.confinement();
        Ok(options)
    }
}
