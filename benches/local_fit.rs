//! A local fit with its whole search, at 2,000 rows and at ten times that, and the cost of one row afterwards.
//!
//!     cargo bench --bench local_fit
//!     python benches/local_fit_peer.py target/tmp/rows-2000.jsonl target/tmp/rows-2000.calibrator.json

mod common;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use calibrev::{Calibrator, Cutoffs, FitOptions, Method, Traces};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

const KINDS: usize = 6;
/// As the sentence embedder gives.
const DIMENSIONS: usize = 384;

/// Kinds of row that lie apart, each with its own curve. Four rows make a group.
fn write_rows(count: usize) -> Result<PathBuf> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("rows-{count}.jsonl"));
    let mut file = BufWriter::new(File::create(&path)?);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let centers: Vec<Vec<f32>> =
        (0..KINDS).map(|_| (0..DIMENSIONS).map(|_| random.random_range(-0.5..0.5)).collect()).collect();
    for index in 0..count {
        let kind = index / 4 % KINDS;
        let score = random.random::<f64>();
        let embedding: Vec<f64> = centers[kind]
            .iter()
            .map(|value| (1e4 * f64::from(value + random.random_range(-1.0..1.0))).round() / 1e4)
            .collect();
        let correct = random.random_bool(1.0 / (1.0 + (0.7 * kind as f64 - 4.0 * score).exp()));
        writeln!(
            file,
            "{}",
            json!({ "group": index / 4, "score": score, "correct": correct, "embedding": embedding })
        )?;
    }
    file.flush()?;
    Ok(path)
}

fn main() -> Result<()> {
    let mut options = FitOptions::default();
    options.method = Method::Local;
    // The smaller comes first, since the peak only rises.
    for count in [2000, 20_000] {
        let path = write_rows(count)?;
        let start = Instant::now();
        let traces = Traces::read([&path])?;
        let calibrator = Calibrator::fit(&traces, &options)?;
        let seconds = start.elapsed().as_secs_f64();
        let megabytes = common::peak_bytes()? / 1_000_000;
        calibrator.save(path.with_extension("calibrator.json"))?;

        // `apply` takes rows one at a time, on one thread.
        let start = Instant::now();
        calibrator.apply(&traces, Cutoffs::default())?;
        let milliseconds = 1000.0 * start.elapsed().as_secs_f64() / count as f64;
        let brier = calibrator.cross_validation().brier;
        println!(
            "{count:6} rows: fit {seconds:.1} s, peak {megabytes} MB, Brier {brier:.4} out of fold; one row {milliseconds:.3} ms"
        );
        println!("             {}", calibrator.description());
    }
    Ok(())
}
