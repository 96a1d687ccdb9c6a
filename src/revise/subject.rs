//! The code that a request is about, and what a revised text is to it. It knows no model.

use std::cell::OnceCell;
use std::ops::Range;

use super::case::{Case, REPAIR, VULNERABILITY};
use super::span::CONVINCING_LINES;
use crate::error::{Error, Result};
use crate::source::{self, Language, Source, Syntax};
use crate::trace::{Request, Status};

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
    /// Parsed on first use, so that code that is too long is refused quickly.
    syntax: OnceCell<Option<Syntax>>,
}

pub struct Assessment {
    pub status: Status,
    /// Equal for texts that count as one candidate.
    pub identity: String,
    pub parses: Option<bool>,
}

impl<'a> Subject<'a> {
    pub fn new(case: &'a Case, ask: Ask) -> Result<Self> {
        case.validate()?;
        let (language, instruction, source) = (case.language(), case.instruction()?, Source::new(&case.code));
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

    pub fn parses(&self) -> Option<bool> {
        self.syntax().as_ref().map(|syntax| syntax.parses)
    }

    fn syntax(&self) -> &Option<Syntax> {
        self.syntax.get_or_init(|| Syntax::parse(&self.language, &self.source.clean_whole()))
    }

    /// Comments and layout mend neither a bug nor a vulnerability.
    pub fn ignores_comments(&self) -> bool {
        [REPAIR, VULNERABILITY].contains(&self.case.task())
    }

    /// `text` is the whole file.
    pub fn assess(&self, text: &str, truncated: bool) -> Assessment {
        let revised = Source::new(text);
        let new = revised.clean_whole();
        let syntax = Syntax::parse(&self.language, &new);
        let program = |syntax: &Option<Syntax>| syntax.as_ref().filter(|_| self.ignores_comments())?.program();
        let own_program = program(&syntax);
        let status = if truncated {
            Status::Truncated
        } else if self.source.is_same_text(&revised) || (own_program.is_some() && own_program == program(self.syntax()))
        {
            Status::Unchanged
        } else if source::is_elided(&self.source.clean_whole(), &new) {
            Status::Elided
        } else {
            Status::Changed
        };
        Assessment { status, identity: own_program.unwrap_or(new), parses: syntax.map(|syntax| syntax.parses) }
    }

    /// The part of a supplied revision that stands where the lines to revise stood, and the index of its first line.
    pub fn supplied_code(&self, revision: &str) -> Result<(String, usize)> {
        let revision = Source::new(revision);
        let Some(span) = self.case.lines else {
            let empty = |_| Error::Input("the revision is empty, so it has no tokens to score".into());
            let lines = revision.code_lines(None).map_err(empty)?;
            return Ok((revision.clean(lines.clone()), lines.start));
        };
        let (above, below) = (&self.source.lines()[..self.lines.start], &self.source.lines()[self.lines.end..]);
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
