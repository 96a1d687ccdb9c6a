//! `mine`: cases from a repository. Real fixes come first, and then bugs that are planted in its last commit.

mod bug;
mod ledger;
mod planting;
mod proof;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use ledger::{Collector, MineProgress};

use crate::edit::source::{Language, is_test_file};
use crate::search::{Options, Searcher};
use crate::support::error::{Error, Result};
use crate::support::hash;
pub use crate::tasks::job::BugSource;
use crate::tasks::places::sources::{Candidate, SourceFile};
use crate::verify::{self, History, ProjectOptions, failure};
use bug::Bug;
use ledger::Ledger;
use proof::{Prover, Sound};

const SHORT_HASH: usize = 12;

/// Makes cases for [`Reviser::run`](crate::Reviser::run) from a Git repository. Start from [`Miner::new`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Miner {
    /// A shell command that exits with 0 if the tests pass. It runs, confined, in a copy of each commit.
    pub test: String,
    /// By default, all.
    pub sources: Vec<BugSource>,
    /// What is under way by then is dropped.
    pub time_limit: Option<Duration>,
    /// For the tests.
    pub project: ProjectOptions,
    /// For rewrites. It is loaded only when the history is done.
    pub model: Options,
}

impl Miner {
    /// The defaults, with this command as [`Miner::test`].
    pub fn new(test: impl Into<String>) -> Self {
        Self {
            test: test.into(),
            sources: vec![BugSource::History, BugSource::Rewrite, BugSource::Mutation],
            time_limit: None,
            project: ProjectOptions::default(),
            model: Options::default(),
        }
    }

    /// Appends cases to `output`, and skips what an earlier call settled. `observe` is called after each try.
    pub fn mine(&self, output: impl AsRef<Path>, mut observe: impl FnMut(&MineProgress)) -> Result<MineProgress> {
        let prover = self.prover()?;
        let mut ledger = Ledger::open(output.as_ref(), &self.test, &mut observe)?;
        ledger.progress.is_finished = self.collect(prover, &mut ledger, None)?;
        Ok(ledger.progress)
    }

    /// Returns whether nothing is left to try. `searcher` writes the rewrites, in place of [`Miner::model`].
    pub(crate) fn mine_into(&self, collector: &mut dyn Collector, searcher: &Searcher) -> Result<bool> {
        self.collect(self.prover()?, collector, Some(searcher))
    }

    fn prover(&self) -> Result<Prover<'_>> {
        verify::require_command(&self.test)?;
        Ok(Prover {
            deadline: self.time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            history: History::open(self.project.folder.as_deref())?,
            tester: self.project.tester()?.into(),
            test: &self.test,
        })
    }

    fn collect<'a>(
        &'a self,
        prover: Prover<'a>,
        collector: &'a mut dyn Collector,
        lent: Option<&'a Searcher>,
    ) -> Result<bool> {
        match (Work { miner: self, prover, collector, lent, own: None }).take_all() {
            Err(Error::Interrupted) => Ok(false),
            done => done.map(|()| true),
        }
    }
}

struct Work<'a> {
    miner: &'a Miner,
    prover: Prover<'a>,
    collector: &'a mut dyn Collector,
    /// The searcher that writes the rewrites is one of these.
    lent: Option<&'a Searcher>,
    own: Option<Searcher>,
}

impl Work<'_> {
    fn take_all(&mut self) -> Result<()> {
        let head = self.prover.history.head()?;
        // A command that cannot pass would have every commit tried, and recorded, in vain.
        let ignored = self.sound_head(&head, Vec::new())?.ignored;
        let warning = |first: &String| {
            format!("tests that fail on the last commit are left out: {} in all, such as {first}", ignored.len())
        };
        ignored.first().into_iter().for_each(|first| self.collector.warn(warning(first)));
        if self.miner.sources.contains(&BugSource::History) {
            self.take_history()?;
        }
        if self.miner.sources.iter().any(|&source| source != BugSource::History) {
            self.plant(&head)?;
        }
        Ok(())
    }

    fn searcher(&mut self) -> Result<&Searcher> {
        if let Some(lent) = self.lent {
            return Ok(lent);
        }
        let own = self.own.take().map_or_else(|| Searcher::new(self.miner.model.clone()), Ok)?;
        Ok(self.own.insert(own))
    }

    fn sound_head(&self, head: &str, editable: Vec<PathBuf>) -> Result<Sound> {
        self.prover.sound(head, editable)?.map_err(|checked| {
            let advice: String = failure::advice(&checked).iter().map(|advice| format!("\n{advice}")).collect();
            let test = self.prover.test;
            Error::Check(format!(
                "the tests must pass on the last commit ({}): {test}\n{}{advice}",
                checked.verdict,
                checked.tail()
            ))
        })
    }

    fn take_history(&mut self) -> Result<()> {
        for commit in self.prover.history.commits()? {
            self.prover.time_left()?;
            let id = format!("{}/{}", BugSource::History, &commit.hash[..SHORT_HASH]);
            let bug = (!self.collector.has_settled(&id)?).then(|| Bug::undone_by(&commit, &self.prover.history));
            let Some(bug) = bug.flatten() else { continue };
            let found = match self.prover.sound(&commit.hash, vec![bug.function.file.clone()]) {
                Ok(Ok(sound)) => self.prover.case(&id, BugSource::History, &sound, bug)?,
                Ok(Err(_)) => Err("the commit's tests do not pass with today's tools"),
                Err(error) if error.concerns_one_case() => Err("git cannot check the commit out"),
                Err(error) => return Err(error),
            };
            self.collector.take(&id, found)?;
        }
        Ok(())
    }

    /// Each tested function gets at most one rewrite and one mutation, whichever commit is the last by then.
    fn plant(&mut self, head: &str) -> Result<()> {
        let surveyed = self.sound_head(head, Vec::new())?;
        let lines_run = self.prover.run(&surveyed.checkout, verify::lines_run)?;
        let is_run = |file: &Path, line: usize| {
            lines_run.is_empty() || lines_run.get(file).is_some_and(|lines| lines.contains(&line))
        };
        let files = surveyed.checkout.files().filter(|file| Language::of_code(file).is_some() && !is_test_file(file));
        let files = files.filter(|file| lines_run.is_empty() || lines_run.contains_key(*file));
        let files = files.filter_map(|file| SourceFile::new(file, self.prover.history.text(head, file).ok()?));
        let mut functions: Vec<Candidate> = files.flat_map(|file| file.candidates().collect::<Vec<_>>()).collect();
        functions.retain(|function| function.lines.numbers().skip(1).any(|line| is_run(&function.file, line)));
        // Overloads, and a property's getter and setter, share a name.
        let mut namesakes: HashMap<String, usize> = HashMap::new();
        let named = |function: Candidate| {
            let name = format!("{}:{}", function.file.display(), function.name);
            let count = namesakes.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            (if *count == 1 { name } else { format!("{name}:{count}") }, function)
        };
        let mut functions: Vec<(String, Candidate)> = functions.into_iter().map(named).collect();
        functions.sort_by_cached_key(|(name, _)| hash::seed([name]));
        let edited: BTreeSet<PathBuf> = functions.iter().map(|(_, function)| function.file.clone()).collect();
        let sound = self.sound_head(head, edited.into_iter().collect())?;

        let mut sources = vec![BugSource::Rewrite, BugSource::Mutation];
        sources.retain(|source| self.miner.sources.contains(source));
        if self.lent.map_or(&self.miner.model, Searcher::options).upstream.is_some()
            && sources.first() == Some(&BugSource::Rewrite)
        {
            self.collector.warn("there are no rewrites, since they need the local engine".into());
            sources.remove(0);
        }
        for (name, function) in &functions {
            for &source in &sources {
                let id = format!("{source}/{name}");
                if self.collector.has_settled(&id)? {
                    continue;
                }
                let texts = match source {
                    BugSource::Rewrite => {
                        let time = self.prover.time_left()?;
                        planting::rewrite(self.searcher()?, function, time)?.into_iter().collect()
                    }
                    _ => planting::mutants(function, |line| is_run(&function.file, line + 1)),
                };
                let mut found = Err("there is nothing to change, or no reply that parses");
                for bug in texts.iter().filter_map(|text| Bug::new(function, text)) {
                    found = self.prover.case(&id, source, &sound, bug)?;
                    if found.is_ok() {
                        break;
                    }
                }
                self.collector.take(&id, found)?;
            }
        }
        Ok(())
    }
}
