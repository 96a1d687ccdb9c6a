//! The commands and their flags.

use std::path::PathBuf;

use calibrev::{
    Backoff, Calibrator, Cutoffs, Device, Error, FitOptions, Label, LineSpan, Method, Options, Reviser, Score, Shard,
};
use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{Args, Parser, Subcommand};

const MODEL: &str = "Model";

/// Code revisions from a local model, each with a probability of being correct
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done, 1 ran but missed its goal, 2 bad usage or input")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON value on stdout, and nothing else
    #[arg(long, global = true, env = "CALIBREV_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Propose a revision of a file, with a confidence
    Revise(ReviseArguments),
    /// Give the same verdict on an edit that someone else wrote
    Score(ScoreArguments),
    /// Revise and label a data set, writing traces; run it again to resume
    Run(RunArguments),
    /// Turn another engine's saved replies, or your own rows, into traces
    Import(ImportArguments),
    /// Fit a calibrator on labelled traces
    Fit(FitArguments),
    /// Print each trace's confidence, as JSON Lines
    Apply(ApplyArguments),
    /// Measure a calibrator on held-out traces
    Evaluate(EvaluateArguments),
    /// Compare every score under global and local calibration, as the paper does
    Compare(CompareArguments),
}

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
pub struct ImportArguments {
    /// Replies of OpenAI (batches too), vLLM, llama.cpp or Ollama, or your own rows; - for stdin
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Where to save the traces
    #[arg(short, long, value_name = "TRACES", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// JSON Lines or CSV with `id` and `correct`, and perhaps `group`
    #[arg(long, value_name = "FILE", env = "CALIBREV_LABELS")]
    pub labels: Option<PathBuf>,
    /// The task that the rows belong to
    #[arg(long, env = "CALIBREV_TASK")]
    pub task: Option<String>,
    /// Store each text's embedding, so that fits need not compute it again
    #[arg(long, env = "CALIBREV_EMBED", value_parser = BoolishValueParser::new())]
    pub embed: bool,
    /// Keep code out of the traces
    #[arg(long, env = "CALIBREV_NO_TEXT", value_parser = BoolishValueParser::new())]
    pub no_text: bool,
}

#[derive(Args)]
pub struct FitArguments {
    /// Traces, or your own rows as JSON Lines or CSV; - for stdin
    #[arg(required = true)]
    pub traces: Vec<PathBuf>,
    /// Where to save the calibrator
    #[arg(short, long, value_name = "CALIBRATOR", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    #[arg(long, env = "CALIBREV_METHOD", default_value = "auto")]
    pub method: Method,
    /// The raw score to calibrate [default: min, or the rows' own score]
    #[arg(long, env = "CALIBREV_SCORE")]
    pub score: Option<Score>,
    /// Certify a threshold above which this share is right, on half of the groups
    #[arg(long, value_name = "P", env = "CALIBREV_PRECISION", value_parser = probability)]
    pub precision: Option<f64>,
    /// The name shown beside its confidences [default: the model, task and label]
    #[arg(long, env = "CALIBREV_NAME")]
    pub name: Option<String>,
    #[command(flatten)]
    pub recipe: RecipeArguments,
}

#[derive(Args)]
pub struct CompareArguments {
    /// The traces to fit on
    pub training: PathBuf,
    /// The traces to measure on
    pub test: PathBuf,
    #[command(flatten)]
    pub recipe: RecipeArguments,
}

#[derive(Args)]
pub struct RecipeArguments {
    /// What counts as correct [default: the first of correct, checks_passed and exact_match that the rows have]
    #[arg(long, env = "CALIBREV_LABEL")]
    label: Option<Label>,
    /// Follow the paper's recipe: no standardising, and no shrinking of clusters' curves
    #[arg(long, env = "CALIBREV_PAPER", value_parser = BoolishValueParser::new())]
    paper: bool,
    /// What a local calibrator gives a row outside its clusters
    #[arg(long, env = "CALIBREV_BACKOFF", default_value = "global")]
    backoff: Backoff,
}

impl RecipeArguments {
    pub fn options(&self) -> FitOptions {
        let mut options = FitOptions::default();
        (options.label, options.paper, options.backoff) = (self.label, self.paper, self.backoff);
        options
    }
}

#[derive(Args)]
pub struct EvaluateArguments {
    #[command(flatten)]
    pub rows: CalibratedRows,
    /// Also write a self-contained page with charts
    #[arg(long, value_name = "FILE.html", env = "CALIBREV_REPORT")]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
pub struct ApplyArguments {
    #[command(flatten)]
    pub rows: CalibratedRows,
    #[command(flatten)]
    pub cutoffs: CutoffArguments,
}

#[derive(Args)]
pub struct CalibratedRows {
    /// A file that `fit` wrote
    pub calibrator: PathBuf,
    /// Traces, or your own rows as JSON Lines or CSV; - for stdin
    #[arg(required = true)]
    pub traces: Vec<PathBuf>,
}

#[derive(Args)]
pub struct CutoffArguments {
    /// The confidence from which the decision is `accept` [default: the certified threshold, or 0.9]
    #[arg(long, value_name = "P", env = "CALIBREV_ACCEPT_FROM", value_parser = probability)]
    accept_from: Option<f64>,
    /// The confidence under which the decision is `reject` [default: 0.1]
    #[arg(long, value_name = "P", env = "CALIBREV_REJECT_UNDER", value_parser = probability)]
    reject_under: Option<f64>,
}

impl CutoffArguments {
    pub fn cutoffs(&self) -> Result<Cutoffs, Error> {
        Cutoffs::new(self.reject_under, self.accept_from)
    }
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

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("it must be a number from 0 to 1")
}
