//! Where a completion ends, and how much of an unfinished one is safe to send.

use std::cell::Cell;

use crate::engine::decode::Ending;
use crate::engine::model::Model;

const LONGEST_CHARACTER: usize = 4;

/// It is asked after each token, so it looks only at a reply's end.
pub struct Stops<'a> {
    model: &'a Model,
    /// None is empty.
    strings: &'a [String],
    /// The token after this many ends nothing: it was never written.
    limit: usize,
    /// How many bytes before the last token a stop string or a character that reaches into it may start.
    reach: usize,
    /// How many bytes of the last kept token belong to the stop string.
    pub overhang: Cell<usize>,
}

impl<'a> Stops<'a> {
    pub fn new(model: &'a Model, strings: &'a [String], limit: usize) -> Self {
        let reach = strings.iter().map(String::len).fold(LONGEST_CHARACTER, usize::max);
        Self { model, strings, limit, reach, overhang: Cell::new(0) }
    }

    /// Whether all of `reply` is sure to stay: it holds no stop string, and ends within neither one nor a character.
    pub fn is_settled(&self, reply: &[u32]) -> bool {
        let text = self.model.vocabulary.join(self.tail(reply).iter().copied());
        let starts_stop = |stop: &String| (1..stop.len()).any(|length| text.ends_with(&stop.as_bytes()[..length]));
        let invalid = text.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let splits_character = str::from_utf8(invalid).is_err_and(|error| error.error_len().is_none());
        self.find(&text).is_none() && !self.strings.iter().any(starts_stop) && !splits_character
    }

    /// The last token, and those within reach of it.
    fn tail<'r>(&self, reply: &'r [u32]) -> &'r [u32] {
        let mut start = reply.len().saturating_sub(1);
        let mut bytes = 0;
        while start > 0 && bytes < self.reach {
            start -= 1;
            bytes += self.model.vocabulary.bytes(reply[start]).len();
        }
        &reply[start..]
    }

    /// The length of `text` before the first stop string.
    fn find(&self, text: &[u8]) -> Option<usize> {
        let start = |stop: &String| text.windows(stop.len()).position(|window| window == stop.as_bytes());
        self.strings.iter().filter_map(start).min()
    }
}

impl Ending for Stops<'_> {
    /// A token in which a stop string starts is kept, for the text before it.
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        if reply.len() > self.limit {
            return None;
        }
        if self.model.end_tokens.contains(reply.last()?) {
            return Some(reply.len() - 1);
        }
        self.strings.first()?;
        let vocabulary = &self.model.vocabulary;
        let tail = self.tail(reply);
        let end = self.find(&vocabulary.join(tail.iter().copied()))?;
        let kept = vocabulary.starting_before(tail, end);
        self.overhang.set(vocabulary.join(tail[..kept].iter().copied()).len() - end);
        Some(reply.len() - tail.len() + kept)
    }
}
