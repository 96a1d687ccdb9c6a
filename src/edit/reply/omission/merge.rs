//! Puts a reply that holds only some of a file's items back among the others.

use std::collections::HashSet;
use std::ops::Range;

use super::losses::Losses;
use super::pairing::Pairing;
use super::version::Version;
use super::wish::Wish;
use crate::edit::source::{Item, ItemKind, likeness, margin, words};

/// Bounds the work. A reply that adds more is no excerpt.
const MOST_NEW_ITEMS: usize = 100;

/// Old lines, and what takes their place.
type Splice = (Range<usize>, String);

/// The whole file, in clean text. `None` where the place of anything in the reply would be a guess.
pub fn merge(pairing: &Pairing, losses: &Losses, wish: &Wish) -> Option<String> {
    let Pairing { old, new, .. } = pairing;
    let is_anchored =
        new.partners.iter().zip(new.items).any(|(partner, item)| partner.is_some() && item.kind != ItemKind::Import);
    if !is_anchored && !wish.adds() {
        return None;
    }
    if !is_excerpt(pairing, losses) || new.unpaired().count() > MOST_NEW_ITEMS {
        return None;
    }
    let mut splices = Vec::new();
    for index in 0..new.items.len() {
        splices.push(match new.partners[index] {
            Some(partner) if !may_replace(pairing, losses, wish, partner, index) => return None,
            Some(partner) => replacement(pairing, partner, index)?,
            None if new.items[index].kind == ItemKind::Import => new_import(pairing, losses, index)?,
            None => insertion(pairing, losses, wish, index)?,
        });
    }
    for &index in &losses.deleted {
        let item = &old.items[index];
        // Its heading would stay behind.
        if item.scope().into_iter().any(|holder| wish.deletes_name(holder)) {
            return None;
        }
        let blank_lines = old.version.lines[item.lines.end..].iter().take_while(|line| line.trim().is_empty()).count();
        let end = item.lines.end + if item.is_definition() { blank_lines } else { 0 };
        splices.push((item.lines.start..end, String::new()));
    }

    splices.sort_by_key(|(lines, _)| (lines.start, lines.end));
    let mut merged = String::new();
    let mut copied = 0;
    for (lines, text) in splices {
        merged += &old.version.text_of(&Some(copied..lines.start).filter(|_| copied <= lines.start)?);
        merged += &text;
        copied = lines.end;
    }
    Some(merged + &old.version.text_of(&(copied..old.version.lines.len())))
}

/// Whether the reply shows only what it changes. One that sets out to give the whole file may have dropped an item on
/// purpose, and putting that back could clash with what took its place.
fn is_excerpt(pairing: &Pairing, losses: &Losses) -> bool {
    let lacks =
        |is_wanted: fn(&Item) -> bool| losses.left_out.iter().any(|&index| is_wanted(&pairing.old.items[index]));
    let (repeated, altered) = pairing.repeated_and_altered();
    match () {
        () if !pairing.has_other_changes() => true,
        () if lacks(Item::is_definition) => repeated == 0,
        () => altered <= 1 || !lacks(|item| item.kind != ItemKind::Import),
    }
}

/// Whether an item of an excerpt is surely the old one changed, and not a new one that resembles it.
fn may_replace(
    Pairing { old, new, .. }: &Pairing,
    losses: &Losses,
    wish: &Wish,
    old_index: usize,
    new_index: usize,
) -> bool {
    let old_item = &old.items[old_index];
    let new_item = &new.items[new_index];
    let lacks_only_imports = losses.left_out.iter().all(|&own| old.items[own].kind == ItemKind::Import);
    let heading = |version: &Version, item| {
        version.lines[version.heading(item)].iter().map(|line| line.trim()).collect::<String>()
    };
    match old_item.kind {
        _ if lacks_only_imports || old.texts[old_index] == new.texts[new_index] => true,
        ItemKind::Import => true,
        // It may be the model's own demonstration, or a second route beside the first.
        ItemKind::Statement => false,
        // A list of exports that names only what the reply holds.
        ItemKind::Binding => {
            words(&new.texts[new_index]).any(|word| !words(&old.texts[old_index]).any(|own| own == word))
        }
        ItemKind::Function | ItemKind::Type => {
            let has_other_homes = old.items.iter().any(|item| item.is_definition() && item.holders != old_item.holders);
            let may_belong_elsewhere = old_item.holders != new_item.holders && has_other_homes;
            let may_be_an_overload =
                heading(old.version, old_item) != heading(new.version, new_item) && !wish.concerns_signatures();
            !wish.adds() || !(may_belong_elsewhere || may_be_an_overload)
        }
    }
}

fn replacement(Pairing { old, new, .. }: &Pairing, old_index: usize, new_index: usize) -> Option<Splice> {
    let old_item = &old.items[old_index];
    let new_item = &new.items[new_index];
    // A change to the heading of a class would be lost.
    if !old_item.holders.ends_with(&new_item.holders) {
        return None;
    }
    let written = new.version.with_comment(new_item);
    let has_comment = written != new_item.lines;
    let replaced = if has_comment { old.version.with_comment(old_item) } else { old_item.lines.clone() };
    let old_lines = &old.version.lines[replaced.clone()];
    let from = margin(new.version.lines[new_item.lines.start]);
    let to = margin(old.version.lines[old_item.lines.start]);
    // A line that stands left of the item lies within a string, whose text must stay.
    let outdented: HashSet<&str> = old_lines.iter().copied().filter(|line| !line.starts_with(to)).collect();
    let moved = |line: &&str| match line.strip_prefix(from) {
        Some(rest) if !rest.is_empty() && !outdented.contains(line) => format!("{to}{rest}\n"),
        _ => format!("{line}\n"),
    };
    Some((replaced, new.version.lines[written].iter().map(moved).collect()))
}

fn new_import(Pairing { old, new, .. }: &Pairing, losses: &Losses, index: usize) -> Option<Splice> {
    let text = &new.texts[index];
    let restored =
        || losses.left_out.iter().filter(|&&own| old.items[own].kind == ItemKind::Import).map(|&own| &old.texts[own]);
    let last_import =
        old.items.iter().take_while(|item| !item.is_definition()).filter(|item| item.kind == ItemKind::Import).last();
    let place = last_import.map_or(old.version.header().end, |item| item.lines.end);
    if restored().any(|own| words(text).all(|word| words(own).any(|other| other == word))) {
        return Some((place..place, String::new()));
    }
    // Two lists of names that overlap do not compile in most languages.
    let overlaps =
        restored().any(|own| own.contains(['{', '(']) && !own.contains("require(") && likeness(own, text) >= 0.6);
    let is_top_level = new.items[index].holders.is_empty() && last_import.is_none_or(|item| item.holders.is_empty());
    let is_last_import = new.items.get(index + 1).is_none_or(|next| next.kind != ItemKind::Import);
    let gap = if last_import.is_none() && is_last_import { "\n" } else { "" };
    (is_top_level && !overlaps && !text.starts_with("package "))
        .then(|| (place..place, new.version.text_of(&new.items[index].lines) + gap))
}

/// A new item goes beside the one that it stands beside in the reply.
fn insertion(pairing: &Pairing, losses: &Losses, wish: &Wish, index: usize) -> Option<Splice> {
    let Pairing { old, new, .. } = pairing;
    let item = &new.items[index];
    let lacks_only_imports = losses.left_out.iter().all(|&own| old.items[own].kind == ItemKind::Import);
    let is_new_constant = item.kind == ItemKind::Binding && !words(old.version.text).any(|word| word == item.name);
    // A statement may be a line from within some function, and a definition may be an old one under another name.
    let is_surely_new =
        if item.is_definition() { wish.adds() || pairing.former_self(index).is_none() } else { is_new_constant };
    if !is_surely_new && !lacks_only_imports {
        return None;
    }
    let neighbour = |other: usize| -> Option<&Item> {
        let partner = &old.items[new.partners[other]?];
        (partner.kind != ItemKind::Import && new.items[other].holders == item.holders).then_some(partner)
    };
    let next = (index + 1..new.items.len()).find_map(neighbour);
    let previous = (0..index).rev().find_map(neighbour);
    let last_definition = || old.items.iter().rfind(|own| own.is_definition()).filter(|_| item.is_definition());
    let anchor = next.or(previous).or_else(last_definition).filter(|anchor| anchor.holders == item.holders)?;
    if margin(old.version.lines[anchor.lines.start]) != margin(new.version.lines[item.lines.start]) {
        return None;
    }
    let written = new.version.with_comment(item);
    let text = new.version.text_of(&written);
    let is_blank = |line: &&&str| line.trim().is_empty();
    Some(if next.is_some() {
        let place = old.version.with_comment(anchor).start;
        let gap = new.version.lines[written.end..].iter().take_while(is_blank).count();
        (place..place, text + &"\n".repeat(gap))
    } else {
        let gap = new.version.lines[..written.start].iter().rev().take_while(is_blank).count();
        let gap = gap.max(usize::from(item.is_definition()));
        (anchor.lines.end..anchor.lines.end, "\n".repeat(gap) + &text)
    })
}
