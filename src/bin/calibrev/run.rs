//! `run`.

use std::time::Duration;

use anyhow::Result;
use calibrev::{Cutoffs, RunOptions, RunProgress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::arguments::RunArguments;
use crate::{Goal, output};

pub fn run(arguments: RunArguments, json: bool) -> Result<Goal> {
    let mut options = RunOptions::default();
    options.shard = arguments.shard.unwrap_or_default();
    options.check = arguments.check;
    options.no_text = arguments.no_text;
    let limits = &mut options.limits;
    limits.time = arguments.timeout.map_or(limits.time, |seconds| Duration::from_secs(seconds as u64));
    limits.memory_bytes = arguments.memory_limit.map_or(limits.memory_bytes, |mebibytes| (mebibytes as u64) << 20);
    limits.output_bytes = arguments.output_limit.map_or(limits.output_bytes, |kibibytes| (kibibytes as u64) << 10);

    let mut reviser = arguments.model.reviser(Cutoffs::default())?;
    let style = ProgressStyle::with_template("{bar:30} {msg}, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let progress = reviser.run(&arguments.cases, &arguments.output, &options, |progress| {
        bar.set_length((progress.cases - progress.resumed) as u64);
        bar.set_position(progress.written as u64);
        bar.set_message(summary(progress));
        // Without a terminal there is no bar, and a log should still show signs of life.
        if bar.is_hidden() && progress.resumed + progress.written < progress.cases {
            output::note(summary(progress));
        }
    })?;
    bar.finish_and_clear();

    output::note(summary(&progress));
    output::warn(&progress.failed);
    output::warn(&progress.warnings);
    if progress.unlabelled > 0 {
        output::warn(&[format!(
            "{} rows have no label; give cases a `reference` or `tests`, or use --check",
            progress.unlabelled
        )]);
    }
    if json {
        output::print_json(&progress)?;
    }
    Ok(if progress.cases > 0 && progress.failed.len() == progress.cases { Goal::Missed } else { Goal::Reached })
}

fn summary(progress: &RunProgress) -> String {
    let RunProgress { cases, resumed, written, changed, checks_passed, failed, .. } = progress;
    let earlier = if *resumed > 0 { format!(" ({resumed} from before)") } else { String::new() };
    format!(
        "{}/{cases} cases{earlier}: {changed} changed, {checks_passed} passed checks, {} gave no revision",
        resumed + written,
        failed.len()
    )
}
