//! Case → prompt → revision → trace → scores → confidence.

mod branch;
mod case;
mod outcome;
mod prompt;
mod proposal;
mod reply;
mod report;
mod span;
#[cfg(test)]
mod tests;

pub use case::Case;
pub use outcome::{Outcome, Revision, Token};

use crate::calibrate::{Calibrator, Cutoffs};
use crate::decode::Decoder;
use crate::error::Result;
use crate::model::{Device, Manifest, Model, Placement};
use crate::trace::{Origin, Provenance, Trace};
use proposal::Plan;

/// How a [`Reviser`] runs. Start from `Options::default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// A name on the Hugging Face hub, or a folder.
    pub model: String,
    pub device: Device,
    /// 0 means one for each core.
    pub threads: usize,
    /// Verify many guessed tokens in each pass. On a CPU this changes nothing but the time.
    pub draft: bool,
    /// Return the plain greedy answer, even where it changes nothing.
    pub allow_unchanged: bool,
    /// The longest reply. By default, twice the code's tokens and 128 more.
    pub max_tokens: Option<usize>,
    /// How much of the file around [`Case::lines`] the model sees.
    pub context_tokens: usize,
    /// Used instead of the shipped calibrators. A request that it does not fit is an error.
    pub calibrator: Option<Calibrator>,
    pub cutoffs: Cutoffs,
    /// Use only files that are already in the cache.
    pub offline: bool,
    /// Draw a bar on stderr during downloads.
    pub show_progress: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: Manifest::default_model().name.clone(),
            device: Device::Auto,
            threads: 0,
            draft: true,
            allow_unchanged: false,
            max_tokens: None,
            context_tokens: 512,
            calibrator: None,
            cutoffs: Cutoffs::default(),
            offline: false,
            show_progress: false,
        }
    }
}

/// A model, ready to revise code and to score revisions. Keep one for many requests.
pub struct Reviser {
    options: Options,
    model: Model,
    placement: Placement,
    /// Loaded by the first request that passes its checks.
    decoder: Option<Decoder>,
}

impl Reviser {
    /// Finds the model, downloading it if need be.
    pub fn new(options: Options) -> Result<Self> {
        if let Some(calibrator) = &options.calibrator {
            calibrator.prepare_for_revisions(options.offline)?;
        }
        let placement = Placement::choose(options.device)?;
        let model = Model::open(&options.model, options.offline, options.show_progress)?;
        Ok(Self { options, model, placement, decoder: None })
    }

    /// Proposes a revision of the case's code, or judges [`Case::revision`] if that is set.
    pub fn revise(&mut self, case: &Case) -> Result<Outcome> {
        Ok(self.revise_traced(case)?.0)
    }

    /// Judges an edit that someone else wrote.
    pub fn score(&mut self, case: &Case, revision: impl Into<String>) -> Result<Outcome> {
        let mut case = case.clone();
        case.revision = Some(revision.into());
        self.revise(&case)
    }

    pub(crate) fn revise_traced(&mut self, case: &Case) -> Result<(Outcome, Trace)> {
        let heading = self.trace_heading(case);
        let calibrator = match &self.options.calibrator {
            Some(calibrator) => calibrator.check(&heading).map(|()| Some(calibrator))?,
            None => Calibrator::shipped_for(&heading),
        };
        let plan = Plan::new(&self.model, case, &self.options)?;
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            unloaded => unloaded
                .insert(Decoder::new(self.model.load(&self.placement, self.options.threads)?, self.options.draft)),
        };
        let proposal = plan.propose(decoder)?;
        let report = report::Report { model: &self.model, options: &self.options, case, plan: &plan, proposal };
        let trace = report.trace(heading);
        Ok((report.outcome(&trace, calibrator, decoder.usage())?, trace))
    }

    /// The part of a case's trace that is known before the model runs.
    pub(crate) fn trace_heading(&self, case: &Case) -> Trace {
        let provenance = Provenance {
            model: self.model.name.clone(),
            revision: self.model.revision.clone(),
            weights: self.model.weight_format.into(),
            prompt: prompt::version(&self.model.wording),
            origin: if case.revision.is_some() { Origin::Supplied } else { Origin::Generated },
            device: self.placement.device_name().into(),
            precision: "f32".into(),
        };
        Trace {
            format: Some(crate::trace::FORMAT),
            id: case.id.clone(),
            group: case.group.clone().or(case.id.clone()),
            task: Some(case.task().into()),
            provenance: Some(provenance),
            request: Some(case.request()),
            language: Some(case.language().name().into()),
            ..Trace::default()
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }
}
