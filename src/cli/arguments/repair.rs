//! Flags of `repair`.

use std::path::PathBuf;

use calibrev::{Cutoffs, Error, RepairOptions, Reviser, ScanOptions, Strategy};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::code::CodeArguments;
use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::record::RecordArguments;
use super::values::{probability, seconds, within};

#[derive(Args)]
pub struct RepairArguments {
    /// The code to revise; without it, the likeliest functions of the project are
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub code: CodeArguments,
    /// A shell command that exits with 0 if the tests pass
    #[arg(long, value_name = "CMD", env = "CALIBREV_TEST", required_unless_present = "scan")]
    test: Option<String>,
    /// Fix the findings of this shell command, which prints SARIF
    #[arg(long, value_name = "CMD", env = "CALIBREV_SCAN", conflicts_with_all = ["file", "strategy", "seed"])]
    scan: Option<String>,
    /// The most candidates to test, or with --scan the most for each finding
    #[arg(long, value_name = "N", env = "CALIBREV_ATTEMPTS", default_value_t = RepairOptions::new("").attempts, value_parser = within(1000))]
    attempts: usize,
    /// Stop the model after this long
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIME_LIMIT", value_parser = seconds)]
    time_limit: Option<std::time::Duration>,
    /// Give a place up once its next candidate's confidence is under this; each failure lowers it
    #[arg(long, value_name = "P", env = "CALIBREV_STOP_UNDER", value_parser = probability, conflicts_with = "scan")]
    stop_under: Option<f64>,
    /// How candidates after the first are found, perhaps with settings: resample:temperature=0.6:top-p=0.9
    ///
    /// The strategies, with the defaults of their settings:
    ///   branch, claims, claims-placebo   rivals=3, forks=3, handicap=1
    ///   calibrated                       rivals=3, forks=3, handicap=1, round=4
    ///   resample                         temperature=1.1, top-p=0.95
    ///   blind, localized, placebo        temperature=0.8, top-p=0.95
    ///
    /// Branching forces one of the `rivals` likeliest other tokens, at up to `forks` places in
    /// a reply. The closest calls, by their margin in log-probability, come first. For that
    /// order a margin grows by `handicap` if the token starts a line, for each better rival,
    /// and for each earlier fork. Calls about whitespace and comments are skipped.
    #[arg(long, env = "CALIBREV_STRATEGY", default_value_t, verbatim_doc_comment)]
    strategy: Strategy,
    /// The seed of the strategies that sample
    #[arg(long, value_name = "N", env = "CALIBREV_SEED", default_value_t)]
    seed: u64,
    /// The folder that the tests need [default: the repository, or the working folder]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    project: Option<PathBuf>,
    /// Without FILE, also write the fix as a patch that `git apply` takes
    #[arg(long, value_name = "FILE.diff", env = "CALIBREV_PATCH", conflicts_with = "file")]
    pub patch: Option<PathBuf>,
    /// Save a fix that passed
    #[arg(long, env = "CALIBREV_WRITE", value_parser = BoolishValueParser::new())]
    pub write: bool,
    /// With --write, save only at this confidence or above
    #[arg(long, value_name = "P", env = "CALIBREV_MIN_CONFIDENCE", value_parser = probability)]
    pub min_confidence: Option<f64>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub record: RecordArguments,
}

impl RepairArguments {
    pub fn options(&self) -> RepairOptions {
        let mut options = RepairOptions::new(self.test.clone().unwrap_or_default());
        options.attempts = self.attempts;
        options.time_limit = self.time_limit;
        options.stop_under = self.stop_under.unwrap_or_default();
        options.strategy = self.strategy;
        options.seed = self.seed;
        options.project = self.project.clone();
        self.limits.apply(&mut options.limits);
        options.confinement = self.limits.confinement();
        options
    }

    pub fn reviser(&self) -> Result<Reviser, Error> {
        self.model.reviser(Cutoffs::default(), self.record.of_project(self.file.as_deref(), self.project.as_deref()))
    }

    /// `None` without --scan.
    pub fn scan_options(&self) -> Option<ScanOptions> {
        let mut options = ScanOptions::new(self.scan.as_ref()?);
        options.test = self.test.clone();
        options.instruction = self.code.instruction.clone();
        options.attempts = self.attempts;
        options.time_limit = self.time_limit;
        options.project = self.limits.of_project(self.project.clone());
        Some(options)
    }
}
