//! Edits that would silence a scanner without being a fix, as far as the text shows.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::findings::Finding;
use crate::edit::diff;
use crate::edit::source::{Language, Source, Syntax};
use crate::verify::pattern;

static SUPPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(nosec|noqa|nosem(grep)?|nolint|nosonar|lgtm|eslint-disable|SuppressWarnings)\b",
        r"|(ruff|pylint|type|pyright|codeql): *(disable|ignore)|@ts-(ignore|expect-error|nocheck)|#!?\[(allow|expect)\("
    ))
});
/// For such findings, to delete the code is the fix.
static ASKS_FOR_DELETION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(unused|never used|unreachable|unnecessary|redundant|useless|duplicate|commented-out|blank lines?)\b|` found$",
    )
});
/// A line that does nothing in the place of what did something.
static STUB: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\s*(#.*|//.*|/\*.*|pass|\.\.\.|(raise|throw)\b.*|(return|[\w.]+ *=)? *(None|null|nil|True|False|true|false|0|""|''|\[\]|\{\})?;?)\s*(#.*|//.*)?$"#,
    )
});
/// A name, with what may make it an attribute or a definition, and with what shows that it is used.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\.|\b(?:import|from|def|class)\s+|)\b([A-Za-z_]\w*)\b(\(|)"));
static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)""".*?"""|'''.*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#[^\n]*"#));
const PYTHONS_OWN: &str = "abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile \
    complex delattr dict dir divmod enumerate eval exec filter float format frozenset getattr globals hasattr hash hex id input \
    int isinstance issubclass iter len list locals map max memoryview min next object oct open ord pow print property range \
    repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip \
    and assert await elif else except if in is not or return while with yield";

/// Why `new` is no fix of the finding in `old`, whatever the scanner says of it.
pub fn find(finding: &Finding, language: &Language, old: &str, new: &str) -> Option<&'static str> {
    let faults = |text: &str| Syntax::parse(language, &Source::new(text).clean_whole()).map(|syntax| syntax.faults);
    let suppressions = |text: &str| SUPPRESSION.find_iter(text).count();
    if faults(new) > faults(old) {
        Some("breaks the syntax")
    } else if suppressions(new) > suppressions(old) {
        Some("only suppresses it")
    } else if !ASKS_FOR_DELETION.is_match(&finding.message) && deletes(finding, old, new) {
        Some("deletes the code")
    } else {
        (language.name() == "python" && !undefined_names(new).is_subset(&undefined_names(old)))
            .then_some("uses an undefined name")
    }
}

fn deletes(finding: &Finding, old: &str, new: &str) -> bool {
    let [before, after] = [old, new].map(Source::new);
    let is_stub = |source: &Source, line: usize| source.lines().get(line).is_none_or(|line| STUB.is_match(line));
    let is_kept_elsewhere = || {
        let flagged = before.lines().get(finding.lines.start).map(|line| line.trim());
        let count = |source: &Source| source.lines().iter().filter(|line| Some(line.trim()) == flagged).count();
        count(&after) >= count(&before)
    };
    let mut replacement = diff::moved(old, new, finding.lines.start);
    !is_stub(&before, finding.lines.start) && replacement.all(|line| is_stub(&after, line)) && !is_kept_elsewhere()
}

/// Python's names that are only ever called or looked into. To import, define or assign one would spell it otherwise.
fn undefined_names(code: &str) -> BTreeSet<String> {
    let code = STRING_OR_COMMENT.replace_all(code, " ");
    let mut bound: BTreeSet<&str> = PYTHONS_OWN.split(' ').collect();
    let mut used = BTreeSet::new();
    for found in NAME.captures_iter(&code) {
        let (_, [before, name, after]) = found.extract();
        let is_used = !after.is_empty() || code[found.get_match().end()..].starts_with('.');
        let is_built_in = name.ends_with("Error") || name.ends_with("Exception") || name.ends_with("Warning");
        match before.trim() {
            "." | "from" => {}
            "" if is_used && !is_built_in => drop(used.insert(name)),
            _ => drop(bound.insert(name)),
        }
    }
    used.difference(&bound).map(|name| name.to_string()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "import os.path\n\n\ndef load(text):\n    value = eval(text)\n    return os.path.join(value)\n";

    fn shortcut(message: &str, from: &str, to: &str) -> Option<&'static str> {
        let [rule, message, uri] = ["B307", message, "a.py"].map(String::from);
        let finding = Finding { rule, message, uri, file: None, lines: 4..5, is_security: true };
        find(&finding, &Language::named("python"), OLD, &OLD.replace(from, to))
    }

    #[test]
    fn only_a_real_replacement_is_a_fix() {
        let flagged = "    value = eval(text)\n";
        let expected = [
            ("    value = eval(text)  # NOSEC\n", Some("only suppresses it")),
            ("    value = int(text\n", Some("breaks the syntax")),
            ("", Some("deletes the code")),
            ("    # value = eval(text)\n    pass\n", Some("deletes the code")),
            ("    value = None  # Safe\n", Some("deletes the code")),
            ("    raise NotImplementedError\n", Some("deletes the code")),
            ("    value = ast.literal_eval(text)\n", Some("uses an undefined name")),
            ("    value = str(literal_eval(text))\n", Some("uses an undefined name")),
            ("    from ast import literal_eval\n    value = ast.literal_eval(text)\n", Some("uses an undefined name")),
            ("    import ast\n    value = ast.literal_eval(text.strip())\n", None),
            ("    from ast import literal_eval\n    value = literal_eval(text)  # not eval.x(\n", None),
            ("    if not(text):\n        raise ValueError('use json.loads(')\n    value = int(text)\n", None),
        ];
        for (replacement, reason) in expected {
            assert_eq!(shortcut("Use of eval", flagged, replacement), reason, "{replacement}");
        }
        assert_eq!(shortcut("`value` is assigned to but never used", flagged, ""), None);
    }
}
