//! What runs a job's tests.

use std::collections::HashSet;

use super::cases::JobCase;
use super::options::RunOptions;
use crate::support::error::Result;
use crate::verify::{self, Tester};

/// `None` for a job that runs no code. It fails now, rather than labelling every revision wrong.
pub fn tester(cases: &[JobCase], options: &RunOptions) -> Result<Option<Tester>> {
    options.check.as_deref().map_or(Ok(()), verify::require_command)?;
    let is_tested = |listed: &&JobCase| listed.staging.runs_tests() || (options.check.is_none() && listed.has_tests());
    let mut languages = HashSet::new();
    let tested = cases.iter().filter(is_tested).filter(|listed| listed.mined.is_none());
    let firsts: Vec<_> = tested.filter(|listed| languages.insert(listed.case.language().name().to_owned())).collect();
    if !cases.iter().any(|listed| is_tested(&listed)) && options.check.is_none() {
        return Ok(None);
    }
    let tester = Tester::new(options.limits, &options.confinement)?.stopped_by(&options.interrupt);
    for listed in firsts {
        verify::require_runner(&tester, &listed.case.language()).map_err(|error| listed.naming(error))?;
    }
    Ok(Some(tester))
}
