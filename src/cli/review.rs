//! The command `score --diff`, and its parts for a person to read.

use std::path::Path;

use anyhow::{Result, bail};
use calibrev::{Change, JudgedPart, Review, Unjudged};
use console::style;

use super::arguments::ScoreArguments;
use super::goal::Goal;
use super::output::{self, one_line};
use super::show_revision::{self, percent};

pub fn review(diff: &Path, arguments: &ScoreArguments, json: bool) -> Result<Goal> {
    let request = &arguments.request;
    request.code.require_no_part()?;
    if request.tokens {
        bail!("--tokens needs two files, and not --diff");
    }
    let change = Change::read(diff, arguments.project.as_deref())?;
    let mut reviser = request.reviser(None, arguments.project.as_deref())?;
    let spinner = output::spinner("starting");
    let observe = |done: usize, parts| spinner.set_message(format!("judging part {} of {parts}", done + 1));
    let review = reviser.review(&change, &arguments.review_options(), observe)?;
    drop(spinner);
    if json { output::print_json(&review) } else { output::print(render(&review)) }?;
    output::warn(&review.warnings);
    Ok(Goal::unless(review.shortfall))
}

fn render(review: &Review) -> String {
    let confidence = match (review.confidence, review.parts.len()) {
        (Some(confidence), 1) => format!("{} that the judged part is right", style(percent(confidence)).bold()),
        (Some(confidence), count) => {
            format!("{} that all {count} judged parts are right", style(percent(confidence)).bold())
        }
        (None, 0) => "none: no part could be judged".into(),
        (None, _) => "none: there is no calibrator".into(),
    };
    let mut conclusion = vec![format!("Confidence  {confidence}")];
    conclusion.extend(show_revision::range("Range", &review.backing));
    let calibrator = review.parts.iter().find_map(|part| part.calibrator.as_ref());
    conclusion.extend(calibrator.map(|used| format!("Calibrator  {}", one_line(&used.name))));
    conclusion.extend(review.tests.as_ref().map(show_revision::tests));
    let sections: [Vec<String>; 3] =
        [review.parts.iter().map(judged).collect(), review.not_judged.iter().map(unjudged).collect(), conclusion];
    sections.iter().filter(|rows| !rows.is_empty()).map(|rows| rows.join("\n")).collect::<Vec<_>>().join("\n\n")
}

fn judged(part: &JudgedPart) -> String {
    let confidence = part.confidence.map_or("none".into(), |own| percent(own.probability()));
    let heading = one_line(&format!("{}:{}  {}", part.file, part.lines, part.function.as_deref().unwrap_or_default()));
    let doubts = part.doubts.iter().map(|doubt| {
        let choice = format!("{:?} has {:.2}, against {:?}", doubt.token, doubt.probability, doubt.rival);
        format!("\n          line {}: {}\n            {choice}", doubt.line, one_line(&doubt.code))
    });
    format!("{confidence:>8}  {}{}", style(heading.trim_end()).bold(), doubts.collect::<String>())
}

fn unjudged(part: &Unjudged) -> String {
    let lines = part.lines.map(|lines| format!(":{lines}")).unwrap_or_default();
    one_line(&format!("Not judged  {}{lines}: {}", part.file, part.reason))
}
