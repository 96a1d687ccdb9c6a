//! A case that has been checked and parsed, against which replies are read.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use super::case::Case;
use super::instruction::{self, REPAIR, VULNERABILITY};
use super::reply::{Excerpt, Reader, Reading};
use super::source::{Language, Source, Syntax};
use crate::support::error::{Error, Result};
use crate::support::interrupt::Interrupt;

/// This many lines from after a span show that the model has left it. One may be a coincidence.
const CONVINCING_LINES: usize = 3;

pub struct Subject<'a> {
    pub case: &'a Case,
    pub language: Language,
    pub instruction: String,
    pub source: Source<'a>,
    /// The lines to revise.
    pub lines: Range<usize>,
    /// The lines that the model sees, where the caller chooses them. They hold `lines`.
    pub window: Option<Range<usize>>,
    /// A reply is over once it has copied this many of the lines that follow `lines`.
    pub convincing_lines: usize,
    /// Ends the work on it, the parsing of a long file included.
    pub interrupt: Interrupt,
    /// Parsed on first use, so that code that is too long is refused quickly.
    syntax: OnceCell<Option<Syntax>>,
}

impl<'a> Subject<'a> {
    pub fn new(case: &'a Case) -> Result<Self> {
        case.validate()?;
        let language = case.language();
        let instruction = case.instruction()?;
        let source = Source::new(&case.code);
        let lines = source.code_lines(case.lines)?;
        Ok(Self {
            case,
            language,
            instruction,
            source,
            lines,
            window: None,
            convincing_lines: CONVINCING_LINES,
            interrupt: Interrupt::default(),
            syntax: OnceCell::new(),
        })
    }

    pub fn syntax(&self) -> Option<&Syntax> {
        let is_stopped = || self.interrupt.check().is_err();
        self.syntax
            .get_or_init(|| Syntax::parse_until(&self.language, &self.source.clean_whole(), &is_stopped))
            .as_ref()
    }

    /// The instruction without any test's failure, whose words ask for nothing.
    pub fn own_instruction(&self) -> &str {
        instruction::before_failure(&self.instruction).unwrap_or(&self.instruction)
    }

    /// Has `read` read a reply to `excerpt`.
    pub fn read(&self, excerpt: &Excerpt, read: impl FnOnce(&Reader) -> Reading) -> Result<Reading> {
        let was_stopped = Cell::new(false);
        let is_stopped = || {
            was_stopped.set(self.interrupt.check().is_err());
            was_stopped.get()
        };
        let reading = read(&Reader {
            source: &self.source,
            language: &self.language,
            syntax: self.syntax(),
            lines: self.lines.clone(),
            excerpt,
            instruction: self.own_instruction(),
            is_written_afresh: self.case.is_afresh,
            is_stopped: &is_stopped,
        });
        // A parse that was stopped looks like a language without a grammar.
        if was_stopped.get() || self.syntax().is_none() {
            self.interrupt.check()?;
        }
        Ok(reading)
    }

    /// Comments and layout mend neither a bug nor a vulnerability.
    pub fn ignores_comments(&self) -> bool {
        [REPAIR, VULNERABILITY].contains(&self.case.task())
    }

    /// The part of a supplied revision that stands where the lines to revise stood, and the index of its first line.
    pub fn supplied_code(&self, revision: &str) -> Result<(String, usize)> {
        let is_diff =
            |text: &str| ["--- ", "+++ ", "@@ -"].iter().all(|mark| text.lines().any(|line| line.starts_with(mark)));
        if ["diff ", "--- "].iter().any(|mark| revision.starts_with(mark))
            && is_diff(revision)
            && !is_diff(&self.case.code)
        {
            return Err(Error::Input(
                "the revision is a diff; give the whole revised code, or use `score --diff`".into(),
            ));
        }
        let revision = Source::new(revision);
        let Some(span) = self.case.lines else {
            let empty = |_| Error::Input("the revision is empty, so it has no tokens to score".into());
            let lines = revision.code_lines(None).map_err(empty)?;
            return Ok((revision.clean(lines.clone()), lines.start));
        };
        let above = &self.source.lines()[..self.lines.start];
        let below = &self.source.lines()[self.lines.end..];
        let middle = revision.lines().strip_prefix(above).and_then(|rest| rest.strip_suffix(below));
        let middle = middle.ok_or_else(|| Error::Input(format!("the revision also changes lines outside {span}")))?;
        let code = revision.clean(above.len()..above.len() + middle.len());
        if code.trim().is_empty() {
            return Err(Error::Input(format!(
                "the revision deletes lines {span}, which leaves no token to score; widen --lines"
            )));
        }
        Ok((code, above.len()))
    }
}
