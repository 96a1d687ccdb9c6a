//! Help and the manual: that short help fits a screen, and that the commands which they show parse.

// The binary's own parser, so that a line can be checked without running it.
#[allow(dead_code, unused_imports)]
#[path = "../../src/cli/arguments/mod.rs"]
mod arguments;

use std::fs;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};

use crate::workspace::{ROOT, TINY, Workspace};
use arguments::Cli;

const COLUMNS: usize = 100;
const LINES: usize = 32;

/// Each command's name, and an empty one for the overview.
fn commands() -> Vec<String> {
    Cli::command().get_subcommands().map(|command| command.get_name().to_owned()).chain([String::new()]).collect()
}

fn help(line: &str, columns: usize) -> String {
    let mut workspace = Workspace::new(TINY);
    workspace.set("COLUMNS", columns);
    workspace.expect(0, line).stdout
}

fn examples(help: &str) -> Vec<&str> {
    help.lines().filter(|line| line.starts_with("  calibrev ")).collect()
}

/// Why the parser refuses a shell's line, if it does. A redirection is left out, and a request for help is no refusal.
fn refusal(line: &str) -> Option<String> {
    let words = shlex::split(line).unwrap().into_iter().take_while(|word| word != ">");
    Cli::try_parse_from(words).err().filter(clap::Error::use_stderr).map(|error| error.to_string())
}

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "calibrators", "deploy", "studies", "benches"];
    let entries = folders.iter().flat_map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "md")).collect()
}

/// The lines of a page's `sh` blocks that call calibrev, with continued lines joined.
fn calls(page: &str) -> Vec<String> {
    let page = page.replace("\\\n", "");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let lines = blocks.flat_map(str::lines).map(|line| line.replace("cargo run --release -- ", "calibrev "));
    lines.filter(|line| line.starts_with("calibrev ")).collect()
}

#[test]
fn short_help_fits_a_screen_and_has_examples_that_parse() {
    for command in commands() {
        let shown = help(&format!("{command} -h"), COLUMNS);
        assert!(shown.lines().count() <= LINES, "{shown}");
        assert!(shown.lines().all(|line| line.chars().count() <= COLUMNS), "{shown}");
        assert!(!examples(&shown).is_empty(), "{shown}");
        let unwrapped = help(&format!("{command} -h"), 10 * COLUMNS);
        assert_eq!(examples(&shown), examples(&unwrapped), "an example that wraps cannot be pasted");
        for example in examples(&shown) {
            assert_eq!(refusal(example), None, "{example}");
        }
    }
}

#[test]
fn long_help_has_every_flag_and_names_its_variable_without_the_value() {
    let mut workspace = Workspace::new(TINY);
    workspace.set("CALIBREV_API_KEY", "hunter2");
    workspace.set("CALIBREV_UPSTREAM_KEY", "hunter2");
    workspace.set("CALIBREV_UPSTREAM", "http://me:hunter2@localhost");
    for command in Cli::command().get_subcommands() {
        let shown = workspace.expect(0, &format!("{} --help", command.get_name())).stdout;
        assert!(!shown.contains("hunter2"), "{shown}");
        for flag in command.get_arguments().filter_map(clap::Arg::get_long).filter(|&flag| flag != "reset") {
            let variable = format!("[env: CALIBREV_{}]", flag.to_uppercase().replace('-', "_"));
            assert!(shown.contains(&format!("--{flag}")) && shown.contains(&variable), "{flag} in {shown}");
        }
    }
}

#[test]
fn every_command_in_the_manual_parses() {
    let lines: Vec<String> = pages().iter().flat_map(|page| calls(&fs::read_to_string(page).unwrap())).collect();
    for line in &lines {
        assert_eq!(refusal(line), None, "{line}");
    }
    for command in commands() {
        assert!(lines.iter().any(|line| line.starts_with(&format!("calibrev {command}"))), "none shows {command}");
    }
    assert!(refusal("calibrev repair stats.py").is_some_and(|error| error.contains("--test")));
}
