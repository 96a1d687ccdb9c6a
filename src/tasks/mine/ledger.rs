//! What a miner has found and what it has tried in vain, kept so that it can resume.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::support::error::Result;
use crate::support::files;
use crate::support::journal::{Journal, Line};
use crate::tasks::job::{BugSource, MinedCase};

/// How far a miner has come, with what earlier runs did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MineProgress {
    /// How many the output holds.
    pub cases: BTreeMap<BugSource, usize>,
    /// How many tries gave no case, for each reason.
    pub rejected: BTreeMap<String, usize>,
    /// Whether nothing is left to try.
    pub is_finished: bool,
    /// Doubts about the tests.
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Rejection {
    format: u32,
    id: String,
    /// Another command may do better.
    test: String,
    reason: String,
}

/// Whatever takes a miner's finds.
pub trait Collector {
    /// Whether the try of this id can be skipped.
    fn has_settled(&self, id: &str) -> Result<bool>;

    /// A case, or why the try gave none.
    fn take(&mut self, id: &str, found: Result<MinedCase, &str>) -> Result<()>;

    fn warn(&mut self, warning: String);
}

pub struct Ledger<'a> {
    cases: Journal,
    rejections: Journal,
    test: String,
    settled: HashSet<String>,
    observe: &'a mut dyn FnMut(&MineProgress),
    pub progress: MineProgress,
}

impl<'a> Ledger<'a> {
    pub fn open(output: &Path, test: &str, observe: &'a mut dyn FnMut(&MineProgress)) -> Result<Self> {
        let mut settled = HashSet::new();
        let mut progress = MineProgress::default();
        let cases = Journal::open(output, "a case that `mine` wrote", |line| {
            let Ok(MinedCase { id, source, .. }) = files::parse_json(line) else { return Line::Foreign };
            *progress.cases.entry(source).or_default() += 1;
            settled.insert(id);
            Line::Last
        })?;
        let rejections = Journal::open(&output.with_added_extension("tried"), "a record of `mine`", |line| {
            let Ok(rejection) = files::parse_json::<Rejection>(line) else { return Line::Foreign };
            if rejection.test == test && settled.insert(rejection.id) {
                *progress.rejected.entry(rejection.reason).or_default() += 1;
            }
            Line::Last
        })?;
        Ok(Self { cases, rejections, test: test.into(), settled, observe, progress })
    }
}

impl Collector for Ledger<'_> {
    fn has_settled(&self, id: &str) -> Result<bool> {
        Ok(self.settled.contains(id))
    }

    fn take(&mut self, id: &str, found: Result<MinedCase, &str>) -> Result<()> {
        self.settled.insert(id.into());
        match found {
            Ok(case) => {
                *self.progress.cases.entry(case.source).or_default() += 1;
                self.cases.append(&files::json_line(&case))?;
            }
            Err(reason) => {
                *self.progress.rejected.entry(reason.into()).or_default() += 1;
                let [id, test, reason] = [id, &self.test, reason].map(String::from);
                self.rejections.append(&files::json_line(&Rejection {
                    format: MinedCase::FORMAT,
                    id,
                    test,
                    reason,
                }))?;
            }
        }
        (self.observe)(&self.progress);
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        self.progress.warnings.push(warning);
    }
}
