//! Flags of `mine`.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::{BugSource, Cutoffs, Error, Miner};
use clap::Args;

use super::limits::LimitArguments;
use super::model::ModelArguments;
use super::values::seconds;

#[derive(Args)]
pub struct MineArguments {
    /// A shell command that exits with 0 if the tests pass
    #[arg(long, value_name = "CMD", env = "CALIBREV_TEST")]
    test: String,
    /// The cases file; what was tried and gave no case is kept in CASES.tried
    #[arg(short, long, value_name = "CASES", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIME_LIMIT", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Where bugs come from; only `rewrite` loads a model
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

impl MineArguments {
    pub fn miner(&self) -> Result<Miner, Error> {
        let mut miner = Miner::new(&self.test);
        miner.time_limit = self.time_limit;
        miner.sources = self.sources.clone();
        miner.project = self.limits.of_project(self.project.clone());
        miner.model = self.model.options(Cutoffs::default())?;
        Ok(miner)
    }
}
