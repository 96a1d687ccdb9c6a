//! The command `run`, with its progress and its closing fit.

use anyhow::{Context, Result};
use calibrev::{FitOptions, RunProgress, Traces};

use super::arguments::RunArguments;
use super::goal::Goal;
use super::{calibration, output};

pub fn run(arguments: RunArguments, json: bool) -> Result<Goal> {
    let options = arguments.options();
    let mut reviser = arguments.reviser()?;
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
    let is_barren = progress.cases > 0 && progress.failed.len() == progress.cases;
    let mut result = serde_json::to_value(&progress)?;
    if let Some(file) = arguments.fit.filter(|_| !is_barren) {
        let mut options = FitOptions::default();
        options.offline = arguments.model.offline;
        let fitted = calibration::fit_and_save(&Traces::read([&arguments.output])?, &options, &file, json);
        let kept = || format!("the traces are saved in {}, but no calibrator", arguments.output.display());
        result["calibrator"] = calibration::summary(&fitted.with_context(kept)?);
    }
    if json {
        output::print_json(&result)?;
    }
    Ok(if is_barren { Goal::Missed } else { Goal::Reached })
}

fn summary(progress: &RunProgress) -> String {
    let RunProgress { cases, resumed, written, changed, checks_passed, failed, .. } = progress;
    let earlier = if *resumed > 0 { format!(" ({resumed} from before)") } else { String::new() };
    let checked = progress.checks_failed + checks_passed > 0;
    let passed = if checked { format!("{checks_passed} passed checks, ") } else { String::new() };
    format!(
        "{}/{cases} cases{earlier}: {changed} changed, {passed}{} gave no revision",
        resumed + written,
        failed.len()
    )
}
