//! Unified diffs over any number of files: reading them, finding both texts of a file, and writing them for git.

mod parts;
mod read;
mod sides;
#[cfg(test)]
mod tests;
mod write;

pub use parts::{Part, moved, parts};
pub use read::{Content, Diff, FileDiff, Hunk};
pub use sides::{Sides, sides};
pub use write::{PatchFile, for_git};
