//! What `benches/engine.rs` measures inside the engine. It is no part of the API, and may change at any time.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use rayon::prelude::*;

use super::reviser::Reviser;
use crate::engine::decode::{Forward, Observation, Pass, PassCost, Passed, Summary};
use crate::engine::model::{self, Arithmetic, Kernel};
use crate::search::Options;
use crate::support::error::{Error, Result};

/// What the passes of a model took.
#[derive(Default, Clone, Copy)]
pub struct Tally {
    /// The seconds of all passes.
    pub passes: f64,
    /// The rows that they carried.
    pub rows: usize,
    /// The passes that report attention, each run again with the report and without it.
    pub twins: [f64; 2],
    /// All that the twins took.
    pub twinning: f64,
}

struct Timed {
    model: Box<dyn Forward>,
    tally: Arc<Mutex<Tally>>,
    runs_twins: bool,
}

impl Forward for Timed {
    fn forward(&self, passes: Vec<Pass>) -> Result<Vec<Passed>> {
        let mut tally = self.tally.lock().expect("no holder panics");
        let start = Instant::now();
        if self.runs_twins && passes[0].observed > 0 {
            // Whichever runs second finds warmer caches, so they take turns.
            for is_blind in [passes[0].position % 2, 1 - passes[0].position % 2] {
                let reply_start = [passes[0].reply_start, usize::MAX][is_blind];
                let twin = Pass { reply_start, ..passes[0].clone() };
                let start = Instant::now();
                self.model.forward(vec![twin])?;
                tally.twins[is_blind] += start.elapsed().as_secs_f64();
            }
        }
        tally.twinning += start.elapsed().as_secs_f64();
        tally.rows += passes[0].tokens.len();
        let start = Instant::now();
        let passed = self.model.forward(passes);
        tally.passes += start.elapsed().as_secs_f64();
        passed
    }

    fn summarise(&self, observations: &[Observation]) -> Result<Summary> {
        self.model.summarise(observations)
    }

    fn pass_cost(&self) -> PassCost {
        self.model.pass_cost()
    }
}

/// A reviser with its weights loaded, and the times of its passes.
pub fn timed_reviser(options: Options, runs_twins: bool) -> Result<(Reviser, Arc<Mutex<Tally>>)> {
    let reviser = Reviser::new(options)?;
    let tally = Arc::<Mutex<Tally>>::default();
    let local = reviser.searcher().generator().local().ok_or_else(|| Error::Input("it needs a local model".into()))?;
    local.run_on(Box::new(Timed { model: local.load_weights()?, tally: tally.clone(), runs_twins }));
    Ok((reviser, tally))
}

/// Operations a second on all cores, at the best of ten tries.
pub fn kernel_rate(arithmetic: Arithmetic) -> f64 {
    let rate = |_| {
        let kernel = Kernel::available()[0];
        let start = Instant::now();
        let operations: usize = (0..rayon::current_num_threads())
            .into_par_iter()
            .map(|_| model::exercise(kernel, arithmetic, 50_000))
            .sum();
        operations as f64 / start.elapsed().as_secs_f64()
    };
    (0..10).map(rate).fold(0.0, f64::max)
}
