//! `fit`, `apply` and `evaluate`. None of them loads a model.

use anyhow::Result;
use calibrev::{Calibrator, FitOptions, Traces};
use serde_json::json;

use crate::arguments::{ApplyArguments, CalibratedRows, FitArguments, Method};
use crate::{Goal, output, show_evaluation};

pub fn fit(arguments: FitArguments, json: bool) -> Result<Goal> {
    let (Method::Auto | Method::Global) = arguments.method;
    let mut options = FitOptions::default();
    options.score = arguments.score;
    options.label = arguments.label;
    options.paper = arguments.paper;
    options.name = arguments.name;
    let calibrator = Calibrator::fit(&Traces::read(&arguments.traces)?, &options)?;
    calibrator.save(&arguments.output)?;

    let (name, score, figures) = (calibrator.name(), calibrator.score(), calibrator.cross_validation());
    if json {
        output::print_json(&json!({ "name": name, "method": "global", "score": score, "cross_validation": figures }))?;
    } else {
        let heading = format!("{name}: a global fit of the score `{score}`. Out of fold, by group:");
        output::print(format!("{}\n\n{}", output::inert(&heading), show_evaluation::render(figures)))?;
    }
    output::warn(&figures.warnings);
    output::note(format!("wrote {}", arguments.output.display()));
    Ok(Goal::Reached)
}

pub fn apply(arguments: ApplyArguments, json: bool) -> Result<Goal> {
    let calibrator = Calibrator::load(&arguments.rows.calibrator)?;
    let judgements = calibrator.apply(&Traces::read(&arguments.rows.traces)?, arguments.cutoffs.cutoffs()?)?;
    if json {
        output::print_json(&judgements)?;
    } else {
        judgements.iter().try_for_each(output::print_json)?;
    }
    Ok(Goal::Reached)
}

pub fn evaluate(arguments: CalibratedRows, json: bool) -> Result<Goal> {
    let evaluation = Calibrator::load(&arguments.calibrator)?.evaluate(&Traces::read(&arguments.traces)?)?;
    if json {
        output::print_json(&evaluation)?;
    } else {
        output::print(show_evaluation::render(&evaluation))?;
    }
    output::warn(&evaluation.warnings);
    Ok(Goal::Reached)
}
