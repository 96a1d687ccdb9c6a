//! The languages that we know by name.

use std::path::Path;

use tree_sitter::{Parser, Tree};

/// A language's name, as written after a code fence. Empty if unknown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Language(String);

/// Each name with its file extensions and other spellings, the usual extension first.
const KNOWN: &[(&str, &[&str])] = &[
    ("python", &["py", "pyi", "python3"]),
    ("javascript", &["js", "mjs", "cjs", "jsx"]),
    ("typescript", &["ts", "mts"]),
    ("c", &["c", "h"]),
    ("cpp", &["cpp", "cc", "cxx", "hpp", "hh", "hxx", "c++"]),
    ("csharp", &["cs", "c#"]),
    ("go", &["go", "golang"]),
    ("java", &["java"]),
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

    fn known(spelling: &str) -> Option<Self> {
        KNOWN.iter().find(|(_, spellings)| spellings.contains(&spelling)).map(|(name, _)| Self((*name).into()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn extension(&self) -> &'static str {
        KNOWN.iter().find(|(name, _)| *name == self.0).map_or("txt", |(_, spellings)| spellings[0])
    }

    /// `None` without a grammar.
    pub(super) fn parse(&self, text: &str) -> Option<Tree> {
        let grammar = match self.name() {
            "python" => tree_sitter_python::LANGUAGE,
            "javascript" => tree_sitter_javascript::LANGUAGE,
            "typescript" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            "c" => tree_sitter_c::LANGUAGE,
            "cpp" => tree_sitter_cpp::LANGUAGE,
            "go" => tree_sitter_go::LANGUAGE,
            "java" => tree_sitter_java::LANGUAGE,
            "rust" => tree_sitter_rust::LANGUAGE,
            _ => return None,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        parser.parse(text, None)
    }
}
