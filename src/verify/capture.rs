//! What a command prints on stdout, kept apart from its complaints and from the limit on its output.

use super::checkout::Checkout;
use super::plugin::Plugin;
use super::process::require_command;
use super::verdict::{Checked, Extent};
use crate::support::error::Result;

impl Checkout {
    pub fn capture(&self, command: &str) -> Result<(String, Checked)> {
        require_command(command)?;
        let mut plugin = Plugin::for_witness(&self.tester, "capture", &[])?;
        plugin.set("CALIBREV_STDOUT", plugin.log_path().display());
        let command = format!("exec >>\"$CALIBREV_STDOUT\"\n{command}");
        let checked = self.run(&command, &[&plugin], Extent::AsAsked, None)?;
        Ok((plugin.log()?, checked))
    }
}
