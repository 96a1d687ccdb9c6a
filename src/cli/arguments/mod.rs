//! The commands and their flags. A new command needs a variant here, a page in `help.rs`, and an arm in `main`.

mod code;
mod cutoffs;
mod help;
mod jobs;
mod limits;
mod localize;
mod mine;
mod model;
mod record;
mod repair;
mod revision;
mod rows;
mod serve;
mod values;

use std::env;
use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use jobs::{RunArguments, StudyArguments};
pub use localize::LocalizeArguments;
pub use mine::{LearnArguments, MineArguments};
pub use record::ShowRecordArguments;
pub use repair::RepairArguments;
pub use revision::{RequestArguments, ReviseArguments, ScoreArguments};
pub use rows::{ApplyArguments, CompareArguments, EvaluateArguments, FitArguments, ImportArguments};
pub use serve::ServeArguments;

/// Code revisions from a local model, each with a probability of being correct
#[derive(Parser)]
#[command(version, bin_name = "calibrev")]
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

impl Cli {
    /// `words` start with the program's name. A request for help is an error too.
    pub fn read(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        Self::read_as(help::attach(Self::command()), words)
    }

    /// `command` is ours, perhaps with other rules for its flags.
    pub fn read_as(command: clap::Command, words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        Self::from_arg_matches(&without_empty_variables(command).try_get_matches_from(words)?)
    }
}

/// Scripts leave a variable empty to mean "not set", and clap would take that for a value.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |argument: &Arg| argument.get_env().and_then(env::var_os).is_some_and(|value| value.is_empty());
    command
        .mut_args(|argument| if is_empty(&argument) { argument.env(None) } else { argument })
        .mut_subcommands(without_empty_variables)
}

#[derive(Subcommand)]
pub enum Command {
    /// Propose revisions of a file, each with a confidence
    Revise(ReviseArguments),
    /// Give a confidence in an edit or a diff that someone else wrote
    Score(ScoreArguments),
    /// Revise a project or a file, until its tests pass or a scanner's findings are gone
    Repair(RepairArguments),
    /// Rank the functions that may be why tests fail, or the lines of a Python file
    Localize(LocalizeArguments),
    /// Learn what the confidence is worth in a project, from its own bugs
    Learn(LearnArguments),
    /// Show or reset the track record: when it says 70% here, how often is it right?
    Record(ShowRecordArguments),
    /// Serve revisions and OpenAI's routes over HTTP, and take feedback
    Serve(ServeArguments),
    /// Make cases from a repository's history and tests; run it again to resume
    Mine(MineArguments),
    /// Revise and label a data set, writing traces; run it again to resume
    Run(RunArguments),
    /// Turn another engine's saved replies, or your own rows, into traces
    Import(ImportArguments),
    /// Fit a calibrator on labelled traces
    Fit(FitArguments),
    /// Print each trace's confidence, as JSON Lines
    Apply(ApplyArguments),
    /// Measure a calibrator on held-out traces
    Evaluate(EvaluateArguments),
    /// Compare every raw score under global and local calibration
    Compare(CompareArguments),
    /// Compare repair strategies with their controls; run it again to resume
    Study(StudyArguments),
    /// List the shipped calibrators, with their figures
    Calibrators,
    /// Print a script that completes calibrev's commands and flags in a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}
