//! Flags that turn a confidence into a decision.

use calibrev::{Cutoffs, Error};
use clap::Args;

use super::values::probability;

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
