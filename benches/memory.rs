//! Peak resident memory for one revision of a 300-line file, beside what its parts must take. Linux only.
//!
//!     cargo bench --features peer --bench memory -- [--model NAME]

mod common;

use std::fs;
use std::time::Instant;

use anyhow::Result;
use calibrev::{Case, Options, Reviser};
use candle_transformers::models::llama::LlamaConfig;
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
    let start = Instant::now();
    let usage = Reviser::new(options)?.score(&case, case.code.replace("factor = 30", "factor = 31"))?.usage;
    let peak = common::peak_bytes()?;
    let seconds = start.elapsed().as_secs_f64();

    let config: LlamaConfig = serde_json::from_slice(&fs::read(common::model_file(&model, "config.json")?)?)?;
    let weights = fs::metadata(common::model_file(&model, "model.safetensors")?)?.len() as usize;
    let key_value_width = 2 * config.num_key_value_heads() * config.hidden_size / config.num_attention_heads;
    let cache = 4 * config.num_hidden_layers * key_value_width * (usage.prompt_tokens + usage.output_tokens);
    let blocks = 4 * config.num_hidden_layers * usage.output_tokens * (usage.output_tokens + 1) / 2;
    println!("{model}: {} prompt tokens, {} output tokens, {seconds:.0} s", usage.prompt_tokens, usage.output_tokens);
    for (name, bytes) in
        [("weights", weights), ("key-value cache", cache), ("attention blocks", blocks), ("peak", peak)]
    {
        println!("{name:17} {:6} MB", bytes / 1_000_000);
    }
    println!(
        "the peak, less cache and blocks, is {:.3} times the weights",
        (peak as f64 - (cache + blocks) as f64) / weights as f64
    );
    Ok(())
}
