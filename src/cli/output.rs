//! Results go to stdout and everything else to stderr.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Prints a line on stdout. A reader that has gone away, such as `head`, is no error.
pub fn print(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(serde_json::to_string(value)?)
}

pub fn note(text: impl Display) {
    writeln!(io::stderr(), "{}", inert(&text.to_string())).ok();
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note(format!("warning: {warning}")));
}

/// Shows that slow `work` is under way, if stderr is a terminal.
pub fn with_spinner<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let _shown = spinner(message);
    work()
}

/// A spinner on stderr, which vanishes when dropped.
pub fn spinner(message: &'static str) -> ProgressBar {
    let spinner = indicator("{spinner} {msg}, {elapsed}").with_message(message);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner
}

/// Without a terminal there is no spinner, and a log should still show signs of life.
pub fn progress(spinner: &ProgressBar, message: String) {
    if spinner.is_hidden() {
        note(&message);
    }
    spinner.set_message(message);
}

/// A bar on stderr, which vanishes when dropped.
pub fn progress_bar() -> ProgressBar {
    indicator("{bar:30} {msg}, {eta} left")
}

fn indicator(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Spells out control characters, so that users' and models' text cannot drive the terminal.
pub fn inert(text: &str) -> String {
    let spell = |letter: char| match letter {
        '\n' | '\t' => letter.to_string(),
        _ if letter.is_control() => letter.escape_default().to_string(),
        _ => letter.to_string(),
    };
    text.chars().map(spell).collect()
}

/// Keeps text from a model or a file on one line, so that it cannot pass for further rows of the output.
pub fn one_line(text: &str) -> String {
    inert(&text.replace('\n', " "))
}
