//! A model's chat format. Only the template can yield control tokens; messages stay text.

use minijinja::context;

use super::jinja::Template;
use super::vocabulary::{Piece, Vocabulary};
use crate::support::error::{Error, Result};

/// While the template is rendered, each message is its number between two of these private-use characters.
const STAND_IN: &str = "\u{f8f0}";
/// SmolLM3's template puts a date and headings before a system message, unless that holds this mark, which it removes.
const SYSTEM_OVERRIDE: &str = "/system_override";

#[derive(Clone, Copy, serde::Serialize)]
pub struct Message<'a> {
    pub role: &'a str,
    pub content: &'a str,
}

pub struct Chat {
    template: Template,
    /// Added to a system message, for the template alone to read.
    system_mark: &'static str,
    /// White space that the template puts before a reply, though not at the end of a prompt.
    reply_lead: String,
}

impl Chat {
    pub const MISSING: &str =
        "it has no chat template; use an instruction-tuned model, and give its template with --chat-template";

    /// `start` and `end` are the texts of those two tokens.
    pub fn new(template: &str, start: &str, end: &str) -> Result<Self, String> {
        let failed = |error| format!("the chat template fails: {error}; --chat-template gives another");
        let system_mark = if template.contains(SYSTEM_OVERRIDE) { SYSTEM_OVERRIDE } else { "" };
        let template = Template::new(template, start, end).map_err(failed)?;
        let mut chat = Self { template, system_mark, reply_lead: String::new() };
        let messages = ["system", "user", "assistant"].map(|role| Message { role, content: "" });
        let prompt = chat.render(&messages[..2]).map_err(failed)?;
        if !prompt.contains(&stand_in(1)) {
            return Err("the chat template drops the user's message".into());
        }
        let exchange = chat.render(&messages).unwrap_or_default();
        let lead = exchange.strip_prefix(&prompt).and_then(|rest| Some(rest.split_once(&stand_in(2))?.0));
        chat.reply_lead = lead.filter(|lead| lead.trim().is_empty()).unwrap_or_default().into();
        Ok(chat)
    }

    /// The conversation's tokens, with `reply` as the start of the assistant's turn.
    pub fn encode(&self, vocabulary: &Vocabulary, messages: &[Message], reply: &str) -> Result<Vec<u32>> {
        let refused = |error| Error::Input(format!("the model's chat template refuses these messages: {error}"));
        let mut pieces = vocabulary.split_at_control_tokens(&self.render(messages).map_err(refused)?);
        for piece in &mut pieces {
            if let Piece::Text(text) = piece {
                let content = |number: &str| Some(messages.get(number.parse::<usize>().ok()?)?.content.trim());
                let parts = text.split(STAND_IN).enumerate();
                *text = parts.map(|(index, part)| content(part).filter(|_| index % 2 == 1).unwrap_or(part)).collect();
            }
        }
        if let Some(Piece::Text(last)) = pieces.last_mut().filter(|_| !reply.is_empty()) {
            last.extend([&self.reply_lead, reply]);
        }
        vocabulary.encode_pieces(&pieces)
    }

    fn render(&self, messages: &[Message]) -> Result<String, minijinja::Error> {
        // The white space around a message stays outside its stand-in, where a template can trim it.
        let message = |(index, &Message { role, content }): (usize, &Message)| {
            let (before, rest) = content.split_at(content.len() - content.trim_start().len());
            let mark = if index == 0 && role == "system" { self.system_mark } else { "" };
            context! { role, content => [before, &stand_in(index), &rest[rest.trim_end().len()..], mark].concat() }
        };
        let messages: Vec<_> = messages.iter().enumerate().map(message).collect();
        // A reply starts with its code, so a model that can think first is told not to.
        self.template.render(context! { messages, add_generation_prompt => true, enable_thinking => false })
    }
}

fn stand_in(index: usize) -> String {
    format!("{STAND_IN}{index}{STAND_IN}")
}
