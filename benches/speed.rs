//! Whole greedy revisions by three engines, taking turns case by case so that a drifting machine favours none.
//!
//!     cargo bench --features peer --bench speed -- [CASES] [--every N] [--model NAME]

mod common;

use std::time::Instant;

use anyhow::{Result, ensure};
use calibrev::{Case, Options, Outcome, Reviser};
use candle_core::{D, DType, Device, Tensor};
use candle_transformers::models::llama::{Cache, Config, Llama, LlamaConfig};
use clap::Parser;

/// candle-transformers' Llama in f32.
struct Stock {
    llama: Llama,
    empty_cache: Cache,
}

impl Stock {
    fn load(model: &str) -> Result<Self> {
        let config: LlamaConfig = serde_json::from_slice(&std::fs::read(common::model_file(model, "config.json")?)?)?;
        let config: Config = config.into_config(false);
        let tensors = candle_core::safetensors::load(common::model_file(model, "model.safetensors")?, &Device::Cpu)?;
        let llama = Llama::load(candle_nn::VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config)?;
        Ok(Self { llama, empty_cache: Cache::new(true, DType::F32, &config, &Device::Cpu)? })
    }

    /// `length` greedy tokens with their log-probabilities. It computes no attention mass.
    fn generate(&self, prompt: &[u32], length: usize) -> Result<Vec<(u32, f32)>> {
        let mut cache = self.empty_cache.clone();
        let mut input = prompt.to_vec();
        let mut position = 0;
        let mut tokens = Vec::new();
        while tokens.len() < length {
            let logits =
                self.llama.forward(&Tensor::new(&input[..], &Device::Cpu)?.unsqueeze(0)?, position, &mut cache)?;
            let logprobs = candle_nn::ops::log_softmax(&logits.squeeze(0)?, D::Minus1)?;
            let id = logprobs.argmax(0)?.to_scalar::<u32>()?;
            tokens.push((id, logprobs.get(id as usize)?.to_scalar()?));
            position += input.len();
            input = vec![id];
        }
        Ok(tokens)
    }
}

#[derive(Default)]
struct Tally {
    seconds: f64,
    passes: usize,
}

impl Tally {
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.seconds += start.elapsed().as_secs_f64();
        result
    }

    fn revise(&mut self, reviser: &mut Reviser, case: &Case) -> Result<Outcome> {
        let outcome = self.time(|| reviser.revise(case))?;
        self.passes += outcome.usage.passes;
        Ok(outcome)
    }
}

fn warm_reviser(model: &str, draft: bool) -> Result<Reviser> {
    let mut options = Options::default();
    options.model = model.into();
    options.device = calibrev::Device::Cpu;
    options.draft = draft;
    options.allow_unchanged = true;
    let mut reviser = Reviser::new(options)?;
    reviser.score(&Case::new("a"), "b")?;
    Ok(reviser)
}

fn main() -> Result<()> {
    let arguments = common::Workload::parse();
    let cases = arguments.read()?;
    let mut drafting = warm_reviser(&arguments.model, true)?;
    let mut plain = warm_reviser(&arguments.model, false)?;
    let stock = Stock::load(&arguments.model)?;

    let [mut by_drafting, mut by_plain, mut by_stock] = <[Tally; 3]>::default();
    let mut prompt_tokens = 0;
    let mut output_tokens = 0;
    let mut same_as_stock = 0;
    for case in &cases {
        let outcome = by_drafting.revise(&mut drafting, case)?;
        ensure!(by_plain.revise(&mut plain, case)?.revisions == outcome.revisions, "drafting changed an answer");
        let ours = &outcome.revisions[0].tokens;
        // One more token, since an engine must see the closing fence to know that it is done.
        let theirs = by_stock.time(|| stock.generate(&outcome.prompt_ids, ours.len() + 1))?;
        by_stock.passes += theirs.len();
        let agrees = |(ours, theirs): (&calibrev::Token, &(u32, f32))| {
            ours.id == theirs.0 && (ours.logprob - f64::from(theirs.1)).abs() < 1e-3
        };
        same_as_stock += usize::from(ours.iter().zip(&theirs).all(agrees));
        prompt_tokens += outcome.usage.prompt_tokens;
        output_tokens += ours.len();
    }

    println!(
        "{}: {} cases, {prompt_tokens} prompt tokens, {output_tokens} output tokens",
        arguments.model,
        cases.len()
    );
    println!("{:24} {:>8} {:>7} {:>15}", "engine", "seconds", "passes", "times as slow");
    for (name, tally) in
        [("calibrev", &by_drafting), ("calibrev --no-draft", &by_plain), ("candle-transformers f32", &by_stock)]
    {
        println!("{name:24} {:8.1} {:7} {:15.2}", tally.seconds, tally.passes, tally.seconds / by_drafting.seconds);
    }
    println!(
        "--no-draft gave the same bits every time; candle-transformers the same tokens, within 1e-3, in {same_as_stock} cases"
    );
    Ok(())
}
