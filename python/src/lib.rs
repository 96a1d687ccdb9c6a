//! `calibrev._native`: the library's calls, without the GIL. Results cross as the JSON that the command prints.

mod calibrator;
mod errors;
mod reviser;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::calibrator::{Calibrator, Traces, scores};
    #[pymodule_export]
    use super::reviser::{Interrupt, Repair, Reviser, Revision, case, run, run_tests, workload_of};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| calibrev::cli::main(words))
    }
}
