//! A fitted calibrator: its file, and its use on rows.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::embedder::Embedder;
use super::embeddings::Space;
use super::forecast::{self, Forecast, Route};
use super::method::{Fitted, Method};
use super::sample::{Evidence, with_labels};
use super::sample_set::SampleSet;
use super::scope::{Experience, Scope};
use super::{CalibratorUsed, Certificate, Confidence, Cutoffs, Decision, Evaluation, Judgement, metrics};
use crate::calibration::score::Score;
use crate::calibration::trace::{Label, Row, Trace, Traces};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::hash;

/// How the names of the priors for any model start.
pub(super) const POOLED: &str = "any-model-";
/// The newest version that we read.
const FORMAT: u64 = 2;

/// The oldest version that holds it. The second added users' own columns.
pub(super) fn format_for(method: &Fitted) -> u64 {
    if method.columns().is_empty() { 1 } else { 2 }
}

/// A map from a revision's scores to the probability of a label. One exists only once fitted.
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
    /// What `auto` chose and why, or what the fit started from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
    pub method: Fitted,
    pub cross_validation: Evaluation,
    pub fitted_on: Experience,
    /// A setting of this process, which the file does not hold.
    #[serde(skip)]
    pub offline: bool,
}

#[derive(Deserialize)]
struct Versioned {
    format: u64,
}

/// Labelled rows, with what a calibrator made of them.
pub(super) struct Measured<'a> {
    pub set: SampleSet<'a>,
    pub forecasts: Vec<Forecast>,
    pub figures: Evaluation,
}

impl Calibrator {
    /// Reads a file that [`Calibrator::save`] wrote, in this release or an earlier one.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(&files::read_document(path)?).map_err(|reason| Error::file(path, reason))
    }

    /// Writes atomically. It replaces an earlier calibrator, and refuses to replace anything else.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::replace_own(path.as_ref(), &self.to_text(), "\"valid_for\"", "a calibrator")
    }

    /// What [`Calibrator::save`] writes.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(&self.0).expect("a calibrator is plain data") + "\n"
    }

    /// As [`Calibrator::load`], for a file's text that is at hand.
    pub fn from_text(text: &str) -> Result<Self> {
        Self::parse(text).map_err(Error::Input)
    }

    /// Forbids it to download the sentence embedder, which a local calibrator needs for rows with only text.
    pub fn set_offline(&mut self, offline: bool) {
        self.0.offline = offline;
    }

    /// What is shown beside its confidences.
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

    /// Never [`Method::Auto`].
    pub fn method(&self) -> Method {
        self.0.method.method()
    }

    /// What was fitted, in a few words: the clusters that were found, or the features that are used.
    pub fn description(&self) -> String {
        self.0.method.describe()
    }

    /// The columns of your own that it reads: see [`Traces::read_with_columns`].
    pub fn columns(&self) -> Vec<String> {
        self.0.method.columns()
    }

    /// What [`Method::Auto`] chose and why, or what the fit started from.
    pub fn choice(&self) -> Option<&str> {
        self.0.choice.as_deref()
    }

    /// Set if it was fitted with a precision, whether or not that could be certified.
    pub fn certificate(&self) -> Option<&Certificate> {
        self.0.certificate.as_ref()
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.0.offline
    }

    pub(crate) fn apply_with<'a>(
        &self,
        traces: &'a Traces,
        cutoffs: Cutoffs,
        embedder: &dyn Embedder,
    ) -> Result<Vec<Judgement>> {
        let read = |row: &'a Row| self.evidence(&row.trace).map_err(|error| row.error(error));
        let mut evidence: Vec<_> = traces.rows.iter().map(read).collect::<Result<_>>()?;
        self.embed(evidence.iter_mut().flatten().collect(), embedder)?;
        let judge = |(row, evidence): (&Row, Option<Evidence>)| Judgement {
            id: Some(row.id()),
            ..self.judgement(&row.trace, evidence, cutoffs)
        };
        Ok(traces.rows.iter().zip(evidence).map(judge).collect())
    }

    pub(crate) fn evaluate_with(&self, traces: &Traces, embedder: &dyn Embedder) -> Result<Evaluation> {
        Ok(self.measure(traces, embedder)?.figures)
    }

    pub(super) fn measure<'a>(&self, traces: &'a Traces, embedder: &dyn Embedder) -> Result<Measured<'a>> {
        let mut warnings = BTreeSet::new();
        for row in &traces.rows {
            self.check(&row.trace).map_err(|error| row.error(error))?;
            warnings.extend(self.doubt(&row.trace).filter(|_| row.trace.is_changed()));
        }
        let mut set = SampleSet::collect_outcomes(traces, self.0.score, self.0.label)?;
        self.0.method.space().map_or(Ok(()), |space| set.embed(space, embedder))?;
        warnings.extend(set.remarks.iter().cloned());
        let samples = set.all();
        if samples.is_empty() {
            return Err(Error::Input(
                "no row is a changed revision with scores, so there is nothing to measure".into(),
            ));
        }
        let seen = samples.iter().filter(|sample| self.0.fitted_on.has_seen(sample)).count();
        if seen > 0 {
            warnings.insert(format!(
                "{seen} of {} rows overlap the calibrator's training rows by group, id or content, so these figures may flatter it",
                samples.len()
            ));
        }
        let forecasts: Vec<Forecast> =
            samples.par_iter().map(|sample| self.0.method.predict(&sample.evidence)).collect();
        warnings.extend(forecast::doubts(&forecasts));
        let routes: Vec<_> = forecasts.iter().map(|forecast| forecast.route).collect();
        let confidences = forecast::probabilities(&forecasts);
        let mut figures = Evaluation::new(self.0.label, &samples, &confidences, Some(&routes));
        if let Some(&Certificate { threshold: Some(threshold), precision, .. }) = self.certificate() {
            figures.certified = metrics::accepting(&with_labels(&samples, &confidences), threshold);
            if let Some(short) = figures.certified.as_ref().filter(|accepted| accepted.precision < precision) {
                warnings.insert(format!(
                    "the precision on these rows is {:.3}, under the certified {precision}",
                    short.precision
                ));
            }
        }
        figures.left_out = set.left_out.clone();
        figures.warnings = warnings.into_iter().collect();
        Ok(Measured { set, forecasts, figures })
    }

    pub(crate) fn digest(&self) -> String {
        hash::digest([files::json_line(&self.0)])
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.0.valid_for
    }

    /// Fails now, rather than after the model has run.
    pub(crate) fn prepare_for_revisions(&self, embedder: &dyn Embedder) -> Result<()> {
        if self.0.score == Score::Given {
            return Err(self.mismatch("it was fitted on your own `score`, which a revision does not have".into()));
        }
        self.prepare(embedder)
    }

    /// Loads the sentence embedder, if this calibrator needs it.
    pub(crate) fn prepare(&self, embedder: &dyn Embedder) -> Result<()> {
        if self.0.method.space() == Some(Space::Text) {
            embedder.prepare()?;
        }
        Ok(())
    }

    /// The most that verdicts on other edits may raise the row's confidence to.
    pub(crate) fn ceiling(&self, trace: &Trace) -> f64 {
        self.0.method.ceiling(trace)
    }

    pub(crate) fn can_judge(&self, trace: &Trace) -> bool {
        self.evidence(trace).is_ok()
    }

    pub(crate) fn check(&self, trace: &Trace) -> Result<()> {
        let difference = self.0.valid_for.difference(trace);
        difference.map_or(Ok(()), |difference| Err(self.mismatch(difference)))
    }

    pub(crate) fn judge(&self, trace: &Trace, cutoffs: Cutoffs, embedder: &dyn Embedder) -> Result<Judgement> {
        let mut evidence = self.evidence(trace)?;
        self.embed(evidence.iter_mut().collect(), embedder)?;
        Ok(self.judgement(trace, evidence, cutoffs))
    }

    /// `None` for a row that is not a changed revision, or has no scores.
    fn evidence<'a>(&self, trace: &'a Trace) -> Result<Option<Evidence<'a>>> {
        self.check(trace)?;
        (trace.is_changed() && trace.is_scored())
            .then(|| Evidence::new(trace, self.0.score))
            .transpose()
            .map_err(|reason| self.mismatch(reason))
    }

    fn embed(&self, rows: Vec<&mut Evidence>, embedder: &dyn Embedder) -> Result<()> {
        self.0.method.space().map_or(Ok(()), |space| space.fill(rows, embedder))
    }

    fn judgement(&self, trace: &Trace, evidence: Option<Evidence>, cutoffs: Cutoffs) -> Judgement {
        let mut judgement = Judgement::uncalibrated(trace);
        let route = if let Some(evidence) = evidence {
            let Forecast { probability, route, doubt } = self.0.method.predict(&evidence);
            judgement.confidence = Some(Confidence(probability));
            judgement.decision = Some(cutoffs.decide(Confidence(probability), self.certificate()));
            judgement.warnings.extend(self.doubt(trace).into_iter().chain(doubt.map(str::to_owned)));
            judgement.warnings.extend(self.0.fitted_on.novelties(trace, evidence.score));
            route
        } else {
            let (decision, reason) = match &trace.error {
                Some(error) => (Decision::Reject, error.clone()),
                // A missing score speaks neither for the revision nor against it.
                None if trace.is_changed() => (Decision::Review, "the revision has no log-probabilities".into()),
                None => (Decision::Reject, format!("the status is `{}`", trace.status())),
            };
            judgement.decision = Some(decision);
            judgement.warnings.push(format!("no confidence: {reason}"));
            if self.method() == Method::Local { Route::Backoff } else { Route::Global }
        };
        // A guarantee does not cover a row that lacks an input, or is unlike those it was tested on.
        let is_in_scope = judgement.warnings.is_empty();
        let name = self.0.name.clone();
        let label = self.0.label;
        let certified = cutoffs.are_certified_by(self.certificate()) && is_in_scope;
        if let (Some(Confidence(probability)), Some(Decision::Accept), false) =
            (judgement.confidence, judgement.decision, certified)
        {
            judgement.warnings.extend(self.0.cross_validation.thin_support(probability));
        }
        Judgement { calibrator: Some(CalibratorUsed { name, label, route: route.to_string(), certified }), ..judgement }
    }

    fn doubt(&self, trace: &Trace) -> Option<String> {
        self.0.valid_for.doubt(trace).filter(|_| !self.is_pooled())
    }

    /// Whether it is a shipped prior for models without a calibrator of their own.
    pub(crate) fn is_pooled(&self) -> bool {
        self.0.name.starts_with(POOLED)
    }

    fn mismatch(&self, difference: String) -> Error {
        Error::Mismatch { name: self.0.name.clone(), difference }
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let not_ours = |reason: String| format!("this is not a calibrator file: {reason}");
        let version = serde_json::from_str::<Versioned>(text).ok().map(|file| file.format);
        if let Some(version) = version.filter(|&version| version > FORMAT) {
            return Err(format!(
                "its format is version {version}, and this release reads up to {FORMAT}; upgrade calibrev"
            ));
        }
        let stored: Stored = files::parse_json(text).map_err(not_ours)?;
        if stored.format >= format_for(&stored.method)
            && stored.method.is_sound()
            && stored.certificate.as_ref().is_none_or(Certificate::is_sound)
        {
            Ok(Self(stored))
        } else {
            Err(not_ours("its numbers do not hold together".into()))
        }
    }
}
