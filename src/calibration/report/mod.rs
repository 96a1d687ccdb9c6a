//! An evaluation as one self-contained HTML page.

mod charts;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};

use super::calibrator::Measured;
use super::embedder::Embedder;
use super::forecast::{Forecast, Route};
use super::platt::Curve;
use super::sample::Sample;
use super::{Calibrator, Confidence, Cutoffs, Decision, Evaluation, metrics};
use crate::calibration::score::Score;
use crate::calibration::trace::Traces;
use crate::support::error::Result;
use crate::support::html::{self, chart};
use charts::Estimate;

const PAGE: &str = include_str!("page.html");
const MISTAKES: usize = 10;
const LONGEST_EXCERPT: usize = 3000;
const SCORE_BINS: usize = 20;
const CURVE_POINTS: usize = 50;

type Judged<'a> = (&'a Sample<'a>, Forecast);

impl Calibrator {
    /// Evaluates, and writes the page.
    pub(crate) fn report_with(&self, traces: &Traces, page: &Path, embedder: &dyn Embedder) -> Result<Evaluation> {
        let Measured { set, forecasts, figures } = self.measure(traces, embedder)?;
        let mut rows: Vec<Judged> = set.all().into_iter().zip(forecasts).collect();
        rows.sort_by(|a, b| b.1.probability.total_cmp(&a.1.probability));
        let content = Report { calibrator: self, range: score_range(&rows), rows, figures: &figures }.content();
        html::save(page, PAGE, &content)?;
        Ok(figures)
    }
}

struct Report<'a> {
    calibrator: &'a Calibrator,
    /// Most confident first.
    rows: Vec<Judged<'a>>,
    figures: &'a Evaluation,
    /// The range of the scores.
    range: Range<f64>,
}

impl Report<'_> {
    fn content(&self) -> Value {
        let calibrator = self.calibrator;
        let is_probability = self.rows.iter().all(|(sample, _)| (0.0..=1.0).contains(&sample.evidence.score));
        let is_accepted = |forecast: &Forecast| {
            Cutoffs::default().decide(Confidence(forecast.probability), calibrator.certificate()) == Decision::Accept
        };
        let accepted = &self.rows[..self.rows.partition_point(|(_, forecast)| is_accepted(forecast))];
        let accepted_rows = accepted.len();
        let accepted =
            (accepted_rows > 0).then(|| (weight(accepted) / weight(&self.rows), estimate(0.0, accepted).share));
        json!({
            "name": calibrator.name(),
            "method": calibrator.method(),
            "description": calibrator.description(),
            "choice": calibrator.choice(),
            "certificate": calibrator.certificate().map(ToString::to_string),
            "score": calibrator.score(),
            "figures": self.figures,
            "reliability": charts::reliability("confidence", &binned(&self.rows, |(_, forecast)| forecast.probability)),
            "raw_reliability": is_probability.then(|| charts::reliability(&self.score_label(), &binned(&self.rows, |(sample, _)| sample.evidence.score))),
            "distribution": self.distribution(),
            "precision": charts::precision(&self.precision_curve(), self.figures.base_rate, accepted),
            "accepted": accepted.map(|(_, precision)| (accepted_rows, precision)),
            "clusters": self.clusters(),
            "mistakes": self.rows.iter().filter(|(sample, _)| !sample.correct).take(MISTAKES).map(mistake).collect::<Vec<_>>(),
            "colours": { "correct": chart::css(chart::INK), "wrong": chart::css(chart::WRONG) },
        })
    }

    fn score_label(&self) -> String {
        match self.calibrator.score() {
            Score::Given => "your score".into(),
            score => format!("raw score ({score})"),
        }
    }

    fn distribution(&self) -> String {
        let mut shares = [[0.0; 2]; SCORE_BINS];
        let totals = [false, true].map(|label| weight(self.rows.iter().filter(|(sample, _)| sample.correct == label)));
        for (sample, _) in &self.rows {
            let place = (sample.evidence.score - self.range.start) / (self.range.end - self.range.start);
            let side = usize::from(sample.correct);
            shares[((place * SCORE_BINS as f64) as usize).min(SCORE_BINS - 1)][side] += sample.weight / totals[side];
        }
        charts::distribution(&self.score_label(), self.range.clone(), &shares)
    }

    /// A threshold cannot part rows of equal confidence, so each point takes in all of a tie.
    fn precision_curve(&self) -> Vec<Estimate> {
        let end = |step: usize| {
            let lowest = self.rows[(step * self.rows.len()).div_ceil(CURVE_POINTS) - 1].1.probability;
            self.rows.partition_point(|(_, forecast)| forecast.probability >= lowest)
        };
        let ends: BTreeSet<usize> = (1..=CURVE_POINTS).map(end).collect();
        ends.into_iter()
            .map(|end| estimate(weight(&self.rows[..end]) / weight(&self.rows), &self.rows[..end]))
            .collect()
    }

    fn clusters(&self) -> Option<Value> {
        let local = self.calibrator.0.method.local()?;
        let clusters = local.clusters()?;
        let line = |curve: &Curve| {
            let score = |step: usize| {
                self.range.start + (self.range.end - self.range.start) * step as f64 / CURVE_POINTS as f64
            };
            (0..=CURVE_POINTS).map(|step| (score(step), curve.probability(score(step)))).collect::<Vec<_>>()
        };
        let global = (chart::FAINT, line(&local.global));
        let mut all_curves = vec![global.clone()];
        let mut panels = Vec::new();
        for (index, curve) in clusters.curves.iter().enumerate() {
            let route = Route::Cluster(index);
            let colour = charts::cluster_colour(Some(index));
            let mut rows: Vec<Judged> =
                self.rows.iter().filter(|(_, forecast)| forecast.route == route).copied().collect();
            rows.sort_by(|a, b| a.0.evidence.score.total_cmp(&b.0.evidence.score));
            let mean_score = |rows: &[Judged]| mean(rows, |(sample, _)| sample.evidence.score);
            let observed: Vec<_> =
                rows.chunks(rows.len().div_ceil(4).max(10)).map(|rows| estimate(mean_score(rows), rows)).collect();
            let own = curve.map(|curve| (colour, line(&curve)));
            all_curves.extend(own.clone());
            panels.push(json!({
                "name": route.to_string(),
                "colour": chart::css(colour),
                "training_rows": clusters.of_anchor.iter().filter(|cluster| **cluster == Some(index)).count(),
                "rows": rows.len(),
                "chart": own.map(|own| charts::curves(&self.score_label(), self.range.clone(), &[global.clone(), own], &observed)),
                "example": rows.get(rows.len() / 2).and_then(|(sample, _)| excerpt(sample, 240)),
            }));
        }
        Some(json!({
            "map": charts::cluster_map(&clusters.flattened(), &clusters.of_anchor),
            "curves": charts::curves(&self.score_label(), self.range.clone(), &all_curves, &[]),
            "panels": panels,
        }))
    }
}

/// Never empty, and never so wide that an axis cannot be computed.
fn score_range(rows: &[Judged]) -> Range<f64> {
    let scores = || rows.iter().map(|(sample, _)| sample.evidence.score.clamp(-1e15, 1e15));
    let low = scores().fold(f64::MAX, f64::min);
    let high = scores().fold(f64::MIN, f64::max);
    low..high.max(low + 1e-6 * low.abs().max(1.0))
}

fn binned(rows: &[Judged], value: impl Fn(&Judged) -> f64) -> Vec<Estimate> {
    let mut bins = BTreeMap::<usize, Vec<Judged>>::new();
    rows.iter().for_each(|row| bins.entry(metrics::bin_of(value(row))).or_default().push(*row));
    bins.values().map(|rows| estimate(mean(rows, &value), rows)).collect()
}

fn weight<'a>(rows: impl IntoIterator<Item = &'a Judged<'a>>) -> f64 {
    rows.into_iter().fold(0.0, |sum, (sample, _)| sum + sample.weight)
}

fn mean(rows: &[Judged], value: impl Fn(&Judged) -> f64) -> f64 {
    let total = weight(rows);
    rows.iter().map(|row| value(row) * (row.0.weight / total)).sum()
}

/// The share correct with Wilson's 95% interval. A group counts once, since its rows may rise and fall together.
fn estimate(x: f64, rows: &[Judged]) -> Estimate {
    const Z: f64 = 1.96;
    let share = weight(rows.iter().filter(|(sample, _)| sample.correct)) / weight(rows);
    let groups = rows.iter().map(|(sample, _)| &sample.group).collect::<BTreeSet<_>>().len() as f64;
    let margin = Z * (groups * share * (1.0 - share) + Z * Z / 4.0).sqrt();
    Estimate {
        x,
        share,
        interval: [-margin, margin].map(|side| (groups * share + Z * Z / 2.0 + side) / (groups + Z * Z)),
    }
}

fn mistake((sample, forecast): &Judged) -> Value {
    json!({
        "id": sample.row.id(),
        "confidence": forecast.probability,
        "route": forecast.route.to_string(),
        "score": sample.evidence.score,
        "check": sample.evidence.trace.check,
        "code": excerpt(sample, LONGEST_EXCERPT),
    })
}

fn excerpt(sample: &Sample, longest: usize) -> Option<String> {
    let code = sample.evidence.trace.diff.as_ref().or(sample.evidence.trace.text.as_ref())?;
    Some(code.char_indices().nth(longest).map_or(code.clone(), |(end, _)| format!("{} …", &code[..end])))
}
