//! A scratch copy of a project, which is put back to the original's state before each use.

mod entries;
mod gaps;
mod git;
mod listing;
mod mirror;
mod overlay;
mod paths;

pub use git::{hash_of, latest_changes};
pub use mirror::Mirror;
