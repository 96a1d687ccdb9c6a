//! The commands `revise` and `score`, on one file.

use std::path::Path;

use anyhow::{Result, bail};
use calibrev::{Case, Outcome, ReviewOptions};

use crate::arguments::{RequestArguments, ReviseArguments, ScoreArguments};
use crate::goal::Goal;
use crate::saving::{shortfall, write};
use crate::{output, show_revision};

pub fn revise(arguments: ReviseArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    if arguments.write && arguments.file == Path::new("-") {
        bail!("--write needs a file, not stdin");
    }
    let mut case = request.code.case(&arguments.file)?;
    case.task = request.task.clone();
    case.candidates = arguments.candidates;
    let outcome = answer(request, &case, json)?;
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
    case.revision = Some(revised.code);
    let ReviewOptions { test, sarif, summary, .. } = arguments.review_options();
    if test.is_some() || sarif.is_some() || summary.is_some() {
        output::warn(&["--test, --sarif and --summary do nothing without --diff".into()]);
    }
    let outcome = answer(request, &case, json)?;
    Ok(Goal::unless(shortfall(outcome.revisions[0].confidence, arguments.min_confidence)))
}

fn answer(request: &RequestArguments, case: &Case, json: bool) -> Result<Outcome> {
    let mut reviser = request.model.reviser(request.cutoffs.cutoffs()?)?;
    let outcome = output::with_spinner("the model is working", || reviser.revise(case))?;
    if json {
        output::print_json(&outcome.to_json(request.tokens))?;
    } else {
        output::print(show_revision::render(&outcome, request.tokens))?;
    }
    output::warn(&outcome.warnings);
    Ok(outcome)
}
