//! A lower bound on a text's tokens. The tokenizer takes a few hundred bytes for each token, so a text that is far too
//! long must be refused without it.

/// The tokens' bytes, sorted.
pub struct Spellings(Vec<Box<[u8]>>);

impl Spellings {
    pub fn new(mut tokens: Vec<Box<[u8]>>) -> Self {
        tokens.sort_unstable();
        Self(tokens)
    }

    /// The fewest pieces that `text` can be cut into, if each is the start of some token or a single byte.
    pub fn fewest_pieces(&self, text: &[u8]) -> usize {
        let mut pieces = 0;
        let mut covered = 0;
        let mut reach = 0;
        for start in 0..text.len() {
            reach = reach.max(start + self.longest_match(&text[start..]).max(1));
            if start == covered {
                pieces += 1;
                covered = reach;
            }
        }
        pieces
    }

    /// In sorted order, the token that shares the most with a text is one of its two neighbours.
    fn longest_match(&self, text: &[u8]) -> usize {
        let place = self.0.partition_point(|token| **token < *text);
        let neighbours = self.0[place.saturating_sub(1)..].iter().take(2);
        neighbours.map(|token| token.iter().zip(text).take_while(|(a, b)| a == b).count()).max().unwrap_or(0)
    }
}
