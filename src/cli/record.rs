//! The commands `record` and `learn`.

use anyhow::{Result, bail};
use calibrev::{Lesson, RecordPlace, TrackRecord};
use serde_json::json;

use super::arguments::{LearnArguments, ShowRecordArguments};
use super::goal::Goal;
use super::output::{self, one_line};
use super::show_record;

pub fn record(arguments: &ShowRecordArguments, json: bool) -> Result<Goal> {
    let (RecordPlace::File(path), workload) = arguments.record.of_project(None, arguments.project.as_deref()) else {
        bail!("the track record is off, or has no file; see --no-record and --record");
    };
    // Looking must not make a file under a mistyped name.
    let record = path.metadata().is_ok_and(|file| file.len() > 0).then(|| TrackRecord::open(&path)).transpose()?;
    if arguments.reset {
        let forgotten = record.map_or(Ok(0), |record| record.reset(&workload))?;
        let text = format!("Verdicts of {} that were forgotten: {forgotten}", one_line(&workload));
        if json {
            output::print_json(&json!({ "workload": workload, "forgotten": forgotten }))
        } else {
            output::print(text)
        }?;
        return Ok(Goal::Reached);
    }
    let summaries = |only: Option<&str>| record.as_ref().map_or(Ok(Vec::new()), |record| record.summaries(only));
    let tracks = summaries((!arguments.all).then_some(&workload))?;
    if json {
        output::print_json(&json!({ "file": path.display().to_string(), "workload": workload, "data": tracks }))?;
    } else if tracks.is_empty() {
        let others = if summaries(None)?.is_empty() { "" } else { " --all shows those of other workloads." };
        let absent = format!("{} has no verdicts of {}.", path.display(), workload);
        output::print(format!("{}{others}\n`repair` and `learn` add them.", one_line(&absent)))?;
    } else {
        output::print(tracks.iter().map(|track| show_record::render(track, None)).collect::<Vec<_>>().join("\n\n\n"))?;
    }
    Ok(Goal::Reached)
}

pub fn learn(arguments: &LearnArguments, json: bool) -> Result<Goal> {
    let mut reviser = arguments.reviser()?;
    let spinner = output::spinner("running the tests");
    let lesson = reviser.learn(&arguments.options(), |lesson| output::progress(&spinner, summary(lesson)))?;
    drop(spinner);
    let rest = if lesson.is_finished { "The project has no more bugs to offer." } else { "Run it again to go on." };
    let track =
        lesson.after.as_ref().map(|after| format!("\n\n{}", show_record::render(after, lesson.before.as_ref())));
    let text = format!("{} {rest}{}", summary(&lesson), track.unwrap_or_default());
    if json { output::print_json(&lesson) } else { output::print(text) }?;
    output::warn(&lesson.warnings);
    Ok(if lesson.after.is_some() { Goal::Reached } else { Goal::Missed })
}

fn summary(Lesson { bugs, fixed, verdicts, in_vain, .. }: &Lesson) -> String {
    format!("Bugs: {bugs}, with {fixed} fixed. Verdicts: {verdicts}. Tries that gave none: {in_vain}.")
}
