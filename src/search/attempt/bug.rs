//! What a repair loop may know, and the request that each strategy makes of it.

use crate::edit::source::{Function, LineSpan};
use crate::engine::decode::Interrupt;
use crate::search::{Ask, Case, Reviser, Subject};
use crate::support::error::{Error, Result};

/// Where an instruction holds this, what follows is the specification, and what precedes speaks of the bug.
const SPECIFICATION_MARK: &str = "specification:";

/// It has no field for a reference or for tests, hidden or not.
#[derive(Clone)]
pub struct Bug {
    pub code: String,
    language: Option<String>,
    instruction: Option<String>,
    lines: Option<LineSpan>,
    function: Option<String>,
    id: Option<String>,
    group: Option<String>,
}

impl Bug {
    pub fn new(case: &Case, function: Option<String>) -> Self {
        let Case { code, language, instruction, lines, id, group, .. } = case.clone();
        Self { code, language, instruction, lines, function, id, group }
    }

    /// To revise the code, or only `lines` of it, in view of a test's `failure`.
    pub fn revision(&self, failure: &str, lines: Option<LineSpan>) -> Result<(Case, Ask)> {
        let mut case = self.case();
        case.instruction = Some(format!("{}\n\n{failure}", case.instruction()?));
        case.lines = lines.or(self.lines);
        Ok((case, Ask::Repair))
    }

    /// To write the function's body from its signature, its docstring and the instruction.
    pub fn afresh(&self) -> Result<(Case, Ask)> {
        let mut case = self.case();
        let Function { name, body, .. } = self.function(&case)?;
        let crowded =
            || Error::Input(format!("the body of `{name}` has no lines to itself, so it cannot be written afresh"));
        case.lines = Some(LineSpan::of(body.ok_or_else(crowded)?));
        let told = self.instruction.as_deref().unwrap_or_default();
        let specification = told.split_once(SPECIFICATION_MARK).map_or(told, |(_, rest)| rest).trim();
        case.instruction = Some(format!("Write the body of `{name}`.\n{specification}"));
        Ok((case, Ask::Afresh))
    }

    /// The code, with the function's body as the model would write it.
    pub fn own_solution(&self, reviser: &Reviser) -> Result<String> {
        let (case, ask) = self.afresh()?;
        let subject = Subject::new(&case, ask)?;
        let reply = reviser.generator.writer(&subject, &reviser.options, Interrupt::default())?.first()?;
        Ok(reply.proposal.ok_or(Error::EmptyReply)?.text)
    }

    pub fn case(&self) -> Case {
        let Self { code, language, instruction, lines, id, group, .. } = self.clone();
        Case { language, instruction, lines, id, group, ..Case::new(code) }
    }

    /// The one that is named, or else the only outermost one that the lines touch.
    fn function(&self, case: &Case) -> Result<Function> {
        if let Some(name) = &self.function {
            return Function::find(&case.language(), &self.code, name);
        }
        let mut all = Function::all(&case.language(), &self.code)?;
        all.dedup_by(|inner, outer| inner.lines.start < outer.lines.end);
        all.retain(|one| self.lines.is_none_or(|span| span.numbers().any(|line| one.lines.contains(&(line - 1)))));
        let only = <[Function; 1]>::try_from(all).map(|[only]| only);
        only.map_err(|all| Error::Input(format!("`blind` rewrites one function, and there are {}; name it", all.len())))
    }
}
