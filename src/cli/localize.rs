//! The command `localize`, and its ranked lines for a person to read.

use std::path::Path;

use anyhow::{Result, bail};
use calibrev::{ConstraintStatus, Cutoffs, Localization, Localizer, Patch, PatchStatus, Ranking, Suspect, Violation};
use console::style;

use super::arguments::LocalizeArguments;
use super::goal::Goal;
use super::output::one_line;
use super::{output, show_revision};

const DETAILED: usize = 5;
const LISTED: usize = 12;
const CLAIMS_FOR_A_LINE: usize = 3;
const INDENT: &str = "\n      ";

pub fn localize(file: &Path, arguments: &LocalizeArguments, json: bool) -> Result<Goal> {
    if file == "-" {
        bail!("localize needs a file that the tests import, not stdin");
    }
    let case = arguments.code.case(file)?;
    let options = arguments.options()?;
    let localizer = output::with_spinner("running the tests", || Localizer::new(&case, file, &options))?;
    let record = || arguments.record.of_project(Some(file), None);
    let mut reviser =
        options.needs_model().then(|| arguments.model.reviser(Cutoffs::default(), record())).transpose()?;
    let spinner = output::spinner("");
    let found = localizer.locate(reviser.as_mut(), |stage| spinner.set_message(stage.to_owned()))?;
    drop(spinner);
    if json { output::print_json(&found) } else { output::print(render(&found)) }?;
    output::warn(&found.warnings);
    Ok(if found.lines.is_empty() { Goal::Missed } else { Goal::Reached })
}

fn render(found: &Localization) -> String {
    let failing = found.failing_tests.len();
    let passing = found.passing_tests.len();
    let mut sections = vec![format!("Tests: {failing} failing, {passing} passing.{}", constraints(found))];
    let (best, others) = found.lines.split_at(found.lines.len().min(DETAILED));
    sections.extend(
        best.iter().map(|line| heading(&found.file, line) + &evidence(line, found.ranking != Ranking::Coverage)),
    );
    let mut brief: Vec<String> = others.iter().take(LISTED - DETAILED).map(|line| heading(&found.file, line)).collect();
    if found.lines.len() > LISTED {
        brief.push(format!("      and {} more, which --json lists", found.lines.len() - LISTED));
    }
    sections.extend((!brief.is_empty()).then(|| brief.join("\n")));
    sections
        .extend(found.lines.is_empty().then(|| "No line has evidence of this kind. Try --ranking combined.".into()));
    sections.join("\n\n")
}

fn constraints(found: &Localization) -> String {
    if found.ranking == Ranking::Coverage {
        return String::new();
    }
    let mut text = format!(
        " Constraints: {} checked, of which {} violated.",
        found.constraints.iter().filter(|one| one.status == ConstraintStatus::Checked).count(),
        found.constraints.iter().filter(|one| one.violated > 0).count()
    );
    for one in &found.constraints {
        let fate = match one.status {
            ConstraintStatus::Rejected => "was rejected",
            ConstraintStatus::Errored => "could not be evaluated",
            ConstraintStatus::Unreached => "was never reached",
            _ if one.cut_short + one.errored > 0 => "was checked only in part",
            _ => continue,
        };
        let reason = one.reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        text += &format!("\n  {}", one_line(&format!("{} {fate}{reason}", one.id)));
    }
    text
}

fn heading(file: &str, line: &Suspect) -> String {
    let place = style(one_line(&format!("{file}:{}", line.line))).bold();
    format!("{:<5} {:.2}  {place}  {}", line.ranks(), line.score, one_line(&line.code))
}

fn evidence(line: &Suspect, has_constraints: bool) -> String {
    let mut rows = Vec::new();
    if has_constraints {
        rows.push(format!("violations {:.2}, coverage {:.2}, guess {:.2}", line.violations, line.coverage, line.guess));
    }
    let own: Vec<&Violation> = line.evidence.iter().filter(|violation| violation.line == line.line).collect();
    rows.extend(own.iter().take(CLAIMS_FOR_A_LINE).flat_map(|violation| claim(violation)));
    if let Some(near) = line.evidence.first().filter(|_| own.is_empty()) {
        rows.push(one_line(&format!("{} is violated nearby, on line {}", near.constraint, near.line)));
    }
    rows.extend(line.patch.iter().flat_map(patch));
    rows.iter().map(|row| format!("{INDENT}{row}")).collect()
}

fn claim(violation: &Violation) -> Vec<String> {
    let test = violation.failing_tests[0].split_once("::").map_or(&*violation.failing_tests[0], |(_, name)| name);
    let values =
        violation.values.iter().map(|(name, value)| format!("{name} = {}", value.as_str().unwrap_or_default()));
    let values = Some(values.collect::<Vec<_>>().join(", ")).filter(|values| !values.is_empty());
    let failing = violation.failing_tests.len();
    let passing = violation.passing_tests.len();
    let rows = [
        Some(format!("{}  {}", violation.constraint, violation.claim)),
        violation.intent.as_ref().map(|intent| format!("    {intent}")),
        Some(format!("    false in {failing} failing and {passing} passing tests, such as {test}")),
        values.map(|values| format!("    there, {values}")),
    ];
    rows.iter().flatten().map(|row| one_line(row)).collect()
}

fn patch(patch: &Patch) -> Vec<String> {
    let Some(revision) = &patch.revision else {
        return vec![format!("No patch here helped, of {} tested.", patch.attempts)];
    };
    let conclusion = if patch.status == PatchStatus::Confirmed {
        let percent = revision.confidence.map(|confidence| show_revision::percent(confidence.probability()));
        format!(
            "Confirmed: this patch passes every test. Confidence before testing: {}",
            percent.unwrap_or("none".into())
        )
    } else {
        "Not confirmed: with this patch fewer tests fail, and none breaks.".into()
    };
    let diff = show_revision::diff(&revision.diff);
    let changes = diff.lines().zip(revision.diff.lines()).skip(2).filter(|(_, plain)| plain.starts_with(['+', '-']));
    [conclusion].into_iter().chain(changes.map(|(shown, _)| format!("    {shown}"))).collect()
}
