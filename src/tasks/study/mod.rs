//! `study`: repair strategies beside their controls, on the same programs.

mod figures;
mod program;
mod record;
mod replay;
mod show;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

pub use figures::Study;
pub use program::Split;

use crate::search::{self, Reviser};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::hash;
use crate::support::journal::{Journal, Line};
use crate::tasks::repair::Strategy;
use crate::tasks::repair::strategy::Kind;
use crate::tasks::run::{RunOptions, label};
use crate::verify::{Confinement, Limits, Tester};
use figures::Entrant;
use program::Program;
use record::{FORMAT, Record, Reply, Stage};
use trial::{Trial, Turn};

const JOURNAL: &str = "attempts.jsonl";

/// What a study compares, and how. Start from `StudyOptions::default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StudyOptions {
    /// The strategies to compare, each once.
    pub arms: Vec<Strategy>,
    /// The most candidates that an arm tests on a program.
    pub attempts: usize,
    /// The most time that it takes there, its tests included.
    pub time_limit: Option<Duration>,
    /// Which groups take part.
    pub split: Split,
    /// Stop after this many programs that fail a visible test.
    pub programs: Option<usize>,
    /// Repair what the model itself writes from each specification, in place of the case's code.
    pub own_solutions: bool,
    /// For the order of programs, for samples and for placebo spans.
    pub seed: u64,
    /// For each run of the tests.
    pub limits: Limits,
    /// What the tests may see and change.
    pub confinement: Confinement,
}

impl Default for StudyOptions {
    fn default() -> Self {
        Self {
            arms: Strategy::all(),
            attempts: 8,
            time_limit: None,
            split: Split::default(),
            programs: None,
            own_solutions: false,
            seed: 0,
            limits: Limits::default(),
            confinement: Confinement::default(),
        }
    }
}

/// How far a study has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct StudyProgress {
    /// Programs, those from an earlier run included.
    pub done: usize,
    /// It may stop sooner, at [`StudyOptions::programs`].
    pub programs: usize,
    /// Of those done, the ones that fail a visible test.
    pub failing: usize,
}

/// By program and arm.
type Records = HashMap<(String, String), Record>;

impl Reviser {
    /// Runs each arm on each of the cases in JSON Lines files, and writes the results to the folder `output`.
    ///
    /// What the folder already holds is not run again. Model-written code is executed, confined. `observe` is called after each program.
    pub fn study(
        &mut self,
        cases: &[impl AsRef<Path>],
        output: impl AsRef<Path>,
        options: &StudyOptions,
        mut observe: impl FnMut(StudyProgress),
    ) -> Result<Study> {
        let folder = output.as_ref();
        let arms = &options.arms;
        if self.options.upstream.is_some() {
            return Err(search::needs_local_engine("a study"));
        }
        if arms.is_empty() || (1..arms.len()).any(|index| arms[..index].contains(&arms[index])) {
            return Err(Error::Input("a study needs at least one arm, and each only once".into()));
        }
        let (mut programs, tester) = program::read(cases, options)?;
        let (mut journal, mut records) = open(folder)?;
        let mut progress = StudyProgress { done: 0, programs: programs.len(), failing: 0 };
        for program in &programs {
            if Some(progress.failing) == options.programs {
                break;
            }
            let made = self.complete(program, &tester, options, &records, folder)?;
            if !made.is_empty() {
                journal.append(&made.iter().map(files::json_line).collect::<String>())?;
                records.extend(made.into_iter().map(|record| ((record.id.clone(), record.arm.clone()), record)));
            }
            progress.done += 1;
            let takes_part = |arm| recorded(&records, program, arm, arms).is_some_and(|own| own.stage.fails_visibly());
            progress.failing += usize::from(arms.iter().all(takes_part));
            observe(progress);
        }
        programs.truncate(progress.done);

        let study = self.summarise(&programs, &records, options)?;
        let json = serde_json::to_string_pretty(&study).expect("a study is plain data") + "\n";
        files::replace_own(&folder.join("report.json"), &json, "\"funnel\"", "a study's report")?;
        study.save_page(&folder.join("report.html"))?;
        save_traces(&folder.join("traces.jsonl"), &programs, &records, arms)?;
        Ok(study)
    }

    /// The records that `program` still lacks.
    fn complete(
        &self,
        program: &Program,
        tester: &Tester,
        options: &StudyOptions,
        records: &Records,
        folder: &Path,
    ) -> Result<Vec<Record>> {
        let entry = &program.entry;
        let arms = &options.arms;
        let shared = self.job_digest(entry, &RunOptions { limits: options.limits, ..RunOptions::default() });
        let own = format!(
            "{:?}",
            (&program.function, options.attempts, options.time_limit, options.own_solutions, options.seed)
        );
        let job = hash::digest([shared, own]);
        if records.values().any(|record| record.id == entry.id && record.job != job) {
            let reason = format!(
                "its `{}` was studied with another case, model, budget, seed or limit, or with other solutions; \
                 use the same as before, or another folder",
                entry.id
            );
            return Err(Error::file(&folder.join(JOURNAL), reason));
        }
        let is_missing = |arm: &&Strategy| source(arm, arms) == *arm && recorded(records, program, arm, arms).is_none();
        let missing: Vec<Strategy> = arms.iter().filter(is_missing).copied().collect();
        if missing.is_empty() {
            return Ok(Vec::new());
        }
        let (stage, turns) = match Trial::run(self, tester, program, options, &missing) {
            Err(error) if error.concerns_one_case() => (Stage::Unusable, vec![Err(error.to_string()); missing.len()]),
            trial => trial.map_err(|error| label::naming(entry, error))?,
        };
        let record = |(arm, turn): (&Strategy, Turn)| {
            let stage = if turn.is_ok() { stage } else { Stage::Unusable };
            let error = turn.as_ref().err().cloned();
            let [id, group, dataset, job] = [&entry.id, &program.group, &program.dataset, &job].map(String::clone);
            Record {
                format: FORMAT,
                id,
                arm: arm.full_name(),
                group,
                dataset,
                job,
                stage,
                error,
                replies: turn.unwrap_or_default(),
            }
        };
        Ok(missing.iter().zip(turns).map(record).collect())
    }

    fn summarise(&self, programs: &[Program], records: &Records, options: &StudyOptions) -> Result<Study> {
        let arms = &options.arms;
        let seconds = options.time_limit.map(|time| time.as_secs_f64());
        let mut warnings = Vec::new();
        let mut entrants: Vec<_> = programs
            .iter()
            .map(|one| Entrant { dataset: &one.dataset, stage: Stage::Localizable, courses: Vec::new() })
            .collect();
        for arm in arms {
            let own: Vec<&Record> =
                programs.iter().filter_map(|program| recorded(records, program, arm, arms)).collect();
            let (confidences, fault) =
                if arm.kind == Kind::Calibrated { replay::confidences(&own)? } else { Default::default() };
            warnings.extend(fault.map(|reason| format!("`{arm}` tried some candidates in the order found: {reason}")));
            let confidence = |reply: &Reply| Some(*confidences.get(&replay::key(reply.trace.as_ref()?)?)?);
            for (entrant, record) in entrants.iter_mut().zip(own) {
                entrant.stage = entrant.stage.min(record.stage);
                entrant.courses.push(replay::replay(&record.replies, arm.round, seconds, |reply| {
                    confidence(reply).unwrap_or(0.0)
                }));
                let warning = record.error.as_ref().map(|reason| format!("{}: {reason}", record.id));
                warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
            }
        }
        Ok(Study {
            model: self.generator.model_name().into(),
            split: options.split,
            attempts: options.attempts,
            seconds,
            funnel: figures::funnel(&entrants),
            populations: figures::populations(&entrants, arms),
            comparisons: figures::comparisons(&entrants, arms),
            warnings,
        })
    }
}

fn open(folder: &Path) -> Result<(Journal, Records)> {
    files::require_named(folder)?;
    fs::create_dir_all(folder)
        .map_err(|error| Error::file(folder, format!("a study's output is a folder: {error}")))?;
    let mut records = Records::new();
    let journal =
        Journal::open(&folder.join(JOURNAL), "a study's record", |line| match files::parse_json::<Record>(line) {
            Ok(record) if record.format == FORMAT => {
                records.insert((record.id.clone(), record.arm.clone()), record);
                Line::Last
            }
            _ => Line::Foreign,
        })?;
    Ok((journal, records))
}

/// The arm whose run serves for `arm`. `calibrated` writes and tests all that `branch` would.
fn source<'a>(arm: &'a Strategy, arms: &'a [Strategy]) -> &'a Strategy {
    arms.iter().find(|other| arm.is_reordered_by(other)).unwrap_or(arm)
}

fn recorded<'a>(records: &'a Records, program: &Program, arm: &Strategy, arms: &[Strategy]) -> Option<&'a Record> {
    records.get(&(program.entry.id.clone(), source(arm, arms).full_name()))
}

/// The candidates of `calibrated` with their labels, ready for `fit`.
fn save_traces(path: &Path, programs: &[Program], records: &Records, arms: &[Strategy]) -> Result<()> {
    let Some(arm) = arms.iter().find(|arm| arm.kind == Kind::Calibrated) else { return Ok(()) };
    let replies =
        programs.iter().filter_map(|program| recorded(records, program, arm, arms)).flat_map(|own| &own.replies);
    let lines: String = replies.filter_map(|reply| Some(reply.trace.as_ref()?.to_line())).collect();
    files::replace_own(path, &lines, "\"request\":\"failure", "a study's traces")
}
