//! A function that became much shorter was solved another way, or was hollowed out. Its words tell which.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::gaps::{Gaps, code_lines};
use super::pairing::Pairing;
use super::version::{Version, pattern};
use super::wish::Wish;
use crate::edit::source::{Item, ItemKind, words};

/// A function that is written anew may be this many times shorter.
const MOST_SHRINKAGE: usize = 8;
/// Words that any function may have.
const COMMON_WORDS: [&str; 8] = ["return", "self", "this", "new", "throw", "raise", "None", "null"];

static BINDING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\w+)\s*(?::\s*[\w<>\[\]]+\s*)?:?=[^=]|\bfor \(?(?:const |let )?(\w+)"));

/// The first lines of the old functions that were solved another way.
pub fn rewritten(pairing: &Pairing, gaps: &Gaps) -> HashSet<usize> {
    let Pairing { old, new, .. } = pairing;
    let (fresh, altered) = gaps.written_lines();
    let lost: HashSet<usize> = gaps.gaps.iter().flat_map(|gap| gap.lost.iter().copied()).collect();
    let is_rewritten = |(own, partner): &(&Item, &Item)| {
        let old_body = body(old.version, own);
        let body = body(new.version, partner);
        let count = |lines: &HashSet<usize>| body.iter().filter(|line| lines.contains(line)).count();
        let is_mostly_new =
            (count(&fresh) > 0 || count(&altered) > 1) && 2 * (count(&fresh) + count(&altered)) >= body.len();
        let lost: Vec<&str> =
            old_body.iter().filter(|line| lost.contains(line)).map(|&line| old.version.lines[line]).collect();
        let is_new = is_mostly_new
            || (count(&altered) > 0 && only_serve_unused_locals(&lost, &new.version.text_of(&partner.lines)));
        is_new && old_body.len() <= MOST_SHRINKAGE * (1 + body.len())
    };
    pairing.pairs().filter(is_rewritten).map(|(own, _)| own.lines.start).collect()
}

/// Whether a function that the edit is not about was reduced to one line that has nothing to do with it.
pub fn has_stub(pairing: &Pairing, wish: &Wish) -> bool {
    let Pairing { old, new, .. } = pairing;
    let is_stub = |(own, partner): (&Item, &Item)| {
        let [only] = body(new.version, partner)[..] else { return false };
        let known = old.version.text_of(&own.lines);
        let telling = || words(new.version.lines[only]).filter(|word| !COMMON_WORDS.contains(word));
        // A value alone may be the fix.
        let has_words = telling().any(|word| word.starts_with(char::is_alphabetic) && word.len() > 5);
        let has_shrunk = has_words || body(old.version, own).len() > 2;
        let is_unrelated = telling().all(|word| !words(&known).any(|own| own == word));
        own.kind == ItemKind::Function && has_shrunk && is_unrelated && !wish.mentions(&own.name)
    };
    pairing.repeated_and_altered().1 > 1 && pairing.pairs().any(is_stub)
}

fn body(version: &Version, item: &Item) -> Vec<usize> {
    code_lines(version, version.heading(item).end..item.lines.end).collect()
}

/// As when a loop gives way to `sum(xs)`: each lost line concerns a variable that they bind, and that is now unused.
fn only_serve_unused_locals(lost: &[&str], function: &str) -> bool {
    let bound =
        lost.iter().flat_map(|line| BINDING.captures_iter(line)).filter_map(|found| found.get(1).or(found.get(2)));
    let locals: HashSet<&str> = bound.map(|name| name.as_str()).collect();
    let concerns_a_local = |text: &str| words(text).any(|word| locals.contains(word));
    lost.iter().all(|line| concerns_a_local(line)) && !concerns_a_local(function)
}
