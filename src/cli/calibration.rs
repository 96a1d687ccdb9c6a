//! The commands that work on rows. None of them loads the model that writes revisions.

use std::path::Path;

use anyhow::Result;
use calibrev::{Calibrator, FitOptions, ImportOptions, Traces};
use serde_json::json;

use super::arguments::{ApplyArguments, CompareArguments, EvaluateArguments, FitArguments, ImportArguments};
use super::goal::Goal;
use super::{output, show_evaluation};

const WORKING: &str = "working; rows with only text are embedded first";

pub fn import(arguments: ImportArguments, offline: bool, json: bool) -> Result<Goal> {
    let mut options = ImportOptions::default();
    options.labels = arguments.labels;
    options.task = arguments.task;
    options.embed = arguments.embed;
    options.no_text = arguments.no_text;
    options.offline = offline;
    let imported = output::with_spinner("importing", || Traces::import(&arguments.files, &arguments.output, &options))?;
    if json {
        output::print_json(&imported)?;
    }
    output::warn(&imported.warnings);
    output::note(format!(
        "wrote {} rows to {}; {} of them failed",
        imported.rows,
        arguments.output.display(),
        imported.failed
    ));
    Ok(if imported.failed == imported.rows { Goal::Missed } else { Goal::Reached })
}

pub fn fit(arguments: FitArguments, json: bool) -> Result<Goal> {
    let mut options = arguments.recipe.options();
    options.method = arguments.method;
    options.score = arguments.score;
    options.start_from = arguments.start_from.map(Calibrator::named).transpose()?;
    options.precision = arguments.precision;
    options.name = arguments.name;
    let calibrator = fit_and_save(&arguments.traces.read(&arguments.features)?, &options, &arguments.output, json)?;
    if json {
        output::print_json(&summary(&calibrator))?;
    }
    let uncertified = calibrator.certificate().filter(|certificate| certificate.threshold.is_none());
    output::warn(uncertified.map(ToString::to_string).as_slice());
    Ok(if uncertified.is_some() { Goal::Missed } else { Goal::Reached })
}

/// Prints the fit's figures unless `json` is set, in which case the caller prints its one JSON value.
pub fn fit_and_save(traces: &Traces, options: &FitOptions, file: &Path, json: bool) -> Result<Calibrator> {
    let calibrator = output::with_spinner(WORKING, || Calibrator::fit(traces, options))?;
    calibrator.save(file)?;
    if !json {
        output::print(show_evaluation::render_fit(&calibrator))?;
    }
    output::warn(&calibrator.cross_validation().warnings);
    output::note(format!("wrote {}", file.display()));
    Ok(calibrator)
}

/// As `fit --json` prints it.
pub fn summary(calibrator: &Calibrator) -> serde_json::Value {
    json!({
        "name": calibrator.name(),
        "method": calibrator.method(),
        "description": calibrator.description(),
        "choice": calibrator.choice(),
        "score": calibrator.score(),
        "certificate": calibrator.certificate(),
        "cross_validation": calibrator.cross_validation(),
    })
}

pub fn list_shipped(json: bool) -> Result<Goal> {
    if json {
        output::print_json(&Calibrator::shipped().iter().map(summary).collect::<Vec<_>>())?;
    } else {
        output::print(show_evaluation::render_list(Calibrator::shipped()))?;
    }
    Ok(Goal::Reached)
}

pub fn apply(arguments: ApplyArguments, json: bool) -> Result<Goal> {
    let calibrator = arguments.rows.calibrator()?;
    let cutoffs = arguments.cutoffs.cutoffs()?;
    let traces = arguments.rows.traces.read(&calibrator.columns())?;
    let apply = if arguments.online { Calibrator::apply_online } else { Calibrator::apply };
    let judgements = output::with_spinner(WORKING, || apply(&calibrator, &traces, cutoffs))?;
    if json {
        output::print_json(&judgements)?;
    } else {
        judgements.iter().try_for_each(output::print_json)?;
    }
    Ok(Goal::Reached)
}

pub fn evaluate(arguments: EvaluateArguments, json: bool) -> Result<Goal> {
    let calibrator = arguments.rows.calibrator()?;
    let traces = arguments.rows.traces.read(&calibrator.columns())?;
    let evaluation = output::with_spinner(WORKING, || match &arguments.report {
        Some(page) => calibrator.evaluate_with_report(&traces, page),
        None => calibrator.evaluate(&traces),
    })?;
    if json {
        output::print_json(&evaluation)?;
    } else {
        output::print(show_evaluation::render(&evaluation))?;
    }
    output::warn(&evaluation.warnings);
    if let Some(page) = arguments.report {
        output::note(format!("wrote {}", page.display()));
    }
    Ok(Goal::Reached)
}

pub fn compare(arguments: CompareArguments, json: bool) -> Result<Goal> {
    let training = Traces::read([arguments.training])?;
    let test = Traces::read([arguments.test])?;
    let rows = output::with_spinner(WORKING, || Calibrator::compare(&training, &test, &arguments.recipe.options()))?;
    if json {
        output::print_json(&rows)?;
    } else {
        output::print(show_evaluation::render_comparison(&rows))?;
    }
    rows.first().into_iter().for_each(|row| output::warn(&row.figures.warnings));
    Ok(Goal::Reached)
}
