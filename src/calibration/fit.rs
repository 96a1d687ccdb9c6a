//! From labelled rows to a calibrator that knows its own out-of-fold figures.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::calibrator::{POOLED, Stored, format_for};
use super::certificate::{self, Certificate, Split};
use super::embedder::Embedder;
use super::embeddings::Space;
use super::forecast::{Forecast, Route, probabilities};
use super::local::{self, Backoff};
use super::method::{Fitted, Method, Plan};
use super::platt::{Curve, Recipe};
use super::sample::{self, FOLDS, Sample};
use super::sample_set::SampleSet;
use super::scope::{Experience, Scope};
use super::{Calibrator, Evaluation, selection, start};
use crate::calibration::score::Score;
use crate::calibration::trace::{Label, Trace, Traces};
use crate::support::error::{Error, Result};

/// Below this, even a perfect calibrator shows an ECE near 0.1.
const FEW_ROWS: usize = 100;
/// Confidences this close together are one constant, for any practical purpose.
const FLAT: f64 = 0.01;

/// What to fit. Start from `FitOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FitOptions {
    /// By default, cross-validation chooses.
    pub method: Method,
    /// By default `min`, or the rows' own `score` where they have one.
    pub score: Option<Score>,
    /// By default the first that the rows have of `correct`, `checks_passed` and `exact_match`, or the commonest in a store.
    pub label: Option<Label>,
    /// Follow the paper: no standardising, and no shrinking of clusters' curves. `Auto` then means `Global`.
    pub paper: bool,
    /// What a local calibrator gives a row outside its clusters.
    pub backoff: Backoff,
    /// A combined calibrator, such as another model's, whose weights the rows then only have to correct.
    pub start_from: Option<Calibrator>,
    /// Certify an accept threshold for this precision, on half of the groups.
    pub precision: Option<f64>,
    /// By default `custom-`, then the model, the task and the label. A shipped calibrator's name is refused.
    pub name: Option<String>,
    /// Never download the sentence embedder, in the fit or in the calibrator that it returns; use the cache alone.
    pub offline: bool,
}

impl FitOptions {
    pub(super) fn score_for(&self, traces: &Traces) -> Score {
        let chosen = self.score.or(self.start_from.as_ref().map(Calibrator::score));
        chosen.unwrap_or(if any(traces, |trace| trace.score.is_some()) { Score::Given } else { Score::Min })
    }

    pub(super) fn label_for(&self, traces: &Traces) -> Label {
        let mut usual = [Label::Correct, Label::ChecksPassed, Label::ExactMatch].into_iter();
        // In a store, a few stray rows must not displace the label that most have.
        let in_store = |label: &Label| {
            traces.rows.iter().filter(|row| row.may_lack_label && row.trace.label(*label).is_some()).count()
        };
        let commonest = [Label::EditProgress].into_iter().chain(usual.clone().rev()).max_by_key(in_store);
        let first = usual.find(|&label| any(traces, |trace| trace.label(label).is_some()));
        let label = self.label.or(commonest.filter(|label| in_store(label) > 0)).or(first);
        label.unwrap_or(if any(traces, |trace| trace.job.is_some()) { Label::ChecksPassed } else { Label::Correct })
    }

    pub(super) fn recipe(&self) -> Recipe {
        if self.paper { Recipe::Paper } else { Recipe::Standardised }
    }

    fn allows_combined(&self) -> bool {
        !self.paper && [Method::Auto, Method::Combined].contains(&self.method)
    }

    /// Readies the samples for a local fit.
    pub(super) fn local_plan(&self, set: &mut SampleSet, embedder: &dyn Embedder) -> Result<Plan<'static>> {
        let samples = set.all();
        if let Some(stray) =
            samples.iter().find(|sample| self.backoff == Backoff::Raw && !(0.0..=1.0).contains(&sample.evidence.score))
        {
            return Err(stray.row.error(format!(
                "the score {} is no probability, so it cannot serve as the backoff",
                stray.evidence.score
            )));
        }
        let space = Space::shared_by(&samples)?;
        if samples.len() >= local::FEWEST_ROWS {
            set.embed(space, embedder)?;
        }
        Ok(Plan::Local(space, self.backoff))
    }

    /// The methods to try, simplest first, and why `Auto` leaves one out.
    fn plans(&self, set: &mut SampleSet, embedder: &dyn Embedder) -> Result<(Vec<Plan<'_>>, Option<String>)> {
        if self.backoff == Backoff::Raw && ![Method::Local, Method::Auto].contains(&self.method) {
            return Err(Error::Input(format!("only a local calibrator backs off, not a {} one", self.method)));
        }
        if let Some(start) = &self.start_from {
            if !self.allows_combined() || self.backoff == Backoff::Raw {
                return Err(Error::Input("only a combined fit can start from another calibrator".into()));
            }
            return Ok((vec![Plan::Combined(Some(start::regression(start, self.score, &set.all())?))], None));
        }
        Ok(match self.method {
            Method::Auto if self.paper => (vec![Plan::Global], None),
            Method::Global => (vec![Plan::Global], None),
            Method::Combined if self.paper => {
                return Err(Error::Input("the paper has no combined method; drop --paper".into()));
            }
            Method::Combined => (vec![Plan::Combined(None)], None),
            Method::Local => (vec![self.local_plan(set, embedder)?], None),
            Method::Auto => {
                let local = self.local_plan_for_auto(set, embedder);
                ([Plan::Global, Plan::Combined(None)].into_iter().chain(local.clone().ok()).collect(), local.err())
            }
        })
    }

    /// The error says why `Auto` goes on without it.
    fn local_plan_for_auto(&self, set: &mut SampleSet, embedder: &dyn Embedder) -> Result<Plan<'static>, String> {
        if set.all().len() < local::FEWEST_ROWS {
            return Err(format!("two clusters need {} rows", local::FEWEST_ROWS));
        }
        self.local_plan(set, embedder).map_err(|error| match error {
            Error::Row { reason, .. } => reason,
            error => error.to_string(),
        })
    }
}

fn any(traces: &Traces, has: impl Fn(&Trace) -> bool) -> bool {
    traces.rows.iter().any(|row| has(&row.trace))
}

impl Calibrator {
    pub(crate) fn fit_with(traces: &Traces, options: &FitOptions, embedder: &dyn Embedder) -> Result<Self> {
        if let Some(precision) = options.precision.filter(|precision| !(0.0 < *precision && *precision < 1.0)) {
            return Err(Error::Input(format!(
                "a precision of {precision} cannot be certified; it must lie strictly between 0 and 1"
            )));
        }
        if options.name.as_deref().is_some_and(|name| name.trim().is_empty()) {
            return Err(Error::Input("a calibrator's name cannot be empty".into()));
        }
        if let Some(name) =
            options.name.as_deref().filter(|name| Self::shipped_as(name).is_some() || name.starts_with(POOLED))
        {
            return Err(Error::Input(format!(
                "`{name}` is the name of a shipped calibrator, and a result could not say which judged it; choose another"
            )));
        }
        let score = options.score_for(traces);
        let label = options.label_for(traces);
        let recipe = options.recipe();
        let mut set = SampleSet::collect(traces, score, label)?;
        let valid_for = Scope::shared_by(&set.all())?;
        if valid_for.task.is_none() && set.all().iter().any(|sample| sample.row.trace.task.is_some()) {
            set.remarks
                .insert("the rows differ in `task`, and are fitted together; --where task=NAME chooses one".into());
        }
        require_columns(&set.all(), options)?;
        if let Some(start) = &options.start_from {
            let warning = start::overlap(start, options.precision.is_some(), &set.all())?;
            set.remarks.extend(warning.into_iter().chain(start::lack_of_skill(start)));
        }
        // Refused before any text is embedded.
        Curve::fit(&set.all(), recipe).map_err(Error::Fit)?;
        if options.precision.is_some() {
            set.make_independent()?;
        }
        let (plans, untried) = options.plans(&mut set, embedder)?;
        let all = set.all();

        let (certified, certificate) =
            options.precision.map(|precision| certify(&all, &plans, recipe, precision)).unzip();
        let fit = match certified.flatten() {
            Some(frozen) => frozen,
            None => Fit::new(all.clone(), &plans, recipe).map_err(Error::Fit)?,
        };
        let untried = untried.map_or(String::new(), |reason| format!(" Local was not tried: {reason}."));
        let started = options.start_from.as_ref().map(|start| format!("Started from {}.", start.name()));
        Ok(Self(Stored {
            format: format_for(&fit.fitted),
            name: options.name.clone().unwrap_or_else(|| default_name(&valid_for, label)),
            valid_for,
            label,
            score,
            choice: fit.choice.as_ref().map(|choice| format!("{choice}{untried}")).or(started),
            certificate,
            cross_validation: fit.figures(label, &set),
            method: fit.fitted,
            fitted_on: Experience::of(&all).after(options.start_from.as_ref().map(|start| &start.0.fitted_on)),
            offline: options.offline,
        }))
    }
}

/// A column with a gap or with one value would be left out of the fit unseen.
fn require_columns(samples: &[&Sample], options: &FitOptions) -> Result<()> {
    for name in sample::own_columns(samples) {
        if !options.allows_combined() {
            return Err(Error::Input(format!("only a combined fit takes a feature such as `{name}`")));
        }
        let value = |sample: &Sample| sample.row.trace.own_columns.as_ref()?.get(name).copied();
        if let Some(lacking) = samples.iter().find(|sample| value(sample).is_none()) {
            return Err(lacking.row.error(format!("field `{name}` is missing, and it is to be a feature")));
        }
        if samples.iter().all(|sample| value(sample) == value(samples[0])) {
            return Err(Error::Input(format!("`{name}` is the same in every row, so it cannot be a feature")));
        }
    }
    Ok(())
}

/// The certificate, and the fit that it vouches for. Without one there is nothing to keep frozen, and all rows can be fitted.
pub(super) fn certify<'a>(
    all: &[&'a Sample<'a>],
    plans: &[Plan],
    recipe: Recipe,
    precision: f64,
) -> (Option<Fit<'a>>, Certificate) {
    let Split { training, reserved, drawn } = certificate::reserve(all);
    let fit = Fit::new(training.clone(), plans, recipe).ok();
    let judge = |sample: &&Sample| {
        sample.observed(fit.as_ref().map_or(0.0, |fit| fit.fitted.predict(&sample.evidence).probability))
    };
    let [drawn, reserved] = [drawn, reserved].map(|samples| samples.iter().map(judge).collect::<Vec<_>>());
    let expected = fit.as_ref().map_or(Vec::new(), |fit| probabilities(&fit.out_of_fold));
    let certificate = Certificate::test(precision, &training, &expected, &drawn, &reserved);
    (fit.filter(|_| certificate.threshold.is_some()), certificate)
}

pub(super) struct Fit<'a> {
    samples: Vec<&'a Sample<'a>>,
    pub fitted: Fitted,
    /// Each made without the sample's group: the fit, its settings and the choice of method.
    out_of_fold: Vec<Forecast>,
    choice: Option<String>,
    warnings: Vec<String>,
}

impl<'a> Fit<'a> {
    fn new(samples: Vec<&'a Sample<'a>>, plans: &[Plan], recipe: Recipe) -> Result<Self, String> {
        let folds = sample::deal(&samples, FOLDS);
        let warnings = Mutex::new(BTreeSet::new());
        let cross_validate = |plan: &Plan| {
            sample::out_of_fold(&samples, &folds, |training| {
                let fitted = plan.fit(training, recipe);
                let rate = sample::smoothed_rate(training);
                if let Err(reason) = &fitted {
                    let reason = if training.is_empty() { "all rows are in one group" } else { reason };
                    warnings
                        .lock()
                        .expect("no holder panics")
                        .insert(format!("a fold of the cross-validation backed off to its base rate: {reason}"));
                }
                move |sample: &Sample| {
                    fitted
                        .as_ref()
                        .map_or(Forecast::new(rate, Route::Backoff), |fitted| fitted.predict(&sample.evidence))
                }
            })
        };
        let forecasts: Vec<Vec<Forecast>> = plans.iter().map(cross_validate).collect();
        let warnings = warnings.into_inner().expect("no holder panics").into_iter().collect();

        let confidences: Vec<Vec<f64>> = forecasts.iter().map(|forecasts| probabilities(forecasts)).collect();
        let mut fitted = plans[selection::choose(&samples, &confidences)].fit(&samples, recipe)?;
        // Clusters may win in some folds and not be found in the whole. What is left is the global fit.
        let lost_clusters = plans.len() > 1 && fitted.local().is_some_and(|local| local.clusters().is_none());
        if lost_clusters {
            fitted = Plan::Global.fit(&samples, recipe)?;
        }
        let winners = selection::choose_out_of_fold(&samples, &folds, &confidences);
        let scores = plans
            .iter()
            .zip(&confidences)
            .map(|(plan, own)| format!("{} {:.4}", plan.method(), selection::brier(&samples, own)));
        let reason = if lost_clusters {
            "Local's clusters did not hold on all the rows"
        } else {
            "A more complex method must win by more than one standard error"
        };
        let choice = format!(
            "Chose {}. Brier scores out of fold: {}. {reason}.",
            fitted.method(),
            scores.collect::<Vec<_>>().join(", ")
        );
        let out_of_fold = winners.into_iter().enumerate().map(|(index, winner)| forecasts[winner][index]).collect();
        Ok(Self { fitted, samples, out_of_fold, choice: (plans.len() > 1).then_some(choice), warnings })
    }

    /// Judged on the middle nine tenths, since one wild score can flatten the curve for all other rows.
    fn flatness(&self) -> Option<String> {
        let mut rows: Vec<_> =
            self.samples.iter().map(|sample| (self.fitted.predict(&sample.evidence).probability, sample)).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let tail = rows.len() / 20;
        let (middle, typical) = rows[rows.len() / 2];
        if rows[rows.len() - 1 - tail].0 - rows[tail].0 >= FLAT {
            return None;
        }
        let distance = |sample: &Sample| (sample.evidence.score - typical.evidence.score).abs();
        let wildest = self.samples.iter().max_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let suspect = wildest.row.error(format!("{:?}", wildest.evidence.score));
        Some(format!(
            "the curve is flat: nearly every row gets about {middle:.2}. An outlier can cause this; the furthest score is in {suspect}"
        ))
    }

    fn figures(&self, label: Label, set: &SampleSet) -> Evaluation {
        let mut figures = Evaluation::new(label, &self.samples, &probabilities(&self.out_of_fold), None);
        figures.left_out = set.left_out.clone();
        figures.warnings = self.warnings.clone();
        figures.warnings.extend(set.remarks.iter().cloned());
        if self.fitted.local().is_some_and(|local| local.clusters().is_none()) {
            figures.warnings.push(self.fitted.describe());
        }
        if self.samples.len() < FEW_ROWS {
            figures
                .warnings
                .push(format!("only {} rows were fitted, so the confidences are rough", self.samples.len()));
        }
        figures.warnings.extend(self.flatness());
        if figures.skill.is_some_and(|skill| skill <= 0.0) {
            figures.warnings.push("out of fold, this does no better than always giving the base rate".into());
        }
        figures
    }
}

/// No shipped calibrator's name starts with `custom`.
fn default_name(scope: &Scope, label: Label) -> String {
    let model = scope.provenance.as_ref().and_then(|provenance| provenance.model.rsplit('/').next());
    let task = scope.task.as_deref().unwrap_or("rows");
    let label = label.to_string();
    let parts: Vec<&str> = ["custom"].into_iter().chain(model).chain([task, &label]).collect();
    parts.join("-").to_lowercase()
}
