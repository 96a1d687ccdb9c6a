//! The command line: arguments in, text or JSON out. All the work is the library's.

mod arguments;
mod calibration;
pub mod flags;
mod goal;
mod localize;
mod mine;
mod output;
mod places;
mod record;
mod repair;
mod review;
mod revision;
mod run;
mod saving;
mod scan;
mod serve;
mod show_evaluation;
mod show_record;
mod show_revision;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod signals;
mod study;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};

use clap::CommandFactory;

use arguments::{Cli, Command};
pub use calibration::summary;
use goal::Goal;

const BAD_INPUT: u8 = 2;
const TRY_AGAIN: u8 = 3;

/// Runs as the whole process, before it has any other thread. Returns the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    // SAFETY: no other thread exists yet.
    #[allow(unsafe_code)]
    unsafe {
        // hf-hub's transfer client sends telemetry unless this is set, and has no other switch.
        env::set_var("HF_HUB_DISABLE_TELEMETRY", "1");
        // Texts are embedded in parallel already, and a thread pool of candle's own would compete for the same cores.
        env::set_var("CANDLE_NUM_THREADS", "1");
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    signals::end_on_signals();
    let Cli { command, json, offline } = Cli::read(words).unwrap_or_else(|error| error.exit());
    let result = match command {
        Command::Revise(arguments) => revision::revise(arguments, json),
        Command::Score(arguments) => match (&arguments.diff, arguments.file.as_ref().zip(arguments.revised.as_ref())) {
            (_, Some((file, revised))) => revision::score(file, revised, &arguments, json),
            (diff, None) => review::review(&diff.clone().unwrap_or_default(), &arguments, json),
        },
        Command::Repair(arguments) => match arguments.scan_options() {
            Some(options) => scan::repair(&options, &arguments, json),
            None => repair::repair(&arguments, json),
        },
        Command::Localize(arguments) => match &arguments.file {
            Some(file) => localize::localize(file, &arguments, json),
            None => places::localize(&arguments, json),
        },
        Command::Learn(arguments) => record::learn(&arguments, json),
        Command::Record(arguments) => record::record(&arguments, json),
        Command::Study(arguments) => study::study(arguments, json),
        Command::Serve(arguments) => serve::serve(arguments),
        Command::Mine(arguments) => mine::mine(&arguments, json),
        Command::Run(arguments) => run::run(arguments, json),
        Command::Import(arguments) => calibration::import(arguments, offline, json),
        Command::Compare(arguments) => calibration::compare(arguments, json),
        Command::Fit(arguments) => calibration::fit(arguments, json),
        Command::Apply(arguments) => calibration::apply(arguments, json),
        Command::Evaluate(arguments) => calibration::evaluate(arguments, json),
        Command::Calibrators => calibration::list_shipped(json),
        Command::Completions { shell } => print_completions(shell),
    };
    result.map_or_else(
        |error| {
            output::note(format!("error: {error:#}"));
            if is_temporary(&error) { TRY_AGAIN } else { BAD_INPUT }
        },
        |goal| goal as u8,
    )
}

fn is_temporary(error: &anyhow::Error) -> bool {
    // Printing a result can hit a full disk, since stdout may be a file.
    let is_full = |error: &io::Error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    error.downcast_ref().is_some_and(calibrev::Error::is_temporary) || error.downcast_ref().is_some_and(is_full)
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<Goal> {
    // The script goes into memory first, because clap_complete panics if it writes to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "calibrev", &mut script);
    output::print(String::from_utf8(script)?.trim_end())?;
    Ok(Goal::Reached)
}
