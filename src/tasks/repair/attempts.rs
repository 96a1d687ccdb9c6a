//! Writing and testing candidates, at one place after another.

use super::options::RepairOptions;
use super::outcome::{Attempt, Repair, RepairStatus};
use super::spectrum::Spans;
use super::strategy::{Aim, Strategy};
use crate::calibration::registry::Wanted;
use crate::edit::source::LineSpan;
use crate::edit::{Case, Subject};
use crate::engine::decode::Usage;
use crate::search::{Occasion, Plan, Searcher};
use crate::support::error::{Error, Result};
use crate::support::warnings;
use crate::tasks::localize;
use crate::tasks::places::Place;
use crate::verify::{Checked, Confirm, Confirmation, Ending, Project, Screen, evasion, failure};

pub struct Attempts<'a> {
    searcher: &'a Searcher,
    observe: &'a mut dyn FnMut(&Attempt),
    /// The flags that might have helped any run.
    advice: Vec<String>,
    pub repair: Repair,
}

impl<'a> Attempts<'a> {
    /// `original` is the run of the tests before any revision.
    pub fn new(
        searcher: &'a Searcher,
        strategy: Strategy,
        original: &Checked,
        observe: &'a mut dyn FnMut(&Attempt),
    ) -> Self {
        let repair = Repair {
            status: if original.passed() { RepairStatus::AlreadyPassing } else { RepairStatus::NotFixed },
            model: searcher.generator().model_name().into(),
            strategy: strategy.to_string(),
            failure: (!original.passed()).then(|| failure::summary(original)),
            file: None,
            function: None,
            fix: None,
            untested_lines: None,
            attempts: Vec::new(),
            places: Vec::new(),
            discarded: 0,
            usage: Usage::default(),
            warnings: Vec::new(),
            original: None,
            working_folder: std::env::current_dir().unwrap_or_default(),
        };
        Self { searcher, observe, advice: failure::advice(original), repair }
    }

    /// `place` is that of the case, unless the user chose it.
    pub fn make(
        &mut self,
        case: &Case,
        place: Option<&Place>,
        project: &Project,
        screen: &Screen,
        options: &RepairOptions,
    ) -> Result<()> {
        let strategy = options.strategy;
        let span = strategy.aim().map(|aim| span(self.searcher, aim, case, project, options, &mut self.repair.usage));
        let asked = strategy.case(case, None, self.repair.failure.as_deref().unwrap_or_default(), span.transpose()?)?;
        let mut subject = Subject::new(&asked)?;
        subject.interrupt = options.interrupt.clone();
        let occasion = Occasion { workload: options.workload.as_deref(), is_planted: false };
        let mut stream = self.searcher.stream(&subject, Wanted::Chosen)?.on(occasion);
        let plan = strategy.plan(options.attempts, options.time_limit, options.seed);
        let plan = Plan { learns: true, stops_under: options.stop_under, ..plan };
        // Without confidences there is nothing to sort by, so each candidate is tested as it comes.
        let plan = if stream.has_calibrator() { plan } else { Plan { round: 1, ..plan } };
        let mut tests = Guarded { tests: screen.before(project), keeps_assertions: place.is_some() };
        let found = stream.run(plan, Some(&mut tests), |reply| {
            let Some((judged, confirmation)) = reply.judged.as_ref().zip(reply.confirmation.as_ref()) else { return };
            let attempt = Attempt {
                file: place.map(|place| place.file.clone()),
                function: place.map(|place| place.function.clone()),
                ..Attempt::new(&judged.revision, confirmation)
            };
            self.advice.extend_from_slice(&confirmation.advice);
            (self.observe)(&attempt);
            self.repair.attempts.push(attempt);
        })?;
        // Running out of time is an ordinary end, and being called off is not.
        options.interrupt.check()?;
        self.repair.usage.add_request(stream.usage());
        let stopped =
            |confidence| format!("a candidate at {confidence:.3} was under --stop-under, so no more were tried there");
        self.repair.warnings.extend(found.stopped_at.map(stopped));
        self.repair.conclude(found.settled()?, case, project)
    }

    pub fn finish(mut self) -> Repair {
        let advice = self.advice.iter().filter(|_| self.repair.fix.is_none());
        let unrecorded =
            self.searcher.learner().and_then(|learner| learner.record().err()).map(|error| error.to_string());
        self.repair.warnings = warnings::distinct(self.repair.warnings.iter().chain(advice).chain(&unrecorded));
        self.repair
    }
}

/// A function that we chose may be a check that no name gives away, and the user has not asked to change one.
struct Guarded<T> {
    tests: T,
    keeps_assertions: bool,
}

impl<T: Confirm> Confirm for Guarded<T> {
    fn confirm(&mut self, original: &str, text: &str) -> Result<Confirmation> {
        if self.keeps_assertions && evasion::doubt(original, text).is_some() {
            return Ok(Confirmation::without_tests(Ending::Refused("changes an assert")));
        }
        self.tests.confirm(original, text)
    }
}

/// The lines that the strategy rewrites.
fn span(
    searcher: &Searcher,
    aim: Aim,
    case: &Case,
    project: &Project,
    options: &RepairOptions,
    usage: &mut Usage,
) -> Result<LineSpan> {
    let strategy = options.strategy;
    let unusable =
        |reason: &str| Error::Input(format!("`{strategy}` has no span to rewrite: {reason}; try another --strategy"));
    let coverage = project.trace(&case.code)?;
    if coverage.tests.is_empty() {
        return Err(unusable("it needs Python code and pytest"));
    }
    let spans = match aim {
        Aim::Coverage => Spans::by_coverage(&coverage, case.lines, options.seed),
        Aim::Claims => {
            let found = localize::suspects(searcher, project, case)?;
            usage.add_request(found.usage);
            Spans::by_claims(&coverage, &found.lines, case.lines, options.seed)
        }
    };
    let spans = spans.ok_or_else(|| unusable("the evidence singles out no half of the code"))?;
    strategy.span(spans).ok_or_else(|| unusable("there is no room beside the suspect lines"))
}
