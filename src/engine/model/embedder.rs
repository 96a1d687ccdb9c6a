//! A small sentence embedder, for rows that carry only text.

use std::collections::HashMap;
use std::sync::OnceLock;

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use rayon::prelude::*;
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::{Bert, Config};
use super::location::Location;
use crate::support::error::{Error, Result};
use crate::support::files;

/// Stored calibrators depend on these exact weights.
const REVISION: &str = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41";
/// As in sentence-transformers.
const MAX_TOKENS: usize = 256;
/// Far more than `MAX_TOKENS` tokens can span. It keeps a huge text from being tokenized whole.
const MAX_CHARACTERS: usize = 20_000;

pub struct TextEmbedder {
    tokenizer: Tokenizer,
    model: Bert,
}

impl TextEmbedder {
    pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// Loaded once for the process, after a download if need be.
    pub fn shared(offline: bool) -> Result<&'static Self> {
        static SHARED: OnceLock<TextEmbedder> = OnceLock::new();
        match SHARED.get() {
            Some(embedder) => Ok(embedder),
            None => Self::load(offline).map(|embedder| SHARED.get_or_init(|| embedder)),
        }
    }

    /// Each text runs alone, without padding, so that its embedding does not depend on the others.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut distinct = texts.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let embedded: HashMap<_, _> =
            distinct.into_par_iter().map(|text| Ok((text, self.embed_one(text)?))).collect::<Result<_>>()?;
        Ok(texts.iter().map(|text| embedded[text].clone()).collect())
    }

    fn load(offline: bool) -> Result<Self> {
        let location = Location::on_hub(Self::NAME, REVISION, offline, false)?;
        let config: Config = files::read_json(&location.require("config.json")?)?;
        let path = location.require("tokenizer.json")?;
        let mut tokenizer = Tokenizer::from_file(&path).map_err(|error| Error::file(&path, error))?;
        let truncation = TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|error| Error::file(&path, error))?;
        let path = location.require("model.safetensors")?;
        let tensors = candle_core::safetensors::load(&path, &Device::Cpu).map_err(|error| Error::file(&path, error))?;
        Ok(Self {
            tokenizer,
            model: Bert::load(&VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config)?,
        })
    }

    /// The mean of the tokens' states, at unit length.
    fn embed_one(&self, text: &str) -> Result<Vec<f32>> {
        let start: String = text.trim_start().chars().take(MAX_CHARACTERS).collect();
        let encoding = self.tokenizer.encode_fast(start, true).map_err(|error| Error::Engine(error.to_string()))?;
        let mean = self.model.states(encoding.get_ids())?.mean(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}
