//! `run`: revise and label a data set, one durable row at a time.

pub(crate) mod cases;
pub(crate) mod label;
mod output;
mod staging;
mod wave;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;
use serde_json::json;

pub use cases::Shard;

use crate::calibration::trace::{Label, Labels, Status, Trace};
use crate::search::Reviser;
use crate::support::error::Result;
use crate::support::hash;
use crate::verify::{Confinement, Limits};
use cases::Entry;
use output::Output;

/// How a job labels and stores its rows. Start from `RunOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// By default, every case.
    pub shard: Shard,
    /// How many revisions each case gets, unless it says so itself or has a `revision`.
    pub candidates: Option<usize>,
    /// A shell command that decides `checks_passed` in place of the cases' tests. `{}` is the revised file.
    pub check: Option<String>,
    /// For each run of the tests or the check.
    pub limits: Limits,
    /// What the tests or the check may see and change.
    pub confinement: Confinement,
    /// Keep code out of the traces, the warnings and the errors.
    pub no_text: bool,
    /// How many cases the model works on at once; by default one. It changes speed and memory, and no row.
    pub parallel: Option<usize>,
}

/// How far a job has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunProgress {
    /// In this shard.
    pub cases: usize,
    /// Found in the output file at the start.
    pub resumed: usize,
    /// Written by this call. The counts below are of rows, and cover these cases and the resumed ones.
    pub written: usize,
    /// Rows with the status `changed`.
    pub changed: usize,
    /// Rows that passed their tests or the check.
    pub checks_passed: usize,
    /// Rows that failed them.
    pub checks_failed: usize,
    /// Rows without a label: their case has no reference or tests, and there is no check command, or its tests
    /// need more than their confinement allows.
    pub unlabelled: usize,
    /// For each case that gave no revision, its id and the reason.
    pub failed: Vec<String>,
    /// Signs that the checks, rather than the revisions, are at fault.
    pub warnings: Vec<String>,
}

impl Reviser {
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
        self.run_job(cases, output, options, observe)
            .map_err(|error| if options.no_text { error.without_text() } else { error })
    }

    fn run_job(
        &self,
        cases: &[impl AsRef<Path>],
        output: impl AsRef<Path>,
        options: &RunOptions,
        mut observe: impl FnMut(&RunProgress),
    ) -> Result<RunProgress> {
        let mut entries = cases::read(cases, options.shard)?;
        for Entry { case, .. } in entries.iter_mut().filter(|entry| entry.case.revision.is_none()) {
            case.candidates = case.candidates.or(options.candidates.filter(|&count| count != 1));
            case.validate()?;
        }
        let tester = label::tester(&entries, options)?;
        let mut output = Output::open(output.as_ref())?;
        let mut progress = RunProgress { cases: entries.len(), ..RunProgress::default() };
        let jobs: HashMap<_, _> = entries.iter().map(|entry| (&entry.id, self.job_digest(entry, options))).collect();
        let mut pending = Vec::new();
        for entry in &entries {
            match output.recorded(&entry.id, &jobs[&entry.id])? {
                Some(traces) => traces.iter().for_each(|trace| progress.count(entry, trace)),
                None => pending.push(entry),
            }
        }
        progress.resumed = entries.len() - pending.len();
        observe(&progress);

        let mut last_output = None;
        let parallel = options.parallel.unwrap_or(1).max(1);
        for wave in pending.chunks(parallel) {
            for revised in wave::revise(self, wave, tester.as_ref())? {
                let (entry, mut traces) = revised?;
                let count = Some(traces.len()).filter(|&count| count > 1);
                let warnings = label::label(&entry, &mut traces, tester.as_ref(), options);
                progress.warnings.extend(warnings.map_err(|error| label::naming(&entry, error))?);
                for trace in &mut traces {
                    trace.dataset = Some(entry.dataset.clone());
                    trace.candidates = count;
                    trace.job = Some(jobs[&entry.id].clone());
                    if options.no_text {
                        trace.strip_text();
                    }
                    last_output = trace.check_output.clone().or(last_output);
                    progress.count(&entry, trace);
                }
                output.append(&traces)?;
                progress.written += 1;
                observe(&progress);
            }
        }
        if let Some(output) = last_output.filter(|_| progress.checks_passed == 0 && progress.checks_failed > 1) {
            progress
                .warnings
                .push(format!("no revision passed its checks, which may be broken. The last one printed:\n{output}"));
        }
        Ok(progress)
    }

    /// Covers all that decides a row's content, and nothing that only decides its speed.
    /// Unset values are left out, so that a later release with more settings can resume this one's jobs.
    pub(crate) fn job_digest(&self, entry: &Entry, options: &RunOptions) -> String {
        let reviser = &self.options;
        let provenance = self.trace_heading(&entry.case).provenance;
        let settings = json!({
            "model": provenance.map(|used| [used.model, used.revision, used.weights, used.prompt]),
            "allow_unchanged": reviser.allow_unchanged,
            "max_tokens": reviser.max_tokens,
            "context_tokens": entry.case.lines.map(|_| reviser.context_tokens),
            "check": options.check,
            "limits": [options.limits.time.as_secs_f64(), options.limits.memory_bytes, options.limits.output_bytes],
            "no_text": options.no_text,
        });
        let parts = [json!(entry.case), json!(entry.staging), settings];
        let fields = parts.iter().filter_map(|part| part.as_object()).flatten().filter(|(_, value)| !value.is_null());
        hash::digest(fields.map(|(name, value)| format!("{name}={value}")).collect::<BTreeSet<_>>())
    }
}

impl RunProgress {
    fn count(&mut self, entry: &Entry, trace: &Trace) {
        let checks_passed = trace.label(Label::ChecksPassed);
        self.changed += usize::from(trace.status == Some(Status::Changed));
        self.checks_passed += usize::from(checks_passed == Some(true));
        self.checks_failed += usize::from(checks_passed == Some(false));
        self.unlabelled += usize::from(trace.labels == Some(Labels::default()));
        self.failed.extend(trace.error.as_ref().map(|reason| format!("{}: {reason}", entry.id)));
    }
}
