//! Flags of the commands that work on one file.

use std::path::PathBuf;

use calibrev::{Case, Error, LineSpan, RepairOptions, Strategy};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::cutoffs::CutoffArguments;
use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::values::{probability, seconds, within};

#[derive(Args)]
pub struct ReviseArguments {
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
    #[command(flatten)]
    pub request: RequestArguments,
    /// The whole file after the edit, or - for stdin
    pub revised: PathBuf,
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
}

#[derive(Args)]
pub struct RepairArguments {
    #[command(flatten)]
    pub code: CodeArguments,
    /// A shell command that exits with 0 if the tests pass
    #[arg(long, value_name = "CMD", env = "CALIBREV_TEST")]
    test: String,
    /// The most candidates to test
    #[arg(long, value_name = "N", env = "CALIBREV_ATTEMPTS", default_value_t = RepairOptions::new("").attempts, value_parser = within(1000))]
    attempts: usize,
    /// Stop the model after this long
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIME_LIMIT", value_parser = seconds)]
    time_limit: Option<std::time::Duration>,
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
    /// The folder that the tests need [default: FILE's repository, or the working folder]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    project: Option<PathBuf>,
    /// Save a fix that passed over FILE
    #[arg(long, env = "CALIBREV_WRITE", value_parser = BoolishValueParser::new())]
    pub write: bool,
    /// With --write, save only at this confidence or above
    #[arg(long, value_name = "P", env = "CALIBREV_MIN_CONFIDENCE", value_parser = probability)]
    pub min_confidence: Option<f64>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    pub model: ModelArguments,
}

impl RepairArguments {
    pub fn options(&self) -> RepairOptions {
        let mut options = RepairOptions::new(&self.test);
        options.attempts = self.attempts;
        options.time_limit = self.time_limit;
        options.strategy = self.strategy;
        options.seed = self.seed;
        options.project = self.project.clone();
        self.limits.apply(&mut options.limits);
        options.confinement = self.limits.confinement();
        options
    }
}

#[derive(Args)]
pub struct CodeArguments {
    /// The code; `revise` and `score` also take - for stdin
    pub file: PathBuf,
    /// A bug report, scanner finding or review comment
    #[arg(short, long, value_name = "TEXT", env = "CALIBREV_INSTRUCTION", allow_hyphen_values = true)]
    instruction: Option<String>,
    /// The code's language [default: by the file's extension]
    #[arg(long, env = "CALIBREV_LANGUAGE")]
    language: Option<String>,
    /// Only these lines, counted from 1, both ends included
    #[arg(long, value_name = "A:B", env = "CALIBREV_LINES")]
    lines: Option<LineSpan>,
    /// Only this function, such as `parse` or `Stack.pop`
    ///
    /// `(*Stack).Len`, `Day::operator<` and a component within `memo(…)` are found too, but not a function within a
    /// macro. Its decorators or attributes are included.
    #[arg(long, value_name = "NAME", env = "CALIBREV_FUNCTION", conflicts_with = "lines")]
    pub function: Option<String>,
}

impl CodeArguments {
    pub fn case(&self) -> Result<Case, Error> {
        let mut case = Case::from_file(&self.file)?;
        case.instruction = self.instruction.clone();
        case.lines = self.lines;
        case.language = self.language.clone().or(case.language);
        self.function.iter().try_for_each(|name| case.select_function(name))?;
        Ok(case)
    }

    pub fn is_stdin(&self) -> bool {
        self.file.as_os_str() == "-"
    }
}
