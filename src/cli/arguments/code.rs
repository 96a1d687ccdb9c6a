//! Flags that say what to do with a file of code, and with which part of it.

use std::path::Path;

use calibrev::{Case, Error, LineSpan};
use clap::Args;

/// The command that holds these has an argument `file`.
#[derive(Args)]
pub struct CodeArguments {
    /// A bug report, scanner finding or review comment
    #[arg(short, long, value_name = "TEXT", env = "CALIBREV_INSTRUCTION", allow_hyphen_values = true)]
    pub instruction: Option<String>,
    /// The code's language [default: by the file's extension]
    #[arg(long, env = "CALIBREV_LANGUAGE")]
    language: Option<String>,
    /// Only these lines, counted from 1, both ends included
    #[arg(long, value_name = "A:B", env = "CALIBREV_LINES")]
    lines: Option<LineSpan>,
    /// Only this function, such as `parse` or `Stack.pop`
    ///
    /// `(*Stack).Len`, `Day::operator<` and a component within `memo(…)` are found too, but not a function within a
    /// macro. Its decorators or attributes are included.
    #[arg(long, value_name = "NAME", env = "CALIBREV_FUNCTION", conflicts_with = "lines")]
    pub function: Option<String>,
}

impl CodeArguments {
    pub fn case(&self, file: &Path) -> Result<Case, Error> {
        let mut case = Case::from_file(file)?;
        case.instruction = self.instruction.clone();
        case.lines = self.lines;
        case.language = self.language.clone().or(case.language);
        self.function.iter().try_for_each(|name| case.select_function(name))?;
        Ok(case)
    }

    /// For a command that was given no file.
    pub fn require_no_part(&self) -> Result<(), Error> {
        let is_set = self.lines.is_some() || self.function.is_some() || self.language.is_some();
        if is_set { Err(Error::Input("--lines, --function and --language need a FILE".into())) } else { Ok(()) }
    }
}
