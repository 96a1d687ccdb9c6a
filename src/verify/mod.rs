//! Tests verify. A revision is run, confined: with a case's tests, or with the user's own command.

// Each uses only those above it.
mod scratch;

mod confine;

mod process;

#[cfg_attr(not(target_os = "linux"), path = "kernel/absent.rs")]
mod kernel;

mod shortage;

mod verdict;

mod copy;

mod tester;

mod plugin;

mod coverage;

mod jest;

pub mod failure;

mod misuse;

mod root;

mod history;

mod workload;

mod checkout;

mod capture;

mod trail;

mod project;

mod suite;

mod command;

pub mod evasion;

mod confirmation;

mod screen;

#[cfg(test)]
mod tests;

pub use checkout::{Checkout, ProjectOptions};
pub use command::UserCheck;
pub use confine::Confinement;
pub use confirmation::{Confirm, Confirmation, Ending, Tests};
pub use copy::{hash_of, latest_changes};
#[cfg(test)]
pub use coverage::TestRun;
pub use coverage::{Coverage, Tracer};
pub use history::{Commit, History};
pub use plugin::Plugin;
pub use process::{Limits, require_command};
pub use project::Project;
pub use root::Root;
pub use screen::Screen;
pub use suite::{Suite, require_runner};
pub use tester::Tester;
pub use trail::{Frame, TracedTest, Trail, lines_run};
pub use verdict::{Checked, Evasion, Verdict};
pub use workload::workload_of;

/// For a regular expression that is written in our source.
pub fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("the pattern is valid")
}
