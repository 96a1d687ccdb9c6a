//! A request for a revision.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::calibration::trace::{self, Request};
use crate::edit::source::{Function, Language, LineSpan, Source};
use crate::support::error::{Error, Result};
use crate::support::files;

pub(crate) const REPAIR: &str = "repair";
pub(crate) const VULNERABILITY: &str = "vulnerability";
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
    #[serde(default, deserialize_with = "trace::name")]
    pub id: Option<String>,
    /// Rows of one group never fall on both sides of a split. It defaults to `id`.
    #[serde(default, deserialize_with = "trace::name")]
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
        let language = Language::of_file(path).map(|language| language.name().to_owned());
        Ok(Self { id: Some(path.display().to_string()), language, ..Self::new(code) })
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
        let default = match self.task() {
            REPAIR => Some("Fix the bug in this code."),
            VULNERABILITY => Some("Fix the security vulnerability in this code."),
            "refinement" => Some("Improve this code as a reviewer would ask."),
            _ => None,
        };
        let missing =
            || Error::Input(format!("the task `{}` is not built in, so it needs an instruction", self.task()));
        Ok(filled(&self.instruction).or(default).ok_or_else(missing)?.replace("\r\n", "\n"))
    }

    pub(crate) fn request(&self) -> Request {
        match (self.lines, filled(&self.instruction)) {
            (Some(_), _) => Request::Lines,
            (None, Some(_)) => Request::Instruction,
            (None, None) => Request::NoInstruction,
        }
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
