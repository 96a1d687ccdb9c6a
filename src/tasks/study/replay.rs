//! From a record to what its arm achieved, and at what cost.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::record::{Record, RecordedReply, Test};
use crate::calibration::trace::{Row, Trace, Traces};
use crate::calibration::{Calibrator, Cutoffs, FitOptions, Method};
use crate::search::{SentenceEmbedder, Worth};
use crate::support::error::Result;
use crate::support::hash;

const FOLDS: u64 = 5;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Cost {
    /// Candidates tested.
    pub attempts: usize,
    pub tokens: usize,
    pub seconds: f64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Course {
    /// Up to the first candidate that passes the visible tests, or to the end.
    pub cost: Cost,
    /// Whether that candidate passes the hidden ones. `None` without one.
    pub correct: Option<bool>,
    /// Of the replies written by then.
    pub worths: Vec<Worth>,
    /// False where the arm had no span to rewrite.
    pub took_part: bool,
}

impl Course {
    pub fn is_fixed(&self) -> bool {
        self.correct == Some(true)
    }

    /// Pays for `test`.
    fn passes(&mut self, test: Test) -> bool {
        self.cost.attempts += 1;
        self.cost.seconds += test.seconds;
        self.correct = test.correct.filter(|_| test.passed);
        test.passed
    }
}

/// Writes `round` candidates at a time, and tests each round by falling `confidence`. As in `repair`,
/// the writing stops at `seconds`, and what is written by then is still tested.
pub fn replay(
    replies: &[RecordedReply],
    round: usize,
    seconds: Option<f64>,
    confidence: impl Fn(&RecordedReply) -> f64,
) -> Course {
    let mut course = Course { took_part: !replies.is_empty(), ..Course::default() };
    let mut written = Vec::new();
    let limit = seconds.unwrap_or(f64::INFINITY);
    for (index, reply) in replies.iter().enumerate() {
        // Of a reply that the limit cuts off, only a part is paid for.
        let paid = reply.seconds.min(limit - course.cost.seconds).max(0.0);
        let is_late = paid < reply.seconds;
        course.cost.seconds += paid;
        course.cost.tokens +=
            if is_late { (reply.tokens as f64 * paid / reply.seconds) as usize } else { reply.tokens };
        if !is_late && reply.worth != Worth::Interrupted {
            course.worths.push(reply.worth);
            written.extend(reply.test.filter(|_| !reply.deferred).map(|test| (confidence(reply), test)));
        }
        if written.len() < round && index + 1 < replies.len() {
            continue;
        }
        written.sort_by(|a, b| b.0.total_cmp(&a.0));
        if written.drain(..).any(|(_, test)| course.passes(test)) {
            return course;
        }
    }
    for test in replies.iter().filter(|reply| reply.deferred).filter_map(|reply| reply.test) {
        if course.cost.seconds >= limit || course.passes(test) {
            break;
        }
    }
    course
}

/// A candidate: its program's id and its rank.
type Key = (String, usize);

/// Each candidate's confidence, from a calibrator fitted on other groups only.
///
/// A fold that admits no fit is left out, and the reason is returned.
pub fn confidences(records: &[&Record]) -> Result<(HashMap<Key, f64>, Option<String>)> {
    let traces = |is_wanted: &dyn Fn(u64) -> bool| {
        let path: Arc<Path> = Path::new("the study's candidates").into();
        let chosen = records.iter().filter(|record| is_wanted(hash::seed([&record.group]) % FOLDS));
        let traces = chosen.flat_map(|record| &record.replies).filter_map(|reply| reply.trace.clone());
        Traces { rows: (1..).zip(traces).map(|(line, trace)| Row::new(trace, line, path.clone(), line)).collect() }
    };
    let mut found = HashMap::new();
    let mut fault = None;
    let options = FitOptions { method: Method::Combined, ..FitOptions::default() };
    let embedder = SentenceEmbedder { offline: options.offline };
    for fold in 0..FOLDS {
        let own = traces(&|other| other == fold);
        match Calibrator::fit_with(&traces(&|other| other != fold), &options, &embedder) {
            Ok(calibrator) => {
                let judged = own.rows.iter().zip(calibrator.apply_with(&own, Cutoffs::default(), &embedder)?);
                found.extend(
                    judged.filter_map(|(row, judged)| Some((key(&row.trace)?, judged.confidence?.probability()))),
                );
            }
            Err(error) => fault = fault.or((!own.rows.is_empty()).then(|| error.to_string())),
        }
    }
    Ok((found, fault))
}

pub fn key(trace: &Trace) -> Option<Key> {
    trace.id.clone().zip(trace.rank)
}
