//! Whether an edit concerns what the instruction speaks of, in counts that hold no text.

use std::collections::{BTreeMap, HashSet};

use crate::trace::Words;

pub fn compare(old: &str, new: &str, instruction: &str) -> Words {
    let mut growth = BTreeMap::<&str, isize>::new();
    for (text, step) in [(old, -1), (new, 1)] {
        words(text).for_each(|word| *growth.entry(word).or_default() += step);
    }
    let named: HashSet<&str> = words(instruction).collect();
    let count = |sign: isize| {
        let changed = || growth.iter().filter(|(_, growth)| growth.signum() == sign).map(|(word, _)| word);
        (changed().count(), changed().filter(|word| named.contains(*word)).count())
    };
    let ((added, added_named), (removed, removed_named)) = (count(1), count(-1));
    Words { added, added_named, removed, removed_named }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}
