//! From a case to the tokens that the model continues.
//!
//! The model is shown a window of the file and rewrites it. We write the start of its reply for it: the
//! opening fence, and any lines of the window that come before the part to revise.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::files;
use crate::model::{Model, Wording};
use crate::source::{Language, Source};

/// Raise this with any change here that moves a token: calibrators are tied to it.
const LAYOUT_VERSION: u32 = 1;

/// Names the layout and the wording, so that a reworded manifest invalidates its calibrators by itself.
pub fn version(wording: &Wording) -> String {
    format!("v{LAYOUT_VERSION}-{}", &files::digest([&wording.system, &wording.user])[..8])
}

/// What the model sees of a file, in clean text.
pub struct Excerpt {
    pub before: String,
    /// The lines to revise.
    pub code: String,
    pub after: String,
}

impl Excerpt {
    /// `lines`, with up to `context_tokens` of their surroundings, taken evenly from both sides.
    pub fn around(model: &Model, source: &Source, lines: Range<usize>, context_tokens: usize) -> Result<Self> {
        let mut budget = context_tokens;
        let mut fits = |line: usize| -> Result<bool> {
            let text = &source.lines()[line];
            let cost = match model.vocabulary.fewest_tokens(text) {
                fewest if fewest >= budget => return Ok(false),
                _ => model.vocabulary.encode(text)?.len() + 1,
            };
            let fits = cost <= budget;
            budget -= if fits { cost } else { 0 };
            Ok(fits)
        };
        let file = source.code_lines(None)?;
        let mut window = lines.clone();
        loop {
            let up = window.start > file.start && fits(window.start - 1)?;
            let down = window.end < file.end && fits(window.end)?;
            if !up && !down {
                break;
            }
            window = window.start - usize::from(up)..window.end + usize::from(down);
        }
        let before = source.clean(window.start..lines.start).trim_start_matches('\n').to_owned();
        Ok(Self { before, after: source.clean(lines.end..window.end), code: source.clean(lines) })
    }

    pub fn whole(&self) -> String {
        [&self.before, &self.code, &self.after].map(String::as_str).concat()
    }

    /// Longer than any run of backticks in the code, as Markdown asks.
    pub fn fence(&self) -> String {
        let longest_run = self.whole().split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
        "`".repeat(3.max(longest_run + 1))
    }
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
    pub fn new(
        model: &Model,
        excerpt: &Excerpt,
        language: &Language,
        instruction: &str,
        expected: &str,
    ) -> Result<Self> {
        let (fence, language) = (excerpt.fence(), language.name());
        let block = format!("{fence}{language}\n{}{fence}", excerpt.whole());
        // Split first: a placeholder within the user's own text must stay text.
        let parts: Vec<_> =
            model.wording.user.split("{code}").map(|part| part.replace("{instruction}", instruction)).collect();
        let user = parts.join(&block);

        let fewest_prompt = model.vocabulary.fewest_tokens(&user);
        check_length(model, fewest_prompt, model.vocabulary.fewest_tokens(expected))?;
        // Cutting the tokens of the whole exchange, rather than its text, leaves no boundary that the model never saw.
        let mut ids = model.encode_chat(&user, &format!("{fence}{language}\n{}{expected}", excerpt.before))?;
        let visible = expected.trim_start().len();
        let (mut cut, mut bytes) = (ids.len(), 0);
        while bytes < visible && cut > 1 {
            cut -= 1;
            bytes += model.vocabulary.bytes(ids[cut]).len();
        }
        let lead = String::from_utf8_lossy(&expected.as_bytes()[..expected.len().saturating_sub(bytes)]).into();
        let expected = ids.split_off(cut);
        check_length(model, ids.len(), expected.len())?;
        Ok(Self { ids, lead, expected })
    }
}

fn check_length(model: &Model, prompt: usize, reply: usize) -> Result<()> {
    let (needed, limit) = (prompt + reply, model.token_limit(prompt));
    if needed > limit { Err(Error::TooLong { needed, limit }) } else { Ok(()) }
}
