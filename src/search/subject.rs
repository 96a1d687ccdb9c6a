//! The code that a request is about, and what a revised text is to it. It knows no model.

use std::cell::{Cell, OnceCell};
use std::ops::Range;

use super::case::{Case, REPAIR, VULNERABILITY};
use super::span::CONVINCING_LINES;
use crate::calibration::trace::{Request, Status};
use crate::edit::reply::{Excerpt, Flaw, Reader, Reading};
use crate::edit::source::{Language, Source, Syntax};
use crate::engine::decode::Interrupt;
use crate::support::error::{Error, Result};

/// What the model is asked to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Ask {
    #[default]
    Revise,
    /// The same, where the instruction holds a test's failure.
    Repair,
    /// Write the case's `lines`, which are a function's body, without seeing them.
    Afresh,
}

/// A case that has been checked.
pub struct Subject<'a> {
    pub case: &'a Case,
    pub ask: Ask,
    pub language: Language,
    pub instruction: String,
    pub source: Source<'a>,
    /// The lines to revise.
    pub lines: Range<usize>,
    /// The lines that the model sees, where the caller chooses them. They hold `lines`.
    pub window: Option<Range<usize>>,
    /// A reply is over once it has copied this many of the lines that follow `lines`.
    pub convincing_lines: usize,
    /// Ends the parsing of a long file.
    pub interrupt: Interrupt,
    /// Parsed on first use, so that code that is too long is refused quickly.
    syntax: OnceCell<Option<Syntax>>,
}

pub struct Assessment {
    pub status: Status,
    /// Equal for texts that count as one candidate.
    pub identity: String,
}

impl<'a> Subject<'a> {
    pub fn new(case: &'a Case, ask: Ask) -> Result<Self> {
        case.validate()?;
        let language = case.language();
        let instruction = case.instruction()?;
        let source = Source::new(&case.code);
        let lines = source.code_lines(case.lines)?;
        Ok(Self {
            case,
            ask,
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

    pub fn request(&self) -> Request {
        match (self.ask, self.case.lines) {
            (Ask::Revise, _) => self.case.request(),
            (Ask::Repair, None) => Request::Failure,
            (Ask::Repair, Some(_)) => Request::FailureInLines,
            (Ask::Afresh, _) => Request::Specification,
        }
    }

    pub fn syntax(&self) -> Option<&Syntax> {
        let is_stopped = || self.interrupt.check().is_err();
        self.syntax
            .get_or_init(|| Syntax::parse_until(&self.language, &self.source.clean_whole(), &is_stopped))
            .as_ref()
    }

    /// The instruction without any test's failure, whose words ask for nothing.
    pub fn own_instruction(&self) -> &str {
        let parts = self.instruction.rsplit_once("\n\n").filter(|_| self.ask == Ask::Repair);
        parts.map_or(&self.instruction, |(own, _failure)| own)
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
            is_written_afresh: self.ask == Ask::Afresh,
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

    pub fn assess(&self, reading: &Reading) -> Assessment {
        let revised = Source::new(&reading.text);
        let program = |syntax: Option<&Syntax>| syntax.filter(|_| self.ignores_comments())?.program();
        let own_program = program(reading.syntax.as_ref());
        let is_same_program = own_program.is_some() && own_program == program(self.syntax());
        let status = match reading.flaw {
            Some(Flaw::CutOff) => Status::Truncated,
            Some(Flaw::NoEdit(_)) => Status::NoEdit,
            _ if is_same_program || self.source.is_same_text(&revised) => Status::Unchanged,
            Some(Flaw::Omission(_)) => Status::Elided,
            None => Status::Changed,
        };
        Assessment { status, identity: own_program.unwrap_or_else(|| revised.clean_whole()) }
    }

    /// The part of a supplied revision that stands where the lines to revise stood, and the index of its first line.
    pub fn supplied_code(&self, revision: &str) -> Result<(String, usize)> {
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
