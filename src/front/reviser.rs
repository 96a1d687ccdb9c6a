//! The library's way to every task that needs a model.

use std::path::Path;

use crate::edit::Case;
use crate::search::{Judged, Occasion, Options, Revision, Searcher};
use crate::support::error::Result;
use crate::support::interrupt::Interrupt;
use crate::tasks::learn::{self, LearnOptions, Lesson};
use crate::tasks::localize::{Localization, Localizer};
use crate::tasks::repair::{self, Attempt, Repair, RepairOptions};
use crate::tasks::review::{self, Change, Review, ReviewOptions, ReviewTests};
use crate::tasks::revise::{self, Outcome, Terms};
use crate::tasks::run::{self, RunOptions, RunProgress};
use crate::tasks::scan::{self, Scan, ScanOptions};
use crate::tasks::study::{self, Study, StudyOptions, StudyProgress};
use crate::verify::ProjectOptions;

/// A model, ready to revise code and to score revisions. Keep one for many requests.
pub struct Reviser(Searcher);

impl Reviser {
    /// Finds the model, downloading it if need be.
    pub fn new(options: Options) -> Result<Self> {
        Searcher::new(options).map(Self)
    }

    /// Proposes [`Case::candidates`] revisions of the case's code, or judges [`Case::revision`] if that is set.
    pub fn revise(&mut self, case: &Case) -> Result<Outcome> {
        self.revise_observed(case, None, &Interrupt::default(), |_, _| ())
    }

    /// As [`Reviser::revise`], but `observe` sees each revision and its warnings as it is found.
    ///
    /// A `workload` takes the place of the reviser's.
    /// Once `interrupt` is cancelled, it returns those that were found, or else [`Error::Interrupted`](crate::Error::Interrupted).
    pub fn revise_observed(
        &self,
        case: &Case,
        workload: Option<&str>,
        interrupt: &Interrupt,
        observe: impl Fn(&Revision, &[String]),
    ) -> Result<Outcome> {
        let show = |judged: &mut Judged| observe(&judged.revision, &judged.warnings);
        let occasion = Occasion { workload, is_planted: false };
        let interrupt = interrupt.clone();
        let terms = Terms { occasion, interrupt, settles_for_fewer: true, show: Some(&show), ..Terms::default() };
        Ok(revise::revise(&self.0, case, terms)?.0)
    }

    /// Judges an edit that someone else wrote.
    pub fn score(&mut self, case: &Case, revision: impl Into<String>) -> Result<Outcome> {
        self.revise(&Case { revision: Some(revision.into()), candidates: None, ..case.clone() })
    }

    /// Judges an edit of the file at `path` that someone else wrote, runs `test` on it, confined, and learns from the verdict.
    pub fn score_and_test(
        &mut self,
        case: &Case,
        revision: impl Into<String>,
        path: impl AsRef<Path>,
        test: &str,
        options: &ProjectOptions,
    ) -> Result<(Outcome, ReviewTests)> {
        let case = Case { revision: Some(revision.into()), candidates: None, ..case.clone() };
        review::score_and_test(&self.0, &case, path.as_ref(), test, options)
    }

    /// Tells the track record how one of this reviser's revisions turned out. One without a confidence teaches nothing.
    pub fn feedback(&self, revision: &Revision, correct: bool) -> Result<()> {
        let verdict = revision.claim.as_ref().map(|claim| (claim, correct));
        self.0.learner().map_or(Ok(()), |learner| learner.record()?.add(verdict))
    }

    /// Mines the project's bugs, repairs each, and adds the verdicts to the track record. A later call goes on from there.
    ///
    /// Model-written code is executed, confined. `observe` is called after each try.
    pub fn learn(&mut self, options: &LearnOptions, observe: impl FnMut(&Lesson)) -> Result<Lesson> {
        learn::learn(&self.0, options, observe)
    }

    /// Looks for a revision of `case`, the code of the file at `path`, that makes the tests pass.
    ///
    /// Model-written code is executed, confined. The file is never written: use [`Revision::save`](crate::Revision::save) on the fix.
    /// `observe` is called after each candidate's test.
    pub fn repair(
        &self,
        case: &Case,
        path: impl AsRef<Path>,
        options: &RepairOptions,
        observe: impl FnMut(&Attempt),
    ) -> Result<Repair> {
        repair::repair(&self.0, case, path.as_ref(), options, observe)
    }

    /// Finds the functions that are likeliest to be why the tests fail, and looks for a fix in each in turn.
    ///
    /// The fix's diff is one that `git apply` takes, and [`Repair::save`] writes it. `instruction` may describe the bug.
    pub fn repair_project(
        &self,
        instruction: Option<&str>,
        options: &RepairOptions,
        observe: impl FnMut(&Attempt),
    ) -> Result<Repair> {
        repair::repair_project(&self.0, instruction, options, observe)
    }

    /// Runs a scanner on the project, and looks for a fix of each finding. No file is written: use [`Scan::save`].
    ///
    /// The scanner and any tests run confined. `observe` is told how many findings are done, and how many there are.
    pub fn repair_findings(&mut self, options: &ScanOptions, observe: impl FnMut(usize, usize)) -> Result<Scan> {
        scan::repair_findings(&self.0, options, observe)
    }

    /// Judges each function that an edit of the project changes. `observe` is told how many parts are done, and of how many.
    pub fn review(
        &mut self,
        change: &Change,
        options: &ReviewOptions,
        observe: impl FnMut(usize, usize),
    ) -> Result<Review> {
        review::review(&self.0, change, options, observe)
    }

    /// Revises and labels the cases in JSON Lines files, and appends a trace for each revision to `output`.
    ///
    /// Cases that `output` already holds are skipped. Model-written code is executed, confined, where a case has tests.
    /// `observe` is called at the start and after each case.
    pub fn run(
        &mut self,
        cases: &[impl AsRef<Path>],
        output: impl AsRef<Path>,
        options: &RunOptions,
        observe: impl FnMut(&RunProgress),
    ) -> Result<RunProgress> {
        run::run(&self.0, cases, output.as_ref(), options, observe)
    }

    /// Runs each arm on each of the cases in JSON Lines files, and writes the results to the folder `output`.
    ///
    /// What the folder already holds is not run again. Model-written code is executed, confined. `observe` is called after each program.
    pub fn study(
        &mut self,
        cases: &[impl AsRef<Path>],
        output: impl AsRef<Path>,
        options: &StudyOptions,
        observe: impl FnMut(StudyProgress),
    ) -> Result<Study> {
        study::study(&self.0, cases, output.as_ref(), options, observe)
    }

    pub(crate) fn searcher(&self) -> &Searcher {
        &self.0
    }

    pub(crate) fn into_searcher(self) -> Searcher {
        self.0
    }
}

impl Localizer {
    /// Ranks the lines. Patches are model-written code, and are executed, confined. `observe` is told what starts.
    pub fn locate(&self, reviser: Option<&mut Reviser>, observe: impl FnMut(&str)) -> Result<Localization> {
        self.locate_with(reviser.map(|reviser| reviser.searcher()), observe)
    }
}
