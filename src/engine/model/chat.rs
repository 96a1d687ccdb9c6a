//! A model's chat format. Only the template can yield control tokens; messages stay text.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};

use super::vocabulary::{Piece, Vocabulary};
use crate::support::error::{Error, Result};

/// While the template is rendered, each message is its number between two of these private-use characters.
const STAND_IN: &str = "\u{f8f0}";
const TEMPLATE: &str = "chat";

#[derive(Clone, Copy, serde::Serialize)]
pub struct Message<'a> {
    pub role: &'a str,
    pub content: &'a str,
}

pub struct Chat {
    environment: Environment<'static>,
    /// White space that the template puts before a reply, though not at the end of a prompt.
    reply_lead: String,
}

impl Chat {
    pub const MISSING: &str =
        "it has no chat template; use an instruction-tuned model, saved or converted with its template";

    /// `start` and `end` are the texts of those two tokens.
    pub fn new(template: &str, start: &str, end: &str) -> Result<Self, String> {
        let failed = |error| format!("its chat template fails: {error}");
        let mut chat =
            Self { environment: environment(template, start, end).map_err(failed)?, reply_lead: String::new() };
        let messages = ["system", "user", "assistant"].map(|role| Message { role, content: "" });
        let prompt = chat.render(&messages[..2]).map_err(failed)?;
        if !prompt.contains(&stand_in(1)) {
            return Err("its chat template drops the user's message".into());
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
            context! { role, content => [before, &stand_in(index), &rest[rest.trim_end().len()..]].concat() }
        };
        let messages: Vec<_> = messages.iter().enumerate().map(message).collect();
        // A reply starts with its code, so a model that can think first is told not to.
        let variables = context! { messages, add_generation_prompt => true, enable_thinking => false, tools => () };
        self.environment.get_template(TEMPLATE)?.render(variables)
    }
}

fn stand_in(index: usize) -> String {
    format!("{STAND_IN}{index}{STAND_IN}")
}

/// With the Jinja settings that transformers uses. There is no `strftime_now`: a prompt must not change with the date.
fn environment(template: &str, start: &str, end: &str) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| -> Result<(), _> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_global("bos_token", start.to_owned());
    environment.add_global("eos_token", end.to_owned());
    environment.add_template_owned(TEMPLATE, template.to_owned())?;
    Ok(environment)
}
