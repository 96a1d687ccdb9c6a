//! Peak resident memory for one revision of a 300-line file. Linux only.
//!
//!     cargo bench --bench memory -- [--model NAME]

mod common;

use anyhow::Result;
use calibrev::{Case, Options, Reviser};
use clap::Parser;

const LINES: usize = 300;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = Options::default().model)]
    model: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let model = Arguments::parse().model;
    let mut options = Options::default();
    options.model = model.clone();
    options.device = calibrev::Device::Cpu;
    let mut case = Case::new(common::python_file(LINES));
    case.language = Some("python".into());
    // Supplied, so that the reply is sure to be as long as the file. Generating fills the same structures.
    let usage = Reviser::new(options)?.score(&case, case.code.replace("factor = 30", "factor = 31"))?.usage;
    let peak = common::peak_bytes()? / 1_000_000;
    println!(
        "{model}: {} prompt tokens, {} output tokens, a peak of {peak} MB",
        usage.prompt_tokens, usage.output_tokens
    );
    Ok(())
}
