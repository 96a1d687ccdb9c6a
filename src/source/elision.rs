//! Spots a revision that puts a remark such as "rest of the code unchanged" in place of code.

use std::sync::LazyLock;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

const LEFT_OUT: &str = r"\b((rest|remainder) of (the |your |this )?|(existing|previous|other|remaining|original) )(\w+ )?(code|file|functions?|class(es)?|methods?|implementation|script|program|module|logic|imports|body)\b";
const AS_IT_WAS: &str = r"(\.\.\.|…|\b(unchanged|the same|same as|as before|no changes?|omitted|(goes|go) here|and so on)\b|\bfollows?( here| below)?\W*$)";

/// A line that holds no code: a comment, or words after dots or a bracket.
static REMARK_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(#|//|/\*|\* |--|<!--|;|\{/\*|\.\.\.|…)|^[(\[][\w\s.]+[)\]]$"));
static TRAILING_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s(#|//|/\*) .*"));
static SIGNS: LazyLock<[Regex; 2]> = LazyLock::new(|| [LEFT_OUT, AS_IT_WAS].map(pattern));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the pattern is valid")
}

/// A remark with both signs always counts. An honest comment may have one, so that counts only on a line
/// of its own, where code went missing. A remark that was in the input is the user's own.
pub fn is_elided(old: &str, new: &str) -> bool {
    let diff = TextDiff::from_lines(old, new);
    diff.ops().iter().any(|operation| {
        let lines = |tag| {
            diff.iter_changes(operation).filter(move |change| change.tag() == tag).map(|change| change.value().trim())
        };
        let code_lines =
            |tag| lines(tag).filter(|line| !["", "pass"].contains(line) && !REMARK_LINE.is_match(line)).count();
        let lost_code = code_lines(ChangeTag::Delete) > code_lines(ChangeTag::Insert);
        lines(ChangeTag::Insert).filter(|line| !old.lines().any(|own| own.trim() == *line)).any(|line| {
            let signs = |remark: &str| SIGNS.iter().filter(|sign| sign.is_match(remark)).count();
            if REMARK_LINE.is_match(line) {
                signs(line) + usize::from(lost_code) >= 2
            } else {
                TRAILING_COMMENT.find(line).is_some_and(|comment| signs(comment.as_str()) == 2)
            }
        })
    })
}
