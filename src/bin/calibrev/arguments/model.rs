//! Flags of the commands that run the model.

use std::path::PathBuf;

use calibrev::{Calibrator, Cutoffs, Device, Error, LineSpan, Options, Reviser, Shard};
use clap::Args;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};

use super::{CutoffArguments, probability};

const MODEL: &str = "Model";

#[derive(Args)]
pub struct ReviseArguments {
    #[command(flatten)]
    pub request: RequestArguments,
    /// Save the revision over FILE, if it is a real change
    #[arg(long, env = "CALIBREV_WRITE", value_parser = BoolishValueParser::new())]
    pub write: bool,
    /// With --write, save only at this confidence or above
    #[arg(long, value_name = "P", env = "CALIBREV_MIN_CONFIDENCE", value_parser = probability)]
    pub min_confidence: Option<f64>,
}

#[derive(Args)]
pub struct ScoreArguments {
    #[command(flatten)]
    pub request: RequestArguments,
    /// The whole file after the edit, or - for stdin
    pub revised: PathBuf,
}

#[derive(Args)]
pub struct RequestArguments {
    /// The code, or - for stdin
    pub file: PathBuf,
    /// A bug report, scanner finding or review comment
    #[arg(short, long, value_name = "TEXT", env = "CALIBREV_INSTRUCTION", allow_hyphen_values = true)]
    pub instruction: Option<String>,
    /// repair, vulnerability, refinement or your own name; it selects the calibrator [default: repair]
    #[arg(long, env = "CALIBREV_TASK")]
    pub task: Option<String>,
    /// The code's language [default: by the file's extension]
    #[arg(long, env = "CALIBREV_LANGUAGE")]
    pub language: Option<String>,
    /// Only these lines, counted from 1, both ends included
    #[arg(long, value_name = "A:B", env = "CALIBREV_LINES")]
    pub lines: Option<LineSpan>,
    /// Add the prompt's ids and every scored token to the output
    #[arg(long, env = "CALIBREV_TOKENS", value_parser = BoolishValueParser::new())]
    pub tokens: bool,
    #[command(flatten)]
    pub cutoffs: CutoffArguments,
    #[command(flatten)]
    pub model: ModelArguments,
}

#[derive(Args)]
pub struct RunArguments {
    /// Files with one JSON case on each line
    #[arg(required = true)]
    pub cases: Vec<PathBuf>,
    /// The traces file; cases that it already holds are skipped
    #[arg(short, long, value_name = "TRACES", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// Take every Nth case from the Ith, counting from 0
    #[arg(long, value_name = "I/N", env = "CALIBREV_SHARD")]
    pub shard: Option<Shard>,
    /// Label by this shell command instead of the cases' tests; {} is the revised file, and exit 0 passes
    #[arg(long, value_name = "CMD", env = "CALIBREV_CHECK")]
    pub check: Option<String>,
    /// Time limit for one run of the tests [default: 20]
    #[arg(long, value_name = "SECONDS", env = "CALIBREV_TIMEOUT", value_parser = within(1_000_000))]
    pub timeout: Option<usize>,
    /// Memory limit for each process of the tests [default: 2048]
    #[arg(long, value_name = "MIB", env = "CALIBREV_MEMORY_LIMIT", value_parser = within(1 << 30))]
    pub memory_limit: Option<usize>,
    /// Limit on what the tests print [default: 1024]
    #[arg(long, value_name = "KIB", env = "CALIBREV_OUTPUT_LIMIT", value_parser = within(1 << 30))]
    pub output_limit: Option<usize>,
    /// Keep code out of the traces
    #[arg(long, env = "CALIBREV_NO_TEXT", value_parser = BoolishValueParser::new())]
    pub no_text: bool,
    #[command(flatten)]
    pub model: ModelArguments,
}

#[derive(Args)]
pub struct ModelArguments {
    /// A name on the Hugging Face hub, or a folder
    #[arg(long, env = "CALIBREV_MODEL", default_value_t = Options::default().model, help_heading = MODEL)]
    model: String,
    #[arg(long, env = "CALIBREV_DEVICE", default_value = "auto", help_heading = MODEL)]
    device: Device,
    /// [default: one for each core]
    #[arg(long, value_name = "N", env = "CALIBREV_THREADS", value_parser = within(1024), help_heading = MODEL)]
    threads: Option<usize>,
    /// Decode one token in each pass: slower, with the same result
    #[arg(long, env = "CALIBREV_NO_DRAFT", value_parser = BoolishValueParser::new(), help_heading = MODEL)]
    no_draft: bool,
    /// Give the plain greedy answer, even where it changes nothing
    #[arg(long, env = "CALIBREV_ALLOW_UNCHANGED", value_parser = BoolishValueParser::new(), help_heading = MODEL)]
    allow_unchanged: bool,
    /// Use this calibrator instead of the shipped ones
    #[arg(long, value_name = "FILE", env = "CALIBREV_CALIBRATOR", help_heading = MODEL)]
    calibrator: Option<PathBuf>,
    /// The longest reply [default: twice the code's tokens, and 128 more]
    #[arg(long, value_name = "N", env = "CALIBREV_MAX_TOKENS", value_parser = within(1 << 30), help_heading = MODEL)]
    max_tokens: Option<usize>,
    /// How much of the file around a span of lines the model sees
    #[arg(long, value_name = "N", env = "CALIBREV_CONTEXT_TOKENS", default_value_t = Options::default().context_tokens, help_heading = MODEL)]
    context_tokens: usize,
    /// Never download; use the cache alone
    #[arg(long, env = "CALIBREV_OFFLINE", value_parser = BoolishValueParser::new(), help_heading = MODEL)]
    offline: bool,
}

impl ModelArguments {
    pub fn reviser(&self, cutoffs: Cutoffs) -> Result<Reviser, Error> {
        let mut options = Options::default();
        options.model = self.model.clone();
        options.device = self.device;
        options.threads = self.threads.unwrap_or(options.threads);
        options.draft = !self.no_draft;
        options.allow_unchanged = self.allow_unchanged;
        options.calibrator = self.calibrator.as_ref().map(Calibrator::load).transpose()?;
        options.cutoffs = cutoffs;
        options.max_tokens = self.max_tokens;
        options.context_tokens = self.context_tokens;
        options.offline = self.offline;
        options.show_progress = true;
        Reviser::new(options)
    }
}

fn within(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}
