//! Which of a reply's blocks is the code. The others quote the fault, install a package or show a call.

use std::collections::HashSet;

use super::fences::Block;
use super::patch::Known;
use super::{NoEdit, definitions};
use crate::edit::source::{Language, filled_lines, likeness, words};

/// From this likeness to the original, a block is the code whatever its label says.
const TELLING_LIKENESS: f64 = 0.5;
/// From this likeness, a block is all of the code and not a part.
pub const WHOLE_LIKENESS: f64 = 0.8;
/// A block that comes this close to the best one's likeness may be the one that the model meant.
const RIVAL_SHARE: f64 = 0.6;
const TERMINALS: [&str; 9] = ["bash", "shell", "zsh", "console", "terminal", "powershell", "cmd", "output", "log"];
const NEUTRAL_LABELS: [&str; 5] = ["", "text", "txt", "plaintext", "code"];

/// What a block is compared with.
pub struct Original<'a> {
    pub language: &'a Language,
    /// All that the model saw.
    pub shown: &'a str,
    /// The part of that to revise.
    pub code: &'a str,
    pub known: &'a Known<'a>,
}

pub struct Chosen<'a> {
    pub block: Block<'a>,
    /// Other blocks with further parts of the same edit: an import, a helper, a second function.
    pub companions: Vec<Block<'a>>,
    pub likeness: f64,
    /// It only repeats some of the original.
    pub is_quote: bool,
    body: String,
}

pub fn choose<'a>(text: &str, blocks: Vec<Block<'a>>, original: &Original) -> Result<Chosen<'a>, NoEdit> {
    let mut options: Vec<Chosen> = blocks.into_iter().map(|block| weigh(text, block, original)).collect();
    options.retain(|option| !option.body.trim().is_empty());
    if options.is_empty() {
        return Err(NoEdit::Empty);
    }
    options.retain(|option| option.likeness >= TELLING_LIKENESS || !is_foreign(option.block.label, original.language));
    let shown: HashSet<&str> = words(original.shown).collect();
    options.retain(|option| !is_for_a_terminal(option, &shown));
    options.sort_by(|a, b| a.likeness.total_cmp(&b.likeness));
    // A quote stands only where nothing else comes near the code. It is then the input again, or a deletion.
    let nearest_quote = options.iter().rfind(|option| option.is_quote).map_or(0.0, |quote| quote.likeness);
    if options.iter().any(|option| !option.is_quote && option.likeness >= nearest_quote / 4.0) {
        options.retain(|option| !option.is_quote);
    }
    let mut best = options.pop().ok_or(NoEdit::OtherLanguage)?;
    if best.likeness < WHOLE_LIKENESS {
        let companions = options.extract_if(.., |other| is_companion(other, &best.body, &shown));
        best.companions = companions.map(|other| other.block).collect();
    }
    let kept: HashSet<&str> = filled_lines(&best.body).map(str::trim).collect();
    let is_rival = |other: &Chosen| {
        let own_lines = || filled_lines(&other.body).filter(|line| !kept.contains(line.trim()));
        let has_own_edit = own_lines().any(|line| !original.known.has(line));
        let is_elsewhere = best.likeness < WHOLE_LIKENESS && own_lines().any(|line| original.known.has(line));
        has_own_edit && (is_elsewhere || other.likeness >= RIVAL_SHARE * best.likeness)
    };
    if options.iter().any(is_rival) { Err(NoEdit::SeveralVersions) } else { Ok(best) }
}

/// Without an original, the longest block that is no terminal's. Of equals the last, since a fix follows its fault.
pub fn guess<'a>(text: &str, blocks: Vec<Block<'a>>) -> Option<Block<'a>> {
    blocks.into_iter().max_by_key(|block| {
        let lines = filled_lines(&text[block.body.clone()]).count();
        (lines > 0, !is_terminal(block.label), !block.label.is_empty(), lines)
    })
}

fn weigh<'a>(text: &str, block: Block<'a>, original: &Original) -> Chosen<'a> {
    let body: String = block.lines(text).into_iter().flat_map(|(_, line)| [line, "\n"]).collect();
    let is_one_line = filled_lines(&body).count() == 1;
    let is_quote = original.shown.contains(if is_one_line { body.trim() } else { body.trim_matches('\n') });
    let likeness = likeness(&body, original.shown).max(likeness(&body, original.code));
    Chosen { block, companions: Vec::new(), likeness, is_quote, body }
}

/// It defines other things than `best` does, and each is the original's or is used by `best`.
fn is_companion(other: &Chosen, best: &str, shown: &HashSet<&str>) -> bool {
    let (Some(own), Some(theirs)) = (definitions::of_block(&other.body), definitions::of_block(best)) else {
        return false;
    };
    let used: HashSet<&str> = words(best).collect();
    !own.is_empty() && own.iter().all(|name| !theirs.contains(name) && (shown.contains(name) || used.contains(name)))
}

/// A block without a language of its own, most of whose words are foreign to the code: a command, or what it prints.
fn is_for_a_terminal(option: &Chosen, shown: &HashSet<&str>) -> bool {
    let label = option.block.label;
    let known = words(&option.body).filter(|word| shown.contains(word)).count();
    let is_unlabelled = option.block.is_fenced && (NEUTRAL_LABELS.contains(&label) || is_terminal(label));
    is_unlabelled && filled_lines(&option.body).count() <= 2 && 3 * known < words(&option.body).count().max(1)
}

fn is_foreign(label: &str, language: &Language) -> bool {
    let named = Language::named(label);
    match language.name() {
        _ if named == *language || NEUTRAL_LABELS.contains(&named.name()) => false,
        // Such as a file's name.
        _ if Language::of_file(label.as_ref()).as_ref() == Some(language) => false,
        "" => is_terminal(label),
        "bash" => !["shell", "zsh"].contains(&named.name()),
        // Models call any of these by the name of another.
        "c" | "cpp" => !["c", "cpp"].contains(&named.name()),
        "javascript" | "typescript" | "tsx" => !["javascript", "typescript", "tsx"].contains(&named.name()),
        _ => true,
    }
}

fn is_terminal(label: &str) -> bool {
    TERMINALS.contains(&Language::named(label).name())
}
