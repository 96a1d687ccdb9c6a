//! What a calibrator is valid for, and what it has seen.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::sample::Sample;
use crate::calibration::trace::{self, Provenance, Request, Row, Trace};
use crate::support::error::{Error, Result};

const BUILT_IN_TASKS: [&str; 3] = ["repair", "refinement", "vulnerability"];

/// Rows that differ in any of this follow another curve. Users' own rows may name none of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub task: Option<String>,
    pub provenance: Option<Provenance>,
}

impl Scope {
    /// The one scope of all `samples`. Mixed rows would give a curve that holds for none of them.
    pub fn shared_by(samples: &[&Sample]) -> Result<Self> {
        let first = samples.first().ok_or_else(|| Error::Fit("no row is a changed revision with scores".into()))?;
        let task = samples.iter().find_map(|sample| sample.row.trace.task.clone()).filter(|_| !has_own_tasks(samples));
        let scope = Self { task, provenance: first.row.trace.provenance.clone() };
        for Sample { row, .. } in samples {
            let unnamed = scope.provenance.is_some() != row.trace.provenance.is_some();
            if let Some(difference) =
                scope.difference(&row.trace).or(unnamed.then(|| "only some name their model".into()))
            {
                return Err(row.error(format!(
                    "this row and earlier ones cannot share a calibrator: {difference}. Choose among them with --where, such as task=repair, origin=generated, or model= for rows that name none"
                )));
            }
        }
        Ok(scope)
    }

    /// Each way in which `trace` lies outside this scope.
    pub fn difference(&self, trace: &Trace) -> Option<String> {
        let mut compared = Vec::new();
        if let (Some(ours), Some(theirs)) = (&self.provenance, &trace.provenance) {
            // A digest tells a model under any name, such as a file that was renamed.
            let is_digest = ours.revision.len() >= 16 && ours.revision.bytes().all(|byte| byte.is_ascii_hexdigit());
            if !(is_digest && ours.revision == theirs.revision) {
                compared.push(("model", ours.model.clone(), theirs.model.clone()));
            }
            compared.extend([
                ("model revision", ours.revision.clone(), theirs.revision.clone()),
                ("format of weights", ours.weights.clone(), theirs.weights.clone()),
                ("prompt version", ours.prompt.clone(), theirs.prompt.clone()),
                ("origin of revisions", trace::stored_name(ours.origin), trace::stored_name(theirs.origin)),
            ]);
        }
        compared.extend(self.task.clone().zip(trace.task.clone()).map(|(ours, theirs)| ("task", ours, theirs)));
        compared.retain(|(_, ours, theirs)| ours != theirs);
        let differences: Vec<_> =
            compared.iter().map(|(what, ours, theirs)| format!("the {what} is `{theirs}`, not `{ours}`")).collect();
        (!differences.is_empty()).then(|| differences.join("; "))
    }

    /// A difference too small to refuse, or one that cannot be checked. The arithmetic moves too little to be one.
    pub fn doubt(&self, trace: &Trace) -> Option<String> {
        match (&self.provenance, &trace.provenance) {
            (Some(ours), Some(theirs)) => (ours.device != theirs.device).then(|| {
                format!(
                    "the calibrator was fitted on {} in {}, and this ran on {} in {}; probabilities may differ slightly",
                    ours.device, ours.precision, theirs.device, theirs.precision
                )
            }),
            (Some(ours), None) => Some(format!("the calibrator holds for {}, and these rows do not name their model", ours.model)),
            (None, Some(theirs)) => Some(format!("the calibrator's rows named no model, so it may not hold for {}", theirs.model)),
            (None, None) => None,
        }
    }
}

/// Whether `task` is a column of the user's, such as the name of each problem: it varies within a file that names
/// neither a model nor a built-in task.
fn has_own_tasks(samples: &[&Sample]) -> bool {
    let is_ours = |row: &Row| {
        let is_built_in = row.trace.task.as_deref().is_some_and(|task| BUILT_IN_TASKS.contains(&task));
        is_built_in || row.trace.provenance.is_some() || row.may_lack_label
    };
    let named: Vec<&Row> = samples.iter().map(|sample| sample.row).filter(|row| row.trace.task.is_some()).collect();
    let varies = named.windows(2).any(|rows| rows[0].trace.task != rows[1].trace.task && rows[0].path == rows[1].path);
    varies && !named.into_iter().any(is_ours)
}

/// The range of the training rows. Outside it, a confidence is an extrapolation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    requests: BTreeSet<Request>,
    languages: BTreeSet<String>,
    most_tokens: Option<usize>,
    /// The last rank among a case's candidates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    most_candidates: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sampled: bool,
    score_range: [f64; 2],
    /// Digests of the training groups.
    groups: BTreeSet<String>,
}

impl Experience {
    pub fn of(samples: &[&Sample]) -> Self {
        let traces = || samples.iter().map(|sample| &sample.row.trace);
        let scores = || samples.iter().map(|sample| sample.evidence.score);
        Self {
            requests: traces().filter_map(|trace| trace.request).collect(),
            languages: traces().filter_map(|trace| trace.language.clone()).collect(),
            most_tokens: traces().filter_map(|trace| trace.logprobs.as_ref().map(Vec::len)).max(),
            most_candidates: traces().filter_map(|trace| trace.rank).max(),
            sampled: traces().any(|trace| trace.temperature.is_some()),
            score_range: [scores().fold(f64::MAX, f64::min), scores().fold(f64::MIN, f64::max)],
            groups: samples.iter().copied().map(stored_group).collect(),
        }
    }

    /// A fit has also learnt from the groups of the one that it started from.
    pub fn after(mut self, start: Option<&Self>) -> Self {
        self.groups.extend(start.into_iter().flat_map(|start| start.groups.iter().cloned()));
        self
    }

    pub fn has_seen(&self, sample: &Sample) -> bool {
        self.groups.contains(&stored_group(sample))
    }

    /// One warning for each way in which `trace` is unlike all the training rows.
    pub fn novelties(&self, trace: &Trace, score: f64) -> Vec<String> {
        let request = trace.request.filter(|request| !self.requests.is_empty() && !self.requests.contains(request));
        let language =
            trace.language.as_ref().filter(|name| !self.languages.is_empty() && !self.languages.contains(*name));
        let tokens = trace.logprobs.as_ref().map_or(0, Vec::len);
        // Fresh rows of the same kind stray a little beyond any sample's range.
        let [low, high] = self.score_range;
        let slack = (high - low) / 10.0;
        // Users' own rows do not say how they were made.
        let is_ours = !self.requests.is_empty();
        let novelties = [
            request.map(|request| match request {
                Request::Instruction => "request with an instruction".into(),
                Request::NoInstruction => "request without an instruction".into(),
                Request::Lines => "request for a span of lines".into(),
                Request::Failure => "request with a test's failure".into(),
                Request::FailureInLines => "request with a test's failure, for a span of lines".into(),
                Request::Specification => "function that was written afresh".into(),
            }),
            language.map(|name| format!("code in {}", if name.is_empty() { "an unnamed language" } else { name })),
            self.most_tokens
                .filter(|&most| tokens > most + most / 10)
                .map(|most| format!("revision longer than {most} tokens")),
            Some(self.most_candidates.unwrap_or(1))
                .filter(|&most| is_ours && trace.rank > Some(most))
                .map(|most| format!("candidate after the first {most} of a case")),
            (is_ours && trace.temperature.is_some() && !self.sampled).then(|| "sampled revision".into()),
            (!(low - slack..=high + slack).contains(&score)).then(|| format!("score outside {low:.3} to {high:.3}")),
        ];
        novelties
            .into_iter()
            .flatten()
            .map(|what| format!("the calibrator was fitted on no {what}, so its confidence may be off here"))
            .collect()
    }
}

fn stored_group(sample: &Sample) -> String {
    format!("{:016x}", sample.named_group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renamed_model_is_the_same_only_by_its_digest() {
        let trace = |model: &str, revision: &str| {
            let [model, revision, weights, prompt, device, precision] =
                [model, revision, "q8_0", "v1", "cpu", "f32"].map(String::from);
            let provenance = Provenance {
                model,
                revision,
                weights,
                prompt,
                origin: trace::Origin::Generated,
                device,
                precision,
                arithmetic: None,
            };
            Trace { provenance: Some(provenance), ..Trace::default() }
        };
        for (revision, differs) in [("62fdfe9a6f4781e6", false), ("unknown", true)] {
            let scope = Scope { task: None, provenance: trace("a.gguf", revision).provenance };
            assert_eq!(scope.difference(&trace("b.gguf", revision)).is_some(), differs);
        }
    }
}
