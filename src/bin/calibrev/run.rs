//! `run`.

use anyhow::Result;
use calibrev::{Cutoffs, RunOptions, RunProgress};

use crate::arguments::RunArguments;
use crate::{Goal, output};

pub fn run(arguments: RunArguments, json: bool) -> Result<Goal> {
    let mut options = RunOptions::default();
    options.shard = arguments.shard.unwrap_or_default();
    options.check = arguments.check;
    options.no_text = arguments.no_text;
    options.candidates = arguments.candidates;
    arguments.limits.apply(&mut options.limits);

    let mut reviser = arguments.model.reviser(Cutoffs::default())?;
    let bar = output::progress_bar();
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
