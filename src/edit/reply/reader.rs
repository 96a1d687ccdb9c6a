//! From a reply to the revised file.

use std::ops::Range;

use similar::{Algorithm, DiffOp};

use super::choice::{self, Chosen, Original, WHOLE_LIKENESS};
use super::fences::{self, Block};
use super::omission::{Comparison, Merged, Omission, Version, Wish};
use super::patch::{Known, Patch};
use super::prose::{self, Written};
use super::window::{answering_lines, lost_margin};
use super::{Excerpt, Message, NoEdit, definitions, deletion, document};
use crate::edit::source::{ALTERED_COPY, Language, Source, Syntax, filled_lines, indent, likeness};

/// What a reply is read against.
pub struct Reader<'a> {
    pub source: &'a Source<'a>,
    pub language: &'a Language,
    /// Of the whole source.
    pub syntax: Option<&'a Syntax>,
    /// The lines to revise, which are the excerpt's code.
    pub lines: Range<usize>,
    pub excerpt: &'a Excerpt,
    /// The user's own words, which may ask for a deletion.
    pub instruction: &'a str,
    /// The model did not see the lines to revise, so it cannot have left any of them out.
    pub is_written_afresh: bool,
    /// Once this says so, parsing ends early, and the reading must be thrown away.
    pub is_stopped: &'a dyn Fn() -> bool,
}

/// Why a reading must not be saved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    CutOff,
    Omission(Omission),
    NoEdit(NoEdit),
}

pub struct Reading {
    /// The whole file, in its own conventions. It is the input where the reply is no edit.
    pub text: String,
    /// Of `text`.
    pub syntax: Option<Syntax>,
    pub flaw: Option<Flaw>,
    /// What the reply left out and was put back.
    pub restored: Option<String>,
    /// The lines of the reply that write the edit.
    pub written: Vec<Range<usize>>,
    /// For each of those, its line in `text`, from 1.
    numbers: Vec<usize>,
    /// The input's lines that they answer, indented as the reply has them.
    pub answered: String,
}

/// New text for the lines to revise.
struct Replacement {
    code: String,
    written: Vec<Range<usize>>,
    answered: String,
    is_fenced: bool,
    /// It comes from a patch, which spells out all that it deletes.
    is_explicit: bool,
    is_cut_off: bool,
}

impl Reading {
    /// The line of the revised file, from 1, for a byte of the reply.
    pub fn line_at(&self, byte: usize) -> usize {
        let index = self.written.partition_point(|line| line.end <= byte);
        self.numbers.get(index).or(self.numbers.last()).copied().unwrap_or(1)
    }
}

impl Reader<'_> {
    /// A chat model's whole reply. It may rewrite all of the excerpt, and only what answers the lines to revise is kept.
    pub fn message(&self, message: &Message) -> Reading {
        let found = self.find_in_message(message);
        let is_empty_block =
            matches!(found, Err(NoEdit::Empty)) && fences::blocks(message.text).iter().any(|block| block.is_closed);
        let deleted = (is_empty_block && !message.is_cut_off).then(|| self.wished_deletion()).flatten();
        deleted.unwrap_or_else(|| self.settle(message.text, found, message.is_cut_off))
    }

    /// What a model wrote after a start of ours: a fence, and the excerpt up to the lines to revise.
    pub fn continuation(&self, code: &str, is_cut_off: bool) -> Reading {
        if let Some(deleted) = (code.trim().is_empty() && !is_cut_off).then(|| self.wished_deletion()).flatten() {
            // The reply is one empty line, and that writes the edit.
            return Reading { written: std::iter::once(0..code.len()).collect(), ..deleted };
        }
        let whole = self.excerpt.whole();
        let found = Patch::find(code, &Known::new(&whole), self.language).and_then(|patch| match patch {
            _ if code.trim().is_empty() => Err(NoEdit::Empty),
            Some(patch) => self.apply(&patch, 0, is_cut_off),
            None => Ok(Replacement { is_cut_off, ..self.verbatim(code) }),
        });
        self.settle(code, found, is_cut_off)
    }

    /// A whole file that someone else wrote, of which `code` starts at `first_line`, from 0. It is judged as it stands.
    pub fn supplied(&self, text: &str, code: &str, first_line: usize) -> Reading {
        let Replacement { written, answered, .. } = self.verbatim(code);
        let new = Source::new(text).clean_whole();
        let syntax = self.parse(&new);
        let has_placeholder = self.compare(&new, syntax.as_ref(), |comparison| comparison.has_placeholder());
        let flaw = has_placeholder.then_some(Flaw::Omission(Omission::Placeholder));
        let numbers = (first_line + 1..).take(written.len()).collect();
        Reading { text: text.into(), syntax, flaw, restored: None, written, numbers, answered }
    }

    /// A model may also write nothing because it has nothing to say, so only the instruction makes that a deletion.
    fn wished_deletion(&self) -> Option<Reading> {
        let is_span = self.source.code_lines(None).is_ok_and(|all| all != self.lines);
        let is_wished = is_span && !self.is_written_afresh && Wish::read(self.instruction).only_deletes();
        let reading = is_wished.then(|| self.revise("", self.verbatim("")))?.ok()?;
        (reading.flaw.is_none() && reading.restored.is_none()).then_some(reading)
    }

    fn find_in_message(&self, message: &Message) -> Result<Replacement, NoEdit> {
        let shown = self.excerpt.whole();
        let known = Known::new(&shown);
        let answer = message.answer(&shown)?;
        let text = &message.text[answer.clone()];
        let patch = Patch::find(text, &known, self.language);

        let is_document = self.language.name() == "markdown" || shown.lines().any(fences::is_fence);
        let mut blocks = if is_document { document::blocks(text, &shown) } else { fences::blocks(text) };
        blocks.extend(blocks.is_empty().then(|| Block::unfenced(0..text.len())));
        blocks.retain(|block| !patch.iter().flatten().any(|patch| patch.touches(&block.body)));
        let original = Original { language: self.language, shown: &shown, code: &self.excerpt.code, known: &known };
        let chosen = choice::choose(text, blocks, &original);

        // A diff beside the whole code only explains it.
        let is_whole = chosen.as_ref().is_ok_and(|chosen| !chosen.is_quote && chosen.likeness >= WHOLE_LIKENESS);
        if let Some(patch) = patch?.filter(|_| !is_whole) {
            return self.apply(&patch, answer.start, message.is_cut_off);
        }
        let Chosen { block, mut companions, .. } = chosen?;
        // In a document, the last fence before the cut may be an inner one.
        let is_cut_off = message.may_lack_code(&answer, &block)
            || (message.is_cut_off && is_document)
            || self.breaks_off(text, &block);
        let is_fenced = block.is_fenced;
        companions.push(block);
        companions.sort_by_key(|block| block.body.start);
        let lines = companions.iter().flat_map(|block| block.lines(text)).collect();
        let replacement = self.take_span(lines, answer.start)?;
        if definitions::is_half_an_edit(text, &replacement.code, &self.source.clean_whole()) {
            return Err(NoEdit::Scattered);
        }
        Ok(Replacement { is_cut_off, is_fenced, ..replacement })
    }

    /// Whether a block that was never closed also stops short of the code's end. Some servers call that a normal stop.
    fn breaks_off(&self, text: &str, block: &Block) -> bool {
        let last = |text| filled_lines(text).next_back().unwrap_or_default();
        let written = last(&text[block.body.clone()]);
        let is_copy = self.excerpt.whole().lines().any(|line| line == written);
        let is_an_end = |code| written == last(code) || (!is_copy && likeness(written, last(code)) >= ALTERED_COPY);
        block.is_fenced && !block.is_closed && !is_an_end(&self.excerpt.code) && !is_an_end(&self.excerpt.after)
    }

    /// `offset` is where the answer starts in the reply.
    fn take_span(&self, lines: Vec<(Range<usize>, &str)>, offset: usize) -> Result<Replacement, NoEdit> {
        let (places, lines): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
        let margin = lost_margin(self.excerpt, &lines.join("\n"));
        let restored = |line: &&str| if line.trim().is_empty() { line.to_string() } else { format!("{margin}{line}") };
        let lines: Vec<String> = lines.iter().map(restored).collect();
        let neighbours = deletion::neighbours(self.excerpt, &lines);
        let kept = neighbours.clone().or_else(|| answering_lines(self.excerpt, &lines)).ok_or(NoEdit::Elsewhere)?;
        // A deletion is written by the lines that it brings together.
        let (code, answered) = match neighbours {
            Some(_) => (String::new(), self.excerpt.with_neighbours()),
            None => (lines[kept.clone()].join("\n"), self.excerpt.code.clone()),
        };
        Ok(Replacement {
            code,
            written: moved(&places[kept], offset),
            answered: answered.split_inclusive('\n').map(|line| line.strip_prefix(&margin).unwrap_or(line)).collect(),
            is_fenced: true,
            is_explicit: false,
            is_cut_off: false,
        })
    }

    fn apply(&self, patch: &Patch, offset: usize, is_cut_off: bool) -> Result<Replacement, NoEdit> {
        let first_line = 1 + self.lines.start - self.excerpt.before.lines().count();
        let lines = patch.apply(&self.excerpt.whole(), first_line)?;
        let code = match deletion::neighbours(self.excerpt, &lines) {
            Some(_) => String::new(),
            None => lines[answering_lines(self.excerpt, &lines).ok_or(NoEdit::Elsewhere)?].join("\n"),
        };
        let written = moved(&patch.written, offset);
        Ok(Replacement { code, written, answered: patch.replaced(), is_fenced: true, is_explicit: true, is_cut_off })
    }

    fn verbatim(&self, code: &str) -> Replacement {
        Replacement {
            code: code.into(),
            written: fences::lines(code, 0).map(|(place, _)| place).collect(),
            answered: self.excerpt.code.clone(),
            is_fenced: true,
            is_explicit: false,
            is_cut_off: false,
        }
    }

    fn settle(&self, reply: &str, found: Result<Replacement, NoEdit>, is_cut_off: bool) -> Reading {
        found.and_then(|replacement| self.revise(reply, replacement)).unwrap_or_else(|reason| Reading {
            text: self.source.splice(self.lines.clone(), &self.excerpt.code),
            syntax: None,
            flaw: Some(if is_cut_off { Flaw::CutOff } else { Flaw::NoEdit(reason) }),
            restored: None,
            written: Vec::new(),
            numbers: Vec::new(),
            answered: String::new(),
        })
    }

    fn revise(&self, reply: &str, replacement: Replacement) -> Result<Reading, NoEdit> {
        let Replacement { code, written, answered, is_fenced, is_explicit, is_cut_off } = replacement;
        let replaced = if code.is_empty() {
            deletion::with_blank_lines(self.source, self.lines.clone())
        } else {
            self.lines.clone()
        };
        let text = self.source.splice(replaced, &code);
        let new = self.with_span(&code);
        let syntax = self.parse(&new);
        let mut reading = Reading { text, syntax, flaw: None, restored: None, written, numbers: Vec::new(), answered };
        if is_cut_off {
            reading.flaw = Some(Flaw::CutOff);
        } else {
            let is_vouched_for = self.syntax.zip(reading.syntax.as_ref()).is_some_and(|(_, new)| new.parses);
            let shown = &self.excerpt.whole();
            let known = &Known::new(shown);
            let language = self.language;
            prose::require_code(&Written {
                text: &code,
                shown,
                code: &self.excerpt.code,
                known,
                language,
                is_fenced,
                is_vouched_for,
            })?;
            self.account_for_omissions(&mut reading, new, is_explicit);
        }
        reading.numbers = self.line_numbers(reply, &reading);
        Ok(reading)
    }

    /// `new` is the reading's text, clean.
    fn account_for_omissions(&self, reading: &mut Reading, mut new: String, is_explicit: bool) {
        let may_merge = !is_explicit && !self.is_written_afresh;
        if may_merge && let Some((merged, syntax)) = self.merge(&new, reading.syntax.as_ref()) {
            // With a span, the reply never held the rest of the file.
            if self.excerpt.code.trim() == self.source.clean_whole().trim() {
                reading.answered = merged.answered;
            }
            new = merged.text;
            self.restore(reading, &new, Some(syntax), merged.restored);
        }
        let trimmed =
            may_merge.then(|| self.compare(&new, reading.syntax.as_ref(), |comparison| comparison.with_trimmings()));
        if let Some((text, restored)) = trimmed.flatten().filter(|(text, _)| self.is_within_span(text)) {
            new = text;
            self.restore(reading, &new, self.parse(&new), restored);
        }
        let omission = self.compare(&new, reading.syntax.as_ref(), |comparison| match self.is_written_afresh {
            true => comparison.has_placeholder().then_some(Omission::Placeholder),
            false => comparison.omission(),
        });
        reading.flaw = omission.map(Flaw::Omission);
    }

    fn restore(&self, reading: &mut Reading, new: &str, syntax: Option<Syntax>, restored: String) {
        reading.text = self.source.splice(0..self.source.lines().len(), new);
        reading.syntax = syntax;
        reading.restored =
            Some(reading.restored.take().map_or(restored.clone(), |earlier| format!("{earlier}, and {restored}")));
    }

    fn is_within_span(&self, new: &str) -> bool {
        let below = self.source.clean(self.lines.end..self.source.lines().len());
        new.strip_prefix(&self.source.clean(0..self.lines.start)).is_some_and(|rest| rest.ends_with(&below))
    }

    fn merge(&self, new: &str, syntax: Option<&Syntax>) -> Option<(Merged, Syntax)> {
        let margin = filled_lines(new).map(indent).min().unwrap_or(0);
        let merged = if margin > 0 && syntax.is_some_and(|syntax| !syntax.parses) {
            // A method that comes without its class parses only once it is moved to the left.
            let moved: String = new.lines().flat_map(|line| [line.get(margin..).unwrap_or_default(), "\n"]).collect();
            self.compare(&moved, self.parse(&moved).as_ref(), |comparison| comparison.merged())
        } else {
            self.compare(new, syntax, |comparison| comparison.merged())
        }?;
        let syntax = self.parse(&merged.text).filter(|syntax| syntax.parses && self.is_within_span(&merged.text))?;
        Some((merged, syntax))
    }

    fn compare<T>(&self, new: &str, syntax: Option<&Syntax>, ask: impl FnOnce(&Comparison) -> T) -> T {
        let old = self.source.clean_whole();
        let old = Version::new(&old, self.language, self.syntax);
        let new = Version::new(new, self.language, syntax);
        ask(&Comparison::new(&old, &new, self.lines.clone(), self.instruction))
    }

    /// The whole file in clean text, with `code` for the lines to revise.
    fn with_span(&self, code: &str) -> String {
        let mut text = self.source.clean(0..self.lines.start);
        text.extend(code.lines().flat_map(|line| [line, "\n"]));
        text + &self.source.clean(self.lines.end..self.source.lines().len())
    }

    fn parse(&self, text: &str) -> Option<Syntax> {
        Syntax::parse_until(self.language, text, self.is_stopped)
    }

    /// A line of the reply that is not in the file, such as a patch's marker, counts as the line before it.
    fn line_numbers(&self, reply: &str, reading: &Reading) -> Vec<usize> {
        let revised = Source::new(&reading.text);
        let end = revised.lines().len().saturating_sub(self.source.lines().len() - self.lines.end);
        let span = revised.lines().get(self.lines.start..end).unwrap_or_default();
        let bare = |line: &'_ str| line.trim().trim_start_matches('+').trim().to_owned();
        let in_file: Vec<String> = span.iter().map(|line| bare(line)).collect();
        let in_reply: Vec<String> = reading.written.iter().map(|line| bare(&reply[line.clone()])).collect();
        let mut numbers = Vec::new();
        for operation in similar::capture_diff_slices(Algorithm::Myers, &in_file, &in_reply) {
            let first = 1 + self.lines.start + operation.old_range().start;
            match operation {
                DiffOp::Equal { len, .. } => numbers.extend(first..first + len),
                _ => numbers.extend(
                    operation.new_range().map(|_| numbers.last().copied().unwrap_or(first)).collect::<Vec<_>>(),
                ),
            }
        }
        numbers
    }
}

fn moved(places: &[Range<usize>], offset: usize) -> Vec<Range<usize>> {
    places.iter().map(|place| offset + place.start..offset + place.end).collect()
}
