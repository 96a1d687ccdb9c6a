//! The paper's comparison: every score, calibrated globally and locally, on held-out rows.

use std::collections::BTreeSet;

use serde::Serialize;

use super::embedder::Embedder;
use super::forecast;
use super::method::{Method, Plan};
use super::sample_set::SampleSet;
use super::scope::Scope;
use super::{Calibrator, Evaluation, FitOptions};
use crate::calibration::score::Score;
use crate::calibration::trace::Traces;
use crate::support::error::{Error, Result};

/// One score under one method, measured on the test rows.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The raw score that was calibrated.
    pub score: Score,
    /// Global or local.
    pub method: Method,
    /// How many clusters a local fit used; 0 if it backed off.
    pub clusters: Option<usize>,
    /// Its `warnings` are those of the whole comparison.
    #[serde(flatten)]
    pub figures: Evaluation,
}

impl Calibrator {
    pub(crate) fn compare_with(
        training: &Traces,
        test: &Traces,
        options: &FitOptions,
        embedder: &dyn Embedder,
    ) -> Result<Vec<Comparison>> {
        let first_score = options.score_for(training);
        let label = options.label_for(training);
        let mut training = SampleSet::collect(training, first_score, label)?;
        let mut test = SampleSet::collect(test, first_score, label)?;
        if test.all().is_empty() {
            return Err(Error::Input(
                "no test row is a changed revision with scores, so there is nothing to measure".into(),
            ));
        }
        Scope::shared_by(&training.all())?;
        Scope::shared_by(&[training.all(), test.all()].concat())?;

        let named_groups = |set: &SampleSet| set.all().iter().map(|sample| sample.named_group).collect::<BTreeSet<_>>();
        let shared_groups = named_groups(&training).intersection(&named_groups(&test)).count();
        let mut warnings: Vec<String> = (shared_groups > 0)
            .then(|| format!("{shared_groups} groups overlap the training rows, so these figures may flatter"))
            .into_iter()
            .collect();
        warnings.extend(training.remarks.union(&test.remarks).cloned());
        let mut plans = vec![Plan::Global];
        match options.local_plan(&mut training, embedder) {
            Ok(local @ Plan::Local(space, _)) => test.embed(space, embedder).map(|()| plans.push(local))?,
            Ok(_) => {}
            Err(error) => warnings.push(format!("local is left out: {error}")),
        }

        let mut rows = Vec::new();
        let mut refusal = None;
        for score in Score::ALL {
            if !(training.switch_to(score) && test.switch_to(score)) {
                if score == Score::Attention && first_score != Score::Given {
                    warnings.push(
                        "the attention scores are left out: only traces from our own engine have attention".into(),
                    );
                }
                continue;
            }
            for plan in &plans {
                let fitted = match plan.fit(&training.all(), options.recipe()) {
                    Ok(fitted) => fitted,
                    Err(reason) => {
                        warnings.push(format!("`{score}` is left out: {reason}"));
                        refusal = Some(reason);
                        break;
                    }
                };
                let forecasts: Vec<_> = test.all().iter().map(|sample| fitted.predict(&sample.evidence)).collect();
                let confidences = forecast::probabilities(&forecasts);
                warnings.extend(forecast::doubts(&forecasts));
                let clusters = fitted.local().map(|local| local.clusters().map_or(0, |clusters| clusters.curves.len()));
                let figures = Evaluation {
                    left_out: test.left_out.clone(),
                    ..Evaluation::new(label, &test.all(), &confidences, None)
                };
                rows.push(Comparison { score, method: plan.method(), clusters, figures });
            }
        }
        warnings.sort();
        warnings.dedup();
        rows.iter_mut().for_each(|row| row.figures.warnings = warnings.clone());
        refusal.filter(|_| rows.is_empty()).map_or(Ok(rows), |reason| Err(Error::Fit(reason)))
    }
}
