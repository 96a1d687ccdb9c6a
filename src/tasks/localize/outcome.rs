//! What a localization returns.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::engine::decode::Usage;
use crate::search::Revision;

/// How many lines are patched, and listed in SARIF.
pub const BEST_LINES: usize = 5;

/// Which evidence orders the lines.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ranking {
    /// Constraints that failing tests violate and passing ones do not
    Violations,
    /// Lines that failing tests execute and passing ones do not; it needs no model
    Coverage,
    /// Both, with the model's guess and any confirmed patch
    #[default]
    Combined,
}

/// The lines that may be at fault. It serialises to what `localize --json` prints.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Localization {
    /// The one that was searched.
    pub file: String,
    /// The evidence that orders `lines`.
    pub ranking: Ranking,
    /// `None` if none was used.
    pub model: Option<String>,
    /// Best first. Lines without evidence are left out.
    pub lines: Vec<Suspect>,
    /// Every one, the rejected included.
    pub constraints: Vec<ConstraintReport>,
    /// By pytest's names.
    pub failing_tests: Vec<String>,
    /// By pytest's names.
    pub passing_tests: Vec<String>,
    /// Those that ended differently with the checks in place, and so were left out of the violations.
    pub unsteady_tests: Vec<String>,
    /// How long the tests took with the checks in place.
    pub checked_seconds: Option<f64>,
    /// For constraints, the guess and patches together.
    pub usage: Usage,
    /// Evidence that is missing or doubtful.
    pub warnings: Vec<String>,
}

/// A statement, or the header of a compound one. Its scores are from 0 to 1, and are not probabilities.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Suspect {
    /// Its first, counted from 1.
    pub line: usize,
    /// Its last.
    pub end_line: usize,
    /// By the chosen ranking.
    pub score: f64,
    /// From 1, and the worst within a tie.
    pub rank: usize,
    /// How many lines share that rank, this one included.
    pub tied: usize,
    /// Its text.
    pub code: String,
    /// The one that holds it.
    pub function: String,
    /// Its score by violated constraints alone.
    pub violations: f64,
    /// Its score by coverage alone: Ochiai's.
    pub coverage: f64,
    /// The model's unchecked answer when it is asked for the line.
    pub guess: f64,
    /// Strongest first. Some may be for a neighbouring line.
    pub evidence: Vec<Violation>,
    /// `None` where none was tried.
    pub patch: Option<Patch>,
}

impl Suspect {
    /// `3`, or for a tie the whole range that it spans: `2-5`.
    pub fn ranks(&self) -> String {
        if self.tied > 1 { format!("{}-{}", self.rank + 1 - self.tied, self.rank) } else { self.rank.to_string() }
    }

    /// Whether a patch here passes every test.
    pub fn is_confirmed(&self) -> bool {
        self.patch.as_ref().is_some_and(|patch| patch.status == PatchStatus::Confirmed)
    }
}

/// A constraint that failing tests violate at one line.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Violation {
    /// Its `id`.
    pub constraint: String,
    /// The expression that should have held.
    pub claim: String,
    /// The same in its author's words.
    pub intent: Option<String>,
    /// The kind of place at which it is checked.
    pub region: String,
    /// Counted from 1.
    pub line: usize,
    /// Ochiai's.
    pub score: f64,
    /// Those that violate it here.
    pub failing_tests: Vec<String>,
    /// Those that violate it here and pass all the same.
    pub passing_tests: Vec<String>,
    /// Parts of the claim, with their values in the first failing test.
    pub values: Map<String, Value>,
}

impl Violation {
    pub(super) fn of(report: &ConstraintReport, line: usize) -> Self {
        Self {
            constraint: report.id.clone(),
            claim: report.claim.clone().unwrap_or_default(),
            intent: report.intent.clone(),
            region: report.region.clone().unwrap_or_default(),
            line,
            score: 0.0,
            failing_tests: Vec::new(),
            passing_tests: Vec::new(),
            values: Map::new(),
        }
    }
}

/// The best of the candidates that rewrite one statement.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Patch {
    /// How far it mends the tests.
    pub status: PatchStatus,
    /// How many were tested.
    pub attempts: usize,
    /// `None` if no candidate helped.
    #[serde(serialize_with = "without_tokens")]
    pub revision: Option<Revision>,
}

fn without_tokens<S: Serializer>(revision: &Option<Revision>, output: S) -> Result<S::Ok, S::Error> {
    revision.as_ref().map(|revision| revision.to_json(false)).serialize(output)
}

/// What a patch did to the tests, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PatchStatus {
    /// No candidate helped.
    None,
    /// Fewer tests fail, and none breaks.
    Partial,
    /// Every test passes, twice in a row.
    Confirmed,
}

/// How one constraint fared. The counts are of tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ConstraintReport {
    /// As in the document.
    pub id: String,
    /// Whether it could be evaluated.
    pub status: ConstraintStatus,
    /// Ochiai's.
    pub score: f64,
    /// The expression that should hold.
    pub claim: Option<String>,
    /// The same in its author's words.
    pub intent: Option<String>,
    /// Why it was rejected, or the first error in evaluating it.
    pub reason: Option<String>,
    /// The kind of place at which it is checked.
    pub region: Option<String>,
    /// Where it is checked.
    pub lines: Vec<usize>,
    /// It was true each time.
    pub held: usize,
    /// It held until its steps ran out.
    pub cut_short: usize,
    /// It was false at least once.
    pub violated: usize,
    /// Evaluating it failed.
    pub errored: usize,
    /// Its place was never executed.
    pub unreached: usize,
    /// A passing test violates it too.
    pub over_approximate: bool,
}

/// How far a constraint came.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConstraintStatus {
    /// It held or was violated in some test.
    Checked,
    /// Each evaluation failed.
    Errored,
    /// No test executes its place.
    Unreached,
    /// It did not become a check.
    #[default]
    Rejected,
}
