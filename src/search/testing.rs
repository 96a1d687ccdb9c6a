//! Revisers whose replies a test decides.

use super::Options;
use crate::Reviser;
use crate::engine::decode::Forward;
use crate::engine::decode::scripted::Scripted;
use crate::engine::model::Model;
use crate::testing::fixture;

/// The tiny checkpoint's end token. Its other tokens are single bytes.
pub const END: u32 = 258;
/// Stands for the end token in a script.
const END_MARK: char = '¶';

fn tiny_reviser(options: Options) -> Reviser {
    Reviser::new(Options { model: fixture("tiny").display().to_string(), ..options }).unwrap()
}

pub fn local(reviser: &Reviser) -> &Model {
    &reviser.searcher().generator().local().unwrap().model
}

/// Each reply comes with the margin by which it loses to those before it.
pub fn script(replies: &[(&str, f32)]) -> Scripted {
    let reviser = tiny_reviser(Options::default());
    let encode = |text: &str| {
        let parts: Vec<_> = text.split(END_MARK).map(|part| local(&reviser).vocabulary.encode(part).unwrap()).collect();
        parts.join(&END)
    };
    Scripted::new(replies.iter().map(|&(text, margin)| (encode(text), margin)).collect(), END)
}

/// The tiny checkpoint's tokenizer and template, with `model` in place of its weights.
pub fn reviser_with(model: impl Forward + 'static, options: Options) -> Reviser {
    let reviser = tiny_reviser(options);
    reviser.searcher().generator().local().unwrap().run_on(Box::new(model));
    reviser
}

pub fn scripted_reviser(replies: &[(&str, f32)]) -> Reviser {
    reviser_with(script(replies), Options::default())
}
