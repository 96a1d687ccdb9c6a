//! Case → prompt → replies → candidates → traces → confidences.

pub mod attempt;
mod branch;
mod candidates;
mod case;
mod embedder;
mod ending;
mod generator;
mod local;
mod objection;
mod options;
mod outcome;
mod prompt;
mod proposal;
mod remote;
mod report;
mod span;
mod subject;
#[cfg(test)]
mod tests;
mod words;

pub(crate) use candidates::{Replies, Search, Worth};
pub use case::Case;
pub(crate) use case::REPAIR;
pub(crate) use embedder::SentenceEmbedder;
pub(crate) use generator::Generator;
pub(crate) use local::as_printed;
pub use options::Options;
pub use outcome::{Outcome, Revision, Token};
pub(crate) use proposal::Breadth;
pub(crate) use remote::needs_local_engine;
pub(crate) use report::{Candidate, Reporter};
pub(crate) use subject::{Ask, Subject};

use crate::calibration::Calibrator;
use crate::calibration::trace::{Origin, Trace};
use crate::engine::decode::Interrupt;
use crate::support::error::{Error, Result};

/// A model, ready to revise code and to score revisions. Keep one for many requests.
pub struct Reviser {
    pub(crate) options: Options,
    pub(crate) generator: Generator,
}

/// What a caller within the crate adds to a request.
#[derive(Default)]
pub(crate) struct Context<'a> {
    pub ask: Ask,
    pub interrupt: Interrupt,
    /// In place of the reviser's own, as is the next.
    pub calibrator: Option<&'a Calibrator>,
    pub allow_unchanged: Option<bool>,
    pub how_to_calibrate: Option<&'a str>,
    /// Return the candidates that were found before the time ran out or an upstream failed. A job must not.
    pub settles_for_fewer: bool,
    /// Sees each candidate as it is found.
    pub found: Option<&'a dyn Fn(&mut Candidate)>,
}

impl Reviser {
    /// Finds the model, downloading it if need be.
    pub fn new(options: Options) -> Result<Self> {
        if let Some(calibrator) = &options.calibrator {
            calibrator.prepare_for_revisions(&SentenceEmbedder { offline: options.offline })?;
        }
        Ok(Self { generator: Generator::open(&options)?, options })
    }

    /// Proposes [`Case::candidates`] revisions of the case's code, or judges [`Case::revision`] if that is set.
    pub fn revise(&mut self, case: &Case) -> Result<Outcome> {
        Ok(self.revise_traced(case, Context { settles_for_fewer: true, ..Context::default() })?.0)
    }

    /// Judges an edit that someone else wrote.
    pub fn score(&mut self, case: &Case, revision: impl Into<String>) -> Result<Outcome> {
        let mut case = case.clone();
        case.revision = Some(revision.into());
        case.candidates = None;
        self.revise(&case)
    }

    /// The traces are in the order found.
    pub(crate) fn revise_traced(&self, case: &Case, context: Context) -> Result<(Outcome, Vec<Trace>)> {
        let mut subject = Subject::new(case, context.ask)?;
        subject.interrupt = context.interrupt.clone();
        let reporter =
            Reporter { how_to_calibrate: context.how_to_calibrate, ..self.reporter(&subject, context.calibrator)? };
        let mut writer = self.generator.writer(&subject, &self.options, context.interrupt)?;
        let count = case.candidates.unwrap_or(1);
        let mut candidates = Vec::new();
        let keep_first = context.allow_unchanged.unwrap_or(self.options.allow_unchanged) || case.revision.is_some();
        let replies = Replies::new(&mut *writer, Search::Branch(Breadth::default()));
        let search = replies.select(count, keep_first, |proposal| {
            let mut candidate = reporter.report(proposal, candidates.len() + 1)?;
            context.found.inspect(|found| found(&mut candidate));
            candidates.push(candidate);
            Ok(())
        });
        let settles = context.settles_for_fewer && !candidates.is_empty();
        let cut_short = match search {
            Err(error @ (Error::Upstream { .. } | Error::Unavailable { .. } | Error::Interrupted)) if settles => {
                format!(": {error}")
            }
            search => search.map(|()| String::new())?,
        };

        let traces = candidates.iter().map(|candidate| candidate.trace.clone()).collect();
        candidates.sort_by(Candidate::order);
        let mut warnings = distinct(candidates.iter().flat_map(|candidate| &candidate.warnings));
        if candidates.len() < count {
            warnings
                .push(format!("the model gave only {} of {count} distinct candidates{cut_short}", candidates.len()));
        }
        let outcome = Outcome {
            id: case.id.clone(),
            model: self.generator.model_name().into(),
            task: case.task().into(),
            revisions: candidates.into_iter().map(|candidate| candidate.revision).collect(),
            usage: writer.usage(),
            warnings,
            prompt_ids: writer.prompt_ids().into(),
        };
        Ok((outcome, traces))
    }

    /// Fails if a calibrator was chosen, and does not fit.
    pub(crate) fn reporter<'a>(
        &'a self,
        subject: &Subject<'a>,
        preferred: Option<&'a Calibrator>,
    ) -> Result<Reporter<'a>> {
        let heading = Trace { request: Some(subject.request()), ..self.trace_heading(subject.case) };
        let calibrator = match preferred.or(self.options.calibrator.as_ref()) {
            Some(calibrator) => calibrator.check(&heading).map(|()| Some(calibrator))?,
            None => Calibrator::shipped().iter().find(|calibrator| calibrator.check(&heading).is_ok()),
        };
        Ok(Reporter { options: &self.options, case: subject.case, heading, calibrator, how_to_calibrate: None })
    }

    /// The part of a case's trace that is known before the model runs.
    pub(crate) fn trace_heading(&self, case: &Case) -> Trace {
        let origin = if case.revision.is_some() { Origin::Supplied } else { Origin::Generated };
        Trace {
            format: Some(crate::calibration::trace::FORMAT),
            id: case.id.clone(),
            group: case.group.clone().or(case.id.clone()),
            task: Some(case.task().into()),
            provenance: Some(self.generator.provenance(origin)),
            request: Some(case.request()),
            language: Some(case.language().name().into()),
            ..Trace::default()
        }
    }
}

/// Each warning once, in order.
pub(crate) fn distinct<'a>(warnings: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    warnings.filter(|warning| seen.insert(*warning)).cloned().collect()
}
