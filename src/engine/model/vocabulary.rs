//! Text to tokens and tokens to bytes.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use serde_json::json;
use tokenizers::normalizers::Replace;
use tokenizers::pre_tokenizers::metaspace::PrependScheme;
use tokenizers::{DecoderWrapper, PreTokenizerWrapper, Tokenizer};

use super::bound::Spellings;
use crate::support::error::{Error, Result};

/// SentencePiece writes a space as this.
const SPACE: &str = "▁";
/// A shorter text costs the tokenizer little, so a rough bound on its tokens will do.
const LONG_TEXT_BYTES: usize = 32 << 10;
/// The close bound on a text's tokens looks at no more of a text than this.
const SCANNED_BYTES: usize = 2 << 20;

pub struct Vocabulary {
    /// Reads control tokens as ordinary text, and adds nothing to a text.
    tokenizer: Tokenizer,
    opening: Opening,
    control_tokens: Vec<(String, u32)>,
    /// By id. Decoding a lone token to a string would lose the halves of split characters.
    bytes: Vec<Box<[u8]>>,
    longest_token: usize,
    /// Made for the first long text.
    spellings: OnceLock<Spellings>,
}

/// Where SentencePiece puts a space in front of a text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    Never,
    /// At the start and after each control token.
    Always,
    /// At the start and after each control token, unless a space is there.
    Missing,
    /// Only at the start, unless a space is there.
    MissingAtStart,
}

pub enum Piece {
    Control(u32),
    Text(String),
}

impl Vocabulary {
    /// From the text of a `tokenizer.json`. `size` is the number of tokens that the weights know.
    pub fn new(description: &str, size: usize) -> Result<Self, String> {
        let mut tokenizer: Tokenizer = serde_json::from_str(description).map_err(|error| error.to_string())?;
        let is_byte_level = matches!(tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_)));
        if !is_byte_level && !json!(tokenizer.get_decoder()).to_string().contains("ByteFallback") {
            return Err(
                "only byte-level tokenizers, and SentencePiece with a fallback to bytes, are implemented".into()
            );
        }
        let opening = if is_byte_level { Opening::Never } else { take_opening(&mut tokenizer) };
        // Any other normaliser goes: Qwen's NFC would change the bytes of users' code.
        let spaces = (!is_byte_level).then(|| Replace::new(" ", SPACE).expect("a space is a valid pattern"));
        tokenizer.with_normalizer(spaces).map_err(|error| error.to_string())?;
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| error.to_string())?;
        // Qwen leaves markers such as `<tool_call>` ordinary tokens, which users' text would then yield.
        let ordinary = tokenizer.get_added_tokens_decoder().into_values().filter(|token| !token.special);
        let markers = ordinary.filter(|token| is_marker(&token.content)).map(|token| token.special(true));
        tokenizer.add_special_tokens(markers.collect::<Vec<_>>()).map_err(|error| error.to_string())?;
        tokenizer.set_encode_special_tokens(true);

        let added = tokenizer.get_added_tokens_decoder();
        let alphabet = byte_alphabet();
        let mut bytes = vec![Box::default(); size];
        for (piece, id) in tokenizer.get_vocab(true) {
            let beyond = || format!("token {id} is beyond the model's {size} tokens");
            *bytes.get_mut(id as usize).ok_or_else(beyond)? = if added.contains_key(&id) {
                piece.as_bytes().into()
            } else if is_byte_level {
                piece.chars().filter_map(|letter| alphabet.get(&letter).copied()).collect()
            } else {
                let byte =
                    piece.strip_prefix("<0x").and_then(|rest| u8::from_str_radix(rest.strip_suffix('>')?, 16).ok());
                byte.map_or_else(|| piece.replace(SPACE, " ").into_bytes().into(), |byte| [byte].into())
            };
        }
        let control_tokens =
            added.into_iter().filter(|(_, token)| token.special).map(|(id, token)| (token.content, id)).collect();
        let longest_token = bytes.iter().map(|bytes| bytes.len()).fold(1, usize::max);
        Ok(Self { tokenizer, opening, control_tokens, bytes, longest_token, spellings: OnceLock::new() })
    }

    /// Tokens for plain text: nothing in it becomes a control token.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, false).map_err(|error| Error::Engine(error.to_string()))?;
        Ok(encoding.get_ids().to_vec())
    }

    /// Text first and last, with the control tokens that `text` spells out between.
    pub fn split_at_control_tokens(&self, text: &str) -> Vec<Piece> {
        let found = self.control_tokens.iter().flat_map(|(name, id)| {
            text.match_indices(name.as_str()).map(|(start, _)| (start, Reverse(name.len()), *id))
        });
        let mut pieces = Vec::new();
        let mut done = 0;
        for (start, Reverse(length), id) in found.collect::<BTreeSet<_>>() {
            if start >= done {
                pieces.extend([Piece::Text(text[done..start].into()), Piece::Control(id)]);
                done = start + length;
            }
        }
        pieces.push(Piece::Text(text[done..].into()));
        pieces
    }

    pub fn encode_pieces(&self, pieces: &[Piece]) -> Result<Vec<u32>> {
        let encode = |(index, piece): (usize, &Piece)| match piece {
            Piece::Control(id) => Ok(vec![*id]),
            Piece::Text(text) => {
                let gets_space = match self.opening {
                    Opening::Never => false,
                    Opening::Always => true,
                    Opening::Missing => !text.starts_with(' '),
                    Opening::MissingAtStart => index == 0 && !text.starts_with(' '),
                };
                if gets_space && !text.is_empty() { self.encode(&format!(" {text}")) } else { self.encode(text) }
            }
        };
        Ok(pieces.iter().enumerate().map(encode).collect::<Result<Vec<_>>>()?.concat())
    }

    /// With its control tokens parsed, and the start token that the tokenizer adds, if it has none.
    pub fn encode_raw(&self, text: &str) -> Result<Vec<u32>> {
        let start = self.tokenizer.encode_fast("", true).map_err(|error| Error::Engine(error.to_string()))?;
        let ids = self.encode_pieces(&self.split_at_control_tokens(text))?;
        Ok(if ids.starts_with(start.get_ids()) { ids } else { [start.get_ids(), &ids].concat() })
    }

    /// How many of `ids` start within the first `bytes` of their text.
    pub fn starting_before(&self, ids: &[u32], bytes: usize) -> usize {
        let starts = ids.iter().scan(0, |end, &id| Some(std::mem::replace(end, *end + self.bytes(id).len())));
        starts.take_while(|&start| start < bytes).count()
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn bytes(&self, id: u32) -> &[u8] {
        &self.bytes[id as usize]
    }

    pub fn join(&self, ids: impl IntoIterator<Item = u32>) -> Vec<u8> {
        ids.into_iter().flat_map(|id| self.bytes(id)).copied().collect()
    }

    /// A lower bound on the tokens in `text` that takes little time and memory, however long it is.
    pub fn fewest_tokens(&self, text: &str) -> usize {
        if text.len() < LONG_TEXT_BYTES {
            return text.len() / self.longest_token;
        }
        let (scanned, rest) = text.as_bytes().split_at(text.len().min(SCANNED_BYTES));
        let spellings = self.spellings.get_or_init(|| Spellings::new(self.bytes.clone()));
        spellings.fewest_pieces(scanned) + rest.len() / self.longest_token
    }

    pub fn control_token(&self, text: &str) -> Option<u32> {
        self.control_tokens.iter().find(|(own, _)| own == text).map(|(_, id)| *id)
    }

    pub fn control_tokens(&self) -> &[(String, u32)] {
        &self.control_tokens
    }
}

/// Other added tokens, such as runs of spaces, are text.
fn is_marker(token: &str) -> bool {
    [('<', '>'), ('[', ']')]
        .iter()
        .any(|&(open, close)| token.len() > 2 && token.starts_with(open) && token.ends_with(close))
}

/// The opening space is set in the normaliser, which the caller replaces, or in the pre-tokenizer, which loses it here.
fn take_opening(tokenizer: &mut Tokenizer) -> Opening {
    let mut scheme = PrependScheme::Never;
    if let Some(PreTokenizerWrapper::Metaspace(mut splitter)) = tokenizer.get_pre_tokenizer().cloned() {
        scheme = splitter.get_prepend_scheme();
        splitter.set_prepend_scheme(PrependScheme::Never);
        tokenizer.with_pre_tokenizer(Some(splitter));
    }
    match scheme {
        _ if json!(tokenizer.get_normalizer()).to_string().contains("Prepend") => Opening::Always,
        PrependScheme::Always => Opening::Missing,
        PrependScheme::First => Opening::MissingAtStart,
        PrependScheme::Never => Opening::Never,
    }
}

/// Byte-level BPE writes printable bytes as themselves, and the others as U+0100 onwards.
fn byte_alphabet() -> HashMap<char, u8> {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, 33..=126 | 161..=172 | 174..));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(others)).collect()
}
