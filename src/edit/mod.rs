//! An edit is read from the reply. This wing knows program text, and no tensors or tests.

mod case;
pub mod diff;
pub mod instruction;
pub mod prompt;
pub mod reply;
pub mod source;
mod subject;

pub use case::Case;
pub use subject::Subject;
