//! A request for a revision.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::instruction::{self, REPAIR};
use super::source::{Function, Language, LineSpan, Source};
use crate::support::error::{Error, Result};
use crate::support::files;

const MOST_CANDIDATES: usize = 64;

/// Code to revise, or a revision to score. Also one line of a data set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Case {
    /// The whole file, or a snippet.
    pub code: String,
    /// A bug report, a scanner's finding or a review comment. Each built-in task has a default.
    pub instruction: Option<String>,
    /// `repair` (the default), `vulnerability`, `refinement`, or your own name. It selects the calibrator.
    pub task: Option<String>,
    /// A name or a file extension, such as `python` or `rs`.
    pub language: Option<String>,
    /// Rewrite only these lines.
    #[schema(value_type = Option<String>, pattern = "^[0-9]+(:[0-9]+)?$", example = "3:9")]
    pub lines: Option<LineSpan>,
    /// Score this text instead of generating one.
    pub revision: Option<String>,
    /// It names the diff and the trace.
    #[serde(default, deserialize_with = "crate::support::names::name")]
    pub id: Option<String>,
    /// Rows of one group never fall on both sides of a split. It defaults to `id`.
    #[serde(default, deserialize_with = "crate::support::names::name")]
    pub group: Option<String>,
    /// For labels only. The model never sees this or the tests.
    pub reference: Option<String>,
    /// A test file. In Python it is for pytest, and imports the code as `solution`.
    pub tests: Option<String>,
    /// Preferred to `tests` for the label.
    pub hidden_tests: Option<String>,
    /// How many distinct revisions to return: 1 by default, and at most 64.
    #[schema(minimum = 1, maximum = 64)]
    pub candidates: Option<usize>,
    /// Its `lines` are a function's body, which the model writes without seeing them.
    #[serde(skip)]
    pub(crate) is_afresh: bool,
}

impl Case {
    /// A repair, with the default instruction and no language.
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), ..Self::default() }
    }

    /// Reads a UTF-8 file, or stdin for `-`. Its path becomes the `id` and its extension gives the `language`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let code = files::read_code(path)?;
        if code.trim_start_matches('\u{feff}').trim().is_empty() {
            return Err(Error::file(path, "it is empty"));
        }
        Ok(Self::of_file(path, code))
    }

    /// As [`Case::from_file`], for a text that is at hand.
    pub(crate) fn of_file(path: impl AsRef<Path>, code: impl Into<String>) -> Self {
        let path = path.as_ref();
        let language = Language::of_file(path).map(|language| language.name().to_owned());
        Self { id: Some(path.display().to_string()), language, ..Self::new(code) }
    }

    /// Sets [`Case::lines`] to those of a function. Its name may be qualified, as in `Stack.pop`.
    pub fn select_function(&mut self, name: &str) -> Result<()> {
        self.lines = Some(LineSpan::of(Function::find(&self.language(), &self.code, name)?.lines));
        Ok(())
    }

    pub(crate) fn task(&self) -> &str {
        filled(&self.task).unwrap_or(REPAIR)
    }

    pub(crate) fn language(&self) -> Language {
        Language::named(self.language.as_deref().unwrap_or_default())
    }

    pub(crate) fn instruction(&self) -> Result<String> {
        let default = instruction::default_for(self.task());
        let missing =
            || Error::Input(format!("the task `{}` is not built in, so it needs an instruction", self.task()));
        Ok(filled(&self.instruction).or(default).ok_or_else(missing)?.replace("\r\n", "\n"))
    }

    /// Whether the model is asked for less than the whole file.
    pub(crate) fn is_span(&self) -> bool {
        let source = Source::new(&self.code);
        self.lines.is_some() && source.code_lines(self.lines).ok() != source.code_lines(None).ok()
    }

    /// To repair the code, or only `lines` of it, in view of a test's `failure`.
    pub(crate) fn with_failure(&self, failure: &str, lines: Option<LineSpan>) -> Result<Self> {
        let case = self.without_answers();
        let instruction = Some(instruction::with_failure(&case.instruction()?, failure));
        Ok(Self { instruction, lines: lines.or(self.lines), ..case })
    }

    /// To write a function's body from its signature, its docstring and the instruction.
    pub(crate) fn afresh(&self, function: Option<&str>) -> Result<Self> {
        let Function { name, body, .. } = self.function(function)?;
        let crowded =
            || Error::Input(format!("the body of `{name}` has no lines to itself, so it cannot be written afresh"));
        let lines = Some(LineSpan::of(body.ok_or_else(crowded)?));
        let instruction = Some(instruction::to_write_afresh(&name, self.instruction.as_deref().unwrap_or_default()));
        Ok(Self { instruction, lines, is_afresh: true, ..self.without_answers() })
    }

    /// What a repair may know: no reference, and no tests, hidden or not.
    pub(crate) fn without_answers(&self) -> Self {
        let Self { code, language, instruction, lines, id, group, .. } = self.clone();
        Self { language, instruction, lines, id, group, ..Self::new(code) }
    }

    /// The one that is named, or else the only outermost one that the lines touch.
    fn function(&self, name: Option<&str>) -> Result<Function> {
        if let Some(name) = name {
            return Function::find(&self.language(), &self.code, name);
        }
        let mut all = Function::all(&self.language(), &self.code)?;
        all.dedup_by(|inner, outer| inner.lines.start < outer.lines.end);
        all.retain(|one| self.lines.is_none_or(|span| span.numbers().any(|line| one.lines.contains(&(line - 1)))));
        let only = <[Function; 1]>::try_from(all).map(|[only]| only);
        only.map_err(|all| Error::Input(format!("`blind` rewrites one function, and there are {}; name it", all.len())))
    }

    pub(crate) fn visible_tests(&self) -> Option<&str> {
        filled(&self.tests).and(self.tests.as_deref())
    }

    pub(crate) fn labelling_tests(&self) -> Option<&str> {
        [&self.hidden_tests, &self.tests].into_iter().find(|tests| filled(tests).is_some())?.as_deref()
    }

    pub(crate) fn reference(&self) -> Option<&str> {
        filled(&self.reference).and(self.reference.as_deref())
    }

    /// The faults that show without a model.
    pub(crate) fn validate(&self) -> Result<()> {
        if let Some(count) = self.candidates.filter(|count| !(1..=MOST_CANDIDATES).contains(count)) {
            return Err(Error::Input(format!("`candidates` is {count}, and must be from 1 to {MOST_CANDIDATES}")));
        }
        if self.revision.is_some() && self.candidates > Some(1) {
            return Err(Error::Input("a case with a `revision` to score has no other `candidates`".into()));
        }
        if [Some(&self.code), self.revision.as_ref()].into_iter().flatten().any(|text| text.contains('\0')) {
            return Err(Error::Input(
                "the code holds NUL bytes, so it is binary or UTF-16; save it as UTF-8 text".into(),
            ));
        }
        if self.lines.is_some() {
            Source::new(&self.code).code_lines(self.lines)?;
        }
        self.instruction().map(drop)
    }
}

fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(|text| text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty())
}
