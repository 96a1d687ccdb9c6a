//! The command `repair --scan`, and each finding's outcome for a person to read.

use anyhow::Result;
use calibrev::{FindingOutcome, FindingStatus, PatchFile, Scan, ScanOptions};
use console::style;

use super::arguments::RepairArguments;
use super::goal::Goal;
use super::output::{self, one_line};
use super::saving::{shortfall, write};
use super::{repair, show_revision};

pub fn repair(options: &ScanOptions, arguments: &RepairArguments, json: bool) -> Result<Goal> {
    arguments.code.require_no_part()?;
    let patch = arguments.patch.as_deref().map(PatchFile::new).transpose()?;
    let mut reviser = arguments.reviser()?;
    let spinner = output::spinner("scanning");
    let scan = reviser
        .repair_findings(options, |done, count| spinner.set_message(format!("finding {} of {count}", done + 1)))?;
    drop(spinner);
    if json { output::print_json(&scan) } else { output::print(render(&scan)) }?;
    output::warn(&scan.warnings);
    patch.iter().try_for_each(|patch| patch.save(&scan.diff))?;
    let goal = if scan.is_clean() { Goal::Reached } else { Goal::Missed };
    if scan.diff.is_empty() {
        return Ok(goal);
    } else if !arguments.write {
        output::note("the files are unchanged; --write saves the fixes");
        return Ok(goal);
    }
    // Each fix was checked on top of the earlier ones, so they are saved together or not at all.
    let mut fixes = scan.findings.iter().filter(|finding| finding.status == FindingStatus::Fixed);
    let written = write(fixes.find_map(|fix| shortfall(fix.confidence, arguments.min_confidence)), || scan.save())?;
    Ok(if scan.is_clean() { written } else { goal })
}

fn render(scan: &Scan) -> String {
    if scan.findings.is_empty() {
        return "The scanner finds nothing, so there is nothing to repair.".into();
    }

    let mut sections: Vec<String> = scan.findings.iter().map(finding).collect();
    sections.extend((!scan.diff.is_empty()).then(|| show_revision::diff(&scan.diff)));
    sections.push(format!(
        "Fixed {} of {} findings.",
        scan.findings.iter().filter(|one| one.status.is_gone()).count(),
        scan.findings.len()
    ));
    sections.join("\n\n")
}

fn finding(outcome: &FindingOutcome) -> String {
    let status = match outcome.status {
        FindingStatus::Fixed => "fixed".into(),
        FindingStatus::FixedWithAnother => "fixed with an earlier one".into(),
        FindingStatus::Skipped => format!("skipped: {}", outcome.reason.as_deref().unwrap_or_default()),
        _ => "not fixed".into(),
    };
    let line = outcome.line.map(|line| format!(":{line}")).unwrap_or_default();
    let heading = style(one_line(&format!("{}{line}  {}  {status}", outcome.file, outcome.rule))).bold();
    format!("{heading}\n     {}{}", one_line(&outcome.message), repair::attempt_lines(&outcome.attempts))
}
