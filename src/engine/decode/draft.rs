//! Guesses how a reply goes on by following a cursor through the text seen so far.

use super::forward::MAX_PASS_ROWS;
use super::pace::PassCost;

const LONGEST_SUFFIX: usize = 32;
/// The chance that a guess fails after 0, 1, 2, 4, … 64 matching tokens, as counted on revisions by SmolLM2-360M.
const MISSES: [f64; 8] = [0.85, 0.6, 0.4, 0.1, 0.04, 0.03, 0.02, 0.015];
/// This many matching tokens show where the reply is copying from.
const STRONG_MATCH: usize = 5;

/// What decides whether a guess is worth its row.
#[derive(Clone, Copy)]
pub struct Prices {
    pub pass: PassCost,
    /// No guess is made that has less of a chance to be kept.
    pub least_chance: f64,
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
        let source = self.cursor.map_or(&[][..], |cursor| &self.text[cursor..]);
        // The most tokens for each unit of time that any draft promises. A guess must pay at that rate.
        let expected = self.chances().scan(1.0, |tokens, chance| {
            *tokens += chance;
            Some(*tokens)
        });
        let rates = [1.0]
            .into_iter()
            .chain(expected)
            .zip(1..=MAX_PASS_ROWS)
            .map(|(tokens, rows)| tokens / prices.pass.of(rows));
        let rate = rates.fold(0.0, f64::max);
        let is_worthwhile = |&(chance, rows): &(f64, usize)| {
            chance >= prices.least_chance.max(rate * (prices.pass.of(rows + 1) - prices.pass.of(rows)))
        };
        source[..self.chances().zip(1 + taken..).take(source.len()).take_while(is_worthwhile).count()].into()
    }

    /// For each guess from the cursor on, the chance that it is kept.
    fn chances(&self) -> impl Iterator<Item = f64> {
        (self.matched..).scan(1.0, |kept, matched| {
            let doublings = matched.checked_ilog2().map_or(0, |log| log as usize + 1);
            *kept *= 1.0 - MISSES[doublings.min(MISSES.len() - 1)];
            Some(*kept)
        })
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
