//! The one reader of replies. It turns a model's text into an edit, or says why it is none.
//!
//! ```text
//! reply → without its thought → the block or patch that is the code → the lines to revise → with what it left out
//! ```

mod choice;
mod definitions;
mod deletion;
mod document;
mod excerpt;
mod fences;
mod message;
mod no_edit;
mod omission;
mod patch;
mod prose;
mod reader;
#[cfg(test)]
mod tests;
mod thought;
mod tokens;
mod window;

pub use excerpt::Excerpt;
pub use message::Message;
pub use no_edit::NoEdit;
pub use reader::{Flaw, Reader, Reading};
