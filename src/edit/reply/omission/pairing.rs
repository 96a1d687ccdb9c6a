//! Which item of a reply answers which item of the original.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use super::version::Version;
use crate::edit::source::{Item, ItemKind, likeness, words};

/// From this likeness, an item is taken for an altered copy of another.
const ALTERED_ITEM: f64 = 0.6;
/// An item is compared with this many others at most, so that the work grows with the file and not with its square.
const MOST_COMPARED: usize = 200;

/// One side of a pairing.
pub struct Side<'a> {
    pub version: &'a Version<'a>,
    pub items: &'a [Item],
    /// For each item, its index on the other side.
    pub partners: Vec<Option<usize>>,
    /// For each item, its lines without their indentation.
    pub texts: Vec<String>,
}

pub struct Pairing<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    /// The old lines that were to be revised. The reply has no say in the others.
    span: Range<usize>,
}

impl<'a> Side<'a> {
    fn new(version: &'a Version<'a>) -> Option<Self> {
        let items = version.outline?;
        let text =
            |item: &Item| version.lines[item.lines.clone()].iter().flat_map(|line| [line.trim(), "\n"]).collect();
        Some(Self { version, items, partners: vec![None; items.len()], texts: items.iter().map(text).collect() })
    }

    pub fn unpaired(&self) -> impl Iterator<Item = usize> {
        (0..self.items.len()).filter(|&index| self.partners[index].is_none())
    }
}

impl<'a> Pairing<'a> {
    /// `None` unless both parse.
    pub fn new(old: &'a Version<'a>, new: &'a Version<'a>, span: Range<usize>) -> Option<Self> {
        let mut pairing = Self { old: Side::new(old)?, new: Side::new(new)?, span };
        let named = |item: &Item| Some(item.name.clone()).filter(|name| !name.is_empty());
        pairing.pair_by(|item, text| Some(format!("{:?}{text}", item.scope())), |_, _| Some(0));
        pairing.pair_by(
            |item, _| Some(format!("{:?}{}", item.scope(), named(item)?)),
            |text, olds| Some(likest(text, olds)?.0),
        );
        // A method may come without its class.
        pairing.pair_by(
            |item, _| named(item),
            |text, olds| {
                let fits = |&index: &usize| olds.len() == 1 || olds[index].lines().next() == text.lines().next();
                let mut fitting = (0..olds.len()).filter(fits);
                fitting.next().filter(|_| fitting.next().is_none())
            },
        );
        pairing.pair_by(|_, text| Some(text.into()), |_, _| Some(0));
        pairing.pair_by(
            |item, _| (item.kind == ItemKind::Import).then(String::new),
            |text, olds| {
                let own: HashSet<&str> = words(text).collect();
                olds.iter().position(|old| words(old).all(|word| own.contains(word)))
            },
        );
        pairing.pair_by(
            |item, _| (item.kind == ItemKind::Statement).then(String::new),
            |text, olds| likest(text, olds).filter(|(_, likeness)| *likeness >= ALTERED_ITEM).map(|(index, _)| index),
        );
        Some(pairing)
    }

    /// Pairs items that have the same `key`. `pick` chooses among the texts of the old ones.
    fn pair_by(&mut self, key: impl Fn(&Item, &str) -> Option<String>, pick: impl Fn(&str, &[&str]) -> Option<usize>) {
        let mut waiting: HashMap<String, VecDeque<usize>> = HashMap::new();
        for old in self.old.unpaired() {
            if let Some(key) = key(&self.old.items[old], &self.old.texts[old]) {
                waiting.entry(key).or_default().push_back(old);
            }
        }
        for new in self.new.unpaired().collect::<Vec<_>>() {
            let text = &self.new.texts[new];
            let Some(olds) = key(&self.new.items[new], text).and_then(|key| waiting.get_mut(&key)) else { continue };
            let texts: Vec<&str> = olds.iter().take(MOST_COMPARED).map(|&old| self.old.texts[old].as_str()).collect();
            if let Some(old) = pick(text, &texts).and_then(|index| olds.remove(index)) {
                self.pair(old, new);
            }
        }
    }

    /// The unpaired old definition that an unpaired new one resembles, if any does.
    pub fn former_self(&self, new: usize) -> Option<usize> {
        let olds: Vec<usize> =
            self.old.unpaired().filter(|&old| self.old.items[old].is_definition()).take(MOST_COMPARED).collect();
        let texts: Vec<&str> = olds.iter().map(|&old| self.old.texts[old].as_str()).collect();
        let (index, likeness) = likest(&self.new.texts[new], &texts)?;
        (self.new.items[new].is_definition() && likeness >= ALTERED_ITEM).then(|| olds[index])
    }

    pub fn pair(&mut self, old: usize, new: usize) {
        self.old.partners[old] = Some(new);
        self.new.partners[new] = Some(old);
    }

    /// Each old item that has a partner, with that partner.
    pub fn pairs(&self) -> impl Iterator<Item = (&Item, &Item)> {
        self.old.items.iter().zip(&self.old.partners).filter_map(|(item, new)| Some((item, &self.new.items[(*new)?])))
    }

    /// How many definitions the reply repeats as they were, and how many it alters.
    pub fn repeated_and_altered(&self) -> (usize, usize) {
        let paired = self.old.partners.iter().enumerate().filter_map(|(old, new)| Some((old, (*new)?)));
        let is_asked_for = |item: &Item| item.lines.start < self.span.end && self.span.start < item.lines.end;
        let definitions: Vec<_> = paired
            .filter(|&(old, _)| self.old.items[old].is_definition() && is_asked_for(&self.old.items[old]))
            .collect();
        let repeated = definitions.iter().filter(|&&(old, new)| self.old.texts[old] == self.new.texts[new]).count();
        (repeated, definitions.len() - repeated)
    }

    /// For each old line and for each new one, the old item of the pair that it lies in.
    pub fn owners(&self) -> [Vec<Option<usize>>; 2] {
        let mut owners = [&self.old, &self.new].map(|side| vec![None; side.version.lines.len()]);
        for (old, new) in self.old.partners.iter().enumerate().filter_map(|(old, new)| Some((old, (*new)?))) {
            owners[0][self.old.items[old].lines.clone()].fill(Some(old));
            owners[1][self.new.items[new].lines.clone()].fill(Some(old));
        }
        owners
    }

    /// Whether the reply does anything but leave items out.
    pub fn has_other_changes(&self) -> bool {
        let is_changed =
            |(new, old): (usize, &Option<usize>)| old.is_none_or(|old| self.old.texts[old] != self.new.texts[new]);
        self.new.partners.iter().enumerate().any(is_changed)
    }
}

/// The first of the likest, with its likeness.
fn likest(text: &str, others: &[&str]) -> Option<(usize, f64)> {
    others.iter().map(|other| likeness(text, other)).enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1))
}
