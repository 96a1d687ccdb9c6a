//! A revision before it is judged, and the contract of whatever writes one.

use std::hash::Hash;
use std::ops::Range;
use std::time::Duration;

use similar::{Algorithm, DiffOp};

use super::subject::{Assessment, Subject};
use super::{Token, words};
use crate::calibration::trace::{Branch, Edit, Status};
use crate::edit::reply::{Flaw, Reading};
use crate::engine::decode::{Interrupt, Sampling, Usage};
use crate::support::error::Result;

/// Writes the replies to one request: our own engine, or an upstream server.
pub trait Writer {
    /// The likeliest reply, or the supplied one. Asking again starts the branches over, and repeats the reply with its cost.
    fn first(&mut self) -> Result<Reply>;

    fn sample(&mut self, sampling: Sampling) -> Result<Reply>;

    /// The next most promising reply, until none is left. `follow` tells whether the last one is worth branching from too.
    fn branch(&mut self, breadth: Breadth, follow: bool) -> Result<Option<Reply>>;

    /// How many useless replies in a row are worth waiting out, at what they cost here.
    fn patience(&self) -> usize;

    fn set_interrupt(&mut self, interrupt: Interrupt);

    fn usage(&self) -> Usage;

    /// Empty where the tokenizer is not ours.
    fn prompt_ids(&self) -> &[u32];
}

/// How far the search for branches reaches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Breadth {
    /// How many other tokens are tried at one place.
    pub rivals: usize,
    /// How many forced tokens one reply may have.
    pub forks: usize,
    /// Added to a fork's margin, for its place in the search alone, for each way in which it is more than a swap of one
    /// token for its runner-up: it starts a line, takes a later rival, or follows another fork. Those cost more and fix less.
    pub handicap: f64,
}

impl Default for Breadth {
    fn default() -> Self {
        Self { rivals: 3, forks: 3, handicap: 1.0 }
    }
}

#[derive(Clone)]
pub struct Reply {
    /// `None` if it holds no code.
    pub proposal: Option<Proposal>,
    /// The first reply's includes reading the prompt.
    pub time: Duration,
    /// Newly written: the start that a branch shares is not counted.
    pub tokens: usize,
}

#[derive(Clone)]
pub struct Proposal {
    /// The whole file, in its own conventions.
    pub text: String,
    pub status: Status,
    pub identity: String,
    /// Set for the statuses that the reader finds.
    pub flaw: Option<Flaw>,
    /// What the reply left out and was put back.
    pub restored: Option<String>,
    /// The grammar objects to more of it than of the input.
    pub adds_syntax_faults: bool,
    /// The model's first reply was to leave the code as it was.
    pub is_forced: bool,
    /// It brings in new names, and the instruction has them all.
    pub follows_instruction: bool,
    pub tokens: Vec<Token>,
    /// Set where a reply that holds code has no tokens.
    pub why_unscored: Option<&'static str>,
    pub edit: Edit,
    pub prompt_tokens: usize,
    pub embedding: Option<Vec<f32>>,
    pub branch: Option<Branch>,
    pub temperature: Option<f64>,
}

impl Proposal {
    /// `input` and `output` are the lines to revise and the reply, the latter in one piece for each token.
    pub fn new<T: Hash + Ord>(
        subject: &Subject,
        reading: Reading,
        tokens: Vec<Token>,
        [input, output]: [&[T]; 2],
    ) -> Self {
        let Assessment { status, identity } = subject.assess(&reading);
        let Reading { text, syntax, flaw, restored, .. } = reading;
        let mut operations = similar::capture_diff_slices(Algorithm::Myers, input, output);
        operations.retain(|operation| !matches!(operation, DiffOp::Equal { .. }));
        let touched = |new: Range<usize>| new.start..new.end.max(new.start + 1).min(output.len());
        let edit = Edit {
            tokens: operations.iter().flat_map(|operation| touched(operation.new_range())).collect(),
            input_tokens: input.len(),
            removed_tokens: operations.iter().map(|operation| operation.old_range().len()).sum(),
            added_tokens: operations.iter().map(|operation| operation.new_range().len()).sum(),
            parses: syntax.as_ref().map(|syntax| syntax.parses),
            input_parses: subject.syntax().map(|syntax| syntax.parses),
            words: Some(words::compare(&subject.case.code, &text, &subject.instruction)),
        };
        Self {
            flaw: flaw.filter(|_| status != Status::Unchanged),
            restored,
            adds_syntax_faults: subject.syntax().zip(syntax).is_some_and(|(old, new)| new.faults > old.faults),
            is_forced: false,
            follows_instruction: words::are_new_names_asked_for(&subject.case.code, &text, subject.own_instruction()),
            text,
            status,
            identity,
            tokens,
            why_unscored: None,
            edit,
            prompt_tokens: 0,
            embedding: None,
            branch: None,
            temperature: None,
        }
    }
}
