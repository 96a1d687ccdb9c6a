//! A reply that has been read, and is yet to be judged.

use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::token::Token;
use super::words;
use crate::calibration::trace::{Branch, Edit, Status};
use crate::edit::Subject;
use crate::edit::reply::{Flaw, Reading};
use crate::edit::source::{Source, Syntax};

#[derive(Clone)]
pub struct Candidate {
    /// The whole file, in its own conventions.
    pub text: String,
    pub status: Status,
    /// Equal for texts that count as one candidate.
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

impl Candidate {
    /// `input` and `output` are the lines to revise and the reply, the latter in one piece for each token.
    pub fn new<T: Hash + Ord>(
        subject: &Subject,
        reading: Reading,
        tokens: Vec<Token>,
        [input, output]: [&[T]; 2],
    ) -> Self {
        let (status, identity) = assess(subject, &reading);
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
/// The status and the identity.
fn assess(subject: &Subject, reading: &Reading) -> (Status, String) {
    let revised = Source::new(&reading.text);
    let program = |syntax: Option<&Syntax>| syntax.filter(|_| subject.ignores_comments())?.program();
    let own_program = program(reading.syntax.as_ref());
    let is_same_program = own_program.is_some() && own_program == program(subject.syntax());
    let status = match reading.flaw {
        Some(Flaw::CutOff) => Status::Truncated,
        Some(Flaw::NoEdit(_)) => Status::NoEdit,
        _ if is_same_program || subject.source.is_same_text(&revised) => Status::Unchanged,
        Some(Flaw::Omission(_)) => Status::Elided,
        None => Status::Changed,
    };
    (status, own_program.unwrap_or_else(|| revised.clean_whole()))
}
