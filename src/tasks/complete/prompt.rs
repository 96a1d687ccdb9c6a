//! What a completion continues, as tokens and as it is echoed.

use super::Token;
use crate::engine::decode::Pick;
use crate::engine::model::{Message, Model, Vocabulary};
use crate::support::error::{Error, Result};

pub enum Prompt {
    /// Roles and contents. Control tokens in them stay text.
    Chat(Vec<(&'static str, String)>),
    /// Control tokens in it are parsed.
    Raw(String),
    Tokens(Vec<u32>),
}

impl Prompt {
    pub(super) fn encode(&self, model: &Model) -> Result<Vec<u32>> {
        let vocabulary = &model.vocabulary;
        let ids = match self {
            Self::Chat(messages) => {
                let contents: String = messages.iter().map(|(_, content)| content.trim()).collect();
                model.room(vocabulary.fewest_tokens(&contents).max(messages.len()), 0)?;
                let messages: Vec<_> = messages.iter().map(|(role, content)| Message { role, content }).collect();
                model.encode_chat(&messages, "")?
            }
            Self::Raw(text) => {
                model.room(vocabulary.fewest_tokens(text), 0)?;
                vocabulary.encode_raw(text)?
            }
            Self::Tokens(ids) => ids.clone(),
        };
        match ids.iter().max() {
            None => Err(Error::Input("the prompt is empty".into())),
            Some(&id) if id as usize >= vocabulary.size() => {
                Err(Error::Input(format!("token {id} is beyond the model's {} tokens", vocabulary.size())))
            }
            Some(_) => Ok(ids),
        }
    }

    /// The prompt's `ids` as they are listed before a reply. `picks` are for those after the first, or there are none.
    pub(super) fn echo<'a>(
        &self,
        vocabulary: &'a Vocabulary,
        ids: &[u32],
        picks: &[Pick],
        alternatives: usize,
    ) -> Vec<Token<'a>> {
        let unmeasured = ids[..ids.len() - picks.len()].iter().map(|&id| Token::unmeasured(vocabulary, id));
        let measured = picks.iter().map(|pick| Token::new(vocabulary, pick, alternatives));
        let mut tokens: Vec<Token> = unmeasured.chain(measured).collect();
        // A tokenizer may put a start token and a space in front, which the caller did not send.
        let Self::Raw(text) = self else { return tokens };
        let mut added = vocabulary.join(ids.iter().copied()).strip_suffix(text.as_bytes()).map_or(0, <[u8]>::len);
        for token in &mut tokens {
            if added < token.bytes.len() {
                token.bytes = &token.bytes[added..];
                break;
            }
            token.is_silent = true;
            added -= token.bytes.len();
        }
        tokens
    }
}
