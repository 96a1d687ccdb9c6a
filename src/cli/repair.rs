//! The command `repair`, and what it tried for a person to read.

use anyhow::{Result, bail};
use calibrev::{Attempt, PatchFile, Repair, RepairStatus};

use super::arguments::RepairArguments;
use super::goal::Goal;
use super::output::{inert, one_line};
use super::saving::{shortfall, write};
use super::{output, show_revision};

const LONGEST_SUMMARY: usize = 70;

pub fn repair(arguments: &RepairArguments, json: bool) -> Result<Goal> {
    let case = match &arguments.file {
        Some(file) if file == "-" => bail!("repair needs a file that the tests read, not stdin"),
        Some(file) => Some((arguments.code.case(file)?, file)),
        None => arguments.code.require_no_part().map(|()| None)?,
    };
    let patch = arguments.patch.as_deref().map(PatchFile::new).transpose()?;
    let reviser = arguments.reviser()?;
    let spinner = output::spinner("testing and revising");
    let mut tested = 0;
    let observe = |attempt: &Attempt| {
        tested += 1;
        spinner.set_message(format!("attempt {tested}: {}", attempt.result));
    };
    let repair = match case {
        Some((case, file)) => reviser.repair(&case, file, &arguments.options(), observe),
        None => reviser.repair_project(arguments.code.instruction.as_deref(), &arguments.options(), observe),
    }?;
    drop(spinner);
    if json { output::print_json(&repair.to_json()) } else { output::print(render(&repair)) }?;
    output::warn(&repair.warnings);
    patch.iter().try_for_each(|patch| patch.save(repair.fix.as_ref().map_or("", |fix| &fix.diff)))?;
    match &repair.fix {
        Some(fix) if arguments.write => write(shortfall(fix.confidence, arguments.min_confidence), || {
            repair.save().map(|()| repair.file.iter().collect())
        }),
        Some(_) => {
            output::note("the file is unchanged; --write saves the fix");
            Ok(Goal::Reached)
        }
        None => Ok(if repair.status == RepairStatus::AlreadyPassing { Goal::Reached } else { Goal::Missed }),
    }
}

fn render(repair: &Repair) -> String {
    let conclusion = match (&repair.fix, repair.status) {
        (Some(fix), _) => {
            let diff = show_revision::diff(&fix.diff);
            let judgement = show_revision::judgement(fix, show_revision::Stage::Tested);
            format!(
                "{diff}\n\nFixed       the tests passed twice, which is only as good as the tests\n{judgement}{}",
                untested(repair)
            )
        }
        (None, RepairStatus::AlreadyPassing) => return "The tests already pass, so there is nothing to repair.".into(),
        (None, RepairStatus::Flaky) => {
            "Not fixed: the tests are flaky. They both passed and failed on the same code.".into()
        }
        (None, _) if repair.file.is_none() && repair.places.is_empty() => {
            "Not fixed: no place to revise was found.".into()
        }
        (None, _) if repair.attempts.is_empty() => "Not fixed: the model wrote nothing that was worth a test.".into(),
        (None, _) if repair.file.is_none() => {
            "Not fixed. Describe the bug with -i, name the file and --function, or allow more --attempts.".into()
        }
        (None, _) => "Not fixed. Describe the bug with -i, narrow it to fewer lines, or allow more --attempts.".into(),
    };
    let tried = attempt_lines(&repair.attempts);
    let tested = repair.attempts.len();
    let discarded = repair.discarded;
    let failure = inert(repair.failure.as_deref().unwrap_or_default()).replace('\n', "\n  ");
    format!("{failure}\n\nCandidates tested: {tested}. Replies not worth a test: {discarded}.{tried}\n\n{conclusion}")
}

/// Each line starts with a line end. The attempts at each place that the repair chose follow its name.
pub fn attempt_lines(attempts: &[Attempt]) -> String {
    let mut text = String::new();
    let mut last_place = None;
    for (number, attempt) in (1..).zip(attempts) {
        let place = attempt.file.as_ref().zip(attempt.function.as_ref());
        if let Some((file, function)) = place.filter(|_| place != last_place) {
            text += &format!("\nIn {} of {}:", one_line(function), one_line(file));
        }
        last_place = place;
        text += &attempt_line(number, attempt);
    }
    text
}

fn attempt_line(number: usize, attempt: &Attempt) -> String {
    let changes = |mark| attempt.diff.lines().skip(2).filter_map(move |line| line.strip_prefix(mark)).map(str::trim);
    let first = |mark| changes(mark).find(|line| !line.is_empty()).map(|line| format!("{mark} {line}"));
    let summary = inert(&first('+').or_else(|| first('-')).unwrap_or_default());
    let more = if changes('+').count() > 1 { " (and more)" } else { "" };
    let confidence = attempt.confidence.map_or(String::new(), |own| show_revision::percent(own.probability()));
    let summary = console::truncate_str(&summary, LONGEST_SUMMARY, "…");
    format!("\n{number:>3}  {confidence:>8}  {:<18}  {summary}{more}", attempt.result)
}

fn untested(repair: &Repair) -> String {
    let lines: Vec<_> = repair.untested_lines.iter().flatten().map(usize::to_string).collect();
    if lines.is_empty() {
        return String::new();
    }
    format!("\nUntested    no test executes these changed lines: {}", lines.join(", "))
}
