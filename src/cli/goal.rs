//! How a command ends when nothing went wrong.

/// Whether a command that ran reached its goal. The number is the exit status.
#[derive(Clone, Copy)]
pub enum Goal {
    Reached = 0,
    Missed = 1,
}

impl Goal {
    /// Tells the user of the `shortfall`, if there is one.
    pub fn unless(shortfall: Option<String>) -> Self {
        shortfall.inspect(|reason| super::output::note(reason)).map_or(Self::Reached, |_| Self::Missed)
    }
}
