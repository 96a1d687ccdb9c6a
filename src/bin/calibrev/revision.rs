//! The commands `revise` and `score`, and saving a revision over its file.

use std::path::Path;

use anyhow::{Result, bail};
use calibrev::{Case, Outcome, Revision};

use crate::arguments::{RequestArguments, ReviseArguments, ScoreArguments};
use crate::goal::Goal;
use crate::{output, show_revision};

pub fn revise(arguments: ReviseArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    if arguments.write && request.code.is_stdin() {
        bail!("--write needs a file, not stdin");
    }
    let mut case = request.code.case()?;
    case.task = request.task.clone();
    case.candidates = arguments.candidates;
    let outcome = answer(request, &case, json)?;
    if arguments.write {
        return write(&outcome.revisions[0], &case, &request.code.file, arguments.min_confidence);
    }
    if arguments.min_confidence.is_some() {
        output::warn(&["--min-confidence does nothing without --write".into()]);
    }
    Ok(Goal::Reached)
}

pub fn score(arguments: ScoreArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    if request.code.is_stdin() && arguments.revised == Path::new("-") {
        bail!("only one of the two files can be stdin");
    }
    let mut case = request.code.case()?;
    let revised = Case::from_file(&arguments.revised)?;
    case.language = case.language.or(revised.language);
    case.task = request.task.clone();
    case.revision = Some(revised.code);
    answer(request, &case, json)?;
    Ok(Goal::Reached)
}

pub fn write(revision: &Revision, case: &Case, file: &Path, min_confidence: Option<f64>) -> Result<Goal> {
    let reason = match revision.objection.clone().or_else(|| shortfall(revision, min_confidence)) {
        Some(reason) => reason,
        None => match revision.save(case, file) {
            Ok(()) => {
                output::note(format!("wrote {}", file.display()));
                return Ok(Goal::Reached);
            }
            Err(error @ (calibrev::Error::Stale { .. } | calibrev::Error::Declined(_))) => error.to_string(),
            Err(error) => return Err(error.into()),
        },
    };
    output::note(format!("not written: {reason}"));
    Ok(Goal::Missed)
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

fn shortfall(revision: &Revision, minimum: Option<f64>) -> Option<String> {
    match (revision.confidence.map(|confidence| confidence.probability()), minimum.filter(|&minimum| minimum > 0.0)?) {
        (None, _) => Some("--min-confidence needs a confidence, and no calibrator gave one".into()),
        (Some(confidence), minimum) => {
            (confidence < minimum).then(|| format!("the confidence {confidence:.3} is under {minimum}"))
        }
    }
}
