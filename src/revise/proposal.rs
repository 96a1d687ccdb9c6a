//! One case on its way to one revision: the greedy answer, a branch from it, or a supplied text.

use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::Options;
use super::branch::closest_calls;
use super::case::{Case, REPAIR};
use super::prompt::{Excerpt, Prompt};
use super::reply::ReplyReader;
use crate::decode::{Decoded, Decoder};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::source::{self, Language, Source, Syntax};
use crate::trace::{Branch, Edit, Status};

/// Bounds the time spent on a model that will not change the code.
const MAX_BRANCHES: usize = 12;

pub struct Proposal {
    /// The whole file, in its own conventions.
    pub text: String,
    pub status: Status,
    pub decoded: Decoded,
    pub branch: Option<Branch>,
    pub edit: Edit,
}

/// A case that has been checked and tokenized. Making one needs no weights, so refusals are quick.
pub struct Plan<'a> {
    model: &'a Model,
    case: &'a Case,
    options: &'a Options,
    language: Language,
    source: Source<'a>,
    syntax: Option<Syntax>,
    /// The lines to revise.
    lines: Range<usize>,
    excerpt: Excerpt,
    pub prompt: Prompt,
    /// The tokens of a reply that changes nothing.
    input_tokens: Vec<u32>,
}

impl<'a> Plan<'a> {
    pub fn new(model: &'a Model, case: &'a Case, options: &'a Options) -> Result<Self> {
        case.validate()?;
        let (language, instruction, source) = (case.language(), case.instruction()?, Source::new(&case.code));
        let lines = source.code_lines(case.lines)?;
        let excerpt = Excerpt::around(model, &source, lines.clone(), options.context_tokens)?;
        let (prompt, input_tokens) = match &case.revision {
            None => {
                let prompt = Prompt::new(model, &excerpt, &language, &instruction, &excerpt.code)?;
                let copy = prompt.expected.clone();
                (prompt, copy)
            }
            Some(revision) => {
                let supplied = supplied_code(case, &source, lines.clone(), &Source::new(revision))?;
                let prompt = Prompt::new(model, &excerpt, &language, &instruction, &supplied)?;
                let copy = model.vocabulary.encode(excerpt.code.strip_prefix(&prompt.lead).unwrap_or(&excerpt.code))?;
                (prompt, copy)
            }
        };
        let syntax = Syntax::parse(&language, &source.clean_whole());
        Ok(Self { model, case, options, language, source, syntax, lines, excerpt, prompt, input_tokens })
    }

    /// The line of the revised file on which the reply's first token stands, from 1.
    pub fn first_reply_line(&self) -> usize {
        let whole_revision = self.case.revision.as_deref().filter(|_| self.case.lines.is_none());
        let lines = whole_revision.and_then(|text| Source::new(text).code_lines(None).ok());
        1 + lines.unwrap_or(self.lines.clone()).start + self.prompt.lead.matches('\n').count()
    }

    pub fn propose(&self, decoder: &mut Decoder) -> Result<Proposal> {
        decoder.begin(&self.prompt.ids)?;
        if let Some(revision) = &self.case.revision {
            return Ok(self.assess(revision.clone(), decoder.score(&self.prompt.expected)?));
        }
        let greedy = self.generate(decoder, &[])?.ok_or(Error::EmptyReply)?;
        if greedy.status != Status::Unchanged || self.options.allow_unchanged {
            return Ok(greedy);
        }
        Ok(self.branch_from(decoder, &greedy.decoded)?.unwrap_or(greedy))
    }

    /// The first branch that changes the code and keeps it parsing, or else the first that changes it.
    fn branch_from(&self, decoder: &mut Decoder, greedy: &Decoded) -> Result<Option<Proposal>> {
        let mut fallback = None;
        for branch in self.branches(greedy).into_iter().take(MAX_BRANCHES) {
            let shared = greedy.tokens[..branch.token].iter().map(|token| token.id);
            let forced: Vec<u32> = shared.chain([greedy.predictions[branch.token].runner_up.id]).collect();
            let Some(proposal) = self.generate(decoder, &forced)? else { continue };
            if proposal.status == Status::Changed {
                let proposal = Proposal { branch: Some(branch), ..proposal };
                if !proposal.edit.breaks_syntax() {
                    return Ok(Some(proposal));
                }
                fallback = fallback.or(Some(proposal));
            }
        }
        Ok(fallback)
    }

    fn branches(&self, greedy: &Decoded) -> Vec<Branch> {
        if self.case.task() != REPAIR {
            return closest_calls(self.model, greedy, None);
        }
        let above = self.source.clean(0..self.lines.start) + &self.prompt.lead;
        let reply = self.model.vocabulary.join(greedy.tokens.iter().map(|token| token.id));
        let below = self.source.clean(self.lines.end..self.source.lines().len());
        let syntax = Syntax::parse(&self.language, &format!("{above}{}{below}", String::from_utf8_lossy(&reply)));
        let is_comment = |offset| syntax.as_ref().is_some_and(|syntax| syntax.is_comment(above.len() + offset));
        closest_calls(self.model, greedy, Some(&is_comment))
    }

    /// `None` if the reply holds no code.
    fn generate(&self, decoder: &mut Decoder, forced: &[u32]) -> Result<Option<Proposal>> {
        let prompt_tokens = self.prompt.ids.len();
        let wanted = self.options.max_tokens.unwrap_or(2 * self.input_tokens.len() + 128);
        let limit = wanted.min(self.model.token_limit(prompt_tokens) - prompt_tokens);
        let reader = ReplyReader::new(self.model, &self.excerpt, &self.prompt.lead);
        let decoded = decoder.generate(forced, limit, &reader)?;
        let code = reader.code(&decoded.tokens.iter().map(|token| token.id).collect::<Vec<_>>());
        Ok((!code.is_empty()).then(|| self.assess(self.source.splice(self.lines.clone(), &code), decoded)))
    }

    fn assess(&self, text: String, decoded: Decoded) -> Proposal {
        let revised = Source::new(&text);
        let (old, new) = (self.source.clean_whole(), revised.clean_whole());
        let syntax = Syntax::parse(&self.language, &new);
        let is_same_program =
            self.syntax.as_ref().zip(syntax.as_ref()).is_some_and(|(old, new)| old.is_same_program(new));
        let status = if decoded.truncated {
            Status::Truncated
        } else if self.source.is_same_text(&revised) || (is_same_program && self.case.task() == REPAIR) {
            Status::Unchanged
        } else if source::is_elided(&old, &new) {
            Status::Elided
        } else {
            Status::Changed
        };
        let edit = self.edit(&decoded, syntax.map(|syntax| syntax.parses));
        Proposal { text, status, decoded, branch: None, edit }
    }

    fn edit(&self, decoded: &Decoded, parses: Option<bool>) -> Edit {
        let ids: Vec<u32> = decoded.tokens.iter().map(|token| token.id).collect();
        let mut operations = similar::capture_diff_slices(Algorithm::Myers, &self.input_tokens, &ids);
        operations.retain(|operation| !matches!(operation, DiffOp::Equal { .. }));
        let touched = |new: Range<usize>| new.start..new.end.max(new.start + 1).min(ids.len());
        Edit {
            tokens: operations.iter().flat_map(|operation| touched(operation.new_range())).collect(),
            input_tokens: self.input_tokens.len(),
            removed_tokens: operations.iter().map(|operation| operation.old_range().len()).sum(),
            added_tokens: operations.iter().map(|operation| operation.new_range().len()).sum(),
            parses,
            input_parses: self.syntax.as_ref().map(|syntax| syntax.parses),
        }
    }
}

/// The part of a supplied `revision` that stands where `lines` stood.
fn supplied_code(case: &Case, source: &Source, lines: Range<usize>, revision: &Source) -> Result<String> {
    let Some(span) = case.lines else {
        let empty = |_| Error::Input("the revision is empty, so it has no tokens to score".into());
        return Ok(revision.clean(revision.code_lines(None).map_err(empty)?));
    };
    let (above, below) = (&source.lines()[..lines.start], &source.lines()[lines.end..]);
    let middle = revision.lines().strip_prefix(above).and_then(|rest| rest.strip_suffix(below));
    let middle = middle.ok_or_else(|| Error::Input(format!("the revision also changes lines outside {span}")))?;
    let deleted =
        || Error::Input(format!("the revision deletes lines {span}, which leaves no token to score; widen --lines"));
    Some(revision.clean(lines.start..lines.start + middle.len()))
        .filter(|code| !code.trim().is_empty())
        .ok_or_else(deleted)
}
