//! The command, whose code is the library's so that the Python package can hold it too.

use std::process::ExitCode;

fn main() -> ExitCode {
    calibrev::cli::main(std::env::args_os()).into()
}
