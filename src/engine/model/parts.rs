//! What a model consists of, however it is stored.

use super::chat::Chat;
use super::checkpoint::Checkpoint;
use super::config::Config;
use super::vocabulary::Vocabulary;
use crate::support::error::Result;
use crate::support::hash;

pub struct Parts {
    pub config: Config,
    pub vocabulary: Vocabulary,
    pub chat: Chat,
    pub end_tokens: Vec<u32>,
    pub checkpoint: Checkpoint,
    /// The texts of its config, tokenizer and template.
    pub settings: [String; 3],
}

impl Parts {
    pub fn fingerprint(&self) -> Result<String> {
        Ok(hash::digest([&self.checkpoint.fingerprint()?].into_iter().chain(&self.settings)))
    }
}
