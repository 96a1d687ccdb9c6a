//! What the benchmarks share.

// Each benchmark compiles this by itself, and uses only a part.
#![allow(dead_code)]

use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(clap::Parser)]
pub struct Workload {
    #[arg(default_value = "examples/cases.jsonl")]
    cases: PathBuf,
    /// Take every Nth case
    #[arg(long, default_value = "1")]
    every: std::num::NonZeroUsize,
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-360M-Instruct")]
    pub model: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Workload {
    pub fn read(&self) -> Result<Vec<calibrev::Case>> {
        let text = std::fs::read_to_string(&self.cases)?;
        Ok(text.lines().step_by(self.every.get()).map(serde_json::from_str).collect::<Result<_, _>>()?)
    }
}

/// A file of a model that has a manifest in `models/`, from the cache that the engine fills.
pub fn model_file(model: &str, file: &str) -> Result<PathBuf> {
    let (owner, name) = hf_hub::split_id(model);
    let manifest = format!("{}/models/{}.json", env!("CARGO_MANIFEST_DIR"), name.to_lowercase());
    let manifest: serde_json::Value = serde_json::from_slice(&std::fs::read(&manifest).context(manifest)?)?;
    let repository = hf_hub::HFClientSync::new()?.model(owner, name);
    let revision = manifest["revision"].as_str().context("the manifest pins no revision")?;
    Ok(repository.download_file().filename(file).revision(revision).local_files_only(true).send()?)
}

/// This process's peak resident memory.
pub fn peak_bytes() -> Result<usize> {
    memory_bytes("self", "VmHWM")
}

/// A line of a process's status. Linux only.
pub fn memory_bytes(process: &str, field: &str) -> Result<usize> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).context("no such field")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<usize>()? * 1024)
}

pub fn python_file(lines: usize) -> String {
    let function = |step: usize| {
        format!(
            "def scale_by_{step}(values):\n    factor = {step}\n    return [factor * value for value in values]\n\n\n"
        )
    };
    (0..lines / 5).map(function).collect()
}
