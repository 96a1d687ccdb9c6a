//! Of the items that a reply lacks, those that it deletes and those that it merely left out.

use std::collections::HashSet;

use super::pairing::{Pairing, Side};
use super::wish::Wish;
use crate::edit::source::{Item, ItemKind, likeness, words};

/// A stray statement may be the bug. More lines than this are not.
const STRAY_LINES: usize = 2;
const IMPORT_KEYWORDS: [&str; 13] =
    ["import", "from", "as", "use", "using", "include", "const", "let", "var", "require", "pub", "static", "type"];

/// Indices of old items.
#[derive(Default)]
pub struct Losses {
    /// The instruction asks for it, or the edit makes sense only without them.
    pub deleted: Vec<usize>,
    pub left_out: Vec<usize>,
}

impl Losses {
    /// Also pairs the definitions that were renamed.
    pub fn of(pairing: &mut Pairing, wish: &Wish) -> Self {
        let mut losses = Self::default();
        pair_renamed(pairing, wish);
        losses.add_definitions(pairing, wish);
        losses.add_statements(pairing, wish);
        losses.add_imports(pairing, wish);
        losses.left_out.sort_unstable();
        losses
    }

    fn add(&mut self, old: usize, is_deleted: bool) {
        if is_deleted { &mut self.deleted } else { &mut self.left_out }.push(old);
    }

    fn add_definitions(&mut self, pairing: &Pairing, wish: &Wish) {
        let Pairing { old, new, .. } = pairing;
        let definitions = || old.items.iter().filter(|item| item.is_definition());
        let lost: Vec<usize> = old.unpaired().filter(|&index| old.items[index].is_definition()).collect();
        let may_choose = wish.deletes_some_definitions()
            && !definitions().any(|item| wish.mentions(&item.name) || wish.deletes_name(&item.name))
            && 2 * lost.len() <= definitions().count();
        let may_all_go = may_choose || keeps_nothing_else(pairing, wish);
        let is_meant = |index: usize| may_all_go || is_asked_for(&old.items[index], wish);
        // Whatever the instruction says, what is still called has only been left out.
        let is_partial = !lost.iter().all(|&index| is_meant(index));
        let left_out = old.unpaired().filter(|&index| !old.items[index].is_definition() || !is_meant(index));
        let left_out = left_out.filter(|_| is_partial);
        let used: HashSet<&str> =
            left_out.map(|index| &old.texts[index]).chain(&new.texts).flat_map(|text| words(text)).collect();
        let imported = words_in(new, |item| item.kind == ItemKind::Import);
        let kept: HashSet<&str> = new.items.iter().map(|item| item.name.as_str()).collect();
        let imported_before = words_in(old, |item| item.kind == ItemKind::Import);
        for &index in &lost {
            let item = &old.items[index];
            let name = item.name.as_str();
            // A method's name may well be another class's too.
            let is_dispensable = !used.contains(name) || kept.contains(name) || !item.holders.is_empty();
            let is_superseded = imported.contains(name) && !imported_before.contains(name);
            self.add(index, is_superseded || (is_meant(index) && is_dispensable));
        }
    }

    fn add_statements(&mut self, pairing: &Pairing, wish: &Wish) {
        let Pairing { old, new, .. } = pairing;
        let is_partial = !self.left_out.is_empty();
        let is_only_change = !pairing.has_other_changes();
        let lost: Vec<usize> = old.unpaired().collect();
        let runs = lost.chunk_by(|a, b| a + 1 == *b);
        let keeps_nothing_else = keeps_nothing_else(pairing, wish);
        let new_lines: HashSet<&str> = new.unpaired().flat_map(|index| new.texts[index].lines()).collect();
        let has_one_run = runs.clone().count() == 1;
        for run in runs {
            let before = run[0].checked_sub(1);
            let after = Some(run[run.len() - 1] + 1).filter(|&after| after < old.items.len());
            let statements: Vec<usize> = run.iter().copied().filter(|&index| is_statement(&old.items[index])).collect();
            let start = before.and_then(|before| old.partners[before]).map_or(0, |partner| partner + 1);
            let end = after.and_then(|after| old.partners[after]).unwrap_or(new.items.len());
            let stand_ins = (start..end).take_while(|&index| new.partners[index].is_none());
            let stand_ins = stand_ins.filter(|&index| new.items[index].kind != ItemKind::Import).count();
            // Those that moved into a new block or function are still there.
            let gone = statements
                .iter()
                .filter(|&&index| !old.texts[index].lines().all(|line| new_lines.contains(line)))
                .count();
            let is_rewritten = gone == 0 || (stand_ins > 0 && (2 * stand_ins >= gone || wish.condenses()));

            let lines: usize = statements.iter().map(|&index| old.items[index].lines.len()).sum();
            let neighbours = before.zip(after).map(|(before, after)| [&old.items[before], &old.items[after]]);
            let is_in_script = neighbours.is_some_and(|items| items.into_iter().all(is_statement));
            let is_needed = statements.iter().any(|&index| is_still_read(&old.items[index], new));
            let is_stray =
                !is_needed && lines <= STRAY_LINES && neighbours.is_some() && (is_only_change || is_in_script);
            let is_the_deletion = wish.deletes && is_only_change && has_one_run;
            let is_edit = !is_partial && (is_rewritten || is_stray || is_the_deletion);
            for index in statements {
                let is_named =
                    is_asked_for(&old.items[index], wish) || (!is_partial && wish.deletes_code(&old.texts[index]));
                self.add(index, is_edit || is_named || keeps_nothing_else);
            }
        }
    }

    fn add_imports(&mut self, pairing: &Pairing, wish: &Wish) {
        let Pairing { old, new, .. } = pairing;
        let is_partial = !self.left_out.is_empty();
        let imported = words_in(new, |item| item.kind == ItemKind::Import);
        let used_before = words_in(old, |item| item.kind != ItemKind::Import);
        let used_now = words_in(new, |item| item.kind != ItemKind::Import);
        let used_by_the_rest: HashSet<&str> =
            self.left_out.iter().flat_map(|&index| words(&old.texts[index])).collect();
        let added: Vec<usize> = new.unpaired().filter(|&index| new.items[index].kind == ItemKind::Import).collect();
        for index in old.unpaired().filter(|&index| old.items[index].kind == ItemKind::Import) {
            let text = &old.texts[index];
            let gone = || words(text).filter(|word| !imported.contains(word) && !IMPORT_KEYWORDS.contains(word));
            let is_orphaned = gone().any(|word| used_before.contains(word)) || gone().next().is_none();
            let is_replaced = added.iter().any(|&other| likeness(text, &new.texts[other]) >= 0.5);
            let is_named = gone().any(|word| wish.deletes_name(word));
            let is_used = gone().any(|word| used_now.contains(word) || (is_partial && used_by_the_rest.contains(word)));
            self.add(index, !is_used && (is_named || (!is_partial && (is_orphaned || is_replaced || wish.deletes))));
        }
    }
}

/// A new function may resemble one that the reply left out, so a likeness is a renaming only where nothing else is lost.
fn pair_renamed(pairing: &mut Pairing, wish: &Wish) {
    let is_alone = pairing.repeated_and_altered() == (0, 0);
    if is_alone && wish.adds() && !wish.renames() {
        return;
    }
    let count = |side: &Side| side.unpaired().filter(|&index| side.items[index].is_definition()).count();
    let is_rest_kept = count(&pairing.old) <= count(&pairing.new);
    for new in pairing.new.unpaired().collect::<Vec<_>>() {
        let is_named = |&old: &usize| wish.renames() && wish.mentions(&pairing.old.items[old].name);
        if let Some(old) = pairing.former_self(new).filter(|old| is_rest_kept || is_named(old)) {
            pairing.pair(old, new);
        }
    }
}

fn keeps_nothing_else(pairing: &Pairing, wish: &Wish) -> bool {
    let survives = |name: &str| pairing.new.items.iter().any(|item| item.is_definition() && item.name == name);
    wish.sole_survivor().is_some_and(survives) && !pairing.has_other_changes()
}

fn is_asked_for(item: &Item, wish: &Wish) -> bool {
    let is_named_through = |holder: &str| wish.deletes_name(holder) || wish.deletes_member(holder, &item.name);
    wish.deletes_name(&item.name) || item.scope().into_iter().any(is_named_through)
}

/// Whether `item` binds a global that the revision uses, and that none of its items binds.
fn is_still_read(item: &Item, new: &Side) -> bool {
    let is_used = new.texts.iter().flat_map(|text| words(text)).any(|word| word == item.name);
    item.holders.is_empty() && is_used && new.items.iter().all(|other| other.name != item.name)
}

fn is_statement(item: &Item) -> bool {
    [ItemKind::Statement, ItemKind::Binding].contains(&item.kind)
}

fn words_in<'a>(side: &'a Side, is_wanted: impl Fn(&Item) -> bool) -> HashSet<&'a str> {
    side.items.iter().zip(&side.texts).filter(|(item, _)| is_wanted(item)).flat_map(|(_, text)| words(text)).collect()
}
