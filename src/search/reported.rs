//! Another engine's reply, as the reader of replies takes it.

use std::ops::Range;

use crate::edit::reply::Message;
use crate::engine::response::{Choice, ReportedToken};

pub fn message(choice: &Choice) -> Message<'_> {
    Message { text: &choice.text, is_cut_off: choice.is_cut_off, is_parted_from_thought: choice.has_thought }
}

/// The tokens that write these `lines` of the reply, each with its bytes there. `None` if they do not spell it.
pub fn tokens_of<'a>(choice: &'a Choice, lines: &[Range<usize>]) -> Option<Vec<(&'a ReportedToken, Range<usize>)>> {
    let spelled: Vec<&[u8]> = choice.tokens.iter().map(|token| &token.bytes[..]).collect();
    let placed = message(choice).tokens_of(&spelled, lines)?;
    Some(placed.into_iter().map(|(index, bytes)| (&choice.tokens[index], bytes)).collect())
}
