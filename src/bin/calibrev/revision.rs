//! `revise` and `score`.

use std::path::Path;

use anyhow::{Result, bail};
use calibrev::{Case, Outcome, Revision, Status};

use crate::arguments::{RequestArguments, ReviseArguments, ScoreArguments};
use crate::{Goal, output, show_revision};

pub fn revise(arguments: ReviseArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    if arguments.write && is_stdin(&request.file) {
        bail!("--write needs a file, not stdin");
    }
    let case = read_case(request)?;
    let outcome = answer(request, &case, json)?;
    if !arguments.write {
        if arguments.min_confidence.is_some() {
            output::warn(&["--min-confidence does nothing without --write".into()]);
        }
        return Ok(Goal::Reached);
    }
    let best = &outcome.revisions[0];
    if let Some(reason) = reason_not_to_write(best, arguments.min_confidence) {
        output::note(format!("not written: {reason}"));
        return Ok(Goal::Missed);
    }
    match best.save(&case, &request.file) {
        Ok(()) => output::note(format!("wrote {}", request.file.display())),
        Err(error @ calibrev::Error::Stale { .. }) => {
            output::note(format!("not written: {error}"));
            return Ok(Goal::Missed);
        }
        Err(error) => return Err(error.into()),
    }
    Ok(Goal::Reached)
}

pub fn score(arguments: ScoreArguments, json: bool) -> Result<Goal> {
    if is_stdin(&arguments.request.file) && is_stdin(&arguments.revised) {
        bail!("only one of the two files can be stdin");
    }
    let mut case = read_case(&arguments.request)?;
    let revised = Case::from_file(&arguments.revised)?;
    case.language = case.language.or(revised.language);
    case.revision = Some(revised.code);
    answer(&arguments.request, &case, json)?;
    Ok(Goal::Reached)
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn read_case(request: &RequestArguments) -> Result<Case> {
    let mut case = Case::from_file(&request.file)?;
    case.instruction = request.instruction.clone();
    case.task = request.task.clone();
    case.language = request.language.clone().or(case.language);
    case.lines = request.lines;
    Ok(case)
}

fn answer(request: &RequestArguments, case: &Case, json: bool) -> Result<Outcome> {
    let mut reviser = request.model.reviser(request.cutoffs.cutoffs()?)?;
    let outcome = output::with_spinner("the model is working", || reviser.revise(case))?;
    if json {
        output::print_json(&to_json(&outcome, request.tokens)?)?;
    } else {
        output::print(show_revision::render(&outcome, request.tokens))?;
    }
    output::warn(&outcome.warnings);
    Ok(outcome)
}

fn to_json(outcome: &Outcome, with_tokens: bool) -> Result<serde_json::Value> {
    let mut value = serde_json::to_value(outcome)?;
    if !with_tokens {
        let remove = |object: &mut serde_json::Value, field: &str| {
            object.as_object_mut().map(|fields| fields.shift_remove(field))
        };
        remove(&mut value, "prompt_ids");
        for revision in value["revisions"].as_array_mut().into_iter().flatten() {
            remove(revision, "tokens");
        }
    }
    Ok(value)
}

fn reason_not_to_write(revision: &Revision, minimum: Option<f64>) -> Option<String> {
    if revision.status != Status::Changed {
        return Some(format!("the revision is {}", revision.status));
    }
    match (revision.confidence.map(|confidence| confidence.probability()), minimum.filter(|&minimum| minimum > 0.0)?) {
        (None, _) => Some("--min-confidence needs a confidence, and no calibrator gave one".into()),
        (Some(confidence), minimum) => {
            (confidence < minimum).then(|| format!("the confidence {confidence:.3} is under {minimum}"))
        }
    }
}
