//! Settings from a command's flags, for the Python package, whose keywords have their names, limits and defaults.

use std::ffi::OsString;

use calibrev::{Error, Interrupt, RepairOptions, Reviser, RunProgress};
use clap::{Arg, ArgAction, CommandFactory};

use super::arguments::{Cli, Command};

/// The one that `revise` would use.
pub fn reviser(flags: Vec<OsString>) -> Result<Reviser, Error> {
    let Command::Revise(arguments) = read(&["revise", "-"], flags)? else { unreachable!("the command is given") };
    arguments.request.reviser(None, None)
}

/// Those that `repair` would use.
pub fn repair_options(flags: Vec<OsString>) -> Result<RepairOptions, Error> {
    let Command::Repair(arguments) = read(&["repair"], flags)? else { unreachable!("the command is given") };
    Ok(arguments.options())
}

/// Does as `run` would, without its printing and its fit.
pub fn run(words: Vec<OsString>, interrupt: &Interrupt) -> Result<RunProgress, Error> {
    let Command::Run(arguments) = read(&["run"], words)? else { unreachable!("the command is given") };
    if arguments.fit.is_some() {
        return Err(Error::Input("in place of --fit, use `Calibrator.fit_traces`".into()));
    }
    let mut options = arguments.options();
    options.interrupt = interrupt.clone();
    arguments.reviser()?.run(&arguments.cases, &arguments.output, &options, |_| ())
}

fn read(command: &[&str], flags: Vec<OsString>) -> Result<Command, Error> {
    let words = ["calibrev"].iter().chain(command).map(OsString::from).chain(flags);
    // What follows the first paragraph is advice for a terminal.
    let cause = |text: String| text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").to_owned();
    let cli = Cli::read_as(with_values_for_switches(Cli::command()), words);
    cli.map(|cli| cli.command).map_err(|error| Error::Input(cause(error.to_string())))
}

/// `--no-sandbox=false` lets a keyword overrule a variable.
fn with_values_for_switches(command: clap::Command) -> clap::Command {
    let with_value = |argument: Arg| match argument.get_action() {
        ArgAction::SetTrue => argument.num_args(0..=1).require_equals(true),
        _ => argument,
    };
    command.mut_args(with_value).mut_subcommands(with_values_for_switches)
}
