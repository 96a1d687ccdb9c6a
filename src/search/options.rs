//! A reviser's settings.

use std::path::PathBuf;

use crate::calibration::record::RecordPlace;
use crate::calibration::{Calibrator, Cutoffs};
use crate::engine::model::{Arithmetic, Device, Manifest};
use crate::engine::upstream::Upstream;

/// How a [`Reviser`](crate::Reviser) runs. Start from `Options::default()`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// A name on the Hugging Face hub, a folder, or a GGUF file.
    pub model: String,
    /// A file with a Jinja template, in place of the model's own. A calibrator holds for one template only.
    pub chat_template: Option<PathBuf>,
    /// Generate on this server, and load no model.
    pub upstream: Option<Upstream>,
    /// By default a GPU, if the build and the machine have one.
    pub device: Device,
    /// By default the fast one.
    pub arithmetic: Arithmetic,
    /// 0 means one for each core.
    pub threads: usize,
    /// The most memory for the whole process, or on a GPU for the model, where the system's limits allow more.
    pub max_memory_bytes: Option<u64>,
    /// On a CPU, keep the packed weights in this folder. Later processes then start sooner, and share them.
    pub weights_cache: Option<PathBuf>,
    /// Verify many guessed tokens in each pass. On a CPU this changes nothing but the time.
    pub draft: bool,
    /// Return the plain greedy answer, even where it changes nothing.
    pub allow_unchanged: bool,
    /// The longest reply. By default, twice the code's tokens and 128 more.
    pub max_tokens: Option<usize>,
    /// How much of the file around [`Case::lines`](crate::Case::lines) the model sees.
    pub context_tokens: usize,
    /// Used instead of the shipped calibrators. A request that it does not fit is an error.
    pub calibrator: Option<Calibrator>,
    /// Where a confidence becomes a decision.
    pub cutoffs: Cutoffs,
    /// Where the verdicts that correct the confidences are kept.
    pub record: RecordPlace,
    /// Whose verdicts those are.
    pub workload: String,
    /// Use only files that are already in the cache.
    pub offline: bool,
    /// Draw a bar on stderr during downloads.
    pub show_progress: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            model: Manifest::default_model().name.clone(),
            chat_template: None,
            upstream: None,
            device: Device::Auto,
            arithmetic: Arithmetic::default(),
            threads: 0,
            max_memory_bytes: None,
            weights_cache: None,
            draft: true,
            allow_unchanged: false,
            max_tokens: None,
            context_tokens: 512,
            calibrator: None,
            cutoffs: Cutoffs::default(),
            record: RecordPlace::default(),
            workload: "default".into(),
            offline: false,
            show_progress: false,
        }
    }
}
