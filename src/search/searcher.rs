//! What a search is made of: something that writes, and the calibrators that may judge. They are put together only here.

use std::path::PathBuf;
use std::sync::Arc;

use super::embedder::SentenceEmbedder;
use super::generator::Generator;
use super::judge::Judge;
use super::options::Options;
use super::stream::Stream;
use crate::calibration::Calibrator;
use crate::calibration::registry::{Registry, Wanted};
use crate::calibration::score::Score;
use crate::calibration::trace::{FORMAT, Origin, Request, Trace};
use crate::edit::{Case, Subject, instruction};
use crate::support::error::{Error, Result};

pub struct Searcher {
    /// Without its calibrator, which is the registry's alone.
    options: Options,
    generator: Generator,
    registry: Registry,
}

impl Searcher {
    /// Finds the model, downloading it if need be.
    pub fn new(mut options: Options) -> Result<Self> {
        let embedder = Arc::new(SentenceEmbedder { offline: options.offline });
        let chosen = options.calibrator.take();
        chosen.iter().try_for_each(|calibrator| calibrator.prepare_for_revisions(&*embedder))?;
        Ok(Self { generator: Generator::open(&options)?, registry: Registry::new(chosen, embedder), options })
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

    /// Fails, before any weights are loaded, if the case is too long or the wanted calibrator does not fit it.
    pub fn stream<'a>(&'a self, subject: &'a Subject<'a>, wanted: Wanted) -> Result<Stream<'a>> {
        let heading = self.heading(subject.case);
        let fits = |one: &Calibrator| one.score() != Score::Given && one.check(&heading).is_ok();
        let choice = self.registry.choose(wanted, &heading, fits)?;
        choice.used.iter().try_for_each(|held| held.calibrator.check(&heading))?;
        let judge = Judge {
            options: &self.options,
            case: subject.case,
            heading,
            calibrator: choice.used,
            passed_over: choice.passed_over,
            embedder: self.registry.embedder(),
            is_served: self.registry.is_watching(),
        };
        Ok(Stream { writer: self.generator.writer(subject, &self.options)?, judge })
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
