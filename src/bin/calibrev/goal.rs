//! How a command ends when nothing went wrong.

/// Whether a command that ran reached its goal. The number is the exit status.
#[derive(Clone, Copy)]
pub enum Goal {
    Reached = 0,
    Missed = 1,
}
