//! A model's chat format. Only the template can yield control tokens; messages stay text.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, context};
use serde_json::Value;

use super::vocabulary::Vocabulary;
use crate::error::Result;

/// Private-use characters stand in for the messages while the template is rendered.
const SYSTEM: char = '\u{f8f0}';
const USER: char = '\u{f8f1}';

/// A rendered conversation of a system message, a user message and the opening of the reply.
pub struct Chat {
    pieces: Vec<Piece>,
}

enum Piece {
    Control(u32),
    /// May hold the stand-ins.
    Text(String),
}

impl Chat {
    /// `settings` is the content of `tokenizer_config.json`.
    pub fn new(template: &str, settings: &Value, vocabulary: &Vocabulary) -> Result<Self, String> {
        let rendered = render(template, settings).map_err(|error| format!("its chat template fails: {error}"))?;
        if !rendered.contains(USER) {
            return Err("its chat template drops the user's message".into());
        }
        let mut pieces = Vec::new();
        let mut rest = rendered.as_str();
        while let Some((start, (text, id))) = (vocabulary.control_tokens().iter())
            .filter_map(|token| Some((rest.find(&token.0)?, token)))
            .min_by_key(|(start, token)| (*start, std::cmp::Reverse(token.0.len())))
        {
            pieces.extend([Piece::Text(rest[..start].into()), Piece::Control(*id)]);
            rest = &rest[start + text.len()..];
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self { pieces })
    }

    /// The conversation's tokens, with `reply` as the start of the assistant's turn.
    pub fn encode(&self, vocabulary: &Vocabulary, system: &str, user: &str, reply: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            match piece {
                Piece::Control(id) => ids.push(*id),
                Piece::Text(template) => {
                    let mut text = String::new();
                    for letter in template.chars() {
                        match letter {
                            SYSTEM => text.push_str(system),
                            USER => text.push_str(user),
                            _ => text.push(letter),
                        }
                    }
                    if index + 1 == self.pieces.len() {
                        text.push_str(reply);
                    }
                    ids.extend(vocabulary.encode(&text)?);
                }
            }
        }
        Ok(ids)
    }
}

/// A special token's text from `tokenizer_config.json`, which has two ways to store one.
pub fn token_text<'a>(settings: &'a Value, key: &str) -> Option<&'a str> {
    settings[key].as_str().or(settings[key]["content"].as_str())
}

/// Renders with the Jinja settings that transformers uses.
fn render(template: &str, settings: &Value) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: String| -> Result<(), _> {
        Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    let message = |role: &str, content: char| context! { role, content => content.to_string() };
    let variables = context! {
        messages => vec![message("system", SYSTEM), message("user", USER)],
        add_generation_prompt => true,
        bos_token => token_text(settings, "bos_token").unwrap_or_default(),
        eos_token => token_text(settings, "eos_token").unwrap_or_default(),
    };
    environment.render_str(template, variables)
}
