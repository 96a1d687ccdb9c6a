//! What further rows cost on this machine, from the times of recent passes. Two cores want short drafts, and a GPU long ones.

use std::time::Duration;

/// Every kernel takes this many rows in little more than the time of one.
pub const TILE: usize = 6;
/// The tile cost until a short and a long pass have been timed. It is what two cores give.
pub const USUAL_TILE_COST: f64 = 0.75;
/// At a higher cost no long pass would be tried, and one slow pass could never be outweighed.
const HIGHEST_TILE_COST: f64 = 0.88;
/// The weight of the latest pass.
const FORGETTING: f64 = 0.25;

#[derive(Default)]
pub struct Pace {
    /// Seconds for a pass of one full tile.
    short: Option<f64>,
    /// The tiles and the seconds of a long pass.
    long: [Option<f64>; 2],
}

impl Pace {
    pub fn note(&mut self, rows: usize, time: Duration) {
        let blend = |mean: &mut Option<f64>, value: f64| {
            *mean = Some(mean.map_or(value, |mean| mean + FORGETTING * (value - mean)))
        };
        if rows == TILE {
            blend(&mut self.short, time.as_secs_f64());
        } else if rows >= 2 * TILE {
            blend(&mut self.long[0], rows as f64 / TILE as f64);
            blend(&mut self.long[1], time.as_secs_f64());
        }
    }

    /// The time that one more tile adds to a pass, as a share of a pass of one tile.
    pub fn tile_cost(&self) -> f64 {
        let Self { short: Some(short), long: [Some(tiles), Some(long)] } = *self else { return USUAL_TILE_COST };
        ((long / short - 1.0) / (tiles - 1.0)).clamp(0.0, HIGHEST_TILE_COST)
    }
}
