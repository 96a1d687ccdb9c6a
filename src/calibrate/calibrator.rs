//! A fitted calibrator: its file, and its use on rows.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::platt::{Curve, Recipe};
use super::sample::{Samples, required_score};
use super::scope::{Experience, Scope};
use super::{CalibratorUsed, Confidence, Cutoffs, Decision, Evaluation, Judgement};
use crate::error::{Error, Result};
use crate::files;
use crate::score::Score;
use crate::trace::{Label, Row, Status, Trace, Traces};

/// The version that we write, and the newest that we read.
pub(super) const FORMAT: u64 = 1;

static SHIPPED: LazyLock<Vec<Calibrator>> = LazyLock::new(|| {
    let texts: [&str; 0] = [];
    texts.map(|text| Calibrator::parse(text).expect("compiled-in calibrators are valid")).into()
});

/// A map from a raw score to the probability of a label. One exists only once fitted.
#[derive(Debug, Clone, PartialEq)]
pub struct Calibrator(pub(super) Stored);

/// The file's content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Stored {
    pub format: u64,
    pub name: String,
    pub valid_for: Scope,
    pub label: Label,
    pub score: Score,
    pub method: Method,
    pub cross_validation: Evaluation,
    pub fitted_on: Experience,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Method {
    Global { recipe: Recipe, curve: Curve },
}

impl Calibrator {
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&files::read_data(path)?).map_err(|reason| Error::file(path, reason))
    }

    /// Writes atomically. It replaces an earlier calibrator, and refuses to replace anything else.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let holds_something = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
        if holds_something && !files::read_data(path).is_ok_and(|text| text.contains("\"valid_for\"")) {
            return Err(Error::file(
                path,
                "it exists and is not a calibrator; delete it or choose another output file",
            ));
        }
        let text = serde_json::to_string_pretty(&self.0).expect("a calibrator is plain data") + "\n";
        files::write_atomically(path, text.as_bytes())
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The raw score that it reads.
    pub fn score(&self) -> Score {
        self.0.score
    }

    /// Its figures on its own training rows, each judged by a fit that did not see the row's group.
    pub fn cross_validation(&self) -> &Evaluation {
        &self.0.cross_validation
    }

    /// Judges every row, in order. Rows need no labels.
    pub fn apply(&self, traces: &Traces, cutoffs: Cutoffs) -> Result<Vec<Judgement>> {
        let judge = |row: &Row| {
            let judgement = self.judge(&row.trace, cutoffs).map_err(|error| row.error(error))?;
            Ok(Judgement { id: judgement.id.or(Some(row.ordinal.to_string())), ..judgement })
        };
        traces.rows.iter().map(judge).collect()
    }

    /// Measures it on labelled rows. Overlap with its training rows gives a warning.
    pub fn evaluate(&self, traces: &Traces) -> Result<Evaluation> {
        let mut warnings = BTreeSet::new();
        for row in &traces.rows {
            self.check(&row.trace).map_err(|error| row.error(error))?;
            warnings.extend(self.0.valid_for.doubt(&row.trace));
        }
        let set = Samples::collect(traces, self.0.score, self.0.label)?;
        if set.samples.is_empty() {
            return Err(Error::Input("no row is a changed revision, so there is nothing to measure".into()));
        }
        let (seen, all) = (
            set.samples.iter().filter(|sample| self.0.fitted_on.groups.contains(&sample.group)).count(),
            set.samples.len(),
        );
        if seen > 0 {
            warnings.insert(format!(
                "{seen} of {all} rows overlap the calibrator's training groups, so these figures may flatter it"
            ));
        }
        let confidences: Vec<f64> = set.samples.iter().map(|sample| self.confidence(sample.score).0).collect();
        Ok(Evaluation::new(self.0.label, &set, &confidences, warnings.into_iter().collect()))
    }

    /// The compiled-in calibrator for a trace like this, if there is one.
    pub(crate) fn shipped_for(trace: &Trace) -> Option<&'static Self> {
        SHIPPED.iter().find(|calibrator| calibrator.check(trace).is_ok())
    }

    /// Fails now, rather than after the model has run.
    pub(crate) fn prepare_for_revisions(&self) -> Result<()> {
        if self.0.score == Score::Given {
            return Err(self.mismatch("it was fitted on your own `score`, which a revision does not have".into()));
        }
        Ok(())
    }

    pub(crate) fn check(&self, trace: &Trace) -> Result<()> {
        let difference = self.0.valid_for.difference(trace);
        difference.map_or(Ok(()), |difference| Err(self.mismatch(difference)))
    }

    pub(crate) fn judge(&self, trace: &Trace, cutoffs: Cutoffs) -> Result<Judgement> {
        self.check(trace)?;
        let mut judgement = Judgement::uncalibrated(trace);
        let (name, label) = (self.0.name.clone(), self.0.label);
        judgement.calibrator = Some(CalibratorUsed { name, label, route: "global".into(), certified: false });
        if trace.error.is_some() || trace.status() != Status::Changed {
            let reason = trace.error.clone().unwrap_or_else(|| format!("the status is `{}`", trace.status()));
            judgement.decision = Some(Decision::Reject);
            judgement.warnings.push(format!("no confidence: {reason}"));
            return Ok(judgement);
        }
        let score = required_score(&judgement.scores, self.0.score).map_err(|reason| self.mismatch(reason))?;
        judgement.confidence = Some(self.confidence(score));
        judgement.decision = Some(cutoffs.decide(self.confidence(score)));
        judgement.warnings.extend(self.0.valid_for.doubt(trace));
        judgement.warnings.extend(self.0.fitted_on.novelties(trace, score));
        Ok(judgement)
    }

    fn confidence(&self, score: f64) -> Confidence {
        let Method::Global { curve, .. } = &self.0.method;
        Confidence(curve.probability(score))
    }

    fn mismatch(&self, difference: String) -> Error {
        Error::Mismatch { name: self.0.name.clone(), difference }
    }

    fn parse(text: &str) -> Result<Self, String> {
        let not_ours = |reason: String| format!("this is not a calibrator file: {reason}");
        let version = files::parse_json::<serde_json::Value>(text).map_err(not_ours)?["format"].as_u64();
        if let Some(version) = version.filter(|&version| version != FORMAT) {
            return Err(format!(
                "its format is version {version}, and this release reads version {FORMAT}; upgrade calibrev"
            ));
        }
        let stored: Stored = files::parse_json(text).map_err(not_ours)?;
        let Method::Global { curve, .. } = &stored.method;
        if curve.is_sound() { Ok(Self(stored)) } else { Err(not_ours("the curve's `scale` is not positive".into())) }
    }
}
