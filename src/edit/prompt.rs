//! What the model is shown: a window of the file, within the wording of its manifest.

use super::reply::Excerpt;
use super::subject::Subject;
use crate::support::error::Result;
use crate::support::hash;

/// Raise this with any change that moves a token of a prompt: calibrators are tied to it.
const LAYOUT_VERSION: u32 = 1;

/// Names the layout and the wording, so that a reworded manifest invalidates its calibrators by itself.
pub fn version(system: &str, template: &str) -> String {
    format!("v{LAYOUT_VERSION}-{}", &hash::digest([system, template])[..8])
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

/// `template` has the placeholders `{code}` and `{instruction}`.
pub fn user_message(template: &str, subject: &Subject, excerpt: &Excerpt) -> String {
    let shown = match subject.case.is_afresh {
        true if excerpt.after.trim().is_empty() => excerpt.before.clone(),
        true => format!("{}\n{}", excerpt.before, excerpt.after),
        false => excerpt.whole(),
    };
    let fence = excerpt.fence();
    let language = subject.language.name();
    // Split first: a placeholder within the user's own text must stay text.
    let parts = template.split("{code}").map(|part| part.replace("{instruction}", &subject.instruction));
    parts.collect::<Vec<_>>().join(&format!("{fence}{language}\n{shown}{fence}"))
}
