//! `study`: repair strategies beside their controls, on the same programs.

mod figures;
mod options;
mod record;
mod replay;
mod selection;
mod show;
mod statistics;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

pub use figures::Study;
pub use options::{Split, StudyOptions};

use crate::engine::model::Arithmetic;
use crate::search::{self, Searcher};
use crate::support::error::{Error, Result};
use crate::support::journal::{Journal, Line};
use crate::support::{files, hash};
use crate::tasks::job::{self, JobCase, RunOptions};
use crate::tasks::repair::Strategy;
use crate::tasks::repair::strategy::Kind;
use crate::verify::Tester;
use figures::Entrant;
use record::{FORMAT, Record, RecordedReply, Stage};
use trial::{Trial, Turn};

const JOURNAL: &str = "attempts.jsonl";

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

pub fn study(
    searcher: &Searcher,
    cases: &[impl AsRef<Path>],
    folder: &Path,
    options: &StudyOptions,
    mut observe: impl FnMut(StudyProgress),
) -> Result<Study> {
    let arms = &options.arms;
    if searcher.generator().local().is_none() {
        return Err(search::needs_local_engine("a study"));
    }
    if arms.is_empty() || (1..arms.len()).any(|index| arms[..index].contains(&arms[index])) {
        return Err(Error::Input("a study needs at least one arm, and each only once".into()));
    }
    let (mut programs, tester) = selection::read(cases, options)?;
    let (mut journal, mut records) = open(folder)?;
    let mut progress = StudyProgress { done: 0, programs: programs.len(), failing: 0 };
    for program in &programs {
        if Some(progress.failing) == options.programs {
            break;
        }
        let made = complete(searcher, program, &tester, options, &records, folder)?;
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

    let study = summarise(searcher, &programs, &records, options)?;
    let json = serde_json::to_string_pretty(&study).expect("a study is plain data") + "\n";
    files::replace_own(&folder.join("report.json"), &json, "\"funnel\"", "a study's report")?;
    study.save_page(&folder.join("report.html"))?;
    save_traces(&folder.join("traces.jsonl"), &programs, &records, arms)?;
    Ok(study)
}

/// The records that `program` still lacks.
fn complete(
    searcher: &Searcher,
    program: &JobCase,
    tester: &Tester,
    options: &StudyOptions,
    records: &Records,
    folder: &Path,
) -> Result<Vec<Record>> {
    let arms = &options.arms;
    let job = digest(searcher, program, options);
    if records.values().any(|record| record.id == program.id && record.job != job) {
        let reason = format!(
            "its `{}` was studied with another case, model, --arithmetic, budget, seed or limit, or with other solutions; \
             use the same as before, or another folder",
            program.id
        );
        return Err(Error::file(&folder.join(JOURNAL), reason));
    }
    let is_missing = |arm: &&Strategy| source(arm, arms) == *arm && recorded(records, program, arm, arms).is_none();
    let missing: Vec<Strategy> = arms.iter().filter(is_missing).copied().collect();
    if missing.is_empty() {
        return Ok(Vec::new());
    }
    let (stage, turns) = match Trial::run(searcher, tester, program, options, &missing) {
        Err(error) if error.concerns_one_case() => (Stage::Unusable, vec![Err(error.to_string()); missing.len()]),
        trial => trial.map_err(|error| program.naming(error))?,
    };
    let record = |(arm, turn): (&Strategy, Turn)| {
        let stage = if turn.is_ok() { stage } else { Stage::Unusable };
        let error = turn.as_ref().err().cloned();
        let [id, group, dataset, job] = [&*program.id, program.group(), &program.dataset, &job].map(str::to_owned);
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

fn summarise(searcher: &Searcher, programs: &[JobCase], records: &Records, options: &StudyOptions) -> Result<Study> {
    let arms = &options.arms;
    let seconds = options.time_limit.map(|time| time.as_secs_f64());
    let mut warnings = Vec::new();
    let mut entrants: Vec<_> = programs
        .iter()
        .map(|one| Entrant { dataset: &one.dataset, stage: Stage::Localizable, courses: Vec::new() })
        .collect();
    for arm in arms {
        let own: Vec<&Record> = programs.iter().filter_map(|program| recorded(records, program, arm, arms)).collect();
        let (confidences, fault) =
            if arm.kind == Kind::Calibrated { replay::confidences(&own)? } else { Default::default() };
        warnings.extend(fault.map(|reason| format!("`{arm}` tried some candidates in the order found: {reason}")));
        let confidence = |reply: &RecordedReply| Some(*confidences.get(&replay::key(reply.trace.as_ref()?)?)?);
        for (entrant, record) in entrants.iter_mut().zip(own) {
            entrant.stage = entrant.stage.min(record.stage);
            entrant
                .courses
                .push(replay::replay(&record.replies, arm.round, seconds, |reply| confidence(reply).unwrap_or(0.0)));
            let warning = record.error.as_ref().map(|reason| format!("{}: {reason}", record.id));
            warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        }
    }
    Ok(Study {
        model: searcher.generator().model_name().into(),
        split: options.split,
        attempts: options.attempts,
        seconds,
        funnel: figures::funnel(&entrants),
        populations: figures::populations(&entrants, arms),
        comparisons: figures::comparisons(&entrants, arms),
        warnings,
    })
}

/// As for `run`, the settings are taken apart without `..`, so a new one does not compile until it is placed.
fn digest(searcher: &Searcher, program: &JobCase, options: &StudyOptions) -> String {
    let StudyOptions {
        attempts,
        time_limit,
        own_solutions,
        seed,
        limits,
        arms: _,
        split: _,
        programs: _,
        confinement: _,
        project: _,
    } = options;
    let mut as_run = program.clone();
    as_run.staging.forget_unused_function();
    let shared = job::digest(searcher, &as_run, &RunOptions { limits: *limits, ..RunOptions::default() });
    let own = format!("{:?}", (&program.staging.function, attempts, time_limit, own_solutions, seed));
    // The arithmetic decides how much fits a time limit, so arms under different ones cannot be compared.
    let rounding = Some(searcher.options().arithmetic).filter(|&own| own != Arithmetic::Exact);
    hash::digest([shared, own].into_iter().chain(rounding.map(|own| own.name().into())))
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

fn recorded<'a>(records: &'a Records, program: &JobCase, arm: &Strategy, arms: &[Strategy]) -> Option<&'a Record> {
    records.get(&(program.id.clone(), source(arm, arms).full_name()))
}

/// The candidates of `calibrated` with their labels, ready for `fit`.
fn save_traces(path: &Path, programs: &[JobCase], records: &Records, arms: &[Strategy]) -> Result<()> {
    let Some(arm) = arms.iter().find(|arm| arm.kind == Kind::Calibrated) else { return Ok(()) };
    let replies =
        programs.iter().filter_map(|program| recorded(records, program, arm, arms)).flat_map(|own| &own.replies);
    let lines: String = replies.filter_map(|reply| Some(reply.trace.as_ref()?.to_line())).collect();
    files::replace_own(path, &lines, "\"request\":\"failure", "a study's traces")
}
