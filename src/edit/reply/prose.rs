//! Talk and markup that must not land in a file as if they were code.

use super::patch::{self, Known};
use super::{NoEdit, fences, thought};
use crate::edit::source::{ALTERED_COPY, Language, filled_lines, likeness};

/// A reply without a fence that is less like the code than this is talk about it.
const UNFENCED_LIKENESS: f64 = 0.3;

/// What is known of the lines that a reply would put into the file.
pub struct Written<'a> {
    pub text: &'a str,
    /// All that the model saw.
    pub shown: &'a str,
    /// The part of that to revise.
    pub code: &'a str,
    pub known: &'a Known<'a>,
    pub language: &'a Language,
    pub is_fenced: bool,
    /// The grammar finds no new fault, so any odd line lies within a string or a comment.
    pub is_vouched_for: bool,
}

pub fn require_code(written: &Written) -> Result<(), NoEdit> {
    let Written { text, shown, code, known, language, .. } = *written;
    let new_lines = || filled_lines(text).filter(|line| !known.has(line));
    let is_unlike = likeness(text, shown).max(likeness(text, code)) < UNFENCED_LIKENESS;
    if !written.is_fenced && is_unlike {
        return Err(NoEdit::Prose);
    }
    if written.is_vouched_for || text.is_empty() {
        return Ok(());
    }
    let is_stray_fence = |line: &str| fences::is_fence(line) || line.trim_start().starts_with("```");
    let is_markup = |line: &str| {
        patch::is_marker(line) || thought::is_tag(line.trim()) || (is_stray_fence(line) && !language.may_be_prose())
    };
    if new_lines().any(is_markup) {
        return Err(NoEdit::Markup);
    }
    let is_talk = match (language.may_be_prose(), written.is_fenced) {
        (true, true) => false,
        // A document is made of sentences, so only those that frame it give talk away.
        (true, false) => {
            let is_new = |line: &&str| filled_lines(shown).all(|own| likeness(line, own) < ALTERED_COPY);
            let goes_on = filled_lines(text).next_back().is_some_and(|last| is_new(&last))
                && filled_lines(code).next_back().is_some_and(|last| text.contains(last));
            goes_on || filled_lines(text).take(1).chain(filled_lines(text).next_back()).filter(is_new).any(is_phrase)
        }
        (false, true) => filled_lines(text).all(|line| !known.has(line) && is_sentence(line)),
        (false, false) => new_lines().any(is_phrase),
    };
    if is_talk { Err(NoEdit::Prose) } else { Ok(()) }
}

/// Words for a person, however few: "Sure!", "Here it is:".
fn is_phrase(line: &str) -> bool {
    let line = line.trim_end().trim_matches('*');
    is_sentence(line) || (line.starts_with(char::is_uppercase) && line.ends_with(['.', ':', '!', '?']))
}

/// Three words or more, of which the first has a capital and two neighbours are all lower case.
fn is_sentence(line: &str) -> bool {
    let is_plain = |word: &&str| word.trim_end_matches(['.', ',', ':', '!', '?']).chars().all(char::is_lowercase);
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_capitalised = line.trim_start().starts_with(char::is_uppercase);
    is_capitalised && words.windows(2).any(|pair| pair.iter().all(is_plain)) && words.len() >= 3
}
