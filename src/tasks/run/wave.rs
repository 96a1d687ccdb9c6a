//! Cases whose passes the model runs together.
//!
//! Tests run between the model's turns, one at a time, so that its load never pushes one past its time limit.

use super::cases::Entry;
use super::label;
use crate::calibration::trace::Trace;
use crate::engine::decode::relay;
use crate::search::attempt::bug::Bug;
use crate::search::{Case, Context, Reviser};
use crate::support::error::Result;
use crate::verify::Tester;

/// An entry as it was staged, which is the one to label against, and its rows.
type Revised = (Entry, Vec<Trace>);

/// In the entries' order. A fault that concerns one case alone becomes its row.
pub fn revise(reviser: &Reviser, entries: &[&Entry], tester: Option<&Tester>) -> Result<Vec<Result<Revised>>> {
    if entries.len() > 1 {
        reviser.generator.share(&reviser.options)?;
    }
    let cases = together(entries.iter(), |entry| to_repair(reviser, entry));
    let staged: Vec<_> = entries.iter().zip(cases).map(|(entry, case)| entry.staging.stage(case?, tester)).collect();
    Ok(together(entries.iter().zip(staged), |(&entry, staged)| {
        let revised = staged.and_then(|(case, ask)| {
            let (_, traces) = reviser.revise_traced(&case, Context { ask, ..Context::default() })?;
            let mut entry = entry.clone();
            entry.case = case;
            Ok((entry, traces))
        });
        match revised {
            Err(error) if error.concerns_one_case() => {
                let row = Trace { error: Some(error.to_string()), ..reviser.trace_heading(&entry.case) };
                Ok((entry.clone(), vec![row]))
            }
            revised => revised.map_err(|error| label::naming(entry, error)),
        }
    }))
}

fn to_repair(reviser: &Reviser, entry: &Entry) -> Result<Case> {
    let mut case = entry.case.clone();
    if entry.staging.takes_own_solution() {
        case.code = Bug::new(&case, entry.function()?).own_solution(reviser)?;
    }
    Ok(case)
}

fn together<T: Send, R: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    relay(items, |item, baton| {
        drop(baton);
        work(item)
    })
}
