//! From labelled rows to a calibrator that knows its own out-of-fold figures.

use super::calibrator::{FORMAT, Method, Stored};
use super::platt::{Curve, Recipe};
use super::sample::{Sample, Samples, smoothed_rate};
use super::scope::{Experience, Scope};
use super::{Calibrator, Evaluation};
use crate::error::{Error, Result};
use crate::score::Score;
use crate::trace::{Label, Trace, Traces};

/// Below this, even a perfect calibrator shows an ECE near 0.1.
const FEW_ROWS: usize = 100;

/// What to fit. Start from `FitOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FitOptions {
    /// By default `min`, or the rows' own `score` where they have one.
    pub score: Option<Score>,
    /// By default the first that the rows have of `correct`, `checks_passed` and `exact_match`.
    pub label: Option<Label>,
    /// Penalise the slope on the raw score, as the paper does, instead of standardising first.
    pub paper: bool,
    /// By default made of the model, the task and the label.
    pub name: Option<String>,
}

impl Calibrator {
    /// Fits global Platt scaling on the changed revisions among `traces`.
    pub fn fit(traces: &Traces, options: &FitOptions) -> Result<Self> {
        let any = |has: &dyn Fn(&Trace) -> bool| traces.rows.iter().any(|row| has(&row.trace));
        let score =
            options.score.unwrap_or(if any(&|trace| trace.score.is_some()) { Score::Given } else { Score::Min });
        let mut labels = [Label::Correct, Label::ChecksPassed, Label::ExactMatch].into_iter();
        let label = options.label.or(labels.find(|&label| any(&|trace| trace.label(label).is_some())));
        let label =
            label.unwrap_or(if any(&|trace| trace.format.is_some()) { Label::ChecksPassed } else { Label::Correct });
        let recipe = if options.paper { Recipe::Paper } else { Recipe::Standardised };

        let set = Samples::collect(traces, score, label)?;
        let valid_for = common_scope(&set)?;
        let curve = fit_curve(&set.samples.iter().collect::<Vec<_>>(), recipe).map_err(Error::Fit)?;
        Ok(Self(Stored {
            format: FORMAT,
            name: options.name.clone().unwrap_or_else(|| default_name(&valid_for, label)),
            valid_for,
            label,
            score,
            method: Method::Global { recipe, curve },
            cross_validation: cross_validate(&set, label, recipe),
            fitted_on: Experience::of(&set),
        }))
    }
}

fn fit_curve(samples: &[&Sample], recipe: Recipe) -> Result<Curve, String> {
    Curve::fit(&samples.iter().map(|sample| (sample.score, sample.correct)).collect::<Vec<_>>(), recipe)
}

fn cross_validate(set: &Samples, label: Label, recipe: Recipe) -> Evaluation {
    let mut warnings = Vec::new();
    let confidences = set.out_of_fold(|training| {
        let (curve, rate) = (fit_curve(training, recipe), smoothed_rate(training));
        if let Err(reason) = &curve {
            let reason = if training.is_empty() { "all rows are in one group" } else { reason };
            warnings.push(format!("a fold of the cross-validation backed off to its base rate: {reason}"));
        }
        move |sample: &Sample| curve.as_ref().map_or(rate, |curve| curve.probability(sample.score))
    });
    warnings.dedup();
    if set.samples.len() < FEW_ROWS {
        warnings.push(format!("only {} rows were fitted, so the confidences are rough", set.samples.len()));
    }
    let mut evaluation = Evaluation::new(label, set, &confidences, warnings);
    if evaluation.skill.is_some_and(|skill| skill <= 0.0) {
        evaluation.warnings.push("out of fold, this does no better than always giving the base rate".into());
    }
    evaluation
}

fn common_scope(set: &Samples) -> Result<Scope> {
    let first = set.samples.first().ok_or_else(|| Error::Fit("no row is a changed revision".into()))?;
    let scope = Scope::of(&first.row.trace);
    for Sample { row, .. } in &set.samples {
        let unnamed = scope.provenance.is_some() != row.trace.provenance.is_some();
        if let Some(difference) = scope.difference(&row.trace).or(unnamed.then(|| "only one names its model".into())) {
            return Err(row.error(format!("this row and the first cannot share a calibrator: {difference}")));
        }
    }
    Ok(scope)
}

fn default_name(scope: &Scope, label: Label) -> String {
    let model = scope.provenance.as_ref().and_then(|provenance| provenance.model.rsplit('/').next());
    let parts = [model.unwrap_or("custom"), scope.task.as_deref().unwrap_or("rows"), &label.to_string()];
    parts.join("-").to_lowercase()
}
