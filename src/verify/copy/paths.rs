//! Paths that lead into the project must lead into the copy.

use std::collections::BTreeMap;
use std::path::Path;

use regex::{Captures, Regex};

use super::mirror::Mirror;

impl Mirror {
    /// The user's `own`, and those by which the witness leads Python's imports.
    pub fn variables<'a>(&self, own: impl Iterator<Item = (&'a str, &'a str)>) -> BTreeMap<String, String> {
        let own = own.map(|(name, value)| (name.to_owned(), self.redirected(value)));
        let linked = self.linked.iter().filter(|path| path.starts_with(&self.original) && path.is_dir());
        let for_python = [
            ("CALIBREV_COPIED_FROM", self.original.display().to_string()),
            ("CALIBREV_COPIED_TO", self.copy.display().to_string()),
            ("CALIBREV_LINKED", linked.map(|path| format!("{}\n", path.display())).collect()),
        ];
        own.chain(for_python.map(|(name, value)| (name.into(), value))).collect()
    }

    /// `text`, with each absolute path into the project leading into the copy.
    pub fn redirected(&self, text: &str) -> String {
        let start = self.original.to_string_lossy();
        let is_ours = self.copy.ancestors().nth(2).is_some_and(|scratch| Path::new(text).starts_with(scratch));
        if is_ours || !text.contains(start.split(' ').next().unwrap_or_default()) {
            return text.into();
        }
        // In a command, a space may be quoted or escaped.
        [" ", "\\ "].into_iter().fold(text.into(), |text: String, space| {
            let [original, copy] = [&self.original, &self.copy].map(|path| path.to_string_lossy().replace(' ', space));
            let path = Regex::new(&format!(r#"(^|[\s"'=:]){}($|[\s"'/:;&|)])"#, regex::escape(&original)));
            let moved = |found: &Captures| format!("{}{copy}{}", &found[1], &found[2]);
            path.expect("the path is escaped").replace_all(&text, moved).into()
        })
    }
}
