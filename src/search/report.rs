//! A proposal, written up as a trace and as a revision with its confidence.

use super::proposal::Proposal;
use super::{Case, Options, Revision, SentenceEmbedder, objection};
use crate::calibration::trace::{Status, Trace};
use crate::calibration::{Calibrator, Judgement};
use crate::edit::reply::Flaw;
use crate::edit::source;
use crate::support::error::Result;

/// What all the candidates of one request share.
pub struct Reporter<'a> {
    pub options: &'a Options,
    pub case: &'a Case,
    pub heading: Trace,
    pub calibrator: Option<&'a Calibrator>,
    /// In place of the command line's advice.
    pub how_to_calibrate: Option<&'a str>,
}

#[derive(Clone)]
pub struct Candidate {
    pub revision: Revision,
    pub trace: Trace,
    pub warnings: Vec<String>,
}

impl Candidate {
    /// Most confident first. The sort is stable, so those without a confidence stay in the order found.
    pub fn order(a: &Self, b: &Self) -> std::cmp::Ordering {
        let key = |candidate: &Self| {
            let revision = &candidate.revision;
            (revision.status == Status::Changed, revision.confidence.map(|confidence| confidence.probability()))
        };
        key(b).partial_cmp(&key(a)).unwrap_or(std::cmp::Ordering::Equal)
    }
}

impl Reporter<'_> {
    pub fn report(&self, proposal: Proposal, rank: usize) -> Result<Candidate> {
        // A line end in the name would forge lines of the diff.
        let name = self.case.id.as_deref().unwrap_or("code").replace(char::is_control, "?");
        let diff = source::unified_diff(&name, &self.case.code, &proposal.text);
        let trace = self.trace(&proposal, diff.clone(), rank);
        let judgement = match self.calibrator {
            Some(calibrator) => {
                calibrator.judge(&trace, self.options.cutoffs, &SentenceEmbedder { offline: self.options.offline })?
            }
            None => Judgement::uncalibrated(&trace),
        };
        let objection = objection::find(&proposal, &judgement);
        let mut warnings = judgement.warnings;
        warnings.extend(self.calibrator.is_none().then(|| self.how_to_calibrate()));
        warnings.extend(self.caveats(&proposal, rank));
        let revision = Revision {
            trace_id: None,
            text: proposal.text,
            diff,
            status: proposal.status,
            confidence: judgement.confidence,
            decision: judgement.decision,
            objection,
            calibrator: judgement.calibrator,
            scores: judgement.scores,
            parses: proposal.edit.parses,
            rank,
            branch: proposal.branch,
            tokens: proposal.tokens,
        };
        Ok(Candidate { revision, trace, warnings })
    }

    fn trace(&self, proposal: &Proposal, diff: String, rank: usize) -> Trace {
        let tokens = || Some(proposal.tokens.iter()).filter(|tokens| tokens.len() > 0);
        let known = |value: f64| value.is_finite().then_some(value);
        Trace {
            status: Some(proposal.status),
            rank: Some(rank),
            branch: proposal.branch,
            temperature: proposal.temperature,
            edit: Some(proposal.edit.clone()),
            prompt_tokens: Some(proposal.prompt_tokens),
            logprobs: tokens().map(|tokens| tokens.map(|token| token.logprob).collect()),
            rival_logprobs: tokens()
                .and_then(|tokens| tokens.map(|token| Some(known(token.rival_logprob)? as f32)).collect()),
            attention: tokens().and_then(|tokens| tokens.map(|token| known(token.attention)).collect()),
            embedding: proposal.embedding.clone(),
            text: Some(proposal.text.clone()),
            diff: Some(diff),
            ..self.heading.clone()
        }
    }

    fn how_to_calibrate(&self) -> String {
        let (revisions, cases) = match self.case.revision {
            Some(_) => ("supplied", "cases that each have a `revision`"),
            None => ("generated", "cases like this one"),
        };
        let model = match self.options.upstream {
            Some(_) => "--upstream URL".into(),
            None => format!("--model {}", shlex::try_quote(&self.options.model).unwrap_or_default()),
        };
        let advice = format!(
            "To fit one on {cases}: `calibrev run CASES -o traces.jsonl {model} --fit calibrator.json`, \
             or `calibrev fit` on traces that you have; then pass `--calibrator calibrator.json`"
        );
        // This shows up a mistyped task.
        let any_task = Trace { task: None, ..self.heading.clone() };
        let fitting = Calibrator::shipped().iter().filter(|calibrator| calibrator.check(&any_task).is_ok());
        let mut tasks: Vec<_> = fitting.filter_map(|calibrator| calibrator.scope().task.as_deref()).collect();
        tasks.dedup();
        let others =
            if tasks.is_empty() { String::new() } else { format!("It has one for `{}`. ", tasks.join("`, `")) };
        format!(
            "no calibrator fits {revisions} revisions for the task `{}` with this model, so there is no confidence. {others}{}",
            self.case.task(),
            self.how_to_calibrate.unwrap_or(&advice),
        )
    }

    fn caveats(&self, proposal: &Proposal, rank: usize) -> impl Iterator<Item = String> {
        let revision = if self.case.candidates > Some(1) { format!("candidate {rank}") } else { "the revision".into() };
        let of_status = match &proposal.flaw {
            Some(Flaw::CutOff) => {
                Some("the reply hit the token limit, so its end is missing; see --max-tokens and --lines".into())
            }
            Some(Flaw::NoEdit(reason)) => Some(reason.to_string()),
            Some(Flaw::Omission(omission)) => Some(format!("{revision} {omission}")),
            None if proposal.text == self.case.code => Some(format!("{revision} is the same as the input")),
            None if proposal.status == Status::Unchanged => {
                Some(format!("{revision} differs from the input only in comments or layout"))
            }
            None => proposal.edit.breaks_syntax().then(|| format!("the input parses and {revision} does not")),
        };
        let restored = proposal.restored.as_ref().map(|what| {
            format!("the reply left out {what}, which {revision} keeps; to delete code, name it in the instruction")
        });
        let unscored = proposal.why_unscored.map(|reason| format!("{revision} has no scores: {reason}"));
        [of_status, restored, unscored].into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_task_is_shown_the_tasks_that_have_a_calibrator() {
        let options = Options::default();
        let mut case = Case::new("a");
        case.task = Some("refinment".into());
        let provenance = Calibrator::shipped()[0].scope().provenance.clone();
        let heading = Trace { task: case.task.clone(), provenance, ..Trace::default() };
        let reporter = Reporter { options: &options, case: &case, heading, calibrator: None, how_to_calibrate: None };
        assert!(reporter.how_to_calibrate().contains("It has one for `repair`, `refinement`, `vulnerability`. "));
    }
}
