//! Flags that limit and confine a run of the tests.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::{Confinement, Limits, ProjectOptions};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::values::{seconds, within};

const TESTS: &str = "Limits on the tests";
const CONFINEMENT: &str = "Confinement of the tests";

#[derive(Args)]
pub struct LimitArguments {
    /// The longest that one run of the tests may take
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIMEOUT", value_parser = seconds, help_heading = TESTS)]
    timeout: Option<Duration>,
    /// The most memory for each process of the tests
    #[arg(long, value_name = "MIB", env = "CALIBREV_MEMORY_LIMIT", value_parser = within(1 << 30), help_heading = TESTS)]
    memory_limit: Option<usize>,
    /// The most that one run of the tests may print
    #[arg(long, value_name = "KIB", env = "CALIBREV_OUTPUT_LIMIT", value_parser = within(1 << 30), help_heading = TESTS)]
    output_limit: Option<usize>,
    /// Let the tests write in this folder too; repeat it for more
    #[arg(long, value_name = "DIR", env = "CALIBREV_ALLOW_WRITE", help_heading = CONFINEMENT)]
    allow_write: Vec<PathBuf>,
    /// Let the tests read this path, which would be hidden, as most of your home folder is; repeat it for more
    #[arg(long, value_name = "PATH", env = "CALIBREV_ALLOW_READ", help_heading = CONFINEMENT)]
    allow_read: Vec<PathBuf>,
    /// Let the tests reach the network, and this machine's own servers
    #[arg(long, env = "CALIBREV_ALLOW_NETWORK", value_parser = BoolishValueParser::new(), help_heading = CONFINEMENT)]
    allow_network: bool,
    /// Pass these variables to the tests, though they look like credentials
    #[arg(long, value_name = "NAME,NAME", env = "CALIBREV_ALLOW_ENV", value_delimiter = ',', help_heading = CONFINEMENT)]
    allow_env: Vec<String>,
    /// Run model-written code with your own rights
    #[arg(long, env = "CALIBREV_NO_SANDBOX", value_parser = BoolishValueParser::new(), help_heading = CONFINEMENT)]
    no_sandbox: bool,
}

impl LimitArguments {
    pub fn confinement(&self) -> Confinement {
        let mut confinement = Confinement::default();
        confinement.no_sandbox = self.no_sandbox;
        confinement.allow_write = self.allow_write.clone();
        confinement.allow_read = self.allow_read.clone();
        confinement.allow_network = self.allow_network;
        confinement.allow_env = self.allow_env.clone();
        confinement
    }

    pub fn of_project(&self, folder: Option<PathBuf>) -> ProjectOptions {
        let mut options = ProjectOptions::default();
        options.folder = folder;
        options.confinement = self.confinement();
        self.apply(&mut options.limits);
        options
    }

    pub fn apply(&self, limits: &mut Limits) {
        limits.time = self.timeout.unwrap_or(limits.time);
        limits.memory_bytes = self.memory_limit.map_or(limits.memory_bytes, |mebibytes| (mebibytes as u64) << 20);
        limits.output_bytes = self.output_limit.map_or(limits.output_bytes, |kibibytes| (kibibytes as u64) << 10);
    }
}
