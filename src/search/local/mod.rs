//! Replies from our own engine. We write the start of each for it, and can force its tokens.

mod branch;
mod ending;
mod layout;
mod prompt;
mod span;
mod writer;

pub use layout::Layout;
pub use writer::LocalWriter;
