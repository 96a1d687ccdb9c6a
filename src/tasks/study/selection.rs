//! Which programs a study takes, and in what order.

use std::collections::HashMap;
use std::path::Path;

use super::options::{Split, StudyOptions};
use crate::support::error::{Error, Result};
use crate::support::hash;
use crate::tasks::job::{self, JobCase, RunOptions, Shard};
use crate::verify::Tester;

const TUNING_SHARE: usize = 5;

/// In a seeded order, so that a study that stops early has a random sample. The tester can run them all.
pub fn read(paths: &[impl AsRef<Path>], options: &StudyOptions) -> Result<(Vec<JobCase>, Tester)> {
    let cases = job::read(paths, Shard::default(), options.project.as_deref())?;
    let testing =
        RunOptions { limits: options.limits, confinement: options.confinement.clone(), ..RunOptions::default() };
    let tester = job::tester(&cases, &testing)?;
    let mut ordinals = HashMap::new();
    let mut programs = Vec::new();
    for mut listed in cases {
        let refused = |reason: String| Error::Input(format!("case `{}`: {reason}", listed.id));
        if !listed.has_tests() {
            return Err(refused("a study needs `tests`, and takes `hidden_tests` too".into()));
        }
        let next = ordinals.len();
        let is_for_tuning = *ordinals.entry(listed.group().to_owned()).or_insert(next) % TUNING_SHARE == 0;
        if options.split != if is_for_tuning { Split::Report } else { Split::Tuning } {
            listed.dataset += if options.own_solutions { "-own" } else { "" };
            programs.push(listed);
        }
    }
    programs.sort_by_cached_key(|program| hash::seed([&options.seed.to_string(), &program.id]));
    Ok((programs, tester.ok_or_else(|| Error::Input("a study needs at least one case".into()))?))
}
