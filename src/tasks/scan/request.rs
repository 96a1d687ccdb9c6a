//! What the model is asked about a finding.

use super::findings::Finding;
use crate::edit::Case;
use crate::edit::instruction::{REFINEMENT, VULNERABILITY};
use crate::edit::source::{Function, LineSpan, Source};

/// A file of at most this many lines is revised whole, so that a fix can add an import.
const SHORT_FILE: usize = 40;
/// Outside any function, a finding is revised with this many lines on either side.
const NEIGHBOURS: usize = 2;

pub fn case(finding: &Finding, name: &str, code: &str, instruction: Option<&str>) -> Case {
    let mut case = Case::of_file(name, code);
    let source = Source::new(code);
    let count = source.lines().len();
    let Finding { rule, message, lines, .. } = finding;
    let function = Function::revisable(&case.language(), code).into_iter().find(|one| one.lines.contains(&lines.start));
    let nearby = lines.start.saturating_sub(NEIGHBOURS)..count.min(lines.end.saturating_add(NEIGHBOURS));
    let span = function.map_or(nearby, |function| function.lines);
    case.lines = (count > SHORT_FILE && !span.is_empty()).then(|| LineSpan::of(span));

    // The calibrators for vulnerabilities were fitted on this wording.
    let (task, kind) = if finding.is_security { (VULNERABILITY, "security finding") } else { (REFINEMENT, "finding") };
    let flagged = source.lines().get(lines.start).map_or("", |line| line.trim());
    let own = instruction.map(|own| format!("\n{own}")).unwrap_or_default();
    case.task = Some(task.into());
    case.instruction = Some(format!("Fix this {kind}. {rule}: {message}\n{flagged}{own}"));
    case
}
