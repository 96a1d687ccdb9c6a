//! What speaks against each function, and the score that it adds up to.

use serde::Serialize;

use super::clues::{Clues, visits};
use super::sources::Candidate;
use super::wording::likeness_to;
use crate::tasks::localize::ochiai;
use crate::verify::Frame;

/// What speaks against a function. Each is from 0 to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The best Ochiai score of its lines, as a share of the best in the project.
    pub coverage: f64,
    /// 1 if the tests fail within it, a half if within a function that it calls, and so on.
    pub traceback: f64,
    /// Where no test could be traced: 1 if a failing test names it, and a half if a function that it names does.
    pub named: f64,
    /// How alike its name and its file's are to the failing tests' names.
    pub title: f64,
    /// How alike its words are to those of the failing tests.
    pub wording: f64,
    /// How many of its lines the failing tests run, on a logarithmic scale up to 100.
    pub size: f64,
    /// 1 if it has changes that are not committed or, where all are, if the last commit changed it.
    pub changed: f64,
}

/// From `studies/places.py`, but for `named` and `changed`. Its bugs have neither, so those two are our own choice.
const WEIGHTS: Evidence =
    Evidence { coverage: 3.6, traceback: 3.5, named: 1.0, title: 3.2, wording: 4.9, size: 3.7, changed: 3.0 };
const LARGE_FUNCTION: f64 = 100.0;

impl Evidence {
    fn values(self) -> [f64; 7] {
        let Self { coverage, traceback, named, title, wording, size, changed } = self;
        [coverage, traceback, named, title, wording, size, changed]
    }

    fn odds(self) -> f64 {
        self.values().iter().zip(WEIGHTS.values()).map(|(value, weight)| value * weight).sum::<f64>().exp()
    }
}

pub struct Ranked<'a> {
    pub candidate: &'a Candidate,
    pub evidence: Evidence,
    pub score: f64,
}

/// Best first.
pub fn rank<'a>(clues: &'a Clues) -> Vec<Ranked<'a>> {
    let Clues { candidates, failing, .. } = clues;
    let suspicions: Vec<f64> = candidates.iter().map(|candidate| suspicion(clues, candidate)).collect();
    let best = suspicions.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let title = |one: &Candidate| format!("{} {}", one.name, one.file.file_stem().unwrap_or_default().display());
    let titles = likeness_to(&clues.titles, &candidates.iter().map(title).collect::<Vec<_>>());
    let wordings = likeness_to(&clues.test_text, &candidates.iter().map(|one| one.text.clone()).collect::<Vec<_>>());
    let tracebacks: Vec<Vec<usize>> = clues.tracebacks.iter().map(|frames| holders(candidates, frames)).collect();

    let evidence = |(index, candidate): (usize, &Candidate)| {
        let depth = |holders: &Vec<usize>| nearness(holders.iter().position(|&holder| holder == index));
        let lines = failing.iter().map(|test| visits(test, candidate).len()).max().filter(|&lines| lines > 0);
        Evidence {
            coverage: suspicions[index] / best,
            traceback: tracebacks.iter().map(depth).sum::<f64>() / tracebacks.len() as f64,
            named: if clues.is_traced { 0.0 } else { clues.naming(candidate) },
            title: titles[index],
            wording: wordings[index],
            size: (lines.unwrap_or(candidate.lines.numbers().count()) as f64).log(LARGE_FUNCTION).min(1.0),
            changed: f64::from(clues.is_changed(candidate)),
        }
    };
    let all: Vec<Evidence> = candidates.iter().enumerate().map(evidence).collect();
    let total: f64 = all.iter().map(|evidence| evidence.odds()).sum();
    let ranked = |(candidate, evidence): (&'a Candidate, Evidence)| Ranked {
        candidate,
        evidence,
        score: evidence.odds() / total,
    };
    let mut ranked: Vec<Ranked> = candidates.iter().zip(all).map(ranked).collect();
    ranked.sort_by(|one, other| other.score.total_cmp(&one.score));
    ranked
}

fn suspicion(clues: &Clues, candidate: &Candidate) -> f64 {
    let mut counts = vec![[0; 2]; candidate.lines.numbers().count()];
    for test in clues.failing.iter().chain(&clues.passing) {
        for line in visits(test, candidate) {
            counts[line - candidate.lines.numbers().start()][usize::from(test.is_failing)] += 1;
        }
    }
    counts.into_iter().map(|[passing, failing]| ochiai(failing, passing, clues.failing.len())).fold(0.0, f64::max)
}

/// The candidates that hold the frames, in their order.
fn holders(candidates: &[Candidate], frames: &[Frame]) -> Vec<usize> {
    let holder = |frame| candidates.iter().position(|candidate| candidate.holds(frame));
    let mut holders: Vec<usize> = frames.iter().filter_map(holder).collect();
    holders.dedup();
    holders
}

fn nearness(distance: Option<usize>) -> f64 {
    distance.map_or(0.0, |distance| 1.0 / (distance as f64 + 1.0))
}
