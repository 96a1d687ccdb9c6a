//! What a run of the tests proves. A pass means that they ran and passed, for which exit status 0 is not enough.

mod checked;
mod comparison;
mod kinds;
mod notes;
mod patterns;
mod printed;
mod signs;
mod statements;
mod witnessed;

pub use checked::Checked;
pub use comparison::{Extent, Runs};
pub use kinds::{Evasion, Verdict};
pub use printed::has_later_step;
pub use signs::{Edit, may_exit};
