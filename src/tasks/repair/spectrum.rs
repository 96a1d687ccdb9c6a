//! The span that coverage or checked claims suspect, and a placebo for it.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::edit::source::LineSpan;
use crate::tasks::localize::{Suspect, ochiai};
use crate::verify::Coverage;

/// Both start and end on executable lines, hold equally many of them, and share none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spans {
    pub suspect: LineSpan,
    /// `None` where there is no room for one.
    pub placebo: Option<LineSpan>,
}

impl Spans {
    pub fn by_coverage(coverage: &Coverage, within: Option<LineSpan>, seed: u64) -> Option<Self> {
        spans(coverage, within, seed, |line| suspicion(coverage, line))
    }

    pub fn by_claims(coverage: &Coverage, suspects: &[Suspect], within: Option<LineSpan>, seed: u64) -> Option<Self> {
        let holding = |line| suspects.iter().find(|suspect| (suspect.line..=suspect.end_line).contains(&line));
        spans(coverage, within, seed, |line| holding(line).map_or(0.0, |suspect| suspect.score))
    }
}

/// The suspect runs from the first to the last line tied at the top score. Where that is more than half of the
/// executable lines, the scores have told nothing.
fn spans(coverage: &Coverage, within: Option<LineSpan>, seed: u64, score: impl Fn(usize) -> f64) -> Option<Spans> {
    let is_within = |line: &usize| within.is_none_or(|span| span.numbers().contains(line));
    let executable: Vec<usize> = coverage.in_functions.iter().copied().filter(is_within).collect();
    let scores: Vec<f64> = executable.iter().copied().map(score).collect();
    let top = scores.iter().copied().reduce(f64::max).filter(|&top| top > 0.0)?;
    let first = scores.iter().position(|&score| score == top)?;
    let last = scores.iter().rposition(|&score| score == top)?;
    let length = last - first + 1;
    let span = |start: usize| LineSpan::of(executable[start] - 1..executable[start + length - 1]);
    let starts: Vec<usize> =
        (0..=executable.len() - length).filter(|start| start + length <= first || *start > last).collect();
    let placebo = starts.choose(&mut ChaCha8Rng::seed_from_u64(seed)).map(|&start| span(start));
    (2 * length <= executable.len()).then(|| Spans { suspect: span(first), placebo })
}

fn suspicion(coverage: &Coverage, line: usize) -> f64 {
    let covering =
        |passed| coverage.tests.iter().filter(|test| test.passed == passed && test.lines.contains(&line)).count();
    ochiai(covering(false), covering(true), coverage.tests.iter().filter(|test| !test.passed).count())
}
