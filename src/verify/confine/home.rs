//! The user's home folder.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::verify::pattern;

/// Within the home folder: a hidden entry, or a file at its top that is named like a login.
static PERSONAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^\.|^[^/]*((credential|secret|token|passw|key)[^/]*\.(json|txt|csv|ya?ml|toml|ini)|\.(pem|key|p12|env))$",
    )
});

/// `None` for an account without one, whose `HOME` is a folder of the system's.
pub fn home() -> Option<PathBuf> {
    let home = env::home_dir()?.canonicalize().ok()?;
    (!Path::new("/usr").starts_with(&home) && !home.ends_with("bin") && !home.ends_with("sbin")).then_some(home)
}

/// Whether `path` is where programs and people keep credentials in a home folder.
pub fn is_personal(path: &Path) -> bool {
    let within = env::home_dir().and_then(|home| path.strip_prefix(home.canonicalize().ok()?).ok());
    within.is_some_and(|within| PERSONAL.is_match(&within.to_string_lossy()))
}
