//! Guesses how a reply goes on by following a cursor through the text seen so far.

/// With the token that precedes it, a draft fills whole kernel tiles of this many rows.
const TILE: usize = 6;
const MOST_TILES: usize = 4;
const LONGEST_SUFFIX: usize = 32;
/// One matching token is weak evidence, so it moves the cursor no further than this.
const WEAK_MATCH_REACH: usize = 12;
/// Where rows are scarce, a draft needs this many matching tokens behind it.
const STRONG_MATCH: usize = 5;

pub struct Drafter {
    /// The reply that ours may resemble, then the prompt and our reply so far.
    text: Vec<u32>,
    resembled: usize,
    /// Index in `text` of the token expected next.
    cursor: Option<usize>,
    /// 0 before the first draft.
    tiles: usize,
}

impl Drafter {
    /// The first draft is for the reply's token `start`.
    pub fn new(resembles: &[u32], start: usize) -> Self {
        let cursor = (start < resembles.len()).then_some(start);
        Self { text: resembles.into(), resembled: resembles.len(), cursor, tiles: 0 }
    }

    /// `history` is the prompt and the reply so far, and only grows between calls. `taken` rows of the pass are spoken for.
    pub fn draft(&mut self, history: &[u32], taken: usize, rows_are_scarce: bool) -> Vec<u32> {
        let fresh = &history[self.text.len() - self.resembled..];
        self.text.extend(fresh);
        let is_first = self.tiles == 0;
        let expected = self.cursor.map(|cursor| if is_first { cursor } else { cursor + fresh.len() });
        let on_track = self.cursor.is_some_and(|cursor| is_first || self.text[cursor..].starts_with(fresh));
        if on_track {
            self.cursor = expected;
            self.tiles = (self.tiles + 1).min(MOST_TILES);
        } else {
            // Without a match, assume that one token was replaced.
            self.cursor = realign(&self.text, expected).or(expected);
            self.tiles = 1;
        }
        let cursor = self.cursor.filter(|&cursor| !rows_are_scarce || matched(&self.text, cursor) >= STRONG_MATCH);
        let length = self.tiles * TILE - 1 - taken % TILE;
        cursor.map_or(Vec::new(), |cursor| self.text[cursor..].iter().copied().take(length).collect())
    }
}

/// How many tokens before `end` equal the last ones of the history.
fn matched(history: &[u32], end: usize) -> usize {
    let pairs = history[..end].iter().rev().zip(history.iter().rev());
    pairs.take(LONGEST_SUFFIX).take_while(|(a, b)| a == b).count()
}

/// Where the history's longest suffix ends earlier in the history, nearest to `expected`.
fn realign(history: &[u32], expected: Option<usize>) -> Option<usize> {
    (1..history.len())
        .map(|end| (end, matched(history, end), expected.map_or(0, |cursor| cursor.abs_diff(end))))
        .filter(|&(_, length, distance)| length > 1 || (length == 1 && distance <= WEAK_MATCH_REACH))
        .min_by_key(|&(_, length, distance)| (std::cmp::Reverse(length), distance))
        .map(|(end, ..)| end)
}
