//! The commands `revise` and `score`, on one file.

use std::path::Path;

use anyhow::{Result, bail};
use calibrev::{Case, Outcome, ReviewOptions, ReviewTests};

use super::arguments::{RequestArguments, ReviseArguments, ScoreArguments};
use super::goal::Goal;
use super::saving::{shortfall, write};
use super::{output, show_revision};

const WORKING: &str = "the model is working";

pub fn revise(arguments: ReviseArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    if arguments.write && arguments.file == Path::new("-") {
        bail!("--write needs a file, not stdin");
    }
    let mut case = request.code.case(&arguments.file)?;
    case.task = request.task.clone();
    case.candidates = arguments.candidates;
    let mut reviser = request.reviser(Some(&arguments.file), None)?;
    let outcome = output::with_spinner(WORKING, || reviser.revise(&case))?;
    show(&outcome, None, request, json)?;
    if arguments.write {
        let best = &outcome.revisions[0];
        let declined = best.objection.clone().or_else(|| shortfall(best.confidence, arguments.min_confidence));
        return write(declined, || best.save(&case, &arguments.file).map(|()| vec![arguments.file.display()]));
    }
    if arguments.min_confidence.is_some() {
        output::warn(&["--min-confidence does nothing without --write".into()]);
    }
    Ok(Goal::Reached)
}

pub fn score(file: &Path, revised: &Path, arguments: &ScoreArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    if file == "-" && revised == "-" {
        bail!("only one of the two files can be stdin");
    }
    let mut case = request.code.case(file)?;
    let revised = Case::from_file(revised)?;
    case.language = case.language.or(revised.language);
    case.task = request.task.clone();
    let ReviewOptions { test, project, sarif, summary, .. } = arguments.review_options();
    if sarif.is_some() || summary.is_some() {
        output::warn(&["--sarif and --summary do nothing without --diff".into()]);
    }
    if test.is_some() && file == "-" {
        bail!("--test needs a file that the tests read, not stdin");
    }
    let mut reviser = request.reviser(Some(file), project.folder.as_deref())?;
    let (outcome, tests) = output::with_spinner(WORKING, || match &test {
        Some(test) => reviser
            .score_and_test(&case, revised.code, file, test, &project)
            .map(|(outcome, tests)| (outcome, Some(tests))),
        None => reviser.score(&case, revised.code).map(|outcome| (outcome, None)),
    })?;
    show(&outcome, tests.as_ref(), request, json)?;
    let failed = tests.as_ref().and_then(ReviewTests::shortfall);
    Ok(Goal::unless(failed.or_else(|| shortfall(outcome.revisions[0].confidence, arguments.min_confidence))))
}

fn show(outcome: &Outcome, tests: Option<&ReviewTests>, request: &RequestArguments, json: bool) -> Result<()> {
    if json {
        let mut value = outcome.to_json(request.tokens);
        tests.iter().for_each(|tests| value["tests"] = serde_json::json!(tests));
        output::print_json(&value)?;
    } else {
        output::print(show_revision::render(outcome, request.tokens))?;
        tests.iter().try_for_each(|tests| output::print(format!("\n{}", show_revision::tests(tests))))?;
    }
    output::warn(&outcome.warnings);
    Ok(())
}
