//! Spots a revision that puts a remark such as "rest of the code unchanged" in place of code.

use std::sync::LazyLock;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

/// Where a remark starts: a comment, or a line that opens with dots or a bracket.
const OPENING: &str = r"(^(\*|--|<!--|;|\.\.\.|…|\(|\[|\{/\*)|(^|\s)(#|//|/\*))";

/// Words that can only stand for left-out code.
static OUTRIGHT: LazyLock<Regex> = LazyLock::new(|| {
    let subject = r"(code|file|functions?|class(es)?|methods?|implementation|script|program|module|logic|imports|body)";
    pattern(&format!(
        r"{OPENING}.*(\b(rest|remainder) of (the |your |this )?(\w+ )?{subject}\b|(\.\.\.|…)\W*(existing|previous|other|remaining|original) (\w+ )?{subject}\b|\bomitted for brevity\b)"
    ))
});

/// Words that an honest comment may also use. They count only where code went missing.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"^{OPENING}.*\b(unchanged|(remains?|stays?) the same|same as (before|above)|as before|no changes?|omitted|(existing|previous|remaining|original) code|code (goes )?here|and so on)\b|^\W*(\.\.\.|…)\W*$"
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the pattern is valid")
}

/// Only new lines count: a remark that was in the input is the user's own.
pub fn is_elided(old: &str, new: &str) -> bool {
    let diff = TextDiff::from_lines(old, new);
    diff.ops().iter().any(|operation| {
        let lost_lines =
            !operation.old_range().is_empty() && operation.old_range().len() >= operation.new_range().len();
        let added = diff.iter_changes(operation).filter(|change| change.tag() == ChangeTag::Insert);
        let mut novel =
            added.map(|change| change.value().trim()).filter(|line| !old.lines().any(|own| own.trim() == *line));
        novel.any(|line| OUTRIGHT.is_match(line) || (lost_lines && SUSPECT.is_match(line)))
    })
}
