//! The command `study`, with its progress.

use anyhow::Result;
use calibrev::{Cutoffs, Reviser, StudyProgress};

use super::arguments::StudyArguments;
use super::goal::Goal;
use super::output;

pub fn study(arguments: StudyArguments, json: bool) -> Result<Goal> {
    let mut reviser = Reviser::new(arguments.model.options(Cutoffs::default())?)?;
    let bar = output::progress_bar();
    let study = reviser.study(&arguments.cases, &arguments.output, &arguments.options(), |progress| {
        let StudyProgress { done, programs, failing, .. } = progress;
        bar.set_length(programs as u64);
        bar.set_position(done as u64);
        bar.set_message(format!("{done}/{programs} programs, of which {failing} fail a visible test"));
        // Without a terminal there is no bar, and a log should still show signs of life.
        if bar.is_hidden() {
            output::note(bar.message());
        }
    })?;
    drop(bar);
    if json { output::print_json(&study) } else { output::print(output::inert(&study.to_string())) }?;
    output::warn(study.warnings());
    output::note(format!("wrote {}", arguments.output.join("report.html").display()));
    Ok(Goal::Reached)
}
