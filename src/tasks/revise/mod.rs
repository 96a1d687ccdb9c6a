//! `revise` and `score`: the candidates for one case, most confident first.

mod outcome;
#[cfg(test)]
mod tests;

pub use outcome::Outcome;

use crate::calibration::registry::Wanted;
use crate::calibration::trace::Trace;
use crate::edit::{Case, Subject};
use crate::search::{Found, Judged, Occasion, Plan, Searcher};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;
use crate::support::warnings;

/// What a caller may add to a case.
#[derive(Default)]
pub struct Terms<'a> {
    pub interrupt: Interrupt,
    pub calibrator: Wanted<'a>,
    pub occasion: Occasion<'a>,
    /// By default, as the searcher's options say.
    pub allow_unchanged: Option<bool>,
    /// Return the candidates that were found before the time ran out or an upstream failed. A job must not.
    pub settles_for_fewer: bool,
    /// Sees each candidate as it is found.
    pub show: Option<&'a dyn Fn(&mut Judged)>,
}

/// The traces are in the order found.
pub fn revise(searcher: &Searcher, case: &Case, terms: Terms) -> Result<(Outcome, Vec<Trace>)> {
    let mut subject = Subject::new(case)?;
    subject.interrupt = terms.interrupt;
    let mut stream = searcher.stream(&subject, terms.calibrator)?.on(terms.occasion);
    let count = case.candidates.unwrap_or(1);
    let keeps_first = terms.allow_unchanged.unwrap_or(searcher.options().allow_unchanged) || case.revision.is_some();
    let Found { replies, fault, .. } = stream.run(Plan { keeps_first, ..Plan::of(count) }, None, |reply| {
        terms.show.zip(reply.judged.as_mut()).into_iter().for_each(|(show, judged)| show(judged));
    })?;
    let mut judged: Vec<Judged> = replies.into_iter().filter_map(|reply| reply.judged).collect();
    let cut_short = match fault {
        Some(fault) if !terms.settles_for_fewer || judged.is_empty() => return Err(fault),
        fault => fault.map_or(String::new(), |fault| format!(": {fault}")),
    };

    judged.sort_by_key(|one| one.revision.rank);
    let traces = judged.iter().map(|one| one.trace.clone()).collect();
    judged.sort_by(Judged::order);
    let mut warnings = warnings::distinct(judged.iter().flat_map(|one| &one.warnings));
    if judged.len() < count {
        warnings.push(format!("the model gave only {} of {count} distinct candidates{cut_short}", judged.len()));
    }
    let outcome = Outcome {
        id: case.id.clone(),
        model: searcher.generator().model_name().into(),
        task: case.task().into(),
        revisions: judged.into_iter().map(|one| one.revision).collect(),
        usage: stream.usage(),
        warnings,
        prompt_ids: stream.prompt_ids().into(),
    };
    Ok((outcome, traces))
}
