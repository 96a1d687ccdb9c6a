//! Edits that would silence a scanner without being a fix, as far as the text shows.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::Finding;
use crate::edit::diff;
use crate::edit::source::{Function, Language, Source, Syntax, unbound_names};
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
    } else if changes_another_function(finding, language, old, new) {
        Some("changes other code")
    } else {
        (language.name() == "python" && !unbound_names(new).is_subset(&unbound_names(old)))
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

/// A short file is revised whole, and a model may then tidy what it was not asked to.
fn changes_another_function(finding: &Finding, language: &Language, old: &str, new: &str) -> bool {
    let others = Function::revisable(language, old).into_iter().filter(|one| !one.lines.contains(&finding.lines.start));
    let [before, after] = [old, new].map(Source::new);
    let kept = after.clean_whole();
    others.into_iter().any(|one| !kept.contains(&before.clean(one.lines)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "import os.path\n\n\ndef load(text):\n    value = eval(text)\n    return os.path.join(value)\n\n\ndef other():\n    return 1\n";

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
            ("    value = LOADERS[text]\n", Some("uses an undefined name")),
            ("    import ast\n    value = ast.literal_eval(text.strip())\n", None),
            ("    from ast import literal_eval\n    value = literal_eval(text)  # not eval.x(\n", None),
            ("    if not(text):\n        raise ValueError('use json.loads(')\n    value = int(text)\n", None),
        ];
        for (replacement, reason) in expected {
            assert_eq!(shortcut("Use of eval", flagged, replacement), reason, "{replacement}");
        }
        assert_eq!(shortcut("Use of eval", "return 1", "return 2"), Some("changes other code"));
        assert_eq!(
            shortcut(
                "`value` is assigned to but never used",
                "value = eval(text)\n    return os.path.join(value)",
                "pass"
            ),
            None
        );
    }
}
