//! What the benchmarks share.

// Each benchmark compiles this by itself, and uses only a part.
#![allow(dead_code)]

use std::path::PathBuf;

use anyhow::{Context, Result};

/// A file of a model that has a manifest in `models/`, from the cache that the engine fills.
pub fn model_file(model: &str, file: &str) -> Result<PathBuf> {
    let (owner, name) = hf_hub::split_id(model);
    let manifest = format!("{}/models/{}.json", env!("CARGO_MANIFEST_DIR"), name.to_lowercase());
    let manifest: serde_json::Value = serde_json::from_slice(&std::fs::read(&manifest).context(manifest)?)?;
    let repository = hf_hub::HFClientSync::new()?.model(owner, name);
    let revision = manifest["revision"].as_str().context("the manifest pins no revision")?;
    Ok(repository.download_file().filename(file).revision(revision).local_files_only(true).send()?)
}

/// This process's peak resident memory. Linux only.
pub fn peak_bytes() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<usize>()? * 1024)
}
