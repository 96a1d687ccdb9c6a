//! What stands around code and is easily forgotten: the comment at the top of a file, decorators, docstrings.

use std::ops::Range;

use super::pairing::Pairing;
use super::version::Version;
use super::wish::Wish;
use crate::edit::source::{Item, margin, words};

/// Text to put in front of a line of the revision, and what to call it.
type Insertion = (usize, String, &'static str);

/// The revision with those put back that it dropped unasked, and what they are. `None` if it dropped none.
pub fn restore(old: &Version, new: &Version, pairing: Option<&Pairing>, wish: &Wish) -> Option<(String, String)> {
    let mut insertions: Vec<Insertion> = header(old, new, wish).into_iter().collect();
    for (old_item, new_item) in pairing.into_iter().flat_map(Pairing::pairs).filter(|(item, _)| item.is_definition()) {
        let is_level = margin(old.lines[old_item.lines.start]) == margin(new.lines[new_item.lines.start]);
        insertions.extend(decorators(old, old_item, new, new_item, wish).filter(|_| is_level));
        insertions.extend(docstring(old, old_item, new, new_item).filter(|_| !wish.concerns_comments()));
    }
    insertions.sort_by_key(|(line, ..)| *line);
    let mut kinds: Vec<&str> = insertions.iter().map(|(.., kind)| *kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let mut text = String::new();
    let mut copied = 0;
    for (line, inserted, _) in insertions {
        text += &(new.text_of(&(copied..line)) + &inserted);
        copied = line;
    }
    (!kinds.is_empty()).then(|| (text + &new.text_of(&(copied..new.lines.len())), kinds.join(" and ")))
}

fn header(old: &Version, new: &Version, wish: &Wish) -> Option<Insertion> {
    let header = old.text_of(&old.header());
    let own = new.text_of(&new.header());
    let has_lost_shebang = header.starts_with("#!") && !own.starts_with("#!");
    let is_lost = has_lost_shebang || (!header.trim().is_empty() && own.trim().is_empty());
    let is_moved = header.lines().any(|line| line.contains(char::is_alphanumeric) && new.text.contains(line.trim()));
    let lost = if is_moved { header.split_inclusive('\n').next().filter(|_| has_lost_shebang)? } else { &header };
    (is_lost && !wish.deletes_code(lost) && !wish.concerns_comments())
        .then(|| (0, lost.into(), "the comment at the top"))
}

fn decorators(old: &Version, old_item: &Item, new: &Version, new_item: &Item, wish: &Wish) -> Option<Insertion> {
    let marks = old_item.lines.start..old.heading(old_item).end - 1;
    let text = old.text_of(&marks);
    let is_decorated = text.trim_start().starts_with('@') || text.trim_start().starts_with("#[");
    let is_meant = wish.concerns_decorators() || words(&text).any(|word| word != old_item.name && wish.mentions(word));
    // Where nothing else changed, taking them off is the edit.
    let has_changed = old.lines[marks.end..old_item.lines.end] != new.lines[new_item.lines.clone()];
    (is_decorated && new.heading(new_item).len() == 1 && has_changed && !is_meant).then_some((
        new_item.lines.start,
        text,
        "decorators",
    ))
}

fn docstring(old: &Version, old_item: &Item, new: &Version, new_item: &Item) -> Option<Insertion> {
    let lines = docstring_lines(old, old_item).filter(|lines| !lines.is_empty())?;
    let place = docstring_lines(new, new_item).filter(Range::is_empty)?.start;
    (margin(old.lines[lines.start]) == margin(new.lines[place])).then(|| (place, old.text_of(&lines), "docstrings"))
}

/// Empty where a Python definition has none. `None` for anything else.
fn docstring_lines(version: &Version, item: &Item) -> Option<Range<usize>> {
    let colon =
        (version.heading(item).end - 1..item.lines.end).find(|&line| version.lines[line].trim_end().ends_with(':'))?;
    let keyword = words(version.lines[version.heading(item).end - 1]).next()?;
    let start =
        Some(colon + 1).filter(|&start| start < item.lines.end && ["def", "async", "class"].contains(&keyword))?;
    let opening = version.lines[start].trim_start().trim_start_matches(['r', 'u']);
    let Some(quotes) = ["\"\"\"", "'''"].into_iter().find(|quotes| opening.starts_with(quotes)) else {
        return Some(start..start);
    };
    let closes = |&line: &usize| version.lines[line].matches(quotes).count() > usize::from(line == start);
    Some(start..(start..item.lines.end).find(closes)? + 1)
}
