//! Guesses how a reply goes on by following a cursor through the text seen so far.

/// With the token that precedes it, a draft fills whole six-row kernel tiles.
const FIRST_LENGTH: usize = 5;
const GROWTH: usize = 6;
const MAX_LENGTH: usize = 23;
const LONGEST_SUFFIX: usize = 32;
/// One matching token is weak evidence, so it moves the cursor no further than this.
const WEAK_MATCH_REACH: usize = 12;

#[derive(Default)]
pub struct Drafter {
    /// Index in the history of the token expected next.
    cursor: Option<usize>,
    length: usize,
    /// The history's length at the last draft.
    seen: usize,
}

impl Drafter {
    /// `history` is the prompt and the reply so far, and only grows between calls.
    pub fn draft<'a>(&mut self, history: &'a [u32]) -> &'a [u32] {
        let fresh = &history[self.seen..];
        self.seen = history.len();
        let on_track = self.cursor.is_some_and(|cursor| history[cursor..].starts_with(fresh));
        let expected = self.cursor.map(|cursor| cursor + fresh.len());
        if on_track {
            self.cursor = expected;
            self.length = (self.length + GROWTH).min(MAX_LENGTH);
        } else {
            // Without a match, assume that one token was replaced.
            self.cursor = realign(history, expected).or(expected);
            self.length = FIRST_LENGTH;
        }
        self.cursor.map_or(&[], |cursor| &history[cursor..history.len().min(cursor + self.length)])
    }
}

/// Where the history's longest suffix ends earlier in the history, nearest to `expected`.
fn realign(history: &[u32], expected: Option<usize>) -> Option<usize> {
    let matched = |end: usize| {
        let pairs = history[..end].iter().rev().zip(history.iter().rev());
        pairs.take(LONGEST_SUFFIX).take_while(|(a, b)| a == b).count()
    };
    (1..history.len())
        .map(|end| (end, matched(end), expected.map_or(0, |cursor| cursor.abs_diff(end))))
        .filter(|&(_, length, distance)| length > 1 || (length == 1 && distance <= WEAK_MATCH_REACH))
        .min_by_key(|&(_, length, distance)| (std::cmp::Reverse(length), distance))
        .map(|(end, ..)| end)
}
