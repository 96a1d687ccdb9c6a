//! A candidate, written up as a trace and as a revision with its confidence.

use std::sync::Arc;

use super::candidate::Candidate;
use super::learner::{Learner, Occasion};
use super::objection;
use super::options::Options;
use super::revision::Revision;
use crate::calibration::record::Identity;
use crate::calibration::registry::{self, InService};
use crate::calibration::trace::{Status, Trace};
use crate::calibration::{Decision, Embedder, Judgement};
use crate::edit::reply::Flaw;
use crate::edit::{Case, source};
use crate::support::error::Result;
use crate::support::hash;

const SERVERS_ADVICE: &str = "Serve with --store and --calibrators, send feedback, and run `calibrev fit` on the store";

/// What all the candidates of one case share.
pub struct Judge<'a> {
    pub options: &'a Options,
    pub case: &'a Case,
    pub heading: Trace,
    pub calibrator: Option<Arc<InService>>,
    /// Why a calibrator that fits was passed over.
    pub passed_over: Option<String>,
    pub embedder: &'a dyn Embedder,
    pub learner: Option<&'a Learner>,
    pub occasion: Occasion<'a>,
    /// The caller talks to a server, and comes by a calibrator in another way.
    pub is_served: bool,
}

/// One candidate, as its caller sees it and as it is stored.
#[derive(Clone)]
pub struct Judged {
    pub revision: Revision,
    pub trace: Trace,
    pub calibrator: Option<Arc<InService>>,
    pub warnings: Vec<String>,
}

impl Judged {
    /// Most confident first. The sort is stable, so those without a confidence stay in the order found.
    ///
    /// A calibrator of one score cannot know that a revision breaks the syntax, so its word cannot put one ahead.
    pub fn order(a: &Self, b: &Self) -> std::cmp::Ordering {
        let key = |Self { revision, trace, .. }: &Self| {
            let is_sound = !trace.breaks_syntax();
            (
                revision.status == Status::Changed,
                is_sound,
                revision.confidence.map(|confidence| confidence.probability()),
            )
        };
        key(b).partial_cmp(&key(a)).unwrap_or(std::cmp::Ordering::Equal)
    }
}

impl Judge<'_> {
    pub fn judge(&self, candidate: Candidate, rank: usize) -> Result<Judged> {
        // A line end in the name would forge lines of the diff.
        let name = self.case.id.as_deref().unwrap_or("code").replace(char::is_control, "?");
        let diff = source::unified_diff(&name, &self.case.code, &candidate.text);
        let trace = self.trace(&candidate, diff.clone(), rank);
        let mut judgement = match &self.calibrator {
            Some(held) => held.calibrator.judge(&trace, self.options.cutoffs, self.embedder)?,
            None => Judgement::uncalibrated(&trace),
        };
        let identity = self.identity(&diff);
        let claim = match self.learner.zip(self.calibrator.as_ref()) {
            Some((learner, held)) => learner.amend(&mut judgement, held, self.occasion.workload, &trace, identity)?,
            None => None,
        };
        let objection = objection::find(&candidate, &judgement, self.is_too_doubtful(&judgement));
        let mut warnings = judgement.warnings;
        warnings.extend(self.calibrator.is_none().then(|| self.how_to_calibrate()));
        warnings.extend(self.passed_over.clone());
        warnings.extend(self.caveats(&candidate, rank));
        let revision = Revision {
            trace_id: None,
            text: candidate.text,
            diff,
            status: candidate.status,
            confidence: judgement.confidence,
            backing: judgement.backing,
            confidence_after_tests: None,
            decision: judgement.decision,
            objection,
            calibrator: judgement.calibrator,
            scores: judgement.scores,
            parses: candidate.edit.parses,
            rank,
            branch: candidate.branch,
            tokens: candidate.tokens,
            claim,
        };
        Ok(Judged { revision, trace, calibrator: self.calibrator.clone(), warnings })
    }

    /// A wide range is no reason to save an edit. Only a pooled prior with few verdicts is too weak to refuse one.
    fn is_too_doubtful(&self, judgement: &Judgement) -> bool {
        let own = self
            .calibrator
            .as_ref()
            .filter(|held| !(held.calibrator.is_pooled() && judgement.backing.is_thin()))
            .zip(judgement.confidence);
        let by_confidence =
            own.map(|(held, confidence)| self.options.cutoffs.decide(confidence, held.calibrator.certificate()));
        by_confidence.or(judgement.decision) == Some(Decision::Reject)
    }

    /// A bug is known by the lines to revise, and an edit by its hunks, so changes elsewhere in the file make no new ones.
    ///
    /// An `id` or a `group` would not do: it may be just a file's name, which many bugs share.
    fn identity(&self, diff: &str) -> Identity {
        let is_asked = |number: &usize| self.case.lines.is_none_or(|lines| lines.numbers().contains(number));
        let bug = hash::digest(
            (1..).zip(self.case.code.lines()).filter(|(number, _)| is_asked(number)).map(|(_, line)| line),
        );
        let hunks = diff.lines().skip(2).filter(|line| !line.starts_with("@@"));
        Identity {
            edit: hash::digest([bug.as_str()].into_iter().chain(hunks)),
            bug,
            is_planted: self.occasion.is_planted,
        }
    }

    fn trace(&self, candidate: &Candidate, diff: String, rank: usize) -> Trace {
        let tokens = || Some(candidate.tokens.iter()).filter(|tokens| tokens.len() > 0);
        let known = |value: f64| value.is_finite().then_some(value);
        Trace {
            status: Some(candidate.status),
            rank: Some(rank),
            branch: candidate.branch,
            temperature: candidate.temperature,
            edit: Some(candidate.edit.clone()),
            prompt_tokens: Some(candidate.prompt_tokens),
            logprobs: tokens().map(|tokens| tokens.map(|token| token.logprob).collect()),
            rival_logprobs: tokens()
                .and_then(|tokens| tokens.map(|token| Some(known(token.rival_logprob)? as f32)).collect()),
            attention: tokens().and_then(|tokens| tokens.map(|token| known(token.attention)).collect()),
            embedding: candidate.embedding.clone(),
            text: Some(candidate.text.clone()),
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
        let tasks = registry::shipped_tasks(&self.heading);
        let others =
            if tasks.is_empty() { String::new() } else { format!("It has one for `{}`. ", tasks.join("`, `")) };
        format!(
            "no calibrator fits {revisions} revisions for the task `{}` with this model, so there is no confidence. {others}{}",
            self.case.task(),
            if self.is_served { SERVERS_ADVICE } else { &advice },
        )
    }

    fn caveats(&self, candidate: &Candidate, rank: usize) -> impl Iterator<Item = String> {
        let revision = if self.case.candidates > Some(1) { format!("candidate {rank}") } else { "the revision".into() };
        let of_status = match &candidate.flaw {
            Some(Flaw::CutOff) => {
                Some("the reply hit the token limit, so its end is missing; see --max-tokens and --lines".into())
            }
            Some(Flaw::NoEdit(reason)) => Some(reason.to_string()),
            Some(Flaw::Omission(omission)) => Some(format!("{revision} {omission}")),
            None if candidate.text == self.case.code => Some(format!("{revision} is the same as the input")),
            None if candidate.status == Status::Unchanged => {
                Some(format!("{revision} differs from the input only in comments or layout"))
            }
            None => candidate.edit.breaks_syntax().then(|| format!("the input parses and {revision} does not")),
        };
        let restored = candidate.restored.as_ref().map(|what| {
            format!("the reply left out {what}, which {revision} keeps; to delete code, name it in the instruction")
        });
        let unscored = candidate.why_unscored.map(|reason| format!("{revision} has no scores: {reason}"));
        [of_status, restored, unscored].into_iter().flatten()
    }
}
