//! The commands and their flags.

mod examples;
mod jobs;
mod limits;
mod localize;
mod model;
mod revision;
mod rows;
mod serve;

use std::path::Path;
use std::time::Duration;

use calibrev::{Calibrator, Cutoffs, Error};
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{Args, Parser, Subcommand};

pub use jobs::{RunArguments, StudyArguments};
pub use localize::LocalizeArguments;
pub use revision::{RepairArguments, RequestArguments, ReviseArguments, ScoreArguments};
pub use rows::{ApplyArguments, CompareArguments, EvaluateArguments, FitArguments, ImportArguments};
pub use serve::ServeArguments;

/// Code revisions from a local model, each with a probability of being correct
#[derive(Parser)]
#[command(version, after_help = examples::OVERVIEW)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON value on stdout, and nothing else
    #[arg(long, global = true, env = "CALIBREV_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    /// Never download; use the cache alone
    #[arg(long, global = true, env = "CALIBREV_OFFLINE", value_parser = BoolishValueParser::new())]
    pub offline: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Propose revisions of a file, each with a confidence
    #[command(after_help = examples::REVISE)]
    Revise(ReviseArguments),
    /// Give the same verdict on an edit that someone else wrote
    #[command(after_help = examples::SCORE)]
    Score(ScoreArguments),
    /// Revise a file and run its tests, until they pass
    #[command(after_help = examples::REPAIR)]
    Repair(RepairArguments),
    /// Rank the lines of a Python file that may be at fault, by claims that the tests check
    #[command(after_help = examples::LOCALIZE)]
    Localize(LocalizeArguments),
    /// Serve revisions and OpenAI's routes over HTTP, and take feedback
    #[command(after_help = examples::SERVE)]
    Serve(ServeArguments),
    /// Revise and label a data set, writing traces; run it again to resume
    #[command(after_help = examples::RUN)]
    Run(RunArguments),
    /// Turn another engine's saved replies, or your own rows, into traces
    #[command(after_help = examples::IMPORT)]
    Import(ImportArguments),
    /// Fit a calibrator on labelled traces
    #[command(after_help = examples::FIT)]
    Fit(FitArguments),
    /// Print each trace's confidence, as JSON Lines
    #[command(after_help = examples::APPLY)]
    Apply(ApplyArguments),
    /// Measure a calibrator on held-out traces
    #[command(after_help = examples::EVALUATE)]
    Evaluate(EvaluateArguments),
    /// Compare every score under global and local calibration, as the paper does
    #[command(after_help = examples::COMPARE)]
    Compare(CompareArguments),
    /// Compare repair strategies with their controls; run it again to resume
    #[command(after_help = examples::STUDY)]
    Study(StudyArguments),
    /// List the shipped calibrators, with their figures
    Calibrators,
    /// Print a script that completes calibrev's commands and flags in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct CutoffArguments {
    /// The confidence from which the decision is `accept` [default: the certified threshold, or 0.9]
    #[arg(long, value_name = "P", env = "CALIBREV_ACCEPT_FROM", value_parser = probability)]
    accept_from: Option<f64>,
    /// The confidence under which the decision is `reject` [default: 0.1]
    #[arg(long, value_name = "P", env = "CALIBREV_REJECT_UNDER", value_parser = probability)]
    reject_under: Option<f64>,
}

impl CutoffArguments {
    pub fn cutoffs(&self) -> Result<Cutoffs, Error> {
        Cutoffs::new(self.reject_under, self.accept_from)
    }
}

/// A file, or else the first shipped calibrator of that name, with or without its label.
pub fn calibrator(name: &Path) -> Result<Calibrator, Error> {
    if name.exists() || name == "-" {
        return Calibrator::load(name);
    }
    let is_named = |one: &&Calibrator| {
        name == one.name() || one.name() == format!("{}-{}", name.display(), one.cross_validation().label)
    };
    let shipped = Calibrator::shipped().iter().find(is_named).cloned();
    shipped.ok_or_else(|| Error::File {
        path: name.into(),
        reason: "No such file, and `calibrev calibrators` lists no such name".into(),
    })
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("it must be a number from 0 to 1")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds from 0.001 to 1000000")
}

fn within(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}
