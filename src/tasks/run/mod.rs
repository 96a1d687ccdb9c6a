//! `run`: revise and label a data set, one durable row at a time.

mod label;
mod output;
mod progress;
mod wave;

use std::collections::HashMap;
use std::path::Path;

pub use progress::RunProgress;

use crate::search::Searcher;
use crate::support::error::Result;
use crate::tasks::job::{self, JobCase};
pub use crate::tasks::job::{RunOptions, Shard};
use output::Output;
use wave::Revised;

pub fn run(
    searcher: &Searcher,
    paths: &[impl AsRef<Path>],
    output: &Path,
    options: &RunOptions,
    observe: impl FnMut(&RunProgress),
) -> Result<RunProgress> {
    run_job(searcher, paths, output, options, observe)
        .map_err(|error| if options.no_text { error.without_text() } else { error })
}

fn run_job(
    searcher: &Searcher,
    paths: &[impl AsRef<Path>],
    output: &Path,
    options: &RunOptions,
    mut observe: impl FnMut(&RunProgress),
) -> Result<RunProgress> {
    let mut cases = job::read(paths, options.shard, options.project.as_deref())?;
    for JobCase { case, .. } in cases.iter_mut().filter(|listed| listed.case.revision.is_none()) {
        case.candidates = case.candidates.or(options.candidates.filter(|&count| count != 1));
        case.validate()?;
    }
    cases.iter_mut().for_each(|listed| listed.staging.forget_unused_function());
    let tester = job::tester(&cases, options)?;
    let mut output = Output::open(output)?;
    let mut progress = RunProgress { cases: cases.len(), ..RunProgress::default() };
    let jobs: HashMap<_, _> = cases.iter().map(|listed| (&listed.id, job::digest(searcher, listed, options))).collect();
    let mut pending = Vec::new();
    for listed in &cases {
        match output.recorded(&listed.id, &jobs[&listed.id], searcher.options().arithmetic)? {
            Some(traces) => traces.iter().for_each(|trace| progress.count(listed, trace)),
            None => pending.push(listed),
        }
    }
    progress.resumed = cases.len() - pending.len();
    observe(&progress);

    let mut last_output = None;
    let parallel = options.parallel.unwrap_or(1).max(1);
    for wave in pending.chunks(parallel) {
        for revised in wave::revise(searcher, wave, tester.as_ref(), &options.interrupt)? {
            let Revised { listed, mut traces, claims } = revised?;
            let count = Some(traces.len()).filter(|&count| count > 1);
            let warnings = label::label(&listed, &mut traces, tester.as_ref(), options);
            progress.warnings.extend(warnings.map_err(|error| listed.naming(error))?);
            for trace in &mut traces {
                trace.dataset = Some(listed.dataset.clone());
                trace.candidates = count;
                trace.job = Some(jobs[&listed.id].clone());
                if options.no_text {
                    trace.strip_text();
                }
                last_output = trace.check_output.clone().or(last_output);
                progress.count(&listed, trace);
            }
            // Before the rows, since a resumed job would not come back to them, and a verdict may be added twice.
            let verdicts =
                claims.iter().filter_map(|(rank, claim)| Some((claim, traces[rank - 1].label(claim.track.label)?)));
            let fault = searcher.learner().and_then(|learner| learner.learn(verdicts));
            let fault = fault.filter(|fault| !progress.warnings.contains(fault));
            progress.warnings.extend(fault);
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
