//! The methods of `Calibrator` that may need the sentence embedder, which they hand in.

use std::path::Path;

use crate::calibration::trace::Traces;
use crate::calibration::{Calibrator, Comparison, Cutoffs, Embedder, Evaluation, FitOptions, Judgement, record};
use crate::support::error::Result;

impl Calibrator {
    /// Fits on the changed revisions among `traces`. Rows with only `text` may need the sentence embedder, a download of 90 MB.
    pub fn fit(traces: &Traces, options: &FitOptions) -> Result<Self> {
        Self::fit_with(traces, options, &embedder(options.offline))
    }

    /// Judges every row, in order. Rows need no labels.
    pub fn apply(&self, traces: &Traces, cutoffs: Cutoffs) -> Result<Vec<Judgement>> {
        self.apply_with(traces, cutoffs, &embedder(self.is_offline()))
    }

    /// Judges every row in order, as a track record that starts empty would: a group's labels count once its last row is judged.
    pub fn apply_online(&self, traces: &Traces, cutoffs: Cutoffs) -> Result<Vec<Judgement>> {
        let mut judgements = self.apply(traces, cutoffs)?;
        record::replay(self, traces, &mut judgements, cutoffs);
        Ok(judgements)
    }

    /// Measures it on labelled rows. Overlap with its training rows gives a warning.
    pub fn evaluate(&self, traces: &Traces) -> Result<Evaluation> {
        self.evaluate_with(traces, &embedder(self.is_offline()))
    }

    /// [`Calibrator::evaluate`], which also writes the figures and charts to an HTML page that needs no other file.
    pub fn evaluate_with_report(&self, traces: &Traces, page: impl AsRef<Path>) -> Result<Evaluation> {
        self.report_with(traces, page.as_ref(), &embedder(self.is_offline()))
    }

    /// Fits each score that the rows have on `training`, globally and locally, and measures it on `test`.
    ///
    /// Of the options, `label`, `paper`, `backoff` and `offline` apply. The test rows decide no setting.
    pub fn compare(training: &Traces, test: &Traces, options: &FitOptions) -> Result<Vec<Comparison>> {
        Self::compare_with(training, test, options, &embedder(options.offline))
    }
}

#[cfg(feature = "reviser")]
fn embedder(offline: bool) -> impl Embedder {
    crate::search::SentenceEmbedder { offline }
}

#[cfg(not(feature = "reviser"))]
fn embedder(_offline: bool) -> impl Embedder {
    struct Absent;

    fn refuse<T>() -> Result<T> {
        Err(crate::support::error::Error::Model {
            name: crate::calibration::embedder::SENTENCE_MODEL.into(),
            reason: "this build cannot embed `text`; build with the feature `reviser`, or give each row an `embedding`"
                .into(),
        })
    }

    impl Embedder for Absent {
        fn prepare(&self) -> Result<()> {
            refuse()
        }

        fn embed(&self, _texts: &[&str]) -> Result<Vec<Vec<f32>>> {
            refuse()
        }
    }

    Absent
}
