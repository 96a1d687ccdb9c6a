//! `localize`: a model states constraints, the tests check them, and a patch that passes confirms a place.

mod document;
mod grammar;
mod options;
mod outcome;
mod probe;
mod prompt;
mod propose;
mod rank;
mod sarif;
mod survey;
#[cfg(test)]
mod tests;
mod verify;
mod violations;

use std::path::Path;

pub use document::Constraints;
pub use options::LocalizeOptions;
pub use outcome::{ConstraintReport, ConstraintStatus, Localization, Patch, PatchStatus, Ranking, Suspect, Violation};
pub(crate) use survey::ochiai;

use crate::edit::Case;
use crate::engine::decode::Usage;
use crate::search::Searcher;
use crate::support::error::{Error, Result};
use crate::verify::{Project, Tester};
use probe::Probe;
use survey::Survey;
use verify::Verifier;
use violations::Violations;

/// A Python file whose tests have been run once, and fail.
pub struct Localizer {
    project: Project,
    case: Case,
    survey: Survey,
    options: LocalizeOptions,
}

impl Localizer {
    /// Runs the tests on `case`, the code of the file at `path`, in a copy of the project. It needs no model.
    ///
    /// Only the case's `lines` are ranked, if it has any. Its `instruction` may say what the code should do.
    pub fn new(case: &Case, path: impl AsRef<Path>, options: &LocalizeOptions) -> Result<Self> {
        let path = path.as_ref();
        if case.language().name() != "python" {
            return Err(Error::file(path, "this is not a Python file, and `localize` works on Python with pytest"));
        }
        case.validate().and_then(|()| options.validate())?;
        let tester = Tester::new(options.limits, &options.confinement)?;
        let mut project = Project::new(tester, path, &case.code, options.project.as_deref(), "true")?;
        project.command = options.command(&project)?;
        let survey =
            Survey::take(Probe { project: &project, test_time: options.test_time }, path, &case.code, case.lines)?;
        Ok(Self { project, case: case.clone(), survey, options: options.clone() })
    }

    pub(crate) fn locate_with(&self, searcher: Option<&Searcher>, observe: impl FnMut(&str)) -> Result<Localization> {
        let probe = Probe { project: &self.project, test_time: self.options.test_time };
        let found = locate(searcher, probe, &self.survey, &self.case, &self.options, observe)?;
        self.options.sarif.iter().try_for_each(|path| sarif::save(&found, &self.case.code, path))?;
        Ok(found)
    }
}

/// The combined ranking without patches, for a project whose test command is given.
pub(crate) fn suspects(searcher: &Searcher, project: &Project, case: &Case) -> Result<Localization> {
    if case.language().name() != "python" {
        return Err(Error::Input("it needs Python code and pytest".into()));
    }
    // An endless test must leave time for the others.
    let probe = Probe { project, test_time: project.checkout.tester.limits.time / 6 };
    let survey = Survey::take(probe, case.id.as_deref().unwrap_or("the code").as_ref(), &case.code, case.lines)?;
    let options = LocalizeOptions { verify: false, ..LocalizeOptions::new([""; 0]) };
    locate(Some(searcher), probe, &survey, case, &options, |_| {})
}

fn locate(
    searcher: Option<&Searcher>,
    probe: Probe,
    survey: &Survey,
    case: &Case,
    options: &LocalizeOptions,
    mut observe: impl FnMut(&str),
) -> Result<Localization> {
    let searcher = searcher.filter(|_| options.needs_model());
    let model = || searcher.ok_or_else(|| Error::Input("proposing constraints or patches needs a model".into()));
    let (document, mut usage) = match &options.constraints {
        _ if options.ranking == Ranking::Coverage => (None, Usage::default()),
        Some(document) => (Some(document.clone()), Usage::default()),
        None => {
            observe("proposing constraints");
            propose::propose(model()?, survey, case).map(|(document, usage)| (Some(document), usage))?
        }
    };
    document.iter().zip(&options.save_constraints).try_for_each(|(document, path)| document.save(path))?;
    observe("checking constraints");
    let check = |document| violations::check(probe, survey, &case.code, document, options.function.as_deref());
    let violations = document.as_ref().map(check).transpose()?.unwrap_or_default();
    let guesses = document.as_ref().map(Constraints::guesses).unwrap_or_default();
    let mut lines = rank::suspects(survey, &case.code, &violations.found, &guesses);
    rank::rank(&mut lines, options.ranking);

    let mut warnings = warnings(survey, &violations, options.ranking);
    if options.verify && document.is_some() {
        let attempts = options.attempts;
        let mut verifier =
            Verifier { searcher: model()?, probe: probe.into(), survey, case, attempts, usage, warnings };
        verifier.patch_best(&mut lines, |line| observe(&format!("patching line {line}")))?;
        usage = verifier.usage;
        warnings = crate::support::warnings::distinct(verifier.warnings.iter());
        rank::rank(&mut lines, options.ranking);
    }
    let names =
        |fails| survey.tests.iter().filter(|test| test.fails() == fails).map(|test| test.name.clone()).collect();
    Ok(Localization {
        file: case.id.clone().unwrap_or("code".into()),
        ranking: options.ranking,
        model: searcher.map(|searcher| searcher.generator().model_name().into()),
        lines,
        constraints: violations.constraints,
        failing_tests: names(true),
        passing_tests: names(false),
        unsteady_tests: violations.unsteady,
        checked_seconds: violations.seconds,
        usage,
        warnings,
    })
}

fn warnings(survey: &Survey, violations: &Violations, ranking: Ranking) -> Vec<String> {
    let listed = |names: &[&str]| match names.split_at_checked(3) {
        Some((first, more @ [_, ..])) => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    };
    let endless = survey.endless();
    let unsteady = violations.unsteady.iter().map(String::as_str).collect::<Vec<_>>();
    let warnings = [
        (!endless.is_empty()).then(|| {
            format!(
                "these tests seem to loop endlessly, and count as failing: {}. If they are only slow, raise --test-timeout",
                listed(&endless)
            )
        }),
        (!unsteady.is_empty())
            .then(|| format!("these tests ended differently in two runs, so their violations are left out: {}", listed(&unsteady))),
        (survey.failing().count() == survey.tests.len())
            .then(|| "no test passes, so nothing shows which lines and claims are sound".into()),
        (ranking != Ranking::Coverage && violations.found.is_empty())
            .then(|| "no failing test violates any constraint, so the constraints point nowhere".into()),
    ];
    warnings.into_iter().flatten().chain(survey.advice.clone()).collect()
}
