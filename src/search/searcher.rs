//! What a search is made of: something that writes, and the calibrators that may judge. They are put together only here.

use std::path::PathBuf;
use std::sync::Arc;

use super::embedder::SentenceEmbedder;
use super::generator::Generator;
use super::judge::Judge;
use super::learner::{Learner, Occasion};
use super::options::Options;
use super::stream::Stream;
use crate::calibration::Calibrator;
use crate::calibration::record::{Track, require_workload};
use crate::calibration::registry::{self, Choice, Registry, Wanted};
use crate::calibration::score::Score;
use crate::calibration::trace::{FORMAT, Label, Origin, Request, Trace};
use crate::edit::{Case, Subject, instruction};
use crate::support::error::{Error, Result};

pub struct Searcher {
    /// Without its calibrator, which is the registry's alone.
    options: Options,
    generator: Generator,
    registry: Registry,
    learner: Option<Learner>,
}

impl Searcher {
    /// Finds the model, downloading it if need be.
    pub fn new(mut options: Options) -> Result<Self> {
        require_workload(&options.workload)?;
        let embedder = Arc::new(SentenceEmbedder { offline: options.offline });
        let chosen = options.calibrator.take();
        chosen.iter().try_for_each(|calibrator| calibrator.prepare_for_revisions(&*embedder))?;
        let generator = Generator::open(&options)?;
        let learner = Learner::new(&options.record, &options.workload, options.cutoffs);
        Ok(Self { generator, registry: Registry::new(chosen, embedder), learner, options })
    }

    /// From now on, the calibrators in these files and folders serve too.
    pub fn watch_calibrators(&mut self, places: &[PathBuf]) -> Result<()> {
        self.registry.watch(places)
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn generator(&self) -> &Generator {
        &self.generator
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// `None` where the track record is off.
    pub fn learner(&self) -> Option<&Learner> {
        self.learner.as_ref()
    }

    /// The registry's choice or, where verdicts can correct it, the prior for any model.
    pub fn choose(&self, wanted: Wanted, trace: &Trace, fits: impl Fn(&Calibrator) -> bool) -> Result<Choice> {
        let mut choice = self.registry.choose(wanted, trace, &fits)?;
        if choice.used.is_none() && self.learner.is_some() && !matches!(wanted, Wanted::None) {
            choice.used = registry::pooled_prior(trace).filter(|held| fits(&held.calibrator));
        }
        Ok(choice)
    }

    /// Fails, before any weights are loaded, if the case is too long or the wanted calibrator does not fit it.
    pub fn stream<'a>(&'a self, subject: &'a Subject<'a>, wanted: Wanted) -> Result<Stream<'a>> {
        let heading = self.heading(subject.case);
        let choice = self.choose_for(wanted, &heading)?;
        let judge = Judge {
            options: &self.options,
            case: subject.case,
            heading,
            calibrator: choice.used,
            passed_over: choice.passed_over,
            embedder: self.registry.embedder(),
            learner: self.learner(),
            occasion: Occasion::default(),
            is_served: self.registry.is_watching(),
        };
        Ok(Stream { writer: self.generator.writer(subject, &self.options)?, judge, interrupt: &subject.interrupt })
    }

    /// The track that the tests' verdicts on this searcher's repairs go to.
    pub fn track_of_repairs(&self) -> Result<Track> {
        let heading = self.heading(&Case::default());
        let held = self.choose_for(Wanted::Chosen, &heading)?.used;
        let track = held.map(|held| Track::new(&self.options.workload, &held.calibrator, &held.version, &heading));
        let unfit = || Error::Input("tests say nothing of this calibrator's label; use one for `checks_passed`".into());
        track.filter(|track| track.label == Label::ChecksPassed).ok_or_else(unfit)
    }

    fn choose_for(&self, wanted: Wanted, heading: &Trace) -> Result<Choice> {
        let fits = |one: &Calibrator| one.score() != Score::Given && one.check(heading).is_ok();
        let choice = self.choose(wanted, heading, fits)?;
        choice.used.iter().try_for_each(|held| held.calibrator.check(heading))?;
        Ok(choice)
    }

    /// The case's code, with a function's body as the model would write it.
    pub fn own_solution(&self, case: &Case, function: Option<&str>) -> Result<String> {
        let case = case.afresh(function)?;
        let subject = Subject::new(&case)?;
        self.stream(&subject, Wanted::None)?.first()?.0.ok_or(Error::EmptyReply)
    }

    /// The part of a case's trace that is known before the model runs.
    pub fn heading(&self, case: &Case) -> Trace {
        let origin = if case.revision.is_some() { Origin::Supplied } else { Origin::Generated };
        Trace {
            format: Some(FORMAT),
            id: case.id.clone(),
            group: case.group.clone().or(case.id.clone()),
            task: Some(case.task().into()),
            provenance: Some(self.generator.provenance(origin)),
            request: Some(request(case)),
            language: Some(case.language().name().into()),
            ..Trace::default()
        }
    }
}

/// A calibrator reads this, so it follows from what the model sees, and never from how the user asked for that.
fn request(case: &Case) -> Request {
    let seen = case.instruction().unwrap_or_default();
    match (instruction::before_failure(&seen).is_some(), case.is_span()) {
        _ if case.is_afresh => Request::Specification,
        (true, true) => Request::FailureInLines,
        (true, false) => Request::Failure,
        (false, true) => Request::Lines,
        (false, false) if instruction::default_for(case.task()) == Some(&seen) => Request::NoInstruction,
        (false, false) => Request::Instruction,
    }
}
