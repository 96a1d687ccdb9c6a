//! What further rows cost on this machine, from the times of recent passes. Two cores want short drafts, and many cores long ones.

use std::time::Duration;

/// The weight of the latest pass.
const FORGETTING: f64 = 0.5;
/// A pass that was disturbed counts as if it took at most this many times the expected.
const MOST_SURPRISE: f64 = 2.0;

/// A pass reads the weights once and computes each row, and the two overlap in part. So its time is taken to be the
/// hypotenuse of theirs.
#[derive(Debug, Clone, Copy)]
pub struct PassCost {
    /// The time of reading the weights, as that of computing so many rows.
    pub reading_rows: f64,
}

impl Default for PassCost {
    /// What two cores give.
    fn default() -> Self {
        Self { reading_rows: 6.0 }
    }
}

impl PassCost {
    /// A GPU's pass waits for its kernels to be launched, whatever its rows. Its drafts move the last digits of a
    /// result, so they must not depend on a clock.
    pub const OF_GPU: Self = Self { reading_rows: 128.0 };

    /// In the time of computing one row.
    pub fn of(self, rows: usize) -> f64 {
        self.reading_rows.hypot(rows as f64)
    }
}

#[derive(Default)]
pub struct Pace {
    cost: PassCost,
    row_seconds: Option<f64>,
}

impl Pace {
    /// Reading and computing each take the share of the surprise that they have of the pass.
    pub fn note(&mut self, rows: usize, time: Duration) {
        let expected = self.cost.of(rows);
        let seen = time.as_secs_f64().max(f64::MIN_POSITIVE) / expected;
        let row_seconds = self.row_seconds.get_or_insert(seen);
        let surprise = (seen / *row_seconds).clamp(1.0 / MOST_SURPRISE, MOST_SURPRISE).powf(FORGETTING);
        let computing = (rows as f64 / expected).powi(2);
        *row_seconds *= surprise.powf(computing);
        // Short passes say little about long ones, so the bounds keep noise from carrying it off.
        self.cost.reading_rows = (self.cost.reading_rows * surprise.powf(1.0 - 2.0 * computing)).clamp(2.0, 256.0);
    }

    pub fn pass_cost(&self) -> PassCost {
        self.cost
    }
}
