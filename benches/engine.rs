//! Where a revision's time goes: beside the kernel's best rate, in scores and attention, in loading, and with `--lines`.
//!
//!     cargo bench --bench engine -- [CASES] [--every N] [--model NAME]

mod common;

use std::time::Instant;

use anyhow::Result;
use calibrev::instruments::{self, Tally};
use calibrev::{Case, Options};
use clap::Parser;
use serde::Deserialize;

/// Twins triple the time, so only this share of the cases gets them.
const TWINNED_EVERY: usize = 3;
const LONG_FILE_LINES: usize = 3000;

/// As `config.json` names it.
#[derive(Deserialize)]
struct Shape {
    vocab_size: f64,
    hidden_size: f64,
    intermediate_size: f64,
    num_hidden_layers: f64,
    num_attention_heads: f64,
    num_key_value_heads: f64,
}

impl Shape {
    fn weights_of_layers(&self) -> f64 {
        let keys = self.hidden_size * self.num_key_value_heads / self.num_attention_heads;
        self.num_hidden_layers * self.hidden_size * (2.0 * (self.hidden_size + keys) + 3.0 * self.intermediate_size)
    }
}

#[derive(Default)]
struct Run {
    loading: f64,
    seconds: Vec<f64>,
    /// Of the prompts, less what was cached, and of the replies.
    rows: [usize; 2],
    tally: Tally,
}

fn run<'a>(model: &str, cases: impl IntoIterator<Item = &'a Case>, runs_twins: bool) -> Result<Run> {
    let mut options = Options::default();
    let start = Instant::now();
    options.model = model.into();
    options.allow_unchanged = true;
    let (mut reviser, tally) = instruments::timed_reviser(options, runs_twins)?;
    let mut run = Run { loading: start.elapsed().as_secs_f64(), ..Run::default() };
    for case in cases {
        let start = Instant::now();
        let usage = reviser.revise(case)?.usage;
        run.seconds.push(start.elapsed().as_secs_f64());
        run.rows = [run.rows[0] + usage.prompt_tokens - usage.cached_tokens, run.rows[1] + usage.output_tokens];
    }
    run.tally = *tally.lock().expect("no holder panics");
    Ok(run)
}

/// The case's code as the chosen lines of a file, with `lines` others around them.
fn within_file(case: &Case, lines: usize) -> Result<Case> {
    let mut longer = case.clone();
    let around = common::python_file(lines / 2);
    let first = around.lines().count() + 1;
    longer.lines = Some(format!("{first}:{}", first + case.code.lines().count() - 1).parse()?);
    longer.code = format!("{around}{}\n\n{around}", case.code);
    Ok(longer)
}

fn main() -> Result<()> {
    let workload = common::Workload::parse();
    let model = &workload.model;
    let cases = workload.read()?;
    let Run { mut seconds, rows: [read, written], tally, .. } = run(model, &cases, false)?;
    let total: f64 = seconds.iter().sum();
    println!(
        "{model}: {} cases in {total:.1} s; {read} rows read, {written} written, {} computed",
        cases.len(),
        tally.rows
    );

    // Two operations for each weight. A prompt's rows can skip the head, and attention is not counted.
    let shape: Shape = serde_json::from_slice(&std::fs::read(common::model_file(model, "config.json")?)?)?;
    let head = 2.0 * shape.vocab_size * shape.hidden_size;
    let whole = 2.0 * shape.weights_of_layers() + head;
    let rate = instruments::kernel_rate(Options::default().arithmetic);
    println!("The kernel's best rate is {:.0} GFLOP/s", rate / 1e9);
    for (what, skipped) in [("through every weight", 0.0), ("with no head for the prompts", head)] {
        let floor = (read as f64 * (whole - skipped) + written as f64 * whole) / rate;
        println!("At that rate those rows, {what}, need {floor:.1} s: we take {:.2} times that", total / floor);
    }

    let twinned = run(model, cases.iter().step_by(TWINNED_EVERY), true)?;
    let Tally { twins: [seeing, blind], twinning, .. } = twinned.tally;
    let attention = (seeing - blind) / (twinned.seconds.iter().sum::<f64>() - twinning);
    println!("Reporting attention adds {:.2}%", 100.0 * attention);
    println!(
        "All else outside the passes, with rollout, scores and embedding, adds {:.2}%",
        100.0 * (total / tally.passes - 1.0)
    );

    // The first load has warmed the disk cache.
    seconds.sort_by(f64::total_cmp);
    let loading = twinned.loading;
    let median = seconds[seconds.len() / 2];
    println!(
        "Loading takes {loading:.2} s, {:.0}% of a one-shot revision of the median case",
        100.0 * loading / (loading + median)
    );

    for lines in [0, 100, LONG_FILE_LINES] {
        let Run { seconds, rows: [read, written], .. } = run(model, [&within_file(&cases[0], lines)?], false)?;
        println!("The first case among {lines} other lines: {:.1} s, {read} rows read, {written} written", seconds[0]);
    }
    Ok(())
}
