//! `score --diff`: a confidence for each function that an edit changes, and one for the whole.

mod change;
mod gate;
mod new_side;
mod outcome;
mod reports;
mod verdict;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use change::Change;
pub use outcome::{Doubt, JudgedPart, Review, ReviewTests, Unjudged};
pub use verdict::score_and_test;

use crate::calibration::Backing;
use crate::calibration::trace::Status;
use crate::edit::Case;
use crate::edit::diff::{self, Part, Sides};
use crate::edit::source::{Language, LineSpan, Source};
use crate::search::{Revision, Searcher, Token};
use crate::support::error::{Error, Result};
use crate::support::warnings;
use crate::tasks::revise::{self, Terms};
use crate::tasks::sarif;
use crate::verify::{ProjectOptions, failure};
use change::{ChangedFile, Kind};

const MOST_DOUBTS: usize = 3;
/// A token that the model gives more than this is no doubt.
const LIKELY: f64 = 0.5;
const PROSE: [&str; 4] = ["md", "rst", "adoc", "markdown"];

/// How a diff is judged. Start from `ReviewOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ReviewOptions {
    /// What the edit is meant to do.
    pub instruction: Option<String>,
    /// As [`Case::task`].
    pub task: Option<String>,
    /// A shell command that exits with 0 if the tests pass. It runs on the diff's new side, in a copy of the project.
    pub test: Option<String>,
    /// For the tests. Its folder is ignored, since the change has its own.
    pub project: ProjectOptions,
    /// The least confidence that gives no [`Review::shortfall`]. A change that may alter behaviour must then be judged.
    pub min_confidence: Option<f64>,
    /// Let changes that are not judged go along with some that are.
    pub allow_unjudged: bool,
    /// Write the parts that are not accepted here, as SARIF 2.1.0.
    pub sarif: Option<PathBuf>,
    /// Write a summary here, in Markdown.
    pub summary: Option<PathBuf>,
}

pub fn review(
    searcher: &Searcher,
    change: &Change,
    options: &ReviewOptions,
    mut observe: impl FnMut(usize, usize),
) -> Result<Review> {
    options.sarif.iter().try_for_each(|path| sarif::require_replaceable(path))?;
    options.summary.iter().try_for_each(|path| reports::require_replaceable_summary(path))?;
    let asked = Case { instruction: options.instruction.clone(), task: options.task.clone(), ..Case::default() };
    asked.validate()?;
    if searcher.generator().local().is_none() {
        return Err(Error::Input("scoring a diff needs the local engine; leave out --upstream".into()));
    }
    let mut review = Review { model: searcher.generator().model_name().into(), ..Review::default() };
    let run_tests = |test: &String| -> Result<_> {
        let checkout = new_side::new_side(change, &options.project)?;
        Ok((checkout.test(test)?, checkout))
    };
    let (checked, checkout) = options.test.as_ref().map(run_tests).transpose()?.unzip();
    review.tests = checked.as_ref().map(ReviewTests::of);
    review.warnings = checked.iter().flat_map(failure::advice).collect();

    let mut pending = Vec::new();
    for file in &change.files {
        match judgeable(file) {
            Ok(parts) => pending.extend(parts.into_iter().map(|part| (file, part))),
            Err(unjudged) => review.not_judged.push(unjudged),
        }
    }
    let mut revisions = Vec::new();
    for (done, (file, part)) in pending.iter().enumerate() {
        observe(done, pending.len());
        revisions.extend(review.judge(searcher, &asked, &file.name, part)?.map(|revision| (revision, *file, part)));
    }
    let confidences = review.parts.iter().map(|part| part.confidence.map(|own| own.probability()));
    review.confidence = confidences.product::<Option<f64>>().filter(|_| !review.parts.is_empty());
    let unseen = review.not_judged.iter().filter(|part| part.may_change_behaviour).count();
    review.backing = backing_of_all(&review.parts).unwrap_or_default();
    // A failure of several parts cannot be laid at any one, and to count only their passes would flatter them.
    if let ([(revision, ChangedFile { path: Some(path), .. }, part)], 0, Some(((checked, checkout), test))) =
        (&revisions[..], unseen, checked.zip(checkout).zip(options.test.as_ref()))
    {
        let test_original = || checkout.with(path, Some(&part.undone)).test(test);
        review.warnings.extend(verdict::learn(searcher, revision, path, &checked, test_original)?);
    }
    let caveat = format!("the confidence leaves out {unseen} of the changes, which may alter behaviour");
    review.warnings.extend((unseen > 0 && review.confidence.is_some()).then_some(caveat));
    review.warnings = warnings::distinct(review.warnings.iter());
    review.shortfall = gate::shortfall(&review, options.min_confidence, options.allow_unjudged);
    options.sarif.iter().try_for_each(|path| reports::save_sarif(&review, path))?;
    options.summary.iter().try_for_each(|path| reports::save_summary(&review, path))?;
    Ok(review)
}

fn backing_of_all(parts: &[JudgedPart]) -> Option<Backing> {
    let product = |of: fn(&Backing) -> Option<f64>| parts.iter().map(|part| of(&part.backing)).product::<Option<f64>>();
    let range = [product(|own| Some(own.range?[0]))?, product(|own| Some(own.range?[1]))?];
    Some(Backing { range: Some(range), prior: product(|own| own.prior), ..parts.first()?.backing.clone() })
}

fn judgeable(file: &ChangedFile) -> Result<Vec<Part>, Unjudged> {
    let path = Path::new(&file.name);
    let is_prose =
        |path: &Path| path.extension().is_some_and(|own| PROSE.iter().any(|prose| own.eq_ignore_ascii_case(prose)));
    let language = Language::of_code(path);
    let unjudged = |reason: &str, may_change_behaviour: bool| {
        Err(Unjudged { file: file.name.clone(), lines: None, reason: reason.into(), may_change_behaviour })
    };
    match (&file.kind, language) {
        _ if is_prose(path) && file.removed.as_deref().is_none_or(is_prose) => unjudged("it is prose", false),
        (Kind::Opaque(reason), _) => unjudged(reason, true),
        (Kind::Added(_), _) => unjudged("it is new, and a confidence holds only for an edit", true),
        (Kind::Deleted, _) => unjudged("it is deleted", true),
        (Kind::Edited(Sides { old, new, .. }), _) if old == new => {
            unjudged("only its name, mode or line ends change", true)
        }
        (Kind::Edited(_), None) => unjudged("it is not code in a known language", true),
        (Kind::Edited(Sides { old, new, .. }), Some(language)) => match diff::parts(&language, old, new) {
            _ if [old, new].iter().any(|text| text.trim().is_empty()) => unjudged("it was or becomes empty", true),
            parts if parts.is_empty() => unjudged("only its layout changes", false),
            parts => Ok(parts),
        },
    }
}

impl Review {
    /// `None` for a part that is not judged.
    fn judge(&mut self, searcher: &Searcher, asked: &Case, name: &str, part: &Part) -> Result<Option<Revision>> {
        let lines = LineSpan::of(part.lines_in_new.clone());
        let case = Case {
            instruction: asked.instruction.clone(),
            task: asked.task.clone(),
            lines: Some(LineSpan::of(part.lines_in_undone.clone())),
            revision: Some(part.done.clone()),
            ..Case::of_file(name, &part.undone)
        };
        let mut pass_over = |reason: &str, may_change_behaviour: bool| {
            let reason = reason.into();
            self.not_judged.push(Unjudged { file: name.into(), lines: Some(lines), reason, may_change_behaviour });
            Ok(None)
        };
        let mut outcome = match revise::revise(searcher, &case, Terms::default()) {
            Ok((outcome, _)) => outcome,
            Err(Error::TooLong { .. }) => return pass_over("it is too long for the model", true),
            Err(error) if error.concerns_one_case() => return pass_over(&error.to_string(), true),
            Err(error) => return Err(error),
        };
        let revision = outcome.revisions.remove(0);
        self.usage.add_request(outcome.usage);
        if revision.status == Status::Unchanged {
            return pass_over("only comments or layout change", false);
        }
        self.warnings.append(&mut outcome.warnings);
        self.parts.push(JudgedPart {
            file: name.into(),
            function: part.function.clone(),
            lines,
            doubts: doubts(&revision, part),
            confidence: revision.confidence,
            backing: revision.backing.clone(),
            decision: revision.decision,
            calibrator: revision.calibrator.clone(),
        });
        Ok(Some(revision))
    }
}

fn doubts(revision: &Revision, part: &Part) -> Vec<Doubt> {
    let source = Source::new(&part.done);
    let is_changed = |line: usize| part.changed_lines.contains(&(line - 1));
    let mut tokens: Vec<_> =
        revision.tokens.iter().filter(|token| is_changed(token.line) && token.logprob.exp() < LIKELY).collect();
    tokens.sort_by(|one, other| one.logprob.total_cmp(&other.logprob));
    let mut seen = HashSet::new();
    tokens.retain(|token| seen.insert(token.line));
    let doubt = |token: &Token| Doubt {
        line: token.line,
        code: source.lines()[token.line - 1].trim().into(),
        token: token.text.clone(),
        probability: token.logprob.exp(),
        rival: token.rival.clone(),
    };
    tokens.into_iter().take(MOST_DOUBTS).map(doubt).collect()
}
