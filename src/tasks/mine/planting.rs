//! Wrong texts for a function that is right. Each is its whole file.

use std::time::Duration;

use crate::calibration::registry::Wanted;
use crate::edit::source::{Language, mutations};
use crate::edit::{Case, Subject};
use crate::search::{Plan, Searcher, Worth};
use crate::support::error::{Error, Result};
use crate::support::hash;
use crate::support::interrupt::Interrupt;
use crate::tasks::places::sources::Candidate;

/// Many mutations change nothing that a test sees, so a function gets this many tries at its one case.
const MUTATIONS_TRIED: usize = 3;

/// With the body that the model writes from the signature and any docstring, if that parses.
pub fn rewrite(searcher: &Searcher, function: &Candidate, time: Option<Duration>) -> Result<Option<String>> {
    let write = || {
        let whole = Case::of_file(&function.file, &*function.file_text);
        let case = Case { lines: Some(function.lines), ..whole }.afresh(None)?;
        let mut subject = Subject::new(&case)?;
        subject.interrupt = Interrupt::after(time);
        let plan = Plan { keeps_first: true, ..Plan::of(1) };
        let found = searcher.stream(&subject, Wanted::None)?.run(plan, None, |_| {})?;
        let reply = found.replies.into_iter().next().filter(|reply| reply.worth == Worth::Fresh);
        found.fault.map_or(Ok(reply.and_then(|reply| Some(reply.judged?.revision.text))), Err)
    };
    write().or_else(|error: Error| if error.concerns_one_case() { Ok(None) } else { Err(error) })
}

/// In a seeded order.
pub fn mutants(function: &Candidate, is_run: impl Fn(usize) -> bool) -> Vec<String> {
    let (first, last) = function.lines.numbers().into_inner();
    let language = Language::of_code(&function.file).unwrap_or_default();
    let mut mutants = mutations(&language, &function.file_text, first - 1..last, is_run);
    mutants.sort_by_cached_key(|text| hash::seed([text]));
    mutants.truncate(MUTATIONS_TRIED);
    mutants
}
