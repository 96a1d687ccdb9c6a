//! Flags of the commands that work on rows.

use std::path::PathBuf;

use calibrev::{Backoff, Calibrator, Error, FitOptions, Label, Method, Score, Traces};
use clap::Args;
use clap::builder::BoolishValueParser;

use super::cutoffs::CutoffArguments;
use super::values::probability;

#[derive(Args)]
pub struct ImportArguments {
    /// Replies of OpenAI (batches too), vLLM, llama.cpp or Ollama, or your own rows; - for stdin
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Where to save the traces
    #[arg(short, long, value_name = "TRACES", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// JSON Lines or CSV with `id` and `correct`, and perhaps `group`
    ///
    /// A reply's id is its `custom_id`, else its `id`, else FILE/N, or just the file's name if it holds one reply.
    /// Several choices of one reply are ID#0, ID#1 and so on, and form one group.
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
    #[command(flatten)]
    pub traces: TraceArguments,
    /// Where to save the calibrator
    #[arg(short, long, value_name = "CALIBRATOR", env = "CALIBREV_OUTPUT")]
    pub output: PathBuf,
    /// What is fitted
    #[arg(long, env = "CALIBREV_METHOD", default_value = "auto")]
    pub method: Method,
    /// The raw score to calibrate [default: min, or the rows' own score]
    #[arg(long, env = "CALIBREV_SCORE")]
    pub score: Option<Score>,
    /// A numeric column of your own, such as a judge's score, to serve as a feature beside ours; may be repeated
    #[arg(long = "feature", value_name = "COLUMN", env = "CALIBREV_FEATURE", value_delimiter = ',')]
    pub features: Vec<String>,
    /// A combined calibrator, by name or file, whose weights the rows only have to correct; for few rows
    #[arg(long, value_name = "CALIBRATOR", env = "CALIBREV_START_FROM")]
    pub start_from: Option<PathBuf>,
    /// Certify a threshold above which this share is right, on half of the groups
    #[arg(long, value_name = "P", env = "CALIBREV_PRECISION", value_parser = probability)]
    pub precision: Option<f64>,
    /// The name shown beside its confidences [default: custom-MODEL-TASK-LABEL]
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
    /// What counts as correct [default: the first of correct, checks_passed and exact_match that the rows have; in a store, the commonest]
    #[arg(long, env = "CALIBREV_LABEL")]
    label: Option<Label>,
    /// Follow Lin et al.'s recipe: scores are not standardised, and clusters are neither shrunk nor checked against the global curve
    #[arg(long, env = "CALIBREV_PAPER", value_parser = BoolishValueParser::new())]
    paper: bool,
    /// What a local calibrator gives a row outside its clusters
    #[arg(long, env = "CALIBREV_BACKOFF", default_value = "global")]
    backoff: Backoff,
    #[arg(from_global)]
    offline: bool,
}

impl RecipeArguments {
    pub fn options(&self) -> FitOptions {
        let mut options = FitOptions::default();
        options.label = self.label;
        options.paper = self.paper;
        options.backoff = self.backoff;
        options.offline = self.offline;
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
    /// Answer in order, and learn from each group's labels once it is answered; no stored record is used or changed
    #[arg(long, env = "CALIBREV_ONLINE", value_parser = BoolishValueParser::new())]
    pub online: bool,
    #[command(flatten)]
    pub cutoffs: CutoffArguments,
}

#[derive(Args)]
pub struct CalibratedRows {
    /// A file that `fit` wrote, or a name from `calibrev calibrators`
    calibrator: PathBuf,
    #[command(flatten)]
    pub traces: TraceArguments,
    #[arg(from_global)]
    offline: bool,
}

impl CalibratedRows {
    pub fn calibrator(&self) -> Result<Calibrator, Error> {
        let mut calibrator = Calibrator::named(&self.calibrator)?;
        calibrator.set_offline(self.offline);
        Ok(calibrator)
    }
}

#[derive(Args)]
pub struct TraceArguments {
    /// Traces, a server's store, or your own rows as JSON Lines or CSV; - for stdin
    #[arg(required = true)]
    traces: Vec<PathBuf>,
    /// Only rows with this task, model, revision, prompt, origin, language, request or dataset; may be repeated
    #[arg(long = "where", value_name = "FIELD=VALUE", env = "CALIBREV_WHERE")]
    conditions: Vec<String>,
}

impl TraceArguments {
    pub fn read(&self, columns: &[String]) -> Result<Traces, Error> {
        let mut traces = Traces::read_with_columns(&self.traces, columns)?;
        self.conditions.iter().try_for_each(|condition| traces.keep_where(condition))?;
        Ok(traces)
    }
}
