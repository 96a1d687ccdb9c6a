//! What the judging of a diff returns.

use serde::Serialize;

use crate::calibration::{Backing, CalibratorUsed, Confidence, Decision};
use crate::edit::source::LineSpan;
use crate::engine::decode::Usage;
use crate::verify::{Checked, failure};

/// How far to trust an edit of many files.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The one that scored the parts.
    pub model: String,
    /// The product of the parts' confidences, as if their faults were independent. `None` unless each part has one.
    pub confidence: Option<f64>,
    /// The products of the ends of the parts' ranges, and the verdicts behind them.
    #[serde(flatten)]
    pub backing: Backing,
    /// In the diff's order.
    pub parts: Vec<JudgedPart>,
    /// The confidence says nothing of these.
    pub not_judged: Vec<Unjudged>,
    /// Set if a test command was given.
    pub tests: Option<ReviewTests>,
    /// Why the edit fails its tests or [`ReviewOptions::min_confidence`](super::ReviewOptions::min_confidence), if it does.
    pub shortfall: Option<String>,
    /// For all parts together.
    pub usage: Usage,
    /// Reasons to trust a confidence less, or why there is none.
    pub warnings: Vec<String>,
}

/// A changed function, or a run of changed lines outside any.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct JudgedPart {
    /// Relative to the working folder.
    pub file: String,
    /// The first that the part changes, adds or removes.
    pub function: Option<String>,
    /// In the new text.
    pub lines: LineSpan,
    /// That this part is right, if the rest of its file is as the diff leaves it. `None` without a calibrator.
    pub confidence: Option<Confidence>,
    /// Its range, and the verdicts behind it.
    #[serde(flatten)]
    pub backing: Backing,
    /// `None` without a calibrator.
    pub decision: Option<Decision>,
    /// The one that judged it, if any did.
    pub calibrator: Option<CalibratorUsed>,
    /// The changed lines that the model found least likely, the worst first.
    pub doubts: Vec<Doubt>,
}

/// A changed line, by its least likely token.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Doubt {
    /// In the new text, from 1.
    pub line: usize,
    /// The line, without its indentation.
    pub code: String,
    /// As the edit has it.
    pub token: String,
    /// The model's own, and so no probability of being correct.
    pub probability: f64,
    /// The likeliest other token there.
    pub rival: String,
}

/// A file or a part that has no confidence.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unjudged {
    /// Relative to the working folder.
    pub file: String,
    /// Set for a part of a file, in the new text.
    pub lines: Option<LineSpan>,
    /// Why not.
    pub reason: String,
    /// False for prose, comments and layout.
    pub may_change_behaviour: bool,
}

/// How the tests ended on the edited code.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ReviewTests {
    /// They ran, and passed.
    pub passed: bool,
    /// `passed`, or how else they ended.
    pub result: String,
    /// The first failure, in brief.
    pub failure: Option<String>,
}

impl ReviewTests {
    /// `None` if they passed.
    pub fn shortfall(&self) -> Option<String> {
        (!self.passed).then(|| format!("the tests do not pass: {}", self.result))
    }

    pub(super) fn of(checked: &Checked) -> Self {
        let failure = (!checked.passed()).then(|| failure::summary(checked));
        Self { passed: checked.passed(), result: checked.verdict.to_string(), failure }
    }
}

impl JudgedPart {
    /// Its function's name, or else its lines.
    pub fn title(&self) -> String {
        self.function.clone().unwrap_or_else(|| format!("lines {}", self.lines))
    }
}
