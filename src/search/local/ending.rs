//! Where our own engine stops writing a reply.
//!
//! Users' code may hold any marker that would end a reply. So one rule serves for fences and end tokens:
//! a marker ends the reply once the reply has used it more often than the code does.

use super::span::Alignment;
use crate::edit::reply::Excerpt;
use crate::edit::source::indent;
use crate::edit::{Subject, instruction};
use crate::engine::decode::Ending;
use crate::engine::model::Model;

const FENCE: &str = "```";
/// Shown a failing test, a model tends to go on with tests of its own, which are no part of a fix.
const TRIAL_OPENERS: [&str; 8] =
    ["assert ", "print(", "def test", "if __name__", "console.", "# Test", "# Example", "// Test"];

pub struct ReplyEnd<'a> {
    model: &'a Model,
    excerpt: &'a Excerpt,
    lead: &'a str,
    /// The fence that we opened, which the code cannot hold.
    own_fence: String,
    /// Set where the reply is a function's body, which ends where the indentation falls below this.
    body_indent: Option<usize>,
    /// The prompt holds a test's failure, and the code ends with a definition.
    cuts_trials: bool,
    convincing_lines: usize,
}

impl<'a> ReplyEnd<'a> {
    pub fn new(model: &'a Model, excerpt: &'a Excerpt, lead: &'a str, subject: &Subject) -> Self {
        let convincing_lines = subject.convincing_lines;
        let body_indent = subject.case.is_afresh.then(|| indent(&excerpt.code));
        let ends_in_definition = excerpt.code.lines().last().is_some_and(|line| line.starts_with([' ', '\t', '}']));
        let cuts_trials = instruction::before_failure(&subject.instruction).is_some() && ends_in_definition;
        Self { model, excerpt, lead, own_fence: excerpt.fence(), body_indent, cuts_trials, convincing_lines }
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

    fn alignment<'b>(&'b self, text: &'b str) -> Option<Alignment<'b>> {
        self.body_indent.is_none().then(|| Alignment::new(self.excerpt, text))?
    }

    fn body_end(&self, text: &str) -> Option<usize> {
        let body_indent = self.body_indent?;
        let is_within = |line: &&str| line.trim().is_empty() || indent(line) >= body_indent;
        Some(text.split_inclusive('\n').take_while(is_within).map(str::len).sum()).filter(|&end| end < text.len())
    }

    /// Where the reply starts more lines with one of the openers than the excerpt does.
    fn trials_start(&self, text: &str) -> Option<usize> {
        let whole = self.cuts_trials.then(|| format!("\n{}", self.excerpt.whole()))?;
        let start = |opener: String| Some(text.match_indices(&opener).nth(whole.matches(&opener).count())?.0 + 1);
        let openers = TRIAL_OPENERS.iter().filter_map(|opener| start(format!("\n{opener}")));
        openers.chain(invented_class(self.excerpt, text)).min()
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
        let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
        let in_code = closing_fences(code, &self.own_fence).count();
        let mut closing = closing_fences(whole_lines, &self.own_fence).enumerate();
        let closing = closing.find(|&(count, start)| count >= in_code || text[start..].starts_with(&self.own_fence));
        // Aligning is quadratic, and only a new line can change its verdict.
        let has_left_the_span = || {
            let alignment =
                self.model.vocabulary.bytes(last_token).contains(&b'\n').then(|| self.alignment(whole_lines));
            alignment.flatten().is_some_and(|alignment| alignment.has_left_the_span(self.convincing_lines))
        };
        closing.map(|(_, start)| start).or_else(|| has_left_the_span().then_some(whole_lines.len()))
    }
}

impl Ending for ReplyEnd<'_> {
    fn kept(&self, reply: &[u32]) -> Option<usize> {
        let text = same_length_text(&self.bytes(reply));
        let end = self.body_end(&text).or_else(|| {
            let code = &text[..self.trials_start(&text).or_else(|| self.code_end(&text, *reply.last()?))?];
            let alignment = self.alignment(code);
            Some(alignment.map_or(code.len(), |alignment| alignment.span_length()))
        })?;
        Some(self.model.vocabulary.starting_before(reply, end.saturating_sub(self.lead.len())))
    }
}

/// Where a reply to a file's last function goes on with a class that nothing uses.
///
/// A failure may name a class of another file. The model then makes one up, and often runs to the token limit.
fn invented_class(excerpt: &Excerpt, text: &str) -> Option<usize> {
    if excerpt.before.is_empty() || !excerpt.after.trim().is_empty() {
        return None;
    }
    let is_invented = |&start: &usize| {
        let (earlier, class) = text.split_at(start);
        let name = class["class ".len()..].split_once(['(', ':', '[', '{', '\n']).map(|(name, _)| name.trim());
        let has_definition = earlier.lines().any(|line| indent(line) > 0);
        name.is_some_and(|name| has_definition && !earlier.contains(name) && !excerpt.whole().contains(name))
    };
    text.match_indices("\nclass ").map(|(line_end, _)| line_end + 1).find(is_invented)
}

/// The offsets of the fences that could close ours. One that names a language opens an inner block, which takes the next.
fn closing_fences<'a>(text: &'a str, own_fence: &'a str) -> impl Iterator<Item = usize> + 'a {
    let mut offset = 0;
    let mut in_inner_block = false;
    text.split_inclusive('\n').filter_map(move |line| {
        let start = offset;
        offset += line.len();
        let is_bare = line.strip_prefix(FENCE)?.trim_start_matches('`').trim().is_empty();
        let was_in_inner_block = std::mem::replace(&mut in_inner_block, !is_bare);
        let is_long_and_ours = own_fence != FENCE && line.starts_with(own_fence);
        (is_bare && (!was_in_inner_block || is_long_and_ours)).then_some(start)
    })
}

/// Each byte of a split or broken character becomes one `?`, so that offsets stay those of the bytes.
fn same_length_text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FUNCTION: &str = "def f():\n    raise Late()\n\n\n";

    #[test]
    fn only_an_unused_class_after_the_last_function_ends_a_reply() {
        let end = |before: &str, after: &str, reply: &str| {
            invented_class(&Excerpt { before: before.into(), code: FUNCTION.into(), after: after.into() }, reply)
        };
        let with = |class: &str| format!("{FUNCTION}{class}");
        assert_eq!(end("n = 1\n", "", &with("class Cart:")), Some(FUNCTION.len()));
        assert_eq!(end("n = 1\n", "", &with("class Late(Exception):\n")), None);
        assert_eq!(end("n = 1\n", "", &with("class Lat")), None);
        assert_eq!(end("n = 1\n", "", "import os\n\nclass Helper:\n"), None);
        assert_eq!(end("cart: 'Cart'\n", "", &with("class Cart:")), None);
        assert_eq!(end("", "", &with("class Cart:")), None);
        assert_eq!(end("n = 1\n", "m = 2\n", &with("class Cart:")), None);
    }
}
