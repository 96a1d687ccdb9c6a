//! What each further candidate costs, beside the first. The two requests take turns case by case.
//!
//!     cargo bench --bench candidates -- [CASES] [--every N] [--model NAME]

mod common;

use std::time::Instant;

use anyhow::Result;
use calibrev::{Case, Options, Reviser};
use clap::Parser;

const CANDIDATES: usize = 4;

fn main() -> Result<()> {
    let workload = common::Workload::parse();
    let mut options = Options::default();
    options.model = workload.model.clone();
    // One each, so that neither finds the other's prompt in its cache.
    let mut revisers = [Reviser::new(options.clone())?, Reviser::new(options)?];
    revisers.iter_mut().try_for_each(|reviser| reviser.score(&Case::new("a"), "b").map(drop))?;

    let cases = workload.read()?;
    let mut seconds = [0.0; 2];
    let mut found = [0; 2];
    for case in &cases {
        for (side, count) in [1, CANDIDATES].into_iter().enumerate() {
            let mut case = case.clone();
            let start = Instant::now();
            case.candidates = Some(count);
            found[side] += revisers[side].revise(&case)?.revisions.len();
            seconds[side] += start.elapsed().as_secs_f64();
        }
    }
    let first = seconds[0] / found[0] as f64;
    let further = (seconds[1] - seconds[0]) / (found[1] - found[0]) as f64;
    println!("{} cases, {} further candidates", cases.len(), found[1] - found[0]);
    println!("the first takes {first:.2} s, and each further one {further:.2} s: {:.2} of the first", further / first);
    Ok(())
}
