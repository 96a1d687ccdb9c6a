//! `run`: revise and label a data set, one durable row at a time.

mod cases;
mod journal;

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

pub use cases::Shard;

use crate::check::{self, Limits, Subject, Verdict};
use crate::error::{Error, Result};
use crate::files;
use crate::revise::Reviser;
use crate::source::Language;
use crate::trace::{Labels, Status, Trace};
use cases::Entry;
use journal::Journal;

/// How a job labels and stores its rows. Start from `RunOptions::default()`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    pub shard: Shard,
    /// A shell command that decides `checks_passed` in place of the cases' tests. `{}` is the revised file.
    pub check: Option<String>,
    pub limits: Limits,
    /// Leave the revision and its diff out of the traces.
    pub no_text: bool,
}

/// How far a job has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunProgress {
    /// In this shard.
    pub cases: usize,
    /// Found in the output file at the start.
    pub resumed: usize,
    /// Written by this call. The counts below are among these.
    pub written: usize,
    pub changed: usize,
    pub checks_passed: usize,
    /// Rows without a label: their case has no reference or tests, and there is no check command.
    pub unlabelled: usize,
    /// For each case that gave no revision, its id and the reason.
    pub failed: Vec<String>,
}

impl Reviser {
    /// Revises and labels the cases in JSON Lines files, and appends a trace for each to `output`.
    ///
    /// Cases that `output` already holds are skipped. Model-written code is executed where a case has tests.
    /// `observe` is called at the start and after each case.
    pub fn run(
        &mut self,
        cases: &[impl AsRef<Path>],
        output: impl AsRef<Path>,
        options: &RunOptions,
        mut observe: impl FnMut(&RunProgress),
    ) -> Result<RunProgress> {
        let entries = cases::read(cases, options.shard)?;
        require_runners(&entries, options)?;
        let mut journal = Journal::open(output.as_ref())?;
        let mut pending = Vec::new();
        for entry in &entries {
            let job = self.job_digest(entry, options);
            if !journal.has(&entry.id, &job)? {
                pending.push((entry, job));
            }
        }
        let mut progress =
            RunProgress { cases: entries.len(), resumed: entries.len() - pending.len(), ..RunProgress::default() };
        observe(&progress);
        for (entry, job) in pending {
            let trace =
                Trace { dataset: Some(entry.dataset.clone()), job: Some(job), ..self.labelled_trace(entry, options)? };
            journal.append(&trace)?;
            progress.count(entry, &trace);
            observe(&progress);
        }
        Ok(progress)
    }

    fn labelled_trace(&mut self, entry: &Entry, options: &RunOptions) -> Result<Trace> {
        let case = &entry.case;
        let mut trace = match self.revise_traced(case) {
            Ok((_, trace)) => trace,
            // These concern one case. Any other fault would hit the rest too, and stops the job.
            Err(error @ (Error::Input(_) | Error::TooLong { .. } | Error::EmptyReply)) => {
                return Ok(Trace { error: Some(error.to_string()), ..self.trace_heading(case) });
            }
            Err(error) => return Err(error),
        };
        let (revision, language) = (trace.text.as_deref().unwrap_or_default(), case.language());
        let verdict = match (&options.check, case.labelling_tests()) {
            (Some(command), _) => {
                let subject = Subject { id: &entry.id, language: &language, original: &case.code, revision };
                Some(check::run_command(command, &subject, options.limits)?)
            }
            (None, Some(tests)) => Some(check::run_tests(&language, revision, tests, options.limits)?),
            (None, None) => None,
        };
        let by_reference =
            case.reference.as_ref().map(|reference| Labels::by_reference(&case.code, revision, reference));
        let checks_passed = verdict.map(|verdict| verdict == Verdict::Passed);
        trace.labels = Some(Labels { checks_passed, ..by_reference.unwrap_or_default() });
        trace.check = verdict.map(|verdict| verdict.to_string());
        if options.no_text {
            (trace.text, trace.diff) = (None, None);
        }
        Ok(trace)
    }

    /// Covers all that decides a row's content, and nothing that only decides its speed.
    /// Unset values are left out, so that a later release with more settings can resume this one's jobs.
    fn job_digest(&self, entry: &Entry, options: &RunOptions) -> String {
        let (reviser, provenance) = (self.options(), self.trace_heading(&entry.case).provenance);
        let settings = json!({
            "model": provenance.map(|used| [used.model, used.revision, used.weights, used.prompt]),
            "allow_unchanged": reviser.allow_unchanged,
            "max_tokens": reviser.max_tokens,
            "context_tokens": entry.case.lines.map(|_| reviser.context_tokens),
            "check": options.check,
            "limits": [options.limits.time.as_secs_f64(), options.limits.memory_bytes, options.limits.output_bytes],
            "no_text": options.no_text,
        });
        let parts = [json!(entry.case), settings];
        let fields = parts.iter().filter_map(|part| part.as_object()).flatten().filter(|(_, value)| !value.is_null());
        files::digest(fields.map(|(name, value)| format!("{name}={value}")).collect::<BTreeSet<_>>())
    }
}

impl RunProgress {
    fn count(&mut self, entry: &Entry, trace: &Trace) {
        self.written += 1;
        self.changed += usize::from(trace.status == Some(Status::Changed));
        self.checks_passed += usize::from(trace.labels.is_some_and(|labels| labels.checks_passed == Some(true)));
        self.unlabelled += usize::from(trace.labels == Some(Labels::default()));
        self.failed.extend(trace.error.as_ref().map(|reason| format!("{}: {reason}", entry.id)));
    }
}

fn require_runners(entries: &[Entry], options: &RunOptions) -> Result<()> {
    let tested = entries.iter().filter(|entry| options.check.is_none() && entry.case.labelling_tests().is_some());
    let languages: BTreeSet<String> = tested.map(|entry| entry.case.language().name().to_owned()).collect();
    languages.iter().try_for_each(|name| check::require_runner(&Language::named(name), options.limits))
}
