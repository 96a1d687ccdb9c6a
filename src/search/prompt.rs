//! From a case to the tokens that the model continues.
//!
//! The model is shown a window of the file and rewrites it. We write the start of its reply for it: the
//! opening fence, and any lines of the window that come before the part to revise.

use super::subject::{Ask, Subject};
use crate::edit::reply::Excerpt;
use crate::engine::model::{Message, Model, Wording};
use crate::support::error::Result;
use crate::support::hash;

/// Raise this with any change here that moves a token: calibrators are tied to it.
const LAYOUT_VERSION: u32 = 1;

/// Names the layout and the wording, so that a reworded manifest invalidates its calibrators by itself.
pub fn version(wording: &Wording) -> String {
    format!("v{LAYOUT_VERSION}-{}", &hash::digest([&wording.system, &wording.user])[..8])
}

/// The lines to revise, with up to `context_tokens` of their surroundings, taken evenly from both sides.
///
/// `count` gives a line's tokens. It may stop counting at its second argument.
pub fn excerpt(
    subject: &Subject,
    context_tokens: usize,
    count: impl Fn(&str, usize) -> Result<usize>,
) -> Result<Excerpt> {
    let source = &subject.source;
    let mut budget = context_tokens;
    let mut fits = |line: usize| -> Result<bool> {
        let cost = count(&source.lines()[line], budget)? + 1;
        let fits = cost <= budget;
        budget -= if fits { cost } else { 0 };
        Ok(fits)
    };
    let file = source.code_lines(None)?;
    let mut window = subject.window.clone().unwrap_or(subject.lines.clone());
    while subject.window.is_none() {
        let up = window.start > file.start && fits(window.start - 1)?;
        let down = window.end < file.end && fits(window.end)?;
        if !up && !down {
            break;
        }
        window = window.start - usize::from(up)..window.end + usize::from(down);
    }
    Ok(Excerpt::new(source, subject.lines.clone(), window))
}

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
        let user = user_message(&model.wording, subject, excerpt);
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

pub fn user_message(wording: &Wording, subject: &Subject, excerpt: &Excerpt) -> String {
    let shown = match subject.ask {
        Ask::Afresh if excerpt.after.trim().is_empty() => excerpt.before.clone(),
        Ask::Afresh => format!("{}\n{}", excerpt.before, excerpt.after),
        Ask::Revise | Ask::Repair => excerpt.whole(),
    };
    let fence = excerpt.fence();
    let language = subject.language.name();
    // Split first: a placeholder within the user's own text must stay text.
    let parts = wording.user.split("{code}").map(|part| part.replace("{instruction}", &subject.instruction));
    parts.collect::<Vec<_>>().join(&format!("{fence}{language}\n{shown}{fence}"))
}
