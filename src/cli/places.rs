//! The command `localize` without a file, and its ranked functions for a person to read.

use anyhow::Result;
use calibrev::{Evidence, Place, Places};
use console::style;

use super::arguments::LocalizeArguments;
use super::goal::Goal;
use super::output::{self, inert, one_line};

const LISTED: usize = 10;

pub fn localize(arguments: &LocalizeArguments, json: bool) -> Result<Goal> {
    let options = arguments.project_options()?;
    let (test, instruction) = (arguments.test.as_deref().unwrap_or_default(), arguments.code.instruction.as_deref());
    let places = output::with_spinner("running the tests", || Places::find(test, instruction, &options))?;
    if json { output::print_json(&places) } else { output::print(render(&places)) }?;
    output::warn(&places.warnings);
    arguments.sarif.iter().try_for_each(|path| places.save_sarif(path))?;
    Ok(if places.functions.is_empty() { Goal::Missed } else { Goal::Reached })
}

fn render(places: &Places) -> String {
    let mut rows: Vec<String> = (1..=LISTED).zip(&places.functions).map(|(rank, place)| row(rank, place)).collect();
    match places.functions.len() {
        0 => rows.push("The failure points to no function outside the tests.".into()),
        count if count > LISTED => rows.push(format!("     and {} more, which --json lists", count - LISTED)),
        _ => {}
    }
    let basis = match places.failing_tests.len() {
        0 => "No test could be traced, so this ranking rests on the output and on names.".into(),
        failing => format!("Tests traced: {failing} failing, {} passing.", places.passing_tests),
    };
    format!("{}\n\n{basis}\n\n{}", inert(&places.failure).replace('\n', "\n  "), rows.join("\n"))
}

fn row(rank: usize, Place { file, function, lines, score, evidence, .. }: &Place) -> String {
    let place = one_line(&format!("{file}:{lines}"));
    format!("{rank:>3}  {score:.2}  {}  {place}{}", style(one_line(function)).bold(), reasons(evidence))
}

fn reasons(evidence: &Evidence) -> String {
    let all = [
        (evidence.changed > 0.0, "changed lately"),
        (evidence.traceback > 0.0, "in the traceback"),
        (evidence.coverage == 1.0, "first by coverage"),
        (evidence.named == 1.0, "named by the test"),
    ];
    let reasons: Vec<&str> = all.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)).collect();
    if reasons.is_empty() { String::new() } else { format!("  ({})", reasons.join(", ")) }
}
