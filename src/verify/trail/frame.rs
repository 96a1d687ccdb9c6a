//! Places in a project, as tools name them.

use std::path::{Path, PathBuf};

use crate::verify::checkout::Checkout;

/// A file within the project, and a line of it from 1.
pub type Frame = (PathBuf, usize);

/// The file that a tool means by `name`. Go puts a module's address before a path, and Go and Java print bare names.
pub fn file_meant(checkout: &Checkout, name: &str) -> Option<PathBuf> {
    let name = Path::new(name);
    let by_ending = || {
        let is_foreign = name.has_root() || name.components().any(|part| part.as_os_str() == "node_modules");
        let is_go = name.extension().is_some_and(|own| own == "go");
        let mut alike =
            checkout.files().filter(|file| !is_foreign && (file.ends_with(name) || is_go && name.ends_with(file)));
        alike.next().filter(|_| alike.next().is_none()).map(PathBuf::from)
    };
    checkout.file_named(name).or_else(|| checkout.file_named(&checkout.root.path.join(name))).or_else(by_ending)
}
