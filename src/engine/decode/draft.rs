//! Guesses how a reply goes on by following a cursor through the text seen so far.

use super::pace::TILE;

const LONGEST_SUFFIX: usize = 32;
/// The chance that a guess fails after 0, 1, 2, 4, … 64 matching tokens, as counted on revisions by SmolLM2-360M.
const MISSES: [f64; 8] = [0.85, 0.6, 0.4, 0.1, 0.04, 0.03, 0.02, 0.015];
/// This many matching tokens show where the reply is copying from.
const STRONG_MATCH: usize = 5;

/// The chance of being kept at which a guess is worth its time.
#[derive(Clone, Copy)]
pub struct Prices {
    pub row: f64,
    /// The price of the first guess of each further tile.
    pub tile: f64,
}

pub struct Drafter {
    /// Earlier replies, the one that ours may resemble, then the prompt and our reply so far.
    text: Vec<u32>,
    /// Where the prompt starts in `text`.
    prompt: usize,
    /// Index in `text` of the token expected next.
    cursor: Option<usize>,
    /// How many tokens before the cursor are the same as the latest.
    matched: usize,
    /// Where the last strong match ended. Of equal matches, the nearest to it wins.
    home: usize,
}

impl Drafter {
    /// The first draft is for the reply's token `start`.
    pub fn new(earlier: Vec<u32>, resembles: &[u32], start: usize) -> Self {
        let cursor = (start < resembles.len()).then_some(earlier.len() + start);
        let text = [&earlier, resembles].concat();
        Self { prompt: text.len(), home: cursor.unwrap_or(text.len()), text, cursor, matched: STRONG_MATCH }
    }

    /// `history` is the prompt and the reply so far, and only grows between calls. `taken` rows of the pass are spoken for.
    pub fn draft(&mut self, history: &[u32], taken: usize, prices: Prices) -> Vec<u32> {
        self.follow(history);
        let mut kept = 1.0;
        let source = self.cursor.map_or(&[][..], |cursor| &self.text[cursor..]);
        let is_worthwhile = |&index: &usize| {
            let doublings = (self.matched + index).checked_ilog2().map_or(0, |log| log as usize + 1);
            kept *= 1.0 - MISSES[doublings.min(MISSES.len() - 1)];
            kept >= prices.row && (kept >= prices.tile || !(1 + taken + index).is_multiple_of(TILE))
        };
        source[..(0..source.len()).take_while(is_worthwhile).count()].into()
    }

    fn follow(&mut self, history: &[u32]) {
        let known = self.text.len() - self.prompt;
        let fresh = &history[known..];
        self.text.extend(fresh);
        if let Some(cursor) = self.cursor {
            if known == 0 {
                return;
            }
            let is_on_track = self.text[cursor..].starts_with(fresh);
            // Unless a match says otherwise, one token was replaced.
            self.cursor = Some(cursor + fresh.len());
            self.matched += fresh.len();
            if is_on_track {
                return;
            }
            if self.matched > STRONG_MATCH {
                self.home = cursor + fresh.len();
            }
        }
        let matches = (1..self.text.len()).map(|end| (end, matched(&self.text, end))).filter(|&(_, length)| length > 0);
        let best = matches.min_by_key(|&(end, length)| (std::cmp::Reverse(length), end.abs_diff(self.home)));
        (self.cursor, self.matched) = best.map_or((self.cursor, 0), |(end, length)| (Some(end), length));
    }
}

/// How many tokens before `end` equal the last ones of the text.
fn matched(text: &[u32], end: usize) -> usize {
    let pairs = text[..end].iter().rev().zip(text.iter().rev());
    pairs.take(LONGEST_SUFFIX).take_while(|(a, b)| a == b).count()
}
