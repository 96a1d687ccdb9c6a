//! A track for a person to read: stated against observed, and what a confidence is now worth.

use calibrev::{Correction, Tally, TrackSummary};
use console::style;

use super::output::one_line;
use super::show_revision::percent;

/// `before` is the same track at an earlier time.
pub fn render(summary: &TrackSummary, before: Option<&TrackSummary>) -> String {
    let track = &summary.track;
    let about: Vec<&str> = [track.model.as_deref(), track.task.as_deref()].into_iter().flatten().collect();
    let heading = style(one_line(&[&[&*track.workload], &about[..]].concat().join(", "))).bold();
    let mut sections = vec![format!("{heading}\nCalibrator {}, state {}", one_line(&track.calibrator), summary.state)];
    sections.extend(tally("Real bugs", &summary.real));
    sections.extend(tally("Planted bugs", &summary.planted));
    let earlier = if before.is_some() { format!("{:30}", "it was worth") } else { String::new() };
    let row = |(index, now): (usize, &Correction)| {
        let earlier = before.map(|before| format!("{:30}", worth(&before.corrections[index]))).unwrap_or_default();
        format!("\n  {:>19}   {earlier}{}", percent(now.prior), worth(now))
    };
    let rows: String = summary.corrections.iter().enumerate().map(row).collect();
    sections.push(format!("On a new, real bug:\n  the calibrator says   {earlier}it is worth{rows}"));
    sections.join("\n\n")
}

fn tally(title: &str, tally: &Tally) -> Option<String> {
    let Tally { verdicts, bugs, correct, expected_by_calibrator, expected_as_stated, .. } = tally;
    let row = |bin: &calibrev::Bin| {
        let span = format!("{:.0}% to {:.0}%", 100.0 * bin.from, 100.0 * bin.to);
        let right = bin.n as f64 * bin.share_correct;
        format!("\n  {span:>12}  {:>8}  {right:>5.0}  {:>4.0}%", bin.n, 100.0 * bin.share_correct)
    };
    (*verdicts > 0).then(|| {
        format!(
            "{title}: {bugs}. Edits that were right: {correct} of {verdicts}.\n\
             The calibrator alone expected {expected_by_calibrator:.1}, and the stated confidences {expected_as_stated:.1}.\n  \
             when it said  verdicts  right{}",
            tally.bins.iter().map(row).collect::<String>()
        )
    })
}

fn worth(correction: &Correction) -> String {
    let [low, high] = correction.range.map(percent);
    format!("{} ({low} to {high})", percent(correction.confidence))
}
