//! From a case to the tokens that the model continues.
//!
//! The model is shown a window of the file and rewrites it. We write the start of its reply for it: the
//! opening fence, and any lines of the window that come before the part to revise.

use crate::edit::Subject;
use crate::edit::prompt::user_message;
use crate::edit::reply::Excerpt;
use crate::engine::model::{Message, Model};
use crate::support::error::Result;

pub struct Prompt {
    pub ids: Vec<u32>,
    /// The start of the first line's indentation, which shares a token with the line end before it.
    pub lead: String,
    /// The tokens by which the reply would write `expected`.
    pub expected: Vec<u32>,
}

impl Prompt {
    /// `expected` is the text that the reply will resemble: the code itself, or a supplied revision.
    pub fn new(model: &Model, subject: &Subject, excerpt: &Excerpt, expected: &str) -> Result<Self> {
        let user = user_message(&model.wording.user, subject, excerpt);
        let fewest_prompt = model.vocabulary.fewest_tokens(&user);
        model.room(fewest_prompt, model.vocabulary.fewest_tokens(expected))?;
        // Cutting the tokens of the whole exchange, rather than its text, leaves no boundary that the model never saw.
        let messages =
            [Message { role: "system", content: &model.wording.system }, Message { role: "user", content: &user }];
        let reply = format!("{}{}\n{}{expected}", excerpt.fence(), subject.language.name(), excerpt.before);
        let mut ids = model.encode_chat(&messages, &reply)?;
        let visible = expected.trim_start().len();
        let mut cut = ids.len();
        let mut bytes = 0;
        while bytes < visible && cut > 1 {
            cut -= 1;
            bytes += model.vocabulary.bytes(ids[cut]).len();
        }
        let lead = String::from_utf8_lossy(&expected.as_bytes()[..expected.len().saturating_sub(bytes)]).into();
        let expected = ids.split_off(cut);
        model.room(ids.len(), expected.len())?;
        Ok(Self { ids, lead, expected })
    }
}
