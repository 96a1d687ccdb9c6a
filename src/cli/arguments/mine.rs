//! Flags of `mine` and `learn`.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::{BugSource, Cutoffs, Error, LearnOptions, Miner, Reviser};
use clap::Args;

use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::record::RecordArguments;
use super::values::{seconds, within};

#[derive(Args)]
struct BugArguments {
    /// A shell command that exits with 0 if the tests pass
    #[arg(long, value_name = "CMD", env = "CALIBREV_TEST")]
    test: String,
    /// Where bugs come from; in `mine`, only `rewrite` loads a model
    #[arg(
        long,
        value_name = "A,B",
        env = "CALIBREV_SOURCES",
        value_delimiter = ',',
        default_value = "history,rewrite,mutation"
    )]
    sources: Vec<BugSource>,
    /// The repository [default: the working folder's]
    #[arg(long, value_name = "DIR", env = "CALIBREV_PROJECT")]
    project: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArguments,
    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Args)]
pub struct MineArguments {
    /// The cases file; what was tried and gave no case is kept in CASES.tried
    #[arg(short, long, value_name = "CASES", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIME_LIMIT", value_parser = seconds)]
    time_limit: Option<Duration>,
    #[command(flatten)]
    bugs: BugArguments,
}

impl MineArguments {
    pub fn miner(&self) -> Result<Miner, Error> {
        let BugArguments { test, sources, project, limits, model } = &self.bugs;
        let mut miner = Miner::new(test);
        miner.time_limit = self.time_limit;
        miner.sources = sources.clone();
        miner.project = limits.of_project(project.clone());
        miner.model = model.options(Cutoffs::default())?;
        Ok(miner)
    }
}

#[derive(Args)]
pub struct LearnArguments {
    /// Stop after this long [default: 1800]
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIME_LIMIT", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Stop after this many bugs
    #[arg(long, value_name = "N", env = "CALIBREV_BUGS", value_parser = within(1 << 30))]
    bugs: Option<usize>,
    /// The most candidates to test for each bug
    #[arg(long, value_name = "N", env = "CALIBREV_ATTEMPTS", default_value_t = LearnOptions::new("").attempts, value_parser = within(1000))]
    attempts: usize,
    #[command(flatten)]
    mining: BugArguments,
    #[command(flatten)]
    record: RecordArguments,
}

impl LearnArguments {
    pub fn options(&self) -> LearnOptions {
        let BugArguments { test, sources, project, limits, .. } = &self.mining;
        let mut options = LearnOptions::new(test);
        options.time_limit = self.time_limit.unwrap_or(options.time_limit);
        options.bugs = self.bugs;
        options.attempts = self.attempts;
        options.sources = sources.clone();
        options.project = limits.of_project(project.clone());
        options
    }

    pub fn reviser(&self) -> Result<Reviser, Error> {
        self.mining.model.reviser(Cutoffs::default(), self.record.of_project(None, self.mining.project.as_deref()))
    }
}
