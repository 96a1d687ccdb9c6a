//! Where a completion ends, and how much of an unfinished one is safe to send.

use std::cell::Cell;

use crate::decode::Ending;
use crate::model::Model;

pub struct Stops<'a> {
    pub model: &'a Model,
    /// None is empty.
    pub strings: &'a [String],
    /// The token after this many ends nothing: it was never written.
    pub limit: usize,
    /// How many bytes of the last kept token belong to the stop string.
    pub overhang: Cell<usize>,
}

impl Stops<'_> {
    /// The length of `text` before the first stop string.
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        let start = |stop: &String| text.windows(stop.len()).position(|window| window == stop.as_bytes());
        self.strings.iter().filter_map(start).min()
    }

    /// Whether `text` may yet turn out to end within a stop string or a character.
    pub fn is_undecided(&self, text: &[u8]) -> bool {
        let starts_stop = |stop: &String| (1..stop.len()).any(|length| text.ends_with(&stop.as_bytes()[..length]));
        let tail = text.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        self.strings.iter().any(starts_stop) || str::from_utf8(tail).is_err_and(|error| error.error_len().is_none())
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
        let end = self.find(&vocabulary.join(reply.iter().copied()))?;
        let kept = vocabulary.starting_before(reply, end);
        self.overhang.set(vocabulary.join(reply[..kept].iter().copied()).len() - end);
        Some(kept)
    }
}
