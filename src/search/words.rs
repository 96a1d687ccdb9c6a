//! Whether an edit concerns what the instruction speaks of, in counts that hold no text.

use std::collections::{BTreeMap, HashSet};

use crate::calibration::trace::Words;
use crate::edit::source::words;

/// Shorter words are as likely to be English as code.
const SHORTEST_NAME: usize = 4;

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
    let (added, added_named) = count(1);
    let (removed, removed_named) = count(-1);
    Words { added, added_named, removed, removed_named }
}

/// Whether the edit brings in a name that the code lacked, and no word that the instruction lacks too.
pub fn are_new_names_asked_for(old: &str, new: &str, instruction: &str) -> bool {
    let known: HashSet<&str> = words(old).collect();
    let named: HashSet<&str> = words(instruction).collect();
    let new_words = || words(new).filter(|word| !known.contains(word));
    let is_name = |word: &str| word.len() >= SHORTEST_NAME && word.starts_with(char::is_alphabetic);
    new_words().any(is_name) && new_words().all(|word| named.contains(word))
}
