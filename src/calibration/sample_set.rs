//! Choosing the samples among a file's rows, and giving them their groups, weights and embeddings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::copies::{self, DISTINCTIVE_LENGTH};
use super::embedder::Embedder;
use super::embeddings::Space;
use super::sample::{Evidence, Sample};
use crate::calibration::score::Score;
use crate::calibration::trace::{Label, Row, Trace, Traces};
use crate::support::error::Result;
use crate::support::hash;

/// Weights count as rows do, against the penalty. Their mean is brought into this range, so that shares
/// of 1 do not flatten the curve, and huge counts leave a penalty at all.
const MEAN_WEIGHTS: [f64; 2] = [1.0, 1000.0];

pub struct SampleSet<'a> {
    samples: Vec<Sample<'a>>,
    /// Counts of the other rows, by status. An unchanged output is the most confident of all and
    /// nearly always wrong, and spotting that is no skill.
    pub left_out: BTreeMap<String, usize>,
    /// How columns were read, and what became of copies.
    pub remarks: BTreeSet<String>,
}

impl<'a> SampleSet<'a> {
    /// For a fit, which must not mix meanings of "correct".
    pub fn collect(traces: &'a Traces, score: Score, label: Label) -> Result<Self> {
        Self::labelled_by(traces, score, label, |row| row.trace.label(label))
    }

    /// For measuring, which takes every outcome that the track record would.
    pub fn collect_outcomes(traces: &'a Traces, score: Score, label: Label) -> Result<Self> {
        Self::labelled_by(traces, score, label, |row| row.outcome(label))
    }

    fn labelled_by(
        traces: &'a Traces,
        score: Score,
        label: Label,
        outcome: impl Fn(&Row) -> Option<bool>,
    ) -> Result<Self> {
        let mut samples = Vec::new();
        let mut left_out = BTreeMap::new();
        for row in &traces.rows {
            let trace = &row.trace;
            if !trace.is_changed() {
                let reason = if trace.error.is_some() { "failed".into() } else { trace.status().to_string() };
                *left_out.entry(reason).or_default() += 1;
                continue;
            }
            if !trace.is_scored() {
                *left_out.entry("unscored".into()).or_default() += 1;
                continue;
            }
            if row.may_lack_label && outcome(row).is_none() {
                *left_out.entry("otherwise labelled".into()).or_default() += 1;
                continue;
            }
            let weight = trace.weight.unwrap_or(1.0);
            if weight == 0.0 {
                *left_out.entry("weightless".into()).or_default() += 1;
                continue;
            }
            let evidence = Evidence::new(trace, score).map_err(|reason| row.error(reason))?;
            let field = if label == Label::Correct { label.to_string() } else { format!("labels.{label}") };
            let correct = outcome(row).ok_or_else(|| row.error(format!("field `{field}`: the label is missing")))?;
            let name = trace.group.clone().or(trace.id.clone()).unwrap_or_else(|| name_by_content(row));
            let group = hash::seed([name]);
            samples.push(Sample { row, evidence, correct, weight, named_group: group, group });
        }
        scale_weights(&mut samples);
        let files = traces.rows.chunk_by(|a, b| Arc::ptr_eq(&a.remarks, &b.remarks));
        let mut remarks: BTreeSet<String> = files.flat_map(|rows| rows[0].remarks.iter().cloned()).collect();
        let joined = copies::join_certain(&mut samples);
        remarks.extend(
            (joined > 0).then(|| format!("{joined} groups hold copies of another's rows, and count as one with it")),
        );
        Ok(Self { samples, left_out, remarks })
    }

    /// Readies them for a certificate, whose bound is about independent rows of equal weight.
    pub fn make_independent(&mut self) -> Result<()> {
        if let Some(odd) = self.samples.iter().find(|sample| sample.weight != self.samples[0].weight) {
            let columns: String = self
                .remarks
                .iter()
                .filter(|remark| remark.contains("weighted"))
                .map(|remark| format!(" ({remark})"))
                .collect();
            return Err(odd.row.error(format!(
                "a precision cannot be certified on rows of unequal weight{columns}; drop the weights or --precision"
            )));
        }
        self.samples.iter_mut().for_each(|sample| sample.weight = 1.0);
        let joined = copies::join_suspected(&mut self.samples);
        self.remarks.extend((joined > 0).then(|| {
            format!(
                "{joined} rows look like copies of others, and count as one with them; if they are separate cases, give each its own `group`"
            )
        }));
        Ok(())
    }

    pub fn all(&self) -> Vec<&Sample<'a>> {
        self.samples.iter().collect()
    }

    pub fn embed(&mut self, space: Space, embedder: &dyn Embedder) -> Result<()> {
        space.fill(self.samples.iter_mut().map(|sample| &mut sample.evidence).collect(), embedder)
    }

    /// Turns to another score, keeping the embeddings and the groups. False if a row lacks it.
    pub fn switch_to(&mut self, score: Score) -> bool {
        self.samples
            .iter_mut()
            .all(|Sample { evidence, .. }| evidence.scores.get(score).map(|value| evidence.score = value).is_some())
    }
}

fn scale_weights(samples: &mut [Sample]) {
    // Relative to the largest, so that the sum cannot overflow.
    let largest = samples.iter().map(|sample| sample.weight).fold(0.0, f64::max);
    let mean_share = samples.iter().map(|sample| sample.weight / largest).sum::<f64>() / samples.len() as f64;
    let mean = largest * mean_share;
    let [least, most] = MEAN_WEIGHTS;
    if mean < least || mean > most {
        let scale = mean.clamp(least, most) / mean_share;
        samples.iter_mut().for_each(|sample| sample.weight = (sample.weight / largest * scale).max(f64::MIN_POSITIVE));
    }
}

/// Copies of one row must not count as independent, so rows without a name are grouped by content. Where that is
/// so short that strangers share it, as with a score of 0.9, the row's place tells them apart. Labels play no part.
fn name_by_content(row: &Row) -> String {
    let Trace { score, logprobs, text, .. } = &row.trace;
    let numbers = score.iter().chain(logprobs.iter().flatten()).map(f64::to_string);
    let content: String =
        numbers.chain(text.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned)).collect();
    if content.len() >= DISTINCTIVE_LENGTH { content } else { format!("{} {content}", row.ordinal) }
}
