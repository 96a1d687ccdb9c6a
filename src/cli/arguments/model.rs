//! Flags that choose the model and how it runs.

use std::path::PathBuf;
use std::time::Duration;

use calibrev::{Arithmetic, Calibrator, Cutoffs, Device, Error, Options, RecordPlace, Reviser, Upstream};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::values::{seconds, within};

const MODEL: &str = "Model";
const UPSTREAM: &str = "Another engine";

#[derive(Args)]
pub struct ModelArguments {
    #[arg(long, env = "CALIBREV_MODEL", help_heading = MODEL, help = format!(
        "A name on the Hugging Face hub, a folder, a GGUF file (on the hub, OWNER/NAME/FILE.gguf), or a model of --upstream [default: {}]", Options::default().model
    ))]
    model: Option<String>,
    /// A Jinja chat template, in place of the model's own; it needs a calibrator of its own
    #[arg(long, value_name = "FILE", env = "CALIBREV_CHAT_TEMPLATE", help_heading = MODEL)]
    chat_template: Option<PathBuf>,
    /// Where the model runs; `auto` takes a GPU if this is a CUDA build and one answers
    #[arg(long, env = "CALIBREV_DEVICE", default_value = "auto", help_heading = MODEL)]
    device: Device,
    /// Whether activations are rounded; a calibrator that was fitted under one serves the other too
    #[arg(long, env = "CALIBREV_ARITHMETIC", default_value = "fast", help_heading = MODEL)]
    arithmetic: Arithmetic,
    /// How many threads run the model on a CPU [default: one for each core]
    #[arg(long, value_name = "N", env = "CALIBREV_THREADS", value_parser = within(1024), help_heading = MODEL)]
    threads: Option<usize>,
    /// The most memory for the process, weights included; requests wait their turn for it
    ///
    /// By default it is the tightest of the free memory, the cgroup's limit, `ulimit -d` and `ulimit -v`, or on a GPU
    /// its free memory. Requests share what is left after the weights, 64 MiB and a twentieth.
    #[arg(long, value_name = "MIB", env = "CALIBREV_MAX_MEMORY", value_parser = within(1 << 30), help_heading = MODEL)]
    max_memory: Option<usize>,
    /// Keep the packed weights in this folder, so that later commands start sooner and share them in memory
    ///
    /// It takes as much disk as the weights take memory, again for each model and arithmetic. Delete it at any time.
    #[arg(long, value_name = "DIR", env = "CALIBREV_WEIGHTS_CACHE", help_heading = MODEL)]
    weights_cache: Option<PathBuf>,
    /// Decode one token in each pass: slower, and on a CPU with the same result
    #[arg(long, env = "CALIBREV_NO_DRAFT", value_parser = BoolishValueParser::new(), help_heading = MODEL)]
    no_draft: bool,
    /// Give the plain greedy answer, even where it changes nothing
    #[arg(long, env = "CALIBREV_ALLOW_UNCHANGED", value_parser = BoolishValueParser::new(), help_heading = MODEL)]
    allow_unchanged: bool,
    /// A file that `fit` wrote, or a name from `calibrev calibrators` [default: the first that fits the model and the task]
    #[arg(long, value_name = "FILE", env = "CALIBREV_CALIBRATOR", help_heading = MODEL)]
    pub calibrator: Option<PathBuf>,
    /// The longest reply [default: twice the code's tokens, and 128 more]
    #[arg(long, value_name = "N", env = "CALIBREV_MAX_TOKENS", value_parser = within(1 << 30), help_heading = MODEL)]
    max_tokens: Option<usize>,
    /// How many tokens of the file the model sees around --lines or --function
    #[arg(long, value_name = "N", env = "CALIBREV_CONTEXT_TOKENS", default_value_t = Options::default().context_tokens, help_heading = MODEL)]
    context_tokens: usize,
    #[arg(from_global)]
    pub offline: bool,
    /// Generate on this OpenAI-compatible server, and score and calibrate here
    ///
    /// calibrev asks it for no thinking, and sends neutral values for `top_k` and the penalties, which a server may
    /// otherwise take from the model's generation config. If the first request is refused, it is sent again without the
    /// fields that the refusal names, or with `max_completion_tokens`.
    ///
    /// Further candidates are samples at temperature 0.8. So are the replies after a first one that changes nothing,
    /// until four in a row are useless. A server that reports probabilities after temperature is noticed by comparing a
    /// sample with the greedy reply, and is then sampled at temperature 1; at a temperature that you chose, its samples
    /// have no scores.
    ///
    /// With --lines or --function, the model rewrites the whole window, and only the span is kept and scored.
    #[arg(long, value_name = "URL", env = "CALIBREV_UPSTREAM", hide_env_values = true, help_heading = UPSTREAM)]
    upstream: Option<String>,
    /// The upstream server's API key
    #[arg(long, value_name = "KEY", env = "CALIBREV_UPSTREAM_KEY", hide_env_values = true, help_heading = UPSTREAM)]
    upstream_key: Option<String>,
    /// How long to wait for one reply [default: 120]
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_UPSTREAM_TIMEOUT", value_parser = seconds, help_heading = UPSTREAM)]
    upstream_timeout: Option<Duration>,
    /// How often to try again after a time-out, a failed connection, or a status of 408, 429 or 5xx [default: 2]
    ///
    /// The pause starts at half a second and doubles, or is what `Retry-After` names, up to 30 s. After the last try
    /// the exit status is 3, though `revise` and the server return any earlier candidates with a warning. In `run`, a
    /// case that is refused with 400, 413 or 422 becomes a row with an `error`, and any other fault stops the job.
    #[arg(long, value_name = "N", env = "CALIBREV_UPSTREAM_RETRIES", value_parser = 0..=20, help_heading = UPSTREAM)]
    upstream_retries: Option<i64>,
}

impl ModelArguments {
    pub fn reviser(&self, cutoffs: Cutoffs, record_and_workload: (RecordPlace, String)) -> Result<Reviser, Error> {
        let mut options = self.options(cutoffs)?;
        (options.record, options.workload) = record_and_workload;
        Reviser::new(options)
    }

    pub fn options(&self, cutoffs: Cutoffs) -> Result<Options, Error> {
        let mut options = Options::default();
        options.model = self.model.clone().unwrap_or(options.model);
        options.chat_template = self.chat_template.clone();
        options.upstream = self.upstream.as_ref().map(|url| {
            let mut upstream = Upstream::new(url);
            upstream.model = self.model.clone();
            upstream.api_key = self.upstream_key.clone();
            upstream.timeout = self.upstream_timeout.unwrap_or(upstream.timeout);
            upstream.retries = self.upstream_retries.map_or(upstream.retries, |retries| retries as u32);
            upstream
        });
        options.device = self.device;
        options.arithmetic = self.arithmetic;
        options.threads = self.threads.unwrap_or(options.threads);
        options.max_memory_bytes = self.max_memory.map(|mebibytes| (mebibytes as u64) << 20);
        options.weights_cache = self.weights_cache.clone();
        options.draft = !self.no_draft;
        options.allow_unchanged = self.allow_unchanged;
        options.calibrator = self.calibrator.as_deref().map(Calibrator::named).transpose()?;
        options.cutoffs = cutoffs;
        options.max_tokens = self.max_tokens;
        options.context_tokens = self.context_tokens;
        options.offline = self.offline;
        options.show_progress = true;
        Ok(options)
    }
}
