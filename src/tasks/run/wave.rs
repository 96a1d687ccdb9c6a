//! Cases whose passes the model runs together.
//!
//! Tests run between the model's turns, one at a time, so that its load never pushes one past its time limit.

use crate::calibration::record::Claim;
use crate::calibration::trace::Trace;
use crate::edit::Case;
use crate::engine::decode::relay;
use crate::search::{Occasion, Searcher};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;
use crate::tasks::job::JobCase;
use crate::tasks::revise::{self, Terms};
use crate::verify::Tester;

pub struct Revised {
    /// As it was staged, which is the one to label against.
    pub listed: JobCase,
    pub traces: Vec<Trace>,
    /// For those of the traces that have a confidence, by their ranks.
    pub claims: Vec<(usize, Claim)>,
}

/// In the cases' order. A fault that concerns one case alone becomes its row.
pub fn revise(
    searcher: &Searcher,
    cases: &[&JobCase],
    tester: Option<&Tester>,
    interrupt: &Interrupt,
) -> Result<Vec<Result<Revised>>> {
    if cases.len() > 1 {
        searcher.generator().share()?;
    }
    let to_stage = together(cases.iter(), |listed| to_repair(searcher, listed));
    let staged: Vec<_> = cases.iter().zip(to_stage).map(|(listed, case)| listed.stage(case?, tester)).collect();
    Ok(together(cases.iter().zip(staged), |(&listed, staged)| {
        let revised = staged.and_then(|case| {
            let is_planted = listed.mined.as_ref().is_some_and(|mined| mined.case.is_planted());
            let occasion = Occasion { workload: None, is_planted };
            let terms = Terms { occasion, interrupt: interrupt.clone(), ..Terms::default() };
            let (outcome, traces) = revise::revise(searcher, &case, terms)?;
            let mut claims: Vec<_> =
                outcome.revisions.into_iter().filter_map(|one| Some((one.rank, one.claim?))).collect();
            claims.sort_by_key(|(rank, _)| *rank);
            let mut listed = listed.clone();
            listed.case = case;
            Ok(Revised { listed, traces, claims })
        });
        match revised {
            Err(error) if error.concerns_one_case() => {
                let row = Trace { error: Some(error.to_string()), ..searcher.heading(&listed.case) };
                Ok(Revised { listed: listed.clone(), traces: vec![row], claims: Vec::new() })
            }
            revised => revised.map_err(|error| listed.naming(error)),
        }
    }))
}

fn to_repair(searcher: &Searcher, listed: &JobCase) -> Result<Case> {
    let mut case = listed.case.clone();
    if listed.staging.takes_own_solution() {
        case.code = searcher.own_solution(&case, listed.staging.function.as_deref())?;
    }
    Ok(case)
}

fn together<T: Send, R: Send>(items: impl Iterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    relay(items, |item, baton| {
        drop(baton);
        work(item)
    })
}
