//! The user's home folder.

use std::env;
use std::path::{Path, PathBuf};

/// `None` for an account without one, whose `HOME` is a folder of the system's.
pub fn home() -> Option<PathBuf> {
    let home = env::home_dir()?.canonicalize().ok()?;
    (!Path::new("/usr").starts_with(&home) && !home.ends_with("bin") && !home.ends_with("sbin")).then_some(home)
}

/// Whether `path` is among a home folder's hidden entries, where programs keep their credentials.
pub fn is_personal(path: &Path) -> bool {
    let within = env::home_dir().and_then(|home| path.strip_prefix(home.canonicalize().ok()?).ok());
    within.is_some_and(|within| within.to_string_lossy().starts_with('.'))
}
