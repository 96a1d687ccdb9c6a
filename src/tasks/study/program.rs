//! Which programs a study takes, and in what order.

use std::collections::HashMap;
use std::path::Path;

use super::StudyOptions;
use crate::support::error::{Error, Result};
use crate::support::hash;
use crate::tasks::run::cases::{self, Entry};
use crate::tasks::run::{RunOptions, Shard, label};
use crate::verify::Tester;

const TUNING_SHARE: usize = 5;

/// Which groups a study takes. They are counted in the order in which the files first name them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Split {
    /// Every group
    #[default]
    All,
    /// Each fifth group, from the first: for choosing settings
    Tuning,
    /// The other groups: for the figures that you publish
    Report,
}

pub struct Program {
    pub entry: Entry,
    pub group: String,
    pub dataset: String,
    pub function: Option<String>,
}

/// In a seeded order, so that a study that stops early has a random sample. The tester can run them all.
pub fn read(paths: &[impl AsRef<Path>], options: &StudyOptions) -> Result<(Vec<Program>, Tester)> {
    let entries = cases::read(paths, Shard::default())?;
    let testing =
        RunOptions { limits: options.limits, confinement: options.confinement.clone(), ..RunOptions::default() };
    let tester = label::tester(&entries, &testing)?;
    let mut ordinals = HashMap::new();
    let mut programs = Vec::new();
    for entry in entries {
        let refused = |reason: String| Error::Input(format!("case `{}`: {reason}", entry.id));
        if entry.case.labelling_tests().is_none() {
            return Err(refused("a study needs `tests`, and takes `hidden_tests` too".into()));
        }
        let function = entry.function()?;
        let group = entry.case.group.clone().unwrap_or(entry.id.clone());
        let next = ordinals.len();
        let is_for_tuning = *ordinals.entry(group.clone()).or_insert(next) % TUNING_SHARE == 0;
        if options.split != if is_for_tuning { Split::Report } else { Split::Tuning } {
            let dataset = if options.own_solutions { format!("{}-own", entry.dataset) } else { entry.dataset.clone() };
            programs.push(Program { entry, group, dataset, function });
        }
    }
    programs.sort_by_cached_key(|program| hash::seed([&options.seed.to_string(), &program.entry.id]));
    Ok((programs, tester.ok_or_else(|| Error::Input("a study needs at least one case".into()))?))
}
