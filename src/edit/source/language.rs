//! The languages that we know by name.

use std::ops::ControlFlow;
use std::path::Path;

use tree_sitter::{ParseOptions, Parser, Tree};

use super::comment_runs;

/// A language's name, as written after a code fence. Empty if unknown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Language(String);

/// Each name with its file extensions and other spellings, the usual extension first.
const KNOWN: &[(&str, &[&str])] = &[
    ("python", &["py", "pyi", "python3"]),
    ("javascript", &["js", "mjs", "cjs", "jsx"]),
    ("typescript", &["ts", "mts", "cts"]),
    ("tsx", &["tsx"]),
    ("c", &["c", "h"]),
    ("cpp", &["cpp", "cc", "cxx", "hpp", "hh", "hxx", "c++"]),
    ("csharp", &["cs", "c#"]),
    ("go", &["go", "golang"]),
    ("java", &["java"]),
    ("json", &["json"]),
    ("kotlin", &["kt"]),
    ("markdown", &["md"]),
    ("php", &["php"]),
    ("ruby", &["rb"]),
    ("rust", &["rs"]),
    ("bash", &["sh"]),
    ("sql", &["sql"]),
    ("swift", &["swift"]),
];

impl Language {
    /// Any name is taken, less the characters that could break out of a fence's first line.
    pub fn named(name: &str) -> Self {
        let name: String =
            name.to_lowercase().chars().filter(|c| c.is_ascii_alphanumeric() || "+#-_".contains(*c)).collect();
        Self::known(&name).unwrap_or(Self(name))
    }

    pub fn of_file(path: &Path) -> Option<Self> {
        Self::known(&path.extension()?.to_str()?.to_lowercase())
    }

    /// `None` too for prose and data.
    pub fn of_code(path: &Path) -> Option<Self> {
        Self::of_file(path).filter(|language| !language.may_be_prose() && language.name() != "json")
    }

    fn known(spelling: &str) -> Option<Self> {
        KNOWN.iter().find(|(_, spellings)| spellings.contains(&spelling)).map(|(name, _)| Self((*name).into()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn extension(&self) -> &'static str {
        KNOWN.iter().find(|(name, _)| *name == self.0).map_or("txt", |(_, spellings)| spellings[0])
    }

    /// Text for people, in which a sentence or a fence is no surprise. A file of an unknown kind may be such.
    pub fn may_be_prose(&self) -> bool {
        ["", "markdown", "text", "txt", "rst", "mdx", "latex", "tex", "html"].contains(&self.name())
    }

    /// `None` without a grammar, or once `is_stopped` says so.
    pub(super) fn parse(&self, text: &str, is_stopped: &dyn Fn() -> bool) -> Option<Tree> {
        let grammar = match self.name() {
            "python" => tree_sitter_python::LANGUAGE,
            "javascript" => tree_sitter_javascript::LANGUAGE,
            "typescript" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
            "c" => tree_sitter_c::LANGUAGE,
            "cpp" => tree_sitter_cpp::LANGUAGE,
            "go" => tree_sitter_go::LANGUAGE,
            "java" => tree_sitter_java::LANGUAGE,
            "rust" => tree_sitter_rust::LANGUAGE,
            _ => return None,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let mut bytes = text.as_bytes().to_vec();
        if self.name() == "python" {
            comment_runs::middles(text).into_iter().for_each(|middle| comment_runs::blank(&mut bytes[middle]));
        }
        let mut progress = |_: &_| if is_stopped() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(&mut |offset, _| bytes.get(offset..).unwrap_or_default(), None, Some(options))
    }
}
