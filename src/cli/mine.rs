//! The command `mine`, with its progress.

use anyhow::Result;
use calibrev::MineProgress;

use super::arguments::MineArguments;
use super::goal::Goal;
use super::output;

pub fn mine(arguments: &MineArguments, json: bool) -> Result<Goal> {
    let spinner = output::spinner("running the tests");
    let progress =
        arguments.miner()?.mine(&arguments.output, |progress| output::progress(&spinner, summary(progress)))?;
    drop(spinner);
    let reasons: String = progress.rejected.iter().map(|(reason, count)| format!("\n{count:>6}  {reason}")).collect();
    let rest = match progress.is_finished {
        true if progress.cases.is_empty() && reasons.is_empty() => {
            "\nNo commit changes just one function and a test, or no function is tested."
        }
        true => "",
        false => "\nThe time ran out. Run it again to go on.",
    };
    if json { output::print_json(&progress) } else { output::print(format!("{}{reasons}{rest}", summary(&progress))) }?;
    output::warn(&progress.warnings);
    Ok(if progress.cases.is_empty() { Goal::Missed } else { Goal::Reached })
}

fn summary(progress: &MineProgress) -> String {
    let by_source: Vec<String> = progress.cases.iter().map(|(source, count)| format!("{count} by {source}")).collect();
    let cases = if by_source.is_empty() { "none".into() } else { by_source.join(", ") };
    format!("Cases: {cases}. Tries that gave none: {}.", progress.rejected.values().sum::<usize>())
}
