//! A token as a completion lists it.

use crate::engine::decode::{Choice, Pick};
use crate::engine::model::Vocabulary;
use crate::search::as_printed;

#[derive(Debug, Clone, PartialEq)]
pub struct Token<'a> {
    pub bytes: &'a [u8],
    /// It is listed, and is no part of the text.
    pub is_silent: bool,
    /// `None` for a prompt's first token, which nothing predicts.
    pub logprob: Option<f64>,
    pub alternatives: Vec<(&'a [u8], f64)>,
}

impl<'a> Token<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary, pick: &Pick, alternatives: usize) -> Self {
        let spelled = |choice: &Choice| (vocabulary.bytes(choice.id), as_printed(choice.logprob));
        let (bytes, logprob) = spelled(&pick.token);
        let alternatives = pick.likeliest.iter().take(alternatives).map(spelled).collect();
        Self { bytes, is_silent: false, logprob: Some(logprob), alternatives }
    }

    pub(super) fn unmeasured(vocabulary: &'a Vocabulary, id: u32) -> Self {
        Self { bytes: vocabulary.bytes(id), is_silent: false, logprob: None, alternatives: Vec::new() }
    }

    /// What it adds to the text.
    pub fn text(&self) -> &'a [u8] {
        if self.is_silent { &[] } else { self.bytes }
    }
}
