//! Flags that limit a run of the tests.

use std::time::Duration;

use calibrev::Limits;
use clap::Args;

use super::{seconds, within};

const TESTS: &str = "Limits on the tests";

#[derive(Args)]
pub struct LimitArguments {
    /// For one run
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIMEOUT", value_parser = seconds, help_heading = TESTS)]
    timeout: Option<Duration>,
    /// For each process
    #[arg(long, value_name = "MIB", env = "CALIBREV_MEMORY_LIMIT", value_parser = within(1 << 30), help_heading = TESTS)]
    memory_limit: Option<usize>,
    /// For what they print
    #[arg(long, value_name = "KIB", env = "CALIBREV_OUTPUT_LIMIT", value_parser = within(1 << 30), help_heading = TESTS)]
    output_limit: Option<usize>,
}

impl LimitArguments {
    pub fn apply(&self, limits: &mut Limits) {
        limits.time = self.timeout.unwrap_or(limits.time);
        limits.memory_bytes = self.memory_limit.map_or(limits.memory_bytes, |mebibytes| (mebibytes as u64) << 20);
        limits.output_bytes = self.output_limit.map_or(limits.output_bytes, |kibibytes| (kibibytes as u64) << 10);
    }
}
