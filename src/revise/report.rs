//! A proposal, written up as a trace and as an outcome.

use super::proposal::{Plan, Proposal};
use super::{Case, Options, Outcome, Revision, Token};
use crate::calibrate::{Calibrator, Judgement};
use crate::decode::{Choice, Usage};
use crate::error::Result;
use crate::model::Model;
use crate::source;
use crate::trace::{Status, Trace};

pub struct Report<'a> {
    pub model: &'a Model,
    pub options: &'a Options,
    pub case: &'a Case,
    pub plan: &'a Plan<'a>,
    pub proposal: Proposal,
}

impl Report<'_> {
    pub fn trace(&self, heading: Trace) -> Trace {
        let Proposal { text, status, decoded, branch, edit } = &self.proposal;
        Trace {
            status: Some(*status),
            rank: Some(1),
            branch: *branch,
            edit: Some(edit.clone()),
            prompt_tokens: Some(self.plan.prompt.ids.len()),
            logprobs: Some(decoded.tokens.iter().map(|token| as_printed(token.logprob)).collect()),
            rival_logprobs: Some(self.rivals().map(|rival| rival.logprob).collect()),
            attention: Some(decoded.attention.iter().copied().map(as_printed).collect()),
            embedding: Some(decoded.embedding.clone()),
            text: Some(text.clone()),
            diff: Some(self.diff()),
            ..heading
        }
    }

    pub fn outcome(&self, trace: &Trace, calibrator: Option<&Calibrator>, usage: Usage) -> Result<Outcome> {
        let judgement = match calibrator {
            Some(calibrator) => calibrator.judge(trace, self.options.cutoffs)?,
            None => Judgement::uncalibrated(trace),
        };
        let mut warnings = judgement.warnings;
        warnings.extend(calibrator.is_none().then(|| self.how_to_calibrate()));
        warnings.extend(self.caveat());
        let revision = Revision {
            text: self.proposal.text.clone(),
            diff: self.diff(),
            status: self.proposal.status,
            confidence: judgement.confidence,
            decision: judgement.decision,
            calibrator: judgement.calibrator,
            scores: judgement.scores,
            parses: self.proposal.edit.parses,
            branch: self.proposal.branch,
            tokens: self.tokens(),
        };
        Ok(Outcome {
            id: self.case.id.clone(),
            model: self.model.name.clone(),
            task: self.case.task().into(),
            revisions: vec![revision],
            usage,
            warnings,
            prompt_ids: self.plan.prompt.ids.clone(),
        })
    }

    fn diff(&self) -> String {
        // A line end in the name would forge lines of the diff.
        let name = self.case.id.as_deref().unwrap_or("code").replace(char::is_control, "?");
        source::unified_diff(&name, &self.case.code, &self.proposal.text)
    }

    fn rivals(&self) -> impl Iterator<Item = Choice> {
        let decoded = &self.proposal.decoded;
        let pairs = decoded.tokens.iter().zip(&decoded.predictions);
        pairs.map(|(token, expected)| if token.id == expected.best.id { expected.runner_up } else { expected.best })
    }

    fn tokens(&self) -> Vec<Token> {
        let (decoded, vocabulary) = (&self.proposal.decoded, &self.model.vocabulary);
        let mut next_line = self.plan.first_reply_line();
        let token = |((token, &attention), rival): ((&Choice, &f32), Choice)| {
            let bytes = vocabulary.bytes(token.id);
            let line = next_line;
            next_line += bytes.iter().filter(|&&byte| byte == b'\n').count();
            Token {
                id: token.id,
                text: String::from_utf8_lossy(bytes).into(),
                bytes: bytes.into(),
                logprob: as_printed(token.logprob),
                attention: as_printed(attention),
                line,
                rival: String::from_utf8_lossy(vocabulary.bytes(rival.id)).into(),
                rival_logprob: as_printed(rival.logprob),
            }
        };
        decoded.tokens.iter().zip(&decoded.attention).zip(self.rivals()).map(token).collect()
    }

    fn how_to_calibrate(&self) -> String {
        let (revisions, cases) = match self.case.revision {
            Some(_) => ("supplied", "cases that each have a `revision`"),
            None => ("generated", "cases like this one"),
        };
        format!(
            "no calibrator fits {revisions} revisions for the task `{}` with this model, so there is no confidence. \
             To fit one on {cases}: `calibrev run CASES -o traces.jsonl --model {}`, then \
             `calibrev fit traces.jsonl -o calibrator.json`, then pass `--calibrator calibrator.json`",
            self.case.task(),
            shlex::try_quote(&self.options.model).unwrap_or_default(),
        )
    }

    fn caveat(&self) -> Option<String> {
        let caveat = match self.proposal.status {
            Status::Changed if self.proposal.edit.breaks_syntax() => "the input parses and the revision does not",
            Status::Changed => return None,
            Status::Unchanged if self.proposal.text == self.case.code => "the revision is the same as the input",
            Status::Unchanged => "the revision differs from the input only in comments or layout",
            Status::Truncated => "the reply hit the token limit, so its end is missing; see --max-tokens and --lines",
            Status::Elided => "the revision has a remark in place of some of the code",
        };
        Some(caveat.into())
    }
}

/// The f64 that an f32 prints as. It reads back as the same f32, keeps files short, and makes a score
/// computed now equal to one computed from the saved trace.
fn as_printed(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}
