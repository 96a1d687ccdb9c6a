//! How alike two texts are, in time that grows with their lengths.

use std::collections::HashMap;

/// From this likeness, a line is taken for an altered copy of another.
pub const ALTERED_COPY: f64 = 0.5;

/// Names and numbers.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !is_in_word(letter)).filter(|word| !word.is_empty())
}

/// The share of their words and signs that the two have in common, in any order: from 0 to 1.
pub fn likeness(one: &str, other: &str) -> f64 {
    let mut unpaired: HashMap<&str, usize> = HashMap::new();
    let mut total = 0;
    for piece in pieces(one) {
        *unpaired.entry(piece).or_default() += 1;
        total += 1;
    }
    let mut paired = 0;
    for piece in pieces(other) {
        if let Some(count) = unpaired.get_mut(piece).filter(|count| **count > 0) {
            *count -= 1;
            paired += 2;
        }
        total += 1;
    }
    f64::from(paired) / f64::from(total.max(1))
}

fn pieces(text: &str) -> impl Iterator<Item = &str> {
    words(text).chain(text.matches(|letter: char| !is_in_word(letter) && !letter.is_whitespace()))
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}
