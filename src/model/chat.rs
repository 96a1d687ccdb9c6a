//! A model's chat format. Only the template can yield control tokens; messages stay text.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};
use serde_json::Value;

use super::vocabulary::{Piece, Vocabulary};
use crate::error::{Error, Result};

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
}

impl Chat {
    /// `settings` is the content of `tokenizer_config.json`.
    pub fn new(template: &str, settings: &Value) -> Result<Self, String> {
        let failed = |error| format!("its chat template fails: {error}");
        let chat = Self { environment: environment(template, settings).map_err(failed)? };
        let rendered = chat.render(&["system", "user"].map(|role| Message { role, content: "" })).map_err(failed)?;
        if rendered.contains(&stand_in(1)) {
            Ok(chat)
        } else {
            Err("its chat template drops the user's message".into())
        }
    }

    /// The conversation's tokens, with `reply` as the start of the assistant's turn.
    pub fn encode(&self, vocabulary: &Vocabulary, messages: &[Message], reply: &str) -> Result<Vec<u32>> {
        let refused = |error| Error::Input(format!("the model's chat template refuses these messages: {error}"));
        let mut pieces = vocabulary.split_at_control_tokens(&self.render(messages).map_err(refused)?);
        for piece in &mut pieces {
            if let Piece::Text(text) = piece {
                let content = |number: &str| Some(messages.get(number.parse::<usize>().ok()?)?.content);
                let parts = text.split(STAND_IN).enumerate();
                *text = parts.map(|(index, part)| content(part).filter(|_| index % 2 == 1).unwrap_or(part)).collect();
            }
        }
        if let Some(Piece::Text(last)) = pieces.last_mut() {
            last.push_str(reply);
        }
        vocabulary.encode_pieces(&pieces)
    }

    fn render(&self, messages: &[Message]) -> Result<String, minijinja::Error> {
        let message =
            |(index, Message { role, .. }): (usize, &Message)| context! { role => *role, content => stand_in(index) };
        let messages: Vec<_> = messages.iter().enumerate().map(message).collect();
        self.environment.get_template(TEMPLATE)?.render(context! { messages, add_generation_prompt => true })
    }
}

fn stand_in(index: usize) -> String {
    format!("{STAND_IN}{index}{STAND_IN}")
}

/// A special token's text from `tokenizer_config.json`, which has two ways to store one.
pub fn token_text<'a>(settings: &'a Value, key: &str) -> Option<&'a str> {
    settings[key].as_str().or(settings[key]["content"].as_str())
}

/// With the Jinja settings that transformers uses.
fn environment(template: &str, settings: &Value) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| -> Result<(), _> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    for name in ["bos_token", "eos_token"] {
        environment.add_global(name, token_text(settings, name).unwrap_or_default().to_owned());
    }
    environment.add_template_owned(TEMPLATE, template.to_owned())?;
    Ok(environment)
}
