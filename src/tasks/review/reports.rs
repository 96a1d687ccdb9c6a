//! A review for a pull request: annotations in SARIF, and a summary in Markdown.

use std::path::Path;

use serde_json::Value;

use super::outcome::{JudgedPart, Review};
use crate::calibration::Decision;
use crate::edit::source::{LineSpan, fence};
use crate::support::error::Result;
use crate::support::files;
use crate::tasks::sarif::Rule;

const RULE: Rule = Rule { id: "doubtful-edit", description: "This edit may be wrong" };
const MARKER: &str = "<!-- calibrev review -->";
const SUMMARY: &str = "a summary of ours";
/// A comment on a pull request has a limit on its length.
const MOST_ROWS: usize = 30;

pub fn require_replaceable_summary(path: &Path) -> Result<()> {
    files::require_replaceable(path, |old| old.contains(MARKER), SUMMARY)
}

pub fn save_sarif(review: &Review, path: &Path) -> Result<()> {
    let judged = review.parts.iter().filter(|part| part.decision != Some(Decision::Accept)).map(result);
    let unjudged = review.not_judged.iter().filter(|part| part.may_change_behaviour).map(|part| {
        let text = format!("This change was not judged: {}.", part.reason);
        RULE.result("note", &text, &part.file, part.lines.unwrap_or(LineSpan::of(0..1)))
    });
    RULE.save(judged.chain(unjudged).collect(), path)
}

pub fn save_summary(review: &Review, path: &Path) -> Result<()> {
    files::replace_own(path, &summary(review), MARKER, SUMMARY)
}

fn result(part: &JudgedPart) -> Value {
    let confidence =
        part.confidence.map_or("no confidence".into(), |own| format!("a confidence of {:.2}", own.probability()));
    let mut text = format!("The edit of `{}` has {confidence}.", part.title());
    let doubt = part.doubts.first();
    text.extend(
        doubt.map(|doubt| format!(" The model least expected {:?} here, and weighed {:?}.", doubt.token, doubt.rival)),
    );
    let lines = doubt.map_or(part.lines, |doubt| LineSpan::of(doubt.line - 1..doubt.line));
    RULE.result(if part.decision == Some(Decision::Reject) { "warning" } else { "note" }, &text, &part.file, lines)
}

fn summary(review: &Review) -> String {
    let shortfall = review.shortfall.as_ref().map(|reason| format!("**Falls short:** {}", literal(reason)));
    let mut sections = Vec::from_iter(shortfall);
    sections.push(match review.confidence {
        Some(confidence) => format!(
            "**Confidence {confidence:.2}** that all the judged parts are right, by {}.",
            literal(&review.model)
        ),
        None => "**No confidence.**".into(),
    });
    let backed = |[low, high]: [f64; 2]| {
        format!(
            "The true rate probably lies between {low:.2} and {high:.2}. Verdicts behind it: {}.",
            review.backing.verdicts
        )
    };
    sections.extend(review.backing.range.map(backed));
    sections.extend(review.tests.as_ref().map(|tests| {
        let failure = tests.failure.as_ref().map(|text| format!("\n\n{0}\n{text}\n{0}", fence(text)));
        format!("**Tests:** {}.{}", tests.result, failure.unwrap_or_default())
    }));
    let mut parts: Vec<&JudgedPart> = review.parts.iter().collect();
    let confidence = |part: &JudgedPart| part.confidence.map(|own| own.probability());
    parts.sort_by(|one, other| confidence(one).unwrap_or(0.0).total_cmp(&confidence(other).unwrap_or(0.0)));
    let row = |part: &&JudgedPart| {
        let doubt = part.doubts.first().map(|doubt| format!("{}: {}", doubt.line, literal(&doubt.code)));
        let shown = confidence(part).map_or("none".into(), |own| format!("{own:.2}"));
        let cells = [shown, literal(&part.file), literal(&part.title()), doubt.unwrap_or_default()];
        format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    };
    let heading = "| Confidence | File | Part | Most doubtful line |\n|---|---|---|---|";
    sections.extend(listed(heading, parts.iter().map(row).collect()));
    let unjudged = review.not_judged.iter().map(|part| {
        let lines = part.lines.map(|lines| format!(", lines {lines}")).unwrap_or_default();
        format!("- {}{lines}: {}", literal(&part.file), part.reason)
    });
    sections.extend(listed("Not judged:\n", unjudged.collect()));
    sections.extend(listed("Warnings:\n", review.warnings.iter().map(|text| format!("- {}", literal(text))).collect()));
    format!("{MARKER}\n{}\n", sections.join("\n\n"))
}

fn listed(heading: &str, rows: Vec<String>) -> Option<String> {
    let more = if rows.len() > MOST_ROWS { format!("\n\nAnd {} more.", rows.len() - MOST_ROWS) } else { String::new() };
    (!rows.is_empty()).then(|| format!("{heading}\n{}{more}", rows[..rows.len().min(MOST_ROWS)].join("\n")))
}

/// A code span, in which a name or a line can be no link, image or mention.
fn literal(text: &str) -> String {
    let ticks = if text.contains('`') { fence(text) } else { "`".into() };
    format!("{ticks} {} {ticks}", text.replace(char::is_control, " "))
}
