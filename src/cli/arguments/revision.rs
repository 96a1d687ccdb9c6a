//! Flags of `revise` and `score`.

use std::path::{Path, PathBuf};

use calibrev::{Error, ReviewOptions, Reviser};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::code::CodeArguments;
use super::cutoffs::CutoffArguments;
use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::record::RecordArguments;
use super::values::{probability, within};

#[derive(Args)]
pub struct ReviseArguments {
    /// The code, or - for stdin
    pub file: PathBuf,
    #[command(flatten)]
    pub request: RequestArguments,
    /// How many distinct revisions to propose, up to 64 [default: 1]
    #[arg(long, value_name = "N", env = "CALIBREV_CANDIDATES", value_parser = within(64))]
    pub candidates: Option<usize>,
    /// Save the best revision over FILE, unless it has an objection
    #[arg(long, env = "CALIBREV_WRITE", value_parser = BoolishValueParser::new())]
    pub write: bool,
    /// With --write, save only at this confidence or above
    #[arg(long, value_name = "P", env = "CALIBREV_MIN_CONFIDENCE", value_parser = probability)]
    pub min_confidence: Option<f64>,
}

#[derive(Args)]
pub struct ScoreArguments {
    /// The code before the edit, or - for stdin
    #[arg(required_unless_present = "diff", requires = "revised")]
    pub file: Option<PathBuf>,
    /// The whole file after the edit, or - for stdin
    pub revised: Option<PathBuf>,
    /// In their place, a unified diff or - for stdin; the project may hold either side
    #[arg(long, value_name = "PATCH", env = "CALIBREV_DIFF", conflicts_with = "file")]
    pub diff: Option<PathBuf>,
    #[command(flatten)]
    pub request: RequestArguments,
    /// Exit with 1 under this confidence
    #[arg(long, value_name = "P", env = "CALIBREV_MIN_CONFIDENCE", value_parser = probability)]
    pub min_confidence: Option<f64>,
    /// With --diff, let --min-confidence pass over changes that are not judged, such as a new file
    #[arg(long, env = "CALIBREV_ALLOW_UNJUDGED", value_parser = BoolishValueParser::new())]
    allow_unjudged: bool,
    /// Also run these tests on the edit, and learn from their verdict
    #[arg(long, value_name = "CMD", env = "CALIBREV_TEST")]
    test: Option<String>,
    /// With --diff, also write the doubtful parts as SARIF 2.1.0
    #[arg(long, value_name = "FILE.sarif", env = "CALIBREV_SARIF")]
    sarif: Option<PathBuf>,
    /// With --diff, also write a summary in Markdown
    #[arg(long, value_name = "FILE.md", env = "CALIBREV_SUMMARY")]
    summary: Option<PathBuf>,
    /// The folder that the diff changes [default: the working folder's repository, or that folder]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    pub project: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArguments,
}

impl ScoreArguments {
    pub fn review_options(&self) -> ReviewOptions {
        let mut options = ReviewOptions::default();
        options.instruction = self.request.code.instruction.clone();
        options.task = self.request.task.clone();
        options.test = self.test.clone();
        options.project = self.limits.of_project(self.project.clone());
        options.min_confidence = self.min_confidence;
        options.allow_unjudged = self.allow_unjudged;
        options.sarif = self.sarif.clone();
        options.summary = self.summary.clone();
        options
    }
}

#[derive(Args)]
pub struct RequestArguments {
    #[command(flatten)]
    pub code: CodeArguments,
    /// repair, vulnerability, refinement or your own name; it selects the calibrator [default: repair]
    #[arg(long, env = "CALIBREV_TASK")]
    pub task: Option<String>,
    /// Add the prompt's ids and every scored token to the output
    #[arg(long, env = "CALIBREV_TOKENS", value_parser = BoolishValueParser::new())]
    pub tokens: bool,
    #[command(flatten)]
    pub cutoffs: CutoffArguments,
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub record: RecordArguments,
}

impl RequestArguments {
    pub fn reviser(&self, file: Option<&Path>, project: Option<&Path>) -> Result<Reviser, Error> {
        self.model.reviser(self.cutoffs.cutoffs()?, self.record.of_project(file, project))
    }
}
