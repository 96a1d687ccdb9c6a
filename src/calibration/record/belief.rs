//! What verdicts say of a workload: a Gaussian belief about how its outcomes depart from a calibrator's confidences.
//!
//! A candidate is correct if `x + slope·x + shift + planted + √ρ·bug + √(1−ρ)·noise` is positive, where `x` is the
//! probit of the calibrator's confidence. With no departure, that happens exactly as often as the calibrator says.
//! Each verdict updates the belief by matching moments, which for a probit has a closed form.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

/// ρ: the share of the chance in an outcome that the candidates of one bug have in common.
const RELATEDNESS: f64 = 0.4;
/// The standard deviations before any verdict.
const SLOPE_SPREAD: f64 = 0.25;
/// It puts a slope of −1, at which a confidence says nothing, within the range.
const UNSKILLED_SLOPE_SPREAD: f64 = 1.0 / NINETY_PERCENT;
const SHIFT_SPREAD: f64 = 0.6;
const POOLED_SHIFT_SPREAD: f64 = 0.8;
const PLANTED_SPREAD: f64 = 1.0;
/// The share of the first variance that each bug adds again, so that a workload that changes is followed.
const DRIFT: f64 = 0.001;
/// The standard deviations on either side that hold nine tenths.
const NINETY_PERCENT: f64 = 1.645;
/// A calibrator's certainty must not make one verdict weigh without bound.
const FURTHEST: f64 = 4.0;

const TERMS: usize = 4;
const BUG: usize = 3;
type Terms = [f64; TERMS];

/// How far a calibrator is trusted before any verdict.
#[derive(Debug, Clone, Copy, Default)]
pub struct Trust {
    /// One that is pooled over other models may be further off.
    pub is_pooled: bool,
    /// The base rate of one that has shown no skill. Its slope turns about that rate, so every range reaches it.
    pub unskilled_rate: Option<f64>,
}

/// How one candidate turned out.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    /// The calibrator's own confidence.
    pub prior: f64,
    pub is_planted: bool,
    pub correct: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub confidence: f64,
    pub range: [f64; 2],
}

impl Estimate {
    pub fn at_most(self, ceiling: f64) -> Self {
        Self { confidence: self.confidence.min(ceiling), range: self.range.map(|end| end.min(ceiling)) }
    }
}

#[derive(Clone)]
pub struct Belief {
    /// Of the slope, the shift, what planted bugs add, and the bug at hand.
    mean: Terms,
    covariance: [Terms; TERMS],
    first_variances: Terms,
    /// The probit that a change of slope leaves in place.
    pivot: f64,
    /// What the precision of the last term would be if the others were known.
    bug_precision: f64,
}

impl Belief {
    pub fn new(Trust { is_pooled, unskilled_rate }: Trust) -> Self {
        let slope = if unskilled_rate.is_some() { UNSKILLED_SLOPE_SPREAD } else { SLOPE_SPREAD };
        let shift = if is_pooled { POOLED_SHIFT_SPREAD } else { SHIFT_SPREAD };
        let first_variances = [slope, shift, PLANTED_SPREAD, 1.0].map(|spread| spread * spread);
        let mut covariance = [[0.0; TERMS]; TERMS];
        (0..TERMS).for_each(|term| covariance[term][term] = first_variances[term]);
        let pivot = unskilled_rate.map_or(0.0, probit);
        Self { mean: [0.0; TERMS], covariance, first_variances, pivot, bug_precision: 1.0 }
    }

    /// Turns to another bug, and learns its outcomes.
    pub fn learn(&mut self, outcomes: &[Outcome]) {
        self.leave_bug();
        for term in 0..BUG {
            self.covariance[term][term] += DRIFT * self.first_variances[term];
        }
        outcomes.iter().for_each(|outcome| self.observe(outcome));
    }

    /// The next estimate is for a bug without verdicts.
    pub fn leave_bug(&mut self) {
        self.mean[BUG] = 0.0;
        self.covariance.iter_mut().for_each(|row| row[BUG] = 0.0);
        self.covariance[BUG] = [0.0, 0.0, 0.0, 1.0];
        self.bug_precision = 1.0;
    }

    /// For a further candidate of the bug that was learnt last.
    pub fn estimate(&self, prior: f64, is_planted: bool) -> Estimate {
        let x = probit(prior);
        let inputs = inputs(x - self.pivot, is_planted);
        let chance = RELATEDNESS / self.bug_precision;
        let variance = (dot(&inputs, &self.covariance_with(&inputs)) - chance).max(0.0);
        let correction = dot(&inputs, &self.mean);
        let scale = (1.0 - RELATEDNESS + chance).sqrt();
        let at = |deviations: f64| Normal::standard().cdf((x + correction + deviations * variance.sqrt()) / scale);
        // The round trip through the probit would cost the last digits.
        let confidence = if correction == 0.0 { prior } else { at(0.0) };
        Estimate { confidence, range: [at(-NINETY_PERCENT).min(confidence), at(NINETY_PERCENT).max(confidence)] }
    }

    fn observe(&mut self, outcome: &Outcome) {
        let x = probit(outcome.prior);
        let inputs = inputs(x - self.pivot, outcome.is_planted);
        let direction = self.covariance_with(&inputs);
        let doubt = dot(&inputs, &direction);
        let variance = doubt + 1.0 - RELATEDNESS;
        let sign = if outcome.correct { 1.0 } else { -1.0 };
        let margin = (sign * (x + dot(&inputs, &self.mean)) / variance.sqrt()).max(-2.0 * FURTHEST);
        let surprise = Normal::standard().pdf(margin) / Normal::standard().cdf(margin);
        let narrowing = surprise * (surprise + margin) / variance;
        for row in 0..TERMS {
            self.mean[row] += sign * direction[row] * surprise / variance.sqrt();
            (0..TERMS)
                .for_each(|column| self.covariance[row][column] -= direction[row] * direction[column] * narrowing);
        }
        self.bug_precision += RELATEDNESS * narrowing / (1.0 - narrowing * doubt);
    }

    fn covariance_with(&self, inputs: &Terms) -> Terms {
        self.covariance.map(|row| dot(&row, inputs))
    }
}

pub fn probit(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability.clamp(0.0, 1.0)).clamp(-FURTHEST, FURTHEST)
}

fn inputs(x: f64, is_planted: bool) -> Terms {
    [x, 1.0, is_planted.into(), RELATEDNESS.sqrt()]
}

fn dot(one: &Terms, other: &Terms) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}
