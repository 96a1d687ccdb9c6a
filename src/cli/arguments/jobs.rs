//! Flags of the commands that work through data sets.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::{Cutoffs, Error, Reviser, RunOptions, Shard, Split, Strategy, StudyOptions};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::record::RecordArguments;
use super::values::{seconds, within};

#[derive(Args)]
pub struct RunArguments {
    /// Files with one JSON case on each line
    #[arg(required = true)]
    pub cases: Vec<PathBuf>,
    /// The traces file; cases that it already holds are skipped
    #[arg(short, long, value_name = "TRACES", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// How many distinct revisions each case gets, unless it says so itself [default: 1]
    #[arg(long, value_name = "N", env = "CALIBREV_CANDIDATES", value_parser = within(64))]
    pub candidates: Option<usize>,
    /// Take every Nth case from the Ith, counting from 0
    #[arg(long, value_name = "I/N", env = "CALIBREV_SHARD")]
    pub shard: Option<Shard>,
    /// How many cases the model works on at once [default: 1]
    ///
    /// The traces stay the same, on a CPU byte for byte. Tests still run one at a time, while the model rests.
    #[arg(long, value_name = "N", env = "CALIBREV_PARALLEL", value_parser = within(256))]
    pub parallel: Option<usize>,
    /// Label by this shell command instead of the cases' tests; {} is the revised file, and exit 0 passes
    ///
    /// It runs through `sh` in a private copy of the current folder. $CALIBREV_REVISION is the revised file too,
    /// $CALIBREV_ORIGINAL is a file with the input, and $CALIBREV_CASE_ID is the case's id. Exit status 126 or 127 stops
    /// the job.
    #[arg(long, value_name = "CMD", env = "CALIBREV_CHECK")]
    pub check: Option<String>,
    /// Then fit a calibrator on the traces, as `fit` would by default, and save it here
    #[arg(long, value_name = "CALIBRATOR", env = "CALIBREV_FIT")]
    pub fit: Option<PathBuf>,
    /// Keep code out of the traces
    #[arg(long, env = "CALIBREV_NO_TEXT", value_parser = BoolishValueParser::new())]
    pub no_text: bool,
    /// The repository that mined cases are of [default: the working folder's]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    project: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    pub model: ModelArguments,
    #[command(flatten)]
    pub record: RecordArguments,
}

impl RunArguments {
    pub fn reviser(&self) -> Result<Reviser, Error> {
        let (place, mut workload) = self.record.of_project(None, self.project.as_deref());
        // A command of any kind, such as a linter, must not pass for the project's tests.
        if self.check.is_some() && self.record.workload.is_none() {
            workload += " --check";
        }
        self.model.reviser(Cutoffs::default(), (place, workload))
    }

    pub fn options(&self) -> RunOptions {
        let mut options = RunOptions::default();
        options.shard = self.shard.unwrap_or_default();
        options.check = self.check.clone();
        options.no_text = self.no_text;
        options.candidates = self.candidates;
        options.parallel = self.parallel;
        options.project = self.project.clone();
        self.limits.apply(&mut options.limits);
        options.confinement = self.limits.confinement();
        options
    }
}

#[derive(Args)]
pub struct StudyArguments {
    /// Files with one JSON case on each line, each with `tests`
    #[arg(required = true)]
    pub cases: Vec<PathBuf>,
    /// The folder for the results; what it already holds is not run again
    #[arg(short, long, value_name = "OUT", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// The strategies to compare, perhaps with settings
    ///
    /// Settings follow the name, as in resample:temperature=0.6, and `calibrev repair --help` lists them. Holm's
    /// correction covers every pair, so list only the arms that you mean to compare.
    #[arg(long, value_name = "A,B", env = "CALIBREV_ARMS", value_delimiter = ',', default_values_t = Strategy::all())]
    arms: Vec<Strategy>,
    /// The most candidates that an arm tests on a program [default: 8, or 1000 with --time-limit]
    #[arg(long, value_name = "N", env = "CALIBREV_ATTEMPTS", value_parser = within(1000))]
    attempts: Option<usize>,
    /// The most time that an arm takes on a program, its tests included
    ///
    /// It covers the prompt, every reply and the visible tests, so run nothing else meanwhile. What is written by the
    /// limit is still tested.
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIME_LIMIT", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Which groups of cases to take; `tuning` is each fifth in the order of the files
    #[arg(long, env = "CALIBREV_SPLIT", default_value = "all")]
    split: Split,
    /// Stop after this many programs that fail a visible test, in a seeded order
    #[arg(long, value_name = "N", env = "CALIBREV_PROGRAMS", value_parser = within(1 << 30))]
    programs: Option<usize>,
    /// Repair what the model writes from each specification, and not the cases' code
    ///
    /// Planted bugs favour small edits, and the model's own do not. Where the code has several functions, this needs the
    /// case's `function`, as the arm `blind` does.
    #[arg(long, env = "CALIBREV_OWN_SOLUTIONS", value_parser = BoolishValueParser::new())]
    own_solutions: bool,
    /// The seed; without --time-limit, one seed gives the same replies each time
    #[arg(long, value_name = "N", env = "CALIBREV_SEED", default_value_t)]
    seed: u64,
    /// The repository that mined cases are of [default: the working folder's]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    project: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    pub model: ModelArguments,
}

impl StudyArguments {
    pub fn options(&self) -> StudyOptions {
        let mut options = StudyOptions::default();
        options.attempts = self.attempts.or(self.time_limit.map(|_| 1000)).unwrap_or(options.attempts);
        options.arms = self.arms.clone();
        options.time_limit = self.time_limit;
        options.split = self.split;
        options.programs = self.programs;
        options.own_solutions = self.own_solutions;
        options.seed = self.seed;
        options.project = self.project.clone();
        self.limits.apply(&mut options.limits);
        options.confinement = self.limits.confinement();
        options
    }
}
