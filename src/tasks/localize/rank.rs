//! From evidence to a ranking of lines.

use super::document::Guess;
use super::outcome::{Ranking, Suspect, Violation};
use super::survey::Survey;
use crate::edit::source::Source;

/// A model's line numbers are loose, so a `LINE` constraint also credits the statements one and two away.
const NEIGHBOURS: [f64; 3] = [1.0, 0.55, 0.25];

/// How closely a region points at a statement.
fn weight(region: &str) -> f64 {
    match region {
        "AFTER_DEF" | "BEFORE_USE" | "AFTER_BRANCH" => 1.0,
        "LOOP_HEAD" | "LOOP_TAIL" | "AFTER_CALL" => 0.9,
        "LINE" => 0.6,
        "ON_EXIT" => 0.5,
        "ENTRY" => 0.2,
        _ => 0.3,
    }
}

/// Each statement that a failing test executes, with its evidence, and not yet ranked.
pub fn suspects(survey: &Survey, code: &str, violations: &[Violation], guesses: &[Guess]) -> Vec<Suspect> {
    let source = Source::new(code);
    let located: Vec<_> = violations.iter().filter_map(|one| Some((survey.place_of(one.line)?, one))).collect();
    let suspect = |(index, place): (usize, &super::survey::Place)| {
        let credit = |&(own, violation): &(usize, &Violation)| {
            let reach = if violation.region == "LINE" { &NEIGHBOURS[..] } else { &NEIGHBOURS[..1] };
            let share = reach.get(own.abs_diff(index)).filter(|_| survey.places[own].function == place.function)?;
            Some((share * weight(&violation.region) * violation.score, violation.clone()))
        };
        let mut credits: Vec<(f64, Violation)> = located.iter().filter_map(credit).collect();
        credits.sort_by(|a, b| b.0.total_cmp(&a.0));
        let guessed = guesses.iter().filter(|guess| place.span().numbers().contains(&guess.line));
        Suspect {
            line: place.statement.line,
            end_line: place.statement.end_line,
            score: 0.0,
            rank: 0,
            tied: 0,
            code: source.lines().get(place.statement.line - 1).map_or("", |line| line.trim()).into(),
            function: survey.functions[place.function].name.clone(),
            violations: rounded(strength(credits.iter().map(|(credit, _)| *credit))),
            coverage: rounded(place.coverage),
            guess: rounded(guessed.map(|guess| guess.probability).sum::<f64>().min(1.0)),
            evidence: credits.into_iter().map(|(_, violation)| violation).collect(),
            patch: None,
        }
    };
    survey.places.iter().enumerate().filter(|(_, place)| place.is_suspect()).map(suspect).collect()
}

/// The best credit decides, and the others only part lines that would tie. `credits` are descending.
fn strength(mut credits: impl Iterator<Item = f64>) -> f64 {
    let best = credits.next().unwrap_or(0.0);
    let support = 1.0 - credits.map(|credit| 1.0 - credit / 2.0).product::<f64>();
    best * (0.9 + 0.1 * support)
}

/// Lines that differ by less than this are shown as a tie, which they are. Adding zero turns -0 into 0.
fn rounded(score: f64) -> f64 {
    (score * 1e4).round() / 1e4 + 0.0
}

/// Sorts the lines, best first, and drops those with no evidence of the chosen kind.
pub fn rank(lines: &mut Vec<Suspect>, ranking: Ranking) {
    for line in lines.iter_mut() {
        let confirmed = f64::from(line.is_confirmed());
        line.score = rounded(match ranking {
            Ranking::Violations => line.violations,
            Ranking::Coverage => line.coverage,
            Ranking::Combined => (line.violations + line.coverage + line.guess + confirmed) / 4.0,
        });
    }
    lines.retain(|line| line.score > 0.0);
    lines.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.line.cmp(&b.line)));
    let mut rank = 0;
    for tie in lines.chunk_by_mut(|a, b| a.score == b.score) {
        let tied = tie.len();
        rank += tied;
        tie.iter_mut().for_each(|line| (line.rank, line.tied) = (rank, tied));
    }
}
