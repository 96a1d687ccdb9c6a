//! Where the code in a reply ends.
//!
//! Users' code may hold any marker that would end a reply. So one rule serves for fences, end tokens and
//! the lines after a span: a marker ends the reply once the reply has used it more often than the code does.

use similar::{Algorithm, DiffOp};

use super::prompt::Excerpt;
use crate::decode::Ending;
use crate::model::Model;

const FENCE: &str = "```";
/// One line, such as a closing brace, may well belong to the revision.
const ANCHOR_LINES: usize = 3;

pub struct ReplyReader<'a> {
    model: &'a Model,
    excerpt: &'a Excerpt,
    lead: &'a str,
    /// The fence that we opened, which the code cannot hold.
    own_fence: String,
    /// The first lines after the span. Reaching them shows that the span is written.
    anchor: Option<String>,
}

impl<'a> ReplyReader<'a> {
    pub fn new(model: &'a Model, excerpt: &'a Excerpt, lead: &'a str) -> Self {
        let filled = excerpt.after.lines().filter(|line| !line.trim().is_empty());
        let anchor: String = filled.take(ANCHOR_LINES).flat_map(|line| ["\n", line]).collect();
        Self {
            model,
            excerpt,
            lead,
            own_fence: excerpt.fence(),
            anchor: Some(anchor).filter(|anchor| !anchor.is_empty()),
        }
    }

    /// The clean text that the kept `tokens` stand for.
    pub fn code(&self, tokens: &[u32]) -> String {
        let text = String::from_utf8_lossy(&self.bytes(tokens)).into_owned();
        let lines: Vec<&str> = text.lines().collect();
        let filled = lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1);
        lines[..filled].iter().flat_map(|line| [line, "\n"]).collect()
    }

    fn bytes(&self, tokens: &[u32]) -> Vec<u8> {
        [self.lead.as_bytes(), &self.model.vocabulary.join(tokens.iter().copied())].concat()
    }

    /// If the reply is over, the length of the code in `text`.
    fn code_end(&self, text: &str, last_token: u32) -> Option<usize> {
        let code = &self.excerpt.code;
        if self.model.end_tokens.contains(&last_token) {
            let marker = String::from_utf8_lossy(self.model.vocabulary.bytes(last_token));
            if marker.is_empty() || text.matches(&*marker).count() > code.matches(&*marker).count() {
                let text = &text[..text.len() - marker.len()];
                // Fences come in pairs, so an odd one out was meant to close ours.
                let has_stray_fence = text.matches(FENCE).count() % 2 != code.matches(FENCE).count() % 2;
                return Some(text.rfind(FENCE).filter(|_| has_stray_fence).unwrap_or(text.len()));
            }
        }
        let closing = lines_opening_with(text, &self.own_fence).next();
        let closing = closing.or_else(|| lines_opening_with(text, FENCE).nth(lines_opening_with(code, FENCE).count()));
        let count_in = |text: &str, anchor: &str| without_blank_lines(text).matches(anchor).count();
        let reached_anchor = self.anchor.as_ref().is_some_and(|anchor| count_in(text, anchor) > count_in(code, anchor));
        closing.or(reached_anchor.then_some(text.len()))
    }

    /// The length of the part of `text` that answers the span, rather than the lines after it.
    fn span_end(&self, text: &str) -> usize {
        if self.anchor.is_none() {
            return text.len();
        }
        let written: Vec<&str> = text.split_inclusive('\n').collect();
        let new: Vec<&str> = written.iter().map(|line| line.trim_end()).collect();
        let old: Vec<&str> = self.excerpt.code.lines().chain(self.excerpt.after.lines()).map(str::trim_end).collect();
        let boundary = self.excerpt.code.lines().count();
        let operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
        let straddling = operations.iter().find(|operation| operation.old_range().contains(&boundary));
        let lines = straddling.map_or(new.len(), |operation| match *operation {
            DiffOp::Equal { old_index, new_index, .. } => new_index + boundary - old_index,
            // A reply that simply stops early has answered only the span.
            _ if operation.old_range().end == old.len() && operation.old_range().start < boundary => new.len(),
            _ => operation.new_range().end.min(operation.new_range().start + boundary - operation.old_range().start),
        });
        written[..lines].iter().map(|line| line.len()).sum()
    }
}

impl Ending for ReplyReader<'_> {
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        let text = same_length_text(&self.bytes(reply));
        let end = self.span_end(&text[..self.code_end(&text, *reply.last()?)?]);
        let mut offset = self.lead.len();
        let starts_before_end = |id: &&u32| {
            let start = offset;
            offset += self.model.vocabulary.bytes(**id).len();
            start < end
        };
        Some(reply.iter().take_while(starts_before_end).count())
    }
}

/// The offsets of the lines that start with `marker`.
fn lines_opening_with<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(marker).map(|(start, _)| start).filter(|&start| start == 0 || text[..start].ends_with('\n'))
}

fn without_blank_lines(text: &str) -> String {
    text.lines().filter(|line| !line.trim().is_empty()).flat_map(|line| ["\n", line]).collect()
}

/// Each byte of a split or broken character becomes one `?`, so that offsets stay those of the bytes.
fn same_length_text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect()
}
